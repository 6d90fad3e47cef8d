"""From stored runs to the CSV files of a results folder."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.errors import IblgridError, users_code
from iblgrid.jobs.dispatch import in_order
from iblgrid.jobs.workers import Workers, here, processes, threads
from iblgrid.study.batches import BATCH_ROWS, Batch, batched, bundled, load_batch
from iblgrid.study.condition import Run
from iblgrid.study.csvfiles import EpisodeLines, write_csv
from iblgrid.study.manifest import Manifest
from iblgrid.study.measures import CONDITION, condition_curves, measure_together
from iblgrid.study.results import ResultTables
from iblgrid.study.store import Store
from iblgrid.study.study import Study

MOST_HELPERS = 8  # each has a bundle in memory
WORTH_PROCESSES = 32  # bundles, which take longer to measure than a process takes to start

log = logging.getLogger("iblgrid")

Tables = dict[str, pd.DataFrame]
Part = tuple[int, pd.DataFrame]  # a condition's number, and some of its rows


class Measured(NamedTuple):
    """A batch's part of each table."""

    lines: bytes  # of episodes.csv
    curves: pd.DataFrame | None  # by run
    tables: dict[str, pd.DataFrame]


def write_tables(study: Study, manifest: Manifest, store: Store, jobs: int) -> None:
    with store.folder.writing_tables() as place:
        tables = _gather(study, manifest, store, jobs, place)
        if any(condition.world.absent for condition in manifest.conditions):
            tables["runs"] = _with_stored_metrics(tables["runs"], manifest, store)
        for name, table in _concluded(study, manifest, tables).items():
            if not name.startswith("_"):
                write_csv(table, place(name))


def _with_stored_metrics(runs: pd.DataFrame, manifest: Manifest, store: Store) -> pd.DataFrame:
    """Without a world's code, its own metrics can come only from an earlier `runs.csv`."""
    if store.folder.wrote("runs"):
        stored = ResultTables(store.folder.path, manifest).runs
        if len(stored) == len(runs) and "episodes_played" not in stored:
            return runs.join(stored[stored.columns.difference(runs.columns, sort=False)])
    log.warning("The tables lack any metrics that your world defines; give its file with --models.")
    return runs


def _concluded(study: Study, manifest: Manifest, tables: Tables) -> Tables:
    runs, factors = tables["runs"], manifest.design.columns
    played, length = tables["_progress"]["played"], tables["_progress"]["length"]
    measured = runs.join(study.relative_metrics(runs, tables))
    metrics = [name for name in measured if name not in [*factors, *RUN_KEYS]]
    tables["summary"] = summarise(measured, factors, metrics)
    tables |= study.conclusions(measured[played == length], tables | {"runs": measured}, manifest)
    planned = sum(len(condition.maps) * condition.replicates for condition in manifest.conditions)
    if (finished := (played == length).sum()) < planned:
        runs["episodes_played"] = played
        tables["summary"]["note"] = f"unfinished study: {finished} of {planned} runs are complete"
    return tables


def _gather(
    study: Study, manifest: Manifest, store: Store, jobs: int, place: Callable[[str], Path]
) -> Tables:
    """Write each batch's episodes, and put together the small tables."""
    factors, parts = manifest.design.columns, defaultdict[str, list[Part]](list)
    lines = EpisodeLines(factors, manifest.conditions)
    lines.columns[len(factors) :] = map(partial(_beside, factors), lines.columns[len(factors) :])
    by_condition = [batched(manifest.runs(condition)) for condition in manifest.conditions]
    bundles, curves = list(bundled(chain.from_iterable(by_condition))), _Curves()
    with (
        _helpers(manifest, len(bundles), jobs) as workers,
        BytesIO() if "episodes" in study.omitted else place("episodes").open("wb") as file,
    ):
        # A store without its manifest is light enough to send with every bundle.
        light = store if workers.share_memory else Store(store.folder.path)
        work = partial(_measure_bundle, study, light, factors, lines)
        measured = chain.from_iterable(in_order(workers, work, bundles))
        file.write(lines.header())
        for number, runs in enumerate(by_condition):
            own = []
            for batch in filter(None, islice(measured, len(runs))):
                file.write(batch.lines)
                own += [] if batch.curves is None else [batch.curves]
                for name, table in batch.tables.items():
                    parts[name].append((number, table))
            curves.add(number, own)
        if not parts:
            raise IblgridError(f"{store.folder.path} has no stored runs yet")
    tables = {name: _numbered(own) for name, own in parts.items()} | curves.tables()
    # As objects, so that a whole number stays one in a column where other conditions have none.
    levels = [[each.levels.get(factor) for factor in factors] for each in manifest.conditions]
    labels = pd.DataFrame(levels, columns=factors, dtype=object)
    for name, table in tables.items():
        own_labels = labels.iloc[table.pop(CONDITION)].reset_index(drop=True)
        tables[name] = table if name == "_progress" else pd.concat([own_labels, table], axis=1)
    return tables


