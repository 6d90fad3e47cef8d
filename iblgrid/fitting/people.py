"""People's trials, checked, and laid out as a task and a history for each person."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.fitting.choices import Choices, read_choices, spellings
from iblgrid.fitting.history import CHOSEN, EVERY, GOAL, NOTHING, History, Person, Task
from iblgrid.fitting.labels import plain
from iblgrid.fitting.sheets import Sheet, TableLike
from iblgrid.fitting.tasks import maze_task, own_task
from iblgrid.fitting.trials import Layout, in_order, read_trials
from iblgrid.study.condition import digest
from iblgrid.worlds.base import MAX_STEPS
from iblgrid.worlds.maps import ACTIONS, MOVES, NOWHERE, Map
from iblgrid.worlds.maptext import parse_map, read_map

HELD_OUT = 1 / 3
LABELS = ["participant", "group", "problem", "condition", "context", "block"]
COUNTERS = ["trial", "step"]
Maps = str | Path | Mapping[object, str]
Columns = dict[str, Array]  # of one person's rows, with labels as their numbers


@dataclass(frozen=True)
class People:
    persons: list[Person]
    # A row per decision, person after person, with each label as the table first writes it. `nth`
    # is its trial's place in its problem and context, from 1.
    rows: pd.DataFrame
    given: pd.DataFrame  # the labels as each of those rows writes them
    typed: dict[str, bool]  # by column: whether it was given as numbers or truth values
    options: list[str]  # the persons' `actions`, in the table's letter case
    digest: str  # of who chose what with which outcome, whatever else of the table is in use
    in_mazes: bool
    missed: dict[str, int]  # by participant: the trials without a choice
    not_trials: int  # rows

    @property
    def decisions(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> dict[str, int]:
        unseen = sum(np.isnan(person.history.outcome).sum() for person in self.persons)
        return {
            "missed trials": sum(self.missed.values()),
            "trials without feedback": int(unseen),
            "rows that are not trials": self.not_trials,
        }

    @cached_property
    def groups(self) -> dict[str, str]:
        """By participant, in the order of the groups; empty if the table has none."""
        if "group" not in self.rows:
            return {}
        firsts = self.rows.drop_duplicates("participant").sort_values(["group", "participant"])
        return dict(zip(firsts["participant"], firsts["group"], strict=True))


def _hashed(*arrays: Any) -> str:
    return hashlib.sha256(b"|".join(np.asarray(part).tobytes() for part in arrays)).hexdigest()


def read_people(
    table: TableLike,
    columns: Mapping[str, str],
    maps: Maps | None = None,
    max_steps: int | None = None,
    **described: Any,
) -> People:
    """Read a table of choices or, with `maps`, of moves. `described` is the rest of a `Layout`."""
    layout, in_mazes = Layout(columns, **described), maps is not None
    if in_mazes and (layout.options or layout.attributes):
        raise IblgridError("a maze's options are its moves: it takes no options or attributes")
    if in_mazes and any(not str(mark).endswith("=") for mark in layout.missing):
        raise IblgridError("a table of moves has no missed trials, so missing would have no effect")
    if max_steps is not None and not in_mazes:
        raise IblgridError("max_steps would have no effect without maps")
    sheet, not_trials = read_trials(table, layout, in_mazes=in_mazes)
    sheet, rows = in_order(sheet, layout)
    series = [key for key in ("participant", "problem", "context") if key in rows]
    opens_trial = ~rows.duplicated([*series, "tick"])
    rows["nth"] = opens_trial.groupby([rows[key] for key in series], observed=True).cumsum()
    if "context" not in rows and not _interleaved(rows[opens_trial]):
        rows["nth"] = rows["tick"] + 1  # so a trial that has no row keeps its place
    if maps is not None:
        task, moves = _moves(sheet, rows, maps, max_steps)
        persons = [_walker(name, task, own, labels) for name, _, own, labels in _each(moves)]
        rows = moves[[*rows, "choice"]]
        return _as_given(sheet, layout, persons, rows, [0] * len(persons), not_trials)
    chose = pd.Series(~sheet.empty("position" if "position" in sheet else "choice"), rows.index)
    by_person = chose.groupby(rows["participant"], observed=True)
    sheet.fault(~by_person.transform("any"), "made no choice on any trial", "participant")
    missed = (by_person.size() - by_person.sum()).tolist()
    sheet, rows = sheet.only(chose.to_numpy()), rows[chose]
    choices = read_choices(sheet, rows, layout)
    persons = [_chooser(choices, *own) for own in _each(rows)]
    made = choices.offered[np.arange(len(rows)), choices.chosen]
    rows = rows.assign(choice=pd.Categorical.from_codes(made, choices.labels))
    return _as_given(sheet, layout, persons, rows, missed, not_trials)


def _as_given(
    sheet: Sheet,
    layout: Layout,
    persons: list[Person],
    rows: pd.DataFrame,
    missed: list[int],
    not_trials: int,
) -> People:
    """Put the table's own spelling in place of the standard one, on which the digests rest."""
    labels = pd.util.hash_pandas_object(rows[["participant", "choice"]], index=False)
    key = _hashed(labels, *(person.history.outcome for person in persons))[:16]
    in_mazes, spelled = "move" in sheet, spellings(sheet, layout)
    options = [
        own if (own := plain(spelled.get(label, label))).lower() == label else label
        for label in persons[0].actions
    ]
    columns = {name: name for name in LABELS if name in rows and name in sheet}
    if "position" not in sheet:
        columns["choice"] = "move" if in_mazes else "choice"
    given = rows[[name for name in (*LABELS, *COUNTERS, "choice") if name in rows]]
    given = given.assign(**{name: sheet.given(sheet.headers[own]) for name, own in columns.items()})
    typed = dict.fromkeys(given, True) | {n: sheet.has_values(own) for n, own in columns.items()}
    typed |= {name: sheet.has_values(name, counts=True) for name in COUNTERS if name in sheet}
    if "position" in sheet:
        given["choice"] = rows["choice"].cat.rename_categories(spelled)
        typed["choice"] = all(map(sheet.has_values, sheet.parts["offered"]))
    rows = rows.copy(deep=False)
    # A number needs no spelling. A name seeds its person's simulations, so 1.0 must be as 1.
    for name in (name for name in LABELS if name in rows and not typed[name]):
        firsts = ~rows[name].duplicated()
        spelling = dict(zip(rows[name][firsts], given[name][firsts], strict=True))
        rows[name] = rows[name].cat.rename_categories(spelling)
    names = rows["participant"].cat.categories
    persons = [replace(person, name=name) for person, name in zip(persons, names, strict=True)]
    by_name = dict(zip(names, missed, strict=True))
    return People(persons, rows, given, typed, options, key, in_mazes, by_name, not_trials)


