"""The kinds of agent. They know no study."""

from iblgrid.agents.base import Learner
from iblgrid.agents.dqn.settings import DQN
from iblgrid.agents.ibl.settings import IBL

LEARNERS: dict[str, type[Learner]] = {learner.name: learner for learner in (IBL, DQN)}
