"""Files that are not what they should be, folders that cannot be written, and input past limits."""

import contextlib
import copy
import gzip
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, only_run, run, small, tables
from hypothesis import given, settings, strategies as st

import iblgrid
from iblgrid import IblgridError, Team
from iblgrid.files import read_archive, write_archive
from iblgrid.jobs.folder import reporting
from iblgrid.study.simulation import Stretch, advance

MIXED = {"team": ["ibl", "q", "dqn", "ibl"], "fov": 3, "replay_capacity": 64}


@pytest.fixture(scope="module")
def team_file(tmp_path_factory):
    team, path = Team(**MIXED), tmp_path_factory.mktemp("team") / "team.npz"
    team.train(5)
    team.save(path)
    return read_archive(path)


def forged(arrays, name, field, place, value):
    array = arrays[name].copy()
    values = array[field] if field else array
    values.flat[place % values.size] = np.array(value).astype(values.dtype)
    return arrays | {name: array}


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("seat0.memory.store.options", "instance", 10**6),
        ("seat0.memory.store.options", "held", 1),
        ("seat0.memory.store.instances", "next", 0),
        ("seat0.memory.store.instances", "trace", 10**6),
        ("seat0.memory.store.instances", "latest", 10**6),
        ("seat0.memory.store.trace_count", None, 10**9),
        ("seat0.memory.clock", None, -1),
        ("seat0.trail.length", None, 31),
        ("seat1.situations.met", None, 10**9),
        ("seat1.situations.slots", None, -5),
        ("seat2.replay.ring.after", None, 121),
        ("seat2.replay.ring.action", None, 4),
    ],
)
def test_a_team_with_an_index_out_of_range_is_refused(team_file, name, field, value):
    header, arrays = team_file
    write_archive(Path("team.npz"), header, forged(arrays, name, field, 0, value))
    with pytest.raises(IblgridError, match=r"team\.npz is damaged, at seat"):
        Team.load("team.npz")


@pytest.mark.parametrize("change", [lambda a: a[:-1], lambda a: a.astype(float), None])
def test_a_team_with_a_misshapen_or_missing_array_is_refused(team_file, change):
    header, arrays = team_file[0], dict(team_file[1])
    weights = arrays.pop("seat2.weights")
    arrays |= {"seat2.weights": change(weights)} if change else {}
    write_archive(Path("team.npz"), header, arrays)
    with pytest.raises(IblgridError, match=r"seat2\.weights"):
        Team.load("team.npz")
    write_archive(Path("team.npz"), header | {"team": {}}, arrays)
    with pytest.raises(IblgridError, match="damaged"):
        Team.load("team.npz")


@pytest.fixture(scope="module", params=["targets", "rooms"])
def checkpoint(request):
    whole = only_run(world=request.param, agents=3, team=["ibl", "q", "random"], episodes=400)
    return whole, advance(Stretch(whole, None, 0, keep_team=False, until=100))


def last_episode(checkpoint, state):
    whole, played = checkpoint
    before = type(played)(np.resize(played.records, (399, 3)), state=state)
    assert len(advance(Stretch(whole, before, 0, keep_team=False)).records) == 400


def test_that_checkpoint_is_accepted_as_it_is(checkpoint):
    last_episode(checkpoint, copy.deepcopy(checkpoint[1].state))


@settings(max_examples=150)
@given(data=st.data())
def test_any_whole_number_in_a_checkpoint_is_refused_or_harmless(checkpoint, data):
    """CI also runs this with bounds checks, under which a stray index is an IndexError."""
    _, played = checkpoint
    numbers = [
        (name, field)
        for name, array in played.state.items()
        for field in array.dtype.names or [None]
        if (array[field] if field else array).dtype.kind in "iu"
    ]
    name, field = data.draw(st.sampled_from(numbers))
    place, value = data.draw(st.tuples(st.integers(0, 9), st.sampled_from([-9, 0, 1, 700, 2**30])))
    with contextlib.suppress(IblgridError):
        last_episode(checkpoint, forged(played.state, name, field, place, value))


