"""The one loop that keeps workers busy with orders, and hands back each result as it comes."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import chain, islice

from iblgrid.errors import RunFailed
from iblgrid.jobs.workers import Workers

BUNDLE_SECONDS = 0.3  # short orders travel to another process together, up to about this much work
LARGEST_BUNDLE = 16
TICK_SECONDS = 0.5


class Dispatch[Order, Result]:
    """Iterating gives each order with its result, or with the failure that ended it."""

    def __init__(
        self,
        workers: Workers,
        work: Callable[[Order], Result],
        orders: Iterable[Order],
        tick: Callable[[], None] = lambda: None,
    ) -> None:
        self.workers, self.work, self.orders, self.tick = workers, work, iter(orders), tick
        self.urgent: deque[Order] = deque()  # to go before the other orders
        self.bundle = 1

    def _next_bundle(self) -> list[Order]:
        return [self.urgent.popleft()] if self.urgent else list(islice(self.orders, self.bundle))

    def __iter__(self) -> Iterator[tuple[Order, Result | RunFailed]]:
        in_flight: dict[Future[tuple[list[Result | RunFailed], float]], list[Order]] = {}
        counted = -TICK_SECONDS
        while True:
            if time.monotonic() > counted + TICK_SECONDS:
                most, counted = self.workers.capacity(), time.monotonic()
            while len(in_flight) < most and (bundle := self._next_bundle()):
                in_flight[self.workers.submit(_carry_out, self.work, bundle)] = bundle
            if not in_flight:
                return
            for future in wait(in_flight, TICK_SECONDS, FIRST_COMPLETED).done:
                bundle, (results, seconds) = in_flight.pop(future), future.result()
                if undone := bundle[len(results) :]:
                    self.orders = chain(undone, self.orders)
                if not self.workers.share_memory:
                    fitting = int(BUNDLE_SECONDS * len(results) / max(seconds, 1e-6))
                    self.bundle = min(max(fitting, 1), LARGEST_BUNDLE)
                yield from zip(bundle, results, strict=False)
            self.tick()


def _carry_out[Order, Result](
    work: Callable[[Order], Result], bundle: list[Order]
) -> tuple[list[Result | RunFailed], float]:
    """The results of a bundle, or of its first orders if they prove to be long; and the time."""
    start, results = time.monotonic(), list[Result | RunFailed]()
    for order in bundle:
        try:
            results.append(work(order))
        except RunFailed as failure:
            results.append(failure)
        if time.monotonic() > start + 4 * BUNDLE_SECONDS:
            break
    return results, time.monotonic() - start


def in_order[Order, Result](
    workers: Workers, work: Callable[[Order], Result], orders: Iterable[Order]
) -> Generator[Result]:
    """`map`, with only as many results in memory as keep the workers busy."""
    futures = (workers.submit(work, order) for order in orders)
    waiting = deque(islice(futures, workers.capacity()))
    while waiting:
        yield waiting.popleft().result()
        waiting.extend(islice(futures, 1))
