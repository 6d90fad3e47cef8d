"""Compiling the methods of an ordinary Python object, as `@iblgrid.compiled` asks.

The object stays the home of its state. For a stretch of compiled play its numbers are copied to
a row of words, and copied back afterwards. Its arrays are shared, and its text is fixed into the
code. In compiled code the object is the address of that row.
"""

import ctypes
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir
from numba.core.rewrites import Rewrite, register_rewrite
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from iblgrid._compiled.methods import Unsupported, compiled_function, is_ours, names_used
from iblgrid._compiled.packing import Packed, read_part, steady, word_at
from iblgrid.usercode import fingerprint

GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
GENERATOR_PARTS = ("next_uint64", "next_uint32", "next_double")
NUMBERS = {"b": types.boolean, "i": types.int64, "f": types.float64}

_classes: dict[str, type] = {}  # by label, since a cached type cannot hold a user's class


def compiled[Class: type](cls: Class) -> Class:
    """Mark a model or a world as compiled, which makes it fast and changes no result.

    numba then compiles the methods that run at every step. They may use numbers, NumPy arrays,
    `self.rng`, each other and your own helper functions. `start` stays plain Python, and must
    give every attribute its first value. The first use takes some seconds, and later ones find the
    compiled code in a cache.

    Parameters
    ----------
    cls
        A subclass of `Model` or of `World`. A subclass of a compiled class needs its own mark.

    Examples
    --------
    >>> @iblgrid.compiled
    ... class Stubborn(iblgrid.Model):
    ...     def act(self, percept):
    ...         return 0
    >>> iblgrid.Team(world="exes", learner=Stubborn).train(1)["choice"].tolist()
    ['high', 'high']
    """
    type.__setattr__(cls, "__compiled__", True)
    return cls


def is_compiled(cls: type) -> bool:
    """Whether this very class has the mark."""
    return "__compiled__" in vars(cls)


class PackedObject:
    """An object as compiled code lays it out. The address holds for as long as this lives."""

    def __init__(self, value: Any) -> None:
        cls: type = type(value)
        self.value, label = value, _label(cls)
        self.numbers: dict[str, tuple[int, str]] = {}  # each one's word, and its sort
        arrays, constants, words = {}, {}, [0]
        for name, part in (_class_constants(cls, label) | vars(value)).items():
            if isinstance(part, bool | int | float | np.number | np.bool_):
                sort = np.asarray(part).dtype.kind.replace("u", "i")
                if sort in NUMBERS:
                    self.numbers[name] = len(words), sort
                    words.append(int(np.float64(part).view(np.int64) if sort == "f" else part))
            elif isinstance(part, np.random.Generator):
                self.numbers[name] = len(words), "generator"
                words += _generator_words(part)
            elif _is_packable(part):
                arrays[name] = part
            elif _is_constant(part) and name in names_used(cls):
                constants[name] = part
        self.arrays = Packed(tuple(arrays.values()))
        self.words = np.array([self.arrays.address, *words[1:]], np.int64)
        self.address, self._first = self.words.ctypes.data, self.words.copy()
        self._layout = tuple(self.numbers.items()), tuple(arrays), tuple(constants.items())
        self.key = label, self._layout, self.arrays.key

    @property
    def kind(self) -> types.TypeRef:
        """The numba type that `unpack` needs in order to read the object."""
        label = _label(type(self.value))
        return types.TypeRef(ObjectType(label, *self._layout, self.arrays.kind.instance_type))

    def write_back(self) -> None:
        """Give the object the numbers that compiled code has changed."""
        for name, (word, sort) in self.numbers.items():
            if self.words[word] != self._first[word]:
                number = self.words[word : word + 1].view(np.float64 if sort == "f" else np.int64)
                setattr(self.value, name, bool(number[0]) if sort == "b" else number.item())
        self._first[:] = self.words


def _label(cls: type) -> str:
    """Changes with a user's code, so that no stale kernel is taken from the cache."""
    label = cls.__qualname__ if is_ours(cls) else fingerprint(cls)
    _classes[label] = cls
    return label


@cache
def _class_constants(cls: type, label: str) -> dict[str, Any]:
    found = {name: inspect.getattr_static(cls, name, cls) for name in sorted(names_used(cls))}
    return {name: value for name, value in found.items() if not callable(value)}


def _is_packable(value: Any) -> bool:
    if isinstance(value, tuple) and (type(value) is tuple or is_ours(type(value))):
        return bool(value) and all(isinstance(v, int | float) or _is_packable(v) for v in value)
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if type(value) is tuple else isinstance(value, str | None)


def _generator_words(rng: np.random.Generator) -> list[int]:
    interface = rng.bit_generator.ctypes
    pointers = [ctypes.cast(getattr(interface, part), ctypes.c_void_p) for part in GENERATOR_PARTS]
    return [interface.state_address, *(pointer.value or 0 for pointer in pointers)]


