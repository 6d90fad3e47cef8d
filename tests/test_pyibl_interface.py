"""`IBLAgent` is PyIBL's `Agent`: call for call with the noise fixed, and in whole models."""

import copy
import csv
import io
import math
import random
import warnings
from collections import OrderedDict
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pyibl
import pytest
from hypothesis import Phase, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from scipy import stats

import iblgrid
from iblgrid import IBLAgent, IblgridError

pytestmark = pytest.mark.filterwarnings("ignore:Setting a default_utility", "ignore:.*5.5")

NAMES = ["size", "count", "colour"]
VALUES = st.tuples(st.sampled_from([1, 2.5, 4, 5.5]), st.integers(1, 3), st.sampled_from("rg"))
MENUS = st.lists(VALUES, min_size=1, max_size=6, unique=True)
OUTCOMES = st.sampled_from([-1, 0, 2.5, 10])
FUNCTIONS = {
    "none": lambda library: None,
    "equal": lambda library: True,
    "own": lambda library: lambda x, y: math.exp(-abs(x - y)),
    "ratio": lambda library: library.positive_linear_similarity,
    "ratio squared": lambda library: library.positive_quadratic_similarity,
    "range": lambda library: library.bounded_linear_similarity(0, 5),
    "range squared": lambda library: library.bounded_quadratic_similarity(1, 6),
}
PARAMETERS = {
    "noise": [0.1, 0.25, 1.5],
    "decay": [0, 0.5, 1.3, 5],
    "temperature": [None, 0.2, 2],
    "mismatch_penalty": [None, 0, 1, 4.5],
    "default_utility": [None, 10, 0, lambda option: len(option) + 7],
    "default_utility_populates": [True, False],
    "fixed_noise": [True, False],
}


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs.keys() - {"name"}:  # PyIBL numbers instances across all agents
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif theirs is None or isinstance(theirs, str):
        assert ours == theirs
    else:
        assert ours == pytest.approx(theirs, abs=1e-6, rel=1e-6)


