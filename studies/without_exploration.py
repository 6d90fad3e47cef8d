"""Test the comparison's trained teams with no random moves, on the first four target maps.

The tuned DQN explores to the end of its training, which might hide what it has learned.
"""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import iblgrid
from iblgrid.analysis.intervals import summarise
from iblgrid.replications.comparison_design import TUNED
from iblgrid.replications.specialization import FACTORS
from iblgrid.study.csvfiles import write_csv

OUT = Path(__file__).parent.parent / "data/without-exploration"
MAPS, TRAINED, TESTED = 4, 1000, 100

rows = []
for learner, number, *levels in product(("ibl", "q", "dqn"), range(MAPS), *FACTORS.values()):
    condition = dict(zip(FACTORS, levels, strict=True))
    team = iblgrid.Team(number, learner=learner, **condition, **TUNED["targets", learner])
    team.train(TRAINED - TESTED)
    training = iblgrid.coordination(team.train(TESTED)).item()
    greedy: dict[str, Any] = {} if learner == "ibl" else {"epsilon_start": 0, "epsilon_end": 0}
    with TemporaryDirectory() as folder:
        team.save(file := Path(folder, "team.npz"))
        test = iblgrid.coordination(iblgrid.Team.load(file, **greedy).evaluate(TESTED)).item()
    scores = {"training": training, "test": test, "gain": test - training}
    rows.append({"learner": learner, **condition, "map": number, "replicate": 0, **scores})

runs = pd.DataFrame(rows)
summary = summarise(runs, ["learner"], ["training", "test", "gain"])
write_csv(runs, OUT / "runs.csv")
write_csv(summary, OUT / "summary.csv")
print(summary.to_string(index=False))
