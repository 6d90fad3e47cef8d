"""Evaluating, freezing and copying a user's model or world leave its behaviour as it is."""

import copy
import functools
import pickle
import random
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import iblgrid
from iblgrid import IblgridError, Team
from iblgrid.jobs.parcels import Parcel

NOTHING = object()


class Paid(iblgrid.World):
    actions = ("nothing", "one")
    max_steps: int = 10

    def start(self):
        self.grid = np.zeros((2, 2))
        self.flat = self.grid.ravel()

    def reset(self, episode):
        self.grid[:] = 1

    def step(self, actions):
        self.pay(0, actions[0] * self.flat[3])


class Alternating(iblgrid.Model):
    def start(self):
        self.table, self.mark = np.zeros((2, 2)), NOTHING
        self.rows = {"second": self.table[1]}

    def act(self, percept):
        return self.table[1].argmax() if self.mark is NOTHING else 0

    def learn(self, percept):
        self.rows["second"][percept.action] -= 1


@pytest.mark.parametrize("frozen", [False, True])
def test_views_and_markers_survive(frozen):
    team = Team(world=Paid, learner=Alternating, frozen=frozen)
    for played in (team.train(3), team.evaluate(3), copy.deepcopy(team).train(3)):
        assert played["reward"].tolist() == [5, 5, 5]


@given(st.slices(4), st.slices(5), st.sampled_from("CF"))
def test_any_view_stays_one(rows, columns, order):
    model = Alternating()
    model.table = np.array(np.arange(20).reshape(4, 5), order=order)
    model.view = model.table[rows, columns].T
    twin = copy.deepcopy(model)
    twin.table += 100
    assert np.array_equal(twin.view, model.view + 100)
    assert np.array_equal(twin.table, model.table + 100)


@pytest.mark.parametrize(
    "tied",
    [
        lambda self: lambda: self.table,
        lambda self: (lambda table=self.table: table,),
        lambda self: [self.table.argmax],
        lambda self: functools.lru_cache(self.act),
        lambda self: functools.cache(lambda: self.table),
        lambda self: lambda act=self.act: act,
        lambda self: lambda rng=self.rng: rng.random(),
    ],
)
def test_a_function_that_is_tied_to_the_state_is_refused(tied):
    class Tied(Alternating):
        def start(self):
            super().start()
            self.rule = tied(self)

    with pytest.raises(IblgridError, match="make that function a method"):
        Team(world=Paid, learner=Tied).evaluate(1)


def test_methods_free_functions_and_an_agent_are_copied():
    class Holder(Alternating):
        def start(self):
            super().start()
            self.rules = self.act, lambda x: x, self.rng.random
            self.agent = iblgrid.IBLAgent(["size"], mismatch_penalty=1, seed=0)
            self.agent.similarity("size", iblgrid.bounded_linear_similarity(0, 9))

    assert Team(world=Paid, learner=Holder).evaluate(2)["reward"].tolist() == [5, 5]


def test_a_table_of_defaults_follows_the_copy():
    class Tabled(Alternating):
        def start(self):
            self.steps = 0
            self.known = defaultdict(lambda: defaultdict(lambda: self.steps))
            self.known[0].clear()

        def act(self, percept):
            return self.known[self.steps % 2].pop("any", None) or self.known[self.steps % 2]["any"]

        def learn(self, percept):
            self.steps = 1 - self.steps

    team = Team(world=Paid, learner=Tabled)
    for played in (team.evaluate(2), copy.deepcopy(team).train(2), team.train(2)):
        assert played["reward"].tolist() == [5, 5]


def test_a_value_that_cannot_be_copied_is_named():
    class Viewing(Alternating):
        def start(self):
            super().start()
            self.names = self.rows.keys()

    with pytest.raises(IblgridError, match=r"Viewing keeps a value .*dict_keys.*test_copies"):
        Team(world=Paid, learner=Viewing).evaluate(1)


class Guesser:
    def __init__(self, rng):
        self.agent = iblgrid.IBLAgent(default_utility=1, seed=int(rng.integers(99)))

    def random(self):
        choice = self.agent.choose([0.0, 1.0])
        self.agent.respond(1)
        return choice


SOURCES = {
    "the same": lambda rng: rng,
    "derived": lambda rng: np.random.default_rng(rng.integers(99)),
    "legacy": lambda rng: np.random.RandomState(1),
    "Python's": lambda rng: random.Random(1),
    "an IBLAgent": Guesser,
}


@pytest.mark.parametrize("source", SOURCES)
def test_any_generator_gives_fresh_draws_in_a_copy_and_leaves_the_team_its_own(source):
    class Tossing(iblgrid.Model):
        def start(self):
            self.coins = [SOURCES[source](self.rng)]

        def act(self, percept):
            return int(self.coins[0].random() < 0.5)

    class Tossed(Paid):
        def start(self):
            self.coins = [SOURCES[source](self.rng)]

        def reset(self, episode):
            pass

        def step(self, actions):
            self.pay(0, float(self.coins[0].random() < 0.5))

    for settings in ({"world": Paid, "learner": Tossing}, {"world": Tossed, "learner": "q"}):
        team = Team(**settings)
        first, second = (team.evaluate(12)["reward"].tolist() for _ in range(2))
        assert len(set(first)) > 1 and first != second
        assert team.train(12).equals(Team(**settings).train(12))
        assert Team(frozen=True, **settings).train(12)["reward"].nunique() > 1


def test_teammates_and_copies_share_no_cached_method():
    class Plain(iblgrid.Model):
        name = "sided"

        def start(self):
            self.side, self.values = int(self.rng.integers(2)), np.zeros(2)

        def favourite(self):
            return self.side

        def act(self, percept):
            return self.favourite()

    class Cached(Plain):
        name = "sided"
        favourite = functools.cache(Plain.favourite)

    plain, cached = (Team(world="el-farol", agents=8, learner=kind) for kind in (Plain, Cached))
    for play in (Team.train, Team.evaluate):
        choices = play(plain, 2)["choice"]
        assert choices.nunique() == 2 and choices.equals(play(cached, 2)["choice"])


def test_a_distribution_keeps_its_parameters_in_a_copy_and_in_a_worker():
    normal = stats.Normal(mu=5, sigma=0.5)  # whose plain copy is a standard normal

    class Drawing(iblgrid.Model):
        def start(self):
            self.normal = normal

        def act(self, percept):
            return int(self.normal.sample(rng=self.rng) > 2)

    assert Team(world=Paid, learner=Drawing).evaluate(2)["reward"].tolist() == [10, 10]
    assert pickle.loads(pickle.dumps(Parcel(lambda: normal.mean()))) == 5
