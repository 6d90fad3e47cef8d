"""An IBL memory, and its quickest way to blend: four exactly matched options, one in each lane.

`equations` has the theory. `candidates` blends one option at a time, however it is matched.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, mapped, within
from iblgrid._compiled.jit import inlined
from iblgrid._compiled.lanes import Lanes, filled, if_above, load_half, maximum, store
from iblgrid._compiled.linking import shared
from iblgrid.errors import RunFailed
from iblgrid.models.ibl.decay import HORIZON, occurrence_strength, power_law, trace_strength
from iblgrid.models.ibl.equations import activation, base_activation, retrieval_weight
from iblgrid.models.ibl.instances import DEFAULT, END, NONE_HELD, SINGLE, Instances
from iblgrid.models.ibl.noise import Noise, four_draws

COLDEST = 1e-200  # stands for a temperature of 0, at which the most active instance wins
SQRT2 = math.sqrt(2)


class Recalled(NamedTuple):
    """Four options' instances, at [rank, lane]. A lane's spare ranks have no strength."""

    strength: Array
    outcome: Array
    activation: Array


class Candidates(NamedTuple):
    """The instances that match one option, in a row that is padded to whole lanes."""

    option: Array  # the one that each is an instance of
    outcome: Array
    base: Array
    power: Array  # of what `base` holds at first, to give a strength
    mismatch: Array
    activation: Array


class Scratch(NamedTuple):
    four: Recalled
    one: Candidates

    @classmethod
    def blank(cls, ranks: int) -> Self:
        """With room for so many instances of an option."""
        option, *others = mapped((len(Candidates._fields), ranks))
        four = Recalled(*mapped((len(Recalled._fields), ranks, 4)))
        return cls(four, Candidates(option.view(np.int64), *others))


class Memory(NamedTuple):
    store: Instances
    noise: Noise
    sigma: float
    temperature: float  # or 0, if it follows the noise
    clock: Array  # the time of the latest occurrence; a decision comes one tick later
    scratch: Scratch

    @classmethod
    def empty(cls, store: Instances, noise: Noise, sigma: float, temperature: float) -> Self:
        return cls(store, noise, sigma, temperature, np.zeros(1, np.int64), Scratch.blank(0))

    def with_room(self, options: int, new_options: int, occurrences: int, ticks: int = 0) -> Self:
        """This memory, with its arrays enlarged if need be, since compiled code cannot grow them.

        It has `options` options now, and must hold `new_options` more and `occurrences` more
        occurrences. The clock may advance once per occurrence, and by a further `ticks`.
        """
        oldest = self.clock[0] + occurrences + ticks
        if oldest >= HORIZON:
            raise RunFailed(f"an IBL memory's limit is {HORIZON - 1:,} ticks")
        law = power_law(self.store.law.decay, oldest + 1)
        store = self.store.with_room(options, new_options, occurrences)._replace(law=law)
        ranks = store.instance_count[0] + len(store.held) + occurrences + 4
        scratch = self.scratch if ranks <= len(self.scratch.one.base) else Scratch.blank(2 * ranks)
        return self._replace(store=store, scratch=scratch)

    def is_sound(self) -> bool:
        times = self.store.instances["latest"][: self.store.instance_count[0]]
        return within(self.clock, HORIZON) and within(times, self.clock[0] + 1)


@inlined
def tau(memory: Memory) -> float:
    """The temperature of retrieval."""
    return max(memory.temperature if memory.temperature > 0 else memory.sigma * SQRT2, COLDEST)


@inlined
def activate(memory: Memory, ranks: int) -> Lanes:
    """Turn the recalled strengths into activations. Returns each option's highest."""
    recalled = memory.scratch.four
    zero = filled(load_half(recalled.strength, (0, 0)), 0.0)
    highest = zero - np.inf
    for rank in range(ranks):
        draw = four_draws(memory.noise)
        strength = load_half(recalled.strength, (rank, 0))
        active = activation(base_activation(strength), memory.sigma, draw)
        active = if_above(strength, 0.0, active, -np.inf)
        highest = maximum(highest, active)
        store(recalled.activation, (rank, 0), active)
        store(recalled.strength, (rank, 0), zero)
    return highest


@inlined
def blend(memory: Memory, ranks: int) -> Lanes:
    """The blended values of the options that have just been recalled."""
    recalled, highest = memory.scratch.four, activate(memory, ranks)
    weights, weighted_outcomes = filled(highest, 0.0), filled(highest, 0.0)
    for rank in range(ranks):
        weight = retrieval_weight(load_half(recalled.activation, (rank, 0)), highest, tau(memory))
        weights += weight
        weighted_outcomes += weight * load_half(recalled.outcome, (rank, 0))
    return weighted_outcomes / weights


@inlined
def recall(memory: Memory, option: int, lane: int, default_strength: float) -> int:
    """Put the outcomes and strengths of an option's instances in a lane. Returns how many."""
    kept, recalled, now = memory.store, memory.scratch.four, memory.clock[0] + 1
    count, index = 0, kept.options[option]["instance"]
    while index != END:
        instance = kept.instances[index]
        recalled.outcome[count, lane] = instance["outcome"]
        recalled.strength[count, lane] = (
            default_strength
            if index == DEFAULT
            else trace_strength(kept.law, kept.traces, instance["trace"], now - instance["latest"])
        )
        count, index = count + 1, instance["next"]
    ticket = kept.options[option]["held"]
    while ticket != NONE_HELD:
        held = kept.held[ticket]
        rank = 0
        while rank < count and recalled.outcome[rank, lane] != held["outcome"]:
            rank += 1
        recalled.outcome[rank, lane] = held["outcome"]
        recalled.strength[rank, lane] += occurrence_strength(kept.law, now - held["time"])
        count, ticket = max(count, rank + 1), held["next"]
    return count


@shared
def blend_four(memory: Memory, options: Array, first: int, last: int, values: Array) -> None:
    """Write the blended values of four options, from place `first` on.

    The option at place `last` fills any spare lanes.
    """
    kept = memory.store
    default_strength = trace_strength(kept.law, kept.traces, SINGLE, memory.clock[0] + 1)
    ranks = 0
    for lane in range(4):
        ranks = max(ranks, recall(memory, options[min(first + lane, last)], lane, default_strength))
    store(values, first, blend(memory, ranks))
