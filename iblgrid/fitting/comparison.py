"""From each person's fits to the tables of a comparison. Intervals are over people."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from iblgrid.analysis.intervals import estimate
from iblgrid.fitting.exceedance import Selection, random_effects

# Which way is better.
SCORES = {"log_likelihood": 1, "aic": -1, "bic": -1, "held_out_log_likelihood": 1}
PINNED_DOWN = 0.7  # the rank correlation of true and recovered values
# In a pooled fit's tables, each of these columns says where the figures after it come from.
SEPARATE, POOLED = {"likelihoods_from": "separate fits"}, {"estimates_from": "pooled fit"}
Rows = list[dict[str, Any]]


def fits_table(rows: Rows, keys: list[str]) -> pd.DataFrame:
    """A row a fit, with its parameters last: the free ones, their intervals, and the fixed ones."""
    table = pd.DataFrame(rows)
    free = table["parameters"].map(len)
    table["aic"] = 2 * free - 2 * table["log_likelihood"]
    table["bic"] = free * np.log(table["decisions"]) - 2 * table["log_likelihood"]
    scores = [*SCORES, "held_out_decisions"]
    if "evidence" in table:
        table = table.assign(**SEPARATE, **POOLED)
        scores = [*SEPARATE, *scores, "separate_converged", "separate_at_bound"]
        scores += [*POOLED, "evidence"]
    columns = [*keys, "decisions", "forced", "missed", *scores, "converged", "at_bound"]
    parameters = pd.DataFrame(list(map(_with_intervals, rows)))
    clashes = {name: f"{name}_parameter" for name in columns}
    return table.reindex(columns=columns).join(parameters.rename(columns=clashes))


def _with_intervals(row: Mapping[str, Any]) -> dict[str, float]:
    cells = {}
    for name, value in row["parameters"].items():
        cells[name] = value
        if interval := row.get("intervals", {}).get(name):
            cells[f"{name}_ci_low"], cells[f"{name}_ci_high"] = interval
    return cells | dict(row.get("fixed", {}))


def comparison(fits: pd.DataFrame, rivals: Sequence[str]) -> pd.DataFrame:
    """A row a model: totals, for how many people it is the best, and how common each rival is."""
    models, pooled = fits.groupby("model", sort=False), "evidence" in fits
    table = models[["decisions", *SCORES, "held_out_decisions"]].sum(min_count=1)
    table.insert(0, "people", models.size())
    for name, score in (("bic", -fits["bic"]), ("held_out", fits["held_out_log_likelihood"])):
        best = score == score.groupby(fits["participant"]).transform("max")
        table[f"best_by_{name}"] = best.groupby(fits["model"]).sum()
    if pooled:
        table = table.iloc[:, :2].assign(**SEPARATE).join(table.iloc[:, 2:])
        table = table.assign(**_doubts(fits, "separate_"), **POOLED)
        table["evidence"] = models["evidence"].sum()
    table = table.assign(**_doubts(fits, ""), **dict.fromkeys(Selection._fields, np.nan))
    if len(rivals) > 1:  # a model that is alone is the commonest whatever people do
        evidence = _by_person(fits, fits["evidence"] if pooled else -fits["bic"] / 2)[rivals]
        table.loc[rivals, [*Selection._fields]] = np.transpose(random_effects(evidence.to_numpy()))
    return table.reset_index()


def _doubts(fits: pd.DataFrame, prefix: str) -> dict[str, pd.Series]:
    """By model, for how many people a fit has not converged, or has ended on a bound."""
    doubts = {
        "not_converged": ~fits[f"{prefix}converged"],
        "on_a_bound": fits[f"{prefix}at_bound"] != "",
    }
    return {prefix + name: own.groupby(fits["model"]).sum() for name, own in doubts.items()}


def _by_person(fits: pd.DataFrame, score: pd.Series) -> pd.DataFrame:
    return fits.assign(score=score).pivot(index="participant", columns="model", values="score")


def contrasts(fits: pd.DataFrame) -> pd.DataFrame:
    """A person's mean advantage under one model over another. Positive favours `model`."""
    models = sorted(fits["model"].unique(), key=lambda model: model == "chance")
    rows = []
    for score, sign in (SCORES | ({"evidence": 1} if "evidence" in fits else {})).items():
        wide = sign * _by_person(fits, fits[score])
        rows += [[a, b, score, *estimate(wide[a] - wide[b])] for a, b in combinations(models, 2)]
    columns = ["model", "baseline", "score", "effect", "ci_low", "ci_high", "n"]
    return pd.DataFrame(rows, columns=columns).astype({"n": int})


def parameters(rows: Rows) -> pd.DataFrame:
    """How each model's free parameters are spread over people."""
    found: dict[tuple[str, str], list[tuple[float, bool]]] = {}
    for row in rows:
        for name, value in row["parameters"].items():
            on_bound = f" {name} " in f" {row['at_bound']} "
            found.setdefault((row["model"], name), []).append((value, on_bound))
    table = [
        [*keys, *np.quantile(values, [0.5, 0.25, 0.75]), sum(on_bounds)]
        for keys, own in found.items()
        for values, on_bounds in [zip(*own, strict=True)]
    ]
    columns = ["model", "parameter", "median", "lower_quartile", "upper_quartile", "on_a_bound"]
    return pd.DataFrame(table, columns=columns)


def recovery(rows: Rows) -> dict[str, pd.DataFrame]:
    """True against recovered parameters, and which model BIC picks for each true one."""
    fits = fits_table(rows, ["participant", "true_model", "model"])
    picked = fits.loc[fits.groupby(["true_model", "participant"], sort=False)["bic"].idxmin()]
    models = list(fits["model"].unique())
    confusion = pd.crosstab(picked["true_model"], picked["model"]).reindex(
        index=models, columns=models, fill_value=0
    )
    pairs = pd.DataFrame(
        [
            (row["model"], name, true, row["parameters"][name])
            for row in rows
            if row["model"] == row["true_model"]
            for name, true in row["truth"].items()
        ],
        columns=["model", "parameter", "true", "recovered"],
    )
    quality = pd.DataFrame(
        [
            (*keys, len(some), _rank_correlation(some["true"], some["recovered"]))
            for keys, some in pairs.groupby(["model", "parameter"], sort=False)
        ],
        columns=["model", "parameter", "n", "rank_correlation"],
    )
    return {
        "recovery": pairs,
        "parameter_recovery": quality.assign(
            pinned_down=quality["rank_correlation"] >= PINNED_DOWN
        ),
        "model_recovery": confusion.rename_axis(index="true_model", columns=None).reset_index(),
    }


def _rank_correlation(a: pd.Series, b: pd.Series) -> float:
    return a.corr(b, method="spearman") if min(a.nunique(), b.nunique()) > 1 else np.nan
