"""The progress display: one bar for the study, and a line for each long run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any

from numba.core.event import Listener, install_listener
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from iblgrid.compiled.arrays import Array
from iblgrid.study.condition import Run

LONG_RUN = 2.0  # seconds before a run gets a line of its own
RECENT = 100  # episodes


class Stopped(Exception):
    """Ends a worker thread's run when the study is interrupted."""


class Display(Listener):
    """Safe to call from worker threads. It also hears numba, so that compiling never looks hung."""

    def __init__(self, bar: Progress, name: str, played: dict[str, int], runs: list[Run]) -> None:
        self.bar = bar
        self.played = dict(played)
        self.started: dict[str, float] = {}
        self.lines: dict[str, TaskID] = {}
        self.lock, self.stop = Lock(), Event()
        self.compiling = False
        total = sum(run.length for run in runs)
        self.study = bar.add_task(name, total=total, completed=sum(played.values()), note="")

    def watch(self, run: Run, records: Array) -> None:
        if self.stop.is_set():
            raise Stopped
        with self.lock:
            self.bar.advance(self.study, len(records) - self.played[run.name])
            self.played[run.name] = len(records)
            elapsed = time.monotonic() - self.started.setdefault(run.name, time.monotonic())
            if len(records) < run.length and elapsed > LONG_RUN:
                if run.name not in self.lines:
                    self.lines[run.name] = self.bar.add_task(f"  {run}", total=run.length, note="")
                self.bar.update(self.lines[run.name], completed=len(records), note=_note(records))
            elif run.name in self.lines:
                self.bar.remove_task(self.lines.pop(run.name))

    def checkpoint(self, run: Run, records: Array) -> None:
        """A log file cannot show a moving bar, so it gets a line at each checkpoint."""
        if self.bar.console.is_terminal or self.bar.disable:
            return
        study = self.bar.tasks[0]
        left = f", about {study.time_remaining / 60:.0f} min left" if study.time_remaining else ""
        self._say(f"{run}: {_note(records)}; study {study.percentage:.0f}%{left}")

    def on_start(self, event: Any) -> None:
        if not self.compiling and not self.bar.disable:
            self.compiling = True
            self._say("Compiling the engine. Later runs start at once.")

    def on_end(self, event: Any) -> None:
        pass

    def _say(self, line: str) -> None:
        self.bar.console.print(line, markup=False, highlight=False, soft_wrap=True)


def _note(records: Array) -> str:
    # In the rooms each task pays 1, so this is the team's tasks.
    reward = records["reward"][-RECENT:].sum(axis=1).mean()
    return f"episode {len(records):,}, recent reward {reward:.3g}"


@contextmanager
def display(name: str, played: dict[str, int], runs: list[Run], shown: bool) -> Iterator[Display]:
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}"),
        console=Console(stderr=True),
        disable=not shown,
        refresh_per_second=4,
        speed_estimate_period=300,
    )
    listener = Display(bar, name, played, runs)
    with bar, install_listener("numba:compile", listener):
        try:
            yield listener
        finally:
            listener.stop.set()
