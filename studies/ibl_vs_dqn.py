"""Compare IBL with DQN in both worlds, beside yardsticks, in mixed teams, and with a novice.

Takes every option of `iblgrid run`, and resumes if stopped.
"""

from pathlib import Path

import iblgrid

ROOT = Path(__file__).parent.parent

design = iblgrid.design("ibl-vs-dqn")
iblgrid.main(design, out=ROOT / "data/ibl-vs-dqn", figures=ROOT / "figures/ibl-vs-dqn")
