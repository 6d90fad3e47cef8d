"""Means and 95% t intervals over independent units, never over episodes.

The unit is the map, with its replicates averaged first. With one map it is the replicate.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from iblgrid.analysis.metrics import grouped

RUN_KEYS = ["map", "replicate"]
CONFIDENCE = 0.95


def unit(runs: pd.DataFrame) -> str:
    return "map" if runs["map"].nunique() > 1 else "replicate"


def intervals(values: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """`mean`, `ci_low`, `ci_high` and `n` of `value` in each group of independent rows."""
    groups = values.groupby(by, observed=True, dropna=False, sort=False)["value"]
    mean, n = groups.mean(), groups.count()
    margin = stdtrit(n - 1, (1 + CONFIDENCE) / 2) * groups.std() / np.sqrt(n)
    table = pd.DataFrame({"mean": mean, "ci_low": mean - margin, "ci_high": mean + margin, "n": n})
    return table[n > 0].reset_index()


def summarise(runs: pd.DataFrame, by: list[str], metrics: list[str]) -> pd.DataFrame:
    """Each metric's mean and interval in each group of a table like `runs.csv`."""
    keys = [*by, unit(runs)]
    units = runs.groupby(keys, observed=True, dropna=False, sort=False)[metrics].mean()
    values = units.rename_axis(columns="metric").stack(future_stack=True).rename("value")
    return intervals(values.reset_index(), [*by, "metric"])


def per_unit(runs: pd.DataFrame, metric: str, **levels: object) -> pd.Series:
    """Each unit's mean of a metric over the runs that have these levels."""
    chosen = runs[(runs[list(levels)] == pd.Series(levels, dtype=object)).all(axis=1)]
    return grouped(chosen, [unit(runs)])[metric].mean()


def estimate(effects: pd.Series) -> pd.Series:
    """`effect`, `ci_low`, `ci_high` and `n` of one effect, measured in each unit."""
    row = intervals(pd.DataFrame({"group": 0, "value": effects.to_numpy()}), ["group"]).iloc[0]
    return row.drop("group").rename({"mean": "effect"})


def contrast(runs: pd.DataFrame, metric: str, factor: str, a: object, b: object) -> pd.Series:
    """Level `a` minus level `b` of a factor, paired by unit and averaged over other factors."""
    return estimate(per_unit(runs, metric, **{factor: a}) - per_unit(runs, metric, **{factor: b}))
