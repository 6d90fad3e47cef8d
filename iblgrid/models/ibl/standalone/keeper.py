"""The compiled state of one `IBLAgent`, kept in step with its options and large enough."""

from array import array
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array, with_room, zeros
from iblgrid._compiled.calls import runs_compiled
from iblgrid._compiled.packing import Packed
from iblgrid.models.ibl.decay import HORIZON
from iblgrid.models.ibl.instances import END, NONE_HELD, Instances
from iblgrid.models.ibl.matching import LISTED, UNLISTED, Listing, Matching
from iblgrid.models.ibl.standalone import calls
from iblgrid.models.ibl.standalone.attributes import Key, Similarity
from iblgrid.models.ibl.standalone.calls import ENTRIES, MARK, OFFERED, RECORDED, ROOM, TIME, State
from iblgrid.models.ibl.standalone.chronicle import Chronicle
from iblgrid.models.ibl.standalone.faults import BadCall

SPARE = 4096  # entries between enlargements, and options whose numbers outlast a reset
TABLE = 2**22  # similarities kept at most, unless one decision needs more
MENUS = 4096  # lists of options whose numbers are kept at hand


class Menu(NamedTuple):
    keys: tuple[Key, ...]
    numbers: tuple[int, ...]
    words: Any  # those numbers, ready to be copied


NO_MENU = Menu((), (), None)


