"""The searches that tune each learner of the comparison of IBL with DQN."""

from functools import partial

from iblgrid.models.ibl.settings import IBL
from iblgrid.replications.comparison_design import (
    GIVEN,
    LEARNERS,
    ROOMS_EPISODES,
    SHORT_EPISODES,
    Values,
)
from iblgrid.replications.search import Course, Range, Search, Space, Stage

# Every level of every factor is in two of the first four.
TARGETS = [
    {"world": "targets", "rewards": rewards, "spawn": spawn, "fov": fov}
    for rewards, spawn, fov in (
        *(("uniform", "distinct", 1), ("uniform", "common", 3)),
        *(("dirichlet", "distinct", 3), ("dirichlet", "common", 1)),
        *(("uniform", "distinct", 3), ("uniform", "common", 1)),
        *(("dirichlet", "distinct", 1), ("dirichlet", "common", 3)),
    )
]
ROOMS = [{"world": "rooms", "spawn": spawn} for spawn in ("static", "dynamic")]
COURSES = {
    "targets": Course(TARGETS, [Stage(4, 200), Stage(4, 500), Stage(8, 1000)], 1000, 120, 3),
    "rooms": Course(ROOMS, [Stage(2, 250), Stage(2, 750), Stage(2, ROOMS_EPISODES)], 100, 24),
    "short": Course(ROOMS, [Stage(2, 5), Stage(2, 10), Stage(2, SHORT_EPISODES)], 100, 24),
}
# The transitions on which a DQN may train per episode. Its time grows in proportion.
MOST_REPLAYED = {"targets": 2048, "rooms": 1024, "short": 8192}

DISCOUNT = Range(0.6, 0.98, "near 1", most=0.999)
EXACT: Space = {
    "credit": ("equal", "discounted", "td"),
    "credit_discount": DISCOUNT,
    "credit_rate": Range(0.1, 1, most=1),
    "credit_collisions": (False, True),
    "decay": Range(0.1, 2, most=20),
    "noise": Range(0.02, 0.5),
    "default_utility": Range(0.05, 2),
}
GENERALISING: Space = {
    **EXACT,
    "generalise": ("both", "cell", "view"),
    "mismatch_penalty": Range(5, 1000),
    "view_weight": Range(0.05, 0.95, "linear", least=0.01, most=0.99),
}
EXPLORING: Space = {
    "discount": DISCOUNT,
    "epsilon_start": Range(0, 1, "linear", most=1),
    "epsilon_decay": Range(0.8, 0.999, "near 1"),
    "epsilon_end": Range(0.003, 0.2, most=1),
}
Q: Space = {
    **EXPLORING,
    "learning_rate": Range(0.03, 1, most=1),
    "initial_value": Range(-0.2, 1.5, "linear", least=-10),
    "trace_decay": Range(0, 1, "linear", most=1),
}


def _dqn_space(world: str) -> Space:
    most = MOST_REPLAYED[world] // 16
    return {
        **EXPLORING,
        "learning_rate": Range(1e-4, 3e-3),
        "batch_size": (16, 32, 64),
        "updates_per_episode": Range(4, most, "whole", least=1, most=most),
        "target_period": Range(1, 30, "whole", least=1),
        "replay_capacity": Range(500, 50_000, "whole", least=64, most=500_000),
    }


def _in_effect(values: Values) -> Values:
    idle = IBL(**values).idle()
    return {name: value for name, value in values.items() if name not in idle}


def _affordable(world: str, values: Values) -> Values:
    most = MOST_REPLAYED[world] // values["batch_size"]
    return values | {"updates_per_episode": min(values["updates_per_episode"], most)}


# Each search starts from the best settings that a few trials by hand had found.
IBL_START: Values = {"credit": "discounted", "credit_discount": 0.9, "credit_rate": 0.75}
IBL_START |= {"credit_collisions": False, "decay": 0.5, "noise": 0.1, "default_utility": 0.4}
GENERALISING_START = IBL_START | {"generalise": "view", "mismatch_penalty": 40, "view_weight": 0.5}
EXPLORER: Values = {"discount": 0.9, "epsilon_start": 1, "epsilon_decay": 0.99, "epsilon_end": 0.02}
Q_START = EXPLORER | {"learning_rate": 0.6, "initial_value": 0, "trace_decay": 0}
DQN_START = EXPLORER | {"learning_rate": 1e-3, "batch_size": 32, "updates_per_episode": 32}
DQN_START |= {"target_period": 1, "replay_capacity": 2000, "epsilon_decay": 0.97}
ROOMS_DQN_START = DQN_START | {"learning_rate": 3e-4, "updates_per_episode": 8}
ROOMS_DQN_START |= {"target_period": 10, "replay_capacity": 20_000, "epsilon_decay": 0.996}
STARTS = {
    ("targets", "dqn"): DQN_START,
    ("rooms", "dqn"): ROOMS_DQN_START,
    ("targets", "ibl"): IBL_START,
    ("targets", "ibl-generalising"): GENERALISING_START,
    ("targets", "q"): Q_START | {"epsilon_start": 0},
    ("rooms", "ibl"): IBL_START,
    ("rooms", "ibl-view"): IBL_START,
    ("rooms", "q"): Q_START | {"learning_rate": 0.1, "epsilon_decay": 0.9988},
    ("short", "ibl-view"): IBL_START,
    ("short", "ibl-view-generalising"): GENERALISING_START | {"mismatch_penalty": 100},
    ("short", "dqn"): DQN_START | {"epsilon_decay": 0.8},
}


def _search(world: str, learner: str) -> Search:
    course, given, start = COURSES[world], LEARNERS[learner], STARTS[world, learner]
    if learner == "dqn":
        given = given | GIVEN[world]
        return Search(course, given, _dqn_space(world), start, partial(_affordable, world))
    if learner == "q":
        return Search(course, given, Q, start)
    space = GENERALISING if "generalise" in start else EXACT
    return Search(course, given, space, start, _in_effect)


SEARCHES = {key: _search(*key) for key in STARTS}
