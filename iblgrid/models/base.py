"""The model protocol, which serves worlds, fits and other libraries' environments alike."""

from abc import abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.both_ways import copy_into, either_way
from iblgrid._compiled.objects import is_compiled
from iblgrid.bounds import Bounds
from iblgrid.declared import Declared, own_generator, parameter
from iblgrid.errors import BrokenProtocol
from iblgrid.models.situations import with_digests
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import MAP_SIZE
from iblgrid.worlds.percept import Percept, Sight, Space

Engine = Literal["compiled", "reference"]

TOLERANCE = 1e-6  # of a sum of probabilities


@either_way
def share_out(chances: Array, offered: Array) -> bool:
    """Move all probability to the actions on offer. False if `chances` are not probabilities."""
    valid, total, on_offer, count = True, 0.0, 0.0, 0
    for action in range(len(chances)):
        valid &= chances[action] >= 0
        total += chances[action]
        chances[action] *= offered[action]
        on_offer += chances[action]
        count += offered[action]
    for action in range(len(chances) if on_offer != total else 0):
        chances[action] = chances[action] / on_offer if on_offer else offered[action] / count
    return valid and abs(total - 1) < TOLERANCE


class Seat(Protocol):
    """One agent: a `Model` that has started, or an engine's NamedTuple of arrays and kernels.

    One that can be fitted also has `probabilities(percept)`, and one whose values can be looked
    at has `action_values(percept)`.
    """

    def act(self, percept: Percept) -> int:
        """Choose an action."""

    def learn(self, percept: Percept) -> None:
        """Take in what the latest action brought, and the situation that followed."""

    def end_episode(self) -> None:
        """Finish the episode's learning."""

    def prepared(self, decisions: int) -> Self:
        """This seat, with its arrays enlarged if need be to hold `decisions` more decisions."""


def restartable(seat: Any, decisions: int) -> Any:
    """An engine's seat, ready for a fit to overwrite its parameters and call `restart(seed)`."""
    return getattr(seat, "restartable", seat.prepared)(decisions)


class Learner(Declared):
    """The parameters of one kind of agent, from which each run builds its own seats."""

    built_in_settings: ClassVar[tuple[str, ...]] = ()  # those that a trained agent cannot change
    value_name: ClassVar[str] = "Value"  # what its `action_values` are
    # Those that an engine's seat holds as plain numbers, so that a fit can overwrite them.
    retunable: ClassVar[frozenset[str]] = frozenset()
    discounted_by: ClassVar[str] = ""  # the parameter that weighs later values in its errors
    sees_world: ClassVar[bool] = False  # only the planner does
    reserved = frozenset({"frozen", "lapse"})

    frozen: bool = False
    """Whether the agent forgets each episode when it ends, so that its knowledge stays fixed."""
    lapse: float = parameter(0, 0, 1, fit=Bounds(0.001, 1))
    """The probability of taking a random action in place of the chosen one."""

    @property
    def sight(self) -> Sight:
        """What its seats look at."""
        return Sight()

    def is_compiled(self, engine: Engine) -> bool:
        return True

    def is_storable(self, engine: Engine) -> bool:
        """Whether its seats can be checkpointed and saved."""
        return True

    def can_freeze(self, engine: Engine) -> bool:
        return self.is_storable(engine)

    def check(self, world: World, engine: Engine) -> None:
        """Refuse, before anything runs, what this learner cannot do."""

    def depends_on(self, world: World, number: int, agent: int) -> dict[str, Any]:
        """By name, the facts of a world that must stay the same for a trained seat."""
        facts = world.shape(number, agent) | {"max_steps": world.max_steps}
        return {} if self.sight == Sight() else facts

    def adapted(self, state: dict[str, Array]) -> dict[str, Array]:
        """A saved seat's snapshot, made fit for any world that has those facts."""
        return with_digests(state)

    def playing(self, engine: Engine) -> AbstractContextManager[None]:
        """A context for all use of its seats, which sets any global state that a library needs."""
        return nullcontext()

    @abstractmethod
    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Seat:
        """A new agent that has learned nothing."""


