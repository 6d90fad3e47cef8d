"""Blending one option at a time, over a row of the instances that match it, exactly or partially.

`gather` lists a group's instances with their base activations. `compare` and `blend_one` then
serve any option of that group. A `matching` of None stands for exact matching.
"""

import numpy as np

from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import filled, greatest, load_half, maximum, store, total
from iblgrid._compiled.linking import shared
from iblgrid.models.ibl.decay import occurrence_strength, trace_strength
from iblgrid.models.ibl.equations import activation, base_activation, retrieval_weight
from iblgrid.models.ibl.instances import END, NONE_HELD, SINGLE
from iblgrid.models.ibl.matching import Matching, first_member, next_member, total_mismatch
from iblgrid.models.ibl.memory import Memory, tau
from iblgrid.models.ibl.noise import four_draws


@inlined
def gather(memory: Memory, matching: Matching | None, option: int, merging: bool) -> int:
    """List the instances that match an option. Returns how many there are.

    `merging` is for a store in which one option may have the same outcome in two instances.
    """
    row = memory.scratch.one
    if matching is None:
        count = _append_instances(memory, option, 0, merging)
    else:
        count, member = 0, first_member(matching, option)
        while member >= 0:
            count = _append_instances(memory, member, count, merging)
            member = next_member(matching, member)
    for spare in range(count, count + 3):
        row.base[spare], row.power[spare], row.outcome[spare] = 1, 1, 0
    for first in range(0, count, 4):
        base = load_half(row.power, first) * base_activation(load_half(row.base, first))
        store(row.base, first, base)
        store(row.mismatch, first, filled(base, 0.0))
    for spare in range(count, count + 3):
        row.base[spare] = -np.inf
    return count


@inlined
def _append_instances(memory: Memory, option: int, start: int, merging: bool) -> int:
    """Add one option's instances to the row from `start` on, and return its new length."""
    kept, row, now = memory.store, memory.scratch.one, memory.clock[0] + 1
    index, ticket = kept.options[option]["instance"], kept.options[option]["held"]
    count = start
    while index != END:
        instance = kept.instances[index]
        index, age = instance["next"], now - instance["latest"]
        if instance["trace"] == SINGLE and ticket == NONE_HELD and not merging:
            # The logarithm of age^-d needs no power.
            row.option[count], row.outcome[count] = option, instance["outcome"]
            row.base[count], row.power[count] = age, -kept.law.decay
            count += 1
        elif instance["count"] > 0:
            strength = trace_strength(kept.law, kept.traces, instance["trace"], age)
            first = start if merging else count
            count = _add(memory, first, count, option, instance["outcome"], strength)
    while ticket != NONE_HELD:
        held = kept.held[ticket]
        strength = occurrence_strength(kept.law, now - held["time"])
        count, ticket = _add(memory, start, count, option, held["outcome"], strength), held["next"]
    return count


@inlined
def _add(
    memory: Memory, first: int, count: int, option: int, outcome: float, strength: float
) -> int:
    """Strengthen the candidate from `first` on that has this outcome, or else append one."""
    row = memory.scratch.one
    for place in range(first, count):
        if row.outcome[place] == outcome:
            row.base[place] += strength
            return count
    row.option[count], row.outcome[count] = option, outcome
    row.base[count], row.power[count] = strength, 1
    return count + 1


@inlined
def compare(memory: Memory, matching: Matching | None, option: int, count: int) -> bool:
    """Find each candidate's mismatch with an option. Returns whether all are known."""
    if matching is None:
        return True
    row, other, lost, sum_lost = memory.scratch.one, -1, 0.0, 0.0
    for place in range(count):
        if row.option[place] != other:
            other = row.option[place]
            lost = total_mismatch(matching, option, other)
            sum_lost += lost
        row.mismatch[place] = lost
    return not np.isnan(sum_lost)


@shared
def recall_one(memory: Memory, matching: Matching | None, option: int, merging: bool) -> int:
    """`gather` and `compare`, where no similarity comes from a table."""
    count = gather(memory, matching, option, merging)
    compare(memory, matching, option, count)
    return count


@inlined
def activate_one(memory: Memory, count: int, noisy: bool) -> float:
    """Find the candidates' activations. Returns the highest."""
    row = memory.scratch.one
    zero = filled(load_half(row.base, 0), 0.0)
    highest = zero - np.inf
    for first in range(0, count, 4):
        base = load_half(row.base, first) + load_half(row.mismatch, first)
        active = activation(base, memory.sigma, four_draws(memory.noise) if noisy else zero)
        highest = maximum(highest, active)
        store(row.activation, first, active)
    return greatest(highest)


@shared
def blend_one(memory: Memory, count: int, noisy: bool) -> float:
    """The blended value of the candidates, of which there must be at least one."""
    row, highest = memory.scratch.one, activate_one(memory, count, noisy)
    origin = row.outcome[0]  # counted from here, equal outcomes blend to themselves exactly
    weights = filled(load_half(row.base, 0), 0.0)
    weighted = filled(weights, 0.0)
    for first in range(0, count, 4):
        weight = retrieval_weight(load_half(row.activation, first), highest, tau(memory))
        weights += weight
        weighted += weight * (load_half(row.outcome, first) - origin)
    return origin + total(weighted) / total(weights)
