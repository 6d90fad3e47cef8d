"""The compiled memory against hand calculation, the exact sums, and PyIBL."""

import copy
import math
import pickle
import random
from collections import Counter

import numpy as np
import pyibl
import pytest
from hypothesis import assume, given, strategies as st
from scipy import stats

from iblgrid import IBLAgent, IblgridError
from iblgrid.models.ibl.decay import HORIZON, exponentials

TAU = 0.25 * math.sqrt(2)


def noiseless(temperature=TAU, **settings):
    return IBLAgent(noise=0, temperature=temperature, **settings)


def wait(agent, ticks):
    for _ in range(ticks):
        agent.observe("something else", 0)


def value(agent, option="a"):
    return agent.values([option])[option]


def instances(agent, option="a"):
    table = agent.instances()
    return table[table["option"] == option].set_index("outcome")


@pytest.mark.parametrize("decay", [0, 1e-9, 1e-3, 0.1, 0.5, 1, 2.5, 5, 10, 20])
def test_exponentials_give_the_power_law_at_every_age(decay):
    weights, rates = exponentials(decay)
    ages = np.unique(np.geomspace(1, HORIZON, 2000).round())
    np.testing.assert_allclose(np.exp(-np.outer(ages, rates)) @ weights, ages**-decay, rtol=3e-7)


@pytest.mark.parametrize("shift", [0, 1000])
def test_base_activation_depends_on_ages_alone(shift):
    agent = noiseless()
    wait(agent, shift)
    for _ in range(100):
        agent.observe("a", 1)
    assert instances(agent)["base_activation"][1] == pytest.approx(2.9226, abs=5e-5)


def test_a_long_history_matches_the_exact_sum():
    agent, times = noiseless(), np.flatnonzero(np.random.default_rng(0).random(100_000) < 0.1) + 1
    for time in times:
        wait(agent, time - agent.time - 1)
        agent.observe("a", 1)
    wait(agent, 700)
    exact = np.log(((agent.time + 1.0 - times) ** -0.5).sum())
    assert instances(agent)["base_activation"][1] == pytest.approx(exact, abs=2e-7)


@pytest.mark.parametrize(("noise", "blend"), [(0.25, 0.8766), (1, 0.6201)])
def test_temperature_follows_noise(noise, blend):
    agent = IBLAgent(noise=noise)
    agent.observe("a", 0)
    wait(agent, 2)
    agent.observe("a", 1)
    assert instances(agent)["retrieval_probability"][1] == pytest.approx(blend, abs=5e-5)


@pytest.mark.parametrize(("noise", "decay", "age"), [(0.01, 5, 10), (0.05, 10, 250), (0, 20, 9999)])
def test_one_instance_is_its_own_blend_where_pyibl_overflows(noise, decay, age):
    agent = IBLAgent(noise=noise, decay=decay)
    agent.observe("a", 7)
    wait(agent, age - 1)
    assert value(agent) == 7


def test_the_blend_moves_smoothly_to_the_most_active_outcome():
    blends = []
    for noise in (0.008, 0.007, 0):
        agent = IBLAgent(noise=noise, decay=0.05)
        agent.observe("a", 0)
        agent.observe("a", 1)
        blends.append(instances(agent)["retrieval_probability"][1])
    assert 0.95 < blends[0] < blends[1] < blends[2] == value(agent) == 1


def test_decay_zero_counts_occurrences():
    agent = noiseless(decay=0, temperature=1)
    for outcome in (1, 1, 1, 0):
        agent.observe("a", outcome)
    assert value(agent) == pytest.approx(0.75, abs=1e-10)


def test_a_whole_number_is_as_good_as_a_float():
    agents = noiseless(decay=1), noiseless(decay=1.0)
    for agent in agents:
        agent.observe("a", 0)
        agent.observe("a", 1)
    assert value(agents[0]) == value(agents[1]) == pytest.approx(1 / (1 + 0.5 ** (1 / TAU)))


@pytest.mark.parametrize("options", ["abcd", "ab", "abcdefg"])
def test_untried_options_tie_and_are_chosen_evenly(options):
    agent, counts = IBLAgent(default_utility=0.4, seed=1), Counter()
    for _ in range(4000):
        agent.reset()
        counts[agent.choose(options)] += 1
    assert set(agent.values(options).values()) == {0.4}
    assert len(counts) == len(options)
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


@pytest.mark.parametrize("delayed", [False, True])
def test_an_outcome_equal_to_the_default_joins_its_instance(delayed):
    agent = noiseless(default_utility=0.4)
    agent.choose("a")
    response = agent.respond(None if delayed else 0.4)
    agent.choose("b")
    agent.respond(1)
    assert list(instances(agent)["occurrences"]) == [2]
    assert instances(agent)["base_activation"][0.4] == pytest.approx(math.log(3**-0.5 + 2**-0.5))
    assert instances(agent, "b")["occurrences"].to_dict() == {0.4: 1, 1: 1}
    assert (response is not None) == delayed


