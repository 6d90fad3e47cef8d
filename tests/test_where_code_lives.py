"""Where a user's model and world are defined makes no difference, and nor does where they run."""

import os
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from helpers import run_file, simulated_people
from test_cluster import cluster  # noqa: F401

import iblgrid

slow = pytest.mark.slow

CODE = """
from typing import TYPE_CHECKING

import iblgrid
lazy import numpy as np

if TYPE_CHECKING:
    from iblgrid import Percept

PAY, STUBBORN = 1.0, 0.0
RNG = np.random.default_rng()


def worth(stock: float) -> float:
    return PAY * stock


class Pasture(iblgrid.World):
    actions = ("wait", "harvest")
    agents: int = 2
    max_steps: int = 4

    def reset(self, episode):
        self.stock = self.full


@MARK
class Commons(Pasture):
    def start(self):
        self.stock = self.full = 5 + RNG.random() + np.random.random()

    def reset(self, episode):
        super().reset(episode)
        self.stock += self.rng.random()

    def step(self, actions):
        for agent in range(self.agents):
            if actions[agent] == 1:
                self.pay(agent, worth(self.stock))
                self.stock -= 1


@MARK
class Sticky(iblgrid.Model):
    stay: float = iblgrid.parameter(0.6, 0.05, 0.85)

    def start(self):
        self.last = 0

    def probabilities(self, percept: Percept) -> np.ndarray:
        chances = np.full(self.actions, 1 - self.stay - STUBBORN)
        chances[self.last] = self.stay + STUBBORN
        return chances

    def learn(self, percept):
        self.last = percept.action
"""
CHANGES = "PAY, STUBBORN = 5.0, 0.1\n"
PROGRAM = """
settings = {"world": Commons, "team": [Sticky, "ibl"], "episodes": 6}
iblgrid.Team(**settings).train(6).to_csv("team.csv", index=False)
for name, place in PLACES.items():
    place |= {"figures": False, "progress": False}
    for _ in range(2 if name == "two" else 1):  # the second resumes
        iblgrid.run(iblgrid.Design(settings=settings, replicates=3), f"run-{name}", **place)
    iblgrid.fit("trials.csv", f"fit-{name}", models=[Sticky], **place)
"""
DESIGN = 'replicates = 3\n[settings]\nworld = "commons"\nteam = ["sticky", "ibl"]\nepisodes = 6\n'


def python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def in_a_script(code, program, places):
    Path("script.py").write_text(code + CHANGES + program)
    python("script.py")


def in_a_module(code, program, places):
    Path("lab").mkdir()
    Path("lab/mine.py").write_text(code)
    imports = "import sys; sys.path.append('lab')\nimport iblgrid, mine\nfrom mine import *\n"
    Path("script.py").write_text(imports + "mine.PAY, mine.STUBBORN = 5.0, 0.1\n" + program)
    python("script.py")


def in_an_installed_package(code, program, places):
    Path("site-packages/lab").mkdir(parents=True)
    Path("site-packages/lab/mine.py").write_text(code)
    imports = "import sys; sys.path.append('site-packages')\nimport iblgrid\nfrom lab import mine\n"
    changes = "Commons, Sticky, mine.PAY, mine.STUBBORN = mine.Commons, mine.Sticky, 5.0, 0.1\n"
    Path("script.py").write_text(imports + changes + program)
    python("script.py")


def in_a_notebook(code, program, places):
    cells = list(map(nbformat.v4.new_code_cell, (code, CHANGES, program)))
    nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=os.curdir)


def with_the_option(code, program, places):
    Path("mine.py").write_text(code + CHANGES), Path("study.toml").write_text(DESIGN)
    for name, place in places.items():
        options = [text for key, value in place.items() for text in (f"--{key}", str(value))]
        options += ["--models", "mine.py", "--no-figures"]
        python("-m", "iblgrid", "run", "study.toml", "--out", f"run-{name}", *options)
        fit = "fit", "trials.csv", "--model", "sticky", "--out", f"fit-{name}"
        python("-m", "iblgrid", *fit, *options)


