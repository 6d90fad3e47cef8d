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
            seen.append(env.step({name: rng.integers(4) for name in env.agents})[0])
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
    copy, moves = pickle.loads(pickle.dumps(env)), dict.fromkeys(env.agents, LEFT)
    ahead = [repr(copy.step(moves)) for _ in range(9)]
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


@pytest.mark.parametrize("action", [4, -1, 0.5, None])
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
