"""Shortcuts that are safe only when the process is one iblgrid command, and not a user's own."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

Task = Callable[[], object]

# Threads of a linear algebra library would only spin, on cores that the runs need.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
UNUSED_BY_SEABORN = ("scipy.stats", "scipy.cluster")

_is_ours = False


def take_over() -> None:
    """Call this before anything heavy is imported."""
    global _is_ours
    _is_ours = True
    os.environ.update(ONE_THREAD | dict(os.environ))
    # Searching the libraries' objects for garbage, as they load and at exit, is a sixth of a study.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack "±", or a letter of a name
        sys.stdout.reconfigure(errors="replace")


def import_seaborn() -> None:
    """To seaborn SciPy is optional. Loading it takes longer than a small study's runs."""
    hidden = [name for name in UNUSED_BY_SEABORN if _is_ours and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("seaborn")
    finally:
        for name in hidden:
            del sys.modules[name]


def share_out(tasks: Sequence[Task], cores: int) -> None:
    """Do tasks that only write files. A forked helper starts at once, with everything imported."""
    cores = min(cores, len(tasks)) if _is_ours and sys.platform == "linux" else 1
    helpers = {_forked(tasks[first::cores]): tasks[first::cores] for first in range(1, cores)}
    try:
        _do(tasks[:: max(cores, 1)])
    finally:
        failed = [share for helper, share in helpers.items() if os.waitpid(helper, 0)[1]]
    for share in failed:
        _do(share)  # so that its error is raised here


def _forked(tasks: Sequence[Task]) -> int:
    if helper := os.fork():
        return helper
    try:
        _do(tasks)
        os._exit(0)
    finally:
        os._exit(1)


def _do(tasks: Sequence[Task]) -> None:
    for task in tasks:
        task()
