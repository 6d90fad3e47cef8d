"""Which learner coordinates as people do? Teams of each kind play the games that people played."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import qmc, wasserstein_distance

from iblgrid._compiled.arrays import Array
from iblgrid.analysis.intervals import summarise
from iblgrid.bounds import Bounds
from iblgrid.jobs.progress import display
from iblgrid.jobs.runner import Runner
from iblgrid.models import LEARNERS
from iblgrid.study.condition import Condition, Run
from iblgrid.study.default_utility import default_utility
from iblgrid.study.simulation import Simulation
from iblgrid.worlds.games import ElFarol, Exes, sharing

METRICS = ["efficiency", "fairness", "turn_taking", "payoff"]
MATCHED = METRICS[:3]  # payoff follows from efficiency
CELL = ["game", "stakes"]
CANDIDATES = 256  # for each learner and game
COPIES = 5  # simulated teams for each human one
BIN = 5  # rounds in a point of a learning curve

RATE = Bounds(0.01, 1, log=True)
EXPLORING = {
    "epsilon_start": Bounds(0, 1),
    "epsilon_decay": Bounds(0.7, 1),
    "discount": Bounds(0, 0.95),
}
HOPE = Bounds(0, 2, unit="outcome")  # 1 is the best payoff
SEARCHED: dict[str, dict[str, Bounds]] = {
    "ibl": {
        "decay": Bounds(0.05, 10, log=True),
        "noise": Bounds(0.02, 3, log=True),
        "default_utility": HOPE,
        "lapse": Bounds(0, 0.5),
    },
    "dqn": EXPLORING
    | {"learning_rate": Bounds(1e-4, 0.1, log=True), "batch_size": Bounds(1, 16, log=True)},
    "q": EXPLORING | {"learning_rate": RATE, "initial_value": HOPE},
}
# The default target network would be copied twice in a whole game.
GIVEN: dict[str, dict[str, Any]] = {"dqn": {"target_period": 1, "replay_capacity": 128}}


@dataclass(frozen=True)
class HumanTeam:
    """The game that some people played, and what each chose and received, at [round, player]."""

    number: int
    stakes: str
    world: Exes | ElFarol
    choices: Array
    payoffs: Array

    @property
    def half(self) -> int:
        return self.number % 2

    @cached_property
    def best_payoff(self) -> float:
        return self.world.high if isinstance(self.world, Exes) else 1.0

    @cached_property
    def most(self) -> Any:
        """What the team can earn in a round, or in each round."""
        world = self.world
        if isinstance(world, Exes):
            return world.high + 1
        stretch = np.searchsorted(world.change_at, np.arange(world.episodes), side="right")
        return np.minimum(world.capacity, world.agents)[stretch]

    def measured(self, choices: Array, payoffs: Array) -> dict[str, Any]:
        """The metrics of one playing of this team's game, and its efficiency in each round."""
        curve = payoffs.sum(axis=1) / self.most
        keys = {"game": self.world.name, "stakes": self.stakes, "team": self.number}
        shared = sharing((choices == 0) & (payoffs > 0))
        return keys | {
            "efficiency": curve.mean(),
            **shared,
            "payoff": payoffs.mean(),
            "curve": curve,
        }


def human_teams(exes: pd.DataFrame, el_farol: pd.DataFrame) -> Iterator[HumanTeam]:
    """From the two tables of rounds. Each team has the rules and the length of its own game."""

    def team(number: int, stakes: str, world: Exes | ElFarol, rows: pd.DataFrame) -> HumanTeam:
        rows = rows.assign(choice=rows["choice"].map(world.choices.index))
        wide = rows.pivot(index="round", columns="player")
        return HumanTeam(
            number, stakes, world, wide["choice"].to_numpy(), wide["payoff"].to_numpy()
        )

    for (stakes, pair), rows in exes.groupby(["stakes", "pair"]):
        high = 4 if stakes == "high" else 2
        yield team(pair, stakes, Exes(high=high, episodes=rows["round"].nunique()), rows)
    for group, rows in el_farol.groupby("group"):
        blocks = rows.groupby("block").agg(first=("round", "min"), capacity=("capacity", "first"))
        bar = ElFarol(
            agents=rows["player"].nunique(),
            episodes=rows["round"].nunique(),
            capacity=blocks["capacity"].tolist(),
            change_at=(blocks["first"] - rows["round"].min()).tolist()[1:],
        )
        yield team(group, "", bar, rows)


