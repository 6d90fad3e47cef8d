"""A value map: what an agent expects of each move on each cell."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.collections import PolyCollection

from iblgrid.plots.maps import draw_map, map_size
from iblgrid.plots.style import BLACK, Figure, styled
from iblgrid.worlds.maps import MOVES, Map


@styled
def value_map(values: pd.DataFrame, layout: Map, place: str, title: str, name: str) -> Figure:
    """Each cell is four triangles, one a move. An arrow marks the best, unless it is tied."""
    width, height = map_size(layout)
    figure = Figure(figsize=(width + 1.2, height + 0.4))
    axes = figure.subplots()
    draw_map(axes, layout, place)
    centres = values[["x", "y"]].to_numpy() + 0.5
    wedges = [
        np.array([(0, 0), (dx - dy, dy - dx), (dx + dy, dy + dx)]) / 2 for dx, dy in MOVES.values()
    ]
    triangles = PolyCollection(
        list(np.concatenate([centres[:, None] + wedge for wedge in wedges])),
        array=np.concatenate([values[move] for move in MOVES]),
        cmap=sns.color_palette("viridis", as_cmap=True), edgecolors="white", linewidths=0.15,
    )  # fmt: skip
    axes.add_collection(triangles)
    decided = values["best"].notna().to_numpy()
    if decided.any():
        steps = np.array([MOVES[move] for move in values["best"].dropna()])
        axes.quiver(
            *centres[decided].T, *steps.T, angles="xy", scale_units="xy", units="xy", scale=1.7,
            pivot="middle", width=0.07, color="white", edgecolor=BLACK, linewidth=0.3,
        )  # fmt: skip
    figure.colorbar(triangles, ax=axes, label=name, shrink=0.8)
    axes.set_title(f"{title}, with nothing else in sight")
    return figure
