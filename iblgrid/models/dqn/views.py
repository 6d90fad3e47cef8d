"""The three views: what a network's towers are shown of a frame, and the layers that follow.

Each tower is convolution, pooling, convolution, pooling. Their outputs meet in a hidden layer.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array, constant
from iblgrid._compiled.jit import kernel
from iblgrid.worlds.percept import SELF, Optics

View = Literal["local", "relative", "merged"]

KERNEL = 2  # the side of every filter and every pool
HIDDEN_UNITS = 100
SMALLEST_INPUT = KERNEL * KERNEL  # anything less would be pooled to nothing


class Input(NamedTuple):
    """A tower's image: the window itself, or the whole map with only the window filled in."""

    height: int
    width: int
    filters: tuple[int, int]
    origin: Array  # by the agent's cell: the row and column of the window's north-west corner
    shown: int  # all its channels' bits
    bits: Array  # by channel
    values: Array  # by channel: 1, or -1 for hidden cells
    channel_of: Array  # by a channel's bit

    @property
    def shape(self) -> tuple[int, int, int]:
        """As PyTorch orders it."""
        return len(self.bits), self.height, self.width

    @property
    def pooled_cells(self) -> int:
        return (self.height // SMALLEST_INPUT) * (self.width // SMALLEST_INPUT)

    @property
    def outputs(self) -> int:
        """How many numbers its tower gives the hidden layer."""
        return self.pooled_cells * self.filters[1]


class Features(NamedTuple):
    """Off a grid, the world's features go straight to the hidden layer, whatever the view."""

    outputs: int

    @property
    def shape(self) -> tuple[int]:
        return (self.outputs,)


Inputs = tuple[Input | Features, ...]


def inputs(view: View, optics: Optics) -> Inputs:
    if not optics.window:
        return (Features(optics.features),)
    every = [1 << channel for channel in range(optics.channels)]
    if view == "local":
        return (_window(optics, [bit for bit in every if bit != SELF], (32, 64)),)
    if view == "relative":
        return (_whole_map(optics, every, (32, 64)),)
    whereabouts = [bit for bit in every if bit in (SELF, optics.hidden)]
    contents = [bit for bit in every if bit not in whereabouts]
    return _window(optics, contents, (32, 32)), _whole_map(optics, whereabouts, (32, 32))


def _window(optics: Optics, bits: list[int], filters: tuple[int, int]) -> Input:
    origin = np.zeros((optics.height * optics.width, 2))
    return Input(optics.window, optics.window, filters, *_tables(optics, origin, bits))


def _whole_map(optics: Optics, bits: list[int], filters: tuple[int, int]) -> Input:
    origin = np.indices((optics.height, optics.width)).reshape(2, -1).T - optics.window // 2
    return Input(optics.height, optics.width, filters, *_tables(optics, origin, bits))


def _tables(
    optics: Optics, origin: Array, bits: list[int]
) -> tuple[Array, int, Array, Array, Array]:
    values = np.array([-1 if bit == optics.hidden else 1 for bit in bits], np.float32)
    origin, channels = origin.astype(np.int32), np.array(bits, np.int32)
    channel_of = np.zeros(max(bits) + 1, np.uint8)
    channel_of[bits] = range(len(bits))
    return constant(origin), sum(bits), constant(channels), constant(values), constant(channel_of)


@kernel
def paint(image: Input, frames: Array, window: int, canvas: Array) -> None:
    """Draw frames on zeros at [frame, channel, y, x]."""
    for sample in range(len(frames)):
        top, left = image.origin[frames[sample, 0], 0], image.origin[frames[sample, 0], 1]
        for y in range(max(top, 0), min(top + window, image.height)):
            for x in range(max(left, 0), min(left + window, image.width)):
                for channel in range(len(image.bits)):
                    if frames[sample, 1 + (y - top) * window + x - left] & image.bits[channel]:
                        canvas[sample, channel, y, x] = image.values[channel]


def dense_images(image: Input | Features, frames: Array) -> Array:
    """Frames as a batch of images, channels first."""
    if isinstance(image, Features):
        return frames.view(np.float32)
    canvas = np.zeros((len(frames), *image.shape), np.float32)
    paint(image, frames, math.isqrt(frames.shape[1] - 1), canvas)
    return canvas


def initial_weights(images: Inputs, actions: int, seed: np.random.SeedSequence) -> list[Array]:
    """Glorot-uniform weights and zero biases, for both engines, in Keras's order and layout."""
    rng = np.random.default_rng(seed)
    shapes: list[tuple[int, ...]] = []
    for image in (image for image in images if isinstance(image, Input)):
        first, second = image.filters
        shapes += [(KERNEL, KERNEL, len(image.bits), first), (KERNEL, KERNEL, first, second)]
    features = sum(image.outputs for image in images)
    weights = []
    for shape in [*shapes, (features, HIDDEN_UNITS), (HIDDEN_UNITS, actions)]:
        limit = np.sqrt(6 / (np.prod(shape[:-2]) * sum(shape[-2:])))
        weights += [rng.uniform(-limit, limit, shape), np.zeros(shape[-1])]
    return [array.astype(np.float32) for array in weights]
