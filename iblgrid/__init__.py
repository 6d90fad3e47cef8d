"""Instance-based learning and DQN teams in gridworlds, for the study of coordination."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iblgrid.analysis.intervals import contrast, summarise
    from iblgrid.analysis.metrics import (
        coordination,
        division_of_labour,
        efficiency,
        specialization,
    )
    from iblgrid.api import design, report, run
    from iblgrid.cli import main
    from iblgrid.errors import IblgridError
    from iblgrid.study.design import Design
    from iblgrid.study.results import Results

__all__ = [
    "Design",
    "IblgridError",
    "Results",
    "contrast",
    "coordination",
    "design",
    "division_of_labour",
    "efficiency",
    "main",
    "report",
    "run",
    "specialization",
    "summarise",
]

_HOMES = ("errors", "cli", "analysis.metrics", "analysis.intervals", "api")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `iblgrid --help` loads neither numba nor pandas."""
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f"iblgrid.{home}"), name, None):
                return found
    raise AttributeError(f"module 'iblgrid' has no attribute {name!r}")
