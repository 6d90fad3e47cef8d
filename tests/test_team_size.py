"""A team's memory grows with the situations that it meets, however long each of them is."""

import numpy as np
import pandas as pd
import pytest
from helpers import only_run

from iblgrid import Team
from iblgrid.models import situations
from iblgrid.study.simulation import Stretch, advance

CROWD = {"fov": 5, "spawn": "common", "max_steps": 8}
WIDE_VIEW = {"world": "rooms", "state": "view", "max_steps": 8}
LEARNERS = ["ibl", "q", pytest.param("q+habit", marks=pytest.mark.slow)]


def allocated(state):
    """The bytes of all arrays that are a seat's own, with their spare room."""
    if isinstance(state, np.ndarray):
        return state.nbytes * state.flags.writeable
    return sum(map(allocated, state)) if isinstance(state, tuple | list) else 0


def bytes_per_agent(**settings):
    team = Team(**settings)
    team.train(20)
    return allocated(team._simulation.seats) / settings["agents"]


@pytest.mark.parametrize("learner", [*LEARNERS, pytest.param("habit", marks=pytest.mark.slow)])
def test_an_agent_takes_no_more_memory_in_a_larger_team(learner):
    few, many = (bytes_per_agent(agents=n, learner=learner, **CROWD) for n in (25, 250))
    assert many < 1.1 * few


@pytest.mark.slow
def test_an_agent_takes_no_more_memory_with_a_wider_window():
    narrow, wide = (bytes_per_agent(agents=2, window=n, **WIDE_VIEW) for n in (17, 41))
    assert wide < 1.1 * narrow


def life(file, **settings):
    """What a team does, before it is saved and after an agent has changed seats."""
    team = Team(**settings)
    first = team.train(30)
    team.save(file)
    return pd.concat([first, team.evaluate(2), moved(file)])


def moved(file):
    return Team.load(file, seat2={"load": f"{file}:1"}).train(10)


@pytest.mark.parametrize("learner", LEARNERS)
def test_digests_change_no_result_and_teams_with_whole_situations_load(learner, monkeypatch):
    # Few moves and a narrow view, so that situations recur and what was learned counts.
    settings = CROWD | {"agents": 17, "fov": 3, "max_steps": 2, "learner": learner}
    settings |= {"epsilon_decay": 0.8} if learner == "q" else {}
    with monkeypatch.context() as earlier_format:
        earlier_format.setattr(situations, "LONGEST", 1000)
        whole = life("whole.npz", **settings)
    pd.testing.assert_frame_equal(life("digests.npz", **settings), whole)
    pd.testing.assert_frame_equal(moved("whole.npz"), moved("digests.npz"))


def test_a_checkpoint_with_whole_situations_goes_on(monkeypatch):
    run = only_run(agents=17, episodes=20, **CROWD)
    with monkeypatch.context() as earlier_format:
        earlier_format.setattr(situations, "LONGEST", 1000)
        half = advance(Stretch(run, None, np.inf, False, until=10))
    resumed, straight = (advance(Stretch(run, before, np.inf, False)) for before in (half, None))
    assert resumed.records.tobytes() == straight.records.tobytes()


def test_situations_that_differ_in_one_part_or_in_their_order_are_told_apart():
    size, values = 40, [-(2**31), -1, 1, 2**31 - 1]
    keys = np.concatenate([value * np.eye(size, dtype=np.int32) for value in values])
    table = situations.Situations.told_apart(size).with_room(len(keys))
    situations.meet_all(table, np.concatenate([keys, keys]))
    assert table.met[0] == len(keys)
    assert all(len(set(word)) == len(keys) for word in table.keys[: len(keys)].T)
