"""A results folder, read as DataFrames."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.analysis.metrics import WORLDS_COLUMNS
from iblgrid.errors import IblgridError, unknown
from iblgrid.jobs.folder import Edition, Folder
from iblgrid.study.condition import Level, Run
from iblgrid.study.csvfiles import read_csv
from iblgrid.study.design import Design
from iblgrid.study.manifest import Manifest
from iblgrid.study.parts import match_level


class ResultTables:
    """The tables of a study. Each is read from its CSV file when it is first used."""

    def __init__(self, folder: str | Path, manifest: Manifest | None = None) -> None:
        self.folder = Path(folder)
        self.manifest = manifest or Manifest.read(self.folder)
        self._edition = Edition(self.folder, "design")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"

    @property
    def design(self) -> Design:
        """The design that was run."""
        return self.manifest.design

    @property
    def factors(self) -> list[str]:
        """The names of the design's factors, which are the first columns of most tables."""
        return self.design.columns

    def has(self, name: str) -> bool:
        self._edition.require_current()
        return Folder(self.folder, Manifest, self.manifest).wrote(name)

    def table(self, name: str) -> pd.DataFrame:
        """Read any of the folder's CSV files as a DataFrame.

        Parameters
        ----------
        name
            The file's name without `.csv`.

        Examples
        --------
        >>> tasks_per_cell = iblgrid.load("data/four-rooms").table("heatmap")
        """
        self._edition.require_current()
        levels = {pair for each in self.manifest.conditions for pair in each.levels.items()}
        words = {factor for factor, level in levels if isinstance(level, str)}
        worlds = [condition.world for condition in self.manifest.conditions]
        words |= {label for world in worlds for label in world.labels}
        table = read_csv(self.folder / f"{name}.csv", [*words])
        if columns := tuple({column: None for world in worlds for column in world.columns}):
            table.attrs[WORLDS_COLUMNS] = columns
        return table

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """The raw results, with a row per run, episode and agent."""
        return self.table("episodes")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The metrics of each run, with a row per run."""
        return self.table("runs")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The mean and the 95% interval of each metric, with a row per condition and metric."""
        return self.table("summary")

    @cached_property
    def claims(self) -> pd.DataFrame:
        """For a reproduced study, each published claim with its measured effect and a verdict."""
        return self.table("claims")

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        """The effect of each factor and interaction on each metric, with its 95% interval."""
        return self.table("contrasts")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The learning curves, with a row per condition, metric and bin of episodes."""
        return self.table("curves")

    @property
    def unfinished(self) -> str | None:
        """A note of what is missing if the study is running or was cut short, or else None."""
        return self.summary["note"].iloc[0] if "note" in self.summary else None

    def find_run(self, /, **keys: Level) -> Run:
        """The first run that has these levels, and this `map` and `replicate` if they are given."""
        self._edition.require_current()
        conditions = self.manifest.conditions
        for factor in keys.keys() - RUN_KEYS:
            if factor not in self.factors:
                raise unknown("factor", factor, self.factors)
            levels = list(dict.fromkeys(c.levels[factor] for c in conditions if factor in c.levels))
            level = match_level(factor, keys[factor], levels)
            conditions = [c for c in conditions if c.levels.get(factor) == level]
        for run in (run for condition in conditions for run in self.manifest.runs(condition)):
            if all(keys.get(key, getattr(run, key)) == getattr(run, key) for key in RUN_KEYS):
                return run
        asked = " ".join(f"{name}={value}" for name, value in keys.items())
        raise IblgridError(f"{self.folder} has no run with {asked}")
