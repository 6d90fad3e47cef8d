"""Playing a run, in stretches that can each go to any thread, process or machine."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from iblgrid.agents.team import is_compiled
from iblgrid.compiled.arrays import Array
from iblgrid.compiled.snapshot import restored, snapshot
from iblgrid.episode import play
from iblgrid.study.condition import Run
from iblgrid.worlds.movement import RECORD

BATCH_STEPS = 8192  # between returns to Python, where arrays grow and progress is shown

Watcher = Callable[[Run, Array], None]


@dataclass
class Played:
    """A run, as far as it has gone."""

    records: Array  # at [episode, agent]
    state: dict[str, Array] = field(default_factory=dict)  # what it needs to go on, if unfinished


def advance(run: Run, before: Played | None, seconds: float, watch: Watcher | None) -> Played:
    """Play on for about `seconds`, or to the end if a seat cannot be stored on the way."""
    if run.engine == "compiled":
        return _advance(run, before, seconds, watch)
    callers_state = random.getstate()  # PyIBL seats seed and use the global generator
    try:
        return _advance(run, before, seconds, watch)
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
    played = 0
    if before:
        played = len(before.records)
        records[:played] = before.records
        world = restored(world, "world", before.state)
        seats = [restored(seat, f"seat{n}", before.state) for n, seat in enumerate(seats)]
    while played < run.length:
        batch = records[played : played + max(1, BATCH_STEPS // world.max_steps)]
        seats = play(world, seats, played, batch)
        played += len(batch)
        if watch:
            watch(run, records[:played])
        if played < run.length and time.monotonic() > deadline and is_compiled(seats):
            state = snapshot(world, "world")
            for agent, seat in enumerate(seats):
                state |= snapshot(seat, f"seat{agent}")
            return Played(records[:played], state)
    return Played(records)
