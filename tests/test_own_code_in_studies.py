"""Users' models and worlds in a study: on workers, when edited, and when their code is absent."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import run, run_file, seed, tables
from test_cluster import cluster  # noqa: F401

import iblgrid
from iblgrid import Design, IblgridError
from iblgrid.jobs.workers import here

MODELS = '''
from pathlib import Path
from random import choice

import iblgrid
import prices


class Market(iblgrid.World):
    actions = ("keep", "buy")
    columns = ("bought",)
    price: float = 1.0

    def step(self, actions):
        self.bought[0] += actions[0]
        self.pay(0, actions[0] * (prices.WORTH - self.price))

    def metrics(self, episodes):
        return {"price": self.price * episodes["bought"].sum(), "last": episodes["bought"].iloc[-1]}


class Shopper(iblgrid.Model):
    """Buys on a whim."""

    def start(self):
        self.whims = [int(word) for word in Path(WHIMS).read_text().split()]

    def act(self, percept):
        return choice(self.whims)
'''
DESIGN = """
replicates = 2
[settings]
world = "market"
episodes = 20
[factors]
learner = ["shopper", "random"]
price = [1, 2]
"""


@pytest.fixture(autouse=True)
def _files(monkeypatch, _in_a_scratch_folder):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("iblgrid.declared._defined", [])
    Path("lab").mkdir()
    Path("lab/m.py").write_text(MODELS.replace("WHIMS", repr(str(Path("whims").resolve()))))
    Path("lab/prices.py").write_text("WORTH = 3\n")
    Path("whims").write_text("0 1")
    Path("shop.toml").write_text(DESIGN)


@pytest.fixture
def study(monkeypatch):
    """Runs the design with the files as they are now, and without the cost of starting workers."""
    monkeypatch.setattr("iblgrid.jobs.runner.processes", lambda _: here())

    def again(replicates=2, **options):
        run_file("lab/m.py")
        return run(iblgrid.design("shop.toml").replace(replicates=replicates), **options)

    return again


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("lab/m.py", "+= actions", "-= actions", "the code of Market has changed"),
        ("lab/prices.py", "3", "4", "the code of Market has changed"),
        ("whims", "0", "1", "now comes out differently"),
    ],
)
def test_stored_runs_are_not_mixed_with_those_of_edited_code(study, file, old, new, cause):
    study(), study(3)
    before = tables("out")
    edit(file, old, new)
    for replicates in (3, 4):
        with pytest.raises(IblgridError, match=cause):
            study(replicates)
    assert tables("out") == before
    study(3, fresh=True)
    assert tables("out") != before


LATE = """
class Late(iblgrid.Model):
    def act(self, percept):
        self.steps = getattr(self, "steps", 0) + 1
        return int(Path("late").read_text()[0]) if self.steps == 20 * 31 else 0
"""


def test_a_changed_file_is_noticed_though_it_matters_only_at_the_last_step(monkeypatch):
    monkeypatch.setattr("iblgrid.jobs.runner.processes", lambda _: here())
    edit("lab/m.py", "class Shopper", f"{LATE}\nclass Shopper")
    run_file("lab/m.py")
    design = Design(
        settings={"world": "market", "learner": "late", "episodes": 20, "max_steps": 31}
    )
    for same in ("1", "1", "1 with a remark"):
        Path("late").write_text(same)
        assert run(design).episodes["bought"].tolist() == [0] * 19 + [1]
    Path("late").write_text("0")
    with pytest.raises(IblgridError, match="now comes out differently"):
        run(design)
    assert run(design, carry_on=True).episodes["bought"].sum() == 1


SCHEDULE = """
import functools, iblgrid, numpy as np

@functools.cache
def schedule():
    return np.loadtxt("schedule.txt")

@iblgrid.compiled
class Scheduled(iblgrid.World):
    actions = ("only",)

    def start(self):
        self.pays, self.now = schedule(), 0

    def reset(self, episode):
        self.now = episode

    def step(self, actions):
        self.pay(0, self.pays[self.now])
