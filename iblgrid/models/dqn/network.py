"""The compiled Q-network: towers, a rectified hidden layer, and a value for each action.

An agent sees the same frames again and again, so each is valued once per set of weights.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.lanes import if_above, load_row, maximum, partial_dot, store, total
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.linear import add_to, zero_rows
from iblgrid.models.dqn.parameters import HIDDEN_WIDTH, PADDED_UNITS, Architecture
from iblgrid.models.dqn.rmsprop import RMSprop, step_between
from iblgrid.models.situations import Situations, forget_since, identify_all
from iblgrid.worlds.percept import Optics

KEPT_WORDS = 2**16  # of frames, besides those of one mini-batch


class Pass(NamedTuple):
    """The intermediate results of the network for one mini-batch."""

    towers: tuple[Any, ...]
    keys: Array  # by sample: its frame, as a key of `Known.frames`
    number: Array  # by sample: that of its frame among the known ones
    q: Array  # by sample
    hidden: Array  # by new frame, before rectifying
    hidden_gradient: Array

    @classmethod
    def empty(cls, net: Architecture, samples: int, optics: Optics) -> Self:
        towers = tuple(each.blank_pass(samples, optics.window) for each in net.towers)
        rows = (zeros((samples, n), np.float32) for n in (net.actions, PADDED_UNITS, PADDED_UNITS))
        keys = zeros((samples, -(-optics.frame_size // 4)), np.int64)
        return cls(towers, keys, zeros(samples, np.uint32), *rows)


class Known(NamedTuple):
    """What has been worked out with one set of weights."""

    towers: tuple[Any, ...]
    hidden: Array  # on a blank image; going backwards, it becomes its gradient
    frames: Situations  # padded to whole words, which are quicker to compare
    q: Array  # by frame

    @classmethod
    def nothing(cls, net: Architecture, work: Pass) -> Self:
        towers = tuple(t.nothing_known(w) for t, w in zip(net.towers, work.towers, strict=True))
        words = work.keys.shape[1]
        most = len(work.q) + KEPT_WORDS // (words + net.actions)
        frames = Situations.none(words, np.int64).with_room(most)
        blank, q = zeros((1, PADDED_UNITS), np.float32), zeros((most, net.actions), np.float32)
        return cls(towers, blank, frames, q)


@kernel
def start_afresh(weights: Array, net: Architecture, known: Known) -> None:
    """Drop what `known` has cached. Call it after the weights change."""
    forget_since(known.frames, 0)
    store(known.hidden, (0, 0), load_row(weights, net.hidden_bias, HIDDEN_WIDTH))
    for index in range(len(net.towers)):
        net.towers[index].start_afresh(weights, known.towers[index], known.hidden)


@kernel
def q_values(weights: Array, net: Architecture, frames: Array, known: Known, work: Pass) -> None:
    """Fill `work.q` with a row for each frame."""
    met, padded = known.frames.met, work.keys.view(np.uint16)
    if met[0] + len(frames) > len(known.q):
        forget_since(known.frames, 0)
    first_new = met[0]
    for sample in range(len(frames)):
        for part in range(frames.shape[1]):
            padded[sample, part] = frames[sample, part]
    identify_all(known.frames, work.keys[: len(frames)], work.number)
    if met[0] > first_new:
        _value(weights, net, first_new, known, work)
    for sample in range(len(frames)):
        for action in range(net.actions):
            work.q[sample, action] = known.q[work.number[sample], action]


@shared
def _value(weights: Array, net: Architecture, first: int, known: Known, work: Pass) -> None:
    """Work out the values of the known frames from number `first` on."""
    frames = known.frames.keys[first : known.frames.met[0]].view(np.uint16)
    for new in range(len(frames)):
        store(work.hidden, (new, 0), load_row(known.hidden, (0, 0), HIDDEN_WIDTH))
    for i in range(len(net.towers)):
        net.towers[i].forward(weights, frames, known.towers[i], work.towers[i], work.hidden)
    for new in range(len(frames)):
        rectified = maximum(load_row(work.hidden, (new, 0), HIDDEN_WIDTH), 0.0)
        for action in range(net.actions):
            outgoing = load_row(weights, _outgoing(net, action), HIDDEN_WIDTH)
            bias = weights[net.output_bias + action]
            known.q[first + new, action] = total(partial_dot(rectified, outgoing)) + bias


@inlined
def _outgoing(net: Architecture, action: int) -> int:
    return net.output + action * PADDED_UNITS


@shared
def descend(
    optimiser: RMSprop,
    net: Architecture,
    frames: Array,
    actions: Array,
    targets: Array,
    known: Known,
    work: Pass,
) -> float:
    """Take one step down the mean squared error of the actions' values, and return that error."""
    weights, gradient, upstream = optimiser.weights, optimiser.gradient, work.hidden_gradient
    # Going backwards needs what lies between a frame and its values, so all must be new.
    forget_since(known.frames, 0)
    for i in range(len(net.towers)):
        net.towers[i].forget_patches(known.towers[i])
    q_values(weights, net, frames, known, work)
    zero_rows(upstream, len(upstream))
    loss = np.float32(0)
    for sample in range(len(actions)):
        error = work.q[sample, actions[sample]] - targets[sample]
        loss += error * error
        slope, at = 2 * error / len(actions), _outgoing(net, actions[sample])
        hidden = load_row(work.hidden, (work.number[sample], 0), HIDDEN_WIDTH)
        gradient[net.output_bias + actions[sample]] += slope
        add_to(gradient, at, slope * maximum(hidden, 0.0), HIDDEN_WIDTH)
        slopes = if_above(hidden, 0.0, slope * load_row(weights, at, HIDDEN_WIDTH), 0.0)
        add_to(upstream, (work.number[sample], 0), slopes, HIDDEN_WIDTH)
        add_to(gradient, net.hidden_bias, slopes, HIDDEN_WIDTH)
    store(known.hidden, (0, 0), load_row(gradient, net.hidden_bias, HIDDEN_WIDTH))
    for i in range(len(net.towers)):
        net.towers[i].descend(optimiser, known.towers[i], work.towers[i], upstream, known.hidden)
    step_between(optimiser, net.hidden_bias, net.size)
    return float(loss) / len(actions)
