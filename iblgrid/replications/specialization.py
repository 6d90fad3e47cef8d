"""'Multi-Agent Specialization and Coordination in a Gridworld Task' (McDonald et al.)."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iblgrid.analysis.claims import Claim, Evidence, judge, judge_parts
from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.analysis.metrics import min_max
from iblgrid.study.batches import Batch
from iblgrid.study.design import Design
from iblgrid.study.figures import Figures
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import ResultTables
from iblgrid.study.study import Study, Tables
from iblgrid.worlds.targets import Targets
lazy from iblgrid.plots import maps
lazy from iblgrid.replications.figures import specialization

REWARDS = ["dirichlet", "uniform"]
FACTORS: dict[str, list[Any]] = {"rewards": REWARDS, "spawn": ["common", "distinct"], "fov": [1, 3]}
EARLY = 200  # episodes
EARLY_METRIC = "early_coordination"


def uniform_lead(mean: Evidence, metric: str) -> pd.Series:
    return mean(metric, rewards="uniform") - mean(metric, rewards="dirichlet")


def common_lead(mean: Evidence, metric: str, **levels: Any) -> pd.Series:
    return mean(metric, spawn="common", **levels) - mean(metric, spawn="distinct", **levels)


def view_gain(mean: Evidence, metric: str, **levels: Any) -> pd.Series:
    return mean(metric, fov=3, **levels) - mean(metric, fov=1, **levels)


CLAIMS = [
    Claim(
        "E1",
        "Efficiency is higher with uniform than with Dirichlet rewards",
        lambda mean: {"": uniform_lead(mean, "efficiency")},
    ),
    Claim(
        "E2",
        "Efficiency is higher with distinct spawns than with a common one",
        lambda mean: {"": -common_lead(mean, "efficiency")},
    ),
    Claim(
        "E3",
        "With distinct spawns, fov 3 is more efficient than fov 1, under both rewards",
        lambda mean: {
            f"With distinct spawns and {r} rewards, fov 3 is more efficient": view_gain(
                mean, "efficiency", spawn="distinct", rewards=r
            )
            for r in REWARDS
        },
    ),
    Claim(
        "E4",
        "With a common spawn, that gain is under half as large, under both rewards",
        lambda mean: {
            f"With {rewards} rewards, a common spawn has under half of the gain": (
                view_gain(mean, "efficiency", spawn="distinct", rewards=rewards) / 2
                - view_gain(mean, "efficiency", spawn="common", rewards=rewards)
            )
            for rewards in REWARDS
        },
    ),
    Claim(
        "S1",
        "Specialization is higher with a common spawn than with distinct ones",
        lambda mean: {"": common_lead(mean, "specialization")},
    ),
    Claim(
        "S2",
        "With a common spawn, specialization is higher at fov 1 than at fov 3",
        lambda mean: {"": -view_gain(mean, "specialization", spawn="common")},
    ),
    Claim(
        "C1",
        "Coordination is higher with uniform than with Dirichlet rewards",
        lambda mean: {"": uniform_lead(mean, "coordination")},
    ),
    Claim(
        "C2",
        "Coordination is higher with a common spawn than with distinct ones",
        lambda mean: {"": common_lead(mean, "coordination")},
    ),
    Claim(
        "C3",
        "With a common spawn, coordination is higher at fov 1 than at fov 3",
        lambda mean: {"": -view_gain(mean, "coordination", spawn="common")},
    ),
    Claim(
        "C4",
        "Coordination comes sooner with uniform rewards, soonest with a common spawn at fov 1",
        lambda mean: {
            "Early coordination is higher with uniform rewards": uniform_lead(mean, EARLY_METRIC),
            "It is highest with those, a common spawn and fov 1": mean.lead(
                EARLY_METRIC, {"rewards": "uniform", "spawn": "common", "fov": 1}
            ),
        },
    ),
    Claim(
        "C5",
        "The most specialized condition is the most coordinated",
        lambda mean: {"": mean.lead("coordination", mean.highest("specialization"))},
    ),
]

SPLIT = {"E3", "E4", "C4"}  # the claims with several parts

# Contrasts that explain a verdict without being part of the claim.
ASIDES = [
    Claim(
        "S1",
        "",
        lambda mean: {
            "Division of labour is higher with a common spawn": common_lead(
                mean, "division_of_labour"
            )
        },
    ),
    Claim(
        "C2",
        "",
        lambda mean: {
            f"At fov {fov}, coordination is higher with a common spawn": common_lead(
                mean, "coordination", fov=fov
            )
            for fov in FACTORS["fov"]
        },
    ),
    Claim(
        "C3",
        "",
        lambda mean: {
            "That lead of fov 1 is larger with Dirichlet rewards": (
                view_gain(mean, "coordination", spawn="common", rewards="uniform")
                - view_gain(mean, "coordination", spawn="common", rewards="dirichlet")
            )
        },
    ),
]


def early_coordination(batch: Batch) -> pd.DataFrame:
    early = batch.team[batch.team["episode"] < EARLY]
    return early.groupby(RUN_KEYS)["coordination"].mean().to_frame(EARLY_METRIC)


class Specialization(Study):
    design = Design(name="specialization", factors=FACTORS)
    headline = ("efficiency", "specialization", "coordination", "division_of_labour")

    def more_metrics(self, batch: Batch) -> pd.DataFrame:
        return early_coordination(batch)

    def more_tables(self, batch: Batch) -> Tables:
        """The runs of Figure 3: always the first map's, so that none is picked for its looks."""
        levels, episodes = batch.condition.levels, batch.episodes
        if (levels["rewards"], levels["fov"]) != ("dirichlet", 1):
            return {}
        first = episodes[
            (episodes["map"] == batch.condition.maps[0]) & (episodes["replicate"] == 0)
        ]
        return {"sample": first[["episode", "agent", "target"]]} if len(first) else {}

    def relative_metrics(self, runs: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        return runs[["efficiency", "specialization"]].apply(min_max).add_suffix("_normalised")

    def conclusions(self, finished: pd.DataFrame, tables: Tables, manifest: Manifest) -> Tables:
        evidence = Evidence(finished, FACTORS)
        parts = judge_parts([claim for claim in CLAIMS if claim.id in SPLIT] + ASIDES, evidence)
        return {"claims": judge(CLAIMS, evidence), "contrasts": parts}

    def figures(self, results: ResultTables) -> Figures:
        condition = results.manifest.conditions[0]
        world = condition.world.model_copy(update={"rewards": "dirichlet"})
        first = condition.maps[0]
        assert isinstance(world, Targets)
        figures = {
            "figure-1-map": partial(maps.world_map, world, first),
            "figure-2-conditions": partial(
                specialization.conditions, results.summary, results.runs
            ),
            "figure-4-learning": partial(specialization.learning, results.curves),
        }
        if results.has("sample"):
            targets = world.build(first, np.random.SeedSequence(0)).areas()
            draw = specialization.targets_reached
            figures["figure-3-targets"] = partial(draw, results.table("sample"), targets)
        return figures
