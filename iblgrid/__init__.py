"""Instance-based learning and DQN teams in gridworlds, for the study of coordination."""

# Lazily, so that `iblgrid --help` loads neither numba nor pandas.
lazy from iblgrid._compiled.objects import compiled as compiled
lazy from iblgrid.adapters.environment import parallel_env as parallel_env
lazy from iblgrid.adapters.training import train as train
lazy from iblgrid.analysis.intervals import contrast as contrast, summarise as summarise
lazy from iblgrid.analysis.metrics import (
    coordination as coordination,
    division_of_labour as division_of_labour,
    efficiency as efficiency,
    specialization as specialization,
)
lazy from iblgrid.api import design as design, load as load, report as report, run as run
lazy from iblgrid.bounds import Bounds as Bounds
lazy from iblgrid.cli import main as main
lazy from iblgrid.contract import check as check
lazy from iblgrid.declared import parameter as parameter
lazy from iblgrid.errors import IblgridError as IblgridError
lazy from iblgrid.fitting.fits import Fits as Fits, fit as fit
lazy from iblgrid.fitting.rates import fit_rates as fit_rates, predict as predict
lazy from iblgrid.models.base import Model as Model
lazy from iblgrid.models.ibl.agent import IBLAgent as IBLAgent
lazy from iblgrid.models.ibl.similarity import (
    bounded_linear_similarity as bounded_linear_similarity,
    bounded_quadratic_similarity as bounded_quadratic_similarity,
    positive_linear_similarity as positive_linear_similarity,
    positive_quadratic_similarity as positive_quadratic_similarity,
)
lazy from iblgrid.models.ibl.standalone.delayed import DelayedResponse as DelayedResponse
lazy from iblgrid.results import Results as Results
lazy from iblgrid.study.crossplay import cross_play as cross_play
lazy from iblgrid.study.design import Design as Design, Part as Part
lazy from iblgrid.study.team import Team as Team
lazy from iblgrid.worlds.base import World as World
lazy from iblgrid.worlds.games import RepeatedGame as RepeatedGame
lazy from iblgrid.worlds.grid import Area as Area
lazy from iblgrid.worlds.percept import Percept as Percept
lazy from iblgrid.worlds.rooms import Rooms as Rooms
lazy from iblgrid.worlds.targets import Targets as Targets

# Two need an extra, so `import *` leaves them out.
__all__ = [name for name in dir() if name[0] != "_" and name not in ("parallel_env", "train")]
