"""The trained agents that a run starts with, each a seat of some saved team."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.models.base import Engine, Learner
from iblgrid.study.descriptions import family, require_code
from iblgrid.study.lineup import Lineup, seat_file
from iblgrid.study.saved import SavedTeam
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld
from iblgrid.worlds.maps import Map

OWN_DRAWS = (".rng", ".noise.block", ".noise.taken")


class Veteran(NamedTuple):
    team: SavedTeam
    seat: int  # in that team

    @property
    def learner(self) -> Learner:
        return self.team.condition.seats[self.seat]


@dataclass(frozen=True)
class Veterans:
    whole: SavedTeam | None  # the team of the setting `load`
    seats: dict[int, Veteran]

    @classmethod
    def of(cls, lineup: Lineup) -> Self | None:
        whole = SavedTeam.read(lineup.load) if lineup.load else None
        seats = {n: Veteran(whole, n) for n in range(len(whole.condition.seats))} if whole else {}
        for agent, text in lineup.load_by_seat:
            seats.pop(agent, None)
            if text.lower() != "none":
                path, seat = seat_file(text, agent)
                team = SavedTeam.read(path)
                if seat >= (count := len(team.condition.seats)):
                    raise IblgridError(f"the team in {path} has seats 0 to {count - 1}, not {seat}")
                seats[agent] = Veteran(team, seat)
        return cls(whole, seats) if whole or seats else None

    def learner_for(self, agent: int) -> Learner | None:
        """A seat's saved settings. A novice in a loaded team has those of the agent it replaces."""
        if agent in self.seats:
            return self.seats[agent].learner
        if self.whole:
            return self.whole.condition.seats[agent].model_copy(update={"frozen": False})
        return None

    def home(self) -> tuple[tuple[Map, ...], int]:
        """The map on which they were all trained: as own maps, if it is one, and its number."""
        teams = [*filter(None, [self.whole]), *(veteran.team for veteran in self.seats.values())]
        require_one_map({team.path: team for team in teams}, "the setting map")
        return teams[0].condition.world.own_maps, teams[0].map

    def identity(self, lineup: Lineup) -> dict[str, Any]:
        """The lineup's files by their contents, in place of their names."""
        named = {agent: self.seats.get(agent) for agent, _ in lineup.load_by_seat}
        by_seat = [(agent, v and (v.team.digest, v.seat)) for agent, v in named.items()]
        return {"load": self.whole and self.whole.digest} | (
            {"load_by_seat": by_seat} if named else {}
        )

    def require_fit(self, world: World, seats: Sequence[Learner], engine: Engine) -> None:
        for agent, (team, seat) in self.seats.items():
            require_code(team.condition.world, learner := team.condition.seats[seat])
            trained = needs(learner, team.condition.world, team.map, seat, team.engine)
            for number in range(len(world.own_maps) or 1):
                wanted = needs(seats[agent], world, number, agent, engine)
                require_fit(f"seat {seat} of the team in {team.path}", trained, wanted)


def require_one_map(teams: Mapping[Any, SavedTeam], setting: str) -> None:
    """On another map than its own an agent is lost, which would pass for a clash of conventions."""
    worlds = {name: (team.condition.world, team.map) for name, team in teams.items()}
    maps = {name: w.layout(n) for name, (w, n) in worlds.items() if isinstance(w, GridWorld)}
    for (name, one), (other_name, other) in pairwise(maps.items()):
        # Where agents start is a setting of the world, and no part of the map that they learn.
        if not (np.array_equal(one.walls, other.walls) and np.array_equal(one.place, other.place)):
            raise IblgridError(
                f"the teams {name} and {other_name} were trained on different maps; say which map "
                f"to play on with {setting}"
            )


def needs(
    learner: Learner, world: World, number: int, agent: int, engine: Engine
) -> dict[str, Any]:
    """All that a trained seat depends on."""
    values = learner.model_dump(mode="json")
    kind = {"learner": learner.name} | {name: values[name] for name in learner.built_in_settings}
    actions = f"({', '.join(world.actions)})"  # by name, since an agent knows only their order
    task = {"world": family(world), "the actions": actions, "engine": engine}
    return kind | task | learner.depends_on(world, number, agent)


def require_fit(who: str, trained: dict[str, Any], wanted: dict[str, Any]) -> None:
    for name, value in wanted.items():
        if trained.get(name) != value:
            raise IblgridError(
                f"{who} does not fit: it has {name} {trained.get(name)}, not {value}"
            )


def learned(saved: dict[str, Array], fresh: dict[str, Array]) -> dict[str, Array]:
    """The state of a new seat, given that it knows what a saved one knows.

    It keeps its own random draws, so that runs from one file are independent.
    """
    return saved | {name: own for name, own in fresh.items() if name.endswith(OWN_DRAWS)}
