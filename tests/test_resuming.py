"""Pooled fits, and users' models and worlds, give the same bytes after a full disk or damage."""

import itertools
from pathlib import Path

import pytest
from helpers import run, simulated_people, tables
from test_own_models import Bandit, FastIce, FastWinStay, WinStay

import iblgrid
from iblgrid import Design, IblgridError, files
from iblgrid.jobs.workers import here
from iblgrid.study import runner, simulation

pytestmark = pytest.mark.slow


def pooled(model, **fixed):
    people, quiet = simulated_people(5, 1, 8), {"figures": False, "progress": False, "jobs": 1}
    options = {"models": [model], "fixed": fixed | {"lapse": 0.01}, "pool": True}
    return lambda out, **more: iblgrid.fit(people, out, **options, **quiet, **more)


def study(**settings):
    design = Design(settings=settings | {"episodes": 4}, maps=1, replicates=2)
    return lambda out, **more: run(design, out, jobs=1, **more)


WORKS = {
    "a pooled fit": lambda: pooled("habit", habit_rate=0.3),
    "a user's model, pooled": lambda: pooled(WinStay),
    "a plain model and world": lambda: study(world=Bandit, learner=WinStay),
    "a compiled model and world": lambda: study(world=FastIce, learner=FastWinStay, fov=3),
}


@pytest.fixture(params=WORKS)
def work(request, monkeypatch):
    """With a checkpoint after each episode, and an unbroken result in the folder `straight`."""
    monkeypatch.setattr("iblgrid.jobs.runner.processes", lambda _: here())
    monkeypatch.setattr(runner, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(simulation, "BATCH_STEPS", 1)
    (work := WORKS[request.param]())("straight")
    return work


def fill_disk_after(writes, patch):
    count, usual = itertools.count(), files.unfinished

    def unfinished(path):
        if next(count) >= writes:
            usual(path).symlink_to("/dev/full")
        return usual(path)

    for module in ("files", "jobs.folder"):
        patch.setattr(f"iblgrid.{module}.unfinished", unfinished)


def finished():
    paths = (path for path in Path("out/runs").glob("*.npz") if len(path.suffixes) == 1)
    return {(path, path.stat().st_mtime_ns) for path in paths}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_the_disk_may_fill_at_any_write(work, monkeypatch):
    for writes in itertools.count():
        before = finished()
        try:
            with monkeypatch.context() as patch:
                fill_disk_after(writes, patch)
                work("out")
            break
        except IblgridError as error:
            assert "No space left" in str(error) and "unfinished" not in str(error)
        assert before <= finished()
        assert not list(Path().rglob("*.unfinished"))
        assert all(path.is_file() for path in Path().glob("out/*.*"))
    assert writes > 8 and tables("out") == tables("straight")


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_damaged_work_is_named_and_done_again(work, caplog):
    work("out")
    paths = sorted(Path("out/runs").glob("*.npz"))
    for some in (paths[::2], paths[1::2]):
        for path in some:
            cut_short(path)
        work("out")
        assert some and all(f"{path} is damaged" in caplog.text for path in some)
        assert tables("out") == tables("straight")


def test_damaged_tables_are_written_again_and_a_damaged_description_is_named(work):
    work("out")
    for path in (*Path("out").glob("*.csv"), Path("out/.iblgrid-files.json")):
        cut_short(path)
    work("out")
    assert tables("out") == tables("straight")
    (description,) = Path("out").glob("[fm]*.json")
    cut_short(description)
    with pytest.raises(IblgridError, match=f"{description} is damaged"):
        work("out")
    work("out", fresh=True)
    assert tables("out") == tables("straight")


@pytest.mark.parametrize("work", ["a compiled model and world"], indirect=True)
def test_a_users_damaged_checkpoint_gives_way_to_the_one_before(work, monkeypatch, caplog):
    advance, starts = runner.advance, []

    def noting(stretch, watch):
        starts.append(len(stretch.before.records) if stretch.before else 0)
        if starts.count(3) == 1 and starts[-1] == 3:
            raise KeyboardInterrupt
        return advance(stretch, watch)

    monkeypatch.setattr(runner, "advance", noting)
    monkeypatch.setattr("iblgrid.jobs.runner.threads", lambda _: here())
    with pytest.raises(KeyboardInterrupt):
        work("out")
    (latest,) = Path("out/runs").glob("*.checkpoint.npz")
    cut_short(latest)
    work("out")
    # The second 0 is the replay that checks what was stored.
    assert starts == [0, 1, 2, 3, 0, 2, 3, 0, 1, 2, 3] and latest.name in caplog.text
    assert tables("out") == tables("straight")
