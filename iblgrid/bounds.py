"""The range within which a fit searches for a parameter, and the scale on which it moves."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from iblgrid._compiled.arrays import Array

KNEE = 0.01  # a log scale from 0 is nearly linear below this share of its top


@dataclass(frozen=True)
class Bounds:
    """The range within which a fit searches for a parameter.

    Parameters
    ----------
    low, high
        The least and the greatest value.
    log
        Whether to search on a logarithmic scale, as suits a rate or a temperature. `low` may be 0.
    unit
        Leave it empty for a pure number. With "outcome", 0 stands for the least outcome that the
        person saw and 1 for the greatest. With "span", 1 stands for the difference between them.
        A fit is then the same whether the outcomes are in dollars or in cents.

    Examples
    --------
    >>> class Softmax(iblgrid.Model):
    ...     temperature: float = iblgrid.parameter(1, 0, fit=iblgrid.Bounds(0.01, 10, log=True))
    """

    low: float
    high: float
    log: bool = False
    unit: Literal["", "outcome", "span"] = ""

    def given(self, least: float, most: float) -> Bounds:
        """The bounds as plain numbers, for a person whose outcomes ran from `least` to `most`."""
        scale = ((most - least) or abs(most) or 1) if self.unit else 1
        origin = least if self.unit == "outcome" else 0
        low, high = (float(origin + scale * end) for end in (self.low, self.high))
        return Bounds(low, high, self.log)

    def at(self, shares: ArrayLike) -> Array:
        """The values that lie these shares of the way from low to high."""
        way = np.asarray(shares, float)
        if self.log:
            way = np.expm1(way * self._bend) / np.expm1(self._bend)
        return (1 - way) * self.low + way * self.high

    def share_of(self, values: ArrayLike) -> Array:
        """How far from low to high some values lie: the inverse of `at`."""
        way = (np.asarray(values, float) - self.low) / (self.high - self.low)
        return np.log1p(way * np.expm1(self._bend)) / self._bend if self.log else way

    @property
    def _bend(self) -> float:
        return float(np.log(self.high / self.low if self.low > 0 else 1 / KNEE))
