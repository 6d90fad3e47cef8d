"""A 2 x 2 convolution and 2 x 2 max pooling, computed only where an image is not blank.

A blank image leaves a *background* in each layer, fixed by the biases. A pooled cell's background
depends only on whether its filters hang over the zero padding on the right or at the bottom, so
there are at most four *kinds*. A real image differs from it in a few cells, and only these
differences are passed on. That is exact, since everything before a pool is linear.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from iblgrid.agents.dqn.linear import Blocks, Links, link, multiply, weight_gradient
from iblgrid.compiled.arrays import Array, constant, zeros
from iblgrid.compiled.jit import inlined, shared
from iblgrid.compiled.lanes import Width, filled, if_above, load_row, maximum, store
from iblgrid.worlds.maps import NOWHERE

CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))  # a filter's taps, and a pool's positions
FOUR = len(CORNERS)


class Cells(NamedTuple):
    """Some cells of a mini-batch of images, a row each, in order of sample."""

    values: Array
    gradient: Array
    sample: Array
    cell: Array
    count: Array

    @classmethod
    def empty(cls, most: int, channels: int) -> Self:
        values, gradient = (zeros((most, channels), np.float32) for _ in range(2))
        return cls(values, gradient, *(zeros(size, np.uint32) for size in (most, most, 1)))


class Pass(NamedTuple):
    """A layer's working for some pooled cells. In the background's, row n is the cell of kind n."""

    links: Links
    sums: Array  # before pooling: FOUR rows for each pooled cell
    sums_gradient: Array
    pooled: Cells
    row_of: Array  # by pooled cell, for the sample in hand

    @classmethod
    def empty(cls, most: int, filters: int, cells: int) -> Self:
        sums, gradient = (zeros((FOUR * most, filters), np.float32) for _ in range(2))
        links = Links.empty(FOUR, FOUR * most)
        return cls(links, sums, gradient, Cells.empty(most, filters), zeros(cells, np.uint32))


class Convolution(NamedTuple):
    taps: Blocks
    bias: int  # where it starts among the parameters
    reach: Array  # at [input cell, tap]: pooled cell * FOUR + position, or NOWHERE
    kind: Array  # by pooled cell
    overhangs: Array  # by kind: whether it does so at the bottom, and on the right

    @classmethod
    def over(cls, height: int, width: int, taps: Blocks, bias: int) -> Self:
        y, x = np.indices((height, width)).reshape(2, -1, 1) - np.array(CORNERS).T[:, None]
        inside = (y >= 0) & (x >= 0) & (y < height // 2 * 2) & (x < width // 2 * 2)
        reach = (y // 2 * (width // 2) + x // 2) * FOUR + y % 2 * 2 + x % 2
        far_corners = 2 * np.indices((height // 2, width // 2)).reshape(2, -1).T + 2
        overhangs, kind = np.unique(far_corners == (height, width), axis=0, return_inverse=True)
        reach = np.where(inside, reach, NOWHERE).astype(np.int32)
        return cls(taps, bias, constant(reach), constant(kind.ravel()), constant(overhangs))

    def background(self, filters: int) -> Pass:
        """The pass for a blank image, whose one input row stands for every cell."""
        blank = Pass.empty(len(self.overhangs), filters, 0)
        for (kind, (bottom, right)), position, tap in product(
            enumerate(self.overhangs), range(FOUR), range(FOUR)
        ):
            y, x = np.add(CORNERS[position], CORNERS[tap])
            if not (bottom and y == 2) and not (right and x == 2):
                link(blank.links, 0, tap, kind * FOUR + position)
        blank.pooled.count[0] = len(self.overhangs)
        return blank


@inlined
def background_forward(weights: Array, layer: Convolution, inputs: Array, blank: Pass) -> None:
    width = layer.taps.width
    for row in range(len(blank.sums)):
        store(blank.sums, (row, 0), load_row(weights, layer.bias, width))
    multiply(weights, layer.taps, blank.links, inputs, blank.sums)
    for kind in range(blank.pooled.count[0]):
        store(blank.pooled.values, (kind, 0), _pool(blank.sums, kind, width))


@shared
def forward(weights: Array, layer: Convolution, inputs: Cells, blank: Pass, work: Pass) -> None:
    """From the inputs' differences from their background to the pooled cells' differences."""
    width, pooled = layer.taps.width, work.pooled
    _connect(layer, inputs, work)
    for row in range(pooled.count[0]):
        kind = layer.kind[pooled.cell[row]]
        for position in range(FOUR):
            start = load_row(blank.sums, (kind * FOUR + position, 0), width)
            store(work.sums, (row * FOUR + position, 0), start)
    multiply(weights, layer.taps, work.links, inputs.values, work.sums)
    for row in range(pooled.count[0]):
        usual = load_row(blank.pooled.values, (layer.kind[pooled.cell[row]], 0), width)
        store(pooled.values, (row, 0), _pool(work.sums, row, width) - usual)


@inlined
def _connect(layer: Convolution, inputs: Cells, work: Pass) -> None:
    """List the pooled cells that the inputs reach, and link each input to its sums."""
    pooled = work.pooled
    work.links.count[:] = 0
    rows = 0
    for source in range(inputs.count[0]):
        sample = inputs.sample[source]
        for tap in range(FOUR):
            reached = layer.reach[inputs.cell[source], tap]
            if reached >= 0:
                cell, row = reached // FOUR, work.row_of[reached // FOUR]
                # `row_of` is never cleared, so an entry counts only if its row points back.
                if row >= rows or pooled.cell[row] != cell or pooled.sample[row] != sample:
                    row = work.row_of[cell] = rows
                    pooled.cell[row], pooled.sample[row] = cell, sample
                    rows += 1
                link(work.links, source, tap, row * FOUR + reached % FOUR)
    pooled.count[0] = rows


@inlined
def _pool(sums: Array, row: int, width: Width) -> Array:
    highest = load_row(sums, (row * FOUR, 0), width)
    for position in range(1, FOUR):
        highest = maximum(highest, load_row(sums, (row * FOUR + position, 0), width))
    return highest


@inlined
def _unpool(work: Pass, row: int, width: Width) -> None:
    """Send a pooled cell's gradient to the first position that holds its maximum."""
    highest, unspent = _pool(work.sums, row, width), load_row(work.pooled.gradient, (row, 0), width)
    for position in range(FOUR):
        at = (row * FOUR + position, 0)
        share = if_above(highest, load_row(work.sums, at, width), 0.0, unspent)
        store(work.sums_gradient, at, share)
        unspent -= share


