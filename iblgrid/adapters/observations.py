"""From an environment's observation to a percept: a situation, and features for a network."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from iblgrid._compiled.arrays import Array
from iblgrid.errors import RunFailed
from iblgrid.worlds.percept import Percept

NUMERIC = spaces.Discrete, spaces.Box, spaces.MultiBinary, spaces.MultiDiscrete
MOST_NUMBERS = 100_000


class Encoder:
    """For one agent's observations. `situation` is the user's own summary of one, if any."""

    def __init__(self, space: Any, situation: Callable[[Any], Any] | None) -> None:
        self.space, self.situation = space, situation
        self.is_number = situation is None and isinstance(space, spaces.Discrete)
        self.texts: dict[str, int] = {}
        self.is_text: dict[tuple[int, ...], bool] = {}  # by place, lest a text pass for a number

    def sizes(self, observation: Any) -> tuple[int, int]:
        """Of a situation and of the features. Every later observation must give the same."""
        size = len(self._situation(observation))
        if not 0 < size <= MOST_NUMBERS:
            raise RunFailed(
                f"an observation has {size:,} numbers, and the limit is {MOST_NUMBERS:,}; "
                "give a function `situation` that sums it up"
            )
        return size, size if self.situation else len(_coded(self.space, observation))

    def write(self, observation: Any, percept: Percept) -> bool:
        """Fill in a percept. False if its key cannot hold the situation exactly."""
        key, frame = percept.key, percept.frame
        summary = self._situation(observation) if self.situation else None
        if len(frame):
            features = _coded(self.space, observation) if summary is None else summary
            frame.view(np.float32)[:] = _sized(features, percept.optics.features)
        if not (isinstance(key, np.ndarray) and len(key)):
            return True
        if self.is_number:
            key[0] = observation
            return True
        numbers = _sized(self._numbers(observation) if summary is None else summary, len(key))
        key[:] = numbers.clip(-(2**31), 2**31 - 1)
        return bool((key == numbers).all())

    def _situation(self, observation: Any) -> Array:
        return self._numbers(self.situation(observation) if self.situation else observation)

    def _numbers(self, value: Any, place: tuple[int, ...] = ()) -> Array:
        """All the numbers in an observation. Texts are numbered as they are met."""
        if isinstance(value, Mapping | tuple | list):
            parts = [value[name] for name in sorted(value)] if isinstance(value, Mapping) else value
            each = (self._numbers(part, (*place, at)) for at, part in enumerate(parts))
            return np.concatenate([np.zeros(0), *each])
        if self.is_text.setdefault(place, isinstance(value, str)) != isinstance(value, str):
            raise RunFailed(
                f"a situation has text at one time and a number at another ({value!r:.40}); "
                "make it always text, with str()"
            )
        if isinstance(value, str):
            return np.array([self.texts.setdefault(value, len(self.texts))], float)
        try:
            return np.asarray(value, float).ravel()
        except TypeError, ValueError:
            raise RunFailed(f"a situation must be numbers or text, not {value!r:.60}") from None


def _sized(numbers: Array, size: int) -> Array:
    if len(numbers) != size or not np.isfinite(numbers).all():
        raise RunFailed(f"every situation must be {size} finite numbers, not {numbers!s:.80}")
    return numbers


def _coded(space: Any, value: Any) -> Array:
    """As a network wants it: one of many is a row of zeros with a 1, and text is left out."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        names = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return np.concatenate([_coded(space[name], value[name]) for name in names])  # type: ignore[index]
    return np.asarray(spaces.flatten(space, value)) if isinstance(space, NUMERIC) else np.zeros(0)
