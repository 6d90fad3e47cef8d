"""iblgrid deletes or replaces only what it wrote, and a refused command changes nothing."""

import contextlib
import errno
import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

import matplotlib as mpl
import pytest
from helpers import ROOT, run, simulated_people, small, tables
from hypothesis import given, settings, strategies as st
from PIL import Image

import iblgrid
from iblgrid import Design, IblgridError
from iblgrid.jobs.folder import Folder
from iblgrid.jobs.pictures import is_sealed, save_picture
from iblgrid.plots.style import Figure, save_figure
from iblgrid.study.manifest import Manifest
from iblgrid.study.store import Store

TINY = Design(factors={"decay": [0.5, 1]}, settings={"episodes": 3}, maps=2)
QUIET = {"figures": False, "progress": False, "jobs": 1}


def contents(folder="out"):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def plant(folder, *names):
    paths = [Path(folder, name) for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    return paths


def intact(paths):
    return all(path.read_text() == "mine" for path in paths)


def interrupted():
    """Ctrl-C, just before the first result would be stored."""
    return patch.object(Folder, "save", side_effect=KeyboardInterrupt)


def test_fresh_does_not_touch_a_folder_of_the_users_own():
    planted = plant("out", "summary.csv", "figures/figure-1.ai", "runs/eeg.npz")
    before = contents()
    for fresh in (False, True):
        with pytest.raises(IblgridError, match=r"summary\.csv.*move it") as refusal:
            run(TINY, fresh=fresh)
        assert contents() == before and "--fresh" not in str(refusal.value)
    planted.pop(0).unlink()
    run(TINY, fresh=True), run(TINY.replace(seed=1), fresh=True)
    assert intact(planted)


NAMES = """summary.csv claims.csv sample.csv heatmap.csv timing/cost.csv manifest.json fit.json
runs/eeg.npz runs/a-1-2.npz runs/fit-1.npz teams/best-map-3.npz figures/figure-1-map.png
.notes.unfinished figures/figure-9.pdf deeper/still/.draft.1.unfinished"""
COMMANDS = st.fixed_dictionaries(
    {
        "design": st.sampled_from(
            [TINY, TINY.replace(maps=3), TINY.only(decay=1), TINY.replace(name="specialization")]
        ),
        "fresh": st.booleans(),
        "stopped": st.booleans(),
    }
)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.sets(st.sampled_from(NAMES.split()), max_size=2), COMMANDS), max_size=3)
)
def test_no_sequence_of_commands_loses_a_file_or_half_changes_a_folder(steps):
    folder, planted = Path(tempfile.mkdtemp(dir="."), "out"), []
    for names, command in steps:
        planted += plant(folder, *(name for name in names if not (folder / name).exists()))
        before = contents(folder.parent)
        try:
            with interrupted() if command["stopped"] else contextlib.nullcontext():
                results = run(command["design"], folder, fresh=command["fresh"])
        except IblgridError, KeyboardInterrupt:
            assert contents(folder.parent) == before
        else:
            assert len(iblgrid.load(folder).runs) == len(results.manifest.simulations())
        assert intact(planted)


def test_a_stopped_or_refused_larger_design_leaves_the_finished_one(monkeypatch):
    run(TINY)
    before = contents()
    for fresh in (False, True):
        with interrupted(), pytest.raises(KeyboardInterrupt):
            run(TINY.replace(maps=3), fresh=fresh)
    with monkeypatch.context() as edit, pytest.raises(IblgridError, match="another version"):
        edit.setattr("iblgrid.jobs.folder.source_hash", lambda _: "edited")
        run(TINY.replace(maps=3))
    assert contents() == before
    assert not iblgrid.report("out", figures=False).unfinished


