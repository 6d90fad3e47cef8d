"""One seed gives one result, however the runs are played, stopped or stored."""

import json
import os
import random
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import only_run, run, small, tables, wait_for

import iblgrid
from iblgrid.study import runner, simulation
from iblgrid.study.manifest import Manifest
from iblgrid.study.simulation import Stretch, advance
from iblgrid.study.store import Store

slow = partial(pytest.param, marks=pytest.mark.slow)

DQN = {
    "world": "rooms",
    "learner": "dqn",
    "view": "local",
    "agents": 2,
    "max_steps": 40,
    "tasks": 200,
}
DQN |= {"episodes": 8, "epsilon_decay": 0.8, "target_period": 3, "replay_capacity": 100}


@pytest.mark.parametrize("engine", ["compiled", slow("reference")])
def test_workers_and_hash_seeds_change_no_byte(engine, start):
    design = small(episodes=8).only(spawn="common", rewards="uniform").replace(engine=engine)
    states = random.getstate(), np.random.get_state()[1].copy()  # noqa: NPY002
    run(design, "one", jobs=1)
    assert random.getstate() == states[0]
    assert (np.random.get_state()[1] == states[1]).all()  # noqa: NPY002
    options = f"--only spawn=common --only rewards=uniform --engine {engine} --no-figures".split()
    command = "run", "specialization", "--episodes", 8, "--maps", 3, "--jobs", 2, "--out", "two"
    assert start(*command, *options, env=os.environ | {"PYTHONHASHSEED": "7"}).wait() == 0
    assert tables("one") == tables("two")


def test_other_runs_do_not_depend_on_what_else_is_run():
    whole = run(small().replace(replicates=2), "whole")
    part = run(small().only(fov=3, rewards="uniform").replace(maps=2), "part")
    for table in ("runs", "episodes"):
        expected = whole.table(table).query(
            "fov == 3 and rewards == 'uniform' and map < 2 and replicate == 0"
        )
        assert part.table(table).equals(expected.reset_index(drop=True))
    assert whole.runs["efficiency"].is_unique
    assert (
        not run(small().replace(seed=1), "other")
        .runs["efficiency"]
        .isin(whole.runs["efficiency"])
        .any()
    )


def test_the_worlds_draws_ignore_who_plays():
    one, other = only_run(learner="q"), only_run(decay=1)
    assert (
        one.world_seed().entropy
        == other.world_seed().entropy
        != only_run(fov=3).world_seed().entropy
    )
    assert (
        len({one.seat_seed(0).entropy, one.seat_seed(1).entropy, other.seat_seed(0).entropy}) == 3
    )


def test_a_larger_design_keeps_the_stored_runs():
    run(small().only(fov=1))
    stored = {path: path.stat().st_mtime_ns for path in Path("out/runs").glob("*.npz")}
    run(small().replace(maps=4))
    assert all(path.stat().st_mtime_ns == time for path, time in stored.items())
    run(small().replace(maps=4), "straight")
    assert tables("out") == tables("straight")


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (small().replace(seed=1), "seed is 0 there and 1 here"),
        (small(decay=1), "decay is 0.5 there and 1.0 here"),
        (small(episodes=31), "episodes is 30 there and 31 here"),
        (small(learner="q"), "learner is ibl there and q here"),
        (small().replace(first_map=2), "maps start at 0, and these at 2"),
        (small().replace(engine="reference"), "engine"),
        (small(fov=5), "fov=1"),
    ],
)
def test_another_design_is_refused_and_nothing_is_lost(other, difference):
    run(small())
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    with pytest.raises(iblgrid.IblgridError, match=f"{difference}.*--fresh"):
        run(other)
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before


def test_fresh_discards_results_and_nothing_else():
    run(small())
    Path("out/notes.csv").write_text("mine")
    run(small().replace(seed=1).only(fov=3), fresh=True)
    run(small().replace(seed=1).only(fov=3), "straight")
    assert tables("out") == tables("straight") | {"notes.csv": b"mine"}
    assert len(list(Path("out/runs").glob("*.npz"))) == 12


def test_tables_of_unknown_origin_are_not_overwritten():
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    with pytest.raises(iblgrid.IblgridError, match="unknown design"):
        run(small())
    assert Path("out/summary.csv").read_text() == "mine"


def test_a_run_copied_from_another_seed_is_noticed():
    run(small()), run(small().replace(seed=1), "other")
    stray = next(Path("other/runs").glob("*.npz"))
    stray.replace(Path("out/runs", stray.name))
    with pytest.raises(iblgrid.IblgridError, match="another design or seed"):
        iblgrid.report("out", figures=False)


def test_runs_of_other_source_are_read_but_not_continued_unknowingly(monkeypatch):
    run(small())
    monkeypatch.setattr("iblgrid.jobs.folder.source_hash", lambda _: "edited")
    with pytest.raises(iblgrid.IblgridError, match="--carry-on"):
        run(small().replace(maps=4))
    assert len(iblgrid.report("out", figures=False).runs) == 24
    assert len(run(small().replace(maps=4), carry_on=True).runs) == 32


@pytest.mark.parametrize("kept", ["none", "the start", "both ends"])
def test_a_damaged_run_is_named_and_played_again(kept, caplog):
    run(small())
    expected, path = tables("out"), next(Path("out/runs").glob("*.npz"))
    content = path.read_bytes()
    at = content.index(b"records.npy") + 200
    ends = content[:at] + bytes(9) + content[at + 9 :]
    path.write_bytes({"none": b"", "the start": content[:at], "both ends": ends}[kept])
    assert iblgrid.report("out", figures=False).unfinished
    assert path.name in caplog.text
    run(small())
    assert tables("out") == expected


