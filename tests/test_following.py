"""The loop that takes any model through a person's trials, against plain Python over the table."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from helpers import seed
from hypothesis import given, settings, strategies as st

import iblgrid
from iblgrid import IblgridError
from iblgrid.fitting.estimates import estimate
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import candidate
from iblgrid.fitting.people import read_people

COLUMNS = {"offered": "left+right", "forgone": "other", "feedback": "shown"}


def busy_table(number=0, trials=60):
    """Three problems, two contexts, changing options, gaps, and every kind of feedback."""
    rng = np.random.default_rng(number)
    left, right = np.array([rng.permutation(list("abc"))[:2] for _ in range(trials)]).T
    shown = rng.random(trials) < 0.8
    return pd.DataFrame(
        {
            "participant": "p",
            "problem": np.arange(trials) * 3 // trials,
            "trial": rng.choice([1, 1, 1, 4], trials).cumsum(),
            "context": rng.choice(["x", "y"], trials),
            "condition": rng.choice(["easy", "hard"], trials),
            "left": left,
            "right": right,
            "choice": np.where(rng.random(trials) < 0.5, left, right),
            "outcome": rng.integers(5, size=trials),
            "other": np.where(rng.random(trials) < 0.5, rng.integers(5, size=trials), np.nan),
            "shown": shown,
        }
    )


def person_of(table, columns=COLUMNS):
    return read_people(table, columns, conditions=True).persons[0]


def chances(model, person, parameters, **choices):
    return Likelihood(candidate(model, **choices), person, parameters).probabilities(parameters)


def plain_q(table, parameters):
    """Each decision's probability and prediction error."""
    for _, problem in table.groupby("problem"):
        q, habit = defaultdict(lambda: parameters["initial_value"]), defaultdict(float)
        for row in problem.itertuples():
            p = {n.removesuffix(f"[{row.condition}]"): v for n, v in parameters.items()}
            chosen = row.context, row.choice
            other = row.context, row.right if row.choice == row.left else row.left
            lead = (q[chosen] - q[other]) / p["temperature"]
            lead += p["habit_weight"] * (habit[chosen] - habit[other])
            error = row.outcome - q[chosen] if row.shown else np.nan
            yield (1 - p["lapse"]) / (1 + math.exp(-lead)) + p["lapse"] / 2, error
            habit[chosen] += p["habit_rate"] * (1 - habit[chosen])
            habit[other] -= p["habit_rate"] * habit[other]
            if row.shown:
                q[chosen] += p["learning_rate"] * error
            if row.shown and not math.isnan(row.other):
                q[other] += p["learning_rate"] * p["forgone_weight"] * (row.other - q[other])


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_q_with_habit_follows_a_busy_task_as_plain_python_does(number):
    table, differ = busy_table(number), ["learning_rate", "habit_weight", "lapse"]
    model, person = candidate("q+habit", differ=differ), person_of(table)
    likelihood = Likelihood(model, person)
    sets = np.random.default_rng(number).uniform(0.1, 0.9, (3, len(likelihood.names)))
    assert len(likelihood.names) == 10
    for values, score in zip(sets, likelihood(sets), strict=True):
        parameters = dict(zip(likelihood.names, values, strict=True))
        expected, errors = np.array(list(plain_q(table, parameters))).T
        assert score == pytest.approx(np.log(expected).sum())
    np.testing.assert_allclose(likelihood.probabilities(parameters), expected)
    np.testing.assert_allclose(likelihood.values(parameters)[1], errors)


