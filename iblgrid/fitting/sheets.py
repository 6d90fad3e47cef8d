"""A table's cells as numbers and labels, naming the row of anything that is wrong."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError, unknown
from iblgrid.fitting.labels import TRUTHS, as_choice, natural, plain, same_truths, value_of
from iblgrid.fitting.tablefiles import Page, page_of, read_pages, some, tidy

log = logging.getLogger("iblgrid")

LARGEST = 1e12
# How programs write a missing value. Names such as Nan differ only in their letter case.
WRITTEN_MISSING = frozenset(
    {"", ".", "NA", "N/A", "n/a", "NaN", "nan", "None", "null", "NULL", "#NULL!", "#N/A", "<NA>"}
)
MISSING = frozenset(map(str.lower, WRITTEN_MISSING))
SPREADSHEET_ERROR = re.compile(r"#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|SPILL!|CALC!)", re.IGNORECASE)
JOINERS = "[\u200c\u200d]"  # invisible, but part of Persian words and of emoji
PAGE = 2**32  # a row's index is its page's number times this, plus its own
type TableLike = pd.DataFrame | str | Path


@dataclass(frozen=True)
class Sheet:
    """Cells as text, under our names for the columns.

    A name that stands for several columns, as in `outcome=gain+loss`, lists them in `parts`.
    """

    cells: pd.DataFrame
    pages: list[Page]
    headers: Mapping[str, str]  # of each column of `cells`
    parts: Mapping[str, list[str]]
    unread: list[str]  # the other headers
    marks: Mapping[str, frozenset[str]] = field(default_factory=dict)  # in place of MISSING

    def __contains__(self, name: str) -> bool:
        return name in self.parts

    @property
    def source(self) -> str:
        return self.pages[0].source

    def missing(self, column: str) -> frozenset[str]:
        """How a missing value may be written in a column."""
        return self.marks.get(column, MISSING)

    def only(self, rows: Array) -> Self:
        """The rows that a mask or a list of places selects."""
        return replace(self, cells=self.cells.iloc[rows])

    def fault(self, wrong: pd.Series | Array, problem: str, column: str | None = None) -> None:
        """Refuse the first row that is wrong, if any is."""
        if wrong.any():
            row = (wrong.index if isinstance(wrong, pd.Series) else self.cells.index)[wrong].min()
            value = f"{column} {self.cells.at[row, column]!r:.60} " if column else ""
            source = self.pages[row // PAGE].source
            raise IblgridError(f"{source}, row {row % PAGE}: {value}{problem}")

    def given(self, header: str) -> pd.Series:
        """A column's texts exactly as the table has them, as categories. It may be unread."""
        number: dict[str, int] = {}
        by_page = []
        for place, page in enumerate(self.pages):
            codes, texts = _column(page, header)
            own = np.array([number.setdefault(text, len(number)) for text in texts])
            by_page.append(pd.Series(own[codes], page.cells.index + place * PAGE))
        rows = pd.concat(by_page).reindex(self.cells.index)
        return pd.Series(pd.Categorical.from_codes(rows, list(number)), self.cells.index)

    def has_values(self, column: str, *, counts: bool = False) -> bool:
        """Whether a column was given as numbers or truth values, and not as text.

        In a file, 007 is text unless the column `counts` something.
        """
        header = self.headers[column]
        for page in self.pages:
            if page.is_text:
                texts = [text for text in _column(page, header)[1] if text not in WRITTEN_MISSING]
                texts = [text.lstrip("0") or "0" for text in texts] if counts else texts
                types = {type(value_of(text)) for text in texts}
                if not (types <= {int, float} or types == {bool}):
                    return False
            elif pd.api.types.is_string_dtype(page.cells[header].dropna()):
                return False
        return True

    @contextmanager
    def guessing(self, name: str, *, named: bool, plausible: bool) -> Iterator[None]:
        """Read a column that may only happen to have our name.

        A fault in it is refused if the user named it or it looks like ours. Else it is ignored.
        """
        try:
            yield
        except IblgridError as error:
            if named:
                raise
            if plausible:
                advice = f"to ignore that column, use --column {name}= with no name"
                raise IblgridError(f"{error}; {advice}") from None
            if not self.empty(name).all():
                log.warning("The column %r seems to hold something else, and is ignored", name)

    def distinct(self, column: str) -> tuple[Array, list[str]]:
        """Each row's number among a column's distinct texts, and those in a standard form."""
        codes, texts = pd.factorize(self.cells[column])
        return codes, list(map(plain, texts.tolist()))

    def among(self, column: str, labels: Iterable[str]) -> Array:
        """Which rows hold one of some labels, as `as_choice` writes them."""
        (codes, texts), labels = self.distinct(column), set(labels)
        return np.array([as_choice(text) in labels for text in texts], bool)[codes]

    def empty(self, name: str) -> Array:
        """Which rows have no value in any of a name's columns."""
        return np.all([self.among(part, self.missing(part)) for part in self.parts[name]], axis=0)

    def numbers(self, column: str, *, gaps: bool = False) -> pd.Series:
        """With `gaps`, a missing value is NaN. TRUE and FALSE are 1 and 0."""
        codes, names = self.distinct(column)
        texts = pd.Series([TRUTHS.get(name.lower(), name.lower()) for name in names], dtype=object)
        absent = np.array([as_choice(name) in self.missing(column) for name in names], bool)
        self.fault((texts == "").to_numpy()[codes] & (not gaps), f"{column} is empty")
        texts = self._with_decimal_points(texts.mask(absent, ""), codes, column)
        values = pd.to_numeric(texts, errors="coerce").to_numpy(float)
        unusable = ~(np.abs(values) <= LARGEST) & ~(absent & gaps)
        self.fault(unusable[codes], "is not a number that can be used", column)
        return pd.Series(values[codes], self.cells.index)

    def _with_decimal_points(self, texts: pd.Series, codes: Array, column: str) -> pd.Series:
        commas, points = (np.array([mark in text for text in texts], bool) for mark in ",.")
        # 1.250 is over a thousand where cells are parted by semicolons, and may be with tabs.
        whole = (~points & (texts != "")).any()
        separators = {page.separator for page in self.pages}
        foreign = ";" in separators or ("\t" in separators and whole)
        if not commas.any() and not foreign:
            return texts
        grouped = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}").to_numpy(bool)
        if (commas.any() and points.any() and grouped.any()) or grouped[commas | points].all():
            doubtful, mark = (commas, "comma") if commas.any() else (points, "point")
            problem = f"could have a decimal {mark} or a mark for thousands; write 1250 or 1.25"
            self.fault(doubtful[codes], problem, column)
        return texts.str.replace(",", ".")

    def whole_numbers(self, column: str) -> pd.Series:
        values = self.numbers(column)
        self.fault(values.to_numpy() % 1 != 0, "is not a whole number", column)
        return values.astype(np.int64)

    def labels(self, column: str, *, any_case: bool = False) -> pd.Series:
        """Names in their natural order, in which 9 comes before 10. The number 1.0 is 1."""
        codes, texts = self.distinct(column)
        names = [
            as_choice(text) if any_case else re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)
            for text in texts
        ]
        truths = same_truths(names)
        names = [truths.get(name, name) for name in names]

        def refuse(wrong: Iterable[bool], problem: str, shown: str | None = column) -> None:
            self.fault(np.fromiter(wrong, bool)[codes], problem, shown)

        refuse((not name for name in names), f"{column} is empty", None)
        refuse(
            (not re.sub(JOINERS, "", name).isprintable() for name in names),
            "has a control character",
        )
        refuse(map(bool, map(SPREADSHEET_ERROR.fullmatch, names)), "is a spreadsheet's error")
        spelling: dict[str, str] = {}
        refuse(
            (spelling.setdefault(_essence(name), name) != name for name in names),
            "is also written in another letter case, with a full stop or with other zeros",
        )
        ordered = pd.Index(sorted(set(names), key=natural), dtype=object)
        labels = pd.Categorical.from_codes(ordered.get_indexer(names)[codes], ordered)
        return pd.Series(labels, self.cells.index)


