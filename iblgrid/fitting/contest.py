"""The models that a fit compares, each with the modeller's choices about its parameters."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from iblgrid.errors import IblgridError, unknown
from iblgrid.fitting.history import Person
from iblgrid.fitting.models import DEFAULT_MODELS, MODELS, Candidate, candidate
from iblgrid.models.base import Model
from iblgrid.names import plain_text


def named_models(names: Sequence[str], files: Mapping[Path, Mapping[str, Any]]) -> list[Any]:
    """The models that a command names, or else the usual ones, and those of the user's files.

    If it names any model of the files, their others are left out.
    """
    own: dict[str, type[Model]] = {}
    for file, values in files.items():
        models = [c for c in values.values() if isinstance(c, type) and issubclass(c, Model)]
        if not (fitted := {c.name: c for c in models if c.overrides("probabilities", Model)}):
            raise IblgridError(
                f"{file} has no subclass of iblgrid.Model with a method probabilities"
            )
        own |= fitted
    named = [own.get(name, name) for name in dict.fromkeys(names or DEFAULT_MODELS)]
    return named if own.keys() & set(names) else [*named, *own.values()]


def contestants(
    models: Any,
    fixed: Mapping[str, Any],
    bounds: Mapping[str, Any],
    differ: Sequence[str],
    draws: int,
) -> list[Candidate]:
    """Chance, then ours in their usual order, then the user's. A mapping gives each a name.

    A parameter's name applies to each model that has it, and MODEL.NAME to that model alone.
    """
    if isinstance(models, Mapping):
        given = [(str(name), model) for name, model in models.items()]
    else:
        several = isinstance(models, list | tuple | set | frozenset)
        given = [(candidate(model).name, model) for model in (models if several else [models])]
    given = [pair for place, pair in enumerate(given) if pair not in given[:place]]
    yardsticks = {"chance"} - dict(given).keys()
    given += [(name, name) for name in yardsticks]
    _require_distinct([plain_text(name) for name, _ in given])
    plain = [replace(candidate(model), name=name) for name, model in given]
    known = list(dict.fromkeys(name for model in plain for name in model.parameters))
    for name in (*fixed, *bounds, *differ):
        if name not in known + [f"{m.name}.{own}" for m in plain for own in m.parameters]:
            raise unknown("parameter", name, known)
    ranges, found = {name: _range(name, pair) for name, pair in bounds.items()}, []
    for (name, model), bare in zip(given, plain, strict=True):
        own = [_own(bare, choices) for choices in (fixed, ranges, dict.fromkeys(differ))]
        chosen = candidate(model, own[0], own[1], own[2], draws)
        found.append(replace(chosen, name=name, yardstick=name in yardsticks))
    return sorted(found, key=lambda m: MODELS.index(m.name) if m.name in MODELS else len(MODELS))


def require_used(
    models: Sequence[Candidate], persons: Sequence[Person], *choices: Collection[str]
) -> None:
    """Refuse a name, among each kind of the modeller's choices, that changes no model."""
    for names in choices:
        for key in names:
            reasons = [
                f"since {model.name}.{name} is given too"
                if key == name and f"{model.name}.{name}" in names
                else model.idle(persons).get(name)
                for model in models
                for name in model.parameters
                if key in (name, f"{model.name}.{name}")
            ]
            if all(reasons):
                raise IblgridError(f"{key} would have no effect {reasons[0]}")


def _require_distinct(names: list[str]) -> None:
    for name in names:
        if name == "people":
            raise IblgridError("no model may be called 'people', as the curves call participants")
        if names.count(name) > 1:
            raise IblgridError(f"two of the models are called {name!r}; give each its own name")


def _own(model: Candidate, choices: Mapping[str, Any]) -> dict[str, Any]:
    keys = {key: name for name in model.parameters for key in (name, f"{model.name}.{name}")}
    return {name: choices[key] for key, name in keys.items() if key in choices}


def _range(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = map(float, pair.split(":") if isinstance(pair, str) else pair)
    except TypeError, ValueError:
        raise IblgridError(
            f"the bounds of {name} should be two numbers, not {pair!r:.60}"
        ) from None
    if low == high:
        raise IblgridError(
            f"the bounds of {name} are equal; to hold it at that value, replace them with "
            f"--fix {name}={low} (in Python, fixed={{{name!r}: {low}}})"
        )
    return low, high
