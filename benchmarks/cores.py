"""Whole commands on two cores, against the same held to one."""

from collections.abc import Iterator
from statistics import median

from benchmarks.timing import Row, study

DQN = "four-rooms --only experiment=2 --only view=relative"
CASES = {
    "The specialization study": "specialization",
    "With 110 maps": "specialization --maps 110",
    "With 10,000 episodes": "specialization --episodes 10000",
    "Two DQN runs of 500 episodes": f"{DQN} --replicates 2 --episodes 500",
}


def measure() -> Iterator[Row]:
    for title, line in CASES.items():
        study(*line.split(), "--episodes", 2)  # so that nothing has to compile
        # In turn, so that a change in the machine's speed falls on both.
        costs = [study(*line.split(), one_core=turn % 2 == 0).seconds for turn in range(6)]
        one, two = median(costs[::2]), median(costs[1::2])
        yield Row(title, f"{one:.1f} s, {two:.1f} s", one / two, "x", 1.7, 1.9)