def _essence(name: str) -> str:
    return re.sub(r"^0+(?=\d[\d.]*$)", "", as_choice(name.rstrip(".") or name))


def read_sheet(
    table: TableLike,
    needed: Sequence[str],
    optional: Sequence[str],
    columns: Mapping[str, str],
    *,
    several: Sequence[str] = (),
    sharing: Sequence[str] = (),
    also: str = "",
) -> Sheet:
    """Read the named columns of a DataFrame, a file or a folder of files.

    `columns` gives the table's own name for any of ours, or "" to say that it has no such column.
    The names in `several` may stand for columns joined by +. A column that is given to one name is
    not also read under its own, unless that name is in `sharing`. Columns whose headers match the
    pattern `also` are read under those headers.
    """
    for ours in columns.keys() - {*needed, *optional}:
        raise unknown("column", ours, [*needed, *optional])
    given = (str(name) for ours, name in columns.items() if ours not in sharing)
    taken = {tidy(part) for name in given for part in name.split("+")}
    theirs = {ours: ours for ours in (*needed, *optional) if ours in needed or ours not in taken}
    theirs |= {ours: str(name or "") for ours, name in columns.items()}
    theirs = {ours: name for ours, name in theirs.items() if name or ours in needed}

    def headers_of(names: Iterable[str]) -> set[str]:
        return {tidy(part) for name in names for part in (name, *name.split("+"))}

    sought = headers_of(theirs.values())

    def wanted(header: str) -> bool:
        return header in sought or bool(also and re.fullmatch(also, header))

    if isinstance(table, pd.DataFrame):
        pages = [page_of(table, wanted)]
    else:
        pages = read_pages(Path(table), headers_of(theirs[ours] for ours in needed), wanted)
    headers = list(
        dict.fromkeys(header for page in pages for header in [*page.headers, *page.named])
    )
    found: dict[str, dict[str, str]] = {}  # by our name, each column's key and header
    for ours, name in theirs.items():
        split = ours in several and "+" in name and tidy(name) not in headers
        own = list(map(tidy, name.split("+"))) if split else [tidy(name)]
        if ours in several and not set(own) <= set(headers):
            _refuse_formula(ours, name, headers)
        if ours in needed or ours in columns or own[0] in headers:
            found[ours] = {header: header for header in own} if split else {ours: own[0]}
    read = {header for own in found.values() for header in own.values()}
    found |= {h: {h: h} for h in headers if wanted(h) and h not in {*sought, *found}}
    frames = {
        number * PAGE: _chosen(page, found, {*needed, *columns})
        for number, page in enumerate(pages)
    }
    cells = pd.concat([frame.set_axis(frame.index + first) for first, frame in frames.items()])
    if cells.empty:
        raise IblgridError(f"{pages[0].source if len(pages) == 1 else table} has no rows")
    if idle := [page.source for page, own in zip(pages, frames.values(), strict=True) if own.empty]:
        log.warning("No rows in: %s", some(idle))
    return Sheet(
        cells,
        pages,
        headers={key: header for own in found.values() for key, header in own.items()},
        parts={ours: list(own) for ours, own in found.items()},
        unread=[header for header in headers if header not in read],
    )