@inlined
def add_row(total: Array, to: int, rows: Array, row: int, sign: float, width: Width) -> None:
    store(total, (to, 0), load_row(total, (to, 0), width) + sign * load_row(rows, (row, 0), width))


@shared
def backward(
    gradient: Array, layer: Convolution, inputs: Cells, blank_inputs: Array, blank: Pass, work: Pass
) -> None:
    """From the pooled cells' gradients, the background's among them, to the sums' and weights'."""
    width, pooled = layer.taps.width, work.pooled
    for row in range(pooled.count[0]):  # a difference is the cell minus its background
        add_row(
            blank.pooled.gradient, layer.kind[pooled.cell[row]], pooled.gradient, row, -1, width
        )
    for kind in range(blank.pooled.count[0]):
        _unpool(blank, kind, width)
    for row in range(pooled.count[0]):
        _unpool(work, row, width)
        for position in range(FOUR):  # its sums started from the background's
            to = layer.kind[pooled.cell[row]] * FOUR + position
            add_row(blank.sums_gradient, to, work.sums_gradient, row * FOUR + position, 1, width)
    bias = filled(load_row(gradient, layer.bias, width), 0.0)
    for row in range(len(blank.sums)):
        bias += load_row(blank.sums_gradient, (row, 0), width)
    store(gradient, layer.bias, bias)
    weight_gradient(gradient, layer.taps, work.links, inputs.values, work.sums_gradient)
    weight_gradient(gradient, layer.taps, blank.links, blank_inputs, blank.sums_gradient)
