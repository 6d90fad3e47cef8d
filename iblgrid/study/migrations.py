"""How what an earlier format stored becomes what today's code expects.

A checkpoint names each array by its path in the world or the seat, so renaming one needs a line
here.
"""

import numpy as np
from numpy.lib.recfunctions import append_fields

from iblgrid._compiled.arrays import Array
from iblgrid.models.situations import with_digests

CROWD = "world.crowd."
FORMAT_1_WORLD = {"rng": "draws"}


def upgraded_state(state: dict[str, Array], fresh: dict[str, Array]) -> dict[str, Array]:
    """Format 1 kept a world's agents under `crowd`, and had no generator for users' rules."""
    state = with_digests(state)
    if f"{CROWD}rng" not in state:
        return state
    crowd = {name.removeprefix(CROWD): a for name, a in state.items() if name.startswith(CROWD)}
    return fresh | state | {f"world.{FORMAT_1_WORLD.get(k, k)}": a for k, a in crowd.items()}


def upgraded_records(records: Array, record_type: np.dtype) -> Array:
    """In format 1 every task paid 1, so the reward was their count."""
    if "tasks_done" in set(record_type.names or ()) - set(records.dtype.names or ()):
        counts = records["reward"].ravel().astype(np.int32)
        flat = append_fields(records.ravel(), "tasks_done", counts, usemask=False)
        return flat.reshape(records.shape)
    return records