def _refuse_formula(ours: str, name: str, headers: Sequence[str]) -> None:
    terms = {tidy(term) for term in re.split("[-+*/()]", name) if term.strip(" .0123456789")}
    if re.search("[-*/]", name) and terms <= set(headers):
        raise IblgridError(
            f"{ours}={name} names no column, and only sums of columns are supported, as in "
            "gain+loss with negative losses; work out anything else in a column of its own"
        )


def _column(page: Page, header: str) -> tuple[Array, list[str]]:
    """Each row's number among the distinct texts of a column, and those texts."""
    if header not in page.cells:
        return np.zeros(len(page.cells), int), [page.named.get(header, "")]
    cells = page.cells[header]
    codes, values = pd.factorize(cells.astype("str") if cells.dtype == object else cells)
    return codes, [*map(str, values.tolist()), ""]  # a missing value has the code -1


def _chosen(page: Page, found: Mapping[str, Mapping[str, str]], required: set[str]) -> pd.DataFrame:
    """A page's columns as text, without blank rows and repeats of the header."""
    chosen, filled = {}, np.zeros(len(page.cells), bool)
    for ours, own in found.items():
        for key, header in own.items():
            if page.headers.count(header) > 1:
                raise IblgridError(f"{page.source} has two columns called {header}")
            if ours in required and header not in (*page.headers, *page.named):
                raise _lacking(page, ours, header)
            codes, texts = _column(page, header)
            texts = [text.strip() for text in texts]
            chosen[key] = np.array(texts, object)[codes]
            if header in page.headers:
                nothing = {"", header, header.replace("_", " ")}
                filled |= np.array([text.lower() not in nothing for text in texts])[codes]
    return pd.DataFrame(chosen, page.cells.index, dtype=object)[filled]


def _lacking(page: Page, ours: str, header: str) -> IblgridError:
    if not page.headers:
        return IblgridError(f"{page.source} is empty")
    if " " in ours:  # one that `where` or `attributes` names
        return IblgridError(f"{page.source} has no column {header!r}")
    stems = Counter(re.sub(r"\d+", "#", name) for name in page.headers if re.search(r"\d", name))
    if ours != "participant" and max(stems.values(), default=0) > 2 and "trial" not in page.headers:
        return IblgridError(
            f"{page.source} has no column {header!r}, and looks like a wide table, with a column "
            f"per trial; reshape it to a row per trial, or else use --column {ours}=NAME"
        )
    return IblgridError(
        f"{page.source} has no column {header!r}, only {', '.join(page.headers):.200}; "
        f"give its name with --column {ours}=NAME"
    )
