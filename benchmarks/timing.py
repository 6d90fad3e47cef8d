"""Clocks, and a row of results with its targets."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

lazy from distributed import LocalCluster

import iblgrid

# A command runs under this small parent, since Linux starts a child's peak from its parent's.
MEASURED = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Row:
    measure: str
    detail: str
    value: float
    unit: str = "x"
    floor: float | None = None
    goal: float | None = None
    lower_is_better: bool = False

    def meets(self, target: float) -> bool:
        return self.value <= target if self.lower_is_better else self.value >= target

    @property
    def standing(self) -> str:
        if self.goal is not None and self.meets(self.goal):
            return "goal met"
        if self.floor is None:
            return ""
        return "floor met" if self.meets(self.floor) else "**floor missed**"


def against(measure: str, peer: float, own: float, floor: float, goal: float | None = None) -> Row:
    """How many times as fast as a peer, from the seconds that each takes."""
    return Row(measure, times(peer, own), peer / own, "x", floor, goal)


def at_most(
    measure: str, detail: str, value: float, unit: str, floor: float, goal: float | None = None
) -> Row:
    return Row(measure, detail, value, unit, floor, goal, lower_is_better=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def times(*costs: float) -> str:
    """Seconds, as milliseconds or microseconds."""
    shown = (f"{number(c * 1e3)} ms" if c >= 1e-3 else f"{number(c * 1e6)} µs" for c in costs)
    return ", ".join(shown)


def markdown(rows: Iterable[Row], *, targets: bool = True) -> str:
    """A table. That for the docs leaves out the floors and goals."""
    lines = [
        ["Measure", "From", "Result", "Floor", "Goal", ""],
        [*["---"] * 2, *["--:"] * 3, "---"],
    ]
    for row in rows:
        gap = "" if row.unit in ("x", "%") else " "
        figures = [
            "" if v is None else f"{number(v)}{gap}{row.unit}"
            for v in (row.value, row.floor, row.goal)
        ]
        lines.append([row.measure, row.detail, *figures, row.standing])
    return "\n".join(f"| {' | '.join(cells if targets else cells[:3])} |" for cells in lines)


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of some repeats."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


class Stopwatch:
    """Adds up the time spent inside the calls that it is given."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def timed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **keywords)
            self.seconds += time.perf_counter() - start
            return result

        return call


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # at the peak
    decisions: int


def command(
    *arguments: object, one_core: bool = False, cold: bool = False, count: bool = False
) -> Cost:
    """A whole Python process, from start to exit, in an empty folder. A study writes to `out`."""
    with TemporaryDirectory() as folder:
        environment = os.environ | ({"NUMBA_CACHE_DIR": f"{folder}/cache"} if cold else {})
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)} if one_core else cores)  # which the child inherits
        start = time.perf_counter()
        line = [sys.executable, "-S", "-c", MEASURED, sys.executable, *map(str, arguments)]
        done = subprocess.run(
            line, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        elapsed = time.perf_counter() - start
        os.sched_setaffinity(0, cores)
        if done.returncode:
            raise RuntimeError(done.stderr)
        decisions = iblgrid.load(f"{folder}/out").episodes["steps"].sum() if count else 0
        return Cost(elapsed, int(done.stdout.split()[-1]) / 2**20, decisions)


def typical(work: Callable[[], Cost], repeats: int = 3) -> Cost:
    """The repeat of median time."""
    return sorted((work() for _ in range(repeats)), key=lambda cost: cost.seconds)[repeats // 2]


@contextmanager
def two_workers() -> Iterator[str]:
    """The address of a Dask scheduler on this machine."""
    workers: dict[str, Any] = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **workers) as cluster:
        yield cluster.scheduler_address


def study(*arguments: object, **options: bool) -> Cost:
    return command("-m", "iblgrid", "run", *arguments, "--out", "out", **options)
