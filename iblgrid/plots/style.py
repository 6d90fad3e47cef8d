"""The look that all figures share, and how they are saved."""

import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.figure
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from iblgrid.files import replacing, require_format

PAGE_WIDTH = 7.2  # inches: two columns of a journal
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, SKY, VERMILION, ORANGE = "#0072B2", "#56B4E9", "#D55E00", "#E69F00"
GREEN, PURPLE, YELLOW, BLACK = "#009E73", "#CC79A7", "#F0E442", "#222222"
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, SKY, ORANGE, BLACK, YELLOW)
GREY, PALE = "#777777", "#E8E8E8"
# Each learner, model or yardstick has one name and one colour in every figure.
PLAYERS = {
    "people": ("People", BLACK),
    "chance": ("Chance", GREY),
    "ibl": ("IBL", BLUE),
    "ibl-untuned": ("IBL, untuned", SKY),
    "ibl-view": ("IBL, DQN's view", PURPLE),
    "dqn": ("DQN", VERMILION),
    "q": ("Q-learning", GREEN),
    "habit": ("Habit", ORANGE),
    "q+habit": ("Q with habit", PURPLE),
    "random": ("Random", GREY),
    "planner": ("Planner", BLACK),
}

STYLE: Any = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=0.9),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["DejaVu Sans"],
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text stays editable, as journals ask
    "savefig.dpi": 200,
    "svg.hashsalt": "iblgrid",
    "text.parse_math": False,  # a name with dollar signs stays text
    "text.usetex": False,
}
NO_DATE: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def styled[**Parameters, Drawn](draw: Callable[Parameters, Drawn]) -> Callable[Parameters, Drawn]:
    """Draw in the project's style, and leave the caller's as it was."""

    @wraps(draw)
    def in_style(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Drawn:
        with mpl.rc_context(STYLE):
            return draw(*arguments, **keywords)

    return in_style


class Figure(matplotlib.figure.Figure):
    """It keeps the project's style wherever it is saved, and shows itself in a notebook."""

    @styled
    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        super().savefig(*arguments, **keywords)

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=110)
        return picture.getvalue()


def band(axes: Axes, curve: pd.DataFrame, colour: Any, **line: Any) -> None:
    """A learning curve and its interval, exactly as `curves.csv` has them."""
    axes.fill_between(
        curve["episode"], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.15, linewidth=0
    )
    marker = "o" if len(curve) == 1 else None
    axes.plot(curve["episode"], curve["mean"], color=colour, marker=marker, **line)


def log_scale(axes: Axes, *which: str) -> None:
    """With plain numbers at the ticks, since no text here is read as mathematics."""
    for name in which:
        axes.set(**{f"{name}scale": "log"})
        getattr(axes, f"{name}axis").set_major_formatter("{x:g}")
    axes.minorticks_off()


def panel_grid(figure: Any, count: int, columns: int, **sharing: bool) -> list[Axes]:
    """So many panels, row by row."""
    panels = figure.subplots(-(-count // columns), columns, squeeze=False, **sharing).ravel()
    for spare in panels[count:]:
        spare.set_visible(False)
    return list(panels[:count])


def interval_note(table: pd.DataFrame) -> str:
    """What the intervals of a summary or of curves are, for a caption."""
    units = table["n"].max()
    return f"means with 95% t intervals, n = {units}" if units > 1 else "single runs, no intervals"


def save_figure(figure: matplotlib.figure.Figure, path: Path) -> None:
    """In the format of the path's ending, with no date in it, so that the bytes repeat."""
    format = path.suffix.lower().removeprefix(".")
    require_format(format)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=format, metadata=NO_DATE[format])


@styled
def draw_and_save(draw: Callable[[], Any], path: Path, provisional: str | None) -> None:
    figure = draw()
    if provisional:
        figure.suptitle(f"Provisional ({provisional})", color=VERMILION, fontsize="small")
    save_figure(figure, path)
