"""Where runs are played: compiled ones on threads, the others in processes."""

import signal
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from iblgrid.errors import IblgridError


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    share_memory: bool


def core_count() -> int:
    import loky

    return loky.cpu_count()


@contextmanager
def threads(count: int) -> Iterator[Workers]:
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(executor, count, share_memory=True)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Workers that need no main guard. Only this process answers Ctrl-C, and writes files."""
    import loky

    executor = loky.ProcessPoolExecutor(
        count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN), timeout=30
    )
    try:
        yield Workers(executor, count, share_memory=False)
    except BrokenExecutor:
        raise IblgridError(
            "a worker process died; finished runs are kept, and the same command resumes"
        ) from None
    finally:
        executor.shutdown(kill_workers=True)