def compare(home, mark, places, monkeypatch):
    """With plain classes, played and fitted in this very process."""
    monkeypatch.setattr("iblgrid.declared._defined", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    simulated_people(2, 1, 20).to_csv("trials.csv", index=False)
    Path("expected.py").write_text(CODE.replace("@MARK", "") + CHANGES)
    names = run_file("expected.py")
    team = iblgrid.Team(world=names["Commons"], team=[names["Sticky"], "ibl"], episodes=6).train(6)
    options = {"models": [names["Sticky"]], "jobs": 1, "figures": False, "progress": False}
    fits = iblgrid.fit("trials.csv", "expected", **options).fits
    assert team["reward"].max() > 25  # which takes the changed payoff

    home(CODE.replace("@MARK", mark), PROGRAM.replace("PLACES", repr(places)), places)
    if home is not with_the_option:
        pd.testing.assert_frame_equal(pd.read_csv("team.csv"), team, check_dtype=False)
    studies = [iblgrid.load(f"run-{name}").episodes for name in places]
    for name, episodes in zip(places, studies, strict=True):
        pd.testing.assert_frame_equal(episodes.query("replicate == 0"), team, check_dtype=False)
        pd.testing.assert_frame_equal(episodes, studies[0])
        assert episodes.groupby("replicate")["reward"].max().is_unique
        pd.testing.assert_frame_equal(iblgrid.Fits(f"fit-{name}").fits, fits, rtol=1e-4)


@pytest.mark.parametrize("home", [in_a_script, in_a_module])
def test_plain_code_on_two_workers(home, monkeypatch):
    compare(home, "", {"two": {"jobs": 2}}, monkeypatch)


@slow
@pytest.mark.parametrize("mark", ["", "@iblgrid.compiled"], ids=["plain", "compiled"])
@pytest.mark.parametrize(
    "home", [in_a_script, in_a_module, in_an_installed_package, in_a_notebook, with_the_option]
)
def test_any_code_anywhere(home, mark, cluster, monkeypatch):  # noqa: F811
    places = {"one": {"jobs": 1}, "two": {"jobs": 2}, "far": {"scheduler": cluster[0]}}
    compare(home, mark, places, monkeypatch)


@slow
def test_compiled_code_runs_after_its_file_is_renamed():
    code = CODE.replace("@MARK", "@iblgrid.compiled").replace("def worth", "@njit\ndef worth")
    file = Path("first.py")
    file.write_text("from numba import njit\n" + code)
    for name in ("first", "second"):
        file = file.rename(f"{name}.py")
        team = f"iblgrid.Team(world={name}.Commons, learner='random')"
        python("-c", f"import iblgrid, {name}; {team}.train(2).to_csv('{name}.csv')")
    assert Path("first.csv").read_text() == Path("second.csv").read_text()


SWEEP = """
import sys

import iblgrid
from numba import njit

@iblgrid.compiled
class Wage(iblgrid.World):
    actions = ("work",)

    def step(self, actions):
        self.pay(0, wage())

@njit
def wage():
    return PAY

for PAY in map(float, sys.argv[1:]):
    paid = iblgrid.Team(world=Wage, learner="random", max_steps=1).train(1)["reward"].item()
open("paid", "w").write(str(paid))
"""


@slow
def test_a_stale_numba_function_of_the_users_does_not_reach_the_next_process():
    Path("sweep.py").write_text(SWEEP)
    python("sweep.py", "11", "12"), python("sweep.py", "12")
    assert Path("paid").read_text() == "12.0"


@slow
def test_a_module_that_is_imported_by_its_name_keeps_what_a_script_has_set():
    Path("prices.py").write_text("PAY = 1.0")
    world = SWEEP.partition("@njit")[0].replace("@iblgrid.compiled", "")
    Path("script.py").write_text(
        world.replace("wage()", "__import__('prices').PAY")
        + "import prices; prices.PAY = 5.0\n"
        + "settings = {'world': Wage, 'learner': 'random', 'max_steps': 1, 'episodes': 1}\n"
        + "iblgrid.run(iblgrid.Design(settings=settings), 'out', figures=False)"
    )
    python("script.py")
    assert set(iblgrid.load("out").episodes["reward"]) == {5}


def test_a_fit_seeds_the_generators_that_a_model_shares():
    simulated_people(2, 1, 20).to_csv("trials.csv", index=False)
    doubt = "self.last = int(RNG.random() + np.random.random() > 1)"
    code = CODE.replace("@MARK", "").replace("self.last = percept.action", doubt)
    Path("mine.py").write_text(code)
    options = {"fixed": {"stay": 0.8, "lapse": 0.01}, "figures": False, "progress": False}
    first, second = (
        iblgrid.fit("trials.csv", out, models=[run_file("mine.py")["Sticky"]], jobs=1, **options)
        for out in "ab"
    )
    pd.testing.assert_frame_equal(first.decisions, second.decisions)
    assert first.decisions["probability"].nunique() > 2
