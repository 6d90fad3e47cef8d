"""Reproduce the specialization paper: 8 conditions x 11 maps x 1,000 episodes x 4 IBL agents.

Takes every option of `iblgrid run`, such as --maps 33 or --set decay=0.3 --out results/decay.
"""

from pathlib import Path

import iblgrid

ROOT = Path(__file__).parent.parent

design = iblgrid.design("specialization")
iblgrid.main(design, out=ROOT / "data/specialization", figures=ROOT / "figures/specialization")
