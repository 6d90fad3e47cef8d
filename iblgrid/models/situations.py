"""Numbers for the situations that an agent meets, in order of first meeting: a hash table."""

from typing import Any, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing, aligned, with_room, within, zeros
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.lanes import prefetch
from iblgrid._compiled.linking import shared

EMPTY = 0  # so a slot holds a situation's number plus one
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


class Situations(NamedTuple):
    key: Array  # the present situation
    keys: Growing  # by number
    slots: Growing  # a power of two of them, at most half full
    met: Array

    @classmethod
    def none(cls, size: int, dtype: type = np.int32) -> Self:
        keys = zeros((0, size), dtype)
        return cls(zeros(size, dtype), keys, zeros(0, np.int32), np.zeros(1, np.int64))

    def with_room(self, more: int) -> Self:
        met = int(self.met[0])
        grown = self._replace(keys=with_room(self.keys, met, more))
        if len(self.slots) < 2 * (met + more):
            grown = grown._replace(slots=zeros(1 << (2 * (met + more)).bit_length(), np.int32))
            if met:
                _fill_slots(grown)
        return grown

    def trimmed(self) -> Self:
        return self._replace(keys=self.keys[: self.met[0]])

    def is_sound(self) -> bool:
        met = self.met[0]
        return (
            np.count_nonzero(self.slots) == met <= len(self.keys)
            and within(self.slots, met + 1)
            and len(self.slots).bit_count() <= 1
        )


def reordered(state: Any, order: list[int], agent: int) -> Any:
    """A seat that has become `agent`, in whose situations the parts stand in another order."""
    if isinstance(state, Situations) and len(state.key) == len(order):
        state = state._replace(keys=aligned(state.keys[:, order]), slots=np.zeros_like(state.slots))
        _fill_slots(state)
    elif hasattr(state, "_fields"):
        state = state._make(reordered(part, order, agent) for part in state)
        state = state.reseated(agent) if hasattr(state, "reseated") else state
    return state


@inlined
def take_key(situations: Situations, key: Array) -> None:
    """Make a percept's situation the present one."""
    for part in range(len(key)):
        situations.key[part] = key[part]


@inlined
def identify(situations: Situations) -> int:
    """The number of the situation in `key`, which is given the next one if it is new."""
    return _number(situations, situations.key, _home(situations, situations.key))


@shared
def identify_all(situations: Situations, keys: Array, numbers: Array) -> None:
    """`identify` each of some keys. The waits for memory then overlap."""
    slots, size = situations.slots, len(situations.key)
    for each in range(len(keys)):
        home = numbers[each] = _home(situations, keys[each])
        prefetch(slots, home, 1)
    for each in range(len(keys)):
        prefetch(situations.keys, (slots[numbers[each]] - 1) * size, size)
    for each in range(len(keys)):
        numbers[each] = _number(situations, keys[each], int(np.int64(numbers[each])))


@inlined
def _number(situations: Situations, key: Array, home: int) -> int:
    slot = _search(situations, key, home)
    if situations.slots[slot] == EMPTY:
        number = situations.met[0]
        for part in range(len(key)):
            situations.keys[number, part] = key[part]
        situations.met[0] = situations.slots[slot] = number + 1
    return situations.slots[slot] - 1


@inlined
def forget_since(situations: Situations, met: int) -> None:
    """Forget all but the first `met` situations."""
    for number in range(situations.met[0] - 1, met - 1, -1):
        situations.slots[_slot(situations, situations.keys[number])] = EMPTY
    situations.met[0] = met


@kernel
def look_up(situations: Situations) -> int:
    """The number that `identify` would give, without storing anything."""
    known = situations.slots[_slot(situations, situations.key)]
    return situations.met[0] if known == EMPTY else known - 1


@inlined
def _slot(situations: Situations, key: Array) -> int:
    """The slot that holds `key`, or the empty one that would."""
    return _search(situations, key, _home(situations, key))


@inlined
def _home(situations: Situations, key: Array) -> int:
    """The slot at which the search for `key` begins."""
    code = np.uint64(0)
    for part in range(len(key)):
        # NumPy's functions wrap around in silence, compiled or not.
        code = np.multiply(np.add(code, np.uint64(key[part])), SCRAMBLE)
        code ^= code >> np.uint64(32)
    return int(np.int64(code)) & (len(situations.slots) - 1)


@inlined
def _search(situations: Situations, key: Array, slot: int) -> int:
    while situations.slots[slot] != EMPTY:
        number, part = situations.slots[slot] - 1, 0
        while part < len(key) and situations.keys[number, part] == key[part]:
            part += 1
        if part == len(key):
            break
        slot = (slot + 1) & (len(situations.slots) - 1)
    return slot


@kernel
def _fill_slots(situations: Situations) -> None:
    for number in range(situations.met[0]):
        situations.slots[_slot(situations, situations.keys[number])] = number + 1