class Model(Learner):
    """The base class for a model of your own. It can play in any world, and be fitted to people.

    Each annotated attribute is a parameter of the model. Write `probabilities`, `act` or both,
    and whichever of `start`, `learn` and `end_episode` it needs. Only a model with `probabilities`
    can be fitted.

    Parameters
    ----------
    lapse
        The probability of taking a random action in place of the chosen one.
    frozen
        Whether the agent forgets each episode when it ends, so that its knowledge stays fixed.

    Attributes
    ----------
    name
        What a design or a fit calls the model. The default is the class's name in lower case.
    actions
        How many actions the task has. They are numbered from 0.
    fits_any_map
        Set it to True if what the model learns still holds on a map of another size.
    rng
        A NumPy generator, which is seeded for this agent and run. Take random draws from it.

    Examples
    --------
    >>> class Sticky(iblgrid.Model):
    ...     stay: float = iblgrid.parameter(0.9, 0, 1)
    ...
    ...     def start(self):
    ...         self.last = 0
    ...
    ...     def probabilities(self, percept):
    ...         chances = np.full(self.actions, (1 - self.stay) / self.actions)
    ...         chances[self.last] += self.stay
    ...         return chances
    ...
    ...     def learn(self, percept):
    ...         self.last = percept.action
    >>> iblgrid.Team(world="exes", learner=Sticky, stay=1).train(2)["choice"].tolist()
    ['high', 'high', 'high', 'high']
    """

    fits_any_map: ClassVar[bool] = False
    misnomers: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("update", "observe", "respond", "feedback", "step"), "learn"),
        **dict.fromkeys(("choose", "select_action", "predict"), "act"),
        **dict.fromkeys(("reset", "setup"), "start"),
    }
    reserved = Learner.reserved | {"rng", "actions", "space"}

    def start(self) -> None:
        """Create the state of an agent that has learned nothing. This is always plain Python.

        It is called once per agent and, in a fit, at the start of each problem.

        Examples
        --------
        >>> class Counting(iblgrid.Model):
        ...     def start(self):
        ...         self.tries = np.zeros(self.actions)
        """

    def probabilities(self, percept: Percept) -> Any:
        """Return the probability of each action, as an array or a list that sums to 1.

        Actions that are not on offer are then dropped, and the rest are scaled up.

        Parameters
        ----------
        percept
            The situation in which the agent must choose.

        Examples
        --------
        >>> class Indifferent(iblgrid.Model):
        ...     def probabilities(self, percept):
        ...         return np.full(self.actions, 1 / self.actions)
        """
        raise NotImplementedError

    def act(self, percept: Percept) -> int:
        """Return the number of the chosen action. By default it is drawn from `probabilities`.

        Parameters
        ----------
        percept
            The situation in which the agent must choose.

        Examples
        --------
        >>> class LastOption(iblgrid.Model):
        ...     def act(self, percept):
        ...         return percept.options[-1]
        """
        chances, left, action = self.checked_probabilities(percept), self.rng.random(), 0
        for other in range(self.actions):
            if chances[other] > 0 and left >= 0:
                action, left = other, left - chances[other]
        return action

    def learn(self, percept: Percept) -> None:
        """Learn from the latest action. This is called after every action.

        Parameters
        ----------
        percept
            The action, its feedback, and the situation that followed. Read the action from here,
            since in a fit it is the person's and not the model's.

        Examples
        --------
        >>> class DeltaRule(iblgrid.Model):
        ...     def start(self):
        ...         self.values = np.zeros(self.actions)
        ...
        ...     def learn(self, percept):
        ...         for action, outcome in percept.feedback:
        ...             self.values[action] += 0.1 * (outcome - self.values[action])
        """

    def end_episode(self) -> None:
        """Do any learning that waits for the end of an episode. In a fit, an episode is a trial.

        Examples
        --------
        >>> class Cooling(iblgrid.Model):
        ...     def start(self):
        ...         self.exploration = 1.0
        ...
        ...     def end_episode(self):
        ...         self.exploration *= 0.99
        """

    def action_values(self, percept: Percept) -> Any:
        """Return the value of each action, for value maps and for a fit's `decisions.csv`.

        Without this method, a value map shows the probabilities.

        Parameters
        ----------
        percept
            The situation whose actions are to be valued.

        Examples
        --------
        >>> class Optimist(iblgrid.Model):
        ...     def action_values(self, percept):
        ...         return np.ones(self.actions)
        """
        return self.probabilities(percept)

    def checked_probabilities(self, percept: Percept) -> Array:
        """`probabilities`, shared out among the actions that are on offer."""
        given = copy_into(self._chances, self.probabilities(percept))
        if not (given and share_out(self._chances, percept.offered)):
            raise BrokenProtocol(
                "probabilities must give each action a number from 0, and sum to 1; if one is NaN, "
                "remember that percept.outcome is NaN on a trial without feedback",
                "probabilities",
            )
        return self._chances

    @property
    def sight(self) -> Sight:
        return Sight("compact", frame=True)

    def is_compiled(self, engine: Engine) -> bool:
        return is_compiled(type(self))

    def is_storable(self, engine: Engine) -> bool:
        return is_compiled(type(self))

    def can_freeze(self, engine: Engine) -> bool:
        return True

    def depends_on(self, world: World, number: int, agent: int) -> dict[str, Any]:
        facts = world.shape(number, agent).items()
        return {name: fact for name, fact in facts if name != MAP_SIZE or not self.fits_any_map}

    def check(self, world: World, engine: Engine) -> None:
        if not (self.overrides("act", Model) or self.overrides("probabilities", Model)):
            raise self.fault("needs a method act(self, percept) or probabilities(self, percept)")

    def seat(self, space: Space, seed: np.random.SeedSequence, engine: Engine) -> Self:
        seat = self.model_copy()
        seat.space, seat.actions, seat.rng = space, space.actions, own_generator(seed)
        seat._chances = np.zeros(space.actions)
        seat.start()
        return seat

    def prepared(self, decisions: int) -> Self:
        return self

    def has_values(self) -> bool:
        return self.overrides("action_values", Model) or self.overrides("probabilities", Model)