class BothAgents(RuleBasedStateMachine):
    """The two draw the same noise, so all that they show must be the same."""

    @initialize(penalty=st.sampled_from([None, 2]), default=st.sampled_from([None, 10]))
    def begin(self, penalty, default):
        self.agents = [
            kind(NAMES, mismatch_penalty=penalty, default_utility=default)
            for kind in (IBLAgent, pyibl.Agent)
        ]
        self.menu, self.responses, self.trials = None, [], 0
        for agent, library in zip(self.agents, (iblgrid, pyibl), strict=True):
            agent.details = True
            agent.similarity("size", library.bounded_linear_similarity(1, 6))

    def both(self, call):
        self.trials += 1
        for agent in self.agents:
            agent.noise_distribution = np.random.default_rng(self.trials).logistic
        return [call(agent) for agent in self.agents]

    @rule(name=st.sampled_from(list(PARAMETERS)), data=st.data())
    def assign(self, name, data):
        value = data.draw(st.sampled_from(PARAMETERS[name]))
        self.both(lambda agent: setattr(agent, name, value))

    @rule(
        name=st.sampled_from(NAMES[:2]),
        function=st.sampled_from(list(FUNCTIONS)),
        weight=st.sampled_from([None, 0.2, 0.5]),
    )
    def similarity(self, name, function, weight):
        if not self.agents[1].instances(None):  # PyIBL trips over its own empty index
            self.agents[1]._memory._index.clear()
        for agent, library in zip(self.agents, (iblgrid, pyibl), strict=True):
            agent.similarity([name], FUNCTIONS[function](library), weight)

    @rule(menu=MENUS, outcome=OUTCOMES, ago=st.sampled_from([None, 0, 1, 700]))
    def populate(self, menu, outcome, ago):
        self.both(lambda a: a.populate(menu, outcome, None if ago is None else a.time - ago))

    @rule(increment=st.sampled_from([0, 1, 3, 9000]), ahead=st.sampled_from([0, 2]))
    def advance(self, increment, ahead):
        assert_same(*self.both(lambda a: a.advance(increment, a.time + ahead)))

    @rule(preserve=st.booleans())
    def reset(self, preserve):
        self.both(lambda agent: agent.reset(preserve))
        self.menu, self.responses = None, []

    @precondition(lambda self: self.menu is None)
    @rule(
        menu=MENUS, form=st.sampled_from([tuple, list, lambda v: dict(zip(NAMES, v, strict=True))])
    )
    def choose(self, menu, form):
        menu, (ours, theirs) = list(map(form, menu)), self.agents
        tau = theirs.temperature or theirs.noise * math.sqrt(2)
        ours.noise, ours.temperature, ours.noise_distribution = 0, tau, None
        try:
            noiseless = ours.values(menu)
        except RuntimeError:
            with pytest.raises(RuntimeError, match="No experience"):
                theirs.choose(menu)
            ours.advance(0, theirs.time)  # PyIBL moves its clock before it fails
            return
        finally:
            ours.noise, ours.temperature = theirs.noise, theirs.temperature
        results = self.both(lambda agent: agent.choose(menu, details=True))
        details = ours.details.pop(), theirs.details.pop()
        assert_same(*details)
        assert_same(*(sorted(each, key=lambda o: menu.index(o["choice"])) for _, each in results))
        values = [option["blended"] for option in details[1]]
        assert values[menu.index(results[0][0])] == pytest.approx(max(values), abs=1e-5)
        for value, option in zip(noiseless.values(), details[1], strict=True):
            if rows := option["activations"]:  # the compiled blend, with no noise of the test's
                active = np.array([row["activation"] - row["activation_noise"] for row in rows])
                weights = np.exp((active - active.max()) / tau)
                assert_same(value, np.average([r["attributes"][0][1] for r in rows], 0, weights))
        self.menu = menu

    @precondition(lambda self: self.menu is not None)
    @rule(outcome=OUTCOMES, delayed=st.booleans(), place=st.integers(0, 5))
    def respond(self, outcome, delayed, place):
        choice, self.menu = self.menu[place % len(self.menu)], None
        responses = self.both(lambda agent: agent.respond(None if delayed else outcome, choice))
        if delayed:
            assert_same(*(response.expectation for response in responses))
            # Rounding decides whether an expectation joins an instance, so it is replaced.
            assert_same(*(response.update(outcome) for response in responses))
            self.responses.append(responses)

    @precondition(lambda self: self.responses)
    @rule(outcome=OUTCOMES, place=st.integers(0, 9), let_go=st.booleans())
    def update(self, outcome, place, let_go):
        place %= len(self.responses)
        assert_same(*(response.update(outcome) for response in self.responses[place]))
        if let_go:
            del self.responses[place]

    @rule(option=VALUES, asked=st.sampled_from([*NAMES, "_utility"]))
    def discrete_blend(self, option, asked):
        self.both(lambda agent: agent.advance())
        assert_same(
            *(chances for _, chances in self.both(lambda a: a.discrete_blend(asked, option)))
        )

    @invariant()
    def memories_agree(self):
        assert_same(*((agent.time, agent.instances(None)) for agent in self.agents))


TestBothAgents = BothAgents.TestCase
TestBothAgents.settings = settings(max_examples=30, stateful_step_count=40, phases=[Phase.generate])


@pytest.mark.slow
class TestBothAgentsAtLength(BothAgents.TestCase):
    settings = settings(max_examples=250, stateful_step_count=60, phases=[Phase.generate])


def foraging(kind, library, runs, **parameters):
    """How many of 12 trials each run spends on the best of three patches."""
    agent, rng, counts = kind(["x", "y"], mismatch_penalty=2, **parameters), random.Random(0), []
    agent.similarity("x", library.bounded_linear_similarity(0, 4), 0.5)
    agent.similarity("y", lambda a, b: 1 - abs(a - b) / 4, 0.5)
    agent.populate([(0, 0), (4, 4)], 6)
    for _ in range(runs):
        agent.reset(True)
        counts.append(0)
        for _ in range(12):
            choice = agent.choose([{"x": x, "y": rng.randrange(5)} for x in (0, 2, 4)])
            counts[-1] += choice["x"] == 4
            agent.respond(choice["x"] + rng.choice([-2, 2]))
    return counts


