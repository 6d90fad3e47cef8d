"""Every input is used or refused: changing it changes the result, or gets an error.

The inputs are listed from the code itself, so a new one fails here until it has a probe or is
among the exceptions.
"""

import fnmatch
import sys
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import MAZES, run, simulated_people, walks
from probing import (
    COMMANDS,
    Made,
    Refusal,
    Refused,
    copy_of,
    inputs_of,
    seed_by_names_alone,
    text_file,
    tried,
)
from test_docstrings import NAMES, RECEIVED, resolved

import iblgrid
from iblgrid import Design, IBLAgent, Part, Team
from iblgrid.fitting.rates import RateFit
from iblgrid.models.q import QLearning

EXCEPTIONS = {
    "*:jobs": "the results must be the same on any number of cores",
    "*:scheduler": "the results must be the same on a cluster",
    "*:progress": "it only shows a progress bar",
    "IBLAgent:optimized_learning": "PyIBL's scripts set it, and the exact sum is just as fast",
    "parameter:meaning": "it is documentation",
    "Area:*": "it is a record, which a user's world hands to the pictures",
    "Model*": "a user's class overrides these methods, and test_settings_used.py has its settings",
    "World*": "as for Model",
    "worlds.grid.GridWorld*": "as for Model",
    "Targets*": "as for Model",
    "Rooms*": "as for Model",
    "RepeatedGame*": "as for Model",
    "models.ibl.equations.*": "each is a formula, which the tests of IBL hold to its values",
}
PROBES = []
USUALLY = {}  # what came of each call before anything was changed
slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("ignore:Setting a default_utility and using partial")


def probe(call, usual, /, *, context="", then=None, marks=(), **others):
    """Try `call` with the `usual` arguments, and then with each of the `others` in turn."""

    for name, other in others.items():
        label = f"{call}:{name} {context}".strip()
        PROBES.append(pytest.param(call, name, usual, other, then, id=label, marks=marks))


def usually(call, usual, then):
    if (key := repr((call, usual, then))) not in USUALLY:
        USUALLY[key] = call, usual, then, tried(call, usual, then)
    return USUALLY[key][-1]


def trained(**settings):
    team = Team(**{"fov": 3} | settings)
    team.train(30)
    return team


def stale(make):
    """A folder that an earlier version of iblgrid wrote."""

    def earlier(name):
        with patch("iblgrid.jobs.folder.source_hash", lambda *_: "earlier"):
            make(name)

    return copy_of(earlier, "out")


# Teams.

TEAM, SAVED = Made(trained), copy_of(lambda name: trained().save(name), "team.npz")
OTHER_SAVED = copy_of(lambda name: trained(seed=1).save(name), "other.npz")
IDLE = Refused({"concentration": 2})
probe("Team", {}, map=1, seed=1, engine="reference", settings={"spawn": "common"})
probe("Team", {"settings": {"world": "exes"}}, context="in a game", map=Refused(1))
probe(
    "Team", {"settings": {"learner": "q"}}, context="with one engine", engine=Refused("reference")
)
probe("Team.load", {"path": SAVED}, path=OTHER_SAVED, map=1, seed=1, settings={"noise": 2})
probe("Team.load", {"path": SAVED}, context="idle", settings=IDLE)
for method in ("Team.train", "Team.evaluate"):
    probe(method, {"self": TEAM, "episodes": 3}, episodes=4, map=1, world={"spawn": "common"})
    probe(
        method,
        {"self": TEAM, "episodes": 3, "world": {"spawn": "common"}},
        context="idle",
        world=Refused({"spawn": "common"} | IDLE.value),
    )
probe("Team.save", {"self": TEAM, "path": "a.npz"}, path="b.npz")
probe("Team.values", {"self": TEAM}, agent=1)
probe("Team.value_map", {"self": TEAM}, agent=1, marks=slow)
probe(
    "Team.explain",
    {"self": Made(lambda: trained(fov=1)), "agent": 0, "x": 5, "y": 5},
    agent=1,
    x=6,
    y=4,
    seed=1,
)
PAIR = Made(lambda: [SAVED.make(), OTHER_SAVED.make()])
probe(
    "cross_play",
    {"teams": PAIR, "episodes": 3},
    teams=Made(lambda: PAIR.make()[::-1]),
    episodes=4,
    guests=[0],
    map=1,
    seed=1,
)
MIXTURES = {"self": Made(cache(lambda: iblgrid.cross_play(PAIR.make(), 3)))}
probe("study.crossplay.CrossPlay.matrix", MIXTURES, metric="efficiency")
probe("study.crossplay.CrossPlay.figure", MIXTURES, metric="efficiency", marks=slow)

