"""A pooled fit, as rounds of work: sample each person's likelihood, then each population."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.fitting.estimates import MANY_DECISIONS
from iblgrid.fitting.history import Person
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import Candidate, Parameters
from iblgrid.fitting.population import Population, Scale, likelihood_sample, population
from iblgrid.fitting.sampling import Sample
from iblgrid.study.condition import digest, seed_from

FEWEST_PEOPLE = 5  # in a group
# The effective draws that each round aims for, per person and of the population. The first round
# only finds where the population lies, and those after the second only mend what fell short.
ROUNDS = ((80, 60), (300, 400), (1000, 500), (3000, 600))
# Sampling goes on while an estimate rests on fewer effective draws than the aim. With the least,
# its error is a twentieth of its interval's width.
AIM, LEAST = 50, 25
EVIDENCE_ERROR = 0.2  # the greatest standard error of a person's log-evidence
Row = dict[str, Any]
Results = Callable[[str, Callable[[Any], Row], Sequence[Any]], list[Row]]


@dataclass(frozen=True)
class PersonOrder:
    name: str
    person: Person
    model: Candidate
    scale: Scale
    guess: tuple[Array, Array]
    hint: Array | Sample
    wanted: int


@dataclass(frozen=True)
class PopulationOrder:
    name: str
    scale: Scale
    people: list[Sample]
    wanted: int


def sample_person(order: PersonOrder) -> Row:
    likelihood = Likelihood(order.model, order.person, list(order.scale.bounds))
    return likelihood_sample(
        lambda scores: likelihood(order.scale.values(scores)),
        *order.guess,
        order.hint,
        order.wanted,
        np.random.default_rng(seed_from(order.name)),
    )._asdict()


def sample_population(order: PopulationOrder) -> Row:
    rng = np.random.default_rng(seed_from(order.name))
    return population(order.scale, order.people, order.wanted, rng)._asdict()


@dataclass
class Pool:
    """One model and one group of people."""

    model: Candidate
    group: str
    scale: Scale
    persons: list[Person]
    hints: list[Any]  # by person: the scores of their own best fit, and then their latest sample
    key: str  # of all the work so far
    posterior: Population = field(init=False)

    @property
    def person_converged(self) -> Array:
        return self.posterior.person_worth >= LEAST

    @property
    def evidence_converged(self) -> Array:
        return self.posterior.evidence_variance.sum(axis=1) <= EVIDENCE_ERROR**2

    @property
    def converged(self) -> bool:
        """A population hardly depends on one person in twenty."""
        enough = self.posterior.worth >= LEAST
        return bool(enough and self.person_converged.mean() >= 0.95)

    def orders(self, number: int) -> dict[int, PersonOrder]:
        """By person, what a round has to sample."""
        size, due = len(self.scale.bounds), np.arange(len(self.persons))
        guess = self.posterior.guess if number else (np.zeros(size), np.ones(size))
        if number > 1:
            short = np.minimum(self.posterior.person_worth, self.posterior.worth) < AIM
            # A rough evidence may be due to other people's samples.
            rough = self.posterior.evidence_variance[~self.evidence_converged, :-1]
            due = due[short | (rough > EVIDENCE_ERROR**2 / len(due)).any(axis=0)]
        if number == len(ROUNDS) - 1:  # which would take minutes per person, for little gain
            decisions = np.array([len(person.history.edge) for person in self.persons])
            due = due[decisions[due] < MANY_DECISIONS]
        self.key = digest(self.key, number)
        return {
            place: PersonOrder(
                f"fit-{digest(self.key, self.persons[place].name)[:20]}",
                *(self.persons[place], self.model, self.scale),
                *(guess, self.hints[place], ROUNDS[number][0]),
            )
            for place in due.tolist()
        }


def pooled(
    models: Sequence[Candidate],
    groups: Mapping[str, list[Person]],
    best: Mapping[tuple[str, str], Parameters],
    seed: int,
    results: Results,
) -> list[Pool]:
    """Pool each model that has free parameters within each group.

    `best` has each separate fit, by model and participant. `results` carries out a list of orders.
    """
    pools, everyone = [], [person for persons in groups.values() for person in persons]
    for model in models:
        shared = model.free(*everyone)  # so that groups can be compared on one scale
        for group, persons in groups.items():
            met = model.free(*persons)
            if bounds := {name: shared[name] for name in shared if name in met}:
                scale = Scale(bounds)
                hints = [scale.scores(best[model.name, person.name]) for person in persons]
                whose = [person.digest for person in persons]
                key = digest(model.key, repr(bounds), whose, seed, Population._fields)
                pools.append(Pool(model, group, scale, persons, hints, key))
    for number, (_, wanted) in enumerate(ROUNDS):
        active = [(pool, orders) for pool in pools if (orders := pool.orders(number))]
        every = [order for _, orders in active for order in orders.values()]
        rows = iter(results(f"pooling, round {number + 1}", sample_person, every))
        for pool, orders in active:
            for place in orders:
                pool.hints[place] = Sample(**next(rows))
        wholes = [PopulationOrder(f"fit-{p.key[:20]}", p.scale, p.hints, wanted) for p, _ in active]
        found = results(f"populations, round {number + 1}", sample_population, wholes)
        for (pool, _), row in zip(active, found, strict=True):
            pool.posterior = Population(**row)
    return pools
