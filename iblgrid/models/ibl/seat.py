"""The compiled IBL agent."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array, within, zeros
from iblgrid._compiled.jit import compiled_methods, kernel
from iblgrid._compiled.lanes import FLOAT64_LANES
from iblgrid._compiled.random import below, best, reseed, uniform
from iblgrid.models.ibl.candidates import blend_one
from iblgrid.models.ibl.chances import softmax_chances, winning_chances
from iblgrid.models.ibl.draws import ROWS, Blends, Draws, blend_each_draw
from iblgrid.models.ibl.explain import explain
from iblgrid.models.ibl.generalising import Generaliser, describe
from iblgrid.models.ibl.instances import DEFAULT, SINGLE, forget_all
from iblgrid.models.ibl.memory import Memory
from iblgrid.models.ibl.noise import BLOCK
from iblgrid.models.ibl.retuning import blank_law, retune
from iblgrid.models.ibl.steps import (
    CLOCK,
    CONTEXTS,
    INSTANCES,
    IS_MARKED,
    MARKS,
    SITUATIONS,
    TRACES,
    contexts_met,
    drop_situations,
    end_trail,
    face,
    forget_members,
    locate,
    recall_option,
    take_in,
    weigh,
)
from iblgrid.models.ibl.temporal import TemporalDifference
from iblgrid.models.ibl.trail import Trail
from iblgrid.models.situations import Situations
from iblgrid.worlds.percept import Percept, Space

_locate_from_python, _forget_from_python = kernel(locate), kernel(drop_situations)
_describe_from_python = kernel(describe)


class Working(NamedTuple):
    facing: Array  # by action: its option at the latest decision
    other: Array  # the same for a situation that is only looked at
    marks: Array
    draws: Draws
    blends: Blends
    chances: Array
    salt: Array  # which shifts the rows of the draws


@compiled_methods
class CompiledIBL(NamedTuple):
    """A fit numbers the options. In a world, an option is situation * actions + action."""

    memory: Memory
    situations: Situations
    actions: int
    options: int  # in a fit, and otherwise 0
    default_utility: float
    choice_temperature: float
    trail: Trail
    general: Generaliser | None
    temporal: TemporalDifference | None
    values: Array  # by action, at the latest decision, padded to whole fours
    scratch: Working

    @staticmethod
    def working(space: Space, draws: Draws) -> Working:
        facing, other = (zeros(space.actions, np.int64) for _ in range(2))
        marks, blends = (
            zeros(len(MARKS), np.int64),
            Blends.blank(space.actions, draws.noise.shape[1]),
        )
        return Working(
            facing, other, marks, draws, blends, zeros(space.actions), zeros(1, np.int64)
        )

    @kernel
    def act(self, percept: Percept) -> int:
        memory, values = self.memory, self.values
        face(self, percept)
        memory.clock[0] += percept.wait
        weigh(self, self.general, self.temporal)
        memory.clock[0] -= percept.wait
        for action in range(self.actions):
            if not percept.offered[action]:
                values[action] = -np.inf
            elif self.choice_temperature > 0:  # the best after Gumbel noise is a softmax choice
                values[action] -= self.choice_temperature * np.log(
                    -np.log(uniform(memory.noise.rng))
                )
        return best(memory.noise.rng, values[: self.actions])

    @kernel
    def probabilities(self, percept: Percept) -> Array:
        memory, work = self.memory, self.scratch
        face(self, percept)
        memory.clock[0] += percept.wait
        # The time and the option pick the rows, so they do not shift when a parameter changes.
        row = (memory.clock[0] * 2654435761 + work.facing[0] * 2246822519 >> 16) + work.salt[0]
        row %= ROWS
        for action in range(self.actions):
            if percept.offered[action]:
                count = recall_option(self, self.general, self.temporal, work.facing[action])
                blend_each_draw(memory, count, work.draws, row, work.blends, action)
                row += count
        memory.clock[0] -= percept.wait
        if self.choice_temperature > 0:
            values, temperature = work.blends.value, self.choice_temperature
            draws = values.shape[1] if memory.sigma > 0 else FLOAT64_LANES
            softmax_chances(values, draws, percept.offered, temperature, work.chances)
        else:
            winning_chances(work.blends, percept.offered, work.chances)
        return work.chances

    @kernel
    def learn(self, percept: Percept) -> None:
        self.memory.clock[0] += percept.wait
        take_in(self, self.temporal, percept)

    @kernel
    def end_episode(self) -> None:
        end_trail(self, self.temporal)
        marks, kept = self.scratch.marks, self.memory.store
        if marks[IS_MARKED]:
            marks[IS_MARKED], self.memory.clock[0] = False, marks[CLOCK]
            kept.instance_count[0], kept.trace_count[0] = marks[INSTANCES], marks[TRACES]
            drop_situations(self, self.general, marks[SITUATIONS], marks[CONTEXTS])

    @kernel
    def write_values(self, percept: Percept, values: Array) -> None:
        """The blended value of each action on offer, without noise. Nothing is stored."""
        met, contexts = self.situations.met[0], contexts_met(self.general)
        locate(self, self.general, percept, self.scratch.other)
        self.memory.clock[0] += percept.wait
        for action in range(self.actions):
            values[action] = np.nan
            if percept.offered[action]:
                count = recall_option(self, self.general, self.temporal, self.scratch.other[action])
                values[action] = blend_one(self.memory, count, False)
        self.memory.clock[0] -= percept.wait
        drop_situations(self, self.general, met, contexts)

    @kernel
    def restart(self, seed: int) -> None:
        memory, kept = self.memory, self.memory.store
        forget_all(kept, self.options)
        forget_members(self.general, self.options)
        retune(kept.law)
        for term in range(len(kept.law.weights)):
            kept.traces[SINGLE, term] = kept.law.weights[term]
        kept.instances[DEFAULT]["outcome"], memory.clock[0] = self.default_utility, 0
        reseed(memory.noise.rng, seed)
        memory.noise.taken[0], self.scratch.salt[0] = BLOCK, below(memory.noise.rng, ROWS)

    def restartable(self, decisions: int) -> Self:
        """As `prepared`, with tables of the power law that `restart` fills for any decay."""
        kept = self.memory.store
        law = blank_law(kept.law.decay, decisions + 1)
        kept = kept._replace(traces=zeros((1, len(law.weights))))
        seat = self._replace(memory=self.memory._replace(store=kept)).prepared(decisions)
        return seat._replace(memory=seat.memory._replace(store=seat.memory.store._replace(law=law)))

    @property
    def options_in_use(self) -> int:
        held = len(self.memory.store.options)
        return min(self.options, held) or self.situations.met[0] * self.actions

    def prepared(self, decisions: int) -> Self:
        kept, general = self.memory.store, self.general
        situations = 0 if self.options else decisions * (2 if self.temporal else 1) + 1
        used = self.options_in_use
        more = self.options - used if self.options else situations * self.actions
        if self.temporal:  # which gives every instance that it touches a trace of its own
            decisions += kept.instance_count[0] - kept.trace_count[0]
        if general and not self.options:
            general = general.with_room(used, more, situations)
        return self._replace(
            memory=self.memory.with_room(used, more, decisions),
            situations=self.situations.with_room(situations),
            general=general,
        )

    def trimmed(self) -> Self:
        used, general = self.options_in_use, self.general
        return self._replace(
            memory=self.memory._replace(store=self.memory.store.cut_to(used)),
            general=general and general._replace(matching=general.matching.cut_to(used)),
        )

    def reseated(self, agent: int) -> Self:
        """Attributes count teammates from the agent's own seat, so they are read again."""
        if self.general is None:
            return self
        met, kept = int(self.situations.met[0]), self.memory.store
        general = self.general.emptied().with_room(0, met * self.actions, met)
        heads = kept._replace(options=kept.options.copy())  # the instances stay where they are
        for number, key in enumerate(self.situations.keys[:met]):
            _describe_from_python(general, heads, key, agent, number, self.actions)
        return self._replace(general=general)

    def is_sound(self) -> bool:
        met, general = self.situations.met[0], self.general
        return general is None or (
            general.contexts.met[0] <= met
            and within(general.matching.newest, met * self.actions + 1)
        )

    def action_values(self, percept: Percept) -> Array:
        values = np.empty(self.actions)
        self.prepared(1).write_values(percept, values)
        return values

    def explain(self, percept: Percept, seed: int | None = None) -> pd.DataFrame:
        seat = self.prepared(1)
        general, options = seat.general, seat.scratch.other
        met, contexts = seat.situations.met[0], contexts_met(general)
        _locate_from_python(seat, general, percept, options)
        try:
            matching = general.matching if general else None
            return explain(seat.memory, matching, bool(seat.temporal), options.tolist(), seed)
        finally:
            _forget_from_python(seat, general, met, contexts)
