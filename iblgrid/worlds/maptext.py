"""Reading a map as a person has typed it, and saying where it is wrong."""

import re
from collections.abc import Iterator
from pathlib import Path

from iblgrid.errors import IblgridError
from iblgrid.files import read_text
from iblgrid.worlds.maps import FLOOR, LETTERS, SPAWN, SPAWN_AREA, TARGET, WALL, Map

MAX_SIDE = 255  # so that a cell's number fits a frame
ALPHABET = frozenset(WALL + FLOOR + SPAWN + SPAWN_AREA + TARGET + LETTERS + "0123456789")
SEPARATED = re.compile(r"[^ \t,;]([ \t,;][^ \t,;])+")  # as a spreadsheet saves a grid


def read_map(path: str | Path) -> Map:
    return parse_map(read_text(Path(path)), str(path))


def parse_map(text: str, source: str = "the map") -> Map:
    """Line ends, letter case, blank lines, margins and a separator between cells do not matter."""
    lines = [(n, line) for n, line in enumerate(text.splitlines(), 1) if line.strip(" \t,;\xa0")]
    if not lines:
        raise IblgridError(f"{source} is empty")
    stride = 2 if all(SEPARATED.fullmatch(line.strip()) for _, line in lines) else 1
    rows = tuple(line.strip()[::stride] for _, line in lines)
    starts = tuple((n, 1 + len(line) - len(line.lstrip())) for n, line in lines)
    typed = Map(rows, source, starts, stride)
    for fault in _faults(typed):
        raise IblgridError(fault)
    return Map(tuple(row.upper() for row in rows), source, starts, stride)


def _faults(typed: Map) -> Iterator[str]:
    if max(typed.height, *map(len, typed.rows)) > MAX_SIDE:
        yield f"{typed.source}: a map can be at most {MAX_SIDE} cells a side"
    digits = set()
    for y, row in enumerate(typed.rows):
        for x, char in enumerate(row):
            if not char.isascii() or char.upper() not in ALPHABET:
                yield (
                    f"{typed.where(x, y)}: unknown character {char!r}; use # for a wall, . for "
                    "floor, a letter for a target or room, and a digit or @ for a spawn"
                )
            if char in digits:
                yield f"{typed.where(x, y)}: a second spawn {char}; use @ for further spawns"
            if char.isdigit():
                digits.add(char)
    widths = [len(row) for row in typed.rows]
    usual = max(widths, key=widths.count)
    for y, width in enumerate(widths):
        if width != usual:
            yield f"{typed.where(min(width, usual), y)}: this row has {width} cells, not {usual}"
