"""Time and peak memory of whole commands at a usual size and at ten times it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import Cost, Row, command, study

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
TRIALS = """
import sys
from iblgrid.fitting.people import read_people
read_people(sys.argv[1], {})
"""


def large_map() -> str:
    """40 x 40, with 16 targets and 16 spawns."""
    cells = np.full(1600, ".")
    cells[np.random.default_rng(0).permutation(1600)[:132]] = list("*" * 16 + "@" * 16 + "#" * 100)
    return "\n".join(map("".join, cells.reshape(40, 40)))


def trial_table(path: Path, rows: int) -> Path:
    wins = np.random.default_rng(0).integers(2, size=rows)
    lines = (
        f"{n // 1000},{n // 100 % 10},{n % 100},{win},{win * 3}\n" for n, win in enumerate(wins)
    )
    path.write_text("participant,problem,trial,choice,outcome\n" + "".join(lines))
    return path


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "map.txt").write_text(large_map())
        (folder / "own.toml").write_text(
            'maps = ["map.txt"]\nreplicates = 2\n[settings]\nfov = 7\nmax_steps = 100'
        )
        few = "--only", "rewards=uniform", "--only", "spawn=distinct", "--maps", 2
        cases: dict[str, tuple[int, Callable[[int], Cost]]] = {
            "Command line: {} maps": (
                100,
                lambda n: study("specialization", "--maps", n, "--episodes", 100),
            ),
            "Command line: {} episodes": (
                10_000,
                lambda n: study("specialization", *few, "--episodes", n),
            ),
            "TOML, 40 x 40, 16 agents, fov 7: {} episodes": (
                200,
                lambda n: study(folder / "own.toml", "--episodes", n),
            ),
            "`Team.train`: {} episodes": (10_000, lambda n: command("-c", TEAM, n)),
            "`IBLAgent`: {} trials": (100_000, lambda n: command("-c", STANDALONE, n)),
            "PettingZoo, that map: {} steps": (
                10_000,
                lambda n: command("-c", PETTINGZOO, folder / "map.txt", n),
            ),
            "Reading a table: {} trials": (
                100_000,
                lambda n: command("-c", TRIALS, trial_table(folder / "t.csv", n)),
            ),
        }
        for title, (size, cost_of) in cases.items():
            cost_of(2)  # so that nothing has to compile
            usual, tenfold = cost_of(size), cost_of(10 * size)
            title = title.format(f"{size:,} to {10 * size:,}")
            times, peaks = (
                f"{tenfold.seconds:.1f} s, {usual.seconds:.1f} s",
                f"{tenfold.gigabytes:.2f} GB, {usual.gigabytes:.2f} GB",
            )
            yield Row(f"{title}, time", times, tenfold.seconds / usual.seconds, "x", 11, 10, True)
            yield Row("Peak memory", peaks, tenfold.gigabytes / usual.gigabytes, "x", 2, 1.2, True)
    long = (
        "specialization",
        "--only",
        "fov=3",
        "--only",
        "spawn=common",
        "--episodes",
        20_000,
        "--no-figures",
    )
    one, two = study(*long, one_core=True).seconds, study(*long).seconds
    yield Row(
        "Two cores over one: 22 IBL runs of 20,000 episodes",
        f"{one:.1f} s, {two:.1f} s",
        one / two,
        "x",
        1.7,
        1.9,
    )