def test_a_report_waits_until_a_running_study_has_written_its_tables():
    run(small())
    expected = tables("out")
    report = threading.Thread(target=iblgrid.report, args=["out"], kwargs={"figures": False})
    with reporting(Path("out")):
        Path("out/summary.csv").unlink()
        report.start()
        report.join(1)
        assert report.is_alive() and not Path("out/summary.csv").exists()
    report.join()
    assert tables("out") == expected


def command(*arguments, before=(), **options):
    line = [*before, sys.executable, "-m", "iblgrid", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def test_a_figure_that_cannot_be_written_is_named():
    Path("figures/figure-2-conditions.png").mkdir(parents=True)
    with pytest.raises(IblgridError, match=r"cannot write figures.figure-2-conditions\.png"):
        run(small(), figures="figures")


@pytest.mark.slow
def test_read_only_folders():
    # Root may write anywhere, unless it gives that up.
    plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if plain and (not shutil.which("setpriv") or subprocess.call([*plain, "true"])):
        pytest.skip("root cannot give up its right to write")
    shutil.copytree(ROOT / "iblgrid", "site/iblgrid", ignore=shutil.ignore_patterns("__pycache__"))
    run(small())
    expected = tables("out")
    subprocess.run(["chmod", "-R", "a-w", "out", "site"], check=True)
    study = "run", "specialization", "--episodes", 30, "--maps", 3, "--no-figures", "--out"
    for arguments in ((*study, "out"), (*study, "out", "--fresh"), ("report", "out")):
        (line,) = command(*arguments, before=plain).stderr.splitlines()
        assert line.startswith("error: cannot write") and "Permission denied" in line
    assert tables("out") == expected
    installed = os.environ | {"PYTHONPATH": "site", "NUMBA_CACHE_DIR": "site/cache"}
    assert command(*study, "again", before=plain, env=installed).returncode == 0
    assert tables("again") == expected


def table_of(rows, line="p,1,1,a,1\n", header="participant,problem,trial,choice,outcome\n"):
    with gzip.open("trials.csv.gz", "wt", compresslevel=1) as file:
        file.write(header)
        for _ in range(rows // 100_000):
            file.write(line * 100_000)
    return "fit trials.csv.gz"


def written(name, text, verb):
    Path(name).write_text(text)
    return f"{verb} {name}"


CHOICES = "participant,problem,trial,choice,outcome\n"
PAST_LIMITS = {
    "a map's side": lambda: written("m.txt", ("." * 900 + "\n") * 900, "map"),
    "a map's bytes": lambda: written("m.txt", "." * 2_000_000, "map"),
    "a design's bytes": lambda: written("d.toml", "#" * 2_000_000, "run"),
    "conditions": lambda: written(
        "d.toml", f"[factors]\ndecay = {[*range(9000)]}\nnoise = {[*range(9000)]}", "run"
    ),
    "runs": lambda: "run specialization --maps 100000 --replicates 100000",
    "agents": lambda: "run specialization --set agents=257",
    "episodes": lambda: "run specialization --episodes 1000001",
    "steps": lambda: "run specialization --set max_steps=10001",
    "decisions": lambda: "run specialization --episodes 1000000 --set max_steps=1000",
    "view": lambda: "run specialization --set fov=43",
    "replay": lambda: "run four-rooms --set replay_capacity=10000000",
    "options": lambda: written(
        "t.csv", CHOICES + "".join(f"p,1,{n},c{n},1\n" for n in range(101)), "fit"
    ),
    "rows": lambda: table_of(45_000_000),
    "columns": lambda: table_of(100_000, header=CHOICES.strip() + ",x" * 40_000 + "\n"),
    "a table's bytes": lambda: table_of(1_000_000, "9" * 600 + "\n"),
}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(limit):
    def cap():
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    done = command(*PAST_LIMITS[limit]().split(), preexec_fn=cap)
    (line,) = done.stderr.splitlines()
    assert any(words in line for words in ("limit", "at most", "less than", "over")), line
    assert done.returncode == 1 and not Path("results").exists()
