"""`fit`: from a table of people's trials to parameters, a comparison of models, and figures."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field
lazy from matplotlib.figure import Figure

from iblgrid.errors import IblgridError
from iblgrid.fitting.contest import contestants, require_used
from iblgrid.fitting.labels import as_values
from iblgrid.fitting.models import DEFAULT_MODELS, DRAWS
from iblgrid.fitting.people import COUNTERS, LABELS, Maps, read_people
from iblgrid.fitting.sheets import TableLike
from iblgrid.fitting.store import POOLED_TABLES, Setup
from iblgrid.fitting.trials import listed
from iblgrid.fitting.work import Work, groups_to_pool
from iblgrid.jobs.folder import Edition, Folder
from iblgrid.jobs.runner import Runner
from iblgrid.models.ibl.settings import IBL
from iblgrid.settings import Settings
from iblgrid.study.csvfiles import read_csv
from iblgrid.study.figures import Drawing, Figures, figure_named
lazy from iblgrid.plots import fitting

# Names, which are read as text even if they look like numbers.
TEXT = [*LABELS, "choice", "at_bound", "level", "baseline", "model", "true_model", "player"]


class FitSettings(Settings):
    draws: int = Field(default=DRAWS, ge=8, le=4096, multiple_of=8)
    seed: int = Field(default=0, ge=0, lt=2**63)
    recover: int = Field(default=0, ge=0, le=100_000)
    pool: bool = False


class Fits:
    """The results of `fit`: its tables as DataFrames, and its figures.

    Parameters
    ----------
    folder
        The folder that `fit` wrote.

    Examples
    --------
    >>> fits = iblgrid.Fits("data/human-choice")
    >>> scores = fits.comparison[["model", "bic"]]
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.setup = Setup.read(self.folder)
        self._edition = Edition(self.folder, "fit")

    def __repr__(self) -> str:
        return f"Fits({str(self.folder)!r})"

    def table(self, name: str) -> pd.DataFrame:
        """Read any of the folder's CSV files as a DataFrame.

        Labels have the spelling and the type that they had in the table of trials.

        Parameters
        ----------
        name
            The file's name without `.csv`. A pooled fit has "population", for example.

        Examples
        --------
        >>> medians = iblgrid.Fits("data/human-choice").table("parameters")
        """
        table = self._as_text(name)
        for column in table.columns.intersection(list(self.setup.typed)):
            if column not in COUNTERS and self.setup.typed[column]:
                table[column] = as_values(table[column])
            elif name == "decisions" and not self.setup.typed[column]:
                table[column] = table[column].astype(str)
        return table

    def _as_text(self, name: str) -> pd.DataFrame:
        self._edition.require_current()
        return read_csv(self.folder / f"{name}.csv", TEXT)

    @property
    def fits(self) -> pd.DataFrame:
        """A row per person and model, with the fitted parameters and the goodness of fit."""
        return self.table("fits")

    @property
    def comparison(self) -> pd.DataFrame:
        """A row per model, with its totals and its protected exceedance probability."""
        return self.table("comparison")

    @property
    def decisions(self) -> pd.DataFrame:
        """A row per decision and model, with the choice's probability and the prediction error."""
        return self.table("decisions")

    def figures(self) -> Figures:
        """By file name, a function that draws each figure."""
        success = "Goal reached" if self.setup.in_mazes else "Better option chosen"
        blocks = self.table("blocks") if "blocks" in self.setup.tables else None
        figures = {
            "figure-1-comparison": partial(
                fitting.comparison, self.table("comparison"), self.table("contrasts")
            ),
            "figure-2-learning": partial(
                fitting.learning, self.table("curves"), success, blocks=blocks
            ),
        }
        if self.setup.recovered:
            tables = map(self.table, ("recovery", "parameter_recovery", "model_recovery"))
            figures["figure-3-recovery"] = partial(fitting.recovery, *tables)
        if self.setup.pooled:
            # A folder may be shared without each person's fits.
            people = self._as_text("fits") if (self.folder / "fits.csv").exists() else None
            groups = self._as_text("population")
            figures["figure-4-population"] = partial(fitting.population, groups, people)
        return figures

    def figure(self, name: str | int) -> Figure:
        """Draw one of the figures, and return it as a Matplotlib figure.

        Parameters
        ----------
        name
            Its number, or the words of its file name. For figure-1-comparison.png, either 1 or
            "comparison" will do.

        Examples
        --------
        >>> iblgrid.Fits("data/human-choice").figure("comparison").savefig("comparison.pdf")
        """
        return figure_named(self.figures(), name)

    def draw(self, folder: bool | str | Path = True, format: str = "png") -> None:
        """Draw every figure, and save it.

        Parameters
        ----------
        folder
            Where to put the figures. True stands for the folder `figures` beside the tables.
        format
            The file format: "png", "pdf" or "svg".

        Examples
        --------
        >>> iblgrid.Fits("data/human-choice").draw("for-the-paper", "pdf")
        """
        Drawing(folder, format).save(self.figures(), self.folder)