class ObjectType(types.Type):
    """The numba type of the objects of one class whose attributes are of the same sorts."""

    def __init__(self, label: str, numbers: Any, arrays: Any, constants: Any, row: Any) -> None:
        self.label, self.row = label, row
        self.numbers, self.arrays, self.constants = dict(numbers), arrays, dict(constants)
        layout = hashlib.sha256(repr((numbers, arrays, constants, row)).encode())
        super().__init__(f"{label}#{layout.hexdigest()[:16]}")

    def can_change(self) -> bool:
        """Whether compiled code might assign the object's numbers. Only a user's code does."""
        return not is_ours(_classes[self.label])

    def member(self, name: str) -> Any:
        return inspect.getattr_static(_classes[self.label], name, None)

    def compile(self, function: Callable[..., Any]) -> types.Dispatcher:
        return types.Dispatcher(compiled_function(function, _classes[self.label]))


class Method(types.BoundFunction):
    """A compiled function with the object as its first argument."""

    def __init__(self, function: types.Dispatcher, this: ObjectType) -> None:
        self.function, self.this = function, this
        types.Type.__init__(self, f"{function} of {this}")

    @property
    def key(self) -> Any:
        return self.function, self.this

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        return self.function.get_call_type(context, (self.this, *arguments), keywords).as_method()

    def get_impl_key(self, signature: Any) -> Any:
        return self.function.get_impl_key(signature)


register_model(ObjectType)(models.OpaqueModel)
register_model(Method)(models.OpaqueModel)


@infer_getattr
class Attributes(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, this: ObjectType, name: str) -> Any:
        if name in this.numbers:
            return NUMBERS.get(this.numbers[name][1], GENERATOR)
        if name in this.arrays:
            return this.row[this.arrays.index(name)]
        if name in this.constants:
            return self.context.resolve_value_type(this.constants[name])
        member = this.member(name)
        if isinstance(member, property) and member.fget:
            return this.compile(member.fget).get_call_type(self.context, (this,), {}).return_type
        if isinstance(member, staticmethod):
            return this.compile(member.__func__)
        if inspect.isfunction(member):
            return Method(this.compile(member), this)
        raise Unsupported(f"`start` must set self.{name} to a number or a NumPy array of numbers")


def _word(builder: Any, address: Any, word: int, kind: Any) -> Any:
    return builder.bitcast(word_at(builder, address, word), kind.as_pointer())


@lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, this: ObjectType, address: Any, name: str) -> Any:
    kind = context.typing_context.resolve_getattr(this, name)
    if kind == GENERATOR:
        return _generator(context, builder, address, this.numbers[name][0])
    if name in this.numbers:
        model = context.data_model_manager[kind]
        pointer = _word(builder, address, this.numbers[name][0], model.get_data_type())
        value = builder.load(pointer)
        return model.from_data(builder, value if this.can_change() else steady(value))
    if name in this.arrays:
        row = steady(builder.load(_word(builder, address, 0, cgutils.voidptr_t)))
        return read_part(context, builder, row, this.row, this.arrays.index(name), kind)
    if name in this.constants:
        return context.get_constant_generic(builder, kind, this.constants[name])
    if isinstance(member := this.member(name), staticmethod):
        return context.get_dummy_value()
    getter = this.compile(member.fget)
    signature = getter.get_call_type(context.typing_context, (this,), {})
    return context.get_function(getter, signature)(builder, [address])


def _generator(context: Any, builder: Any, address: Any, first: int) -> Any:
    """NumPy's own generator, so the draws are those of plain Python."""
    source = cgutils.create_struct_proxy(types.NumPyRandomBitGeneratorType("bit_generator"))
    bits = source(context, builder)
    for word, part in enumerate(["state", *(f"fnptr_{p}" for p in GENERATOR_PARTS)], first):
        setattr(bits, part, builder.load(_word(builder, address, word, cgutils.intp_t)))
    generator = cgutils.create_struct_proxy(GENERATOR)(context, builder)
    generator.bit_generator = bits._getvalue()
    return generator._getvalue()


@lower_setattr_generic(ObjectType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (this, kind), (address, value) = signature.args, arguments
    if name in this.numbers:
        model = context.data_model_manager[kind]
        pointer = _word(builder, address, this.numbers[name][0], model.get_data_type())
        builder.store(model.as_data(builder, value), pointer)
        return
    # `self.array += 1` stores the array that it has just changed in place.
    old = _get(context, builder, this, address, name)
    data = [context.make_array(kind)(context, builder, array).data for array in (old, value)]
    with cgutils.if_unlikely(builder, builder.icmp_unsigned("!=", *data)):
        advice = f"compiled code changes an array in place, so write self.{name}[:] = ..."
        context.call_conv.return_user_exc(builder, Unsupported, (advice,))


@register_rewrite("after-inference")
class RefuseLosses(Rewrite):
    """numba would silently cut 0.5 to 0 on storing it where a whole number was."""

    def match(self, function: Any, block: Any, typemap: Any, calltypes: Any) -> bool:
        for store in block.find_insts(ir.SetAttr):
            if isinstance(typemap[store.target.name], ObjectType):
                kept, given = calltypes[store].args[1], types.unliteral(typemap[store.value.name])
                order = [types.Boolean, types.Integer, types.Float]
                ranks = [order.index(type(t)) if type(t) in order else -1 for t in (kept, given)]
                if not isinstance(kept, types.Array) and not ranks[0] >= ranks[1] >= 0:
                    raise Unsupported(
                        f"self.{store.attr} starts as {kept} and cannot become {given}; give it "
                        "a first value of that sort in `start`, such as 0.0 for a float"
                    )
        return False
