"""The compiled Q-network: towers, a rectified hidden layer, and a value for each action."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid.agents.dqn import tower
from iblgrid.agents.dqn.convolution import add_row
from iblgrid.agents.dqn.parameters import HIDDEN_WIDTH, PADDED_UNITS, Architecture
from iblgrid.agents.dqn.tower import TowerPass
from iblgrid.compiled.arrays import Array, zeros
from iblgrid.compiled.jit import inlined, kernel
from iblgrid.compiled.lanes import if_above, load_row, maximum, partial_dot, store, total
from iblgrid.worlds.maps import ACTIONS


class Activations(NamedTuple):
    """The network's working, for a mini-batch or for the blank image."""

    towers: tuple[TowerPass, ...]
    hidden: Array  # before rectifying
    hidden_gradient: Array
    q: Array

    @classmethod
    def for_batch(cls, net: Architecture, samples: int, window: int) -> Self:
        return cls._of([TowerPass.for_batch(each, samples, window) for each in net.towers], samples)

    @classmethod
    def for_background(cls, net: Architecture) -> Self:
        return cls._of([TowerPass.for_background(each) for each in net.towers], 1)

    @classmethod
    def _of(cls, towers: list[TowerPass], samples: int) -> Self:
        hidden, gradient = (zeros((samples, PADDED_UNITS), np.float32) for _ in range(2))
        return cls(tuple(towers), hidden, gradient, zeros((samples, ACTIONS), np.float32))


@kernel
def refresh_background(weights: Array, net: Architecture, blank: Activations) -> None:
    """Needed whenever the weights have changed."""
    store(blank.hidden, (0, 0), load_row(weights, net.hidden_bias, HIDDEN_WIDTH))
    for index in range(len(net.towers)):
        tower.background_forward(weights, net.towers[index], blank.towers[index], blank.hidden)


@kernel
def q_values(
    weights: Array, net: Architecture, frames: Array, blank: Activations, work: Activations
) -> None:
    """Fill `work.q` with a row for each frame."""
    for sample in range(len(frames)):
        store(work.hidden, (sample, 0), load_row(blank.hidden, (0, 0), HIDDEN_WIDTH))
    for index in range(len(net.towers)):
        passes = blank.towers[index], work.towers[index]
        tower.forward(weights, net.towers[index], frames, passes[0], passes[1], work.hidden)
    for sample in range(len(frames)):
        rectified = maximum(load_row(work.hidden, (sample, 0), HIDDEN_WIDTH), 0.0)
        for action in range(ACTIONS):
            outgoing = load_row(weights, _outgoing(net, action), HIDDEN_WIDTH)
            bias = weights[net.output_bias + action]
            work.q[sample, action] = total(partial_dot(rectified, outgoing)) + bias


@inlined
def _outgoing(net: Architecture, action: int) -> int:
    return net.output + action * PADDED_UNITS


@kernel
def backpropagate(
    weights: Array,
    gradient: Array,
    net: Architecture,
    actions: Array,
    targets: Array,
    blank: Activations,
    work: Activations,
) -> float:
    """After `q_values`: the mean squared error of the actions' values, and its gradient.

    `gradient` must start at zero.
    """
    loss = np.float32(0)
    blank.hidden_gradient[:] = 0
    for sample in range(len(actions)):
        error = work.q[sample, actions[sample]] - targets[sample]
        loss += error * error
        slope, at = 2 * error / len(actions), _outgoing(net, actions[sample])
        hidden = load_row(work.hidden, (sample, 0), HIDDEN_WIDTH)
        gradient[net.output_bias + actions[sample]] += slope
        store(gradient, at, load_row(gradient, at, HIDDEN_WIDTH) + slope * maximum(hidden, 0.0))
        upstream = if_above(hidden, 0.0, slope * load_row(weights, at, HIDDEN_WIDTH), 0.0)
        store(work.hidden_gradient, (sample, 0), upstream)
        add_row(blank.hidden_gradient, 0, work.hidden_gradient, sample, 1, HIDDEN_WIDTH)
    store(gradient, net.hidden_bias, load_row(blank.hidden_gradient, (0, 0), HIDDEN_WIDTH))
    for index in range(len(net.towers)):
        tower.backward(
            weights, gradient, net.towers[index], blank.towers[index], work.towers[index],
            blank.hidden_gradient, work.hidden_gradient,
        )  # fmt: skip
    return loss / len(actions)
