"""The world protocol. A world declares its actions, its columns, its metrics and its picture."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, InstanceOf
lazy from matplotlib.axes import Axes

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.both_ways import copy_into
from iblgrid._compiled.random import generator
from iblgrid._compiled.snapshot import attribute_arrays
from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.declared import Declared, own_generator
from iblgrid.errors import IblgridError
from iblgrid.worlds.attributes import Attribute, Attributes
from iblgrid.worlds.maps import Map
from iblgrid.worlds.percept import SCORED, Optics, Space

MAX_EPISODES = 1_000_000
MAX_STEPS = 10_000
MAX_AGENTS = 256
NEVER = 2**62  # an episode
MAX_ACTIONS = 1000
EPISODE_KEYS = [*RUN_KEYS, "episode"]


class World(Declared):
    """The base class for a world of your own: a task for one agent or for a team.

    Each annotated attribute is a setting of the world. `start` creates its state, `reset` begins
    an episode, `step` carries out everyone's action, and `situation` says what an agent knows.
    Only `actions` and `step` are required.

    Parameters
    ----------
    episodes
        The number of episodes per run.
    max_steps
        The most steps that an episode can last.
    agents
        The number of agents in the team.

    Attributes
    ----------
    name
        What a design calls the world. The default is the class's name in lower case.
    actions
        The names of the actions. Models choose among their numbers, from 0.
    columns
        The names of further columns for `episodes.csv`. Each name becomes an array with one number
        per agent, which is 0 when an episode starts and is recorded when it ends.
    score
        The metric that learning curves show: "reward", or one of `columns`.
    active
        For each agent, whether it is still acting in this episode.
    rng
        A NumPy generator, which is seeded for the run. Take random draws from it.

    Examples
    --------
    >>> class Bandit(iblgrid.World):
    ...     actions = ("safe", "risky")
    ...
    ...     def step(self, actions):
    ...         self.pay(0, 3 if actions[0] == 0 else 4 * (self.rng.random() < 0.8))
    >>> list(iblgrid.Team(world=Bandit, default_utility=5).train(10))
    ['map', 'replicate', 'episode', 'agent', 'reward', 'steps']
    """

    actions: ClassVar[Any] = ()
    columns: ClassVar[tuple[str, ...]] = ()
    score: ClassVar[str] = "reward"
    counted: ClassVar[tuple[str, ...]] = ()  # the whole numbers that a built-in world records
    labels: ClassVar[tuple[str, ...]] = ()  # the columns that hold text
    curve_bins: ClassVar[int] = 50  # points on a learning curve
    allows_removal: ClassVar[bool] = False  # whether its rules hold with an agent not `present`
    usual_maps: ClassVar[int] = 1
    most_maps: ClassVar[int] = 1
    misnomers: ClassVar[dict[str, str]] = {
        "observation": "situation",
        "state": "situation",
        "reward": "step",
    }
    reserved = frozenset({"rng", "active", "present", "number", "draws"})

    episodes: int = Field(default=1000, ge=1, le=MAX_EPISODES)
    """The number of episodes per run."""
    max_steps: int = Field(default=1, ge=1, le=MAX_STEPS)
    """The most steps that an episode can last."""
    agents: int = Field(default=1, ge=1, le=MAX_AGENTS)
    """The number of agents in the team."""
    # In place of the built-in ones.
    own_maps: tuple[InstanceOf[Map], ...] = Field(default=(), exclude=True)

    # The rules.

    def start(self) -> None:
        """Create the world's state, once per run. This is always plain Python.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def start(self):
        ...         self.stock = 10.0
        """

    def reset(self, episode: int) -> None:
        """Begin an episode. A grid world's own `reset` must call `super().reset(episode)` first.

        Parameters
        ----------
        episode
            The episode's number, counting from 0.

        Examples
        --------
        >>> class Reversal(iblgrid.World):
        ...     def reset(self, episode):
        ...         self.better = 0 if episode < 50 else 1
        """

    def step(self, actions: Array) -> None:
        """Carry out each active agent's action, with the help of `pay`, `charge` and `finish`.

        Parameters
        ----------
        actions
            The number of the action that each agent chose.

        Examples
        --------
        >>> class Matching(iblgrid.World):
        ...     def step(self, actions):
        ...         for agent in range(self.agents):
        ...             self.pay(agent, float(actions[agent] == actions[0]))
        """

    def end_episode(self) -> None:
        """Make any last payments. They add to an agent's last outcome, even if it has finished.

        Examples
        --------
        >>> class Bonus(iblgrid.World):
        ...     def end_episode(self):
        ...         self.pay(0, 1.0)
        """

    def situation(self, agent: int) -> Any:
        """Return what an agent knows: a whole number, or a tuple of them that is always as long.

        IBL and Q-learning keep what they learn apart for each different situation.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def situation(self, agent):
        ...         return int(self.stock)
        """
        return 0

    def full_situation(self, agent: int) -> Any:
        """A fuller situation, for seats with `state="view"`."""
        return self.situation(agent)

    def features(self, agent: int) -> Any:
        """Return the numbers that a DQN is shown, always as many. The default is the situation.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def features(self, agent):
        ...         return self.stock / 10
        """
        return self.situation(agent)

    def pay(self, agent: int, amount: float) -> None:
        """Reward an agent's latest action. IBL passes credit back to the steps that led to it.

        Parameters
        ----------
        agent
            The agent's number, from 0.
        amount
            The reward. The column `reward` of `episodes.csv` adds these up.

        Examples
        --------
        >>> class Wage(iblgrid.World):
        ...     def step(self, actions):
        ...         self.pay(0, 2.0)
        """
        self._event[agent] = SCORED
        self._outcome[agent] += amount
        self._reward[agent] += amount

    def charge(self, agent: int, cost: float) -> None:
        """Make an agent feel a cost, which gives no credit and is left out of the column `reward`.

        Parameters
        ----------
        agent
            The agent's number, from 0.
        cost
            What is taken off the outcome of its latest action.

        Examples
        --------
        >>> class Effort(iblgrid.World):
        ...     def step(self, actions):
        ...         self.charge(0, 0.1 * actions[0])
        """
        self._outcome[agent] -= cost

    def finish(self, agent: int) -> None:
        """End an agent's episode. The whole episode is over when every agent has finished.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Quitting(iblgrid.World):
        ...     def step(self, actions):
        ...         if actions[0] == 1:
        ...             self.finish(0)
        """
        self.active[agent] = False

    def observe(self, agent: int, frame: Array) -> bool:
        """Write an agent's frame, and say whether it fitted."""
        return copy_into(frame.view(np.float32), self.features(agent))

    # The picture.

    def scene(self) -> Any:
        """Return the whole numbers that `draw` needs in order to show this moment, always as many.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def scene(self):
        ...         return (round(self.stock),)
        """
        return self._latest

    def draw(self, axes: Axes, scenes: Array) -> None:
        """Draw one frame of a replay. By default it shows each agent's latest action.

        Parameters
        ----------
        axes
            The Matplotlib axes to draw on.
        scenes
            A row from `scene` for each step of the episode so far. The last row is the present.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def draw(self, axes, scenes):
        ...         axes.plot(scenes[:, 0])
        """
        for agent, action in enumerate(scenes[-1][: self.agents] if len(scenes) > 1 else ()):
            axes.scatter(agent, action, s=60)
        axes.set(xlabel="Agent", xlim=(-0.5, self.agents - 0.5), xticks=range(self.agents))
        axes.set_yticks(range(len(self.actions)), self.actions)
        axes.set_ylim(len(self.actions) - 0.5, -0.5)

    # The tables.

    def metrics(self, episodes: pd.DataFrame) -> Mapping[str, float]:
        """Return further metrics of one run, by name. They become columns of `runs.csv`.

        Parameters
        ----------
        episodes
            The run's rows of `episodes.csv`.

        Examples
        --------
        >>> class Commons(iblgrid.World):
        ...     def metrics(self, episodes):
        ...         return {"best_reward": episodes["reward"].max()}
        """
        return {}

    def table(self, records: Array, number: int) -> dict[str, Any]:
        """The world's own columns of `episodes.csv`, from a run's records on map `number`."""
        return {name: records[name] for name in self.columns}

    def team_metrics(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """The team's result in each episode of some runs: its total reward and column totals."""
        return episodes.groupby(EPISODE_KEYS)[["reward", *self.columns]].sum()

    def run_metrics(self, episodes: pd.DataFrame, team: pd.DataFrame) -> pd.DataFrame:
        """A row for each run: the means of `team_metrics`, and then `metrics`."""
        table = team.drop(columns="episode").groupby(RUN_KEYS).mean()
        if self.overrides("metrics", World):
            own = [dict(self.metrics(run)) for _, run in episodes.groupby(RUN_KEYS)]
            table = table.assign(**pd.DataFrame(own, table.index, dtype=float))
        return table

    def heatmap(self, tallies: Mapping[int, Array], number: int) -> pd.DataFrame | None:
        """A run's rows of `heatmap.csv`, from the copies of `tally` that it kept at the `marks`."""
        return None

    # What a study asks.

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
        """The numbers of episodes after which a run keeps a copy of the world's `tally`."""
        return set()

    @property
    def pays_late(self) -> bool:
        """Whether an agent can be paid after it has finished."""
        return self.overrides("end_episode", World)

    @property
    def record_type(self) -> np.dtype[Any]:
        """What is stored of each agent's episode."""
        counts = [(name, np.int32) for name in ("steps", *self.counted)]
        return np.dtype([("reward", float), *counts, *((name, float) for name in self.columns)])

    def check(self) -> None:
        """Refuse, before anything runs, settings that do not fit together."""
        if self.own_maps:
            raise IblgridError(f"the world {self.name} is not a grid, so it takes no map files")
        if not self.overrides("step", World):
            raise self.fault("needs a method step(self, actions)")

    def known_outcomes(self) -> Sequence[float] | None:
        """Outcomes that span its range, for IBL's default utility; None to find them by play.

        With none at all, the default utility stays at its usual value.
        """
        return None

    def space(self, number: int) -> Space:
        """What models must know, which is found by trying the world on map `number`."""
        world = self.build(number, np.random.SeedSequence(0))
        world.active[:] = True
        world.reset(0)
        sizes = np.size(world.situation(0)), np.size(world.full_situation(0))
        scene_size = np.size(world.scene())
        space = Space(len(self.actions), self.max_steps, sizes, world._optics(), scene_size)
        compact, full = (Attributes.of(world._attributes(whole)) for whole in (False, True))
        return space._replace(attributes=(compact, full))

    def _attributes(self, whole_view: bool) -> list[Attribute]:
        """What a situation's parts mean, for a model that generalises."""
        return []

    def shape(self, number: int, agent: int) -> dict[str, Any]:
        """By name, the facts of map `number` that give an agent's situations their meaning."""
        space = self.space(number)
        return {"situations of": space.situation_sizes, "features": space.optics.features}

    def reseated(self, old: int, new: int) -> list[int] | None:
        """If the parts of a situation depend on the seat, their order in the agent's new one."""
        return None

    def _optics(self) -> Optics:
        return Optics(features=np.size(self.features(0)))

    def planned(self, agent: int) -> Sequence[int]:
        """Return the actions that are best now. A `planner` agent picks one of them.

        Parameters
        ----------
        agent
            The agent's number, from 0.

        Examples
        --------
        >>> class Reversal(iblgrid.World):
        ...     def planned(self, agent):
        ...         return [self.better]
        """
        raise NotImplementedError

    def build(self, number: int, seed: np.random.SeedSequence) -> Self:
        """A copy that has started, on the study's map `number`."""
        world = self.model_copy()
        world._begin(number, seed)
        world.start()
        return world

    def fork(self, seed: Any = None) -> Self:
        if seed is None:
            return super().fork()
        fork = super().fork(_seed_of_rng(seed))
        fork.draws = generator(seed)
        return fork

    def scheduled(self) -> set[str]:
        """The settings that say what happens at given episodes."""
        return set()

    def hold(self, episode: int) -> None:
        """Cancel whatever is scheduled after an episode."""

    def stagger(self, turns: int) -> None:
        """Skip some turns of anything that rotates from one episode to the next."""

    def _begin(self, number: int, seed: np.random.SeedSequence) -> None:
        self.number, self.present = number, np.ones(self.agents, bool)
        self.draws = generator(seed)  # the built-in rules' own, so that a new rule shifts none
        self.rng = own_generator(_seed_of_rng(seed))
        self.active, self._outcome = np.zeros(self.agents, bool), np.zeros(self.agents)
        self._event, self._latest = np.zeros(self.agents, np.int32), np.zeros(self.agents, np.int32)
        self._collided = np.zeros(self.agents, bool)
        names = "_reward", "_steps", *self.counted, *self.columns
        self._counts = tuple(np.zeros(self.agents) for _ in names)
        vars(self).update(zip(names, self._counts, strict=True))
        # An episode starts these afresh, so a checkpoint does without them.
        self._unstored = frozenset(
            {"active", "present", "_outcome", "_event", "_collided", "_latest", *names}
        )

    def snapshot(self, name: str) -> dict[str, Array]:
        """Its state between episodes, as arrays for a checkpoint."""
        return attribute_arrays(self, name, self._unstored)


def _seed_of_rng(seed: np.random.SeedSequence) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed.generate_state(4))


def require_schedule(episodes: Sequence[int], length: int) -> None:
    if list(episodes) != sorted(set(episodes)):
        raise IblgridError(f"change_at={list(episodes)} is not valid: it should rise")
    if episodes and episodes[-1] >= length:
        raise IblgridError(f"change_at has {episodes[-1]}, but the last episode is {length - 1}")
