"""The peers as seats in iblgrid's own worlds, with a stopwatch on their calls alone."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self
from unittest.mock import patch

import numpy as np
import pyibl
import speedyibl

import iblgrid
from benchmarks.timing import Stopwatch
from iblgrid.models.ibl.credit import assign_credit
from iblgrid.models.ibl.reference import worlds_situation
from iblgrid.models.ibl.settings import IBL
from iblgrid.study.condition import Run
from iblgrid.study.simulation import Simulation
from iblgrid.worlds.percept import SCORED, Percept

STRETCHES = 10


def one_run(number: int = 0, engine: Any = "compiled", **settings: Any) -> Run:
    (condition,) = iblgrid.Design(settings=settings, engine=engine).conditions()
    return Run(condition, number, 0, 0, engine)


def decisions(simulation: Simulation) -> int:
    """Play a run to its end."""
    simulation.play(simulation.run.length)
    return int(simulation.records["steps"].sum())


def in_stretches(simulation: Simulation, pause: Callable[[], None], watch: Stopwatch) -> int:
    """As `decisions`, with some pauses that `watch` leaves out."""
    for stretch in range(1, STRETCHES + 1):
        watch.timed(simulation.play)(simulation.run.length * stretch // STRETCHES)
        pause()
    return decisions(simulation)


class SpeedySeat:
    def __init__(self, learner: IBL, watch: Stopwatch) -> None:
        self.rule = learner.rule
        self.model = speedyibl.Agent(learner.default_utility, learner.noise, learner.decay)
        self.choose, self.respond = watch.timed(self.model.choose), watch.timed(self.model.respond)
        self.rewrite = watch.timed(self.model.equal_delay_feedback)
        self.trail: list[tuple[Any, ...]] = []

    def act(self, percept: Percept) -> int:
        situation = worlds_situation(percept)
        return self.choose([(situation, action) for action in range(4)])[1]

    def learn(self, percept: Percept) -> None:
        outcome, event = percept.outcome, percept.event
        self.respond(outcome)
        self.trail.append((*self.model.option, outcome, event))
        if event == SCORED:
            credited = np.empty(len(self.trail))
            outcomes, events = np.array([step[2:] for step in self.trail]).T
            assign_credit(self.rule, outcomes, events, credited)
            for step, final in zip(self.trail[::-1], credited[::-1].tolist(), strict=True):
                if final != step[2]:
                    self.rewrite(final, [step])
            self.trail = []

    def end_episode(self) -> None:
        self.trail = []

    def prepared(self, decisions: int) -> Self:
        return self


def speedy(runs: list[Run], pause: Callable[[], None] = lambda: None) -> float:
    """SpeedyIBL's seconds a decision."""
    random.seed(0)
    watch, made = Stopwatch(), 0
    for run in runs:
        seats = [SpeedySeat(seat, watch) for seat in run.condition.seats if isinstance(seat, IBL)]
        made += in_stretches(Simulation(run, seats), pause, Stopwatch())
    return watch.seconds / made


@contextmanager
def pyibl_timed(watch: Stopwatch) -> Iterator[None]:
    agent: dict[str, Any] = {
        name: watch.timed(getattr(pyibl.Agent, name)) for name in ("advance", "choose", "respond")
    }
    update = watch.timed(pyibl.DelayedResponse.update)
    with (
        patch.multiple(pyibl.Agent, **agent),
        patch.object(pyibl.DelayedResponse, "update", update),
    ):
        yield
