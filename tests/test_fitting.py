"""The `fit` call and command, from a table to the tables and figures."""

import importlib
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, simulated_people, tables

import iblgrid
from iblgrid.fitting import pooling

TABLE = simulated_people(people=2, problems=3, trials=8)
Q = {"learning_rate": 0.5, "temperature": 2, "initial_value": 0, "lapse": 0}


def fit(table, out="out", **more):
    return iblgrid.fit(table, out, **{"models": "habit", "figures": False, "jobs": 1} | more)


def choices(**by_person):
    rows = [(name, *trial) for name, own in by_person.items() for trial in zip(*own, strict=True)]
    return pd.DataFrame(rows, columns=["participant", "choice", "outcome"])


def test_the_fit_command_end_to_end(cli, refused):
    simulated_people().rename(columns={"participant": "Who"}).to_csv("trials.csv", index=False)
    line = "fit trials.csv --column participant=who --model ibl --model habit --recover 3"
    command = line.split()
    assert "log likelihood" in " ".join(cli(*command).stdout.split())
    fits = iblgrid.Fits("results/fit")
    totals = fits.comparison.set_index("model")
    assert totals["log_likelihood"]["chance"] == pytest.approx(300 * math.log(0.5))
    assert totals["log_likelihood"]["ibl"] > totals["log_likelihood"]["chance"] + 20
    assert totals["bic"]["habit"] == pytest.approx(
        9 * math.log(100) - 2 * totals["log_likelihood"]["habit"]
    )
    assert totals["aic"]["ibl"] == pytest.approx(24 - 2 * totals["log_likelihood"]["ibl"])
    assert totals["protected_exceedance"].sum() == pytest.approx(1)
    logs = np.log(fits.decisions["probability"]).groupby(fits.decisions["model"]).sum()
    assert dict(logs) == pytest.approx(dict(totals["log_likelihood"]))
    lead = fits.table("contrasts").query("baseline == 'habit' and score == 'bic'").iloc[0]
    assert (lead["effect"], lead["n"]) == (
        pytest.approx((totals["bic"]["habit"] - totals["bic"]["ibl"]) / 3),
        3,
    )
    assert list(fits.table("model_recovery").set_index("true_model").sum(axis=1)) == [3, 3, 3]
    assert len(list(Path("results/fit/figures").glob("*.png"))) == 3

    expected = tables("results/fit")
    for path in sorted(Path("results/fit/runs").glob("*.npz"))[::5]:
        path.write_bytes(b"cut short")
    cli(*command, "--jobs", 1, "--no-figures")
    assert tables("results/fit") == expected
    assert "Totals over 3 people" in cli("report", "results/fit", "--no-figures").stdout
    simulated_people(noise=1).to_csv("trials.csv", index=False)
    assert "its trials are not these" in refused("fit", "trials.csv")
    assert "results of a fit" in refused("run", "specialization", "--out", "results/fit")


def test_decisions_have_the_values_and_errors_of_q_learning_under_the_tables_labels():
    table = choices(**{"=1+1": (["a", "NA", "c", "a"], [2, None, 4, 0])})
    table = table.assign(offered=["a b", "a b", "c a", "b a"], trial=[1, 2, 3, 5])
    fits = fit(table, models="q", fixed=Q)
    rows = fits.decisions.query("model == 'q'")
    assert rows[["participant", "trial", "choice"]].to_numpy().tolist() == [
        ["=1+1", 1, "a"], ["=1+1", 3, "c"], ["=1+1", 5, "a"]
    ]  # fmt: skip
    values = [[0, 0, np.nan], [1, np.nan, 0], [1, 0, np.nan]]
    np.testing.assert_allclose(rows[["value_a", "value_b", "value_c"]], values)
    assert list(rows["prediction_error"]) == pytest.approx([2, 4, -1])
    assert list(rows["probability"]) == pytest.approx(1 / (1 + np.exp([0, 0.5, -0.5])))
    assert list(fits.fits["missed"]) == [1, 1]
    assert '"\'=1+1"' in Path("out/decisions.csv").read_text()


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("people", "options"),
    [([1, 20], [-1, 1]), (["Ann  B", "\uff22o "], ["A", "b"]), ([-1.5, 2.0], [False, True])],
)
def test_labels_come_back_as_they_were_given(people, options, as_file):
    table = TABLE.assign(
        participant=TABLE["participant"].map(dict(zip(["p0", "p1"], people, strict=True))),
        choice=TABLE["choice"].map(dict(zip(["safe", "risky"], options, strict=True))),
        group=-1,
        block=TABLE["trial"] // 5 / 2,
    )
    table.to_csv("trials.csv", index=False)
    fit("trials.csv" if as_file else table, models="q", fixed=Q)
    fits, keys = (
        iblgrid.Fits("out"),
        ["participant", "group", "problem", "block", "trial", "choice"],
    )
    for decisions in (fits.decisions, pd.read_csv("out/decisions.csv")):
        joined = table.merge(decisions.query("model == 'q'"), on=keys)
        pd.testing.assert_frame_equal(joined[keys], table[keys])
        assert dict(decisions[keys].dtypes) == dict(table[keys].dtypes)
        assert {f"value_{option}" for option in options} < set(decisions)
    for own in (fits.fits, pd.read_csv("out/fits.csv")):
        assert len(table.merge(own.query("model == 'q'"), on=keys[:2])) == len(table)


