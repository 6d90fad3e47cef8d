"""The steps that await credit. Simulated agents and traced people both learn through this."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, zeros
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.linking import shared
from iblgrid.models.ibl.credit import CreditRule, assign_credit
from iblgrid.models.ibl.instances import drop, hold, settle
from iblgrid.models.ibl.memory import Memory
from iblgrid.worlds.percept import SCORED


class Trail(NamedTuple):
    """The steps since the last reward, whose outcomes credit may still rewrite.

    The memory holds step n under the ticket n + 1. A frozen agent's trail makes nothing permanent:
    it holds a whole episode's steps, and then drops them.
    """

    rule: CreditRule
    outcomes: Array
    events: Array
    credited: Array
    length: Array
    frozen: bool

    @classmethod
    def empty(cls, rule: CreditRule, steps: int, frozen: bool = False) -> Self:
        outcomes, events, credited = zeros(steps), zeros(steps, np.int32), zeros(steps)
        return cls(rule, outcomes, events, credited, zeros(1, np.int64), frozen)

    def is_sound(self) -> bool:
        return self.length[0] == 0  # between episodes


@inlined
def take_step(memory: Memory, trail: Trail, option: int, outcome: float, event: int) -> None:
    """Store a step at once with its own outcome, and give credit if it scored."""
    step = trail.length[0]
    trail.outcomes[step], trail.events[step] = outcome, event
    trail.length[0] += 1
    memory.clock[0] += 1
    hold(memory.store, step + 1, option, outcome, memory.clock[0])
    if event == SCORED and trail.frozen:
        _credit_in_place(memory, trail)
    elif event == SCORED:
        give_credit(memory, trail)


@shared
def give_credit(memory: Memory, trail: Trail) -> None:
    """End the trail: settle its steps with their credit, or drop them all if it is frozen."""
    steps = trail.length[0]
    if trail.frozen:
        for step in range(steps - 1, -1, -1):
            drop(memory.store, step + 1)
    else:
        assign_credit(trail.rule, trail.outcomes[:steps], trail.events, trail.credited)
        for step in range(steps - 1, -1, -1):
            settle(memory.store, step + 1, trail.credited[step])
    trail.length[0] = 0


@inlined
def _credit_in_place(memory: Memory, trail: Trail) -> None:
    """Rewrite the held steps since the last one that scored."""
    end = trail.length[0]
    first = end - 1
    while first > 0 and trail.events[first - 1] != SCORED:
        first -= 1
    assign_credit(trail.rule, trail.outcomes[first:end], trail.events[first:], trail.credited)
    for step in range(first, end):
        memory.store.held[step + 1]["outcome"] = trail.credited[step - first]
