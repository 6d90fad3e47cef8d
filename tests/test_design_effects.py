"""Everything in a design takes effect or is refused, and its tables say what it was."""

import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import run
from hypothesis import HealthCheck, given, reject, settings, strategies as st

import iblgrid
from iblgrid import Design, IblgridError, Part

SHORT = {"episodes": 3, "max_steps": 9}
IBL, Q = {"learner": ["ibl"]}, {"learner": ["q"]}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"parts": [Part(settings={"decay": 1}), Part(settings={"decay": 2})]}, "two conditions"),
        ({"parts": [Part(factors=Q, replicates=2), Part(factors=Q)]}, "two conditions"),
        ({"parts": [Part(settings={"decya": 5})]}, "did you mean 'decay'"),
        ({"parts": [Part(factors=IBL), Part(factors=Q, settings={"decay": 1})]}, "not of q"),
        ({"parts": [Part(factors=IBL | {"decay": [1]}), Part(factors=Q | {"decay": [1]})]}, "of q"),
        ({"parts": [Part(settings={"decay": 1})], "settings": {"decay": 2}}, "no effect"),
        ({"parts": [Part(factors={"fov": [3]})], "factors": {"fov": [1]}}, "the factor fov"),
        ({"parts": [Part(replicates=2)], "replicates": 3}, "replicates"),
        ({"parts": [Part(meanings={"fov": {"3": {"decay": 1}}})]}, "meanings 'fov'"),
        ({"parts": [Design(seed=4)]}, "no maps, seed"),
        ({"settings": {"Decay": 1, "decay": 2}}, "decay is set twice"),
        ({"settings": {"seat0": {"decay": 1}, "seat0.decay": 2}}, "seat0.decay is set twice"),
        ({"settings": {"decya": {}}}, "decya"),
        ({"settings": {"novice_at": 0.2}}, "without novice_seat"),
        ({"settings": {"world": "rooms"}, "first_map": 3}, "no built-in map 3"),
        ({"factors": {"tasks": [1], "tasks_level": [2]}}, "share the column"),
        ({"factors": {"fov": [1], "decay": []}}, "the factor decay should have from 1"),
    ],
)
def test_what_would_have_no_effect_is_refused(fields, cause):
    with pytest.raises(IblgridError, match=cause):
        Design(**fields).set(episodes=5).only().conditions()


def test_narrowing_a_design_may_leave_a_parts_defaults_idle():
    part = Part(factors={"learner": ["ibl", "q"]}, settings=SHORT | {"decay": 1}, replicates=2)
    design = Design(parts=[part], maps=1).only(learner="q").set(episodes=2).replace(replicates=1)
    results = run(design)
    assert len(results.episodes) == 2 * 4
    assert iblgrid.load("out").design.conditions() == results.manifest.conditions


VALUES = {"decay": [0.1, 0.9], "learning_rate": [0.2, 0.7], "fov": [3, 5], "seat1.decay": [2, 3]}
SETTINGS = st.fixed_dictionaries({}, optional={n: st.sampled_from(v) for n, v in VALUES.items()})
CROSSED = st.lists(st.sampled_from([*VALUES, "learner"]), max_size=1).map(
    lambda names: {name: VALUES.get(name, ["ibl", "q"]) for name in names}
)
PARTS = st.fixed_dictionaries({"settings": SETTINGS, "factors": CROSSED})


@settings(max_examples=80, suppress_health_check=list(HealthCheck))
@given(PARTS, st.lists(PARTS, max_size=2, unique_by=str))
def test_changing_any_value_of_an_accepted_design_changes_a_run(whole, parts):
    def runs():
        return {each.identity for each in Design(**whole, parts=parts).conditions()}

    try:
        original = runs()
    except IblgridError:
        reject()
    for values in (block["settings"] for block in (whole, *parts)):
        for name, value in values.items():
            values[name] = value + 4 if name == "fov" else value + 0.01
            with contextlib.suppress(IblgridError):
                assert runs() != original, name
            values[name] = value


def test_each_world_has_its_own_contrasts():
    meanings = {"task": {"open": {"world": "targets"}, "walled": {"world": "rooms", "tasks": 200}}}
    factors = {"task": ["open", "walled"], "decay": [0.1, 2]}
    design = Design(factors=factors, meanings=meanings, settings=SHORT, maps=3, replicates=2)
    results = run(design.set(max_steps=40))
    contrasts = results.contrasts.query("metric == 'wall_collisions'").set_index("world")
    means = results.runs.groupby(["task", "decay"])["wall_collisions"].mean()
    assert list(contrasts["factor"]) == ["decay", "decay"] and list(contrasts["n"]) == [3, 2]
    for world, task in (("targets", "open"), ("rooms", "walled")):
        effect = means[task, 2] - means[task, 0.1]
        assert contrasts["effect"][world] == pytest.approx(effect)
        own = results.runs.query("task == @task")
        assert iblgrid.contrast(own, "wall_collisions", "decay", 2, 0.1)["effect"] == pytest.approx(
            effect
        )
    with pytest.raises(IblgridError, match="a contrast per world"):
        iblgrid.contrast(results.runs, "wall_collisions", "decay", 2, 0.1)


def test_levels_survive_the_round_trip():
    levels = np.logspace(-3, 0, 8)
    results = run(Design(factors={"noise": levels}, settings=SHORT, maps=2))
    for name in ("episodes", "runs", "summary", "curves"):
        assert list(iblgrid.load("out").table(name)["noise"].unique()) == list(levels)
    assert list(results.contrasts["level"].unique()) == list(levels[1:])
    for runs in (results.runs, pd.read_csv("out/runs.csv")):
        assert all(iblgrid.contrast(runs, "efficiency", "noise", v, 1)["n"] == 2 for v in levels)
    with pytest.raises(IblgridError, match=r"unknown level of noise '0\.5'"):
        iblgrid.contrast(results.runs, "efficiency", "noise", 0.5, 1)


def test_a_level_is_chosen_by_its_exact_spelling_first():
    meanings = {"g": {name: {"decay": n} for n, name in enumerate(["ab", "AB", "1", "1.0", "Cd"])}}
    design = Design(factors={"g": list(meanings["g"]), "noise": [1e-5, 2.0]}, meanings=meanings)
    for typed, meant in [("AB", "AB"), ("ab", "ab"), ("1.0", "1.0"), (1, "1"), ("cd", "Cd")]:
        assert design.only(g=typed).levels["g"] == [meant]
    assert design.only(noise=["0.00001", "2"]).levels["noise"] == [1e-5, 2.0]
    with pytest.raises(IblgridError, match="unknown level of g 'Ab'"):
        design.only(g="Ab")


def test_lists_serve_as_levels_and_arrays_as_settings():
    Path("teams.toml").write_text('[factors]\nteam = [["ibl", "ibl"], ["ibl", "random"]]')
    design = iblgrid.design("teams.toml").set(agents=2, trajectories=np.arange(2), **SHORT)
    assert list(run(design.replace(maps=1)).runs["team"]) == ["ibl,ibl", "ibl,random"]
