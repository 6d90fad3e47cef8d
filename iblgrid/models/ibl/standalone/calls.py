"""The kernels behind `IBLAgent`. They take its state by address, which makes a call cheap."""

from typing import NamedTuple, Self

import numba
import numpy as np

from iblgrid._compiled import packing
from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.calls import runs_compiled
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.random import best
from iblgrid.models.ibl.candidates import blend_one, compare, gather
from iblgrid.models.ibl.instances import END, NONE_HELD, Instances, hold, remember, settle
from iblgrid.models.ibl.matching import (
    LISTED,
    OUTSIDE,
    UNLISTED,
    Matching,
    first_member,
    join,
    next_member,
)
from iblgrid.models.ibl.memory import Memory, blend_four
from iblgrid.models.ibl.noise import Noise, copy_noise

# The journal lists all that was stored, from which the memory can be built again. An entry is:
STORED = 0  # an occurrence
BACKDATED = 1  # one at time 0 or before, of an instance that was made later
HELD = 2  # one whose outcome may yet change
WITHDRAWN = 3  # the outcome that a held one has lost
SETTLED = 4  # the outcome that a held one keeps
ENTRY = np.dtype([("outcome", "f8"), ("time", "i4"), ("option", "u4"), ("kind", "u1")])

WEIGHED = np.dtype(
    [("place", "i8"), ("option", "i8")]
    + [(name, "f8") for name in ("outcome", "base", "mismatch", "activation")]
)

# Places in `State.counts`. LEARNED is the time of the latest occurrence, MARK is ENTRIES as it
# was when a decision began, and ROOM is how many more entries, and ticks, the arrays can take.
TIME, LEARNED, ENTRIES, MARK, ROOM, OFFERED, RECORDED = range(7)
POPULATE, RESUME, RECORD = 1, 2, 4  # ways to weigh
DONE, NO_ROOM, NO_SIMILARITY, NO_MATCH = 0, -1, -2, -3  # NO_MATCH is lowered by the option's place
USUAL_MENU = 16  # options


def room_for_menu(options: int) -> tuple[Array, Array, Array]:
    return zeros(options, np.int64), zeros(options), zeros(options + 3)


class State(NamedTuple):
    memory: Memory
    matching: Matching
    fixed_noise: bool
    earlier_noise: Noise
    default: float  # NaN if there is none, or if it is a function
    journal: Array
    counts: Array
    menu: Array  # by place: the options on offer
    stand_in: Array  # by place: the default utility if nothing matched, or else NaN
    values: Array  # by place, and three spare
    record: Array  # of each instance that was weighed

    @classmethod
    def empty(cls, seed: int | None) -> Self:
        noises = [Noise.seeded(np.random.SeedSequence(each)) for each in (seed, 0)]
        memory = Memory.empty(Instances.empty(0.5, 0, tickets=0), noises[0], 0.0, 0.0)
        arrays = zeros(0, ENTRY), zeros(7, np.int64), *room_for_menu(USUAL_MENU)
        matching = Matching.empty(0.0, [])
        return cls(memory, matching, False, noises[1], np.nan, *arrays, zeros(0, WEIGHED))


STATE = numba.typeof(State.empty(0))
# Without the compiler, a state stands for its own address.
unpack = packing.unpack if runs_compiled(()) else lambda state, kind: state


@inlined
def _next_decision(state: State) -> int:
    """Advance the clock if need be, since every occurrence must lie in a decision's past."""
    return max(state.counts[TIME], state.counts[LEARNED] + 1)


@kernel
def choose(address: int, way: int) -> int:
    """The place of the best option on the menu, or what `weigh` lacked."""
    return weigh(address, way) or decide(address)


@kernel
def decide(address: int) -> int:
    state = unpack(address, STATE)
    state.counts[TIME] = _next_decision(state)
    return best(state.memory.noise.rng, state.values[: state.counts[OFFERED]])


@kernel
def match(address: int, way: int) -> int:
    """Find a default utility for each option on the menu that no instance matches."""
    state = unpack(address, STATE)
    if not way & RESUME:
        state.counts[MARK] = state.counts[ENTRIES]
        for place in range(state.counts[OFFERED]):
            state.stand_in[place] = np.nan
    if state.counts[ROOM] < state.counts[OFFERED] + 2:
        return NO_ROOM
    for place in range(state.counts[OFFERED]):
        if first_member(state.matching, state.menu[place]) < 0:
            if np.isnan(state.stand_in[place]):
                state.stand_in[place] = state.default
            if np.isnan(state.stand_in[place]):
                return NO_MATCH - place
            if way & POPULATE:
                _enter(address, STORED, state.menu[place], state.stand_in[place], 0, NONE_HELD)
    return DONE


@kernel
def weigh(address: int, way: int) -> int:
    """Write the blended values of the menu's options, as they are at the next decision."""
    lack = match(address, way)
    if lack:
        return lack
    state = unpack(address, STATE)
    state.memory.clock[0], state.counts[RECORDED] = _next_decision(state) - 1, 0
    if len(state.matching.attributes) == 0:
        _weigh_exactly(state, way & RECORD)
    elif not _weigh_partially(state, way & RECORD):
        return NO_SIMILARITY
    for place in range(state.counts[OFFERED]):
        if not np.isnan(state.stand_in[place]):
            state.values[place] = state.stand_in[place]
    return DONE


