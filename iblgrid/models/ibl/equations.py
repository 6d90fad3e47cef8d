"""The equations of instance-based learning, as functions of floats or NumPy arrays.

    activation             A_i = ln sum (t - t')^-d  +  mu * sum w_a (S_a - 1)  +  sigma * noise
    retrieval probability  P_i = exp(A_i / tau) / sum of exp(A_j / tau)
    blended value          V   = sum of P_i * outcome_i

The compiled memory calls these same functions. It keeps the first sum, an instance's *strength*,
in a form whose cost does not grow with history (see `decay`), and adds up a blend as it goes.

References
----------
Gonzalez, Lerch and Lebiere (2003). Instance-based learning in dynamic decision making.
Cognitive Science, 27, 591-635.

Anderson and Lebiere (1998). The atomic components of thought. Erlbaum.

Nguyen, McDonald and Gonzalez (2023). Credit assignment: challenges and opportunities in
developing human-like AI agents. arXiv:2307.08171.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.elementary import exp, log
from iblgrid._compiled.jit import inlined

type Numbers = Any  # a float, an array or, in a kernel, lanes


def strength(ages: ArrayLike, decay: float) -> Numbers:
    """The sum of (t - t')^-d over an instance's occurrences (Anderson and Lebiere, 1998).

    Parameters
    ----------
    ages
        How long ago each occurrence was, in decisions. An array has them along its last axis.
    decay
        How fast memories fade (d).

    Examples
    --------
    >>> float(strength([1, 4], decay=0.5))
    1.5
    """
    return np.sum(np.atleast_1d(ages).astype(float) ** -decay, axis=-1)


@inlined
def base_activation(strength: Numbers) -> Numbers:
    """The part of activation that comes from frequency and recency (Anderson and Lebiere, 1998).

    Parameters
    ----------
    strength
        The instance's `strength`.

    Examples
    --------
    >>> float(base_activation(1.0))
    0.0
    """
    return log(strength)


@inlined
def mismatch(similarity: Numbers, weight: Numbers, penalty: float) -> Numbers:
    """What one attribute adds to activation in partial matching (Gonzalez et al., 2003).

    Parameters
    ----------
    similarity
        How alike the option and the instance are in that attribute (S), from 0 to 1.
    weight
        The attribute's weight (w).
    penalty
        The mismatch penalty (mu).

    Examples
    --------
    >>> mismatch(0.75, weight=1, penalty=2)
    -0.5
    """
    return penalty * weight * (similarity - 1)


@inlined
def logistic_noise(u: Numbers) -> Numbers:
    """A draw from the standard logistic distribution, which is ln((1 - u) / u).

    Parameters
    ----------
    u
        A uniform draw between 0 and 1.

    Examples
    --------
    >>> float(logistic_noise(0.5))
    0.0
    """
    return log((1 - u) / u)


@inlined
def activation(base: Numbers, noise: float, draw: Numbers) -> Numbers:
    """An instance's activation (A): how available it is at one decision (Gonzalez et al., 2003).

    Parameters
    ----------
    base
        Its `base_activation`, plus the `mismatch` of each partially matched attribute.
    noise
        The scale of the noise (sigma).
    draw
        A fresh `logistic_noise`.

    Examples
    --------
    >>> activation(-1.0, noise=0.25, draw=2.0)
    -0.5
    """
    return base + noise * draw


@inlined
def retrieval_weight(activation: Numbers, highest: Numbers, temperature: float) -> Numbers:
    """A retrieval probability before it is divided by the sum over instances.

    Parameters
    ----------
    activation
        The instance's activation.
    highest
        The highest activation among the instances blended. Subtracting it prevents overflow.
    temperature
        How evenly instances are blended (tau). It is usually the noise times the square root of 2.

    Examples
    --------
    >>> float(retrieval_weight(-3.0, highest=-3.0, temperature=0.35))
    1.0
    """
    return exp((activation - highest) * (1 / temperature))


def retrieval_probabilities(activations: ArrayLike, temperature: float) -> Array:
    """Each instance's retrieval probability (P), or share of a blend (Gonzalez et al., 2003).

    Parameters
    ----------
    activations
        The activations of the instances that match an option, along the last axis.
    temperature
        How evenly instances are blended (tau).

    Examples
    --------
    >>> retrieval_probabilities([0, np.log(3)], temperature=1)
    array([0.25, 0.75])
    """
    active = np.atleast_1d(activations)
    weights = retrieval_weight(active, active.max(axis=-1, keepdims=True), temperature)
    return weights / weights.sum(axis=-1, keepdims=True)


def blended_value(probabilities: ArrayLike, outcomes: ArrayLike) -> Numbers:
    """An option's blended value (V): what it is expected to bring (Gonzalez et al., 2003).

    Parameters
    ----------
    probabilities
        The `retrieval_probabilities` of its instances, along the last axis.
    outcomes
        Their outcomes.

    Examples
    --------
    >>> float(blended_value([0.25, 0.75], [0, 4]))
    3.0
    """
    return np.sum(np.atleast_1d(probabilities) * outcomes, axis=-1)


@inlined
def temporal_difference(
    blend: Numbers, outcome: Numbers, next_blend: Numbers, rate: float, discount: float
) -> Numbers:
    """The outcome that IBL-TD stores for a move (Nguyen et al., 2023).

    Parameters
    ----------
    blend
        A fresh blended value of the option that was chosen.
    outcome
        What the move brought.
    next_blend
        The highest blended value in the next situation, or 0 if there is none.
    rate
        The learning rate (alpha): the share of the prediction error that is learned.
    discount
        The discount factor (gamma): the weight of the next situation.

    Examples
    --------
    >>> temporal_difference(1.0, outcome=0.0, next_blend=4.0, rate=0.5, discount=0.5)
    1.5
    """
    return blend + rate * (outcome + discount * next_blend - blend)
