"""An option's blended value under each of some fixed draws of the noise, as a fit needs it.

An instance's retrieval weight is exp(A / tau), and A is the sum of its noise and the rest, so the
weight is a product of two factors. With tau = sigma * sqrt(2), the noise's, exp(draw / sqrt(2)),
has no parameter in it. One table of such factors then serves every fit.

The strongest instance is the *pivot*. It is kept apart from the others, for `chances` to use.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, constant, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import (
    FLOAT64_LANES,
    Lanes,
    filled,
    load,
    load_half,
    load_row,
    magnitude,
    maximum,
    store,
    total,
)
from iblgrid._compiled.linking import shared
from iblgrid.models.ibl.candidates import activate_one, blend_one
from iblgrid.models.ibl.equations import activation, logistic_noise, retrieval_weight
from iblgrid.models.ibl.memory import SQRT2, Memory, tau

NARROW, WIDE = (0,), (0, 0, 0, 0)
AT_ONCE = len(WIDE) * FLOAT64_LANES  # draws, whose work the processor can overlap
ROWS = 4096


class Draws(NamedTuple):
    """At [row, draw]. An instance takes a row, which has a draw from each quantile."""

    noise: Array
    factors: Array


class Blends(NamedTuple):
    """At [action, draw], a value is pivot + gain / (weight + the pivot's own factor)."""

    value: Array
    weight: Array  # of the other instances
    gain: Array  # the sum of their weights times their outcomes, counted from the pivot's
    pivot: Array  # by action: its outcome
    sway: Array  # by action: about how far the pivot's noise moves the value

    @classmethod
    def blank(cls, actions: int, draws: int) -> Self:
        value, weight, gain = (zeros((actions, draws)) for _ in range(3))
        return cls(value, weight, gain, zeros(actions), zeros(actions))


@cache
def fixed_draws(draws: int) -> Draws:
    rng = np.random.default_rng(0)
    quantiles = rng.permuted(np.tile(np.arange(draws), (ROWS, 1)), axis=1)
    noise = logistic_noise((quantiles + rng.uniform(1e-9, 1 - 1e-9, quantiles.shape)) / draws)
    return Draws(constant(noise), constant(retrieval_weight(noise, 0, SQRT2)))


@shared
def blend_each_draw(
    memory: Memory, count: int, draws: Draws, row: int, blends: Blends, action: int
) -> None:
    """Blend an action's candidates under each draw, with the noise from `row` onwards."""
    values, blends.sway[action] = blends.value[action], 0
    if memory.sigma == 0 or count == 1:
        value = filled(load(values, 0), blend_one(memory, count, False))
        for first in range(0, len(values), FLOAT64_LANES):
            store(values, first, value)
    elif memory.temperature > 0:
        activate_one(memory, count, False)
        for first in range(0, len(values), FLOAT64_LANES):
            _blend_at_any_temperature(memory, count, draws.noise, row, values, first)
    else:
        pivot = _take_pivot(memory, count, blends, action)
        for first in range(0, len(values), AT_ONCE):
            weight, gain = _sums(memory, count, draws.factors, row, pivot, first)
            whole = weight + load_row(draws.factors, ((row + pivot) & (ROWS - 1), first), WIDE)
            store(blends.weight, (action, first), weight)
            store(blends.gain, (action, first), gain)
            store(values, first, blends.pivot[action] + gain / whole)


@inlined
def _take_pivot(memory: Memory, count: int, blends: Blends, action: int) -> int:
    """Turn the activations into weights without noise, and set the pivot's to 0."""
    weights, outcomes = memory.scratch.one.activation, memory.scratch.one.outcome
    highest, pivot = activate_one(memory, count, False), 0
    while weights[pivot] < highest:
        pivot += 1
    weight = gain = filled(load_half(weights, 0), 0.0)
    for rank in range(0, count, 4):
        own = retrieval_weight(load_half(weights, rank), highest, tau(memory))
        store(weights, rank, own)
        gap = load_half(outcomes, rank) - outcomes[pivot]
        weight, gain = weight + own, gain + own * magnitude(gap)
    weights[pivot], blends.pivot[action] = 0, outcomes[pivot]
    blends.sway[action] = total(gain) / total(weight) ** 2
    return pivot


@inlined
def _sums(
    memory: Memory, count: int, factors: Array, row: int, pivot: int, first: int
) -> tuple[Lanes, Lanes]:
    """Counted from the pivot's outcome, equal outcomes blend to themselves exactly."""
    weights, outcomes = memory.scratch.one.activation, memory.scratch.one.outcome
    weight = gain = filled(load_row(factors, (0, 0), WIDE), 0.0)
    for rank in range(count):
        factor = load_row(factors, ((row + rank) & (ROWS - 1), first), WIDE)
        weight = weight + factor * weights[rank]
        gain = gain + factor * (weights[rank] * (outcomes[rank] - outcomes[pivot]))
    return weight, gain


@inlined
def _blend_at_any_temperature(
    memory: Memory, count: int, noise: Array, row: int, values: Array, first: int
) -> None:
    bases, outcomes = memory.scratch.one.activation, memory.scratch.one.outcome
    weights = gains = filled(load(values, 0), 0.0)
    highest = weights - np.inf
    for rank in range(count):
        draw = load(noise, ((row + rank) & (ROWS - 1), first))
        highest = maximum(highest, activation(bases[rank], memory.sigma, draw))
    for rank in range(count):
        draw = load(noise, ((row + rank) & (ROWS - 1), first))
        weight = retrieval_weight(activation(bases[rank], memory.sigma, draw), highest, tau(memory))
        weights, gains = weights + weight, gains + weight * (outcomes[rank] - outcomes[0])
    store(values, first, outcomes[0] + gains / weights)
