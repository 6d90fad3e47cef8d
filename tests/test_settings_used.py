"""Every setting of every built-in world and learner, and of the line-up, is used or refused.

Each is tried wherever it can be given, and both with and without what switches it on. A number
that another multiplies by 0, as `habit_weight=0` does `habit_rate`, counts as used.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pyibl
import pytest
from helpers import only_run
from probing import Refusal, seed_by_names_alone

from iblgrid import IblgridError, Team
from iblgrid.models import LEARNERS
from iblgrid.study.batches import episode_table
from iblgrid.study.lineup import Lineup
from iblgrid.study.resolution import CHOICES
from iblgrid.study.simulation import Stretch, advance
from iblgrid.study.veterans import Veterans
from iblgrid.worlds import WORLDS


class Stubborn:
    def __init__(self, action, rng):
        self.act, self.learn, self.end_episode = lambda _: action, lambda _: None, lambda: None


def own_cell(percept):
    return (percept.situation,)


def pyibl_agent(decay):
    return pyibl.Agent(["situation", "action"], decay=decay, default_utility=5)


# Short runs in which there is something to learn.
USUAL = {
    "targets": {"episodes": 40, "max_steps": 20, "agents": 2},
    "rooms": {"episodes": 20, "max_steps": 30, "agents": 2, "tasks": 3, "map": "rooms.txt"},
    "game": {"payoffs": [[4, 0], [3, 3]], "default_utility": 5},
    "prisoners-dilemma": {"default_utility": 6},
    "exes": {"default_utility": 5},
    "el-farol": {"default_utility": 5},
    "dqn": {"epsilon_decay": 0.7, "learning_rate": 0.01, "batch_size": 4, "target_period": 2},
    "pyibl": {"model": partial(pyibl_agent, 0.5), "state": own_cell},
    "custom": {"model": partial(Stubborn, 0)},
}
OTHER = {
    **{"episodes": 9, "max_steps": 9, "agents": 3, "payoffs": [1, 9, 2, 0], "team_share": 0.5},
    **{"change_at": [3], "later_payoffs": [[9, 1, 0, 2]], "shuffle_payoffs": True},
    **{"rewards": "dirichlet", "concentration": 0.1, "spawn_order": "random", "broadcast": True},
    **{"placement": "spread", "fov": 7, "seat1.fov": 7, "step_cost": 0.5, "collision_cost": 0.5},
    **{"tasks": 9, "after_switch": 0.5, "window": 3, "seat1.window": 3, "new_task": "same-room"},
    **{"task_delay": 9, "choices": ["this", "that"], "recall": "last-round", "high": 2},
    **{"capacity": [1], "frozen": True, "lapse": 0.5, "credit": "td", "credit_discount": 0.1},
    **{"credit_rate": 0.1, "credit_collisions": True, "decay": 5, "noise": 2, "temperature": 9},
    **{"default_utility": 9, "choice_temperature": 2, "state": "view", "mismatch_penalty": 0.1},
    **{"generalise": "cell", "view_weight": 0.01, "draws": 32, "discount": 0.01, "view": "local"},
    **{"epsilon_start": 0.1, "epsilon_decay": 1, "epsilon_end": 0.9, "learning_rate": 0.9},
    **{"rho": 0.01, "rms_epsilon": 1, "replay_capacity": 5, "batch_size": 1, "device": "cuda"},
    **{"updates_per_episode": 1, "target_period": 99, "network": own_cell, "initial_value": 9},
    **{"trace_decay": 1, "forgone_weight": 0, "habit_rate": 1, "habit_weight": 0},
    **{"inattention": 1, "load": "team.npz", "seat1.load": "team.npz:0", "novice_seat": 1},
    **{"novice_at": 0.1, "remove_seat": 1, "remove_at": 0.1, "trajectories": [3]},
    **{"world": "rooms", "learner": "q", "team": ["ibl", "q"], "map": 1},
    "targets": {"spawn": "common"},
    "rooms": {"spawn": "dynamic"},
    "game": {"payoffs": [[1, 0], [0, 2]]},
    "prisoners-dilemma": {"payoffs": [[1, 0], [0, 2]]},
    "exes": {"payoffs": [[1, 0], [0, 2]]},
    "el-farol": {"payoffs": [[1, 0], [0, 2]], "change_at": [20]},
    "pyibl": {"model": partial(pyibl_agent, 3), "state": lambda percept: (percept.event,)},
    "custom": {"model": partial(Stubborn, 1)},
    "ibl-td": {"credit": "equal"},
}
SCHEDULE = {"change_at": [6], "later_payoffs": [[0, 5, 1, 3]]}
SWITCHES = {
    **dict.fromkeys(SCHEDULE, SCHEDULE),
    "el-farol": {"change_at": {"change_at": [50], "capacity": [3, 1]}},
    "shuffle_payoffs": {"payoffs": [1, 9, 2, 0]},
    "concentration": {"rewards": "dirichlet"},
    "credit_discount": {"credit": "td"},
    "credit_rate": {"credit": "td"},
    "generalise": {"mismatch_penalty": 9},
    "view_weight": {"mismatch_penalty": 9},
    "novice_at": {"novice_seat": 0},
    "remove_at": {"remove_seat": 0},
}
GAMES = "game", "prisoners-dilemma", "exes", "el-farol"
EXCEPTIONS = {"random.frozen", "planner.frozen"}  # they learn nothing, so they are frozen anyway
ALWAYS_REFUSED = {
    *(f"{game}.max_steps" for game in GAMES),  # a round is one step
    *(f"{game}.agents" for game in GAMES[:3]),  # their payoffs are for two
    *(f"{game}.payoffs" for game in GAMES[2:]),  # they work out their own
    *("pyibl.frozen", "custom.frozen"),  # we cannot undo what they learn
    *("dqn.device", "dqn.network"),  # these need the reference engine, as in test_dqn.py
    *("q.forgone_weight", "q+habit.forgone_weight"),  # these and `draws` are for fits
    *(f"{kind}.draws" for kind in ("ibl", "ibl-td", "ibl-softmax", "ibl-softmax+habit")),
    *(f"q+habit.epsilon_{end}" for end in ("start", "decay", "end")),  # it chooses by softmax
    "ibl-td.credit",  # it has one value
}
ROOMS = "AAA.BBB\nAAA0BBB\nAAA1BBB\nCCC2DDD\nCCC+DDD\nCCC+DDD"
QUICK = {*WORLDS, "lineup", "ibl", "q", "random"}


def settings_of(kind):
    fields = [name for name, field in kind.model_fields.items() if not field.exclude]
    return [f"seat1.{n.removesuffix('_by_seat')}" if n.endswith("_by_seat") else n for n in fields]


SETTINGS = {name: settings_of(kind) for name, kind in (WORLDS | LEARNERS).items()}
SETTINGS["lineup"] = [*CHOICES, *settings_of(Lineup)]


USUALLY = {}  # the runs that have been played, by their settings


def own(table, owner, name):
    return table.get(owner, {}).get(name, table.get(name))


def contexts(owner, name):
    """The other settings beside which one is tried."""
    world = owner if owner in WORLDS else "targets"
    places = [{"world": world} | USUAL[world]]
    if owner in LEARNERS:
        learner = {"learner": owner} | USUAL.get(owner, {})
        # Close payoffs and an erratic partner, so that the players never settle.
        game = {"world": "game", "payoffs": [[0.3, 0], [0, 0.3]], "recall": "last-round"}
        game |= {"episodes": 200, "lapse": 0.4}
        rooms = {"world": "rooms"} | USUAL["rooms"]
        # At fov=1 `generalise` and `view_weight` are exceptions: they have no view to weigh, but
        # one agent's parameters are tuned for conditions both with and without one.
        places = [place | learner for place in (places[0] | {"fov": 3}, rooms, game)]
    for usual in places:
        yield usual
        if switch := own(SWITCHES, owner, name):
            yield usual | switch


def played(settings):
    try:
        run = only_run(**settings)
        result = advance(Stretch(run, Veterans.of(run.condition.lineup), np.inf, False))
    except IblgridError as error:
        return Refusal(error)
    return hash((episode_table([(run, result.records)]).to_csv(), *sorted(result.films)))


def cases():
    for owner, names in SETTINGS.items():
        marks = () if owner in QUICK else pytest.mark.slow
        names = [name for name in names if f"{owner}.{name}" not in EXCEPTIONS]
        yield from (pytest.param(owner, name, id=f"{owner}.{name}", marks=marks) for name in names)


@pytest.mark.parametrize(("owner", "name"), list(cases()))
def test_changing_a_setting_changes_a_run_or_is_refused(owner, name, monkeypatch):
    seed_by_names_alone(monkeypatch)
    Path("rooms.txt").write_text(ROOMS)
    other, used = own(OTHER, owner, name), []
    assert other is not None, "a new setting needs another value to try"
    if name.endswith("load"):
        team = Team(**USUAL["targets"])
        team.train(9)
        team.save("team.npz")
    for usual in contexts(owner, name):
        if str(usual) not in USUALLY:
            USUALLY[str(usual)] = played(usual)
        before, after = USUALLY[str(usual)], played(usual | {name: other})
        assert not isinstance(before, Refusal), before
        assert after != before, f"it was accepted beside {usual}, and changed nothing"
        used.append(not isinstance(after, Refusal))
    assert any(used) != (f"{owner}.{name}" in ALWAYS_REFUSED), after
