"""A user's model or world, in plain Python or compiled, works wherever a built-in one does."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import only_run, run

import iblgrid
from iblgrid import IblgridError, Team, parameter
from iblgrid.worlds import WORLDS

slow = pytest.mark.slow


def share(stay, won):
    return stay if won else 1 - stay


class WinStay(iblgrid.Model):
    stay: float = parameter(0.9, 0, 1)

    def start(self):
        self.last, self.won, self.totals = 0, False, np.zeros(self.actions)

    @property
    def others(self):
        return self.actions - 1

    def probabilities(self, percept):
        stay = share(self.stay, self.won)
        chances = np.full(self.actions, (1 - stay) / self.others)
        chances[self.last] = stay
        return chances

    def learn(self, percept):
        self.last, self.won = percept.action, percept.outcome > 0
        for action, outcome in percept.feedback:
            self.totals[action] += outcome


@iblgrid.compiled
class FastWinStay(WinStay):
    pass


class Ice(iblgrid.Targets):
    slip: float = parameter(0.2, 0, 1)
    columns = ("slips",)

    def destination(self, agent, action):
        if self.rng.random() < self.slip:
            self.slips[agent] += 1
            action = self.rng.integers(0, 4)
        return super().destination(agent, action)

    def metrics(self, episodes):
        return {"slip_rate": episodes["slips"].sum() / episodes["steps"].sum()}


@iblgrid.compiled
class FastIce(Ice):
    pass


class Bandit(iblgrid.World):
    """Five arms, of which the best changes places."""

    actions = tuple("abcde")
    max_steps: int = 2

    def start(self):
        self.best = 4

    def reset(self, episode):
        self.best = 4 if episode < 150 else 0

    def step(self, actions):
        self.pay(0, float(actions[0] == self.best))


def test_a_model_follows_its_rule():
    table = Team(world="exes", team=[WinStay, "random"], stay=1).train(60)
    own = table[table["agent"] == 0]
    stayed = own["choice"].to_numpy()[1:] == own["choice"].to_numpy()[:-1]
    assert list(stayed) == list(own["reward"][:-1] > 0)


@pytest.mark.parametrize(
    ("kind", "settings", "more"),
    [
        (WinStay, {}, ["it can be fitted"]),
        (Bandit, {}, ["it is tabulated and drawn", "it is a PettingZoo environment"]),
        pytest.param(FastWinStay, {}, ["compiling changes no result"], marks=slow),
        pytest.param(FastIce, {"fov": 3}, ["a checkpoint goes on exactly"], marks=slow),
    ],
)
def test_users_classes_keep_the_contract(kind, settings, more):
    assert set(iblgrid.check(kind, **settings)) >= {"evaluating changes nothing", *more}


@slow
@pytest.mark.parametrize("name", WORLDS)
def test_every_built_in_world_keeps_the_contract(name):
    settings = {"game": {"payoffs": [[1, 0], [0, 1]]}, "rooms": {"max_steps": 20}}.get(name, {})
    assert "compiling changes no result" in iblgrid.check(WORLDS[name], **settings)


def test_the_contract_notices_state_outside_the_model():
    calls = []

    class Leaky(iblgrid.Model):
        def act(self, percept):
            calls.append(0)
            return len(calls) // 97 % 4

    with pytest.raises(IblgridError, match=r"Leaky breaks .* same seed .*test_own_models.py, line"):
        iblgrid.check(Leaky)


@pytest.mark.parametrize("learner", ["ibl", "q"])
def test_any_number_of_actions_is_learned(learner):
    hopeful = {"default_utility": 2} if learner == "ibl" else {"epsilon_decay": 0.9, "discount": 0}
    team = Team(world=Bandit, learner=learner, max_steps=1, **hopeful)
    assert team.train(150)["reward"].tail(50).mean() > 0.8
    assert team.values()["best"].tolist() == ["e"]


def test_a_world_declares_its_columns_and_metrics():
    design = iblgrid.Design(settings={"world": Ice, "episodes": 20}, factors={"slip": [0, 0.5]})
    results = run(design.replace(maps=2), jobs=1)
    assert list(results.runs.groupby("slip")["slip_rate"].mean()) == pytest.approx(
        [0, 0.5], abs=0.03
    )
    totals = results.episodes.groupby(["slip", "map"])["slips"].sum() / 20
    assert list(results.runs["slips"]) == pytest.approx(list(totals))
    assert (
        len(iblgrid.efficiency(results.episodes))
        == len(iblgrid.coordination(results.episodes))
        == 4
    )
    assert {"slips", "slip_rate"} < set(results.contrasts["metric"])


def test_a_percept_that_is_kept_does_not_change():
    kept = []

    class Keeper(iblgrid.Model):
        def act(self, percept):
            kept.append((percept, percept.x, percept.situation))
            return int(self.rng.integers(4))

    Team(learner=Keeper).train(1)
    assert len({x for _, x, _ in kept}) > 1
    assert all((percept.x, percept.situation) == (x, situation) for percept, x, situation in kept)


def test_a_frozen_model_starts_each_episode_as_it_was():
    class Counter(iblgrid.Model):
        def start(self):
            self.steps = 0

        def act(self, percept):
            return 4 if self.steps == 7 else 1

        def learn(self, percept):
            self.steps += 1

    team = Team(world=Bandit, learner=Counter)
    team.train(3)
    assert list(team.evaluate(4)["reward"]) == [1] * 4  # its second step is always its eighth
    assert list(team.train(2)["reward"]) == [1, 0]


def broken(base=iblgrid.Model, mark=lambda cls: cls, **members):
    return mark(type("Broken", (base,), {"__module__": __name__, **members}))


def exits(self, percept):
    sys.exit()


def whole_then_half(self, percept):
    self.total = self.total + 0.5
    return 0


def start_whole(self):
    self.total, self.values = 0, np.zeros(2)


def uses_pandas(self, percept):
    action = 0
    return action + len(pd.DataFrame())


def replaces_array(self, percept):
    self.values = self.values * 2
    return 0


def line_of(function, offset=0):
    return f"test_own_models.py, line {function.__code__.co_firstlineno + offset})"


FAST = {"mark": iblgrid.compiled, "start": start_whole}


@pytest.mark.parametrize(
    ("members", "cause", "where"),
    [
        ({"learn": exits}, "needs a method act", line_of(exits)),
        ({"act": exits}, "SystemExit", line_of(exits, 1)),
        ({"act": lambda self, percept: 4}, "gave 4, not an action from 0 to 3", "models.py, line"),
        ({"act": lambda self, percept: None}, "gave None", "models.py, line"),
        ({"probabilities": lambda self, percept: [0.5] * 4}, "sum to 1", "models.py, line"),
        ({"probabilities": lambda self, percept: [1]}, "each action", "models.py, line"),
        ({"act": exits, "__annotations__": {"lapse": float}, "lapse": 0.1}, "called lapse", ""),
        (
            {"act": exits, "update": whole_then_half},
            "did you mean learn?",
            line_of(whole_then_half),
        ),
        ({"act": exits, "__init__": start_whole}, "in `start`", line_of(start_whole)),
        ({"act": exits, "rate": 0.3}, "cannot take rate", "`rate: float = 0.3`"),
        ({"act": lambda s, p: 0, "learn": lambda s, a, r: 0}, "TypeError", "models.py, line"),
        ({"act": exits, "name": "ibl"}, "name of a built-in", ""),
        pytest.param(
            FAST | {"act": lambda s, p: 7}, "not the number", "models.py, line", marks=slow
        ),
        pytest.param(
            FAST | {"act": lambda s, p: int(s.values[2])}, "IndexError", ".py, line", marks=slow
        ),
        pytest.param(
            FAST | {"act": whole_then_half}, "such as 0.0", line_of(whole_then_half), marks=slow
        ),
        pytest.param(
            FAST | {"act": uses_pandas}, "cannot be compiled", line_of(uses_pandas, 2), marks=slow
        ),
        pytest.param(
            FAST | {"act": replaces_array}, "values[:] =", line_of(replaces_array), marks=slow
        ),
        pytest.param(
            FAST | {"act": lambda s, p: s.missing}, "must set self.missing", ".py, line", marks=slow
        ),
    ],
)
def test_a_model_that_breaks_the_protocol_gets_a_short_message_with_its_line(members, cause, where):
    with pytest.raises(IblgridError) as error:
        Team(learner=broken(**members)).train(1)
    message = str(error.value)
    assert cause in message and where in message and len(message) < 400, message


def replaces_column(self, actions):
    self.hits = np.ones(1)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"step": exits}, "needs `actions`"),
        ({"actions": ("a", "b")}, "needs a method step"),
        ({"actions": ("a",), "step": exits, "columns": "hits"}, "tuple of different names"),
        ({"actions": ("a",), "step": exits, "columns": ("reward",)}, "column called reward"),
        ({"actions": ("a",), "step": lambda self, actions: self.pay(0, np.nan)}, "finite"),
        (
            {"actions": ("a",), "step": lambda *_: None, "situation": lambda *_: 0.5},
            "whole numbers",
        ),
        ({"actions": ("a",), "step": lambda self, actions: [1.0]}, "self.pay"),
        ({"actions": ("a",), "step": replaces_column, "columns": ("hits",)}, r"hits\[:\]"),
    ],
)
def test_a_world_that_breaks_the_protocol_gets_a_short_message_with_its_line(members, cause):
    with pytest.raises(
        IblgridError, match=rf"{cause}.*\((.*test_own_models.py, line \d+|in \w+)\)"
    ):
        Team(world=broken(iblgrid.World, **members)).train(1)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"reset": lambda self, episode: None}, r"call super\(\).reset"),
        ({"destinaton": lambda self, agent, action: 0}, "did you mean destination"),
        ({"destination": lambda self, agent, action: None}, "TypeError"),
        ({"destination": lambda self, agent, action: 999}, "IndexError"),
    ],
)
def test_a_slip_in_a_grid_world_is_named(members, cause):
    with pytest.raises(IblgridError, match=rf"{cause}.*test_own_models.py, line"):
        Team(world=broken(iblgrid.Targets, **members)).train(1)


def test_a_target_pays_what_its_world_says():
    rich = broken(iblgrid.Targets, payoff=lambda self, agent, cell: 100.0)
    assert set(Team(world=rich).train(10)["reward"]) == {0, 100}


@slow
def test_compiled_code_may_not_draw_from_a_global_generator():
    def act(self, percept):
        return np.random.randint(4)  # noqa: NPY002

    with pytest.raises(IblgridError, match=r"draw from self\.rng"):
        Team(learner=broken(mark=iblgrid.compiled, act=act)).train(1)


def test_the_callers_keyboard_interrupt_leaves_a_team_that_can_go_on():
    class Impatient(iblgrid.Model):
        def act(self, percept):
            if self.rng.random() < 0.05:
                raise KeyboardInterrupt
            return 0

    team = Team(team=["ibl", "ibl", "ibl", Impatient])
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            team.train(100)
        assert team._simulation.seats[0].trail.is_sound()


def test_an_edit_to_a_model_changes_its_identity_and_no_seed():
    one, other = (only_run(learner=broken(act=act)) for act in (exits, uses_pandas))
    assert one.condition.identity != other.condition.identity
    assert one.seat_seed(0).entropy == other.seat_seed(0).entropy


SCRIPT = """
import iblgrid

@iblgrid.compiled
class Toll(iblgrid.Targets):
    def resolve(self, agent):
        self.charge(agent, TOLL)
        super().resolve(agent)

TOLL = {}
print(iblgrid.Team(world=Toll, learner="q").train(30)["steps"].sum())
"""


@slow
def test_a_users_kernels_are_cached_until_the_code_changes():
    def launch(toll):
        Path("toll.py").write_text(SCRIPT.format(toll))
        done = subprocess.run(
            [sys.executable, "toll.py"], capture_output=True, text=True, check=True
        )
        return int(done.stdout), "Compiling" in done.stderr

    cheap, again, dear = launch(-0.5), launch(-0.5), launch(0.5)
    assert again == (cheap[0], False) and dear[0] != cheap[0]


@slow
def test_a_study_runs_without_the_compiler_to_the_same_results():
    study = "run specialization --episodes 6 --maps 1 --only fov=3 --no-figures --jobs 1 --out"
    for folder, switch in (("slow", "1"), ("fast", "0")):
        command = [sys.executable, "-m", "iblgrid", *study.split(), folder]
        subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": switch}, check=True)
    pd.testing.assert_frame_equal(iblgrid.load("slow").episodes, iblgrid.load("fast").episodes)
