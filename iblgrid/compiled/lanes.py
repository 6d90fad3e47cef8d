"""Lanes: a few floats that the processor works on in one instruction.

numba vectorises only long loops, and the engines' loops are short. With these few operations
a kernel says `load(a, i) * load(b, i) + 1.0`, and LLVM picks the instructions for the machine.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any  # exists only inside kernels
Emit = Callable[..., ir.Value]


class LanesType(types.Type):
    def __init__(self, dtype: types.Type, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: LanesType) -> Any:
    """A pointer to the lanes that start at `array[index]`, the first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True)
    else:
        parts = zip([arguments[1]], [index_type], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    if array_type.layout != "C" or len(index) != array_type.ndim:
        raise TypeError("lanes need a contiguous array and an index for each of its axes")
    checked = bool(config.BOUNDSCHECK)
    last = [*index[:-1], builder.add(index[-1], index[-1].type(lanes.count - 1))]
    for each in (last, index):
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, each, boundscheck=checked
        )
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _loader(size: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        lanes = LanesType(array.dtype, 8 * size // array.dtype.bitwidth)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, lanes), align=1)

        return lanes(array, index), emit

    return load


load = _loader(64)  # 8 float64 or 16 float32, from array[index] onwards
load_half = _loader(32)


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write lanes to `array[index]` onwards."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, lanes), 1)

    return (types.void(array, index, lanes), emit) if array.dtype == lanes.dtype else None


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """`value` as lanes: a number is repeated in each."""
    if kind == lanes:
        return value
    empty = context.get_value_type(lanes)(None)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes.count)(None))


def _lanes_among(kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _define(function: Any, arity: int, emit: Emit) -> None:
    """Define `function` lane by lane, for any mix of lanes and numbers."""

    def typer(context: Any) -> Any:
        return {
            1: lambda a: _lanes_among([a]),
            2: lambda a, b: _lanes_among([a, b]),
            4: lambda a, b, c, d: _lanes_among([a, b, c, d]),
        }[arity]

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        lanes = signature.return_type
        return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

    type_callable(function)(typer)
    for first in range(arity):
        later = [types.Any] * (arity - first - 1)
        lower_builtin(function, *[types.Number] * first, LanesType, *later)(lower)


def _operation(arity: int) -> Callable[[Emit], Callable[..., Lanes]]:
    """Turn a function that emits LLVM instructions into one that kernels call on lanes."""

    def define(emit: Emit) -> Emit:
        _define(emit, arity, emit)
        return emit

    return define


def _arithmetic(instruction: str) -> Emit:
    # "contract" lets a product and a sum fuse; nothing is reordered.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), 2, _arithmetic(_instruction))


@_operation(2)
def filled(builder: Any, like: Any, value: Any) -> Any:
    """`filled(like, value)`: lanes shaped as `like` that each hold `value`."""
    return value


@_operation(2)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """`maximum(a, b)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(4)
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`if_above(a, b, then, otherwise)`: `then` in the lanes where a > b."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _on_bits(builder: Any, value: Any, *steps: tuple[str, int]) -> Any:
    """Apply integer instructions to the bits of float64 lanes."""
    integers = ir.VectorType(ir.IntType(64), value.type.count)
    result = builder.bitcast(value, integers)
    for instruction, operand in steps:
        result = getattr(builder, instruction)(result, integers([operand] * integers.count))
    return builder.bitcast(result, value.type)


@_operation(1)
def exponent(builder: Any, x: Any) -> Any:
    """`exponent(x)`: floor(log2(x)) of positive float64 lanes."""
    # The exponent's bits, as the lowest bits of 2^52, read as 2^52 + 1023 + exponent.
    shifted = _on_bits(builder, x, ("lshr", 52), ("or_", (1023 + 52) << 52))
    return builder.fsub(shifted, x.type([2.0**52 + 1023] * x.type.count))


@_operation(1)
def power_of_two(builder: Any, n: Any) -> Any:
    """`power_of_two(n)`: 2^n of float64 lanes that hold whole numbers from -1022 to 1023."""
    shifted = builder.fadd(n, n.type([2.0**52 + 1023] * n.type.count))
    return _on_bits(builder, shifted, ("shl", 52))


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added pairwise in the same order on every machine."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = arguments[0]
        while half := value.type.count // 2:
            picks = ir.VectorType(ir.IntType(32), half)
            low, high = (picks(list(range(start, start + half))) for start in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, p) for p in (low, high)))
        return builder.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit
