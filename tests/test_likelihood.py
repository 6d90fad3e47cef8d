"""Likelihoods, the search, and each person's fit."""

import math
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pyibl
import pytest
from helpers import MAZES, STEPS, seed, simulated_people, walks
from hypothesis import given, strategies as st

import iblgrid
from iblgrid import IblgridError
from iblgrid.fitting.estimates import NOISY, SMOOTH, estimate
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import candidate
from iblgrid.fitting.orders import Order, carry_out, counted
from iblgrid.fitting.people import read_people
from iblgrid.fitting.search import Best, search
from iblgrid.models.ibl.settings import IBL

WALKS = walks(
    ("a", "right left right right down down"),
    ("a", "down up down up"),
    ("a", "right right down down"),
    ("b", "down right right down"),
    ("b", "down right down right"),
)


def traced(model, table, maps=None, draws=64, **parameters):
    person = read_people(table, {}, maps).persons[0]
    return Likelihood(candidate(model, draws=draws), person, parameters).probabilities(parameters)


def test_chance_is_uniform_over_the_legal_moves():
    assert list(1 / traced("chance", WALKS, MAZES)[-4:]) == [1, 3, 3, 3]


def test_ibls_probabilities_are_the_choice_frequencies_of_pyibl():
    parameters = {"decay": 0.8, "noise": 0.6, "default_utility": 0.4}
    random.seed(0)
    wins, agents = np.zeros(len(WALKS)), 400
    for _ in range(agents):
        agent = pyibl.Agent(**parameters)
        for (maze, _), trial in WALKS.groupby(["problem", "trial"]):
            rows, responses = MAZES[maze].split(), []
            for index, x, y, move in trial[["x", "y", "move"]].itertuples():
                legal = [
                    m
                    for m, (dx, dy) in STEPS.items()
                    if 0 <= x + dx < 3 and 0 <= y + dy < 3 and rows[y + dy][x + dx] != "#"
                ]
                wins[index] += agent.choose([(x, y, m) for m in legal]) == (x, y, move)
                responses.append(agent.respond(None, (x, y, move)))
                responses[-1].update(-0.01)
            for response in responses if tuple(np.add((x, y), STEPS[move])) == (2, 2) else ():
                response.update(1)
    ours = traced("ibl", WALKS, MAZES, draws=2048, **parameters)
    assert np.ptp(ours) > 0.7
    np.testing.assert_allclose(ours, wins / agents, atol=0.085)
    assert traced("ibl", WALKS, MAZES, draws=2048, lapse=1, **parameters) == pytest.approx(
        traced("chance", WALKS, MAZES)
    )


def test_many_options_are_weighed_as_the_standalone_agent_weighs_them():
    choices = list("abcdefgaabgg")
    table = pd.DataFrame(
        {
            "participant": 1,
            "problem": 1,
            "trial": range(12),
            "choice": choices,
            "outcome": np.arange(12) % 5,
        }
    )
    agent, expected = iblgrid.IBLAgent(noise=1, default_utility=2, seed=0), []
    agent.populate(list("abcdefg"), 2)
    for choice, outcome in zip(choices, table["outcome"], strict=True):
        draws = pd.DataFrame([agent.values("abcdefg") for _ in range(1500)])
        best = draws.eq(draws.max(axis=1), axis=0)
        expected.append((best[choice] / best.sum(axis=1)).mean())
        agent.observe(choice, outcome)
    np.testing.assert_allclose(
        traced("ibl", table, draws=2048, noise=1, decay=0.5, default_utility=2), expected, atol=0.04
    )


@given(
    st.integers(2, 4), st.integers(0, 99), st.floats(0, 5), st.floats(0.05, 3), st.integers(-1, 3)
)
def test_integrating_a_pivots_noise_agrees_with_counting_wins(options, number, decay, noise, start):
    """Whole outcomes make ties, and a temperature that is given makes the agent count wins."""
    rng = np.random.default_rng(number)
    choices = np.r_[rng.integers(options, size=8), range(options)]
    person = one_person(np.array(list("abcd"))[choices], rng.integers(3, size=len(choices)))
    values = {"decay": decay * noise, "noise": noise, "default_utility": start}
    integrated, counted = (
        Likelihood(candidate(model, draws=4096), person, values).probabilities(values)
        for model in (IBL(), IBL(temperature=noise * math.sqrt(2)))
    )
    np.testing.assert_allclose(integrated, counted, atol=0.04)


def test_a_rare_choice_is_not_taken_for_an_impossible_one():
    person = one_person([0, 1, 1, 1, 1, 1, 0], [0, 1, 1, 1, 1, 1, 0])
    values = {"decay": 0.5, "noise": 0.25, "default_utility": 1.01}
    few, many = (
        Likelihood(candidate("ibl", draws=draws), person, values).probabilities(values)[-1]
        for draws in (64, 4096)
    )
    assert many < 1 / 64
    assert few == pytest.approx(many, rel=0.3)


def test_rivals_by_hand():
    table = pd.DataFrame(
        {
            "participant": 1,
            "problem": [1, 1, 1, 2],
            "trial": [1, 2, 3, 1],
            "choice": list("aaba"),
            "outcome": [2, 0, 1, 1],
        }
    )
    q, habit = (
        {"learning_rate": 0.5, "temperature": 2, "initial_value": 0},
        {"habit_rate": 0.5, "habit_weight": 2},
    )

    def logistic(*leads):
        return pytest.approx([1 / (1 + math.exp(-lead)) for lead in leads])

    assert list(traced("q", table, **q)) == logistic(0, 0.5, -0.25, 0)
    assert list(traced("habit", table, **habit)) == logistic(0, 1, -1.5, 0)
    assert list(traced("q+habit", table, **q, **habit)) == logistic(0, 1.5, -1.75, 0)


def test_q_carries_an_error_back_along_a_trial():
    table = walks(*[("a", "right right down down")] * 2)
    chances = traced(
        "q",
        table,
        MAZES,
        learning_rate=1,
        initial_value=0,
        temperature=1,
        discount=0.5,
        trace_decay=1,
    )
    first = -0.01 * (1 + 0.5 + 0.25) + 0.125
    assert chances[4] == pytest.approx(1 / (1 + math.exp(-first)))


def test_a_simulation_takes_legal_moves_and_draws_payoffs_in_proportion():
    people = read_people(WALKS, {}, MAZES, max_steps=9)
    played = next(Likelihood(candidate("chance"), people.persons[0]).plays({}, seed()))
    ends = played.steps.cumsum()
    assert ((played.steps == 9) | (played.outcome[ends - 1] == 1)).all()
    for edge, following in zip(
        np.delete(played.edge, ends - 1), np.delete(played.edge, ends - played.steps), strict=True
    ):
        node = people.persons[0].task.leads_to[edge]
        assert (
            people.persons[0].task.first_edge[node]
            <= following
            < people.persons[0].task.first_edge[node + 1]
        )
    table = simulated_people(people=1, problems=1, trials=4000)
    people = read_people(table, {})
    outcomes = next(Likelihood(candidate("chance"), people.persons[0]).plays({}, seed())).outcome
    assert outcomes[outcomes != 3].mean() == pytest.approx(
        table.query("choice == 'risky'")["outcome"].mean(), abs=0.15
    )


def test_known_parameters_are_recovered_and_their_model_wins():
    people = read_people(simulated_people(people=1, problems=60, trials=40), {})
    truth = {"decay": 2.0, "noise": 0.8, "default_utility": 6.0, "lapse": 0.1}
    fits = {
        m: carry_out(Order(people.persons[0], candidate(m), 0, (candidate("ibl"), truth)))
        for m in ("ibl", "q", "habit")
    }
    assert fits["ibl"]["parameters"] == pytest.approx(truth, rel=0.35, abs=0.08)
    assert max(fits, key=lambda model: fits[model]["log_likelihood"]) == "ibl"


@pytest.mark.parametrize("effort", [SMOOTH, NOISY, replace(NOISY, slopes=False)])
def test_a_search_finds_a_narrow_optimum_at_an_edge_beside_a_broad_one(effort):
    def loss(points):
        broad = 30 * ((points - 0.5) ** 2).sum(axis=1)
        return np.minimum(broad, 3000 * ((points - [0.8, 0]) ** 2).sum(axis=1) - 40)

    best = search(loss, 2, effort)
    assert best.point == pytest.approx([0.8, 0], abs=0.01)
    assert best.converged


