"""The commands that start, run and report a study."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from iblgrid.cli import options
from iblgrid.cli.options import one_each, pairs, plain_errors, whole_number
from iblgrid.errors import IblgridError
lazy from iblgrid import api
lazy from iblgrid.cli.terminal import show_fits, show_plan, show_results
lazy from iblgrid.fitting.fits import Fits
lazy from iblgrid.jobs.folder import holds
lazy from iblgrid.replications import STUDIES
lazy from iblgrid.study.design import Design
lazy from iblgrid.study.designfile import with_models
lazy from iblgrid.study.template import STARTER, template

STUDY = "A design's TOML file, or specialization, four-rooms, ibl-vs-dqn or sensitivity."


# What a study script supplies: its design, and the usual folders for its tables and figures.
type Script = tuple[Design, Path, Path]


def run(
    context: typer.Context,
    study: Annotated[str, Argument(metavar="STUDY", help=STUDY)],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The results folder. Default: results/STUDY.")
    ] = None,
    seed: Annotated[
        str | None, Option(metavar="N", help="The seed of all random draws. Default: 0.")
    ] = None,
    episodes: Annotated[str | None, Option(metavar="N", help="Episodes per run.")] = None,
    maps: Annotated[str | None, Option(metavar="N", help="Maps per condition.")] = None,
    replicates: Annotated[
        str | None, Option(metavar="N", help="Runs per condition and map.")
    ] = None,
    jobs: options.Jobs = None,
    only: options.Only = None,
    settings: options.Changes = None,
    engine: Annotated[
        str | None,
        Option(
            metavar="compiled|reference",
            help="The fast engine (the default), or the same models on PyIBL and PyTorch.",
        ),
    ] = None,
    models: options.Models = None,
    scheduler: options.Scheduler = None,
    save_teams: Annotated[
        bool, Option("--save-teams", help="Save each run's trained team in DIR/teams.")
    ] = False,
    no_figures: options.NoFigures = False,
    figures: options.FigureFolder = None,
    format: options.Format = "png",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only check the design, and estimate how long it will take.")
    ] = False,
    fresh: options.Fresh = False,
    carry_on: options.CarryOn = False,
) -> None:
    """Run a study, or resume it, and write its tables and figures."""
    with plain_errors():
        script: Script | None = context.obj
        design = script[0] if script else api.design(study)
        drawn = options.figures_wanted(no_figures, figures)
        if script and out is None:
            out, drawn = script[1], script[2] if drawn is True else drawn
        fields = {"seed": seed, "maps": maps, "replicates": replicates, "engine": engine}
        design = design.replace(**{k: v for k, v in fields.items() if v is not None})
        length = [] if episodes is None else [f"episodes={episodes}"]
        design = design.set(**one_each("--set", [*(settings or []), *length]))
        design = design.only(**pairs("--only", only))
        design = with_models(design, options.define(models)) if models else design
        workers = None if jobs is None else whole_number("jobs", jobs)
        if dry_run:
            show_plan(design, workers)
            return
        results = api.run(
            design,
            out,
            figures=drawn,
            format=format,
            jobs=workers,
            scheduler=scheduler,
            save_teams=save_teams,
            fresh=fresh,
            carry_on=carry_on,
        )
        show_results(results, drawn)


def report(
    folder: options.Folder,
    no_figures: options.NoFigures = False,
    figures: options.FigureFolder = None,
    format: options.Format = "png",
    models: options.Models = None,
) -> None:
    """Write a results folder's tables and figures again, without simulating."""
    with plain_errors():
        options.define(models)
        drawn = options.figures_wanted(no_figures, figures)
        if holds(folder, "fit"):
            Fits(folder).draw(drawn, format)
            show_fits(Fits(folder), drawn)
        else:
            show_results(api.report(folder, figures=drawn, format=format), drawn)


def init(
    study: Annotated[
        str, Argument(metavar="STUDY", help="A new name, or a built-in study to copy.")
    ],
) -> None:
    """Write a commented design, STUDY.toml, to start from."""
    with plain_errors():
        path = Path(study if study.lower().endswith(".toml") else f"{study}.toml")
        design = (
            STUDIES[path.stem].design if path.stem in STUDIES else STARTER.replace(name=path.stem)
        )
        if path.exists():
            raise IblgridError(f"{path} exists already, and is left as it is")
        path.write_text(template(design), encoding="utf-8")
        typer.echo(f"Wrote {path}. Edit it, then: iblgrid run {path}")
