"""Figures of the four rooms: spawn areas, training curves, and where each agent works."""

import math

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.patches import Patch

from iblgrid.plots import style
from iblgrid.plots.maps import WALL_COLOUR, draw_floor, fill_cells, label_cell
from iblgrid.plots.style import GREY, PAGE_WIDTH, Figure, band, panel_grid, styled
from iblgrid.replications.four_rooms_claims import STATIC
from iblgrid.worlds.maps import NOWHERE, Map
from iblgrid.worlds.rooms import ROOM_COLOUR

VIEW_COLOURS = {"local": style.BLUE, "relative": style.VERMILION, "merged": style.GREEN}
READINGS = {
    "default": ("The default reading", style.BLACK),
    "collision-cost": ("A collision costs 1", style.ORANGE),
    "same-room": ("A new task stays in its room", style.PURPLE),
}
SMOOTHED = 50  # a moving mean spans one part in this many of a run
PANELS = {
    "tasks": "a  Tasks",
    "wall_collisions": "b  Wall collisions",
    "agent_collisions": "c  Agent collisions",
}


@styled
def spawn_areas(layout: Map) -> Figure:
    """Where tasks appear, and where agents start with static and with dynamic spawns."""
    figure = Figure(figsize=(PAGE_WIDTH, 2.6))
    panels = figure.subplots(1, 2)
    areas = {"a  Static spawns": layout.spawns, "b  Dynamic spawns": layout.spawn_area}
    for axes, (title, cells) in zip(panels, areas.items(), strict=True):
        draw_floor(axes, layout.walls)
        fill_cells(axes, np.flatnonzero(layout.place != NOWHERE), layout.width, ROOM_COLOUR)
        fill_cells(axes, cells, layout.width, style.VERMILION)
        axes.set_title(title)
    for agent, cell in enumerate(layout.spawns):
        label_cell(panels[0], cell % layout.width, cell // layout.width, agent, "white", size=5.5)
    legend = {"Tasks appear": ROOM_COLOUR, "Agents start": style.VERMILION, "Wall": WALL_COLOUR}
    handles = [Patch(color=colour, label=label) for label, colour in legend.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3)
    return figure


def _smoothed(curves: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    window = max(1, curves["episode"].nunique() // SMOOTHED)
    by_curve = curves.groupby(by, sort=False)[["mean", "sd"]]
    return by_curve.transform(lambda own: own.rolling(window, min_periods=1).mean())


@styled
def training(curves: pd.DataFrame, title: str, switch: int | None) -> Figure:
    """The team's tasks and collisions per episode, with the spread of the episodes in each bin."""
    figure = Figure(figsize=(PAGE_WIDTH, 2.9))
    smooth = _smoothed(curves, ["view", "metric"])
    curves = curves.assign(
        mean=smooth["mean"],
        ci_low=smooth["mean"] - smooth["sd"],
        ci_high=smooth["mean"] + smooth["sd"],
    )
    panels = figure.subplots(1, 3, sharex=True)
    for axes, (metric, name) in zip(panels, PANELS.items(), strict=True):
        for view, curve in curves[curves["metric"] == metric].groupby("view", sort=False):
            band(axes, curve, VIEW_COLOURS[view], label=view.capitalize(), linewidth=0.9)
        if switch:
            axes.axvline(switch, color=GREY, linestyle=":", linewidth=0.9, label="Switch")
        axes.set(title=name, xlabel="Episode", ylabel="", ylim=(0, None))
    panels[0].set_ylabel("Team total per episode")
    runs = curves["n"].max()
    note = f"Moving mean ± SD of episodes, {'one run' if runs == 1 else f'{runs} runs'} per view"
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4,
        title=f"{title}. {note}.",
    )  # fmt: skip
    return figure


@styled
def readings(curves: pd.DataFrame) -> Figure:
    """A row for each kind of spawn and view, and in each panel a line for each reading."""
    by = ["experiment", "view"]
    curves = curves.assign(mean=_smoothed(curves, ["reading", *by, "metric"])["mean"])
    rows = curves.groupby(by)
    figure = Figure(figsize=(PAGE_WIDTH, 0.9 + 1.5 * len(rows)))
    panels = figure.subplots(len(rows), len(PANELS), sharex=True, sharey="col", squeeze=False)
    for row, ((experiment, view), some) in zip(panels, rows, strict=True):
        for axes, metric in zip(row, PANELS, strict=True):
            for reading, (name, colour) in READINGS.items():
                curve = some[(some["metric"] == metric) & (some["reading"] == reading)]
                axes.plot(curve["episode"], curve["mean"], color=colour, label=name, linewidth=0.9)
        row[0].set_ylabel(f"{'Static' if experiment == STATIC else 'Dynamic'} spawns,\n{view} view")
    for top, bottom, name in zip(panels[0], panels[-1], PANELS.values(), strict=True):
        top.set(title=name, ylim=(0, None))
        bottom.set_xlabel("Episode")
    note = "Moving means of the team's total per episode, over each reading's runs."
    figure.legend(handles=list(panels[0, 0].lines), loc="outside lower center", ncols=3, title=note)
    return figure


@styled
def territories(heatmap: pd.DataFrame, layout: Map, title: str, most: float) -> Figure:
    """A map for each view and agent, shaded by the tasks that it did on each cell, up to `most`."""
    views, agents = heatmap["view"].unique(), heatmap["agent"].nunique()
    columns = min(agents, 4)
    rows = math.ceil(agents / columns)
    figure = Figure(figsize=(PAGE_WIDTH, 0.3 + len(views) * (0.3 + 1.12 * rows)))
    colours = sns.color_palette("rocket_r", as_cmap=True).with_extremes(
        under="white", bad=WALL_COLOUR
    )
    parts = figure.subfigures(len(views), squeeze=False)[:, 0]
    for part, view in zip(parts, views, strict=True):
        counts = heatmap[heatmap["view"] == view]
        panels = panel_grid(part, agents, columns)
        for axes, (agent, cells) in zip(panels, counts.groupby("agent"), strict=False):
            tasks = np.where(layout.walls, np.nan, 0)
            tasks[cells["y"], cells["x"]] = cells["tasks"]
            image = axes.imshow(tasks, colours, vmin=0.5, vmax=max(1, most))
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"Agent {agent}", size="small", pad=2)
            axes.spines[:].set(visible=True, color=WALL_COLOUR, linewidth=0.6)
        part.colorbar(image, ax=panels, label="Tasks", shrink=0.9, pad=0.015)
        part.suptitle(f"{view.capitalize()} view", x=0.01, ha="left")
    figure.supxlabel(f"{title}. Tasks in the measured episodes of one run.", size="small")
    return figure
