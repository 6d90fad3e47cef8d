"""The compiled IBL seat: frozen, in fits, and with each way of matching and giving credit."""

import math
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import seed
from hypothesis import given, strategies as st

import iblgrid
from iblgrid import IBLAgent, IblgridError
from iblgrid._compiled.snapshot import snapshot
from iblgrid.models import IBL
from iblgrid.models.situations import reordered
from iblgrid.study.condition import Run
from iblgrid.study.simulation import Simulation
from iblgrid.worlds import Rooms, Targets
from iblgrid.worlds.attributes import ABSENT, read
from iblgrid.worlds.percept import HIT_AGENT, MOVED, SCORED, Percept, Space

OUTCOMES = {MOVED: -0.01, HIT_AGENT: -0.05, SCORED: 0.4}
STEP = st.tuples(st.integers(0, 5), st.integers(0, 3), st.sampled_from(list(OUTCOMES)))
EPISODE = st.lists(STEP, max_size=20)
BOTH = pytest.param({"credit": "td", "mismatch_penalty": 2}, marks=pytest.mark.slow)
VARIANTS = [{}, {"credit": "td"}, {"mismatch_penalty": 2}, BOTH]
SPACE = Targets().space(0)


def step(seat, percept, cell, action, event, outcome=None, then=None):
    percept.key[:] = cell
    seat.act(percept)
    percept.key[:] = cell + 1 if then is None else then
    outcome = OUTCOMES[event] if outcome is None else outcome
    percept.latest[:4] = action, event, outcome, event == SCORED
    seat.learn(percept)


def all_values(seat, percept):
    return [seat.action_values(percept._replace(key=np.int32([cell]))) for cell in range(8)]


@pytest.mark.parametrize("settings", VARIANTS)
@given(EPISODE, EPISODE)
def test_a_frozen_episode_is_learned_and_then_dropped(settings, past, present):
    model = IBL(noise=0, temperature=0.4, **settings)
    learning, frozen = (model.seat(SPACE, seed(), "compiled").prepared(50) for _ in range(2))
    percept = Percept.blank(SPACE, model.sight)
    for seat in (learning, frozen):
        for each in past:
            step(seat, percept, *each)
        seat.end_episode()
    frozen = frozen._replace(trail=frozen.trail._replace(frozen=True))
    before = all_values(frozen, percept)
    counts = {name: a.copy() for name, a in snapshot(frozen, "").items() if a.shape == (1,)}
    for each in present:
        step(learning, percept, *each)
        step(frozen, percept, *each)
    np.testing.assert_allclose(all_values(frozen, percept), all_values(learning, percept), 0, 1e-6)
    frozen.end_episode()
    np.testing.assert_array_equal(all_values(frozen, percept), before)
    after = snapshot(frozen, "")
    assert all(after[name] == count for name, count in counts.items() if "noise" not in name)


def test_temporal_difference_credit_by_hand():
    model = IBL(credit="td", credit_rate=0.5, default_utility=1, noise=0, temperature=1, decay=0)
    seat = model.seat(SPACE, seed(), "compiled").prepared(9)
    percept = Percept.blank(SPACE, model.sight)

    def held():
        percept.key[:] = 0
        table = seat.explain(percept).query("option == 0")
        return dict(zip(table["outcome"].round(9), np.exp(table["base_activation"]), strict=True))

    step(seat, percept, 0, 0, MOVED, -0.1)  # 1 + (-0.1 + 0.9 * 1 - 1) / 2
    step(seat, percept, 0, 0, HIT_AGENT, -0.7)
    assert held() == pytest.approx({1: 1, 0.9: 1, -0.7: 1})
    step(seat, percept, 0, 0, SCORED, 2)  # the blend is 0.4
    assert held() == pytest.approx({1: 1, 1.2: 3})


def test_temporal_difference_credit_keeps_few_instances():
    model = IBL(credit="td")
    seat = model.seat(SPACE, seed(), "compiled").prepared(600)
    for event in [MOVED, HIT_AGENT, HIT_AGENT] * 200:
        step(seat, Percept.blank(SPACE, model.sight), 0, 0, event)
    assert seat.memory.store.instance_count[0] == seat.memory.store.trace_count[0] == 3


