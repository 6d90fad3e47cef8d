"""One model and one person's trials: its probabilities, its values, and its own play."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.calls import runs_compiled
from iblgrid.errors import RunFailed, users_code
from iblgrid.fitting.history import EVERY, History, Task
from iblgrid.fitting.loop import INVALID, Player, Record, follow
from iblgrid.fitting.models import Candidate
from iblgrid.fitting.seating import SEED, Seating, is_retunable, space_of
from iblgrid.models.base import Model
from iblgrid.usercode.fingerprints import remembered
from iblgrid.usercode.generators import seeded

FOLLOWING = Player(np.zeros(0, np.uint64), np.zeros(0))
NO_VALUES = np.zeros((0, 0)), np.zeros(0)


class Follower:
    """Parameters come at [set, condition, place in `names`], with one condition if none differs."""

    def __init__(
        self, candidate: Candidate, task: Task, history: History, names: Sequence[str]
    ) -> None:
        model, self._code = candidate.model, candidate.code
        self.model, self.task, self.history, self.names = model, task, history, names
        self.space = space_of(task, history)
        # A seat in plain Python is built for each problem anyway.
        compiled = runs_compiled(model if isinstance(model, Model) else ())
        self._in_python, self._generators = not compiled, candidate.generators
        self._built_in = [
            at
            for at, name in enumerate(names)
            if compiled and not is_retunable(model, name, self.space)
        ]
        self._seatings: dict[tuple[float, ...], Seating] = {}

    def probabilities(self, sets: Array) -> Array:
        """At [set, decision], the probability of the choice made, before any lapse."""
        chosen = np.empty((len(sets), len(self.history.edge)))
        for rows in self._batches(len(sets)):
            self._run(sets[rows], self.history, FOLLOWING, Record(chosen[rows], *NO_VALUES))
        return chosen

    def values(self, parameters: Array) -> tuple[Array, Array]:
        """The values at [decision, place], and the highest value of what each choice led to."""
        decisions = len(self.history.edge)
        values = np.full((decisions, self.task.widest), np.nan)
        record = Record(np.empty((1, decisions)), values, np.zeros(decisions))
        if self._has_values:
            self._run(parameters[None], self.history, FOLLOWING, record)
        return values, record.future

    def play(self, parameters: Array, lapses: Array, rng: Array) -> History:
        """The model's own history, on the same trials."""
        trials = len(self.history.start)
        most = trials * self.task.max_steps
        played = self.history._replace(
            forgone=self._known_outcomes.copy(),
            steps=np.empty(trials, np.int64),
            edge=np.empty(most, np.int64),
            outcome=np.empty(most),
        )
        record = Record(np.empty((1, 0)), *NO_VALUES)
        made = self._run(parameters[None], played, Player(rng, lapses), record)
        return played._replace(edge=played.edge[:made], outcome=played.outcome[:made])

    @property
    def _has_values(self) -> bool:
        if isinstance(self.model, Model):
            return self.model.overrides("action_values", Model)
        return self.model.name != "random"

    @cached_property
    def _known_outcomes(self) -> Array:
        """The forgone outcomes and, beside them, the person's own."""
        history, known = self.history, self.history.forgone.copy()
        if known.shape[1]:
            known[history.shows != EVERY] = np.nan
            full = np.flatnonzero(history.shows == EVERY)
            place = history.edge[full] - self.task.first_edge[history.start[full]]
            known[full, place] = history.outcome[full]
        return known

    def _batches(self, sets: int) -> Iterator[slice]:
        """The sets that one seat can serve."""
        together = 1 if self._built_in else max(sets, 1)
        return (slice(first, first + together) for first in range(0, sets, together))

    def _run(self, sets: Array, history: History, player: Player, record: Record) -> int:
        sets, decision = np.ascontiguousarray(sets), 0
        with users_code(), self._seeded() if self._in_python else nullcontext():
            for first, last, built_in in self._spans(sets[0]):
                seating = self._seating(built_in, playing=len(player.rng) > 0)
                with seating.table(appraising=len(record.values) > 0) as calls:
                    work = self.task, history, (first, last, decision), sets, player, record
                    decision = follow(calls, seating.exchange, *work)
                if decision == INVALID:
                    rule = "must give each action a probability from 0, and they must sum to 1"
                    raise RunFailed(*self.model.fault(rule, "probabilities").args)
        return decision

    def _seeded(self) -> AbstractContextManager[None]:
        """So that a user's model which draws from a shared generator fits alike everywhere."""
        return seeded(SEED, self._generators) if self._code else nullcontext()

    def _spans(self, parameters: Array) -> Iterator[tuple[int, int, list[float]]]:
        """Runs of trials in which the parameters that are built into a seat stay the same."""
        trials, built_in = len(self.history.start), parameters[:, self._built_in]
        if len(parameters) == 1 or not self._built_in:
            yield 0, trials, built_in[0].tolist()
            return
        by_trial = built_in[self.history.condition]
        firsts = np.flatnonzero(np.r_[True, (by_trial[1:] != by_trial[:-1]).any(axis=1)]).tolist()
        for first, last in zip(firsts, [*firsts[1:], trials], strict=True):
            yield first, last, by_trial[first].tolist()

    def _seating(self, built_in: list[float], *, playing: bool) -> Seating:
        if (key := (playing, *built_in)) not in self._seatings:
            if len(self._seatings) > self._conditions:
                self._seatings.clear()
            values = {
                self.names[at]: value for at, value in zip(self._built_in, built_in, strict=True)
            }
            names = ["" if name in values else name for name in self.names]
            steps = self.task.max_steps if playing else self.history.steps
            steps = steps * (1 + self.history.forgone.shape[1])
            ticks = np.add.reduceat(self.history.wait + steps, np.flatnonzero(self.history.afresh))
            unset = {n: 1.0 for n in names if n and getattr(self.model, n) is None}
            model = self.model.model_copy(update=unset | values)
            with remembered([(type(model), self._code)]), self._seeded():
                self._seatings[key] = Seating(model, self.space, int(ticks.max()), names)
        return self._seatings[key]

    @cached_property
    def _conditions(self) -> int:
        return int(self.history.condition.max()) + 1
