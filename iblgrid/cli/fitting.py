"""The command that fits models to people."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from iblgrid.cli import options
from iblgrid.cli.options import last_of, plain_errors, whole_number


def fit(
    trials: Annotated[Path, Argument(metavar="TRIALS.csv", help="A row for each choice or move.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the results go.")] = Path("results/fit"),
    column: Annotated[
        list[str] | None,
        Option(metavar="OURS=YOURS", help="A column's name in your table. May be repeated."),
    ] = None,
    maps: Annotated[
        Path | None, Option(metavar="DIR", help="For moves in mazes: a PROBLEM.txt each.")
    ] = None,
    max_steps: Annotated[
        int | None, Option(metavar="N", help="Moves that a model gets in a maze.")
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="ibl, q, habit or q+habit. Default: all.")
    ] = None,
    recover: Annotated[
        int, Option(metavar="N", help="Test recovery with stand-ins for N people.")
    ] = 0,
    draws: Annotated[int, Option(metavar="N", help="Noise draws in IBL's likelihood.")] = 64,
    seed: Annotated[int, Option(metavar="N", help="Of the simulations.")] = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    no_figures: options.NoFigures = False,
    figures: options.FigureFolder = None,
    format: options.Format = "png",
    fresh: options.Fresh = False,
    carry_on: options.CarryOn = False,
) -> None:
    """Fit IBL and its rivals to each participant, and compare them."""
    with plain_errors():
        from iblgrid.cli.terminal import show_fits
        from iblgrid.fitting import fits
        from iblgrid.fitting.models import MODELS

        drawn = not no_figures and (figures or True)
        results = fits.fit(
            trials,
            out,
            columns=last_of("--column", column),
            maps=maps,
            max_steps=max_steps,
            models=model or MODELS,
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
