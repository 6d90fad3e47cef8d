"""What every study measures: each run's metrics, and its learning curve."""

import math

import pandas as pd

from iblgrid.analysis import metrics
from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.study.batches import Batch


def run_metrics(batch: Batch, team: pd.DataFrame) -> pd.DataFrame:
    """A row a run, given its `team_episodes`."""
    episodes = batch.episodes
    table = team.groupby(RUN_KEYS).mean()
    if "target" in episodes:
        table.insert(1, "specialization", metrics.specialization(episodes))
    table["division_of_labour"] = metrics.division_of_labour(episodes)
    return table


def run_curves(batch: Batch, team: pd.DataFrame) -> pd.DataFrame:
    """Each run's means in bins of episodes. A bin is named by its first episode."""
    width = math.ceil(batch.condition.world.episodes / batch.condition.world.curve_bins)
    table = team.reset_index()
    table["episode"] -= table["episode"] % width
    bins = table.groupby([*RUN_KEYS, "episode"])
    return bins.mean().join(bins.std(ddof=0), rsuffix=" sd").reset_index()


def condition_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """Intervals over the runs of a condition, and `sd`, the mean spread of a bin's episodes."""
    names = [column.removesuffix(" sd") for column in curves if column.endswith(" sd")]
    spreads = curves.groupby("episode")[[f"{name} sd" for name in names]].mean()
    spreads.columns = pd.Index(names, name="metric")
    table = summarise(curves, ["episode"], names)
    return table.join(spreads.stack(future_stack=True).rename("sd"), on=["episode", "metric"])
