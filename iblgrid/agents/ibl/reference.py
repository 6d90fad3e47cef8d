"""The reference IBL agent: a `pyibl.Agent`, through its public interface alone."""

from typing import Self

import numpy as np
import pyibl

from iblgrid.agents.ibl.credit import CreditRule, assign_credit
from iblgrid.worlds.base import World
from iblgrid.worlds.maps import ACTIONS
from iblgrid.worlds.movement import SCORED


class ReferenceIBL:
    """`model` has the attributes "situation" and "action"."""

    def __init__(self, world: World, model: pyibl.Agent, rule: CreditRule) -> None:
        self.model = model
        self.rule = rule
        self.key = np.zeros(world.situation_size, np.int32)
        self.responses: list[pyibl.DelayedResponse] = []
        self.events: list[int] = []

    def act(self, world: World, agent: int) -> int:
        world.situation(agent, self.key)
        situation = tuple(self.key.tolist())
        _, action = self.model.choose([(situation, action) for action in range(ACTIONS)])
        return action

    def learn(self, world: World, agent: int) -> None:
        # Only a delayed response can be rewritten, so each step is one, resolved at once.
        response = self.model.respond()
        response.update(world.crowd.outcome.item(agent))
        self.responses.append(response)
        self.events.append(world.crowd.event.item(agent))
        if self.events[-1] == SCORED:
            self._give_credit()

    def end_episode(self, world: World, agent: int) -> None:
        self._give_credit()

    def prepared(self, decisions: int) -> Self:
        return self

    def _give_credit(self) -> None:
        outcomes = np.array([response.outcome for response in self.responses])
        credited = np.empty_like(outcomes)
        assign_credit(self.rule, outcomes, np.array(self.events), credited)
        for response, outcome in zip(self.responses, credited.tolist(), strict=True):
            if outcome != response.outcome:
                response.update(outcome)
        self.responses, self.events = [], []
