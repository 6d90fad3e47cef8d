"""What `train` reads from an environment: masks, rewards, ends and observations."""

from collections import OrderedDict

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from pettingzoo.utils import OrderEnforcingWrapper, parallel_to_aec

import iblgrid
from iblgrid import IblgridError, train


def spy():
    """A model that takes its last option, and the percepts that it acts on and learns from."""
    acted, learned = [], []

    class Spy(iblgrid.Model):
        def act(self, percept):
            acted.append(percept)
            return percept.options[-1]

        def learn(self, percept):
            learned.append(percept)

    return Spy, acted, learned


def options(percepts, agent=0):
    return [percept.options.tolist() for percept in percepts if percept.agent == agent]


def outcomes(percepts, agent=0):
    return [(percept.outcome, percept.finished) for percept in percepts if percept.agent == agent]


class Scripted(gymnasium.Env):
    """Gives `first` at each reset, and then each of `steps`."""

    def __init__(self, first, *steps, agents=0, seen=None):
        self.first, self.steps, self.taken = first, steps, []
        spaces = [Discrete(9) if seen is None else seen, Discrete(3)]
        if agents:
            spaces = [Tuple([space] * agents) for space in spaces]
        self.observation_space, self.action_space = spaces

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.first

    def step(self, action):
        self.time += 1
        self.taken.append(action)
        return self.steps[self.time - 1]


class Together(Scripted, pettingzoo.ParallelEnv):
    """The same with PettingZoo's interface. Its agents stay until the script ends."""

    possible_agents, metadata, render_mode = ("a", "b"), {}, None

    def __init__(self, *script):
        super().__init__(*script)
        self.observation_space = self.action_space = lambda name: Discrete(3)

    @property
    def agents(self):
        return ["a", "b"] if self.time < len(self.steps) else []


class Duel(pettingzoo.AECEnv):
    """Each move takes 1 from the other player. At `length` moves it ends without any last turns."""

    possible_agents = ("a", "b")

    def __init__(self, length=None):
        self.length = length
        self.observation_space = self.action_space = lambda name: Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves = ["a", "b"], "a", 0
        self._cumulative_rewards, self.infos = {"a": 0, "b": 0}, {"a": {}, "b": {}}
        self.terminations, self.truncations = ({"a": False, "b": False} for _ in range(2))

    def observe(self, agent):
        return 0

    def step(self, action):
        mover, self.moves = self.agent_selection, self.moves + 1
        self.agent_selection = "b" if mover == "a" else "a"
        self._cumulative_rewards[mover], self.rewards = 0, {mover: 1, self.agent_selection: -1}
        self._accumulate_rewards()
        if self.moves == self.length:
            self.agents, self.terminations = [], {"a": True, "b": True}


def mask(*offered):
    return {"action_mask": offered}


@pytest.mark.parametrize("cut_by_us", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"learner": "q", "epsilon_decay": 0.9},
        {"learner": "ibl", "credit": "td"},
        pytest.param({"learner": "dqn", "epsilon_decay": 0.9}, marks=pytest.mark.slow),
    ],
)
def test_a_mask_of_zeros_when_time_runs_out_changes_nothing(settings, cut_by_us):
    class Paying(Scripted):
        def step(self, action):
            seen, _, *rest = super().step(action)
            return seen, action, *rest

    def table(last):
        steps = [(0, 0, False, False, {})] * 4 + [(0, 0, False, not cut_by_us, last)]
        return train(Paying((0, {}), *steps), episodes=60, max_steps=5, **settings)

    assert table(mask(0, 0, 0)).equals(table({}))


@pytest.mark.parametrize(
    ("offered", "cause"),
    [
        ([0, 0, 0], "agent 0 must act at step 1, but its action mask offers no action"),
        *[
            (bad, "a 0 or a 1 for each of its 3")
            for bad in (1, [1], [1, 0], [0, -np.inf, 0], "abc")
        ],
    ],
)
def test_a_mask_that_cannot_be_obeyed_is_refused(offered, cause):
    with pytest.raises(IblgridError, match=cause):
        train(Scripted((0, {}), (0, 0, False, False, {"action_mask": offered})), "q")


def test_a_mask_holds_for_one_step_wherever_it_is():
    model, acted, _ = spy()
    go_on, end = (0, 0, False, False, {}), (0, 0, True, False, {})
    train(Scripted((0, OrderedDict(mask(1, 1, 0))), go_on, end), model, 1)
    assert options(acted) == [[0, 1], [0, 1, 2]]
    seen = OrderedDict(mask(0, 1, 0))
    space = Dict(action_mask=MultiBinary(3))
    train(Scripted((seen, {}), (seen, *end[1:]), seen=space), model, 1)
    assert options(acted)[2:] == [[1]]


