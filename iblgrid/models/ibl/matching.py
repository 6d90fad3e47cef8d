"""Partial matching: which options' instances match an option, and how badly.

Options that agree in every attribute that must match exactly form a *group*, so a decision
visits only the instances of one group. Each other attribute is a number, the option's *feature*.
"""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing, with_room, within, zeros
from iblgrid._compiled.jit import inlined
from iblgrid.models.ibl.equations import mismatch

# How two features give a similarity:
DISTANCE = 0  # 1 - |difference|, and at least 0
RATIO = 1  # the lesser over the greater
LISTED = 2  # they are the numbers of two values, whose similarity is in a table

ATTRIBUTE = np.dtype([("weight", np.float64), ("form", np.int32), ("squared", np.int32)])
MEMBER = np.dtype([("group", np.int32), ("next", np.int32)])
OUTSIDE, LAST = 0, -1  # so a link to an option is its number plus one
UNLISTED = 0  # so the table holds similarities plus one


class Listing(NamedTuple):
    """The similarities that a user's functions have given so far."""

    row: Array  # by value: its row of the table. Row 0 lists nothing.
    table: Array  # at [row, value]


class Matching(NamedTuple):
    penalty: float
    attributes: Array
    features: Growing  # at [option, attribute]
    members: Growing  # by option
    newest: Growing  # by group: a link to the member that joined last
    scratch: Listing

    @classmethod
    def empty(cls, penalty: float, attributes: list[tuple[float, int, bool]]) -> Self:
        """Each attribute is a weight, a form, and whether the similarity is squared."""
        table = np.array(attributes, ATTRIBUTE)
        table.flags.writeable = False
        features, listing = zeros((0, len(table))), Listing(zeros(0, np.int64), zeros((1, 0)))
        return cls(penalty, table, features, zeros(0, MEMBER), zeros(0, np.int32), listing)

    def with_room(self, options: int, more: int) -> Self:
        """Enlarged for `more` options beyond the `options` in use, even if each starts a group."""
        return self._replace(
            features=with_room(self.features, options, more),
            members=with_room(self.members, options, more),
            newest=with_room(self.newest, options, more),
        )

    def cut_to(self, options: int) -> Self:
        """For the `options` in use, with no room to spare."""
        return self._replace(
            features=self.features[:options],
            members=self.members[:options],
            newest=self.newest[:options],
        )

    def is_sound(self) -> bool:
        """Every link is to an older option."""
        count = len(self.members)
        return (
            len(self.features) == count == len(self.newest)
            and within(self.members["group"], count)
            and within(self.newest, count + 1)
            and within(self.members["next"] + 1, np.arange(count) + 2)
        )


@inlined
def join(matching: Matching, option: int) -> None:
    """Let an option's instances be found by the others of its group."""
    member = matching.members[option]
    if member["next"] == OUTSIDE:
        newest = matching.newest[member["group"]]
        member["next"] = LAST if newest == OUTSIDE else newest
        matching.newest[member["group"]] = option + 1


@inlined
def leave(matching: Matching, option: int) -> None:
    """Undo `join`. Unless the whole group is leaving, the newest member must go first."""
    member = matching.members[option]
    if member["next"] != OUTSIDE:
        matching.newest[member["group"]] = max(member["next"], OUTSIDE)
        member["next"] = OUTSIDE


@inlined
def first_member(matching: Matching, option: int) -> int:
    """The newest member of an option's group, or a negative number if it has none."""
    return matching.newest[matching.members[option]["group"]] - 1


@inlined
def next_member(matching: Matching, member: int) -> int:
    return matching.members[member]["next"] - 1


@inlined
def total_mismatch(matching: Matching, option: int, other: int) -> float:
    """The mismatch term of an instance of `other`, when it is retrieved for `option`.

    It is NaN if a similarity that it needs is not in the table yet.
    """
    lost = 0.0
    for place in range(len(matching.attributes)):
        attribute = matching.attributes[place]
        x, y = matching.features[option, place], matching.features[other, place]
        if attribute["form"] == DISTANCE:
            similarity = max(1 - abs(x - y), 0.0)
        elif attribute["form"] == RATIO:
            similarity = min(x, y) / max(x, y)
        else:
            listed = matching.scratch.table[matching.scratch.row[int(x)], int(y)]
            similarity = np.nan if listed == UNLISTED else listed - 1
        if attribute["squared"]:
            similarity *= similarity
        lost += mismatch(similarity, attribute["weight"], matching.penalty)
    return lost
