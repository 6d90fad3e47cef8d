"""What the commands share: options, and how an error ends one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from iblgrid.errors import IblgridError
lazy from iblgrid.usercode import run_file

Folder = Annotated[Path, Argument(metavar="DIR", help="A results folder.")]
NoFigures = Annotated[bool, Option("--no-figures", help="Write the tables only.")]
FigureFolder = Annotated[
    Path | None, Option("--figures", metavar="DIR", help="Put the figures in this folder.")
]
Format = Annotated[str, Option("--format", metavar="png|pdf|svg", help="The figures' file format.")]
Only = Annotated[
    list[str] | None,
    Option(metavar="FACTOR=LEVEL", help="Run only this level of a factor. May be repeated."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Give a setting this value. May be repeated."),
]
Jobs = Annotated[
    str | None, Option(metavar="N", help="How many processor cores to use. Default: all.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on the Dask cluster at this address.")
]
ScriptOut = Annotated[
    Path | None, Option("--out", metavar="DIR", help="Write here, and not in data/ and figures/.")
]
Models = Annotated[
    Path | None,
    Option(metavar="FILE.py", help="A Python file that defines your own models and worlds."),
]
Fresh = Annotated[bool, Option("--fresh", help="Discard the folder's results, and start again.")]
CarryOn = Annotated[
    bool,
    Option(
        "--carry-on", help="Keep stored results even though today's code might not reproduce them."
    ),
]


def script_folders(root: Path, study: str, out: Path | None) -> tuple[Path, Path]:
    """Where a script's tables and figures go."""
    return (out, out / "figures") if out else (root / "data" / study, root / "figures" / study)


def define(models: Path | None) -> None:
    """Run the file of `--models`. Its classes are known by name from then on."""
    if models:
        run_file(models)


def pairs(option: str, texts: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise IblgridError(f"{option} takes NAME=VALUE, not {text!r}")
        values.setdefault(key, []).append(value)
    return values


def last_of(option: str, texts: list[str] | None) -> dict[str, str]:
    return {key: values[-1] for key, values in pairs(option, texts).items()}


def whole_number(name: str, text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise IblgridError(f"{name}={text!r} is not valid: it should be a whole number") from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, when the cause is the user's to put right."""
    try:
        yield
    except (IblgridError, OSError, MemoryError) as error:
        cause = str(error) or "there is not enough memory"
        line = "".join(char if char.isprintable() else repr(char)[1:-1] for char in cause)
        typer.echo(f"error: {line}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept, and the same command resumes.", err=True)
        raise typer.Exit(130) from None
