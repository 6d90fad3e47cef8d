"""IBL and the yardsticks in the four rooms, with the compact state."""

from collections.abc import Iterator
from typing import Any

from benchmarks.peers import decisions, one_run, speedy
from benchmarks.timing import Row, against, at_most, study, times
from iblgrid.study.simulation import Simulation

SHORT = 30  # episodes that SpeedyIBL plays, as it slows with every one


def cost(episodes: int, **settings: Any) -> float:
    """Seconds a decision."""
    simulation = Simulation(one_run(world="rooms", episodes=episodes, **settings))
    made = decisions(simulation)
    return simulation.played.seconds / made


def measure() -> Iterator[Row]:
    for credit in ("equal", "discounted"):
        cost(1, credit=credit)
        ours = cost(SHORT, credit=credit)
        theirs = speedy([one_run(world="rooms", episodes=SHORT, credit=credit)])
        yield against(f"IBL with {credit} credit, against SpeedyIBL", theirs, ours, 100)
        short, long = cost(250, credit=credit), cost(2500, credit=credit)
        measure = "Its cost at 2,500 episodes over 250"
        yield at_most(measure, times(long, short), long / short, "x", 1.25, 1)
    ibl = cost(250)
    for kind in ("q", "random"):
        yield against(f"`{kind}`, against IBL with equal credit", ibl, cost(250, learner=kind), 1)
    only = "--only", "world=rooms", "--only", "learner=ibl-view", "--only", "spawn=dynamic"
    view = study("ibl-vs-dqn", *only, "--replicates", 1, "--no-figures")
    measure = "Peak memory with the whole view as the state"
    yield at_most(measure, "2,500 episodes", view.gigabytes, "GB", 2)