def plain_softmax_ibl(table, p):
    """With every occurrence in a list, on the clock of the trial numbers."""
    for _, problem in table.groupby("problem"):
        seen = defaultdict(lambda: [(p["default_utility"], 0)])
        for row in problem.itertuples():
            now, blends = row.trial - problem["trial"].iloc[0] + 1, []
            other = row.right if row.choice == row.left else row.left
            for option in (row.choice, other):
                strength = defaultdict(float)
                for outcome, time in seen[row.context, option]:
                    strength[outcome] += (now - time) ** -p["decay"]
                weights = np.array(list(strength.values())) ** (1 / p["temperature"])
                blends.append(np.average(list(strength), weights=weights))
            yield 1 / (1 + math.exp((blends[1] - blends[0]) / p["choice_temperature"]))
            for option, outcome in ((row.choice, row.outcome), (other, row.other)):
                if row.shown and not math.isnan(outcome):
                    seen[row.context, option].append((outcome, now))


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_softmax_ibl_follows_a_busy_task_at_any_decay(number):
    table, names = busy_table(number), ["decay", "temperature", "default_utility"]
    table["trial"] *= 1 + 30 * (number % 2)
    table["trial"] -= table.groupby("problem")["trial"].transform("first") - 1
    likelihood = Likelihood(
        candidate("ibl-softmax"), person_of(table), [*names, "choice_temperature"]
    )
    sets = np.random.default_rng(number).uniform([0, 0.3, -1, 1], [10, 3, 6, 3], (3, 4))
    sets[0, 0] = 0
    for values, score in zip(sets, likelihood(sets), strict=True):
        expected = plain_softmax_ibl(table, dict(zip(likelihood.names, values, strict=True)))
        assert score == pytest.approx(np.log(list(expected)).sum(), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "attributes"), [("ibl+habit", []), ("ibl-td", []), ("ibl", ["size"])]
)
def test_one_parameter_set_leaves_nothing_behind_for_the_next(model, attributes):
    table = busy_table().assign(size=np.arange(60) % 7)
    person = read_people(table, COLUMNS, attributes=attributes).persons[0]
    free = candidate(model).free(person)
    assert ("mismatch_penalty" in free) == bool(attributes)
    sets = np.random.default_rng(0).uniform(0.1, 0.9, (1, len(free))).repeat(len(free) + 1, axis=0)
    sets[1:] *= 1 - 0.7 * np.eye(len(free))
    together = Likelihood(candidate(model), person)(sets)
    assert list(together) == [Likelihood(candidate(model), person)(own[None])[0] for own in sets]
    assert len(set(together)) == len(sets)  # so each parameter takes effect


@pytest.mark.slow
def test_ibl_with_habit_contains_both():
    person = person_of(busy_table())
    ibl, habit = {"decay": 1, "noise": 0.5, "default_utility": 3}, {"habit_rate": 0.4}
    for simpler, own, both in (
        ("ibl", ibl, {"inattention": 0, "habit_weight": 0}),
        ("habit", habit | {"habit_weight": 2}, {"inattention": 1, "habit_weight": 2}),
    ):
        whole = chances("ibl+habit", person, ibl | habit | both)
        np.testing.assert_allclose(whole, chances(simpler, person, own))


class Delta(iblgrid.Model):
    rate: float = iblgrid.parameter(0.5, 0, 1)
    cold: float = iblgrid.parameter(1, 0.1, 10)
    first: float = iblgrid.parameter(0, -5, 5)

    def start(self):
        self.q, self.trials = np.full((2, self.actions), self.first), 0

    def action_values(self, percept):
        return self.q[percept.situation[0]]

    def probabilities(self, percept):
        self.context = percept.situation[0]
        weights = np.exp(self.q[self.context] / self.cold)
        return weights / weights.sum()

    def learn(self, percept):
        for action, outcome in percept.feedback:
            self.q[self.context, action] += self.rate * (outcome - self.q[self.context, action])


@iblgrid.compiled
class CompiledDelta(Delta):
    def start(self):
        self.q, self.context = np.full((2, self.actions), self.first), 0


