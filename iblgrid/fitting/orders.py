"""One piece of work: fit one model to one person, or to a simulated stand-in for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.fitting.estimates import estimate
from iblgrid.fitting.history import History, Person, Task
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import Candidate, Parameters
from iblgrid.study.condition import digest, seed_from

PLAYS = 20  # of each person's trials by their fitted model, for its learning curve


@dataclass(frozen=True)
class Order:
    person: Person
    model: Candidate
    seed: int
    truth: tuple[Candidate, Parameters] | None = None  # the model that stands in for the person

    @cached_property
    def name(self) -> str:
        """Changes with anything that the result depends on."""
        truth = self.truth and (self.truth[0].key, self.truth[1])
        return f"fit-{digest(self.person.digest, self.model.key, self.seed, truth)[:20]}"

    def subject(self) -> Person:
        """The person, or their stand-in."""
        if not self.truth:
            return self.person
        person, (model, truth) = self.person, self.truth
        seed = seed_from(self.seed, person.name, "truth", model.name)
        history = next(Likelihood(model, person, truth).plays(truth, seed))
        named = digest(person.digest, model.key, truth, self.seed)
        return replace(person, history=history, digest=named)


def is_free(person: Person) -> Array:
    """By decision, whether it had more than one option. No other says anything about a model."""
    return np.diff(person.task.first_edge)[person.task.node_of(person.history.edge)] > 1


def counted(person: Person) -> dict[str, float]:
    """The numbers of decisions behind a person's scores."""
    free = is_free(person)
    earlier, later = np.split(free, [person.history.steps[: person.first_held_out].sum()])
    counts = {"decisions": free.sum(), "forced": (~free).sum()}
    if earlier.any() and later.any():
        return counts | {"held_out_decisions": later.sum()}
    # There is nothing to fit to, or nothing to predict.
    return counts | {"held_out_decisions": np.nan, "held_out_log_likelihood": np.nan}


def carry_out(order: Order) -> dict[str, Any]:
    """The fit. A real person's also has its held-out score, and what `describe` gives."""
    person, model = order.subject(), order.model
    best = estimate(model, person)
    row: dict[str, Any] = {
        "parameters": dict(best.parameters),
        "log_likelihood": best.log_likelihood,
        "converged": best.converged,
        "at_bound": " ".join(best.at_bound),
    }
    if order.truth:
        return row
    if person.first_held_out:
        row["held_out_log_likelihood"] = float(np.log(_held_out(model, person)).sum())
    row |= {"elsewhere": elsewhere(model, person)} if model.code else {}
    return row | describe(model, person, best.parameters, order.seed)


def elsewhere(model: Candidate, person: Person) -> Array:
    """Log-likelihoods away from the fit, at which a part of a user's model may be switched off."""
    free = model.free(person).values()
    shares = np.random.default_rng(0).uniform(0.1, 0.9, (3, len(free)))
    values = [[own.at(share) for own, share in zip(free, row, strict=True)] for row in shares]
    return Likelihood(model, person)(np.array(values))


def _held_out(model: Candidate, person: Person) -> Array:
    """The probabilities of a person's later decisions, under a fit that has seen none of them."""
    history = person.history.first(person.first_held_out)
    earlier = replace(person, history=history, digest=digest(person.digest, "earlier"))
    parameters = dict(estimate(model, earlier).parameters)
    met = [person.conditions[condition] for condition in np.unique(history.condition)]
    for name in model.differ:
        # In a condition that is still to come, the best guess is the mean of those so far.
        known = [parameters[key] for label in met if (key := f"{name}[{label}]") in parameters]
        for label in set(person.conditions) - set(met) if known else ():
            parameters[f"{name}[{label}]"] = float(np.mean(known))
    return Likelihood(model, person, parameters).probabilities(parameters)[len(history.edge) :]


def describe(
    model: Candidate, person: Person, parameters: Parameters, seed: int
) -> dict[str, Array]:
    """What the model makes of each decision, and how often it succeeds when it plays each trial."""
    likelihood = Likelihood(model, person, parameters)
    values, errors = likelihood.values(parameters)
    plays = islice(likelihood.plays(parameters, seed_from(seed, person.name, model.name)), PLAYS)
    return {
        "probability": likelihood.probabilities(parameters),
        "values": values,
        "prediction_error": errors,
        "success": np.mean([successes(person.task, play) for play in plays], axis=0),
    }


def successes(task: Task, history: History) -> Array:
    """By trial, whether it was a success."""
    last_edges = history.edge[history.steps.cumsum() - 1]
    return task.success[last_edges] & (history.steps <= task.max_steps)
