"""Calls by address, which let one compiled loop drive any mix of compiled and Python objects.

Each kind of object is compiled once, whatever it is mixed with. A Python object is called back.
"""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from iblgrid._compiled.jit import INLINED, addressed, kernel
from iblgrid._compiled.linking import address_of, call_into
from iblgrid._compiled.methods import Unsupported, is_ours
from iblgrid._compiled.objects import PackedObject, is_compiled
from iblgrid._compiled.packing import Packed, unpack
from iblgrid.errors import BrokenProtocol, IblgridError, RunFailed, has_users_line, users_line

type Entry = Callable[[Any, Any, int], int]  # of an object, an argument and a number
type Table = Any  # a row of addresses for each call; without the compiler, a list

FUNCTION, OWNER, ARGUMENT, RUNNING = range(4)

_addresses: dict[object, int | RunFailed] = {}


def runs_compiled(value: Any) -> bool:
    """Whether an object is an engine's NamedTuple, or of a class that is marked as compiled."""
    return not numba.config.DISABLE_JIT and (isinstance(value, tuple) or is_compiled(type(value)))


def packed(value: Any) -> Packed | PackedObject:
    """Either sort of compiled object, laid out for `unpack`."""
    return Packed(value) if isinstance(value, tuple) else PackedObject(value)


class Calls:
    """A numbered list of calls, for `call` to make from a kernel."""

    def __init__(self, start: Calls | None = None) -> None:
        """Start the list with a copy of the calls in `start`."""
        self._rows: list[Any] = [*start._rows] if start else []
        self._added: list[tuple[Any, str]] = [*start._added] if start else []
        # All that the addresses point into.
        self._packed: dict[int, Packed | PackedObject] = dict(start._packed) if start else {}
        self._callbacks: list[Callable[[int], int]] = [*start._callbacks] if start else []

    def add(self, function: Entry, owner: Any, argument: Any, method: str) -> None:
        """Append `function(owner, argument, number)`.

        A fault is blamed on the owner's `method`.
        """
        self._added.append((owner, method))
        vars(self).pop("rows", None)
        if numba.config.DISABLE_JIT:
            self._rows.append(partial(function, owner, argument))
        elif runs_compiled(owner):
            first, second = self.pack(owner), self.pack(argument)
            address = _compiled_address(function, first, second, method)
            self._rows.append((address, first.address, second.address, 0))
        else:
            self._callbacks.append(partial(function, owner, argument))
            self._rows.append((_callback_address(), id(self._callbacks[-1]), 0, 0))

    def pack(self, value: Any) -> Packed | PackedObject:
        """An owner or an argument, as these calls find it in memory."""
        if id(value) not in self._packed:
            self._packed[id(value)] = packed(value)
        return self._packed[id(value)]

    @cached_property
    def rows(self) -> Table:
        """The calls, for a kernel."""
        return self._rows if numba.config.DISABLE_JIT else np.array(self._rows, np.int64)

    @contextmanager
    def table(self) -> Iterator[Table]:
        """Give `rows` for a block. Then write changes back, and name the method behind a fault."""
        try:
            yield self.rows
        except Exception as error:
            raise self.blamed(error) from error.__cause__
        finally:
            self.write_back()

    def write_back(self) -> None:
        """Give the owners the numbers that compiled code has changed."""
        for value in self._packed.values():
            value.write_back()

    def blamed(self, error: Exception) -> Exception:
        """An error from the latest call, with the user's method named if that was compiled."""
        jitted = not numba.config.DISABLE_JIT
        owner, method = self._added[self.rows[0, RUNNING]] if jitted else (None, "")
        cls = type(getattr(owner, "seat", owner) if is_ours(type(owner)) else owner)
        if isinstance(error, BrokenProtocol):
            fault, method = error.args
            return _blamed(RunFailed(fault), cls, method) if jitted else RunFailed(fault)
        if not jitted or is_ours(cls) or has_users_line(error):
            return error
        if not runs_compiled(owner) and isinstance(error, IblgridError):
            return error
        return _blamed(error, cls, method)


