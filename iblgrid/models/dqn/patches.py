"""A tower's first convolution and pool, computed once for each distinct patch of input.

A pooled cell depends only on a 3 x 3 patch of the image. Most patches are blank, and the rest
are much alike: a lone task, a stretch of wall. So patches are numbered as they are met, and what
the weights make of each is kept until the weights change. The bias is left out: it lifts every
cell alike, and so belongs to the background that the second convolution starts from.
"""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import filled, load_row, store
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.linear import Blocks, add_to, row_at
from iblgrid.models.dqn.pooling import CORNERS, FOUR, pool, unpool
from iblgrid.models.dqn.views import Input
from iblgrid.models.situations import Situations, identify_all
from iblgrid.worlds.percept import FRAME_CHANNELS

SIDE = 3
MARGIN = SIDE - 1
KEPT = 1024  # patches, besides those of one mini-batch


class Sightings(NamedTuple):
    """The patches that are not blank in a mini-batch of images, in order of sample."""

    key: Array
    patch: Array
    sample: Array
    cell: Array  # after pooling
    used: Array
    window: Array  # of the sample in hand, with a blank margin

    @classmethod
    def empty(cls, samples: int, window: int) -> Self:
        most = samples * (window // 2 + 2) ** 2
        patch, sample, cell, used = (zeros(size, np.uint32) for size in (most, most, most, 1))
        key, padded = zeros((most, SIDE), np.int64), zeros((window + 2 * MARGIN,) * 2, np.int64)
        return cls(key, patch, sample, cell, used, padded)


class Patches(NamedTuple):
    known: Situations  # a patch's key is a word for each of its rows
    sums: Array  # before pooling: FOUR rows a patch
    features: Array

    @classmethod
    def none(cls, most_new: int, filters: int) -> Self:
        known = Situations.none(SIDE, np.int64).with_room(most := KEPT + most_new)
        return cls(known, *(zeros((rows, filters), np.float32) for rows in (FOUR * most, most)))


@inlined
def forget(patches: Patches) -> None:
    patches.known.slots[:] = 0
    patches.known.met[0] = 0


@shared
def find(image: Input, frames: Array, known: Situations, seen: Sightings) -> None:
    """List the patches of each frame's image, numbering those that are new."""
    window, key, count = seen.window, seen.key, np.uint64(0)
    side = len(window) - 2 * MARGIN
    for sample in range(len(frames)):
        top, left = image.origin[frames[sample, 0], 0], image.origin[frames[sample, 0], 1]
        for y in range(side):
            line, cells = window[MARGIN + y, MARGIN:], frames[sample, 1 + y * side :]
            shown = image.shown * (0 <= top + y < image.height)
            for x in range(side):
                line[x] = cells[x] & shown
            for x in range(-left):  # beyond the image's edges
                line[x] = 0
            for x in range(image.width - left, side):
                line[x] = 0
        for down in range(max(0, (top - 1) // 2), min(image.height, top + side + 1) // 2):
            for across in range(max(0, (left - 1) // 2), min(image.width, left + side + 1) // 2):
                y, x = MARGIN + 2 * down - top, MARGIN + 2 * across - left
                for row in range(SIDE):
                    pair = window[y + row, x + 1] | window[y + row, x + 2] << FRAME_CHANNELS
                    key[count, row] = window[y + row, x] | pair << FRAME_CHANNELS
                seen.sample[count], seen.cell[count] = sample, down * (image.width // 2) + across
                # A blank patch is written over. A branch here would often be mispredicted.
                count += np.uint64(key[count, 0] | key[count, 1] | key[count, 2] != 0)
    identify_all(known, key[:count], seen.patch)
    seen.used[0] = count


@inlined
def _present(patches: Patches, patch: int, position: int, tap: int) -> int:
    """The channels that are present under a filter's tap, as bits."""
    y, x = CORNERS[position][0] + CORNERS[tap][0], CORNERS[position][1] + CORNERS[tap][1]
    return (patches.known.keys[patch, y] >> x * FRAME_CHANNELS) & ((1 << FRAME_CHANNELS) - 1)


@inlined
def _take_channel(image: Input, present: int) -> tuple[int, int]:
    """The channel of the lowest bit that is set, and the other bits."""
    return image.channel_of[present & -present], present & (present - 1)


@shared
def forward(weights: Array, image: Input, taps: Blocks, patches: Patches, first: int) -> None:
    """Work out the features of the patches from number `first` on."""
    for patch in range(first, patches.known.met[0]):
        for position in range(FOUR):
            to = (patch * FOUR + position, 0)
            sums = filled(load_row(patches.sums, to, taps.width), 0.0)
            for tap in range(FOUR):
                present = _present(patches, patch, position, tap)
                while present:
                    channel, present = _take_channel(image, present)
                    weight = load_row(weights, row_at(taps, tap, channel), taps.width)
                    sums += image.values[channel] * weight
            store(patches.sums, to, sums)
        store(patches.features, (patch, 0), pool(patches.sums, patch, taps.width))


@shared
def backward(
    gradient: Array, image: Input, taps: Blocks, patches: Patches, upstream: Array
) -> None:
    """From the gradients of all the known patches' features to those of the weights."""
    for patch in range(patches.known.met[0]):
        unpool(patches.sums, patch, load_row(upstream, (patch, 0), taps.width), taps.width)
        for position in range(FOUR):
            slope = load_row(patches.sums, (patch * FOUR + position, 0), taps.width)
            for tap in range(FOUR):
                present = _present(patches, patch, position, tap)
                while present:
                    channel, present = _take_channel(image, present)
                    share = image.values[channel] * slope
                    add_to(gradient, row_at(taps, tap, channel), share, taps.width)
