"""Adaptive multiple importance sampling (Cornuet, Marin, Mira and Robert, 2012).

It asks for densities a batch at a time and never for a slope, so it suits a step function. Each
batch comes from a mixture of t distributions that is fitted to the weighted points so far, and
every point is weighted as if it had come from all the mixtures together.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from iblgrid._compiled.arrays import Array

FREEDOM = 8  # of the t distributions, whose tails keep the weights bounded
MOST_CLUSTERS = 6
PER_DIMENSION = 6  # the effective points that it takes to fit one cluster


class Cloud(NamedTuple):
    centre: Array
    covariance: Array


class Sample(NamedTuple):
    points: Array
    log_weights: Array  # their exponentials add up to the integral of the density


def effective_size(weights: Array) -> Array:
    """How many independent draws some weighted ones are worth, along the last axis."""
    return weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1)


def resampled(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """The places of so many equally weighted points, by systematic resampling."""
    ladder = weights.cumsum()
    return np.searchsorted(ladder / ladder[-1], (rng.random() + np.arange(count)) / count)


def sample(
    log_density: Callable[[Array], Array],
    starts: Sequence[Cloud],
    rng: np.random.Generator,
    *,
    wanted: float | Array,
    batch: int,
    most: int,
) -> Sample:
    """Draw until the points are worth `wanted` independent ones, or there are `most` of them.

    The first of the starts should cover the whole density: every batch draws a little from it.
    Several densities, at [density, point], share all the points. Each has its own row of weights,
    and each batch is aimed at the first one that is short of what is `wanted` for it.
    """
    points, logs, proposed = np.empty((0, len(starts[0].centre))), [], np.empty(0)
    clouds, shares = list(starts), np.full(len(starts), 1 / len(starts))
    used: list[_Mixture] = []
    while True:
        used.append(mixture := _Mixture(clouds, np.ceil(batch * shares).astype(int)))
        new = mixture.draw(rng)
        of_new = np.logaddexp.reduce([earlier.log_density(new) for earlier in used])
        proposed = np.r_[np.logaddexp(proposed, mixture.log_density(points)), of_new]
        points = np.r_[points, new]
        logs.append(log_density(new))
        log_weights = np.hstack(logs) - proposed
        short = effective_size(softmax(log_weights, axis=-1)) < wanted
        if not short.any() or len(points) >= most:
            return Sample(points, log_weights)
        clouds, shares = clusters(Sample(points, np.atleast_2d(log_weights)[short.argmax()]), rng)
        clouds, shares = [starts[0], *clouds], np.r_[0.05, 0.95 * shares]


def clusters(weighted: Sample, rng: np.random.Generator) -> tuple[list[Cloud], Array]:
    """Clouds that cover a sample, as many as it can support, and the share of each."""
    points, log_weights = weighted
    enough = min(PER_DIMENSION * (points.shape[1] + 1), len(points) // 2)
    # While a few points outweigh the rest, those few count the same, or the clouds would collapse.
    heavy = np.argsort(log_weights)[-20 * enough :]
    points, log_weights = points[heavy], log_weights[heavy]
    if effective_size(softmax(log_weights)) < enough:
        log_weights = np.minimum(log_weights, log_weights[-enough])
    weights = softmax(log_weights)
    whole = _cloud(points, weights)
    count = int(np.clip(effective_size(weights) // enough, 1, MOST_CLUSTERS))
    white = np.linalg.solve(np.linalg.cholesky(whole.covariance), (points - whole.centre).T).T
    centres = white[rng.choice(len(white), count, replace=False, p=weights)]
    for _ in range(4):  # of k-means
        nearest = ((centres**2).sum(axis=1) - 2 * white @ centres.T).argmin(axis=1)
        members = weights * (nearest == np.unique(nearest[weights > 1e-9])[:, None])
        centres = members @ white / members.sum(axis=1, keepdims=True)
    own = [_cloud(points, row / row.sum()) for row in members]
    clouds = [Cloud(centre, 0.9 * spread + 0.1 * whole.covariance) for centre, spread in own]
    # Without a far wider one, clouds on the slope of a distant peak shrink before they reach it.
    wider = Cloud(whole.centre, 25 * whole.covariance)
    return [wider, *clouds], np.r_[0.05, 0.95 * members.sum(axis=1)]


def _cloud(points: Array, weights: Array) -> Cloud:
    offsets = points - (centre := weights @ points)
    return Cloud(centre, (weights * offsets.T) @ offsets + 1e-10 * np.eye(len(centre)))


class _Mixture:
    """So many draws from a t distribution at each cloud."""

    def __init__(self, clouds: Sequence[Cloud], counts: Array) -> None:
        self.counts, self.centres = counts, np.array([cloud.centre for cloud in clouds])
        self.roots = np.linalg.cholesky([cloud.covariance for cloud in clouds])
        self.inverses, size = np.linalg.inv(self.roots).transpose(0, 2, 1), self.centres.shape[1]
        self.power = (FREEDOM + size) / 2
        constant = gammaln(self.power) - gammaln(FREEDOM / 2) - size / 2 * np.log(FREEDOM * np.pi)
        self.peaks = np.log(counts) + constant - np.linalg.slogdet(self.roots)[1]

    def draw(self, rng: np.random.Generator) -> Array:
        which = np.repeat(np.arange(len(self.counts)), self.counts)
        normal = rng.standard_normal(self.centres[which].shape)
        steps = normal * np.sqrt(FREEDOM / rng.chisquare(FREEDOM, (len(which), 1)))
        return self.centres[which] + np.einsum("nij,nj->ni", self.roots[which], steps)

    def log_density(self, points: Array) -> Array:
        """Of the number of draws, not of their share."""
        white = (points - self.centres[:, None]) @ self.inverses
        distances = np.einsum("cnk,cnk->cn", white, white)
        return np.logaddexp.reduce(self.peaks[:, None] - self.power * np.log1p(distances / FREEDOM))
