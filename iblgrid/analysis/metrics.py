"""Team metrics. Each takes a table like `episodes.csv` and gives one value a run.

The columns that are not in EPISODE_COLUMNS, such as the factors and `map`, say which run a row
belongs to, and become the index of the result.
"""

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy
from scipy.special import entr

COLLISIONS = ["wall_collisions", "agent_collisions"]
EPISODE_COLUMNS = {"episode", "agent", "reward", "steps", *COLLISIONS, "target", "tasks", "room"}
STEP_COST = 0.01
ENTROPY_FLOOR = 1e-4


def run_keys(episodes: pd.DataFrame) -> list[str]:
    keys = [column for column in episodes.columns if column not in EPISODE_COLUMNS]
    if not keys:
        raise ValueError("the table needs a column that names the run, such as 'map'")
    return keys


def grouped(table: pd.DataFrame | pd.Series, keys: list[str]) -> DataFrameGroupBy:
    """Groups in which a missing value, such as no target, counts like any other."""
    return table.groupby(keys, observed=True, dropna=False)


def team_episodes(episodes: pd.DataFrame) -> pd.DataFrame:
    """The team's result in each episode of each run: totals of counts, and its target metrics."""
    keys = [*run_keys(episodes), "episode"]
    measures = {name: "sum" for name in ["tasks", *COLLISIONS] if name in episodes}
    if "target" in episodes:
        episodes = episodes.assign(
            efficiency=_trajectory_efficiency(episodes), coordination=episodes["target"].notna()
        )
        measures = {"efficiency": "mean", "coordination": "all"} | measures
    return grouped(episodes, keys).agg(measures).astype(float)


def _trajectory_efficiency(episodes: pd.DataFrame) -> pd.Series:
    return episodes["reward"].clip(lower=0) / (STEP_COST * episodes["steps"])


def efficiency(episodes: pd.DataFrame) -> pd.Series:
    """Positive reward over the cost of the steps taken, averaged over agents and episodes."""
    trajectories = episodes.assign(efficiency=_trajectory_efficiency(episodes))
    return grouped(trajectories, run_keys(episodes))["efficiency"].mean()


def coordination(episodes: pd.DataFrame) -> pd.Series:
    """The share of episodes in which every agent reached a target."""
    keys = run_keys(episodes)
    arrivals = episodes.assign(coordination=episodes["target"].notna())
    return grouped(grouped(arrivals, [*keys, "episode"])["coordination"].all(), keys).mean()


def specialization(episodes: pd.DataFrame) -> pd.Series:
    """Inverse entropy of an agent's outcomes (a target, or none), averaged over the agents."""
    keys = run_keys(episodes)
    outcomes = grouped(episodes, [*keys, "agent", "target"]).size()
    inverse = 1 / (_entropy(outcomes, [*keys, "agent"]) + ENTROPY_FLOOR)
    return grouped(inverse, keys).mean().rename("specialization")


def division_of_labour(episodes: pd.DataFrame) -> pd.Series:
    """From 0 to 1: how much knowing the agent says about its target or room, over arrivals only."""
    keys = run_keys(episodes)
    place = "target" if "target" in episodes else "room"
    counts = grouped(episodes, [*keys, "agent", place]).size()
    arrivals = counts.where(counts.index.get_level_values(place).notna(), 0)
    return normalised_information(arrivals, keys, "agent", place).rename("division_of_labour")


def normalised_information(counts: pd.Series, keys: list[str], a: str, b: str) -> pd.Series:
    """Mutual information of the index levels `a` and `b`, over the smaller of their entropies."""
    of_a, of_b = (_entropy(grouped(counts, [*keys, level]).sum(), keys) for level in (a, b))
    smaller = np.minimum(of_a, of_b)
    return ((of_a + of_b - _entropy(counts, keys)) / smaller).where(smaller > 0, 0.0).clip(0, 1)


def _entropy(counts: pd.Series, keys: list[str]) -> pd.Series:
    """In nats, of the counts within each group."""
    return grouped(entr(counts / grouped(counts, keys).transform("sum")), keys).sum()


def min_max(values: pd.Series) -> pd.Series:
    """Scaled so that the lowest is 0 and the highest 1. All are 0 if they are equal."""
    return (values - values.min()) / ((values.max() - values.min()) or 1)
