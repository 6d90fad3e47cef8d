"""Shortcuts that are safe only when the process is one iblgrid command, and not a user's own."""

import atexit
import gc
import io
import os
import pickle
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import BinaryIO, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads of a linear algebra library would only spin, on cores that the runs need.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
UNUSED_BY_SEABORN = ("scipy.stats", "scipy.cluster")

_is_ours = False


@contextmanager
def taken_over() -> Iterator[None]:
    """Around a command, from before anything heavy is imported."""
    global _is_ours
    os.environ.update(ONE_THREAD | dict(os.environ))
    # Searching the libraries' objects for garbage, as they load and at exit, is a sixth of a study.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack "±", or a letter of a name
        sys.stdout.reconfigure(errors="replace")
    _is_ours = True
    try:
        yield
    finally:
        _is_ours = False


def import_seaborn() -> None:
    """To seaborn SciPy is optional. Loading it takes longer than a small study's runs."""
    hidden = [name for name in UNUSED_BY_SEABORN if _is_ours and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("seaborn")
    finally:
        for name in hidden:
            del sys.modules[name]


def shared_map(
    work: Callable[[Item], Result], items: Sequence[Item], cores: int
) -> Generator[Result, None, None]:
    """`map`, for work that holds the GIL. A forked helper starts at once, with all its imports."""
    cores = min(cores, len(items))
    if cores < 2 or not _is_ours or sys.platform != "linux":
        yield from map(work, items)
        return
    with ExitStack() as stack:
        helpers = [stack.enter_context(_helper(work, items[n::cores])) for n in range(cores)]
        for number, item in enumerate(items):
            try:
                result = pickle.load(helpers[number % cores])
            except (EOFError, pickle.UnpicklingError):
                result = work(item)  # the helper has failed, and its error is wanted here
            yield result


@contextmanager
def _helper(work: Callable[[Item], object], items: Sequence[Item]) -> Iterator[BinaryIO]:
    """A pipe of results. The helper waits for its reader, and ends if that has gone."""
    reading, writing = os.pipe()
    if not (helper := os.fork()):
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                for item in items:
                    pickle.dump(work(item), pipe)
                    pipe.flush()
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as results:
            yield results
    finally:
        os.waitpid(helper, 0)
