import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import iblgrid
from iblgrid.analysis import territory
from iblgrid.analysis.claims import Claim, Evidence, judge


def episodes(*teams, place="target"):
    """A run in which each episode is a string with a letter, or - for none, for each agent."""
    rows = [
        (
            0,
            episode,
            agent,
            None if letter == "-" else letter,
            0.5 * (letter != "-"),
            10 * (agent + 1),
        )
        for episode, team in enumerate(teams)
        for agent, letter in enumerate(team)
    ]
    return pd.DataFrame(rows, columns=["map", "episode", "agent", place, "reward", "steps"])


def test_metrics_by_hand():
    table = episodes("AB", "A-", "AB", "A-")
    assert iblgrid.coordination(table).item() == 0.5
    assert iblgrid.efficiency(table).item() == pytest.approx((5 + 1.25) / 2)
    assert iblgrid.specialization(table).item() == pytest.approx(
        (1e4 + 1 / (math.log(2) + 1e-4)) / 2
    )


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        (["AB", "AB"], 1),
        (["AB", "BA"], 0),
        (["A-", "-A"], 0),
        (["A-", "B-"], 0),
        (["--"], 0),
        (["AB", "CD"], 1),
    ],
)
def test_division_of_labour_by_hand(teams, expected):
    for place in ("target", "room"):
        assert iblgrid.division_of_labour(episodes(*teams, place=place)).item() == pytest.approx(
            expected
        )


def entropy(items):
    return stats.entropy(list(Counter(items).values())) if items else 0


@given(st.lists(st.text("ABC-", min_size=3, max_size=3), min_size=1, max_size=12))
def test_metrics_match_plain_loops_whatever_else_the_table_holds(teams):
    pairs = [
        (agent, letter) for team in teams for agent, letter in enumerate(team) if letter != "-"
    ]
    agents, targets = entropy([a for a, _ in pairs]), entropy([t for _, t in pairs])
    division = (
        (agents + targets - entropy(pairs)) / min(agents, targets) if min(agents, targets) else 0
    )
    inverse = np.mean([1 / (entropy([team[agent] for team in teams]) + 1e-4) for agent in range(3)])
    table = pd.concat([episodes(*teams).assign(fov=1), episodes("ABC").assign(fov=np.nan)])
    table = table.sample(frac=1, random_state=0)
    assert iblgrid.division_of_labour(table)[0, 1] == pytest.approx(division, abs=1e-9)
    assert iblgrid.specialization(table)[0, 1] == pytest.approx(inverse)
    assert iblgrid.coordination(table)[0, 1] == np.mean(["-" not in team for team in teams])


def runs(values):
    """From an array at [level, map, replicate]."""
    index = pd.MultiIndex.from_product(
        map(range, np.shape(values)), names=["level", "map", "replicate"]
    )
    return pd.DataFrame({"score": np.ravel(values)}, index).reset_index()


def test_intervals_are_t_intervals_on_map_means():
    values = np.random.default_rng(0).normal(size=(2, 11, 3))
    summary = iblgrid.summarise(runs(values), ["level"], ["score"])
    for level, row in summary.iterrows():
        expected = stats.ttest_1samp(values[level].mean(axis=1), 0).confidence_interval()
        assert (row["ci_low"], row["ci_high"], row["n"]) == pytest.approx((*expected, 11))
    effect = iblgrid.contrast(runs(values), "score", "level", 1, 0)
    expected = stats.ttest_rel(*values[::-1].mean(axis=2)).confidence_interval()
    assert (effect["ci_low"], effect["ci_high"], effect["n"]) == pytest.approx((*expected, 11))


def test_intervals_cover_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 11, 1)) + 0.2 * rng.normal(size=(2000, 11, 4))
    summary = iblgrid.summarise(runs(values), ["level"], ["score"])
    assert ((summary["ci_low"] < 0) & (summary["ci_high"] > 0)).mean() == pytest.approx(
        0.95, abs=0.015
    )


def test_one_map_has_intervals_over_replicates_and_one_run_has_none():
    assert iblgrid.summarise(runs([[[1, 2, 3]]]), ["level"], ["score"])["n"].item() == 3
    single = iblgrid.summarise(runs([[[1]]]), [], ["score"]).iloc[0]
    assert (single["mean"], single["n"]) == (1, 1) and np.isnan(single["ci_low"])


def test_a_contrast_uses_only_cells_run_at_both_levels():
    table = pd.concat(
        [runs([[[0], [1]], [[1], [2]]]), runs([[[90], [90]]])], keys=["a", "b"], names=["other"]
    )
    assert iblgrid.contrast(table.reset_index("other"), "score", "level", 1, 0)["effect"] == 1


def verdict(*parts):
    """Of a claim whose parts have these effects on each map."""
    evidence = Evidence(runs(np.array(parts)[..., None]), {"level": range(len(parts))})
    claim = Claim(
        "X", "so", lambda mean: {str(n): mean("score", level=n) for n in range(len(parts))}
    )
    return judge([claim], evidence).iloc[0]


def test_verdicts_follow_the_interval_of_the_weakest_part():
    above, astride, below = [0.1, 0.11, 0.12], [-5, 3, 20], [-1, -1.1, -1.2]
    assert verdict(above)["verdict"] == "supported"
    assert verdict(above, astride)[["verdict", "effect"]].tolist() == ["unclear", 6]
    assert verdict(above, astride, below)["verdict"] == "contradicted"
    assert verdict([0, 0, 0])["verdict"] == "unclear"


def test_a_single_run_goes_by_sign_and_says_so():
    row = verdict([2.0], [0.5])
    assert (row["verdict"], row["effect"], row["n"]) == ("supported", 0.5, 1)
    assert np.isnan(row["ci_low"]) and "single runs" in row["statement"]
    assert verdict([2.0], [-0.5])["verdict"] == "contradicted"


def test_a_claim_that_lacks_a_condition_is_not_run():
    evidence = Evidence(runs([[[1], [2]]]), {"level": [0, 1]})
    claims = [Claim("X", "", lambda mean: {"": mean("score")})]
    assert judge(claims, evidence)["verdict"].item() == "not run"


def test_territories_by_hand():
    assert (
        territory.unbalanced(episodes("AABB", "AAAB", "AAB-", "ABAB", place="room"), 2).item()
        == 0.5
    )
    rows = [(0, 0, 9), (0, 1, 0), (1, 0, 0), (1, 1, 5), (2, 0, 1), (2, 1, 1)]
    split = pd.DataFrame(rows, columns=["agent", "x", "tasks"]).assign(map=0, y=0, room="A")
    shared = split.assign(room="B", y=1, tasks=[3, 3, 3, 3, 0, 0])
    assert territory.room_split(pd.concat([split, shared]), ["map"]).item() == pytest.approx(0.5)
    assert territory.room_shares(pd.concat([split, shared]), ["map"])[0, 0, "A"] == 0.6
    crowded = episodes("AABB", "AAAB", "AAAA", "AB--", place="room")
    crowded["tasks"] = crowded["episode"].map({0: 3, 1: 2, 2: 1, 3: 4})
    assert territory.crew_with_tasks(crowded).item() == pytest.approx(-1)
