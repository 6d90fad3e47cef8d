"""A part of a design: factors that are crossed, and the settings and meanings that go with them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from iblgrid.declared import Declared
from iblgrid.errors import IblgridError, unknown
from iblgrid.models import LEARNERS
from iblgrid.models.base import Learner
from iblgrid.names import plain_text
from iblgrid.settings import Settings
from iblgrid.study.condition import Level
from iblgrid.usercode import fingerprint
from iblgrid.worlds import WORLDS
from iblgrid.worlds.base import World

MAX_CONDITIONS = 20_000


def flat(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`{"seat0": {"decay": 1}}` as `{"seat0.decay": 1}`."""
    names: dict[str, Any] = {}
    for outer, given in settings.items():
        inner = flat(given) if isinstance(given, Mapping) and given else {"": given}
        for rest, value in inner.items():
            name = f"{outer}{'.' * bool(rest)}{rest}".lower()
            if name in names:
                raise IblgridError(f"{name} is set twice")
            names[name] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return names


def _storable(settings: dict[str, Any]) -> dict[str, Any]:
    def stored(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(stored, value))
        if isinstance(value, type) and issubclass(value, Declared):
            return value.name
        return fingerprint(value) if callable(value) else value

    return {name: stored(value) for name, value in settings.items()}


def as_levels(factor: str, levels: Any) -> list[Level]:
    """From any sequence of numbers, words, lists of them, models or worlds, or from just one."""
    if _is_single(levels) or not hasattr(levels, "__len__"):
        levels = [levels]
    if not 0 < len(levels) <= MAX_CONDITIONS:
        raise IblgridError(f"the factor {factor} should have from 1 to {MAX_CONDITIONS:,} levels")
    return [_level(factor, level) for level in levels]


def _level(factor: str, value: Any) -> Level:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple) and value[1:] and all(map(_is_single, value)):
        value = ",".join(str(_level(factor, part)) for part in value)  # as it would be typed
    if isinstance(value, type) and issubclass(value, Learner | World):
        value = _name_of(value)
    if not isinstance(value, Level):
        raise IblgridError(
            f"the factor {factor} should list numbers or names; give a name to anything else in "
            "`meanings`"
        )
    return plain_text(value) if isinstance(value, str) else value


def _is_single(value: Any) -> bool:
    return isinstance(value, Level | np.generic | type)


def _name_of(cls: Any) -> str:
    """A level is a name, so the name must lead back to this very class."""
    base: Any = World if issubclass(cls, World) else Learner
    what, built_in = base.__name__.lower(), WORLDS if base is World else LEARNERS
    if base.named(what, base.named(what, cls, built_in).name, built_in) is not cls:
        raise cls.fault("has the name of a class that was defined later; give it another `name`")
    return cls.name


def _factors(factors: Any) -> Any:
    is_table = isinstance(factors, Mapping)
    return {f: as_levels(f, levels) for f, levels in factors.items()} if is_table else factors


def match_level(factor: str, typed: Level, levels: Sequence[Level]) -> Level:
    """The level that was meant by a value or by its text. Case matters only if it must."""
    for form in (str, lambda level: str(level).lower(), _as_number):
        found = [level for level in levels if form(level) == form(typed)]
        if len(found) == 1:
            return found[0]
    raise unknown(f"level of {factor}", typed, levels)


def _as_number(level: Level) -> Level:
    try:
        return float(str(level))
    except ValueError:
        return level


Name = Annotated[str, AfterValidator(plain_text)]
Values = Annotated[
    dict[str, Any], AfterValidator(flat), PlainSerializer(_storable, when_used="json")
]


class Part(Settings):
    """One block of a design that is not a single full crossing of all its factors.

    Every combination of a part's own levels is run. Use parts when a factor makes sense for only
    some conditions, such as a learning rate that only Q-learning has.

    Parameters
    ----------
    factors
        The levels of each factor, by name. A factor varies the setting that has its name.
    settings
        Values that hold in all of the part's conditions, unless a factor sets another.
    meanings
        For a factor with a name of your own, the settings that each of its levels stands for.
    replicates
        The number of runs per condition and map. The default is 1.

    Examples
    --------
    >>> tabular = iblgrid.Part(factors={"learner": ["q"], "learning_rate": [0.1, 0.3]})
    >>> memory = iblgrid.Part(factors={"learner": ["ibl"], "decay": [0.25, 0.5]})
    >>> len(iblgrid.Design(parts=[tabular, memory]).conditions())
    4
    """

    factors: Annotated[dict[Name, list[Any]], BeforeValidator(_factors)] = Field(default={})
    settings: Values = Field(default={})
    meanings: dict[str, dict[str, Values]] = Field(default={})
    replicates: int | None = Field(default=None, ge=1, le=100_000)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values for some fields."""
        given = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**given | fields)