@pytest.mark.parametrize("fixed_noise", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_choice_rates_of_a_whole_model_agree(fixed_noise):
    random.seed(0)
    theirs = foraging(pyibl.Agent, pyibl, 300, fixed_noise=fixed_noise)
    ours = foraging(IBLAgent, iblgrid, 3000, fixed_noise=fixed_noise, seed=0)
    assert stats.ttest_ind(ours, theirs, equal_var=False).pvalue > 0.01


@pytest.mark.parametrize("fixed_noise", [False, True])
def test_fixed_noise_is_shared_by_the_options_of_a_decision(fixed_noise):
    agent = IBLAgent(["size", "kind"], mismatch_penalty=1, fixed_noise=fixed_noise, seed=0)
    agent.similarity("size", iblgrid.positive_linear_similarity)
    agent.populate([(1, "a"), (2, "a"), (3, "b")], 1)
    agent.details = True
    agent.choose([(4, "a"), (5, "b"), (6, "a")])
    first, _, last = ([i["activation_noise"] for i in o["activations"]] for o in agent.details[0])
    assert np.allclose(first, last) == fixed_noise


@pytest.mark.parametrize("penalty", [None, 2])
def test_looking_at_details_changes_no_choice(penalty):
    made = []
    for details in (None, True):
        agent = IBLAgent(mismatch_penalty=penalty, default_utility=9, seed=3)
        agent.similarity(function=iblgrid.positive_linear_similarity)
        agent.details = details
        for trial in range(60):
            made.append(agent.choose(range(1, 7)))
            agent.respond(trial * made[-1] % 5)
    assert made[:60] == made[60:]


@pytest.mark.parametrize("penalty", [None, 2])
def test_observing_is_choosing_for_someone_else(penalty):
    agents = [IBLAgent(mismatch_penalty=penalty, default_utility=9) for _ in range(2)]
    for agent in agents:
        agent.similarity(function=True)
    for choice, outcome in [("b", 1), ("a", 2), ("b", 0)]:
        agents[0].values("abc"), agents[0].observe(choice, outcome)
        agents[1].choose("abc"), agents[1].respond(outcome, choice)
    assert agents[0].instances(None) == agents[1].instances(None)


def test_values_leave_a_waiting_choice_as_it_was():
    agent = IBLAgent(default_utility=ord)
    assert agent.choose("ab") == "b"
    assert agent.values("zyxwvutsrqponmlkji")["z"] == ord("z")
    assert agent.respond().expectation == ord("b")
    assert agent.choose() == "b"


def test_many_values_and_resets_keep_the_answers_and_a_small_memory():
    rng, function = np.random.default_rng(0), iblgrid.bounded_linear_similarity(0, 1)
    agents = [IBLAgent(mismatch_penalty=3, noise=0, temperature=1) for _ in range(2)]
    for agent, each in zip(agents, (function, lambda x, y: function(x, y)), strict=True):
        agent.similarity(function=each)
        agent.populate([0.5], 2)
    for trial in range(330):
        menu = rng.random(30).tolist()
        assert_same(*(agent.values(menu) for agent in agents))
        for agent in agents:
            agent.reset(True) if trial % 5 == 4 else agent.observe(menu[0], menu[1])
    assert len(agents[1]._keeper.keys) < 5000
    assert agents[1]._keeper.state.matching.scratch.table.size < 5e6


def generalising(function):
    agent = IBLAgent(["size", "kind"], mismatch_penalty=1, default_utility=5)
    agent.similarity("size", function)
    agent.populate([(1, "a")], 3)
    return agent


@pytest.mark.parametrize(
    ("function", "options", "kind", "cause"),
    [
        (lambda x, y: 1.5, [(1, "b"), (2, "a")], ValueError, "1 and 2 in 'size' is 1.5"),
        (lambda x, y: math.nan, [(1, "b"), (2, "b")], RuntimeError, "from 0 to 1"),
        (lambda x, y: None, [(2, "a")], ValueError, "from 0 to 1"),
        (lambda x, y: 1 / 0, [(1, "b"), (2, "a")], ValueError, "raised ZeroDivisionError"),
        (iblgrid.positive_linear_similarity, [(-2, "a")], ValueError, "above 0"),
        (True, [(1, "b"), {"size": 2}], ValueError, "lacks the attribute 'kind'"),
        (True, [[2]], ValueError, "lacks the attribute 'kind'"),
        (True, [([2], "a")], ValueError, "not hashable"),
        (True, [(math.nan, "a")], ValueError, "NaN"),
        (True, [(1, "a"), {"size": 1.0, "kind": "a"}], ValueError, "all different"),
        (True, [7], ValueError, "a dict or a list"),
        (True, 7, ValueError, "should be a list"),
    ],
)
def test_a_bad_decision_is_refused_and_leaves_the_memory_as_it_was(function, options, kind, cause):
    agent = generalising(function)
    before = agent.instances(None)
    for _ in range(2):
        with pytest.raises(kind, match=cause) as error:
            agent.choose(options)
        assert isinstance(error.value, IblgridError)
        assert (agent.instances(None), agent.time) == (before, 0)
    assert agent.values([(1, "a"), (1, "b")]) == {(1, "a"): 3, (1, "b"): 5}


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda a: setattr(a, "decay", -1), ValueError, "decay"),
        (lambda a: setattr(a, "details", 5), ValueError, "details"),
        (lambda a: setattr(a, "trace", True), RuntimeError, "details = True"),
        (lambda a: a.plot("bv"), RuntimeError, "details = True"),
        (lambda a: a.similarity("sise", True), ValueError, "did you mean 'size'"),
        (lambda a: a.similarity("size", True, 2), ValueError, "weight"),
        (lambda a: (a.similarity("size kind", True, 0.6), a.choose([(1, 1)])), RuntimeError, "sum"),
        (lambda a: a.populate([(2, "a")], 1, when=1), ValueError, "when"),
        (lambda a: a.populate([(2, "a"), (3,)], 1), ValueError, "lacks"),
        (lambda a: a.advance(2**27), RuntimeError, "ticks"),
        (lambda a: a.advance(1.5), ValueError, "increment"),
        (lambda a: (a.choose([(1, "a")]), a.respond(1, (2, "a"))), ValueError, "not among"),
        (
            lambda a: (setattr(a, "default_utility", None), a.choose([(1, 1)])),
            RuntimeError,
            "no inst",
        ),
        (
            lambda a: (setattr(a, "default_utility", str), a.choose([(1, 1)])),
            RuntimeError,
            "finite",
        ),
        (lambda a: IBLAgent(name=3), TypeError, "name"),
        (lambda a: IBLAgent(0.25, 0.5), ValueError, "attributes"),
    ],
)
def test_errors_are_of_the_types_that_a_pyibl_program_catches(call, kind, cause):
    agent = generalising(True)
    with pytest.raises(kind, match=cause) as error:
        call(agent)
    assert isinstance(error.value, IblgridError)
    assert (len(agent.instances()), agent.decay) == (1, 0.5)


