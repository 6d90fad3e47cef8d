"""The four-room world: a team patrols rooms for tasks, which reappear as they are done.

Actions: up, down, left, right.
Observations: the agent's cell, and the agents, tasks and hidden cells in a window around it.
Rewards: 1 for entering a cell that holds a task.
End: after `max_steps`, which is a time limit and not a terminal state.
"""

from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from iblgrid.compiled.arrays import Array, constant
from iblgrid.compiled.jit import compiled_methods, inlined, kernel
from iblgrid.compiled.random import below, shuffle
from iblgrid.errors import IblgridError
from iblgrid.worlds.base import (
    MAX_AGENTS,
    MAX_EPISODES,
    MAX_STEPS,
    SELF,
    Optics,
    Window,
    WorldSettings,
)
from iblgrid.worlds.maps import LETTERS, NOWHERE, Map, shipped_map
from iblgrid.worlds.movement import Crowd, clear, move_all, score, spawn
from iblgrid.worlds.sight import visible_cells

OTHERS, TASKS, HIDDEN = 2, 4, 8  # the channels after SELF, as bits
CHANNELS = 4
MEASURED = 0.04  # the thesis measures the last 1,000 of 25,000 episodes


@compiled_methods
class RoomWorld(NamedTuple):
    crowd: Crowd
    max_steps: int
    situation_size: int
    optics: Optics
    room: Array  # by cell, or NOWHERE
    room_cells: Array
    seen: Array  # by cell and place in the window
    nearest_first: Array  # places in the window
    static_spawns: Array
    spawn_area: Array
    dynamic_from: int  # an episode
    task: Array  # by cell: 1 if it holds one
    task_count: int
    done_in: Array  # by agent and room, this episode
    tally: Array  # tasks by agent and cell, in all episodes

    @kernel
    def reset(self, episode: int) -> None:
        crowd, dynamic = self.crowd, episode >= self.dynamic_from
        clear(crowd)
        if dynamic:
            shuffle(crowd.rng, self.spawn_area)
        for agent in range(len(crowd.cell)):
            spawn(crowd, agent, self.spawn_area[agent] if dynamic else self.static_spawns[agent])
        self.done_in[:] = 0
        self.task[:] = 0
        for _ in range(self.task_count):
            _new_task(self)

    @kernel
    def step(self) -> bool:
        crowd = self.crowd
        move_all(crowd)
        for agent in range(len(crowd.cell)):
            crowd.outcome[agent] = 0
            if self.task[crowd.cell[agent]]:
                _complete_task(self, agent, crowd.cell[agent])
        return True

    @kernel
    def observe(self, agent: int, frame: Array) -> None:
        here = frame[0] = self.crowd.cell[agent]
        places = self.seen.shape[1]
        for place in range(places):
            cell = self.seen[here, place]
            contents = OTHERS * self.crowd.occupants[cell] + TASKS * self.task[cell]
            frame[1 + place] = HIDDEN if cell == NOWHERE else contents
        frame[1 + places // 2] = SELF

    @kernel
    def situation(self, agent: int, key: Array) -> None:
        """Designed by hand: where the nearest visible task lies, or else the agent's own cell."""
        here = key[0] = self.crowd.cell[agent]
        for place in self.nearest_first:
            cell = self.seen[here, place]
            if cell != NOWHERE and self.task[cell]:
                key[0] = -1 - place
                break


@inlined
def _complete_task(world: RoomWorld, agent: int, cell: int) -> None:
    score(world.crowd, agent, 1.0)
    world.task[cell] = 0
    _new_task(world)
    world.tally[agent, cell] += 1
    room, record = world.room[cell], world.crowd.record[agent]
    world.done_in[agent, room] += 1
    main = record["place"]
    if main == NOWHERE or world.done_in[agent, room] > world.done_in[agent, main]:
        record["place"] = room


@inlined
def _new_task(world: RoomWorld) -> None:
    while True:
        cell = world.room_cells[below(world.crowd.rng, len(world.room_cells))]
        if not world.task[cell] and not world.crowd.occupants[cell]:
            world.task[cell] = 1
            return


class Rooms(WorldSettings):
    """The four-room world's settings."""

    name: ClassVar[str] = "rooms"
    curve_bins: ClassVar[int] = 250

    episodes: int = Field(25_000, ge=1, le=MAX_EPISODES)
    max_steps: int = Field(300, ge=1, le=MAX_STEPS)
    agents: int = Field(8, ge=1, le=MAX_AGENTS)
    tasks: int = Field(30, ge=1, le=100_000)
    spawn: Literal["static", "dynamic"] = "static"
    after_switch: float = Field(0, ge=0, le=10)  # further episodes with dynamic spawns, as a share
    window: Window = 7

    @property
    def length(self) -> int:
        return self.episodes + (self.scaled(self.after_switch) if self.after_switch else 0)

    @property
    def measured(self) -> int:
        return self.scaled(MEASURED)

    @property
    def marks(self) -> set[int]:
        return {end - back for end in (self.episodes, self.length) for back in (0, self.measured)}

    def scaled(self, share: float) -> int:
        """A share of `episodes`, and at least one."""
        return max(1, round(share * self.episodes))

    def layout(self, number: int) -> Map:
        return shipped_map("four-rooms")

    def optics(self, layout: Map) -> Optics:
        return Optics(layout.height, layout.width, self.window, CHANNELS, HIDDEN)

    def static_spawns(self, layout: Map) -> Array:
        """A smaller team takes the middle ones: four agents start on 2 to 5."""
        first = max(0, len(layout.spawns) - self.agents) // 2
        return layout.spawns[first : first + self.agents]

    def check(self) -> None:
        layout = self.layout(0)
        spawns = len(layout.spawns if self.spawn == "static" else layout.spawn_area)
        if self.agents > spawns:
            raise IblgridError(f"agents={self.agents}, but there are {spawns} {self.spawn} spawns")
        free = np.count_nonzero(layout.place != NOWHERE) - self.agents
        if self.tasks > free:
            raise IblgridError(f"tasks={self.tasks}, but the rooms have {free} free cells")

    def build(self, number: int, seed: np.random.SeedSequence) -> RoomWorld:
        layout = self.layout(number)
        offsets = np.abs(np.arange(self.window) - self.window // 2)
        distances = np.add.outer(offsets, offsets).ravel()
        return RoomWorld(
            crowd=Crowd.on(layout, self.agents, seed),
            max_steps=self.max_steps,
            situation_size=1,
            optics=self.optics(layout),
            room=layout.place,
            room_cells=constant(np.flatnonzero(layout.place != NOWHERE)),
            seen=visible_cells(layout, self.window),
            nearest_first=constant(np.argsort(distances, kind="stable")[1:]),
            static_spawns=constant(self.static_spawns(layout)),
            spawn_area=layout.spawn_area.copy(),
            dynamic_from=self.episodes if self.spawn == "static" else 0,
            task=np.zeros(len(layout.cells), np.uint8),
            task_count=self.tasks,
            done_in=np.zeros((self.agents, len(layout.letters)), np.int32),
            tally=np.zeros((self.agents, len(layout.cells)), np.int64),
        )

    def name_places(self, records: pd.DataFrame) -> pd.DataFrame:
        room = pd.Categorical.from_codes(records["place"], list(LETTERS))
        return records.drop(columns="place").assign(tasks=records["reward"].astype(int), room=room)
