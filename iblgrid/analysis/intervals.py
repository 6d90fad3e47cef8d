"""Means and 95% t intervals over independent units, never over episodes.

The unit is the map, with its replicates averaged first. With one map it is the replicate.
"""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

RUN_KEYS = ["map", "replicate"]
CONFIDENCE = 0.95
EFFECT = ["effect", "ci_low", "ci_high", "n"]


def unit(runs: pd.DataFrame) -> str:
    return "map" if runs["map"].nunique() > 1 else "replicate"


def _groups(table: pd.DataFrame, by: list[str]) -> pd.api.typing.DataFrameGroupBy:
    """In the order of the table. With no keys, all rows are one group."""
    keys = by or np.zeros(len(table), int)
    return table.groupby(keys, observed=True, dropna=False, sort=False)


def _margin(spread: pd.Series | float, n: pd.Series | int) -> pd.Series | float:
    return stdtrit(n - 1, (1 + CONFIDENCE) / 2) * spread / np.sqrt(n)


def summarise(runs: pd.DataFrame, by: list[str], metrics: list[str]) -> pd.DataFrame:
    """Each metric's mean and interval in each group of a table like `runs.csv`."""
    group = _groups(runs, by).ngroup()
    many_maps = runs["map"].groupby(group).transform("nunique") > 1
    units = runs[metrics].groupby([group, runs["map"].where(many_maps, runs["replicate"])]).mean()
    mean, spread, n = (
        units.groupby(level=0).agg(f).to_numpy().ravel() for f in ("mean", "std", "count")
    )
    with np.errstate(all="ignore"):  # one unit has no interval
        margin = _margin(spread, n)
    labels = runs.loc[~group.duplicated().to_numpy(), by]
    table = labels.iloc[np.arange(len(labels)).repeat(len(metrics))].assign(
        metric=metrics * len(labels), mean=mean, ci_low=mean - margin, ci_high=mean + margin, n=n
    )
    return table[n > 0].reset_index(drop=True)


def estimate(effects: pd.Series) -> pd.Series:
    """`effect`, `ci_low`, `ci_high` and `n` of one effect, measured in each unit."""
    mean, n = effects.mean(), effects.count()
    margin = _margin(effects.std(), n) if n > 1 else np.nan
    return pd.Series([mean, mean - margin, mean + margin, n], EFFECT)


def contrast(runs: pd.DataFrame, metric: str, factor: str, a: object, b: object) -> pd.Series:
    """Level `a` minus level `b` of a factor, paired by unit and averaged over the other factors.

    The factors are the columns before `map`. Only conditions run at both levels count.
    """
    others = [column for column in runs.columns[: runs.columns.get_loc("map")] if column != factor]
    pair = runs[runs[factor].isin([a, b]) & runs[metric].notna()]
    pair = pair.assign(unit=pair[unit(pair)])
    cell = _groups(pair, [*others, "unit"]).ngroup()
    of_a, of_b = (
        pair[metric].where(pair[factor] == level).groupby(cell).mean() for level in (a, b)
    )
    return estimate((of_a - of_b).groupby(pair["unit"].groupby(cell).first()).mean())


def main_effects(runs: pd.DataFrame, factors: list[str], metrics: list[str]) -> pd.DataFrame:
    """For each factor and metric, the contrast of each level with the first."""
    rows = []
    for factor in factors:
        levels = runs[factor].dropna().unique()
        for level, metric in ((level, metric) for level in levels[1:] for metric in metrics):
            effect = contrast(runs, metric, factor, level, levels[0])
            rows.append([factor, str(level), str(levels[0]), metric, *effect])
    table = pd.DataFrame(rows, columns=["factor", "level", "baseline", "metric", *EFFECT])
    return table[table["n"] > 0].astype({"n": int})