def test_a_value_out_of_range_counts_as_the_nearer_end_with_a_warning():
    with warnings.catch_warnings(record=True, action="always") as caught:
        generalising(iblgrid.bounded_linear_similarity(0, 5)).choose([(7, "a")])
    assert "counts as 5" in str(caught[-1].message)


def test_instances_are_written_to_a_file():
    generalising(True).instances(file := io.StringIO(), pretty=False)
    assert file.getvalue().split() == ["size,kind,outcome,created,occurrences", '1,a,3.0,0,"(0,)"']
    assert IBLAgent().instances().empty
    (agent := IBLAgent()).populate(["=1+1"], -1)
    agent.instances(file := io.StringIO(), pretty=False)
    assert file.getvalue().split()[1] == """'=1+1,-1.0,0,"(0,)\""""


BOTH = pytest.mark.parametrize("kind", [IBLAgent, pyibl.Agent], ids=["ours", "pyibl"])


@BOTH
def test_the_global_seed_repeats_a_script_whose_agents_all_differ(kind):
    def participant():
        agent, made = kind(default_utility=5), []
        for trial in range(60):
            made.append(agent.choose("ab"))
            agent.respond(trial % 4)
        return made

    def script(seed):
        random.seed(seed)
        return participant(), participant()

    assert script(1) == script(1) != script(2)
    assert script(1)[0] != script(1)[1]


@pytest.mark.parametrize("names", [["cue"], ["cue", "size"]])
@pytest.mark.parametrize("mapping", [dict, OrderedDict, MappingProxyType])
@pytest.mark.parametrize("first", [tuple, list, dict])
def test_a_mapping_is_read_by_its_values_even_if_its_keys_are_an_option(names, mapping, first):
    agent, other = IBLAgent(names), ["other"] * len(names)
    for option, outcome in [(names, 1), (["none"] * len(names), 2), (other, 0)]:
        agent.populate([option], outcome)
    asked = mapping(dict.fromkeys(names, "none"))
    beside = dict.fromkeys(names, "other") if first is dict else first(other)
    for options in ([asked], [beside, asked], [asked, beside]):
        assert agent.choose(options) is asked
        assert agent.respond().expectation == 2
    assert [len(row["occurrences"]) for row in agent.instances(None)] == [1, 4, 1]
    assert agent.discrete_blend("_utility", asked)[0] == 2


