"""IBL against DQN in both worlds, between a random team and a planner."""

from functools import partial

import numpy as np
import pandas as pd

from iblgrid.analysis.intervals import EFFECT, RUN_KEYS, paired_contrast, summarise
from iblgrid.replications.comparison_design import DESIGN, MIXED, PROBED, PROBES
from iblgrid.study.batches import Batch
from iblgrid.study.design import Design
from iblgrid.study.figures import Figures
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import ResultTables
from iblgrid.study.study import Study, Tables
lazy from iblgrid.replications.figures import comparison

FINAL = 0.1  # of the episodes, in the target world
SHARES = {"quarter": 0.25, "half": 0.5}  # of the planner's score
BEFORE, AFTER, RECOVERY_WINDOW = 0.1, 0.05, 0.02  # shares of the episodes, around a replacement
RECOVERED = 0.9  # of the level before it
CURVE_BINS = 50  # at most, since the rooms' own bins are too noisy to read
CELL = ["world", "rewards", "spawn", "fov"]
COST = ["seconds", "microseconds_a_decision"]
COMPARED = (
    *("coordination", "final_coordination", "tasks", "mean_tasks"),
    *("episodes_to_quarter", "episodes_to_half"),
    *("efficiency", "wall_collisions", "agent_collisions", "specialization", "division_of_labour"),
)
PAIRS = [
    *(("ibl", other) for other in ("dqn", "q", "ibl-untuned", "ibl-view", "random")),
    *(("dqn", "random"), ("q", "dqn"), ("ibl-view", "dqn"), ("ibl-generalising", "ibl")),
    *(("ibl-view-generalising", other) for other in ("ibl-view", "dqn")),
    *((team, pure) for team in MIXED for pure in ("ibl", "dqn")),
    ("ibl+novice", "dqn+novice"),
]
# The merged view's tasks after 25,000 episodes. A test holds them to data/four-rooms/summary.csv.
THESIS_TASKS = {"static": 549.6, "dynamic": 283.7}


