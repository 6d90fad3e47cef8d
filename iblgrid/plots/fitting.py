"""Figures of models fitted to people."""

import math
from collections.abc import Iterable
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from iblgrid.plots import style
from iblgrid.plots.generic import dots
from iblgrid.plots.style import (
    GREY,
    PAGE_WIDTH,
    PLAYERS,
    Figure,
    band,
    log_scale,
    panel_grid,
    styled,
)

SCORES = {
    "log_likelihood": "Log-likelihood",
    "bic": "BIC",
    "held_out_log_likelihood": "Held-out log-likelihood",
    "evidence": "Log-evidence",
}
VARIANTS = {
    "ibl+habit": ("IBL with habit", style.VERMILION),
    "ibl-softmax": ("Softmax IBL", style.SKY),
    "ibl-softmax+habit": ("Softmax IBL with habit", "#332288"),
    "ibl-td": ("IBL-TD", "#999933"),
}
OTHER_COLOURS = ("#882255", "#44AA99", "#AA4499", "#117733", "#DDCC77")  # of Paul Tol's muted set
MOST_PANELS = 12  # of groups and conditions


def _players(models: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Each model's name in a figure, and its colour. A user's model goes by its own name."""
    known, spare = PLAYERS | VARIANTS, cycle(OTHER_COLOURS)
    names = {model: fill(str(model), 22, max_lines=2, placeholder="...") for model in models}
    return {model: known.get(model) or (name, next(spare)) for model, name in names.items()}


@styled
def comparison(totals: pd.DataFrame, contrasts: pd.DataFrame) -> Figure:
    """Each model's total scores, how far it trails the best, and how common it is."""
    players, pooled = _players(totals["model"]), "evidence" in totals
    models, colours = list(players), [colour for _, colour in players.values()]
    scores = ["evidence" if pooled else "log_likelihood", "bic", "held_out_log_likelihood"]
    best = models[(totals["evidence"] if pooled else -totals["bic"]).argmax()]
    figure = Figure(figsize=(PAGE_WIDTH, 1.9 + 0.5 * len(models)))
    has_rivals = "frequency" in totals and bool(totals["frequency"].notna().any())
    panels = figure.subplots(2, len(scores) + has_rivals, sharey=True)
    sources = ["Pooled fit", "Separate fits", "Separate fits", "Pooled fit"]
    for top, source in zip(panels[0], sources * pooled, strict=False):
        top.set_title(source, size="small")
    for (top, bottom), score in zip(panels.T, scores, strict=False):
        top.scatter(totals[score], range(len(models)), c=colours, s=26, zorder=3)
        top.grid(axis="x", color=style.PALE)
        top.set(xlabel=f"{SCORES[score]},\ntotal" + " (lower is better)" * (score == "bic"))
        top.locator_params(axis="x", nbins=2)
        top.xaxis.set_major_formatter(EngFormatter(sep=""))
        if len(leads := _against(contrasts[contrasts["score"] == score], best)):
            rows = leads["model"].map(models.index)
            dots(bottom, leads, rows, [colours[row] for row in rows])
        bottom.axvline(0, color=players[best][1], linewidth=1)
        bottom.set(xlabel="Advantage\nper person", ylim=(len(models) - 0.4, -0.6))
        bottom.locator_params(axis="x", nbins=3)
        bottom.set_yticks(range(len(models)), [name for name, _ in players.values()])
    shares = {
        "frequency": "Share of people",
        "protected_exceedance": "Protected exceedance\nprobability",
    }
    for axes, (column, name) in zip(panels[:, len(scores) :].ravel(), shares.items(), strict=False):
        axes.barh(range(len(models)), totals[column], height=0.6, color=colours)
        axes.set(xlabel=name, xlim=(0, 1))
    note = f"Below: each model against {players[best][0]}, with 95% t intervals over "
    figure.supxlabel(f"{note}{totals['people'].max()} people. Left of zero is worse.", size="small")
    return figure


def _against(contrasts: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """The other models' advantages over one, whichever way round the table has each pair."""
    swaps = {"model": "baseline", "baseline": "model", "ci_low": "ci_high", "ci_high": "ci_low"}
    reverse = contrasts.rename(columns=swaps)
    reverse[["effect", "ci_low", "ci_high"]] *= -1
    both = pd.concat([contrasts, reverse]).rename(columns={"effect": "mean"})
    return both[both["baseline"] == baseline]


@styled
def learning(
    curves: pd.DataFrame,
    success: str,
    players: str = "Each fitted model plays the task itself",
    blocks: pd.DataFrame | None = None,
    units: str = "people",
) -> Figure:
    """People's learning curves, with those of models that play for themselves.

    Each group and condition has a row, with the curve over trials and any over blocks.
    """
    if curves.empty:
        figure = Figure(figsize=(PAGE_WIDTH, 1))
        note = "The table does not show which option was better. Add a column called correct."
        figure.text(0.5, 0.5, note, ha="center")
        return figure
    tables = {"trial": curves} | ({} if blocks is None else {"block": blocks})
    parts, known = list(_parts(curves).unique())[:MOST_PANELS], _players(curves["player"])
    figure = Figure(figsize=(PAGE_WIDTH, max(3.2, 0.6 + 1.8 * len(parts))))
    panels = figure.subplots(len(parts), len(tables), squeeze=False, sharey=True, sharex="col")
    for column, (along, table) in zip(panels.T, tables.items(), strict=True):
        place, names = pd.factorize(table[along])
        table = table.assign(episode=place if along == "block" else table[along])
        for axes, part in zip(column, parts, strict=True):
            for player, curve in table[_parts(table) == part].groupby("player", sort=False):
                name, colour = known[player]
                look = {"linewidth": 2, "zorder": 3} if player == "people" else {"linewidth": 1.1}
                band(axes, curve.sort_values("episode"), colour, label=name, **look)
                if player == "chance":  # filled, its band would be the same grey as people's
                    axes.collections[-1].set(
                        facecolor="none", edgecolor=colour, alpha=1, linestyle=":", linewidth=0.6
                    )
                    axes.lines[-1].set_linestyle("--")
            axes.set_title(part if along == "trial" else "")
        column[-1].set_xlabel("Block" if along == "block" else "Trial within a problem")
        if along == "block":
            every = slice(None, None, 1 + len(names) // 8)
            column[-1].set_xticks(range(len(names))[every], names[every])
    figure.supylabel(f"{success} (share of trials)", size="medium")
    lines = list(panels[0, 0].lines)
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside right center")
    players += ", with pooled estimates" * ("estimates_from" in curves)
    note = f"{players}. Means with 95% t intervals over up to {curves['n'].max()} {units}."
    hidden = _parts(curves).nunique() > len(parts)
    figure.supxlabel(note + " The table has more groups." * hidden, size="small")
    return figure


def _parts(table: pd.DataFrame) -> pd.Series:
    """Each row's group and condition, in words."""
    keys = [key for key in ("group", "condition") if key in table]
    words = [
        ", ".join(f"{k} {v}" for k, v in zip(keys, row, strict=True))
        for row in table[keys].to_numpy()
    ]
    return pd.Series(words, table.index, object)


@styled
def population(populations: pd.DataFrame, fits: pd.DataFrame | None) -> Figure:
    """For each model and parameter, the people's pooled estimates and their group's median."""
    players, columns = _players(populations["model"]), 4
    split = populations["parameter"].str.partition("[")
    labels = (populations["group"].fillna("") + " " + split[2].str[:-1]).str.strip()
    cells = populations.assign(label=labels).groupby(["model", split[0]], sort=False)
    height = 0.75 + 0.2 * cells.size().max()
    figure = Figure(figsize=(PAGE_WIDTH, 0.4 + height * math.ceil(len(cells) / columns)))
    for axes, ((model, name), own) in zip(
        panel_grid(figure, len(cells), columns), cells, strict=True
    ):
        title, colour = players[model]
        if fits is not None:
            _people(axes, own, fits[fits["model"] == model], colour)
        _medians(axes, own)
        doubt = "" if own["converged"].all() else " (not converged)"
        axes.set_title(f"{title}{doubt}\n{name.replace('_', ' ')}", size="small")
    note = "From the pooled fit. " + ("" if fits is None else "Dots are people. ")
    note += "Black marks the population's median, with its 95% credible interval."
    figure.supxlabel(note, size="small")
    return figure


def _people(axes: Axes, populations: pd.DataFrame, fits: pd.DataFrame, colour: Any) -> None:
    for place, row in enumerate(populations.itertuples()):
        people = fits[fits["group"] == row.group] if "group" in fits else fits
        jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(people))
        axes.scatter(people[row.parameter], place + jitter, color=colour, s=5, alpha=0.6, lw=0)


def _medians(axes: Axes, populations: pd.DataFrame) -> None:
    means, count = populations.rename(columns={"median": "mean"}), len(populations)
    dots(axes, means, pd.Series(range(count)), [style.BLACK] * count)
    low, high = axes.dataLim.intervalx
    if low > 0 and high > 100 * low:
        log_scale(axes, "x")
    else:
        axes.locator_params(axis="x", nbins=4)  # a narrow range has long numbers
    axes.set_yticks(range(count), [label[:20] for label in populations["label"]])
    axes.set_ylim(count - 0.5, -0.5)
    axes.tick_params(labelsize="x-small", left=False)


@styled
def recovery(pairs: pd.DataFrame, quality: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """True against recovered values of each parameter, and the model that BIC picks."""
    columns, players = 5, _players(confusion["true_model"])
    rows = math.ceil(len(quality) / columns)
    figure = Figure(figsize=(PAGE_WIDTH, 2.5 + 1.45 * rows))
    heights = [0.4 + 1.45 * rows, 2.1]
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    panels = panel_grid(above, len(quality), columns) if rows else []
    for axes, row in zip(panels, quality.itertuples(), strict=True):
        some = pairs[(pairs["model"] == row.model) & (pairs["parameter"] == row.parameter)]
        name, colour = players[row.model]
        axes.scatter(some["true"], some["recovered"], color=colour, s=9, linewidth=0)
        low, high = some[["true", "recovered"]].stack().agg(["min", "max"])
        axes.plot([low, high], [low, high], color=GREY, linewidth=0.6, zorder=0)
        if low > 0 and high > 100 * low:
            log_scale(axes, "x", "y")
        title = f"{name}\n{row.parameter.replace('_', ' ')}\nr = {row.rank_correlation:.2f}"
        axes.set_title(title, size="x-small")
        axes.tick_params(labelsize="x-small", length=2)
    above.supxlabel("True value, from the separate fits (r is the rank correlation)", size="medium")
    above.supylabel("Recovered value", size="medium")
    names = {model: name for model, (name, _) in players.items()}
    counts = confusion.set_index("true_model").rename(index=names, columns=names)
    axes = below.subplots()
    shades = sns.light_palette(style.BLUE, as_cmap=True)
    sns.heatmap(counts, annot=True, fmt="d", cbar=False, cmap=shades, ax=axes)
    axes.set(xlabel="Model with the best BIC (simulated people)", ylabel="True model")
    axes.tick_params(rotation=0)
    axes.set_xticklabels([fill(name, 11) for name in counts.columns])
    return figure


@styled
def rates(table: pd.DataFrame) -> Figure:
    """Observed choice rates against those of one model, fitted and cross-validated."""
    figure = Figure(figsize=(PAGE_WIDTH * 0.8, 3.1))
    titles = {"fitted": "a  Fitted", "cross_validated": "b  Cross-validated"}
    for axes, (column, title) in zip(
        figure.subplots(1, 2, sharey=True), titles.items(), strict=True
    ):
        sns.scatterplot(table, x=column, y="rate", color=style.BLUE, s=16, linewidth=0, ax=axes)
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.7, zorder=0)
        deviation = ((table[column] - table["rate"]) ** 2).mean()
        axes.text(0.04, 0.93, f"MSD = {deviation:.4f}, r = {table[column].corr(table['rate']):.2f}")
        axes.set(title=title, xlabel="The model's rate", ylabel="People's rate")
        axes.set(aspect=1, xlim=(0, 1), ylim=(0, 1))
    return figure
