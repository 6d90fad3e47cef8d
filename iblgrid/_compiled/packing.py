"""Tuples as rows of words, so that a kernel can be handed a large one as a single number.

numba passes a tuple part by part, and a seat has hundreds of parts, which makes every function
that takes one slow to compile. So in a kernel a packed NamedTuple stays an address, a `Reference`,
and each field is read from the row when it is needed.
"""

import operator
import struct
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

LAYOUT_FLAGS = 0x503  # of an array: contiguous by rows or by columns, aligned, and writable
FLOAT, WORD = struct.Struct("d"), struct.Struct("q")


class Packed:
    """A tuple as compiled code reads it. The address holds for as long as this object lives.

    A number takes a word. An array takes one for its address, and then its shape and its strides.
    """

    def __init__(self, value: Any) -> None:
        self.value = value  # which keeps alive the arrays that the row points into
        words: list[int] = []
        sorts: list[Any] = []
        _lay_out(value, words, sorts)
        self.row = np.array(words, np.int64)
        self.address = self.row.ctypes.data
        self.key = tuple(sorts)  # the same for tuples of one numba type, and quicker to find

    @property
    def kind(self) -> types.TypeRef:
        """The numba type that `unpack` needs in order to read the tuple."""
        return types.TypeRef(numba.typeof(self.value))

    def write_back(self) -> None:
        """Do nothing: a tuple changes only within its arrays, which compiled code shares."""


def _lay_out(value: Any, words: list[int], sorts: list[Any]) -> None:
    sorts += type(value), len(value)
    for part in value:
        if isinstance(part, np.ndarray):
            words += part.ctypes.data, *part.shape, *part.strides
            sorts += part.dtype, part.ndim, part.flags.num & LAYOUT_FLAGS
        elif isinstance(part, tuple):
            _lay_out(part, words, sorts)
        else:
            sorts.append(type(part))
            is_float = isinstance(part, float | np.floating)
            words += WORD.unpack(FLOAT.pack(part)) if is_float else [int(part or 0)]


def _size(kind: Any) -> int:
    """In words."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_size, kind))
    return 1 + 2 * kind.ndim if isinstance(kind, types.Array) else 1


class Reference(types.Type):
    """A packed tuple that is left where it lies."""

    def __init__(self, whole: types.BaseTuple) -> None:
        self.whole, self.instance_class = whole, getattr(whole, "instance_class", tuple)
        super().__init__(f"Reference({whole})")

    @property
    def key(self) -> Any:
        return self.whole


register_model(Reference)(models.OpaqueModel)


def _as_seen(kind: Any) -> Any:
    """NamedTuples are seen by reference, and so is a row of them that are all of one type."""
    named = isinstance(kind.dtype if type(kind) is types.UniTuple else kind, types.BaseNamedTuple)
    return Reference(kind) if named and not hasattr(kind, "by_value") else kind


def word_at(builder: Any, address: Any, word: Any) -> Any:
    """A pointer to the word that lies so many after an address."""
    return cgutils.gep(builder, builder.bitcast(address, cgutils.intp_t.as_pointer()), word)


def steady(load: Any) -> Any:
    """A load of what does not change during a call, which LLVM may then move or repeat."""
    load.set_metadata("invariant.load", load.module.add_metadata([]))
    return load


def read_part(context: Any, builder: Any, address: Any, whole: Any, place: int, kind: Any) -> Any:
    """One part, as a value of type `kind`, of the packed tuple of type `whole` at an address."""
    start = word_at(builder, address, sum(map(_size, whole.types[:place])))
    return _read(context, builder, start, kind)


def _read(context: Any, builder: Any, start: Any, kind: Any) -> Any:
    if isinstance(kind, Reference):
        return builder.bitcast(start, cgutils.voidptr_t)
    if isinstance(kind, types.BaseTuple):
        parts = [read_part(context, builder, start, kind, *each) for each in enumerate(kind)]
        return context.make_tuple(builder, kind, parts)
    if isinstance(kind, types.NoneType):
        return context.get_dummy_value()
    words = [steady(builder.load(word_at(builder, start, n))) for n in range(_size(kind))]
    if isinstance(kind, types.Array):
        return _array(context, builder, kind, *words)
    if isinstance(kind, types.Float):
        number = builder.bitcast(words[0], context.get_value_type(types.float64))
        return context.cast(builder, number, types.float64, kind)
    return context.cast(builder, words[0], types.int64, kind)


def _array(context: Any, builder: Any, kind: types.Array, data: Any, *sizes: Any) -> Any:
    """It has no owner. Saying so in the code lets LLVM drop its reference counting."""
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array,
        data=builder.inttoptr(data, array.data.type),
        shape=sizes[: kind.ndim],
        strides=sizes[kind.ndim :],
        itemsize=context.get_abi_sizeof(context.get_data_type(kind.dtype)),
        meminfo=None,
    )
    return array._getvalue()


@intrinsic
def unpack(_: Any, address: Any, kind: Any) -> Any:
    """In a kernel, the tuple or the object of that `kind` at that `address`."""
    whole = kind.instance_type

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        if not isinstance(whole, types.BaseTuple):  # an object is its address
            return start
        return _read(context, builder, start, signature.return_type)

    return _as_seen(whole)(address, kind), emit


@infer_getattr
class Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, this: Reference, name: str) -> Any:
        fields = getattr(this.whole, "fields", ())
        return _as_seen(this.whole[fields.index(name)]) if name in fields else None


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, this: Reference, address: Any, name: str) -> Any:
    place = this.whole.fields.index(name)
    return read_part(context, builder, address, this.whole, place, _as_seen(this.whole[place]))


def _is_row(kind: Any) -> bool:
    return isinstance(kind, Reference) and type(kind.whole) is types.UniTuple


@type_callable(len)
def _length_type(_: Any) -> Any:
    return lambda row: types.intp if _is_row(row) else None


@lower_builtin(len, Reference)
def _length(context: Any, builder: Any, signature: Any, _: Any) -> Any:
    return context.get_constant(types.intp, len(signature.args[0].whole))


@type_callable(operator.getitem)
def _item_type(_: Any) -> Any:
    return lambda row, index: Reference(row.whole.dtype) if _is_row(row) else None


@lower_builtin(operator.getitem, Reference, types.Integer)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    first = builder.mul(index, index.type(_size(signature.return_type.whole)))
    return builder.bitcast(word_at(builder, arguments[0], first), cgutils.voidptr_t)
