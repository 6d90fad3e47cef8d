"""Stored runs as DataFrames, a few at a time, so that memory does not grow with the study."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.analysis.metrics import team_episodes
from iblgrid.study.condition import Condition, Run
from iblgrid.study.manifest import Manifest
from iblgrid.study.simulation import Played
from iblgrid.study.store import Store
from iblgrid.worlds.maps import NOWHERE

BATCH_ROWS = 250_000


@dataclass(frozen=True)
class Batch:
    """Runs of one condition."""

    condition: Condition
    played: list[tuple[Run, Played]]

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """Their part of `episodes.csv`, less the factors."""
        world, agents = self.condition.world, len(self.condition.seats)
        runs = [run for run, _ in self.played]
        records = [played.records[: world.length].ravel() for _, played in self.played]
        sizes = list(map(len, records))
        columns = {
            "map": np.repeat([run.map for run in runs], sizes),
            "replicate": np.repeat([run.replicate for run in runs], sizes),
            "episode": np.concatenate([np.arange(size) // agents for size in sizes]),
            "agent": np.arange(sum(sizes)) % agents,
        }
        for name in ("reward", "steps", "wall_collisions", "agent_collisions"):
            columns[name] = np.concatenate([part[name] for part in records])
        if world.score == "tasks":
            columns["tasks"] = columns["reward"].astype(int)
        # Each map numbers its own places, and NOWHERE picks the last entry here.
        named = [run.layout.names for run in runs]
        names = sorted(set().union(*named))
        codes = [np.array([*map(names.index, some), NOWHERE], np.int32) for some in named]
        places = np.concatenate(
            [code[part["place"]] for code, part in zip(codes, records, strict=True)]
        )
        return pd.DataFrame(
            columns | {world.place: pd.Categorical.from_codes(places, names)}, copy=False
        )

    @cached_property
    def team(self) -> pd.DataFrame:
        """The team's result in each episode."""
        return team_episodes(self.episodes).reset_index()

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each run's means in bins of episodes. A bin is named by its first episode."""
        team, world = self.team, self.condition.world
        # A short run gets fewer bins, of ten episodes where it can.
        width = max(math.ceil(world.episodes / world.curve_bins), min(10, world.episodes // 10))
        bins = team.assign(episode=team["episode"] // width * width)
        bins = bins.groupby([*RUN_KEYS, "episode"])
        return bins.mean().join(bins.std(ddof=0).add_suffix(" sd")).reset_index()

    @cached_property
    def heatmap(self) -> pd.DataFrame | None:
        """Each agent's tasks on each cell of the rooms, in the measured episodes.

        An unfinished run gives what it has of them, or else all of its episodes so far.
        """
        world, tables = self.condition.world, []
        for run, played in self.played:
            if marks := [mark for mark in played.tallies if mark <= world.length]:
                start = world.length - world.measured
                before = played.tallies.get(start, 0) if start < max(marks) else 0
                layout = run.layout
                tasks = played.tallies[max(marks)] - before
                agent, cell = np.nonzero(np.broadcast_to(layout.place != NOWHERE, tasks.shape))
                y, x = np.divmod(cell, layout.width)
                counts = {"agent": agent, "x": x, "y": y, "tasks": tasks[agent, cell]}
                tables.append(pd.DataFrame({"map": run.map, "replicate": run.replicate} | counts))
        return pd.concat(tables, ignore_index=True) if tables else None


def batched_runs(manifest: Manifest) -> Iterator[list[Run]]:
    for condition in manifest.conditions:
        runs = manifest.runs(condition)
        size = max(1, BATCH_ROWS // (condition.world.length * len(condition.seats)))
        for first in range(0, len(runs), size):
            yield runs[first : first + size]


def load_batch(store: Store, runs: list[Run]) -> Batch | None:
    """As much of these runs as is stored."""
    played = [(run, stored) for run in runs if (stored := store.load(run))]
    return Batch(runs[0].condition, played) if played else None
