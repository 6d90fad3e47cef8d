"""The compiled DQN agent. It takes the same steps as the one in `reference`."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, aligned, zeros
from iblgrid._compiled.jit import compiled_methods, kernel
from iblgrid._compiled.linking import shared
from iblgrid.models.dqn.network import Known, Pass, descend, q_values, start_afresh
from iblgrid.models.dqn.parameters import Architecture, architecture, flatten
from iblgrid.models.dqn.replay import Replay, draw_batch, look, record_transition
from iblgrid.models.dqn.rmsprop import RMSprop
from iblgrid.models.dqn.training import Training, best_on_offer, explore_among, require_finite
from iblgrid.models.dqn.views import Inputs, initial_weights
from iblgrid.models.exploration import GREEDY, Exploration, decay_epsilon
from iblgrid.worlds.percept import Percept, Space


class Scratch(NamedTuple):
    work: Pass
    known: Known
    target_known: Known
    gradient: Array
    targets: Array
    ready: Array  # whether the backgrounds have been worked out


@compiled_methods
class CompiledDQN(NamedTuple):
    net: Architecture
    weights: Array
    target_weights: Array
    mean_square: Array
    training: Training
    replay: Replay
    exploration: Exploration
    episodes: Array
    loss: Array  # summed over all updates
    scratch: Scratch

    @classmethod
    def novice(
        cls,
        space: Space,
        images: Inputs,
        seed: np.random.SeedSequence,
        training: Training,
        replay: Replay,
        exploration: Exploration,
    ) -> Self:
        net, batch = architecture(images, space.actions), len(replay.scratch.action)
        weights = flatten(net, initial_weights(images, space.actions, seed))
        work = Pass.empty(net, batch, space.optics)
        scratch = Scratch(
            work=work,
            known=Known.nothing(net, work),
            target_known=Known.nothing(net, work),
            gradient=zeros(net.size, np.float32),
            targets=zeros(batch, np.float32),
            ready=zeros(1, np.bool_),
        )
        learned = weights, aligned(weights), zeros(net.size, np.float32)
        counts = zeros(1, np.int64), zeros(1)
        return cls(net, *learned, training, replay, exploration, *counts, scratch)

    @kernel
    def act(self, percept: Percept) -> int:
        if not self.scratch.ready[0]:
            _make_ready(self)
        look(self.replay, percept)
        action = explore_among(self.exploration, percept.offered)
        if action == GREEDY:
            frames, scratch = self.replay.present, self.scratch
            q_values(self.weights, self.net, frames, scratch.known, scratch.work)
            action = best_on_offer(scratch.work.q[0], percept.offered)
        return action

    @kernel
    def learn(self, percept: Percept) -> None:
        if not self.training.frozen:
            record_transition(self.replay, percept)

    @kernel
    def end_episode(self) -> None:
        if self.training.frozen:
            return
        if not self.scratch.ready[0]:
            _make_ready(self)
        for _ in range(self.training.updates_per_episode):
            if draw_batch(self.replay):
                _update(self)
        decay_epsilon(self.exploration)
        self.episodes[0] += 1
        if self.training.target_period and self.episodes[0] % self.training.target_period == 0:
            for index in range(len(self.weights)):
                self.target_weights[index] = self.weights[index]
            start_afresh(self.target_weights, self.net, self.scratch.target_known)

    def require_healthy(self) -> None:
        require_finite(self.loss[0])

    def prepared(self, decisions: int) -> Self:
        self.require_healthy()
        return self

    def action_values(self, percept: Percept) -> Array:
        scratch = self.prepared(0).scratch
        start_afresh(self.weights, self.net, scratch.known)
        q_values(self.weights, self.net, percept.frame[None].copy(), scratch.known, scratch.work)
        return scratch.work.q[0].copy()


@shared
def _make_ready(seat: CompiledDQN) -> None:
    start_afresh(seat.weights, seat.net, seat.scratch.known)
    start_afresh(seat.target_weights, seat.net, seat.scratch.target_known)
    seat.scratch.ready[0] = True


@shared
def _update(seat: CompiledDQN) -> None:
    """One step of gradient descent on the mini-batch."""
    net, batch, scratch, work = seat.net, seat.replay.scratch, seat.scratch, seat.scratch.work
    if seat.training.target_period:
        target_weights, target_known = seat.target_weights, scratch.target_known
    else:
        target_weights, target_known = seat.weights, scratch.known
    q_values(target_weights, net, batch.after, target_known, work)
    for sample in range(len(batch.action)):
        best = best_on_offer(work.q[sample], batch.offered[sample])
        future = batch.continues[sample] * work.q[sample, best]
        scratch.targets[sample] = batch.reward[sample] + seat.training.discount * future
    optimiser = RMSprop(seat.weights, scratch.gradient, seat.mean_square, seat.training)
    seat.loss[0] += descend(
        optimiser, net, batch.before, batch.action, scratch.targets, scratch.known, work
    )
    start_afresh(seat.weights, net, scratch.known)
