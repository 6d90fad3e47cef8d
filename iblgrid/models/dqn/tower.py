"""A tower: from frames, through two convolutions, to its share of the hidden layer's sums."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import compiled_methods, kernel
from iblgrid._compiled.lanes import load_row, store
from iblgrid.models.dqn import convolution, patches
from iblgrid.models.dqn.convolution import Background, Convolution, Differences, Products
from iblgrid.models.dqn.linear import (
    Blocks,
    Flow,
    Links,
    add_to,
    descend,
    link,
    multiply,
    zero_rows,
)
from iblgrid.models.dqn.patches import KEPT, Patches, Sightings
from iblgrid.models.dqn.pooling import FOUR
from iblgrid.models.dqn.rmsprop import RMSprop, step_between
from iblgrid.models.dqn.views import Input


class Pass(NamedTuple):
    """The intermediate results of a tower for one mini-batch."""

    seen: Sightings
    differences: Differences
    links: Links  # into the hidden layer
    feature_gradient: Array  # by patch

    @classmethod
    def empty(cls, tower: Tower, samples: int, window: int) -> Self:
        seen, (first, second) = Sightings.empty(samples, window), tower.image.filters
        differences = Differences.empty(tower.second, samples, len(seen.patch), second)
        links = Links.empty(len(tower.second.kind), samples)
        return cls(seen, differences, links, zeros((len(seen.patch), first), np.float32))


class Known(NamedTuple):
    """What has been worked out with one set of weights, and holds until they change."""

    blank: Background
    blank_links: Links  # from every cell's background into the hidden layer
    patches: Patches
    products: Products

    @classmethod
    def nothing(cls, tower: Tower, work: Pass) -> Self:
        links, (first, second) = Links.empty(len(tower.second.kind), 1), tower.image.filters
        for cell, kind in enumerate(tower.second.kind):
            link(links, kind, cell, 0)
        met = Patches.none(len(work.seen.patch), first)
        products = Products.none(len(met.features), second)
        return cls(Background.of(tower.second, second), links, met, products)


@compiled_methods
class Tower(NamedTuple):
    image: Input
    first: Blocks  # a block for each tap
    first_bias: int
    second: Convolution
    dense: Blocks  # a block for each pooled cell of the second layer

    def blank_pass(self, samples: int, window: int) -> Pass:
        return Pass.empty(self, samples, window)

    def nothing_known(self, work: Pass) -> Known:
        return Known.nothing(self, work)

    @kernel
    def forget_patches(self, known: Known) -> None:
        known.products.known[: FOUR * known.patches.known.met[0]] = False
        patches.forget(known.patches)

    @kernel
    def start_afresh(self, weights: Array, known: Known, hidden: Array) -> None:
        """Work out the background, and add its share to the one row of `hidden`."""
        self.forget_patches(known)
        store(known.blank.inputs, (0, 0), load_row(weights, self.first_bias, self.first.width))
        convolution.background_forward(weights, self.second, known.blank)
        multiply(weights, self.dense, known.blank_links, known.blank.pooled.values, hidden)

    @kernel
    def forward(
        self, weights: Array, frames: Array, known: Known, work: Pass, hidden: Array
    ) -> None:
        """Add the differences from the background to each frame's row of `hidden`."""
        met, differences = known.patches, work.differences
        if met.known.met[0] > KEPT:
            self.forget_patches(known)
        first_new = met.known.met[0]
        patches.find(self.image, frames, met.known, work.seen)
        patches.forward(weights, self.image, self.first, met, first_new)
        convolution.connect(self.second, work.seen, known.products, differences)
        convolution.forward(
            weights,
            self.second,
            met.features,
            known.products.values,
            known.blank.pooled,
            differences,
        )
        work.links.used[:] = 0
        for row in range(differences.used[0]):
            link(work.links, row, differences.cell[row], differences.sample[row])
        multiply(weights, self.dense, work.links, differences.pooled.values, hidden)

    @kernel
    def descend(
        self, optimiser: RMSprop, known: Known, work: Pass, upstream: Array, summed: Array
    ) -> None:
        """Move the weights, given the hidden layer's gradients and their sum over the frames.

        It follows a `forward` that began with no patch known, and uses up `known`.
        """
        blank, met, differences = known.blank, known.patches, work.differences
        gradient, taps = optimiser.gradient, self.second.taps
        pooled, usual, products = differences.pooled, blank.pooled, known.products.values
        zero_rows(pooled.gradient, differences.used[0])
        zero_rows(usual.gradient, len(usual.gradient))
        seen = Flow(work.links, pooled.values, pooled.gradient, upstream)
        unseen = Flow(known.blank_links, usual.values, usual.gradient, summed)
        descend(optimiser, self.dense, (seen, unseen))

        zero_rows(products, FOUR * met.known.met[0])
        convolution.backward(self.second, products, usual, differences)
        for row in range(len(usual.sums)):
            add_to(
                gradient, self.second.bias, load_row(usual.sums, (row, 0), taps.width), taps.width
            )
        step_between(optimiser, self.second.bias, self.dense.start)
        zero_rows(work.feature_gradient, met.known.met[0])
        zero_rows(blank.input_gradient, 1)
        seen = Flow(differences.new_products, met.features, work.feature_gradient, products)
        unseen = Flow(blank.links, blank.inputs, blank.input_gradient, usual.sums)
        descend(optimiser, taps, (seen, unseen))

        store(gradient, self.first_bias, load_row(blank.input_gradient, (0, 0), self.first.width))
        patches.backward(gradient, self.image, self.first, met, work.feature_gradient)
        step_between(optimiser, self.first.start, taps.start)