def test_a_method_gives_the_mask_through_wrappers_and_is_not_asked_after_the_end():
    env, (model, acted, _) = Scripted((0, {}), *[(0, 0, n, False, {}) for n in (0, 1)]), spy()
    env.action_masks = lambda: [[True, False, False], [False, True, True]][env.time]
    train(gymnasium.wrappers.TimeLimit(env, 9), model, 1)
    assert options(acted) == [[0], [1, 2]]


FIRST, SECOND = (1, 0, 0), (1, 1, 0)
BOTH = {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("kind", "info", "method"),
    [
        ("tuple", mask(FIRST, SECOND), None),
        ("tuple", {"action_mask": np.array([FIRST, SECOND])}, None),
        ("tuple", [mask(*FIRST), mask(*SECOND)], None),
        ("tuple", {0: mask(*FIRST), 1: mask(*SECOND)}, None),
        ("tuple", {}, [FIRST, SECOND]),
        ("parallel", {"a": mask(*FIRST), "b": mask(*SECOND)}, None),
        ("parallel", {}, {"a": FIRST, "b": SECOND}),
        ("turns", {}, {"a": FIRST, "b": SECOND}),
    ],
)
def test_each_agent_gets_its_own_mask(kind, info, method):
    if kind == "tuple":
        env = Scripted(((0, 0), info), ((0, 0), 0, True, False, {}), agents=2)
    elif kind == "parallel":
        env = Together((BOTH, info), (BOTH, BOTH, BOTH, BOTH, {}))
    else:
        env = Duel(2)
    if method:
        env.action_masks = lambda: method
    model, acted, _ = spy()
    train(env, model, 1)
    assert [options(acted, agent) for agent in (0, 1)] == [[[0]], [[0, 1]]]


def test_in_turns_a_method_gives_the_mask_of_the_agent_whose_turn_it_is():
    env, (model, acted, _) = Duel(), spy()
    env.action_masks = lambda: FIRST if env.agent_selection == "a" else SECOND
    train(OrderEnforcingWrapper(env), model, 1, max_steps=1)
    assert [options(acted, agent) for agent in (0, 1)] == [[[0]], [[0, 1]]]


@pytest.mark.parametrize("form", [list, np.array, lambda flags: dict(enumerate(flags))])
def test_the_agents_of_a_tuple_end_one_by_one(form):
    ends = [([0, 0], [0, 0]), ([1, 0], [0, 0]), ([0, 0], [0, 0]), ([0, 0], [0, 1])]
    steps = [((0, 0), form([1, 2]), form(over), form(cut), {}) for over, cut in ends]
    env, (model, _, learned) = Scripted(((0, 0), {}), *steps, agents=2), spy()
    table = train(env, model, 1)
    assert table[["reward", "steps", "terminated"]].values.tolist() == [[4, 2, True], [8, 4, False]]
    assert env.taken == [(2, 2), (2, 2), (0, 2), (0, 2)]
    assert outcomes(learned) == [(1, False), (3, True)]


def test_a_list_of_flags_must_fit_the_agents():
    env = Scripted((0, {}), *[(0, [1], [over], [False], {}) for over in (False, True)])
    assert train(env, "q", 1)["steps"].tolist() == [2]
    with pytest.raises(IblgridError, match="terminated should have an entry for each"):
        train(Scripted(((0, 0), {}), ((0, 0), 0, [False] * 3, False, {}), agents=2), "q")


@pytest.mark.parametrize("wrap", [lambda env: env, OrderEnforcingWrapper])
@pytest.mark.parametrize("length", [None, 6])
def test_a_zero_sum_game_in_turns_sums_to_zero_however_it_ends(wrap, length):
    model, _, learned = spy()
    table = train(wrap(Duel(length)), model, 2, max_steps=3)
    assert table[["reward", "steps"]].values.tolist() == [[0, 3]] * 4
    assert outcomes(learned, 0) == [(0, False), (0, False), (0, bool(length))] * 2
    assert outcomes(learned, 1) == [(0, False), (0, False), (1, bool(length))] * 2


