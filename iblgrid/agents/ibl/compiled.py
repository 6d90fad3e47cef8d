"""The compiled IBL agent."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from iblgrid.agents.ibl.credit import CreditRule, assign_credit
from iblgrid.agents.ibl.explain import explain
from iblgrid.agents.ibl.instances import hold, settle
from iblgrid.agents.ibl.memory import Memory, blended_values
from iblgrid.agents.situations import Situations, identify
from iblgrid.compiled.arrays import Array, zeros
from iblgrid.compiled.jit import compiled_methods, inlined, kernel
from iblgrid.compiled.lanes import store
from iblgrid.compiled.random import best
from iblgrid.worlds.base import World
from iblgrid.worlds.maps import ACTIONS
from iblgrid.worlds.movement import SCORED


class Trail(NamedTuple):
    """The steps that await credit. Step n has the memory's ticket n + 1."""

    outcomes: Array
    events: Array
    credited: Array
    length: Array


@compiled_methods
class CompiledIBL(NamedTuple):
    """Its option for a move in a situation is situation * ACTIONS + action."""

    memory: Memory
    situations: Situations
    whole_view: bool
    rule: CreditRule
    trail: Trail
    values: Array  # by action, at the latest decision
    first_option: Array  # at the latest decision

    @classmethod
    def novice(cls, world: World, memory: Memory, whole_view: bool, rule: CreditRule) -> Self:
        steps = world.max_steps
        trail = Trail(zeros(steps), zeros(steps, np.int32), zeros(steps), zeros(1, np.int64))
        situations = Situations.none(world.situation_sizes[whole_view])
        return cls(memory, situations, whole_view, rule, trail, zeros(ACTIONS), zeros(1, np.int64))

    @kernel
    def act(self, world: World, agent: int) -> int:
        first = self.first_option[0] = first_option(self, world, agent)
        store(self.values, 0, blended_values(self.memory, (first, first + 1, first + 2, first + 3)))
        return best(self.memory.noise.rng, self.values)

    @kernel
    def learn(self, world: World, agent: int) -> None:
        crowd, trail = world.crowd, self.trail
        step = trail.length[0]
        trail.outcomes[step], trail.events[step] = crowd.outcome[agent], crowd.event[agent]
        trail.length[0] += 1
        self.memory.clock[0] += 1
        option = self.first_option[0] + crowd.action[agent]
        hold(self.memory.store, step + 1, option, crowd.outcome[agent], self.memory.clock[0])
        if crowd.event[agent] == SCORED:
            _settle_trail(self)

    @kernel
    def end_episode(self, world: World, agent: int) -> None:
        _settle_trail(self)

    def prepared(self, decisions: int) -> Self:
        options = self.situations.met[0] * ACTIONS
        return self._replace(
            memory=self.memory.with_room(options, decisions * ACTIONS, decisions),
            situations=self.situations.with_room(decisions),
        )

    def action_values(self, world: World, agent: int) -> Array:
        """Blended values without noise."""
        return self.explain(world, agent).groupby("option")["blended_value"].first().to_numpy()

    def explain(self, world: World, agent: int, seed: int | None = None) -> pd.DataFrame:
        seat = self.prepared(1)
        first = first_option(seat, world, agent)
        return explain(seat.memory, range(first, first + ACTIONS), seed)


@kernel
def first_option(seat: CompiledIBL, world: World, agent: int) -> int:
    world.situation(agent, seat.whole_view, seat.situations.key)
    return identify(seat.situations) * ACTIONS


@inlined
def _settle_trail(seat: CompiledIBL) -> None:
    trail = seat.trail
    steps = trail.length[0]
    assign_credit(seat.rule, trail.outcomes[:steps], trail.events, trail.credited)
    for step in range(steps - 1, -1, -1):
        settle(seat.memory.store, step + 1, trail.credited[step])
    trail.length[0] = 0
