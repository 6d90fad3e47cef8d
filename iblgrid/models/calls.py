"""How a compiled loop calls a seat of any kind, and checks what it answers."""

from typing import Any

from iblgrid._compiled.calls import Calls, runs_compiled
from iblgrid.errors import RunFailed, users_line
from iblgrid.worlds.percept import Percept

ACT, LEARN, END_EPISODE = SEAT_CALLS = range(3)


def add_seat(calls: Calls, seat: Any, percept: Percept) -> None:
    """Add the calls ACT, which takes the number of actions, LEARN and END_EPISODE."""
    if runs_compiled(seat):
        functions: Any = act, learn, end_episode
    else:
        seat = PythonSeat(seat)
        functions = PythonSeat.act, PythonSeat.learn, PythonSeat.end_episode
    for function in functions:
        calls.add(function, seat, percept, function.__name__)


def act(seat: Any, percept: Percept, actions: int) -> int:
    action = seat.act(percept)
    if not (0 <= action < actions and action == int(action)):
        raise RunFailed("act gave something that is not the number of one of the actions")
    return int(action)


def learn(seat: Any, percept: Percept, _: int) -> int:
    seat.learn(percept)
    return 0


def end_episode(seat: Any, percept: Percept, _: int) -> int:
    seat.end_episode()
    return 0


class PythonSeat:
    """Gives a Python seat percepts that it may keep. One serves `learn` and the next `act`."""

    def __init__(self, seat: Any) -> None:
        self.seat = seat
        self.latest: Percept | None = None

    def act(self, percept: Percept, actions: int) -> int:
        action = self.seat.act(self.latest or percept.copy())
        try:
            if 0 <= action < actions and action == int(action):
                return int(action)
        except TypeError, ValueError:
            pass
        cls = type(getattr(self.seat, "model", self.seat))
        raise RunFailed(
            f"{cls.__name__}.act gave {action!r:.60}, not an action from 0 to {actions - 1} "
            f"({users_line(cls, 'act')})"
        )

    def learn(self, percept: Percept, _: int) -> int:
        self.latest = percept.copy()
        self.seat.learn(self.latest)
        return 0

    def end_episode(self, percept: Percept, _: int) -> int:
        self.latest = None
        self.seat.end_episode()
        return 0
