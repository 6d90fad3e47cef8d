"""What an `IBLAgent` shows of its memory and of a decision."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.random import random_below
from iblgrid.errors import unknown
from iblgrid.models.ibl import equations
from iblgrid.models.ibl.standalone.attributes import DECISION, key_of
from iblgrid.models.ibl.standalone.calls import LEARNED, OFFERED, TIME
from iblgrid.models.ibl.standalone.faults import BadFunction, BadValue, finite
from iblgrid.models.ibl.standalone.parameters import Parameters
from iblgrid.names import for_csv

UTILITY = "_utility"  # PyIBL's name for the outcome, as an attribute
FRAME = object()  # what `instances` is given when it is given nothing


class Inspection(Parameters):
    def instances(self, file: Any = FRAME, pretty: bool = True) -> Any:
        """List the instances in memory.

        Parameters
        ----------
        file
            Leave it out to get a DataFrame. That also shows each instance's base activation, and
            its retrieval probability for its own option at the next decision, without noise.
            Give None to get a list of dicts, with the times at which each instance occurred.
            Give a path or an open file to write the list there.
        pretty
            When writing to a file, whether to write an aligned table, or else CSV.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent()
        >>> agent.populate(["left"], 5)
        >>> agent.instances(None)
        [{'decision': 'left', 'outcome': 5.0, 'created': 0, 'occurrences': (0,)}]
        """
        if file is FRAME:
            return self._frame()
        keeper = self._keeper
        rows = [
            dict(zip(self._names or ["decision"], keeper.parts(keeper.keys[option]), strict=True))
            | {"outcome": outcome, "created": life.created, "occurrences": tuple(life.times)}
            for (option, outcome), life in keeper.chronicle().items()
        ]
        if file is None:
            return rows
        _write(rows, file, pretty)
        return None

    def _frame(self) -> pd.DataFrame:
        keeper, lives = self._keeper, self._keeper.chronicle()
        keeper.settle_released()
        options = list(dict.fromkeys(option for option, _ in lives))
        rows = keeper.instances_of(options, max(keeper.counts[TIME], keeper.counts[LEARNED] + 1))
        bases = pd.Series(rows["base"]).groupby(rows["place"])
        columns = {
            "option": pd.Series([keeper.keys[option] for option in rows["option"]], dtype=object),
            "outcome": rows["outcome"],
            "occurrences": [len(lives[key].times) for key in rows[["option", "outcome"]].tolist()],
            "base_activation": rows["base"],
            "retrieval_probability": bases.transform(equations.retrieval_probabilities, self._tau),
        }
        return pd.DataFrame(columns)

    def discrete_blend(self, outcome_attribute: str, conditions: Any) -> tuple[Any, Any]:
        """Find the value of one attribute that is most likely to be retrieved, given the others.

        Parameters
        ----------
        outcome_attribute
            The name of that attribute, or "_utility" for the outcome.
        conditions
            An option that gives the other attributes. A dict may leave out the one that is sought.

        Returns
        -------
        tuple
            The value, and a dict of each value's probability. Both are None if no instance matches.

        Examples
        --------
        >>> agent = iblgrid.IBLAgent(["sky", "weather"])
        >>> agent.populate([("grey", "rain"), ("blue", "sun")], 1)
        >>> agent.discrete_blend("weather", {"sky": "grey"})
        ('rain', {'rain': 1.0})
        """
        keeper, names = self._keeper, self._names or (DECISION,)
        if outcome_attribute not in (*names, UTILITY):
            raise BadValue(str(unknown("attribute", outcome_attribute, (*names, UTILITY))))
        asked = (*names, UTILITY).index(outcome_attribute)
        if self._names and isinstance(conditions, Mapping):
            conditions = {**conditions, outcome_attribute: None}
        wanted = keeper.parts(key_of(conditions, self._names))
        partial = [each for each in keeper.partial if each.place != asked]
        exact = set(range(len(names))) - {asked, *(each.place for each in partial)}
        lost, penalty, time = {}, self.mismatch_penalty, keeper.counts[TIME]
        for (option, _), life in keeper.chronicle().items():
            parts = keeper.parts(keeper.keys[option])
            if all(parts[place] == wanted[place] for place in exact):
                time = max(time, max(life.times) + 1)
                lost[option] = sum(
                    equations.mismatch(
                        each.between(parts[each.place], wanted[each.place]),
                        each.weight or 1,
                        penalty,
                    )
                    for each in partial
                )
        if not lost:
            return None, None
        rows = self._in_order(keeper.instances_of(list(lost), time))
        base = rows["base"] + [lost[option] for option in rows["option"]]
        active = equations.activation(base, self.noise, self._draws(len(rows)))
        chances = equations.retrieval_probabilities(active, self._tau).tolist()
        totals: dict[Any, float] = defaultdict(float)
        for (option, outcome), chance in zip(_keys(rows), chances, strict=True):
            totals[(*keeper.parts(keeper.keys[option]), outcome)[asked]] += chance
        ranked = dict(sorted(totals.items(), key=lambda pair: -pair[1]))
        tied = [value for value, chance in ranked.items() if chance == max(ranked.values())]
        return tied[random_below(keeper.state.memory.noise.rng, len(tied))], ranked

    def _draws(self, count: int) -> Array:
        if not self.noise:
            return np.zeros(count)
        if source := self.noise_distribution:
            name = "noise_distribution()"
            return np.array([finite(name, source(), BadFunction) for _ in range(count)])
        seed = random_below(self._keeper.state.memory.noise.rng, 2**53)
        return np.random.default_rng(seed).logistic(size=count)

    def _in_order(self, rows: Array) -> Array:
        """Recorded instances, in the order in which they were made."""
        lives = self._keeper.chronicle()
        return rows[np.argsort([lives[key].serial for key in _keys(rows)])]

    def _weighed(self) -> list[Array]:
        """Each option's instances as they were just recorded, with the user's noise, if any."""
        keeper, state, fixed = self._keeper, self._keeper.state, dict[Any, float]()
        record, options = self._in_order(keeper.recorded()), []
        for place in range(keeper.counts[OFFERED]):
            rows = record[(record["place"] == place) & np.isnan(state.stand_in[place])]
            if self.noise_distribution and len(rows):
                draws = self._draws(len(rows))
                if self.fixed_noise:
                    draws[:] = list(map(fixed.setdefault, _keys(rows), draws, strict=False))
                rows["activation"] = equations.activation(rows["activation"], self.noise, draws)
                # Counted from one of them, equal outcomes blend to themselves exactly.
                gains = rows["outcome"] - rows["outcome"][0]
                gain = equations.blended_value(self._chances(rows), gains)
                state.values[place] = rows["outcome"][0] + gain
            options.append(rows)
        return options

    def _chances(self, rows: Array) -> list[float]:
        if not len(rows):
            return []
        return equations.retrieval_probabilities(rows["activation"], self._tau).tolist()

    def _summary(self, choices: Sequence[Any], weighed: list[Array]) -> list[dict[str, Any]]:
        """What `choose` gives when it is asked for details."""
        values = self._keeper.state.values[: len(choices)].tolist()
        summary = [
            {
                "choice": choice,
                "blended_value": value,
                "retrieval_probabilities": [
                    {"utility": outcome, "retrieval_probability": p}
                    for outcome, p in zip(
                        rows["outcome"].tolist(), self._chances(rows), strict=True
                    )
                ],
            }
            for choice, value, rows in zip(choices, values, weighed, strict=True)
        ]
        return sorted(summary, key=lambda option: -option["blended_value"])

    def _particulars(self, place: int, rows: Array) -> dict[str, Any]:
        """One option's part of an entry in `details`."""
        keeper, lives, instances = self._keeper, self._keeper.chronicle(), []
        wanted = keeper.parts(keeper.keys[keeper.state.menu[place]])
        for row, chance in zip(rows.tolist(), self._chances(rows), strict=True):
            _, option, outcome, base, lost, active = row
            life, parts = lives[option, outcome], keeper.parts(keeper.keys[option])
            named = zip(self._names or [DECISION], parts, strict=True)
            instance = {
                "time": keeper.counts[TIME],
                "name": f"{life.serial:04d}",
                "creation_time": life.created,
                "attributes": ((UTILITY, outcome), *named),
                "reference_count": len(life.times),
                "references": tuple(life.times),
                "base_level_activation": base,
            }
            if self.noise:
                instance["activation_noise"] = active - base - lost
            if keeper.partial:
                instance["mismatch"], instance["similarities"] = lost, {}
                for each in keeper.partial:  # PyIBL shows a similarity after its weighting
                    alike = each.between(parts[each.place], wanted[each.place])
                    instance["similarities"][each.name] = 1 + (each.weight or 1) * (alike - 1)
            instances.append(instance | {"activation": active, "retrieval_probability": chance})
        shown = dict(zip(self._names or ["decision"], wanted, strict=True))
        return shown | {"activations": instances, "blended": keeper.state.values.item(place)}


def _keys(rows: Array) -> list[tuple[int, float]]:
    return list(zip(rows["option"].tolist(), rows["outcome"].tolist(), strict=True))


def _write(rows: list[Any], file: str | os.PathLike[str] | IO[str], pretty: bool) -> None:
    # As objects and then as text, since pandas would round numbers and shorten long tuples.
    shown = rows if pretty else [{for_csv(k): for_csv(v) for k, v in row.items()} for row in rows]
    table, text = pd.DataFrame(shown, dtype=object), ""
    if rows and pretty:
        text = table.map(str).to_string(index=False) + "\n"
    elif rows:
        text = table.to_csv(index=False, lineterminator="\n")
    if isinstance(file, str | os.PathLike):
        Path(file).write_text(text)
    else:
        file.write(text)