def test_a_smaller_design_gets_its_own_tables_and_the_other_runs_are_kept():
    both = Design(factors={"world": ["targets", "rooms"]}, settings={"episodes": 2, "max_steps": 9})
    run(both)
    stored, larger = contents("out/runs"), tables("out")
    save_picture(Path("out/figures/figure-1-map.pdf"), lambda path: path.write_text("older"))
    run(both.only(world="targets").replace(maps=2))
    run(both.only(world="targets").replace(maps=2), "straight")
    assert tables("out") == tables("straight") and "heatmap.csv" in larger.keys() - tables("out")
    assert not list(Path("out/figures").iterdir())
    run(both)
    assert tables("out") == larger and contents("out/runs") == stored


def test_a_run_on_a_map_that_the_manifest_has_forgotten_is_not_taken_for_anothers():
    for name, text in {"a": "0.A", "b": "0..A", "c": "A..0"}.items():
        Path(f"{name}.txt").write_text(text)
    run(TINY.replace(maps=["a.txt", "b.txt"])), run(TINY.replace(maps=["a.txt"]))
    with pytest.raises(IblgridError, match="another design"):
        run(TINY.replace(maps=["a.txt", "c.txt"]))


def test_tables_without_their_runs_are_not_replaced_by_smaller_ones():
    shutil.copytree(ROOT / "data/four-rooms", "out", ignore=shutil.ignore_patterns("runs"))
    before = contents()
    with pytest.raises(IblgridError, match="it is larger"):
        run(iblgrid.design("four-rooms").only(experiment=1))
    assert contents() == before


def test_a_table_that_was_edited_is_kept(caplog):
    run(TINY)
    expected = tables("out")
    for fresh, kept in ((False, "summary.csv"), (True, "summary-2.csv")):
        plant("out", "summary.csv")
        run(TINY, fresh=fresh)
        assert tables("out") == expected and intact([Path("out/edited", kept)])
        assert kept in caplog.text


def test_an_edited_table_survives_a_damaged_ledger():
    run(small(episodes=5))
    Path("out/runs.csv").write_text("mine"), Path("out/.iblgrid-files.json").write_text("{")
    assert len(run(small(episodes=5)).runs) == 24
    assert {path.name: path.read_text() for path in Path("out/edited").iterdir()} == {
        "runs.csv": "mine"
    }


def test_a_ledger_cannot_name_a_file_outside_its_folder():
    run(TINY)
    outside = plant(".", "thesis.csv")
    names = f'{{"manifest.json": null, "../thesis.csv": null, "{outside[0].resolve()}": null}}'
    for table in tables("out"):
        Path("out", table).unlink()
    Path("out/.iblgrid-files.json").write_text(names)
    run(TINY, fresh=True)
    assert intact(outside)


def test_fresh_on_format_1_deletes_its_tables_and_figures_and_no_others():
    shutil.copytree(ROOT / "tests/stored/format-1/results", "out")
    planted = plant("out", "claims.csv", "figures/figure-2-conditions.svg")
    for name in ("figure-1-map.png", "figure-4-mine.png"):
        save_figure(Figure(figsize=(1, 1)), Path("out/figures", name))
    run(TINY, fresh=True), run(TINY, "straight")
    assert tables("out") == tables("straight") | {"claims.csv": b"mine"} and intact(planted)
    assert [path.name for path in Path("out/figures").glob("*.png")] == ["figure-4-mine.png"]
    assert not iblgrid.load("out").has("claims")


def test_fresh_spares_the_team_that_the_design_loads():
    run(TINY.replace(maps=1).only(decay=1), save_teams=True)
    (team,) = Path("out/teams").iterdir()
    run(Design(settings={"load": str(team), "episodes": 2}, maps=2), fresh=True)
    assert team.exists()


def test_a_fit_spares_its_input_and_a_stopped_one_changes_nothing():
    Path("out").mkdir()
    simulated_people(2, 1, 8).to_csv("out/recovery.csv", index=False)
    trials = Path("out/recovery.csv").read_bytes()
    for _ in range(2):
        iblgrid.fit("out/recovery.csv", "out", models=["chance"], fresh=True, **QUIET)
    with pytest.raises(IblgridError, match=r"recovery\.csv"):
        iblgrid.fit("out/recovery.csv", "out", models=["habit"], recover=1, fresh=True, **QUIET)
    assert Path("out/recovery.csv").read_bytes() == trials
    Path("out/recovery.csv").rename("trials.csv")
    before = contents()
    with interrupted(), pytest.raises(KeyboardInterrupt):
        iblgrid.fit("trials.csv", "out", models=["habit"], recover=1, **QUIET)
    assert contents() == before


