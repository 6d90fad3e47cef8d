"""A model's seat in a fit: how the loop starts it afresh, and gives it other parameters.

Building a seat costs more than most likelihoods, so a compiled one is built once. The loop then
overwrites the words that hold its parameters.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.both_ways import copy_into
from iblgrid._compiled.calls import Calls, Table, runs_compiled
from iblgrid._compiled.objects import PackedObject
from iblgrid._compiled.regions import Regions, restore
from iblgrid.errors import BrokenProtocol, users_code
from iblgrid.fitting.history import History, Task
from iblgrid.fitting.loop import APPRAISE, DECISION, END, INVALID, LEARN, WEIGH, Exchange, step
from iblgrid.models.base import Learner, Model, restartable
from iblgrid.worlds.percept import Percept, Space

SEED = np.random.SeedSequence(0)  # so that a likelihood is the same every time
MARK = 0.5 + 2**-20 / np.pi  # a valid value of any parameter, and one that no seat holds by chance


def space_of(task: Task, history: History) -> Space:
    longest = max(task.max_steps, int(history.steps.max()))
    actions = int(task.action.max()) + 1
    return Space(
        actions,
        longest,
        (1, 1),
        options=task.options,
        option_kinds=task.kind,
        option_attributes=task.attributes,
    )


def is_retunable(model: Learner, name: str, space: Space) -> bool:
    """Whether a seat can be given another value of a parameter without being built again."""
    if not isinstance(model, Model):
        return name in model.retunable
    unset = {name: 1.0} if getattr(model, name) is None else {}
    with users_code():
        return name not in _read_by_start(model.model_copy(update=unset), space)


def _read_by_start(model: Learner, space: Space) -> set[str]:
    """The attributes that a user's `start` reads, when the model has these values."""
    kind, read, watched = type(model), [], model.model_copy()

    def note(seat: Learner, name: str) -> Any:
        read.append(name)
        return object.__getattribute__(seat, name)

    # Not by pydantic's metaclass, which would make this another of the user's models.
    members = {"__getattribute__": note, "__slots__": ()}
    watched.__class__ = type.__new__(type(kind), kind.__name__, (kind,), members)
    watched.seat(space, SEED, "compiled")
    names = set(read[read.index("start") :])
    return set(kind.model_fields) if "__dict__" in names else names


class Seating:
    """One seat, with the calls and the exchange through which `follow` drives it."""

    def __init__(self, model: Learner, space: Space, room: int, names: Sequence[str]) -> None:
        """`names` are the loop's parameters, or "" for one that `model` already has."""
        self.model, self.space, self.room, self.names = model, space, room, names
        self.calls = Calls()
        marks = MARK + np.arange(len(names)) * 2.0**-20
        of_user = isinstance(model, Model)
        self.seat = self.built({} if of_user else dict(zip(names, marks.tolist(), strict=True)))
        self.compiled = runs_compiled(self.seat)
        if of_user and self.compiled:
            for name in sorted(_read_by_start(model, space).intersection(names)):
                problem = f"reads {name} in start only at some values of its other parameters"
                raise model.fault(f"{problem}; read it there every time", "start")
        packed = self.calls.pack(self.seat) if self.compiled else None
        words = np.zeros(0)
        dials: Array = np.zeros((0, 2))
        if isinstance(packed, PackedObject):
            words = packed.words.view(float)
            dials = np.array([(packed.numbers[n][0], at) for at, n in enumerate(names) if n])
        elif packed:
            words = packed.row.view(float)
            dials = np.argwhere(words[:, None] == marks)
        self.exchange = exchange = Exchange(
            before=Percept.blank(space, model.sight),
            after=Percept.blank(space, model.sight),
            chances=np.zeros(space.actions),
            values=np.zeros((2, space.actions)),
            parameters=np.zeros(len(names)),
            words=words,
            dials=np.array(dials, np.int64, order="C").reshape(-1, 2),
            checked=of_user,
        )
        self._python = python = PythonSeat(self)
        if not self.compiled:
            for method in (PythonSeat.step, PythonSeat.restart, PythonSeat.retune):
                self.calls.add(method, python, exchange, "probabilities")
            return
        self.calls.add(step, self.seat, exchange, "probabilities")
        if isinstance(packed, PackedObject):
            self.calls.add(restore, Regions.of(packed, names), (0,), "start")
        else:
            self.calls.add(restart, self.seat, (0,), "restart")
        self.calls.add(leave, (0,), (0,), "")

    def built(self, values: dict[str, float]) -> Any:
        values.pop("", None)
        model = self.model.model_copy(update=values) if values else self.model
        seat = model.seat(self.space, SEED, "compiled")
        return seat if isinstance(model, Model) else restartable(seat, self.room)

    def _add_appraisal(self) -> None:
        if self.compiled and isinstance(self.seat, Model):
            self.calls.add(appraise, self.seat, self.exchange, "action_values")
        elif self.compiled and hasattr(self.seat, "write_values"):
            self.calls.add(write_values, self.seat, self.exchange, "write_values")
        else:
            self.calls.add(PythonSeat.appraise, self._python, self.exchange, "action_values")

    def table(self, *, appraising: bool) -> AbstractContextManager[Table]:
        """The calls. That for the values is compiled only when it is first wanted."""
        if appraising and len(self.calls.rows) <= APPRAISE:
            self._add_appraisal()
        return self.calls.table()


