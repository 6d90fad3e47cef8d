"""What was on offer on each trial of a choice task, what was chosen, and what was shown."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.fitting.labels import TRUTHS, as_choice, natural, same_truths
from iblgrid.fitting.sheets import MISSING, Sheet
from iblgrid.fitting.trials import Layout

MOST_OPTIONS = 100
RARE = 1 / 25  # of a typical choice's count
NO_ANSWER = r"-9+|9{3,}|time.?(d.)?out|too.?slow|miss(ed|ing)?|no.?(response|answer)|undefined"
CODE = r"-?(99|9{2,}[5-8]|9{3,}|8{3,}|7{3,})(\.9+)?"  # how programs write a missing number
NONE = -1  # in the places beyond a row's options
LIST_THEM = "list the options with --option, or name their column with --column offered=NAME"


@dataclass(frozen=True)
class Choices:
    """Arrays by row, and some by a place among its options, which are in the order of `labels`."""

    labels: tuple[str, ...]
    offered: Array  # by place: an index into the labels, or NONE
    chosen: Array  # a place
    seen: Array  # by place: the outcome, or NaN
    paid: Array  # the same, with those that the table has but the person was not shown
    correct: Array  # by place; all False where the table does not say
    exact: list[Array]  # by attribute and place: a number for each value that is a word
    graded: list[Array]  # the same for those that are numbers
    nameless: bool  # whether options are known by their attributes alone


def read_choices(sheet: Sheet, rows: pd.DataFrame, layout: Layout) -> Choices:
    shown = np.ones(len(rows), bool)
    if "feedback" in sheet:
        flags = sheet.numbers("feedback")
        sheet.fault(~flags.isin([0, 1]), "should be TRUE or FALSE, or 1 or 0", "feedback")
        shown = flags.to_numpy(bool)
    outcomes = _outcomes(sheet, shown)
    labels, offered, taken = _offers(sheet, rows, layout, outcomes)
    for name in ("outcome", "forgone"):
        _ask_about_codes(sheet, name, layout)
    paid = np.full(offered.shape, np.nan)
    if "forgone" in sheet:
        paid = _forgone(sheet, labels, offered, taken, outcomes)
    paid = np.where(taken & ~np.isnan(outcomes)[:, None], outcomes[:, None], paid)
    paid[offered == NONE] = np.nan
    seen = paid if shown.all() else np.where(shown[:, None], paid, np.nan)
    correct = _correct(sheet, rows, labels, offered, taken, "correct" in layout.columns)
    # Options go in one order whichever side they were shown on, so that equal offers are equal.
    order = np.argsort(np.where(offered == NONE, len(labels), offered), axis=1, kind="stable")

    def ordered(by_place: Array) -> Array:
        return np.take_along_axis(np.broadcast_to(by_place, order.shape), order, axis=1)

    attributes = [
        ordered(_attribute(sheet, name, labels, offered, layout)) for name in layout.attribute_names
    ]
    return Choices(
        tuple(labels),
        *(ordered(offered), ordered(taken).argmax(axis=1)),
        *(ordered(seen), ordered(paid), ordered(correct)),
        exact=[values for values in attributes if values.dtype != float],
        graded=[values for values in attributes if values.dtype == float],
        nameless=any(len(sheet.parts[name]) > 1 for name in layout.attribute_names),
    )


def spellings(sheet: Sheet, layout: Layout) -> dict[str, str]:
    """For each option, how it is first written."""
    written = list(sheet.cells["choice"].unique()) if "choice" in sheet else []
    if "offered" in sheet:
        written += [label for own in _written_lists(sheet, "offered")[1] for label in own]
    written += map(str, layout.options)
    return {as_choice(label): label for label in reversed(written)}


def _outcomes(sheet: Sheet, shown: Array) -> Array:
    """NaN where there is none. In a sum of columns, an empty cell is 0."""
    parts = sheet.parts["outcome"]
    values = np.column_stack([sheet.numbers(part, gaps=True) for part in parts])
    if len(parts) == 1:
        return values[:, 0]
    empty = np.column_stack([sheet.among(part, MISSING) for part in parts])
    blank = empty.all(axis=1)
    if not empty[~blank].any():
        doubt = (
            f"{' and '.join(parts)} are empty, though other rows are filled in: write 0 if it paid "
            "nothing, and if there was no feedback, say so in a column with --column feedback=NAME"
        )
        sheet.fault(blank & shown, doubt)
    return np.where(blank & ~shown, np.nan, np.where(empty, 0, values).sum(axis=1))


def _ask_about_codes(sheet: Sheet, name: str, layout: Layout) -> None:
    """A number such as -999 is suspect if it is twice any other's size, or alone below zero."""
    if name not in sheet or layout.has_no_codes(name):
        return
    for part in sheet.parts[name]:
        values = sheet.numbers(part, gaps=True)
        distinct = values.dropna().unique()
        coded = np.array([bool(re.fullmatch(CODE, f"{value:.12g}")) for value in distinct], bool)
        if len(others := distinct[~coded]):
            far = (abs(distinct) > 2 * abs(others).max()) | ((distinct < 0) & (others.min() >= 0))
            if (suspect := values.isin(distinct[coded & far])).any():
                code = values[suspect].sort_index().iloc[0]
                doubt = (
                    f"is far from the other values: if it marks a missing one, use --missing "
                    f"{code:.12g}, and if it is real, --missing {name.removeprefix('attribute ')}= "
                    "with nothing after the sign"
                )
                sheet.fault(suspect, doubt, part)


