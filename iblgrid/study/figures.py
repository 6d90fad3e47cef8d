"""A study's or a fit's figures by name, and where they are saved."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

lazy from matplotlib.figure import Figure

from iblgrid.errors import IblgridError, unknown
from iblgrid.files import require_format, require_writable
from iblgrid.jobs.pictures import save_picture
lazy from iblgrid.plots.style import draw_and_save  # seaborn is slow to import

Figures = Mapping[str, Callable[[], "Figure"]]


def figure_named(figures: Figures, name: str | int) -> Figure:
    for full, draw in figures.items():
        _, number, words = full.split("-", 2)
        if str(name) in (full, words, str(int(number))):
            return draw()
    raise unknown("figure", name, figures)


def figure_folder(where: bool | str | Path, results: Path) -> Path:
    return results / "figures" if isinstance(where, bool) else Path(where)


class Drawing:
    """Checked before the work begins. `where` is a folder, True for the usual one, or False."""

    def __init__(self, where: bool | str | Path, format: str) -> None:
        self.where, self.wanted, self.format = where, bool(where), format
        require_format(format)
        if not where and format != "png":
            raise IblgridError(f"format={format} would have no effect without figures")
        if where and where is not True:
            require_writable(Path(where))

    def save(self, figures: Figures, results: Path, provisional: str | None = None) -> None:
        for name, draw in sorted(figures.items()) if self.wanted else ():
            path = figure_folder(self.where, results) / f"{name}.{self.format}"
            save_picture(path, partial(draw_and_save, draw, provisional=provisional))
