"""Experience replay. A transition holds both its frames, so none can span two episodes."""

from typing import NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array, within, zeros
from iblgrid._compiled.jit import kernel
from iblgrid._compiled.lanes import prefetch
from iblgrid._compiled.random import below, generator
from iblgrid.worlds.percept import Percept, Space


class Transitions(NamedTuple):
    before: Array  # frames
    action: Array
    reward: Array
    after: Array
    continues: Array  # 0 if the episode truly ended; a time limit leaves it 1
    offered: Array  # the actions on offer afterwards; no columns in a world, which offers all

    @classmethod
    def blank(cls, count: int, space: Space) -> Self:
        before, after = (zeros((count, space.optics.frame_size), np.uint16) for _ in range(2))
        reward, continues = (zeros(count, np.float32) for _ in range(2))
        offered = zeros((count, space.actions * space.masked), np.bool_)
        return cls(before, zeros(count, np.int32), reward, after, continues, offered)


class Replay(NamedTuple):
    """The latest transitions, in a ring."""

    ring: Transitions
    seen: Array  # transitions so far
    rng: Array
    present: Array  # one frame: what the agent saw before its latest move
    cells: int  # on the map, if there is one
    actions: int
    scratch: Transitions  # the mini-batch

    @classmethod
    def empty(cls, capacity: int, batch: int, space: Space, seed: np.random.SeedSequence) -> Self:
        optics = space.optics
        ring, scratch = (Transitions.blank(count, space) for count in (capacity, batch))
        present, cells = zeros((1, optics.frame_size), np.uint16), optics.height * optics.width
        return cls(
            ring, np.zeros(1, np.int64), generator(seed), present, cells, space.actions, scratch
        )

    def is_sound(self) -> bool:
        cells = np.append(self.ring.before[:, 0], self.ring.after[:, 0])
        on_map = not self.cells or within(cells, self.cells)
        return on_map and within(self.ring.action, self.actions)


@kernel
def look(replay: Replay, percept: Percept) -> None:
    """Keep the frame in which a choice is about to be made."""
    for part in range(len(percept.frame)):
        replay.present[0, part] = percept.frame[part]


@kernel
def record_transition(replay: Replay, percept: Percept) -> None:
    """Store the action that led from `replay.present` to this percept."""
    ring = replay.ring
    place = replay.seen[0] % len(ring.action)
    ring.action[place], ring.reward[place] = percept.action, percept.outcome
    ring.continues[place] = not percept.finished
    for part in range(len(percept.frame)):
        ring.before[place, part] = replay.present[0, part]
        ring.after[place, part] = percept.frame[part]
    for action in range(ring.offered.shape[1]):
        ring.offered[place, action] = percept.offered[action]
    replay.seen[0] += 1


@kernel
def draw_batch(replay: Replay) -> bool:
    """Fill the mini-batch uniformly, with replacement. False until there is a batch's worth."""
    ring, batch = replay.ring, replay.scratch
    if replay.seen[0] < len(batch.action):
        return False
    # All places are drawn first, so that the waits for memory overlap. `action` holds them.
    places, size = batch.action, ring.before.shape[1]
    for sample in range(len(places)):
        place = places[sample] = below(replay.rng, min(replay.seen[0], len(ring.action)))
        for frames in (ring.before, ring.after):
            prefetch(frames, place * size, size)
        prefetch(ring.action, place, 1)
        prefetch(ring.reward, place, 1)
        prefetch(ring.continues, place, 1)
    for sample in range(len(places)):
        place = places[sample]
        batch.action[sample], batch.reward[sample] = ring.action[place], ring.reward[place]
        batch.continues[sample] = ring.continues[place]
        for part in range(ring.before.shape[1]):
            batch.before[sample, part] = ring.before[place, part]
            batch.after[sample, part] = ring.after[place, part]
        for action in range(ring.offered.shape[1]):
            batch.offered[sample, action] = ring.offered[place, action]
    return True
