"""The closing tables of a command: results, verdicts, and where the files are."""

import math
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from iblgrid.replications import study_named
from iblgrid.study.results import Results

COLOURS = {"supported": "green", "unclear": "yellow", "contradicted": "red", "not run": "dim"}
LOG_WIDTH = 120


def show_results(results: Results, figures: bool | Path) -> None:
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    console.print(_summary(results))
    if results.has("claims"):
        console.print(_claims(results.claims))
    if results.unfinished:
        console.print(f"These results are provisional ({results.unfinished}).", style="yellow")
    tables = ", ".join(sorted(path.name for path in results.folder.glob("*.csv")))
    console.print(f"Tables:  {results.folder} ({tables})", soft_wrap=True)
    if figures:
        folder = results.folder / "figures" if figures is True else figures
        console.print(f"Figures: {folder}", soft_wrap=True)


def _summary(results: Results) -> Table:
    summary, factors = results.summary, results.factors
    metrics = [m for m in study_named(results.design.name).headline if m in set(summary["metric"])]
    title = "Means ± 95% interval" if summary["n"].max() > 1 else "Single runs, so no intervals"
    table = Table(*factors, title=title, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for metric in metrics:
        table.add_column(metric.replace("_", " "), justify="right")
    for levels, rows in summary.groupby(factors, sort=False, dropna=False):
        cells = {row.metric: _estimate(row.mean, row.ci_high) for row in rows.itertuples()}
        table.add_row(*map(str, levels), *(cells.get(metric, "") for metric in metrics))
    return table


def _claims(claims: pd.DataFrame) -> Table:
    table = Table("", "claim", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("effect", justify="right", no_wrap=True)
    table.add_column("verdict", no_wrap=True)
    for row in claims.itertuples():
        verdict = Text(row.verdict, COLOURS[row.verdict])
        table.add_row(row.claim, row.statement, _estimate(row.effect, row.ci_high), verdict)
    return table


def _estimate(mean: float, high: float) -> str:
    if math.isnan(mean):
        return ""
    decimals = 2 if abs(mean) < 10 else 1 if abs(mean) < 100 else 0
    return f"{mean:.{decimals}f}" + ("" if math.isnan(high) else f" ± {high - mean:.{decimals}f}")
