"""A design: which settings are fixed, which are crossed, and how many runs each cell gets."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, Self

from pydantic import Field

from iblgrid.agents import LEARNERS
from iblgrid.agents.base import Engine
from iblgrid.errors import IblgridError, unknown
from iblgrid.settings import Settings
from iblgrid.study.condition import Condition, Level
from iblgrid.worlds import WORLDS

MAX_RUNS = 1_000_000


class Design(Settings):
    """Every combination of the factors' levels, played on each map, `replicates` times."""

    name: str
    factors: dict[str, list[Level]] = Field({})
    settings: dict[str, Any] = Field({})
    # What a level sets, by factor and level. Any other factor sets the setting of its own name.
    meanings: dict[str, dict[str, dict[str, Any]]] = Field({})
    maps: int = Field(11, ge=1, le=100_000)
    replicates: int = Field(1, ge=1, le=100_000)
    seed: int = Field(0, ge=0, lt=2**64)
    engine: Engine = "compiled"

    def replace(self, **fields: Any) -> Self:
        """A copy with another `seed`, `engine`, number of `maps` and so on."""
        return self.parse(self.model_dump() | fields)

    def set(self, **settings: Any) -> Self:
        """A copy with these settings fixed. One that was a factor keeps that single level."""
        crossed = {name: [value] for name, value in settings.items() if name in self.factors}
        fixed = {name: value for name, value in settings.items() if name not in crossed}
        return self.replace(factors=self.factors | crossed, settings=self.settings | fixed)

    def only(self, **levels: Level | list[Level]) -> Self:
        """A copy that keeps only these levels of these factors."""
        factors = dict(self.factors)
        for factor, chosen in levels.items():
            if factor not in factors:
                raise unknown("factor", factor, factors)
            valid = {str(level): level for level in factors[factor]}
            wanted = [str(level) for level in (chosen if isinstance(chosen, list) else [chosen])]
            for level in wanted:
                if level not in valid:
                    raise unknown(f"level of {factor}", level, valid)
            factors[factor] = [level for name, level in valid.items() if name in wanted]
        return self.replace(factors=factors)

    def conditions(self) -> list[Condition]:
        """Every cell, resolved and checked."""
        runs = math.prod(map(len, self.factors.values())) * self.maps * self.replicates
        if runs > MAX_RUNS:
            raise IblgridError(f"the design has {runs:,} runs; the limit is {MAX_RUNS:,}")
        cells = product(*self.factors.values())
        return [self._resolve(dict(zip(self.factors, cell, strict=True))) for cell in cells]

    def _resolve(self, levels: dict[str, Level]) -> Condition:
        values = dict(self.settings)
        for factor, level in levels.items():
            for name, value in self._meaning(factor, level).items():
                if name in self.settings:
                    raise IblgridError(f"{name} cannot be set, since the factor {factor} sets it")
                values[name] = value
        world_kind = _kind("world", WORLDS, values.pop("world", "targets"))
        learner_kind = _kind("learner", LEARNERS, values.pop("learner", "ibl"))
        valid = [*world_kind.model_fields, *learner_kind.model_fields]
        for name in values:
            if name not in valid:
                raise unknown("setting", name, sorted(valid))
        world = world_kind.parse(_among(values, world_kind))
        learner = learner_kind.parse(_among(values, learner_kind))
        world.check()
        learner.check(world, self.engine)
        # A level that was typed as text is reported as the value that it became.
        parsed = world.model_dump() | learner.model_dump()
        levels |= {name: parsed[name] for name in levels if parsed.get(name) is not None}
        return Condition.of(levels, world, (learner,) * world.agents)

    def _meaning(self, factor: str, level: Level) -> dict[str, Any]:
        if factor not in self.meanings:
            return {factor: level}
        if str(level) not in self.meanings[factor]:
            raise unknown(f"level of {factor}", level, self.meanings[factor])
        return self.meanings[factor][str(level)]


def _kind(what: str, kinds: Mapping[str, Any], name: str) -> Any:
    if name not in kinds:
        raise unknown(what, name, kinds)
    return kinds[name]


def _among(values: Mapping[str, Any], kind: type[Settings]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in kind.model_fields}
