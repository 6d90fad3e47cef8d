"""What every grid world has: a map, agents on its cells, and the rules of movement."""

from abc import abstractmethod
from functools import lru_cache
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from iblgrid._compiled.arrays import Array, within
from iblgrid._compiled.random import shuffle
from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.analysis.metrics import COLLISIONS, division_of_labour
from iblgrid.errors import IblgridError
from iblgrid.worlds.base import EPISODE_KEYS, World
from iblgrid.worlds.maps import MOVES, NOWHERE, Map
from iblgrid.worlds.percept import HIT_AGENT, HIT_WALL, Optics
from iblgrid.worlds.routes import Atlas, atlas

MAX_WINDOW = 41
MAP_SIZE = "a map of"


def _centred(side: int) -> int:
    if side % 2 == 0:
        raise ValueError("should be odd, so that the agent is at its centre")
    return side


Window = Annotated[int, Field(ge=1, le=MAX_WINDOW), AfterValidator(_centred)]


class Area(NamedTuple):
    """Some cells that pictures of a grid world fill with one colour.

    Parameters
    ----------
    label
        The area's name in the legend.
    colour
        Any Matplotlib colour.
    cells
        The numbers of the cells. A cell's number is y * width + x.
    letter
        Text to write on each cell.

    Examples
    --------
    >>> class Pond(iblgrid.Targets):
    ...     def areas(self):
    ...         return [iblgrid.Area("Water", "lightblue", [60, 61]), *super().areas()]
    """

    label: str
    colour: str
    cells: Any
    letter: str = ""


