"""Figures: tables in, Matplotlib figures out."""

from iblgrid.process import import_seaborn

import_seaborn()
