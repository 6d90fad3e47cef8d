"""The work of a fit, handed to the job runner in pieces and gathered into tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from iblgrid.errors import IblgridError
from iblgrid.fitting import comparison, pooledtables
from iblgrid.fitting.comparison import POOLED, Rows
from iblgrid.fitting.estimates import forget_estimates
from iblgrid.fitting.history import Person
from iblgrid.fitting.likelihood import Likelihood
from iblgrid.fitting.models import MODELS, Candidate, Parameters
from iblgrid.fitting.orders import Order, carry_out, counted, describe, elsewhere, is_free
from iblgrid.fitting.people import People
from iblgrid.fitting.pooling import FEWEST_PEOPLE, Row, pooled
from iblgrid.fitting.trialtables import predictive_checks, write_decisions
from iblgrid.jobs.folder import Folder
from iblgrid.jobs.runner import Runner
from iblgrid.study.condition import digest
from iblgrid.study.csvfiles import write_csv


@dataclass(frozen=True)
class Batch:
    """Fits to one person that go to one worker, where a model starts from those within it."""

    orders: list[Order]

    @cached_property
    def name(self) -> str:
        return f"fit-{digest(*(order.name for order in self.orders))[:20]}"

    def rows(self, result: Row) -> Rows:
        return [
            {key.partition(".")[2]: v for key, v in result.items() if key.startswith(f"{place}.")}
            for place in range(len(self.orders))
        ]


def fit_batch(batch: Batch) -> Row:
    forget_estimates()  # a user's model may read a file that has changed since
    rows = enumerate(map(carry_out, batch.orders))
    return {f"{place}.{key}": value for place, row in rows for key, value in row.items()}


def _repeats(batch: Batch, result: Row) -> bool:
    """Whether the models still give the stored results. A user's may read other files."""
    for order, row in zip(batch.orders, batch.rows(result), strict=True):
        if not order.truth:
            values = row["parameters"]
            likelihood = Likelihood(order.model, order.person, values)
            now = {"probability": likelihood.probabilities(values)}
            if order.model.code:
                now["elsewhere"] = elsewhere(order.model, order.person)
                now["values"] = likelihood.values(values)[0]
            if not all(np.allclose(now[n], row[n], 1e-9, 0, equal_nan=True) for n in now):
                return False
    return True


@dataclass(frozen=True)
class Description:
    """An order to take a model through a person's trials at given parameters."""

    model: Candidate
    person: Person
    parameters: Parameters
    seed: int

    @cached_property
    def name(self) -> str:
        key = digest("described", self.model.key, self.person.digest, self.parameters, self.seed)
        return f"fit-{key[:20]}"


def describe_person(order: Description) -> Row:
    return describe(order.model, order.person, order.parameters, order.seed)


def groups_to_pool(people: People) -> dict[str, list[Person]]:
    groups: dict[str, list[Person]] = {group: [] for group in people.groups.values()}
    for person in people.persons:
        groups.setdefault(people.groups.get(person.name, ""), []).append(person)
    for group, persons in groups.items():
        if len(persons) < FEWEST_PEOPLE:
            where = f"the group {group!r}" if group else "the table"
            advice = "; to pool everyone together, use --column group= with no name" * bool(group)
            raise IblgridError(
                f"pooling needs at least {FEWEST_PEOPLE} people, and {where} has {len(persons)}"
                + advice
            )
    return groups


@dataclass(frozen=True)
class Work:
    people: People
    models: Sequence[Candidate]
    seed: int
    runner: Runner
    folder: Folder

    def carry_out(self, *, pool: bool, recovered: int) -> None:
        """Do what the folder lacks, and write all the tables."""
        for person in self.people.persons:
            if not is_free(person).any():
                raise IblgridError(
                    f"participant {person.name} never had more than one option, so there is "
                    "nothing to fit; leave out their rows, or list the options with --option"
                )
        rows = self._fits("fitting", [(person, None) for person in self.people.persons])
        tables = self._recovery(rows[: recovered * len(self.models)]) if recovered else {}
        keys = ["participant", *(["group"] if self.people.groups else []), "model"]
        if pool:
            tables["separate_fits"] = comparison.fits_table(rows, keys)
            rows, more = self._pooled(rows)
            tables |= more
        described = {m.name: [row for row in rows if row["model"] == m.name] for m in self.models}
        fits = comparison.fits_table(rows, keys)
        rivals = [model.name for model in self.models if not model.yardstick]
        of_estimates = predictive_checks(self.people, described)
        of_estimates["parameters"] = comparison.parameters(rows)
        tables |= {name: t.assign(**POOLED) if pool else t for name, t in of_estimates.items()} | {
            "fits": fits,
            "comparison": comparison.comparison(fits, rivals),
            "contrasts": comparison.contrasts(fits),
        }
        with self.folder.writing_tables() as place:
            for name, table in tables.items():
                write_csv(table, place(name))
            write_decisions(self.people, described, place("decisions"))

    def _results(self, *arguments: Any) -> Rows:
        return self.runner.results(self.folder, *arguments)

    def _fits(
        self, title: str, subjects: Sequence[tuple[Person, tuple[Candidate, Parameters] | None]]
    ) -> Rows:
        """Each model's fit to each person, or to their stand-in under a true model."""
        # A user's model has batches of its own, so that an edit to it leaves the other fits stored.
        together = [[model for model in self.models if model.name in MODELS]]
        together += [[model] for model in self.models if model.name not in MODELS]
        batches = [
            Batch([Order(person, model, self.seed, truth) for model in models])
            for person, truth in subjects
            for models in together
        ]
        results = self._results(title, fit_batch, batches, _repeats)
        return [
            self._labels(order) | row | counted(order.subject())
            for batch, result in zip(batches, results, strict=True)
            for order, row in zip(batch.orders, batch.rows(result), strict=True)
        ]

    def _labels(self, order: Order) -> Row:
        name = order.person.name
        labels = {"participant": name, "group": self.people.groups.get(name)}
        truth = {"true_model": order.truth[0].name, "truth": order.truth[1]} if order.truth else {}
        own = {"model": order.model.name, "fixed": order.model.fixed, "order": order}
        return labels | own | truth | {"missed": self.people.missed.get(name, 0)}

    def _recovery(self, rows: Rows) -> dict[str, pd.DataFrame]:
        stand_ins = [(r["order"].person, (r["order"].model, r["parameters"])) for r in rows]
        return comparison.recovery(self._fits("recovering", stand_ins))

    def _pooled(self, separate: Rows) -> tuple[Rows, dict[str, pd.DataFrame]]:
        """The rows with pooled estimates in place of the separate ones, and the groups' tables."""
        best = {(row["model"], row["participant"]): row["parameters"] for row in separate}
        pools = pooled(self.models, groups_to_pool(self.people), best, self.seed, self._results)
        found, rows = pooledtables.estimates(pools), []
        for row in separate:
            # With nothing free, there is nothing to pool, and the evidence is the likelihood.
            own = found.get((row["model"], row["participant"]), {"evidence": row["log_likelihood"]})
            kept = {f"separate_{name}": row[name] for name in ("converged", "at_bound")}
            rows.append(row | kept | own)
        moved = [row for row in rows if row["parameters"]]
        orders = [
            Description(row["order"].model, row["order"].person, row["parameters"], self.seed)
            for row in moved
        ]
        for row, result in zip(
            moved, self._results("describing", describe_person, orders), strict=True
        ):
            row |= result
        tables = {"population": pooledtables.populations(pools)}
        return rows, tables | {"differences": pooledtables.differences(pools)}