def _interleaved(trials: pd.DataFrame) -> bool:
    """Whether the gaps in one problem's trial numbers are the trials of another."""
    if trials.duplicated(["participant", "trial"]).any():
        return False
    problems = trials.sort_values(["participant", "trial"])[["participant", "problem"]]
    return bool((problems.duplicated() & (problems != problems.shift()).any(axis=1)).any())


def _each(rows: pd.DataFrame) -> list[tuple[str, slice, Columns, Array]]:
    """Each person's name, rows and columns, with the labels of the conditions."""
    arrays = {"context": np.zeros(len(rows), int), "condition": np.zeros(len(rows), int)}
    for name, column in rows.items():
        arrays[name] = (column.cat.codes if column.dtype == "category" else column).to_numpy()
    conditions = np.array(rows["condition"].cat.categories if "condition" in rows else [""], object)
    edges = np.r_[0, np.bincount(arrays["participant"]).cumsum()]
    spans = zip(rows["participant"].cat.categories, pairwise(edges), strict=True)
    return [
        (name, slice(*span), {key: a[slice(*span)] for key, a in arrays.items()}, conditions)
        for name, span in spans
    ]


def _chooser(choices: Choices, name: str, rows: slice, own: Columns, conditions: Array) -> Person:
    task, node = own_task(choices, rows, own["problem"], own["context"])
    chosen = np.arange(len(node)), choices.chosen[rows]
    forgone = choices.seen[rows, : task.widest].copy()
    outcome, forgone[chosen] = forgone[chosen], np.nan
    others = ~np.isnan(forgone).all(axis=1)
    own = own | {
        "node": node,
        "edge": task.first_edge[node] + chosen[1],
        "outcome": outcome,
        "shows": np.select([others, np.isnan(outcome)], [EVERY, NOTHING], CHOSEN),
        "forgone": forgone if others.any() else forgone[:, :0],
    }
    return _person(name, task, own, choices.labels, conditions, forgets=True)


