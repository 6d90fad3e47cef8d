"""Compiled state as named arrays, for checkpoints.

Settings and read-only tables are left out, since the run's design builds them again. So is a
field named `scratch`, which carries nothing from one episode to the next. Any other object takes
part through its own `snapshot` and `restored` methods.

A growing array has room for the worst case. A NamedTuple's method `trimmed` leaves that room out,
and the seat's `prepared` makes it again.

Kernels check no index. So a NamedTuple that holds indices has a method `is_sound`, which says
whether they are safe to use, and state that comes from a file must pass it.
"""

from collections.abc import Container, Mapping
from numbers import Real
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array, Growing, aligned
from iblgrid._compiled.methods import names_assigned


class UnsoundState(Exception):
    """Names the part of a snapshot that is missing, or that no run could have left."""


def _parts(state: Any) -> dict[str, Any]:
    """The fields of a NamedTuple that can change. An empty array cannot, unless it grows."""
    kinds = type(state).__annotations__
    return {
        name: part
        for name, part in state._asdict().items()
        if name != "scratch"
        and (hasattr(part, "_fields") or (isinstance(part, np.ndarray) and part.flags.writeable))
        and (getattr(part, "size", 1) or kinds[name] is Growing)
    }


def snapshot(state: Any, name: str) -> dict[str, Array]:
    """Each array in nested NamedTuples, under its dotted path from `name`."""
    if isinstance(state, np.ndarray):
        return {name: state}
    if not isinstance(state, tuple):
        return state.snapshot(name)
    arrays: dict[str, Array] = {}
    for field, part in _parts(state.trimmed() if hasattr(state, "trimmed") else state).items():
        arrays |= snapshot(part, f"{name}.{field}")
    return arrays


def restored[State](
    fresh: State, name: str, arrays: Mapping[str, Array], grows: bool = False
) -> State:
    """Newly built state, with the arrays of a snapshot in place of its own."""
    state: Any = fresh
    if isinstance(fresh, np.ndarray):
        if name not in arrays or _form(arrays[name], grows) != _form(fresh, grows):
            raise UnsoundState(name)
        state = aligned(arrays[name])
    elif isinstance(fresh, tuple):
        kinds = type(fresh).__annotations__
        parts = {
            field: restored(part, f"{name}.{field}", arrays, kinds[field] is Growing)
            for field, part in _parts(fresh).items()
        }
        state = state._replace(**parts)
        if hasattr(state, "is_sound") and not state.is_sound():
            raise UnsoundState(name)
    else:
        state = state.restored(name, arrays)
    return state


def attribute_arrays(state: Any, name: str, skipped: Container[str]) -> dict[str, Array]:
    """The snapshot of a `@compiled` object: its arrays, its generator and its changing numbers."""
    cls: type = type(state)
    arrays = {}
    for field, part in vars(state).items():
        if field in skipped:
            continue
        if isinstance(part, np.random.Generator):
            draws = part.bit_generator.state
            spare = draws["has_uint32"], draws["uinteger"]
            arrays[f"{name}.{field}"] = np.array([*draws["state"]["state"], *spare], np.uint64)
        elif isinstance(part, np.ndarray) and part.flags.writeable and part.dtype.kind in "biuf":
            arrays[f"{name}.{field}"] = part
        elif isinstance(part, Real | np.bool_) and field in names_assigned(cls):
            arrays[f"{name}.{field}"] = np.array(part)
    return arrays


def restore_attributes(state: Any, fresh: Mapping[str, Array], arrays: Mapping[str, Array]) -> None:
    """Change an object in place, from a snapshot with the parts of its own, which is `fresh`."""
    for path, own in fresh.items():
        field, value = path.rpartition(".")[2], restored(own, path, arrays)
        if isinstance(part := getattr(state, field), np.random.Generator):
            spare = {"has_uint32": int(value[4] > 0), "uinteger": int(value[5]) % 2**32}
            words = {"state": {"state": value[:4]}}
            part.bit_generator.state = {**part.bit_generator.state, **words, **spare}
        elif isinstance(part, np.ndarray):
            part[...] = value
        else:
            setattr(state, field, value.item())


def _form(array: Array, grows: bool) -> tuple[object, ...]:
    return array.dtype, array.ndim, array.shape[1:] if grows else array.shape
