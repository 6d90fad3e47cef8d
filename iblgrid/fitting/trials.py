"""Which rows of a table are trials, whose they are, and when they happened."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.fitting.labels import as_choice, same_truths
from iblgrid.fitting.sheets import MISSING, PAGE, WRITTEN_MISSING, Sheet, TableLike, read_sheet
from iblgrid.fitting.tablefiles import some, tidy

log = logging.getLogger("iblgrid")

MOST_TICKS = 1_000_000  # in a problem
SAMPLE = 100_000  # rows, which show whether a column numbers them
NAMES = ["participant", "problem"]  # which every trial must have
OF_MOVES = ["problem", "trial", "step", "x", "y", "move"]
OF_CHOICES = ["problem", "trial", "context", "offered", "forgone", "feedback", "correct"]
# The columns in which jsPsych, PsychoPy and Gorilla say what kind of screen a row is.
SCREENS = r"trial_type|task|trial_part|test_part|.*\.thisn|trial_number"
_PAYOFF, _NUMBER = "(outcome|payoff|reward)s?", "_?(id|n|no|nr|num|number)"
# Headers that we must ask about if they are left unread, since they would change the fit.
SUGGESTIVE = {
    "forgone": rf".*(fore?gone|counterfactual|unchosen|not_?chosen).*|(other|alt[a-z]*)_?{_PAYOFF}"
    rf"|{_PAYOFF}[_.]?(other|alt[a-z]*|left|right|safe|risky|[ab12])",
    "feedback": r"(?!.*(started|stopped|time|onset|duration|_rt))(.*feedback.*|(.*_)?fb(_.*)?)",
    "problem": rf"problem{_NUMBER}|game({_NUMBER})?",
    "trial": rf"trial{_NUMBER}",
}


@dataclass(frozen=True)
class Layout:
    """What a user says about their table. `fit` describes each field."""

    columns: Mapping[str, str] = field(default_factory=dict)
    options: Sequence[object] = ()
    missing: Sequence[object] = ()
    attributes: Sequence[str] = ()
    where: Mapping[str, object] = field(default_factory=dict)
    conditions: bool = False  # whether they are needed

    @property
    def attribute_names(self) -> list[str]:
        return [f"attribute {name}" for name in self.attributes]

    def has_no_codes(self, name: str) -> bool:
        """Whether `--missing NAME=` says that every number in a column is real."""
        return tidy(f"{name.removeprefix('attribute ')}=") in map(tidy, self.missing)


def listed(values: object) -> list[object]:
    """One value, or any collection of them, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]


def read_trials(table: TableLike, layout: Layout, *, in_mazes: bool) -> tuple[Sheet, int]:
    """The rows that are trials, and the number of those that are not."""
    columns, filters = dict(layout.columns), {f"column {name}": name for name in layout.where}
    own = ["position" if columns.get("position") else "choice", "outcome"]
    needed = ["participant", *(OF_MOVES if in_mazes else own)]
    optional = ["order", "block", "group", *([] if in_mazes else OF_CHOICES)]
    if layout.conditions or columns.get("condition"):
        needed.append("condition")
    # A column that is merely called "feedback" holds outcomes as often as whether they were shown.
    named = ({} if in_mazes else {"feedback": ""}) | columns | filters
    named |= dict(zip(layout.attribute_names, layout.attributes, strict=True))
    several = ["outcome", "offered", "forgone", *layout.attribute_names]
    optional += [*filters, *layout.attribute_names]
    sharing = ["condition", "group", *filters, *layout.attribute_names]
    whole = read_sheet(
        table, needed, optional, named, several=several, sharing=sharing, also=SCREENS
    )
    sheet = replace(whole, marks=_marks(whole, layout))
    kept = np.ones(len(sheet.cells), bool)
    for key, name in filters.items():
        kept &= _equal_to(sheet, key, name, listed(layout.where[name]))
    if not kept.any():
        raise IblgridError(f"no row meets the conditions on {' and '.join(layout.where)} at once")
    sheet = _without(sheet, ~kept)
    if not in_mazes:
        _ask_about_headers(sheet, columns)
        sheet = _without(sheet, _other_screens(sheet, own[0], layout))
        _ask_about_missed(sheet, own[0], layout)
    return sheet, len(whole.cells) - len(sheet.cells)


