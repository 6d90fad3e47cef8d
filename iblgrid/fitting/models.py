"""A model as it is fitted: which parameters are free, within what bounds, and what it contains."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.methods import is_ours
from iblgrid.bounds import Bounds
from iblgrid.errors import IblgridError, unknown
from iblgrid.fitting.history import GOAL, Person
from iblgrid.fitting.seating import is_retunable, space_of
from iblgrid.models import LEARNERS
from iblgrid.models.base import Learner, Model
from iblgrid.models.chance import Random
from iblgrid.models.habit import Habit, QHabit
from iblgrid.models.ibl.draws import AT_ONCE
from iblgrid.models.ibl.settings import IBL
from iblgrid.models.q import QLearning
from iblgrid.models.variants import IBLHabit, SoftmaxIBL, SoftmaxIBLHabit, TemporalIBL
from iblgrid.usercode.fingerprints import clear_caches, fingerprint, generators_in

__all__ = ["DEFAULT_MODELS", "DRAWS", "MODELS", "Bounds", "Candidate", "candidate"]

Parameters = Mapping[str, float]

FITTED: dict[str, type[Learner]] = {"chance": Random} | {
    kind.name: kind
    for kind in (IBL, QLearning, Habit, QHabit, IBLHabit, SoftmaxIBL, SoftmaxIBLHabit, TemporalIBL)
}
MODELS = tuple(FITTED)
DEFAULT_MODELS = ("ibl", "q", "habit", "q+habit", "ibl+habit")
DRAWS: int = IBL.model_fields["draws"].default

# The models within each, and the values that reduce it to them.
WITHIN: dict[type[Learner], dict[type[Learner], Parameters]] = {
    QHabit: {QLearning: {"habit_weight": 0}, Habit: {"learning_rate": 0}},
    IBLHabit: {IBL: {"habit_weight": 0, "inattention": 0}, Habit: {"inattention": 1}},
    SoftmaxIBLHabit: {SoftmaxIBL: {"habit_weight": 0}, Habit: {"choice_temperature": np.inf}},
}
# Parameters of the built-in models that only some tasks can tell anything about.
OF_MAZES = ("discount", "trace_decay", "credit_discount")
OF_FORGONE, OF_ATTRIBUTES = "forgone_weight", "mismatch_penalty"


@dataclass(frozen=True)
class Candidate:
    """A model with the modeller's choices. Make one with `candidate`."""

    name: str
    model: Learner  # with the fixed values
    declared: Mapping[str, Bounds]  # of each parameter that can be searched for
    fixed: Mapping[str, Any]
    differ: tuple[str, ...]  # the parameters that have a value for each condition
    code: str = ""  # the fingerprint of a user's class
    yardstick: bool = False  # shown unasked, and so no rival for the commonest model

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those that the modeller's choices can name."""
        return _named(type(self.model))

    @cached_property
    def key(self) -> str:
        """Changes with anything here that a fit depends on."""
        return repr((self.code, self.model, dict(self.declared), sorted(self.fixed), self.differ))

    @cached_property
    def generators(self) -> list[Any]:
        """The random generators at the top of the user's files."""
        return generators_in([type(self.model)]) if self.code else []

    def free(self, *persons: Person) -> dict[str, Bounds]:
        """The bounds, as plain numbers, of what is estimated for these people."""
        seen = [o.ravel() for p in persons for o in (p.history.outcome, p.history.forgone)]
        outcomes = np.concatenate([p.task.payoff for p in persons] if _in_mazes(persons) else seen)
        labels = dict.fromkeys(label for person in persons for label in person.conditions)
        for person in persons:
            self._check_conditions(person)
        return self.bounds(outcomes, labels, persons)

    def bounds(
        self, outcomes: Array, labels: Iterable[str] = (), persons: Sequence[Person] = ()
    ) -> dict[str, Bounds]:
        """The same for a task with these outcomes and conditions."""
        known = outcomes[~np.isnan(outcomes)]
        least, most = (float(known.min()), float(known.max())) if len(known) else (0, 1)
        held = self.fixed.keys() | self.idle(persons)
        for name, field in type(self.model).model_fields.items():
            has_bounds = any(isinstance(each, Bounds) for each in field.metadata)
            if self.code and has_bounds and name not in held | self.declared.keys():
                advice = f"give it a value with --fix {name}=N, or declare it with fit=False"
                raise self.model.fault(f"cannot have {name} fitted, as it is no float; {advice}")
        return {
            column: bounds.given(least, most)
            for name, bounds in self.declared.items()
            if name not in held
            for column in ([f"{name}[{c}]" for c in labels] if name in self.differ else [name])
        }

    def idle(self, persons: Sequence[Person] = ()) -> dict[str, str]:
        """The parameters that play no part in these people's task, each with the reason."""
        if isinstance(self.model, Model):
            return {}
        in_mazes = _in_mazes(persons)
        idle = {} if in_mazes else dict.fromkeys(OF_MAZES, "outside mazes")
        if not any(person.history.forgone.size for person in persons):
            idle[OF_FORGONE] = "without forgone payoffs"
        # Cells are alike only for a model that asks for it, but a table's attributes always count.
        unasked = in_mazes and getattr(self.model, OF_ATTRIBUTES, None) is None
        if unasked or not any(person.task.attributes.size for person in persons):
            idle[OF_ATTRIBUTES] = "without attributes" + ", unless it has bounds" * in_mazes
        return idle

    def with_fixed(self, name: str, value: float) -> Candidate:
        return replace(
            self,
            model=self.model.model_copy(update={name: value}),
            fixed={**self.fixed, name: value},
            differ=tuple(other for other in self.differ if other != name),
        )

    def nested(self) -> Iterator[tuple[Candidate, Parameters]]:
        """The simpler models within this one, each with the values that reduce this one to it."""
        if self.differ:
            yield replace(self, differ=()), {}
        within = (WITHIN[kind] for kind in type(self.model).__mro__ if kind in WITHIN)
        for kind, reducing in next(within, {}).items():
            own = kind.model_fields
            given = {n: v for n, v in self.model if n in own and n in self.model.model_fields_set}
            declared = {n: self.declared[n] for n in kind.searched() if n in self.declared}
            fixed = {n: value for n, value in self.fixed.items() if n in own}
            differ = tuple(name for name in self.differ if name in own)
            yield Candidate(kind.name, kind(**given), declared, fixed, differ), reducing

    def _check_conditions(self, person: Person) -> None:
        history, model = person.history, self.model
        if self.differ and np.diff(history.condition)[~history.afresh[1:]].any():
            space = space_of(person.task, history)
            for name in self.differ:
                starting = name in model.built_in_settings
                starting |= name == "initial_value" and isinstance(model, QLearning)
                if starting or not (name == "lapse" or is_retunable(model, name, space)):
                    raise IblgridError(
                        f"{self.name}'s {name} is set when a problem starts, so it cannot differ "
                        f"by condition: participant {person.name}'s changes within a problem"
                    )