FEATURES = np.array([[0.0], [0.2], [0.5], [1.0], [0.9]])
TASK = Space(3, 1, (1, 1), options=5, option_kinds=np.zeros(5, int), option_attributes=FEATURES)
TRIALS = [  # the options on offer, ticks missed, the action, and each one's outcome if it is shown
    ([0, 1, 2], 0, 0, [1, np.nan, np.nan]),
    ([0, 1, -1], 0, 1, [4, 2, np.nan]),
    ([-1, 3, 2], 5, 2, [np.nan, np.nan, np.nan]),
    ([4, 3, 2], 0, 2, [0, np.nan, 3]),
    ([0, 1, 2], 2, 0, [0, 3, 1]),
    ([0, 1, 2], 1, 1, [np.nan, 1, np.nan]),
]


@pytest.mark.parametrize(
    ("settings", "choice_temperature"),
    [
        ({"noise": 0.8}, 0),
        ({"noise": 0.8, "temperature": 0.1}, 0),
        ({"noise": 0.5}, 0.3),
        ({"noise": 0, "temperature": 0.7}, 0.5),
        ({"noise": 0.5, "mismatch_penalty": 2}, 0),
    ],
)
@pytest.mark.filterwarnings("ignore:Setting a default_utility and using partial")
def test_probabilities_are_the_rates_at_which_agents_choose(settings, choice_temperature):
    model = IBL(default_utility=2, draws=2048, choice_temperature=choice_temperature, **settings)
    seat = model.seat(TASK, seed(), "compiled").prepared(99)
    percept = Percept.blank(TASK, model.sight)
    agent = IBLAgent(default_utility=2, seed=0, **settings)
    agent.similarity(None, iblgrid.bounded_linear_similarity(0, 1))
    for options, wait, action, outcomes in TRIALS:
        percept.option[:], percept.offered[:] = options, np.array(options) >= 0
        percept.latest[:], percept.forgone[:] = (
            (action, SCORED, outcomes[action], 1, wait, 0),
            outcomes,
        )
        percept.forgone[action], features = np.nan, FEATURES[options, 0]
        chances, on_offer = seat.probabilities(percept).copy(), features[percept.offered]
        agent.advance(wait + 1)
        values = np.array([list(agent.values(on_offer).values()) for _ in range(1500)])
        shares = np.exp((values - values.max(1, keepdims=True)) / (choice_temperature or 1e-99))
        expected = (shares / shares.sum(1, keepdims=True)).mean(0)
        np.testing.assert_allclose(chances[percept.offered], expected, atol=0.045)
        played = np.bincount([seat.act(percept) for _ in range(1500)], minlength=3) / 1500
        np.testing.assert_allclose(chances, played, atol=0.045)
        assert chances[percept.offered].sum() == pytest.approx(1)
        assert not (chances + played)[~percept.offered].any()
        seat.learn(percept), seat.end_episode()
        known = [row["decision"] for row in agent.instances(None)]
        for feature in on_offer:
            if feature not in known and not (known and model.mismatch_penalty):
                agent.populate([feature], 2, when=0)
                known.append(feature)
        for feature, outcome in zip(features, outcomes, strict=True):
            if not math.isnan(outcome):
                agent.populate([feature], outcome)


def attributes_of(world, key, agent=0, whole_view=False):
    attributes = world.space(0).attributes[whole_view]
    return [read(attributes, place, key, agent) for place in range(len(attributes.readings))]


def test_attributes_say_where_things_are():
    seen = attributes_of(Targets(fov=3, agents=2), np.array([-1, 11 * 5 + 2]), agent=1)
    assert seen == pytest.approx([0.2, 0.5, ABSENT, ABSENT])
    task_to_the_right = -1 - (3 * 7 + 6)
    seen = attributes_of(Rooms(window=7), np.array([task_to_the_right]))
    assert seen == pytest.approx([ABSENT, ABSENT, 1, 0.5])


def test_a_seat_cannot_generalise_over_a_view_that_it_lacks():
    with pytest.raises(IblgridError, match="has no view"):
        iblgrid.Team(mismatch_penalty=1, generalise="view", fov=1)


