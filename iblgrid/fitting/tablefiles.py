"""From files as experiments and spreadsheets save them to columns of text."""

import csv
import gzip
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import chardet
import pandas as pd

from iblgrid.errors import IblgridError

log = logging.getLogger("iblgrid")

MAX_BYTES = 500_000_000
MAX_ROWS = 10_000_000
MAX_CELLS = 500_000_000
HEADER_WITHIN = 50  # lines
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx")
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@dataclass(frozen=True)
class Page:
    """One table: a file, a sheet of a workbook or a DataFrame."""

    source: str  # what a message calls it
    headers: list[str]
    cells: pd.DataFrame  # the wanted columns, by the row that a person sees
    separator: str = ","
    owner: str = ""  # its name, if it is one of several


def tidy(header: object) -> str:
    """A header as it is matched, without regard to letter case or to how its words are joined."""
    return re.sub(r"[\s_-]+", "_", str(header).strip().lower())


def require_within(source: object, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise IblgridError(f"{source} has more than the limit of {limit:,} {unit}")


def read_pages(path: Path, needed: Collection[str], wanted: Callable[[str], bool]) -> list[Page]:
    """The tables in a file or a folder. The header is the line with most of the `needed` names."""
    files, skipped = _files_in(path) if path.is_dir() else ([path], [])
    # All are measured before any is parsed, which keeps a refusal cheap.
    size, rows = map(sum, zip(*map(_measure, files), strict=True))
    require_within(path, size, MAX_BYTES, "bytes")
    require_within(path, rows, MAX_ROWS, "rows")
    pages = []
    for file in files:
        with _reading(file):
            own = [_page(*named, needed, wanted) for named in _texts(file, path.is_dir())]
        # Notes may lie beside the data, as a README or as other sheets.
        tables = [page for page in own if set(needed) & set(page.headers)]
        kept = tables or ([] if path.is_dir() and file.suffix == ".txt" else own[:1])
        pages += kept
        sources = {page.source for page in kept}
        skipped += [
            f"{page.source} (none of the columns)" for page in own if page.source not in sources
        ]
    if not pages:
        raise IblgridError(f"{path} has no table with the columns {', '.join(sorted(needed))}")
    if skipped:
        log.warning("Not read: %s", _some(skipped))
    return pages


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
        others = f", only {_some(skipped)}" if skipped else ""
        raise IblgridError(f"{folder} has no file that ends in {', '.join(SUFFIXES)}{others}")
    return files, skipped


def _some(names: list[str], most: int = 10) -> str:
    return "; ".join(names[:most]) + f"; and {len(names) - most:,} more" * (len(names) > most)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        *(OSError, EOFError, ValueError, KeyError, SyntaxError),
        *(csv.Error, zlib.error, zipfile.BadZipFile),
    ) as error:
        cause = getattr(error, "strerror", None) or str(error).rpartition("error: ")[2].strip()
        raise IblgridError(f"cannot read {path}: {cause}") from None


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


def _texts(path: Path, in_folder: bool) -> Iterator[tuple[str, str, str]]:
    """Each table's source, owner and text."""
    owner = path.with_suffix("").stem if path.suffix.lower() == ".gz" else path.stem
    owner = owner if in_folder else ""
    if _is_workbook(path):
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
        for name, sheet in sheets.items():
            text = sheet.to_csv(header=False, index=False, lineterminator="\n")
            several = len(sheets) > 1
            yield f"{path}, sheet {name}" if several else str(path), owner or name * several, text
        return
    content = _content(path)
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, include_encodings=ENCODINGS)["encoding"]
    if encoding is None or "\0" in (text := content.decode(encoding)):
        raise IblgridError(f"{path} is not text; save it as CSV or as .xlsx")
    if not text or text.isspace():
        raise IblgridError(f"{path} is empty")
    yield str(path), owner, text.replace("\r\n", "\n").replace("\r", "\n")


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip(" ")[:100_000]], delimiter=separator, skipinitialspace=True))


def _page(
    source: str, owner: str, text: str, needed: Collection[str], wanted: Callable[[str], bool]
) -> Page:
    lines = text.split("\n", 2 * HEADER_WITHIN)
    head = lines[: 2 * HEADER_WITHIN]
    above, separator, headers = _header(head[:HEADER_WITHIN], needed)
    require_within(source, text.count("\n") * len(headers), MAX_CELLS, "cells")
    if _has_row_names(head[above + 1 :], separator, len(headers)):
        headers = ["", *headers]
    places = [place for place, header in enumerate(headers) if wanted(header)]
    body = "\n".join(lines[above + 1 :])
    if '"' in body:
        body = "\n".join(_without_lone_quotes(body, separator, max(places, default=1)))
    # A spare column shows a row that is too long, and blank lines are kept so that rows count true.
    spare = len(headers)
    numbered = separator.join(map(str, range(spare + 1)))
    cells = pd.read_csv(
        io.BytesIO(f"{numbered}\n{body}".encode()), sep=separator, usecols=[*places, spare],
        dtype=str, index_col=False, na_filter=False, skip_blank_lines=False, skipinitialspace=True,
    )  # fmt: skip
    cells.index += above + 2
    if len(spilled := cells.index[cells.pop(str(spare)).str.strip() != ""]):
        raise IblgridError(f"{source}: row {spilled[0]} has more cells than the header")
    cells = cells.set_axis([headers[place] for place in places], axis=1)
    return Page(source, headers, cells, separator, owner)


def _header(lines: list[str], needed: Collection[str]) -> tuple[int, str, list[str]]:
    """The line and the separator that show most of the needed names; and its names."""
    readings = [
        (number, separator, list(map(tidy, _split(line, separator))))
        for number, line in enumerate(lines)
        for separator in ",;\t| "
    ]

    def merit(reading: tuple[int, str, list[str]]) -> tuple[int, bool, bool]:
        _, separator, names = reading
        return len(set(needed) & set(names)), len(names) > 2, separator != " "

    return max(readings, key=merit)


def _has_row_names(lines: list[str], separator: str, headers: int) -> bool:
    """R's write.table begins each row with a name of its own, under no header."""
    rows = [row for line in lines if (row := _split(line, separator))]
    return (
        len({row[0] for row in rows}) == len(rows) > 0
        and all(len(row) == headers + 1 and row[-1] for row in rows)
        and (separator != "," or lines[0].startswith('"'))  # else these may be decimal commas
    )


def _without_lone_quotes(body: str, separator: str, enough: int) -> Iterator[str]:
    """The lines, less any quote that would swallow the rows after it.

    A quote left open begins a cell of several lines, unless this line and the next both have
    `enough` separators to be rows.
    """
    mark = re.escape(separator)
    quoted = re.compile(rf'((?<![^{mark}]) *"(?:[^"]|"")*" *(?![^{mark}]))|"')
    lines, inside = body.split("\n"), False
    for number, line in enumerate(lines):
        if line.count('"') % 2:
            later = (lines[place] for place in range(number + 1, len(lines)))
            following = next(filter(str.strip, later), line)
            if not inside and min(line.count(separator), following.count(separator)) >= enough:
                line = quoted.sub(r"\1", line)
            else:
                inside = not inside
        yield line
