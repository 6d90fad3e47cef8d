"""The reference DQN agent, in plain PyTorch. It takes any network."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.snapshot import restored, snapshot
from iblgrid.errors import RunFailed
from iblgrid.models.dqn.replay import Replay, draw_batch, look, record_transition
from iblgrid.models.dqn.training import Training, best_on_offer, explore_among, require_finite
from iblgrid.models.dqn.views import Inputs, dense_images
from iblgrid.models.exploration import GREEDY, Exploration, decay_epsilon
from iblgrid.worlds.percept import Percept


class ReferenceDQN:
    def __init__(
        self,
        network: nn.Module,
        images: Inputs,
        device: str,
        training: Training,
        replay: Replay,
        exploration: Exploration,
    ) -> None:
        self.network = network.to(device).eval()
        self.images, self.device, self.training = images, device, training
        self.replay, self.exploration = replay, exploration
        if (shape := self._q_values(replay.present).shape) != (1, replay.actions):
            raise RunFailed(
                f"the network should give {replay.actions} values per row, one for each action, "
                f"but for one row it gives the shape {tuple(shape)}"
            )
        self.target = deepcopy(self.network) if training.target_period else self.network
        self.optimiser = torch.optim.RMSprop(
            network.parameters(), training.learning_rate, training.rho, training.rms_epsilon
        )
        self.episodes = 0

    def act(self, percept: Percept) -> int:
        look(self.replay, percept)
        action = explore_among(self.exploration, percept.offered)
        return (
            best_on_offer(self.action_values(percept), percept.offered)
            if action == GREEDY
            else action
        )

    def _q_values(self, frames: Array) -> Tensor:
        with torch.no_grad():
            return self.network(*self._see(frames))

    def action_values(self, percept: Percept) -> Array:
        return self._q_values(percept.frame[None].copy())[0].cpu().numpy()

    def learn(self, percept: Percept) -> None:
        if not self.training.frozen:
            record_transition(self.replay, percept)

    def end_episode(self) -> None:
        if self.training.frozen:
            return
        for _ in range(self.training.updates_per_episode):
            if draw_batch(self.replay):
                self._update()
        decay_epsilon(self.exploration)
        self.episodes += 1
        if self.training.target_period and self.episodes % self.training.target_period == 0:
            self.target.load_state_dict(self.network.state_dict())

    def _update(self) -> None:
        """One step of gradient descent on the mini-batch."""
        batch = self.replay.scratch
        action, reward, continues = map(self._tensor, (batch.action, batch.reward, batch.continues))
        with torch.no_grad():
            ahead = self.target(*self._see(batch.after))
        best = list(map(best_on_offer, ahead.cpu().numpy(), batch.offered, strict=True))
        target = reward + self.training.discount * continues * ahead[range(len(best)), best]

        torch.default_generator.manual_seed(int(self.replay.rng[0]))  # for dropout and the like
        q = self.network.train()(*self._see(batch.before))
        self.network.eval()
        loss = nn.functional.mse_loss(q[range(len(q)), action], target)
        require_finite(loss.item())
        self.optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimiser.step()

    def _see(self, frames: Array) -> list[Tensor]:
        return [self._tensor(dense_images(image, frames)) for image in self.images]

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def prepared(self, decisions: int) -> Self:
        return self

    def snapshot(self, name: str) -> dict[str, Array]:
        """Everything that it has learned, as arrays, for a checkpoint."""
        tensors = self._tensors(name)
        return {
            f"{name}.episodes": np.array([self.episodes]),
            **snapshot(self.replay, f"{name}.replay"),
            **snapshot(self.exploration, f"{name}.exploration"),
            **{key: tensor.cpu().numpy() for key, tensor in tensors.items()},
        }

    def restored(self, name: str, arrays: Mapping[str, Array]) -> Self:
        self.episodes = int(restored(np.array([0]), f"{name}.episodes", arrays)[0])
        self.replay = restored(self.replay, f"{name}.replay", arrays)
        self.exploration = restored(self.exploration, f"{name}.exploration", arrays)
        for key, tensor in self._tensors(name).items():
            tensor.copy_(torch.from_numpy(restored(tensor.cpu().numpy(), key, arrays)))
        return self

    def _tensors(self, name: str) -> dict[str, Tensor]:
        tensors = self.network.state_dict(prefix=f"{name}.network.")
        tensors |= self.target.state_dict(prefix=f"{name}.target.")
        for key, parameter in self.network.named_parameters(f"{name}.mean_square"):
            state = self.optimiser.state[parameter]  # which is empty before the first step
            state.setdefault("step", torch.zeros(()))
            tensors[key] = state.setdefault("square_avg", torch.zeros_like(parameter))
        return tensors
