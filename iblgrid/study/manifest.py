"""The manifest says what a results folder holds: the design, with every setting resolved."""

import json
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from iblgrid.errors import IblgridError
from iblgrid.study.condition import Condition, Run
from iblgrid.study.design import Design
from iblgrid.study.files import DamagedFile, replacing

FORMAT = 1
MANIFEST = "manifest.json"
PACKAGES = ("iblgrid", "numba", "numpy", "pandas", "pyibl", "scipy")


@dataclass(frozen=True)
class Manifest:
    design: Design
    conditions: list[Condition]

    @classmethod
    def of(cls, design: Design) -> Self:
        return cls(design, design.conditions())

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise IblgridError(f"{folder} is not a results folder: it has no {MANIFEST}")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise IblgridError(f"{folder} was written by a later iblgrid; upgrade to open it")
            conditions = [Condition.from_json(condition) for condition in stored["conditions"]]
            return cls(Design.parse(stored["design"]), conditions)
        except (AttributeError, LookupError, OSError, TypeError, ValueError):
            raise DamagedFile(f"{path} is damaged") from None

    def write(self, folder: Path) -> None:
        stored = {
            "format": FORMAT,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in PACKAGES},
            "design": self.design.model_dump(mode="json"),
            "conditions": [condition.to_json() for condition in self.conditions],
        }
        with replacing(folder / MANIFEST) as path:
            path.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")

    def runs(self, condition: Condition) -> list[Run]:
        design = self.design
        return [
            Run(condition, number, replicate, design.seed, design.engine)
            for number in range(design.maps)
            for replicate in range(design.replicates)
        ]

    def simulations(self) -> list[Run]:
        """The runs to play: of conditions that share a simulation, only the longest."""
        longest: dict[str, Condition] = {}
        for condition in self.conditions:
            other = longest.get(condition.identity, condition)
            longest[condition.identity] = max(other, condition, key=lambda c: c.world.length)
        return [run for condition in longest.values() for run in self.runs(condition)]

    def conflicts(self, stored: "Manifest") -> Iterator[str]:
        """The ways in which this design fails to include the stored one."""
        for name in ("name", "seed", "engine", "maps", "replicates"):
            old, new = getattr(stored.design, name), getattr(self.design, name)
            if new < old if name in ("maps", "replicates") else new != old:
                yield f"{name} is {old} there and {new} here"
        conditions = {str(condition): condition for condition in self.conditions}
        for there in stored.conditions:
            here = conditions.get(str(there))
            if here is None:
                yield f"it has the condition {there}, which this design lacks"
                continue
            for old, new in zip(
                [there.world, *there.seats], [here.world, *here.seats], strict=False
            ):
                now = {"kind": new.name} | new.model_dump()
                for name, value in ({"kind": old.name} | old.model_dump()).items():
                    if now.get(name) != value:
                        yield f"{name} is {value} there and {now.get(name)} here"
