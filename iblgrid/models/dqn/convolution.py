"""A tower's second convolution and pool, computed only where the image is not blank.

A blank image leaves a *background*, fixed by the biases. A pooled cell's background depends only
on whether its filters hang over the zero padding on the right or at the bottom, so there are at
most four *kinds*. A real image differs from it in a few cells, and only these differences are
passed on. That is exact, since everything before the pool is linear.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, constant, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import LANES, load_row, prefetch, store
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.linear import Blocks, Links, add_to, clear, link, multiply
from iblgrid.models.dqn.patches import Sightings
from iblgrid.models.dqn.pooling import CORNERS, FOUR, pool, unpool
from iblgrid.worlds.maps import NOWHERE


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


class Pooled(NamedTuple):
    """Pooled cells, a row each. Going backwards, `sums` become their gradients."""

    sums: Array  # before pooling: FOUR rows a cell
    values: Array
    gradient: Array

    @classmethod
    def empty(cls, most: int, filters: int) -> Self:
        return cls(*(zeros((rows, filters), np.float32) for rows in (FOUR * most, most, most)))


class Background(NamedTuple):
    """The layer on a blank image. Its one input row is the first layer's bias."""

    inputs: Array
    input_gradient: Array
    links: Links
    pooled: Pooled  # by kind

    @classmethod
    def of(cls, layer: Convolution, filters: int) -> Self:
        kinds = len(layer.overhangs)
        links = Links.empty(FOUR, FOUR * kinds)
        for kind, position, tap in product(range(kinds), range(FOUR), range(FOUR)):
            in_padding = layer.overhangs[kind] & (np.add(CORNERS[position], CORNERS[tap]) == 2)
            if not in_padding.any():
                link(links, 0, tap, kind * FOUR + position)
        inputs, gradient = (zeros((1, layer.taps.rows), np.float32) for _ in range(2))
        return cls(inputs, gradient, links, Pooled.empty(kinds, filters))


class Products(NamedTuple):
    """Each patch's features times each tap's weights, at row patch * FOUR + tap, once needed."""

    values: Array
    known: Array

    @classmethod
    def none(cls, patches: int, filters: int) -> Self:
        return cls(zeros((FOUR * patches, filters), np.float32), zeros(FOUR * patches, np.bool_))


class Differences(NamedTuple):
    """The pooled cells that a mini-batch's patches reach."""

    pooled: Pooled
    sample: Array  # by row
    cell: Array
    used: Array
    row_of: Array  # by pooled cell, for the sample in hand
    new_products: Links
    additions: Links  # of products to sums, all in one list

    @classmethod
    def empty(cls, layer: Convolution, samples: int, sightings: int, filters: int) -> Self:
        most = min(samples * len(layer.kind), FOUR * sightings)
        sample, cell, used, row_of = (zeros(n, np.uint32) for n in (most, most, 1, len(layer.kind)))
        links = Links.empty(FOUR, sightings), Links.empty(1, FOUR * sightings)
        return cls(Pooled.empty(most, filters), sample, cell, used, row_of, *links)


@inlined
def background_forward(weights: Array, layer: Convolution, blank: Background) -> None:
    width, pooled = layer.taps.width, blank.pooled
    for row in range(len(pooled.sums)):
        store(pooled.sums, (row, 0), load_row(weights, layer.bias, width))
    multiply(weights, layer.taps, blank.links, blank.inputs, pooled.sums)
    for kind in range(len(pooled.values)):
        store(pooled.values, (kind, 0), pool(pooled.sums, kind, width))


@shared
def connect(layer: Convolution, seen: Sightings, products: Products, work: Differences) -> None:
    """List the pooled cells that the patches reach, and the products that go into their sums."""
    work.new_products.used[:] = 0
    work.additions.used[:] = 0
    rows, filters = 0, len(layer.taps.width) * LANES
    for each in range(seen.used[0]):
        sample, patch = seen.sample[each], seen.patch[each]
        for tap in range(FOUR):
            reached, product = layer.reach[seen.cell[each], tap], patch * FOUR + tap
            if reached < 0:
                continue
            cell, row = reached // FOUR, work.row_of[reached // FOUR]
            # `row_of` is never cleared, so an entry counts only if its row points back.
            if row >= rows or work.cell[row] != cell or work.sample[row] != sample:
                row = work.row_of[cell] = rows
                work.cell[row], work.sample[row] = cell, sample
                rows += 1
            link(work.additions, product, 0, row * FOUR + reached % FOUR)
            prefetch(products.values, product * filters, filters)
            if not products.known[product]:
                products.known[product] = True
                link(work.new_products, patch, tap, product)
                clear(products.values, (product, 0), layer.taps.width)
    work.used[0] = rows


@shared
def forward(
    weights: Array,
    layer: Convolution,
    features: Array,
    products: Array,
    usual: Pooled,
    work: Differences,
) -> None:
    """After `connect`: each pooled cell's difference from its background, which is `usual`."""
    width, sums, additions = layer.taps.width, work.pooled.sums, work.additions
    multiply(weights, layer.taps, work.new_products, features, products)
    for row in range(work.used[0]):
        kind = layer.kind[work.cell[row]]
        for position in range(FOUR):
            start = load_row(usual.sums, (kind * FOUR + position, 0), width)
            store(sums, (row * FOUR + position, 0), start)
    for each in range(additions.used[0]):
        product = load_row(products, (additions.source[0, each], 0), width)
        add_to(sums, (additions.target[0, each], 0), product, width)
    for row in range(work.used[0]):
        background = load_row(usual.values, (layer.kind[work.cell[row]], 0), width)
        store(work.pooled.values, (row, 0), pool(sums, row, width) - background)


@shared
def backward(layer: Convolution, products: Array, usual: Pooled, work: Differences) -> None:
    """From the pooled cells' gradients to those of the background's sums and of the products.

    They take the place of the values. `products` must start at zero.
    """
    width, pooled, additions = layer.taps.width, work.pooled, work.additions
    for row in range(work.used[0]):
        slope = load_row(pooled.gradient, (row, 0), width)
        unpool(pooled.sums, row, slope, width)
        # A difference is the cell minus its background.
        add_to(usual.gradient, (layer.kind[work.cell[row]], 0), -1.0 * slope, width)
    for kind in range(len(usual.values)):
        unpool(usual.sums, kind, load_row(usual.gradient, (kind, 0), width), width)
    for row in range(work.used[0]):
        for position in range(FOUR):  # its sums started from the background's
            slope = load_row(pooled.sums, (row * FOUR + position, 0), width)
            add_to(usual.sums, (layer.kind[work.cell[row]] * FOUR + position, 0), slope, width)
    for each in range(additions.used[0]):
        slope = load_row(pooled.sums, (additions.target[0, each], 0), width)
        add_to(products, (additions.source[0, each], 0), slope, width)
