"""The DQN agent's settings, and its seat on either engine. Defaults are the thesis's Table 4."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
lazy import torch

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.models.base import Engine, Seat
from iblgrid.models.dqn.replay import Replay
from iblgrid.models.dqn.training import Training
from iblgrid.models.dqn.views import SMALLEST_INPUT, Input, Inputs, View, initial_weights, inputs
from iblgrid.models.exploration import Exploration, Explorer
from iblgrid.usercode import UserCode, require_callable
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import MAP_SIZE
from iblgrid.worlds.percept import FRAME_CHANNELS, Sight, Space
lazy from iblgrid.models.dqn.compiled import CompiledDQN  # declaring its kernels takes time
lazy from iblgrid.models.dqn.modules import QNetwork
lazy from iblgrid.models.dqn.reference import ReferenceDQN

MAX_REPLAY_BYTES = 2**33  # for a team


class DQN(Explorer):
    """An independent deep Q-learner."""

    built_in_settings: ClassVar[tuple[str, ...]] = ("view", "replay_capacity", "network")

    view: View = "relative"
    """On a grid, what the network is shown: the window around the agent (local), the whole map
    with only that window filled in (relative), or both (merged).
    """
    learning_rate: float = Field(default=1e-4, ge=0, le=1e12)
    """The learning rate of the optimiser, which is RMSprop as in Keras 2.2.4."""
    rho: float = Field(default=0.9, ge=0, lt=1)
    """The share of RMSprop's running mean of squared gradients that is kept at each update."""
    rms_epsilon: float = Field(default=1e-7, ge=1e-12, le=1)
    """What RMSprop adds to the square root of that mean, so that it never divides by 0."""
    replay_capacity: int = Field(default=20_000, ge=1, le=10_000_000)
    """The number of recent steps that the replay memory holds."""
    batch_size: int = Field(default=32, ge=1, le=4096)
    """The number of remembered steps per mini-batch."""
    updates_per_episode: int = Field(default=8, ge=0, le=10_000)
    """The number of mini-batches on which the network is trained at the end of each episode."""
    target_period: int = Field(default=25, ge=0, le=1_000_000)
    """The number of episodes between updates of the target network. At 0 there is none."""
    device: Literal["cpu", "cuda"] = "cpu"
    """With the reference engine, the device on which PyTorch computes."""
    network: UserCode | None = None
    """With the reference engine, a function that makes a PyTorch network of your own from the
    shapes of the input images.
    """

    @property
    def sight(self) -> Sight:
        return Sight(frame=True)

    def depends_on(self, world: World, number: int, agent: int) -> dict[str, Any]:
        facts, optics = world.shape(number, agent), world.space(number).optics
        ignored = {"situations of", MAP_SIZE if self.view == "local" else ""}
        sizes = {"channels": optics.channels, "a window of side": optics.window}
        return {name: fact for name, fact in facts.items() if name not in ignored} | sizes

    def adapted(self, state: dict[str, Array]) -> dict[str, Array]:
        """The local view ignores the cells in its replay, which a smaller map may not have."""
        for name in (
            n for n in state if n.endswith((".before", ".after")) and self.view == "local"
        ):
            state = state | {name: np.where(np.arange(state[name].shape[-1]), state[name], 0)}
        return state

    def is_compiled(self, engine: Engine) -> bool:
        return engine == "compiled"

    def check(self, world: World, engine: Engine) -> None:
        every_map = {world.space(number).optics for number in range(len(world.own_maps) or 1)}
        optics = max(every_map)
        if self.batch_size > self.replay_capacity:
            raise IblgridError(
                f"batch_size={self.batch_size} exceeds replay_capacity={self.replay_capacity}"
            )
        if 4 * optics.frame_size * self.replay_capacity * world.agents > MAX_REPLAY_BYTES:
            raise IblgridError(f"replay_capacity={self.replay_capacity} would take over 8 GB a run")
        if any(each.lossy for each in every_map):
            raise IblgridError(
                f"a DQN can tell at most {FRAME_CHANNELS} agents and broadcast targets apart"
            )
        if not optics.window and self.view != "relative":
            raise IblgridError(f"view would have no effect: the world {world.name} is not a grid")
        for image in (image for each in every_map for image in inputs(self.view, each)):
            if (
                isinstance(image, Input)
                and not self.network
                and min(image.shape[1:]) < SMALLEST_INPUT
            ):
                raise IblgridError(
                    f"the {self.view} view pools twice, so it needs a window and a map of at least "
                    f"{SMALLEST_INPUT} cells a side, not {image.width} x {image.height}"
                )
        if engine == "reference":
            self._check_torch()
        elif self.device != "cpu" or self.network:
            name = "network" if self.network else "device"
            raise IblgridError(f"{name} is a setting of the reference engine (--engine reference)")

    def _check_torch(self) -> None:
        if not find_spec("torch"):
            raise IblgridError("the reference DQN needs PyTorch: pip install '.[torch]'")
        require_callable("network", self.network)

    @contextmanager
    def playing(self, engine: Engine) -> Iterator[None]:
        if engine == "compiled":
            yield
            return
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the runs share out the cores
        try:
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            torch.set_num_threads(threads)

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Seat:
        weights_seed, replay_seed, exploration_seed = seed.spawn(3)
        images = inputs(self.view, space.optics)
        shared = (
            Training(*(getattr(self, name) for name in Training._fields)),
            Replay.empty(self.replay_capacity, self.batch_size, space, replay_seed),
            self.exploration(exploration_seed),
        )
        if engine == "reference":
            return self._reference(images, weights_seed, *shared)
        return CompiledDQN.novice(space, images, weights_seed, *shared)

    def _reference(
        self,
        images: Inputs,
        seed: np.random.SeedSequence,
        training: Training,
        replay: Replay,
        exploration: Exploration,
    ) -> Seat:
        # Asked here, and not in `check`, since only a cluster's workers may have a GPU.
        if self.device == "cuda" and not torch.cuda.is_available():
            raise IblgridError("device=cuda, but PyTorch finds no GPU where the run is played")
        torch.default_generator.manual_seed(int(seed.generate_state(1)[0]))
        if callable(self.network):
            network = self.network([image.shape for image in images])
        else:
            network = QNetwork(images, replay.actions)
            network.load_weights(initial_weights(images, replay.actions, seed))
        return ReferenceDQN(network, images, self.device, training, replay, exploration)
