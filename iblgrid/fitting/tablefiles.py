"""From files as experiments and spreadsheets save them to columns of text."""

import csv
import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import batched, chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
lazy import openpyxl  # type: ignore[import-untyped]

from iblgrid.errors import IblgridError
from iblgrid.fitting.labels import natural, plain

log = logging.getLogger("iblgrid")

MAX_BYTES = 500_000_000
MAX_ROWS = 10_000_000
MAX_CELLS = 500_000_000
HEADER_WITHIN = 50  # rows
SAMPLE = 2000  # rows, which show what kind of column an unused one is
AT_ONCE = 500  # rows, whose cells are Python objects until they are packed into columns
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx")
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
# Each separator, and whether the spaces after it are padding.
DIALECTS = [(",", True), (";", True), ("\t", True), ("|", True), (" ", False), (" ", True)]
BIDS = re.compile(r"(sub-[a-zA-Z0-9]+)(_[a-z]+-[a-zA-Z0-9]+)+(_[a-z]+)?")

type Rows = Iterator[tuple[int, list[str]]]  # each with the number that a spreadsheet shows
type Wanted = Callable[[str], bool]  # of a header


@dataclass(frozen=True)
class Page:
    """One table: a file, a sheet of a workbook or a DataFrame."""

    source: str  # what a message calls it
    headers: list[str]
    cells: pd.DataFrame  # the wanted columns and those of whole numbers, by the row's number
    separator: str = ","
    named: Mapping[str, str] = field(default_factory=dict)  # the columns that its name stands for
    is_text: bool = True  # or else its cells have types


def tidy(header: object) -> str:
    """A header as it is matched, without regard to letter case or to how its words are joined."""
    return re.sub(r"[ _-]+", "_", plain(str(header)).lower())


