"""Defaults and objects that must not show something other than what was asked for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import only_run, run, run_file, simulated_people

import iblgrid
from iblgrid import Design, IblgridError, Team

QUIET = {"figures": False, "jobs": 1, "progress": False}


def test_a_fit_that_was_replaced_says_so():
    def fit(rate):
        fixed = {"learning_rate": rate, "initial_value": 0, "lapse": 0.1}
        return iblgrid.fit(simulated_people(1, 1), models="q", fixed=fixed, **QUIET)

    first, same = fit(0.2), fit(0.2)
    assert first.fits.equals(same.fits)
    assert 0.8 in fit(0.8).fits["learning_rate"].tolist()
    for look in (lambda: first.fits, lambda: first.table("curves"), lambda: first.figure(1)):
        with pytest.raises(IblgridError, match="replaced by later ones in results/fit"):
            look()


def test_a_study_that_was_replaced_says_so_and_keeps_what_it_had_read():
    design = Design(settings={"episodes": 5}, maps=1)
    first, loaded = run(design, save_teams=True), iblgrid.load("out")
    runs = first.runs.copy()
    iblgrid.report("out", figures=False), run(design)
    assert len(loaded.curves)
    second = run(design.replace(seed=1), fresh=True, save_teams=True)
    assert first.runs.equals(runs) and not second.runs.equals(runs)
    for look in (lambda: first.episodes, first.team, lambda: loaded.replay("a.png")):
        with pytest.raises(IblgridError, match="replaced by later ones"):
            look()


def maps_played(**design):
    return [(list(c.maps), c.own_map) for c in Design(**design).conditions()]


def test_loaded_agents_play_their_own_map_unless_another_is_named():
    team = Team(map=2)
    team.train(20), team.save("two.npz"), Team(map=3).save("three.npz")
    at_home = Team(map=2, load="two.npz").train(5)
    pd.testing.assert_frame_equal(Team(load="two.npz").train(5), at_home)
    assert set(Team(**{"seat1.load": "two.npz"}).train(1)["map"]) == {2}
    assert set(Team(map=0, load="two.npz").train(1)["map"]) == {0}
    assert maps_played(settings={"load": "two.npz"}, maps=2) == [([0, 1], None)]
    assert maps_played(factors={"load": ["two.npz", "three.npz"]}) == [([2], None), ([3], None)]
    assert run(Design(settings={"load": "two.npz", "episodes": 2})).runs["map"].tolist() == [2]


def test_a_map_of_ones_own_comes_with_its_team():
    Path("mine.txt").write_text(text := "0..A\n1..B\n")
    Team(map="mine.txt").save("team.npz"), Path("mine.txt").unlink()
    results = run(Design(settings={"load": "team.npz", "episodes": 2}))
    (condition,) = iblgrid.load(results.folder).manifest.conditions
    assert [str(own) for own in condition.world.own_maps] == [text]


def test_teams_of_different_maps_need_a_named_map():
    Team(map=2).save("two.npz"), Team(map=3).save("three.npz")
    guest = {"seat1.load": "three.npz"}
    for mix in (
        lambda: Team(load="two.npz", **guest),
        lambda: Team.load("two.npz", **guest),
        lambda: iblgrid.cross_play(["two.npz", "three.npz"], 1),
    ):
        with pytest.raises(IblgridError, match="were trained on different maps"):
            mix()
    assert set(Team.load("two.npz", 3, **guest).train(1)["map"]) == {3}
    assert len(iblgrid.cross_play(["two.npz", "three.npz"], 1, map=5).table) == 4


class Machines(iblgrid.World):
    actions = ("poor", "middling", "rich")
    scale: float = 1

    def step(self, actions):
        self.pay(0, self.scale * (2 + actions[0]))


class Lonely(iblgrid.RepeatedGame):
    agents: int = 12

    def payoff(self, player, actions):
        return 9.0 if np.sum(actions == actions[player]) == 1 else 1.0


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"world": "prisoners-dilemma"}, 5.5),
        ({"world": "exes", "high": 10}, 11),
        ({"world": "el-farol"}, 1.2),
        ({"world": "game", "payoffs": [[-1, -3], [-2, -11]]}, 0),
        ({"world": Machines, "scale": 100}, 420),
        ({"world": Machines, "episodes": 1}, 4.2),
        ({"world": Lonely}, 9.8),
        ({"world": "exes", "default_utility": 0.4}, 0.4),
        ({"world": "targets"}, 0.4),
        ({"world": "rooms"}, 0.4),
    ],
)
def test_the_default_utility_follows_the_payoffs_off_a_grid(settings, expected):
    seats = only_run(**settings).condition.seats
    assert [seat.default_utility for seat in seats] == pytest.approx([expected] * len(seats))


@pytest.mark.parametrize("world", ["prisoners-dilemma", "exes", "el-farol"])
def test_by_default_every_player_tries_each_choice(world):
    episodes = run(Design(settings={"world": world, "episodes": 10}, replicates=20)).episodes
    assert episodes.groupby(["replicate", "agent"])["choice"].nunique().eq(2).all()


@pytest.mark.parametrize("own", [False, True])
def test_a_team_is_saved_with_the_map_on_which_it_trained_most(own):
    Path("mine.txt").write_text(str(iblgrid.Targets().layout(5)))
    away, team = "mine.txt" if own else 5, Team(map=2)
    for episodes, where, home in ((5, None, 2), (4, away, 2), (4, away, away)):
        team.train(episodes, where), team.save("team.npz")
        loaded, named = (Team.load("team.npz", place).train(3) for place in (None, home))
        assert loaded.equals(named)
    assert not loaded.equals(Team.load("team.npz", 2).train(3))


READER = """
from functools import cache
from pathlib import Path

