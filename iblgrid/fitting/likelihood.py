"""The likelihood of one person's choices under one model, for many parameter sets at once.

A lapse mixes each probability p with chance, u, into p + lapse * (u - p). It changes nothing that
the model learns, so its best value is found from the stored p without taking the trials again.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.elementary import log
from iblgrid._compiled.jit import inlined, kernel
from iblgrid._compiled.lanes import FLOAT64_LANES, filled, load, maximum, total
from iblgrid._compiled.random import generator
from iblgrid.fitting.following import Follower
from iblgrid.fitting.history import History, Person
from iblgrid.fitting.models import Candidate, Parameters
from iblgrid.models.habit import Habit

LEAST = 1e-100  # stands for a probability of 0, so that a search can still compare
STORED = 1 << 16  # probabilities at a time, which stay in the processor's cache


class Likelihood:
    """Call it with values at [set, name] for a log-likelihood per set.

    `names` are the free parameters, with "decay[LABEL]" for one that differs by condition.
    """

    def __init__(self, model: Candidate, person: Person, names: Iterable[str] | None = None):
        self.names = list(model.free(person) if names is None else names)
        task, history = person.task, person.history
        self._model, self._task, self._history = model.model, task, history
        labels = person.conditions if model.differ else ("",)
        columns = {
            name: [self.names.index(f"{name}[{c}]" if differs else name) for c in labels]
            for name, differs, _ in (name.partition("[") for name in self.names)
        }
        self._lapse_columns = np.array(columns.pop("lapse", []), int)
        self._own_columns = columns
        self._fixed_lapse = np.full((1, len(labels)), model.model.lapse)
        self._columns = np.array(list(columns.values()), int).reshape(-1, len(labels)).T
        self._follower = Follower(model, task, history, list(columns))
        self._node = node = task.node_of(history.edge)
        self._chance = 1 / np.diff(task.first_edge)[node]
        self._condition = history.condition.repeat(history.steps) * bool(model.differ)
        lapses = len(labels) if "lapse" in model.differ else 1
        self._slot, self._ends = _in_blocks(self._condition % lapses, lapses)
        self._padded = np.ones((2, self._ends[-1]))  # the model's probabilities, and chance's
        self._padded[1, self._slot] = self._chance

    def __call__(self, values: Array) -> Array:
        return self.at_best_lapse(values, values)[0]

    def at_best_lapse(self, values: Array, ceilings: Array) -> tuple[Array, Array]:
        """The log-likelihoods and the lapses, when each may rise from its value to its ceiling."""
        values = np.asarray(values, float)
        lapses, highest = self._lapses(values), self._lapses(np.asarray(ceilings, float))
        scores, together = np.empty(len(values)), max(1, STORED // len(self._chance))
        for first in range(0, len(values), together):
            some = slice(first, first + together)
            chosen = self._follower.probabilities(values[some][:, self._columns])
            limits = lapses[some], highest[some]
            _score(chosen, self._slot, self._padded, self._ends, *limits, scores[some])
        return scores, lapses[:, : len(self._ends)]

    def probabilities(self, parameters: Parameters) -> Array:
        """By decision, the probability of the choice made."""
        values = self._row(parameters)
        chosen = self._follower.probabilities(values[:, self._columns])[0]
        lapse = self._lapses(values)[0, self._condition]
        return np.maximum(chosen + lapse * (self._chance - chosen), LEAST)

    def values(self, parameters: Parameters) -> tuple[Array, Array]:
        """The options' values at [decision, place], and each decision's prediction error."""
        values, future = self._follower.values(self._row(parameters)[0, self._columns])
        history, task = self._history, self._task
        place = history.edge - task.first_edge[self._node]
        errors = history.outcome - values[np.arange(len(place)), place]
        if name := self._model.discounted_by:
            own = self._own_columns.get(name)
            discount = self._row(parameters)[0, own][self._condition] if own else None
            errors += future * (getattr(self._model, name) if discount is None else discount)
        # A habit is no forecast of an outcome.
        return values, errors * (np.nan if isinstance(self._model, Habit) else 1)

    def plays(self, parameters: Parameters, seed: np.random.SeedSequence) -> Iterator[History]:
        """Histories that the model makes for itself on the person's trials, without end."""
        values, rng = self._row(parameters), generator(seed)
        own, lapses = values[0, self._columns], self._lapses(values)[0]
        while True:
            yield self._follower.play(own, lapses, rng)

    def _row(self, parameters: Parameters) -> Array:
        # The parameters of several people may name a condition that this one never met.
        return np.array([[parameters.get(name, np.nan) for name in self.names]], float)

    def _lapses(self, values: Array) -> Array:
        """At [set, condition]."""
        if len(self._lapse_columns):
            return values.take(self._lapse_columns, axis=1)
        return self._fixed_lapse.repeat(len(values), axis=0)


def _in_blocks(group: Array, groups: int) -> tuple[Array, Array]:
    """A slot for each decision, so that each group fills whole blocks of lanes, and their ends."""
    counts = np.bincount(group, minlength=groups)
    spare = -counts % FLOAT64_LANES + FLOAT64_LANES * (counts == 0)
    place = group.argsort(kind="stable").argsort()
    return place + (spare.cumsum() - spare)[group], (counts + spare).cumsum()


@kernel
def _score(
    chosen: Array,
    slot: Array,
    padded: Array,
    ends: Array,
    lapses: Array,
    highest: Array,
    scores: Array,
) -> None:
    """Raise each lapse to its best, and write each set's log-likelihood."""
    for row in range(len(chosen)):
        for decision in range(len(slot)):
            padded[0, slot[decision]] = chosen[row, decision]
        scores[row], first = 0, 0
        for group, end in enumerate(ends):
            p, u = padded[0, first:end], padded[1, first:end]
            lapses[row, group] = _best_lapse(p, u, lapses[row, group], highest[row, group])
            scores[row] += _log_likelihood(p, u, lapses[row, group])
            first = end


@inlined
def _best_lapse(p: Array, u: Array, low: float, high: float) -> float:
    """Newton's method on lapse times the slope, which is concave: it descends to the root."""
    lapse = high
    while lapse > low:
        heights = slopes = filled(load(u, 0), 0.0)
        for at in range(0, len(p), FLOAT64_LANES):
            own, gap = load(p, at), load(u, at) - load(p, at)
            inverse = 1 / (own + lapse * gap)
            heights += lapse * gap * inverse
            slopes += own * gap * inverse * inverse
        height, slope = total(heights), total(slopes)
        if height >= 0 or slope >= 0:
            break
        step = height / slope
        lapse = max(low, lapse - step)
        if not step > 1e-4 * lapse + 1e-12:
            break
    return lapse


@inlined
def _log_likelihood(p: Array, u: Array, lapse: float) -> float:
    logs = filled(load(u, 0), 0.0)
    for at in range(0, len(p), FLOAT64_LANES):
        logs += log(maximum(load(p, at) + lapse * (load(u, at) - load(p, at)), LEAST))
    return total(logs)
