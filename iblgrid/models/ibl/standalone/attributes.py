"""A user's options as keys, and their attributes as the numbers that partial matching compares."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np

from iblgrid.models.ibl.matching import DISTANCE, LISTED, RATIO
from iblgrid.models.ibl.similarity import (
    Bounded,
    positive_linear_similarity,
    positive_quadratic_similarity,
)
from iblgrid.models.ibl.standalone.faults import BadFunction, BadType, BadValue, failure

Key = Any  # an option itself or, if there are attributes, the tuple of their values
Function = Callable[[Any, Any], float] | Literal[True]
DECISION = "_decision"  # PyIBL's name for the only attribute of an agent that was given none


def attribute_names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    """From a list, or from one text in which commas or spaces part them."""
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    listed = tuple(names) if isinstance(names, Iterable) else () if names is None else (names,)
    if not all(isinstance(name, str) and name for name in listed) or len(set(listed)) < len(listed):
        raise BadType(f"attributes={names!r:.80} is not valid: it should be different names")
    return listed


def key_of(option: Any, names: tuple[str, ...]) -> Key:
    if not names:
        key = option
    elif isinstance(option, dict | Mapping):
        key = tuple([option[name] for name in names if name in option])
    elif isinstance(option, list | tuple | Sequence):
        key = tuple(option[: len(names)])
    else:
        raise BadValue(f"the option {option!r:.80} should be a dict or a list of {list(names)}")
    if names and len(key) < len(names):
        given = option if isinstance(option, Mapping) else names[: len(key)]
        lacking = next(name for name in names if name not in given)
        raise BadValue(f"the option {option!r:.80} lacks the attribute {lacking!r}")
    try:
        hash(key)
    except TypeError:
        raise BadType(f"the option {option!r:.80} is not hashable: use tuples for lists") from None
    if _holds_nan(key):
        raise BadValue(f"the option {option!r:.80} holds NaN, which matches nothing")
    return key


def _is_real(value: Any) -> bool:
    return isinstance(value, (float, int, np.bool_, Real))  # the last is slow to test


def _holds_nan(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_holds_nan, value))
    return isinstance(value, float | np.floating) and value != value


@dataclass
class Similarity:
    """How one attribute is partially matched."""

    name: str
    place: int  # among the attributes
    function: Function = True
    weight: float | None = None
    is_compiled: bool = True  # until a value turns up that only the function itself can judge
    numbers: dict[Hashable, int] = field(default_factory=dict)

    def row(self) -> tuple[float, int, bool]:
        """Its row of `Matching.attributes`."""
        function, form, squared = self.function, LISTED, False
        if function is True:
            form = DISTANCE  # between whole numbers
        elif self.is_compiled and isinstance(function, Bounded):
            form, squared = DISTANCE, function.squared
        elif self.is_compiled and self._is_ratio:
            form, squared = RATIO, function is positive_quadratic_similarity
        return self.weight or 1, form, squared

    @property
    def _is_ratio(self) -> bool:
        return self.function in (positive_linear_similarity, positive_quadratic_similarity)

    def feature(self, value: Any, values: list[tuple[Similarity, Any]]) -> float | None:
        """The number that stands for a value: if need be, its place in `values`.

        None if the attribute's other values must now be numbered in that way too.
        """
        function = self.function
        if self.is_compiled and (isinstance(function, Bounded) or self._is_ratio):
            if _is_real(value):
                if not isinstance(function, Bounded):
                    if 0 < float(value) < 1e300:
                        return float(value)
                elif function.minimum <= value <= function.maximum:
                    return (float(value) - function.minimum) / (function.maximum - function.minimum)
            self.is_compiled = False
            return None
        if value not in self.numbers:
            self.numbers[value] = len(values)
            values.append((self, value))
        return self.numbers[value]

    def between(self, x: Any, y: Any) -> float:
        if (equal := x == y) or self.function is True:
            return float(equal)
        try:
            result = self.function(x, y)
        except Exception as error:
            raise failure(self._call(x, y), error) from error
        if _is_real(result) and 0 <= result <= 1:
            return result
        raise BadFunction(f"{self._call(x, y)} is {result!r:.40}: it should be from 0 to 1")

    def _call(self, x: Any, y: Any) -> str:
        return f"the similarity of {x!r:.40} and {y!r:.40} in {self.name!r}"