class GridWorld(World):
    """What `Targets` and `Rooms` share: agents that move on a map, one cell per step.

    To change a rule, subclass one of those two and override `destination`, `resolve`, or both.

    Attributes
    ----------
    map
        The map, for use in `start`. `map.walls` is True at [y, x] where there is a wall.
    width, height
        The map's size. A cell's number is y * width + x.
    cell
        For each agent, the cell that it is on, or -1 if it has been removed.
    occupants
        For each cell, how many agents are on it.
    neighbour
        `neighbour[cell, move]` is the cell to which a move leads, or -1 at a wall or the edge.

    Examples
    --------
    >>> class Westerly(iblgrid.Targets):
    ...     def situation(self, agent):
    ...         return self.cell[agent] % self.width  # an agent knows only its column
    """

    actions = tuple(MOVES)
    counted = (*COLLISIONS, "place")  # the target that an agent reached, or its main room
    reserved = World.reserved | {"map", "width", "height", "cell", "occupants", "neighbour"}
    allows_removal = True
    place_kind: ClassVar[str]  # what a place is called in the tables

    def _begin(self, number: int, seed: np.random.SeedSequence) -> None:
        super()._begin(number, seed)
        self.map = layout = self.layout(number)
        self.width, self.height, self.neighbour = layout.width, layout.height, layout.neighbour
        self.occupants = np.zeros(len(layout.cells), np.int32)
        self.cell: Array = np.zeros(self.agents, np.int32)
        self.order: Array = np.arange(self.agents, dtype=np.int32)  # who moves first

    def destination(self, agent: int, action: int) -> int:
        """Return the cell that an action heads for, or -1 if it runs into a wall.

        Parameters
        ----------
        agent
            The agent's number, from 0.
        action
            The action that it chose. Actions 0 to 3 are up, down, left and right.

        Examples
        --------
        >>> class Waiting(iblgrid.Targets):
        ...     actions = (*iblgrid.Targets.actions, "wait")
        ...
        ...     def destination(self, agent, action):
        ...         return self.cell[agent] if action == 4 else super().destination(agent, action)
        """
        return self.neighbour[self.cell[agent], action]

    def resolve(self, agent: int) -> None:
        """Settle what a move brings an agent, once everyone has moved.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Toll(iblgrid.Targets):
        ...     def resolve(self, agent):
        ...         super().resolve(agent)
        ...         if self.cell[agent] % self.width == 5:
        ...             self.charge(agent, 0.1)
        """

    def step(self, actions: Array) -> None:
        """Move the agents in a fresh random order, and then resolve each one's move."""
        self._move_all(actions)

    def _move_all(self, actions: Array) -> None:
        shuffle(self.draws, self.order)
        for agent in self.order:
            if self.active[agent]:
                self.move(agent, self.destination(agent, actions[agent]))
        for agent in range(self.agents):
            if self.active[agent]:
                self.resolve(agent)

    def move(self, agent: int, cell: int) -> None:
        """Take an agent to a cell, or count a collision if the cell is a wall or is occupied.

        Parameters
        ----------
        agent
            The agent's number, from 0.
        cell
            The cell's number, or -1 for a wall.

        Examples
        --------
        >>> class Trapdoor(iblgrid.Targets):
        ...     def resolve(self, agent):
        ...         if self.cell[agent] == 60:
        ...             self.move(agent, 12)
        ...         super().resolve(agent)
        """
        if cell < 0:
            self.wall_collisions[agent] += 1
            self._event[agent], self._collided[agent] = HIT_WALL, True
        elif cell != self.cell[agent] and self.occupants[cell]:
            self.agent_collisions[agent] += 1
            self._event[agent], self._collided[agent] = HIT_AGENT, True
        else:
            self.occupants[self.cell[agent]] -= 1
            self.occupants[cell] += 1
            self.cell[agent] = cell

    def collided(self, agent: int) -> bool:
        """Whether an agent's latest move ran into a wall or another agent.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Fragile(iblgrid.Targets):
        ...     def resolve(self, agent):
        ...         super().resolve(agent)
        ...         if self.collided(agent):
        ...             self.finish(agent)
        """
        return self._collided[agent]

    def _clear(self) -> None:
        for cell in self.cell:
            self.occupants[max(cell, 0)] = 0

    def _spawn(self, agent: int, cell: int) -> None:
        self.cell[agent], self.place[agent] = cell if self.present[agent] else NOWHERE, NOWHERE
        self.occupants[cell] += self.present[agent]

    def scene(self) -> Array:
        """The cells of the agents, and then those of anything that is drawn as a black dot."""
        return self.cell

    def is_sound(self) -> bool:
        cells, on_map = len(self.occupants), self.cell[self.cell != NOWHERE]
        return (
            within(on_map, cells)
            and np.array_equal(self.occupants, np.bincount(on_map, minlength=cells))
            and sorted(self.order) == list(range(self.agents))
        )

    @abstractmethod
    def areas(self) -> list[Area]:
        """Return the areas that pictures fill with colour. Later areas cover earlier ones.

        Examples
        --------
        >>> class Kitchen(iblgrid.Rooms):
        ...     def areas(self):
        ...         cells = np.flatnonzero(self.room == 0)
        ...         return [*super().areas(), iblgrid.Area("Kitchen", "wheat", cells)]
        """

    def start_areas(self) -> list[Area]:
        """Further areas that only the picture of the map shows."""
        return []

    def legend_title(self) -> str | None:
        return None

    def table(self, records: Array, number: int) -> dict[str, Any]:
        places = pd.Categorical.from_codes(records["place"], self.layout(number).names)
        counts = {name: records[name] for name in self.counted if name != "place"}
        return counts | {self.place_kind: places} | super().table(records, number)

    def team_metrics(self, episodes: pd.DataFrame) -> pd.DataFrame:
        return episodes.groupby(EPISODE_KEYS)[[*COLLISIONS, *self.columns]].sum().astype(float)

    def run_metrics(self, episodes: pd.DataFrame, team: pd.DataFrame) -> pd.DataFrame:
        places = episodes[[*RUN_KEYS, "agent", self.place_kind]]
        table = super().run_metrics(episodes, team)
        return table.assign(division_of_labour=division_of_labour(places))

    def layout(self, number: int) -> Map:
        """The study's map `number`."""
        return self.own_maps[number] if self.own_maps else self.built_in_map(number)

    @abstractmethod
    def built_in_map(self, number: int) -> Map: ...

    def idle(self) -> dict[str, str]:
        by_seat = {n.removesuffix("_by_seat"): own for n, own in self if n.endswith("_by_seat")}
        overruled = [name for name, own in by_seat.items() if len(own) == self.agents]
        return dict.fromkeys(overruled, "when every seat has its own")

    def known_outcomes(self) -> tuple[()]:
        """None, since the usual default utility is the studies' own."""
        return ()

    def check(self) -> None:
        if len(self.actions) > len(MOVES) and not self.overrides("destination", GridWorld):
            raise self.fault("has further actions, so it needs a method `destination`")
        for layout in self.own_maps or [self.layout(0)]:
            self.check_map(layout)

    @abstractmethod
    def check_map(self, layout: Map) -> None:
        """Refuse a map that does not suit these settings."""

    @abstractmethod
    def optics(self, layout: Map) -> Optics:
        """What a frame shows on a map."""

    @abstractmethod
    def sides(self) -> list[int]:
        """By agent, the side of the square that it sees."""

    def shape(self, number: int, agent: int) -> dict[str, Any]:
        layout = self.layout(number)
        size = f"{layout.width} x {layout.height}"
        return {MAP_SIZE: size, "a view of side": self.sides()[agent]} | super().shape(
            number, agent
        )

    def _optics(self) -> Optics:
        if not self.occupants.any():
            raise self.fault("puts no agent on the map: call super().reset(episode)", "reset")
        return self.optics(self.map)

    @abstractmethod
    def goals(self) -> tuple[tuple[int, float], ...]:
        """For the planner: each cell that would pay now, and how much."""

    def ends_walk(self) -> Array:
        """By cell, whether an agent that enters it stops."""
        return np.zeros(len(self.occupants), bool)

    def planned(self, agent: int) -> list[int]:
        """The first moves of shortest paths, under the cheapest assignment of goals."""
        if "_atlas" not in vars(self):
            self._atlas: Atlas = atlas(self.neighbour.tobytes(), self.ends_walk().tobytes())
        cells = tuple(np.where(self.active, self.cell, NOWHERE).tolist())
        return self._atlas.first_moves(agent, cells, self.goals(), self.occupants)

    def alone(self, agent: int, cell: int) -> None:
        """For a look at its values, put an agent on a cell with nothing else in sight."""
        self._clear()
        y, x = divmod(cell, self.width)
        row, column = (
            (self.height - 1) * (2 * y < self.height),
            (self.width - 1) * (2 * x < self.width),
        )
        self.cell[:] = row * self.width + column
        self.cell[agent], self.active[agent] = cell, True


@lru_cache(maxsize=1024)
def require_reachable(layout: Map, place: str, *, through_places: bool) -> None:
    """Every cell of every place must be reachable from every cell where an agent can start."""
    cells = np.flatnonzero(layout.place != NOWHERE).tolist()
    if not cells:
        raise IblgridError(f"{layout.source} has no {place}: mark one with a letter")
    checked: dict[int, int] = {}
    for start in layout.spawn_area.tolist():
        if start not in checked:  # a spawn that reaches another reaches all that it does
            checked = layout.distances(start, through_places=through_places)
        for cell in cells:
            if cell not in checked:
                raise IblgridError(
                    f"{layout.where_cell(cell)}: {place} {layout.names[layout.place[cell]]} cannot "
                    f"be reached from the spawn at {layout.where_cell(start).split(', ', 1)[-1]}"
                )


def require_spawns(layout: Map, spawns: Array, needed: int) -> None:
    if len(spawns) < needed:
        last = f"; the last is at {layout.where_cell(spawns[-1])}" if len(spawns) else ""
        raise IblgridError(
            f"too few spawns: {needed} are needed for the agents, and {layout.source} has "
            f"{len(spawns)}{last}"
        )
