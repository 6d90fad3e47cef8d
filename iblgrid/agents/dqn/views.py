"""The three views: what a network's towers are shown of a frame, and the layers that follow.

Each tower is convolution, pooling, convolution, pooling. Their outputs meet in a hidden layer.
"""

from typing import Literal, NamedTuple

import numpy as np

from iblgrid.compiled.arrays import Array, constant
from iblgrid.compiled.jit import inlined, kernel
from iblgrid.worlds.base import SELF, Optics
from iblgrid.worlds.maps import ACTIONS, NOWHERE

View = Literal["local", "relative", "merged"]

KERNEL = 2  # the side of every filter and every pool
HIDDEN_UNITS = 100
SMALLEST_INPUT = KERNEL * KERNEL  # anything less would be pooled to nothing


class Input(NamedTuple):
    """A tower's image: the window itself, or the whole map with only the window filled in."""

    height: int
    width: int
    filters: tuple[int, int]
    pixel: Array  # at [agent's cell, place in the window], or NOWHERE off the map
    bits: Array  # by channel
    values: Array  # by channel: 1, or -1 for hidden cells

    @property
    def shape(self) -> tuple[int, int, int]:
        """As PyTorch orders it."""
        return len(self.bits), self.height, self.width

    @property
    def pooled_cells(self) -> int:
        return (self.height // SMALLEST_INPUT) * (self.width // SMALLEST_INPUT)


def inputs(view: View, optics: Optics) -> tuple[Input, ...]:
    every = [1 << channel for channel in range(optics.channels)]
    if view == "local":
        return (_window(optics, [bit for bit in every if bit != SELF], (32, 64)),)
    if view == "relative":
        return (_whole_map(optics, every, (32, 64)),)
    whereabouts = [bit for bit in every if bit in (SELF, optics.hidden)]
    contents = [bit for bit in every if bit not in whereabouts]
    return _window(optics, contents, (32, 32)), _whole_map(optics, whereabouts, (32, 32))


def _window(optics: Optics, bits: list[int], filters: tuple[int, int]) -> Input:
    pixel = np.tile(np.arange(optics.window**2), (optics.height * optics.width, 1))
    return Input(optics.window, optics.window, filters, *_tables(optics, pixel, bits))


def _whole_map(optics: Optics, bits: list[int], filters: tuple[int, int]) -> Input:
    numbers = np.arange(optics.height * optics.width).reshape(optics.height, optics.width)
    padded = np.pad(numbers, optics.window // 2, constant_values=NOWHERE)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (optics.window, optics.window))
    pixel = windows.reshape(numbers.size, -1)
    return Input(optics.height, optics.width, filters, *_tables(optics, pixel, bits))


def _tables(optics: Optics, pixel: Array, bits: list[int]) -> tuple[Array, Array, Array]:
    values = np.array([-1 if bit == optics.hidden else 1 for bit in bits], np.float32)
    return constant(pixel.astype(np.int32)), constant(np.array(bits, np.int32)), constant(values)


@inlined
def channel_value(image: Input, contents: int, channel: int) -> np.float32:
    return image.values[channel] if contents & image.bits[channel] else np.float32(0)


@kernel
def paint(image: Input, frames: Array, canvas: Array) -> None:
    """Draw frames on zeros at [frame, channel, pixel]."""
    for sample in range(len(frames)):
        for place in range(image.pixel.shape[1]):
            pixel = image.pixel[frames[sample, 0], place]
            if pixel != NOWHERE:
                for channel in range(len(image.bits)):
                    value = channel_value(image, frames[sample, 1 + place], channel)
                    canvas[sample, channel, pixel] = value


def dense_images(image: Input, frames: Array) -> Array:
    """Frames as a batch of images, channels first."""
    canvas = np.zeros((len(frames), len(image.bits), image.height * image.width), np.float32)
    paint(image, frames, canvas)
    return canvas.reshape(-1, *image.shape)


def initial_weights(images: tuple[Input, ...], seed: np.random.SeedSequence) -> list[Array]:
    """Glorot-uniform weights and zero biases, for both engines, in Keras's order and layout."""
    rng = np.random.default_rng(seed)
    shapes: list[tuple[int, ...]] = []
    for image in images:
        first, second = image.filters
        shapes += [(KERNEL, KERNEL, len(image.bits), first), (KERNEL, KERNEL, first, second)]
    features = sum(image.pooled_cells * image.filters[1] for image in images)
    weights = []
    for shape in [*shapes, (features, HIDDEN_UNITS), (HIDDEN_UNITS, ACTIONS)]:
        limit = np.sqrt(6 / (np.prod(shape[:-2]) * sum(shape[-2:])))
        weights += [rng.uniform(-limit, limit, shape), np.zeros(shape[-1])]
    return [array.astype(np.float32) for array in weights]
