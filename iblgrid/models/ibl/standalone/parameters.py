"""`IBLAgent`'s parameters, any of which can be assigned at any time."""

import math
import random
import warnings
from collections.abc import Callable, Iterable, MutableSequence
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from iblgrid.errors import unknown
from iblgrid.models.ibl.decay import HORIZON
from iblgrid.models.ibl.memory import COLDEST, SQRT2
from iblgrid.models.ibl.standalone.attributes import DECISION, Function, Similarity, attribute_names
from iblgrid.models.ibl.standalone.calls import POPULATE
from iblgrid.models.ibl.standalone.faults import BadCall, BadType, BadValue, between, finite, whole
from iblgrid.models.ibl.standalone.keeper import Keeper

LARGEST = 1e100  # of a parameter, so that an activation over the lowest temperature is still finite

_anonymous = count(1)


def _unset(value: Any) -> bool:
    return value is None or value is False


def _scale(most: float) -> Callable[[str, Any], float]:
    return lambda name, value: 0.0 if _unset(value) else between(name, value, 0, most)


def _optional(least: float, most: float) -> Callable[[str, Any], float | None]:
    return lambda name, value: None if _unset(value) else between(name, value, least, most)


def _utility(name: str, value: Any) -> Any:
    return None if _unset(value) else value if callable(value) else finite(name, value)


def _function(name: str, value: Any) -> Any:
    if value is None or callable(value):
        return value
    raise BadValue(f"{name}={value!r:.80} is not valid: it should be a function or None")


def _list(name: str, value: Any) -> Any:
    if isinstance(value, MutableSequence):
        return value
    if value in (True, False, None):
        return [] if value else None
    raise BadValue(f"{name}={value!r:.80} is not valid: it should be True, None or a list")


def _switch(name: str, value: Any) -> bool:
    return bool(value)


def _count(name: str, value: Any) -> int:
    return bool(value) if _unset(value) or value is True else whole(name, value, 0, HORIZON)


def _not_offered(name: str) -> NoReturn:
    raise BadCall(f"IBLAgent has no {name}: set details = True, and read the list in details")


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "noise": _scale(LARGEST),
    "decay": _scale(20),
    "temperature": _optional(COLDEST, LARGEST),
    "mismatch_penalty": _optional(0, LARGEST),
    "default_utility": _utility,
    "default_utility_populates": _switch,
    "fixed_noise": _switch,
    "noise_distribution": _function,
    "details": _list,
    "optimized_learning": _count,
    "trace": lambda name, value: _not_offered(name) if value else False,
    "aggregate_details": lambda name, value: _not_offered(name) if value else None,
}


