"""Choice rates: predicting them from a table of payoffs, and fitting one model to a whole group."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from pydantic import Field

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError, unknown
from iblgrid.fitting.contest import require_used
from iblgrid.fitting.estimates import at_bound
from iblgrid.fitting.history import Person, Task, plain_history
from iblgrid.fitting.labels import as_values
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import MODELS, Candidate, Parameters, candidate
from iblgrid.fitting.search import Effort, search
from iblgrid.fitting.sheets import Sheet, TableLike, read_sheet
from iblgrid.fitting.tasks import choice_task
from iblgrid.jobs.workers import job_count
from iblgrid.models.base import Learner
from iblgrid.settings import Settings

CHOICE = ["problem", "choice"]
DRAWS = 32  # the fewest, since to choose by the wins of any number of draws is to make one draw
SEARCH_PEOPLE = 50  # simulated on each problem, at each step of a search
# Each point of this search is a simulation of all the problems, so it makes one small round.
EFFORT = Effort(((1, 4),), agreement=2e-4, promising=np.inf, polished=2, scanned=0, slopes=False)


class Playing(Settings):
    trials: int = Field(default=100, ge=1, le=100_000)
    people: int = Field(default=1000, ge=1, le=1_000_000)
    seed: int = Field(default=0, ge=0, lt=2**63)


@dataclass(frozen=True)
class Problems:
    task: Task
    choices: pd.DataFrame  # the problem and choice of each edge, in the standard spelling
    given: pd.DataFrame  # the same as the table has them

    def player(self, nodes: Array, trials: int) -> Person:
        """One who meets each of these problems afresh."""
        start = nodes.repeat(trials)
        history = plain_history(start, np.arange(len(start)) % trials == 0)
        history = history._replace(edge=self.task.first_edge[start])
        return Person("", self.task, history, (), ("",), 0, "")

    def rates(
        self, model: Candidate, parameters: Parameters, playing: Playing, nodes: Array
    ) -> Array:
        """By edge, the share of trials on which simulated people take it, in some problems."""
        counts = np.zeros(len(self.choices))
        likelihood = Likelihood(model, self.player(nodes, playing.trials), parameters)
        plays = likelihood.plays(parameters, np.random.SeedSequence(playing.seed))
        for play in islice(plays, playing.people):
            counts += np.bincount(play.edge, minlength=len(counts))
        return counts / (playing.people * playing.trials)


def _keys(sheet: Sheet) -> pd.DataFrame:
    return pd.DataFrame(
        {"problem": sheet.labels("problem"), "choice": sheet.labels("choice", any_case=True)}
    )


def _given(sheet: Sheet) -> pd.DataFrame:
    texts = pd.DataFrame({key: sheet.given(key).astype(str) for key in CHOICE})
    return texts.assign(**{key: as_values(texts[key]) for key in CHOICE if sheet.has_values(key)})


def read_problems(payoffs: TableLike) -> Problems:
    sheet = read_sheet(payoffs, [*CHOICE, "outcome", "probability"], [], {})
    keys, weight = _keys(sheet), sheet.numbers("probability")
    sheet.fault(~weight.between(0, 1), "is not from 0 to 1", "probability")
    sums = weight.groupby([keys["problem"], keys["choice"]], observed=True).transform("sum")
    sheet.fault((sums - 1).abs() > 0.011, "has probabilities that do not add up to 1", "choice")
    codes = keys.apply(lambda labels: labels.cat.codes)
    task, edges = choice_task(codes.assign(outcome=sheet.numbers("outcome"), weight=weight))
    names = {key: keys[key].cat.categories[edges.get_level_values(key)] for key in CHOICE}
    firsts = codes.drop_duplicates().sort_values(CHOICE).index
    return Problems(task, pd.DataFrame(names), _given(sheet).loc[firsts].reset_index(drop=True))


def predict(
    payoffs: TableLike,
    model: str | Learner | type[Learner] = "ibl",
    *,
    trials: int = 100,
    people: int = 1000,
    seed: int = 0,
    **parameters: float,
) -> pd.DataFrame:
    """Simulate people on some choice problems, and return how often they make each choice.

    They see the outcome of the option that they chose, and of no other.

    Parameters
    ----------
    payoffs
        A table or a file with a row per `problem`, `choice` and `outcome`, and its `probability`.
    model
        The name of one of our models, or a model object or class.
    trials
        The number of trials per person and problem.
    people
        The number of people to simulate.
    seed
        The seed of the simulation.
    **parameters
        The model's parameters. A model that is given by name needs all of them but the lapse.

    Returns
    -------
    DataFrame
        A row per `problem` and `choice`, with its `rate`.

    Examples
    --------
    >>> payoffs = pd.DataFrame(
    ...     [(1, "safe", 3, 1), (1, "risky", 4, 0.8), (1, "risky", 0, 0.2)],
    ...     columns=["problem", "choice", "outcome", "probability"],
    ... )
    >>> list(iblgrid.predict(payoffs, people=50, decay=0.5, noise=0.25, default_utility=30))
    ['problem', 'choice', 'rate']
    """
    problems, playing = read_problems(payoffs), Playing(trials=trials, people=people, seed=seed)
    chosen = candidate(model, fixed=parameters, draws=DRAWS)
    for name in parameters.keys() - set(chosen.parameters):
        raise unknown(f"parameter of {chosen.name}", name, chosen.parameters)
    require_used([chosen], (), parameters)
    for name in chosen.bounds(problems.task.payoff) if model in MODELS else ():
        if name != "lapse":
            raise IblgridError(f"{model} needs a value for {name}")
    nodes = np.arange(len(problems.task.first_edge) - 1)
    return problems.given.assign(rate=problems.rates(chosen, {}, playing, nodes))


@dataclass(frozen=True)
class RateFit:
    """The results of `fit_rates`.

    Attributes
    ----------
    parameters
        The best value of each parameter, by name.
    at_bound
        The parameters that ended on a bound of their search.
    rates
        Each observed `rate`, with the model's `fitted` and `cross_validated` rates beside it.

    Examples
    --------
    >>> payoffs = pd.DataFrame({"problem": [1, 1, 2, 2], "choice": list("ABAB"), "probability": 1})
    >>> payoffs["outcome"] = [3, 4, 3, 2]
    >>> observed = pd.DataFrame({"problem": [1, 2], "choice": "A", "rate": [0.3, 0.7]})
    >>> group = iblgrid.fit_rates(payoffs, observed, "q", trials=5, folds=2)
    >>> list(group.rates)
    ['problem', 'choice', 'rate', 'fitted', 'cross_validated']
    """

    parameters: dict[str, float]
    at_bound: list[str]
    rates: pd.DataFrame  # each observed rate, with `fitted` and `cross_validated` beside it

    def deviation(self, column: str = "fitted") -> float:
        """Return the mean squared deviation of the model's rates from the observed ones.

        Parameters
        ----------
        column
            Which of the model's rates to compare: "fitted" or "cross_validated".

        Examples
        --------
        >>> from iblgrid.fitting.rates import RateFit
        >>> rates = pd.DataFrame({"rate": [0.5, 1.0], "fitted": [0.5, 0.5]})
        >>> RateFit({}, [], rates).deviation("fitted")
        0.125
        """
        return float(((self.rates[column] - self.rates["rate"]) ** 2).mean())


def fit_rates(
    payoffs: TableLike,
    observed: TableLike,
    model: str | Learner | type[Learner] = "ibl",
    *,
    trials: int = 100,
    folds: int = 5,
    seed: int = 0,
) -> RateFit:
    """Fit one set of parameters to a group's choice rates, by least squares.

    Use it when you have only the average rates, and not each person's trials. The rates that it
    reports come from new simulations, and not from those of the search.

    Parameters
    ----------
    payoffs
        A table or a file with a row per `problem`, `choice` and `outcome`, and its `probability`.
    observed
        A table or a file with a row per `problem` and `choice`, and its `rate`.
    model
        The name of one of our models, or a model object or class. The values that an object was
        given stay fixed.
    trials
        The number of trials per person and problem.
    folds
        For cross-validation, the problems are split into this many sets, and each set is
        predicted by a fit to the others.
    seed
        The seed of the simulations.

    Returns
    -------
    RateFit
        The parameters, and the fitted and cross-validated rates.

    Examples
    --------
    >>> payoffs = pd.DataFrame({"problem": [1, 1, 2, 2], "choice": list("ABAB"), "probability": 1})
    >>> payoffs["outcome"] = [3, 4, 3, 2]
    >>> observed = pd.DataFrame({"problem": [1, 2], "choice": "A", "rate": [0.3, 0.7]})
    >>> "decay" in iblgrid.fit_rates(payoffs, observed, trials=5, folds=2).parameters
    True
    """
    chosen = candidate(model, draws=DRAWS)
    problems, sheet = read_problems(payoffs), read_sheet(observed, [*CHOICE, "rate"], [], {})
    rates = _keys(sheet).astype(str).assign(rate=sheet.numbers("rate"))
    edge = pd.MultiIndex.from_frame(problems.choices).get_indexer(
        pd.MultiIndex.from_frame(rates[CHOICE])
    )
    sheet.fault(edge < 0, "of this problem is not among the payoffs", "choice")
    sheet.fault(~rates["rate"].between(0, 1), "is not from 0 to 1", "rate")
    node = np.searchsorted(problems.task.first_edge, edge, side="right") - 1
    if not 2 <= folds <= len(set(node)):
        raise IblgridError(
            f"folds={folds} is not valid: it should be from 2 to the number of problems"
        )
    fold = np.unique(node, return_inverse=True)[1] % folds
    searching = Playing(trials=trials, people=SEARCH_PEOPLE, seed=seed)
    fresh = Playing(trials=trials, seed=seed + 1)
    bounds = chosen.bounds(problems.task.payoff)

    def predicted(parameters: Parameters, rows: Array, playing: Playing) -> Array:
        return problems.rates(chosen, parameters, playing, np.unique(node[rows]))[edge[rows]]

    def named(point: Array) -> dict[str, float]:
        return {n: float(b.at(share)) for (n, b), share in zip(bounds.items(), point, strict=True)}

    def loss(rows: Array, points: Array) -> Array:
        guesses = np.array([predicted(named(point), rows, searching) for point in points])
        return ((guesses - rates["rate"].to_numpy()[rows]) ** 2).mean(axis=1)

    def best_for(rows: Array) -> dict[str, float]:
        return named(search(partial(loss, rows), len(bounds), EFFORT).point)

    every = np.ones(len(rates), bool)
    with ThreadPoolExecutor(job_count(None)) as pool:
        best, *others = pool.map(best_for, [every, *(fold != held for held in range(folds))])
    rates["fitted"] = predicted(best, every, fresh)
    for held, other in enumerate(others):
        rates.loc[fold == held, "cross_validated"] = predicted(other, fold == held, fresh)
    rates[CHOICE] = _given(sheet)
    return RateFit(best, at_bound(bounds, best), rates.reset_index(drop=True))
