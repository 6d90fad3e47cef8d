"""The description of a fit's folder: what was fitted to which trials."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, Self

from iblgrid.files import FORMAT, replacing
from iblgrid.jobs.folder import DESCRIPTIONS, Kind, description

TABLES = ("fits", "comparison", "contrasts", "parameters", "curves")
RECOVERY_TABLES = ("recovery", "parameter_recovery", "model_recovery")
POOLED_TABLES = ("separate_fits", "population", "differences")


@dataclass(frozen=True)
class Setup:
    """What was fitted to what."""

    kind: ClassVar[Kind] = "fit"

    trials: str  # a digest of them
    in_mazes: bool
    options: int  # the most at one decision
    draws: int
    seed: int
    models: list[str]
    recovered: int  # people with stand-ins
    # The first release stored none of these.
    more_tables: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)  # of what the table lacks or has besides
    asked: dict[str, Any] = field(default_factory=dict)  # a record of the modeller's choices
    # By column of labels: whether it was given as numbers or truth values, and not as text.
    typed: dict[str, bool] = field(default_factory=dict)

    @property
    def pooled(self) -> bool:
        return "population" in self.more_tables

    @property
    def tables(self) -> tuple[str, ...]:
        return *TABLES, *(RECOVERY_TABLES if self.recovered else ()), *self.more_tables

    @classmethod
    def read(cls, folder: Path) -> Self:
        with description(folder, "fit") as stored:
            return cls(**{own.name: stored[own.name] for own in fields(cls) if own.name in stored})

    def write(self, folder: Path) -> None:
        with replacing(folder / DESCRIPTIONS["fit"]) as path:
            text = json.dumps({"format": FORMAT} | asdict(self), indent=1)
            path.write_text(text + "\n", encoding="utf-8")

    def conflicts(self, stored: Self) -> Iterator[str]:
        """The reasons why this fit cannot share a folder with the stored one."""
        if not stored.more_tables:
            yield "an earlier release made it, with another search"
        if stored.trials != self.trials:
            yield "its trials are not these"
        for name in ("draws", "seed"):
            if (old := getattr(stored, name)) != (new := getattr(self, name)):
                yield f"{name} is {old} there and {new} here"

    def includes(self, stored: Self) -> bool:
        fewer = {*stored.models, *stored.tables} - {*self.models, *self.tables}
        return not fewer and stored.recovered <= self.recovered
