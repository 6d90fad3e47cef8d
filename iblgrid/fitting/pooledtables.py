"""The tables of a pooled fit. Estimates are posterior medians, with 95% credible intervals."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.fitting.estimates import at_bound
from iblgrid.fitting.pooling import Pool
from iblgrid.fitting.population import QUANTILES

INTERVAL = ["ci_low", "ci_high"]


def estimates(pools: Sequence[Pool]) -> dict[tuple[str, str], dict[str, Any]]:
    """By model and participant: their parameters with intervals, their evidence and convergence."""
    found = {}
    for pool in pools:
        converged = pool.converged & pool.person_converged & pool.evidence_converged
        for place, person in enumerate(pool.persons):
            own = pool.model.free(person)  # which lacks the conditions that they never met
            table = zip(pool.scale.bounds, pool.posterior.estimates[place].T.tolist(), strict=True)
            quantiles = {name: values for name, values in table if name in own}
            medians = {name: values[0] for name, values in quantiles.items()}
            found[pool.model.name, person.name] = {
                "parameters": medians,
                "intervals": {name: values[1:] for name, values in quantiles.items()},
                "evidence": float(pool.posterior.evidence[place]),
                "converged": bool(converged[place]),
                "at_bound": " ".join(at_bound({n: pool.scale.bounds[n] for n in medians}, medians)),
            }
    return found


def _typical(pool: Pool) -> dict[str, Array]:
    """By parameter, the posterior's draws of the population's median."""
    return dict(zip(pool.scale.bounds, pool.scale.values(pool.posterior.means).T, strict=True))


def populations(pools: Sequence[Pool]) -> pd.DataFrame:
    """Each population's median with its interval, and the quartiles of the people in it."""
    rows = []
    for pool in pools:
        means, spreads = pool.posterior.means, pool.posterior.spreads
        scatter = np.random.default_rng(0).standard_normal((10, *means.shape))
        people = pool.scale.values((means + spreads * scatter).reshape(-1, means.shape[1]))
        quartiles = np.quantile(people, [0.25, 0.75], axis=0).T
        for (name, draws), middle in zip(_typical(pool).items(), quartiles, strict=True):
            quality = len(pool.persons), round(pool.posterior.worth), pool.converged
            keys = pool.model.name, name, pool.group
            rows.append([*keys, *np.quantile(draws, QUANTILES), *middle, *quality])
    columns = ["model", "parameter", "group", "median", *INTERVAL]
    columns += ["lower_quartile", "upper_quartile", "people", "effective_draws", "converged"]
    return pd.DataFrame(rows, columns=columns)


def differences(pools: Sequence[Pool]) -> pd.DataFrame:
    """Between the medians of each two groups, and of each two conditions within a group."""
    rows = [
        [*keys, *np.quantile(effect, QUANTILES), (effect > 0).mean(), converged]
        for *keys, effect, converged in _differences(pools)
    ]
    columns = ["model", "parameter", "between", "level", "baseline", "group", "effect", *INTERVAL]
    return pd.DataFrame(rows, columns=[*columns, "probability_positive", "converged"])


def _differences(pools: Sequence[Pool]) -> Iterator[tuple[Any, ...]]:
    for baseline, level in combinations(pools, 2):
        if baseline.model.name == level.model.name:
            ours, converged = _typical(level), level.converged and baseline.converged
            for name, draws in _typical(baseline).items():
                if name in ours:
                    keys = level.model.name, name, "groups", level.group, baseline.group, ""
                    yield *keys, ours[name] - draws, converged
    for pool in pools:
        for (first, before), (second, after) in combinations(_typical(pool).items(), 2):
            (stem, _, old), (other, _, new) = first.partition("["), second.partition("[")
            if stem == other:
                keys = pool.model.name, stem, "conditions", new[:-1], old[:-1], pool.group
                yield *keys, after - before, pool.converged
