"""IBL's default utility off a grid: a little above the world's best outcome.

An agent tries every action only if it expects more of an untried one than any has paid.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from iblgrid.episode import Game
from iblgrid.errors import users_code
from iblgrid.models.ibl.settings import IBL
from iblgrid.study.inspection import Onlooker
from iblgrid.usercode.fingerprints import generators_in
from iblgrid.usercode.generators import seeded
from iblgrid.worlds.base import World
from iblgrid.worlds.percept import Percept, Sight

MARGIN = 0.1  # of the range of outcomes
STEPS, EPISODES = 500, 10  # of random play, at least


def default_utility(world: World) -> float:
    outcomes = world.known_outcomes()
    if outcomes is None:
        outcomes = _random_outcomes(world)
    if not any(outcomes):
        return float(IBL.model_fields["default_utility"].default)
    least, most = min(outcomes), max(outcomes)
    return most + MARGIN * ((most - least) or abs(most))


class _RandomPlayers:
    """Plays every seat, and keeps the outcomes."""

    def __init__(self, actions: int) -> None:
        self.rng, self.actions = np.random.default_rng(0), actions
        self.outcomes: list[float] = []
        self.end_episode()

    def act(self, percept: Percept) -> int:
        return int(self.cumulative.searchsorted(self.rng.random()))

    def learn(self, percept: Percept) -> None:
        self.outcomes.append(float(percept.outcome))

    def end_episode(self) -> None:
        # Lopsided, since the best payoff may need nearly everyone to act alike.
        self.cumulative = self.rng.dirichlet(np.full(self.actions, 0.5)).cumsum()[:-1]

    def prepared(self, decisions: int) -> Self:
        return self


def _random_outcomes(world: World) -> Sequence[float]:
    seed, players = np.random.SeedSequence(0), _RandomPlayers(len(world.actions))
    episodes = max(STEPS // world.max_steps, EPISODES)
    with users_code(), seeded(seed, generators_in([type(world)])):
        learners, space = [Onlooker(sees=Sight())] * world.agents, world.space(0)
        for first in range(0, episodes, world.length):  # never past the world's last episode
            game = Game(world.build(0, seed.spawn(1)[0]), space, learners, [players] * world.agents)
            game.play_episodes(range(min(world.length, episodes - first)))
    return players.outcomes
