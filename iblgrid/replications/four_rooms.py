"""The four-room thesis: eight independent DQN agents collect tasks, under three ways of seeing."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from iblgrid.analysis import territory
from iblgrid.analysis.claims import Evidence, judge, judge_parts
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
from iblgrid.study.manifest import Manifest
from iblgrid.study.measures import heatmap, measured
from iblgrid.study.results import Results
from iblgrid.study.study import Study
from iblgrid.worlds.rooms import Rooms

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        maps=1,
    )
    headline = ("tasks", "wall_collisions", "agent_collisions", "division_of_labour")

    def more_metrics(self, batch: Batch, team: pd.DataFrame) -> pd.DataFrame:
        world = batch.condition.world
        assert isinstance(world, Rooms)
        return pd.DataFrame(_history(world, team) | _territory(world, batch))

    def conclusions(self, finished: pd.DataFrame, manifest: Manifest) -> dict[str, pd.DataFrame]:
        full_length = manifest.conditions[0].world.episodes == THESIS_EPISODES
        evidence = Evidence(finished if full_length else finished[:0], FACTORS)
        return {"claims": judge(CLAIMS, evidence), "contrasts": judge_parts(CLAIMS, evidence)}

    def figures(self, results: Results) -> Iterator[tuple[str, "Figure"]]:
        from iblgrid.plots import rooms, seeing

        world = results.manifest.conditions[0].world
        assert isinstance(world, Rooms)
        layout = world.layout(0)
        yield "figure-01-views", seeing.views(world)
        yield "figure-02-spawns", rooms.spawn_areas(layout)
        yield "figure-03-ray-casting", seeing.ray_casting()
        for number, experiment in CURVES.items():
            if len(curves := results.curves[results.curves["experiment"] == experiment]):
                switch = world.episodes if experiment == SWITCH else None
                figure = rooms.training(curves, TITLES[experiment], switch)
                yield f"figure-{number:02}-experiment-{experiment}", figure
        counts = results.table("heatmap") if results.has("heatmap") else None
        for number, (experiment, views) in HEATMAPS.items() if counts is not None else ():
            chosen = counts[(counts["experiment"] == experiment) & counts["view"].isin(views)]
            if len(chosen := chosen[(chosen["map"] == 0) & (chosen["replicate"] == 0)]):
                figure = rooms.territories(chosen, layout, TITLES[experiment])
                yield f"figure-{number:02}-territories", figure


def _history(world: Rooms, team: pd.DataFrame) -> dict[str, pd.Series]:
    """What the claims say of the course of training. Windows scale with the run's length."""
    team = team.assign(collisions=team["wall_collisions"] + team["agent_collisions"])

    def scaled(episodes: int) -> int:
        return world.scaled(episodes / THESIS_EPISODES)

    def mean(metric: str, end: int, length: int) -> pd.Series:
        window = team[team["episode"].between(end - scaled(length), end - 1)]
        return window.groupby(RUN_KEYS)[metric].mean()

    def largest_fall(tasks: pd.Series) -> float:
        moving = tasks.rolling(scaled(100)).mean()
        return (moving.cummax() - moving).iloc[scaled(7500) :].max()

    return {
        "early_tasks": mean("tasks", scaled(7500), 7500),
        "first_agent_collisions": mean("agent_collisions", scaled(1000), 1000),
        "midway_tasks": mean("tasks", scaled(17_500), 1000),
        "midway_wall_collisions": mean("wall_collisions", scaled(17_500), 1000),
        "switch_tasks": mean("tasks", world.episodes + scaled(100), 100),
        "switch_collisions": mean("collisions", world.episodes + scaled(100), 100),
        "largest_fall": team.groupby(RUN_KEYS)["tasks"].agg(largest_fall),
    }


def _territory(world: Rooms, batch: Batch) -> dict[str, pd.Series]:
    layout = world.layout(0)
    unbalanced = territory.unbalanced(measured(batch, batch.episodes), len(layout.letters))
    counts = heatmap(batch)
    if counts is None:
        return {"unbalanced": unbalanced}
    counts["room"] = layout.place[counts["y"] * layout.width + counts["x"]]
    shares = territory.room_shares(counts, RUN_KEYS)
    metrics = {
        "unbalanced": unbalanced,
        "main_room_share": shares.groupby([*RUN_KEYS, "agent"]).max().groupby(RUN_KEYS).mean(),
        "room_split": territory.room_split(counts, RUN_KEYS),
    }
    if world.spawn == "static":
        homes = [
            (agent, layout.nearest_place(c)) for agent, c in enumerate(world.static_spawns(layout))
        ]
        at_home = shares[shares.index.droplevel(RUN_KEYS).isin(homes)]
        metrics["least_home_share"] = at_home.groupby(RUN_KEYS).min()
    return metrics
