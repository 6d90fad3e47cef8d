"""The hierarchical model: each person's parameters are a draw from their group's population.

A parameter is worked with as the probit of its share of the way between its bounds. These scores
are independent and normal over people. A score's mean has a standard normal prior, which is
uniform between the bounds, and its standard deviation a log-normal one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert
from scipy.special import logsumexp, ndtr, ndtri, softmax

from iblgrid._compiled.arrays import Array
from iblgrid.bounds import Bounds
from iblgrid.fitting.sampling import Cloud, Sample, clusters, effective_size, resampled, sample

TYPICAL_SPREAD, SPREAD_DOUBT = 0.4, 0.7  # the prior's median, and its sd in logs: 0.1 to 1.6
QUANTILES = (0.5, 0.025, 0.975)
POPULATION_DRAWS = 1000


@dataclass(frozen=True)
class Scale:
    """Between scores and a model's parameters."""

    bounds: Mapping[str, Bounds]

    @cached_property
    def rotation(self) -> Array:
        """A parameter that differs by condition is scored as a person's level and contrasts.

        So someone who is high in one condition may be expected to be high in the others.
        """
        stems = np.array([name.partition("[")[0] for name in self.bounds])
        rotation = np.eye(len(stems))
        for stem in set(stems):
            own = np.flatnonzero(stems == stem)
            rotation[np.ix_(own, own)] = helmert(len(own), full=True)
        return rotation

    def values(self, scores: Array) -> Array:
        shares = ndtr(scores @ self.rotation).T
        return np.array([b.at(s) for b, s in zip(self.bounds.values(), shares, strict=True)]).T

    def scores(self, parameters: Mapping[str, float]) -> Array:
        """Values on a bound are taken a little inside it, and absent ones as midway."""
        shares = [b.share_of(parameters.get(name, b.at(0.5))) for name, b in self.bounds.items()]
        return self.rotation @ ndtri(np.clip(np.nan_to_num(shares), 0.005, 0.995))


def _log_normal(points: Array, mean: Array | float, spread: Array | float) -> Array:
    logs = -0.5 * ((points - mean) / spread) ** 2 - np.log(spread * np.sqrt(2 * np.pi))
    return logs.sum(axis=-1)


