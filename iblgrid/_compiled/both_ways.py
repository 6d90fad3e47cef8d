"""Small things that read the same in plain Python and in compiled code."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import literal_unroll, types
from numba.extending import (
    models,
    overload,
    overload_attribute,
    register_jitable,
    register_model,
    typeof_impl,
)

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.jit import AS_THE_CALLER


def either_way[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call a plain function, which allocates only if its caller may."""
    return register_jitable(**AS_THE_CALLER)(function)


class TupleWithProperties(types.NamedTuple):
    """A numba type of our own, so that the properties do not leak into other tuples."""

    by_value = True  # when packed, since its properties are defined for the whole tuple


register_model(TupleWithProperties)(models.TupleModel)


def compiled_properties[Class: type](cls: Class) -> Class:
    """Let compiled code read the properties of a NamedTuple."""
    typeof_impl.register(
        cls, lambda value, _: TupleWithProperties(list(map(numba.typeof, value)), cls)
    )
    for name, member in vars(cls).items():
        if isinstance(member, property):
            _expose(name, member.fget)
    return cls


def _expose(name: str, getter: Any) -> None:
    options: dict[str, Any] = {"jit_options": AS_THE_CALLER, "strict": False}
    overload_attribute(TupleWithProperties, name, **options)(lambda self: getter)


def kept(values: Array) -> Any:
    """A copy of some numbers: a tuple, or an array in compiled code."""
    return tuple(values.tolist())


@overload(kept, jit_options=AS_THE_CALLER, strict=False)
def _kept(values: Any) -> Any:
    return lambda values: values.copy()


def copy_into(row: Array, values: Any) -> bool:
    """Fill a row from a number, tuple, list or array. False if the row would not equal it."""
    given = np.ravel(values)
    if len(given) != len(row) or given.dtype.kind not in "biuf":
        return False
    row[:] = given
    return row.dtype.kind == "f" or row.tolist() == given.tolist()


@overload(copy_into, jit_options=AS_THE_CALLER, strict=False)
def _copy_into(row: Any, values: Any) -> Any:
    rounds = isinstance(row.dtype, types.Float)

    def from_number(row: Array, values: Any) -> bool:
        return copy_into(row, (values,))

    def from_tuple(row: Array, values: Any) -> bool:
        same, place = len(values) == len(row), 0
        for value in literal_unroll(values):
            if same:
                row[place] = value
                same, place = rounds or row[place] == value, place + 1
        return same

    def from_sequence(row: Array, values: Any) -> bool:
        same = len(values) == len(row)
        for place in range(len(row) if same else 0):
            row[place] = values[place]
            same &= rounds or row[place] == values[place]
        return same

    if isinstance(values, types.Number | types.Boolean):
        return from_number
    return from_tuple if isinstance(values, types.Tuple) else from_sequence
