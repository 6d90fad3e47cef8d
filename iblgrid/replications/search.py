"""A search for one learner's settings: Optuna proposes candidates, and stops poor ones early."""

import json
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import optuna
import pandas as pd

from iblgrid.files import replacing
from iblgrid.replications.comparison_design import Values, for_its_view
from iblgrid.study.design import Design
from iblgrid.study.team import Team

SEED, FIRST_MAP = 1, 1000  # the study has seed 0, and maps from 0
PROMOTED = 4  # one candidate in so many goes on to the next stage
RANDOM_SHARE = 0.25  # of the candidates, which are drawn before the sampler follows the scores
CHALLENGERS = 2  # the best of the search, who meet the first candidate in the final
EDGE, WIDENING, NEARBY = 0.1, 0.25, 0.15  # shares of a range, on its own scale


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, which may be widened as far as `least` and `most`.

    The scale "near 1" is the logarithm of the distance from 1, as suits a discount.
    """

    low: float
    high: float
    scale: Literal["linear", "log", "whole", "near 1"] = "log"
    least: float = 0
    most: float = math.inf

    def position(self, value: float) -> float:
        if self.scale == "near 1":
            return -math.log(1 - value)
        return value if self.scale == "linear" else math.log(value)

    def value(self, position: float) -> float:
        """The number at a position, to two significant digits."""
        if self.scale == "near 1":
            return round(1 - float(f"{math.exp(-position):.2g}"), 10)
        value = float(f"{position if self.scale == 'linear' else math.exp(position):.2g}")
        return round(value) if self.scale == "whole" else value

    def edge(self, value: float) -> str:
        """Which end a value lies near, if either."""
        low, high, here = map(self.position, (self.low, self.high, value))
        share = (here - low) / (high - low)
        return "low" if share < EDGE else "high" if share > 1 - EDGE else ""

    def widened(self, best: float) -> Self:
        low, high = map(self.position, (self.low, self.high))
        more = WIDENING * (high - low)
        if self.edge(best) == "low":
            return replace(self, low=max(self.least, self.value(low - more)))
        if self.edge(best) == "high":
            return replace(self, high=min(self.most, self.value(high + more)))
        return self

    def ends(self, near: float | None) -> tuple[float, float]:
        """The positions between which to draw: anywhere, or else near a value."""
        low, high = map(self.position, (self.low, self.high))
        if near is None:
            return low, high
        here, reach = self.position(near), NEARBY * (high - low)
        return max(low, here - reach), min(high, here + reach)


Space = Mapping[str, Range | tuple[Any, ...]]  # a range or some choices, by setting


class Stage(NamedTuple):
    conditions: int  # how many of the course's are played
    episodes: int


@dataclass(frozen=True)
class Course:
    """What every learner's candidates play in one world, and how many each learner gets."""

    conditions: Sequence[Values]
    stages: Sequence[Stage]
    scored: int  # the score is the mean of the last so many episodes
    candidates: int
    final_rounds: int = 0  # how often the finalists play every condition again, on fresh maps


@dataclass(frozen=True)
class Search:
    course: Course
    given: Values
    space: Space
    start: Values  # the first candidate, which is never stopped early
    usable: Callable[[Values], Values] = dict  # from drawn values to the settings that are played


@dataclass
class Candidate:
    """One team per condition. Each goes on from where the last stage left it."""

    search: Search
    settings: Values
    first_map: int = FIRST_MAP
    teams: dict[int, tuple[Team, list[float]]] = field(default_factory=dict)
    seconds: float = 0

    def score(self, stage: Stage) -> float:
        search, start, scores = self.search, time.thread_time(), []
        for number, condition in zip(range(stage.conditions), cycle(search.course.conditions)):
            settings = search.given | condition | for_its_view(self.settings, condition.get("fov"))
            world = Design(settings=settings).conditions()[0].world
            if number not in self.teams:
                own_map = self.first_map + number if world.most_maps > 1 else 0
                self.teams[number] = Team(own_map, seed=SEED, **settings), []
            team, history = self.teams[number]
            if more := stage.episodes - len(history):
                history.extend(world.team_metrics(team.train(more))[world.score])
            scores.append(pd.Series(history).tail(search.course.scored).mean())
        self.seconds += time.thread_time() - start
        return float(sum(scores) / len(scores))


