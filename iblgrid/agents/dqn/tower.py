"""A tower: from frames, through two convolutions, to its share of the hidden layer's sums."""

from typing import NamedTuple, Self

from iblgrid.agents.dqn import convolution
from iblgrid.agents.dqn.convolution import Cells, Convolution, Pass
from iblgrid.agents.dqn.linear import Blocks, Links, input_gradient, link, multiply, weight_gradient
from iblgrid.agents.dqn.views import Input, channel_value
from iblgrid.compiled.arrays import Array
from iblgrid.compiled.jit import inlined, shared
from iblgrid.worlds.maps import NOWHERE


class Tower(NamedTuple):
    image: Input
    first: Convolution
    second: Convolution
    dense: Blocks  # a block for each pooled cell of the second layer


class TowerPass(NamedTuple):
    """A tower's working, for a mini-batch or for the blank image."""

    pixels: Cells
    first: Pass
    second: Pass
    links: Links  # into the hidden layer

    @classmethod
    def for_batch(cls, tower: Tower, samples: int, window: int) -> Self:
        # A window's influence spreads by a cell in each convolution, and halves in each pool.
        reach = window // 2 + 1
        first, second = (
            Pass.empty(samples * min(side**2, len(layer.kind)), filters, len(layer.kind))
            for layer, side, filters in zip(
                (tower.first, tower.second), (reach + 1, reach // 2 + 2), tower.image.filters,
                strict=True,
            )
        )  # fmt: skip
        pixels = Cells.empty(samples * window**2 + 1, tower.first.taps.rows)
        return cls(pixels, first, second, Links.empty(len(tower.second.kind), samples))

    @classmethod
    def for_background(cls, tower: Tower) -> Self:
        links = Links.empty(len(tower.second.kind), 1)
        for cell, kind in enumerate(tower.second.kind):
            link(links, kind, cell, 0)
        first, second = tower.image.filters
        pixels = Cells.empty(1, tower.first.taps.rows)
        return cls(pixels, tower.first.background(first), tower.second.background(second), links)


@shared
def background_forward(weights: Array, tower: Tower, blank: TowerPass, hidden: Array) -> None:
    convolution.background_forward(weights, tower.first, blank.pixels.values, blank.first)
    convolution.background_forward(weights, tower.second, blank.first.pooled.values, blank.second)
    multiply(weights, tower.dense, blank.links, blank.second.pooled.values, hidden)


@inlined
def forward(
    weights: Array, tower: Tower, frames: Array, blank: TowerPass, work: TowerPass, hidden: Array
) -> None:
    _list_pixels(tower.image, frames, work.pixels)
    convolution.forward(weights, tower.first, work.pixels, blank.first, work.first)
    convolution.forward(weights, tower.second, work.first.pooled, blank.second, work.second)
    features = work.second.pooled
    work.links.count[:] = 0
    for row in range(features.count[0]):
        link(work.links, row, features.cell[row], features.sample[row])
    multiply(weights, tower.dense, work.links, features.values, hidden)


@shared
def _list_pixels(image: Input, frames: Array, pixels: Cells) -> None:
    """The pixels of each frame that are not blank."""
    shown = count = 0
    for bit in image.bits:
        shown |= bit
    for sample in range(len(frames)):
        first = count
        for place in range(image.pixel.shape[1]):
            # Written either way and kept only if wanted, as a branch here would be unpredictable.
            pixels.cell[count] = place
            on_map = image.pixel[frames[sample, 0], place] != NOWHERE
            count += on_map & (frames[sample, 1 + place] & shown != 0)
        for row in range(first, count):
            place = pixels.cell[row]
            pixels.sample[row], pixels.cell[row] = sample, image.pixel[frames[sample, 0], place]
            for channel in range(len(image.bits)):
                pixels.values[row, channel] = channel_value(
                    image, frames[sample, 1 + place], channel
                )
    pixels.count[0] = count


@shared
def backward(
    weights: Array,
    gradient: Array,
    tower: Tower,
    blank: TowerPass,
    work: TowerPass,
    blank_hidden_gradient: Array,
    hidden_gradient: Array,
) -> None:
    for each, upstream in ((work, hidden_gradient), (blank, blank_hidden_gradient)):
        features = each.second.pooled
        weight_gradient(gradient, tower.dense, each.links, features.values, upstream)
        _clear_gradient(features)
        input_gradient(weights, tower.dense, each.links, features.gradient, upstream)
    middle, blank_middle = work.first.pooled, blank.first.pooled
    convolution.backward(
        gradient, tower.second, middle, blank_middle.values, blank.second, work.second
    )
    for each in (work, blank):
        links, upstream = each.second.links, each.second.sums_gradient
        _clear_gradient(each.first.pooled)
        input_gradient(weights, tower.second.taps, links, each.first.pooled.gradient, upstream)
    convolution.backward(
        gradient, tower.first, work.pixels, blank.pixels.values, blank.first, work.first
    )


@inlined
def _clear_gradient(cells: Cells) -> None:
    for row in range(cells.count[0]):
        for channel in range(cells.gradient.shape[1]):
            cells.gradient[row, channel] = 0
