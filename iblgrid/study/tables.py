"""From stored runs to the CSV files of a results folder."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.analysis.metrics import team_episodes
from iblgrid.errors import IblgridError
from iblgrid.study.batches import Batch, batches
from iblgrid.study.condition import Level
from iblgrid.study.files import replacing
from iblgrid.study.manifest import Manifest
from iblgrid.study.measures import condition_curves, heatmap, run_curves, run_metrics
from iblgrid.study.store import Store
from iblgrid.study.study import Study


def write_tables(study: Study, manifest: Manifest, store: Store) -> None:
    with replacing(store.folder / "episodes.csv") as path, path.open("wb") as episodes:
        tables = _measure(study, manifest, store, episodes)
    runs, factors = tables["runs"], list(manifest.design.factors)
    played, length = runs.pop("played"), runs.pop("length")
    measured = runs.join(study.relative_metrics(runs))
    metrics = [name for name in measured if name not in [*factors, *RUN_KEYS]]
    tables["summary"] = summarise(measured, factors, metrics)
    tables |= study.conclusions(runs[played == length], manifest)
    planned = len(manifest.conditions) * manifest.design.maps * manifest.design.replicates
    if (finished := (played == length).sum()) < planned:
        runs["episodes_played"] = played
        tables["summary"]["note"] = f"unfinished study: {finished} of {planned} runs are complete"
    for name, table in tables.items():
        write_csv(table, store.folder / f"{name}.csv")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False, float_format="%.10g", lineterminator="\n")


def _measure(
    study: Study, manifest: Manifest, store: Store, episodes: BinaryIO
) -> dict[str, pd.DataFrame]:
    """Write each batch's episodes, and gather the small tables."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for condition in manifest.conditions:
        curves = []
        for batch in batches(manifest, store, condition):
            _append_episodes(episodes, batch)
            team = team_episodes(batch.episodes).reset_index()
            runs = pd.concat([run_metrics(batch, team), study.more_metrics(batch, team)], axis=1)
            runs["played"], runs["length"] = team.groupby(RUN_KEYS).size(), condition.world.length
            tables = {"runs": runs.reset_index(names=RUN_KEYS)} | study.more_tables(batch)
            if (counts := heatmap(batch)) is not None:
                tables["heatmap"] = counts
            for name, table in tables.items():
                parts[name].append(_labelled(condition.levels, table))
            curves.append(run_curves(batch, team))
        if curves:
            parts["curves"].append(_labelled(condition.levels, condition_curves(pd.concat(curves))))
    if not parts:
        raise IblgridError(f"{store.folder} has no stored runs yet")
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _labelled(levels: Mapping[str, Level], table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**levels)[[*levels, *table.columns]]


def _append_episodes(file: BinaryIO, batch: Batch) -> None:
    # Arrow writes CSV twenty times as fast as pandas.
    table = pa.Table.from_pandas(batch.episodes, preserve_index=False)
    for factor, level in reversed(batch.condition.levels.items()):
        table = table.add_column(0, factor, pa.repeat(str(level), len(table)))
    if not file.tell():
        file.write(",".join(table.column_names).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none", batch_size=16384)
    pyarrow.csv.write_csv(table, file, options)
