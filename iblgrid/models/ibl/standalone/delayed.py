"""Feedback that comes later than its decision."""

from typing import Self

from iblgrid.models.ibl.standalone.calls import HELD, TIME, rewrite
from iblgrid.models.ibl.standalone.faults import BadCall, finite
from iblgrid.models.ibl.standalone.keeper import Keeper


class DelayedResponse:
    """A choice whose outcome comes later, and can be rewritten as often as you like.

    `IBLAgent.respond` returns one when it is given no outcome. Each response that you still hold
    adds a little to the cost of a decision, so let go of it once its outcome is final.

    Attributes
    ----------
    expectation
        The option's blended value when it was chosen.
    outcome
        The outcome that memory holds now. It is the expectation until the first update.
    is_resolved
        Whether there has been an update.

    Examples
    --------
    >>> agent = iblgrid.IBLAgent(default_utility=5)
    >>> choice = agent.choose(["left", "right"])
    >>> response = agent.respond()
    >>> response.outcome, response.is_resolved
    (5.0, False)
    """

    _original: DelayedResponse | None = None  # of a copy

    def __init__(self, keeper: Keeper, option: int, expectation: float) -> None:
        self.expectation = self.outcome = expectation
        self.is_resolved = False
        self._keeper, self._ticket, self._released = keeper, keeper.ticket(), keeper.released
        keeper.enter(HELD, option, expectation, keeper.counts[TIME], self._ticket)

    def update(self, outcome: float) -> float:
        """Rewrite the outcome, and return the one that it replaces. The choice keeps its time.

        Parameters
        ----------
        outcome
            What the choice really brought.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent(default_utility=5)
        >>> choice = agent.choose(["left", "right"])
        >>> response = agent.respond()
        >>> response.update(2), response.outcome
        (5.0, 2.0)
        """
        keeper = self._keeper
        if self._released is not keeper.released:
            raise BadCall("this response is from before the agent was reset")
        previous, self.outcome, self.is_resolved = self.outcome, finite("outcome", outcome), True
        keeper.keep_room()
        rewrite(keeper.address, self._ticket, self.outcome)
        return previous

    def __copy__(self) -> Self:
        # The copy keeps the original alive, so the ticket is released once, after both are gone.
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _original=self._original or self)
        return twin

    def __del__(self) -> None:
        if self._original is None:
            self._released.append(self._ticket)