@dataclass(frozen=True)
class Trial:
    """One kind of agent, with one choice of settings, in place of each of some teams."""

    label: str
    kind: str
    teams: Sequence[HumanTeam]
    recall: str = "nothing"
    shares: Sequence[float] = ()  # of the way through each searched range; none for the defaults
    copies: int = COPIES
    seed: int = 0

    def settings(self, best_payoff: float) -> dict[str, Any]:
        ranges = zip(SEARCHED.get(self.kind, {}).items(), self.shares, strict=False)
        # Settings seed a run, and their last digits would depend on the processor.
        values: dict[str, Any] = {
            name: float(f"{bounds.given(0, best_payoff).at(share):.6g}")
            for (name, bounds), share in ranges
        }
        if "batch_size" in values:
            values["batch_size"] = round(values["batch_size"])
        return values and GIVEN.get(self.kind, {}) | values


def play(trial: Trial) -> pd.DataFrame:
    """A row for each simulated team."""
    rows = []
    for team in trial.teams:
        world = team.world.model_copy(update={"recall": trial.recall})
        usual = {"default_utility": default_utility(world)} if trial.kind == "ibl" else {}
        seats = (LEARNERS[trial.kind](**usual | trial.settings(team.best_payoff)),) * world.agents
        for copy in range(trial.copies):
            run = Run(
                Condition({}, world, seats), 0, team.number * COPIES + copy, trial.seed, "compiled"
            )
            records, _ = Simulation(run).play_episodes(range(world.episodes))
            rows.append(team.measured(records["choice"], records["reward"]))
    return pd.DataFrame(rows).assign(learner=trial.label)


