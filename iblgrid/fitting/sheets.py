"""Reading a table as a spreadsheet saves it, and naming the row of anything that is wrong."""

import csv
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypeAlias

import numpy as np
import pandas as pd

from iblgrid.errors import IblgridError, unknown

MAX_BYTES = 500_000_000
MAX_ROWS = 10_000_000
MAX_CELLS = 500_000_000
HEADER_WITHIN = 50  # lines
LARGEST = 1e12
TableLike: TypeAlias = pd.DataFrame | str | Path


@dataclass(frozen=True)
class Sheet:
    """Cells as text, under our names for the columns. The index is the row that a person sees."""

    cells: pd.DataFrame
    source: str

    def fault(self, wrong: pd.Series | np.ndarray, problem: str, column: str | None = None) -> None:
        """Refuse the first row that is wrong, if any is."""
        rows = wrong.index[wrong] if isinstance(wrong, pd.Series) else self.cells.index[wrong]
        if len(rows):
            value = f"{column} {self.cells.at[rows.min(), column]!r:.60} " if column else ""
            raise IblgridError(f"{self.source}, row {rows.min()}: {value}{problem}")

    def numbers(self, column: str) -> pd.Series:
        codes, texts = pd.factorize(self.cells[column])
        texts = texts.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        commas = texts.str.contains(",")
        if commas.any():
            grouped = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")
            if texts.str.contains(".", regex=False).any() or grouped[commas].all():
                self.fault(commas[codes], "could have a decimal comma or not; write 1234.5", column)
            texts = texts.str.replace(",", ".")
        values = pd.to_numeric(texts, errors="coerce").to_numpy(float)[codes]
        self.fault(~(np.abs(values) <= LARGEST), "is not a number that can be used", column)
        return pd.Series(values, self.cells.index)

    def whole_numbers(self, column: str) -> pd.Series:
        values = self.numbers(column)
        self.fault(values % 1 != 0, "is not a whole number", column)
        return values.astype(np.int64)

    def labels(self, column: str, *, any_case: bool = False) -> pd.Series:
        """Names in their natural order, in which 9 comes before 10. The number 1.0 is 1."""
        codes, texts = pd.factorize(self.cells[column])
        names = pd.Index([" ".join(unicodedata.normalize("NFKC", text).split()) for text in texts])
        printable = np.array([name.isprintable() for name in names])
        self.fault(~printable[codes], "has a control character", column)
        names = names.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        names = names.str.lower() if any_case else names
        distinct = names.unique()
        twins = distinct[distinct.str.lower().str.rstrip(".").duplicated()]
        twin = "is also written in another letter case, or with a full stop"
        self.fault(names.isin(twins)[codes], twin, column)
        ordered = pd.Index(sorted(distinct, key=_natural))
        return pd.Series(
            pd.Categorical.from_codes(ordered.get_indexer(names)[codes], ordered), self.cells.index
        )


def _natural(name: str) -> tuple[list[object], str]:
    parts = re.split(r"([0-9]{1,18})", name.lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def _tidy(header: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(header).strip().lower())


def read_sheet(
    table: TableLike, needed: Sequence[str], optional: Sequence[str], columns: Mapping[str, str]
) -> Sheet:
    """`columns` gives the table's own name for any of ours."""
    for ours in columns.keys() - {*needed, *optional}:
        raise unknown("column", ours, [*needed, *optional])
    theirs = {ours: _tidy(columns.get(ours, ours)) for ours in (*needed, *optional)}
    if isinstance(table, pd.DataFrame):
        source, cells = "the table", table.reset_index(drop=True)
    else:
        source = str(table)
        cells = _read_file(Path(table), {theirs[ours] for ours in needed})
    _require_within(source, len(cells), MAX_ROWS, "rows")
    headers, chosen = list(map(_tidy, cells.columns)), {}
    for ours, name in theirs.items():
        if headers.count(name) > 1:
            raise IblgridError(f"{source} has two columns called {name}")
        if name in headers:
            chosen[ours] = (
                cells.iloc[:, headers.index(name)].astype("string").str.strip().fillna("")
            )
        elif ours in needed or ours in columns:
            raise IblgridError(
                f"{source} has no column {name!r}, only {', '.join(headers):.200}; "
                f"give its name with --column {ours}=NAME"
            )
    blank = (pd.DataFrame(chosen) == "").all(axis=1)
    blank[blank] = cells[blank].astype("string").fillna("").map(str.strip).eq("").all(axis=1)
    sheet = Sheet(pd.DataFrame(chosen)[~blank], source)
    if sheet.cells.empty:
        raise IblgridError(f"{source} has no rows")
    for column in sheet.cells:
        sheet.fault((sheet.cells[column] == "").to_numpy(bool), f"{column} is empty")
    return sheet


def _require_within(source: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise IblgridError(f"{source} has more than the limit of {limit:,} {unit}")


def _read_file(path: Path, needed: set[str]) -> pd.DataFrame:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        _require_within(path, len(content), MAX_BYTES, "bytes")
        if not content or content.isspace():
            raise IblgridError(f"{path} is empty")
        rows = max(content.count(b"\n"), content.count(b"\r"))
        _require_within(path, rows - HEADER_WITHIN, MAX_ROWS, "rows")  # roughly, before parsing
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
        above, separator, names = _header(text, needed)
        _require_within(path, rows * len(names), MAX_CELLS, "cells")
        return _body(text, above + 1, separator, names)
    except UnicodeDecodeError:
        raise IblgridError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
    except (OSError, EOFError, ValueError, csv.Error, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).rpartition("error: ")[2].strip()
        raise IblgridError(f"cannot read {path}: {cause}") from None


def _header(text: TextIO, needed: set[str]) -> tuple[int, str, list[str]]:
    """The line and the separator that show most of the needed names; and its names."""
    readings = [
        (number, separator, names)
        for number in range(HEADER_WITHIN)
        for line in [text.readline()[:100_000]]
        for separator in ",;\t|"
        for names in csv.reader([line], delimiter=separator, skipinitialspace=True)
    ]
    return max(readings, key=lambda r: (len(needed & set(map(_tidy, r[2]))), len(r[2])))


def _body(text: TextIO, skipped: int, separator: str, names: list[str]) -> pd.DataFrame:
    text.seek(0)
    for _ in range(skipped):
        text.readline()
    # A spare column shows a row that is too long, and blank lines are kept so that rows count true.
    cells = pd.read_csv(
        io.BytesIO(b"\n" * skipped + text.read().encode()), sep=separator, header=None, dtype=str,
        names=range(len(names) + 1), index_col=False, na_filter=False, skip_blank_lines=False,
        skipinitialspace=True,
    ).iloc[skipped:]  # fmt: skip
    cells.index += 1
    if len(spilled := cells.index[cells.pop(len(names)).str.strip() != ""]):
        raise ValueError(f"row {spilled[0]} has more cells than the header")
    return cells.set_axis(names, axis=1)
