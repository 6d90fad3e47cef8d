"""Stored runs as DataFrames, a few at a time, so that memory does not grow with the study."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iblgrid.study.condition import Condition, Run
from iblgrid.study.manifest import Manifest
from iblgrid.study.simulation import Played
from iblgrid.study.store import Store

BATCH_ROWS = 250_000


@dataclass(frozen=True)
class Batch:
    """Runs of one condition. `episodes` is their part of `episodes.csv`, less the factors."""

    condition: Condition
    played: list[tuple[Run, Played]]
    episodes: pd.DataFrame


def batches(manifest: Manifest, store: Store, condition: Condition) -> Iterator[Batch]:
    runs = manifest.runs(condition)
    size = max(1, BATCH_ROWS // (condition.world.length * len(condition.seats)))
    for first in range(0, len(runs), size):
        stored = [(run, store.load(run)) for run in runs[first : first + size]]
        if played := [(run, some) for run, some in stored if some]:
            yield Batch(condition, played, _episodes(condition, played))


def _episodes(condition: Condition, played: list[tuple[Run, Played]]) -> pd.DataFrame:
    world, agents = condition.world, len(condition.seats)
    records = [some.records[: world.length] for _, some in played]
    sizes = [part.size for part in records]
    table = pd.DataFrame(
        {
            "map": np.repeat([run.map for run, _ in played], sizes),
            "replicate": np.repeat([run.replicate for run, _ in played], sizes),
            "episode": np.concatenate([np.arange(size) // agents for size in sizes]),
            "agent": np.arange(sum(sizes)) % agents,
        }
        | {
            name: np.concatenate([part[name].ravel() for part in records])
            for name in records[0].dtype.names or ()
        }
    )
    return world.name_places(table)