def _equal_to(sheet: Sheet, key: str, name: str, given: list[object]) -> Array:
    """Which rows have one of the values in a column. A value that no row has may be mistyped."""
    values, present = list(map(as_choice, given)), set(map(as_choice, sheet.distinct(key)[1]))
    truths = same_truths([*values, *present])
    meant, found = ({truths.get(text, text) for text in own} for own in (values, present))
    for value in values:
        if truths.get(value, value) not in found:
            raise IblgridError(f"no row has {name} equal to {value}")
    return sheet.among(key, [text for text in present if truths.get(text, text) in meant])


def _marks(sheet: Sheet, layout: Layout) -> dict[str, frozenset[str]]:
    """What stands for a missing value in each column. A choice of -1 may, and an outcome not."""
    own, options = set(map(as_choice, layout.missing)), set(map(as_choice, layout.options))
    small = {mark for mark in own if re.fullmatch(r"-?([0-8]?\d|9[0-8])(\.\d+)?", mark)}
    by_name = dict.fromkeys(["choice", "position", "offered"], (MISSING | own) - options)
    by_name |= dict.fromkeys(["outcome", "forgone"], MISSING)
    by_name |= dict.fromkeys(["problem", *layout.attribute_names], MISSING - {"none"})
    for name in ("outcome", "forgone", *layout.attribute_names):
        if not layout.has_no_codes(name):
            by_name[name] |= own - small
    by_name["correct"] = MISSING - options
    by_name |= {name: frozenset({""}) for name in NAMES if layout.has_no_codes(name)}
    return {part: marks for name, marks in by_name.items() for part in sheet.parts.get(name, ())}


def _ask_about_headers(sheet: Sheet, columns: Mapping[str, str]) -> None:
    for ours, pattern in SUGGESTIVE.items():
        alike = [header for header in sheet.unread if re.fullmatch(pattern, header)]
        if ours in sheet:
            _require_one_name(sheet, ours, alike)
        elif alike and ours not in columns:
            meaning = {
                "forgone": "the outcomes of options that were not chosen, and people saw them",
                "feedback": "TRUE or FALSE for whether people saw the outcome",
            }.get(ours, f"the {ours}")
            names = "+".join(alike) if ours == "forgone" else alike[0]
            raise IblgridError(
                f"{sheet.source} has a column {alike[0]!r}: if it holds {meaning}, use "
                f"--column {ours}={names}, and if not, --column {ours}= with no name"
            )


def _require_one_name(sheet: Sheet, ours: str, alike: list[str]) -> None:
    """A file that lacks a column of the other files may have it under another name."""
    headers = [sheet.headers[part] for part in sheet.parts[ours]]
    for page in sheet.pages:
        lacking = [header for header in headers if header not in page.headers]
        if lacking and (instead := [header for header in alike if header in page.headers]):
            raise IblgridError(
                f"{page.source} has a column {instead[0]!r} but not {lacking[0]!r}, which other "
                "tables have; rename it, or add an empty column if it holds something else"
            )


def _without(sheet: Sheet, dropped: Array) -> Sheet:
    if not dropped.any():
        return sheet
    kept = sheet.only(~dropped)
    gone = {*sheet.distinct("participant")[1]} - {*kept.distinct("participant")[1]}
    if gone := gone - WRITTEN_MISSING:
        log.warning("No trials of: %s", some(sorted(gone)))
    return kept


def _ask_about_missed(sheet: Sheet, choice: str, layout: Layout) -> None:
    """A word for a missing value may be an option, if its trials are paid."""
    words = sheet.missing(choice) - {"", *map(as_choice, layout.missing)}
    marked = sheet.only(sheet.among(choice, words))
    marked = marked.only(~marked.empty("outcome"))
    # Programs often record 0 for a missed trial, but so they do for an option that pays nothing.
    zeros = [marked.among(part, {"0", *sheet.missing(part)}) for part in sheet.parts["outcome"]]
    common = marked.among(choice, ["none", "."]) & (10 * len(marked.cells) > len(sheet.cells))
    doubt = (
        "has an outcome: if it is an option, list all the options with --option, and if it marks "
        "a missed trial, give it with --missing"
    )
    marked.fault(common | ~np.all(zeros, axis=0), doubt, choice)


def _is_numbered(sheet: Sheet, layout: Layout) -> bool:
    """Whether the table counts its trials. jsPsych's trial_index counts screens of every kind."""
    return "trial" in sheet and tidy(layout.columns.get("trial")) != "trial_index"


