"""Judge the specialization paper's claims under 128 readings of what it leaves unsaid.

Takes every option of `iblgrid run`, and resumes if stopped.
"""

from pathlib import Path

import iblgrid

ROOT = Path(__file__).parent.parent

design = iblgrid.design("sensitivity")
iblgrid.main(design, out=ROOT / "data/sensitivity", figures=ROOT / "figures/sensitivity")
