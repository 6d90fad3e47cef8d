"""Reproduce the four-room thesis: 4 experiments x 3 views, with teams of independent DQN agents.

It plays each condition three times, which takes hours, and resumes if stopped. Takes every option
of `iblgrid run`, such as --episodes 500 --out results/short.
"""

from pathlib import Path

import iblgrid

ROOT = Path(__file__).parent.parent

design = iblgrid.design("four-rooms").replace(replicates=3)
iblgrid.main(design, out=ROOT / "data/four-rooms", figures=ROOT / "figures/four-rooms")