def test_credit_rewrites_its_own_occurrence():
    agent, responses = noiseless(default_utility=5), []
    for _ in range(2):
        agent.choose("a")
        responses.append(agent.respond())
        responses[-1].update(0)
    assert responses[0].update(1) == 0
    for _ in range(2):  # held, and then settled
        strengths = np.exp(instances(agent)["base_activation"]).to_dict()
        assert strengths == pytest.approx({5: 3**-0.5, 1: 2**-0.5, 0: 1})
        responses.clear()


def test_feedback_after_a_reset_is_an_error():
    agent = noiseless(default_utility=0)
    agent.choose("a")
    stale = agent.respond()
    agent.reset()
    agent.choose("a")
    fresh = agent.respond()
    before = agent.instances()
    with pytest.raises(IblgridError, match="reset"):
        stale.update(1)
    del stale
    assert agent.instances().equals(before)
    assert fresh.update(2) == 0


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf, "much"])
@pytest.mark.parametrize("name", ["noise", "decay", "temperature", "default_utility", "seed"])
def test_bad_parameters_are_refused_by_name(name, bad):
    with pytest.raises(IblgridError, match=name):
        IBLAgent(**{name: bad})


@pytest.mark.parametrize("bad", [math.nan, math.inf, "1"])
def test_a_bad_outcome_is_refused_and_changes_nothing(bad):
    agent = noiseless(default_utility=0)
    with pytest.raises(IblgridError, match="outcome"):
        agent.observe("a", bad)
    agent.choose("a")
    with pytest.raises(IblgridError, match="outcome"):
        agent.respond(bad)
    agent.respond(1)
    assert agent.time == 1


def test_calls_out_of_turn_are_refused():
    agent = IBLAgent()
    for call, cause in [
        (lambda: agent.respond(1), "no choice"),
        (agent.choose, "needs options"),
        (lambda: agent.choose("ab"), "default_utility"),
        (lambda: agent.choose("aa"), "all different"),
    ]:
        with pytest.raises(IblgridError, match=cause):
            call()
    agent.observe("a", 1)
    agent.choose("a")
    with pytest.raises(IblgridError, match="before respond"):
        agent.choose()


def choices(agent, trials=300):
    made = []
    for trial in range(trials):
        made.append(agent.choose([("safe", 1), None]))
        agent.respond(3 if made[-1] else 4 * (trial % 5 > 0))
    return made


def test_a_seed_repeats_and_the_global_generator_is_untouched():
    state = random.getstate()
    one, same, other = (choices(IBLAgent(default_utility=9, seed=seed)) for seed in (1, 1, 2))
    assert one == same != other
    assert random.getstate() == state


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copy_has_a_memory_of_its_own(duplicate):
    agent = IBLAgent(default_utility=9, seed=1)
    choices(agent)
    twin = duplicate(agent)
    ahead = choices(twin, 5000)
    assert agent.time == 300
    assert choices(agent, 5000) == ahead


STEPS = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from([-0.05, -0.01, 0.4, 1]), st.integers(0, 4)),
    min_size=1,
    max_size=120,
)


@given(STEPS, st.floats(0, 10), st.floats(0.1, 2), st.integers(0, 2**32))
def test_blends_agree_with_pyibl_under_the_same_noise_draws(steps, decay, noise, seed):
    assume(decay * math.log(len(steps) + 1) / (noise * math.sqrt(2)) < 600)
    parameters = {"decay": decay, "noise": noise, "default_utility": 0.4}
    ours, theirs, held = IBLAgent(**parameters), pyibl.Agent(**parameters), []
    for option, outcome, event in steps:
        ours.choose([option]), theirs.choose([option])
        held.append((ours.respond(), theirs.respond()))
        for response in held[-1]:
            response.update(outcome)
        if event == 0:  # credit for some earlier steps
            for response in (response for pair in held[::2] for response in pair):
                response.update(0.9)
        if event <= 1:
            held.clear()
    option, rng = steps[-1][0], np.random.default_rng(seed)
    draws = {outcome: rng.logistic() for outcome in instances(ours, option).index}
    order = [i["outcome"] for i in theirs.instances(None) if i["decision"] == option]
    theirs.noise_distribution = iter([draws[outcome] for outcome in order]).__next__
    stream = ours._keeper.state.memory.noise
    stream.block[: 4 * len(draws)], stream.taken[0] = np.repeat(list(draws.values()), 4), 0
    expected = theirs.choose([option], details=True)[1][0]["blended_value"]
    assert value(ours, option) == pytest.approx(expected, abs=1e-6)


def test_choice_frequencies_agree_with_pyibl_under_noise():
    history = [("a", 1), ("b", 0.6), ("a", 0), ("b", 0.6), ("a", 1), ("a", 0), ("b", 0.1)]
    random.seed(0)
    ours, theirs, counts = IBLAgent(seed=0), pyibl.Agent(), np.zeros((2, 2))
    for _ in range(2500):
        ours.reset(), theirs.reset()
        for option, outcome in history:
            ours.observe(option, outcome)
            theirs.advance()
            theirs.populate([option], outcome)
        counts[0, "ab".index(ours.choose("ab"))] += 1
        counts[1, "ab".index(theirs.choose("ab"))] += 1
    assert counts.min() > 500
    assert stats.chi2_contingency(counts).pvalue > 0.01