def test_text_that_looks_like_a_number_stays_text():
    table = TABLE.replace({"p0": "007", "p1": "12"})
    table.to_csv("trials.csv", index=False)
    fits = fit("trials.csv", models="q", fixed=Q)
    assert set(fits.fits["participant"]) == set(fits.decisions["participant"]) == {"007", "12"}
    keys = ["participant", "problem", "trial", "choice"]
    decisions = fit(table.astype(str), "text", models="q", fixed=Q).decisions
    assert len(table.astype(str).merge(decisions.query("model == 'q'"), on=keys)) == len(table)


def test_a_position_comes_back_as_its_option_and_rates_under_their_labels():
    table = pd.DataFrame({"participant": 1, "left": [*"AC"], "right": "B", "key": [0, 1]})
    columns = {"offered": "left+right", "position": "key"}
    decisions = fit(table.assign(outcome=1), columns=columns, models="q", fixed=Q).decisions
    assert list(decisions["choice"][-2:]) == ["A", "B"] and "value_C" in decisions
    payoffs = pd.DataFrame({"problem": [10, 10, -2, -2], "choice": [*"BAAB"], "outcome": 1})
    rates = iblgrid.predict(payoffs.assign(probability=1), "q", trials=2, people=2, **Q)
    assert len(payoffs.merge(rates, on=["problem", "choice"])) == 4


def test_the_output_counts_what_it_did_not_score(cli):
    table = TABLE.astype(object)
    table.loc[[1, 2], "choice"], table.loc[5, "outcome"] = -99, None
    table.assign(kind=["x"] * 45 + ["y"] * 3).to_csv("trials.csv")
    line = "fit trials.csv --model chance --missing -99 --where kind=x --no-figures --jobs 1"
    shown = " ".join(cli(*line.split()).stdout.split())
    assert "43 decisions" in shown
    assert "missed trials: 2; trials without feedback: 1; rows that are not trials: 3" in shown


def test_each_person_is_scored_and_simulated_on_their_own_payoffs():
    table = choices(x=("ABAA", [9, 1, 9, 9]), y=("ABBB", [1, 8, 8, 8]))
    greedy = Q | {"learning_rate": 1, "temperature": 0.01, "initial_value": 20}
    curves = (
        fit(table, models="q", fixed=greedy).table("curves").groupby("player")["mean"].agg(list)
    )
    assert curves["people"] == [0.5, 0.5, 1, 1]
    assert curves["q"][2:] == [1, 1]


def test_a_person_has_the_same_estimates_in_any_table():
    others = simulated_people(people=4, problems=3, trials=8).query("participant > 'p1'")
    larger = pd.concat([TABLE, others.assign(outcome=50 * others["outcome"] - 7)])
    few, many = fit(TABLE, "few", models="q").fits, fit(larger, "many", models="q").fits
    pd.testing.assert_frame_equal(few, many[: len(few)], check_dtype=False)


def test_shares_stay_within_0_and_1_and_long_curves_are_binned():
    long = simulated_people(people=3, problems=1, trials=430)
    table = long[long["trial"] <= long["participant"].map({"p0": 20, "p1": 300, "p2": 430})]
    table = table.assign(
        correct="risky", block=table["trial"] // 100, group=table["participant"] > "p0"
    )
    fits = fit(table, models="chance")
    curves, blocks = fits.table("curves"), fits.table("blocks").query("player == 'people'")
    assert curves["trial"].nunique() == 48
    assert curves[["mean", "ci_low", "ci_high"]].stack().dropna().between(0, 1).all()
    shares = (table["choice"] == "risky").groupby(
        [table[k] for k in ("group", "block", "participant")]
    )
    assert list(blocks["mean"]) == pytest.approx(list(shares.mean().groupby(level=[0, 1]).mean()))
    assert len(fits.figure("learning").axes) == 4


def test_a_task_with_no_better_option_has_no_curve():
    fits = fit(TABLE.assign(outcome=1))
    assert fits.table("curves").empty
    assert "correct" in fits.figure("learning").texts[0].get_text()


