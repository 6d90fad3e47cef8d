"""Who plays where in the comparison of IBL with DQN, and with what settings."""

from collections.abc import Iterator
from typing import Any

from iblgrid.replications.specialization import FACTORS
from iblgrid.study.design import Design, Part

Values = dict[str, Any]

WORLDS: dict[str, Values] = {
    "targets": {"world": ["targets"], **FACTORS},
    "rooms": {"world": ["rooms"], "spawn": ["static", "dynamic"]},
}
# What a DQN is shown. A window of one or three cells is too small for the other views.
GIVEN: dict[str, Values] = {
    "targets": {"view": "relative"},
    "rooms": {"view": "merged"},
    "short": {"view": "merged"},
}
LEARNERS: dict[str, Values] = {
    "ibl": {"learner": "ibl"},
    "ibl-generalising": {"learner": "ibl"},
    "ibl-view": {"learner": "ibl", "state": "view"},
    "ibl-view-generalising": {"learner": "ibl", "state": "view"},
    "dqn": {"learner": "dqn"},
    "q": {"learner": "q"},
}
# In the rooms, nearly every view is new, so an IBL agent that generalises over views takes time in
# proportion to the square of the episodes. It meets its rivals in a short contest of its own.
ROOMS_EPISODES, SHORT_EPISODES = 2500, 20


def for_its_view(settings: Values, fov: int | None) -> Values:
    """An agent that generalises over teammates matches exactly where it can see none."""
    if fov == 1 and settings.get("generalise") == "view":
        return {n: v for n, v in settings.items() if n not in ("generalise", "mismatch_penalty")}
    return settings


# The best candidates of studies/tuning.py. A test holds them to data/tuning/candidates.csv.
TUNED: dict[tuple[str, str], Values] = {
    ("targets", "ibl"): {
        "credit": "discounted", "credit_collisions": False, "credit_discount": 0.9,
        "decay": 0.41, "default_utility": 0.071, "noise": 0.11,
    },
    ("targets", "ibl-generalising"): {
        "credit": "discounted", "credit_collisions": True, "credit_discount": 0.957,
        "decay": 0.73, "default_utility": 0.62, "generalise": "view",
        "mismatch_penalty": 140.0, "noise": 0.083,
    },
    ("targets", "dqn"): {
        "batch_size": 32, "discount": 0.89, "epsilon_decay": 0.965, "epsilon_end": 0.13,
        "epsilon_start": 0.81, "learning_rate": 0.00015, "replay_capacity": 2100,
        "target_period": 1, "updates_per_episode": 56,
    },
    ("targets", "q"): {
        "discount": 0.85, "epsilon_decay": 0.9962, "epsilon_end": 0.021,
        "epsilon_start": 0.042, "initial_value": 0.043, "learning_rate": 0.23,
        "trace_decay": 0.84,
    },
    ("rooms", "ibl"): {
        "credit": "discounted", "credit_collisions": False, "credit_discount": 0.9,
        "decay": 0.5, "default_utility": 0.4, "noise": 0.1,
    },
    ("rooms", "ibl-view"): {
        "credit": "discounted", "credit_collisions": False, "credit_discount": 0.78,
        "decay": 0.33, "default_utility": 0.29, "noise": 0.091,
    },
    ("rooms", "dqn"): {
        "batch_size": 64, "discount": 0.89, "epsilon_decay": 0.996, "epsilon_end": 0.014,
        "epsilon_start": 0.9, "learning_rate": 0.00037, "replay_capacity": 31000,
        "target_period": 9, "updates_per_episode": 8,
    },
    ("rooms", "q"): {
        "discount": 0.63, "epsilon_decay": 0.987, "epsilon_end": 0.031,
        "epsilon_start": 0.67, "initial_value": 0.14, "learning_rate": 0.049,
        "trace_decay": 0.8,
    },
    ("short", "ibl-view"): {
        "credit": "equal", "credit_collisions": True, "decay": 0.62,
        "default_utility": 0.35, "noise": 0.098,
    },
    ("short", "ibl-view-generalising"): {
        "credit": "discounted", "credit_collisions": False, "credit_discount": 0.906,
        "decay": 0.55, "default_utility": 0.47, "generalise": "view",
        "mismatch_penalty": 91.0, "noise": 0.11,
    },
    ("short", "dqn"): {
        "batch_size": 32, "discount": 0.981, "epsilon_decay": 0.97, "epsilon_end": 0.028,
        "epsilon_start": 1.0, "learning_rate": 0.00052, "replay_capacity": 520,
        "target_period": 1, "updates_per_episode": 250,
    },
}  # fmt: skip

MIXED = {f"{n}-ibl-{4 - n}-dqn": ["ibl"] * n + ["dqn"] * (4 - n) for n in (1, 2, 3)}
WITH_NOVICE = {"ibl+novice": "ibl", "dqn+novice": "dqn"}
PROBED: dict[str, list[Any]] = {"rewards": ["uniform"], "spawn": ["distinct"], "fov": [1, 3]}
PLANNER_EPISODES = 250  # in the rooms, where it is slow, and it has nothing to learn
# A condition in which a poor target is worth little more than none, which DQNs find hard.
LONG: dict[str, list[Any]] = {"rewards": ["dirichlet"], "spawn": ["distinct"], "fov": [1]}
LONG_EPISODES = 5000
YARDSTICKS = {"ibl-untuned": "ibl", "random": "random", "planner": "planner"}


def _part(world: str, level: str, meaning: Values, settings: Values, **factors: Any) -> Part:
    return Part(
        factors={"world": [world], "learner": [level]} | WORLDS[world] | factors,
        settings=settings,
        meanings={"learner": {level: meaning}},
        replicates=3 if world == "rooms" else 1,
    )


def _tuned(search: str, learner: str) -> Values:
    return TUNED[search, learner] | (GIVEN[search] if learner == "dqn" else {})


def _parts() -> Iterator[Part]:
    for search, learner in TUNED:
        meaning, tuned = LEARNERS[learner], _tuned(search, learner)
        if search == "targets":
            for fov in FACTORS["fov"]:
                yield _part("targets", learner, meaning, for_its_view(tuned, fov), fov=[fov])
        elif search == "rooms":
            yield _part("rooms", learner, meaning, tuned | {"episodes": ROOMS_EPISODES})
        else:
            yield _part("rooms", f"{learner}-short", meaning, tuned | {"episodes": SHORT_EPISODES})
    for level, kind in YARDSTICKS.items():
        episodes = PLANNER_EPISODES if kind == "planner" else ROOMS_EPISODES
        yield _part("targets", level, {"learner": kind}, {})
        yield _part("rooms", level, {"learner": kind}, {"episodes": episodes})
    for kind in ("ibl", "dqn", "q"):
        longer = _tuned("targets", kind) | {"episodes": LONG_EPISODES}
        yield _part("targets", f"{kind}-long", LEARNERS[kind], longer, **LONG)
    for level, meaning in PROBES.items():
        kinds = dict.fromkeys(meaning.get("team") or [meaning["learner"]])
        yield _part("targets", level, meaning, {k: _tuned("targets", k) for k in kinds}, **PROBED)


PROBES: dict[str, Values] = {name: {"team": team} for name, team in MIXED.items()} | {
    name: {"learner": kind, "novice_seat": 0} for name, kind in WITH_NOVICE.items()
}
DESIGN = Design(name="ibl-vs-dqn", parts=list(_parts()))
