"""From flat `name = value` settings to a world, its seats and a line-up.

    decay = 0.3          every seat that has such a setting
    dqn.discount = 0.8   every seat of that kind
    seat2.decay = 1      that seat alone, whatever else is said

Settings come in layers, and a later layer overrules an earlier one.
"""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from iblgrid.errors import IblgridError, unknown, users_code
from iblgrid.models import LEARNERS
from iblgrid.models.base import Engine, Learner
from iblgrid.models.ibl.settings import IBL
from iblgrid.settings import Settings, listed
from iblgrid.study.default_utility import default_utility
from iblgrid.study.descriptions import require_code
from iblgrid.study.lineup import Lineup
from iblgrid.study.veterans import Veterans
from iblgrid.usercode.generators import seeded
from iblgrid.worlds import USUAL_WORLD, WORLDS
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld
from iblgrid.worlds.maps import Map
from iblgrid.worlds.maptext import read_map
from iblgrid.worlds.stage import check_world

CHOICES = ("world", "learner", "team", "map")
BY_SEAT = "_by_seat"


class Resolution:
    """One condition's settings. `used` has the layer and name of each that took effect."""

    def __init__(
        self,
        layers: Sequence[Mapping[str, Any]],
        own_maps: tuple[Map, ...],
        engine: Engine,
        names_maps: bool,
    ) -> None:
        self.layers = layers
        self.used: set[tuple[int, str]] = set()
        self.parsed: dict[str, Any] = {}  # what each value became
        self.idle: dict[str, str] = {}  # why a setting did nothing here; empty if it did something
        self.lineup = self._build(Lineup, {})
        self.veterans = Veterans.of(self.lineup)
        self.own_map: str | None = None
        self.saved_map: int | None = None  # the number of the one map to play, if none is named
        if self.veterans and not names_maps and not any("map" in layer for layer in layers):
            own_maps, self.saved_map = self.veterans.home()
        self.world = self._world(own_maps)
        with users_code(), seeded(np.random.SeedSequence(0)):
            check_world(self.world)
        self.seats = tuple(self._seat(agent, kind) for agent, kind in enumerate(self._team()))
        self._check(engine)

    def _find(self, *names: str) -> tuple[str, Any] | None:
        """The first of these names in the latest layer that has one, and its value."""
        for number in reversed(range(len(self.layers))):
            for name in names:
                if name in self.layers[number]:
                    self.used.add((number, name))
                    return name, self.layers[number][name]
        return None

    def _build(self, kind: type[Settings], values: dict[str, Any], seat: str = "") -> Any:
        sources = {}
        for field in kind.model_fields.keys() - settings_of(kind):
            if field.endswith(BY_SEAT) and (by_seat := self._by_seat(field.removesuffix(BY_SEAT))):
                values[field] = by_seat
        for field in settings_of(kind):
            general = (f"{kind.name}.{field}", field) if issubclass(kind, Learner) else (field,)
            if found := self._find(f"{seat}.{field}") or self._find(*general):
                sources[found[0]], values[field] = field, found[1]
        built = kind(**values)
        self.parsed |= {name: getattr(built, field) for name, field in sources.items()}
        idle = built.idle()
        for name, field in sources.items():
            self.idle[name] = (self.idle.get(name, idle.get(field)) and idle.get(field)) or ""
        return built

    def _by_seat(self, field: str) -> list[tuple[int, Any]]:
        """A setting of the world or the line-up, for each seat that has its own."""
        pattern = re.compile(rf"seat(0|[1-9]\d{{0,8}})\.{field}")
        seats = {int(m[1]) for layer in self.layers for m in map(pattern.fullmatch, layer) if m}
        found = {seat: self._find(f"seat{seat}.{field}") for seat in sorted(seats)}
        return [
            (seat, os.fspath(f[1]) if isinstance(f[1], Path) else f[1])
            for seat, f in found.items()
            if f
        ]

    def _world(self, own_maps: tuple[Map, ...]) -> World:
        _, name = self._find("world") or ("", USUAL_WORLD)
        kind, (_, chosen) = World.named("world", name, WORLDS), self._find("map") or ("", None)
        if chosen is not None and (own_maps or not issubclass(kind, GridWorld)):
            cause = "the design has its own `maps`" if own_maps else f"{kind.name} is not a grid"
            raise IblgridError(f"map={chosen} cannot take effect: {cause}")
        if chosen is not None and str(chosen).isdecimal():
            world = self._build(kind, {})
            if int(chosen) >= kind.most_maps:
                raise IblgridError(f"map={chosen}, but the maps are 0 to {kind.most_maps - 1}")
            world = world.model_copy(update={"own_maps": (world.layout(int(chosen)),)})
        else:
            own_maps = own_maps if chosen is None else (read_map(str(chosen)),)
            agents = len(own_maps[0].spawns) if own_maps else 0
            world = self._build(
                kind, {"own_maps": own_maps} | ({"agents": agents} if agents else {})
            )
        if world.own_maps and (chosen is not None or self.saved_map is not None):
            self.own_map = str(world.own_maps[0])
        return world

    def _team(self) -> list[Any]:
        agents, whole = self.world.agents, self.veterans and self.veterans.whole
        if whole and len(whole.condition.seats) != agents:
            seats = len(whole.condition.seats)
            raise IblgridError(
                f"the team in {whole.path} has {seats} seats, but the world has {agents} agents; "
                "load them one by one, as seat0.load and so on"
            )
        found = self._find("team", "learner")
        if found and found[0] == "team":
            if len(kinds := listed(found[1])) != agents:
                raise IblgridError(
                    f"the team has {len(kinds)} seats, but the world has {agents} agents"
                )
            return list(kinds)
        kinds = [found[1] if found else "ibl"] * agents
        for agent in range(agents):
            if self.veterans and (saved := self.veterans.learner_for(agent)):
                # `learner` is for the novices, and for the agents of a whole team that is loaded.
                veteran = self.veterans.seats.get(agent)
                if not found or (veteran and veteran.team is not whole):
                    require_code(saved)
                    kinds[agent] = type(saved)
        return kinds

    def _seat(self, agent: int, name: Any) -> Learner:
        _, name = self._find(f"seat{agent}.learner") or ("", name)
        kind = Learner.named("learner", name, LEARNERS)
        saved = self.veterans and self.veterans.learner_for(agent)
        values = dict(saved) if saved and saved.name == kind.name else {}
        learner: Learner = self._build(kind, values, f"seat{agent}")
        if isinstance(learner, IBL) and "default_utility" not in learner.model_fields_set:
            return learner.model_copy(update={"default_utility": self._default_utility})
        return learner

    @cached_property
    def _default_utility(self) -> float:
        return default_utility(self.world)

    def _check(self, engine: Engine) -> None:
        for settings in (self.world, self.lineup):
            for name, pairs in (pair for pair in settings if pair[0].endswith(BY_SEAT)):
                if pairs and (seat := pairs[-1][0]) >= len(self.seats):
                    setting = f"seat{seat}.{name.removesuffix(BY_SEAT)}"
                    raise IblgridError(
                        f"{setting}: the team has no seat {seat}; seats count from 0"
                    )
        if self.veterans:
            self.veterans.require_fit(self.world, self.seats, engine)
        for agent, learner in enumerate(self.seats):
            if learner not in self.seats[:agent]:
                learner.check(self.world, engine)
            if learner.frozen and not learner.can_freeze(engine):
                raise IblgridError(f"seat {agent} cannot be frozen: it is PyIBL's, or `custom`")
        for name in ("novice_seat", "remove_seat"):
            if (seat := getattr(self.lineup, name)) is not None and seat >= len(self.seats):
                raise IblgridError(f"{name}={seat}, but the seats are 0 to {len(self.seats) - 1}")
        can_spare_one = self.world.allows_removal and len(self.seats) > 1
        if self.lineup.remove_seat is not None and not can_spare_one:
            raise IblgridError(f"the world {self.world.name} cannot go on without that agent")
        last = max(self.lineup.trajectories, default=0)
        if last >= self.world.length:
            raise IblgridError(
                f"trajectories has {last}, but the last episode is {self.world.length - 1}"
            )


