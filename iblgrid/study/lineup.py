"""Settings of a run that belong to neither the world nor one seat."""

from pathlib import Path
from typing import ClassVar

from pydantic import Field, NonNegativeInt

from iblgrid.settings import BySeat, Listed, Settings


class Lineup(Settings):
    schedules: ClassVar[tuple[str, ...]] = ("novice_seat", "novice_at", "remove_seat", "remove_at")

    load: str | None = None
    """The file of a saved team to start from. `seat2.load = "team.npz:0"` puts that file's agent
    0 in seat 2, and `seat2.load = "none"` puts an untrained agent there.
    """
    load_by_seat: BySeat[str] = ()
    novice_seat: NonNegativeInt | None = None
    """The seat whose agent is replaced during the run by an untrained one of the same kind."""
    novice_at: float = Field(default=0.5, gt=0, lt=1)
    """When the agent in `novice_seat` is replaced, as a share of the episodes."""
    remove_seat: NonNegativeInt | None = None
    """The seat whose agent leaves the world during the run."""
    remove_at: float = Field(default=0.5, ge=0, lt=1)
    """When the agent in `remove_seat` leaves, as a share of the episodes."""
    trajectories: Listed[NonNegativeInt] = ()
    """The episodes to record for `iblgrid replay`, besides the first and the last."""

    @property
    def files(self) -> set[Path]:
        """The saved teams that it reads."""
        named = (seat_file(text, 0)[0] for _, text in self.load_by_seat if text.lower() != "none")
        return {Path(path) for path in (self.load, *named) if path}

    def idle(self) -> dict[str, str]:
        unset = [name for name in ("novice", "remove") if getattr(self, f"{name}_seat") is None]
        idle = {f"{name}_at": f"without {name}_seat" for name in unset}
        if not unset and self.novice_seat == self.remove_seat and self.remove_at <= self.novice_at:
            idle |= dict.fromkeys(("novice_seat", "novice_at"), "once that seat has been removed")
        return idle

    def novice_episode(self, length: int) -> int | None:
        return None if self.novice_seat is None else max(1, round(self.novice_at * length))

    def removal_episode(self, length: int) -> int | None:
        return None if self.remove_seat is None else min(round(self.remove_at * length), length - 1)

    def filmed(self, length: int) -> set[int]:
        return {0, length - 1, *self.trajectories}


def seat_file(text: str, agent: int) -> tuple[str, int]:
    """The file and the seat that `seatN.load` names. Without a number it is the same seat."""
    path, _, seat = text.rpartition(":")
    return (path, int(seat)) if path and seat.isdecimal() else (text, agent)
