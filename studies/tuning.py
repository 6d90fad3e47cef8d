"""Tune each learner of the ibl-vs-dqn study, on maps and seeds that the study never uses.

It needs the extra `tuning`, and resumes if stopped.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import optuna
import pandas as pd

from iblgrid.jobs.workers import job_count
from iblgrid.replications.figures.comparison import search
from iblgrid.replications.search import run_search
from iblgrid.replications.search_spaces import SEARCHES
from iblgrid.source import source_hash
from iblgrid.study.csvfiles import write_csv
from iblgrid.study.figures import Drawing

ROOT = Path(__file__).parent.parent
OUT = ROOT / "data/tuning"

optuna.logging.set_verbosity(optuna.logging.WARNING)
checkpoints = [OUT / f"runs/{world}-{learner}-{source_hash()}.json" for world, learner in SEARCHES]
with ThreadPoolExecutor(job_count(None)) as threads:
    found = list(threads.map(run_search, SEARCHES.values(), checkpoints))
candidates, ranges = (
    pd.concat(tables, keys=SEARCHES, names=["world", "learner"]).reset_index(["world", "learner"])
    for tables in zip(*found, strict=True)
)
write_csv(candidates, OUT / "candidates.csv")
write_csv(ranges, OUT / "ranges.csv")
figures = {"figure-1-search": partial(search, candidates)}
Drawing(ROOT / "figures/tuning", "png").save(figures, OUT)
print(candidates[candidates["best"]].to_string(index=False, na_rep=""))
