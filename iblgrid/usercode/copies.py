"""Deep copies of a user's state, which keep what `copy.deepcopy` alone would silently break."""

import copyreg
import gc
import inspect
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any

import numpy as np

type Memo = dict[int, Any]  # by an original's id, its copy


class Inseparable(Exception):
    """The state has a function that would go on using the original."""


def exact_copy[Copy](original: object, copier: Callable[[Memo], Copy], memo: Memo) -> Copy:
    """As `copier(memo)`, but a view stays a view of its array, and `object()` stays itself."""
    trial = dict(memo)
    copy = copier(trial)
    parts = trial.pop(id(trial), [])  # where deepcopy lists the originals
    memo.setdefault(id(memo), []).extend(parts)
    if kept := {id(part): part for part in parts if type(part) is object} | _views(parts):
        memo.update(kept)
        copy = copier(memo)
    else:
        memo.update(trial)
    twins = memo | {id(original): copy}
    copies = [twins.get(id(part), part) for part in parts]
    for part, twin in zip(parts, copies, strict=True):
        if isinstance(twin, defaultdict) and isinstance(twin.default_factory, FunctionType):
            twin.default_factory = _rebound(twin.default_factory, twins)
        elif type(twin) is not type(part) and loses_its_class(part):
            twin.__class__ = type(part)
    if any(twins.get(id(value), value) is not value for value in _captured(copies)):
        raise Inseparable
    return copy


def loses_its_class(value: Any) -> bool:
    """Whether `__new__` would give a copy another class, as SciPy's `Normal` does."""
    kind: Any = type(value)
    if kind.__dictoffset__ and inspect.isfunction(kind.__new__) and not isinstance(value, type):
        rebuilt = value.__reduce_ex__(4)[:2] == (copyreg.__newobj__, (kind,))  # type: ignore[attr-defined]
        return rebuilt and type(kind.__new__(kind)) is not kind
    return False


def _rebound(function: FunctionType, twins: Memo) -> FunctionType:
    """The same function, closed over the copies. A table of values is often a `defaultdict`."""
    if not function.__closure__:
        return function
    values = (cell.cell_contents for cell in function.__closure__)
    cells = tuple(CellType(twins.get(id(value), value)) for value in values)
    defaults = function.__defaults__, cells, function.__kwdefaults__
    return FunctionType(function.__code__, function.__globals__, function.__name__, *defaults)


def _captured(parts: list[Any]) -> Iterator[Any]:
    """What the functions in some containers are tied to. deepcopy leaves a function as it is."""
    members = gc.get_referents(*(part for part in parts if isinstance(part, dict | list | tuple)))
    members += gc.get_referents(*(member for member in members if type(member) is tuple))
    waiting = [member for member in members if callable(member) and type(member) is not MethodType]
    seen: set[int] = set()
    while waiting:
        function, values = waiting.pop(), []
        if isinstance(function, FunctionType):
            values = gc.get_referents(*function.__closure__ or (), function.__defaults__)
        elif isinstance(function, BuiltinMethodType | MethodType):
            values = [function.__self__]
        elif hasattr(type(function), "cache_clear"):
            values = [function.__wrapped__]
        yield from values
        waiting += [value for value in values if id(value) not in seen]
        seen.update(map(id, values))


def _views(parts: list[Any]) -> Memo:
    """Copies of the arrays that share their memory with another of the parts."""
    arrays = [part for part in parts if type(part) is np.ndarray and not part.dtype.hasobject]
    owners = [array.base if isinstance(array.base, np.ndarray) else array for array in arrays]
    users, memory, views = Counter(map(id, owners)), dict[int, Any](), dict[int, Any]()
    for array, owner in zip(arrays, owners, strict=True):
        if users[id(owner)] > 1:
            if id(owner) not in memory:
                memory[id(owner)] = owner.flatten("K")
            start = array.ctypes.data - owner.ctypes.data
            place = memory[id(owner)], start, array.strides
            views[id(array)] = np.ndarray(array.shape, array.dtype, *place)
    return views
