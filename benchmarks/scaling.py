"""Time and peak memory of whole commands at a usual size and at ten times it."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Cost, Row, at_most, command, study, two_workers

PETTINGZOO = """
import sys, iblgrid
env = iblgrid.parallel_env(sys.argv[1], fov=7, max_steps=100)
for step in range(int(sys.argv[2])):
    if not env.agents: env.reset()
    env.step({name: (step // 3 + n) % 4 for n, name in enumerate(env.agents)})
"""
STANDALONE = """
import sys, iblgrid
agent = iblgrid.IBLAgent(default_utility=5, seed=0)
for trial in range(int(sys.argv[1])):
    agent.respond(3 if agent.choose("ab") == "a" else 4 * (trial % 5 > 0))
"""
TEAM = "import sys, iblgrid; iblgrid.Team(fov=3).train(int(sys.argv[1]))"


def large_map() -> str:
    """40 x 40, with 16 targets and 16 spawns."""
    cells = np.full(1600, ".")
    cells[np.random.default_rng(0).permutation(1600)[:132]] = list("*" * 16 + "@" * 16 + "#" * 100)
    return "\n".join(map("".join, cells.reshape(40, 40)))


def fit(folder: Path, rows: int) -> Cost:
    """A thousand trials a person. No two outcomes are the same, which is the hardest case."""
    rng, path = np.random.default_rng(0), folder / "trials.csv"
    choices, outcomes = rng.integers(2, size=rows), rng.normal(size=rows)
    lines = (
        f"{n // 1000},{n // 100 % 10},{n % 100},{choices[n]},{outcomes[n]:.6f}\n"
        for n in range(rows)
    )
    path.write_text("participant,problem,trial,choice,outcome\n" + "".join(lines))
    return command("-m", "iblgrid", "fit", path, "--model", "habit")


def cases(folder: Path) -> Iterator[tuple[str, int, Callable[[int], Cost]]]:
    """Each case's title, its usual size, and its cost at a size."""
    (folder / "map.txt").write_text(large_map())
    own, wide = folder / "own.toml", folder / "wide.toml"
    own.write_text('maps = ["map.txt"]\nreplicates = 2\n[settings]\nfov = 7\nmax_steps = 100')

    def conditions(count: int) -> Cost:
        wide.write_text(f"maps = 2\n[factors]\ndecay = {np.linspace(0.1, 1, count).tolist()}")
        return study(wide, "--episodes", 100)

    maps = partial(study, "specialization", "--episodes", 100, "--maps")
    few = "specialization", "--only", "rewards=uniform", "--only", "spawn=distinct", "--maps", 2
    rooms = "four-rooms", "--only", "experiment=2", "--only", "view=local", "--episodes"
    yield "Command line: {} maps", 100, maps
    yield "Command line: {} episodes", 10_000, partial(study, *few, "--episodes")
    yield "Command line, DQN: {} episodes", 250, partial(study, *rooms)
    yield "TOML: {} conditions", 50, conditions
    yield "TOML, 40 x 40, 16 agents, fov 7: {} episodes", 1000, partial(study, own, "--episodes")
    yield "`iblgrid fit`, habit: {} trials", 100_000, partial(fit, folder)
    yield "`Team.train`: {} episodes", 10_000, partial(command, "-c", TEAM)
    yield "`IBLAgent`: {} trials", 100_000, partial(command, "-c", STANDALONE)
    steps = partial(command, "-c", PETTINGZOO, folder / "map.txt")
    yield "PettingZoo, that map: {} steps", 10_000, steps
    with two_workers() as address:
        yield "Dask: {} maps", 20, lambda count: maps(count, "--scheduler", address)


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for title, size, cost_of in cases(Path(folder)):
            cost_of(max(2, size // 100))  # so that nothing has to compile
            usual, tenfold = cost_of(size), cost_of(10 * size)
            measure = title.format(f"{size:,} to {10 * size:,}")
            detail = f"{tenfold.seconds:.1f} s, {usual.seconds:.1f} s"
            yield at_most(measure, detail, tenfold.seconds / usual.seconds, "x", 11, 10)
            detail = f"{tenfold.gigabytes:.2f} GB, {usual.gigabytes:.2f} GB"
            growth = tenfold.gigabytes / usual.gigabytes
            yield at_most("Its peak memory", detail, growth, "x", 2, 1.2)