def require_within(source: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise IblgridError(f"{source} has more than the limit of {limit:,} {unit}")


def read_pages(path: Path, needed: Collection[str], wanted: Wanted) -> list[Page]:
    """The tables in a file or a folder. The header is the row with most of the `needed` names."""
    files, skipped = _files_in(path) if path.is_dir() else ([path], [])
    # All are measured before any is parsed, which keeps a refusal cheap.
    size, rows = map(sum, zip(*map(_measure, files), strict=True))
    require_within(path, size, MAX_BYTES, "bytes")
    require_within(path, rows, MAX_ROWS, "rows")
    pages = []
    for file in files:
        with _reading(file):
            read = _read_workbook if _is_workbook(file) else _read_text
            own, hidden = read(file, needed, wanted)
        # Notes may lie beside the data, as a README or as other sheets.
        tables = [page for page in own if set(needed) & set(page.headers)]
        kept = tables or ([] if path.is_dir() and file.suffix == ".txt" else own[:1])
        pages += [replace(page, named=_named(file)) for page in kept] if path.is_dir() else kept
        sources = {page.source for page in kept}
        skipped += [f"{source} (hidden)" for source in hidden]
        skipped += [
            f"{page.source} (none of the columns)" for page in own if page.source not in sources
        ]
    if skipped:
        log.warning("Not read: %s", some(skipped))
    if not pages:
        raise IblgridError(f"{path} has no table with the columns {', '.join(sorted(needed))}")
    return pages


def page_of(table: pd.DataFrame, wanted: Wanted) -> Page:
    """A DataFrame's page. An index with a name counts as a column."""
    require_within("the table", len(table), MAX_ROWS, "rows")
    named = all(name and name not in table for name in table.index.names)
    table = table.reset_index(drop=not named)
    headers = list(map(tidy, table.columns))
    cells = {
        header: column
        for header, (_, column) in zip(headers, table.items(), strict=True)
        if wanted(header) or _may_count(map(str, column.head(SAMPLE)))
    }
    return Page("the table", headers, pd.DataFrame(cells, table.index), is_text=False)


def _named(file: Path) -> dict[str, str]:
    """The participant that a file is named after and, in BIDS, the run as a block."""
    stem = file.with_suffix("").stem if file.suffix.lower() == ".gz" else file.stem
    if not (bids := BIDS.fullmatch(stem)):
        return {"participant": stem}
    session = re.findall(r"_(ses-\d+)(?=_|$)", stem)  # one called pre or post gives no order
    run = re.findall(r"_run-(\d+)(?=_|$)", stem) or ["1"]
    return {"participant": bids[1], "block": "_run-".join([*session, *run])}


def _files_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The files to read, and what else the folder shows, with why it is not read."""
    shown = [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]
    files, skipped = [], []
    for path in shown:
        if path.is_dir():
            skipped.append(f"{path} (a subfolder)")
        elif path.suffix.lower() in SUFFIXES:
            files.append(path)
        else:
            skipped.append(f"{path} (rename it to end in .csv if it is a text table)")
    if not files:
        others = f", only {some(skipped)}" if skipped else ""
        raise IblgridError(f"{folder} has no file that ends in {', '.join(SUFFIXES)}{others}")
    return sorted(files, key=lambda file: list(map(natural, _named(file).values()))), skipped


def some(names: list[str], most: int = 10) -> str:
    return "; ".join(names[:most]) + f"; and {len(names) - most:,} more" * (len(names) > most)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    longest = csv.field_size_limit(MAX_BYTES)  # a cell may hold a recording
    try:
        yield
    except UnicodeError:
        raise IblgridError(f"{path} has an unknown encoding; save it as UTF-8") from None
    except (
        *(OSError, EOFError, ValueError, KeyError, SyntaxError),
        *(csv.Error, zlib.error, zipfile.BadZipFile),
    ) as error:
        cause = getattr(error, "strerror", None) or error
        raise IblgridError(f"cannot read {path}: {cause}") from None
    finally:
        csv.field_size_limit(longest)


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _content(path: Path) -> bytes:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        return file.read(MAX_BYTES + 1)


def _measure(path: Path) -> tuple[int, int]:
    """A file's bytes once unpacked, and its lines after the first."""
    with _reading(path):
        if _is_workbook(path):
            with zipfile.ZipFile(path) as archive:
                return sum(member.file_size for member in archive.infolist()), 0
        content = _content(path)
    return len(content), max(content.count(end, 0, -4) for end in (b"\n", b"\r"))


def _read_workbook(
    path: Path, needed: Collection[str], wanted: Wanted
) -> tuple[list[Page], list[str]]:
    """The visible sheets, and the names of the others."""
    pages, hidden = [], []
    with path.open("rb") as first, path.open("rb") as second:
        # A workbook shows either its formulas or the values that were stored for them.
        sheets = openpyxl.load_workbook(first, read_only=True).worksheets
        stored = openpyxl.load_workbook(second, read_only=True, data_only=True).worksheets
        for sheet, values in zip(sheets, stored, strict=True):
            source = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
            if sheet.sheet_state != "visible":
                hidden.append(source)
                continue
            page = _sheet_page(source, sheet, values, needed, wanted)
            pages.append(replace(page, named={"participant": sheet.title} if sheets[1:] else {}))
    return pages, hidden


def _sheet_page(
    source: str, sheet: Any, values: Any, needed: Collection[str], wanted: Wanted
) -> Page:
    faults: list[tuple[Any, str]] = []
    rows = _sheet_rows(sheet, values, faults)
    head = list(islice(rows, HEADER_WITHIN)) or [(1, [])]
    above, names = max(head, key=lambda row: _merit(row[1], needed))
    headers = list(map(tidy, names))
    body = ((number, row[: len(headers)]) for number, row in chain(head[above:], rows))
    page = _page(source, headers, body, wanted)
    for cell, fault in faults:
        if cell.row > above and cell.column <= len(headers) and wanted(headers[cell.column - 1]):
            raise IblgridError(f"{source}, row {cell.row}: the cell {cell.coordinate} {fault}")
    return page


def _sheet_rows(sheet: Any, values: Any, faults: list[tuple[Any, str]]) -> Rows:
    """Adds to `faults` the cells that have no value to read."""
    for each in (sheet, values):
        each.reset_dimensions()  # which some programs state wrongly
    stored = enumerate(values.iter_rows(), 1)  # parsed only as far as there are formulas
    for number, cells in enumerate(sheet.iter_rows(), 1):
        require_within(sheet.title, number, MAX_ROWS, "rows")
        shown = cells
        if any(cell.data_type == "f" for cell in cells):
            shown = next(row for place, row in stored if place == number)
        for cell, own in zip(cells, shown, strict=True):
            if cell.data_type == "f" and own.value is None and own.data_type != "str":
                advice = "open the file in a spreadsheet program and save it"
                faults.append((cell, f"is a formula with no stored value; {advice}"))
            elif own.data_type == "e" and own.value not in ("#N/A", "#NULL!"):
                faults.append((cell, f"has the error {own.value}"))
        yield number, ["" if cell.value is None else str(cell.value) for cell in shown]


def _read_text(path: Path, needed: Collection[str], wanted: Wanted) -> tuple[list[Page], list[str]]:
    content = _content(path)
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None or "\0" in content.decode(encoding):
        raise IblgridError(f"{path} is not text; save it as CSV or as .xlsx")
    lines = io.TextIOWrapper(io.BytesIO(content), encoding, newline="")
    head = list(islice(lines, 20 * HEADER_WITHIN))
    if not any(map(str.strip, head)):
        raise IblgridError(f"{path} is empty")
    header = _header(head, needed)
    ended = content.rstrip(b"\0").endswith((b"\n", b"\r"))
    rows = _text_rows(path, chain(head[header.lines :], lines), header, ended=ended)
    page = _page(str(path), header.names, rows, wanted)
    return [replace(page, separator=header.separator)], []


class Header(NamedTuple):
    names: list[str]
    row: int
    lines: int  # of text, down to its end
    separator: str
    padded: bool

    def parse(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        padded = self.padded
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=padded, strict=strict)


def _merit(names: Iterable[str], needed: Collection[str]) -> tuple[int, int]:
    headers = list(map(tidy, names))
    return len(set(needed) & set(headers)), min(len(headers), 3)


def _header(lines: list[str], needed: Collection[str]) -> Header:
    """The row and the separator that show most of the needed names."""
    readings = []
    for separator, padded in DIALECTS:
        blank = Header([], 0, 0, separator, padded)
        reader = blank.parse(lines)
        own = [
            blank._replace(names=names, row=row, lines=reader.line_num)
            for row, names in enumerate(islice(reader, HEADER_WITHIN), 1)
        ]
        best = max(own, key=lambda header: _merit(header.names, needed))
        below = lines[best.lines :]
        rows = [row for row in islice(best.parse(below), HEADER_WITHIN) if row]
        names = [""] * _has_row_names(best, rows, below) + list(map(tidy, best.names))
        # Two spaces enclose an empty cell, unless that makes the rows uneven.
        if padded or all(len(row) == len(names) for row in rows):
            readings.append(best._replace(names=names))
    return max(
        readings, key=lambda own: (_merit(own.names, needed), own.separator != " ", -own.row)
    )


def _has_row_names(header: Header, rows: list[list[str]], lines: list[str]) -> bool:
    """R's write.table begins each row with a name of its own, under no header."""
    return (
        len({row[0] for row in rows}) == len(rows) > 0
        and all(len(row) == len(header.names) + 1 for row in rows)
        and any(row[-1] for row in rows)
        and (header.separator != "," or lines[0].startswith('"'))  # else perhaps decimal commas
    )


def _text_rows(path: Path, lines: Iterable[str], header: Header, *, ended: bool) -> Rows:
    """`ended` is whether the last line has its line end."""
    number, width, spaced = header.row, len(header.names), header.separator == " "
    row: list[str] = []
    try:
        for number, row in enumerate(header.parse(lines, strict=True), header.row + 1):
            if len(row) > width and "".join(row[width:]).strip():
                raise IblgridError(f"{path}: row {number} has more cells than the header")
            if spaced and len(row) < width and any(row):
                advice = "between spaces, write NA for an empty cell"
                raise IblgridError(
                    f"{path}: row {number} has fewer cells than the header; {advice}"
                )
            yield number, row
    except csv.Error:
        raise IblgridError(
            f"{path}, row {number + 1}: a cell begins with a quote but does not end with one; "
            "remove that quote, or put the cell in quotes and double those inside it"
        ) from None
    if not ended and 1 < len(row) < width:
        raise IblgridError(f"{path} seems to be cut off in row {number}; complete or remove it")


def _page(source: str, headers: list[str], rows: Rows, wanted: Wanted) -> Page:
    head, width = list(islice(rows, SAMPLE)), len(headers)
    if head[1:] and any(cell.startswith('{"ImportId"') for cell in head[1][1]):
        del head[:2]  # Qualtrics has three rows of headers
    kept: dict[int, list[pa.Array]] = {
        place: []
        for place, header in enumerate(headers)
        if wanted(header) or _may_count([row[place] for _, row in head if place < len(row)])
    }
    index = [np.zeros(0, np.int64)]
    for batch in batched(chain(head, rows), AT_ONCE, strict=False):
        numbers, own = zip(*batch, strict=True)
        require_within(source, numbers[-1] * width, MAX_CELLS, "cells")
        index.append(np.array(numbers))
        if min(map(len, own)) < width:
            own = tuple(row + [""] * (width - len(row)) for row in own)
        for place, column in kept.items():
            column.append(pa.array(list(map(itemgetter(place), own)), pa.string()))
    columns = {headers[place]: pa.chunked_array(own, pa.string()) for place, own in kept.items()}
    cells = {header: pd.array(column.combine_chunks(), "str") for header, column in columns.items()}
    return Page(source, headers, pd.DataFrame(cells, np.concatenate(index)))


def _may_count(cells: Iterable[str]) -> bool:
    """Whether a column has several whole numbers, as one that numbers the rows would."""
    distinct = set(cells)
    whole = sum(bool(re.fullmatch(r" *-?\d+([.,]0+)? *", cell)) for cell in distinct)
    return whole > max(2, len(distinct) / 2)
