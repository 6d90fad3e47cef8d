"""A sparse linear map, forwards and backwards. Nearly all of a DQN's time is spent here.

The weights are a stack of blocks, and the map is a list of links, each of which says

    outputs[target] += inputs[source] @ block

In a convolution a block is one tap of the filter. In the hidden layer it is the weights of one
pooled cell. Links are kept by block, so that a block is fetched from memory once a mini-batch.
"""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import (
    LANES,
    Lanes,
    Width,
    filled,
    load,
    load_row,
    pair_sums,
    partial_dot,
    prefetch,
    store,
)
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.rmsprop import RMSprop, step

FETCHING_PAIRS = 3  # of a block's links, which fetch the next block's weights between them


class Blocks(NamedTuple):
    """Where a stack of blocks lies in a network's flat array of parameters."""

    start: int
    rows: int
    width: Width


class Links(NamedTuple):
    source: Array  # at [block, link]
    target: Array
    used: Array  # by block

    @classmethod
    def empty(cls, blocks: int, most: int) -> Self:
        source, target = (zeros((blocks, most), np.uint32) for _ in range(2))
        return cls(source, target, zeros(blocks, np.uint32))


class Flow(NamedTuple):
    """One use of the blocks, as backpropagation needs it."""

    links: Links
    inputs: Array
    input_gradient: Array
    upstream: Array  # the outputs' gradient


@inlined
def link(links: Links, source: int, block: int, target: int) -> None:
    count = links.used[block]
    links.source[block, count], links.target[block, count] = source, target
    links.used[block] = count + 1


@inlined
def row_at(blocks: Blocks, block: int, row: int) -> int:
    return blocks.start + (block * blocks.rows + row) * len(blocks.width) * LANES


@inlined
def add_to(array: Array, index: int | tuple[int, int], row: Lanes, width: Width) -> None:
    store(array, index, load_row(array, index, width) + row)


@inlined
def clear(array: Array, index: tuple[int, int], width: Width) -> None:
    store(array, index, filled(load_row(array, index, width), 0.0))


@inlined
def zero_rows(array: Array, rows: int) -> None:
    for row in range(rows):
        for column in range(array.shape[1] // LANES):
            clear(array, (row, column * LANES), (0,))


@shared
def multiply(weights: Array, blocks: Blocks, links: Links, inputs: Array, outputs: Array) -> None:
    """Carry out the links. Two at a time share each row of weights."""
    lines = -(-len(blocks.width) // FETCHING_PAIRS)
    for block in range(len(links.used)):
        source, target, count = links.source[block], links.target[block], links.used[block]
        ahead = row_at(blocks, block + 1, 0)
        for pair in range(count // 2):
            a, b = source[2 * pair], source[2 * pair + 1]
            to_a, to_b = (target[2 * pair], 0), (target[2 * pair + 1], 0)
            sum_a = load_row(outputs, to_a, blocks.width)
            sum_b = load_row(outputs, to_b, blocks.width)
            for row in range(blocks.rows):
                weight = load_row(weights, row_at(blocks, block, row), blocks.width)
                prefetch(weights, ahead, lines * LANES)
                ahead += lines * LANES * (pair < FETCHING_PAIRS)
                sum_a += inputs[a, row] * weight
                sum_b += inputs[b, row] * weight
            store(outputs, to_a, sum_a)
            store(outputs, to_b, sum_b)
        if count % 2:
            a, to_a = source[count - 1], (target[count - 1], 0)
            sum_a = load_row(outputs, to_a, blocks.width)
            for row in range(blocks.rows):
                weight = load_row(weights, row_at(blocks, block, row), blocks.width)
                sum_a += inputs[a, row] * weight
            store(outputs, to_a, sum_a)


@shared
def descend(optimiser: RMSprop, blocks: Blocks, flows: tuple[Flow, Flow]) -> None:
    """Add to the inputs' gradients, and move the weights. A block's rows must come in sixteens.

    The weights' gradient is used as soon as it is summed. Storing it would double the traffic
    to memory, which is what limits a large layer. Meanwhile the next block is fetched.
    """
    for block in range(len(flows[0].links.used)):
        for flow in flows:
            _to_inputs(optimiser.weights, blocks, block, flow)
        for row in range(0, blocks.rows, 2):  # two rows share each slope
            at_a, at_b = row_at(blocks, block, row), row_at(blocks, block, row + 1)
            for ahead in (row_at(blocks, block + 1, row), row_at(blocks, block + 1, row + 1)):
                prefetch(optimiser.weights, ahead, len(blocks.width) * LANES)
                prefetch(optimiser.mean_square, ahead, len(blocks.width) * LANES)
            sum_a = sum_b = filled(load_row(optimiser.weights, at_a, blocks.width), 0.0)
            sum_a, sum_b = _to_weights(sum_a, sum_b, blocks.width, block, row, flows[0])
            sum_a, sum_b = _to_weights(sum_a, sum_b, blocks.width, block, row, flows[1])
            step(optimiser, at_a, sum_a, blocks.width)
            step(optimiser, at_b, sum_b, blocks.width)


@inlined
def _to_inputs(weights: Array, blocks: Blocks, block: int, flow: Flow) -> None:
    source, target = flow.links.source[block], flow.links.target[block]
    for each in range(flow.links.used[block]):
        slope = load_row(flow.upstream, (target[each], 0), blocks.width)
        for sixteen in range(blocks.rows // LANES):
            dots = _dots(weights, row_at(blocks, block, sixteen * LANES), blocks.width, slope)
            to = (source[each], sixteen * LANES)
            store(flow.input_gradient, to, load(flow.input_gradient, to) + dots)


@inlined
def _to_weights(
    sum_a: Lanes, sum_b: Lanes, width: Width, block: int, row: int, flow: Flow
) -> tuple[Lanes, Lanes]:
    for each in range(flow.links.used[block]):
        source, target = flow.links.source[block, each], flow.links.target[block, each]
        slope = load_row(flow.upstream, (target, 0), width)
        sum_a += flow.inputs[source, np.uint64(row)] * slope
        sum_b += flow.inputs[source, np.uint64(row + 1)] * slope
    return sum_a, sum_b


@inlined
def _dots(weights: Array, at: int, width: Width, vector: Lanes) -> Lanes:
    """The dot products of sixteen rows with a vector. Summing them together saves most shuffles."""
    step = 4 * len(width) * LANES
    a = _four(weights, at, width, vector)
    b = _four(weights, at + step, width, vector)
    c = _four(weights, at + 2 * step, width, vector)
    d = _four(weights, at + 3 * step, width, vector)
    return pair_sums(pair_sums(a, b), pair_sums(c, d))


@inlined
def _four(weights: Array, at: int, width: Width, vector: Lanes) -> Lanes:
    step = len(width) * LANES
    a = partial_dot(load_row(weights, at, width), vector)
    b = partial_dot(load_row(weights, at + step, width), vector)
    c = partial_dot(load_row(weights, at + 2 * step, width), vector)
    d = partial_dot(load_row(weights, at + 3 * step, width), vector)
    return pair_sums(pair_sums(a, b), pair_sums(c, d))
