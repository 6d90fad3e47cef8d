"""The progress display: one bar for the study, and a line for each long run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
lazy from IPython.display import DisplayHandle

LONG_RUN = 2.0  # seconds before a run gets a line of its own
NOTEBOOK_SECONDS = 0.25


class Stopped(Exception):
    """Ends a worker thread's run when the study is interrupted."""


class Display:
    """Safe to call from worker threads."""

    def __init__(self, name: str, done: dict[str, int], sizes: dict[str, int], shown: bool) -> None:
        self.console, self.shown = Console(stderr=True, markup=False, highlight=False), shown
        self.bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[note]}"),
            console=self.console,
            disable=not shown or self.console.is_jupyter,  # where rich would need ipywidgets
            refresh_per_second=4,
            speed_estimate_period=300,
        )
        self.done, self.sizes = dict(done), sizes
        self.study = self.bar.add_task(
            name, total=sum(sizes.values()), completed=sum(done.values()), note=""
        )
        self.started: dict[str, float] = {}
        self.lines: dict[str, TaskID] = {}
        self.lock, self.stop = Lock(), Event()
        self.cell: Any = None
        self.refreshed = 0.0

    def count(self, name: str, done: int) -> None:
        with self.lock:
            self.bar.advance(self.study, done - self.done[name])
            self.done[name] = done

    def watch(self, name: str, done: int, label: object, note: Callable[[], str]) -> None:
        """Count a piece of work that is under way. If it lasts, it gets a line with a note."""
        if self.stop.is_set():
            raise Stopped
        self.count(name, done)
        with self.lock:
            elapsed = time.monotonic() - self.started.setdefault(name, time.monotonic())
            if done < self.sizes[name] and elapsed > LONG_RUN:
                if name not in self.lines:
                    self.lines[name] = self.bar.add_task(
                        f"  {label}", total=self.sizes[name], completed=done, note=""
                    )
                self.bar.update(self.lines[name], completed=done, note=note())
            elif name in self.lines:
                self.bar.remove_task(self.lines.pop(name))

    def checkpoint(self, note: str) -> None:
        """A log file cannot show a moving bar, so it gets a line at each checkpoint."""
        if not (self.console.is_terminal or self.console.is_jupyter):
            study = self.bar.tasks[0]
            seconds = study.time_remaining
            left = f", about {seconds / 60:.0f} min left" if seconds else ""
            self._say(f"{note}; study {study.percentage:.0f}%{left}")

    def refresh(self, *, now: bool = False) -> None:
        """Redraw a notebook's output cell. A terminal redraws by itself."""
        due = now or time.monotonic() > self.refreshed + NOTEBOOK_SECONDS
        if self.shown and self.console.is_jupyter and due:
            table = self.bar.make_tasks_table(self.bar.tasks)
            draw = self.cell.update if self.cell else None
            self.cell, self.refreshed = self.cell or DisplayHandle(), time.monotonic()
            (draw or self.cell.display)(table)

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """If the study is interrupted, end the runs in flight before anything waits for them."""
        try:
            yield
        except BaseException:
            self.stop.set()
            raise

    def _say(self, line: str) -> None:
        if self.shown:
            self.console.print(line, soft_wrap=True)


@contextmanager
def display(
    name: str, done: dict[str, int], sizes: dict[str, int], shown: bool
) -> Iterator[Display]:
    """Progress through some pieces of work, given how much of each is done and how large it is."""
    progress = Display(name, done, sizes, shown)
    with progress.bar:
        yield progress
        progress.refresh(now=True)
