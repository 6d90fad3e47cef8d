"""One of our seats as an agent of another library's environment."""

from collections.abc import Callable, Hashable
from typing import Any, NoReturn, Self

import numpy as np

from iblgrid._compiled.both_ways import copy_into
from iblgrid._compiled.calls import Calls, call_now, runs_compiled
from iblgrid.adapters.observations import Encoder
from iblgrid.errors import RunFailed
from iblgrid.models.base import Learner
from iblgrid.models.calls import ACT, END_EPISODE, LEARN, add_seat
from iblgrid.study.condition import Run
from iblgrid.study.simulation import BATCH_STEPS
from iblgrid.worlds.percept import (
    ACTION,
    EVENT,
    FINISHED,
    IDLE,
    MOVED,
    OUTCOME,
    SCORED,
    Optics,
    Percept,
    Space,
)

NOT_WHOLE = (
    "IBL, Q-learning and percept.situation need whole numbers within 2 billion of 0, and these "
    "observations have others; give a function `situation` that bins them"
)


class NoKey:
    """In place of a percept's key, so that a Python model fails only if it reads the situation."""

    def copy(self) -> Self:
        return self

    def tolist(self) -> NoReturn:
        raise RunFailed(NOT_WHOLE)


class Player:
    """One seat, and its share of the present episode.

    It learns from an action just before its next one, or when the episode ends, and so from all
    the rewards that have come since.
    """

    def __init__(
        self,
        run: Run,
        number: int,
        name: Hashable,
        spaces: tuple[Any, Any],
        situation: Callable[[Any], Any] | None,
    ) -> None:
        observations, actions = spaces
        self.run, self.number, self.name = run, number, name
        self.learner: Learner = run.condition.seats[number]
        self.encoder = Encoder(observations, situation)
        self.actions, self.first_action = int(actions.n), int(actions.start)
        self.max_steps = run.condition.world.max_steps
        self.lapses = np.random.default_rng(run.seat_seed(number, "lapses"))
        self.seat: Any = None  # until the first observation shows what size it needs
        self.calls, self.room = Calls(), 0
        self.begin()

    def begin(self) -> None:
        self.reward, self.steps, self.terminated = 0.0, 0, False
        self.outcome, self.waiting, self.has_seen, self.is_stuck = 0.0, False, False, False

    def pay(self, reward: Any, terminated: Any) -> None:
        if not abs(reward := float(reward)) < 1e15:
            raise RunFailed(f"the environment gave the reward {reward}")
        self.reward += reward
        self.outcome += reward
        if terminated:
            self.terminated = True

    def see(self, observation: Any, mask: Any) -> None:
        if not self.has_seen:
            self._prepare(observation)
        if not self.encoder.write(observation, self.percept):
            self._withhold_situation()
        offered = self.percept.offered
        if mask is not None and not copy_into(offered, mask):
            raise RunFailed(
                f"the action mask of agent {self.name!r} should have a 0 or a 1 for each of its "
                f"{self.actions} actions, not {mask!s:.80}"
            )
        # When time runs out, many environments offer nothing. That says nothing about the value
        # of the situation, so a model looks ahead to every action.
        self.is_stuck = mask is not None and not offered.any()
        if mask is None or self.is_stuck:
            offered.fill(True)

    def act(self) -> int:
        if self.is_stuck or not self.has_seen:
            cause = "its action mask offers no action" if self.is_stuck else "it has no observation"
            raise RunFailed(f"agent {self.name!r} must act at step {self.steps}, but {cause}")
        self._learn()
        action, offered = self._call(ACT, self.actions), self.percept.offered
        if self.learner.lapse and self.lapses.random() < self.learner.lapse:
            action = int(self.lapses.choice(self.percept.options))
        if not offered[action]:
            raise RunFailed(f"{self.learner.name} chose {action}, which is not in percept.options")
        self.percept.latest[ACTION] = action
        self.outcome, self.waiting, self.terminated = 0.0, True, False
        self.steps += 1
        return action + self.first_action

    def end(self) -> None:
        if self.has_seen:
            self._learn()
            self._call(END_EPISODE, 0)
            self.room -= self.steps

    def _learn(self) -> None:
        if self.waiting:
            latest = self.percept.latest
            # A gain, or the end of the episode, is what credit is passed back from.
            latest[EVENT] = SCORED if self.outcome > 0 or self.terminated else MOVED
            latest[OUTCOME], latest[FINISHED] = self.outcome, self.terminated
            self._call(LEARN, 0)

    def _prepare(self, observation: Any) -> None:
        """Get ready for an episode, given its first observation."""
        if self.seat is None:
            key_size, features = self.encoder.sizes(observation)
            optics = Optics(features=features)
            space = Space(self.actions, self.max_steps, (key_size,) * 2, optics, masked=True)
            self.percept = Percept.blank(space, self.learner.sight, self.number)
            self.seat = self.learner.seat(space, self.run.seat_seed(self.number), self.run.engine)
        if self.room < self.max_steps:
            self.calls.write_back()
            self.room = self.max_steps + BATCH_STEPS
            self.seat = self.seat.prepared(self.room)
            self._connect()
        self.percept.latest[EVENT:], self.has_seen = IDLE, True

    def _connect(self) -> None:
        self.calls = Calls()
        add_seat(self.calls, self.seat, self.percept)

    def _withhold_situation(self) -> None:
        """Go on with features alone, which only a model that never reads its situation can."""
        if not self.learner.sight.frame:
            raise RunFailed(NOT_WHOLE)
        self.calls.write_back()
        key: Any = None if runs_compiled(self.seat) else NoKey()
        self.percept = self.percept._replace(key=key)
        try:
            self._connect()
        except RunFailed:  # it did compile with a key
            raise RunFailed(NOT_WHOLE) from None

    def _call(self, row: int, number: int) -> int:
        try:
            return call_now(self.calls.rows, row, number)
        except Exception as error:
            raise self.calls.blamed(error) from error.__cause__
