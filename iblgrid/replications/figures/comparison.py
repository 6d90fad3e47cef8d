"""Figures of the comparison between IBL and DQN."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from iblgrid.plots import style
from iblgrid.plots.generic import dots, labels
from iblgrid.plots.style import (
    GREY,
    PAGE_WIDTH,
    PLAYERS,
    Figure,
    band,
    interval_note,
    log_scale,
    panel_grid,
    styled,
)

SETTINGS = {
    "targets": "Target world",
    "rooms, static": "Rooms, static",
    "rooms, dynamic": "Rooms, dynamic",
}
OTHER_LENGTHS = {
    "long": "Target world, long",
    "short, static": "Rooms, static, short",
    "short, dynamic": "Rooms, dynamic, short",
}
LEARNERS = {
    "ibl": PLAYERS["ibl"],
    "ibl-generalising": ("IBL, generalising", style.ORANGE),
    "ibl-untuned": PLAYERS["ibl-untuned"],
    "ibl-view": PLAYERS["ibl-view"],
    "ibl-view-generalising": ("IBL, DQN's view, generalising", "#882255"),
    **{name: PLAYERS[name] for name in ("dqn", "q", "random", "planner")},
}
OUTCOMES = {
    "final": "Final coordination, or tasks",
    "episodes_to_half": "Episodes to half the planner",
    "wall_collisions": "Wall collisions",
    "agent_collisions": "Agent collisions",
    "division_of_labour": "Division of labour",
    "microseconds_a_decision": "µs per decision",
}
UNITS = "95% t intervals over maps or, in the rooms, replicates"


def _draw_learners(axes: Axes, curves: pd.DataFrame) -> None:
    for learner, (name, colour) in LEARNERS.items():
        curve = curves[curves["learner"] == learner]
        if learner == "planner" and len(curve):  # it does not learn
            axes.axhline(
                curve["mean"].mean(), color=colour, linestyle="--", linewidth=1, label=name
            )
        elif len(curve):
            # A bin is named by its first episode, but its mean belongs in its middle.
            middle = curve["episode"] + np.nan_to_num(curve["episode"].diff().min()) / 2
            band(axes, curve.assign(episode=middle), colour, label=name, linewidth=1)


def _legend(figure: Figure, title: str) -> None:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    places = {name: place for place, (name, _) in enumerate(LEARNERS.values())}
    names = sorted(lines, key=lambda name: places.get(name, len(places)))
    handles = [lines[name] for name in names if not name.startswith("_")]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, title=title)


def _panels(curves: pd.DataFrame, titles: Mapping[str, str]) -> tuple[Figure, dict[str, Axes]]:
    """A panel of scores for each of these settings that was played."""
    settings = [setting for setting in titles if setting in set(curves["setting"])]
    figure = Figure(figsize=(PAGE_WIDTH, 3.4))
    panels = dict(zip(settings, panel_grid(figure, len(settings), len(settings)), strict=True))
    for letter, (setting, axes) in zip("abc", panels.items(), strict=False):
        axes.set(title=f"{letter}  {titles[setting]}", xlabel="Episode")
        if setting in ("targets", "long"):
            axes.set(ylabel="Coordination", ylim=(0, 1.03))
        else:
            axes.set_ylabel("Tasks per episode")
    return figure, panels


@styled
def learning(curves: pd.DataFrame, thesis: Mapping[str, float]) -> Figure:
    """Each learner's score over episodes, in each setting."""
    figure, panels = _panels(curves, SETTINGS)
    for setting, axes in panels.items():
        _draw_learners(axes, curves[curves["setting"] == setting])
        if (spawn := setting.removeprefix("rooms, ")) in thesis:
            dotted: Any = {"color": style.VERMILION, "linestyle": ":", "linewidth": 1}
            axes.axhline(thesis[spawn], label="The thesis's DQN, at its end", **dotted)
        axes.set_ylim(bottom=0)
    _legend(figure, f"Means with {UNITS}")
    return figure


@styled
def other_lengths(curves: pd.DataFrame) -> Figure:
    """The long condition of the target world, and the short contest on the DQN's view."""
    figure, panels = _panels(curves, OTHER_LENGTHS)
    for setting, axes in panels.items():
        _draw_learners(axes, curves[curves["setting"] == setting])
        axes.set_ylim(bottom=0)
    _legend(figure, f"Means with {UNITS}")
    return figure


@styled
def against_time(curves: pd.DataFrame, cost: pd.DataFrame) -> Figure:
    """Each learner's score against the processor time that it has taken."""
    figure, panels = _panels(curves, SETTINGS)
    seconds = cost[cost["metric"] == "seconds"].set_index(["setting", "learner"])["mean"]
    curves = curves[curves["setting"].isin(list(panels))]
    for (setting, learner), curve in curves.groupby(["setting", "learner"]):
        if learner not in ("random", "planner"):
            (name, colour), bins = LEARNERS[learner], len(curve)
            spent = seconds[setting, learner] * np.arange(1, bins + 1) / bins
            line: Any = {"color": colour, "linewidth": 1, "marker": "o", "markersize": 4}
            panels[setting].plot(spent, curve["mean"], label=name, markevery=[-1], **line)
    for axes in panels.values():
        log_scale(axes, "x")
        axes.set(xlabel="Processor seconds per run", ylim=(0, axes.get_ylim()[1]))
        axes.xaxis.set_major_locator(LogLocator(numticks=5))
    _legend(figure, "A dot is a whole run. The line spreads its time evenly over its episodes.")
    return figure


