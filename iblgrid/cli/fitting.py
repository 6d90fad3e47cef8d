"""The command that fits models to people."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from iblgrid.cli import options
from iblgrid.cli.options import one_each, pairs, plain_errors, whole_number
lazy from iblgrid.cli.terminal import show_fits
lazy from iblgrid.fitting import fits
lazy from iblgrid.fitting.contest import named_models

Texts = list[str] | None


def _each(metavar: str, meaning: str) -> Any:
    return Option(metavar=metavar, help=f"{meaning} May be repeated.")


def fit(
    trials: Annotated[
        Path,
        Argument(
            metavar="TRIALS", help="A table with a row per choice, or a folder of such tables."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("results/fit"),
    column: Annotated[
        Texts, _each("OURS=YOURS", "Say what your table calls a column, as in choice=response.")
    ] = None,
    option: Annotated[Texts, _each("LABEL", "An option that was on offer on every trial.")] = None,
    missing: Annotated[
        Texts,
        _each(
            "MARK", "A code for a missing value, such as -99. COLUMN= says that a column has none."
        ),
    ] = None,
    where: Annotated[
        Texts, _each("COLUMN=VALUE", "Keep only the rows that have this value.")
    ] = None,
    attribute: Annotated[Texts, _each("COLUMN", "A column to use for partial matching.")] = None,
    maps: Annotated[
        Path | None,
        Option(metavar="DIR", help="For moves in mazes, a folder with a map PROBLEM.txt per maze."),
    ] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="The most moves that a model may make in a maze.")
    ] = None,
    model: Annotated[Texts, _each("NAME", "A model to fit in place of the usual ones.")] = None,
    models: Annotated[
        list[Path] | None, _each("FILE.py", "Also fit the models in this file.")
    ] = None,
    fix: Annotated[Texts, _each("NAME=VALUE", "Hold a parameter at a value.")] = None,
    bounds: Annotated[
        Texts, _each("NAME=LOW:HIGH", "Search for a parameter within these bounds.")
    ] = None,
    differ: Annotated[Texts, _each("NAME", "Let a parameter differ by condition.")] = None,
    pool: Annotated[
        bool,
        Option(
            "--pool", help="Fit hierarchically: a population and each person in it, with intervals."
        ),
    ] = False,
    recover: Annotated[
        int,
        Option(
            metavar="N", help="Test parameter and model recovery by simulating N of the people."
        ),
    ] = 0,
    draws: Annotated[
        int, Option(metavar="N", help="The number of noise samples behind IBL's probabilities.")
    ] = 64,
    seed: Annotated[
        int, Option(metavar="N", help="The seed of the simulations and of pooling.")
    ] = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_figures: options.NoFigures = False,
    figures: options.FigureFolder = None,
    format: options.Format = "png",
    fresh: options.Fresh = False,
    carry_on: options.CarryOn = False,
) -> None:
    """Fit IBL and other models to each person's choices, and compare the models."""
    with plain_errors():
        drawn = options.figures_wanted(no_figures, figures)
        results = fits.fit(
            trials,
            out,
            columns=one_each("--column", column),
            options=option or (),
            missing=missing or (),
            where=pairs("--where", where),
            attributes=attribute or (),
            maps=maps,
            max_steps=max_steps,
            models=named_models(model or [], options.define(models)),
            fixed=one_each("--fix", fix),
            bounds=one_each("--bounds", bounds),
            differ=differ or (),
            pool=pool,
            recover=recover,
            draws=draws,
            seed=seed,
            figures=drawn,
            format=format,
            jobs=None if jobs is None else whole_number("jobs", jobs),
            scheduler=scheduler,
            fresh=fresh,
            carry_on=carry_on,
        )
        show_fits(results, drawn)
