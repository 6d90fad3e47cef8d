"""Files that a released iblgrid wrote must open in every later one. Never rewrite tests/stored."""

import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, run, tables

import iblgrid
from iblgrid.files import FORMAT
from iblgrid.study.store import Store


@pytest.fixture(params=[f"format-{number}" for number in range(1, FORMAT + 1)])
def stored(request):
    return Path(shutil.copytree(ROOT / "tests/stored" / request.param, "stored"))


def test_results_give_the_same_tables_again(stored):
    before = {path.stem: pd.read_csv(path) for path in (stored / "results").glob("*.csv")}
    results = iblgrid.report(stored / "results", figures=False)
    for name, table in before.items():
        pd.testing.assert_frame_equal(
            pd.read_csv(results.folder / f"{name}.csv")[table.columns], table
        )
    results.replay("last.png", world="rooms")
    assert {"episodes", "runs", "summary", "heatmap"} <= set(before)


def test_a_checkpoint_goes_on(stored):
    partial = iblgrid.report(stored / "checkpoint", figures=False)
    played, chosen = partial.episodes, partial.find_run()
    assert partial.unfinished and len(played) == 4 * 3
    state = Store(partial.folder).checkpoint(chosen).state
    results = run(partial.design, partial.folder, carry_on=True, save_teams=True)
    assert results.episodes[: len(played)].equals(played)
    ibl, q, dqn = results.team()._simulation.seats
    assert ibl.memory.clock[0] == dqn.replay.seen[0] == 2 * state["seat0.memory.clock"][0]
    assert q.exploration.epsilon[0] == pytest.approx(0.99**8)


def test_a_saved_team_knows_what_it_knew(stored):
    team = iblgrid.Team.load(stored / "team.npz")
    expected = pd.read_csv(stored / "team-values.csv").groupby("agent")
    for agent, values in expected:
        moves = ["up", "down", "left", "right"]
        assert team.values(agent)[moves].to_numpy() == pytest.approx(
            values[moves].to_numpy(), abs=1e-5
        )
    assert len(team.train(2)) == 2 * len(expected) == 6


def test_every_format_is_kept():
    kept = sorted(path.name for path in (ROOT / "tests/stored").iterdir())
    assert kept == [f"format-{number}" for number in range(1, FORMAT + 1)]


POOLED = {"pool": True, "fixed": {"habit_rate": 0.3, "lapse": 0.01}}
FITS = {f"format-{number}/fit": {} for number in range(1, FORMAT + 1)}
FITS |= {"format-2/pooled-fit": POOLED, "format-3/pooled-fit": POOLED}


@pytest.fixture(params=FITS)
def stored_fit(request):
    """The folder `fit`. Gives a function that fits the same trials in the same way."""
    folder = ROOT / "tests/stored" / request.param
    shutil.copytree(folder, "fit"), shutil.copy(folder.with_name("trials.csv"), ".")
    options = {"models": ["habit"], "figures": False, "progress": False, "jobs": 1}
    return partial(iblgrid.fit, "trials.csv", **options, **FITS[request.param])


def test_a_fit_opens_whole(stored_fit, cli):
    fits, people = iblgrid.Fits("fit"), pd.read_csv("trials.csv")["participant"].nunique()
    assert list(fits.fits["model"]) == ["chance", "habit"] * people
    assert {f"{table}.csv" for table in fits.setup.tables} == tables("fit").keys()
    assert all(len(fits.table(table)) for table in set(fits.setup.tables) - {"differences"})
    assert all(draw().axes for draw in fits.figures().values())
    assert "habit" in cli("report", "fit", "--no-figures").stdout


def test_a_fit_is_not_mixed_with_a_new_one_unless_that_is_asked_for(stored_fit):
    before, stored_tables = iblgrid.Fits("fit"), tables("fit")
    scores = before.fits["log_likelihood"]
    try:
        stored_fit("fit"), stored_fit("straight")
        assert tables("fit") == tables("straight")  # today's search has no use for the stored work
    except iblgrid.IblgridError as refusal:
        assert "--fresh" in str(refusal) and tables("fit") == stored_tables
    is_format_1 = not before.setup.more_tables
    after = stored_fit("fit", fresh=is_format_1, carry_on=not is_format_1).fits
    assert (after["log_likelihood"] >= scores - 0.5).all()  # as near as any search promises
