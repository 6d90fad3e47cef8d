"""Tabular Q-learning (Watkins, 1989), on the same situations as IBL."""

import math
from typing import ClassVar, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, Growing
from iblgrid._compiled.jit import compiled_methods, inlined, kernel
from iblgrid._compiled.random import best
from iblgrid.bounds import Bounds
from iblgrid.declared import parameter
from iblgrid.models import table
from iblgrid.models.base import Engine, Seat
from iblgrid.models.exploration import GREEDY, Exploration, Explorer, decay_epsilon, explore
from iblgrid.models.situations import Situations
from iblgrid.worlds.percept import Percept, Sight, Space, State


@inlined
def q_update(value: float, reward: float, future: float, rate: float, discount: float) -> float:
    """A value, moved towards the reward plus the discounted value of what follows."""
    return value + rate * (reward + discount * future - value)


class Scratch(NamedTuple):
    work: table.Workspace
    eligibility: Array  # of each cell in `work.changed`


@compiled_methods
class QSeat(NamedTuple):
    situations: Situations
    q: Growing  # at [situation, action]
    learning_rate: float
    discount: float
    initial_value: float
    temperature: float  # 0 for epsilon-greedy choice
    trace_decay: float
    forgone_weight: float
    exploration: Exploration
    frozen: bool
    scratch: Scratch

    @kernel
    def act(self, percept: Percept) -> int:
        if self.temperature:
            _softmax(self, percept)
            return table.draw_action(self.exploration.rng, self.scratch.work.chances)
        _face(self, percept)
        place = explore(self.exploration, table.on_offer(percept))
        if place == GREEDY:
            return best(self.exploration.rng, self.scratch.work.chances)
        return table.nth_on_offer(percept, place)

    @kernel
    def probabilities(self, percept: Percept) -> Array:
        _softmax(self, percept)
        return self.scratch.work.chances

    @kernel
    def learn(self, percept: Percept) -> None:
        future, cells = 0.0, self.scratch.work.cells
        if not percept.finished:
            first = table.first_cell(self.q, self.situations, self.initial_value, percept)
            future = -np.inf
            for action in range(len(cells)):
                if percept.offered[action]:
                    future = max(future, self.q.flat[table.cell_of(percept, first, action)])
        if not math.isnan(percept.outcome):
            cell, rate = cells[percept.action], self.learning_rate
            value = q_update(self.q.flat[cell], percept.outcome, future, rate, self.discount)
            if self.trace_decay and self.discount:
                _carry_back(self, cell, value - self.q.flat[cell])
            _store(self, cell, value)
        for action in range(len(cells)):
            outcome = percept.forgone[action]
            if action != percept.action and not math.isnan(outcome):
                cell, rate = cells[action], self.learning_rate * self.forgone_weight
                _store(
                    self, cell, q_update(self.q.flat[cell], outcome, future, rate, self.discount)
                )

    @kernel
    def end_episode(self) -> None:
        if self.frozen:
            table.undo_changes(self.q, self.scratch.work)
        else:
            decay_epsilon(self.exploration)
        self.scratch.work.changes[0] = 0

    @kernel
    def restart(self, seed: int) -> None:
        self.q[:] = self.initial_value

    @kernel
    def write_values(self, percept: Percept, values: Array) -> None:
        table.read_row(self.q, self.situations, self.initial_value, percept, values)

    def prepared(self, decisions: int) -> Self:
        # A situation before each move, and one after.
        q, situations = table.grown(self.q, self.situations, 2 * decisions)
        return self._replace(q=q, situations=situations)

    def trimmed(self) -> Self:
        return self._replace(q=self.q[: self.situations.met[0]])

    def action_values(self, percept: Percept) -> Array:
        self.write_values(percept, values := np.empty(self.q.shape[1]))
        return values


@inlined
def _face(seat: QSeat, percept: Percept) -> float:
    """Put the values of this decision's actions in `chances`, and return the highest."""
    first = table.first_cell(seat.q, seat.situations, seat.initial_value, percept)
    work, top = seat.scratch.work, -np.inf
    for action in range(len(work.cells)):
        work.cells[action] = cell = table.cell_of(percept, first, action)
        work.chances[action] = seat.q.flat[cell] if percept.offered[action] else -np.inf
        top = max(top, work.chances[action])
    return top


