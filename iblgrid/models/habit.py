"""Habit: a pull towards whatever was chosen before, whatever it paid (Miller et al., 2019).

An option's habit H is a running share of the times that it was chosen when on offer. It multiplies
the probabilities of another model by exp(weight * H). On a softmax of values, that is the usual
softmax of value / temperature + weight * H.
"""

import math
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing
from iblgrid._compiled.jit import compiled_methods, kernel
from iblgrid._compiled.random import generator
from iblgrid.bounds import Bounds
from iblgrid.declared import parameter
from iblgrid.models import table
from iblgrid.models.base import Engine, Learner, Seat, restartable
from iblgrid.models.chance import Random
from iblgrid.models.q import QLearning
from iblgrid.models.situations import Situations
from iblgrid.worlds.percept import Percept, Sight, Space


@compiled_methods
class HabitSeat(NamedTuple):
    base: Any  # the seat whose probabilities the habit bends
    situations: Situations
    habits: Growing  # at [situation, action]
    rate: float
    weight: float
    inattention: float
    rng: Array
    frozen: bool
    scratch: table.Workspace

    @kernel
    def act(self, percept: Percept) -> int:
        return table.draw_action(self.rng, self.probabilities(percept))

    @kernel
    def probabilities(self, percept: Percept) -> Array:
        valued, work = self.base.probabilities(percept), self.scratch
        first = table.first_cell(self.habits, self.situations, 0.0, percept)
        top, on_offer, total = 0.0, 0, 0.0
        for action in range(len(valued)):
            work.cells[action] = table.UNMET
            if percept.offered[action]:
                work.cells[action] = cell = table.cell_of(percept, first, action)
                top, on_offer = max(top, self.habits.flat[cell]), on_offer + 1
        for action in range(len(valued)):
            chance = 0.0
            if percept.offered[action]:
                gap = self.habits.flat[work.cells[action]] - top
                chance = valued[action] + self.inattention * (1 / on_offer - valued[action])
                chance *= math.exp(self.weight * gap) if gap else 1.0
            work.chances[action] = chance
            total += chance
        for action in range(len(valued)):
            work.chances[action] /= total
        return work.chances

    @kernel
    def learn(self, percept: Percept) -> None:
        self.base.learn(percept)
        for action in range(len(self.scratch.cells)):
            cell = self.scratch.cells[action]
            if cell != table.UNMET:
                if self.frozen:
                    table.note_change(self.habits, self.scratch, cell)
                habit = self.habits.flat[cell]
                self.habits.flat[cell] = habit + self.rate * ((action == percept.action) - habit)

    @kernel
    def end_episode(self) -> None:
        self.base.end_episode()
        table.undo_changes(self.habits, self.scratch)
        self.scratch.changes[0] = 0

    @kernel
    def restart(self, seed: int) -> None:
        self.base.restart(seed)
        self.habits[:] = 0

    @kernel
    def write_values(self, percept: Percept, values: Array) -> None:
        """The habits, unless the base has values to put in their place."""
        table.read_row(self.habits, self.situations, 0.0, percept, values)
        self.base.write_values(percept, values)

    def prepared(self, decisions: int) -> Self:
        habits, situations = table.grown(self.habits, self.situations, decisions)
        base = self.base.prepared(decisions)
        return self._replace(base=base, habits=habits, situations=situations)

    def trimmed(self) -> Self:
        return self._replace(habits=self.habits[: self.situations.met[0]])

    def restartable(self, decisions: int) -> Self:
        return self._replace(base=restartable(self.base, decisions))

    def action_values(self, percept: Percept) -> Array:
        self.write_values(percept, values := np.empty(self.habits.shape[1]))
        return values


class Habitual(Learner):
    """Puts a habit on top of the learner that follows it among a class's bases."""

    habit_rate: float = parameter(0.3, 0, 1, fit=Bounds(0.001, 1, log=True))
    """How fast habits form. At each choice, the chosen option's habit moves this share of the
    way towards 1, and the others' towards 0.
    """
    habit_weight: float = parameter(3, 0, 500, fit=Bounds(0, 200, log=True))
    """The strength of habit: how much a habit of 1 adds to the log odds of choosing its option."""

    def is_compiled(self, engine: Engine) -> bool:
        return True

    def is_storable(self, engine: Engine) -> bool:
        return True

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Seat:
        own = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, 2**31))
        return HabitSeat(
            base=super().seat(space, seed, "compiled"),  # type: ignore[safe-super]
            situations=Situations.told_apart(self.sight.key_size(space)),
            habits=table.new_table(space, 0),
            rate=self.habit_rate,
            weight=self.habit_weight,
            inattention=getattr(self, "inattention", 0.0),
            rng=generator(own),
            frozen=self.frozen,
            scratch=table.Workspace.blank(space),
        )


HABIT = frozenset({"habit_rate", "habit_weight", "inattention"})


class Habit(Habitual, Random):  # type: ignore[misc]
    """Repeats its own choices, and learns nothing from outcomes."""

    retunable = HABIT

    @property
    def sight(self) -> Sight:
        return Sight("compact")


class QHabit(Habitual, QLearning):
    """Q-learning with a habit."""

    name: ClassVar[str] = "q+habit"
    retunable = QLearning.retunable | HABIT

    temperature: float = parameter(0.1, 1e-15, 1e15, fit=QLearning.searched()["temperature"])
    """The temperature that divides the values in the softmax, before the habit is added."""
