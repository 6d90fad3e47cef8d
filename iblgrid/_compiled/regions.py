"""Putting a compiled object back as it was, without leaving compiled code."""

from collections.abc import Container
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.objects import PackedObject


class Regions(NamedTuple):
    """Stretches of memory, and what they held. Their object must outlive this."""

    places: Array  # a row for each: its address, and its length in bytes
    contents: Array

    @classmethod
    def of(cls, packed: PackedObject, skipped: Container[str]) -> Self:
        """An object's numbers, but for those `skipped`, and its writable arrays."""
        words = [word for name, (word, _) in packed.numbers.items() if name not in skipped]
        parts = [packed.words[word : word + 1] for word in words] + _whole(packed.arrays.value)
        places = np.array([(part.ctypes.data, part.nbytes) for part in parts], np.int64)
        contents = bytearray(b"".join(part.tobytes("A") for part in parts))
        return cls(places.reshape(-1, 2), np.frombuffer(contents, np.uint8))


def _whole(value: Any) -> list[Array]:
    """The writable arrays in nested tuples. A strided one is given as the array that it views."""
    if isinstance(value, tuple):
        return [array for part in value for array in _whole(part)]
    if not (isinstance(value, np.ndarray) and value.flags.writeable):
        return []
    return [value] if value.flags.forc else _whole(value.base)


def restore(regions: Regions, _: Any, __: int) -> int:
    """Copy the saved bytes back. The two spare arguments let `Calls` call it."""
    source = np.int64(regions.contents.ctypes.data)
    for row in range(len(regions.places)):
        _copy(regions.places[row, 0], source, regions.places[row, 1])
        source += regions.places[row, 1]
    return 0


@intrinsic
def _copy(_: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = [builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2]]
        cgutils.raw_memcpy(builder, *pointers, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), emit
