"""How far the specialization paper's claims depend on the readings of what it leaves unsaid."""

from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from iblgrid.analysis.claims import Evidence, judge
from iblgrid.replications.specialization import CLAIMS, FACTORS, early_coordination
from iblgrid.study.batches import Batch
from iblgrid.study.design import Design, Part
from iblgrid.study.figures import Figures
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import ResultTables
from iblgrid.study.study import Study, Tables
lazy from iblgrid.replications.figures.sensitivity import support

TWO_WAYS: dict[str, list[Any]] = {  # the default first
    "placement": ["clustered", "spread"],
    "spawn_order": ["rotating", "random"],
    "concentration": [0.5, 0.01],
    "decay": [0.5, 1.0],
    "noise": [0.25, 0.5],
    "default_utility": [0.4, 0.1],
}
CREDIT = {
    "equal": {"credit": "equal"},
    "collisions too": {"credit": "equal", "credit_collisions": True},
    "discounted": {"credit": "discounted"},
    "none": {"credit": "none"},
}
COLLISION_COSTS = [0.05, 0.06]  # the penalty in place of the step's cost, or on top of it
READINGS = [*TWO_WAYS, "collision_cost", "credit"]
VERDICTS = ["supported", "unclear", "contradicted"]

# Half of the 64 combinations: those that depart from the defaults an even number of times. Any
# five readings are then still fully crossed, so that no reading's effect is mixed with another's.
HALF = [
    dict(zip(TWO_WAYS, ways, strict=True))
    for ways in product((0, 1), repeat=len(TWO_WAYS))
    if sum(ways) % 2 == 0
]


def _variant(ways: dict[str, int]) -> Part:
    """The collision cost departs where an odd number of the first three readings do.

    It is then crossed in full with any two others, without doubling the variants.
    """
    levels = {name: [TWO_WAYS[name][way]] for name, way in ways.items()}
    cost = COLLISION_COSTS[sum(list(ways.values())[:3]) % 2]
    return Part(factors=levels | {"collision_cost": [cost]})


class Sensitivity(Study):
    design = Design(
        name="sensitivity",
        parts=list(map(_variant, HALF)),
        factors={"credit": list(CREDIT)} | FACTORS,
        meanings={"credit": CREDIT},
    )
    omitted = ("episodes", "curves")
    closing = "robustness"

    def suits(self, design: Design) -> bool:
        return {*design.columns, "collision_cost"} == set(self.design.columns)

    def more_metrics(self, batch: Batch) -> pd.DataFrame:
        return early_coordination(batch)

    def conclusions(self, finished: pd.DataFrame, tables: Tables, manifest: Manifest) -> Tables:
        verdicts, readings = [], list(tables["runs"].filter(READINGS))
        for levels, runs in tables["runs"].groupby(readings, sort=False):
            evidence = Evidence(finished.loc[finished.index.intersection(runs.index)], FACTORS)
            variant = dict(zip(readings, levels, strict=True))
            claims = judge(CLAIMS, evidence)
            verdicts.append(claims.assign(**variant)[[*readings, *claims]])
        claims = pd.concat(verdicts, ignore_index=True)
        return {"claims": claims, "robustness": robustness(claims)}

    def figures(self, results: ResultTables) -> Figures:
        table = results.table("robustness")
        if not table["variants"].any():
            return {}
        return {"figure-1-support": partial(support, table, support_by_reading(results.claims))}


def support_by_reading(claims: pd.DataFrame) -> pd.DataFrame:
    """For each claim, the share of variants that support it at each level of each reading."""
    supported = (
        (claims["verdict"] == "supported").where(claims["verdict"] != "not run").astype(float)
    )
    shares = {
        reading: supported.groupby(
            [claims[reading].astype(str), claims["claim"]], sort=False
        ).mean()
        for reading in claims.filter(READINGS)
    }
    return pd.concat(shares, names=["reading", "level", "claim"]).rename("share").reset_index()


def robustness(claims: pd.DataFrame) -> pd.DataFrame:
    """For each claim, the shares of its verdicts, and the reading that sways its support most."""
    judged = claims[claims["verdict"] != "not run"]
    learning = judged[judged["credit"] != "none"]
    table = pd.DataFrame(index=pd.Index([claim.id for claim in CLAIMS], name="claim"))
    table["variants"] = judged["claim"].value_counts().reindex(table.index, fill_value=0)
    for verdict in VERDICTS:
        table[verdict] = (judged["verdict"] == verdict).groupby(judged["claim"]).mean()
    table["right_sign"] = (judged["effect"] > 0).groupby(judged["claim"]).mean()
    table["supported_with_credit"] = (
        (learning["verdict"] == "supported").groupby(learning["claim"]).mean()
    )
    shares = support_by_reading(claims).groupby(["claim", "reading"], sort=False)["share"]
    sway = (shares.max() - shares.min()).fillna(0).unstack()
    table["decided_by"] = sway.idxmax(axis=1).where(sway.max(axis=1) > 0)
    table["sway"] = sway.max(axis=1)
    return table.reset_index()