@inlined
def _weigh_exactly(state: State, recording: int) -> None:
    memory, offered = state.memory, state.counts[OFFERED]
    for first in range(0, offered, 4):
        blend_four(memory, state.menu, first, offered - 1, state.values)
        for place in range(first, min(first + 4, offered) if recording else 0):
            count = gather(memory, None, state.menu[place], False)
            for rank in range(count):
                active = memory.scratch.four.activation[rank, place - first]
                memory.scratch.one.activation[rank] = active
            _record(state, place, count)


@inlined
def _weigh_partially(state: State, recording: int) -> bool:
    memory, matching, offered = state.memory, state.matching, state.counts[OFFERED]
    for place in range(offered):
        state.values[place] = np.nan
    for first in range(offered):
        if not np.isnan(state.values[first]):
            continue
        group = matching.members[state.menu[first]]["group"]
        count = gather(memory, matching, state.menu[first], False)
        if state.fixed_noise:
            copy_noise(memory.noise, state.earlier_noise)
        for place in range(first, offered if count else 0):
            if matching.members[state.menu[place]]["group"] == group:
                if not compare(memory, matching, state.menu[place], count):
                    return False
                if state.fixed_noise:
                    copy_noise(state.earlier_noise, memory.noise)
                state.values[place] = blend_one(memory, count, True)
                _record(state, place, count if recording else 0)
    return True


@inlined
def _record(state: State, place: int, count: int) -> None:
    row = state.memory.scratch.one
    for rank in range(count):
        weighed = state.record[state.counts[RECORDED] + rank]
        weighed["place"], weighed["option"] = place, row.option[rank]
        weighed["outcome"], weighed["base"] = row.outcome[rank], row.base[rank]
        weighed["mismatch"], weighed["activation"] = row.mismatch[rank], row.activation[rank]
    state.counts[RECORDED] += count


@kernel
def record_instances(address: int, options: Array, time: int) -> None:
    """Record some options' own instances, with their base activations at a time."""
    state = unpack(address, STATE)
    state.memory.clock[0], state.counts[RECORDED] = time - 1, 0
    for place in range(len(options)):
        _record(state, place, gather(state.memory, None, options[place], False))


@kernel
def unlisted(address: int, pairs: Array) -> int:
    """Write some pairs of values whose similarity is lacking, and mark them in the table."""
    state, count = unpack(address, STATE), 0
    matching, listing = state.matching, state.matching.scratch
    for option in state.menu[: state.counts[OFFERED]]:
        member = first_member(matching, option)
        while member >= 0:
            for a in range(len(matching.attributes)):
                x, y = int(matching.features[option, a]), int(matching.features[member, a])
                listed = matching.attributes[a]["form"] == LISTED
                if listed and count < len(pairs) and listing.table[listing.row[x], y] == UNLISTED:
                    listing.table[listing.row[x], y] = np.nan
                    pairs[count, 0], pairs[count, 1] = x, y
                    count += 1
            member = next_member(matching, member)
    return count


@kernel
def respond(address: int, option: int, outcome: float) -> None:
    _enter(address, STORED, option, outcome, unpack(address, STATE).counts[TIME], NONE_HELD)


@kernel
def rewrite(address: int, ticket: int, outcome: float) -> None:
    held = unpack(address, STATE).memory.store.held[ticket]
    option, time = held["option"], held["time"]
    _enter(address, WITHDRAWN, option, held["outcome"], time, NONE_HELD)
    _enter(address, HELD, option, outcome, time, NONE_HELD)
    held["outcome"] = outcome


@kernel
def settle_as_held(address: int, ticket: int) -> None:
    held = unpack(address, STATE).memory.store.held[ticket]
    _enter(address, SETTLED, held["option"], held["outcome"], held["time"], ticket)


@inlined
def _enter(address: int, kind: int, option: int, outcome: float, time: int, ticket: int) -> None:
    """Write an entry in the journal, and do to the memory what it says."""
    state = unpack(address, STATE)
    kept, entry = state.memory.store, state.journal[state.counts[ENTRIES]]
    entry["kind"], entry["option"], entry["outcome"], entry["time"] = kind, option, outcome, time
    state.counts[ENTRIES] += 1
    state.counts[ROOM] -= 1
    state.counts[LEARNED] = max(state.counts[LEARNED], time)
    join(state.matching, option)
    if kind == SETTLED:
        settle(kept, ticket, outcome)
    elif kind != HELD and kind != WITHDRAWN:
        remember(kept, option, outcome, time)
    elif ticket != NONE_HELD:
        hold(kept, ticket, option, outcome, time)


enter = kernel(_enter)


@kernel
def rebuild(address: int, entries: int, resetting: bool) -> None:
    """Build the memory again from the journal's first `entries` entries.

    When resetting, only the prepopulated ones count.
    """
    state = unpack(address, STATE)
    kept, matching, counts = state.memory.store, state.matching, state.counts
    for entry in state.journal[: counts[ENTRIES]]:
        member = matching.members[entry["option"]]
        member["next"] = matching.newest[member["group"]] = OUTSIDE
        kept.options[entry["option"]]["instance"] = END
        if resetting:
            kept.options[entry["option"]]["held"] = NONE_HELD
    kept.instance_count[0] = kept.trace_count[0] = 1
    counts[ENTRIES] = 0
    for entry in state.journal[:entries]:
        if not resetting or (entry["kind"] == STORED and entry["time"] <= 0):
            state.journal[counts[ENTRIES]] = entry
            counts[ENTRIES] += 1
            join(matching, entry["option"])
            if entry["kind"] != HELD and entry["kind"] != WITHDRAWN:
                remember(kept, entry["option"], entry["outcome"], entry["time"])
    if resetting:
        counts[TIME] = counts[LEARNED] = 0
