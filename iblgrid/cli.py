"""The command line. It imports the rest only once a command runs, so that --help is instant."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from iblgrid.errors import IblgridError

if TYPE_CHECKING:
    from iblgrid.study.design import Design

app = typer.Typer(
    help="Instance-based learning and DQN teams in gridworlds.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

NoFigures = Annotated[bool, Option("--no-figures", help="Write the tables only.")]
FigureFolder = Annotated[
    Path | None, Option("--figures", metavar="DIR", help="Put figures here, not with the tables.")
]
Format = Annotated[str, Option("--format", metavar="png|pdf|svg", help="The figures' format.")]


@dataclass(frozen=True)
class Script:
    """What a study script supplies in place of the command line's defaults."""

    design: "Design"
    out: Path
    figures: Path


@app.command()
def run(
    context: typer.Context,
    study: Annotated[str, Argument(help="A built-in study: specialization or four-rooms.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: results/STUDY.")] = None,
    seed: Annotated[str | None, Option(metavar="N", help="Default: 0.")] = None,
    episodes: Annotated[str | None, Option(metavar="N", help="Episodes in a run.")] = None,
    maps: Annotated[str | None, Option(metavar="N", help="Maps for each condition.")] = None,
    replicates: Annotated[str | None, Option(metavar="N", help="Runs on each map.")] = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Default: all cores.")] = None,
    only: Annotated[
        list[str] | None, Option(metavar="FACTOR=LEVEL", help="Keep this level. May be repeated.")
    ] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="May be repeated.")
    ] = None,
    engine: Annotated[
        str | None, Option(metavar="compiled|reference", help="Default: compiled.")
    ] = None,
    no_figures: NoFigures = False,
    figures: FigureFolder = None,
    format: Format = "png",
    fresh: Annotated[bool, Option("--fresh", help="Discard the results in DIR first.")] = False,
    carry_on: Annotated[
        bool, Option("--carry-on", help="Keep runs made by another version of the source.")
    ] = False,
) -> None:
    """Run a study, or resume it, and write its tables and figures."""
    with plain_errors():
        from iblgrid import api
        from iblgrid.terminal import show_results

        script: Script | None = context.obj
        design = script.design if script else api.design(study)
        if script and out is None:
            out, figures = script.out, figures or script.figures
        fields = {"seed": seed, "maps": maps, "replicates": replicates, "engine": engine}
        design = design.replace(**{k: v for k, v in fields.items() if v is not None})
        changes = {key: values[-1] for key, values in _pairs("--set", settings).items()}
        design = design.set(**changes | ({} if episodes is None else {"episodes": episodes}))
        design = design.only(**{k: list(v) for k, v in _pairs("--only", only).items()})
        drawn = not no_figures and (figures or True)
        results = api.run(
            design, out, figures=drawn, format=format, jobs=jobs, fresh=fresh, carry_on=carry_on
        )
        show_results(results, drawn)


@app.command()
def report(
    folder: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    no_figures: NoFigures = False,
    figures: FigureFolder = None,
    format: Format = "png",
) -> None:
    """Write the tables, claims and figures again from stored runs, with no simulation."""
    with plain_errors():
        from iblgrid import api
        from iblgrid.terminal import show_results

        drawn = not no_figures and (figures or True)
        show_results(api.report(folder, figures=drawn, format=format), drawn)


def main(design: "Design", out: Path, figures: Path) -> None:
    """Run a design from a script, which then takes every option of `iblgrid run`."""
    app(["run", design.name, *sys.argv[1:]], prog_name="iblgrid", obj=Script(design, out, figures))


def _pairs(option: str, texts: list[str] | None) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise IblgridError(f"{option} takes NAME=VALUE, not {text!r}")
        pairs.setdefault(key, []).append(value)
    return pairs


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with one line, not a traceback, when the cause is the user's to put right."""
    try:
        yield
    except (IblgridError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished runs are kept, and the same command resumes.", err=True)
        raise typer.Exit(130) from None
