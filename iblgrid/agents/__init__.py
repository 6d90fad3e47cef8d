"""The kinds of agent. They know no study."""

from iblgrid.agents.base import Learner
from iblgrid.agents.chance import Random
from iblgrid.agents.custom import Custom, PyIBL
from iblgrid.agents.dqn.settings import DQN
from iblgrid.agents.ibl.settings import IBL
from iblgrid.agents.planner import Planner
from iblgrid.agents.tabular import QLearning

KINDS = IBL, DQN, QLearning, Random, Planner, PyIBL, Custom
LEARNERS: dict[str, type[Learner]] = {kind.name: kind for kind in KINDS}
