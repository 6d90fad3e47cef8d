"""The manifest says what a results folder holds: the design, with every setting resolved."""

import json
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self

from iblgrid.files import FORMAT, replacing
from iblgrid.jobs.folder import DESCRIPTIONS, Kind, description
from iblgrid.study.condition import Condition, Run
from iblgrid.study.design import Design

PACKAGES = ("iblgrid", "numba", "numpy", "pandas", "pyibl", "scipy")
TABLES = ("episodes", "runs", "summary", "contrasts", "curves", "heatmap")
MORE_TABLES = {
    "specialization": ("claims", "sample"),
    "four-rooms": ("claims",),
    "sensitivity": ("claims", "robustness"),
    "ibl-vs-dqn": ("overview", "pooled_curves", "timing/cost", "timing/contrasts"),
}


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}


def stored_versions(folder: Path) -> dict[str, str]:
    with description(folder, "design") as stored:
        return stored["versions"]


@dataclass(frozen=True)
class Manifest:
    kind: ClassVar[Kind] = "design"

    design: Design
    conditions: list[Condition]

    @property
    def tables(self) -> tuple[str, ...]:
        return *TABLES, *MORE_TABLES.get(self.design.name, ())

    @classmethod
    def of(cls, design: Design) -> Self:
        return cls(design, design.conditions())

    @classmethod
    def read(cls, folder: Path) -> Self:
        with description(folder, "design") as stored:
            design = Design(**stored["design"]).narrows(Design())  # it was checked when it ran
            conditions = [Condition.from_json(c, design.own_maps) for c in stored["conditions"]]
            return cls(design, conditions)

    def write(self, folder: Path) -> None:
        head = {
            "format": FORMAT,
            "versions": versions(),
            "design": self.design.model_dump(mode="json"),
        }
        # A line for each condition, which keeps a large design readable.
        lines = [f"{json.dumps(name)}: {json.dumps(value)}," for name, value in head.items()]
        conditions = ",\n".join(json.dumps(condition.json) for condition in self.conditions)
        with replacing(folder / DESCRIPTIONS["design"]) as path:
            text = "\n".join(["{", *lines, '"conditions": [', conditions, "]}\n"])
            path.write_text(text, encoding="utf-8")

    def runs(self, condition: Condition) -> list[Run]:
        return [
            Run(condition, number, replicate, self.design.seed, self.design.engine)
            for number in condition.maps
            for replicate in range(condition.replicates)
        ]

    def simulations(self) -> list[Run]:
        """The runs to play: of those that are one simulation, only the longest."""
        longest: dict[str, Run] = {}
        for condition in self.conditions:
            for run in self.runs(condition):
                if run.name not in longest or run.length > longest[run.name].length:
                    longest[run.name] = run
        return list(longest.values())

    def includes(self, stored: Manifest) -> bool:
        ours = {str(condition): condition for condition in self.conditions}
        return all(
            (here := ours.get(str(there))) is not None
            and len(here.maps) >= len(there.maps)
            and here.replicates >= there.replicates
            for there in stored.conditions
        )

    def conflicts(self, stored: Manifest) -> Iterator[str]:
        """The ways in which this design is neither a part of the stored one nor an extension."""
        for name in ("name", "seed", "engine"):
            old, new = getattr(stored.design, name), getattr(self.design, name)
            if new != old:
                yield f"{name} is {old} there and {new} here"
        ours, theirs = self.design.layouts, stored.design.layouts
        if bool(ours) != bool(theirs) or ours[: len(theirs)] != theirs[: len(ours)]:
            yield "its maps are not these"
        conditions = {str(condition): condition for condition in self.conditions}
        is_part = conditions.keys() <= set(map(str, stored.conditions))
        for there in stored.conditions:
            here = conditions.get(str(there))
            if here is None:
                if not is_part:
                    yield f"it has the condition {there}, which this design lacks"
                continue
            fewer, more = sorted((there.maps, here.maps), key=len)
            if fewer[0] not in more or fewer[-1] not in more:
                yield f"its maps start at {there.maps[0]}, and these at {here.maps[0]}"
            now = _settings(here)
            for name, value in _settings(there).items():
                if name.rpartition("/")[2] == "code" and now.get(name) != value:
                    yield f"the code of {value.partition('@')[0]} has changed"
                elif now.get(name) != value:
                    yield f"{name.rpartition('/')[2]} is {value} there and {now.get(name)} here"
            if there.identity != here.identity:
                yield "a team or a map that it loads has changed"


def _settings(condition: Condition) -> dict[str, Any]:
    stored = condition.json
    settings = {"world": stored["world"]["name"]} | stored["world"] | stored["lineup"]
    for agent, learner in enumerate(stored["learners"][seat] for seat in stored["seats"]):
        settings[f"{agent}/learner"] = learner["name"]
        settings |= {f"{agent}/{name}": value for name, value in learner.items()}
    return settings
