"""A user's names stay text: in a table, on the terminal and in a file name."""

import re

from iblgrid.errors import IblgridError

LONGEST = 200
FILE_BYTES = 200  # of the 255 that a file's name may have, since a run's numbers are added
# Columns of the tables. A factor of one of these names, such as `tasks`, gets a suffix.
RESERVED = {
    *("map", "replicate", "episode", "agent", "reward", "steps", "target", "tasks", "room"),
    *("wall_collisions", "agent_collisions", "efficiency", "specialization", "coordination"),
    *("division_of_labour", "metric", "mean", "ci_low", "ci_high", "n", "sd", "x", "y", "note"),
    *("unit", "played", "length"),
}
FORMULA = re.compile(r"['\s]*[=+\-@]")  # what a spreadsheet would run
SIGNED = re.compile(r" *[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)? *")  # which it would not


def plain_text(name: str) -> str:
    if not name.strip() or len(name) > LONGEST or not name.isprintable():
        raise IblgridError(f"the name {name!r:.60} should be 1 to {LONGEST} printable characters")
    return name


def column_of(factor: str) -> str:
    return f"{factor}_level" if factor in RESERVED else factor


def for_csv(value: object) -> object:
    """Text that a spreadsheet would take for a formula, behind the apostrophe that prevents it."""
    runs = isinstance(value, str) and FORMULA.match(value) and not SIGNED.fullmatch(value)
    return f"'{value}" if runs else value


def from_csv(text: object) -> object:
    escaped = isinstance(text, str) and text.startswith("'") and FORMULA.match(text)
    return str(text)[1:] if escaped else text


def for_file(name: str) -> str:
    safe = re.sub(r"[^\w.=+-]+", "-", name).strip(".-=+")[:120]
    return safe.encode()[:FILE_BYTES].decode(errors="ignore") or "unnamed"
