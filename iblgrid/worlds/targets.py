"""The target world of McDonald, Nguyen and Gonzalez: each agent must find a target of its own.

Actions: up, down, left, right.
Observations: the agent's cell and, by identity, the cell of each teammate within `fov`.
Rewards: a target's value on arrival; otherwise minus the cost of the step or the collision.
End: an agent that arrives stays, blocks its target and stops acting. The episode ends when all
have arrived, or after `max_steps`.
"""

import zlib
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from iblgrid.compiled.arrays import Array, constant
from iblgrid.compiled.jit import compiled_methods, inlined, kernel
from iblgrid.compiled.random import shuffle
from iblgrid.worlds.base import MAX_EPISODES, MAX_STEPS, SELF, Optics, Window, WorldSettings
from iblgrid.worlds.generator import SPAWNS, Placement, target_map
from iblgrid.worlds.maps import LETTERS, NOWHERE, Map
from iblgrid.worlds.movement import IDLE, MOVED, Crowd, clear, move_all, score, spawn


@compiled_methods
class TargetWorld(NamedTuple):
    crowd: Crowd
    max_steps: int
    situation_size: int
    optics: Optics
    tally: Array  # this world keeps none
    target: Array  # by cell, or NOWHERE
    value: Array  # by target
    x: Array  # by cell
    y: Array
    radius: int
    spawns: Array
    common_spawn: bool
    random_spawn: bool
    step_cost: float
    collision_cost: float

    @kernel
    def reset(self, episode: int) -> None:
        clear(self.crowd)
        if self.random_spawn:
            shuffle(self.crowd.rng, self.spawns)
        for agent in range(len(self.crowd.cell)):
            turn = episode if self.common_spawn else episode + agent
            spawn(self.crowd, agent, self.spawns[turn % len(self.spawns)])

    @kernel
    def step(self) -> bool:
        crowd = self.crowd
        move_all(crowd)
        anyone_active = False
        for agent in range(len(crowd.cell)):
            if crowd.event[agent] == IDLE:
                continue
            target = self.target[crowd.cell[agent]]
            if target == NOWHERE:
                moved = crowd.event[agent] == MOVED
                crowd.outcome[agent] = -self.step_cost if moved else -self.collision_cost
                anyone_active = True
            else:
                score(crowd, agent, self.value[target])
                crowd.record[agent]["place"] = target
                crowd.active[agent] = False
        return anyone_active

    @kernel
    def observe(self, agent: int, frame: Array) -> None:
        """The same knowledge as `situation`: a channel for the agent, then one a teammate."""
        cell, window = self.crowd.cell, self.optics.window
        frame[:] = 0
        here = frame[0] = cell[agent]
        centre = 1 + window * window // 2
        frame[centre] = SELF
        for other in range(len(cell)):
            if other != agent and self.radius and _in_view(self, here, cell[other]):
                dx, dy = self.x[cell[other]] - self.x[here], self.y[cell[other]] - self.y[here]
                frame[centre + dy * window + dx] |= SELF << (other + (other < agent))

    @kernel
    def situation(self, agent: int, key: Array) -> None:
        cell = self.crowd.cell
        if self.radius == 0:
            key[0] = cell[agent]
        else:
            for other in range(len(cell)):
                key[other] = cell[other] if _in_view(self, cell[agent], cell[other]) else NOWHERE


@inlined
def _in_view(world: TargetWorld, here: int, there: int) -> bool:
    across, down = abs(world.x[there] - world.x[here]), abs(world.y[there] - world.y[here])
    return max(across, down) <= world.radius


class Targets(WorldSettings):
    """The target world's settings."""

    name: ClassVar[str] = "targets"
    curve_bins: ClassVar[int] = 50

    episodes: int = Field(1000, ge=1, le=MAX_EPISODES)
    max_steps: int = Field(31, ge=1, le=MAX_STEPS)
    agents: int = Field(4, ge=1, le=len(SPAWNS))
    rewards: Literal["dirichlet", "uniform"] = "uniform"
    concentration: float = Field(0.5, ge=0.001, le=5)
    spawn: Literal["common", "distinct"] = "distinct"
    spawn_order: Literal["rotating", "random"] = "rotating"
    placement: Placement = "clustered"
    fov: Window = 1
    step_cost: float = Field(0.01, ge=0, le=1000)
    collision_cost: float = Field(0.05, ge=0, le=1000)

    def optics(self, layout: Map) -> Optics:
        return Optics(layout.height, layout.width, self.fov, self.agents, hidden=0)

    def layout(self, number: int) -> Map:
        return target_map(number, self.placement)

    def values(self, layout: Map) -> Array:
        """What each target pays. A map has one Dirichlet draw, whatever the spawns or the seed."""
        if self.rewards == "uniform":
            return np.ones(len(layout.letters))
        rng = np.random.default_rng(zlib.crc32(layout.place.astype("<i4").tobytes()))
        while True:
            values = rng.dirichlet(np.full(len(layout.letters), self.concentration))
            best, *others = sorted(values, reverse=True)
            if best >= 2 * max(others, default=0):
                return values

    def build(self, number: int, seed: np.random.SeedSequence) -> TargetWorld:
        layout = self.layout(number)
        y, x = np.divmod(np.arange(len(layout.cells), dtype=np.int32), layout.width)
        return TargetWorld(
            crowd=Crowd.on(layout, self.agents, seed),
            max_steps=self.max_steps,
            situation_size=1 if self.fov == 1 else self.agents,
            optics=self.optics(layout),
            tally=np.zeros(0),
            target=layout.place,
            value=constant(self.values(layout)),
            x=constant(x),
            y=constant(y),
            radius=self.fov // 2,
            spawns=layout.spawns.copy(),
            common_spawn=self.spawn == "common",
            random_spawn=self.spawn_order == "random",
            step_cost=self.step_cost,
            collision_cost=self.collision_cost,
        )

    def name_places(self, records: pd.DataFrame) -> pd.DataFrame:
        target = pd.Categorical.from_codes(records["place"], list(LETTERS))
        return records.drop(columns="place").assign(target=target)
