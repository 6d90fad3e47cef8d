"""Shortest paths on a map, and the assignment of agents to goals that the planner follows."""

from functools import lru_cache

import numpy as np
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import dijkstra

from iblgrid._compiled.arrays import Array
from iblgrid.worlds.maps import MOVES, NOWHERE

STEP_COST = 0.01  # what a move is worth, against a goal's value
UNREACHABLE = 1e6

Goals = tuple[tuple[int, float], ...]  # each one's cell and value


class Atlas:
    """What all the planners on one map share."""

    def __init__(self, neighbour: Array, ends_walk: Array) -> None:
        here, action = np.nonzero((neighbour != NOWHERE) & ~ends_walk[:, None])
        moves = neighbour[here, action], here.astype(np.int32)
        self.neighbour = neighbour
        self.backwards = csr_array((np.ones(len(here)), moves), (len(neighbour),) * 2)
        self.distances: dict[int, Array] = {}
        self.latest: tuple[object, dict[int, int]] = None, {}

    def first_moves(
        self, agent: int, cells: tuple[int, ...], goals: Goals, occupants: Array
    ) -> list[int]:
        """The free moves towards an agent's goal or, if there are none, aside."""
        if (latest := self.latest)[0] != (cells, goals):
            latest = self.latest = (cells, goals), self._assignment(cells, goals)
        reachable = enumerate(self.neighbour[cells[agent]].tolist())
        free = {move: cell for move, cell in reachable if cell != NOWHERE and not occupants[cell]}
        choices = list(free) or list(range(len(MOVES)))
        if (goal := latest[1].get(agent)) is None:
            return choices
        moves = self._moves_to(goal)
        nearer = [move for move, cell in free.items() if moves[cell] < moves[cells[agent]]]
        return (
            nearer or [move for move, cell in free.items() if moves[cell] < UNREACHABLE] or choices
        )

    def _moves_to(self, goal: int) -> Array:
        if goal not in self.distances:
            moves = dijkstra(self.backwards, indices=goal, unweighted=True)
            self.distances[goal] = moves.clip(max=UNREACHABLE)
        return self.distances[goal]

    def _assignment(self, cells: tuple[int, ...], goals: Goals) -> dict[int, int]:
        """The goal of each agent that gets one. An agent that has stopped is NOWHERE."""
        agents = [agent for agent, cell in enumerate(cells) if cell != NOWHERE]
        if not goals:
            return {}
        moves = np.array([self._moves_to(goal) for goal, _ in goals])[:, [cells[a] for a in agents]]
        values = np.array([value for _, value in goals])
        pairs = zip(*linear_sum_assignment(STEP_COST * moves - values[:, None]), strict=True)
        return {agents[agent]: goals[goal][0] for goal, agent in pairs}


@lru_cache(maxsize=4)
def atlas(neighbour: bytes, ends_walk: bytes) -> Atlas:
    neighbours = np.frombuffer(neighbour, np.int32).reshape(-1, len(MOVES))
    return Atlas(neighbours, np.frombuffer(ends_walk, bool))
