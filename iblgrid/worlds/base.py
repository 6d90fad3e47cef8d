"""What every world offers to the episode loop, to the agents and to a study."""

from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field

from iblgrid.compiled.arrays import Array
from iblgrid.settings import Settings
from iblgrid.worlds.maps import Map
from iblgrid.worlds.movement import Crowd

MAX_EPISODES = 1_000_000
MAX_STEPS = 10_000
MAX_AGENTS = 64
MAX_WINDOW = 41
FRAME_CHANNELS = 16
SELF = 1  # the first channel's bit


def _centred(side: int) -> int:
    if side % 2 == 0:
        raise ValueError("should be odd, so that the agent is at its centre")
    return side


Window = Annotated[int, Field(ge=1, le=MAX_WINDOW), AfterValidator(_centred)]


class Optics(NamedTuple):
    """What a frame shows.

    A frame is uint16: the agent's cell, then each place of its window, row by row, with a bit
    for each channel that is present there.
    """

    height: int  # of the map
    width: int
    window: int
    channels: int
    hidden: int  # the bit of hidden cells, or 0 if there are none

    @property
    def frame_size(self) -> int:
        return 1 + self.window**2


class World(Protocol):
    """A NamedTuple of arrays whose methods are kernels."""

    @property
    def crowd(self) -> Crowd: ...

    @property
    def max_steps(self) -> int: ...

    @property
    def situation_size(self) -> int: ...

    @property
    def optics(self) -> Optics: ...

    @property
    def tally(self) -> Array:
        """Counts that run on across episodes. A run keeps a copy at each of the `marks`."""

    def reset(self, episode: int) -> None:
        """Start an episode."""

    def step(self) -> bool:
        """Carry out `crowd.action`, set events and outcomes, and say if anyone is still active."""

    def observe(self, agent: int, frame: Array) -> None:
        """Write what an agent sees."""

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

    @property
    def measured(self) -> int:
        """How many of the last episodes a run's metrics cover."""
        return self.length

    @property
    def marks(self) -> set[int]:
        """The numbers of episodes after which the world's tally is kept."""
        return set()

    def check(self) -> None:
        """Refuse, before anything runs, settings that do not fit the map."""

    @abstractmethod
    def optics(self, layout: Map) -> Optics: ...

    @abstractmethod
    def layout(self, number: int) -> Map:
        """The study's map `number`."""

    @abstractmethod
    def build(self, number: int, seed: np.random.SeedSequence) -> World:
        """A new world on the study's map `number`."""

    @abstractmethod
    def name_places(self, records: pd.DataFrame) -> pd.DataFrame:
        """A table of records, with this world's own columns in place of `place`."""
