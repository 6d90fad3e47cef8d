"""Simulated tables of people's choices, for the benchmarks of fitting."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array

COLUMNS = ["participant", "problem", "trial", "choice", "outcome"]
Payoffs = Callable[[np.random.Generator, int], Array]  # a problem's outcomes at [trial, option]


def wins_and_losses(rng: np.random.Generator, trials: int) -> Array:
    return 1.0 * (rng.random((trials, 2)) < rng.permutation([0.7, 0.4]))


def continuous(rng: np.random.Generator, trials: int) -> Array:
    return rng.normal(rng.normal(0, 10, 2), 4, (trials, 2))


def learners(
    people: int, problems: int, trials: int, payoffs: Payoffs, *, plain: bool = False
) -> pd.DataFrame:
    """Delta-rule learners. Unless `plain`, some have habits, lapses or a taste for the untried."""
    rows = []
    for person in range(people):
        rng = np.random.default_rng([person, problems, trials])
        scale = np.ptp(payoffs(rng, 100))
        rate, temperature = rng.uniform(0.1, 0.9), scale * rng.uniform(0.1, 0.4)
        habit, lapse, curiosity = 0.0, 0.0, 0
        if not plain:
            temperature *= 0.02 ** rng.random()
            habit, lapse = (0, 1, 3)[rng.integers(3)], (0, 0.05, 0.2)[rng.integers(3)]
            curiosity = person % 2
        for problem in range(problems):
            values, untried, last = np.zeros(2), np.ones(2), np.zeros(2)
            for trial, outcomes in enumerate(payoffs(rng, trials)):
                pull = (values + curiosity * scale * untried) / temperature + habit * last
                choice = (rng.gumbel(size=2) + pull * (rng.random() >= lapse)).argmax()
                values[choice] += rate * (outcomes[choice] - values[choice])
                untried[choice], last = 0, np.eye(2)[choice]
                rows.append((person, problem, trial, choice, outcomes[choice]))
    return pd.DataFrame(rows, columns=COLUMNS)