# Designs and studies.

SHORT = {"episodes": 4, "max_steps": 12}
TINY = Design(settings=SHORT, factors={"decay": [0.1, 2]}, maps=2)
HALL, LANE = "A.0.B\n..1..", "A0..B\n1...."
PART = {
    "factors": {"memory": ["short"]},
    "meanings": {"memory": {"short": {"decay": 2}, "long": {"decay": 0.1}}},
    "settings": SHORT,
}
PART_CHANGES = {
    "factors": {"memory": ["long"]},
    "meanings": {"memory": {"short": {"decay": 1}}},
    "settings": SHORT | {"noise": 1},
    "replicates": 2,
}
probe("Part", PART, then=lambda part, _: Design(parts=[part], maps=1), **PART_CHANGES)
probe(
    "Part",
    PART,
    context="idle",
    then=lambda part, _: Design(parts=[part], maps=1),
    settings=Refused(SHORT | IDLE.value),
)
probe(
    "Design",
    PART | {"maps": 1},
    **PART_CHANGES,
    parts=[Part(factors={"fov": [3]})],
    maps=2,
    first_map=1,
    layouts=[HALL],
    seed=1,
)
probe("Design", PART | {"maps": 1}, engine="reference")
probe(
    "Design",
    {"settings": SHORT, "maps": 1},
    then=lambda design, _: run(design, None, jobs=1).folder,
    name="other",
)
OWN_MAP = PART | {"maps": Made(lambda: [text_file("hall.txt", HALL).make()])}
probe("Design", OWN_MAP, context="with files", layouts=Refused([LANE]), first_map=Refused(1))
probe("Design.set", {"self": TINY}, settings={"noise": 1})
probe("Design.set", {"self": TINY}, context="idle", settings=IDLE)
probe("Design.only", {"self": TINY}, levels={"decay": 2})
probe("Design.on", {"self": TINY, "map": 0}, map=1)
probe("Design.replace", {"self": TINY}, fields={"seed": 1})
probe(
    "Design.replace",
    {"self": TINY},
    context="idle",
    fields=Refused({"settings": SHORT | IDLE.value}),
)
TOML = "maps = 2\n[settings]\nepisodes = 4\nmax_steps = 12\n[factors]\ndecay = [0.1, 2]"
STUDY, OTHER_STUDY = text_file("a.toml", TOML), text_file("b.toml", f"seed = 1\n{TOML}")
probe("design", {"study": STUDY}, study=OTHER_STUDY)

QUIET = {"figures": False, "jobs": 1, "progress": False}
DRAWN = {"figures": "pictures", "format": "pdf"}
RESULTS = copy_of(lambda name: run(TINY.replace(name="a", replicates=2), name, jobs=1), "out")
OTHER_RESULTS = copy_of(lambda name: run(TINY.replace(seed=1), name, jobs=1), "out")
STALE_RESULTS = stale(lambda name: run(TINY.replace(name="a", maps=1), name, jobs=1))
RUN = {"design": TINY.replace(name="a")} | QUIET
probe("run", RUN, design=TINY.set(noise=1), out="b", save_teams=True, format=Refused("pdf"))
probe("run", RUN | {"figures": True}, context="drawn", **DRAWN)
probe("run", RUN | {"out": OTHER_RESULTS}, fresh=True)
probe("run", RUN | {"out": STALE_RESULTS}, carry_on=True)
probe(
    "run",
    RUN | {"out": STALE_RESULTS, "fresh": True},
    context="afresh",
    carry_on=Refused(True),
)
probe("load", {"folder": RESULTS}, folder=OTHER_RESULTS)
probe("report", {"folder": RESULTS}, folder=OTHER_RESULTS, **DRAWN)
probe("report", {"folder": RESULTS, "figures": False}, context="undrawn", format=Refused("pdf"))
LOADED = {"self": Made(lambda: iblgrid.load(RESULTS.make()))}
probe("Results.table", LOADED | {"name": "runs"}, name="summary")
probe("Results.team", LOADED, keys={"decay": 2})
probe("Results.figure", LOADED | {"name": 1}, name=2, marks=slow)
probe(
    "Results.learning_curves", LOADED | {"metric": "efficiency"}, metric="coordination", marks=slow
)
probe(
    "Results.replay",
    LOADED | {"path": "a.png"},
    path="b.png",
    episode=0,
    keys={"map": 1},
    marks=slow,
)