def _other_screens(sheet: Sheet, choice: str, layout: Layout) -> Array:
    """Which rows are instructions, fixation crosses and the like, as against missed trials."""
    cells, complete = sheet.cells, ~sheet.empty(choice) & ~sheet.empty("outcome")
    if not complete.any():
        raise IblgridError(f"{sheet.source} has no row with both a choice and an outcome")
    if complete.all():
        return ~complete
    chose = sheet.among(choice, map(as_choice, cells[choice][complete].unique()))
    keys = [key for key in ("participant", "problem", "block", "context", "trial") if key in sheet]
    counters = [key for key in ("problem", "trial") if key in sheet]
    unplaced = np.any([np.zeros(len(cells), bool), *map(sheet.empty, counters)], axis=0)
    if "trial" in sheet:
        unplaced |= _is_in_words(sheet, "trial") & sheet.empty(choice)
    if _is_numbered(sheet, layout):
        # Each screen of a trial may have a row. One of them stands for the trial.
        trial = cells.groupby(keys, sort=False).ngroup()
        idle = sheet.empty(choice) & sheet.empty("outcome")
        spare = idle & (trial.isin(trial[~idle]) | trial.duplicated()).to_numpy()
        return spare | (~complete & (sheet.empty("trial") | (unplaced & ~chose)))
    kinds = {name: cells[name] for name in cells if re.fullmatch(SCREENS, name)}
    kinds |= {name: cells[name] == "" for name in kinds if name.endswith(".thisn")}
    if "trial_number" in kinds:
        kinds["trial_number"] = pd.Series(_is_in_words(sheet, "trial_number"), cells.index)
    if "trial_type" in kinds:  # jsPsych leaves a cell empty only if the screen has no such field
        kinds["outcome"] = (cells[sheet.parts["outcome"]] == "").all(axis=1)
    other = ~complete & unplaced
    if kinds and not layout.where:
        kind = pd.DataFrame(kinds).groupby(list(kinds)).ngroup()
        other |= ~kind.isin(kind[complete]).to_numpy()
    doubt = (
        "may be a trial without feedback, or no trial; name the trials with --where COLUMN=VALUE"
    )
    sheet.fault(other & chose & ~unplaced, doubt, choice)
    return other


def _is_in_words(sheet: Sheet, counter: str) -> Array:
    """Which rows have no number, as Gorilla's BEGIN TASK has none."""
    codes, texts = sheet.distinct(counter)
    return np.array([not re.search(r"\d", text) for text in texts])[codes]


