"""The four-room thesis: eight independent DQN agents collect tasks, under three ways of seeing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from iblgrid.analysis import territory
from iblgrid.analysis.claims import Evidence, agreeing, judge, judge_parts
from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.replications.four_rooms_claims import (
    CLAIMS,
    DYNAMIC,
    EXPERIMENTS,
    FOUR_AGENTS,
    STATIC,
    SWITCH,
    VIEWS,
)
from iblgrid.study.batches import Batch
from iblgrid.study.design import Design
from iblgrid.study.figures import Figures
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import ResultTables
from iblgrid.study.study import Study, Tables
from iblgrid.worlds.rooms import Rooms
lazy from iblgrid.replications.figures import rooms, seeing

FACTORS: dict[str, list[Any]] = {"experiment": EXPERIMENTS, "view": VIEWS}
THESIS_EPISODES = 25_000
TITLES = {
    STATIC: "Experiment 1: static spawns",
    DYNAMIC: "Experiment 2: dynamic spawns",
    SWITCH: "Experiment 3: static, then dynamic spawns",
    FOUR_AGENTS: "Experiment 4: four agents, static spawns",
}
CURVES = {4: STATIC, 6: DYNAMIC, 8: SWITCH, 10: FOUR_AGENTS}  # by figure
HEATMAPS = {5: (STATIC, ["local", "relative"]), 7: (DYNAMIC, VIEWS), 9: (STATIC, ["merged"])}


class FourRooms(Study):
    design = Design(
        name="four-rooms",
        factors=FACTORS,
        settings={"world": "rooms", "learner": "dqn"},
        meanings={
            "experiment": {
                str(STATIC): {"spawn": "static"},
                str(DYNAMIC): {"spawn": "dynamic"},
                str(SWITCH): {"spawn": "static", "after_switch": 10_000 / THESIS_EPISODES},
                str(FOUR_AGENTS): {"spawn": "static", "agents": 4},
            }
        },
    )
    headline = ("tasks", "wall_collisions", "agent_collisions", "division_of_labour")

    def more_metrics(self, batch: Batch) -> pd.DataFrame:
        world = batch.condition.world
        assert isinstance(world, Rooms)
        return pd.DataFrame(_history(world, batch.team) | _territory(world, batch))

    def conclusions(self, finished: pd.DataFrame, tables: Tables, manifest: Manifest) -> Tables:
        full_length = manifest.conditions[0].world.episodes == THESIS_EPISODES
        evidence = Evidence(finished if full_length else finished[:0], FACTORS)
        claims = judge(CLAIMS, evidence).assign(runs_agreeing=agreeing(CLAIMS, evidence))
        return {"claims": claims, "contrasts": judge_parts(CLAIMS, evidence)}

    def figures(self, results: ResultTables) -> Figures:
        world = results.manifest.conditions[0].world
        layout = world.layout(0)
        figures: dict[str, Callable[[], Any]] = {
            "figure-01-views": partial(seeing.views, Rooms()),
            "figure-02-spawns": partial(rooms.spawn_areas, layout),
            "figure-03-ray-casting": seeing.ray_casting,
        }
        for number, experiment in CURVES.items():
            if len(curves := results.curves[results.curves["experiment"] == experiment]):
                switch = world.episodes if experiment == SWITCH else None
                draw = partial(rooms.training, curves, TITLES[experiment], switch)
                figures[f"figure-{number:02}-experiment-{experiment}"] = draw
        if results.has("heatmap"):
            first = results.table("heatmap").query("map == 0 and replicate == 0")
            # The figures are compared with each other, so they share one colour scale.
            most = first.loc[first["experiment"].isin([STATIC, DYNAMIC]), "tasks"].max()
            for number, (experiment, views) in HEATMAPS.items():
                counts = first[(first["experiment"] == experiment) & first["view"].isin(views)]
                if len(counts):
                    draw = partial(rooms.territories, counts, layout, TITLES[experiment], most)
                    figures[f"figure-{number:02}-territories"] = draw
        return figures


def _history(world: Rooms, team: pd.DataFrame) -> dict[str, pd.Series]:
    """What the claims say of the course of training. Windows scale with the run's length."""
    team = team.assign(collisions=team["wall_collisions"] + team["agent_collisions"])

    def scaled(episodes: int) -> int:
        return world.scaled(episodes / THESIS_EPISODES)

    def mean(metric: str, end: int, length: int) -> pd.Series:
        window = team[team["episode"].between(end - scaled(length), end - 1)]
        return window.groupby(RUN_KEYS)[metric].mean()

    def spread(metric: str, end: int) -> pd.Series:
        window = team[team["episode"].between(end - scaled(1000), end - 1)]
        return window.groupby(RUN_KEYS)[metric].std()

    def late_moving(run: pd.DataFrame) -> pd.Series:
        """Of the 100-episode means after episode 7,500."""
        moving = run[["tasks", "wall_collisions"]].rolling(scaled(100)).mean()
        fall = (moving["tasks"].cummax() - moving["tasks"]).iloc[scaled(7500) :]
        walls = moving["wall_collisions"].iloc[scaled(7500) :]
        with np.errstate(all="ignore"):  # a short run may have no spread
            together = fall.corr(walls)
        spike = (walls - walls.cummin()).max()
        return pd.Series(
            {"largest_fall": fall.max(), "largest_spike": spike, "fall_with_walls": together}
        )

    return {
        "early_tasks": mean("tasks", scaled(7500), 7500),
        "first_tasks": mean("tasks", scaled(1000), 1000),
        "first_agent_collisions": mean("agent_collisions", scaled(1000), 1000),
        "first_wall_collisions": mean("wall_collisions", scaled(1000), 1000),
        "early_wall_collisions": mean("wall_collisions", scaled(7500), 1000),
        "midway_tasks": mean("tasks", scaled(17_500), 1000),
        "midway_wall_collisions": mean("wall_collisions", scaled(17_500), 1000),
        "early_collision_sd": spread("agent_collisions", scaled(7500)),
        "midway_collision_sd": spread("agent_collisions", scaled(17_500)),
        "collision_sd": spread("agent_collisions", world.length),
        "switch_tasks": mean("tasks", world.episodes + scaled(100), 100),
        "switch_collisions": mean("collisions", world.episodes + scaled(100), 100),
        **team.groupby(RUN_KEYS)[["tasks", "wall_collisions"]].apply(late_moving),
    }


def _territory(world: Rooms, batch: Batch) -> dict[str, pd.Series]:
    layout = world.layout(0)
    episodes = batch.measured(batch.episodes)
    metrics = {
        "unbalanced": territory.unbalanced(episodes, len(layout.names)),
        "crew_with_tasks": territory.crew_with_tasks(episodes),
    }
    if (counts := batch.heatmap) is None:
        return metrics
    counts = counts.assign(room=layout.place[counts["y"] * layout.width + counts["x"]])
    shares = territory.room_shares(counts, RUN_KEYS)
    metrics |= {
        "main_room_share": shares.groupby([*RUN_KEYS, "agent"]).max().groupby(RUN_KEYS).mean(),
        "rooms_with_a_pair": territory.rooms_with_a_pair(shares, RUN_KEYS, len(layout.names)),
        "room_split": territory.room_split(counts, RUN_KEYS),
    }
    if world.spawn == "static":
        homes = [
            (agent, layout.nearest_place(c)) for agent, c in enumerate(world.static_spawns(layout))
        ]
        at_home = shares[shares.index.droplevel(RUN_KEYS).isin(homes)]
        metrics["least_home_share"] = at_home.groupby(RUN_KEYS).min()
    return metrics
