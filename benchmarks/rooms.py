"""IBL and the yardsticks in the four rooms, with the compact state."""

from collections.abc import Iterator
from typing import Any

from benchmarks.peers import decisions, one_run, speedy
from benchmarks.timing import Row, number, study
from iblgrid.study.simulation import Simulation

SHORT = 30  # episodes that SpeedyIBL plays, as it slows with every one


def cost(episodes: int, **settings: Any) -> float:
    """Seconds a decision."""
    simulation = Simulation(one_run(world="rooms", episodes=episodes, **settings))
    made = decisions(simulation)
    return simulation.played.seconds / made


def micro(*costs: float) -> str:
    return ", ".join(f"{number(each * 1e6)} µs" for each in costs)


def measure() -> Iterator[Row]:
    for credit in ("equal", "discounted"):
        cost(1, credit=credit)
        ours, theirs = (
            cost(SHORT, credit=credit),
            speedy([one_run(world="rooms", episodes=SHORT, credit=credit)]),
        )
        yield Row(
            f"IBL with {credit} credit, against SpeedyIBL",
            micro(theirs, ours),
            theirs / ours,
            "x",
            100,
        )
        short, long = cost(250, credit=credit), cost(2500, credit=credit)
        yield Row(
            "Its cost at 2,500 episodes over 250",
            micro(long, short),
            long / short,
            "x",
            1.25,
            1,
            True,
        )
    ibl = cost(250)
    for kind in ("q", "random"):
        own = cost(250, learner=kind)
        yield Row(f"`{kind}`, against IBL with equal credit", micro(ibl, own), ibl / own, "x", 1)
    only = "--only", "world=rooms", "--only", "learner=ibl-view", "--only", "spawn=dynamic"
    view = study("ibl-vs-dqn", *only, "--replicates", 1, "--no-figures")
    yield Row(
        "Peak memory with the whole view as the state",
        "2,500 episodes",
        view.gigabytes,
        "GB",
        2,
        None,
        True,
    )
