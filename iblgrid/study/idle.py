"""Settings that are valid, but that the other settings leave without effect."""

from collections.abc import Sequence

from iblgrid.errors import IblgridError
from iblgrid.models.base import Engine, Learner
from iblgrid.models.habit import Habitual
from iblgrid.models.ibl.settings import IBL, Credited
from iblgrid.models.q import QLearning
from iblgrid.study.resolution import Resolution
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld


def switched_off(conditions: Sequence[Resolution], engine: Engine) -> dict[str, IblgridError]:
    """By name, what has no effect in any condition that has it, with its error."""
    reasons: dict[str, list[str]] = {}
    for found in conditions:
        for name, reason in found.idle.items():
            reasons.setdefault(name, []).append(reason or _why_idle_in_world(name, found))
    if engine != "compiled" and not any(map(_depends_on_engine, conditions)):
        reasons["engine"] = ["for these agents: only ibl and dqn have a reference engine"]
    return {
        name: IblgridError(f"{name} would have no effect {why[0]}")
        for name, why in reasons.items()
        if all(why)
    }


def _depends_on_engine(found: Resolution) -> bool:
    """A loaded agent does, since it must stay on the engine that trained it."""
    differ = (seat.is_compiled("compiled") != seat.is_compiled("reference") for seat in found.seats)
    return bool(found.veterans) or any(differ)


def _why_idle_in_world(name: str, found: Resolution) -> str:
    """Why the world gives no seat a use for a setting, or "" if one has a use."""
    prefix, _, field = name.rpartition(".")
    reasons = [
        _idle_in(found.world, seat).get(field, "")
        for number, seat in enumerate(found.seats)
        if prefix in ("", seat.name, f"seat{number}") and field in type(seat).model_fields
    ]
    is_the_worlds_too = name in type(found.world).model_fields
    return reasons[0] if reasons and all(reasons) and not is_the_worlds_too else ""


def _idle_in(world: World, seat: Learner) -> dict[str, str]:
    idle, here = {}, f"in the world {world.name}, which has"
    if isinstance(seat, IBL | QLearning) and not world.overrides("full_situation", World):
        idle["state"] = f"{here} only one kind of situation"
    if isinstance(seat, Credited) and not isinstance(world, GridWorld):
        idle["credit_collisions"] = f"{here} no collisions"
    if isinstance(seat, IBL) and not isinstance(world, GridWorld):
        idle |= dict.fromkeys(("generalise", "view_weight"), f"{here} no cells")
    if isinstance(seat, IBL) and world.max_steps == 1 and seat.credit != "td":
        idle |= dict.fromkeys(("credit", "credit_discount"), "in episodes of one step")
    if isinstance(seat, QLearning) and world.max_steps == 1:
        idle["trace_decay"] = "in episodes of one step"
    if isinstance(seat, QLearning):
        idle["forgone_weight"] = "outside a fit, since no world shows forgone outcomes"
    # A habit bends IBL's probabilities, which are sampled if there is noise.
    if isinstance(seat, IBL) and not (isinstance(seat, Habitual) and seat.noise):
        idle["draws"] = "outside a fit"
    return idle
