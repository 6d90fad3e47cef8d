"""What is made of a design's runs. This serves any design; each reproduction is a subclass."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import ClassVar

import pandas as pd

from iblgrid.analysis.intervals import effects
from iblgrid.study.batches import Batch
from iblgrid.study.design import Design
from iblgrid.study.figures import Figures
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import ResultTables
from iblgrid.worlds.grid import GridWorld
lazy from iblgrid.plots import generic, maps

Tables = Mapping[str, pd.DataFrame]


class Study:
    design: ClassVar[Design]
    headline: ClassVar[tuple[str, ...]] = ()  # the metrics of the closing table, if not all
    omitted: ClassVar[tuple[str, ...]] = ()  # of episodes, curves and heatmap: too bulky to write
    closing: ClassVar[str] = "summary"  # the table that ends the command

    def suits(self, design: Design) -> bool:
        """Whether a design of this study's name is still this study."""
        return design.columns == self.design.columns

    def shown(self, metrics: Iterable[str]) -> list[str]:
        """Those of some metrics that the closing table, the contrasts and the figures show."""
        present = list(metrics)
        return [metric for metric in self.headline or present if metric in present]

    def more_metrics(self, batch: Batch) -> pd.DataFrame:
        """Further columns of `runs.csv`, indexed by map and replicate."""
        return pd.DataFrame()

    def more_tables(self, batch: Batch) -> Tables:
        """A batch's rows of further tables. One whose name starts with _ is not written."""
        return {}

    def relative_metrics(self, runs: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        """Metrics that depend on the other runs, and so go only in the summary."""
        return pd.DataFrame()

    def conclusions(self, finished: pd.DataFrame, tables: Tables, manifest: Manifest) -> Tables:
        """Tables such as `claims`. Here, `finished` and `tables["runs"]` have every metric."""
        metrics = self.shown(finished.loc[:, "replicate":].columns[1:])
        worlds = tables["_progress"]["world"]
        return {"contrasts": effects(finished, manifest.design.columns, metrics, worlds)}

    def figures(self, results: ResultTables) -> Figures:
        """By name, how to draw each figure from the small tables alone."""
        condition, factors = results.manifest.conditions[0], results.factors
        metrics = self.shown(results.summary["metric"].unique())
        scores = list(dict.fromkeys(each.world.score for each in results.manifest.conditions))
        figures = {}
        if isinstance(condition.world, GridWorld):
            figures["figure-1-map"] = partial(maps.world_map, condition.world, condition.maps[0])
        if pairs := generic.crossed_pairs(results.runs, factors):
            draw = partial(generic.interactions, results.runs, results.contrasts, pairs, scores[0])
            figures["figure-4-interactions"] = draw
        return figures | {
            "figure-2-conditions": partial(generic.conditions, results.summary, factors, metrics),
            "figure-3-learning": partial(generic.learning, results.curves, factors, scores),
        }
