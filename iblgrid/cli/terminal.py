"""What a command prints: results, verdicts and where the files are, or the plan of a dry run."""

import math
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from iblgrid.jobs.workers import job_count
from iblgrid.replications import study_for
from iblgrid.results import Results
from iblgrid.study.design import Design
from iblgrid.study.estimate import estimate_seconds
from iblgrid.study.figures import figure_folder
from iblgrid.study.manifest import Manifest
lazy from iblgrid.fitting.fits import Fits

COLOURS = {"supported": "green", "unclear": "yellow", "contradicted": "red", "not run": "dim"}
LOG_WIDTH = 160
MOST_ROWS = 48


def console() -> Console:
    out = Console(markup=False, highlight=False, emoji=False)
    if not out.is_terminal:
        out.width = LOG_WIDTH
    return out


def show_results(results: Results, figures: bool | Path) -> None:
    out, study = console(), study_for(results.design)
    closing = results.table(study.closing)
    out.print(
        _means(closing, study.shown(closing["metric"].unique()))
        if "metric" in closing
        else plain_table(closing)
    )
    if results.has("claims") and results.claims["claim"].is_unique:
        out.print(_claims(results.claims))
    if results.unfinished:
        out.print(f"These results are provisional ({results.unfinished}).", style="yellow")
    show_files(results.folder, figures)


def show_fits(fits: Fits, figures: bool | Path) -> None:
    table = fits.comparison.dropna(axis="columns", how="all")
    title = f"Totals over {table['people'][0]:,} people and {table['decisions'][0]:,} decisions"
    title += f", each among up to {fits.setup.options} options"
    scores = ["model", "log_likelihood", "bic", "held_out_log_likelihood", "best_by_bic"]
    doubts = ["not_converged", "on_a_bound"]
    if fits.setup.pooled:
        separate = table.filter([*scores, *(f"separate_{name}" for name in doubts)])
        separate.columns = separate.columns.str.removeprefix("separate_")
        console().print(title)
        console().print(plain_table(separate, "From the separate fits"))
        scores, title = ["model", "evidence"], "From the pooled fit"
    console().print(plain_table(table.filter([*scores, "protected_exceedance", *doubts]), title))
    if counts := [f"{name}: {count:,}" for name, count in fits.setup.counts.items() if count]:
        console().print(f"The table has {'; '.join(counts)}")
    if fits.setup.pooled and len(loose := fits.table("population").query("not converged")):
        console().print(
            f"Pooled fits that have not converged: {', '.join(loose['model'].unique())}",
            markup=False,
        )
    if fits.setup.recovered:
        loose = fits.table("parameter_recovery").query("not pinned_down")
        names = ", ".join(loose["model"] + " " + loose["parameter"]) or "none"
        console().print(f"Parameters that these trials do not pin down: {names}")
    show_files(fits.folder, figures)


def show_files(folder: Path, figures: bool | Path) -> None:
    tables = ", ".join(sorted(path.name for path in folder.glob("*.csv")))
    console().print(f"Tables:  {folder} ({tables})", soft_wrap=True)
    if figures:
        console().print(f"Figures: {figure_folder(figures, folder)}", soft_wrap=True)


def show_plan(design: Design, jobs: int | None) -> None:
    manifest, jobs = Manifest.of(design), job_count(jobs)
    rows = [
        {factor: str(condition.levels.get(factor, "")) for factor in design.columns}
        | {
            "seats": " ".join(seat.name for seat in condition.seats),
            "episodes each": condition.world.length,
        }
        | {"runs": len(condition.maps) * condition.replicates}
        for condition in manifest.conditions
    ]
    console().print(plain_table(pd.DataFrame(rows)))
    console().print(
        f"{len(rows):,} conditions, {len(manifest.simulations()):,} runs. Timing a few..."
    )
    time = _duration(estimate_seconds(manifest, jobs))
    console().print(f"Estimated time: about {time} on {jobs} cores. Nothing was written.")


def _duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def _table(columns: Iterable[str], rows: list[list[str]], title: str | None = None) -> Table:
    more = f"and {len(rows) - MOST_ROWS:,} more rows" if len(rows) > MOST_ROWS else None
    table = Table(
        title=title, caption=more, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False
    )
    for column in columns:
        table.add_column(column.replace("_", " "), overflow="fold")
    for row in rows[:MOST_ROWS]:
        table.add_row(*row)
    return table


def plain_table(frame: pd.DataFrame, title: str | None = None) -> Table:
    rows = [list(map(_cell, row)) for row in frame.itertuples(index=False)]
    return _table(frame.columns, rows, title)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _means(summary: pd.DataFrame, metrics: list[str]) -> Table:
    factors = list(summary.columns[: summary.columns.get_loc("metric")])
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for *levels, metric, mean, high in summary[[*factors, "metric", "mean", "ci_high"]].to_numpy():
        rows.setdefault(tuple(map(_cell, levels)), {})[metric] = _estimate(mean, high)
    title = "Means ± 95% interval" if summary["n"].max() > 1 else "Single runs, so no intervals"
    lines = [
        [*levels, *(cells.get(metric, "") for metric in metrics)] for levels, cells in rows.items()
    ]
    return _table([*factors, *metrics], lines, title)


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
