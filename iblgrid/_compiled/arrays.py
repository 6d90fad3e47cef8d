"""The arrays that hold compiled state."""

import math
import mmap
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Growing = Annotated[Array, "its length changes, by `with_room`"]
CACHE_LINE = 64


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line."""
    size = (math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.ctypes.data % CACHE_LINE)


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line."""
    copy = zeros(values.shape, values.dtype)
    copy[...] = values
    return copy


def constant(values: Array) -> Array:
    """A read-only copy, which runs can share and checkpoints leave out."""
    copy = aligned(values)
    copy.flags.writeable = False
    return copy


def within(values: Array, end: int | Array) -> bool:
    """Whether all are from 0 to end - 1."""
    return bool(((values >= 0) & (values < end)).all())


def with_room(array: Array, used: int, more: int) -> Array:
    """`array` if `more` rows fit after the first `used`; otherwise those rows in a larger one."""
    if used + more <= len(array):
        return array
    larger = mapped((2 * int(used + more), *array.shape[1:]), array.dtype)
    if len(kept := array[:used]):  # as bytes, since NumPy copies records field by field
        larger[: len(kept)].view(np.uint8)[...] = kept.view(np.uint8)
    return larger


def mapped(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that take no memory until they are written, and so can allow for the worst case."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY) if size else None)
