"""Stored runs as DataFrames, a few at a time, so that memory does not grow with the study."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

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
        named = [world.layout(run.map).names for run in runs]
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


def batches(manifest: Manifest, store: Store, condition: Condition) -> Iterator[Batch]:
    runs = manifest.runs(condition)
    size = max(1, BATCH_ROWS // (condition.world.length * len(condition.seats)))
    for first in range(0, len(runs), size):
        stored = [(run, store.load(run)) for run in runs[first : first + size]]
        if played := [(run, some) for run, some in stored if some]:
            yield Batch(condition, played)
