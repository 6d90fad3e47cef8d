"""What every world offers to the episode loop, to the agents and to a study."""

from abc import abstractmethod
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
from pydantic import Field

from iblgrid.compiled.arrays import Array
from iblgrid.settings import Settings
from iblgrid.worlds.maps import Map
from iblgrid.worlds.movement import Crowd

MAX_EPISODES = 1_000_000
MAX_STEPS = 10_000
MAX_AGENTS = 64


class World(Protocol):
    """A NamedTuple of arrays whose methods are kernels."""

    @property
    def crowd(self) -> Crowd: ...

    @property
    def max_steps(self) -> int: ...

    @property
    def situation_size(self) -> int: ...

    def reset(self, episode: int) -> None:
        """Start an episode."""

    def step(self) -> bool:
        """Carry out `crowd.action`, set events and outcomes, and say if anyone is still active."""

    def situation(self, agent: int, key: Array) -> None:
        """Write the state that an agent is in as `situation_size` whole numbers."""


class WorldSettings(Settings):
    """A world's settings, from which each run builds its own world."""

    name: ClassVar[str]
    curve_bins: ClassVar[int]  # points on a learning curve

    episodes: int = Field(ge=1, le=MAX_EPISODES)
    max_steps: int = Field(ge=1, le=MAX_STEPS)
    agents: int = Field(ge=1, le=MAX_AGENTS)

    @property
    def length(self) -> int:
        """The episodes in a run."""
        return self.episodes

    @abstractmethod
    def layout(self, number: int) -> Map:
        """The study's map `number`."""

    @abstractmethod
    def build(self, number: int, seed: np.random.SeedSequence) -> World:
        """A new world on the study's map `number`."""

    @abstractmethod
    def name_places(self, records: pd.DataFrame) -> pd.DataFrame:
        """A table of records, with this world's own columns in place of `place`."""
