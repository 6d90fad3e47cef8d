"""The built-in studies, through the command line."""

import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from helpers import ROOT, run, small, tables

import iblgrid
from iblgrid.replications import four_rooms_readings, ibl_vs_dqn
from iblgrid.replications.four_rooms import FourRooms
from iblgrid.study.manifest import Manifest

SUMMARY = ["metric", "mean", "ci_low", "ci_high", "n"]
CLAIMS = ["claim", "statement", "effect", "ci_low", "ci_high", "n", "verdict"]
RECORDS = [
    *("map", "replicate", "episode", "agent", "reward", "steps"),
    *("wall_collisions", "agent_collisions"),
]


def test_the_specialization_study_end_to_end(cli):
    output = cli("run", "specialization", "--episodes", 40, "--maps", 3).stdout
    results, factors = iblgrid.load("results/specialization"), ["rewards", "spawn", "fov"]
    assert list(results.episodes) == [*factors, *RECORDS, "target"]
    assert len(results.episodes) == 8 * 3 * 40 * 4
    assert list(results.summary) == [*factors, *SUMMARY]
    assert list(results.claims) == CLAIMS
    assert len(results.claims) == 11 and set(results.claims["n"]) == {3}
    assert all(claim in output for claim in results.claims["claim"])
    assert str(Path("results/specialization/figures")) in output
    assert len(list(Path("results/specialization/figures").glob("*.png"))) == 4
    runs = results.runs.set_index([*factors, "map", "replicate"])
    for metric in ("efficiency", "specialization", "coordination", "division_of_labour"):
        np.testing.assert_allclose(
            getattr(iblgrid, metric)(results.episodes), runs[metric], rtol=1e-8
        )
    uniform, dirichlet = (runs.loc[r, "efficiency"].mean() for r in ("uniform", "dirichlet"))
    assert results.claims["effect"][0] == pytest.approx(uniform - dirichlet)


def test_report_writes_the_same_again_with_no_simulation(cli, monkeypatch):
    run(small())
    expected = tables("out")
    for name in expected:
        Path("out", name).unlink()
    monkeypatch.setattr("iblgrid.episode.episode_loop", None)
    assert cli("report", "out", "--format", "svg").exit_code == 0
    assert tables("out") == expected
    assert len(list(Path("out/figures").glob("*.svg"))) == 4


def test_the_drawn_intervals_are_the_exported_ones():
    results = run(small())
    curve = results.curves.query(
        "metric == 'coordination' and spawn == 'common' and rewards == 'uniform' and fov == 1"
    )
    assert results.figure(4)._repr_png_().startswith(b"\x89PNG")
    axes = results.figure(4).axes[2]
    bands = [
        c
        for c in axes.collections
        if len(c.get_paths()) and np.ptp(c.get_paths()[0].vertices[:, 0])
    ]
    assert np.allclose(axes.lines[0].get_ydata(), curve["mean"])
    assert any(
        set(band.get_paths()[0].vertices[:, 1]) == {*curve["ci_low"], *curve["ci_high"]}
        for band in bands
    )
    means = results.summary.query("metric == 'coordination'")
    bars = results.figure("conditions").axes[2].collections[1].get_segments()
    assert np.allclose([bar[:, 0] for bar in bars], means[["ci_low", "ci_high"]].clip(0, 1))