def in_order(sheet: Sheet, layout: Layout) -> tuple[Sheet, pd.DataFrame]:
    """The sheet in the order in which things happened to each person, and its rows' keys.

    The keys include `tick`, which counts time within a problem.
    """
    rows = pd.DataFrame({"participant": sheet.labels("participant")})
    only = pd.Categorical.from_codes(np.zeros(len(rows), int), ["1"])
    rows["problem"] = sheet.labels("problem") if "problem" in sheet else only
    for name in filter(sheet.__contains__, NAMES):
        doubt = f"stands for a missing value; if it is a name, use --missing {name}= with no value"
        sheet.fault(rows[name].isin(WRITTEN_MISSING) & sheet.empty(name), doubt, name)
    for name in ("context", "condition"):
        if name in sheet:
            rows[name] = sheet.labels(name)
    if "block" in sheet:
        filled = not sheet.empty("block").all()
        with sheet.guessing("block", named="block" in layout.columns, plausible=filled):
            rows["block"] = sheet.labels("block")
    if "group" in sheet:
        plausible = _is_of_groups(sheet, rows)
        with sheet.guessing("group", named="group" in layout.columns, plausible=plausible):
            rows["group"] = _group(sheet, rows)
    if "trial" in sheet:
        rows["trial"] = sheet.whole_numbers("trial")
    else:
        page = pd.Series(rows.index // PAGE, rows.index)
        again = (
            "has rows in an earlier file too, and there is no trial column to order them; add one "
            "that runs on through the files or, in BIDS, number the sessions, as in ses-1"
        )
        runs = pd.factorize(pd.Series([own.named.get("block", "") for own in sheet.pages]))[0]
        first = _first(page, rows.assign(run=runs[page]), "participant", "problem", "run")
        sheet.fault(page != first, again, "participant")
        rows["trial"] = rows.groupby("participant", observed=True).cumcount() + 1
    if "step" in sheet:
        rows["step"] = sheet.whole_numbers("step")
    rows["order"] = _order(sheet, rows, layout)
    rows["round"] = _rounds(sheet, rows, layout)
    times = ["participant", "order", "round", "trial", "step"]
    rows = rows.sort_values([key for key in times if key in rows])
    sheet = sheet.only(sheet.cells.index.get_indexer(rows.index))
    if "trial" not in layout.columns:
        _ask_about_counters(sheet, rows)
    counted = _is_numbered(sheet, layout) or "trial" not in sheet
    rows["tick"] = _ticks(rows, counted)
    too_late = f"is over {MOST_TICKS:,} trials into its problem, counting gaps in the numbers"
    sheet.fault(rows["tick"] >= MOST_TICKS, too_late)
    if "trial" not in sheet:
        rows["trial"] = rows.groupby(["participant", "problem"], observed=True).cumcount() + 1
    return sheet, rows.drop(columns=["order", "round"])


def _ask_about_counters(sheet: Sheet, rows: pd.DataFrame) -> None:
    """An unused column that numbers the rows in another order may give the true one."""
    keys = [key for key in ("participant", "problem", "block", "context") if key in rows]
    unused = [name for name in sheet.unread if any(name in page.cells for page in sheet.pages)]
    if not unused:
        return
    series = rows.groupby(keys[:2], observed=True).ngroup()
    written = pd.Series(rows.index, rows.index)
    if "trial" in sheet and _rises(written, series):
        return  # the rows bear out the trial numbers
    for name in unused:
        texts = sheet.given(name).cat
        distinct = pd.to_numeric(texts.categories.str.replace(",", "."), errors="coerce")
        numbers = pd.Series(distinct.to_numpy(float)[texts.codes], rows.index)
        # Against trial numbers, a column counts only if it has a name and the rows bear it out.
        if "trial" in sheet and not (name and _rises(numbers.sort_index(), series)):
            continue
        for depth in range(1, len(keys) + 1):
            if _counts(numbers.head(SAMPLE), [rows[key].head(SAMPLE) for key in keys[:depth]]):
                within = [rows[key] for key in keys[: max(depth, 2)]]
                column = f"the column {name!r}" if name else "a column that lacks a header"
                rival = "the trial numbers do, --column trial=trial"
                rival = rival if "trial" in sheet else "the rows do, --column trial= with no name"
                sheet.fault(
                    numbers.groupby(within, observed=True).diff() < 0,
                    f"is out of order by {column}: if that gives the order of the trials, use "
                    f"--column trial={name or 'NAME, with a header for it'}, and if {rival}",
                )
                break


def _rises(numbers: pd.Series, series: pd.Series) -> bool:
    return bool((numbers.groupby(series).diff().dropna() > 0).all())


def _counts(numbers: pd.Series, keys: list[pd.Series]) -> bool:
    """Whether numbers rise in even steps among rows with the same keys, once sorted."""
    steps = numbers.sort_values().groupby(keys, observed=True).diff().dropna()
    if len(steps) < len(numbers) / 4 or (steps % 1).any() or (steps == 0).mean() > 0.05:
        return False
    # Rows that were left out make longer steps.
    return bool(steps.value_counts().max() >= max(3, len(steps) / 3))


def _first(values: pd.Series, rows: pd.DataFrame, *keys: str) -> pd.Series:
    return values.groupby([rows[key] for key in keys], observed=True).transform("first")


def _unusual(values: pd.Series, *keys: pd.Series) -> pd.Series:
    """Which rows differ from the commonest value among those with the same keys."""
    counts = values.groupby([*keys, values], observed=True).transform("size")
    commonest = counts.groupby(list(keys), observed=True).transform("idxmax")
    return values != values.loc[commonest].to_numpy()


def _is_of_groups(sheet: Sheet, rows: pd.DataFrame) -> bool:
    """Whether half of the people keep one value, or nine in ten rows have their person's."""
    filled = ~sheet.empty("group")
    if not filled.any():
        return False
    person = rows["participant"][filled]
    odd = _unusual(sheet.cells["group"][filled], person)
    return bool(odd.mean() <= 0.1 or odd.groupby(person, observed=True).any().mean() <= 0.5)


def _group(sheet: Sheet, rows: pd.DataFrame) -> pd.Series:
    group = sheet.labels("group")
    odd = _unusual(group.cat.codes, rows["participant"])
    sheet.fault(odd, "is not this participant's group in other rows", "group")
    return group


def _orders_blocks(layout: Layout) -> bool:
    """Whether one column is named as both the block and the order."""
    block = layout.columns.get("block")
    return bool(block) and tidy(block) == tidy(layout.columns.get("order"))


def _order(sheet: Sheet, rows: pd.DataFrame, layout: Layout) -> pd.Series:
    """When the person met each row's problem."""
    person, problem = rows["participant"], rows["problem"].cat.codes
    if "order" in sheet:
        order = pd.to_numeric(sheet.cells["order"].str.replace(",", "."), errors="coerce")
        given = order.fillna(-np.inf)
        wrong = order.isna() | _unusual(given, person, problem) | _unusual(problem, person, given)
        if not (wrong.any() and _orders_blocks(layout)):
            named, plausible = "order" in layout.columns, wrong.mean() < 0.25
            with sheet.guessing("order", named=named, plausible=plausible):
                fault = "should be a number that goes with one problem of this participant"
                sheet.fault(wrong, fault, "order")
                return order
    if "step" in rows and not rows.duplicated(["participant", "trial", "step"]).any():
        # Memory lasts from maze to maze, and these trial numbers run on through them.
        return rows.groupby(["participant", "problem"], observed=True)["trial"].transform("min")
    return problem


def _rounds(sheet: Sheet, rows: pd.DataFrame, layout: Layout) -> pd.Series | int:
    """Where trial numbers restart in each block, a number that puts the blocks in order."""
    keys = [key for key in ("participant", "problem", "trial", "step") if key in rows]
    repeats = rows.duplicated(keys)
    if not repeats.any():
        return 0
    advice = "; if the numbers restart, say where with --column block=NAME or problem=NAME"
    as_run = "number the blocks in the order in which they were run"
    if "step" not in rows:
        as_run += ", or take the rows in order with --column trial= and no name"
    if "block" in rows:
        repeats = rows.duplicated([*keys, "block"])
        advice = f" in its block; if a block comes more than once, {as_run}"
    if "context" in rows:
        advice += "; if they count within a context, --column trial= takes the rows in order"
    sheet.fault(
        repeats, f"repeats the {', '.join(keys[:-1])} and {keys[-1]} of an earlier row{advice}"
    )
    if not rows["block"].cat.categories.str.fullmatch(r"\d+").all():
        _require_numbered_files(sheet, rows)
        return _first(pd.Series(rows.index, rows.index), rows, "participant", "problem", "block")
    if not _orders_blocks(layout):
        name = layout.columns.get("block", "block")
        doubt = (
            "comes after a block with a higher number; if the numbers give the order, use "
            f"--column block={name} --column order={name}, and if the rows do, {as_run}"
        )
        sheet.fault(_steps_back(rows), doubt, "block")
    return rows["block"].cat.codes


def _require_numbered_files(sheet: Sheet, rows: pd.DataFrame) -> None:
    """Named blocks are taken as they come, and in a folder "post" would come before "pre"."""
    if all(sheet.headers["block"] not in page.headers for page in sheet.pages):
        return  # the blocks are BIDS sessions and runs, which are numbered
    # Numbers give an order, but a date does only if it begins with the year.
    ordering = r"\d{4}[-._]\d\d[-._]\d\d|(\d\d?([-._])\d\d?\2\d\d+)|\d+|, sheet .*"
    names = [re.sub(ordering, r"\1", page.source) for page in sheet.pages]
    words = pd.Series(pd.factorize(pd.Series(names))[0][rows.index // PAGE], rows.index)
    doubt = "is in another file than the block before it, whose name gives no order"
    differs = words != _first(words, rows, "participant", "problem")
    sheet.fault(differs, f"{doubt}; number the blocks in the order in which they were run", "block")


def _steps_back(rows: pd.DataFrame) -> pd.Series:
    """Where the block number falls within a file, if the person's rows are otherwise in order."""
    keys = ["participant", "page", "problem"]
    rows = rows.assign(page=rows.index // PAGE, block=rows["block"].cat.codes.astype(int))
    change = rows.groupby(keys, observed=True)[["block", "trial"]].diff()
    returns = rows.duplicated([*keys, "block"]) & (change["block"] != 0)
    jumbled = returns | ((change["block"] == 0) & (change["trial"] < 0))
    shuffled = jumbled.groupby(rows["participant"], observed=True).transform("any")
    return (change["block"] < 0) & ~shuffled


def _ticks(rows: pd.DataFrame, counted: bool) -> pd.Series:
    """A gap in the trial numbers is time that passed, and so is a block that starts late."""
    problems = [rows["participant"], rows["problem"]]
    lowest = rows["trial"].groupby(problems, observed=True).transform("min")
    passed = rows["trial"].diff().where(rows["round"].diff() == 0, rows["trial"] - lowest + 1)
    opens = ~rows.duplicated(["participant", "problem"])
    passed = (passed if counted else passed.clip(upper=1)).mask(opens, 0)
    return passed.groupby(problems, observed=True).cumsum().astype(np.int64)
