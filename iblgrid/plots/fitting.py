"""Figures of models fitted to people."""

import math

import pandas as pd
import seaborn as sns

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
    "bic": "BIC (lower is better)",
    "held_out_log_likelihood": "Held-out log-likelihood",
}


@styled
def comparison(totals: pd.DataFrame, contrasts: pd.DataFrame) -> Figure:
    """Each model's total score, and a person's mean advantage under IBL over each rival."""
    figure = Figure(figsize=(PAGE_WIDTH, 3.9))
    panels, models = figure.subplots(2, len(SCORES), sharey=True), list(totals["model"])
    colours = [PLAYERS[model][1] for model in models]
    for (top, bottom), (score, name) in zip(panels.T, SCORES.items(), strict=True):
        top.scatter(totals[score], range(len(models)), c=colours, s=26, zorder=3)
        top.grid(axis="x", color=style.PALE)
        top.set(xlabel=f"{name}, total")
        top.locator_params(axis="x", nbins=3)
        leads = contrasts[(contrasts["model"] == "ibl") & (contrasts["score"] == score)]
        if len(leads):
            rows = leads["baseline"].map(models.index)
            means = leads.rename(columns={"effect": "mean"})
            dots(bottom, means, rows, [colours[row] for row in rows])
        bottom.axvline(0, color=style.BLUE, linewidth=1)
        bottom.set(xlabel="IBL's advantage a person", ylim=(len(models) - 0.4, -0.6))
        bottom.set_yticks(range(len(models)), [PLAYERS[model][0] for model in models])
    people = totals["people"].max()
    note = f"Below: means with 95% t intervals over {people} people. Right of zero favours IBL."
    figure.supxlabel(note, size="small")
    return figure


@styled
def learning(
    curves: pd.DataFrame, success: str, players: str = "Each fitted model plays the task itself"
) -> Figure:
    """People's learning curve within a problem, with those of models that play for themselves."""
    figure = Figure(figsize=(PAGE_WIDTH, 3.2))
    axes = figure.subplots()
    for player, curve in curves.rename(columns={"trial": "episode"}).groupby("player", sort=False):
        name, colour = PLAYERS[player]
        band(axes, curve, colour, label=name, linewidth=2 if player == "people" else 1.1)
    axes.set(xlabel="Trial within a problem", ylabel=f"{success} (share of trials)")
    figure.legend(handles=list(axes.lines), loc="outside right center")
    figure.supxlabel(
        f"{players}. Means with 95% t intervals, n = {curves['n'].max()}.", size="small"
    )
    return figure


@styled
def recovery(pairs: pd.DataFrame, quality: pd.DataFrame, confusion: pd.DataFrame) -> Figure:
    """True against recovered values of each parameter, and the model that BIC picks."""
    columns = 5
    rows = math.ceil(len(quality) / columns)
    figure = Figure(figsize=(PAGE_WIDTH, 2.5 + 1.35 * rows))
    heights = [0.4 + 1.35 * rows, 2.1]
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
    panels = panel_grid(above, len(quality), columns)
    for axes, row in zip(panels, quality.itertuples(), strict=True):
        some = pairs[(pairs["model"] == row.model) & (pairs["parameter"] == row.parameter)]
        name, colour = PLAYERS[row.model]
        axes.scatter(some["true"], some["recovered"], color=colour, s=9, linewidth=0)
        low, high = some[["true", "recovered"]].stack().agg(["min", "max"])
        axes.plot([low, high], [low, high], color=GREY, linewidth=0.6, zorder=0)
        if low > 0 and high > 100 * low:
            log_scale(axes, "x", "y")
        title = f"{name}, r = {row.rank_correlation:.2f}\n{row.parameter.replace('_', ' ')}"
        axes.set_title(title, size="x-small")
        axes.tick_params(labelsize="x-small", length=2)
    above.supxlabel("True value (r is the rank correlation)", size="medium")
    above.supylabel("Recovered value", size="medium")
    names = {model: name for model, (name, _) in PLAYERS.items()}
    counts = confusion.set_index("true_model").rename(index=names, columns=names)
    axes = below.subplots()
    shades = sns.light_palette(style.BLUE, as_cmap=True)
    sns.heatmap(counts, annot=True, fmt="d", cbar=False, cmap=shades, ax=axes)
    axes.set(xlabel="Model with the best BIC (simulated people)", ylabel="True model")
    axes.tick_params(rotation=0)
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