@pytest.mark.slow
@pytest.mark.parametrize("settings", VARIANTS[1:])
def test_a_saved_team_is_the_same_team(settings):
    team = iblgrid.Team(fov=3, **settings)
    team.train(20)
    team.save("team.npz")
    values = team.values()
    team.evaluate(5)
    pd.testing.assert_frame_equal(team.values(), values)
    loaded = iblgrid.Team.load("team.npz")
    pd.testing.assert_frame_equal(loaded.values(), values)
    assert len(loaded.train(5)) == 20
    x, y = values.iloc[0][["x", "y"]].astype(int)
    shares = loaded.explain(0, x, y, seed=1)["retrieval_probability"]
    assert shares.sum() == pytest.approx(4)


@pytest.mark.slow
@pytest.mark.parametrize("generalise", ["both", "cell"])
def test_a_generalising_seat_knows_the_same_in_another_place(generalise):
    space, model = Targets(fov=3).space(0), IBL(mismatch_penalty=3, generalise=generalise)
    seat, rng = model.seat(space, seed(), "compiled").prepared(99), np.random.default_rng(0)
    percept, keys = Percept.blank(space, model.sight, 1), rng.choice([-1, 12, 40], (60, 4))
    for number, key in enumerate(keys[:40]):
        step(seat, percept, key, number % 4, SCORED, rng.random())
    seat.end_episode()
    before = [seat.action_values(percept._replace(key=np.int32(key))) for key in keys]
    moved = reordered(seat, order := [0, 3, 2, 1], 3)
    after = [moved.action_values(percept._replace(agent=3, key=np.int32(k[order]))) for k in keys]
    np.testing.assert_allclose(after, before)


def test_settings_that_do_nothing_are_refused():
    for name, value in {"credit_rate": 0.5, "generalise": "cell"}.items():
        with pytest.raises(IblgridError, match=name):
            iblgrid.Design(settings={name: value}).conditions()


@pytest.mark.slow
@pytest.mark.parametrize("settings", VARIANTS[1:3])
def test_a_run_that_is_resumed_from_a_checkpoint_is_the_same_run(settings):
    (condition,) = iblgrid.Design(settings={"fov": 3, "episodes": 40} | settings).conditions()
    whole, first, rest = (Simulation(Run(condition, 0, 0, 0, "compiled")) for _ in range(3))
    whole.play(40), first.play(15)
    first.played.state = first.world.snapshot("world") | first.team_state()
    rest.resume(first.played), rest.play(40)
    np.testing.assert_array_equal(rest.records, whole.records)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"credit": "td"}, {"mismatch_penalty": 20}])
def test_it_learns_in_another_librarys_environment(settings):
    lake = pytest.importorskip("gymnasium").make("FrozenLake-v1", is_slippery=False)
    options = {"default_utility": 1, "decay": 1} | settings
    rewards = iblgrid.train(lake, episodes=400, seed=0, **options)["reward"]
    assert rewards[-100:].mean() > 0.1  # chance is below 0.02


SCRIPT = """
import iblgrid
agent = iblgrid.IBLAgent(["size", "kind"], mismatch_penalty=2, default_utility=9, seed=0)
agent.similarity("size", lambda x, y: 1 / (1 + abs(x - y)))
for trial in range(40):
    agent.mismatch_penalty = 2 if trial < 20 else None
    size, _ = agent.choose([(size, size % 2) for size in range(5)])
    response = agent.respond()
    print(response.update(size * trial % 7))
for settings in ({}, {"credit": "td"}, {"mismatch_penalty": 9}):
    print(*iblgrid.Team(fov=3, **settings).train(4)["steps"])
"""


@pytest.mark.slow
def test_the_memory_gives_the_same_results_without_the_compiler():
    command, printed = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT], []
    for switch in "01":
        environment = os.environ | {"NUMBA_DISABLE_JIT": switch}
        printed.append(subprocess.check_output(command, env=environment, text=True).split())
    np.testing.assert_allclose(*np.array(printed, float), atol=1e-8)