def restart(seat: Any, _: Any, seed: int) -> int:
    seat.restart(seed)
    return 0


def leave(_: Any, __: Any, ___: int) -> int:
    return 0


def appraise(seat: Any, exchange: Exchange, _: int) -> int:
    if not copy_into(exchange.values[0], seat.action_values(exchange.before)):
        raise BrokenProtocol("action_values must give a number for each action", "action_values")
    return 0


def write_values(seat: Any, exchange: Exchange, _: int) -> int:
    seat.write_values(exchange.before, exchange.values[0])
    if not exchange.after.finished:
        seat.write_values(exchange.after, exchange.values[1])
    return 0


class PythonSeat:
    """A seat in plain Python. It may keep its percepts, and each of a person's is made once."""

    def __init__(self, seating: Seating) -> None:
        self.seating, self.seat = seating, seating.seat
        self.percepts: dict[int, tuple[Percept, Percept]] = {}

    def step(self, exchange: Exchange, number: int) -> int:
        if (percepts := self.percepts.get(number)) is None:
            percepts = exchange.before.copy(), exchange.after.copy()
            if number >= DECISION:
                self.percepts[number] = percepts
        if number & WEIGH:
            chances = self.seat.probabilities(percepts[0])
            try:
                if len(chances) != len(exchange.chances):
                    return INVALID
                exchange.chances[:] = chances
            except TypeError, ValueError:
                return INVALID
        if number & LEARN:
            self.seat.learn(percepts[1])
        if number & END:
            self.seat.end_episode()
        return 0

    def restart(self, exchange: Exchange, seed: int) -> int:
        self.seat = self.seating.built(self._parameters(exchange))
        if not isinstance(self.seat, Model):  # one of ours, with the compiler off
            self.seat.restart(seed)
        return 0

    def retune(self, exchange: Exchange, _: int) -> int:
        vars(self.seat).update(self._parameters(exchange))
        return 0

    def appraise(self, exchange: Exchange, _: int) -> int:
        appraise(self.seat, exchange._replace(before=exchange.before.copy()), 0)
        if not exchange.after.finished:
            later = exchange._replace(before=exchange.after.copy(), values=exchange.values[1:])
            appraise(self.seat, later, 0)
        return 0

    def _parameters(self, exchange: Exchange) -> dict[str, float]:
        return dict(zip(self.seating.names, exchange.parameters.tolist(), strict=True))
