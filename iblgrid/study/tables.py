"""From stored runs to the CSV files of a results folder."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pandas as pd

from iblgrid.analysis.intervals import RUN_KEYS, summarise
from iblgrid.errors import IblgridError
from iblgrid.files import replacing
from iblgrid.study.batches import batches
from iblgrid.study.condition import Level
from iblgrid.study.csvfiles import EpisodeFile, write_csv
from iblgrid.study.manifest import Manifest
from iblgrid.study.measures import condition_curves, run_metrics
from iblgrid.study.store import Store
from iblgrid.study.study import Study


def write_tables(study: Study, manifest: Manifest, store: Store) -> None:
    with _episode_file(study, manifest, store) as episodes:
        tables = _measure(study, manifest, store, episodes)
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


@contextmanager
def _episode_file(study: Study, manifest: Manifest, store: Store) -> Iterator[EpisodeFile | None]:
    if "episodes" in study.omitted:
        yield None
        return
    places = {condition.world.place for condition in manifest.conditions}
    with replacing(store.folder / "episodes.csv") as path, path.open("wb") as file:
        yield EpisodeFile(file, manifest.design.columns, places)


def _measure(
    study: Study, manifest: Manifest, store: Store, episodes: EpisodeFile | None
) -> dict[str, pd.DataFrame]:
    """Write each batch's episodes, and gather the small tables."""
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for condition in manifest.conditions:
        levels = dict.fromkeys(manifest.design.columns) | condition.levels
        curves = []
        for batch in batches(manifest, store, condition):
            if episodes:
                episodes.append(condition.levels, batch.episodes)
            runs = pd.concat([run_metrics(batch), study.more_metrics(batch)], axis=1)
            runs["played"] = batch.team.groupby(RUN_KEYS).size()
            runs["length"] = condition.world.length
            tables = {"runs": runs.reset_index(names=RUN_KEYS), **study.more_tables(batch)}
            if "heatmap" not in study.omitted and batch.heatmap is not None:
                tables["heatmap"] = batch.heatmap
            for name, table in tables.items():
                parts[name].append(_labelled(levels, table))
            if "curves" not in study.omitted:
                curves.append(batch.curves)
        if curves:
            parts["curves"].append(_labelled(levels, condition_curves(pd.concat(curves))))
    if not parts:
        raise IblgridError(f"{store.folder} has no stored runs yet")
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _labelled(levels: Mapping[str, Level | None], table: pd.DataFrame) -> pd.DataFrame:
    # As objects, so that a whole number stays one in a column where other conditions have none.
    labels = pd.DataFrame([list(levels.values())] * len(table), table.index, list(levels), object)
    return pd.concat([labels, table], axis=1)
