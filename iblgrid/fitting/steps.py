"""The values of a parameter at which a person's likelihood jumps, and which a search would miss."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid.fitting.history import Person
from iblgrid.fitting.models import Bounds, Candidate
from iblgrid.models.ibl.settings import IBL

MOST_STEPS, MOST_TIES = 40, 3
DEFAULT = "default_utility"


def steps_in(model: Candidate, person: Person, bounds: Mapping[str, Bounds]) -> dict[str, Array]:
    """Where an initial value passes an outcome, an untried option overtakes a tried one."""
    history = person.history
    outcomes = np.unique(history.outcome)
    if len(outcomes) > MOST_STEPS:  # then it is the first of each problem that count
        firsts = (history.steps.cumsum() - history.steps)[history.afresh]
        outcomes = np.unique(history.outcome[firsts[:MOST_STEPS]])
    steps = {}
    for name, own in bounds.items():
        inside = outcomes[(own.low < outcomes) & (outcomes < own.high)]
        if model.declared[name.partition("[")[0]].unit == "outcome" and len(inside):
            steps[name] = inside
    return steps


def tying_outcomes(model: Candidate, person: Person) -> list[float]:
    """The commonest outcomes that two options of one situation have both paid.

    With exactly that default utility the two can tie, and with any other one of them leads. So
    IBL's likelihood may have a spike there, on which no search would land.
    """
    free, history = model.free(person), person.history
    own = [bounds for name, bounds in free.items() if name.partition("[")[0] == DEFAULT]
    # A rule that adds a discounted future stores other values than the outcomes.
    if not (own and isinstance(model.model, IBL)) or model.model.discounted_by in free:
        return []
    node = person.task.node_of(history.edge)
    paid = pd.DataFrame({"node": node, "edge": history.edge, "outcome": history.outcome})
    shared = paid.groupby(["node", "outcome"])["edge"].transform("nunique") > 1
    outcomes = paid["outcome"][shared & paid["outcome"].between(own[0].low, own[0].high)]
    return outcomes.value_counts().index[:MOST_TIES].tolist()
