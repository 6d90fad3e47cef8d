"""The thesis's first two experiments under the other readings that change their outcome."""

from itertools import product
from typing import Any

import pandas as pd

from iblgrid.analysis.claims import Evidence
from iblgrid.replications.four_rooms import FACTORS, FourRooms
from iblgrid.replications.four_rooms_claims import CLAIMS, DYNAMIC, STATIC

DEFAULT = "default"
READINGS: dict[str, dict[str, Any]] = {
    "collision-cost": {"collision_cost": 1},
    "same-room": {"new_task": "same-room"},
}
PLAYED: dict[str, list[Any]] = {"experiment": [STATIC, DYNAMIC], "view": ["local", "merged"]}
DESIGNS = {name: FourRooms.design.only(**PLAYED).set(**own) for name, own in READINGS.items()}


def compared(runs: pd.DataFrame) -> pd.DataFrame:
    """Each part of a claim that these conditions can test: its effect under each reading.

    A reading decides a part if all of its runs fall on the other side of zero from all of the
    default's. `runs` is like `runs.csv`, with a column `reading`.
    """
    every = pd.DataFrame(product(*FACTORS.values()), columns=list(FACTORS))
    rows = []
    for reading, own in runs.groupby("reading", sort=False):
        # A condition that was not played gets empty rows, so that a claim's other parts remain.
        cells = every.merge(own[["map", "replicate"]].drop_duplicates(), how="cross")
        evidence = Evidence(cells.merge(own, how="left"), FACTORS)
        for claim in CLAIMS:
            for part, effects in claim.parts(evidence).items():
                numbers = effects.agg(["mean", "min", "max", "count"])
                rows.append([claim.id, claim.statement, part, reading, *numbers])
    columns = ["claim", "statement", "part", "reading", "effect", "least", "most", "n"]
    table = pd.DataFrame(rows, columns=columns).query("n > 0").astype({"n": int})
    sign = (table["least"] > 0).astype(int) - (table["most"] <= 0)
    table["holds"] = sign.map({1: "yes", 0: "in some runs", -1: "no"})
    parts = [table["claim"], table["part"]]
    usual = sign.where(table["reading"] == DEFAULT).groupby(parts).transform("max")
    order = table.groupby(parts, sort=False).ngroup()
    return table.assign(decides=sign * usual == -1).iloc[order.argsort(kind="stable")]
