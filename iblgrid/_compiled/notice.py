"""A line to say that kernels are compiling, so that a first run never looks hung."""

import logging
import math
import time
from typing import Any

from numba.core import event

PAUSE = 10.0  # seconds without compiling, after which it is worth saying again

log = logging.getLogger("iblgrid")


class Notice(event.Listener):
    def __init__(self) -> None:
        self.depth, self.ended = 0, -math.inf  # numba compiles on one thread at a time

    def on_start(self, compiling: Any) -> None:
        if _is_ours(compiling):
            if not self.depth and time.monotonic() > self.ended + PAUSE:
                log.warning("Compiling the engine, which takes some seconds the first time.")
            self.depth += 1

    def on_end(self, compiling: Any) -> None:
        if _is_ours(compiling):
            self.depth, self.ended = self.depth - 1, time.monotonic()


def _is_ours(compiling: Any) -> bool:
    return str(compiling.data["dispatcher"].py_func.__module__).startswith("iblgrid.")


def announce_compiling() -> None:
    event.register("numba:compile", Notice())
