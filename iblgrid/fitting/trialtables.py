"""What the fitted models make of each trial: learning curves, and a row per decision."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from iblgrid._compiled.arrays import Array
from iblgrid.analysis.intervals import summarise
from iblgrid.fitting.choices import MOST_OPTIONS
from iblgrid.fitting.history import Person
from iblgrid.fitting.orders import successes
from iblgrid.fitting.people import People
from iblgrid.names import for_csv

MOST_POINTS = 100  # of a curve: a longer one is binned
Described = Mapping[str, Sequence[Mapping[str, Any]]]  # by model and person, what `describe` gave


def predictive_checks(people: People, described: Described) -> dict[str, pd.DataFrame]:
    """How often people and their fitted models succeed, by trial and by block."""
    steps = np.concatenate([person.history.steps for person in people.persons])
    trials = people.rows.iloc[steps.cumsum() - steps].assign(trial=lambda rows: rows["nth"])
    scored = np.concatenate(list(map(_scored, people.persons))) | people.in_mazes
    shares = {"people": [successes(person.task, person.history) for person in people.persons]}
    shares |= {model: [row["success"] for row in rows] for model, rows in described.items()}
    success = pd.DataFrame({name: np.concatenate(own) * 1.0 for name, own in shares.items()})
    trials, success = trials[scored], success[scored]
    tables = {"curves": _means(_binned(trials), success, "trial")}
    return tables | ({"blocks": _means(trials, success, "block")} if "block" in trials else {})


def _scored(person: Person) -> Array:
    """By trial, whether some of its options were better than others."""
    task = person.task
    better = np.diff(np.r_[0, task.success.cumsum()][task.first_edge])
    return ((better > 0) & (better < np.diff(task.first_edge)))[person.history.start]


def curves(by_player: Mapping[str, Sequence[Array]]) -> pd.DataFrame:
    """The mean of each player's learning curves, of which each person has one."""
    success = pd.DataFrame({name: pd.DataFrame(own).stack() for name, own in by_player.items()})
    trials = success.index.to_frame(name=["participant", "trial"])
    return _means(_binned(trials.assign(trial=trials["trial"] + 1)), success, "trial")


def _binned(trials: pd.DataFrame) -> pd.DataFrame:
    """With the middle of its bin in place of each trial's number."""
    if not (last := trials["trial"].max()) > MOST_POINTS:
        return trials
    width = -(-last // (MOST_POINTS // 2))
    first = (trials["trial"] - 1) // width * width + 1
    return trials.assign(trial=(first + np.minimum(first + width - 1, last)) / 2)


def _means(trials: pd.DataFrame, success: pd.DataFrame, along: str) -> pd.DataFrame:
    by = [key for key in ("group", "condition", along) if key in trials]
    if trials.empty:
        return pd.DataFrame(columns=["player", *by, "mean", "ci_low", "ci_high", "n"])
    # Each person is one unit of the interval, as a replicate is in a study. Players go by number,
    # since a model may have any name.
    table = trials[by].assign(map=0, replicate=pd.factorize(trials["participant"])[0])
    table[numbers := list(map(str, range(success.shape[1])))] = success.to_numpy()
    means = summarise(table, by, numbers).astype({"metric": int}).sort_values(["metric", *by])
    means.insert(0, "player", success.columns[means.pop("metric")])
    means[["ci_low", "ci_high"]] = means[["ci_low", "ci_high"]].clip(0, 1)
    return means.reset_index(drop=True).astype(dict.fromkeys(set(by) - {"trial"}, object))


def write_decisions(people: People, described: Described, path: Path) -> None:
    """Model after model, by Arrow, which is twenty times as fast as pandas."""
    labels = {name: _column(column) for name, column in people.given.items()}
    outcome = np.concatenate([person.history.outcome for person in people.persons])
    made = {"choice": labels.pop("choice"), "outcome": outcome}
    actions = people.options
    if by_place := len(actions) > MOST_OPTIONS:  # too many for a column each
        actions = list(map(str, range(1, max(p.task.widest for p in people.persons) + 1)))
    places = [_places(person, by_place) for person in people.persons]
    with path.open("wb") as file:
        for model, rows in described.items():
            values, first = np.full((len(actions), people.decisions), np.nan), 0
            for row, (decision, place, column) in zip(rows, places, strict=True):
                values[column, first + decision] = row["values"][decision, place]
                first += len(row["values"])
            columns = labels | {"model": pa.repeat(for_csv(model), first)} | made
            columns["probability"] = np.concatenate([row["probability"] for row in rows])
            columns |= {f"value_{name}": own for name, own in zip(actions, values, strict=True)}
            columns["prediction_error"] = np.concatenate([row["prediction_error"] for row in rows])
            table = pa.table({name: pa.array(a, from_pandas=True) for name, a in columns.items()})
            pyarrow.csv.write_csv(
                table, file, pyarrow.csv.WriteOptions(include_header=not file.tell())
            )


def _column(labels: pd.Series) -> pa.Array:
    if labels.dtype != "category":
        return pa.array(labels)
    return pa.array(list(map(for_csv, labels.cat.categories))).take(labels.cat.codes.to_numpy())


def _places(person: Person, by_place: bool) -> tuple[Array, Array, Array]:
    """For each option at each decision: the decision, its place there, and its column."""
    task = person.task
    node = np.searchsorted(task.first_edge, person.history.edge, side="right") - 1
    decision, place = np.nonzero(np.arange(task.widest) < np.diff(task.first_edge)[node, None])
    return (
        decision,
        place,
        place if by_place else task.action[task.first_edge[node[decision]] + place],
    )
