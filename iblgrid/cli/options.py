"""What the commands share: options, and how an error ends one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperOption

from iblgrid.errors import IblgridError
lazy from iblgrid.declared import require_distinct_names
lazy from iblgrid.usercode import run_files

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
    list[Path] | None,
    Option(metavar="FILE.py", help="A Python file of your own models and worlds. May be repeated."),
]
Fresh = Annotated[bool, Option("--fresh", help="Discard the folder's results, and start again.")]
CarryOn = Annotated[
    bool,
    Option(
        "--carry-on", help="Keep stored results even though today's code might not reproduce them."
    ),
]


class Command(TyperCommand):
    """Refuses a second value for an option that takes one, where Typer would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        with plain_errors():
            for option in given:
                takes_one = isinstance(option, TyperOption) and not option.multiple
                if takes_one and given.count(option) > 1:
                    raise IblgridError(f"{option.opts[0]} is given twice; keep one")
        return super().parse_args(ctx, args)


def script_folders(root: Path, study: str, out: Path | None) -> tuple[Path, Path]:
    """Where a script's tables and figures go."""
    return (out, out / "figures") if out else (root / "data" / study, root / "figures" / study)


def define(models: list[Path] | None) -> dict[Path, dict[str, Any]]:
    """Run the files of `--models`, and give each one's names. Their classes are then known."""
    files = run_files(*models) if models else {}
    require_distinct_names(files)
    return files


def pairs(option: str, texts: list[str] | None) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise IblgridError(f"{option} takes NAME=VALUE, not {text!r}")
        values.setdefault(key, []).append(value)
    return values


def one_each(option: str, texts: list[str] | None) -> dict[str, str]:
    given = pairs(option, texts)
    for key, values in given.items():
        if len(set(values)) > 1:
            raise IblgridError(f"{key} is given as {' and as '.join(values)}; keep one")
    return {key: values[0] for key, values in given.items()}


def refuse(given: Mapping[str, object], reason: str) -> None:
    """Refuse any of these options that has a value."""
    for option, value in given.items():
        if value is not None:
            raise IblgridError(f"{option} would have no effect {reason}")


def figures_wanted(no_figures: bool, folder: Path | None) -> bool | Path:
    """The two options about figures, as the one argument that `run`, `report` and `fit` take."""
    if no_figures:
        refuse({"--figures": folder}, "with --no-figures")
    return not no_figures and (folder or True)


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
