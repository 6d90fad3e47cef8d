"""Settings of a run that belong to neither the world nor one seat."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from iblgrid.settings import Settings


def listed(value: Any) -> Any:
    """A list, which may be typed as one value or as several with commas between."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


class Lineup(Settings):
    load: str | None = None
    """A saved team to start from, in place of novices."""
    novice_seat: NonNegativeInt | None = None
    """The seat whose agent is replaced by a novice of its kind during the run."""
    novice_at: float = Field(default=0.5, gt=0, lt=1)
    """The share of the episodes after which that happens."""
    trajectories: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(listed)] = ()
    """Episodes to keep for `iblgrid replay`, besides the first and the last."""

    def novice_episode(self, length: int) -> int | None:
        return None if self.novice_seat is None else max(1, round(self.novice_at * length))

    def filmed(self, length: int) -> set[int]:
        return {0, length - 1, *self.trajectories}
