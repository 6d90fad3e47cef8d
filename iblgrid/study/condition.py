"""A condition is one cell of a design with every setting resolved. A run plays it on one map."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from iblgrid.agents import LEARNERS
from iblgrid.agents.base import Engine, Learner
from iblgrid.worlds import WORLDS
from iblgrid.worlds.base import WorldSettings

Level = str | bool | int | float

# Settings that change how long a run lasts or where it is computed, but not its random draws.
UNSEEDED = {"episodes", "after_switch", "device"}


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _departures(settings: WorldSettings | Learner) -> dict[str, Any]:
    """What differs from the defaults, so that a new setting or factor changes no other run."""
    changed = settings.model_dump(mode="json", exclude_defaults=True, exclude=UNSEEDED)
    return {"name": settings.name, **changed}


@dataclass(frozen=True)
class Condition:
    levels: dict[str, Level]
    world: WorldSettings
    seats: tuple[Learner, ...]
    identity: str  # conditions that share it are one simulation, read to different lengths

    @classmethod
    def of(cls, levels: dict[str, Level], world: WorldSettings, seats: tuple[Learner, ...]) -> Self:
        identity = _digest(_departures(world), world.episodes, [_departures(s) for s in seats])
        return cls(levels, world, seats, identity[:12])

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        def settings(kinds: dict[str, Any], values: dict[str, Any]) -> Any:
            return kinds[values["name"]].parse({k: v for k, v in values.items() if k != "name"})

        seats = [settings(LEARNERS, seat) for seat in stored["learners"]]
        team = tuple(seats[learner] for learner in stored["seats"])
        return cls(stored["levels"], settings(WORLDS, stored["world"]), team, stored["identity"])

    def to_json(self) -> dict[str, Any]:
        learners = list(dict.fromkeys(self.seats))
        return {
            "levels": self.levels,
            "identity": self.identity,
            "world": {"name": self.world.name, **self.world.model_dump(mode="json")},
            "learners": [{"name": s.name, **s.model_dump(mode="json")} for s in learners],
            "seats": [learners.index(seat) for seat in self.seats],
        }

    def __str__(self) -> str:
        return " ".join(f"{factor}={level}" for factor, level in self.levels.items())


@dataclass(frozen=True)
class Run:
    condition: Condition
    map: int
    replicate: int
    seed: int
    engine: Engine

    @cached_property
    def name(self) -> str:
        return f"{self.condition.identity}-{self.map}-{self.replicate}"

    @property
    def length(self) -> int:
        return self.condition.world.length

    def world_seed(self) -> np.random.SeedSequence:
        """The same whoever plays."""
        return self._seed()

    def seat_seed(self, agent: int) -> np.random.SeedSequence:
        return self._seed(agent, _departures(self.condition.seats[agent]))

    def _seed(self, *keys: Any) -> np.random.SeedSequence:
        world = _departures(self.condition.world)
        return np.random.SeedSequence(
            int(_digest(self.seed, world, self.map, self.replicate, *keys), 16)
        )

    def __str__(self) -> str:
        return f"{self.condition} map={self.map} replicate={self.replicate}".strip()
