"""Numbers for the situations that an agent meets, in order of first meeting: a hash table.

A situation can list every agent of a team, so a team that kept them whole would need memory in
proportion to the square of its size. A long one is therefore kept as a digest of 128 bits. Among
a billion situations, the chance that any two share one is below 1e-20.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing, aligned, with_room, within, zeros
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.lanes import prefetch
from iblgrid._compiled.linking import shared
from iblgrid._compiled.snapshot import snapshot

EMPTY = 0  # so a slot holds a situation's number plus one
SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's
LONGEST = 16  # parts of a situation that is kept whole: one cache line
DIGEST = 4  # parts of any other
KEYS = ".situations.keys"  # their path within a seat's snapshot


class Situations(NamedTuple):
    key: Array  # the present situation
    keys: Growing  # by number
    slots: Growing  # a power of two of them, at most half full
    met: Array
    # Empty unless the keys are digests. By part: the place that it had in the agent's first seat.
    places: Array = np.zeros(0, np.int32)

    @classmethod
    def none(cls, size: int, dtype: type = np.int32) -> Self:
        keys = zeros((0, size), dtype)
        return cls(zeros(size, dtype), keys, zeros(0, np.int32), np.zeros(1, np.int64))

    @classmethod
    def told_apart(cls, size: int) -> Self:
        """For a seat that only asks whether it has met a situation, and never reads its parts."""
        if size <= LONGEST:
            return cls.none(size)
        return cls.none(DIGEST)._replace(places=np.arange(size, dtype=np.int32))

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
    if isinstance(state, Situations) and len(state.places) == len(order):
        state = state._replace(places=state.places[order])
    elif isinstance(state, Situations) and len(state.key) == len(order):
        state = state._replace(keys=aligned(state.keys[:, order]), slots=np.zeros_like(state.slots))
        _fill_slots(state)
    elif hasattr(state, "_fields"):
        state = state._make(reordered(part, order, agent) for part in state)
        state = state.reseated(agent) if hasattr(state, "reseated") else state
    return state


def with_digests(state: dict[str, Array]) -> dict[str, Array]:
    """A snapshot as today's seats keep it. Formats 1 and 2 could hold long situations whole."""
    for seat in [path.removesuffix(KEYS) for path in state if path.endswith(KEYS)]:
        whole = state[seat + KEYS]
        matches_partially = any(path.startswith(f"{seat}.general.") for path in state)
        if whole.ndim == 2 and whole.shape[1] > LONGEST and not matches_partially:
            met = whole[: state.get(f"{seat}.situations.met", [0])[0]].astype(np.int32)
            situations = Situations.told_apart(whole.shape[1]).with_room(len(met))
            meet_all(situations, met)
            state = state | snapshot(situations, f"{seat}.situations")
    return state


@kernel
def meet_all(situations: Situations, keys: Array) -> None:
    """Number each of some percepts' situations."""
    for each in range(len(keys)):
        take_key(situations, keys[each])
        identify(situations)


@inlined
def take_key(situations: Situations, key: Array) -> None:
    """Make a percept's situation the present one."""
    if len(situations.places):
        _digest(key, situations.places, situations.key)
    else:
        for part in range(len(key)):
            situations.key[part] = key[part]


@shared
def _digest(key: Array, places: Array, digest: Array) -> None:
    """Two sums of scrambled parts. Each part is tagged with its place, so any order will do."""
    first, second, half = np.uint64(0), np.uint64(0), np.uint64(32)
    for part in range(len(key)):
        code = _scrambled(np.uint64(np.int64(places[part]) << 32 | np.int64(key[part]) + 2**31))
        first, second = np.add(first, code), np.add(second, _scrambled(code))
    for part, word in enumerate((first, first << half, second, second << half)):
        digest[part] = np.int64(word >> half) - 2**31


@inlined
def _scrambled(code: np.uint64) -> np.uint64:
    code = np.add(code, SCRAMBLE)
    code = np.multiply(code ^ code >> np.uint64(30), MIXERS[0])
    code = np.multiply(code ^ code >> np.uint64(27), MIXERS[1])
    return code ^ code >> np.uint64(31)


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