def test_cutting_a_game_short_pays_the_same_in_turns_as_at_once():
    env = iblgrid.parallel_env(world="rooms", step_cost=1, collision_cost=1, agents=3)
    at_once, in_turns = (train(e, "random", 2, max_steps=4) for e in (env, parallel_to_aec(env)))
    assert at_once.equals(in_turns) and (at_once["reward"] < 0).all()


def test_a_reward_without_an_observation_is_counted_and_learned_from():
    last = {"a": 0}, {"a": 5, "b": -5}, {"a": True, "b": True}, BOTH, {}
    model, _, learned = spy()
    table = train(Together((BOTH, {}), ({}, {"a": 1, "b": -1}, BOTH, BOTH, {}), last), model, 1)
    assert table[["reward", "terminated"]].values.tolist() == [[6, True], [-6, True]]
    assert outcomes(learned, 1) == [(-1, False), (-5, True)]
    train(Scripted((0, {}), (None, 7, True, False, {})), model, 1)
    assert outcomes(learned)[-1] == (7, True)
    with pytest.raises(IblgridError, match="'b' must act at step 0, but it has no observation"):
        train(Together(({"a": 0}, {}), last), model)


def test_a_situation_is_asked_of_real_observations_only():
    env = Scripted((1, {}), (2, 0, False, False, {}), (1, 0, True, False, {}), seen=Discrete(10**6))
    model, _, learned = spy()
    train(env, model, 1, situation={1: (4, "start"), 2: (5, "end")}.__getitem__)
    assert [percept.situation for percept in learned] == [(5, 1), (4, 0)]


def angle(percept):
    return percept.situation[0]


@pytest.mark.parametrize(
    "mark", [lambda cls: cls, pytest.param(iblgrid.compiled, marks=pytest.mark.slow)]
)
def test_fractions_are_refused_only_to_a_model_that_reads_its_situation(mark):
    @mark
    class ByFeatures(iblgrid.Model):
        def start(self):
            self.count = 0

        def act(self, percept):
            self.count += 1
            return int(percept.features[0] > 0.2) + int(self.count > 2)

    @mark
    class BySituation(iblgrid.Model):
        def act(self, percept):
            return int(angle(percept) > 0.2)

    seen = [np.array([value], np.float32) for value in (0, 0.5, 0.1)]
    steps = (seen[1], 0, False, False, {}), (seen[2], 0, True, False, {})
    env = Scripted((seen[0], {}), *steps, seen=Box(0, 1))
    train(env, ByFeatures, 2)
    assert env.taken == [0, 1, 1, 2]
    with pytest.raises(IblgridError, match="give a function `situation`"):
        train(env, BySituation, 1)
    assert len(train(env, BySituation, 1, situation=lambda seen: seen > 0.2)) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seat0.load": "team.npz"}, "seat0.load is not a setting"),
        ({"seat0": {"frozen": True}}, "seat0.frozen is not a setting"),
        ({"Trajectories": [1]}, "trajectories is not a setting"),
        ({"map": 1}, "map is not a setting"),
        ({"situation": {0: 1}}, "should be a function"),
        ({"max_steps": 101}, "max_episode_steps=101"),
        ({"state": "view"}, "state would have no effect"),
        ({"ibl.credit_collisions": True}, "credit_collisions would have no effect"),
        ({"mismatch_penalty": 1, "generalise": "view"}, "generalise would have no effect"),
        ({"mismatch_penalty": 1, "view_weight": 0.1}, "view_weight would have no effect"),
        ({"draws": 128}, "draws would have no effect"),
        ({"learner": "q", "forgone_weight": 0.5}, "forgone_weight would have no effect"),
        ({"learner": "q", "engine": "reference"}, "would have no effect"),
        ({"learner": "q", "team": ["ibl"]}, "learner would have no effect"),
    ],
    ids=str,
)
def test_what_would_be_ignored_is_refused(settings, cause):
    with pytest.raises(IblgridError, match=cause):
        train("FrozenLake-v1", **settings)


def test_the_advice_on_a_longer_episode_works():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False, max_episode_steps=101)
    assert train(lake, spy()[0], 1, max_steps=101)["steps"].tolist() == [101]


@pytest.mark.parametrize(
    ("situation", "cause"),
    [
        (lambda cell: cell // 4 if cell else "start", "always text"),
        (lambda cell: frozenset([cell]), "numbers or text"),
    ],
)
def test_a_situation_that_could_pass_for_another_is_refused(situation, cause):
    with pytest.raises(IblgridError, match=cause):
        train("FrozenLake-v1", "q", 5, situation=situation)
