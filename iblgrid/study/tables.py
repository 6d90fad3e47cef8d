"""From stored runs to the CSV files of a results folder."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from io import BytesIO
from itertools import groupby, islice
from typing import BinaryIO, NamedTuple

import pandas as pd

from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.errors import IblgridError
from iblgrid.files import replacing
from iblgrid.process import shared_map
from iblgrid.study.batches import batched_runs, load_batch
from iblgrid.study.condition import Condition, Run
from iblgrid.study.csvfiles import EpisodeLines, write_csv
from iblgrid.study.manifest import Manifest
from iblgrid.study.measures import condition_curves, run_metrics
from iblgrid.study.store import Store
from iblgrid.study.study import Study

MOST_HELPERS = 8  # each has a batch in memory


class Measured(NamedTuple):
    """A batch's part of each table."""

    lines: bytes  # of episodes.csv
    curves: pd.DataFrame | None  # by run
    tables: dict[str, pd.DataFrame]


def write_tables(study: Study, manifest: Manifest, store: Store, jobs: int) -> None:
    tables = _gather(study, manifest, store, jobs)
    runs, factors = tables["runs"], manifest.design.columns
    played, length = runs.pop("played"), runs.pop("length")
    measured = runs.join(study.relative_metrics(runs, tables))
    metrics = [name for name in measured if name not in [*factors, *RUN_KEYS]]
    tables["summary"] = summarise(measured, factors, metrics)
    tables |= study.conclusions(measured[played == length], tables | {"runs": measured}, manifest)
    planned = sum(len(condition.maps) * condition.replicates for condition in manifest.conditions)
    if (finished := (played == length).sum()) < planned:
        runs["episodes_played"] = played
        tables["summary"]["note"] = f"unfinished study: {finished} of {planned} runs are complete"
    for name, table in tables.items():
        if not name.startswith("_"):
            write_csv(table, store.folder / f"{name}.csv")


def _gather(study: Study, manifest: Manifest, store: Store, jobs: int) -> dict[str, pd.DataFrame]:
    """Write each batch's episodes, and put together the small tables."""
    factors, parts = manifest.design.columns, defaultdict[str, list[pd.DataFrame]](list)
    lines = EpisodeLines(factors, {condition.world.place for condition in manifest.conditions})
    batches = list(batched_runs(manifest))
    measured = shared_map(partial(_measure, study, store, lines), batches, min(jobs, MOST_HELPERS))
    with _episode_file(study, store) as file, closing(measured):
        file.write(lines.header())
        for condition, own in groupby(batches, lambda runs: runs[0].condition):
            curves = []
            for batch in filter(None, islice(measured, len(list(own)))):
                file.write(batch.lines)
                curves.append(batch.curves)
                for name, table in batch.tables.items():
                    parts[name].append(_labelled(factors, condition, table))
            if curves and "curves" not in study.omitted:
                means = condition_curves(pd.concat(curves))
                parts["curves"].append(_labelled(factors, condition, means))
        if not parts:
            raise IblgridError(f"{store.folder} has no stored runs yet")
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


@contextmanager
def _episode_file(study: Study, store: Store) -> Iterator[BinaryIO]:
    if "episodes" in study.omitted:
        yield BytesIO()
        return
    with replacing(store.folder / "episodes.csv") as path, path.open("wb") as file:
        yield file


def _measure(study: Study, store: Store, lines: EpisodeLines, runs: list[Run]) -> Measured | None:
    if not (batch := load_batch(store, runs)):
        return None
    metrics = pd.concat([run_metrics(batch), study.more_metrics(batch)], axis=1)
    metrics["played"] = batch.team.groupby(RUN_KEYS).size()
    metrics["length"] = batch.condition.world.length
    tables = {"runs": metrics.reset_index(names=RUN_KEYS), **study.more_tables(batch)}
    if "heatmap" not in study.omitted and batch.heatmap is not None:
        tables["heatmap"] = batch.heatmap
    return Measured(
        b"" if "episodes" in study.omitted else lines.of(batch.condition.levels, batch.episodes),
        None if "curves" in study.omitted else batch.curves,
        tables,
    )


def _labelled(factors: list[str], condition: Condition, table: pd.DataFrame) -> pd.DataFrame:
    levels = [condition.levels.get(factor) for factor in factors]
    # As objects, so that a whole number stays one in a column where other conditions have none.
    labels = pd.DataFrame([levels] * len(table), table.index, factors, object)
    return pd.concat([labels, table], axis=1)