def test_a_search_finds_a_sharp_peak_beside_a_step():
    def loss(points):
        past = points[:, 0] - 0.4321
        return ((points - 0.6) ** 2).sum(axis=1) - 9 * ((past > 0) & (past < 1e-5))

    assert search(loss, 3, NOISY).loss > -1
    assert search(loss, 3, NOISY, steps={0: np.array([0.2, 0.4321])}).loss < -8.9


def test_searches_that_disagree_say_so():
    best = search(lambda points: -((np.sin(1e9 * points).sum(axis=1) + 2) ** 20), 2, NOISY)
    assert not best.converged


def one_person(choices, outcomes, trials=1000):
    rows = np.arange(len(choices))
    table = {"participant": 1, "problem": rows // trials, "trial": rows % trials}
    return read_people(pd.DataFrame(table | {"choice": choices, "outcome": outcomes}), {}).persons[
        0
    ]


SHORT = [2, 1, 1, 1, 2, 1, 1, 1, 1, 1], np.array([-13, 2, 0, -1, -12, 1, 1, 1, 0, 0])


def test_a_model_never_fits_worse_than_one_that_it_contains():
    rng = np.random.default_rng(0)
    others = [
        (rng.permutation([0, 1, *rng.integers(2, size=10)]), rng.normal(size=12)) for _ in range(2)
    ]
    for person in (one_person(*trials) for trials in [SHORT, *others]):
        score = {
            m: estimate(candidate(m), person).log_likelihood
            for m in ("q", "habit", "q+habit", "chance")
        }
        assert score["q+habit"] >= max(score["q"], score["habit"]) - 1e-6
        assert min(score["q"], score["habit"]) >= score["chance"] - 1e-6
    assert estimate(candidate("q"), one_person(*SHORT)).log_likelihood > -0.71


@pytest.mark.parametrize("model", ["q", "ibl"])
def test_outcomes_of_a_million_give_the_same_fit_scaled(model):
    table = simulated_people(people=1, problems=2)
    wins = (table["outcome"] > 3).astype(float)
    small, large = (
        estimate(candidate(model), one_person(table["choice"], scale * wins)) for scale in (1, 1e6)
    )
    assert large.log_likelihood == pytest.approx(small.log_likelihood, abs=0.01)
    for name, value in small.parameters.items():
        scale = 1e6 if name in ("temperature", "initial_value", "default_utility") else 1
        assert large.parameters[name] / scale == pytest.approx(value, rel=0.05, abs=0.01)


def test_a_fit_finds_the_spike_where_the_default_utility_is_an_outcome():
    """While both options have paid only that, they tie, and this person tosses a coin."""
    person = one_person(np.random.default_rng(0).integers(2, size=30), np.r_[np.zeros(29), 1])
    model = candidate("ibl", fixed={"lapse": 0})
    best = estimate(model, person)
    pinned = estimate(candidate("ibl", fixed={"lapse": 0, "default_utility": 0}), person)
    assert pinned.log_likelihood == pytest.approx(30 * math.log(0.5))
    assert best.log_likelihood >= pinned.log_likelihood
    assert Likelihood(model, person).probabilities(best.parameters).prod() == pytest.approx(
        math.exp(best.log_likelihood), rel=1e-9, abs=0
    )


def test_a_fit_finds_the_tie_with_an_untried_option():
    """The person tries the second option on half of the second trials, as if by a coin."""
    person = one_person([0, 0, 0, 1] * 8, [2, 2, 2, 0] * 7 + [2, 2, 2, 5], trials=2)
    best = estimate(candidate("ibl", fixed={"lapse": 0.001}), person)
    assert best.log_likelihood > 32 * math.log(0.5) - 0.5


def test_a_value_beside_a_step_stays_there_in_ten_digits(monkeypatch):
    person, model = (
        one_person([0, 1, 0], [7, 3, 7]),
        candidate("ibl", fixed={"decay": 1, "noise": 1}),
    )
    share = model.free(person)["default_utility"].share_of(7 - 1e-12)
    monkeypatch.setattr(
        "iblgrid.fitting.estimates.search", lambda *_: Best(np.array([share]), 0, True)
    )
    monkeypatch.setattr("iblgrid.fitting.estimates.SPIKE", np.inf)
    value = estimate(model, person).parameters["default_utility"]
    assert 7 - 1e-7 < float(f"{value:.10g}") < 7


def test_a_persons_fit_does_not_depend_on_the_others_in_the_table():
    table = simulated_people(people=2, problems=2)
    table.loc[table["participant"] == "p1", "outcome"] *= 50
    alone, together = (read_people(t, {}).persons[0] for t in (table[:50], table))
    assert candidate("q").free(alone) == candidate("q").free(together)


@given(st.integers(0, 1000))
def test_the_best_lapse_is_that_of_a_fine_grid(number):
    rng = np.random.default_rng(number)
    stays = (rng.random(21) > rng.random()).cumsum() % 2
    person = one_person(np.r_[0, 1, stays], np.zeros(23))
    model = candidate("habit", fixed={"habit_rate": 0.5, "habit_weight": 50 * rng.random() ** 3})
    lapses = np.linspace(0.001, 1, 2000)[:, None]
    plain = Likelihood(model, person).probabilities({"lapse": 0})
    grid = np.log((1 - lapses) * plain + lapses / 2).sum(axis=1)
    assert Likelihood(model, person)(lapses[::400]) == pytest.approx(grid[::400])
    assert estimate(model, person).log_likelihood == pytest.approx(grid.max(), abs=1e-3)


def test_held_out_problems_do_not_reach_the_fit_that_predicts_them():
    table = simulated_people(people=1, problems=6)
    people = read_people(table, {})
    whole = carry_out(Order(people.persons[0], candidate("habit"), 0))
    early = read_people(table[table["problem"] < 12], {})
    parameters = carry_out(Order(early.persons[0], candidate("habit"), 0))["parameters"]
    assert counted(people.persons[0])["held_out_decisions"] == 50
    assert whole["held_out_log_likelihood"] == pytest.approx(
        np.log(traced("habit", table, **parameters)[100:]).sum()
    )


PAYOFFS = pd.DataFrame(
    [
        (n, *row)
        for n in range(1, 7)
        for row in [("safe", 3, 1), ("risky", 5, n / 7), ("risky", 0, 1 - n / 7)]
    ],
    columns=["problem", "choice", "outcome", "probability"],
)
GROUP = {"decay": 1.0, "noise": 0.5, "default_utility": 10.0}


def test_predicted_rates_are_those_of_the_standalone_agent():
    rates = iblgrid.predict(PAYOFFS, trials=20, **GROUP).set_index(["problem", "choice"])["rate"]
    agent, rng, risky = iblgrid.IBLAgent(**GROUP, seed=0), np.random.default_rng(0), 0
    for _ in range(1500):
        agent.reset()
        for win in rng.random(20) < 5 / 7:
            risky += (choice := agent.choose(["safe", "risky"])) == "risky"
            agent.respond(3 if choice == "safe" else 5 * win)
    assert rates[5, "risky"] == pytest.approx(risky / 30_000, abs=0.025)
    assert rates.groupby("problem").sum().tolist() == pytest.approx([1] * 6)
    for bad, cause in [
        ({"decai": 1}, "did you mean"),
        ({"lapse": 2}, "lapse"),
        ({"noise": -1}, "noise"),
    ]:
        with pytest.raises(IblgridError, match=cause):
            iblgrid.predict(PAYOFFS, **GROUP | bad)
    with pytest.raises(IblgridError, match="add up to 1"):
        iblgrid.predict(PAYOFFS[:-1], **GROUP)


@pytest.mark.slow
def test_a_fit_of_rates_predicts_problems_that_it_has_not_seen():
    observed = iblgrid.predict(PAYOFFS, trials=20, seed=9, **GROUP).query("choice == 'risky'")
    group = iblgrid.fit_rates(PAYOFFS, observed, trials=20, folds=3)
    assert max(group.deviation(), group.deviation("cross_validated")) < 0.2 * observed["rate"].var()