def candidate(
    model: str | Learner | type[Learner],
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    differ: Iterable[str] = (),
    draws: int = DRAWS,
) -> Candidate:
    """A model with those of the modeller's choices that name its parameters.

    The values that a model object was given count as fixed.
    """
    kind = _kind_of(model)
    declared = {} if kind is Random else kind.searched()
    fields = _named(kind)
    given = (
        {n: v for n, v in model if n in model.model_fields_set}
        if isinstance(model, Learner)
        else {}
    )
    given |= {name: value for name, value in (fixed or {}).items() if name in fields}
    whole = {"draws": -(-draws // AT_ONCE) * AT_ONCE} if issubclass(kind, IBL) else {}
    own = kind.parse(whole | given)
    if own.frozen:
        raise IblgridError(f"{kind.name} cannot be fitted while it is frozen")
    fixed = {name: getattr(own, name) for name in given}
    differ = tuple(name for name in fields if name in set(differ))
    for name in [name for name in (*(bounds or {}), *differ) if name in fields]:
        if name in fixed:
            raise IblgridError(f"{name} is fixed, so it can neither have bounds nor differ")
        if bounds and name in bounds:
            declared[name] = _checked(kind, name, *bounds[name], declared.get(name))
        if name not in declared:
            raise IblgridError(f"{kind.name}'s {name} is not fitted unless you give it bounds")
    if isinstance(own, IBL) and OF_ATTRIBUTES in (bounds or {}):
        own = own.model_copy(update={OF_ATTRIBUTES: declared[OF_ATTRIBUTES].high})
    code = "" if is_ours(kind) else fingerprint(kind)
    if code:
        clear_caches(kind)
    return Candidate("chance" if kind is Random else kind.name, own, declared, fixed, differ, code)


def _in_mazes(persons: Sequence[Person]) -> bool:
    return any((person.task.leads_to != GOAL).any() for person in persons)


def _named(kind: type[Learner]) -> tuple[str, ...]:
    """Of our models only what is fitted, lest Q-learning's `temperature` set IBL's too."""
    if issubclass(kind, Model):
        return (*(name for name in kind.model_fields if name not in Learner.model_fields), "lapse")
    return () if kind is Random else tuple(kind.searched())


def _kind_of(model: object) -> type[Learner]:
    if isinstance(model, str) and model in FITTED:
        return FITTED[model]
    if not (isinstance(model, Learner) or (inspect.isclass(model) and issubclass(model, Learner))):
        try:
            model = Model.named("model", model, {})
        except IblgridError:
            raise unknown("model", getattr(model, "__name__", model), MODELS) from None
    kind = Learner.named(
        "model", model if inspect.isclass(model) else type(model), LEARNERS | FITTED
    )
    if issubclass(kind, Model) and not kind.overrides("probabilities", Model):
        raise kind.fault("needs a method probabilities(self, percept) to be fitted")
    if not issubclass(kind, (Model, *FITTED.values())):
        raise IblgridError(f"{kind.name} gives no probabilities, so it cannot be fitted")
    return kind


def _checked(kind: type[Learner], name: str, low: float, high: float, old: Bounds | None) -> Bounds:
    if kind.model_fields[name].annotation not in (float, float | None):
        raise IblgridError(f"{name} cannot have bounds, since it is not a continuous parameter")
    low, high = (getattr(kind.parse({name: value}), name) for value in (low, high))
    if not low < high:
        raise IblgridError(
            f"the bounds {low:g}:{high:g} of {name} should be low:high, in that order"
        )
    return Bounds(low, high, log=bool(old and old.log and low >= 0))