def settings_of(kind: type[Settings]) -> list[str]:
    fields = kind.model_fields.items()
    return [name for name, field in fields if not field.exclude and not name.endswith(BY_SEAT)]


def as_typed(settings: Settings) -> dict[str, Any]:
    """What a user would type in order to get these settings."""
    typed: dict[str, Any] = {}
    for name in settings.model_dump(exclude_defaults=True, exclude=set(settings.idle())):
        if name.endswith(BY_SEAT):
            field = name.removesuffix(BY_SEAT)
            typed |= {f"seat{seat}.{field}": value for seat, value in getattr(settings, name)}
        else:
            typed[name] = getattr(settings, name)
    return typed


def why_unused(name: str, resolutions: Sequence[Resolution]) -> IblgridError:
    """The error for a setting that took effect in no condition."""
    prefix, _, field = name.rpartition(".")
    seats = [seat for resolution in resolutions for seat in resolution.seats]
    if numbered := re.fullmatch(r"seat(\d{1,9})", prefix):
        seats = [seat for each in resolutions for seat in each.seats[int(numbered[1]) :][:1]]
        if not seats:
            return IblgridError(f"{name}: the team has no seat {numbered[1]}; seats count from 0")
    present: dict[str, type[Settings]] = {seat.name: type(seat) for seat in seats}
    if prefix and not numbered and prefix not in LEARNERS | present:
        return unknown("kind or seat", prefix, [*LEARNERS | present, "seat0", "seat1", "..."])
    if prefix in LEARNERS and prefix not in present:
        return IblgridError(
            f"{name} is a setting of {prefix}, but the team is {' and '.join(present)}"
        )
    if prefix in present:
        present = {prefix: present[prefix]}
    elif not prefix:
        present |= {each.world.name: type(each.world) for each in resolutions}
    valid = {setting for kind in present.values() for setting in settings_of(kind)}
    valid |= {"learner"} if numbered else set() if prefix else {*CHOICES, *settings_of(Lineup)}
    if field in valid:
        return IblgridError(
            f"{name} would have no effect: a factor or another setting overrules it"
        )
    every: dict[str, type[Settings]] = {**LEARNERS, **({} if prefix else WORLDS)}
    if owners := [owner for owner, kind in every.items() if field in settings_of(kind)]:
        return IblgridError(
            f"{name} is a setting of {_listing(owners)}, not of {' or '.join(present)}"
        )
    return unknown("setting", field, sorted(valid))


def _listing(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