def run_search(search: Search, checkpoint: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of the candidates, and one of the ranges at the start and at the end.

    The first half of the candidates come from anywhere in the ranges, and the rest from near the
    best so far. If the course has a final, the winner of that is the best. The search is
    deterministic, so it resumes by reading `checkpoint`'s scores again.
    """
    course, space = search.course, dict(search.space)
    known = json.loads(checkpoint.read_bytes()) if checkpoint.exists() else {}

    def scored(candidate: Candidate, stage: Stage) -> tuple[float, float]:
        key = json.dumps([search.given, candidate.settings, stage], sort_keys=True)
        if key not in known:
            known[key] = candidate.score(stage), candidate.seconds
            with replacing(checkpoint) as path:
                path.write_text(json.dumps(known), encoding="utf-8")
        return known[key]

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(
            seed=SEED, n_startup_trials=round(RANDOM_SHARE * course.candidates), multivariate=False
        ),
        pruner=optuna.pruners.SuccessiveHalvingPruner(1, PROMOTED),
    )
    ranges = {name: each for name, each in space.items() if isinstance(each, Range)}
    study.enqueue_trial(search.start | {n: r.position(search.start[n]) for n, r in ranges.items()})
    rows, played, best = [], [], Values()
    for number in range(course.candidates):
        trial = study.ask()
        near = best if number >= course.candidates / 2 else {}
        drawn = {n: _draw(trial, n, each, near.get(n)) for n, each in (space | ranges).items()}
        candidate = Candidate(search, search.usable(drawn if number else search.start))
        for rung, stage in enumerate(course.stages):
            score, seconds = scored(candidate, stage)
            trial.report(score, PROMOTED**rung)
            if stage == course.stages[-1]:
                study.tell(trial, score)
            elif trial.should_prune() and number:
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        played.append(candidate.settings)
        rows.append((number + 1, rung + 1, score, study.best_value, seconds))
        best = played[study.best_trial.number]
        if number + 1 < course.candidates:
            ranges = {n: r.widened(best[n]) if n in best else r for n, r in ranges.items()}
    table = pd.DataFrame(rows, columns=["candidate", "stage", "score", "best_so_far", "seconds"])
    winner = study.best_trial.number
    if course.final_rounds:
        # The best of many noisy scores is partly luck, which other maps do not share.
        fresh = FIRST_MAP + len(course.conditions)
        final = Stage(course.final_rounds * len(course.conditions), course.stages[-1].episodes)
        challengers = table[1:].nlargest(CHALLENGERS, ["stage", "score"]).index
        table["final_score"] = pd.Series(
            {n: scored(Candidate(search, played[n], fresh), final)[0] for n in (0, *challengers)}
        )
        winner = int(table["final_score"].idxmax())
    table["best"] = table.index == winner
    return table.join(pd.DataFrame(played, dtype=object)), _ranges(space, ranges, played[winner])


def _draw(trial: optuna.Trial, name: str, among: Range | tuple[Any, ...], near: Any) -> Any:
    if not isinstance(among, Range):
        return trial.suggest_categorical(name, among)
    return among.value(trial.suggest_float(name, *among.ends(near)))


def _ranges(first: Space, last: Mapping[str, Range], best: Values) -> pd.DataFrame:
    rows = []
    for name, begun in first.items():
        if isinstance(begun, Range):
            ended, edge = last[name], last[name].edge(best[name]) if name in best else ""
            is_limit = edge and ended.widened(best[name]) == ended
            ends = begun.low, begun.high, ended.low, ended.high
            rows.append([name, *ends, best.get(name), "limit" if is_limit else edge])
    return pd.DataFrame(
        rows, columns=["setting", "first_low", "first_high", "low", "high", "best", "edge"]
    )
