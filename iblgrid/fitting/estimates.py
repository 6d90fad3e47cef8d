"""Maximum likelihood for one person and one model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.fitting.history import Person
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import Bounds, Candidate, Parameters
from iblgrid.fitting.search import Effort, search
from iblgrid.fitting.steps import DEFAULT, steps_in, tying_outcomes
from iblgrid.models.ibl.settings import IBL

ON_BOUND = 0.005  # of a parameter's range
SPIKE = 0.5  # a lesser gain is no reason to move onto a step
# Of decisions times parameters squared. Beyond it a search is dear, and narrow optima are rarer.
LONG = 12_000
MANY_DECISIONS = 2000
SMOOTH = Effort(((3, 10), (5, 30), (10, 50), (12, 60)), agreement=0.1, fewest=3)
# Noisy IBL's likelihood has steps, and an error of its own from the draws.
NOISY = Effort(((4, 12), (5, 30), (6, 40)), agreement=0.4, polished=6, stepped=True)
LONG_SMOOTH = Effort(((3, 6), (4, 20), (5, 30)), agreement=0.2, borrows=True, polished=6)
LONG_NOISY = Effort(((2, 4), (2, 12), (3, 20)), agreement=1, borrows=True, polished=3, stepped=True)
MIDDLING_NOISY = replace(LONG_NOISY, tried=12, scanned=3)


@dataclass(frozen=True)
class Estimate:
    parameters: Parameters
    log_likelihood: float
    converged: bool  # whether searches agreed on it, and more failed to better it
    at_bound: list[str]


@dataclass(frozen=True)
class _Question:
    key: tuple[str, str]
    model: Candidate = field(compare=False)
    person: Person = field(compare=False)


def estimate(model: Candidate, person: Person) -> Estimate:
    """The best parameters. The search also starts from the fit of each model within this one."""
    return _answer(_Question((model.key, person.digest), model, person))


def at_bound(bounds: Mapping[str, Bounds], parameters: Parameters) -> list[str]:
    shares = {name: own.share_of(parameters[name]) for name, own in bounds.items()}
    return [name for name, share in shares.items() if min(share, 1 - share) < ON_BOUND]


def _effort(model: Candidate, decisions: int, parameters: int) -> Effort:
    own, is_long = model.model, decisions * parameters**2 >= LONG
    if not (isinstance(own, IBL) and own.noise):
        return LONG_SMOOTH if is_long else SMOOTH
    counts_wins = bool(own.temperature and not own.choice_temperature)
    long = LONG_NOISY if decisions >= MANY_DECISIONS else MIDDLING_NOISY
    return replace(long if is_long else NOISY, slopes=not counts_wins)


def _starts(model: Candidate, person: Person) -> list[Parameters]:
    """Each simpler model's fit, as a case of this one, and then all of those fits together."""
    fits = [(estimate(simpler, person).parameters, off) for simpler, off in model.nested()]
    together = {name: value for own, _ in fits for name, value in own.items()}
    return [*({**own, **off} for own, off in fits), *[together] * (len(fits) > 1)]


def _point(known: Parameters, bounds: Mapping[str, Bounds]) -> Array:
    """In the unit cube. A parameter that is not known starts in the middle."""
    point = np.full(len(bounds), 0.5)
    for at, (name, own) in enumerate(bounds.items()):
        if (value := known.get(name, known.get(name.partition("[")[0]))) is not None:
            point[at] = own.share_of(np.clip(value, own.low, own.high))
    return point.clip(0, 1)


@lru_cache(maxsize=64)  # a model within another is usually fitted in its own right too
def _answer(question: _Question) -> Estimate:
    model, person = question.model, question.person
    best, free = _searched(model, person), model.free(person)
    for outcome in tying_outcomes(model, person):
        pinned = estimate(model.with_fixed(DEFAULT, outcome), person)
        if pinned.log_likelihood > best.log_likelihood:
            values = {name: pinned.parameters.get(name, outcome) for name in free}
            best = replace(pinned, parameters=values, at_bound=at_bound(free, values))
    return best


def _searched(model: Candidate, person: Person) -> Estimate:
    free = model.free(person)
    likelihood = Likelihood(model, person, free)
    lapses = [name for name in free if name.partition("[")[0] == "lapse"]
    searched = {name: (at, free[name]) for at, name in enumerate(free) if name not in lapses}
    limits = np.array([(b.low, b.high) for b in free.values()], float).reshape(-1, 2).T

    def at_best_lapse(points: Array) -> tuple[Array, Array]:
        values, ceilings = limits[:, None].repeat(len(points), axis=1)
        for (column, bounds), shares in zip(searched.values(), points.T, strict=True):
            values[:, column] = bounds.at(shares)
        return likelihood.at_best_lapse(values, ceilings)

    starts = [_point(known, {n: free[n] for n in searched}) for known in _starts(model, person)]
    effort = _effort(model, len(person.history.edge), len(searched))
    steps_of = steps_in(model, person, free)
    steps = {at: free[n].share_of(steps_of[n]) for at, n in enumerate(searched) if n in steps_of}
    best = search(lambda points: -at_best_lapse(points)[0], len(searched), effort, starts, steps)
    found = dict(zip(lapses, at_best_lapse(best.point[None])[1][0], strict=False))
    for (name, (_, bounds)), share in zip(searched.items(), best.point, strict=True):
        found[name] = bounds.at(share)
    parameters, score = {name: float(found[name]) for name in free}, -best.loss
    for name in steps_of:
        # The ten digits of a table must leave a value on its own side of a step.
        value, shown = parameters[name], float(f"{parameters[name]:.10g}")
        if shown != value and shown in person.history.outcome:
            parameters[name] = shown + math.copysign(2e-9 * shown, value - shown)
            score = float(likelihood(np.array([[*parameters.values()]]))[0])
        # Exactly on a step, an untried option may tie with a tried one.
        rows = [parameters | {name: float(outcome)} for outcome in steps_of[name]]
        scores = likelihood(np.array([[*row.values()] for row in rows]))
        if scores.max() > score + SPIKE:
            parameters, score = rows[scores.argmax()], float(scores.max())
    return Estimate(parameters, score, best.converged, at_bound(free, parameters))


forget_estimates = _answer.cache_clear
