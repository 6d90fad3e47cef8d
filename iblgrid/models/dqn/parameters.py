"""A compiled network's parameters: one flat array, padded to whole lanes."""

from typing import NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.lanes import LANES, width_of
from iblgrid.models.dqn.convolution import Convolution
from iblgrid.models.dqn.dense import Dense
from iblgrid.models.dqn.linear import Blocks
from iblgrid.models.dqn.pooling import FOUR
from iblgrid.models.dqn.tower import Tower
from iblgrid.models.dqn.views import HIDDEN_UNITS, Features, Inputs

HIDDEN_WIDTH = width_of(HIDDEN_UNITS)
PADDED_UNITS = LANES * len(HIDDEN_WIDTH)


class Architecture(NamedTuple):
    """The layers, and where the parameters of each start."""

    towers: tuple[Tower | Dense, ...]
    actions: int
    hidden_bias: int
    output: int  # a row for each action
    output_bias: int
    size: int


def architecture(images: Inputs, actions: int) -> Architecture:
    size = 0

    def take(count: int) -> int:
        nonlocal size
        start, size = size, size + count
        return start

    def blocks(count: int, rows: int, columns: int) -> Blocks:
        width = width_of(columns)
        return Blocks(take(count * rows * len(width) * LANES), rows, width)

    towers: list[Tower | Dense] = []
    for image in images:
        if isinstance(image, Features):
            towers.append(Dense(blocks(1, image.outputs, HIDDEN_UNITS)))
            continue
        middle, last = image.filters
        first = blocks(FOUR, len(image.bits), middle), take(middle)
        taps = blocks(FOUR, middle, last)
        second = Convolution.over(image.height // 2, image.width // 2, taps, take(last))
        towers.append(Tower(image, *first, second, blocks(image.pooled_cells, last, HIDDEN_UNITS)))
    starts = take(PADDED_UNITS), take(actions * PADDED_UNITS), take(len(width_of(actions)) * LANES)
    return Architecture(tuple(towers), actions, *starts, size)


def flatten(net: Architecture, weights: list[Array]) -> Array:
    """The flat array of these weights, which are in Keras's order and layout."""
    flat = zeros(net.size, np.float32)
    for places, values in zip(_places(net), weights, strict=True):
        flat[places] = values
    return flat


def unflatten(net: Architecture, flat: Array) -> list[Array]:
    return [flat[places] for places in _places(net)]


def _places(net: Architecture) -> list[Array]:
    """For each of Keras's arrays, where its elements lie in the flat one."""

    def span(start: int, *shape: int) -> Array:
        return start + np.arange(np.prod(shape)).reshape(shape)

    places, hidden = [], []
    for tower in net.towers:
        if isinstance(tower, Dense):
            hidden.append(span(tower.dense.start, tower.dense.rows, PADDED_UNITS))
            continue
        image, first, first_bias, second, dense = tower
        middle, last = image.filters
        places += [span(first.start, 2, 2, first.rows, middle), span(first_bias, middle)]
        places += [span(second.taps.start, 2, 2, middle, last), span(second.bias, last)]
        hidden.append(span(dense.start, image.pooled_cells * dense.rows, PADDED_UNITS))
    return [
        *places,
        np.concatenate(hidden)[:, :HIDDEN_UNITS],
        span(net.hidden_bias, HIDDEN_UNITS),
        span(net.output, net.actions, PADDED_UNITS).T[:HIDDEN_UNITS],
        span(net.output_bias, net.actions),
    ]