class IblVsDqn(Study):
    design = DESIGN
    headline = (
        *("coordination", "final_coordination", "tasks"),
        *("episodes_to_half", "agent_collisions", "division_of_labour"),
    )
    omitted = ("heatmap",)
    closing = "overview"

    def suits(self, design: Design) -> bool:
        return {"world", "learner", "spawn"} <= set(design.levels) <= set(self.design.levels)

    def more_metrics(self, batch: Batch) -> pd.DataFrame:
        world, team = batch.condition.world, batch.team
        if world.score != "coordination":
            return team.groupby(RUN_KEYS)["tasks"].mean().to_frame("mean_tasks")
        final = team[team["episode"] >= world.length - max(1, round(FINAL * world.length))]
        table = final.groupby(RUN_KEYS)["coordination"].mean().to_frame("final_coordination")
        if replaced := batch.condition.lineup.novice_episode(world.length):
            courses = team.groupby(RUN_KEYS)["coordination"]
            table = table.join(courses.apply(_after_replacement, replaced, world.length).unstack())
        return table

    def more_tables(self, batch: Batch) -> Tables:
        world = batch.condition.world
        curves = batch.curves.rename(columns={world.score: "score"})
        cost = []
        for run, played in batch.played:
            each = 1e6 * played.seconds / played.records["steps"].sum()
            cost.append((run.map, run.replicate, played.seconds, each))
        return {
            "_curves": curves[[*RUN_KEYS, "episode", "score"]].assign(length=world.length),
            "_cost": pd.DataFrame(cost, columns=[*RUN_KEYS, *COST]),
        }

    def relative_metrics(self, runs: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        """The first bin that reaches a share of the planner's score; the run's length if none."""
        place = [name for name in CELL if name in runs] + RUN_KEYS
        curves = tables["_curves"].astype(dict.fromkeys(place, str))
        planner = (
            curves[curves["learner"] == "planner"].groupby(place, dropna=False)["score"].mean()
        )
        curves = curves.merge(planner.rename("ceiling").reset_index(), on=place)
        columns = {}
        for name, share in SHARES.items():
            reached = curves["score"] >= share * curves["ceiling"]
            when = curves.assign(
                when=curves["episode"].where(reached, curves["length"]), reached=reached
            )
            by_run = when.groupby([*place, "learner"], dropna=False)
            columns[f"episodes_to_{name}"] = by_run["when"].min()
            columns[f"reached_{name}"] = by_run["reached"].max()
        keys = runs[[*place, "learner"]].astype(dict.fromkeys(place, str))
        found = keys.merge(pd.DataFrame(columns).reset_index(), how="left", on=list(keys))
        return found[list(columns)].astype(float).set_axis(runs.index)

    def conclusions(self, finished: pd.DataFrame, tables: Tables, manifest: Manifest) -> Tables:
        runs = tables["runs"]
        metrics = list(runs.columns[runs.columns.get_loc("replicate") + 1 :])
        curves = _pooled(tables["_curves"])
        width = (curves["length"] // CURVE_BINS).clip(lower=1)
        curves["episode"] = curves["episode"] // width * width
        costs = summarise(_pooled(tables["_cost"]), ["setting", "learner"], COST)
        return {
            "overview": summarise(_pooled(runs), ["setting", "learner"], metrics),
            "pooled_curves": summarise(curves, ["setting", "learner", "episode"], ["score"]),
            "contrasts": _contrasts(finished, [*COMPARED, "novice_loss", "episodes_to_recover"]),
            # Times differ from one run of the study to the next, so they are kept apart.
            "timing/cost": costs,
            "timing/contrasts": _contrasts(tables["_cost"], COST),
        }

    def figures(self, results: ResultTables) -> Figures:
        overview, curves = results.table("overview"), results.table("pooled_curves")
        main = overview[overview["setting"].isin(list(comparison.SETTINGS))]
        cost, figures = results.table("timing/cost"), {}
        if len(main):
            figures["figure-1-learning"] = partial(comparison.learning, curves, THESIS_TASKS)
            figures["figure-2-outcomes"] = partial(comparison.outcomes, main, cost)
            figures["figure-6-time"] = partial(comparison.against_time, curves, cost)
        if overview["setting"].isin(list(comparison.OTHER_LENGTHS)).any():
            figures["figure-5-lengths"] = partial(comparison.other_lengths, curves)
        if (main["setting"] == "targets").any():
            figures["figure-3-conditions"] = partial(comparison.conditions, results.curves)
        if overview["learner"].isin(list(PROBES)).any():
            figures["figure-4-probes"] = partial(comparison.probes, overview, curves)
        return figures


def _pooled(table: pd.DataFrame) -> pd.DataFrame:
    """Rows under a `setting`: the target world's conditions together, the rooms by spawn.

    The long and the short runs have settings of their own. So have the probed conditions, where
    the pure teams appear again.
    """
    learner, length = table["learner"].str.extract(r"(.*?)(?:-(long|short))?$").T.to_numpy()
    setting = pd.Series(length, table.index, object).fillna(table["world"])
    setting += np.where(table["world"] == "rooms", ", " + table["spawn"].astype(str), "")
    main = table.assign(setting=setting, learner=learner)[~table["learner"].isin(list(PROBES))]
    probed = table["learner"].isin([*PROBES, "ibl", "dqn"])
    for factor, levels in PROBED.items():
        probed &= table[factor].isin(levels) if factor in table else False
    return pd.concat([main, table[probed].assign(setting="probes")], ignore_index=True)


def _contrasts(runs: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Differences between teams in each setting, paired by map or, in the rooms, by replicate."""
    rows = []
    for setting, some in _pooled(runs).groupby("setting", sort=False):
        for a, b in PAIRS:
            if {a, b} <= set(some["learner"]) and (setting != "probes" or a in PROBES):
                for metric in filter(some.__contains__, metrics):
                    rows.append(
                        [setting, a, b, metric, *paired_contrast(some, metric, "learner", a, b)]
                    )
    table = pd.DataFrame(rows, columns=["setting", "learner", "baseline", "metric", *EFFECT])
    return table[table["n"] > 0].astype({"n": int})


def _after_replacement(coordination: pd.Series, replaced: int, length: int) -> pd.Series:
    """The loss when a novice joins, and the episodes until the team is nearly as good again."""
    before, after, window = (max(1, round(s * length)) for s in (BEFORE, AFTER, RECOVERY_WINDOW))
    level, since = coordination.iloc[:replaced].tail(before).mean(), coordination.iloc[replaced:]
    good = since.rolling(window).mean().iloc[window - 1 :].to_numpy() >= RECOVERED * level
    return pd.Series(
        {
            "novice_loss": level - since.head(after).mean(),
            "episodes_to_recover": good.argmax() if good.any() else len(since),
            "recovered": float(good.any()),
        }
    )