@pytest.mark.parametrize("kind", [Delta, pytest.param(CompiledDelta, marks=pytest.mark.slow)])
def test_a_users_delta_rule_is_our_q_learner(kind):
    person = person_of(busy_table())
    theirs = Likelihood(candidate(kind, {"lapse": 0}, differ=["rate"]), person)
    fixed = {"lapse": 0, "forgone_weight": 1}
    ours = Likelihood(candidate("q", fixed, differ=["learning_rate"]), person)
    sets = np.random.default_rng(0).uniform(0.1, 0.9, (4, 4))
    np.testing.assert_allclose(theirs(sets), ours(sets))
    both = [(own, dict(zip(own.names, sets[0], strict=True))) for own in (theirs, ours)]
    for a, b in zip(*(own.values(p) for own, p in both), strict=True):
        np.testing.assert_allclose(a, b)
    np.testing.assert_array_equal(*(next(own.plays(p, seed())).edge for own, p in both))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (Delta, "first"),
        ("q", "initial_value"),
        ("ibl", "decay"),
        pytest.param(CompiledDelta, "first", marks=pytest.mark.slow),
    ],
)
def test_a_starting_value_can_differ_between_problems_but_not_within_one(model, name):
    table, chosen = busy_table(), candidate(model, differ=[name])
    with pytest.raises(IblgridError, match=f"{name} is set when a problem starts"):
        chosen.free(person_of(table))
    easy = (table["problem"] == 1).to_numpy()
    person = person_of(table.assign(condition=np.where(easy, "easy", "hard")))
    rest = {n: 0.4 for n in candidate(model).free(person) if n != name}
    mixed = chances(model, person, rest | {f"{name}[easy]": 3, f"{name}[hard]": 1}, differ=[name])
    apart = [chances(model, person, rest | {name: value}) for value in (3, 1)]
    assert not np.allclose(*apart)
    np.testing.assert_allclose(mixed, np.where(easy, *apart))


def test_a_play_sees_what_the_person_could_have_seen():
    table = busy_table()
    person = person_of(table)
    played = next(Likelihood(candidate("chance"), person).plays({}, seed()))
    assert list(np.isnan(played.outcome)) == list(~table["shown"])
    full = table["shown"] & table["other"].notna()
    assert list(~np.isnan(played.forgone).all(axis=1)) == list(full)
    same = played.edge == person.history.edge
    assert 0 < same[full].mean() < 1
    assert list(played.outcome[full]) == list(table["outcome"].where(same, table["other"])[full])


def test_fixed_values_and_bounds_hold():
    person = person_of(busy_table())
    model = candidate("q", fixed={"lapse": 0.2}, bounds={"learning_rate": (0.4, 0.5)})
    best = estimate(model, person)
    assert "lapse" not in best.parameters and 0.4 <= best.parameters["learning_rate"] <= 0.5
    again = chances("q", person, {**best.parameters, "lapse": 0.2})
    assert np.log(again).sum() == pytest.approx(best.log_likelihood)
    assert list(candidate(Delta(rate=0.3)).free(person)) == ["lapse", "cold", "first"]


class Careless(iblgrid.Model):
    def probabilities(self, percept):
        return [0.5] * self.actions


class Mute(iblgrid.Model):
    def act(self, percept):
        return 0


class Faulty(Delta):
    def learn(self, percept):
        self.q[99] = 0


@pytest.mark.parametrize(
    ("model", "choices", "cause"),
    [
        (Careless, {}, r"must sum to 1 \(.*test_following.py, line"),
        (Faulty, {}, r"IndexError.*test_following.py, line"),
        (Mute, {}, "needs a method probabilities"),
        ("qq", {}, "did you mean 'q'"),
        (3, {}, "unknown model"),
        ("q", {"fixed": {"learning_rate": 2}}, "learning_rate=2 is not valid"),
        ("q", {"bounds": {"learning_rate": (0.5, 0.1)}}, "in that order"),
        ("q", {"bounds": {"temperature": (0, 1)}}, "temperature=0 is not valid"),
        (Delta(rate=0.1), {"differ": ["rate"]}, "rate is fixed"),
    ],
)
def test_a_faulty_model_or_choice_is_named(model, choices, cause):
    with pytest.raises(IblgridError, match=cause):
        estimate(candidate(model, **choices), person_of(busy_table()))
