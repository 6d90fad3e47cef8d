"""The random generators that a user's code shares between runs: the global ones, and its modules'.

Each run seeds them. Otherwise a run would depend on those before it, and each worker's copy would
give the same draws.
"""

import os
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import Any

import numpy as np

GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)

_in_use = RLock()


def process_wide() -> tuple[Any, ...]:
    """What `from random import choice` and the like bring along. Each process has its own."""
    generators: Any = random.random, np.random.random
    return *(function.__self__ for function in generators), os.environ


@contextmanager
def seeded(
    seed: np.random.SeedSequence, own: Sequence[Any] = (), states: list[Any] | None = None
) -> Iterator[None]:
    """Seed the global generators and a user's `own` for a block, and put them back afterwards.

    `states` carries their draws from one block to the next.
    """
    generators, states = [*process_wide()[:2], *own], [] if states is None else states
    with _in_use:
        callers = list(map(_state, generators))
        for place, generator in enumerate(generators):
            if place < len(states):
                _set_state(generator, states[place])
            else:
                words = seed.generate_state(4 + max(place - 1, 0))
                _seed(generator, words)
        try:
            yield
        finally:
            states[:] = map(_state, generators)
            for generator, state in zip(generators, callers, strict=True):
                _set_state(generator, state)


def reseed(values: Iterable[Any], source: np.random.Generator) -> None:
    """Give each generator among some values a new seed, drawn from `source`."""
    for value in values:
        if isinstance(value, GENERATORS):
            _seed(value, source.integers(2**32, size=4, dtype=np.uint32))
        elif hasattr(type(value), "manual_seed"):  # PyTorch's, and the noise of an IBLAgent
            value.manual_seed(int(source.integers(2**63)))


def _seed(generator: Any, words: Any) -> None:
    if isinstance(generator, np.random.Generator):
        _set_state(generator, type(generator.bit_generator)(words).state)
    else:
        generator.seed(words.tobytes() if isinstance(generator, random.Random) else words)


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)