def _helpers(manifest: Manifest, bundles: int, jobs: int) -> AbstractContextManager[Workers]:
    if jobs > 1 and bundles >= WORTH_PROCESSES:
        return processes(min(jobs, MOST_HELPERS))
    # pandas frees the interpreter about half of the time. A user's code may not be safe on threads.
    alone = min(jobs, bundles) == 1 or any(each.users_classes for each in manifest.conditions)
    return here() if alone else threads(2)


def _numbered(parts: list[Part]) -> pd.DataFrame:
    numbers, tables = zip(*parts, strict=True)
    column = np.repeat(numbers, [len(table) for table in tables])
    return pd.concat(tables, ignore_index=True).assign(**{CONDITION: column})


class _Curves:
    """Turns runs' curves into their conditions', many conditions at a time."""

    def __init__(self) -> None:
        self.waiting, self.rows, self.done = list[Part](), 0, list[pd.DataFrame]()

    def add(self, number: int, curves: list[pd.DataFrame]) -> None:
        other_metrics = curves and self.waiting and list(curves[0]) != list(self.waiting[0][1])
        if other_metrics or self.rows > BATCH_ROWS:
            self._summarise()
        self.waiting += [(number, table) for table in curves]
        self.rows += sum(map(len, curves))

    def tables(self) -> Tables:
        self._summarise()
        return {"curves": pd.concat(self.done, ignore_index=True)} if self.done else {}

    def _summarise(self) -> None:
        if self.waiting:
            self.done.append(condition_curves(_numbered(self.waiting)))
        self.waiting, self.rows = [], 0


def _measure_bundle(
    study: Study, store: Store, factors: list[str], lines: EpisodeLines, bundle: list[list[Run]]
) -> list[Measured | None]:
    batches = [load_batch(store, runs) for runs in bundle]
    wanted = [
        name for name in ("episodes", "team", "metrics", "curves") if name not in study.omitted
    ]
    measure_together(filter(None, batches), wanted)
    return [_measure(study, factors, lines, batch) if batch else None for batch in batches]


def _measure(study: Study, factors: list[str], lines: EpisodeLines, batch: Batch) -> Measured:
    world, renamed = batch.condition.world, partial(_beside, factors)
    with users_code() if batch.condition.users_classes else nullcontext():
        metrics, more = batch.metrics, study.more_metrics(batch)
    metrics = pd.concat([metrics, more], axis=1) if len(more.columns) else metrics
    played = {(run.map, run.replicate): len(own.records) for run, own in batch.played}
    counts = [min(played[key], world.length) for key in metrics.index]
    progress = pd.DataFrame({"played": counts, "length": world.length, "world": world.name})
    runs_table = metrics.reset_index(names=RUN_KEYS).rename(columns=renamed)
    tables = {"runs": runs_table, "_progress": progress, **study.more_tables(batch)}
    if "heatmap" not in study.omitted and batch.heatmap is not None:
        tables["heatmap"] = batch.heatmap
    text = b""
    if "episodes" not in study.omitted:
        text = lines.of(batch.condition.levels, batch.episodes.rename(columns=renamed))
    return Measured(text, None if "curves" in study.omitted else batch.curves, tables)


def _beside(factors: list[str], name: str) -> str:
    """The column for a world's own measure, which may have the name of a factor."""
    return f"{name}_measured" if name in factors else name
