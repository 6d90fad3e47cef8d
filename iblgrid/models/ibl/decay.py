"""Power-law decay at a cost that does not grow with history.

An instance's strength is the sum over its occurrences of age^-d. That power is an integral,

    age^-d = 1 / Gamma(d) * integral of exp(d * u - age * e^u) du,

which the trapezoid rule turns into a few dozen terms weight * exp(-rate * age). Exponentials
fade by a fixed factor each tick, so one number a term stands for all the occurrences. Those
numbers are the instance's trace.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv, loggamma

from iblgrid._compiled.arrays import Array, constant
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import FLOAT64_LANES, Lanes, load, store, total

TOLERANCE = 1e-7  # of each approximation; a strength is within three times this, relatively
HORIZON = 2**27  # the greatest age, in decisions
SLOW = 3  # terms with rate * HORIZON below this are nearly polynomial in the age,
SLOW_TERMS = 4  # so this many can stand for them all
STRIDE_BITS = 9
STRIDE = 1 << STRIDE_BITS
USUAL_BLOCKS = 5  # of FLOAT64_LANES terms: all that a decay up to 0.5 needs


class PowerLaw(NamedTuple):
    """Tables for one decay, shared by every memory that has it."""

    decay: float
    weights: Array  # by term: the trace of one occurrence, now
    fading: Array  # exp(-rate * age) at [age, term], for ages below STRIDE
    long_fading: Array  # the same at [age / STRIDE, term], for multiples of STRIDE
    recent: Array  # age^-d itself, for ages below STRIDE


def exponentials(decay: float) -> tuple[Array, Array]:
    """Weights and rates such that sum(weights * exp(-rates * age)) is age^-decay."""
    if decay * math.log(HORIZON) < TOLERANCE:
        return np.ones(1), np.zeros(1)
    log_gamma = math.lgamma(decay)
    # The rule's relative error at step h is 2 |Gamma(d + 2 pi i / h)| / Gamma(d).
    steps = np.linspace(2, 0.1, 381)
    errors = 2 * np.exp(loggamma(decay + 2j * np.pi / steps).real - log_gamma)
    step = steps[np.argmax(errors < TOLERANCE)]
    # Faster terms than these have gone by age 1.
    u = np.arange(math.log(max(gammainccinv(decay, TOLERANCE), 1)), -60, -step)
    weights, rates = step * np.exp(decay * u - log_gamma), np.exp(u)
    weights[-1] /= -math.expm1(-decay * step)  # it stands for the rest, a geometric series
    slow = rates * HORIZON < SLOW
    few_weights, few_rates = _gauss_rule(weights[slow], rates[slow] * HORIZON)
    return np.append(weights[~slow], few_weights), np.append(rates[~slow], few_rates / HORIZON)


def _gauss_rule(weights: Array, points: Array) -> tuple[Array, Array]:
    """SLOW_TERMS weighted points with the same first moments as the many that are given."""
    powers = np.vander(points, SLOW_TERMS, increasing=True)
    polynomials, _ = np.linalg.qr(np.sqrt(weights / weights.sum())[:, None] * powers)
    nodes, vectors = np.linalg.eigh(polynomials.T * points @ polynomials)
    return weights.sum() * vectors[0] ** 2, nodes


def power_law(decay: float, oldest: int = 0) -> PowerLaw:
    """The tables for ages up to at least `oldest`."""
    return _tables(float(decay), 1 << int(oldest >> STRIDE_BITS).bit_length())


@lru_cache(maxsize=64)
def _tables(decay: float, strides: int) -> PowerLaw:
    weights, rates, fading, recent = _short_tables(decay)
    return PowerLaw(decay, weights, fading, _faded(rates, np.arange(strides) * STRIDE), recent)


@lru_cache(maxsize=64)
def _short_tables(decay: float) -> tuple[Array, Array, Array, Array]:
    """The weights and rates, padded to whole blocks, and the two tables of ages below STRIDE."""
    weights, rates = exponentials(decay)
    spare = np.zeros(max(USUAL_BLOCKS * FLOAT64_LANES - len(rates), -len(rates) % FLOAT64_LANES))
    weights, rates, ages = np.append(weights, spare), np.append(rates, spare), np.arange(STRIDE)
    return constant(weights), rates, _faded(rates, ages), constant(ages.clip(1) ** -decay)


def _faded(rates: Array, ages: Array) -> Array:
    # Cut off at zero, since products that underflow are slow on many processors.
    exponents = np.outer(ages, -rates)
    return constant(np.exp(exponents, out=np.zeros_like(exponents), where=exponents > -100))


@inlined
def _fading(law: PowerLaw, age: int, term: int) -> Lanes:
    """exp(-rate * age)."""
    strides, rest = age >> STRIDE_BITS, age & (STRIDE - 1)
    return load(law.long_fading, (strides, term)) * load(law.fading, (rest, term))


@inlined
def occurrence_strength(law: PowerLaw, age: int) -> float:
    """age^-d."""
    return law.recent[age] if age < STRIDE else float(age) ** -law.decay


@inlined
def trace_strength(law: PowerLaw, traces: Array, row: int, age: int) -> float:
    """The strength of a trace whose latest occurrence is `age` old."""
    terms = load(traces, (row, 0)) * _fading(law, age, 0)
    # A third of a study is spent here, and a loop of known length unrolls.
    for block in range(1, USUAL_BLOCKS):
        terms += load(traces, (row, block * FLOAT64_LANES)) * _fading(
            law, age, block * FLOAT64_LANES
        )
    for block in range(USUAL_BLOCKS, len(law.weights) // FLOAT64_LANES):
        terms += load(traces, (row, block * FLOAT64_LANES)) * _fading(
            law, age, block * FLOAT64_LANES
        )
    return total(terms)


@inlined
def add_occurrence(law: PowerLaw, traces: Array, source: int, row: int, later: int) -> None:
    """Write to `row` the trace `source` plus an occurrence `later` ticks after its latest."""
    for block in range(len(law.weights) // FLOAT64_LANES):
        term = block * FLOAT64_LANES
        old, new = load(traces, (source, term)), load(law.weights, term)
        fading = _fading(law, abs(later), term)
        store(traces, (row, term), old * fading + new if later >= 0 else old + new * fading)


@inlined
def add_trace(law: PowerLaw, traces: Array, source: int, row: int, earlier: int) -> None:
    """Add to `row` the trace `source`, whose latest occurrence was `earlier` ticks before."""
    for term in range(0, len(law.weights), FLOAT64_LANES):
        added = load(traces, (source, term)) * _fading(law, earlier, term)
        store(traces, (row, term), load(traces, (row, term)) + added)
