"""Lanes: a few floats that the processor works on in one instruction.

numba vectorises only long loops, and the engines' loops are short. With these few operations
a kernel says `load(a, i) * load(b, i) + 1.0`, and LLVM picks the instructions for the machine.
Outside a kernel, lanes are a short NumPy array, and each operation runs the body written here.
"""

from functools import partial
from typing import Any

import numpy as np

from iblgrid._compiled import vectors
from iblgrid._compiled.arrays import CACHE_LINE, Array
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.vectors import defined_by, lane_by_lane

type Lanes = Any
type Width = tuple[int, ...]  # a zero for each `load`: its length is part of its type
type Index = int | tuple[int, ...]

LANES, FLOAT64_LANES = 16, 8  # how many float32, and how many float64, one `load` gives


def _from(array: Array, index: Index, count: int) -> Array:
    """A view of so many numbers, from `array[index]` onwards."""
    *row, first = index if isinstance(index, tuple) else (index,)
    place: Any = (*row, slice(first, first + count))
    return array[place].reshape(count)


@defined_by(partial(vectors.load, 64))
def load(array: Array, index: Index) -> Lanes:
    """8 float64 or 16 float32, from `array[index]` onwards."""
    return _from(array, index, 64 // array.itemsize).copy()


@defined_by(partial(vectors.load, 32))
def load_half(array: Array, index: Index) -> Lanes:
    """Half as many numbers as `load` gives, from `array[index]` onwards."""
    return _from(array, index, 32 // array.itemsize).copy()


def width_of(floats: int) -> Width:
    return (0,) * -(-floats // LANES)


@defined_by(vectors.load_row)
def load_row(array: Array, index: Index, width: Width) -> Lanes:
    """Several `load`s side by side, which then stay in registers."""
    return _from(array, index, 64 // array.itemsize * len(width)).copy()


@defined_by(vectors.prefetch_line)
def _prefetch_line(array: Array, index: int) -> None:
    pass


@inlined
def prefetch(array: Array, index: int, count: int) -> None:
    """A hint that so many numbers from `array.flat[index]` on will be read soon.

    They may lie beyond the array's ends.
    """
    for offset in range(0, count, CACHE_LINE // array.itemsize):
        _prefetch_line(array, index + offset)


@defined_by(vectors.store)
def store(array: Array, index: Index, lanes: Lanes) -> None:
    """Write lanes to `array[index]` onwards."""
    _from(array, index, len(lanes))[:] = lanes


@lane_by_lane(lambda builder, like, value: value)
def filled(like: Lanes, value: float) -> Lanes:
    """Lanes shaped as `like` that each hold `value`."""
    return np.full_like(like, value)


@lane_by_lane(vectors.if_above)
def if_above(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` in the lanes where a > b."""
    chosen: Any = np.where(a > b, then, otherwise)
    return chosen.astype(np.result_type(a, b, then, otherwise))[()]


@lane_by_lane(vectors.maximum)
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The greater, lane by lane."""
    return if_above(a, b, a, b)


@lane_by_lane(vectors.magnitude)
def magnitude(x: Lanes) -> Lanes:
    """The absolute value, lane by lane."""
    return np.abs(x)


@lane_by_lane(vectors.exponent)
def exponent(x: Lanes) -> Lanes:
    """floor(log2(x)) of positive float64 lanes."""
    return np.frexp(x)[1] - 1.0


@lane_by_lane(vectors.power_of_two)
def power_of_two(n: Lanes) -> Lanes:
    """2^n of float64 lanes that hold whole numbers from -1022 to 1023."""
    return np.exp2(n)


@lane_by_lane(vectors.sqrt)
def sqrt(x: Lanes) -> Lanes:
    """The square root of float32 lanes."""
    return np.sqrt(x)


@lane_by_lane(vectors.pair_sums)
def pair_sums(a: Lanes, b: Lanes) -> Lanes:
    """a0 + a1, a2 + a3, ..., and then the same of b."""
    return np.concatenate([a, b]).reshape(-1, 2).sum(axis=1)


@defined_by(vectors.partial_dot)
def partial_dot(a: Lanes, b: Lanes) -> Lanes:
    """Sixteen lanes whose total is the dot product of two rows."""
    return (a * b).reshape(-1, 16).sum(axis=0)


@defined_by(partial(vectors.halving, lambda builder, a, b: builder.fadd(a, b)))
def total(lanes: Lanes) -> float:
    """The sum of the lanes, added pairwise in the same order on every machine."""
    return np.sum(lanes)


@defined_by(partial(vectors.halving, vectors.maximum))
def greatest(lanes: Lanes) -> float:
    """The highest of the lanes."""
    return np.max(lanes)
