"""`IBLAgent`: PyIBL's `Agent` on the studies' compiled memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

from iblgrid.models.ibl.decay import HORIZON
from iblgrid.models.ibl.standalone import calls
from iblgrid.models.ibl.standalone.attributes import key_of
from iblgrid.models.ibl.standalone.calls import LEARNED, MARK, RECORD, TIME
from iblgrid.models.ibl.standalone.delayed import DelayedResponse
from iblgrid.models.ibl.standalone.faults import (
    BadCall,
    BadFunction,
    BadType,
    BadValue,
    finite,
    whole,
)
from iblgrid.models.ibl.standalone.inspection import Inspection
from iblgrid.models.ibl.standalone.keeper import NO_MENU, Menu


class IBLAgent(Inspection):
    """An instance-based learner for any task, with the interface of PyIBL's `Agent`.

    Call `choose` and `respond` in turn. The cost of a decision grows with the number of different
    instances that match its options, and not with how often they have occurred.

    You can assign any parameter later, except `attributes`, `name` and `seed`. You can also assign
    `noise_distribution`, a function that returns one draw of the noise, and `details = True`, after
    which `details` is a list that collects the working of each decision.

    Parameters
    ----------
    attributes
        The names of an option's attributes. An option is then a dict or a list of their values.
        Without attributes, an option is any hashable value, such as a string.
    name
        What the agent is called.
    noise
        The scale of the random noise in each instance's activation (sigma).
    decay
        How fast memories fade (d). With a higher decay, recent outcomes count for more.
    temperature
        How evenly instances are blended (tau). The default is `noise` times the square root of 2.
    mismatch_penalty
        Turns on partial matching (mu): how much activation an instance loses for being dissimilar
        in the attributes that have a `similarity`. With None, every attribute must match exactly.
    optimized_learning
        It is accepted for PyIBL's sake and has no effect, since the exact sum is just as fast.
    default_utility
        The value of an option that no instance matches, or a function that takes such an option
        and returns its value.
    default_utility_populates
        Whether that value is then stored as an instance at time 0.
    fixed_noise
        Whether an instance has the same noise for all the options of one decision.
    seed
        A whole number that fixes the agent's random draws. By default it is drawn from Python's
        `random`, so call `random.seed` before you create the agent to make a script repeatable.

    Examples
    --------
    >>> agent = iblgrid.IBLAgent(default_utility=5, seed=1)
    >>> for trial in range(50):
    ...     choice = agent.choose(["safe", "risky"])
    ...     agent.respond(3 if choice == "safe" else 0)
    >>> agent.choose()
    'safe'
    """

    def __init__(
        self,
        attributes: str | Iterable[str] | None = (),
        name: str | None = None,
        noise: float | None = 0.25,
        decay: float | None = 0.5,
        temperature: float | None = None,
        mismatch_penalty: float | None = None,
        optimized_learning: bool | int = False,
        default_utility: float | Callable[[Any], float] | None = None,
        default_utility_populates: bool = True,
        fixed_noise: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(
            attributes,
            name,
            seed,
            noise=noise,
            decay=decay,
            temperature=temperature,
            mismatch_penalty=mismatch_penalty,
            optimized_learning=optimized_learning,
            default_utility=default_utility,
            default_utility_populates=default_utility_populates,
            fixed_noise=fixed_noise,
        )
        self._read = itemgetter(*self._names) if self._names else None
        self._start()

    def _start(self) -> None:
        self._choices: tuple[Any, ...] = ()  # of the latest decision
        self._menu = NO_MENU
        self._chosen: int | None = None  # the place of a choice that awaits its outcome
        self._valued: tuple[Any, ...] = ()  # the options that `values` was last asked about

    def reset(self, preserve_prepopulated: bool = False) -> None:
        """Forget everything and set the time to 0. Parameters stay, and random draws carry on.

        Parameters
        ----------
        preserve_prepopulated
            Whether to keep the instances that were made at time 0 or before, as they were then.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent()
        >>> agent.populate(["left"], 5)
        >>> agent.observe("right", 2)
        >>> agent.reset(preserve_prepopulated=True)
        >>> agent.time, agent.instances()["option"].tolist()
        (0, ['left'])
        """
        self._keeper.reset(preserve_prepopulated)
        self._start()

    @property
    def time(self) -> int:
        """The agent's clock. `choose` adds 1 to it if anything was stored at the present time."""
        return self._keeper.counts[TIME]

    def advance(self, increment: int | None = 1, target: int | None = None) -> int:
        """Let time pass, so that memories fade, and return the new time.

        Parameters
        ----------
        increment
            How many units of time pass. A decision takes one.
        target
            A time to move on to, if it is later than the increment would reach.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent()
        >>> agent.advance(10), agent.advance(target=25)
        (10, 25)
        """
        time = self.time + whole("increment", 0 if increment is None else increment, 0, HORIZON)
        if target is not None:
            time = max(time, whole("target", target, self.time, HORIZON))
        self._keeper.move_on(time)
        return time

    def populate(self, choices: Iterable[Any], outcome: float, when: int | None = None) -> None:
        """Give the agent a memory of choosing each of some options. No time passes.

        Parameters
        ----------
        choices
            The options.
        outcome
            The outcome that each of them is remembered to have brought.
        when
            The time of those memories. It is the present, unless you give an earlier one.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent()
        >>> agent.populate(["left", "right"], 10)
        >>> agent.values(["left", "right"])
        {'left': 10.0, 'right': 10.0}
        """
        keeper, outcome = self._keeper, finite("outcome", outcome)
        time = self.time if when is None else whole("when", when, -HORIZON, self.time)
        for number in self._numbered(_listed(choices)):
            life = keeper.chronicle().get((number, outcome)) if time <= 0 < self.time else None
            kind = calls.BACKDATED if life and life.created > 0 else calls.STORED
            keeper.enter(kind, number, outcome, time)

    def choose(self, choices: Iterable[Any] | None = None, details: bool = False) -> Any:
        """Return the option with the highest blended value. Ties are broken at random.

        Parameters
        ----------
        choices
            The options. By default they are those of the last decision.
        details
            Whether to return a list as well, with a dict per option, best first. Each dict has the
            `choice`, its `blended_value` and its instances' `retrieval_probabilities`.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent(default_utility=0)
        >>> agent.populate(["right"], 1)
        >>> choice, details = agent.choose(["left", "right"], details=True)
        >>> choice, [option["blended_value"] for option in details]
        ('right', [1.0, 0.0])
        """
        if self._chosen is not None:
            raise BadCall("choose was called again before respond gave an outcome")
        keeper = self._keeper
        choices = self._choices if choices is None else _listed(choices) or self._choices
        self._menu, self._choices = self._offer(choices), choices
        if keeper.released:
            keeper.settle_released()
        if details or not self._is_plain:
            return self._choose_openly(choices, details)
        place = calls.choose(keeper.address, self._way)
        if place < 0:
            place = keeper.carry_on(calls.choose, self._way, place, partial(self._default, choices))
        self._chosen = place
        return choices[place]

    def respond(self, outcome: float | None = None, choice: Any = None) -> DelayedResponse | None:
        """Tell the agent the outcome of its latest decision, which it stores as an instance.

        Parameters
        ----------
        outcome
            A number, where more is better. If the outcome is not known yet, leave it out. The
            option's blended value then stands in for it, and you get a `DelayedResponse` through
            which to give the outcome later.
        choice
            The option that was really taken, if it is not the one that `choose` returned.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent(default_utility=5)
        >>> choice = agent.choose(["left", "right"])
        >>> agent.respond(2)
        >>> sorted(agent.instances()["outcome"])
        [2.0, 5.0, 5.0]
        """
        keeper, place, response = self._keeper, self._chosen, None
        if place is None:
            raise BadCall("respond was called with no choice that awaits an outcome")
        numbers = self._menu.numbers
        if choice is not None:
            if (number := self._number(choice)) not in numbers:
                raise BadValue(f"{choice!r:.80} was not among the options")
            place = numbers.index(number)
        if outcome is None:
            response = DelayedResponse(keeper, numbers[place], keeper.state.values.item(place))
        else:
            calls.respond(keeper.address, numbers[place], finite("outcome", outcome))
        self._chosen = None
        return response

    def values(self, options: Iterable[Any]) -> dict[Any, float]:
        """Return each option's blended value at the next decision, with fresh noise.

        Nothing is stored, and no time passes.

        Parameters
        ----------
        options
            The options. If they have attributes, each is a key of the result as a tuple of values.

        Examples
        --------
        >>> iblgrid.IBLAgent(default_utility=5).values(["left", "right"])
        {'left': 5.0, 'right': 5.0}
        """
        keeper, options = self._keeper, _listed(options)
        expected = None if self._chosen is None else keeper.state.values.copy()
        try:
            keys = self._offer(options).keys
            self._weigh(options, 0, recording=False)
            self._valued = options
            return dict(zip(keys, keeper.state.values[: len(keys)].tolist(), strict=False))
        finally:
            if expected is not None:  # a choice awaits its outcome
                keeper.state.values[: len(expected)] = expected

    def observe(self, option: Any, outcome: float) -> None:
        """Store a choice that someone else made, and its outcome, as if the agent had made it.

        Time passes, and default utilities are stored, just as with `choose` and `respond`.

        Parameters
        ----------
        option
            What was chosen. If it is among the options of the last call of `values`, those count
            as the options that were on offer.
        outcome
            What it brought.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent()
        >>> agent.observe("risky", 4)
        >>> agent.time, agent.values(["risky"])
        (1, {'risky': 4.0})
        """
        if self._chosen is not None:
            raise BadCall("observe was called before respond gave an outcome")
        keeper, outcome = self._keeper, finite("outcome", outcome)
        number, options = self._number(option), self._valued
        if self._way and self.default_utility is not None:
            if not options or number not in self._offer(options).numbers:
                self._offer(options := (option,))
            if lack := calls.match(keeper.address, self._way):
                keeper.carry_on(calls.match, self._way, lack, partial(self._default, options))
        counts, self._valued = keeper.counts, ()
        counts[TIME] = time = max(counts[TIME], counts[LEARNED] + 1)
        keeper.enter(calls.STORED, number, outcome, time)

    def _number(self, option: Any) -> int:
        try:
            return self._keeper.numbers[option]
        except KeyError, TypeError:
            return self._keeper.number(key_of(option, self._names))

    def _numbered(self, options: tuple[Any, ...]) -> tuple[int, ...]:
        numbers = tuple(map(self._number, options))
        if len(set(numbers)) < len(numbers):
            raise BadValue(f"the options should be all different, not {options!r:.80}")
        return numbers

    def _offer(self, options: tuple[Any, ...]) -> Menu:
        """Put some options on the compiled menu."""
        keeper, keys = self._keeper, options
        try:  # the usual case, in few steps: options of one form, which have been met before
            if self._read:  # an option of another form than the first must fail here
                if (form := type(options[0])) is dict:
                    values = map(self._read, options)
                    keys = tuple(values if len(self._names) > 1 else zip(values))
                elif form is list:
                    keys = tuple(map(tuple, map(list.copy, options)))
            menu = keeper.menus.get(keys) or keeper.menu_of(keys)
        except LookupError, TypeError:
            menu = None
        if menu is None:
            if not options:
                raise BadValue("the agent needs options to weigh")
            menu = keeper.menu_of(tuple([keeper.keys[n] for n in self._numbered(options)]))
            assert menu is not None
        if menu is not keeper.on_offer:
            keeper.offer(menu)
        return menu

    def _default(self, options: tuple[Any, ...], place: int) -> float:
        if self.default_utility is None:
            cure = "populate it, or give a default_utility"
            raise BadCall(f"no instance matches the option {options[place]!r:.80}: {cure}")
        name = f"default_utility({options[place]!r:.80})"
        return finite(name, self.default_utility(options[place]), BadFunction)

    def _weigh(self, options: tuple[Any, ...], way: int, recording: bool) -> list[Any]:
        """Write the values of the menu, and give each option's instances if they are recorded."""
        keeper = self._keeper
        if self._weights > 1:
            raise BadCall(f"the similarities' weights sum to {self._weights:g}, which is over 1")
        if keeper.released:
            keeper.settle_released()
        if recording := recording or (not self._is_plain and self.noise_distribution is not None):
            way |= RECORD
            keeper.make_room_to_record(len(options) if keeper.partial else 1)
        if lack := calls.weigh(keeper.address, way):
            keeper.carry_on(calls.weigh, way, lack, partial(self._default, options))
        try:
            return self._weighed() if recording else []
        except BaseException:
            keeper.rebuild(keeper.counts[MARK])
            raise

    def _choose_openly(self, choices: tuple[Any, ...], details: bool) -> Any:
        weighed = self._weigh(choices, self._way, recording=True)
        place = self._chosen = calls.decide(self._keeper.address)
        if self.details is not None:
            self.details.append([self._particulars(*option) for option in enumerate(weighed)])
        return (choices[place], self._summary(choices, weighed)) if details else choices[place]


def _listed(options: Any) -> tuple[Any, ...]:
    try:
        return tuple(options)
    except TypeError:
        if isinstance(options, Iterator):  # the fault is in the user's generator
            raise
        raise BadType(f"the options should be a list, not {options!r:.80}") from None
