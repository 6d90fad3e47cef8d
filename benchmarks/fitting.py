"""Likelihoods and whole fits, beside PyIBL and cpm-toolbox.

With the variable IBLGRID_HUMAN_DATA set to the folder of docs/humans.md, it also times the fits of
the Technion data.
"""

import os
import random
import runpy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyibl

import iblgrid
from benchmarks.cpm_peer import fit_with_cpm
from benchmarks.delta import START, STEEPEST, CompiledDelta, Delta
from benchmarks.optima import STUDIES
from benchmarks.people import continuous, learners, wins_and_losses
from benchmarks.timing import Row, Stopwatch, against, at_most, seconds
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import DRAWS, candidate
from iblgrid.fitting.people import read_people

PARAMETERS = {"decay": 0.5, "noise": 0.25, "default_utility": 5.0}
LAPSE = 0.1
CPM_STARTS = 5  # fewer leave some people far from their optimum


def simulated_choices(people: int, problems: int, trials: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    agent = iblgrid.IBLAgent(noise=0.5, default_utility=5, seed=0)
    for person, problem in np.ndindex(people, problems):
        agent.reset()
        for trial, win in enumerate(rng.random(trials) < 0.8):
            choice = agent.choose(["safe", "risky"])
            agent.respond(outcome := 3 if choice == "safe" else 4 * int(win))
            rows.append((person, problem, trial, choice, outcome))
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "choice", "outcome"])


def with_pyibl(table: pd.DataFrame) -> float:
    """One agent a noise draw, each made to take the person's choice."""
    random.seed(0)
    agents, total = [pyibl.Agent(**PARAMETERS) for _ in range(DRAWS)], 0.0
    for _, problem in table.groupby("problem"):
        for agent in agents:
            agent.reset()
        for choice, outcome in zip(problem["choice"], problem["outcome"], strict=True):
            wins = 0
            for agent in agents:
                wins += agent.choose(["safe", "risky"]) == choice
                agent.respond(outcome, choice)
            total += np.log((1 - LAPSE) * wins / DRAWS + LAPSE / 2)
    return total


def one_likelihood() -> Row:
    table = simulated_choices(1, 12, 100)
    people, decays = read_people(table, {}), iter(0.5 + 1e-6 * np.arange(1000))

    scored = Likelihood(candidate("ibl"), people.persons[0], [*PARAMETERS, "lapse"])

    def likelihood() -> float:
        # A new decay each time, as in a fit, so that its tables are made afresh.
        parameters = PARAMETERS | {"decay": next(decays), "lapse": LAPSE}
        return scored(np.array([list(parameters.values())]))[0]

    ours, theirs = seconds(likelihood, 101), seconds(lambda: with_pyibl(table))
    measure = f"One likelihood against PyIBL: 1,200 choices, {DRAWS} draws"
    return against(measure, theirs, ours, 200, 1000)


def timed_fit(table: Any, **options: Any) -> tuple[float, np.ndarray]:
    """The seconds of a whole call, with all its tables, and the last model's scores."""
    watch, options = Stopwatch(), {"jobs": 1, "figures": False, "progress": False} | options
    with TemporaryDirectory() as folder:
        fits = watch.timed(iblgrid.fit)(table, folder, **options).fits
    return watch.seconds, fits[fits["model"] == fits["model"].iloc[-1]]["log_likelihood"].to_numpy()


def q_learning(table: pd.DataFrame, model: Any) -> tuple[float, np.ndarray]:
    choices: dict[str, Any] = {"models": [model], "fixed": {"lapse": 0}}
    if model == "q":
        choices["fixed"]["initial_value"] = START
        choices["bounds"] = {"temperature": (1 / STEEPEST, 10)}
    timed_fit(table[table["participant"] < 2], **choices)  # which compiles
    return timed_fit(table, **choices)


def beside_cpm(measure: str, table: pd.DataFrame, model: Any, floor: float, goal: float) -> Row:
    built_in, watch = model == "q", Stopwatch()
    fit_with_cpm(table[table["participant"] < 1], 1, built_in=built_in)
    theirs = np.array(watch.timed(fit_with_cpm)(table, CPM_STARTS, built_in=built_in))
    time, ours = q_learning(table, model)
    row = against(
        f"{measure}, against cpm with {CPM_STARTS} starts", watch.seconds, time, floor, goal
    )
    optima = f"better for {(ours > theirs + 0.01).sum()}, worse for {(ours < theirs - 0.01).sum()}"
    return replace(row, detail=f"{row.detail}; our optimum is {optima}")


def measure() -> Iterator[Row]:
    yield one_likelihood()
    table = learners(100, 1, 300, wins_and_losses, plain=True)
    yield beside_cpm("Q-learning, 100 people x 300 trials", table, "q", 2, 10)
    few = table[table["participant"] < 10]
    yield beside_cpm("A user's model in plain Python, 10 people", few, Delta, 1, 2)
    times = (q_learning(table, model)[0] for model in ("q", CompiledDelta))
    yield against("A user's compiled model, against our own", next(times), next(times), 0.8, 1)

    for length in (20, 2000):  # the first compiles
        time = timed_fit(learners(1, 1, length, continuous), models=["ibl"], options=[0, 1])[0]
    yield at_most("One person's IBL fit, 2,000 continuous outcomes", "one core", time, "s", 60, 10)
    if folder := os.environ.get("IBLGRID_HUMAN_DATA"):
        columns = runpy.run_path(str(STUDIES / "human_choice.py"))["COLUMNS"]
        trials = Path(folder, "technion/trials.csv.gz")
        for pool, floor, goal in ((False, 180, 45), (True, 900, 180)):
            time = timed_fit(trials, columns=columns, pool=pool, jobs=2)[0]
            name = "The default models on the 100 Technion people" + ", pooled" * pool
            yield at_most(name, "two cores", time, "s", floor, goal)
