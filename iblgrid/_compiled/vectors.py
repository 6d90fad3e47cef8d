"""What lanes are in a kernel: LLVM vectors, and the instructions behind each operation."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce, wraps
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

Emit = Callable[..., ir.Value]
Definition = tuple[Any, Emit]  # the type of a result, and what emits it


class LanesType(types.Type):
    """`parts` vectors of `count` numbers. LLVM would break one odd-sized vector into numbers."""

    def __init__(self, dtype: types.Type, count: int, parts: int = 1) -> None:
        self.dtype, self.count, self.parts = dtype, count, parts
        super().__init__(f"Lanes({dtype} x {count} x {parts})")


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
        super().__init__(manager, lanes, ir.ArrayType(vector, lanes.parts))


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any, lanes: LanesType) -> Any:
    """Pointers to the vectors that start at `array[index]`, the first two arguments."""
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
    last = [*index[:-1], builder.add(index[-1], index[-1].type(lanes.count * lanes.parts - 1))]
    for each in (last, index):
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, each, boundscheck=checked
        )
    first = builder.bitcast(pointer, context.get_value_type(lanes).element.as_pointer())
    return [builder.gep(first, [ir.IntType(32)(part)]) for part in range(lanes.parts)]


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    addresses = _addresses(context, builder, signature, arguments, signature.return_type)
    return cgutils.pack_array(builder, [builder.load(address, align=1) for address in addresses])


def defined_by[Function: Callable[..., Any]](
    definition: Callable[..., Definition],
) -> Callable[[Function], Function]:
    """In kernels, replace a function by what `definition` gives for its arguments' types."""

    def define(function: Function) -> Function:
        @wraps(function)
        def result(*kinds: Any) -> Any:
            return definition(*kinds)[0]

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return definition(*signature.args)[1](context, builder, signature, arguments)

        type_callable(function)(lambda context: result)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return define


def load(size: int, array: Any, index: Any) -> Definition:
    return LanesType(array.dtype, 8 * size // array.dtype.bitwidth), _load


def load_row(array: Any, index: Any, width: Any) -> Definition:
    return LanesType(array.dtype, 512 // array.dtype.bitwidth, len(width)), _load


def store(array: Any, index: Any, lanes: Any) -> Definition:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments, lanes)
        for vector, address in zip(_vectors(builder, arguments[2]), addresses, strict=True):
            builder.store(vector, address, align=1)
        return context.get_dummy_value()

    return (types.void if array.dtype == lanes.dtype else None), emit


def prefetch_line(array: Any, index: Any) -> Definition:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], index, types.intp)
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, *map(cgutils.int32_t, (0, 2, 1))])
        return context.get_dummy_value()

    return types.void, emit


def _vectors(builder: Any, lanes: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, lanes)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> list[Any]:
    """`value` as vectors: a number is repeated in each lane."""
    if kind == lanes:
        return _vectors(builder, value)
    empty = context.get_value_type(lanes).element(None)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return [_pick(builder, first, empty, [0] * lanes.count)] * lanes.parts


def _pick(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    """Some of the lanes of the vector `a` followed by `b`."""
    return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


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
        operands = [_spread(context, builder, *pair, signature.return_type) for pair in pairs]
        return cgutils.pack_array(builder, [emit(builder, *o) for o in zip(*operands, strict=True)])

    type_callable(function)(typer)
    for first in range(arity):
        later = [types.Any] * (arity - first - 1)
        lower_builtin(function, *[types.Number] * first, LanesType, *later)(lower)


def lane_by_lane[Function: Callable[..., Any]](emit: Emit) -> Callable[[Function], Function]:
    """In kernels, replace a function of lanes by the instructions of `emit`."""

    def define(function: Function) -> Function:
        _define(function, function.__code__.co_argcount, emit)
        return function

    return define


def _arithmetic(instruction: str) -> Emit:
    # "contract" lets a product and a sum fuse; nothing is reordered.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), 2, _arithmetic(_instruction))


def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def maximum(builder: Any, a: Any, b: Any) -> Any:
    return if_above(builder, a, b, a, b)


def magnitude(builder: Any, x: Any) -> Any:
    return maximum(builder, x, builder.fneg(x))


def _on_bits(builder: Any, value: Any, *steps: tuple[str, int]) -> Any:
    """Apply integer instructions to the bits of float64 lanes."""
    integers = ir.VectorType(ir.IntType(64), value.type.count)
    result = builder.bitcast(value, integers)
    for instruction, operand in steps:
        result = getattr(builder, instruction)(result, integers([operand] * integers.count))
    return builder.bitcast(result, value.type)


def exponent(builder: Any, x: Any) -> Any:
    # The exponent's bits, as the lowest bits of 2^52, read as 2^52 + 1023 + exponent.
    shifted = _on_bits(builder, x, ("lshr", 52), ("or_", (1023 + 52) << 52))
    return builder.fsub(shifted, x.type([2.0**52 + 1023] * x.type.count))


def power_of_two(builder: Any, n: Any) -> Any:
    shifted = builder.fadd(n, n.type([2.0**52 + 1023] * n.type.count))
    return _on_bits(builder, shifted, ("shl", 52))


def sqrt(builder: Any, x: Any) -> Any:
    kind, name = ir.FunctionType(x.type, [x.type]), f"llvm.sqrt.v{x.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [x])


def pair_sums(builder: Any, a: Any, b: Any) -> Any:
    even, odd = (_pick(builder, a, b, range(first, 2 * a.type.count, 2)) for first in (0, 1))
    return builder.fadd(even, odd)


def partial_dot(a: Any, b: Any) -> Definition:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(*(_vectors(builder, row) for row in arguments), strict=True)
        products = [_arithmetic("fmul")(builder, *pair) for pair in pairs]
        return cgutils.pack_array(
            builder, [reduce(partial(_arithmetic("fadd"), builder), products)]
        )

    return LanesType(a.dtype, 16), emit


def halving(combine: Emit, lanes: Any) -> Definition:
    """Combine the lanes' two halves until one number is left."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = reduce(partial(combine, builder), _vectors(builder, arguments[0]))
        while half := value.type.count // 2:
            low, high = (_pick(builder, value, value, range(n, n + half)) for n in (0, half))
            value = combine(builder, low, high)
        return builder.extract_element(value, ir.IntType(32)(0))

    return lanes.dtype, emit