def test_two_versions_of_a_model_are_compared_under_their_own_names():
    fits = fit(TABLE, models={"$slow$": "q", "_free": "q"}, fixed={"$slow$.learning_rate": 0.01})
    totals = fits.comparison.set_index("model")
    assert totals["log_likelihood"]["_free"] >= totals["log_likelihood"]["$slow$"]
    assert list(totals["aic"] + 2 * totals["log_likelihood"]) == pytest.approx(
        [0, 12, 16], abs=1e-6
    )
    legend = fits.figure("learning").legends[0]
    assert [text.get_text() for text in legend.texts] == ["People", "Chance", "$slow$", "_free"]


BIASED = """
from pathlib import Path

import iblgrid


class Biased(iblgrid.Model):
    first: float = iblgrid.parameter(0.5, 0.01, 0.99)

    def start(self):
        self.chance = self.first ** {power}

    def probabilities(self, percept):
        return [self.chance, 1 - self.chance]
"""


def test_a_users_model_is_fitted_and_pooled_beside_ours(cli):
    table = choices(**{f"p{n}": ("a" * n + "b" * (10 - n), range(10)) for n in range(3, 8)})
    table.to_csv("trials.csv")
    Path("mine.py").write_text(BIASED.format(power=1))
    line = "fit trials.csv --models mine.py --model biased --fix lapse=0 --pool --jobs 1"
    assert cli(*line.split(), "--no-figures").exit_code == 0
    fits = iblgrid.Fits("results/fit")
    pooled, separate = (t["first"].dropna() for t in (fits.fits, fits.table("separate_fits")))
    assert list(separate) == pytest.approx([0.3, 0.4, 0.5, 0.6, 0.7], abs=1e-3)
    assert 0.33 < pooled.min() < 0.48 and 0.52 < pooled.max() < 0.67


def test_a_stored_fit_is_not_reused_when_a_file_that_the_model_reads_has_changed(cli, refused):
    TABLE.to_csv("trials.csv")
    Path("mine.py").write_text(BIASED.format(power='float(Path("power").read_text())'))
    line = ["fit", "trials.csv", "--models", "mine.py", "--model", "biased", "--jobs", 1]
    Path("power").write_text("1")
    assert cli(*line, "--no-figures").exit_code == cli(*line, "--no-figures").exit_code == 0
    Path("power").write_text("2")
    assert "do not repeat" in refused(*line)


def test_parameters_are_fixed_bounded_and_split_from_the_command_line(cli):
    TABLE.assign(condition=TABLE["problem"] > 8).to_csv("trials.csv")
    line = "fit trials.csv --model q --model habit --no-figures --jobs 1 --fix lapse=0.1"
    line += " --fix q.lapse=0.2 --bounds learning_rate=0.4:0.5 --differ habit_weight"
    assert cli(*line.split()).exit_code == 0
    fits = iblgrid.Fits("results/fit").fits.set_index("model")
    q, habit = fits.loc["q"], fits.loc["habit"]
    assert (set(q["lapse"]), set(habit["lapse"])) == ({0.2}, {0.1})
    assert q["learning_rate"].between(0.4, 0.5).all()
    assert habit[["habit_weight[False]", "habit_weight[True]"]].notna().all(axis=None)
    for own in (q, habit):
        assert list(own["aic"] + 2 * own["log_likelihood"]) == pytest.approx([6, 6])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--fix decai=1", "unknown parameter 'decai' (did you mean 'decay'?)"),
        ("--model q --bounds decay=0:1", "unknown parameter 'decay'"),
        ("--differ nose", "unknown parameter 'nose'"),
        ("--fix noise=-1", "noise"),
        ("--fix lapse=2", "lapse"),
        ("--fix decay=nan", "decay"),
        ("--fix decay=half", "decay='half'"),
        ("--fix decay", "NAME=VALUE"),
        ("--bounds noise=1:0.1", "noise"),
        ("--bounds noise=1", "two numbers"),
        ("--fix decay=1 --bounds decay=0:2", "decay is fixed"),
        ("--differ decay", "no column 'condition'"),
        ("--option safe --option other", "choice 'risky' was not on offer"),
        ("--pool", "at least 5 people, and the table has 2"),
        ("--pool --column group=participant", "the group 'p0' has 1"),
        ("--model qq", "unknown model 'qq'"),
        ("--models absent.py", "absent.py"),
        ("--column chioce=choice", "did you mean 'choice'"),
    ],
)
def test_bad_input_gets_one_line_before_anything_runs(refused, words, cause):
    TABLE.to_csv("trials.csv")
    assert cause in refused("fit", "trials.csv", *words.split())
    assert not Path("results").exists()