def _offers(
    sheet: Sheet, rows: pd.DataFrame, layout: Layout, outcomes: Array
) -> tuple[list[str], Array, Array]:
    """The options' labels, those on offer in each row, and which of these was taken."""
    options = list(dict.fromkeys(map(as_choice, layout.options)))
    if len(options) == 1:
        raise IblgridError(f"only the option {options[0]!r} is listed; list them all")
    if "position" in sheet and len(sheet.parts.get("offered", ())) < 2:
        raise IblgridError(
            "a position needs a column per position, as in --column offered=left+right"
        )
    choice = sheet.labels("position" if "position" in sheet else "choice", any_case=True)
    if "offered" in sheet:
        menu, menus = _lists(sheet, "offered")
    elif options:
        menu, menus = np.zeros(len(choice), int), [options]
    else:
        _refuse_strays(sheet, rows, choice, outcomes)
        menu, menus = _inferred_menus(sheet, rows, choice)
    if "position" not in sheet:
        truths = same_truths([*choice.cat.categories, *(label for own in menus for label in own)])
        menus = [[truths.get(label, label) for label in own] for own in menus]
        choice = choice.cat.rename_categories(truths)
    sizes = np.array([len(own) for own in menus])
    sheet.fault((sizes > MOST_OPTIONS)[menu], f"has over {MOST_OPTIONS} options")
    twice = np.array([len({*own} - {""}) < len(own) - own.count("") for own in menus])
    sheet.fault(twice[menu], "offers the same option twice")
    labels = sorted({label for own in menus for label in own} - {""}, key=natural)
    offered = _numbered(menus, labels)[menu]
    if "position" in sheet:
        column, places = "position", _places(sheet, choice)
        taken = np.arange(offered.shape[1]) == places[choice.cat.codes, None]
    else:
        column, numbers = "choice", pd.Index(labels).get_indexer(choice.cat.categories)
        taken = offered == numbers[choice.cat.codes, None]
    taken &= offered != NONE
    sheet.fault(
        ~taken.any(axis=1), "was not on offer; if it marks a missed trial, use --missing", column
    )
    return labels, offered, taken