class Parameter:
    """An attribute of an agent, whose new value is checked and takes effect at once."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, agent: Parameters | None, owner: type) -> Any:
        return self if agent is None else agent._values[self.name]

    def __set__(self, agent: Parameters, value: Any) -> None:
        agent._values[self.name] = CHECKS[self.name](self.name, value)
        agent._apply()
        if self.name in ("default_utility", "mismatch_penalty"):
            agent._warn_of_default()


class Parameters:
    noise, decay, temperature = Parameter(), Parameter(), Parameter()
    mismatch_penalty, optimized_learning = Parameter(), Parameter()
    default_utility, default_utility_populates = Parameter(), Parameter()
    fixed_noise, noise_distribution = Parameter(), Parameter()
    details, trace, aggregate_details = Parameter(), Parameter(), Parameter()

    def __init__(self, attributes: Any, name: Any, seed: Any, **values: Any) -> None:
        self._names = attribute_names(attributes)
        if name is not None and not (isinstance(name, str) and name):
            raise BadType(f"name={name!r:.80} is not valid: it should be some text")
        if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
            raise BadValue(f"seed={seed!r} is not valid: it should be a whole number from 0")
        self._name = name or f"agent-{next(_anonymous)}"
        self._values = {name: check(name, values.get(name)) for name, check in CHECKS.items()}
        self._similarities: dict[str, Similarity] = {}
        self._keeper = Keeper(random.getrandbits(128) if seed is None else seed, bool(self._names))
        self._apply()
        self._warn_of_default()

    @property
    def name(self) -> str:
        """The name that the agent was given, or else `agent-1`, `agent-2` and so on."""
        return self._name

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of an option's attributes."""
        return self._names

    def __str__(self) -> str:
        return self._name

    def similarity(
        self,
        attributes: str | Iterable[str] | None = None,
        function: Function | None = None,
        weight: float | None = None,
    ) -> None:
        """Match some attributes partially. This takes effect when there is a `mismatch_penalty`.

        With neither a function nor a weight, the attributes are matched exactly again.

        Parameters
        ----------
        attributes
            Their names. Leave this out if the agent has no attributes.
        function
            A function that takes two values and returns their similarity, from 0 to 1. It must
            always give the same answer for a pair, in either order. True stands for a function
            that gives 1 for equal values and 0 for others.
        weight
            How much a mismatch in each of these attributes counts: above 0 and at most 1, which is
            the default. The weights that you give must sum to at most 1.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent(["size"], mismatch_penalty=5, noise=0)
        >>> agent.similarity("size", lambda x, y: 1 - abs(x - y) / 10)
        >>> agent.populate([{"size": 1}], 0)
        >>> agent.populate([{"size": 9}], 10)
        >>> agent.choose([{"size": 2}, {"size": 8}])  # neither has been seen before
        {'size': 8}
        """
        known, names = self._names or (DECISION,), attribute_names(attributes)
        if self._names and not names:
            raise BadValue(f"similarity needs some of the attributes {list(known)}")
        for name in set(names) - set(known):
            raise BadValue(str(unknown("attribute", name, known)))
        if function is not True:
            _function("function", function)
        if weight is not None and not 0 < finite("weight", weight) <= 1:
            raise BadValue(f"weight={weight!r} is not valid: it should be above 0 and at most 1")
        for name in names or known:
            before = self._similarities.pop(name, Similarity(name, known.index(name)))
            if function is not None or weight is not None:
                settings = (
                    before.function if function is None else function,
                    weight or before.weight,
                )
                self._similarities[name] = Similarity(name, before.place, *settings)
        self._apply()

    def plot(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """Not offered: collect `details`, and plot them."""
        _not_offered("plot")

    def _warn_of_default(self) -> None:
        if self.default_utility is not None and self.mismatch_penalty is not None:
            warnings.warn(  # it begins as PyIBL's does, so that a script's filter still matches
                "Setting a default_utility and using partial matching simultaneously is usually "
                "ill-advised: an option gets the default only if nothing matches it even partly",
                skip_file_prefixes=(str(Path(__file__).parents[1]),),
            )

    def _apply(self) -> None:
        """Bring the compiled state into line with the parameters."""
        keeper, penalty, default = self._keeper, self.mismatch_penalty, self.default_utility
        partial = [] if penalty is None else list(self._similarities.values())
        partial.sort(key=lambda each: each.place)
        if list(map(id, partial)) != list(map(id, keeper.partial)):
            keeper.regroup(partial, 0.0)
        keeper.set_decay(self.decay)
        self._tau = max(self.temperature or self.noise * SQRT2, COLDEST)
        sigma = 0.0 if self.noise_distribution else self.noise  # such noise is added in Python
        keeper.change(
            memory=keeper.state.memory._replace(sigma=sigma, temperature=self._tau),
            matching=keeper.state.matching._replace(penalty=penalty or 0.0),
            fixed_noise=self.fixed_noise,
            default=default if isinstance(default, float) else math.nan,
        )
        self._weights = math.fsum(each.weight or 0 for each in self._similarities.values())
        self._way = POPULATE * self.default_utility_populates
        self._is_plain = self._weights <= 1 and self.details is None and not self.noise_distribution
