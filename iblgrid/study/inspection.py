"""Percepts with which to ask an agent what it has learned."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from iblgrid._compiled.calls import Calls, call_now
from iblgrid.episode import Game
from iblgrid.models.base import Engine, Learner
from iblgrid.study.condition import Run
from iblgrid.worlds.percept import Percept, Sight, Space
from iblgrid.worlds.stage import Stage, show

SAMPLED_STEPS = 5000
MOST_SITUATIONS = 200


def alone_on(run: Run, agent: int, cells: list[int]) -> Iterator[Percept]:
    """What an agent perceives on each of some cells of a grid, with nothing else in sight."""
    settings, calls = run.condition.world, Calls()
    world: Any = settings.build(run.map, run.world_seed())
    space = settings.space(run.map)
    stage = Stage.of(world, space, [learner.sight for learner in run.condition.seats])
    world.reset(0)
    calls.add(show, world, stage, "situation")
    with calls.table() as table:
        for cell in cells:
            world.alone(agent, cell)
            call_now(table, 0, agent)
            yield stage.percept(space, agent).copy()


class Onlooker(Learner):
    """Acts at random, and keeps one percept of each situation that it meets."""

    sees: Sight

    @property
    def sight(self) -> Sight:
        return self.sees

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> OnlookerSeat:
        return OnlookerSeat(np.random.default_rng(seed))


class OnlookerSeat:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.met: dict[tuple[int, ...], Percept] = {}

    def act(self, percept: Percept) -> int:
        if len(self.met) < MOST_SITUATIONS:
            self.met.setdefault(percept.situation, percept)
        return int(self.rng.integers(len(percept.offered)))

    def learn(self, percept: Percept) -> None:
        pass

    def end_episode(self) -> None:
        pass

    def prepared(self, decisions: int) -> Self:
        return self


def situations_met(run: Run, agent: int) -> list[Percept]:
    """Off a grid: the situations that a seat meets when everyone acts at random, in order."""
    settings, learners = run.condition.world, run.condition.seats
    space = settings.space(run.map)
    onlookers = [Onlooker(sees=Sight(each.sight.state or "compact", True)) for each in learners]
    seats = [o.seat(space, np.random.SeedSequence(n), run.engine) for n, o in enumerate(onlookers)]
    game = Game(settings.build(run.map, run.world_seed()), space, onlookers, seats)
    game.play_episodes(range(max(1, SAMPLED_STEPS // space.max_steps)))
    return [percept for _, percept in sorted(seats[agent].met.items())]
