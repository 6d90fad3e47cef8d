"""A results folder, read as DataFrames."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from iblgrid.errors import IblgridError
from iblgrid.study.design import Design
from iblgrid.study.manifest import Manifest


class Results:
    """The tables of a study. Each is read from its CSV file when it is first used."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = Manifest.read(self.folder)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @property
    def design(self) -> Design:
        return self.manifest.design

    @property
    def factors(self) -> list[str]:
        return list(self.design.factors)

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.csv").exists()

    def table(self, name: str) -> pd.DataFrame:
        path = self.folder / f"{name}.csv"
        if not path.exists():
            raise IblgridError(f"{path} is missing; running the study again writes it")
        words = [f for f, levels in self.design.factors.items() if isinstance(levels[0], str)]
        try:
            # Only an empty field is missing: a level may well be called "none".
            types = dict.fromkeys([*words, "target", "room"], "str")
            return pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=types)
        except ValueError:
            raise IblgridError(f"{path} is damaged; running the study again writes it") from None

    @cached_property
    def episodes(self) -> pd.DataFrame:
        return self.table("episodes")

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.table("runs")

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.table("summary")

    @cached_property
    def claims(self) -> pd.DataFrame:
        return self.table("claims")

    @cached_property
    def curves(self) -> pd.DataFrame:
        return self.table("curves")

    @property
    def unfinished(self) -> str | None:
        """What is lacking, if the tables come from a study that is running or was cut short."""
        return self.summary["note"].iloc[0] if "note" in self.summary else None
