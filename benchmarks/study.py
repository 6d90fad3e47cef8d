"""The specialization study as a user runs it, on two cores."""

from collections.abc import Iterator

from benchmarks.timing import Row, command, study


def measure() -> Iterator[Row]:
    tiny = "specialization", "--episodes", 10, "--maps", 2
    cold = study(*tiny, cold=True)
    study(*tiny)
    whole = sorted((study("specialization") for _ in range(3)), key=lambda cost: cost.seconds)[1]
    large = study("specialization", "--maps", 110)
    yield Row(
        "The whole study, with CSVs and figures", "median of 3", whole.seconds, "s", 15, 6, True
    )
    yield Row("Its peak memory", "", whole.gigabytes, "GB", 1, 0.5, True)
    yield Row(
        "Peak memory with 110 maps", f"{large.seconds:.1f} s", large.gigabytes, "GB", 2, 1, True
    )
    helped = sorted(command("-m", "iblgrid", "--help").seconds for _ in range(5))[2]
    yield Row("`iblgrid --help`", "median of 5", helped, "s", 0.5, 0.2, True)
    yield Row("A tiny study", "10 episodes, 2 maps", study(*tiny).seconds, "s", 3, 1.5, True)
    yield Row(
        "The same without figures", "", study(*tiny, "--no-figures").seconds, "s", 3, 1.5, True
    )
    yield Row(
        "The same with figures and an empty compile cache", "", cold.seconds, "s", 45, 20, True
    )
