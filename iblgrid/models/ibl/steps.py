"""The steps of a compiled IBL agent's decision, and of its learning.

Partial matching and temporal-difference credit are None unless they are in use. A function that
takes one of them as an argument is then compiled without it.
"""

from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.jit import inlined
from iblgrid.models.ibl.candidates import blend_one, recall_one
from iblgrid.models.ibl.equations import temporal_difference
from iblgrid.models.ibl.generalising import Generaliser, describe, enrol
from iblgrid.models.ibl.instances import DEFAULT, remember
from iblgrid.models.ibl.matching import leave
from iblgrid.models.ibl.memory import blend_four
from iblgrid.models.ibl.temporal import TemporalDifference, store_alone, store_over
from iblgrid.models.ibl.trail import give_credit, take_step
from iblgrid.models.situations import forget_since, identify, take_key
from iblgrid.worlds.percept import Percept

type Seat = Any  # a CompiledIBL, whose module imports this one

# What a frozen seat had as its episode began: places in `Working.marks`.
IS_MARKED, CLOCK, INSTANCES, TRACES, SITUATIONS, CONTEXTS = MARKS = range(6)


@inlined
def face(seat: Seat, percept: Percept) -> None:
    """Begin a decision."""
    marks, kept = seat.scratch.marks, seat.memory.store
    if seat.trail.frozen and not marks[IS_MARKED]:
        marks[IS_MARKED], marks[CLOCK] = True, seat.memory.clock[0]
        marks[INSTANCES], marks[TRACES] = kept.instance_count[0], kept.trace_count[0]
        marks[SITUATIONS], marks[CONTEXTS] = seat.situations.met[0], contexts_met(seat.general)
    locate(seat, seat.general, percept, seat.scratch.facing)


@inlined
def locate(seat: Seat, general: Generaliser | None, percept: Percept, options: Array) -> None:
    """Write each action's option. In a fit, one that is on offer stands in for any that is not."""
    if seat.options:
        for action in range(seat.actions):
            if percept.offered[action]:
                options[0] = percept.option[action]
                if general is not None:
                    enrol(general.matching, seat.memory.store, options[0])
        for action in range(seat.actions - 1, -1, -1):
            options[action] = percept.option[action] if percept.offered[action] else options[0]
        return
    take_key(seat.situations, percept.key)
    met = seat.situations.met[0]
    number = identify(seat.situations)
    for action in range(seat.actions):
        options[action] = number * seat.actions + action
    if general is not None:  # noqa: SIM102  (numba drops only a plain test for None)
        if number == met:
            describe(general, seat.memory.store, percept.key, percept.agent, number, seat.actions)


@inlined
def contexts_met(general: Generaliser | None) -> int:
    if general is None:
        return 0
    return general.contexts.met[0]


@inlined
def drop_situations(seat: Seat, general: Generaliser | None, met: int, contexts: int) -> None:
    """Drop the situations beyond the first `met`, whose options have nothing stored."""
    if general is not None:
        for option in range(seat.situations.met[0] * seat.actions - 1, met * seat.actions - 1, -1):
            leave(general.matching, option)
            seat.memory.store.options[option]["instance"] = DEFAULT
        forget_since(general.contexts, contexts)
    forget_since(seat.situations, met)


@inlined
def forget_members(general: Generaliser | None, options: int) -> None:
    """Take all of a fit's options out of their groups."""
    if general is not None:
        for option in range(options):
            leave(general.matching, option)
        for group in range(len(general.matching.newest)):
            general.matching.newest[group] = 0


@inlined
def recall_option(
    seat: Seat,
    general: Generaliser | None,
    temporal: TemporalDifference | None,
    option: int,
) -> int:
    if general is None:
        return recall_one(seat.memory, None, option, temporal is not None)
    return recall_one(seat.memory, general.matching, option, temporal is not None)


@inlined
def _blend(seat: Seat, option: int) -> float:
    return blend_one(seat.memory, recall_option(seat, seat.general, seat.temporal, option), True)


@inlined
def weigh(seat: Seat, general: Generaliser | None, temporal: TemporalDifference | None) -> None:
    options = seat.scratch.facing
    if general is None:  # noqa: SIM102
        if temporal is None:
            for first in range(0, seat.actions, 4):
                blend_four(seat.memory, options, first, seat.actions - 1, seat.values)
            return
    for action in range(seat.actions):
        seat.values[action] = _blend(seat, options[action])


@inlined
def take_in(seat: Seat, temporal: TemporalDifference | None, percept: Percept) -> None:
    memory, options, now = seat.memory, seat.scratch.facing, seat.memory.clock[0] + 1
    if temporal is None:
        if not np.isnan(percept.outcome):
            take_step(memory, seat.trail, options[percept.action], percept.outcome, percept.event)
    elif not np.isnan(percept.outcome):
        _take_temporal_step(seat, temporal, percept)
    for action in range(0 if seat.trail.frozen else seat.actions):
        forgone = percept.forgone[action]
        if not np.isnan(forgone) and action != percept.action:
            if temporal is None:
                remember(memory.store, options[action], forgone, now)
            else:  # nobody knows what would have followed it
                blend = _blend(seat, options[action])
                learned = temporal_difference(blend, forgone, 0.0, temporal.rate, temporal.discount)
                store_over(memory.store, options[action], learned, now, False)
    memory.clock[0] = now


@inlined
def _take_temporal_step(seat: Seat, temporal: TemporalDifference, percept: Percept) -> None:
    kept, trail, now = seat.memory.store, seat.trail, seat.memory.clock[0] + 1
    option = seat.scratch.facing[percept.action]
    if trail.frozen:  # nothing is held, so that list can say how to undo each step
        trail.length[0] += 1
        undo = kept.held[trail.length[0]]
        undo["option"], undo["next"] = option, kept.options[option]["instance"]
    if percept.collided and not trail.rule.includes_collisions:
        store_alone(kept, option, percept.outcome, now, trail.frozen)
        return
    blend, ahead = _blend(seat, option), 0.0
    if not percept.finished:
        ahead = -np.inf
        locate(seat, seat.general, percept, seat.scratch.other)
        for action in range(seat.actions):
            if percept.offered[action]:
                ahead = max(ahead, _blend(seat, seat.scratch.other[action]))
        ahead = 0.0 if ahead == -np.inf else ahead
    learned = temporal_difference(blend, percept.outcome, ahead, temporal.rate, temporal.discount)
    store_over(kept, option, learned, now, trail.frozen)


@inlined
def end_trail(seat: Seat, temporal: TemporalDifference | None) -> None:
    if temporal is None:
        give_credit(seat.memory, seat.trail)
    else:
        kept = seat.memory.store
        for step in range(seat.trail.length[0], 0, -1):
            kept.options[kept.held[step]["option"]]["instance"] = kept.held[step]["next"]
        seat.trail.length[0] = 0
