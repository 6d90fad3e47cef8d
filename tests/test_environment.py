import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import LEFT, RIGHT, UP
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

import iblgrid

WORLDS = [
    {},
    {"fov": 3, "spawn": "common", "spawn_order": "random"},
    {"world": "rooms", "spawn": "dynamic"},
    {"team_share": 0.5},
    {"world": "el-farol", "recall": "last-round"},
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", WORLDS)
def test_pettingzoos_own_tests_pass(settings):
    parallel_api_test(iblgrid.parallel_env(**settings), num_cycles=400)
    parallel_seed_test(lambda: iblgrid.parallel_env(**settings))


@pytest.mark.parametrize("settings", WORLDS)
def test_observations_lie_in_their_spaces_and_a_seed_starts_afresh(settings):
    env = iblgrid.parallel_env(**settings)

    def episode():
        rng, seen = np.random.default_rng(0), [env.reset(seed=3)[0]]
        while env.agents:
            seen.append(env.step({name: rng.integers(2) for name in env.agents})[0])
        assert env.state_space.contains(env.state())
        assert all(
            env.observation_space(name).contains(o) for step in seen for name, o in step.items()
        )
        return [o.tolist() for step in seen for o in step.values()]

    assert episode() == episode()


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on the style of observations
def test_it_converts_to_turns_and_a_pickled_copy_goes_its_own_way():
    api_test(parallel_to_aec(iblgrid.parallel_env(fov=3)), num_cycles=200)
    env = iblgrid.parallel_env(world="rooms")
    env.reset(seed=0)
    twin, moves = pickle.loads(pickle.dumps(env)), dict.fromkeys(env.agents, LEFT)
    ahead = [repr(twin.step(moves)) for _ in range(9)]
    assert [repr(env.step(moves)) for _ in range(9)] == ahead


def test_arrival_terminates_and_the_step_limit_truncates():
    Path("map.txt").write_text("A01.B")
    env = iblgrid.parallel_env("map.txt", render_mode="ansi", max_steps=2, fov=3)
    observations, _ = env.reset()
    assert env.render() == "A@@.B"
    assert observations["agent_0"].tolist() == [
        1,
        0,
        *[0, 0, 0, 0, 1, 0, 0, 0, 0],
        *[0, 0, 0, 0, 0, 1, 0, 0, 0],
    ]
    _, rewards, terminated, truncated, _ = env.step({"agent_0": LEFT, "agent_1": UP})
    assert [list(d.values()) for d in (rewards, terminated, truncated)] == [
        [1, -0.05],
        [True, False],
        [False, False],
    ]
    assert env.step({"agent_1": RIGHT})[1:4] == (
        {"agent_1": -0.01},
        {"agent_1": False},
        {"agent_1": True},
    )
    with pytest.raises(iblgrid.IblgridError, match="reset"):
        env.step({})


@pytest.mark.parametrize("action", [4, -1, 0.5, None, "up", [1, 2]])
def test_a_bad_action_is_refused(action):
    env = iblgrid.parallel_env(agents=1)
    env.reset()
    with pytest.raises(iblgrid.IblgridError, match="agent_0"):
        env.step({"agent_0": action})


def test_pixels_show_the_agents_and_tasks():
    env = iblgrid.parallel_env(world="rooms", render_mode="rgb_array")
    env.reset(seed=0)
    image = env.render()
    assert image.shape == (20 * 16, 35 * 16, 3)
    assert {8, 30} < set(np.unique(image[::16, ::16].reshape(-1, 3), axis=0, return_counts=True)[1])


def test_seeds_start_on_every_spawn_and_unseeded_copies_go_their_own_way():
    env = iblgrid.parallel_env(spawn="common")
    copies = [copy.deepcopy(env) for _ in range(60)]
    assert len({tuple(env.reset(seed=seed)[0]["agent_0"]) for seed in range(20)}) == 4
    assert len({tuple(each.reset()[0]["agent_0"]) for each in copies}) == 4
    rooms = iblgrid.parallel_env(world="rooms")
    copies = [pickle.loads(pickle.dumps(rooms)) for _ in range(3)]
    assert len({(each.reset(), each.state().tobytes())[1] for each in copies}) == 3


def test_an_action_may_come_in_an_array():
    env = iblgrid.parallel_env(agents=1)
    env.reset(seed=0)
    plain = repr(env.step({"agent_0": LEFT}))
    env.reset(seed=0)
    assert repr(env.step({"agent_0": np.array([LEFT])})) == plain


@pytest.mark.parametrize(
    "settings",
    [
        {"seat1.load": "team.npz"},
        {"seat1": {"learner": "dqn"}},
        {"seat1.lapse": 0.5},
        {"load": "team.npz"},
        {"learner": "random"},
        {"team": "q,q,q,q"},
        {"decay": 1},
        {"lapse": 0.5},
        {"random.frozen": True},
        {"Novice_seat": 1},
        {"remove_seat": 1},
        {"trajectories": [3]},
    ],
    ids=str,
)
def test_a_setting_that_is_not_the_worlds_is_refused(settings):
    with pytest.raises(iblgrid.IblgridError, match="only the settings of its world") as error:
        iblgrid.parallel_env(**settings)
    assert next(iter(settings)).lower() in str(error.value)


def test_the_worlds_settings_are_taken_if_they_have_an_effect():
    env = iblgrid.parallel_env(fov=3, seat1={"fov": 5}, agents=2)
    assert env.observation_space("agent_1").shape == (2 + 2 * 5**2,)
    late = {"world": "el-farol", "capacity": [3, 1], "change_at": [200]}
    assert iblgrid.parallel_env(episodes=300, **late).settings.length == 300
    for settings, cause in [({"episodes": 5}, "no effect"), ({"fow": 3}, "did you mean 'fov'")]:
        with pytest.raises(iblgrid.IblgridError, match=cause):
            iblgrid.parallel_env(**settings)
