"""Two-parameter Q-learning in cpm-toolbox.

cpm is under the AGPL, so only the benchmarks use it.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
lazy from cpm.applications.reinforcement_learning import RLRW
lazy from cpm.generators import Parameters, Value, Wrapper
lazy from cpm.optimisation import FminBound, minimise

from benchmarks.delta import START, STEEPEST


def delta(parameters: Any, trial: Any) -> dict[str, Any]:
    """One trial, as a user of cpm would write it."""
    values, action = np.array(parameters.values, float), int(trial.response)
    second = 1 / (1 + math.exp(float(parameters.steepness) * (values[0] - values[1])))
    values[action] += float(parameters.rate) * (trial.reward_left - values[action])
    return {"values": values, "dependent": np.array([second])}


def fit_with_cpm(table: pd.DataFrame, starts: int, *, built_in: bool) -> list[float]:
    """Each person's log-likelihood."""
    data = table.assign(response=table["choice"], observed=table["choice"], arm_left=1, arm_right=2)
    data = data.assign(reward_left=table["outcome"], reward_right=table["outcome"])
    first = data[data["participant"] == 0]
    if built_in:
        model = RLRW(first, 2, parameters_settings=[[0.5, 0, 1], [5, 0, STEEPEST]])
    else:
        rate, steepness = Value(0.5, 0, 1, prior="uniform"), Value(5, 0, STEEPEST, prior="uniform")
        parameters = Parameters(rate=rate, steepness=steepness, values=np.full(2, START))
        model = Wrapper(delta, first, parameters)
    search = FminBound(
        model,
        data.groupby("participant"),
        initial_guess=np.random.default_rng(0).random((starts, 2)) * [1, STEEPEST],
        number_of_starts=starts,
        minimisation=minimise.LogLikelihood.bernoulli,
        approx_grad=True,
    )
    search.optimise(display=False)
    return [-fit["fun"] for fit in search.fit]
