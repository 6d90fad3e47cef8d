"""Tune each learner of the ibl-vs-dqn study: six candidates, on maps and seeds that it never uses.

Its runs take 27 minutes of processor time. It writes data/tuning/candidates.csv.
"""

from pathlib import Path

import pandas as pd

import iblgrid
from iblgrid.replications.comparison_design import GRIDS, SEARCH

OUT = Path(__file__).parent.parent / "data/tuning"

runs = iblgrid.run(SEARCH, OUT, figures=False).runs
runs["score"] = runs["coordination"].fillna(runs["tasks"])
tables = []
for (world, learner), grid in GRIDS.items():
    own = runs[(runs["world"] == world) & (runs["learner"] == learner)]
    scores = own.groupby(["world", "learner", *grid], as_index=False)["score"].mean()
    tables.append(scores.assign(best=scores.index == scores["score"].idxmax()))
candidates = pd.concat(tables)
candidates = candidates[[*candidates.columns.drop(["score", "best"]), "score", "best"]]
candidates.to_csv(OUT / "candidates.csv", index=False, float_format="%.6g")
print(candidates.to_string(index=False, na_rep=""))
