"""The sampler, the hierarchical model and the choice among models, against exact answers."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, ndtr, ndtri, softmax

from iblgrid.bounds import Bounds
from iblgrid.fitting import pooling
from iblgrid.fitting.exceedance import random_effects
from iblgrid.fitting.pooledtables import estimates
from iblgrid.fitting.population import (
    SPREAD_DOUBT,
    TYPICAL_SPREAD,
    Scale,
    likelihood_sample,
    population,
)
from iblgrid.fitting.sampling import Cloud, sample


def test_the_sampler_integrates_two_narrow_modes_on_a_step_function():
    modes = [stats.multivariate_normal([centre] * 3, 0.15**2) for centre in (-0.6, 0.6)]

    def log_density(points):
        steps = np.round(points, 2)
        return np.logaddexp(modes[0].logpdf(steps), np.log(3) + modes[1].logpdf(steps))

    start, rng = [Cloud(np.zeros(3), np.eye(3))], np.random.default_rng(0)
    points, log_weights = sample(log_density, start, rng, wanted=2000, batch=300, most=20_000)
    assert np.exp(logsumexp(log_weights)) == pytest.approx(4, rel=0.06)
    assert softmax(log_weights) @ (points[:, 0] > 0) == pytest.approx(0.75, abs=0.025)
    assert len(points) < 10_000


@pytest.mark.parametrize("seed", range(6))
def test_a_persons_sample_reaches_a_narrow_peak_far_from_its_hint(seed):
    peak, rng = stats.norm(4, 0.02), np.random.default_rng(seed)
    start = np.zeros(1), np.ones(1), np.array([2.5])
    found = likelihood_sample(lambda scores: peak.logpdf(scores[:, 0]), *start, 300, rng)
    assert logsumexp(found.log_weights) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("error", [0.05, 0.8])
def test_a_population_of_normal_likelihoods_has_its_exact_posterior(error):
    rng = np.random.default_rng(1)
    seen = rng.normal(0.5, np.hypot(0.4, error), 15)
    people = [
        likelihood_sample(
            lambda scores, y=y: stats.norm.logpdf(y, scores[:, 0], error),
            *(np.zeros(1), np.ones(1), np.array([y]), 1500, rng),
        )
        for y in seen
    ]
    found = population(Scale({"p": Bounds(0, 1)}), people, 2000, rng)

    mean, log_spread = np.mgrid[-2:3:300j, -4:2:200j].reshape(2, -1)
    variance = np.exp(2 * log_spread)
    each = stats.norm.logpdf(seen[:, None], mean, np.sqrt(variance + error**2))
    prior = stats.norm.logpdf(mean) + stats.norm.logpdf(
        log_spread, np.log(TYPICAL_SPREAD), SPREAD_DOUBT
    )
    posterior = softmax(joint := prior + each.sum(axis=0))
    centre = posterior @ mean
    assert found.means.mean() == pytest.approx(centre, abs=0.2 * found.means.std())
    assert found.means.std() == pytest.approx(np.sqrt(posterior @ (mean - centre) ** 2), rel=0.08)
    assert np.log(found.spreads).mean() == pytest.approx(posterior @ log_spread, abs=0.06)
    left_out = logsumexp(joint) - logsumexp(joint - each, axis=1)
    np.testing.assert_allclose(found.evidence, left_out, atol=0.25)
    trust = variance / (variance + error**2)
    for y, quantiles in zip(seen, found.estimates[:, :, 0], strict=True):
        below = ndtr(
            (stats.norm.ppf(quantiles)[:, None] - mean - trust * (y - mean)) / (error * trust**0.5)
        )
        # Over seeds, the median's place has a standard error of 0.02.
        np.testing.assert_allclose(below @ posterior, [0.5, 0.025, 0.975], atol=0.06)


@pytest.mark.parametrize(
    ("error", "outlier", "floor"), [(0.05, 3, -np.inf), (0.3, 4, -np.inf), (0.05, 3, -15)]
)
def test_the_evidence_of_an_outlier_is_that_of_quadrature(error, outlier, floor, monkeypatch):
    """With a floor, as a lapse gives, the outlier is better explained as one of the crowd."""
    seen = np.r_[outlier, np.random.default_rng(1).normal(-0.5, np.hypot(0.1, error), 19)]
    errors = np.r_[0.05, np.full(19, error)]
    pool = normal_pool(seen, errors, floor, monkeypatch)

    mean, log_spread = np.mgrid[-2:2:400j, -4.5:2:80j].reshape(2, -1)
    each = stats.norm.logpdf(seen[:, None], mean, np.hypot(np.exp(log_spread), errors[:, None]))
    each = np.logaddexp(each, floor)
    joint = stats.norm.logpdf(mean) + each.sum(axis=0)
    joint += stats.norm.logpdf(log_spread, np.log(TYPICAL_SPREAD), SPREAD_DOUBT)
    left_out = logsumexp(joint) - logsumexp(joint - each, axis=1)
    assert left_out[0] < -14
    np.testing.assert_allclose(pool.posterior.evidence, left_out, atol=0.5)
    assert all(row["converged"] for row in estimates([pool]).values())


def test_a_rough_evidence_has_not_converged_though_the_population_has(monkeypatch):
    monkeypatch.setattr(pooling, "ROUNDS", ((80, 60), (150, 60)))
    seen = np.r_[4, np.random.default_rng(1).normal(-0.5, 0.3, 19)]
    pool = normal_pool(seen, np.r_[0.05, np.full(19, 0.3)], -np.inf, monkeypatch)
    assert pool.converged and pool.person_converged.all()
    assert [key for key, row in estimates([pool]).items() if not row["converged"]] == [("m", "0")]


def normal_pool(seen, errors, floor, monkeypatch):
    """A pooled fit of people whose likelihoods are normal in the score of one parameter."""

    def likelihood(model, person, names):
        place = int(person.name)
        normal = stats.norm(seen[place], errors[place])
        return lambda values: np.logaddexp(normal.logpdf(ndtri(values[:, 0])), floor)

    monkeypatch.setattr(pooling, "Likelihood", likelihood)
    model = SimpleNamespace(name="m", key="m", free=lambda *_: {"p": Bounds(0, 1)})
    history = SimpleNamespace(edge=[0])
    persons = [SimpleNamespace(name=str(n), digest=n, history=history) for n in range(len(seen))]
    best = {("m", str(n)): {"p": ndtr(score)} for n, score in enumerate(seen)}
    return pooling.pooled([model], {"": persons}, best, 0, lambda _, f, own: [*map(f, own)])[0]


def test_scores_and_values_are_inverses_with_conditions_too():
    scale = Scale({"a[x]": Bounds(0, 10), "b": Bounds(0.1, 5, log=True), "a[y]": Bounds(0, 10)})
    values = {"a[x]": 2, "b": 0.4, "a[y]": 2}
    scores = scale.scores(values)
    assert scale.values(scores[None])[0] == pytest.approx(list(values.values()))
    assert scores[2] == pytest.approx(0)  # the contrast


def test_exceedance_is_that_of_a_sum_over_every_assignment_of_people_to_models():
    rng = np.random.default_rng(0)
    evidence = 12 * np.eye(3)[[0, 0, 0, 0, 0, 1, 1, 2]] + rng.normal(-500, 1, (8, 3))
    assigned = np.array(list(itertools.product(range(3), repeat=8)))
    counts = 1 + np.eye(3)[assigned].sum(axis=1)
    likelihood = evidence[np.arange(8), assigned].sum(axis=1)
    joint = likelihood + gammaln(counts).sum(axis=1) - gammaln(11) + gammaln(3)
    risk = softmax([logsumexp(likelihood) - 8 * np.log(3), logsumexp(joint)])[0]
    frequencies = rng.gamma(counts[rng.choice(len(counts), 100_000, p=softmax(joint))])
    exceedance = np.bincount(frequencies.argmax(axis=1)) / 100_000
    found = random_effects(evidence)
    np.testing.assert_allclose(found.frequency, softmax(joint) @ counts / 11, atol=1e-3)
    np.testing.assert_allclose(found.exceedance, exceedance, atol=0.005)
    np.testing.assert_allclose(
        found.protected_exceedance, (1 - risk) * exceedance + risk / 3, atol=0.005
    )


def test_one_extreme_person_does_not_decide_the_commonest_model():
    evidence = np.c_[np.zeros(30), np.r_[1000, np.full(29, -4)]]
    assert random_effects(evidence).protected_exceedance[0] > 0.99
    assert random_effects(np.zeros((30, 4))).protected_exceedance == pytest.approx([0.25] * 4)
    assert random_effects(np.zeros((3, 1))).protected_exceedance == pytest.approx([1])
