"""A condition is one cell of a design with every setting resolved. A run plays it on one map."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from iblgrid._compiled.methods import is_ours
from iblgrid._compiled.objects import is_compiled
from iblgrid.models import LEARNERS
from iblgrid.models.base import Engine, Learner, Model
from iblgrid.study.descriptions import described, from_description
from iblgrid.study.lineup import Lineup
from iblgrid.usercode import fingerprint
from iblgrid.usercode.fingerprints import generators_in
from iblgrid.worlds import WORLDS
from iblgrid.worlds.base import World
from iblgrid.worlds.maps import Map
from iblgrid.worlds.maptext import parse_map

Level = str | bool | int | float

# Settings that change how long a run lasts or where it is computed, but not its random draws.
UNSEEDED = {"episodes", "after_switch", "device"}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def seed_from(*parts: Any) -> np.random.SeedSequence:
    return np.random.SeedSequence(int(digest(*parts), 16))


def _departures(settings: World | Learner) -> dict[str, Any]:
    """What differs from the defaults, so that a new setting or factor changes no other run."""
    changed = settings.model_dump(mode="json", exclude_defaults=True, exclude=UNSEEDED)
    return {"name": settings.name, **changed}


def _seeding(settings: World | Learner) -> dict[str, Any]:
    """A user's code seeds a run by its name alone, so that a new comment changes no draw."""
    named = _departures(settings)
    return named | {n: named[n].partition("@")[0] for n in named if callable(getattr(settings, n))}


@dataclass(frozen=True)
class Condition:
    levels: dict[str, Level]
    world: World
    seats: tuple[Learner, ...]
    lineup: Lineup = field(default_factory=Lineup)
    maps: range = range(1)
    replicates: int = 1
    identity: str = ""  # conditions that share it are one simulation, read to different lengths
    own_map: str | None = None  # the text of the map that the setting `map` chose

    def simulation(self, loaded: Mapping[str, Any]) -> str:
        """Its identity, given digests of the teams that it loads."""
        parts = [_departures(self.world), self.world.episodes, list(map(_departures, self.seats))]
        if lineup := self.lineup.model_dump(mode="json", exclude_defaults=True):
            parts += [lineup | {"load": None, **loaded}, self.world.length]
        parts += [self.own_map] if self.own_map else []
        return digest(*parts, *map(fingerprint, self.users_classes))[:12]

    @property
    def users_classes(self) -> list[type]:
        return [type(part) for part in (self.world, *self.seats) if not is_ours(type(part))]

    @property
    def users_code(self) -> list[Any]:
        """The user's classes, and the functions that are given as settings."""
        values = (value for part in (self.world, *self.seats) for _, value in part)
        return list({id(c): c for c in (*self.users_classes, *filter(callable, values))}.values())

    @cached_property
    def generators(self) -> list[Any]:
        """The random generators at the top of the user's files."""
        return generators_in(self.users_code)

    @classmethod
    def from_json(cls, stored: dict[str, Any], own_maps: tuple[Map, ...]) -> Self:
        own_maps = (parse_map(stored["own_map"]),) if "own_map" in stored else own_maps
        learners = [from_description(Model, LEARNERS, each) for each in stored["learners"]]
        condition = cls(
            levels=stored["levels"],
            world=from_description(World, WORLDS, stored["world"], own_maps=own_maps),
            seats=tuple(learners[learner] for learner in stored["seats"]),
            lineup=Lineup(**stored["lineup"]),
            maps=range(*stored["maps"]),
            replicates=stored["replicates"],
            identity=stored["identity"],
            own_map=stored.get("own_map"),
        )
        vars(condition)["json"] = stored  # with the fingerprints that the code had then
        return condition

    @cached_property
    def json(self) -> dict[str, Any]:
        seats = list(map(described, self.seats))
        learners = [seat for number, seat in enumerate(seats) if seat not in seats[:number]]
        return {
            "levels": self.levels,
            "identity": self.identity,
            "maps": [self.maps.start, self.maps.stop],
            "replicates": self.replicates,
            "world": described(self.world),
            "learners": learners,
            "seats": [learners.index(seat) for seat in seats],
            "lineup": self.lineup.model_dump(mode="json"),
        } | ({"own_map": self.own_map} if self.own_map else {})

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

    @property
    def episode_size(self) -> int:
        """The most decisions in an episode, as a rough measure of work."""
        return self.condition.world.agents * self.condition.world.max_steps

    @property
    def is_compiled(self) -> bool:
        seats = all(learner.is_compiled(self.engine) for learner in self.condition.seats)
        return seats and is_compiled(type(self.condition.world))

    @property
    def has_users_code(self) -> bool:
        return bool(self.condition.users_classes)

    @property
    def is_resumable(self) -> bool:
        """Whether a checkpoint can hold all of its state."""
        return self.is_storable and is_compiled(type(self.condition.world))

    @property
    def is_storable(self) -> bool:
        return all(learner.is_storable(self.engine) for learner in self.condition.seats)

    def world_seed(self) -> np.random.SeedSequence:
        """The same whoever plays."""
        return self._seed()

    def seat_seed(self, agent: int, *keys: str) -> np.random.SeedSequence:
        return self._seed(agent, _seeding(self.condition.seats[agent]), *keys)

    def _seed(self, *keys: Any) -> np.random.SeedSequence:
        world = _seeding(self.condition.world)
        return seed_from(self.seed, world, self.map, self.replicate, *keys)

    def __str__(self) -> str:
        return f"{self.condition} map={self.map} replicate={self.replicate}".strip()