def _blamed(error: Exception, cls: type, method: str) -> RunFailed:
    """With the user's method named, where the error shows no line of theirs."""
    where = f"({cls.__name__}, {users_line(cls, method)})"
    if isinstance(error, RunFailed):
        return RunFailed(f"{error} {where}")
    advice = "; remove @iblgrid.compiled to see the exact line" if is_compiled(cls) else ""
    return RunFailed(f"{type(error).__name__}: {error} {where}{advice}")


def _compiled_address(function: Entry, first: Any, second: Any, method: str) -> int:
    cls = type(first.value)
    if (key := (function, first.key, second.key)) not in _addresses:
        try:
            by_address = _by_address(function, checked=not is_ours(cls))
            _addresses[key] = _address(by_address, first.kind, second.kind)
        except Exception as error:
            if is_ours(cls):
                raise
            _addresses[key] = _not_compilable(error, cls, method)
    if isinstance(address := _addresses[key], RunFailed):
        raise RunFailed(*address.args)
    return address


def _not_compilable(error: Exception, cls: type, method: str) -> RunFailed:
    """A one-line error with the user's line, in place of numba's pages of text."""
    files = {getattr(getattr(m, "__code__", 0), "co_filename", "") for m in vars(cls).values()}
    places = re.findall(r'File "(.+?)", line (\d+)', str(error))
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
    locations: list[Any] = [
        getattr(v, "loc", None) for frame in frames for v in frame.f_locals.values()
    ]
    places += [(at.filename, at.line) for at in locations if hasattr(at, "strformat")]
    own = [(f, n) for path, n in places for f in files if f and f.endswith(path.lstrip("./"))]
    where = "{}, line {}".format(*own[0]) if own else users_line(cls, method)
    cause = error if isinstance(error, Unsupported) else "numba does not support this code"
    return RunFailed(
        f"{cls.__name__} cannot be compiled: {cause} ({where}); change it, or remove "
        "@iblgrid.compiled"
    )


@cache
def _by_address(function: Entry, *, checked: bool) -> Any:
    body = numba.njit(inline="always")(function)  # so that it is optimised once, not twice

    def by_address(owner: int, argument: int, number: int, first: Any, second: Any) -> np.int64:
        return np.int64(body(unpack(owner, first), unpack(argument, second), number))

    # Compiled code is linked, and cached, by name.
    by_address.__qualname__ = f"{function.__name__}_{'checked' if checked else 'by_address'}"
    return addressed(by_address, checked=checked)


def _address(function: Any, *kinds: types.Type) -> int:
    return address_of(function, (types.int64,) * 3 + kinds)


@cache
def _callback_address() -> int:
    return _address(_call_back, types.none, types.none)


@kernel
def _call_back(function: int, argument: int, number: int, first: None, second: None) -> int:
    return _call_python(function, number)


@intrinsic
def _call_python(_: Any, function: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        state = python.gil_ensure()
        boxed = python.long_from_longlong(arguments[1])
        result = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), [boxed])
        python.decref(boxed)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(state)
            context.call_conv.return_exc(builder)  # the exception goes on up as it is
        value = python.long_as_longlong(result)
        python.decref(result)
        python.gil_release(state)
        return value

    return types.int64(types.int64, types.int64), emit


def call(table: Table, row: int, number: int) -> int:
    """Make one of the calls of a `Calls.table`."""
    return table[row](number)


@overload(call, jit_options=INLINED)
def _call(table, row, number):  # type: ignore[no-untyped-def]
    def by_address(table, row, number):  # type: ignore[no-untyped-def]
        table[0, RUNNING] = row
        return _call_address(table[row, FUNCTION], table[row, OWNER], table[row, ARGUMENT], number)

    return by_address


@kernel
def call_now(table: Table, row: int, number: int) -> int:
    """`call`, for Python to make."""
    return call(table, row, number)


@intrinsic
def _call_address(_: Any, function: Any, owner: Any, argument: Any, number: Any) -> Any:
    parameters = (types.int64,) * 3 + (types.voidptr,) * 2  # a kind has no value to pass

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nothing = context.get_constant_null(types.voidptr)
        layout = context.call_conv.get_function_type(types.int64, parameters)
        callee = builder.inttoptr(arguments[0], layout.as_pointer())
        values = [*arguments[1:], nothing, nothing]
        return call_into(context, builder, callee, types.int64(*parameters), values)

    return types.int64(*[types.int64] * 4), emit