class Keeper:
    def __init__(self, seed: Any, has_attributes: bool) -> None:
        self.state, self.has_attributes = State.empty(seed), has_attributes
        self.numbers: dict[Key, int] = {}
        self.keys: list[Key] = []  # by number
        self.menus: dict[tuple[Key, ...], Menu] = {}
        self.on_offer = NO_MENU
        self.partial: list[Similarity] = []
        self.groups: dict[Hashable, int] = {}
        self.values: list[tuple[Similarity, Any]] = []  # by number in the table of similarities
        self.rows = 1  # of that table, in use
        self.earliest = self.tickets = 0
        self.free: list[int] = []
        self.released: list[int] = []  # tickets whose responses nobody can update any more
        self._chronicle = Chronicle()
        self.counts: Any = self.state.counts.data  # Python reads a view faster than an array
        self._enlarge()  # packing is slow, so it waits for the `change` that sets the parameters

    def change(self, **fields: Any) -> None:
        self.state = self.state._replace(**fields)
        self._packed = Packed(self.state) if runs_compiled(self.state) else None
        self.address: Any = self._packed.address if self._packed else self.state
        self._menu: Any = self.state.menu.view(np.longlong).data

    def __getstate__(self) -> dict[str, Any]:
        # An address would point into the original's arrays, so a copy packs its own.
        views = "_packed", "address", "counts", "_menu"
        return {name: value for name, value in vars(self).items() if name not in views}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.counts = self.state.counts.data
        self.change()

    def make_room(self, entries: int = 0, ticks: int = 0) -> None:
        """Enlarge the arrays for this many more journal entries and ticks, with some to spare."""
        self._enlarge(entries, ticks)
        self.change()

    def _enlarge(self, entries: int = 0, ticks: int = 0) -> None:
        state, more, options = self.state, entries + SPARE, len(self.keys)
        store, time = state.memory.store, self.counts[TIME]
        store = store._replace(held=with_room(store.held, self.tickets + 1, more))
        if time + more + ticks + 1 - self.earliest >= HORIZON:
            raise BadCall(f"an IBL memory cannot span more than {HORIZON - 2 * SPARE:,} ticks")
        state.memory.clock[0] = time
        memory = state.memory._replace(store=store)
        self.state = state._replace(
            memory=memory.with_room(options, SPARE, more, ticks + 1 - self.earliest),
            matching=state.matching.with_room(options, SPARE),
            journal=with_room(state.journal, self.counts[ENTRIES], more),
        )
        self.counts[ROOM] = more

    def keep_room(self) -> None:
        """Make sure of room for two entries, and for a response, which does not check for room."""
        if self.counts[ROOM] < 3:
            self.make_room()

    def enter(self, kind: int, option: int, outcome: float, time: int, ticket: int = 0) -> None:
        if time < self.earliest:
            self.make_room(ticks=self.earliest - time)
            self.earliest = time
        self.keep_room()
        calls.enter(self.address, kind, option, outcome, time, ticket)

    def move_on(self, time: int) -> None:
        if self.counts[ROOM] - (ticks := time - self.counts[TIME]) < 3:
            self.make_room(ticks=ticks)
        else:
            self.counts[ROOM] -= ticks
        self.counts[TIME] = time

    def ticket(self) -> int:
        self.tickets += not self.free
        return self.free.pop() if self.free else self.tickets

    def settle_released(self) -> None:
        while self.released:
            self.free.append(ticket := self.released.pop())
            self.keep_room()
            calls.settle_as_held(self.address, ticket)

    def rebuild(self, entries: int | None = None) -> None:
        if entries is not None:
            self._chronicle = Chronicle()
        calls.rebuild(self.address, self.counts[ENTRIES] if entries is None else entries, False)

    def reset(self, prepopulated: bool) -> None:
        calls.rebuild(self.address, self.counts[ENTRIES] if prepopulated else 0, True)
        self.tickets, self.free, self.released, self._chronicle = 0, [], [], Chronicle()
        self.counts[ROOM] = max(self.counts[ROOM], SPARE - self.counts[ENTRIES])
        if len(self.keys) > SPARE:  # let go of the options that have no instance
            journal = self.state.journal[: self.counts[ENTRIES]]
            kept, journal["option"] = np.unique(journal["option"], return_inverse=True)
            self.keys = [self.keys[number] for number in kept]
            self.numbers = {key: number for number, key in enumerate(self.keys)}
            self.menus.clear()
            self.regroup(self.partial, self.state.matching.penalty)

    def set_decay(self, decay: float) -> None:
        memory = self.state.memory
        if decay != memory.store.law.decay:
            fresh = Instances.empty(decay, 0, tickets=0)
            traces = with_room(fresh.traces, 1, memory.store.trace_count[0])
            store = memory.store._replace(law=fresh.law, traces=traces)
            self.state = self.state._replace(memory=memory._replace(store=store))
            self.make_room()
            self.rebuild()

    def chronicle(self) -> Chronicle:
        self._chronicle.catch_up(self.state.journal[: self.counts[ENTRIES]])
        return self._chronicle

    def parts(self, key: Key) -> tuple[Any, ...]:
        return key if self.has_attributes else (key,)

    def number(self, key: Key) -> int:
        if (number := self.numbers.get(key)) is None:
            number, state = len(self.keys), self.state
            if number >= min(len(state.memory.store.options), len(state.matching.members)):
                self.make_room()
            self.numbers[key] = number
            self.keys.append(key)
            self.state.memory.store.options[number] = (END, NONE_HELD)
            if not self._describe(number):
                self.regroup(self.partial, self.state.matching.penalty)
        return number

    def _describe(self, number: int) -> bool:
        """Write an option's group and features, unless they all have to be written anew."""
        matching, group = self.state.matching, number
        if self.partial:
            exact = list(self.parts(self.keys[number]))
            features = [each.feature(exact[each.place], self.values) for each in self.partial]
            if None in features:
                return False
            for each in self.partial:
                exact[each.place] = None
            group = self.groups.setdefault(tuple(exact), len(self.groups))
            matching.features[number] = features
            if len(self.values) > len(matching.scratch.row):
                self._new_table()
        self.state.matching.members[number] = (group, 0)
        return True

    def regroup(self, partial: list[Similarity], penalty: float) -> None:
        """Match these attributes partially from now on, and the others exactly."""
        self.partial, self.groups, self.values = partial, {}, []
        for each in partial:
            each.numbers = {}
        matching = Matching.empty(penalty, [each.row() for each in partial])
        self.change(matching=matching.with_room(0, len(self.keys) + SPARE))
        if all(map(self._describe, range(len(self.keys)))):
            self.rebuild()
        else:
            self.regroup(partial, penalty)

    def _new_table(self, needed: int = 0) -> None:
        """Start an empty table of similarities, whose size is at most linear in the values met."""
        width = max(2 * len(self.values), 64)
        rows = 1 + max(needed, min(width, TABLE // width))
        listing = Listing(zeros(width, np.int64), zeros((rows, width)))
        self.change(matching=self.state.matching._replace(scratch=listing))
        self.rows = 1

    def _list_similarities(self) -> None:
        """Ask the user's functions for what the menu needs and the table lacks."""
        matching, menu = self.state.matching, self.state.menu[: self.counts[OFFERED]]
        needed = np.unique(matching.features[menu][:, matching.attributes["form"] == LISTED])
        needed = needed.astype(np.int64)
        if self.rows + np.sum(matching.scratch.row[needed] == 0) > len(matching.scratch.table):
            self._new_table(len(needed))
        (row, table), pairs = self.state.matching.scratch, np.empty((SPARE, 2), np.int64)
        new = needed[row[needed] == 0]
        row[new] = np.arange(self.rows, self.rows + len(new))
        self.rows += len(new)
        while count := calls.unlisted(self.address, pairs):
            (xs, ys), values = pairs[:count].T, self.values
            table[row[xs], ys] = UNLISTED
            table[row[xs], ys] = [
                1 + values[x][0].between(values[y][1], values[x][1])
                for x, y in pairs[:count].tolist()
            ]

    def menu_of(self, keys: tuple[Key, ...]) -> Menu | None:
        """A new menu of options that have numbers, unless there are none or some are the same."""
        numbers = tuple(map(self.numbers.__getitem__, keys))
        if not 0 < len(set(numbers)) == len(numbers):
            return None
        if len(self.menus) >= MENUS:
            self.menus.clear()
        menu = self.menus[keys] = tuple.__new__(Menu, (keys, numbers, array("q", numbers)))
        return menu

    def offer(self, menu: Menu) -> None:
        if (count := len(menu.numbers)) > len(self._menu):
            numbers, stand_in, values = calls.room_for_menu(2 * count + 8)
            self.change(menu=numbers, stand_in=stand_in, values=values)
        self._menu[:count], self.counts[OFFERED], self.on_offer = menu.words, count, menu

    def carry_on(
        self, call: Callable[[int, int], int], way: int, lack: int, default: Callable[[int], float]
    ) -> int:
        """Supply what a kernel lacked and call it again, until it succeeds.

        If that fails, the memory is put back as it was before the decision.
        """
        try:
            while lack < 0:
                if lack == calls.NO_ROOM:
                    self.make_room(2 * self.counts[OFFERED])
                elif lack == calls.NO_SIMILARITY:
                    self._list_similarities()
                else:
                    self.state.stand_in[calls.NO_MATCH - lack] = default(calls.NO_MATCH - lack)
                lack = call(self.address, way | calls.RESUME)
        except BaseException:
            self.rebuild(self.counts[MARK])
            raise
        return lack

    def make_room_to_record(self, times: int) -> None:
        """Enlarge the record, so that it can list each instance `times` times."""
        instances = self.state.memory.store.instance_count[0] + self.tickets + self.counts[OFFERED]
        if times * instances > len(self.state.record):
            self.change(record=with_room(self.state.record, 0, times * instances + SPARE))

    def recorded(self) -> Array:
        return self.state.record[: self.counts[RECORDED]].copy()

    def instances_of(self, options: Sequence[int], time: int) -> Array:
        """Some options' own instances, with their base activations at a time."""
        self.make_room_to_record(1)
        calls.record_instances(self.address, np.array(options, np.int64), time)
        return self.recorded()