import iblgrid


@cache
def setting(name):
    return float(Path(name).read_text())


class Reader(iblgrid.Model):
    lean: float = iblgrid.parameter(0.5, 0.05, 0.95)

    def probabilities(self, percept):
        return self.lean * setting("scale"), 1 - self.lean * setting("scale")

    def action_values(self, percept):
        return setting("value"), 0
"""


@pytest.mark.parametrize("edited", ["scale", "value"])
def test_a_fit_follows_the_files_that_a_model_reads(edited):
    Path("mine.py").write_text(READER), Path("scale").write_text("1"), Path("value").write_text("1")
    trials = pd.DataFrame({"participant": 1, "choice": list("abbb" * 3), "outcome": 1})
    options = {"models": run_file("mine.py")["Reader"], "fixed": {"lapse": 0}} | QUIET
    iblgrid.fit(trials, "out", **options)
    Path(edited).write_text("0.5")
    with pytest.raises(IblgridError, match="do not repeat"):
        iblgrid.fit(trials, "out", **options)
    fits = iblgrid.fit(trials, "again", **options)
    assert fits.fits["lean"].max() == pytest.approx(0.5 if edited == "scale" else 0.25, abs=0.01)
    assert fits.decisions["value_a"].max() == (0.5 if edited == "value" else 1)


def test_a_whole_number_with_bounds_is_not_left_unfitted_in_silence():
    class Counting(iblgrid.Model):
        span: int = iblgrid.parameter(1, 1, 9)

        def probabilities(self, percept):
            return 1 / self.span, 1 - 1 / self.span

    with pytest.raises(IblgridError, match="--fix span=N"):
        iblgrid.fit(simulated_people(1, 1), models=Counting, **QUIET)
    assert len(iblgrid.fit(simulated_people(1, 1), models=Counting(span=2), **QUIET).fits) == 2


def test_a_trained_agent_needs_the_recall_that_it_was_trained_with():
    game = {"world": "prisoners-dilemma"}
    iblgrid.Team(learner="q", recall="last-round", **game).save("team.npz")
    with pytest.raises(IblgridError, match="has recall last-round, not nothing"):
        iblgrid.Team(load="team.npz", **game)
    assert len(iblgrid.Team(load="team.npz", recall="last-round", **game).train(1)) == 2