def _written_lists(sheet: Sheet, name: str) -> tuple[Array, list[list[str]]]:
    """Each row's number among the distinct lists of labels, from one column or one per label."""
    cells = sheet.cells[sheet.parts[name]]
    codes = cells.groupby(list(cells), sort=False).ngroup().to_numpy()
    lists = cells.drop_duplicates().to_numpy().tolist()
    if cells.shape[1] == 1:
        marks = "[,;|]" if any(re.search("[,;|]", text) for (text,) in lists) else r"\s+"
        lists = [re.split(marks, text.strip("[]() ")) for (text,) in lists]
    return codes, [[label.strip("'\" ") for label in own] for own in lists]


def _lists(sheet: Sheet, name: str) -> tuple[Array, list[list[str]]]:
    """The same in one spelling, with "" for a missing label."""
    codes, lists = _written_lists(sheet, name)
    labels = [list(map(as_choice, own)) for own in lists]
    missing = sheet.missing(sheet.parts[name][0])
    return codes, [["" if label in missing else label for label in own] for own in labels]


def _numbered(lists: list[list[str]], labels: list[str]) -> Array:
    number = {label: place for place, label in enumerate(labels)}
    table = np.full((len(lists), max(map(len, lists))), NONE, np.int32)
    for row, own in zip(table, lists, strict=True):
        row[: len(own)] = [number.get(label, NONE) for label in own]
    return table


def _named(labels: Iterable[str], headers: Sequence[str]) -> Array:
    """For each label, the one header that begins or ends with it, as payoff_safe does; or NONE."""
    places = []
    for label in labels:
        word = re.escape(label.replace(" ", "_"))
        edge = r"\D" if label.isdigit() else "[_.]"
        own = [n for n, h in enumerate(headers) if re.search(f"(^|{edge}){word}$|^{word}[_.]", h)]
        places.append(own[0] if len(own) == 1 else NONE)
    return np.array(places)


def _places(sheet: Sheet, position: pd.Series) -> Array:
    """Which column each position means: the one named after it, or else counting from 0 or 1."""
    names, headers = position.cat.categories, sheet.parts["offered"]
    unsure = np.zeros(len(names), bool)
    if (places := _named(names, headers)).min() == NONE:
        numbers = np.array([int(name) if name.isdecimal() else NONE for name in names])
        unsure = (numbers != NONE) & (0 not in numbers) & (numbers.max() < len(headers))
        places = np.where(numbers == NONE, places, numbers - (0 not in numbers))
    strange, count = (places == NONE) | (places >= len(headers)), len(headers)
    words = [
        end if _named([end], headers)[0] == place else headers[place]
        for place, end in enumerate(map(_end, headers))
    ]
    accepted = f"should be {' or '.join(words)}, or count from 0 to {count - 1} or 1 to {count}"
    advice = "; if it marks a missed trial, use --missing" * (not strange.all())
    sheet.fault(strange[position.cat.codes], accepted + advice, "position")
    doubt = f"could count from 0 or from 1, as no row has 0 or {count}; write {' or '.join(words)}"
    sheet.fault(unsure[position.cat.codes], doubt, "position")
    return places


def _end(header: str) -> str:
    return re.split(r"[_.]|(?=\d+$)", header)[-1]


def _refuse_strays(sheet: Sheet, rows: pd.DataFrame, choice: pd.Series, outcomes: Array) -> None:
    """A slip or a code for no answer would otherwise be an option for everyone."""
    codes, names = choice.cat.codes.to_numpy(), choice.cat.categories
    counts, problem = np.bincount(codes), rows["problem"].cat.codes.to_numpy()
    typical = np.median(counts[codes])
    stray = counts <= max(RARE * typical, typical >= 8)  # or just once, where others are common
    stray |= names.isin(["-1", "0", "-", "?"]) & (np.bincount(codes, np.abs(outcomes) > 0) == 0)
    if len(names) > 2 and stray.any():
        # It is no stray if it is the only alternative that its problems' other choice ever has.
        pairs = pd.DataFrame({"problem": problem, "choice": codes}).drop_duplicates()
        paired = pairs.groupby("problem")["choice"].transform("size") == 2
        local = pairs.groupby("choice")["problem"].transform("size") == 1
        stray[pairs["choice"][(paired & local).groupby(pairs["problem"]).transform("all")]] = False
    stray = (stray & (len(names) > 2)) | np.array(names.str.fullmatch(NO_ANSWER), bool)
    keys = np.array(names.str.fullmatch(r"\[.*[, ].*\]"), bool)
    several = f"lists several keys; keep the one that counted, or if it is one option, {LIST_THEM}"
    sheet.fault(keys[codes], several, "choice")
    advice = f"if it marks a missed trial, use --missing; if it is an option, {LIST_THEM}"
    unpaid = np.bincount(codes, ~sheet.empty("outcome")) == 0
    sheet.fault(unpaid[codes], f"never has an outcome: {advice}", "choice")
    sheet.fault(stray[codes], f"does not look like the other choices: {advice}", "choice")


