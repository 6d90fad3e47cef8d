"""The job runner: it has workers do what a folder lacks, and stores each result as it comes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, Protocol, Self

import numpy as np
from threadpoolctl import threadpool_limits

from iblgrid.errors import RunFailed
from iblgrid.jobs.dispatch import Dispatch
from iblgrid.jobs.folder import Folder
from iblgrid.jobs.progress import Display, display
from iblgrid.jobs.workers import Workers, cluster, here, job_count, processes, threads

Place = Literal["here", "threads", "processes"]
Row = dict[str, Any]  # of values that JSON can hold, and of arrays


class HasName(Protocol):
    @property
    def name(self) -> str:
        """Changes with anything that the result depends on."""


class Runner:
    """A context manager that holds the workers: `jobs` local ones, or a Dask scheduler's."""

    def __init__(
        self, jobs: int | None = None, scheduler: str | None = None, progress: bool = True
    ) -> None:
        self.jobs, self.scheduler, self.progress = job_count(jobs), scheduler, progress
        self._stack, self._kept = ExitStack(), dict[str, Workers]()

    def __enter__(self) -> Self:
        if self.scheduler:
            self._kept["cluster"] = self._stack.enter_context(cluster(self.scheduler))
        return self

    def __exit__(self, *error: Any) -> None:
        self._kept.clear()
        self._stack.__exit__(*error)

    def close(self) -> None:
        """Let the workers go before the block ends."""
        self.__exit__(None, None, None)

    @contextmanager
    def workers(self, place: Place) -> Iterator[Workers]:
        """The cluster if there is one, or else local workers. Processes serve again later."""
        if place == "processes" and not self._kept:
            self._kept[place] = self._stack.enter_context(processes(self.jobs))
        if kept := self._kept.get("cluster") or self._kept.get(place):
            yield kept
        else:
            with threads(self.jobs) if place == "threads" else here() as workers:
                yield workers

    def complete[Order, Result](
        self,
        place: Place,
        work: Callable[[Order], Result],
        orders: Iterable[Order],
        keep: Callable[[Order, Result], Order | None],
        shown: Display,
    ) -> list[tuple[Order, RunFailed]]:
        """Carry out the orders, and return those that failed.

        `keep` stores a result. If the work is not finished, it returns the order that goes on.
        """
        failures = []
        with self.workers(place) as workers, shown.stopping():
            dispatch = Dispatch(workers, work, orders, shown.refresh)
            for order, result in dispatch:
                if isinstance(result, RunFailed):
                    failures.append((order, result))
                elif following := keep(order, result):
                    dispatch.urgent.append(following)
        return failures

    def results[Named: HasName](
        self,
        folder: Folder,
        title: str,
        work: Callable[[Named], Row],
        orders: Sequence[Named],
        repeats: Callable[[Named, Row], bool] | None = None,
    ) -> list[Row]:
        """Each order's result, from the folder or else from a worker.

        `repeats` says whether today's code bears out a stored result. If an order fails, the
        others are finished and stored before its error is raised.
        """
        rows: dict[str, Row] = {}
        for order in orders:
            if stored := folder.load(order.name):
                rows[order.name] = row = stored[0]["result"] | stored[1]
                if repeats and folder.checks_source and not repeats(order, row):
                    raise folder.stale("results that the models, as they are now, do not repeat")
        done = {order.name: int(order.name in rows) for order in orders}
        if missing := [order for order in orders if order.name not in rows]:
            with display(title, done, dict.fromkeys(done, 1), self.progress) as shown:

                def keep(order: Named, row: Row) -> None:
                    arrays = {key: v for key, v in row.items() if isinstance(v, np.ndarray)}
                    plain = {key: v for key, v in row.items() if key not in arrays}
                    folder.save(order.name, {"result": plain}, arrays)
                    rows[order.name] = plain | arrays
                    shown.count(order.name, 1)

                place: Place = "here" if self.jobs == 1 else "processes"
                # An optimiser's matrices are tiny, and further threads would only spin.
                with threadpool_limits(1, "blas"):
                    for _, failure in self.complete(place, work, missing, keep, shown):
                        raise failure
        return [rows[order.name] for order in orders]
