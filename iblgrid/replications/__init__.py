"""The built-in studies: each module has a design, claims and figures."""

from iblgrid.errors import unknown
from iblgrid.replications.four_rooms import FourRooms
from iblgrid.replications.specialization import Specialization
from iblgrid.study.study import Study

STUDIES: dict[str, Study] = {study.design.name: study for study in (Specialization(), FourRooms())}


def study_named(name: str) -> Study:
    if name not in STUDIES:
        raise unknown("study", name, STUDIES)
    return STUDIES[name]
