"""Fit IBL and its rivals to 100 people's repeated choices, and IBL to the group's 60 risky rates.

The data are the estimation set of Erev et al. (2010), Journal of Behavioral Decision Making
23:15-47. docs/humans.md describes them. FOLDER holds trials.csv.gz and problems.csv.
"""

from pathlib import Path

import pandas as pd
import typer

import iblgrid
from iblgrid.cli.options import CarryOn, Fresh, plain_errors
from iblgrid.cli.terminal import show_fits
from iblgrid.plots.fitting import rates
from iblgrid.plots.style import save_figure
from iblgrid.study.csvfiles import write_csv

ROOT = Path(__file__).parent.parent
OUT, FIGURES = ROOT / "data/human-choice", ROOT / "figures/human-choice"
COLUMNS = {"participant": "subject", "choice": "risky", "outcome": "payoff"}
STAND_INS = 30


def payoffs(problems: pd.DataFrame) -> pd.DataFrame:
    """A row for each outcome of each option."""
    rows = [
        (row.problem, *payoff)
        for row in problems.itertuples()
        for payoff in [
            ("risky", row.high, row.p_high),
            ("risky", row.low, 1 - row.p_high),
            ("safe", row.medium, 1),
        ]
    ]
    return pd.DataFrame(rows, columns=["problem", "choice", "outcome", "probability"])


def main(folder: Path, fresh: Fresh = False, carry_on: CarryOn = False) -> None:
    with plain_errors():
        folder = folder / "technion" if (folder / "technion").is_dir() else folder
        problems = pd.read_csv(folder / "problems.csv")
        fits = iblgrid.fit(
            folder / "trials.csv.gz",
            OUT,
            columns=COLUMNS,
            recover=STAND_INS,
            figures=FIGURES,
            fresh=fresh,
            carry_on=carry_on,
        )
        typer.echo("Fitting the group's risky rates, which takes about a minute.", err=True)
        observed = problems[["problem"]].assign(choice="risky", rate=problems["risky_rate"])
        group = iblgrid.fit_rates(payoffs(problems), observed)
        scores = {
            "msd": group.deviation(),
            "cross_validated_msd": group.deviation("cross_validated"),
        }
        row = {"model": "ibl"} | scores | group.parameters | {"at_bound": " ".join(group.at_bound)}
        write_csv(pd.DataFrame([row]), OUT / "rate_fit.csv")
        write_csv(group.rates, OUT / "rates.csv")
        save_figure(rates(group.rates), FIGURES / "figure-4-rates.png")
        show_fits(fits, FIGURES)
        typer.echo(
            "Risky rates: " + ", ".join(f"{name} {value:.4f}" for name, value in scores.items())
        )


if __name__ == "__main__":
    typer.run(main)
