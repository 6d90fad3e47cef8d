"""Epsilon-greedy exploration, with an epsilon that decays after each episode."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid.compiled.arrays import Array
from iblgrid.compiled.jit import kernel
from iblgrid.compiled.random import below, generator, uniform
from iblgrid.worlds.maps import ACTIONS

GREEDY = -1


class Exploration(NamedTuple):
    rng: Array
    epsilon: Array
    decay: float
    floor: float

    @classmethod
    def starting(cls, seed: np.random.SeedSequence, at: float, decay: float, floor: float) -> Self:
        return cls(generator(seed), np.full(1, max(at, floor), np.float64), decay, floor)


@kernel
def explore(exploration: Exploration) -> int:
    """A random action with probability epsilon, and otherwise GREEDY."""
    if uniform(exploration.rng) < exploration.epsilon[0]:
        return below(exploration.rng, ACTIONS)
    return GREEDY


@kernel
def decay_epsilon(exploration: Exploration) -> None:
    exploration.epsilon[0] = max(exploration.epsilon[0] * exploration.decay, exploration.floor)