def fit(
    trials: TableLike,
    out: str | Path = "results/fit",
    *,
    columns: Mapping[str, str] | None = None,
    options: Sequence[object] = (),
    missing: Sequence[object] = (),
    where: Mapping[str, object] | None = None,
    attributes: Sequence[str] = (),
    maps: Maps | None = None,
    max_steps: int | None = None,
    models: Any = DEFAULT_MODELS,
    fixed: Mapping[str, object] | None = None,
    bounds: Mapping[str, Sequence[float] | str] | None = None,
    differ: Sequence[str] = (),
    pool: bool = False,
    recover: int = 0,
    draws: int = DRAWS,
    seed: int = 0,
    figures: bool | str | Path = True,
    format: str = "png",
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    carry_on: bool = False,
    progress: bool = True,
) -> Fits:
    """Fit each model to each participant, compare the models, and write the tables and figures.

    Parameters
    ----------
    trials
        A table with a row per choice: a DataFrame, a file, or a folder with a file per person.
    out
        The results folder. Fits that it already holds are not done again.
    columns
        Your table's name for any of our columns, such as {"outcome": "gain+loss"}. An empty name
        says that the table has no such column.
    options
        The choices that were on offer on every trial. By default they are read from the table.
    missing
        What marks a missed trial, such as -99, besides an empty cell, NA, None and null.
        `"outcome="` says that every number in that column is real, even one that looks like a code,
        and `"participant="` that NA is a name.
    where
        Keeps only the rows with a given value, or one of a list of values, in each column that
        it names. {"phase": "test"} leaves out practice trials, for example.
    attributes
        The columns that describe a trial, for partial matching. For an attribute of each option,
        join its columns, as in "size_left+size_right".
    maps
        For moves in mazes: a folder with a file PROBLEM.txt per maze, or a dict of their texts.
    max_steps
        The most moves that a model may make in a maze. The default is the longest trial's length.
    models
        Names of our models, and model objects or classes, as a list or as a dict from the names
        that the tables should use. Chance is always shown, and is a rival only if it is named.
    fixed
        Parameters to hold at a value, such as {"decay": 0.5}. A name applies to each model that
        has it, and "ibl.decay" to that model alone. The same goes for `bounds` and `differ`.
    bounds
        The least and greatest values to consider, such as {"noise": (0.1, 1)}.
    differ
        Parameters that get a separate value for each level of the table's `condition` column.
    pool
        Whether to fit hierarchically: a population per group and each person within it, all with
        credible intervals.
    recover
        For this many people, simulate new choices from each fitted model and fit those too. This
        shows whether your trials can tell the parameters and the models apart.
    draws
        The number of noise samples behind IBL's probabilities. It is a multiple of 8, and is
        rounded up to one of 32.
    seed
        The seed of the simulations and of the sampler.
    figures
        True to draw the figures in `out/figures`, False for none, or another folder for them.
    format
        The figures' format: "png", "pdf" or "svg".
    jobs
        The number of cores to use. By default, all of them.
    scheduler
        The address of a Dask cluster to work on.
    fresh
        Whether to discard the results in `out` first.
    carry_on
        Whether to keep stored fits even though today's code might not reproduce them.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Fits
        The folder's tables and figures.

    Examples
    --------
    >>> trials = pd.DataFrame(
    ...     {"participant": "p1", "trial": range(1, 9), "choice": list("ABAABAAA")}
    ... ).assign(outcome=[4, 0, 4, 0, 3, 4, 4, 4])
    >>> fits = iblgrid.fit(trials, models=["q"], figures=False, jobs=1, progress=False)
    >>> sorted(fits.comparison["model"])
    ['chance', 'q']
    """
    settings = FitSettings(draws=draws, seed=seed, recover=recover, pool=pool)
    drawing, differ = Drawing(figures, format), list(map(str, listed(differ)))
    chosen = contestants(models, fixed or {}, bounds or {}, differ, settings.draws)
    people = read_people(
        *(trials, columns or {}, maps, max_steps),
        options=listed(options),
        missing=listed(missing),
        attributes=listed(attributes),
        where=where or {},
        conditions=bool(differ),
    )
    free = [model.free(*people.persons) for model in chosen]  # which refuses what cannot be done
    require_used(chosen, people.persons, fixed or {}, bounds or {}, differ)
    if settings.draws != DRAWS and not any(isinstance(each.model, IBL) for each in chosen):
        raise IblgridError("draws would have no effect, since none of the models is IBL")
    if settings.recover and len(chosen) == 1:
        raise IblgridError("there is nothing to recover, since chance is the only model")
    if settings.pool:
        groups_to_pool(people)
        if not any(free):
            raise IblgridError("there is nothing to pool, since no model has a free parameter")
    setup = Setup(
        trials=people.digest,
        in_mazes=people.in_mazes,
        options=max(person.task.widest for person in people.persons),
        draws=settings.draws,
        seed=settings.seed,
        models=[model.name for model in chosen],
        recovered=min(settings.recover, len(people.persons)),
        more_tables=[
            "decisions",
            *["blocks"] * ("block" in people.rows),
            *POOLED_TABLES * settings.pool,
        ],
        counts=people.counts,
        typed=people.typed,
        asked={"fixed": repr(fixed), "bounds": repr(bounds), "differ": differ},
    )
    folder = Folder(Path(out), Setup, setup)
    inputs = [] if isinstance(trials, pd.DataFrame) else [Path(trials)]
    with (
        Runner(jobs, scheduler, progress) as runner,
        folder.claimed(fresh=fresh, carry_on=carry_on, inputs=inputs),
    ):
        work = Work(people, chosen, settings.seed, runner, folder)
        work.carry_out(pool=setup.pooled, recovered=setup.recovered)
    fits = Fits(out)
    if drawing.wanted:
        drawing.save(fits.figures(), fits.folder)
    return fits
