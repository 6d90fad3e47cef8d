"""How a table is written makes no difference, and a user's text stays text in what we write."""

import csv
import gzip
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings, strategies as st

import iblgrid
from iblgrid.fitting.labels import as_values
from iblgrid.fitting.people import read_people
from iblgrid.names import for_file
from iblgrid.study.csvfiles import read_csv, write_csv

SEPARATORS = [",", ";", "\t", "|", " "]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
AWKWARD = [
    *("a, b", "x;y", "t\tu", "p|q", 'say "hi"', '"', "it's", "two\nlines", "Ä", "Zoë €", "trail "),
    *("=1+1", "+x", "-y", "@z", "'=q", "007", "-1", "0.25", "none", "Nan", "#3", "\\"),
]
FOREIGN = ["中文", "שלום\u200f", "\N{MINUS SIGN}5", "\N{GRINNING FACE}"]
NUMBERS = [[-1, 1, 20], [0.25, 0.5, -1.5], [3, 2, 10]]
ROW_LIKE = '\n"p9",1,1,a,5,\np9;1;1;a;5;\np9\t1\t1\ta\t5\t\n'
KEYS = ["participant", "problem", "trial", "choice"]


@st.composite
def tables(draw):
    """Two people, each with two problems of two trials, and free text in any two columns."""
    words = AWKWARD + FOREIGN * draw(st.booleans())
    # Some name is no number, since a file cannot say that 1 is text.
    texts = st.lists(st.sampled_from(words), min_size=2, max_size=2, unique=True).filter(
        lambda names: set(names) != {"-1", "0.25"}
    )
    labels = texts | st.sampled_from(NUMBERS).flatmap(st.permutations).map(lambda own: own[:2])
    names = [draw(labels) for _ in range(3)]
    table = pd.MultiIndex.from_product(names).to_frame(False, ["participant", "problem", "choice"])
    free = st.lists(st.sampled_from([*words, "", "NA", "\r\n", ROW_LIKE]), max_size=3).map("".join)
    cells = {"outcome": st.sampled_from([-2.5, 0, 1, 0.125, 40]), "notes": free, 'a "b",\nc': free}
    for name, cell in cells.items():
        table[name] = draw(st.lists(cell, min_size=8, max_size=8))
    table["trial"] = [1, 2] * 4
    return table[draw(st.permutations(list(table)))]


def rows_of(table):
    return [list(table), *table.astype(object).to_numpy().tolist()]


def written(table, quoting, ending):
    """The table in each format, by its name."""
    text = table.to_csv()
    for encoding in ENCODINGS:
        if text.encode(encoding, "replace").decode(encoding) == text:
            table.to_csv(name := f"{encoding}.csv", index=False, encoding=encoding)
            yield name
    for separator in SEPARATORS:
        with Path(name := f"{ord(separator)}.txt").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter=separator, quoting=quoting, lineterminator=ending)
            writer.writerows(rows_of(table))
        yield name
    Path("packed.csv.gz").write_bytes(gzip.compress(text.encode()))
    yield "packed.csv.gz"
    book = openpyxl.Workbook()
    for row in rows_of(table):
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"  # as a spreadsheet stores text that begins with =
    book.save("book.xlsx")
    yield "book.xlsx"
    shutil.rmtree("folder", ignore_errors=True)
    Path("folder").mkdir()
    table[:4].to_csv("folder/first.tsv", sep="\t", index=False)
    table[4:].to_csv("folder/second.csv", index=False)
    yield "folder"


def trials(source, options):
    """The trials and their labels, as the results give them, and what the fits depend on."""
    people = read_people(source, {}, options=options)
    write_csv(people.given[KEYS], Path("labels.csv"))
    labels = read_csv(Path("labels.csv"), KEYS)
    labels = labels.assign(**{key: as_values(labels[key]) for key in KEYS if people.typed[key]})
    labels["outcome"] = [value for person in people.persons for value in person.history.outcome]
    return {tuple(row) for row in rows_of(labels)[1:]}, [p.digest for p in people.persons]


HARDEST = pd.DataFrame(
    {"notes": [ROW_LIKE, '"', "", 'a "b\r\nc'] * 2, "participant": ["007"] * 4 + ["=Ä"] * 4}
).assign(problem=-1, trial=[1, 2, 3, 4] * 2, choice=["none", "A, b"] * 4, outcome=-0.5)


@settings(max_examples=8)
@example(HARDEST, csv.QUOTE_MINIMAL, "\r\n")
@given(
    tables(),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_every_format_gives_the_same_trials_and_labels(table, quoting, ending):
    # A choice that may mark a missed trial is asked about unless it is listed.
    options = list(table["choice"].unique()) * bool({"none", "Nan"} & {*table["choice"]})
    expected = trials(table, options)
    assert expected[0] == {tuple(row) for row in rows_of(table[[*KEYS, "outcome"]])[1:]}
    for name in written(table, quoting, ending):
        assert trials(name, options) == expected, name


@pytest.mark.parametrize("choices", [["=1+1", "@x", "-1"], ["stay, wait", '"go"', "$a_$"]])
def test_a_games_choices_stay_text(choices):
    world = {"world": "game", "choices": choices, "payoffs": [[1, 2, 3]] * 3, "episodes": 20}
    design = iblgrid.Design(name="g", settings=world | {"learner": "random"})
    results = iblgrid.run(design, "out", progress=False, figures=False, jobs=1)
    assert set(results.episodes["choice"]) == set(choices)
    assert f"chose_{choices[0]}" in {*results.runs} & {*results.summary["metric"]}
    for path in Path("out").glob("*.csv"):
        assert not pd.read_csv(path, header=None, dtype=str).stack().str.match("[=@]").any()


def test_a_long_name_fits_in_a_files_name():
    levels = ["长" * 90 + end for end in "甲乙"]
    design = iblgrid.Design(
        name=levels[0],
        factors={"kind": levels},
        meanings={"kind": {level: {"agents": n} for n, level in enumerate(levels, 2)}},
        settings={"world": "el-farol", "episodes": 2, "learner": "random"},
        replicates=1,
    )
    results = iblgrid.run(design, progress=False, figures=False, jobs=1, save_teams=True)
    assert len(list(results.folder.glob("teams/*.npz"))) == 2
    assert list(results.runs["kind"]) == levels
    assert for_file("é" * 100) == "é" * 100 and for_file("a" * 200) == "a" * 120