def test_two_commands_cannot_run_in_one_folder():
    held = Store(Path("out"), Manifest.of(small())).folder.claimed()
    with held, pytest.raises(iblgrid.IblgridError, match="another iblgrid"):
        run(small())


def test_a_later_format_is_refused():
    run(small())
    path = Path("out/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(iblgrid.IblgridError, match="later iblgrid"):
        iblgrid.load("out")


@pytest.mark.parametrize("stop", [signal.SIGINT, slow(signal.SIGKILL)])
def test_a_stopped_study_resumes_to_the_same_bytes(stop, start):
    run(small(episodes=1000).replace(maps=8), "straight")
    command = "run", "specialization", "--maps", 8, "--jobs", 1, "--no-figures", "--out", "out"
    process = start(*command)
    wait_for(lambda: len(list(Path("out/runs").glob("*.npz"))) >= 3)
    os.killpg(process.pid, stop)
    _, errors = process.communicate()
    kept = {path: path.stat().st_mtime_ns for path in Path("out/runs").glob("*.npz")}
    assert process.returncode != 0 and "Traceback" not in errors and len(kept) < 64
    assert "provisional" in start("report", "out", "--no-figures").communicate()[0]
    assert start(*command).wait() == 0
    assert tables("out") == tables("straight")
    assert all(path.stat().st_mtime_ns == time for path, time in kept.items())


@pytest.fixture
def frequent_checkpoints(monkeypatch):
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(simulation, "BATCH_STEPS", 80)


@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        slow("compiled", DQN),
        slow("reference", DQN),
        ("compiled", {"fov": 3, "episodes": 8, "spawn_order": "random", "novice_seat": 1}),
    ],
)
def test_a_checkpoint_goes_on_exactly_in_a_new_process(engine, settings, frequent_checkpoints):
    whole = only_run(engine, **settings)
    straight = advance(Stretch(whole, None, np.inf, keep_team=True))
    played = advance(Stretch(whole, None, np.inf, keep_team=False, until=4))
    Store(Path("out")).save(whole, played)
    script = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
import numpy, pathlib, helpers
from iblgrid.study import simulation, store
simulation.BATCH_STEPS = 80
run = helpers.only_run({engine!r}, **{settings!r})
before = store.Store(pathlib.Path("out")).checkpoint(run)
assert len(before.records) == 4
played = simulation.advance(simulation.Stretch(run, before, numpy.inf, True))
numpy.savez("end", records=played.records, **played.state)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with np.load("end.npz") as resumed:
        assert (resumed["records"] == straight.records).all()
        assert set(resumed) == {"records", *straight.state}
        for name, array in straight.state.items():
            assert np.array_equal(resumed[name], array), name


def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(
    frequent_checkpoints, monkeypatch, caplog
):
    design, save = iblgrid.Design(settings=DQN), Store.save

    def save_then_stop(store, run, played):
        save(store, run, played)
        if len(played.records) == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "save", save_then_stop)
        run(design)
    cut_short = iblgrid.report("out", figures=False)
    assert cut_short.unfinished and cut_short.runs["episodes_played"].item() == 6
    (latest,) = Path("out/runs").glob("*.checkpoint.npz")
    latest.write_bytes(latest.read_bytes()[:-100])
    starts = []
    monkeypatch.setattr(
        runner, "advance", lambda s, watch: starts.append(s.before) or advance(s, watch)
    )
    run(design), run(design, "straight")
    assert latest.name in caplog.text
    assert len(starts[0].records) == 4
    assert tables("out") == tables("straight")
    assert len(list(Path("out/runs").glob("*.npz"))) == 1


def test_a_full_disk_is_named_and_loses_no_finished_run(monkeypatch, refused):
    write, written = iblgrid.jobs.folder.write_archive, []

    def write_five(path, *arguments):
        written.append(path)
        write(path if len(written) <= 5 else Path("/dev/full"), *arguments)

    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    with monkeypatch.context() as patch, pytest.raises(iblgrid.IblgridError, match="No space"):
        patch.setattr("iblgrid.jobs.folder.write_archive", write_five)
        run(small())
    assert len(list(Path("out/runs").glob("*.npz"))) == 5
    run(small()), run(small(), "straight")
    assert tables("out") == tables("straight")


@pytest.mark.parametrize("world", ["targets", "rooms", "exes"])
def test_conditions_measured_together_give_the_same_tables(world, monkeypatch):
    factors = {
        "learning_rate": [0.1, 0.3, 0.5],
        "max_steps" if world != "exes" else "episodes": [10, 12],
    }
    settings = {"world": world, "learner": "q"} | ({} if world == "exes" else {"episodes": 12})
    design = iblgrid.Design(
        name="many",
        factors=factors,
        settings=settings,
        replicates=2,
        **({"maps": 2} if world == "targets" else {}),
    )
    run(design, "together")
    monkeypatch.setattr("iblgrid.study.batches.MOST_BUNDLED", 1)
    run(design, "apart")
    assert tables("together") == tables("apart")


@pytest.mark.slow
@pytest.mark.parametrize("worth_processes", [1, 1000], ids=["processes", "threads"])
def test_tables_measured_by_workers_are_the_same(monkeypatch, worth_processes):
    monkeypatch.setattr("iblgrid.study.batches.MOST_BUNDLED", 1)
    run(small(), "alone", jobs=1)
    monkeypatch.setattr("iblgrid.study.tables.WORTH_PROCESSES", worth_processes)
    run(small(), "helped", jobs=2)
    assert tables("helped") == tables("alone")
