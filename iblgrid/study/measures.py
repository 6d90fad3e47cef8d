"""What every study measures: each run's metrics, its learning curve, and its heatmap."""

import math

import numpy as np
import pandas as pd

from iblgrid.analysis import metrics
from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.study.batches import Batch
from iblgrid.worlds.maps import NOWHERE


def measured(batch: Batch, table: pd.DataFrame) -> pd.DataFrame:
    """The rows of each run's last episodes, over which its world takes metrics."""
    world = batch.condition.world
    if world.measured == world.length:
        return table
    last = table.groupby(RUN_KEYS)["episode"].transform("max")
    return table[table["episode"] > last - world.measured]


def run_metrics(batch: Batch) -> pd.DataFrame:
    """A row a run."""
    episodes = measured(batch, batch.episodes)
    table = measured(batch, batch.team).drop(columns="episode").groupby(RUN_KEYS).mean()
    if "target" in episodes:
        table.insert(1, "specialization", metrics.specialization(episodes))
    table["division_of_labour"] = metrics.division_of_labour(episodes)
    return table


def run_curves(batch: Batch) -> pd.DataFrame:
    """Each run's means in bins of episodes. A bin is named by its first episode."""
    team, world = batch.team, batch.condition.world
    # A short run gets fewer bins, of ten episodes where it can.
    width = max(math.ceil(world.episodes / world.curve_bins), min(10, world.episodes // 10))
    bins = team.assign(episode=team["episode"] // width * width).groupby([*RUN_KEYS, "episode"])
    return bins.mean().join(bins.std(ddof=0).add_suffix(" sd")).reset_index()


def condition_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """Intervals over the runs of a condition, and `sd`, the mean spread of a bin's episodes."""
    names = [column.removesuffix(" sd") for column in curves if column.endswith(" sd")]
    spreads = curves.groupby("episode")[[f"{name} sd" for name in names]].mean()
    spreads.columns = pd.Index(names, name="metric")
    table = summarise(curves, ["episode"], names)
    return table.join(spreads.stack(future_stack=True).rename("sd"), on=["episode", "metric"])


def heatmap(batch: Batch) -> pd.DataFrame | None:
    """Each agent's tasks on each cell of the rooms, in the measured episodes.

    An unfinished run gives what it has of them, or else all of its episodes so far.
    """
    world, tables = batch.condition.world, []
    for run, played in batch.played:
        if marks := [mark for mark in played.tallies if mark <= world.length]:
            start = world.length - world.measured
            before = played.tallies.get(start, 0) if start < max(marks) else 0
            layout = world.layout(run.map)
            tasks = played.tallies[max(marks)] - before
            agent, cell = np.nonzero(np.broadcast_to(layout.place != NOWHERE, tasks.shape))
            y, x = np.divmod(cell, layout.width)
            where = {"map": run.map, "replicate": run.replicate, "agent": agent, "x": x, "y": y}
            tables.append(pd.DataFrame(where | {"tasks": tasks[agent, cell]}))
    return pd.concat(tables, ignore_index=True) if tables else None