def _walker(name: str, task: Task, own: Columns, conditions: Array) -> Person:
    moves = len(own["edge"])
    own = own | {"shows": np.full(moves, CHOSEN), "forgone": np.zeros((moves, 0))}
    return _person(name, task, own, tuple(MOVES), conditions, forgets=False)


def _person(
    name: str,
    task: Task,
    own: Columns,
    actions: tuple[str, ...],
    conditions: Array,
    *,
    forgets: bool,
) -> Person:
    problem, tick = own["problem"], own["tick"]
    firsts = np.flatnonzero(np.r_[True, (np.diff(problem) != 0) | (np.diff(tick) != 0)])
    opens = np.r_[True, np.diff(problem[firsts]) != 0]  # by trial: the first of its problem
    trials, openings = np.arange(len(firsts)), np.flatnonzero(opens)
    met, condition = np.unique(own["condition"][firsts], return_inverse=True)
    history = History(
        start=np.array(own["node"][firsts], np.int64),
        afresh=opens if forgets else trials == 0,
        wait=np.where(opens, 0, np.diff(tick[firsts], prepend=0) - 1),
        condition=np.array(condition, np.int64),
        shows=np.array(own["shows"][firsts], np.int64),
        forgone=np.array(own["forgone"][firsts], float, order="C"),
        steps=np.diff(firsts, append=len(tick)),
        edge=np.array(own["edge"], np.int64),
        outcome=np.array(own["outcome"], float),
    )
    # The last third of the problems or, if there are fewer than three, of the trials.
    units = openings if len(openings) >= 3 else trials
    first_held_out = int(units[-max(1, round(HELD_OUT * len(units)))])
    labels = tuple(conditions[met])
    key = digest(name, labels, first_held_out, _hashed(*task, *history))
    return Person(name, task, history, actions, labels, first_held_out, key)


def _moves(
    sheet: Sheet, rows: pd.DataFrame, maps: Maps, max_steps: int | None
) -> tuple[Task, pd.DataFrame]:
    layouts = [_map_of(str(problem), maps) for problem in rows["problem"].cat.categories]
    codes, texts = sheet.distinct("move")
    moves = pd.Index(list(MOVES)).get_indexer([text.lower() for text in texts])[codes]
    sheet.fault(moves < 0, f"is not one of {', '.join(MOVES)}", "move")
    x, y = sheet.whole_numbers("x"), sheet.whole_numbers("y")
    place = rows.groupby(["participant", "problem", "tick"], observed=True).cumcount()
    sheet.fault(place >= MAX_STEPS, f"is past the limit of {MAX_STEPS:,} moves in a trial")
    if max_steps is not None and not 1 <= max_steps <= MAX_STEPS:
        raise IblgridError(
            f"max_steps={max_steps} is not valid: it should be from 1 to {MAX_STEPS:,}"
        )
    task, edge_of = maze_task(layouts, max_steps or int(place.max()) + 1)
    _, height, width, _ = edge_of.shape
    inside = x.between(0, width - 1) & y.between(0, height - 1)
    sheet.fault(~inside, "is off the map, where x and y count from 0")
    node = (rows["problem"].cat.codes.astype(np.int64) * height + y) * width + x
    edge = edge_of.reshape(-1, ACTIONS)[node, moves]
    impossible = "is impossible: it starts in a wall or on the goal, or runs into a wall"
    sheet.fault(edge == NOWHERE, impossible, "move")
    arrived = pd.Series(task.leads_to[edge], rows.index).shift()
    sheet.fault((place > 0) & (arrived == GOAL), "comes after the trial has reached its goal")
    sheet.fault((place > 0) & (arrived != node), "does not start where the move before it ended")
    choice = pd.Categorical.from_codes(moves, list(MOVES))
    return task, rows.assign(node=node, edge=edge, outcome=task.payoff[edge], choice=choice)


def _map_of(problem: str, maps: Maps) -> Map:
    if isinstance(maps, Mapping):
        texts = {str(name): text for name, text in maps.items()}
        if problem not in texts:
            raise IblgridError(f"there is no map for the problem {problem!r}")
        return parse_map(texts[problem], f"the map of problem {problem}")
    files = {path.stem: path for path in Path(maps).glob("*.txt")}
    if problem not in files:
        raise IblgridError(f"{maps} has no map {problem + '.txt'!r} for that problem")
    return read_map(files[problem])
