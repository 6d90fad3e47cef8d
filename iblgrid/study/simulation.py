"""Playing a run, in stretches that can each go to any thread, process or machine."""

import random
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from iblgrid.compiled.arrays import Array
from iblgrid.compiled.snapshot import is_storable, restored, snapshot
from iblgrid.episode import play
from iblgrid.errors import IblgridError, RunFailed
from iblgrid.study.condition import Run
from iblgrid.worlds.movement import RECORD

BATCH_STEPS = 8192  # between returns to Python, where arrays grow and progress is shown

Watcher = Callable[[Run, Array], None]


@dataclass
class Played:
    """A run, as far as it has gone."""

    records: Array  # at [episode, agent]
    tallies: dict[int, Array] = field(default_factory=dict)  # by the episodes played before each
    state: dict[str, Array] = field(default_factory=dict)  # what it needs to go on, if unfinished


def advance(run: Run, before: Played | None, seconds: float, watch: Watcher | None) -> Played:
    """Play on for about `seconds`, or to the end if a seat cannot be stored on the way."""
    if run.engine == "compiled":
        return _advance(run, before, seconds, watch)
    callers_state = random.getstate()  # PyIBL seats seed and use the global generator
    try:
        return _advance(run, before, seconds, watch)
    except IblgridError:
        raise
    except Exception as error:  # most likely from a user's model, so say where
        where = traceback.extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__}: {error}"
        raise RunFailed(f"{cause} ({where.filename}, line {where.lineno})") from error
    finally:
        random.setstate(callers_state)


def _advance(run: Run, before: Played | None, seconds: float, watch: Watcher | None) -> Played:
    deadline = time.monotonic() + seconds
    condition = run.condition
    world = condition.world.build(run.map, run.world_seed())
    seats = [
        learner.seat(world, run.seat_seed(agent), run.engine)
        for agent, learner in enumerate(condition.seats)
    ]
    records = np.zeros((run.length, len(seats)), RECORD)
    played, tallies, marks = 0, {}, condition.world.marks
    if before:
        played, tallies = (
            len(before.records),
            {m: t for m, t in before.tallies.items() if m in marks},
        )
        records[:played] = before.records
        world = restored(world, "world", before.state)
        seats = [restored(seat, f"seat{n}", before.state) for n, seat in enumerate(seats)]
    storable = all(map(is_storable, seats))
    # A Python seat can take seconds over an episode.
    batch = max(1, BATCH_STEPS // world.max_steps) if run.engine == "compiled" else 1
    while played < run.length:
        end = min(stop for stop in (*marks, run.length, played + batch) if stop > played)
        seats, played = play(world, seats, played, records[played:end]), end
        if played in marks:
            tallies[played] = world.tally.copy()
        if watch:
            watch(run, records[:played])
        if storable and time.monotonic() > deadline:
            break
    seats = [seat.prepared(0) for seat in seats]  # in which a seat that has failed says so
    state = {}
    if played < run.length:
        tallies |= {played: world.tally} if marks else {}
        state = snapshot(world, "world")
        for agent, seat in enumerate(seats):
            state |= snapshot(seat, f"seat{agent}")
    return Played(records[:played], tallies, state)
