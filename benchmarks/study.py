"""The specialization study as a user runs it, on two cores."""

from collections.abc import Iterator
from functools import partial

from benchmarks.timing import Row, at_most, command, study, typical


def measure() -> Iterator[Row]:
    tiny = partial(study, "specialization", "--episodes", 10, "--maps", 2)
    cold, _ = tiny(cold=True), tiny()
    whole = typical(partial(study, "specialization"), 5)
    large = study("specialization", "--maps", 110)
    yield at_most("The whole study, with CSVs and figures", "", whole.seconds, "s", 15, 6)
    yield at_most("Its peak memory", "", whole.gigabytes, "GB", 1, 0.5)
    yield at_most("The same with 110 maps", f"{large.seconds:.1f} s", large.gigabytes, "GB", 2, 1)
    helped = typical(partial(command, "-m", "iblgrid", "--help"), 5)
    yield at_most("`iblgrid --help`", "", helped.seconds, "s", 0.5, 0.2)
    drawn, undrawn = typical(tiny, 5), typical(partial(tiny, "--no-figures"), 5)
    yield at_most("A tiny study", "10 episodes, 2 maps", drawn.seconds, "s", 3, 1.5)
    yield at_most("The same without figures", "", undrawn.seconds, "s", 3, 1.5)
    yield at_most("The same with figures and an empty compile cache", "", cold.seconds, "s", 45, 20)
    one_view = "--only", "view=relative", "--episodes", 2
    dqn = study("four-rooms", *one_view, cold=True)
    yield at_most("A tiny DQN study with an empty cache", "one view", dqn.seconds, "s", 45, 20)
