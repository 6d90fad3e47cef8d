"""The specialization paper's claims on 110 maps, under clustered and under spread spawns."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import iblgrid

OUT = Path(__file__).parent.parent / "data/specialization-110-maps"

design = iblgrid.design("specialization").replace(maps=110)
tables: dict[str, dict[str, pd.DataFrame]] = {"summary": {}, "claims": {}, "contrasts": {}}
for placement in ("clustered", "spread"):
    with TemporaryDirectory() as folder:
        results = iblgrid.run(design.set(placement=placement), folder, figures=False)
        for name, parts in tables.items():
            parts[placement] = results.table(name)

OUT.mkdir(parents=True, exist_ok=True)
for name, parts in tables.items():
    table = pd.concat(parts, names=["placement"]).reset_index("placement")
    table.to_csv(OUT / f"{name}.csv", index=False, float_format="%.10g")
print(f"Tables: {OUT}")
