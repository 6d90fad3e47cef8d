"""The built-in studies: each module has a design, and what it makes of the runs."""

from iblgrid.replications.four_rooms import FourRooms
from iblgrid.replications.ibl_vs_dqn import IblVsDqn
from iblgrid.replications.sensitivity import Sensitivity
from iblgrid.replications.specialization import Specialization
from iblgrid.study.design import Design
from iblgrid.study.study import Study

BUILT_IN = Specialization(), FourRooms(), IblVsDqn(), Sensitivity()
STUDIES: dict[str, Study] = {study.design.name: study for study in BUILT_IN}


def study_for(design: Design) -> Study:
    """The built-in study of that name, unless the design has other factors."""
    study = STUDIES.get(design.name)
    return study if study and study.suits(design) else Study()
