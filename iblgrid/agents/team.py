"""A team hands each call of the episode loop to the seat of the agent that it names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from iblgrid.agents.base import Seat
from iblgrid.compiled.arrays import Array
from iblgrid.compiled.jit import compiled_methods, kernel
from iblgrid.compiled.packing import ROW_WORDS, pack, unpack
from iblgrid.worlds.base import World


class PythonTeam:
    """Any seats at all, called one by one from Python."""

    def __init__(self, seats: Sequence[Seat]) -> None:
        self.seats = seats

    def act(self, world: World, agent: int) -> int:
        return self.seats[agent].act(world, agent)

    def learn(self, world: World, agent: int) -> None:
        self.seats[agent].learn(world, agent)

    def end_episode(self, world: World, agent: int) -> None:
        self.seats[agent].end_episode(world, agent)


@compiled_methods
class CompiledTeam(NamedTuple):
    """The seats of one kind, and a team of the other kinds.

    Its type says which kinds play but not how many or where, so one compilation serves them all.
    """

    packed: Array  # a row for each agent
    example: Any  # a seat of this kind, which tells numba how to read the rows
    seated: Array  # by agent: whether it is of this kind
    others: Any  # a CompiledTeam, or Nobody

    @kernel
    def act(self, world: World, agent: int) -> int:
        if self.seated[agent]:
            return unpack(self.packed[agent], self.example).act(world, agent)
        return self.others.act(world, agent)

    @kernel
    def learn(self, world: World, agent: int) -> None:
        if self.seated[agent]:
            unpack(self.packed[agent], self.example).learn(world, agent)
        else:
            self.others.learn(world, agent)

    @kernel
    def end_episode(self, world: World, agent: int) -> None:
        if self.seated[agent]:
            unpack(self.packed[agent], self.example).end_episode(world, agent)
        else:
            self.others.end_episode(world, agent)


@compiled_methods
class Nobody(NamedTuple):
    """The end of a chain of kinds, which no call reaches."""

    unused: int = 0

    @kernel
    def act(self, world: World, agent: int) -> int:
        return 0

    @kernel
    def learn(self, world: World, agent: int) -> None:
        pass

    @kernel
    def end_episode(self, world: World, agent: int) -> None:
        pass


def is_compiled(seats: Sequence[Seat]) -> bool:
    return all(isinstance(seat, tuple) for seat in seats)


def compiled_team(seats: Sequence[Seat]) -> CompiledTeam:
    """The team of these seats. It borrows their arrays, so it must not outlive them."""
    packed = np.empty((len(seats), ROW_WORDS), np.int64)
    kinds = [pack(row, seat) for row, seat in zip(packed, seats, strict=True)]
    team: Any = Nobody()
    for kind in sorted(set(kinds)):
        team = CompiledTeam(packed, seats[kinds.index(kind)], np.array(kinds) == kind, team)
    return team
