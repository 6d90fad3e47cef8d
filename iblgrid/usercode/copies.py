"""Deep copies of a user's state, which keep what `copy.deepcopy` alone would silently break."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, FunctionType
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
    copied = {id(original), *map(id, parts)}
    if any(id(value) in copied for value in _captured(parts)):
        raise Inseparable
    memo.setdefault(id(memo), []).extend(parts)
    if kept := {id(part): part for part in parts if type(part) is object} | _views(parts):
        memo.update(kept)
        return copier(memo)
    memo.update(trial)
    return copy


def _captured(parts: list[Any]) -> Iterator[Any]:
    """What the functions in some containers are tied to. deepcopy leaves a function as it is."""
    members = gc.get_referents(*(part for part in parts if isinstance(part, dict | list | tuple)))
    for member in members + gc.get_referents(*(m for m in members if type(m) is tuple)):
        if isinstance(member, FunctionType):
            yield from gc.get_referents(*member.__closure__ or (), member.__defaults__)
        elif isinstance(member, BuiltinMethodType):
            yield member.__self__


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