EPISODES = Made(cache(lambda: trained().train(20)))
for metric in ("coordination", "efficiency", "specialization", "division_of_labour"):
    probe(
        metric, {"episodes": EPISODES}, episodes=Made(lambda: trained(learner="planner").train(9))
    )
RUNS = pd.DataFrame({"a": [0, 1, 2] * 4, "b": [0] * 6 + [1] * 6, "map": np.arange(12) // 3 % 2})
RUNS = RUNS.assign(replicate=0, x=np.arange(12) ** 2, y=np.arange(12) ** 3)
probe(
    "summarise",
    {"runs": RUNS, "by": ["a"], "metrics": ["x"]},
    runs=RUNS[3:],
    by=["b"],
    metrics=["y"],
)
CONTRAST = {"runs": RUNS, "metric": "x", "factor": "a", "a": 1, "b": 0}
probe("contrast", CONTRAST, runs=RUNS.assign(x=0), metric="y", factor="b", a=2, b=2)

# Fits. One that searches for a single parameter of q is quick.


@cache
def people(count=3):
    table = simulated_people(people=count, problems=1, trials=12)
    return table.assign(
        half=np.where(table["trial"] > 6, "late", "early"),
        condition=table["trial"] % 2,
        height=table["trial"] % 3,
        paid=table["outcome"] + 1,
    )


def with_code():
    return people().assign(outcome=lambda table: table["outcome"].mask(table["trial"] == 5, 99))


TRIALS = Made(people)
FIXED = {"temperature": 1, "initial_value": 0, "lapse": 0.01}
FIT = {"trials": TRIALS, "models": ["q"], "fixed": FIXED} | QUIET
FIT_CHANGES = {
    "out": "b",
    "options": ["safe", "risky", "neither"],
    "recover": 1,
    "seed": 1,
}
probe(
    "fit",
    FIT,
    **FIT_CHANGES,
    trials=Made(lambda: TRIALS.make()[:-2]),
    columns={"outcome": "paid"},
    where={"half": "late"},
    models=["q", "habit"],
    fixed=FIXED | {"temperature": 2},
    bounds={"learning_rate": (0.8, 0.9)},
    differ=["learning_rate"],
    format=Refused("pdf"),
)
probe("fit", FIT | {"trials": Made(with_code)}, missing=[99])
probe("fit", FIT | {"trials": Made(lambda: people(5))}, pool=True, marks=slow)
probe("fit", FIT | {"figures": True}, context="drawn", **DRAWN)


def likelihoods(fits, _):
    return fits.fits[["model", "log_likelihood"]], fits.setup.recovered


def idle_in_a_fit(context, usual=FIT, **others):
    refused = {name: Refused(other) for name, other in others.items()}
    probe("fit", usual, context=context, then=likelihoods, **refused)


idle_in_a_fit("of q", draws=128)
idle_in_a_fit("of q", attributes=["height"])
idle_in_a_fit("without maps", max_steps=5)
idle_in_a_fit("of a fixed parameter", bounds={"temperature": (2, 3)}, differ=["temperature"])
OF_MAZES = {"bounds": {"discount": (0.2, 0.3)}, "differ": ["discount"]}
idle_in_a_fit("for mazes alone", **OF_MAZES, fixed=FIXED | {"discount": 0.2})
idle_in_a_fit("overruled", fixed=FIXED | {"q.temperature": 1, "temperature": 2})
idle_in_a_fit("of chance", FIT | {"models": ["chance"], "fixed": {}}, recover=1)
OF_IBL = {"decay": 0.5, "noise": 0.5, "default_utility": 5}
IBL_FIT = FIT | {"models": ["ibl"], "fixed": OF_IBL}
probe("fit", IBL_FIT, draws=128, attributes=["height"], marks=slow)
MOVES = [
    ("a", "right right down down"),
    ("a", "down down right right"),
    ("b", "down right right down"),
]
MAZE_FIT = FIT | {
    "trials": walks(*MOVES),
    "maps": MAZES,
    "fixed": FIXED | {"discount": 0.9, "trace_decay": 0},
}
probe("fit", MAZE_FIT, maps=MAZES | {"a": "0..\n...\n..G"}, max_steps=40)
idle_in_a_fit("in mazes", MAZE_FIT, options=["up"], attributes=["x"])
idle_in_a_fit("in mazes", MAZE_FIT, missing=["up"])


def fitted(name, rows=None):
    iblgrid.fit(**FIT | {"trials": TRIALS.make()[:rows], "out": name})


FITS, OTHER_FITS = copy_of(fitted, "out"), copy_of(lambda name: fitted(name, 30), "out")
STALE_FITS = stale(fitted)
probe("fit", FIT | {"out": OTHER_FITS}, fresh=True)
probe("fit", FIT | {"out": STALE_FITS, "recover": 1}, carry_on=True)
probe("Fits", {"folder": FITS}, folder=OTHER_FITS)
OPENED = {"self": Made(lambda: iblgrid.Fits(FITS.make()))}
probe("Fits.table", OPENED | {"name": "fits"}, name="curves")
probe("Fits.draw", OPENED, folder="pictures", format="pdf")
probe("Fits.draw", OPENED, context="off", folder=False)
probe("Fits.figure", OPENED | {"name": 1}, name=2, marks=slow)

PAYOFFS = pd.DataFrame({"problem": np.arange(6) // 2, "choice": list("AB") * 3, "probability": 1})
PAYOFFS["outcome"] = [3, 4, 3, 2, 1, 3]
OBSERVED = pd.DataFrame({"problem": range(3), "choice": "A", "rate": [0.3, 0.7, 0.2]})
OF_Q = {"learning_rate": 0.3, "temperature": 1, "initial_value": 0}
RATES = {"payoffs": PAYOFFS, "model": "q", "trials": 4}
RATE_CHANGES = {"payoffs": PAYOFFS.assign(outcome=range(6)), "trials": 5, "seed": 1}
PREDICT = RATES | {"people": 9, "parameters": OF_Q}
probe("predict", PREDICT, **RATE_CHANGES, people=8, parameters=OF_Q | {"temperature": 9})
probe(
    "predict",
    PREDICT,
    context="of mazes alone",
    parameters=Refused(OF_Q | {"discount": 0.2}),
)
probe("predict", {"payoffs": PAYOFFS, "model": QLearning(**OF_Q), "people": 9}, model="chance")
probe(
    "fit_rates",
    RATES | {"observed": OBSERVED, "folds": 2},
    **RATE_CHANGES,
    observed=OBSERVED.assign(rate=0.5),
    model="habit",
    folds=3,
    marks=slow,
)
RATE_FIT = RateFit({}, [], OBSERVED.assign(fitted=0, cross_validated=1))
probe("fitting.rates.RateFit.deviation", {"self": RATE_FIT}, column="cross_validated")

# IBLAgent.

OPTIONS = [{"side": "left", "size": 1}, {"side": "right", "size": 2}, {"side": "right", "size": 3}]
AGENT = {"attributes": ["side", "size"], "default_utility": 5, "seed": 0}
LIKENESS = {"attributes": ["size"], "function": iblgrid.positive_linear_similarity}


def practised(agent, _=None):
    """An agent that has made some choices."""
    agent.similarity(**LIKENESS)
    agent.populate(OPTIONS[:1], 9)
    for trial in range(9):
        agent.respond(trial % 4 + len(agent.choose(OPTIONS)["side"]))
    return agent


def knowledge(result, agent):
    agent = agent if isinstance(agent, IBLAgent) else result
    return agent.name, agent.time, agent.instances(), agent.values(OPTIONS)


def choosing():
    agent = EXPERIENCED["self"].make()
    agent.choose(OPTIONS[:2])
    return agent


MATCHING = AGENT | {"name": "a", "mismatch_penalty": 1}
EXPERIENCED = {"self": Made(lambda: practised(IBLAgent(**MATCHING)))}
probe(
    "IBLAgent",
    MATCHING,
    then=lambda agent, _: knowledge(practised(agent), None),
    attributes=["size"],
    name="b",
    noise=1,
    decay=1,
    temperature=1,
    mismatch_penalty=5,
    default_utility=6,
    default_utility_populates=False,
    fixed_noise=True,
    seed=1,
)
for method, usual, others in [
    ("advance", {}, {"increment": 2, "target": 99}),
    ("reset", {}, {"preserve_prepopulated": True}),
    ("observe", {"option": OPTIONS[0], "outcome": 1}, {"option": OPTIONS[1], "outcome": 2}),
    (
        "populate",
        {"choices": OPTIONS, "outcome": 1},
        {"choices": OPTIONS[1:], "outcome": 2, "when": 1},
    ),
    (
        "similarity",
        {"attributes": ["size"], "function": True},
        {"attributes": ["side"], "function": lambda x, y: 0.5, "weight": 0.5},
    ),
]:
    probe(f"IBLAgent.{method}", EXPERIENCED | usual, then=knowledge, **others)
probe("IBLAgent.choose", EXPERIENCED | {"choices": OPTIONS[:1]}, choices=OPTIONS[1:], details=True)
probe("IBLAgent.values", EXPERIENCED | {"options": OPTIONS}, options=OPTIONS[1:])
probe("IBLAgent.instances", EXPERIENCED, file="instances.csv")
probe("IBLAgent.instances", EXPERIENCED | {"file": "instances.txt"}, pretty=False)
probe(
    "IBLAgent.discrete_blend",
    EXPERIENCED | {"outcome_attribute": "side", "conditions": OPTIONS[0]},
    outcome_attribute="_utility",
    conditions=OPTIONS[2],
)
probe(
    "IBLAgent.respond",
    {"self": Made(choosing), "outcome": 1, "choice": OPTIONS[0]},
    then=knowledge,
    outcome=2,
    choice=OPTIONS[1],
)
probe(
    "DelayedResponse.update",
    {"self": Made(lambda: choosing().respond()), "outcome": 1},
    then=lambda _, response: response.outcome,
    outcome=2,
)
for shape in ("linear", "quadratic"):
    probe(f"positive_{shape}_similarity", {"x": 2, "y": 5}, x=3, y=6)
    probe(
        f"bounded_{shape}_similarity",
        {"minimum": 0, "maximum": 9},
        then=lambda similarity, _: similarity(2, 5),
        minimum=1,
        maximum=8,
    )

# Users' own models, and other libraries.

MODEL = """
import iblgrid

class Leaning(iblgrid.Model):
    def probabilities(self, percept):
        return [{0}] + [(1 - {0}) / (self.actions - 1)] * (self.actions - 1)
"""


class Steady(iblgrid.Model):
    action: int = 0

    def act(self, percept):
        return self.action


class Torn(iblgrid.Model):
    def probabilities(self, percept):
        return np.full(self.actions, 1 / self.actions)


def declared(field, _):
    """The default of a model's parameter, which values it takes, and where a fit searches."""
    kind = type("Declaring", (iblgrid.Model,), {"__annotations__": {"x": float}, "x": field})
    return kind().x, kind.model_json_schema()["properties"]["x"], kind.searched()


def rendered(env, _):
    return env.reset(seed=0)[0], env.render() if env.render_mode else None


probe(
    "parameter",
    {"default": 0.5, "low": 0, "high": 1},
    then=declared,
    default=0.6,
    low=0.1,
    high=2,
    fit=False,
)
probe(
    "Bounds",
    {"low": 1, "high": 2},
    then=lambda bounds, _: bounds.given(1, 5).at(0.5),
    low=0,
    high=3,
    log=True,
    unit="span",
)
probe(
    "compiled",
    {"cls": Made(lambda: type("One", (Steady,), {}))},
    then=lambda cls, _: cls.name,
    cls=Made(lambda: type("Other", (Steady,), {})),
)
probe(
    "check",
    {"kind": Steady, "settings": {"world": "exes"}},
    kind=Torn,
    settings=Refused({"world": "exes", "action": 9}),
    marks=slow,
)
probe("parallel_env", {}, then=rendered, map=1, render_mode="ansi", settings={"fov": 3})
probe(
    "parallel_env", {}, context="of agents", then=rendered, settings=Refused({"seat1.learner": "q"})
)
probe(
    "train",
    {"env": "FrozenLake-v1", "episodes": 6},
    env="FrozenLake8x8-v1",
    learner="q",
    episodes=7,
    situation=lambda cell: 0,
    max_steps=2,
    seed=1,
    engine="reference",
    settings={"lapse": 1},
)
probe(
    "train",
    {"env": "FrozenLake-v1", "episodes": 6},
    context="idle",
    settings=Refused({"view_weight": 0.2}),
)
probe(
    "train",
    {"env": "FrozenLake-v1", "episodes": 6, "learner": "q"},
    context="with one engine",
    engine=Refused("reference"),
)
probe(
    "main",
    {"design": TINY, "out": Path("a"), "figures": Path("b")},
    design=TINY.set(noise=1),
    out=Path("c"),
    figures=Path("d"),
    marks=slow,
)

# The command line.

BROKEN = Refused(text_file("broken.py", "1 / 0"))  # so the file is run, which is all that is asked
OWN, OTHER_OWN = (text_file("leaning.py", MODEL.format(chance)) for chance in (0.5, 0.9))
UNDRAWN = {"figures": Refused("pictures"), "format": Refused("pdf")}
STUDYING = {"study": STUDY, "jobs": 1, "no_figures": True}
probe(
    "iblgrid run",
    STUDYING,
    **UNDRAWN,
    study=OTHER_STUDY,
    out="b",
    seed=1,
    episodes=5,
    maps=1,
    replicates=2,
    only="decay=2",
    settings="noise=1",
    save_teams=True,
    no_figures=False,
    dry_run=True,
)
probe("iblgrid run", STUDYING | {"no_figures": False}, context="drawn", **DRAWN)
probe("iblgrid run", STUDYING, engine="reference", marks=slow)
probe("iblgrid run", STUDYING | {"out": OTHER_RESULTS}, fresh=True)
probe("iblgrid run", STUDYING | {"out": STALE_RESULTS}, carry_on=True)
probe("iblgrid run", STUDYING, context="idle", settings=Refused("concentration=2"))
probe(
    "iblgrid run",
    STUDYING | {"episodes": 5},
    context="with --episodes",
    settings=Refused("episodes=6"),
)
probe(
    "iblgrid run",
    STUDYING | {"settings": "noise=1"},
    context="twice",
    settings=Refused(["noise=2", "noise=1"]),
)
probe(
    "iblgrid run",
    STUDYING | {"settings": ["team=ibl,ibl,ibl,leaning"], "models": OWN},
    models=OTHER_OWN,
    marks=slow,
)
for context, folder, other in [("", RESULTS, OTHER_RESULTS), ("of a fit", FITS, OTHER_FITS)]:
    usual = {"folder": folder}
    probe(
        "iblgrid report",
        usual,
        context=context,
        **DRAWN,
        no_figures=True,
        models=BROKEN,
        marks=slow,
    )
    usual = usual | {"no_figures": True}
    probe("iblgrid report", usual, context=f"undrawn {context}", **UNDRAWN, folder=other)
probe("iblgrid init", {"study": "a"}, study="specialization")


def csv_of(table):
    return copy_of(lambda name: table().to_csv(name, index=False), "trials.csv")


def mazes(name, **texts):
    Path(name).mkdir()
    for problem, text in (MAZES | texts).items():
        Path(name, f"{problem}.txt").write_text(text)


def typed(values):
    return [f"{name}={value}" for name, value in values.items()]


FITTING = {
    "trials": csv_of(people),
    "model": "q",
    "fix": typed(FIXED),
    "jobs": 1,
    "no_figures": True,
}
probe(
    "iblgrid fit",
    FITTING,
    **UNDRAWN,
    trials=csv_of(lambda: people()[:-2]),
    out="b",
    column="outcome=paid",
    option=["safe", "risky", "neither"],
    where="half=late",
    model=["q", "habit"],
    fix=typed(FIXED | {"temperature": 2}),
    bounds="learning_rate=0.8:0.9",
    differ="learning_rate",
    recover=1,
    seed=1,
    no_figures=False,
    marks=slow,
)
probe("iblgrid fit", FITTING | {"trials": csv_of(with_code)}, missing=99)
probe("iblgrid fit", FITTING | {"trials": csv_of(lambda: people(5))}, pool=True, marks=slow)
probe("iblgrid fit", FITTING, models=OWN, marks=slow)
probe(
    "iblgrid fit",
    FITTING | {"model": "ibl", "fix": typed(OF_IBL)},
    draws=128,
    attribute="height",
    marks=slow,
)
probe("iblgrid fit", FITTING | {"no_figures": False}, context="drawn", **DRAWN, marks=slow)
probe("iblgrid fit", FITTING | {"out": OTHER_FITS}, fresh=True, marks=slow)
probe("iblgrid fit", FITTING | {"out": STALE_FITS, "recover": 1}, carry_on=True, marks=slow)
WALKING = {
    "trials": csv_of(lambda: walks(*MOVES)),
    "maps": copy_of(mazes, "mazes"),
    "fix": typed(MAZE_FIT["fixed"]),
}
probe(
    "iblgrid fit",
    FITTING | WALKING,
    maps=copy_of(lambda name: mazes(name, a="0..\n...\n..G"), "mazes"),
    max_steps=40,
    marks=slow,
)
ONE_EACH = {"column": "outcome=paid", "fix": typed(FIXED), "bounds": "learning_rate=0.8:0.9"}
probe(
    "iblgrid fit",
    FITTING | ONE_EACH,
    context="twice",
    column=Refused(["outcome=outcome", "outcome=paid"]),
    fix=Refused(["temperature=2", *typed(FIXED)]),
    bounds=Refused(["learning_rate=0.1:0.2", "learning_rate=0.8:0.9"]),
)

PICKS = {"only": "decay=2", "number": 1, "replicate": 1}
probe(
    "iblgrid map",
    {"file": text_file("a.txt", HALL)},
    file=text_file("a.txt", LANE),
    out="b.png",
    settings="payoffs=1,2",
    models=BROKEN,
    marks=slow,
)
probe(
    "iblgrid replay",
    {"folder": RESULTS, "out": "a.png"},
    **PICKS,
    folder=OTHER_RESULTS,
    episode=1,
    out="b.png",
    models=BROKEN,
    marks=slow,
)
probe("iblgrid values", {"source": RESULTS}, out="b.png", cell="5,5", marks=slow)
EXPLAINING = {"source": RESULTS, "cell": "5,5"}
probe(
    "iblgrid values",
    EXPLAINING,
    context="of a cell",
    **PICKS,
    source=OTHER_RESULTS,
    agent=1,
    cell="6,5",
    out=Refused("b.png"),
    models=BROKEN,
)
probe(
    "iblgrid values",
    EXPLAINING | {"source": SAVED},
    context="of a team",
    **{name: Refused(value) for name, value in PICKS.items()},
)
probe("iblgrid values", EXPLAINING | PICKS, context="twice", only=Refused(["decay=0.1", "decay=2"]))
probe(
    "iblgrid values", EXPLAINING | PICKS, context="with --map", only=Refused(["decay=2", "map=0"])
)

# The columns of a table of trials. Each is mapped to a column whose contents then change.

TURN = np.arange(24) % 12
CHOICES = Made(cache(lambda: people()[:24].filter(["participant", "choice", "outcome"])))
STEPS = walks(*MOVES, *MOVES).assign(trial=np.arange(24) // 4)
TABLES = {"choices": FIT | {"trials": CHOICES}, "mazes": MAZE_FIT | {"trials": Made(STEPS.copy)}}
MAPPED = set()


def without_labels(fits, _):
    (fits.folder / "decisions.csv").unlink()  # which repeats the columns, used or not
    return fits


def column(kind, name, values, other, *, beside=None, **arguments):
    usual = TABLES[kind] | arguments
    usual["columns"] = {name: "mine"} | arguments.get("columns", {})

    def table(values):
        whole = TABLES[kind]["trials"].make().assign(**beside or {}).assign(mine=values)
        return whole.drop(columns=name, errors="ignore")

    changed = Made(lambda: table(other.value if isinstance(other, Refused) else other))
    changed = Refused(changed) if isinstance(other, Refused) else changed
    usual["trials"], context = Made(lambda: table(values)), f"column {name} of {kind}"
    probe(
        "fit",
        usual,
        context=context,
        then=without_labels,
        trials=changed,
        marks=[slow] * (kind == "mazes"),
    )
    MAPPED.add((kind, name))


def either(condition, yes="safe", no="risky"):
    return np.where(condition, yes, no)


HALVES, THIRDS, ODD, LATER = TURN // 6, TURN // 4, TURN % 2, np.arange(24) // 12
column("choices", "participant", LATER, 0)
column("choices", "choice", either(ODD), either(HALVES))
column("choices", "outcome", ODD, HALVES)
column("choices", "problem", HALVES, THIRDS)
column("choices", "trial", TURN, 2 * TURN)
column("choices", "block", HALVES, THIRDS)
column("choices", "order", THIRDS, 2 - THIRDS, beside={"problem": THIRDS})
column("choices", "context", ODD, HALVES)
column("choices", "offered", "safe risky", "safe risky neither")
SIDES = {"beside": {"left": "safe", "right": "risky"}, "columns": {"offered": "left+right"}}
column(
    "choices", "position", either(ODD, "left", "right"), either(HALVES, "left", "right"), **SIDES
)
column("choices", "forgone", ODD, 9 * HALVES)
column("choices", "feedback", ODD, HALVES)
column("choices", "correct", "safe", "risky")
column("choices", "condition", ODD, HALVES, differ=["learning_rate"])
column("choices", "group", either(LATER, "old", "young"), "old")
column("mazes", "participant", LATER, 0)
column("mazes", "problem", STEPS["problem"], Refused("b"))
column("mazes", "trial", STEPS["trial"], 5 - STEPS["trial"])
for name in ("step", "x", "y"):
    column("mazes", name, STEPS[name], Refused(STEPS[name].max() - STEPS[name]))
column("mazes", "move", STEPS["move"], Refused("down"))
column("mazes", "block", LATER, 0)
column(
    "mazes", "order", either(STEPS["problem"] == "a", 1, 2), either(STEPS["problem"] == "a", 2, 1)
)
column("mazes", "condition", LATER, STEPS["trial"] % 2, differ=["learning_rate"])
column("mazes", "group", "old", "young")


@pytest.fixture(autouse=True)
def _quick_and_fair(monkeypatch):
    seed_by_names_alone(monkeypatch)
    # Whether a figure is written, and where, does not depend on what it shows.
    monkeypatch.setattr("iblgrid.study.figures.draw_and_save", lambda _, path, **__: path.touch())
    monkeypatch.setattr(sys, "argv", ["script", "--jobs", "1"])


@pytest.mark.parametrize(("call", "name", "usual", "other", "then"), PROBES)
def test_changing_an_input_changes_the_result_or_is_refused(call, name, usual, other, then):
    may_refuse = isinstance(other, Refused)
    changed = tried(call, usual | {name: other.value if may_refuse else other}, then)
    if isinstance(changed, Refusal):
        assert may_refuse, changed
    elif changed == usually(call, usual, then):
        pytest.fail("it was accepted, and changed nothing")


@slow
def test_the_probes_show_something():
    """They would not if a call were refused anyway, or came out differently each time."""
    for call, _, usual, other, then in (each.values for each in PROBES):
        result = usually(call, usual, then)
        assert not (isinstance(other, Refused) and isinstance(result, Refusal)), result
    for call, usual, then, result in USUALLY.values():
        assert tried(call, usual, then) == result, call


def test_every_input_has_a_probe_or_a_reason_to_have_none():
    names = [name.removeprefix("iblgrid.") for name in NAMES if callable(resolved(name))]
    calls = [name for name in names if name.rpartition(".")[2] not in {*RECEIVED, "IblgridError"}]
    inputs = {f"{call}:{name}" for call in [*calls, *COMMANDS] for name in inputs_of(call)}
    unprobed = inputs - {f"{each.values[0]}:{each.values[1]}" for each in PROBES}
    excepted = {pattern: fnmatch.filter(unprobed, pattern) for pattern in EXCEPTIONS}
    assert sorted(unprobed.difference(*excepted.values())) == []
    assert all(excepted.values()), "an exception is not needed"


@pytest.mark.parametrize("kind", TABLES)
def test_every_column_has_a_probe_or_is_refused(kind):
    def refusal(kind, name):
        table = TABLES[kind]["trials"].make().assign(mine=1)
        return tried("fit", TABLES[kind] | {"trials": table, "columns": {name: "mine"}})

    known = {name for each in TABLES for name in refusal(each, "?").split(": ")[-1].split(", ")}
    assert {"participant", "forgone", "move"} <= known
    for name in sorted(known | {name for _, name in MAPPED}):
        assert (kind, name) in MAPPED or f"'{name}'" in refusal(kind, name)


@pytest.mark.parametrize("call", COMMANDS)
def test_an_option_that_takes_one_value_refuses_a_second(call):
    needed = {option.name: "x" for option in COMMANDS[call].params if option.required}
    for option in COMMANDS[call].params:
        if not (option.required or option.multiple):
            twice = [True, True] if option.is_flag else ["2", "3"]
            assert f"{option.opts[0]} is given twice" in tried(call, needed | {option.name: twice})
