"""One person's task and trials, as the arrays that a model is taken through.

The task is a graph. A node is a point of decision: some options on offer together, or a cell of a
maze. Its edges are the choices there.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iblgrid._compiled.arrays import Array

GOAL = -1  # where an edge leads that ends the trial
NOTHING, CHOSEN, EVERY = range(3)  # whose outcomes a trial shows


class Task(NamedTuple):
    first_edge: Array  # by node, and one more
    situation: Array  # by node: the number of its context, or of its cell
    action: Array  # by edge: the number of its label, or of its move
    option: Array  # by edge: its number in memory, which edges of different nodes can share
    leads_to: Array  # by edge: a node, or GOAL
    success: Array  # by edge: whether a trial that ends on it counts as a success
    first_payoff: Array  # by edge, and one more
    payoff: Array
    cumulative: Array  # the probability of this payoff or an earlier one of its edge
    kind: Array  # by option: only options of one kind can match each other in part
    attributes: Array  # by option and attribute, from 0 to 1
    options: int
    widest: int  # the most edges at a node
    max_steps: int  # in a trial that a model plays

    def node_of(self, edges: Array) -> Array:
        return np.searchsorted(self.first_edge, edges, side="right") - 1


class History(NamedTuple):
    """The trials on which a person chose, and the decisions in them."""

    start: Array  # by trial: a node
    afresh: Array  # by trial: whether all is forgotten before it
    wait: Array  # by trial: the ticks of time that passed before it with no decision
    condition: Array  # by trial: an index into the person's conditions
    shows: Array  # by trial: NOTHING, CHOSEN or EVERY
    forgone: Array  # by trial and place among its node's edges; NaN if chosen or not shown
    steps: Array  # by trial
    edge: Array  # by decision
    outcome: Array  # by decision; NaN if not shown

    def first(self, trials: int) -> History:
        """The history as it stood after so many trials."""
        *by_trial, edge, outcome = self
        decisions = int(self.steps[:trials].sum())
        earlier = [*(a[:trials] for a in by_trial), edge[:decisions], outcome[:decisions]]
        return History(*earlier)


def plain_history(start: Array, afresh: Array) -> History:
    """Trials of one decision each, with feedback on the choice, for a model to play."""
    trials = len(start)
    return History(
        start=np.array(start, np.int64),
        afresh=np.array(afresh, bool),
        wait=np.zeros(trials, np.int64),
        condition=np.zeros(trials, np.int64),
        shows=np.full(trials, CHOSEN, np.int64),
        forgone=np.zeros((trials, 0)),
        steps=np.ones(trials, np.int64),
        edge=np.zeros(trials, np.int64),
        outcome=np.zeros(trials),
    )


@dataclass(frozen=True)
class Person:
    """All that a fit needs of one participant. None of it depends on other people's outcomes."""

    name: str
    task: Task
    history: History
    actions: tuple[str, ...]  # the labels that `task.action` numbers
    conditions: tuple[str, ...]  # those that this person met; ("",) without such a column
    first_held_out: int  # a trial; 0 if none can be held out
    digest: str  # of all of the above
