"""Compiled state as named arrays, for checkpoints.

Settings and read-only tables are left out, since the run's design builds them again. So is a
field named `scratch`, which carries nothing from one episode to the next. A Python object takes
part through its own `snapshot` and `restored` methods.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from iblgrid.compiled.arrays import Array, aligned

State = TypeVar("State")


def _parts(state: Any) -> dict[str, Any]:
    """The fields of a NamedTuple that can change."""
    return {
        name: part
        for name, part in state._asdict().items()
        if name != "scratch"
        and (hasattr(part, "_fields") or (isinstance(part, np.ndarray) and part.flags.writeable))
    }


def snapshot(state: Any, name: str) -> dict[str, Array]:
    """Each array in nested NamedTuples, under its dotted path from `name`."""
    if isinstance(state, np.ndarray):
        return {name: state}
    if not isinstance(state, tuple):
        return state.snapshot(name)
    arrays: dict[str, Array] = {}
    for field, part in _parts(state).items():
        arrays |= snapshot(part, f"{name}.{field}")
    return arrays


def restored(fresh: State, name: str, arrays: Mapping[str, Array]) -> State:
    """Newly built state, with the arrays of a snapshot in place of its own."""
    state: Any = fresh
    if isinstance(state, np.ndarray):
        state = aligned(arrays[name])
        return state
    if not isinstance(fresh, tuple):
        return state.restored(name, arrays)
    parts = _parts(state).items()
    return state._replace(**{key: restored(part, f"{name}.{key}", arrays) for key, part in parts})
