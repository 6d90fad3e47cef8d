"""A study is a design and what is made of its runs. Each reproduction is a subclass."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from iblgrid.study.batches import Batch
from iblgrid.study.design import Design
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import Results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Study:
    design: ClassVar[Design]
    headline: ClassVar[tuple[str, ...]] = ()  # the metrics of the closing table

    def more_metrics(self, batch: Batch, team: pd.DataFrame) -> pd.DataFrame:
        """Further columns of `runs.csv`, indexed by map and replicate."""
        return pd.DataFrame()

    def more_tables(self, batch: Batch) -> dict[str, pd.DataFrame]:
        """A batch's rows of further tables, by name."""
        return {}

    def relative_metrics(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Metrics that depend on the other runs, and so go only in the summary."""
        return pd.DataFrame()

    def conclusions(self, finished: pd.DataFrame, manifest: Manifest) -> dict[str, pd.DataFrame]:
        """Tables such as `claims`, from the finished rows of `runs.csv`."""
        return {}

    def figures(self, results: Results) -> Iterator[tuple[str, "Figure"]]:
        """Figures by name, drawn from the small tables alone."""
        return iter(())
