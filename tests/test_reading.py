"""From the files that people save to each person's task and history."""

import contextlib
import gzip
import re
import subprocess
import sys
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import MAZES, walks
from hypothesis import given, strategies as st

from iblgrid import IblgridError
from iblgrid.fitting.history import CHOSEN, EVERY, NOTHING
from iblgrid.fitting.people import read_people

NAN = np.nan


def gambles(people=2, problems=3, trials=4):
    rng, rows = np.random.default_rng(0), []
    for person, problem, trial in np.ndindex(people, problems, trials):
        paid = ("safe", 3) if rng.random() < 0.5 else ("risky", 4.5 * (rng.random() < 0.7))
        rows.append((f"p{person}", problem + 8, trial + 1, *paid))
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "choice", "outcome"])


TABLE, LONG = gambles(), gambles(3, 1, 100)
CLEAN = TABLE.to_csv(index=False)
WALKS = walks(
    ("a", "right left right right down down"), ("a", "down up"), ("b", "down right right down")
)


def contents(table, columns=(), maps=None, **layout):
    """Everything that a fit depends on."""
    return [person.digest for person in read_people(table, dict(columns), maps, **layout).persons]


def saved(text, name="trials.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def one(columns=(), layout=(), **cells):
    """A person from their columns."""
    table = pd.DataFrame(cells).assign(participant="p")
    return read_people(table, dict(columns), **dict(layout)).persons[0]


def offers(person):
    first, action = person.task.first_edge, person.task.action
    return [
        "".join(person.actions[label] for label in action[first[node] : first[node + 1]])
        for node in person.history.start
    ]


def notes(**by_row):
    rows = [f"{row},{by_row.get(f'r{n}', '')}" for n, row in enumerate(CLEAN.splitlines()[1:])]
    return "\n".join([CLEAN.splitlines()[0] + ",notes", *rows, ""])


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", ", "),
    "aligned": TABLE.to_string(index=False),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "byte order mark": "\ufeff" + CLEAN,
    "header's case": CLEAN.replace("participant,problem", " Participant ,PROBLEM"),
    "blank rows": CLEAN.replace("\np1,8,1", "\n\n,,,,\np1,8,1") + "\n\n",
    "header again": CLEAN.replace("\np1,8,1", f"\n{CLEAN.splitlines()[0]}\np1,8,1"),
    "title": 'Experiment 1; "spring", 2026\n\n' + CLEAN,
    "letter case": CLEAN.replace("safe", "Safe", 1).replace("safe", "\uff53afe\xa0", 1),
    "shuffled": TABLE.sample(frac=1, random_state=0).to_csv(index=False),
    "quoted": TABLE.iloc[:, ::-1].assign(notes="a, b").astype({"problem": float}).to_csv(quoting=1),
    "write.table": TABLE.rename(index=str).to_csv(sep=" ", quoting=2, index_label=False),
    "write.table with commas": TABLE.rename(index=str).to_csv(quoting=2, index_label=False),
    "no trial column": TABLE.drop(columns="trial").to_csv(index=False),
    "unrelated order": TABLE.assign(order=TABLE["trial"] % 2).to_csv(index=False),
    "order in words": TABLE.assign(order="safe first").to_csv(index=False),
    "unrelated others": TABLE.assign(group=TABLE["trial"], correct="?", condition="").to_csv(),
    "restarts": TABLE.assign(block=(TABLE["trial"] + 1) // 2, trial=(TABLE["trial"] + 1) % 2)
    .sample(frac=1, random_state=0)
    .to_csv(index=False),
    "named blocks": TABLE.assign(
        block=np.where(TABLE["trial"] < 3, "training", "test"), trial=(TABLE["trial"] + 1) % 2
    ).to_csv(index=False),
    "quotes within a note": notes(r3='5" away', r9='said "no"'),
    "a note that looks like rows": notes(r3='"x\np7,8,1,safe,3,\np7,8,2,risky,0,"'),
    "a recording in a cell": notes(r3="A" * 200_000),
    "Qualtrics": CLEAN.replace(
        "\n",
        '\nWho,"Which\nproblem?",Number,Pick one,Points\n' + '"{""ImportId"":""Q""}",' * 5 + "\n",
        1,
    ),
    "direction marks": CLEAN.replace("safe", "safe\u200f", 2).replace(
        "0,8,", "0\u200e,\u202a8,", 1
    ),
    "a note of two lines": notes(r3='"slow, then\nfast"', r9='"a ""quote"""'),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(way):
    assert contents(saved(SAVED[way])) == contents(TABLE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["Zoë", "Ørsted\u2019s €", "é"])
def test_names_survive_each_encoding(encoding, name):
    table = TABLE.replace("p1", name)
    assert contents(saved(table.to_csv(index=False), encoding=encoding)) == contents(table)


@pytest.mark.parametrize("rows_before", [0, 20_000])
def test_one_character_shows_that_a_file_is_utf_8(rows_before):
    start = "participant,choice,outcome\n" + "someone,a,1\n" * rows_before
    person = read_people(saved(start + "p,a,1\np,Ä,2\n"), {}, options=[*"aÄ"]).persons[0]
    assert person.actions == ("a", "ä")
    person = read_people(saved(start + "p,a,1\np,b,\N{MINUS SIGN}2\n"), {}).persons[0]
    assert list(person.history.outcome) == [1, -2]


def test_an_unknown_encoding_is_refused():
    with pytest.raises(IblgridError, match="save it as UTF-8"):
        contents(saved(CLEAN.replace("p1", "Müller"), encoding="cp850"))


def test_a_workbook_and_a_packed_file_read_as_the_clean_one():
    with pd.ExcelWriter("trials.xlsx") as book:
        pd.DataFrame({"about": ["A pilot"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    Path("trials.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert contents("trials.xlsx") == contents("trials.csv.gz") == contents(TABLE)
    TABLE.replace(4.5, "lots").to_excel("trials.xlsx", startrow=2, index=False)
    with pytest.raises(IblgridError, match=f"row {TABLE['outcome'].argmax() + 4}: outcome 'lots'"):
        contents("trials.xlsx")
    with pytest.raises(IblgridError, match="cannot read"):
        contents(saved(CLEAN, "trials.xlsx"))


@pytest.mark.parametrize("dropped", [[], ["participant"], ["participant", "trial"]])
def test_a_folder_has_a_file_per_participant(dropped):
    Path("data").mkdir()
    saved("Collected in spring.", "data/README.txt")
    for name, own in TABLE.groupby("participant"):
        own.drop(columns=dropped).to_csv(f"data/{name}.csv", index=False)
    assert contents("data") == contents(TABLE)
    saved(Path("data/p1.csv").read_text().replace("3.0", "x", 1), "data/p1.csv")
    with pytest.raises(IblgridError, match=r"p1.csv, row \d: outcome 'x'"):
        contents("data")


def test_columns_may_be_absent_or_summed_or_true_and_false():
    assert contents(LONG.drop(columns=["problem", "trial"])) == contents(LONG)
    parts = TABLE.assign(Gain=TABLE["outcome"] + TABLE.index % 2, loss=[None, -1] * 12)
    assert contents(parts.drop(columns="outcome"), {"outcome": "Gain+loss"}) == contents(TABLE)
    truths = TABLE.assign(choice=TABLE["choice"] == "safe", outcome=TABLE["outcome"] > 0)
    numbers = truths.astype({"choice": int, "outcome": int})
    assert contents(saved(truths.to_csv().upper().replace("P", "p"))) == contents(numbers)


MISSED = TABLE.astype(object).mask(np.outer(TABLE.index == 1, [0, 0, 0, 1, 1]).astype(bool))


def screens(trial, fixation, welcome):
    """MISSED with a row before each trial, and another before each person's first."""
    rows = []
    for row in MISSED.to_dict("records"):
        who = {"participant": row["participant"]}
        rows += [who | welcome] * ((row["problem"], row["trial"]) == (8, 1))
        rows += [who | fixation(row), trial(row)]
    return pd.DataFrame(rows, dtype=object)


@pytest.mark.parametrize("counter", ["trial", "trial_index", ""])
@pytest.mark.parametrize("tagged", [True, False])
def test_jspsychs_other_screens_are_no_trials(counter, tagged):
    keys = {"trial_type": "html-keyboard-response"}
    table = screens(
        lambda row: keys | pd.Series(row).fillna("null").to_dict(),
        lambda row: keys | {"choice": "null"} | {k: row[k] for k in ("problem", "trial") if tagged},
        {"trial_type": "instructions", "choice": "enter"},
    ).rename_axis("trial_index")
    name = saved(table.to_csv(quoting=1))
    assert contents(name, {"trial": counter}) == contents(MISSED)
    people = read_people(name, {"trial": counter})
    assert (people.not_trials, people.missed) == (26, {"p0": 1, "p1": 0})


@pytest.mark.parametrize("counter", ["trials.thisN", ""])
def test_psychopys_other_routines_are_no_trials(counter):
    table = screens(lambda row: row | {"trials.thisN": row["trial"] - 1}, lambda _: {}, {})
    name = saved(table.drop(columns="trial").to_csv(index=False).replace("\n", ",\n"))
    assert contents(name, {"trial": counter}) == contents(MISSED)


def test_rows_can_be_selected():
    practice = TABLE.assign(phase="practice", outcome=1)
    table = pd.concat([practice, TABLE.assign(phase=["Main", "late"] * 12)])
    assert contents(table, where={"phase": ["main", "late"]}) == contents(TABLE)
    with pytest.raises(IblgridError, match="no row has phase equal to test"):
        contents(table, where={"phase": "test"})


@pytest.mark.parametrize("mark", ["NA", "None", "null", "#NULL!", "", "NaN", "-99"])
@pytest.mark.parametrize("outcome", ["", "NA", "0"])
def test_a_missed_trial_is_time_that_passes(mark, outcome):
    text = CLEAN.replace(CLEAN.splitlines()[2], f"p0,8,2,{mark},{outcome}")
    people = read_people(saved(text), {}, missing=[-99.0])
    assert list(people.persons[0].history.wait[:4]) == [0, 1, 0, 0]
    assert (people.missed["p0"], people.persons[0].task.widest) == (1, 2)
    assert list(people.rows["nth"][:3]) == [1, 3, 4]
    assert [person.digest for person in people.persons] == contents(TABLE.drop(1))


def test_a_small_code_for_a_missed_trial_is_still_an_outcome():
    person = one(layout={"missing": [-1, -99]}, choice=[1, -1, 2, 1], outcome=[-1, -1, 1.5, -99])
    np.testing.assert_equal(person.history.outcome, [-1, 1.5, NAN])


def test_a_column_keeps_its_own_meaning_when_it_also_selects_rows_or_names_conditions():
    table = TABLE.drop(columns="trial").replace({"problem": {8: "none"}})
    later = table[table["problem"] != "none"]
    assert contents(table, where={"problem": [9, 10]}) == contents(later)
    assert read_people(table, {"condition": "problem"}).persons[0].history.afresh.sum() == 3
    assert read_people(table, {"context": "problem"}).persons[0].history.afresh.sum() == 1


@pytest.mark.parametrize("stray", ["-99", "saef", "timeout"])
def test_a_stray_choice_is_refused_unless_it_is_listed(stray):
    table = LONG.assign(choice=LONG["choice"].mask(LONG.index == 150, stray))
    with pytest.raises(IblgridError, match=f"row 150: choice '{stray}' does not look like"):
        contents(table)
    with pytest.raises(IblgridError, match=f"row 150: choice '{stray}' was not on offer"):
        contents(table, options=["safe", "risky"])
    assert read_people(table, {}, options=["safe", "risky", stray]).persons[0].task.widest == 3


@pytest.mark.parametrize("code", [-99, 999, -1])
def test_a_frequent_code_for_no_answer_is_refused(code):
    table = LONG.assign(choice=(LONG["choice"] == "safe") + 1)
    table.loc[::9, ["choice", "outcome"]] = code, 0
    with pytest.raises(IblgridError, match="row 0: choice"):
        contents(table)


def test_a_number_is_one_option_however_it_is_written():
    person = one(choice=["-1", "-1.0", "0.5", "0.50", ".5", "+0,5"], outcome=1)
    assert person.actions == ("-1", "0.5")
    assert (
        one(choice=["go", "none"], outcome=1, layout={"options": ["go", "none"]}).task.widest == 2
    )


def test_a_person_does_not_depend_on_who_else_is_in_the_table():
    others = gambles(6).query("participant > 'p1'")
    others = others.assign(outcome=1000 * others["outcome"], problem=others["problem"] - 1)
    assert contents(pd.concat([others, TABLE]))[:2] == contents(TABLE)


def test_options_are_those_of_the_problem_or_of_most_problems():
    problem = np.repeat([1, 2, 3], 3)
    assert set(offers(one(problem=problem, choice=[*"abcabcaaa"], outcome=1))) == {"abc"}
    assert set(offers(one(problem=problem, choice=[*"aaabbbaba"], outcome=1))) == {"ab"}
    assert offers(one(problem=problem, choice=[*"abacdcaca"], outcome=1))[::3] == ["ab", "cd", "ac"]
    with pytest.raises(IblgridError, match="row 3: is in a problem too short"):
        one(problem=problem, choice=[*"abcabaaca"], outcome=1)


def test_options_that_change_from_trial_to_trial_share_their_memory():
    person = one(offered=["a b", "[c b]", "c a", "a"], choice=[*"bbca"], outcome=[1, 2, 3, 4])
    assert offers(person) == ["ab", "bc", "ac", "a"]
    assert list(person.task.option[person.history.edge]) == [1, 1, 2, 0]
    sides = {"left": [*"acca"], "right": [*"bba", None], "outcome": [1, 2, 3, 4]}
    offered = {"offered": "left+right"}
    assert one(offered, choice=[*"bbca"], **sides).digest == person.digest
    for keys in ([1, 1, 0, 0], [2, 2, 1, 1], ["right", "right", "left", "left"]):
        assert one(offered | {"position": "key"}, key=keys, **sides).digest == person.digest
    with pytest.raises(IblgridError, match="row 1: choice 'a' was not on offer"):
        one(offered, choice=[*"baca"], **sides)


def test_contexts_share_a_clock_and_no_options():
    person = one(context=[*"xyxy"], trial=[1, 2, 3, 7], choice=[*"aabb"], outcome=1)
    assert list(person.task.option[person.history.edge]) == [0, 2, 1, 3]
    assert list(person.history.afresh) == [True, False, False, False]
    assert list(person.history.wait) == [0, 0, 0, 3]


def test_forgone_payoffs_and_trials_without_feedback():
    cells = {"choice": [*"abab"], "outcome": [1, 2, 3, None]}
    person = one(forgone=[5, 6, None, None], **cells)
    np.testing.assert_equal(person.history.forgone, [[NAN, 5], [6, NAN], [NAN, NAN], [NAN, NAN]])
    assert list(person.history.shows) == [EVERY, EVERY, CHOSEN, NOTHING]
    each = {"pay_b": [5, 2, None, None], "pay_a": [1, 6, 3, None]}
    assert one({"forgone": "pay_b+pay_a"}, **cells, **each).digest == person.digest
    sides = {"arm_left": [*"baba"], "arm_right": [*"abab"], "pay_right": [1, 2, 3, None]}
    by_side = {"offered": "arm_left+arm_right", "forgone": "pay_right+pay_left"}
    assert one(by_side, pay_left=[5, 6, None, None], **sides, **cells).digest == person.digest
    with pytest.raises(IblgridError, match="row 0: its outcome is not the chosen option's"):
        one({"forgone": "x+y"}, x=each["pay_b"], y=each["pay_a"], **cells)
    hidden = one({"feedback": "saw"}, saw=["TRUE", "FALSE", "yes", 0], forgone=7, **cells)
    np.testing.assert_equal(hidden.history.outcome, [1, NAN, 3, NAN])
    assert list(hidden.history.shows) == [EVERY, NOTHING] * 2


@pytest.mark.parametrize(
    ("header", "ours"),
    [
        *((name, "forgone") for name in ("Foregone", "forgone_payoff", "other reward", "payoff_b")),
        *((name, "feedback") for name in ("feedback", "showFeedback", "fb_type")),
        ("game", "problem"),
    ],
)
def test_a_column_that_could_change_the_fit_is_asked_about(header, ours):
    table = LONG.drop(columns="problem").assign(**{header: 1})
    with pytest.raises(IblgridError, match=f"--column {ours}= with no name"):
        contents(table)
    assert contents(table, {ours: ""}) == contents(LONG)
    assert contents(LONG.rename(columns={"outcome": header}), {"outcome": header}) == contents(LONG)


def test_attributes_describe_the_situation_or_each_option():
    cells = {"choice": [*"aba"], "outcome": 1, "size": [10, 30, 15], "colour": [*"rrg"]}
    task, history = (
        (person := one(layout={"attributes": ["size", "colour"]}, **cells)).task,
        person.history,
    )
    options = task.option[history.edge]
    assert task.attributes[options].tolist() == [[0], [1], [0.25]]
    assert len(set(task.kind[options])) == 3 == len(set(task.kind)) - 1
    each = one(
        layout={"attributes": ["size_b+size_a"]}, size_a=[1, 2, 3], size_b=[2, 1, 1], **cells
    )
    assert list(each.task.option[each.history.edge]) == [0, 0, 2]
    assert each.task.attributes.tolist() == [[0], [0.5], [1]]


def payoffs(person, edge):
    first = person.task.first_payoff
    return list(person.task.payoff[first[edge] : first[edge + 1]])


@pytest.mark.parametrize("correct", [[*"aaabbb"], [True, False, True, False, True, True]])
def test_a_reversal_has_payoffs_and_successes_of_its_own(correct):
    person = one(choice=[*"abaabb"], outcome=[9, 1, 8, 2, 7, 7], correct=correct)
    edges = person.history.edge
    assert list(person.task.success[edges]) == [True, False, True, False, True, True]
    assert [payoffs(person, edge) for edge in edges[:5]] == [[8, 9], [1], [8, 9], [2], [7]]


@pytest.mark.parametrize("correct", ["C|D", [0, 0, 1, 1, 1]])
def test_several_options_may_be_correct(correct):
    person = one(choice=[*"ABCDC"], outcome=[100, 100, 50, 50, 50], correct=correct)
    assert list(person.task.success) == [False, False, True, True]


def test_conditions_are_read_when_they_are_needed():
    cells = {"choice": [*"abab"], "outcome": 1, "condition": ["load", "load", "free", "free"]}
    person = one(layout={"conditions": True}, **cells)
    assert (person.conditions, list(person.history.condition)) == (("free", "load"), [1, 1, 0, 0])
    assert one(**cells).conditions == ("",)


def test_problems_come_in_their_natural_order_or_the_given_one():
    assert list(read_people(TABLE, {}).rows["problem"][:12:4]) == ["8", "9", "10"]
    backwards = TABLE.assign(order=-TABLE["problem"])
    assert list(read_people(backwards, {}).rows["problem"][:12:4]) == ["10", "9", "8"]
    backwards.loc[5, "order"] = 3
    with pytest.raises(IblgridError, match="row 5: order '3' should be"):
        contents(backwards)
    later_first = read_people(WALKS.assign(trial=-WALKS["trial"]), {}, MAZES)
    assert later_first.rows["problem"].iloc[0] == "b"


@pytest.mark.parametrize("row", [0, 5])
@pytest.mark.parametrize(
    ("name", "values", "slip"),
    [
        ("correct", "safe", "saef"),
        ("correct", TABLE["choice"] == "safe", "ture"),
        ("correct", (TABLE["choice"] == "safe") * 1, 2),
        ("group", "patients", "patient"),
        ("group", "patients", None),
        ("block", "early", None),
        ("order", TABLE["problem"], 3),
    ],
)
def test_one_bad_cell_does_not_discard_its_column(name, values, slip, row):
    table = TABLE.assign(**{name: values}).astype(object).head(12)
    table.loc[row, name] = slip
    with pytest.raises(IblgridError, match=f"row {row}: {name} .*--column {name}= with no name"):
        contents(table)
    assert contents(table, {name: ""}) == contents(TABLE.head(12))


def test_a_column_about_something_else_is_ignored_aloud(caplog):
    table = TABLE.assign(group=TABLE["trial"], correct="?", order="safe first", block="")
    assert contents(table) == contents(TABLE)
    assert [record.args for record in caplog.records] == [("group",), ("order",), ("correct",)]


def test_a_list_of_keys_is_its_key_or_a_missed_trial():
    for form in ("['{}']", '["{}"]', "[{}]"):
        keys = MISSED["choice"].map(form.format, na_action="ignore").fillna("[]")
        table = MISSED.assign(choice=keys, outcome=MISSED["outcome"].fillna("[]"))
        assert contents(table) == contents(MISSED)
        assert read_people(table, {}).persons[0].actions == ("risky", "safe")
    assert one(choice=[["a"], ["b"]], outcome=1).actions == ("a", "b")
    with pytest.raises(IblgridError, match=r"row 1: choice .* lists several keys"):
        one(choice=["['a']", "['a', 'b']", "['b']"] * 2, outcome=1)


@pytest.mark.parametrize("code", [-99, -999, 9999, 998, -99.9])
@pytest.mark.parametrize("name", ["outcome", "forgone", "size"])
def test_a_code_among_numbers_is_asked_about(name, code):
    table = TABLE.assign(forgone=1.0, size=TABLE["trial"] * 1.0)
    table.loc[3, name] = code

    def read(*missing):
        return read_people(table, {}, attributes=["size"], missing=missing).persons[0]

    with pytest.raises(IblgridError, match=f"row 3: .*--missing {code}, .* --missing {name}= "):
        read()
    history = read(f"{name}=").history
    if name == "size":
        with pytest.raises(IblgridError, match="row 3: attribute size has no value"):
            read(code)
    else:
        assert code in getattr(history, name)[3:4]
        assert np.isnan(getattr(read(code).history, name)[3]).all()


@pytest.mark.parametrize("paid", [[100, -1250, 50, -1150], [0, 99, 100, 5], [-99, -80, 60, 0]])
def test_large_outcomes_are_real(paid):
    assert list(one(choice=[*"abab"], outcome=paid).history.outcome) == paid


def test_what_a_folder_skips_is_named(caplog):
    Path("data/late").mkdir(parents=True)
    for name in ("late/p2.csv", "p3", "p4.log", ".hidden"):
        saved(CLEAN, f"data/{name}")
    with pytest.raises(IblgridError, match=r"no file that ends in .*late \(a subfolder\)"):
        contents("data")
    saved(CLEAN, "data/all.csv")
    saved("who,key,points\np5,a,1", "data/p5.txt")
    assert contents("data") == contents(TABLE)
    assert all(name in caplog.text for name in ("late", "p3", "p4.log", "p5.txt"))
    assert ".hidden" not in caplog.text


def test_blocks_whose_numbers_and_rows_disagree_are_asked_about():
    cells = {"trial": [1, 2] * 2, "choice": [*"abab"], "outcome": [1, 2, 3, 4]}
    with pytest.raises(IblgridError, match=r"row 2: block '1' .*block=run --column order=run"):
        one({"block": "run"}, run=[2, 2, 1, 1], **cells)
    by_number = one({"block": "run", "order": "run"}, run=[2, 2, 1, 1], **cells)
    assert list(by_number.history.outcome) == [3, 4, 1, 2]
    assert list(one({"trial": ""}, block=[2, 2, 1, 1], **cells).history.outcome) == [1, 2, 3, 4]
    Path("data").mkdir()
    for block, own in pd.DataFrame(cells).assign(block=[9, 9, 10, 10]).groupby("block"):
        own.assign(participant="p").to_csv(f"data/{block}.csv")
    assert list(read_people("data", {}).persons[0].history.outcome) == [1, 2, 3, 4]


def test_an_absent_last_row_of_a_block_takes_no_time():
    person = one(block=[1, 1, 2, 2], trial=[1, 2, 1, 3], choice=[*"abab"], outcome=1)
    assert list(person.history.wait) == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("columns", "cells", "remedy"),
    [
        (
            {"position": "key", "offered": "arm_left+arm_right"},
            {"key": ["ArrowLeft", "ArrowRight"] * 2, "arm_left": "a", "arm_right": "b"},
            "'ArrowLeft' should be left or right, or count from 0 to 1 or 1 to 2$",
        ),
        ({"outcome": "gain-loss"}, {"gain": 1, "loss": 1}, "only sums"),
        ({"outcome": "2*gain+loss"}, {"gain": 1, "loss": 1}, "only sums"),
        ({}, {"block": [*"ABAB"], "trial": 1}, "row 2: repeats .* --column trial="),
        ({"forgone": "x+y"}, {"x": 1, "y": 2}, "row 1: .* taking x for a, y for b"),
    ],
)
def test_a_message_gives_its_remedy(columns, cells, remedy):
    with pytest.raises(IblgridError, match=remedy):
        one(columns, choice=[*"abab"], outcome=1, **cells)


def test_peoples_band_is_filled_and_chances_is_an_outline():
    from iblgrid.plots.fitting import learning

    curves = pd.DataFrame({"player": ["people", "chance"] * 2, "trial": [1, 1, 2, 2], "n": 5})
    figure = learning(curves.assign(mean=0.5, ci_low=0.4, ci_high=0.6), "Better option chosen")
    people, chance = figure.axes[0].collections
    assert (len(people.get_facecolor()), len(chance.get_facecolor())) == (1, 0)
    assert chance.get_linewidth()[0] > 0


def changed(row, sep=",", **values):
    table = TABLE.astype(object)
    table.loc[row, list(values)] = list(values.values())
    return "A title\n" + table.to_csv(index=False, sep=sep)


WIDE = TABLE.query("problem == 8").pivot(index="participant", columns="trial", values="choice")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("outcome", "payoff"), "no column 'outcome'"),
        (CLEAN.replace("participant", "subject"), "no column 'participant'"),
        (CLEAN.replace("outcome", "outcome,Outcome"), "two columns"),
        (WIDE.add_prefix("choice_").to_csv(), "looks like a wide table"),
        (WIDE.to_csv(), "wide table, with a column per trial"),
        (changed(5, trial=1), "row 8: repeats the participant, problem and trial"),
        (changed(3, outcome="many"), "row 6: outcome 'many' is not a number"),
        (changed(3, outcome="inf"), "row 6: outcome 'inf'"),
        (changed(3, outcome="1,234"), "row 6: outcome '1,234' could have a decimal comma"),
        (
            TABLE.assign(outcome=["1.250", "500", "2.000"] * 8).to_csv(index=False, sep=";"),
            "row 2: outcome '1.250' could have a decimal point",
        ),
        (changed(3, trial=2.5), "row 6: trial '2.5' is not a whole number"),
        (changed(3, trial=None), "row 6: trial is empty"),
        (changed(3, trial=10**9), "row 6: is over 1,000,000 trials"),
        (changed(3, participant="P0"), "letter case"),
        (CLEAN.replace("p0", "007").replace("p1", "7"), "row 14: participant '7' is also written"),
        (CLEAN.replace(",8,", ",1.1,").replace(",9,", ",1.10,"), "row 6: problem '1.10' is also"),
        (CLEAN.replace("p1", "NA"), "row 14: participant 'NA' stands for a missing value"),
        (CLEAN + "p2,8,1,NA,NA\n", "row 26: participant 'p2' made no choice"),
        (changed(20, choice="safe."), "row 23: choice 'safe.' is also written"),
        (CLEAN.replace("\np1,8,2", ",9\np1,8,2"), "row 14 has more cells"),
        (CLEAN.replace("\np1,8,2", ",9,9,9\np1,8,2"), "14"),
        (CLEAN.replace("\np1,8,2", ",,9\np1,8,2"), "row 14 has more cells"),
        (notes(r1='"a\nb"', r3='"sneezed', r9='5" away'), "row 5: a cell begins with a quote"),
        (notes(r20='"left open'), "row 22: a cell begins with a quote"),
        (TABLE.to_string(index=False).replace("p1", "", 1), "row 14 has fewer cells"),
        (CLEAN.replace("p1", "#REF!"), "row 14: participant '#REF!' is a spreadsheet's error"),
        (CLEAN.replace("risky", "safe"), "only one choice"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "is empty"),
        ("\0\1\2\0\0\0\3", "is not text"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_faulty_table_is_named_with_its_row(refused, text, cause):
    assert cause in refused("fit", saved(text))
    assert not Path("results").exists()


def test_decimal_commas_and_points_may_be_mixed_unless_one_could_mark_thousands(refused):
    mixed = saved(TABLE.assign(outcome=["1,5", "2.25", "3"] * 8).to_csv(index=False))
    outcomes = [person.history.outcome for person in read_people(mixed, {}).persons]
    assert set(np.concatenate(outcomes)) == {1.5, 2.25, 3}
    doubtful = saved(TABLE.assign(outcome=["1,500", "2.25", "3"] * 8).to_csv(index=False))
    assert "row 2: outcome '1,500' could have a decimal comma" in refused("fit", doubtful)


def test_the_limit_on_rows_is_exact(monkeypatch):
    monkeypatch.setattr("iblgrid.fitting.tablefiles.MAX_ROWS", len(TABLE))
    assert read_people(saved(CLEAN), {}).decisions == len(TABLE)
    with pytest.raises(IblgridError, match="limit of 24 rows"):
        read_people(saved(CLEAN + "p9,8,1,safe,3"), {})


@pytest.mark.slow
def test_too_many_rows_are_refused_within_a_gigabyte():
    with gzip.open("trials.csv.gz", "wb", compresslevel=1) as file:
        file.write(CLEAN.splitlines(keepends=True)[0].encode())
        for rows in [1] + [100_000] * 100:
            file.write(b"participant-number-1,problem-1,1000,risky,4.5\n" * rows)
    measure = (
        "import resource, subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, "-m", "iblgrid", "fit", "trials.csv.gz"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "limit of 10,000,000 rows" in result.stderr
    assert int(result.stdout) * (1 if sys.platform == "darwin" else 1024) < 1e9


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("move", "down", "row 1: move 'down' is impossible"),
        ("move", "north", "row 1: move 'north' is not one of"),
        ("move", "right", "row 2: does not start where"),
        ("x", 3, "row 1: is off the map"),
        ("step", 0, "row 1: repeats"),
        ("problem", "c", "no map for the problem 'c'"),
    ],
)
def test_an_impossible_move_is_named_with_its_row(column, value, cause):
    table = WALKS.copy()
    table.loc[1, column] = value
    with pytest.raises(IblgridError, match=cause):
        read_people(table, {}, MAZES)


def test_mazes_come_from_a_folder():
    Path("mazes").mkdir()
    for name, text in MAZES.items():
        saved(text, f"mazes/{name}.txt")
    shuffled = WALKS.sample(frac=1, random_state=0)
    assert contents(shuffled, maps="mazes") == contents(WALKS, maps=MAZES)


@pytest.mark.parametrize("mark", ["-", "late"])
@pytest.mark.parametrize("outcome", ["outcome", "outcome+loss"])
def test_a_choice_that_never_has_an_outcome_is_asked_about(mark, outcome):
    table, columns = LONG.assign(loss=NAN), {"outcome": outcome}
    table.loc[5::16, ["choice", "outcome"]] = mark, NAN
    with pytest.raises(IblgridError, match=f"row 5: choice '{mark}' never has an outcome"):
        contents(table, columns)
    assert contents(table, columns, missing=[mark]) == contents(LONG.drop(LONG.index[5::16]))
    assert len(read_people(table, columns, options=["safe", "risky", mark]).options) == 3


@pytest.mark.parametrize(("word", "paid"), [("none", 3), ("None", 0), (".", 0), ("NA", -1)])
def test_a_word_for_a_missing_value_that_has_outcomes_is_asked_about(word, paid):
    table = LONG.replace({"choice": {"safe": word}, "outcome": {3: paid}})
    with pytest.raises(IblgridError, match=f"choice '{word}' has an outcome"):
        contents(table)
    assert read_people(table, {}, options=[word, "risky"]).decisions == len(LONG)
    missed = read_people(table, {}, options=["safe", "risky"], missing=[word]).missed
    assert sum(missed.values()) == (LONG["choice"] == "safe").sum()


@pytest.mark.parametrize(("name", "missing"), [("Nan", []), ("Na", []), ("NA", ["participant="])])
def test_a_name_may_look_like_a_missing_value(name, missing):
    people = read_people(saved(CLEAN.replace("p1", name)), {}, missing=missing)
    assert [person.name for person in people.persons] == [name, "p0"]


@pytest.mark.parametrize("words", [["FALSE", "TRUE"], ["no", "Yes"]])
@pytest.mark.parametrize("layout", [{}, {"options": [False, True]}, {"where": {"main": True}}])
def test_files_may_write_truth_values_in_different_ways(words, layout):
    table = TABLE.assign(choice=(TABLE["choice"] == "safe") * 1, main=1, big=TABLE["trial"] % 2)
    Path("data").mkdir()
    table[:12].to_csv("data/a.csv", index=False)
    spelled = {name: dict(enumerate(words)) for name in ("choice", "main", "big")}
    table[12:].replace(spelled).to_csv("data/b.csv", index=False)
    assert contents("data", {"context": "big"}, **layout) == contents(table, {"context": "big"})


def test_a_sum_of_empty_cells_is_0_where_zeros_are_left_empty():
    summed, cells = {"outcome": "gain+loss"}, {"choice": [*"abab"], "gain": [5, None, None, 2]}
    person = one(summed, {"missing": [-999]}, loss=[None, -1, None, -999], **cells)
    np.testing.assert_equal(person.history.outcome, [5, -1, 0, NAN])
    cells["loss"] = [0, None, None, -1]
    with pytest.raises(IblgridError, match="row 1: gain and loss are empty"):
        one(summed, **cells | {"choice": [*"aabb"]})
    person = one(summed | {"feedback": "saw"}, saw=[1, 0, 0, 1], **cells)
    np.testing.assert_equal(person.history.outcome, [5, NAN, NAN, 1])


def workbook(**cells):
    book = openpyxl.Workbook()
    for row in [[*TABLE, "notes"], *TABLE.to_numpy().tolist()]:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    return book


@pytest.mark.parametrize(
    ("value", "fault"), [("=1+2", "is a formula with no stored"), ("#REF!", "has the error #REF!")]
)
def test_a_workbooks_cell_without_a_value_is_refused_if_it_is_needed(value, fault):
    workbook(E5=value).save("trials.xlsx")
    with pytest.raises(IblgridError, match=f"row 5: the cell E5 {fault}"):
        contents("trials.xlsx")
    workbook(F5=value).save("trials.xlsx")
    assert contents("trials.xlsx") == contents(TABLE)


def test_a_formula_is_read_by_its_stored_value():
    workbook(E2="=1+6", E5='=""').save("bare.xlsx")
    with zipfile.ZipFile("bare.xlsx") as bare, zipfile.ZipFile("trials.xlsx", "w") as stored:
        for name in bare.namelist():
            text = re.sub(r"1\+6</f><v ?(/|></v)>", "1+6</f><v>7</v>", bare.read(name).decode())
            stored.writestr(name, text.replace('r="E5"', 'r="E5" t="str"'))
    outcome = read_people("trials.xlsx", {}).persons[0].history.outcome
    np.testing.assert_equal(outcome[[0, 3]], [7, NAN])


def test_a_hidden_sheet_is_skipped_aloud(caplog):
    book = workbook()
    old = book.copy_worksheet(book.active)
    old.title, old.sheet_state = "pilot", "hidden"
    book.save("trials.xlsx")
    assert contents("trials.xlsx") == contents(TABLE)
    assert "sheet pilot (hidden)" in caplog.text


def test_a_participant_without_trials_is_named(caplog):
    Path("data").mkdir()
    saved(CLEAN, "data/all.csv")
    saved(CLEAN.splitlines()[0], "data/p7.csv")
    saved(CLEAN.splitlines()[0] + "\np8,,,enter,", "data/gave-up.csv")
    assert contents("data") == contents(TABLE)
    assert caplog.messages == [f"No rows in: {Path('data/p7.csv')}", "No trials of: p8"]


@pytest.mark.parametrize("name", ["round", "trials.thisN"])
@pytest.mark.parametrize("numbers", [TABLE["trial"], TABLE.index % 12 * 3 + 2], ids=["own", "all"])
def test_a_column_that_numbers_the_rows_in_another_order_is_asked_about(name, numbers):
    table = TABLE.drop(columns="trial").assign(**{name: numbers})
    assert contents(table) == contents(TABLE)
    by_choice = table.sort_values("choice", kind="stable")
    for source in (by_choice, saved(by_choice.to_csv(index=False))):
        with pytest.raises(IblgridError, match=f"--column trial={name.lower()}, "):
            contents(source)
        assert list(read_people(source, {"trial": name}).rows["choice"]) == list(TABLE["choice"])
        assert contents(source, {"trial": ""}) == contents(by_choice.drop(columns=name))


def test_trial_numbers_are_doubted_only_if_the_rows_follow_another_column():
    shuffled = LONG.sample(frac=1, random_state=0).assign(shown=range(len(LONG)))
    with pytest.raises(IblgridError, match=r"--column trial=shown, .* --column trial=trial"):
        contents(shuffled)
    assert contents(shuffled, {"trial": "trial"}) == contents(shuffled.sort_index())
    times = np.random.default_rng(0).integers(300, 3000, len(LONG))
    unnumbered = LONG.drop(columns="trial").assign(rt=times, picture=times % 8, keys=[[1]] * 300)
    assert contents(unnumbered) == contents(LONG)


@pytest.mark.parametrize("trial", [None, "restarts", "runs on"])
@pytest.mark.parametrize(
    "runs", [("run-1", "run-2"), ("run-9", "run-10"), ("ses-1_run-2", "ses-2")]
)
def test_bids_runs_are_one_persons_blocks(trial, runs):
    table = LONG[:100].drop(columns="problem").assign(participant="sub-01")
    Path("data").mkdir()
    for run, own in zip(runs, (table[:50], table[50:]), strict=True):
        own = own.assign(trial=range(1, 51)) if trial == "restarts" else own
        own = own.drop(columns=["participant", *["trial"] * (not trial)])
        own.to_csv(f"data/sub-01_task-bandit_{run}_events.tsv", sep="\t", index=False)
    assert contents("data") == contents(table)
    assert list(read_people("data", {}).rows["block"].value_counts()) == [50, 50]


def test_bids_sessions_with_names_are_not_put_in_alphabetical_order():
    Path("data").mkdir()
    for session in ("pre", "post"):
        LONG[["choice", "outcome"]].to_csv(f"data/sub-01_ses-{session}_beh.csv", index=False)
    with pytest.raises(IblgridError, match="has rows in an earlier file too"):
        contents("data")


@pytest.mark.parametrize("counter", ["Trial Number", ""])
def test_gorillas_first_and_last_rows_are_no_trials(counter):
    lines = ["Event Index,participant,Trial Number,choice,outcome"]
    for name, own in LONG.groupby("participant"):
        lines += [f"1,{name},BEGIN TASK,,0"]
        lines += [
            f"{r.trial + 1},{name},{r.trial},{r.choice},{r.outcome}" for r in own.itertuples()
        ]
        lines += [f"102,{name},END TASK,,"]
    people = read_people(saved("\n".join([*lines, "END OF FILE"])), {"trial": counter})
    assert [person.digest for person in people.persons] == contents(LONG)
    assert (people.not_trials, sum(people.missed.values())) == (6, 0)


@pytest.mark.parametrize("numbers", [[-1, 1], [0.25, 0.5], [-10, -2, 0.00001, 1.5, 10]])
def test_numbers_are_in_numerical_order(numbers):
    table = pd.DataFrame(product(numbers[::-1], repeat=2), columns=["problem", "choice"])
    people = read_people(table.assign(participant=1, outcome=1), {})
    assert list(map(float, people.persons[0].actions)) == numbers
    assert list(map(float, people.rows["problem"].unique())) == numbers


EDITS = st.tuples(
    st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;"\n\r\0 -.19aé', max_size=4)
)


@given(st.lists(EDITS, max_size=3))
def test_any_edit_of_a_table_accounts_for_every_row_or_gives_a_clear_error(edits):
    text = CLEAN
    for at, cut, added in edits:
        text = text[:at] + added + text[at + cut :]
    with contextlib.suppress(IblgridError):
        people = read_people(saved(text), {})
        assert people.decisions >= len(TABLE) - 2 * len(edits)
        for task, history in ((person.task, person.history) for person in people.persons):
            assert (task.first_edge[history.start] <= history.edge).all()
            assert (history.edge < task.first_edge[history.start + 1]).all()
            assert (history.wait >= 0).all()


def test_named_blocks_are_not_ordered_by_the_words_in_their_files_names():
    def folder(name, *files):
        Path(name).mkdir()
        for file, block in zip(files, ("pre", "post"), strict=True):
            LONG[:100].assign(block=block).to_csv(f"{name}/{file}.csv", index=False)
        return name

    for names in (["day2", "day10"], ["p0_2024-01-30_09-15", "p0_2024-02-02_08-00"]):
        rows = read_people(folder(names[0], *names), {}).rows
        assert list(rows["block"].unique()) == ["pre", "post"]
    for names in (["p0_pre", "p0_post"], ["p0_30-01-2024", "p0_02-02-2024"], ["30.1.24", "2.2.24"]):
        with pytest.raises(IblgridError, match="whose name gives no order"):
            contents(folder(names[0], *names))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_off_is_refused(encoding):
    text = "participant,choice,outcome,rt\n1,a,100,300\n1,b,250,400\n1,b,2"
    Path("cut.csv").write_text(text, encoding), Path("whole.csv").write_text(text + "\n", encoding)
    assert contents("whole.csv")
    with pytest.raises(IblgridError, match="cut off in row 4"):
        contents("cut.csv")


def test_a_selection_names_whom_it_leaves_out_and_a_value_that_no_row_has(caplog):
    table = TABLE.assign(phase=["main"] * 12 + ["practice"] * 12)
    assert len(contents(table, where={"phase": "main"})) == 1
    assert "No trials of: p1" in caplog.text
    with pytest.raises(IblgridError, match="no row has phase equal to mian"):
        contents(table, where={"phase": ["practice", "mian"]})
    with pytest.raises(IblgridError, match="conditions on phase and participant at once"):
        contents(table, where={"phase": "main", "participant": "p1"})


def test_forgone_payoffs_under_another_name_in_one_file_are_not_dropped():
    Path("people").mkdir()
    first, second = (own for _, own in TABLE.groupby("participant"))
    first.assign(forgone=1).to_csv("people/a.csv", index=False)
    second.assign(foregone=1).to_csv("people/b.csv", index=False)
    with pytest.raises(IblgridError, match=r"b\.csv has a column 'foregone' but not 'forgone'"):
        contents("people")
    second.to_csv("people/b.csv", index=False)  # a person who saw only their own payoffs
    assert contents("people") == contents(pd.concat([first.assign(forgone=1), second]))


@pytest.mark.parametrize(("sides", "keys"), [("lr", [1, 1]), ("lmr", [1, 2])])
def test_positions_that_could_count_from_0_or_from_1_are_asked_about(sides, keys):
    offered = {f"on_{side}": side.upper() for side in sides}
    columns = {"position": "key", "offered": "+".join(offered)}
    with pytest.raises(IblgridError, match="could count from 0 or from 1"):
        one(columns, key=keys, outcome=[1, 2], **offered)


def test_a_table_of_two_columns_is_told_which_they_are():
    with pytest.raises(IblgridError, match="only subject, key;"):
        contents(saved("subject\tkey\nann\ta\n"))
