"""What a comparison of models counts, who takes part in it, and which fit each figure is from."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers import MAZES, simulated_people, walks
from scipy.stats import binom

import iblgrid
from iblgrid import IblgridError
from iblgrid.fitting import comparison
from iblgrid.fitting.contest import contestants
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import DEFAULT_MODELS, candidate
from iblgrid.fitting.orders import Order, counted
from iblgrid.fitting.people import read_people

QUIET = {"figures": False, "jobs": 1, "progress": False}


def protected(first, second, models=("q", "habit")):
    """When so many people clearly follow each of two models, and nobody chooses at random."""
    rows = [
        {"participant": person, "model": model, "log_likelihood": score, "parameters": {}}
        | {"decisions": 100, "converged": True, "at_bound": ""}
        for person, lead in enumerate([20] * first + [-20] * second)
        for model, score in (("chance", -200), ("q", lead - 50), ("habit", -50))
    ]
    rivals = [model.name for model in contestants(models, {}, {}, [], 64) if not model.yardstick]
    table = comparison.comparison(comparison.fits_table(rows, ["participant", "model"]), rivals)
    return table.set_index("model")["protected_exceedance"]


def test_chance_is_a_rival_only_if_it_is_named():
    assert "chance" not in DEFAULT_MODELS
    unnamed, named = protected(13, 7), protected(13, 7, ["q", "habit", "chance"])
    assert unnamed["q"] == pytest.approx(0.66, abs=0.005) and math.isnan(unnamed["chance"])
    assert named["q"] == pytest.approx(0.90, abs=0.005) and named.sum() == pytest.approx(1)


def test_one_of_two_equally_common_models_is_rarely_declared_the_commoner():
    declared = [protected(first, 20 - first).max() > 0.95 for first in range(21)]
    assert binom.pmf(range(21), 20, 0.5) @ declared == pytest.approx(0.012, abs=0.0005)


def test_a_model_that_is_alone_has_no_exceedance(cli):
    fits = iblgrid.fit(simulated_people(), models="habit", **QUIET)
    assert list(fits.comparison["model"]) == ["chance", "habit"]
    assert fits.comparison.loc[:, "frequency":].isna().all(axis=None)
    assert "exceedance" not in cli("report", fits.folder, "--no-figures").stdout
    assert len(fits.figure("comparison").axes) == 6
    named = iblgrid.fit(simulated_people(), models=["habit", "chance"], **QUIET)
    assert named.comparison["frequency"].sum() == pytest.approx(1)


def partly_forced(**free):
    """By participant, the trials out of 270 on which both options are on offer."""
    rng = np.random.default_rng(0)
    rows = [
        (name, choice, rng.integers(2), "a b" if trial in trials else choice)
        for name, trials in free.items()
        for trial, choice in enumerate(rng.choice(["a", "b"], 270))
    ]
    return pd.DataFrame(rows, columns=["participant", "choice", "outcome", "offered"])


def test_only_free_choices_count():
    table = partly_forced(spread=range(0, 270, 9), early=range(30), late=range(240, 270))
    fits = iblgrid.fit(table, models="habit", **QUIET)
    own = fits.fits.query("model == 'habit'").set_index("participant")
    assert (own["decisions"] == 30).all() and (own["forced"] == 240).all()
    np.testing.assert_allclose(own["bic"], 3 * math.log(30) - 2 * own["log_likelihood"])
    # The others have no free choice to predict, or none to fit to.
    assert own["held_out_decisions"].dropna().to_dict() == {"spread": 10}
    assert list(own["held_out_log_likelihood"].dropna().index) == ["spread"]
    chance = fits.comparison.iloc[0]
    assert chance["log_likelihood"] / chance["decisions"] == pytest.approx(math.log(0.5))
    assert fits.comparison["best_by_held_out"].sum() == 1


def test_a_stand_in_counts_its_own_free_moves():
    table = walks(("b", "down right right down"), ("b", "down right down right"))
    person, chance = read_people(table, {}, MAZES, 40).persons[0], candidate("chance")
    stand_in = Order(person, chance, 0, (chance, {})).subject()
    chances = Likelihood(chance, stand_in).probabilities({})
    assert counted(person)["decisions"] == 6
    assert 6 != counted(stand_in)["decisions"] == (chances < 1).sum() < len(chances)


def test_a_person_without_a_free_choice_is_refused():
    with pytest.raises(IblgridError, match="participant yoked never had more than one option"):
        iblgrid.fit(partly_forced(free=range(270), yoked=()), models="habit", **QUIET)


def test_a_pooled_summary_says_which_fit_each_figure_is_from(cli):
    held = {"fixed": {"habit_rate": 0.5, "habit_weight": 0.1}}
    table = simulated_people(people=5, problems=2)
    fits = iblgrid.fit(table, models=["habit", "chance"], pool=True, **held, **QUIET)
    separate = fits.table("separate_fits")
    on_a_bound = (separate["at_bound"] == "lapse").sum()
    totals = fits.comparison.set_index("model").loc["habit"]
    assert totals["separate_on_a_bound"] == on_a_bound > totals["on_a_bound"]
    assert fits.fits["separate_at_bound"].equals(separate["at_bound"])
    for own in (fits.fits, fits.comparison):
        order = ["likelihoods_from", "bic", "estimates_from", "evidence"]
        assert [name for name in own if name in order] == order
    assert set(fits.table("parameters")["estimates_from"]) == {"pooled fit"}

    shown = cli("report", fits.folder, "--no-figures").stdout.partition("From the separate fits")[2]
    above, below = shown.split("From the pooled fit")
    assert "bic" in above and above.split()[-1] == str(on_a_bound)
    assert "evidence" in below and "bic" not in below
    titles = [axes.get_title("left") for axes in fits.figure("comparison").axes[:4]]
    assert titles == ["Pooled fit", "Separate fits", "Separate fits", "Pooled fit"]
    assert "pooled estimates" in fits.figure("learning").get_supxlabel()


def test_equal_bounds_are_refused_with_advice_that_works(cli, refused):
    simulated_people(people=1).to_csv("trials.csv", index=False)
    command = "fit", "trials.csv", "--model", "habit", "--no-figures", "--jobs", 1
    message = refused(*command, "--bounds", "habit.habit_rate=0.5:0.5")
    assert "fixed={'habit.habit_rate': 0.5}" in message
    assert cli(*command, "--fix", message.partition("--fix ")[2].split()[0]).exit_code == 0


class Biased(iblgrid.Model):
    bias: float = iblgrid.parameter(0.5, 0, 1)

    def start(self):
        self.chances = np.array([self.first_chance(), 1 - self.first_chance()])

    def first_chance(self):
        return getattr(self, "bias", 0.5)

    def probabilities(self, percept):
        return self.chances


class Dumping(Biased):
    def first_chance(self):
        return self.model_dump().get("bias", 0.5)


class Broken(Biased):
    def first_chance(self):
        return 1 / 0


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Biased, "bias is set when a problem starts"),
        (Dumping, "bias is set when a problem starts"),
        (Broken, "ZeroDivisionError.*test_comparing.py, line"),
    ],
)
def test_what_start_reads_is_known_however_it_is_read(model, cause):
    table = simulated_people(people=1).assign(condition=lambda rows: rows["trial"] % 2)
    person = read_people(table, {}, conditions=True).persons[0]
    with pytest.raises(IblgridError, match=cause):
        candidate(model, differ=["bias"]).free(person)


@iblgrid.compiled
class Switching(iblgrid.Model):
    switch: float = iblgrid.parameter(0, 0, 1)
    bias: float = iblgrid.parameter(0.5, 0, 1)

    def start(self):
        self.first = self.bias if self.switch > 0.5 else 0.5

    def probabilities(self, percept):
        return np.array([self.first, 1 - self.first])

    def action_values(self, percept):
        return np.zeros(3)


class TooManyValues(Biased):
    def action_values(self, percept):
        return np.zeros(3)


def test_a_parameter_that_start_reads_only_sometimes_is_not_ignored():
    person = read_people(simulated_people(people=1), {}).persons[0]
    with pytest.raises(IblgridError, match="reads bias in start only at some values"):
        Likelihood(candidate(Switching), person).probabilities({"switch": 1, "bias": 0.9})


@pytest.mark.parametrize("model", [TooManyValues, pytest.param(Switching, marks=pytest.mark.slow)])
def test_values_that_do_not_fit_the_actions_are_refused(model):
    person = read_people(simulated_people(people=1), {}).persons[0]
    with pytest.raises(IblgridError, match=r"a number for each action.*test_comparing.py, line"):
        Likelihood(candidate(model), person).values({"switch": 0, "bias": 0.9, "lapse": 0})