@styled
def outcomes(overview: pd.DataFrame, cost: pd.DataFrame) -> Figure:
    """Where each learner ends, how it gets there, and what it costs."""
    table = pd.concat([overview, cost]).replace(
        {"metric": {"final_coordination": "final", "tasks": "final"}}
    )
    learners = [learner for learner in LEARNERS if learner in set(overview["learner"])]
    settings = [setting for setting in SETTINGS if setting in set(overview["setting"])]
    table = table[table["learner"].isin(learners)]
    figure = Figure(figsize=(PAGE_WIDTH, 0.6 + len(OUTCOMES) * (0.5 + 0.125 * len(learners))))
    panels = figure.subplots(len(OUTCOMES), len(settings), sharey=True, squeeze=False)
    for row, (metric, label) in zip(panels, OUTCOMES.items(), strict=True):
        for axes, setting in zip(row, settings, strict=True):
            means = table[(table["setting"] == setting) & (table["metric"] == metric)]
            if len(means):
                colours = [LEARNERS[learner][1] for learner in means["learner"]]
                most = 1 if metric == "division_of_labour" else None
                most = 1 if (setting, metric) == ("targets", "final") else most
                means = means.assign(**means[["ci_low", "ci_high"]].clip(0, most))
                dots(axes, means, means["learner"].map(learners.index), colours)
            final = "Final coordination" if setting == "targets" else "Final tasks per episode"
            axes.set(xlabel=final if metric == "final" else label, ylim=(len(learners) - 0.4, -0.6))
            if metric.startswith("micro"):
                log_scale(axes, "x")
            axes.set_yticks(
                range(len(learners)), [LEARNERS[name][0] for name in learners], size="small"
            )
    for axes, setting in zip(panels[0], settings, strict=True):
        axes.set_title(SETTINGS[setting])
    figure.supxlabel(
        f"Means with {UNITS}. A run that never reaches half counts its length.", size="small"
    )
    return figure


@styled
def conditions(curves: pd.DataFrame) -> Figure:
    """Coordination over episodes in each condition of the target world."""
    curves = curves[curves["metric"] == "coordination"]
    cells = list(curves.groupby(labels(curves, ["rewards", "spawn", "fov"]), sort=False))
    columns = min(4, len(cells))
    rows = -(-len(cells) // columns)
    figure = Figure(figsize=(PAGE_WIDTH, 1.2 + 1.6 * rows))
    panels = panel_grid(figure, len(cells), columns, sharex=True, sharey=True)
    for axes, (name, some) in zip(panels, cells, strict=True):
        _draw_learners(axes, some)
        axes.set_title(name.replace("rewards ", "").replace("spawn ", ""), size="small")
        axes.set(xlabel="Episode", ylabel="Coordination", ylim=(0, 1.03))
        axes.label_outer()
    _legend(figure, interval_note(curves).capitalize())
    return figure


@styled
def probes(overview: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    """Teams with 0 to 4 IBL seats, and teams in which a novice replaces an agent halfway."""
    overview, curves = (table[table["setting"] == "probes"] for table in (overview, curves))
    figure = Figure(figsize=(PAGE_WIDTH, 3.2))
    mixed, novice = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    seats = {"dqn": 0, "1-ibl-3-dqn": 1, "2-ibl-2-dqn": 2, "3-ibl-1-dqn": 3, "ibl": 4}
    teams = overview.assign(seats=overview["learner"].map(seats)).dropna(subset="seats")
    teams = teams.sort_values("seats")
    spans = {
        "coordination": ("All episodes", GREY, -0.06),
        "final_coordination": ("Last tenth", style.BLACK, 0.06),
    }
    for metric, (label, colour, shift) in spans.items():
        means = teams[teams["metric"] == metric]
        mixed.vlines(means["seats"] + shift, means["ci_low"], means["ci_high"], color=colour)
        mixed.plot(
            means["seats"] + shift, means["mean"], "o-", color=colour, label=label, markersize=4
        )
    mixed.set(title="a  Mixed teams", xlabel="IBL seats (the rest are DQN)", xticks=range(5))
    mixed.set(ylabel="Coordination", ylim=(0, 1.03))
    for kind in ("ibl", "dqn"):
        name, colour = PLAYERS[kind]
        if len(curve := curves[curves["learner"] == f"{kind}+novice"]):
            band(novice, curve, colour, label=f"{name}, with a novice")
        intact = curves[curves["learner"] == kind]
        novice.plot(intact["episode"], intact["mean"], ":", color=colour, label=f"{name}, intact")
    novice.set(title="b  One agent replaced halfway", xlabel="Episode")
    for axes in (mixed, novice):
        axes.legend(loc="lower right")
    figure.supxlabel(
        f"Uniform rewards, distinct spawns, FoV 1 and 3: {interval_note(overview)}.", size="small"
    )
    return figure


@styled
def search(candidates: pd.DataFrame) -> Figure:
    """The best score so far against the candidates tried, in each world."""
    titles = {"targets": "Target world", "rooms": "Rooms", "short": "Rooms, short"}
    figure, panels = _panels(candidates.rename(columns={"world": "setting"}), titles)
    for (world, learner), own in candidates.groupby(["world", "learner"]):
        (name, colour), axes = LEARNERS[learner], panels[world]
        axes.step(own["candidate"], own["best_so_far"], where="post", color=colour, label=name)
        whole = own[own["stage"] == own["stage"].max()]
        axes.scatter(whole["candidate"], whole["score"], color=colour, s=9, linewidth=0)
    for axes in panels.values():
        axes.set(xlabel="Candidates tried", ylim=(0, 1.04 * axes.get_ylim()[1]))
    _legend(figure, "Lines: the best so far. Dots: the candidates that were not stopped early.")
    return figure