def test_a_claim_whose_conditions_are_left_out_is_not_run(cli):
    cli("run", "specialization", "--episodes=5", "--maps=1", "--only=spawn=common", "--out=out")
    claims = iblgrid.load("out").claims.set_index("claim")
    assert list(claims.index[claims["verdict"] != "not run"]) == ["S2", "C3"]
    assert "single runs" in claims["statement"]["C3"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run specialisation", "did you mean 'specialization'"),
        ("run specialization --only colour=red", "rewards, spawn, fov"),
        ("run specialization --only fov=5", "choose from: 1, 3"),
        ("run specialization --only fov", "NAME=VALUE"),
        ("run specialization --set decai=1", "did you mean 'decay'"),
        ("run specialization --set credit=some", "'equal', 'discounted', 'td' or 'none'"),
        ("run specialization --set decay=-1", "decay"),
        ("run specialization --set noise=nan", "noise"),
        ("run specialization --set default_utility=1e99", "default_utility"),
        ("run specialization --set fov=2", "odd"),
        ("run specialization --set agents=99", "too few spawns"),
        ("run specialization --set window=5", "setting of rooms"),
        ("run specialization --set own_maps=x", "unknown setting"),
        ("run specialization --episodes 0", "episodes"),
        ("run specialization --episodes 99999999999", "episodes"),
        ("run specialization --episodes 1000000 --set max_steps=1000", "limit"),
        ("run specialization --maps -3", "maps"),
        ("run specialization --maps 100000 --replicates 100000", "limit"),
        ("run specialization --seed x", "seed"),
        ("run specialization --jobs 0", "jobs"),
        ("run specialization --jobs many", "jobs"),
        ("run specialization --engine fast", "'compiled' or 'reference'"),
        ("run specialization --format bmp", "png, pdf, svg"),
        ("run four-rooms --maps 3", "replicates"),
        ("report nowhere", "manifest.json"),
    ],
)
def test_bad_input_gets_one_line_before_anything_runs(refused, tmp_path, arguments, cause):
    assert cause in refused(*arguments.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", ["--out", "--figures"])
def test_a_folder_that_cannot_be_written_is_refused_before_anything_runs(refused, option):
    Path("file").touch()
    assert "cannot write to" in refused("run", "specialization", option, "file/out")
    assert not list(Path().rglob("*.npz"))


def test_help_imports_nothing_heavy():
    script = "import sys, iblgrid.cli; assert not {'numpy', 'numba', 'pandas'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.slow
def test_the_four_rooms_study_end_to_end(cli):
    quick = "--set", "max_steps=40", "--set", "updates_per_episode=1", "--set", "tasks=300"
    cli("run", "four-rooms", "--episodes", 50, *quick, "--out", "out")
    results = iblgrid.load("out")
    episodes, heatmap = results.episodes, results.table("heatmap")
    assert list(episodes) == ["experiment", "view", *RECORDS, "tasks", "room"]
    sizes = episodes.groupby("experiment")[["episode", "agent"]].nunique()
    assert sizes.to_numpy().tolist() == [[50, 8], [50, 8], [70, 8], [50, 4]]
    assert len(list(Path("out/runs").glob("*.npz"))) == 9
    one, three = (
        episodes.query(f"experiment == {n} and episode < 50").drop(columns="experiment")
        for n in (1, 3)
    )
    assert one.reset_index(drop=True).equals(three.reset_index(drop=True))
    last = episodes[episodes["episode"] >= np.where(episodes["experiment"] == 3, 68, 48)]
    tasks = last.groupby(["experiment", "view"], sort=False)["tasks"].sum()
    assert list(heatmap.groupby(["experiment", "view"], sort=False)["tasks"].sum()) == list(tasks)
    assert list(results.summary.query("metric == 'tasks'")["mean"]) == list(tasks / 2)
    assert list(results.claims["verdict"]) == ["not run"] * 27
    assert len(list(Path("out/figures").glob("*.png"))) == 10
    alone = run(results.design.only(experiment=1, view="local"), "alone").episodes
    assert alone.equals(episodes.query("experiment == 1 and view == 'local'"))


def runs_as_in_the_thesis():
    """Invented figures for the local, relative and merged views that agree with all it says."""
    static = {
        "tasks": [400, 500, 510],
        "wall_collisions": [50, 55, 40],
        "agent_collisions": [4, 5, 4],
    }
    static |= {"largest_spike": [9, 90, 9], "fall_with_walls": 0.5, "rooms_with_a_pair": 1}
    static |= {"collision_sd": [1, 9, 1], "midway_collision_sd": 3}
    static |= {"least_home_share": 0.9, "room_split": [0, 0.3, 0.1], "main_room_share": 0.9}
    static |= {"largest_fall": [9, 90, 9], "early_tasks": [1, 2, 3], "unbalanced": 0.1}
    dynamic = {"tasks": [200, 100, 300], "main_room_share": 0.4, "first_agent_collisions": 200}
    dynamic |= {"agent_collisions": [5, 90, 5], "wall_collisions": [90, 90, 9], "unbalanced": 0.8}
    dynamic |= {"first_wall_collisions": 400, "early_wall_collisions": [300, 100, 200]}
    dynamic |= {"midway_wall_collisions": 95, "early_collision_sd": 5, "collision_sd": [1, 9, 1]}
    dynamic |= {"room_split": 0.05, "crew_with_tasks": -0.3}
    switch = {"tasks": [200, 50, 290], "switch_tasks": 30, "switch_collisions": 900}
    switch |= {"wall_collisions": [95, 200, 10], "agent_collisions": [5, 150, 6]}
    four = {
        "tasks": [9, 1, 9],
        "midway_tasks": 5,
        "wall_collisions": [1, 3, 1],
        "midway_wall_collisions": 2,
        "first_tasks": 2,
        "first_wall_collisions": 8,
    }
    keys = {"view": ["local", "relative", "merged"], "map": 0, "replicate": 0}
    return pd.concat(
        pd.DataFrame({"experiment": n + 1} | keys | e)
        for n, e in enumerate([static, dynamic, switch, four])
    )


def test_the_thesis_claims_hold_for_runs_that_are_as_it_describes():
    runs, study, manifest = runs_as_in_the_thesis(), FourRooms(), Manifest.of(FourRooms.design)
    assert set(study.conclusions(runs, {}, manifest)["claims"]["verdict"]) == {"supported"}
    swapped = runs.replace({"view": {"relative": "local", "local": "relative"}})
    claims = study.conclusions(swapped, {}, manifest)["claims"]
    contradicted = claims.query("verdict == 'contradicted'")["claim"]
    assert " ".join(contradicted) == "T1 T2 T4 T5 T7 T8 T9 T10 T15 T17 T18 T20 T21 T22 T23 T24 T25"
    both = study.conclusions(pd.concat([runs, swapped.assign(replicate=1)]), {}, manifest)["claims"]
    assert list(both["runs_agreeing"]) == list(2 - claims["claim"].isin(contradicted))


def test_a_reading_decides_a_part_only_against_every_run_of_the_default():
    agreeing = runs_as_in_the_thesis().query("experiment <= 2 and view != 'relative'")
    rising = agreeing.assign(midway_wall_collisions=[0, 0, 50, 95])  # under local, in Experiment 2

    def decided(*default):
        runs = [each.assign(reading="default", replicate=n) for n, each in enumerate(default)]
        table = four_rooms_readings.compared(pd.concat([*runs, agreeing.assign(reading="other")]))
        assert not table["part"].str.contains("relative").any()
        return (
            table.loc[table["decides"], ["claim", "part", "reading", "holds"]].to_numpy().tolist()
        )

    part = "local: fewer by episode 25,000 than by 17,500"
    assert decided(rising, rising) == [["T14", part, "other", "yes"]]
    assert decided(rising, agreeing) == []


@pytest.mark.slow
def test_the_comparison_end_to_end(cli):
    quick = "--set", "max_steps=40", "--set", "updates_per_episode=1"
    levels = "rewards=uniform", "fov=3", "spawn=distinct", "spawn=static"
    narrow = [f"--only={level}" for level in levels]
    size = "--episodes=30", "--maps=2", "--replicates=2"
    cli("run", "ibl-vs-dqn", *size, *quick, *narrow, "--out=out")
    results = iblgrid.load("out")
    runs = results.runs
    assert list(results.summary) == ["world", "learner", "rewards", "spawn", "fov", *SUMMARY]
    assert runs.groupby("world")["learner"].nunique().to_dict() == {"rooms": 10, "targets": 12}
    assert runs.groupby("world")["map"].nunique().to_dict() == {"rooms": 1, "targets": 2}
    assert b",3.0," not in tables("out")["summary.csv"].split(b"efficiency")[0]
    targets = runs[runs["world"] == "targets"].groupby("learner")["coordination"].mean()
    effect = results.contrasts.query(
        "setting == 'targets' and learner == 'ibl' and baseline == 'dqn'"
    )
    assert effect.set_index("metric")["effect"]["coordination"] == pytest.approx(
        targets["ibl"] - targets["dqn"]
    )
    speed = results.summary.query("metric == 'episodes_to_half'").set_index(["world", "learner"])[
        "mean"
    ]
    assert (speed["targets", "planner"], speed["targets", "dqn"] > 10) == (0, True)
    short = runs.query("learner == 'dqn-short'")["mean_tasks"].mean()
    overview = results.table("overview").set_index(["setting", "learner", "metric"])["mean"]
    assert overview["short, static", "dqn", "mean_tasks"] == pytest.approx(short)
    assert len(list(Path("out/figures").glob("*.png"))) == 6


def test_loss_and_recovery_by_hand():
    course = pd.Series([1.0] * 50 + [0] * 3 + [1] * 47)
    assert ibl_vs_dqn._after_replacement(course, 50, 100).tolist() == [0.6, 3, 1]
    assert ibl_vs_dqn._after_replacement(pd.Series([1.0] * 50 + [0] * 50), 50, 100).tolist() == [
        1,
        50,
        0,
    ]


def test_sensitivity_end_to_end(cli):
    design = iblgrid.design("sensitivity")
    variants = pd.DataFrame([part.factors for part in design.parts]).map(lambda levels: levels[0])
    assert len(variants) * len(design.factors["credit"]) == 128
    assert all(
        variants.value_counts(list(trio)).eq(4).sum() == 8 for trio in combinations(variants, 3)
    )
    only = [
        f"--only={level}"
        for level in (
            "decay=0.5",
            "noise=0.25",
            "default_utility=0.4",
            "concentration=0.5",
            "credit=equal",
            "credit=none",
        )
    ]
    cli("run", "sensitivity", "--episodes", 30, "--maps", 3, *only, "--out", "out")
    results = iblgrid.load("out")
    assert len(results.claims) == 4 * 11
    defaults = results.claims.query("placement == 'clustered' and credit == 'equal'")
    assert defaults[CLAIMS].reset_index(drop=True).equals(run(small(), "plain").claims)
    shares = results.table("robustness").set_index("claim")
    assert np.allclose(shares[["supported", "unclear", "contradicted"]].sum(axis=1), 1)
    assert Path("out/figures/figure-1-support.png").exists()


@pytest.mark.parametrize(
    ("study", "figures"),
    [("specialization", 4), ("four-rooms", 10), ("ibl-vs-dqn", 6), ("sensitivity", 1)],
)
def test_committed_results_open_and_redraw_without_their_runs(study, figures):
    shutil.copytree(
        ROOT / "data" / study, "copy", ignore=shutil.ignore_patterns("runs", "episodes.csv")
    )
    expected = tables("copy")
    results = iblgrid.report("copy")
    assert not results.unfinished
    assert tables("copy") == expected
    assert not list(Manifest.of(iblgrid.design(study)).conflicts(results.manifest))
    assert (drawn := {path.name for path in Path("copy/figures").iterdir()})
    assert drawn == {path.name for path in (ROOT / "figures" / study).iterdir()}
    assert len(drawn) == figures


def test_the_comparisons_dotted_lines_are_the_committed_thesis_results():
    tasks = iblgrid.load(ROOT / "data/four-rooms").summary.query(
        "metric == 'tasks' and view == 'merged'"
    )
    assert list(ibl_vs_dqn.THESIS_TASKS.values()) == pytest.approx(
        list(tasks["mean"][:2]), abs=0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize(("changes", "agrees"), [({}, True), ({"noise": 0.35}, False)])
def test_the_full_study_agrees_with_the_committed_one_on_pyibl(changes, agrees):
    """data/specialization-reference is what `studies/specialization.py --engine reference` wrote.

    The engines draw different numbers, so each condition gets a t test, paired by map. A model
    with a little more noise must fail it.
    """
    keys, metrics = ["rewards", "spawn", "fov", "map"], ["coordination", "efficiency"]
    design = iblgrid.design("specialization").set(**changes).replace(replicates=4)
    ours = run(design).runs.groupby(keys)[metrics].mean()
    theirs = iblgrid.load(ROOT / "data/specialization-reference").runs.set_index(keys)[metrics]
    gaps = (ours - theirs).groupby(keys[:-1])
    t = (gaps.mean() / gaps.sem()).abs().to_numpy()
    assert t.shape == (8, 2)
    assert (t.max() < scipy.stats.t.isf(0.025 / t.size, df=10)) == agrees