@BOTH
@pytest.mark.parametrize("kept", [0, 1, 2])
def test_a_delayed_response_outlives_its_copies_and_they_outlive_it(kind, kept):
    agent = kind(default_utility=5, default_utility_populates=False)
    agent.choose("a")
    responses = [agent.respond()]
    responses.append(copy.copy(responses[-1]))
    responses.append(copy.copy(responses[-1]))
    response = responses[kept]
    del responses
    agent.choose("b")
    later = agent.respond()
    assert (response.update(1), later.update(2)) == (5, 5)
    del response, later
    for option, value in [("a", 1), ("b", 2)]:
        assert agent.choose(option, details=True)[1][0]["blended_value"] == value
        agent.respond(value)


@pytest.mark.parametrize("pretty", [True, False])
def test_a_file_of_instances_holds_what_pyibls_does(pretty):
    def cells(kind, trials):
        agent = kind(["size", "note"], default_utility=0.5)
        for _ in range(trials):
            agent.choose([(1, "long " * 40 + "text")]), agent.respond(1 / 3)
        if trials:
            agent.populate([(None, "a, b"), (1e-9, "ü")], 1e-12)
        agent.instances("instances.txt", pretty)
        text = Path("instances.txt").read_text()
        if pretty:  # without PyIBL's rules
            return [word for word in text.split() if word.strip("+-|")]
        return list(csv.reader(text.splitlines()))

    for trials in (0, 150):
        assert cells(IBLAgent, trials) == cells(pyibl.Agent, trials)


@BOTH
@pytest.mark.parametrize(
    "call",
    [
        lambda kind: kind().choose(3),
        lambda kind: kind().populate(3, 1),
        lambda kind: kind().populate("a", 1, when="then"),
        lambda kind: kind().choose([([1], 2)]),
        lambda kind: kind().choose(len(each) for each in [1]),
        lambda kind: kind(0.25),
        lambda kind: kind(temperature="warm"),
        lambda kind: kind().similarity(3, True),
    ],
)
def test_an_argument_of_the_wrong_type_is_a_type_error(kind, call):
    with pytest.raises(TypeError):
        call(kind)


@BOTH
@pytest.mark.parametrize("value", [-1, 0.5, "yes"])
def test_optimized_learning_is_a_switch_or_a_count(kind, value):
    assert [kind(optimized_learning=v).optimized_learning for v in (None, True, 3)] == [0, 1, 3]
    with pytest.raises(ValueError, match="optimized"):
        kind(optimized_learning=value)


@BOTH
@pytest.mark.parametrize("parameters", [{"temperature": 1e7}, {"noise": 500, "temperature": 1e90}])
def test_a_very_high_temperature_blends_evenly(kind, parameters):
    agent = kind(**parameters)
    for outcome in (0, 0, 0, 3):
        agent.populate("a", outcome)
    agent.choose("a")
    assert agent.respond().expectation == pytest.approx(1.5)


@BOTH
def test_an_agent_without_attributes_has_one_called_decision(kind):
    agent = kind(mismatch_penalty=1)
    agent.similarity("_decision", lambda x, y: 0.5)
    agent.populate([1], 7)
    agent.details = True
    agent.choose([2])
    assert agent.details[0][0]["activations"][0]["similarities"] == {"_decision": 0.5}


def test_a_default_utility_with_partial_matching_is_warned_of_at_the_users_line():
    both = {"default_utility": 0, "mismatch_penalty": 0}
    with warnings.catch_warnings(record=True, action="always") as caught:
        IBLAgent(**both).noise = 1
        for first, second in (both, reversed(both)):
            setattr(IBLAgent(**{first: 0}), second, 0)
    assert [each.filename for each in caught] == [__file__] * 3
    assert str(caught[0].message).startswith("Setting a default_utility and using partial")


@pytest.mark.filterwarnings("error")
def test_numpys_small_floats_are_numbers_like_any_other():
    agent, half = IBLAgent(noise=np.float32(0.5), mismatch_penalty=1), np.float32(0.5)
    agent.similarity(function=iblgrid.positive_linear_similarity)
    agent.observe(half, half)
    assert agent.values([1]) == {1: 0.5}
