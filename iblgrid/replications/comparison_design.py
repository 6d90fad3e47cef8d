"""Who plays where in the comparison of IBL with DQN, and the search that tuned them."""

from typing import Any

from iblgrid.replications.specialization import FACTORS
from iblgrid.study.design import Design, Part

WORLDS: dict[str, dict[str, Any]] = {
    "targets": {"world": ["targets"], **FACTORS},
    "rooms": {"world": ["rooms"], "spawn": ["static", "dynamic"]},
}
# Neither tuned nor searched. The floor keeps a greedy agent from looping for a whole episode.
EXPLORERS = {"epsilon_end": 0.02, "target_period": 10}
GIVEN: dict[str, dict[str, Any]] = {
    "targets": EXPLORERS | {"view": "relative"},
    "rooms": EXPLORERS | {"view": "merged", "episodes": 2500},
}
LEARNERS: dict[str, dict[str, Any]] = {
    "ibl": {"learner": "ibl"},
    "ibl-view": {"learner": "ibl", "state": "view"},
    "dqn": {"learner": "dqn"},
    "q": {"learner": "q"},
}

# Six candidates for every learner. Epsilon falls to 0.05 by three tenths of a run, or by its end.
IBL_GRID = {"noise": [0.1, 0.25, 0.5], "credit": ["equal", "discounted"]}
DQN_RATES, Q_RATES = [1e-4, 3e-4, 1e-3], [0.03, 0.1, 0.3]
DECAYS = {"targets": [0.99, 0.997], "rooms": [0.996, 0.9988]}
GRIDS: dict[tuple[str, str], dict[str, Any]] = {
    **{(world, "ibl"): IBL_GRID for world in WORLDS},
    ("rooms", "ibl-view"): IBL_GRID,
    **{(w, "dqn"): {"learning_rate": DQN_RATES, "epsilon_decay": DECAYS[w]} for w in WORLDS},
    **{(w, "q"): {"learning_rate": Q_RATES, "epsilon_decay": DECAYS[w]} for w in WORLDS},
}
SEARCH = Design(
    name="tuning",
    parts=[
        Part(factors={"learner": [learner]} | WORLDS[world] | grid, settings=GIVEN[world])
        for (world, learner), grid in GRIDS.items()
    ],
    meanings={"learner": LEARNERS},
    seed=1,  # the study has seed 0, and maps from 0
    first_map=1000,
    maps=2,
)

# The best candidates of studies/tuning.py. A test holds them to data/tuning/candidates.csv.
TUNED: dict[tuple[str, str], dict[str, Any]] = {
    ("targets", "ibl"): {"noise": 0.1, "credit": "discounted"},
    ("targets", "dqn"): {"learning_rate": 1e-3, "epsilon_decay": 0.99},
    ("targets", "q"): {"learning_rate": 0.3, "epsilon_decay": 0.99},
    ("rooms", "ibl"): {"noise": 0.1, "credit": "discounted"},
    ("rooms", "ibl-view"): {"noise": 0.1, "credit": "discounted"},
    ("rooms", "dqn"): {"learning_rate": 3e-4, "epsilon_decay": 0.996},
    ("rooms", "q"): {"learning_rate": 0.1, "epsilon_decay": 0.9988},
}

MIXED = {f"{n}-ibl-{4 - n}-dqn": ["ibl"] * n + ["dqn"] * (4 - n) for n in (1, 2, 3)}
WITH_NOVICE = {"ibl+novice": "ibl", "dqn+novice": "dqn"}
PROBED: dict[str, list[Any]] = {"rewards": ["uniform"], "spawn": ["distinct"], "fov": [1, 3]}
PLANNER_EPISODES = 250  # in the rooms, where it is slow, and it has nothing to learn


def _part(world: str, teams: dict[str, dict[str, Any]], **changes: Any) -> Part:
    tuned = {kind: TUNED[world, kind] for kind in ("ibl", "dqn", "q")}
    factors = (
        {"world": [world], "learner": list(teams)} | WORLDS[world] | changes.pop("factors", {})
    )
    return Part(
        factors=factors,
        settings=GIVEN[world] | tuned | changes,
        meanings={"learner": teams},
        replicates=3 if world == "rooms" else 1,
    )


def _learners(world: str) -> dict[str, dict[str, Any]]:
    teams = {
        "ibl": LEARNERS["ibl"],
        "ibl-untuned": {"learner": "ibl", "noise": 0.25, "credit": "equal"},
        "dqn": LEARNERS["dqn"],
        "q": LEARNERS["q"],
        "random": {"learner": "random"},
    }
    if world == "rooms":
        return teams | {"ibl-view": LEARNERS["ibl-view"] | TUNED[world, "ibl-view"]}
    return teams | {"planner": {"learner": "planner"}}


PROBES = {name: {"team": team} for name, team in MIXED.items()} | {
    name: {"learner": kind, "novice_seat": 0} for name, kind in WITH_NOVICE.items()
}
DESIGN = Design(
    name="ibl-vs-dqn",
    parts=[
        _part("targets", _learners("targets")),
        _part("targets", PROBES, factors=PROBED),
        _part("rooms", _learners("rooms")),
        _part("rooms", {"planner": {"learner": "planner"}}, episodes=PLANNER_EPISODES),
    ],
)
