"""One piece of work: fit one model to one person, or to a simulated stand-in for them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from iblgrid.agents.tracing.task import History, Task
from iblgrid.compiled.arrays import Array
from iblgrid.fitting.models import Parameters, parameter_bounds, probabilities, simulate
from iblgrid.fitting.people import Person
from iblgrid.fitting.search import Best, search
from iblgrid.study.condition import digest

PLAYS = 20  # of each person's trials by their fitted model, for its learning curve


def array_digest(*arrays: Any) -> str:
    return hashlib.sha256(b"|".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()


@dataclass(frozen=True)
class Order:
    task: Task
    person: Person
    model: str
    draws: int
    seed: int
    truth: tuple[str, Parameters] | None = None  # the model that stands in for the person

    @cached_property
    def name(self) -> str:
        """Changes with anything that the result depends on."""
        data = array_digest(*self.task, *self.person.history, self.person.first_held_out)
        key = digest(data, self.person.name, self.model, self.draws, self.seed, self.truth)
        return f"fit-{key[:20]}"

    def seeds(self, *keys: Any) -> np.random.SeedSequence:
        return np.random.SeedSequence(int(digest(self.seed, self.person.name, *keys), 16))


def carry_out(order: Order) -> dict[str, Any]:
    """The fit as plain values. A real person's also has its held-out test and learning curve."""
    task, person, model = order.task, order.person, order.model
    history = person.history
    if order.truth:
        history = simulate(*order.truth, task, history, order.seeds("truth", order.truth[0]))
    best = _fit(order, history)
    row: dict[str, Any] = {
        "parameters": best.parameters,
        "decisions": len(history.edge),
        "log_likelihood": -best.loss,
        "converged": best.converged,
        "at_bound": " ".join(best.at_bound),
    }
    if order.truth:
        return row
    plays = [
        simulate(model, best.parameters, task, history, s) for s in order.seeds(model).spawn(PLAYS)
    ]
    row["curve"] = np.mean(
        [learning_curve(task, play, person.nth) for play in plays], axis=0
    ).tolist()
    if trials := person.first_held_out:
        seen = int(history.steps[:trials].sum())
        earlier = History(
            *(part[:trials] for part in history[:3]), *(part[:seen] for part in history[3:])
        )
        later = probabilities(model, _fit(order, earlier).parameters, task, history, order.draws)[
            seen:
        ]
        row |= {
            "held_out_log_likelihood": float(np.log(later).sum()),
            "held_out_decisions": len(later),
        }
    return row


def _fit(order: Order, history: History) -> Best:
    def loss(parameters: Parameters) -> float:
        return -np.log(
            probabilities(order.model, parameters, order.task, history, order.draws)
        ).sum()

    return search(loss, parameter_bounds(order.model, order.task), smooth=order.model != "ibl")


def learning_curve(task: Task, history: History, nth: Array) -> Array:
    """The share of successes in the first trial of each problem, in the second, and so on."""
    last_edges = history.edge[history.steps.cumsum() - 1]
    successes = task.success[last_edges] & (history.steps <= task.max_steps)
    return np.bincount(nth, successes)[1:] / np.bincount(nth)[1:]