@inlined
def _softmax(seat: QSeat, percept: Percept) -> None:
    top, chances, total = _face(seat, percept), seat.scratch.work.chances, 0.0
    for action in range(len(chances)):
        gap = chances[action] - top
        chances[action] = math.exp(gap * (1 / seat.temperature)) if gap else 1.0
        total += chances[action]
    for action in range(len(chances)):
        chances[action] *= 1 / total


@inlined
def _store(seat: QSeat, cell: int, value: float) -> None:
    if seat.frozen:
        seat.scratch.eligibility[seat.scratch.work.changes[0]] = 0
        table.note_change(seat.q, seat.scratch.work, cell)
    seat.q.flat[cell] = value


@inlined
def _carry_back(seat: QSeat, cell: int, change: float) -> None:
    """Pass an update back along the episode, by replacing traces (Singh and Sutton, 1996).

    A step that was taken more than once counts only from the last time.
    """
    work, eligibility = seat.scratch.work, seat.scratch.eligibility
    fading, own = seat.discount * seat.trace_decay, work.changes[0]
    for step in range(work.changes[0]):
        eligibility[step] *= fading
        if work.changed[step] == cell:
            own = min(own, step)
        else:
            seat.q.flat[work.changed[step]] += change * eligibility[step]
    if own == work.changes[0]:
        table.note_change(seat.q, work, cell)
    eligibility[own] = 1


class QLearning(Explorer):
    """Tabular Q-learning."""

    name: ClassVar[str] = "q"
    built_in_settings: ClassVar[tuple[str, ...]] = ("state",)
    discounted_by = "discount"
    retunable = frozenset(QSeat._fields)

    state: State = "compact"
    """What the agent knows in the rooms. With compact, it is where the nearest visible task
    lies, or else its own cell. With view, it is all that a DQN sees.
    """
    learning_rate: float = parameter(0.1, 0, 1, fit=Bounds(0, 1, log=True))
    """The learning rate (alpha): the share of a prediction error that is learned."""
    temperature: float | None = parameter(None, 1e-15, 1e15, fit=Bounds(1e-4, 10, True, "span"))
    """If given, choice is a softmax of the values at this temperature, and not epsilon-greedy."""
    initial_value: float = parameter(0, -1e15, 1e15, fit=Bounds(-1, 2, unit="outcome"))
    """The value that an untried action starts with."""
    discount: float = parameter(0.9, 0, 1)
    """The discount factor (gamma): the worth of a reward that comes one step later."""
    trace_decay: float = parameter(0, 0, 1)
    """The decay of eligibility traces (lambda). A prediction error also updates the step k moves
    earlier, with the weight (discount x lambda)^k.
    """
    forgone_weight: float = parameter(1, 0, 1)
    """How fast the agent learns from options that it did not choose but whose outcomes it saw,
    as a share of `learning_rate`.
    """
    epsilon_decay: float = parameter(0.99, 0, 1, fit=False)
    """Epsilon is multiplied by this after each episode."""

    @property
    def sight(self) -> Sight:
        return Sight(self.state)

    def idle(self) -> dict[str, str]:
        greedy = ("epsilon_start", "epsilon_decay", "epsilon_end") if self.temperature else ()
        return super().idle() | dict.fromkeys(greedy, "with a temperature")

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Seat:
        work = table.Workspace.blank(space)
        return QSeat(
            situations=Situations.told_apart(self.sight.key_size(space)),
            q=table.new_table(space, self.initial_value),
            learning_rate=self.learning_rate,
            discount=self.discount,
            initial_value=self.initial_value,
            temperature=self.temperature or 0.0,
            trace_decay=self.trace_decay,
            forgone_weight=self.forgone_weight,
            exploration=self.exploration(seed),
            frozen=self.frozen,
            scratch=Scratch(work, np.zeros(len(work.changed))),
        )