def _inferred_menus(
    sheet: Sheet, rows: pd.DataFrame, choice: pd.Series
) -> tuple[Array, list[list[str]]]:
    """The options of a problem and context are the choices that anyone made there."""
    names = list(choice.cat.categories)
    menu = _places_of_choice(rows)
    made = pd.DataFrame({"menu": menu, "choice": choice.cat.codes}).drop_duplicates()
    sizes = np.bincount(made["menu"])
    if len(names) == 2 or np.median(sizes) > len(names) - 1 > 0:
        # Most problems have every option, so one that nobody chose was on offer all the same.
        return np.zeros(len(menu), int), [names]
    sheet.fault(sizes[menu] < 2, f"has only one choice in its whole problem; {LIST_THEM}")
    if sizes.max() == len(names):
        unsure = (sizes < len(names)) & (np.bincount(menu) < 10 * len(names))
        sheet.fault(unsure[menu], f"is in a problem too short to show its options; {LIST_THEM}")
    return menu, [[names[code] for code in own] for _, own in made.groupby("menu")["choice"]]


def _places_of_choice(rows: pd.DataFrame) -> Array:
    keys = [key for key in ("problem", "context") if key in rows]
    return rows.groupby(keys, observed=True).ngroup().to_numpy()


def _by_place(sheet: Sheet, name: str, values: Array, labels: list[str], offered: Array) -> Array:
    """From values with a column per option, or per column of `offered`, to one per place."""
    headers, sides = sheet.parts[name], sheet.parts.get("offered", [])
    named = _named(labels, headers)
    if len(sides) == len(headers):
        matched = _named(map(_end, sides), headers)
        if matched.min() != NONE or named.min() == NONE:
            return values[:, matched] if matched.min() != NONE else values
    if named.min() == NONE:
        if len(headers) != len(labels):
            raise IblgridError(
                f"{'+'.join(headers)} should be a column for each of {', '.join(labels):.200}"
            )
        named = np.arange(len(labels))
    return np.take_along_axis(values, named[offered], axis=1)


def _forgone(
    sheet: Sheet, labels: list[str], offered: Array, taken: Array, outcomes: Array
) -> Array:
    parts = sheet.parts["forgone"]
    values = np.column_stack([sheet.numbers(part, gaps=True) for part in parts])
    if len(parts) == 1:
        crowded = ((offered != NONE).sum(axis=1) > 2) & ~np.isnan(values[:, 0])
        advice = "give a column per option, as in --column forgone=payoff_a+payoff_b+payoff_c"
        sheet.fault(crowded, f"could be of more than one option; {advice}", "forgone")
        return np.where(taken, np.nan, values)
    columns = np.broadcast_to(np.arange(len(parts)), values.shape)
    columns = _by_place(sheet, "forgone", columns, labels, offered)
    values = np.take_along_axis(values, columns, axis=1)
    differs = np.abs(values[taken] - outcomes) > 1e-6 * np.abs(outcomes)
    if differs.any():
        row = sheet.cells.index.get_loc(sheet.cells.index[differs].min())
        pairs = zip(columns[row], offered[row], strict=True)
        matched = ", ".join(f"{parts[c]} for {labels[o]}" for c, o in pairs if o != NONE)
        advice = "end each column's name with its option, or list the columns in the options' order"
        sheet.fault(differs, f"its outcome is not the chosen option's, taking {matched}; {advice}")
    return values


