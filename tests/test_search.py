"""The search that tunes the learners of the comparison."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, run

import iblgrid
from iblgrid.replications import comparison_design, search
from iblgrid.replications.search import Candidate, Course, Range, Search, Stage, run_search
from iblgrid.replications.search_spaces import COURSES, SEARCHES

CONDITIONS = [{"spawn": "common"}, {"spawn": "distinct"}]
SMALL = Search(
    Course(CONDITIONS, [Stage(1, 20), Stage(2, 60)], scored=50, candidates=40),
    given={"learner": "ibl"},
    space={"noise": Range(0.1, 1), "credit": ("equal", "none")},
    start={"noise": 0.9, "credit": "none"},
)


@pytest.fixture
def peaked(monkeypatch):
    """Scores that are highest at a noise of 0.04, below the range. Gives the calls so far."""
    calls = []

    def score(candidate, stage):
        calls.append(stage)
        return (candidate.settings["credit"] == "equal") - abs(candidate.settings["noise"] - 0.04)

    monkeypatch.setattr(Candidate, "score", score)
    return calls


def test_a_score_in_stages_is_that_of_whole_runs_on_the_tuning_maps():
    candidate, scores = Candidate(SMALL, {"noise": 0.1}), []
    for number, condition in enumerate(CONDITIONS):
        design = iblgrid.Design(settings=condition | {"noise": 0.1, "episodes": 60}, seed=1)
        episodes = run(design.on(1000 + number), f"out{number}").episodes
        scores.append(iblgrid.coordination(episodes.query("episode >= 10")).item())
    assert sum(scores) > 0
    assert [*map(candidate.score, SMALL.course.stages)][-1] == pytest.approx(sum(scores) / 2)


def test_it_stops_poor_candidates_and_follows_the_best_beyond_its_range(peaked):
    candidates, ranges = run_search(SMALL, Path("scores.json"))
    best = candidates[candidates["best"]].squeeze()
    assert best["credit"] == "equal" and 0.03 <= best["noise"] <= 0.07
    assert best["score"] == candidates["best_so_far"].iloc[-1] == candidates["score"].max()
    assert ranges["low"].item() < best["noise"] and ranges["edge"].item() == ""
    assert candidates.loc[0, ["noise", "credit", "stage"]].tolist() == [0.9, "none", 2]
    assert len(candidates) == 40 and (candidates["stage"] == 1).sum() > 15


def test_a_final_on_fresh_maps_overrules_a_lucky_score(monkeypatch):
    def score(candidate, stage):
        is_first = candidate.settings == SMALL.start
        return is_first if candidate.first_map == 1002 and stage == (6, 60) else 1 - is_first

    monkeypatch.setattr(Candidate, "score", lambda *given: float(score(*given)))
    course = replace(SMALL.course, candidates=8, final_rounds=3)
    candidates, _ = run_search(replace(SMALL, course=course), Path("scores.json"))
    assert candidates["final_score"].dropna().tolist() == [1, 0, 0]
    assert candidates.query("best")["candidate"].item() == 1


def test_a_range_is_not_widened_past_its_limit(peaked):
    bounded = replace(SMALL, space=SMALL.space | {"noise": Range(0.1, 1, least=0.1)})
    candidates, ranges = run_search(bounded, Path("scores.json"))
    assert candidates["noise"].min() >= 0.1
    assert ranges[["low", "edge"]].squeeze().tolist() == [0.1, "limit"]


def test_a_resumed_search_ends_the_same_and_repeats_nothing(peaked):
    checkpoint = Path("scores.json")
    whole, _ = run_search(SMALL, checkpoint)
    scores = json.loads(checkpoint.read_text())
    checkpoint.write_text(json.dumps(dict(list(scores.items())[:20])))
    peaked.clear()
    assert run_search(SMALL, checkpoint)[0].equals(whole)
    assert len(peaked) == len(scores) - 20


def test_the_searches_are_even_and_apart_from_the_study():
    study = comparison_design.DESIGN
    assert study.seed != search.SEED
    assert all(each.maps.stop <= search.FIRST_MAP for each in study.conditions())
    assert all(each.course is COURSES[world] for (world, _), each in SEARCHES.items())
    assert SEARCHES.keys() == comparison_design.TUNED.keys()


def test_the_tuned_settings_are_the_best_of_the_committed_searches():
    candidates = pd.read_csv(ROOT / "data/tuning/candidates.csv").groupby(["world", "learner"])
    for (world, learner), tuned in comparison_design.TUNED.items():
        own = candidates.get_group((world, learner))
        assert len(own) == COURSES[world].candidates
        best = own.loc[
            own.sort_values(["final_score", "stage", "score"], na_position="first").index[-1]
        ]
        assert best[list(SEARCHES[world, learner].space)].dropna().to_dict() == tuned
    ranges = pd.read_csv(ROOT / "data/tuning/ranges.csv")
    assert set(ranges["edge"].dropna()) <= {"limit"}
