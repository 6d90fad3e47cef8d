"""A decision in the target world, on one core, beside PyIBL and SpeedyIBL."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean
from unittest.mock import patch

from benchmarks.peers import decisions, in_stretches, one_run, pyibl_timed, speedy
from benchmarks.timing import Row, Stopwatch, against, at_most, seconds, study, times, typical
from iblgrid.study.simulation import Simulation

# Two of the study's runs, which between them have every level of every factor.
CONDITIONS = [
    {"rewards": "dirichlet", "spawn": "common", "fov": 1},
    {"rewards": "uniform", "spawn": "distinct", "fov": 3},
]


class Compiled:
    """Timed in each of a peer's pauses, so that a change in the machine's speed falls on both."""

    def __init__(self) -> None:
        self.runs = [one_run(0, "compiled", **condition) for condition in CONDITIONS]
        self.made, self.costs = self.play(), list[float]()

    def play(self) -> int:
        return sum(decisions(Simulation(run)) for run in self.runs)

    def __call__(self) -> None:
        self.costs.append(seconds(self.play, 3) / self.made)

    @property
    def cost(self) -> float:
        """Seconds per decision."""
        return fmean(self.costs)


def reference() -> tuple[float, float, float]:
    """Seconds per decision inside PyIBL's calls, in all, and in the compiled engine meanwhile."""
    calls, whole, ours = Stopwatch(), Stopwatch(), Compiled()
    decisions(Simulation(one_run(0, "reference", episodes=1)))
    with pyibl_timed(calls):
        runs = (whole.timed(Simulation)(one_run(0, "reference", **c)) for c in CONDITIONS)
        made = sum(in_stretches(simulation, ours, whole) for simulation in runs)
    return calls.seconds / made, whole.seconds / made, ours.cost


def measure() -> Iterator[Row]:
    compiled = Compiled()
    theirs = speedy(compiled.runs, compiled)
    yield against("A decision, against SpeedyIBL", theirs, compiled.cost, 280, 500)
    with patch("iblgrid.models.ibl.settings.SHARDS", 1):
        plain, _, ours = reference()
    yield against("Against PyIBL, one `Agent` per seat", plain, ours, 700, 1200)
    sharded, engine, ours = reference()
    yield against("Against PyIBL as the reference engine shards it", sharded, ours, 450, 1000)
    whole = partial(study, "specialization", "--no-figures", one_core=True, count=True)
    usual, long = (c.seconds / c.decisions for c in (typical(whole), whole("--episodes", 10_000)))
    yield against("A decision through `iblgrid run`, against SpeedyIBL", theirs, usual, 80, 150)
    measure = "That cost at 10,000 episodes over 1,000"
    yield at_most(measure, times(long, usual), long / usual, "x", 1.25, 1)
    measure = "The reference engine over its PyIBL calls"
    yield at_most(measure, times(engine, sharded), engine / sharded, "x", 1.1)
