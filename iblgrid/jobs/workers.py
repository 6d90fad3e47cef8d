"""Where work is done: in the caller's thread, on threads, in processes, or on a Dask cluster."""

import logging
import multiprocessing
import pickle
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

lazy import loky
lazy from distributed import get_worker

from iblgrid.errors import IblgridError
from iblgrid.jobs.parcels import Parcel

MAX_JOBS = 1024
CONNECT_SECONDS = 4
RESUME = "finished runs are kept, and the same command resumes"
IDLE_SECONDS = 30  # after which a worker process ends
RETRIES = 2  # on a cluster, of an order whose process has died
CHILDREN: dict[str, Any] = {
    # Threads of a linear algebra library would only spin, on cores that the other workers need.
    "env": {"OPENBLAS_NUM_THREADS": "1"},
    "initializer": signal.signal,
    "initargs": (signal.SIGINT, signal.SIG_IGN),
}


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Future[Any]]  # as an executor's
    # How many orders to hand out: more than can be worked on, so that no worker waits for the disk
    # or the network. A cluster's can change.
    capacity: Callable[[], int]
    share_memory: bool


def job_count(jobs: int | None) -> int:
    if jobs is None:
        return loky.cpu_count()
    if not 1 <= jobs <= MAX_JOBS:
        raise IblgridError(f"jobs={jobs} is not valid: it should be from 1 to {MAX_JOBS}")
    return jobs


@contextmanager
def here() -> Iterator[Workers]:
    """The caller's own thread, which a debugger and Ctrl-C reach at once."""

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_result(function(*arguments))
        return future

    yield Workers(submit, lambda: 1, share_memory=True)


@contextmanager
def threads(count: int) -> Iterator[Workers]:
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(executor.submit, lambda: count + 1, share_memory=True)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    """Workers that need no main guard. Only this process answers Ctrl-C, and writes files."""
    if multiprocessing.current_process().daemon:  # a worker of a Pool, which may have no children
        with here() as workers:
            yield workers
        return
    executor = loky.ProcessPoolExecutor(count, timeout=IDLE_SECONDS, **CHILDREN)
    try:
        yield Workers(partial(_send, executor.submit), lambda: 2 * count, share_memory=False)
    except BrokenExecutor:
        raise IblgridError(f"a worker process died; {RESUME}") from None
    finally:
        executor.shutdown(kill_workers=True)


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """A Dask scheduler's workers. Orders and results travel through it, so no disk is shared."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise IblgridError("--scheduler needs Dask: pip install '.[cluster]'") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, TypeError, ValueError:
        raise IblgridError(f"no Dask scheduler answers at {address}") from None
    with _silenced("distributed.client"), client:  # which logs a traceback for a lost scheduler
        executor = client.get_executor(pure=False, retries=RETRIES)
        try:
            # At least one, so that work is waiting when the first worker arrives.
            yield Workers(
                partial(_send, partial(_send, executor.submit, _beside_dask)),
                lambda: 2 * max(1, sum(client.nthreads().values())),
                share_memory=False,
            )
        except BrokenExecutor:
            raise IblgridError(f"a worker process at {address} died; {RESUME}") from None
        except ImportError as error:
            raise IblgridError(
                f"a worker at {address} lacks iblgrid, or has another version ({error}); "
                "install the same on all"
            ) from None
        except Exception as error:
            # A client that has lost its scheduler fails in many ways.
            lost = client.status != "running" or isinstance(error, CancelledError | OSError)
            if isinstance(error, IblgridError) or not (lost or isinstance(error, KilledWorker)):
                raise
            cause = "its scheduler was lost" if lost else f"{error!s:.100}"
            raise IblgridError(f"the cluster at {address} failed ({cause}); {RESUME}") from None


def _send(
    submit: Callable[..., Future[Any]], function: Callable[..., Any], *arguments: Any
) -> Future[Any]:
    # A scheduler opens whatever it is sent. Of these bytes it needs to understand nothing.
    return submit(pickle.loads, pickle.dumps(Parcel(partial(function, *arguments))))


def _beside_dask(function: Callable[..., Any], *arguments: Any) -> Any:
    """On a Dask worker, make a call in a child process, which is kept for the next.

    Dask's own threads draw from the global random generator at moments that no seed controls, as
    when they reconnect. In the same process they would take draws from PyIBL or a user's model.
    """
    worker = get_worker()
    multiprocessing.current_process().daemon = False  # as which it may have no children
    children = loky.get_reusable_executor(worker.state.nthreads, timeout=IDLE_SECONDS, **CHILDREN)
    worker.executors["iblgrid"] = children  # so that it stops them when it closes
    return children.submit(function, *arguments).result()


@contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