def distances(table: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """How far a learner's teams lie from people's, in each condition and on each metric.

    `distance` is the earth mover's distance between the two distributions over teams, in standard
    deviations of people's teams. It is never less than the gap between the means, in that unit.
    """
    rows = []
    for cell, theirs in people.groupby(CELL):
        ours = table[(table[CELL] == list(cell)).all(axis=1)]
        for metric in MATCHED if len(ours) else ():
            spread = theirs[metric].std() or np.nan  # teams that are all alike give no unit
            far = wasserstein_distance(ours[metric], theirs[metric]) / spread
            rows.append((*cell, metric, ours[metric].mean() - theirs[metric].mean(), far))
    return pd.DataFrame(rows, columns=[*CELL, "metric", "difference", "distance"])


def compare(
    teams: Sequence[HumanTeam], runner: Runner, candidates: int = CANDIDATES
) -> Mapping[str, pd.DataFrame]:
    """The study's tables. `teams` has a row for each team, and the others are aggregates."""
    people = pd.DataFrame([team.measured(team.choices, team.payoffs) for team in teams])
    games = [
        [team for team in teams if team.world.name == name] for name in people["game"].unique()
    ]
    search = [
        Trial(
            f"{kind}-calibrated",
            kind,
            some,
            ("nothing", "last-round")[number % 2],
            point,
            1,
            seed=1,
        )
        for some in games
        for kind, ranges in SEARCHED.items()
        for number, point in enumerate(qmc.LatinHypercube(len(ranges), seed=0).random(candidates))
    ]
    chosen, calibration = _calibrate(search, _play_all(search, runner, "calibrating"), people)
    usual = [Trial("random", "random", teams)]
    for kind in SEARCHED:
        usual += [Trial(kind, kind, teams), Trial(f"{kind}-last-round", kind, teams, "last-round")]
    played = pd.concat(
        [people.assign(learner="people"), *_play_all(usual + chosen, runner, "playing")]
    )
    # Each human team is one unit of an interval, as a map is in a study.
    played = played.assign(map=played["team"], replicate=0).reset_index(drop=True)
    halves = [people[people["team"] % 2 == half] for half in (0, 1)]
    far = {name: distances(own, people) for name, own in played.groupby("learner", sort=False)}
    far["people"] = distances(*halves)  # what chance alone makes of equal distributions
    return {
        "teams": played[[*CELL, "learner", *METRICS]],
        "summary": summarise(played, [*CELL, "learner"], METRICS),
        "curves": _curves(played),
        "distances": pd.concat(far, names=["learner"]).reset_index(level=0),
        "calibration": calibration,
    }


def _play_all(trials: Sequence[Trial], runner: Runner, title: str) -> list[pd.DataFrame]:
    tables: dict[int, pd.DataFrame] = {}
    with display(title, {title: 0}, {title: len(trials)}, runner.progress) as shown:

        def keep(order: tuple[int, Trial], table: pd.DataFrame) -> None:
            tables[order[0]] = table
            shown.count(title, len(tables))

        place: Any = "here" if runner.jobs == 1 else "processes"
        for _, failure in runner.complete(place, _play_numbered, enumerate(trials), keep, shown):
            raise failure
    return [tables[number] for number in range(len(trials))]


def _play_numbered(order: tuple[int, Trial]) -> pd.DataFrame:
    return play(order[1])


def _calibrate(
    search: Sequence[Trial], tables: Sequence[pd.DataFrame], people: pd.DataFrame
) -> tuple[list[Trial], pd.DataFrame]:
    """The candidate nearest to each half of a game's teams, set to play for the other half."""
    best: dict[tuple[str, str, int], tuple[float, Trial]] = {}
    for trial, table in zip(search, tables, strict=True):
        for half in (0, 1):
            own, theirs = (each[each["team"] % 2 == half] for each in (table, people))
            key, far = (
                (trial.teams[0].world.name, trial.kind, half),
                distances(own, theirs)["distance"].mean(),
            )
            if key not in best or far < best[key][0]:
                best[key] = far, trial
    chosen, rows = [], []
    for (game, kind, half), (far, trial) in best.items():
        others = [team for team in trial.teams if team.half != half]
        chosen.append(replace(trial, teams=others, copies=COPIES, seed=0))
        about = {
            "game": game,
            "learner": kind,
            "half": half,
            "distance": far,
            "recall": trial.recall,
        }
        rows.append(about | trial.settings(best_payoff=1))
    return chosen, pd.DataFrame(rows)


def _curves(played: pd.DataFrame) -> pd.DataFrame:
    """Efficiency in bins of rounds, each named by its first round."""
    rounds = played.explode("curve").astype({"curve": float})
    rounds["round"] = rounds.groupby(level=0).cumcount() // BIN * BIN + 1
    rounds = rounds.drop(columns=METRICS).rename(columns={"curve": "efficiency"})
    return summarise(rounds.reset_index(drop=True), [*CELL, "learner", "round"], ["efficiency"])


def trials_table(teams: Sequence[HumanTeam]) -> pd.DataFrame:
    """Each person's choices for `fit`, with their own last choice and payoff as `last_round`."""
    people = []
    for team in teams:
        for player in range(team.world.agents):
            choice, outcome = team.choices[:, player], team.payoffs[:, player]
            last = [f"{c} {o:g}" for c, o in zip(choice[:-1], outcome[:-1], strict=True)]
            name = f"{team.stakes}{team.number}-{player}"
            columns = {"choice": np.array(team.world.choices)[choice], "outcome": outcome}
            keys = {"participant": name, "problem": 1, "trial": np.arange(len(choice)) + 1}
            people.append(pd.DataFrame(keys | columns | {"last_round": ["first", *last]}))
    return pd.concat(people, ignore_index=True)
