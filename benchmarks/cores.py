"""Whole commands on two cores, against the same held to one."""

from collections.abc import Iterator
from statistics import median

from benchmarks.timing import Row, command

RUN = "-m iblgrid run --out out"
SCRIPT = "import iblgrid; iblgrid.run(iblgrid.design('specialization').replace(maps=110), 'out')"
DQN = "four-rooms --only experiment=2 --only view=relative"
CASES = {
    "The specialization study": f"{RUN} specialization".split(),
    "With 110 maps": f"{RUN} specialization --maps 110".split(),
    "With 110 maps, from Python": ["-c", SCRIPT],
    "Two DQN runs of 500 episodes": f"{RUN} {DQN} --replicates 2 --episodes 500".split(),
}


def measure() -> Iterator[Row]:
    for study in ("specialization", DQN):  # so that nothing has to compile
        command(*f"{RUN} {study} --episodes 2".split())
    for title, line in CASES.items():
        # In turn, so that a change in the machine's speed falls on both.
        costs = [command(*line, one_core=turn % 2 == 0).seconds for turn in range(6)]
        one, two = median(costs[::2]), median(costs[1::2])
        yield Row(title, f"{one:.1f} s, {two:.1f} s", one / two, "x", 1.7, 1.9)
