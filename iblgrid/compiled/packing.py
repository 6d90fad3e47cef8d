"""NamedTuples as rows of a table, so that a kernel can pick one by number at no cost.

A row borrows the addresses of the tuple's arrays: keep the tuple alive while the row is in use.
"""

import zlib
from typing import Any

from numba import types
from numba.extending import intrinsic

from iblgrid.compiled.arrays import Array
from iblgrid.compiled.jit import kernel

ROW_WORDS = 2048


def _address(context: Any, builder: Any, row_type: Any, row: Any, kind: Any) -> Any:
    layout = context.get_value_type(kind)
    if context.get_abi_sizeof(layout) > 8 * ROW_WORDS:
        raise TypeError(f"{kind} does not fit in a row")
    data = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(data, layout.as_pointer())


@intrinsic
def _write(_: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _address(context, builder, row, arguments[0], value))
        return context.get_constant(types.int64, zlib.crc32(value.name.encode()))

    return types.int64(row, value), emit


@kernel
def pack(row: Array, value: Any) -> int:
    """Write `value` into a row of ROW_WORDS int64. Returns a number that stands for its type."""
    return _write(row, value)


@intrinsic
def unpack(_: Any, row: Any, like: Any) -> Any:
    """In a kernel, the tuple that was packed into `row`. It must have the type of `like`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, row, arguments[0], like))

    return like(row, like), emit
