"""Maps."""

from collections.abc import Iterable, Sequence

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch, Rectangle

from iblgrid.compiled.arrays import Array
from iblgrid.plots.style import BLACK, PALE, styled
from iblgrid.worlds.maps import Map

WALL_COLOUR = "#4D4D4D"
# Paul Tol's muted colours: safe for colour blindness, and unlike those of the conditions.
TARGET_COLOURS = ("#332288", "#DDCC77", "#44AA99", "#AA4499", "#88CCEE", "#117733", "#CC6677")


def target_colour(target: int) -> str:
    return TARGET_COLOURS[target % len(TARGET_COLOURS)]


def target_legend(letters: Sequence[str], values: Array) -> list[Patch]:
    return [
        Patch(color=target_colour(target), label=f"Target {letter} ({value:.3f})")
        for target, (letter, value) in enumerate(zip(letters, values, strict=True))
    ]


def draw_floor(axes: Axes, walls: Array) -> None:
    """Walls and grid lines. Cell (x, y) is the unit square whose north-west corner is (x, y)."""
    sns.heatmap(
        walls, cmap=ListedColormap(["white", WALL_COLOUR]), vmin=0, vmax=1, cbar=False, square=True,
        linewidths=0.3, linecolor=PALE, xticklabels=False, yticklabels=False, ax=axes,
    )  # fmt: skip
    for spine in axes.spines.values():
        spine.set(visible=True, color=WALL_COLOUR)


def fill_cells(axes: Axes, cells: Iterable[int], width: int, colour: str) -> None:
    squares = [Rectangle((cell % width, cell // width), 1, 1) for cell in cells]
    axes.add_collection(PatchCollection(squares, facecolor=colour, edgecolor=PALE, linewidth=0.3))


def label_cell(axes: Axes, x: int, y: int, text: object, colour: str, size: float = 9) -> None:
    axes.text(x + 0.5, y + 0.53, str(text), color=colour, size=size, ha="center", va="center")


@styled
def target_map(layout: Map, values: Array) -> Figure:
    """A map of the target world, with what each target pays."""
    figure = Figure(figsize=(4.8, 3.2))
    axes = figure.subplots()
    draw_floor(axes, layout.walls)
    for target, letter in enumerate(layout.letters):
        y, x = divmod(layout.cells.index(letter), layout.width)
        axes.add_patch(Rectangle((x, y), 1, 1, color=target_colour(target), linewidth=0))
        label_cell(axes, x, y, letter, BLACK if target % len(TARGET_COLOURS) in (1, 4) else "white")
    for number, (y, x) in enumerate(zip(*np.divmod(layout.spawns, layout.width), strict=True)):
        axes.add_patch(Circle((x + 0.5, y + 0.5), 0.4, color=BLACK))
        label_cell(axes, x, y, number, "white", size=8)
    spawn = Line2D([], [], color=BLACK, marker="o", markersize=8, linestyle="", label="Spawn cell")
    handles = [
        *target_legend(layout.letters, values),
        spawn,
        Patch(color=WALL_COLOUR, label="Wall"),
    ]
    figure.legend(handles=handles, loc="outside right center", title="Dirichlet rewards")
    return figure