def likelihood_sample(
    log_likelihood: Callable[[Array], Array],
    mean: Array,
    spread: Array,
    hint: Array | Sample,
    wanted: int,
    rng: np.random.Generator,
) -> Sample:
    """Points whose weights integrate a person's likelihood.

    They are placed where it matters under a guess at the population, and serve for any population
    near that. The hint is the best fit's scores, or an earlier such sample.
    """
    prior = Cloud(mean, np.diag(spread**2))
    if isinstance(hint, Sample):
        log_weights = hint.log_weights + _log_normal(hint.points, mean, spread)
        starts = clusters(Sample(hint.points, log_weights), rng)[0]
    else:
        starts = [Cloud(hint, width**2 * np.eye(len(hint))) for width in (0.1, 0.4)]
    points, log_weights = sample(
        lambda scores: log_likelihood(scores) + _log_normal(scores, mean, spread),
        [prior, *starts],
        rng,
        wanted=wanted,
        batch=max(wanted // 2, 32 * len(mean)),
        most=wanted * 8 * (len(mean) + 1),
    )
    # Some are kept whatever their weight: a narrower population may rest on the poor ones.
    kept, stands_for = _thinned(softmax(log_weights) + 0.15 / len(points), 3 * wanted, rng)
    shares = log_weights[kept] + np.log(stands_for)
    return Sample(points[kept], shares - _log_normal(points[kept], mean, spread))


def _thinned(importance: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The places of at most so many points, and how many points each then stands for."""
    kept, copies = np.unique(resampled(importance, count, rng), return_counts=True)
    return kept, copies / count * importance.sum() / importance[kept]


class Population(NamedTuple):
    """What a group's trials say of its population, and of each person within it."""

    means: Array  # by draw from the posterior, and score
    spreads: Array
    worth: float  # the effective number of those draws, allowing for chance in people's samples
    estimates: Array  # by person, quantile and parameter
    person_worth: Array  # the effective number of each person's draws
    evidence: Array  # by person: the log-probability of their choices, given the others' choices
    # The sampling variance of a person's evidence, by its source: each person's sample, and last
    # the draws of the population.
    evidence_variance: Array

    @property
    def guess(self) -> tuple[Array, Array]:
        """A mean and a spread that cover the likely populations with some room."""
        variance = 1.2 * (self.spreads**2).mean(axis=0) + 4 * self.means.var(axis=0)
        return self.means.mean(axis=0), np.sqrt(variance)


def population(
    scale: Scale, people: Sequence[Sample], wanted: int, rng: np.random.Generator
) -> Population:
    """The posterior of a population, with each person integrated out over their sample.

    A person's evidence is the probability of everyone's choices over that of the others' alone.
    Without an outlier the population lies elsewhere, so each such posterior is sampled as well.
    """
    size = len(scale.bounds)
    # A log density is linear in these, so that many populations take one matrix product.
    features = [np.c_[p, p**2, logs - logs.max(), np.ones(len(p))] for p, logs in people]

    def joint(person: Array, populations: Array) -> tuple[Array, Array]:
        """By population: the weights of a person's points, and the log of their likelihood."""
        mean, log_spread = populations[:, :size], populations[:, size:]
        precision = np.exp(-2 * log_spread)
        constant = _log_normal(0 * mean, mean, np.exp(log_spread))
        logs = np.c_[mean * precision, -precision / 2, np.ones(len(mean)), constant] @ person.T
        top = logs.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(logs - top, -80, dtype=np.float32))
        total = weights.sum(axis=1, keepdims=True)
        return weights / total, (top + np.log(total))[:, 0]

    def log_posteriors(populations: Array) -> Array:
        """Given everyone, and then without each person in turn."""
        prior = _log_normal(populations[:, :size], 0, 1)
        prior += _log_normal(populations[:, size:], np.log(TYPICAL_SPREAD), SPREAD_DOUBT)
        each = np.array([joint(person, populations)[1] for person in features])
        return prior + each.sum(axis=0) - np.pad(each, [(1, 0), (0, 0)])

    def around_mode(some: Sequence[Array]) -> tuple[list[Cloud], Array]:
        """Clouds at these people's likeliest population, and their squared z-scores in it."""
        mode = np.zeros(2 * size)
        for _ in range(60):  # of expectation-maximisation, with the prior as two more people
            moments = np.array([joint(person, mode[None])[0][0] @ person for person in some])
            mean = moments[:, :size].mean(axis=0)
            scatter = moments[:, size : 2 * size] - 2 * mean * moments[:, :size] + mean**2
            variance = (scatter.sum(axis=0) + 2 * TYPICAL_SPREAD**2) / (len(some) + 2)
            mode = np.r_[mean, np.log(variance) / 2]
        # That would be the uncertainty if each person's parameters were known.
        least = np.diag(np.r_[variance, np.full(size, 0.5)] / len(some))
        return [Cloud(mode, times * least) for times in (6, 2)], scatter / variance

    starts, squares = around_mode(features)
    # Without one of these people, a spread falls by more than its standard error.
    for outlier in np.flatnonzero(squares.max(axis=1) > np.sqrt(2 * len(people))):
        starts += around_mode(features[:outlier] + features[outlier + 1 :])[0]
    aims = np.r_[wanted, np.full(len(people), wanted / 4)]
    drawn = sample(log_posteriors, starts, rng, wanted=aims, batch=50 * size, most=120 * wanted)
    totals, shares = logsumexp(drawn.log_weights, axis=1), softmax(drawn.log_weights, axis=1)
    draws = drawn.points[rng.permutation(resampled(shares[0], POPULATION_DRAWS, rng))]
    kept, stands_for = _thinned(shares.max(axis=0), POPULATION_DRAWS, rng)
    thinned = shares[:, kept] * stands_for
    thinned = (thinned / thinned.sum(axis=1, keepdims=True)).astype(np.float32)
    estimates, worth, variance, roughness = [], [], [], 0.0
    for place, (person, (points, _)) in enumerate(zip(features, people, strict=True)):
        weights = joint(person, draws)[0]
        # Chance in a person's sample tilts the log posterior by this variance over the draws.
        roughness += float(weights.var(axis=0).sum())
        weights = weights.mean(axis=0, dtype=float)
        estimates.append([_quantiles(values, weights) for values in scale.values(points).T])
        worth.append(effective_size(weights))
        under_each = thinned @ joint(person, drawn.points[kept])[0]
        under_each[1 + place] = 0  # the posterior without this person has no use for their sample
        variance.append(_ratio_variance(under_each))
    return Population(
        means=draws[:, :size],
        spreads=np.exp(draws[:, size:]),
        worth=1 / float(1 / effective_size(shares[0]) + roughness / (2 * size)),
        estimates=np.transpose(estimates, (0, 2, 1)),
        person_worth=np.array(worth),
        evidence=[person.log_weights.max() for person in people] + totals[0] - totals[1:],
        evidence_variance=np.transpose([*variance, _ratio_variance(shares)]),
    )


def _ratio_variance(shares: Array) -> Array:
    """Of the log of the first integral over each other one, from the points' shares in them."""
    return ((shares[0] - shares[1:]) ** 2).sum(axis=1)


def _quantiles(values: Array, weights: Array) -> Array:
    order = np.argsort(values)
    return np.interp(QUANTILES, weights[order].cumsum() - weights[order] / 2, values[order])