"""


@pytest.mark.slow
def test_the_end_of_a_file_that_a_compiled_world_has_cached_counts():
    Path("scheduled.py").write_text(SCHEDULE)
    settings = {"world": "scheduled", "learner": "random", "episodes": 200}
    for _ in ("played", "resumed"):
        Path("schedule.txt").write_text("1\n" * 200)
        run_file("scheduled.py")
        assert run(Design(settings=settings, replicates=100)).runs["reward"].eq(1).all()
    Path("schedule.txt").write_text("1\n" * 199 + "2\n")
    run_file("scheduled.py")
    with pytest.raises(IblgridError, match="now comes out differently"):
        run(Design(settings=settings, replicates=100))


def test_a_stored_run_that_now_fails_is_refused_with_the_cause(study):
    study()
    Path("whims").unlink()
    with pytest.raises(IblgridError, match=r"now fails \(FileNotFoundError.*m\.py, line"):
        study()


def test_every_file_of_models_is_loaded(cli, refused, monkeypatch):
    monkeypatch.setattr("iblgrid.jobs.runner.processes", lambda _: here())
    model = "import iblgrid\nclass {}(iblgrid.Model):\n def probabilities(self, _): return {}"
    for file, name, odds in (("a.py", "Even", 0.5), ("lab/a.py", "Odd", 0.25), ("c.py", "Even", 1)):
        Path(file).write_text(model.format(name, (odds, 1 - odds)))
    files = "--models", "a.py", "--models", "lab/a.py", "--no-figures", "--jobs", 1
    Path("pair.toml").write_text('[settings]\nworld = "exes"\nteam = ["even", "odd"]')
    assert cli("run", "pair.toml", *files).exit_code == 0
    Path("trials.csv").write_text("participant,choice,outcome\n1,a,1\n1,b,0\n1,b,1\n")
    assert cli("fit", "trials.csv", "--model", "q", *files).exit_code == 0
    assert {"even", "odd"} < set(iblgrid.Fits("results/fit").comparison["model"])
    assert "a class in a.py" in refused("run", "pair.toml", *files, "--models", "c.py")
    Path("constants.py").touch(), Path("lab/constants.py").touch()
    edit("lab/a.py", "import iblgrid", "import constants, iblgrid")
    assert "both called constants" in refused("run", "pair.toml", *files)


def test_a_new_docstring_changes_no_result(study):
    study()
    edit("lab/m.py", "a whim.", "a whim!")
    study(out="again")
    assert tables("again") == tables("out")


def test_runs_are_tried_again_after_a_library_is_upgraded(monkeypatch):
    design = Design(settings={"episodes": 5}, maps=1)
    run(design)
    edit("out/manifest.json", '"numpy": "', '"numpy": "0')
    run(design)
    edit("out/manifest.json", '"numpy": "', '"numpy": "0')
    monkeypatch.setattr("iblgrid.study.condition.seed_from", lambda *_: seed())  # other draws
    with pytest.raises(IblgridError, match="now comes out differently"):
        run(design)
    assert len(run(design, carry_on=True).runs) == 1


def test_a_worker_with_other_source_is_refused():
    from iblgrid.jobs.parcels import unpack
    from iblgrid.source import EVERYTHING, FITTING, KERNELS, PACKAGE, SIMULATION

    def covers(patterns, file):
        return any(PACKAGE / file in PACKAGE.glob(pattern) for pattern in patterns)

    assert covers(EVERYTHING, "fitting/search.py") and covers(FITTING, "fitting/search.py")
    assert covers(SIMULATION, "study/simulation.py") and not covers(KERNELS, "study/simulation.py")
    with pytest.raises(IblgridError, match="another version"):
        unpack("another", b"")


def test_tables_keep_their_columns_without_the_code(study, cli, refused, monkeypatch):
    runs = study().runs
    assert list(runs["price_measured"]) == list(runs["price"] * runs["bought"] * 20)
    expected = tables("out")
    monkeypatch.setattr("iblgrid.declared._defined", [])
    assert iblgrid.load("out").runs.equals(runs)
    assert "last" in cli("report", "out").stdout and tables("out") == expected
    Path("out/episodes.csv").unlink(), Path("out/summary.csv").unlink()
    assert iblgrid.report("out", figures=False) and tables("out") == expected
    assert "--models" in refused("replay", "out", "--episode", 3)
    assert (
        cli("replay", "out", "--episode", 3, "--out", "a.png", "--models", "lab/m.py").exit_code
        == 0
    )


def test_a_fault_in_a_worlds_metrics_is_named_and_the_runs_are_kept(study):
    edit("lab/m.py", "iloc[-1]", "iloc[99]")
    with pytest.raises(IblgridError, match=r"IndexError.*m\.py, line 19"):
        study()
    edit("lab/m.py", "iloc[99]", "iloc[-1]")
    run_file("lab/m.py")
    assert len(iblgrid.report("out", figures=False).runs) == 8


def command(*arguments):
    line = [sys.executable, "-m", "iblgrid", "run", "shop.toml", "--models", "lab/m.py", *arguments]
    return subprocess.run([*line, "--no-figures"], capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_they_reach_local_workers_and_a_cluster_that_lacks_their_files(study, cluster):  # noqa: F811
    study()
    for folder, options in {"local": ("--jobs", "2"), "far": ("--scheduler", cluster[0])}.items():
        for _ in ("played", "checked"):
            done = command("--out", folder, *options)
            assert done.returncode == 0, done.stderr
        assert tables(folder) == tables("out")
    edit("lab/m.py", "choice(self.whims)", "1 // 0")
    assert "m.py, line 29" in command("--scheduler", cluster[0]).stderr


@pytest.mark.slow
def test_draws_that_a_dask_worker_takes_for_itself_change_no_run(study, cluster):  # noqa: F811
    from distributed import Client

    def keep_drawing(dask_worker):
        """As it does to space out its attempts to reconnect, but all the time."""
        import random

        from tornado.ioloop import PeriodicCallback

        dask_worker.periodic_callbacks["drawing"] = PeriodicCallback(random.random, 1)
        dask_worker.periodic_callbacks["drawing"].start()

    edit("shop.toml", "episodes = 20", "episodes = 200")
    study()
    with Client(cluster[0]) as client:
        client.wait_for_workers(2)
        client.run(keep_drawing)
    study(out="far", scheduler=cluster[0])
    assert tables("far") == tables("out")


def test_a_compiled_model_sees_a_value_that_a_notebook_has_changed():
    names = {"__name__": "__main__", "iblgrid": iblgrid}
    cell = "@iblgrid.compiled\nclass Fixed(iblgrid.Model):\n def act(self, percept): return MOVE"
    exec(cell, names)
    run_file("lab/m.py")
    for names["MOVE"] in (0, 1):
        bought = iblgrid.Team(world="market", learner=names["Fixed"]).train(2)["bought"]
        assert list(bought) == [names["MOVE"]] * 2


def test_compiled_code_calls_a_helper_through_its_module_and_follows_an_edit():
    Path("study.py").write_text(
        """
import iblgrid, rules

@iblgrid.compiled
class Ruled(iblgrid.World):
    actions = ("a", "b")
    max_steps: int = 1

    def reset(self, episode):
        pass

    def step(self, actions):
        self.pay(0, rules.prize() * rules.RATE)

print(iblgrid.Team(world=Ruled, learner="random").train(1)["reward"][0])
"""
    )
    for prize in (2, 30):
        Path("rules.py").write_text(f"RATE = 0.5\n\ndef prize():\n    return {prize}\n")
        assert float(subprocess.check_output([sys.executable, "study.py"])) == prize / 2