def _attribute(sheet: Sheet, name: str, labels: list[str], offered: Array, layout: Layout) -> Array:
    """Floats if the attribute is a number, and whole numbers that stand for words."""
    parts = sheet.parts[name]
    codes, texts = pd.factorize(sheet.cells[parts].to_numpy().ravel())
    truths = same_truths(names := list(map(as_choice, texts)))
    words = np.array([truths.get(name, name) for name in names], object)[codes]
    words = words.reshape(-1, len(parts))
    absent = np.isin(words, list(sheet.missing(parts[0])))
    if pd.Series(words[~absent]).str.fullmatch(r"-?[\d.,]+(e[+-]?\d+)?").mean() > 0.5:
        _ask_about_codes(sheet, name, layout)
        values = np.column_stack([sheet.numbers(part, gaps=True) for part in parts])
    else:
        values = pd.factorize(words.ravel(), sort=True)[0].reshape(words.shape)
    if len(parts) > 1:
        values, absent = (_by_place(sheet, name, v, labels, offered) for v in (values, absent))
    sheet.fault((absent & (offered != NONE)).any(axis=1), f"{name} has no value")
    return np.where(offered != NONE, values, 0)


def _correct(
    sheet: Sheet, rows: pd.DataFrame, labels: list[str], offered: Array, taken: Array, meant: bool
) -> Array:
    """From a column of the correct options, or of whether the choice was one."""
    correct = np.zeros(offered.shape, bool)
    if "correct" not in sheet:
        return correct
    codes, lists = _lists(sheet, "correct")
    for code, text in enumerate(sheet.cells["correct"].unique()):
        lists[code] = [as_choice(text)] if as_choice(text) in labels else lists[code]
    same = same_truths(label for own in lists for label in own)
    lists = [[same.get(label, label) for label in own] for own in lists]
    values = {label for own in lists for label in own} - {""}
    truths = values <= {"0", "1", *TRUTHS}
    if values and truths and values <= set(labels) and not meant:
        raise IblgridError(
            f"{sheet.source} has a column 'correct': if it holds the correct option, use "
            "--column correct=correct, and if not, --column correct= with no name"
        )
    filled = np.array([any(own) for own in lists])[codes]
    is_option, is_truth = (
        np.array([set(own) <= {"", *valid} for own in lists])[codes]
        for valid in (labels, ["0", "1", *TRUTHS])
    )
    plausible = 4 * (filled & (is_option | is_truth)).sum() >= filled.sum()
    with sheet.guessing("correct", named=meant, plausible=plausible):
        if is_truth.sum() > is_option.sum():
            sheet.fault(~is_truth, "should be TRUE or FALSE, or 1 or 0", "correct")
            return _from_accuracy(sheet, rows, offered, taken)
        sheet.fault(~is_option, "is not an option", "correct")
        right = _numbered(lists, labels)[codes]
        correct = (offered[:, :, None] == right[:, None]).any(axis=2) & (offered != NONE)
    return correct


def _from_accuracy(sheet: Sheet, rows: pd.DataFrame, offered: Array, taken: Array) -> Array:
    right, present = sheet.numbers("correct", gaps=True).to_numpy(), offered != NONE
    if present.sum(axis=1).max() == 2:
        return present & np.where(taken, right[:, None] == 1, right[:, None] == 0)
    # With more options, each must be always right or always wrong, as the decks of a card task are.
    keys = _places_of_choice(rows)[:, None] * (offered.max() + 1) + offered
    share = pd.Series(right).groupby(keys[taken]).mean()
    unsure = share[keys[taken]].between(0, 1, inclusive="neither").to_numpy()
    sheet.fault(unsure, "does not tell which option was correct; give that option", "correct")
    return present & np.isin(keys, share.index[share == 1])
