"""Play the thesis's local and merged views under two other readings, once each.

The default reading's runs come from data/four-rooms. It resumes if stopped.
"""

from functools import partial
from pathlib import Path

import pandas as pd

import iblgrid
from iblgrid.replications.figures.rooms import readings
from iblgrid.replications.four_rooms_readings import DEFAULT, DESIGNS, PLAYED, compared
from iblgrid.study.csvfiles import write_csv
from iblgrid.study.figures import Drawing

ROOT = Path(__file__).parent.parent
OUT = ROOT / "data/four-rooms-readings"

results = {DEFAULT: iblgrid.load(ROOT / "data/four-rooms")}
for name, design in DESIGNS.items():
    results[name] = iblgrid.run(design, OUT / "runs" / name, figures=False)


def gathered(name: str) -> pd.DataFrame:
    parts = {reading: each.table(name) for reading, each in results.items()}
    table = pd.concat(parts, names=["reading"]).reset_index("reading").reset_index(drop=True)
    return table[table[list(PLAYED)].isin(PLAYED).all(axis=1)]


runs, curves = gathered("runs"), gathered("curves")
claims = compared(runs)
write_csv(runs, OUT / "runs.csv")
write_csv(curves[["reading", *PLAYED, "episode", "metric", "mean"]], OUT / "curves.csv")
write_csv(claims, OUT / "claims.csv")
figures = {"figure-1-learning": partial(readings, curves)}
Drawing(ROOT / "figures/four-rooms-readings", "png").save(figures, OUT)
print(claims[claims["decides"]].to_string(columns=["claim", "part", "reading", "holds"]))