@pytest.fixture
def simulated(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("benchmarks.pooling")


@pytest.fixture
def two_groups(simulated):
    """Q-learners. Those of one group choose at random in one condition."""
    rng = np.random.default_rng(0)
    _, made, outcomes = simulated.q_people(12, rng)
    made[2:, :, 6:] = rng.integers(2, size=made[2:, :, 6:].shape)
    table = simulated.as_table(made, outcomes)
    return table.assign(
        group=np.where(table["participant"] < 6, "controls", "patients"),
        condition=np.where(table["problem"] < 2, "easy", "load"),
    )


POOLED = {"models": "q", "pool": True, "fixed": {"lapse": 0.02, "initial_value": 0.5}}


@pytest.mark.slow
def test_a_pooled_fit_finds_the_difference_that_is_there(two_groups):
    fits = fit(two_groups, differ="temperature", **POOLED)
    effects = fits.table("differences").fillna("").set_index(["parameter", "level", "group"])
    # By chance, these groups' temperatures differ at about the 95% level in the easy condition too.
    found = effects[~effects["probability_positive"].between(0.005, 0.995)]
    assert set(found.index) == {
        ("temperature[load]", "patients", ""),
        ("temperature", "load", "patients"),
    }
    assert (found["ci_low"] > 0).all()
    assert fits.table("population")["converged"].all()
    own, separate = (t.query("model == 'q'") for t in (fits.fits, fits.table("separate_fits")))
    assert (
        own["learning_rate"]
        .between(own["learning_rate_ci_low"], own["learning_rate_ci_high"])
        .all()
    )
    assert own["learning_rate"].std() < separate["learning_rate"].std()
    assert (own["evidence"] < own["log_likelihood"]).all()
    # The regressors are those of the pooled estimates.
    first = fits.decisions.query("model == 'q' and problem == 0 and trial == 0")
    second = fits.decisions.query("model == 'q' and problem == 0 and trial == 1")
    moved = (second["value_0"] + second["value_1"] - 1).to_numpy()
    np.testing.assert_allclose(moved, own["learning_rate"] * first["prediction_error"].to_numpy())
    assert len(fits.figure("population").axes) == 4

    expected = tables("out")
    for path in sorted(Path("out/runs").glob("*.npz"))[::7]:
        path.unlink()
    fit(two_groups, differ="temperature", **POOLED)
    assert tables("out") == expected
    assert "evidence" not in fit(two_groups, models="chance").fits
    assert not Path("out/population.csv").exists()


def test_a_pooled_fit_that_has_not_converged_says_so(two_groups, monkeypatch, cli):
    monkeypatch.setattr(pooling, "ROUNDS", ((4, 4),))
    fits = fit(two_groups.replace({"controls": 1, "patients": 2}).infer_objects(), **POOLED)
    assert set(fits.table("population")["group"]) == {1, 2} and fits.figure("population").axes
    assert not fits.table("population")["converged"].any()
    assert not fits.table("differences")["converged"].any()
    assert list(fits.comparison["not_converged"]) == [0, 12]
    assert "not converged: q" in " ".join(cli("report", "out", "--no-figures").stdout.split())


@pytest.mark.slow
def test_a_pooled_fit_agrees_with_an_independent_sampler(simulated):
    _, made, outcomes = simulated.q_people(10, np.random.default_rng(1))
    for gap in simulated.disagreement(made, outcomes):
        assert gap.mean() < 0.05


def test_a_trial_without_a_row_keeps_its_place_in_the_learning_curve():
    table = pd.DataFrame(
        [(p, t, "ab"[t > 5], 1, "b") for p in (1, 2) for t in range(1, 11)],
        columns=["participant", "trial", "choice", "outcome", "correct"],
    )
    fits = iblgrid.fit(table.drop([11, 12, 13]), models="chance", figures=False, jobs=1)
    people = fits.table("curves").query("player == 'people'")
    assert people["mean"].tolist() == [0] * 5 + [1] * 5
    assert people["n"].tolist() == [2, 1, 1, 1, *[2] * 6]


def test_a_changed_file_is_noticed_even_if_it_had_no_effect_on_the_fit():
    class Rated(iblgrid.Model):
        weight: float = iblgrid.parameter(1, 0, 5)

        def start(self):
            self.ratings = np.loadtxt("ratings.txt")

        def probabilities(self, percept):
            odds = np.exp(self.weight * self.ratings)
            return odds / odds.sum()

    table = pd.DataFrame({"participant": 1, "choice": list("aababaaa"), "outcome": 1})
    Path("ratings.txt").write_text("0 1")
    fits = iblgrid.fit(table, models=Rated, figures=False, jobs=1)
    assert fits.fits["weight"].iloc[-1] == 0 or fits.fits["lapse"].iloc[-1] == 1
    Path("ratings.txt").write_text("1 0")
    with pytest.raises(iblgrid.IblgridError, match="do not repeat"):
        iblgrid.fit(table, models=Rated, figures=False, jobs=1)
