"""RMSprop as in Keras 2.2.4, on a network's flat array of parameters.

That version adds epsilon after taking the square root, as PyTorch does. Keras 2.11 and Keras 3
add it under the root, which gives much smaller steps where gradients are tiny.
"""

from typing import NamedTuple

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import (
    LANES,
    Lanes,
    Width,
    filled,
    load,
    load_row,
    maximum,
    sqrt,
    store,
)
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.training import Training

# A mean square that decays to nothing would pass through denormal numbers, which are slow.
# Its root is a hundred-millionth of RMSprop's usual epsilon.
LEAST_MEAN_SQUARE = 1e-30


class RMSprop(NamedTuple):
    weights: Array
    gradient: Array  # of the small layers, while it is summed; zeros between updates
    mean_square: Array
    training: Training


@inlined
def step(optimiser: RMSprop, at: int, slope: Lanes, width: Width) -> None:
    """Move the row of weights that starts at `at`, given its gradient."""
    weights, mean_square, training = optimiser.weights, optimiser.mean_square, optimiser.training
    square = training.rho * load_row(mean_square, at, width) + (1 - training.rho) * slope * slope
    square = maximum(square, LEAST_MEAN_SQUARE)
    change = training.learning_rate * slope / (sqrt(square) + training.rms_epsilon)
    store(weights, at, load_row(weights, at, width) - change)
    store(mean_square, at, square)


@shared
def step_between(optimiser: RMSprop, start: int, stop: int) -> None:
    """Move these weights by their stored gradient, and clear it."""
    for at in range(start, stop, LANES):
        slope = load(optimiser.gradient, at)
        step(optimiser, at, slope, (0,))
        store(optimiser.gradient, at, filled(slope, 0.0))
