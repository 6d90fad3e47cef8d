"""Evaluating, freezing and copying a user's model or world leave its behaviour as it is."""

import copy

import numpy as np
import pytest
from hypothesis import given, strategies as st

import iblgrid
from iblgrid import IblgridError, Team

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