def test_a_scripts_own_table_replaces_only_an_earlier_one():
    run(TINY)
    folder, planted = Folder(Path("out"), Manifest), plant("out", "notes.csv")
    for text in ("a\n1", "b\n2"):
        with folder.adding_table("more") as path:
            path.write_text(text)
    with pytest.raises(IblgridError, match=r"notes\.csv"), folder.adding_table("notes") as path:
        path.write_text("a\n1")
    run(TINY)
    assert Path("out/more.csv").read_text() == "b\n2" and intact(planted)


@pytest.mark.slow
def test_a_picture_replaces_a_users_file_only_if_they_named_it(cli):
    results = run(TINY.only(decay=1).replace(maps=1))
    results.team().save("team.npz")
    Path("hall.txt").write_text("0.A")
    for command, name in [
        ("values team.npz", "team.png"),
        ("map hall.txt", "hall.map.png"),
        ("replay out", "out/figures/replay.gif"),
        ("report out --figures paper", "paper/figure-1-map.png"),
    ]:
        (mine,) = plant(".", name)
        assert cli(*command.split()).exit_code == 0
        assert intact([mine]) and Image.open(mine.with_stem(f"{mine.stem}-2")).width > 100
    cli("map", "hall.txt", "--out", "team.png")
    assert Image.open("team.png").width > 100


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_a_sealed_picture_is_valid_and_is_ours_until_it_is_edited_or_renamed(kind):
    path = Path(f"a.{kind}")
    for size in (1, 2):
        figure = Figure(figsize=(size, 1))
        assert save_picture(path, lambda to: save_figure(figure, to)) == path  # noqa: B023
    {"png": lambda: Image.open(path).verify(), "svg": lambda: ElementTree.parse(path)}.get(
        kind, int
    )()
    assert is_sealed(path) and not is_sealed(Path(shutil.copy(path, f"b.{kind}")))
    path.write_bytes(path.read_bytes().replace(b"Matplotlib", b"Inkscape 1"))
    assert not is_sealed(path)


def test_the_committed_figures_can_be_drawn_again_in_place():
    figures = list((ROOT / "figures").rglob("figure-*"))
    assert figures and [path for path in figures if not is_sealed(path)] == []


def test_a_refused_command_makes_no_folder(refused):
    refused("run", "specialization", "--jobs", 0, "--out", "a/b", "--figures", "c/d")
    assert not list(Path().iterdir())


def test_figures_draw_whatever_the_users_style_says_of_latex():
    results = run(TINY)
    with mpl.rc_context({"text.usetex": True}), patch.dict(os.environ, PATH=""):
        results.figure("conditions").savefig("figure.png")
    assert Image.open("figure.png").width > 100


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_that_cannot_lock_works_and_names_a_lock_that_a_kill_left(code):
    with patch("fcntl.flock", side_effect=OSError(code, os.strerror(code))):
        run(TINY)
        lock = Path("out/runs/.lock-held")
        with Store(Path("out")).folder.claimed():
            assert lock.exists()
        lock.write_text("1\nanother-host\n")
        with pytest.raises(IblgridError, match=f"delete .*{lock}"):
            run(TINY)
        lock.unlink()
        assert len(run(TINY.replace(maps=3)).runs) == 6


def fit_people(jobs):
    options = QUIET | {"jobs": jobs, "models": ["chance"]}
    return len(iblgrid.fit(simulated_people(2, 1, 8), f"fit-{jobs}", **options).fits)


@pytest.mark.slow
def test_a_fit_runs_inside_a_pool():
    fit_people(1), shutil.rmtree("fit-1")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(fit_people, [1, 2]) == [2, 2]
