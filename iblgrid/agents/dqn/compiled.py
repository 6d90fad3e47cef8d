"""The compiled DQN agent. It takes the same steps as the one in `reference`."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid.agents.dqn.network import Activations, backpropagate, q_values, refresh_background
from iblgrid.agents.dqn.parameters import Architecture, rmsprop
from iblgrid.agents.dqn.replay import Replay, begin_transition, draw_batch, finish_transition
from iblgrid.agents.dqn.training import Training, require_finite
from iblgrid.agents.exploration import GREEDY, Exploration, decay_epsilon, explore
from iblgrid.compiled.arrays import Array, aligned, zeros
from iblgrid.compiled.jit import compiled_methods, inlined, kernel
from iblgrid.worlds.base import World


class Scratch(NamedTuple):
    work: Activations
    blank: Activations  # the background under the present weights
    target_blank: Activations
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
        world: World,
        net: Architecture,
        weights: Array,
        training: Training,
        replay: Replay,
        exploration: Exploration,
    ) -> Self:
        batch = len(replay.scratch.action)
        scratch = Scratch(
            work=Activations.for_batch(net, batch, world.optics.window),
            blank=Activations.for_background(net),
            target_blank=Activations.for_background(net),
            gradient=zeros(net.size, np.float32),
            targets=zeros(batch, np.float32),
            ready=zeros(1, np.bool_),
        )
        learned = weights, aligned(weights), zeros(net.size, np.float32)
        counts = zeros(1, np.int64), zeros(1)
        return cls(net, *learned, training, replay, exploration, *counts, scratch)

    @kernel
    def act(self, world: World, agent: int) -> int:
        place = begin_transition(self.replay, world, agent)
        action = explore(self.exploration)
        if action == GREEDY:
            frames, scratch = self.replay.ring.before[place : place + 1], self.scratch
            q_values(self.weights, self.net, frames, scratch.blank, scratch.work)
            action = _greedy(scratch.work.q[0])
        return action

    @kernel
    def learn(self, world: World, agent: int) -> None:
        finish_transition(self.replay, world, agent)

    @kernel
    def end_episode(self, world: World, agent: int) -> None:
        for _ in range(self.training.updates_per_episode):
            if draw_batch(self.replay):
                _update(self)
        decay_epsilon(self.exploration)
        self.episodes[0] += 1
        if self.training.target_period and self.episodes[0] % self.training.target_period == 0:
            for index in range(len(self.weights)):
                self.target_weights[index] = self.weights[index]
            refresh_background(self.target_weights, self.net, self.scratch.target_blank)

    def prepared(self, decisions: int) -> Self:
        require_finite(self.loss[0])
        if not self.scratch.ready[0]:
            refresh_background(self.weights, self.net, self.scratch.blank)
            refresh_background(self.target_weights, self.net, self.scratch.target_blank)
            self.scratch.ready[0] = True
        return self


@inlined
def _greedy(q: Array) -> int:
    """The first action of the highest value."""
    best = 0
    for action in range(1, len(q)):
        best = action if q[action] > q[best] else best
    return best


@inlined
def _update(seat: CompiledDQN) -> None:
    """One step of gradient descent on the mini-batch."""
    net, batch, scratch, work = seat.net, seat.replay.scratch, seat.scratch, seat.scratch.work
    if seat.training.target_period:
        q_values(seat.target_weights, net, batch.after, scratch.target_blank, work)
    else:
        q_values(seat.weights, net, batch.after, scratch.blank, work)
    for sample in range(len(batch.action)):
        future = batch.continues[sample] * work.q[sample, _greedy(work.q[sample])]
        scratch.targets[sample] = batch.reward[sample] + seat.training.discount * future
    q_values(seat.weights, net, batch.before, scratch.blank, work)
    seat.loss[0] += backpropagate(
        seat.weights, scratch.gradient, net, batch.action, scratch.targets, scratch.blank, work
    )
    rmsprop(seat.weights, scratch.gradient, seat.mean_square, seat.training)
    refresh_background(seat.weights, net, scratch.blank)
