"""Playing a run, in stretches that can each go to any thread, process or machine."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.methods import is_ours
from iblgrid._compiled.snapshot import UnsoundState, restored, snapshot
from iblgrid.episode import Game
from iblgrid.errors import IblgridError, users_code
from iblgrid.models.base import Model, Seat
from iblgrid.models.situations import reordered
from iblgrid.study.condition import Run
from iblgrid.study.descriptions import require_code
from iblgrid.study.migrations import upgraded_state
from iblgrid.study.veterans import Veterans, learned
from iblgrid.usercode.generators import seeded
from iblgrid.worlds.base import World
from iblgrid.worlds.percept import Space

BATCH_STEPS = 8192  # between returns to Python, where arrays grow and progress is shown
BATCH_SECONDS = 0.25  # the same where a plain Python seat can take seconds over an episode

Watcher = Callable[[Run, Array], None]


@dataclass
class Played:
    """A run, as far as it has gone."""

    records: Array  # at [episode, agent]
    seconds: float = 0  # of processor time
    tallies: dict[int, Array] = field(default_factory=dict)  # by the episodes played before each
    films: dict[int, Array] = field(default_factory=dict)  # by episode
    state: dict[str, Array] = field(default_factory=dict)  # of the world and the seats, if wanted

    def repeats(self, stored: Played) -> bool:
        """Whether its episodes are the same as the first of a stored run's."""
        ours, theirs = self.records, stored.records[: len(self.records)]
        names = ours.dtype.names or ()
        return all(np.array_equal(ours[name], theirs[name], equal_nan=True) for name in names)


class Simulation(Game):
    """A run's world and seats, and what they have played."""

    def __init__(self, run: Run, seats: Sequence[Seat] = (), world: World | None = None) -> None:
        settings, learners = run.condition.world, run.condition.seats
        require_code(settings, *learners)
        self.run, self._draws = run, list[Any]()
        with self._starting():
            self.space = _space(settings, run.map)
            world = world or settings.build(run.map, run.world_seed())
            seats = seats or [*map(self.novice, range(len(learners)))]
        super().__init__(world, self.space, learners, seats)
        self.records = np.zeros((run.length, len(learners)), settings.record_type)
        self.played = Played(self.records[:0])
        self._batch = 1

    def _starting(self) -> AbstractContextManager[None]:
        """A compiled class's `start` is plain Python, so it too may draw from any generator."""
        is_unseeded = self.run.is_compiled and self.run.has_users_code
        return _seeded(self.run, self._draws) if is_unseeded else nullcontext()

    def novice(self, agent: int, *keys: str) -> Seat:
        learner = self.run.condition.seats[agent]
        return learner.seat(self.space, self.run.seat_seed(agent, *keys), self.run.engine)

    def team_state(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for agent, seat in enumerate(self.seats):
            arrays |= snapshot(seat, f"seat{agent}")
        return arrays

    def teach(self, agent: int, name: str, arrays: dict[str, Array]) -> None:
        """Give a novice what the seat `name` of a snapshot has learned."""
        fresh = snapshot(self.seats[agent], name)
        arrays = learned(self.run.condition.seats[agent].adapted(arrays), fresh)
        self.seats[agent] = restored(self.seats[agent], name, arrays)
        for path, array in snapshot(self.seats[agent], name).items():
            if path.endswith(".exploration.epsilon"):  # it explores no more than it did
                np.minimum(array, fresh[path], out=array)

    def load(self, veterans: Veterans | None) -> None:
        for agent, (team, seat) in veterans.seats.items() if veterans else ():
            name = f"seat{seat}"
            own = {
                path: array for path, array in team.arrays.items() if path.startswith(f"{name}.")
            }
            with _sound(f"the team in {team.path}"):
                self.teach(agent, name, own)
            if seat != agent and (order := self.run.condition.world.reseated(seat, agent)):
                self.seats[agent] = reordered(self.seats[agent], order, agent)

    def resume(self, before: Played) -> None:
        marks, count = self.run.condition.world.marks, len(before.records)
        self.records[:count] = before.records
        tallies = {mark: tally for mark, tally in before.tallies.items() if mark in marks}
        self.played = Played(self.records[:count], before.seconds, tallies, dict(before.films))
        state = upgraded_state(before.state, self.world.snapshot("world"))
        with _sound(f"the checkpoint of the run {self.run}"):
            self.world.restored("world", state)
            self.seats[:] = [restored(seat, f"seat{n}", state) for n, seat in enumerate(self.seats)]

    def batches(
        self, episodes: range, stops: Iterable[int] = (), filmed: Iterable[int] = ()
    ) -> Iterator[tuple[Array, dict[int, Array]]]:
        """Play some episodes, a few at a time. A batch ends before each episode in `stops`."""
        lineup, first = self.run.condition.lineup, episodes.start
        novice_episode = lineup.novice_episode(self.run.length)
        removal = lineup.removal_episode(self.run.length)
        stops = *stops, novice_episode or 0, removal or 0, episodes.stop
        # An agent that looks at no frame decides many times as fast as one with a network.
        steps = BATCH_STEPS * (1 if any(each.sight.frame for each in self.learners) else 4)
        most = max(1, steps // self.space.max_steps)
        while first < episodes.stop:
            if first == novice_episode and (seat := lineup.novice_seat) is not None:
                with self._starting():
                    self.seats[seat] = self.novice(seat, "novice")
            if removal is not None:
                self.world.present[lineup.remove_seat] = first < removal
            # The engines undo a frozen episode themselves. A user's model is put back as it was.
            kept = {
                n: s.fork() for n, s in enumerate(self.seats) if isinstance(s, Model) and s.frozen
            }
            size = 1 if kept else most if self.run.is_compiled else min(self._batch, most)
            end = min(stop for stop in (*stops, first + size) if stop > first)
            start = time.monotonic()
            try:
                batch = self.play_episodes(
                    range(first, end), [e for e in filmed if first <= e < end]
                )
            finally:
                for agent, before in kept.items():
                    self.seats[agent] = before
            quick = time.monotonic() < start + BATCH_SECONDS
            self._batch, first = min(2 * self._batch, most) if quick else -(-size // 2), end
            yield batch

    def play(self, until: int, seconds: float = np.inf, watch: Watcher | None = None) -> None:
        """Play up to episode `until`, or stop at the first chance after so many seconds."""
        condition, played = self.run.condition, self.played
        marks = condition.world.marks
        filmed = condition.lineup.filmed(self.run.length) | {
            condition.world.episodes - 1,
            until - 1,
        }
        deadline, earlier = time.monotonic() + seconds, played.seconds - self.seconds
        for records, films in self.batches(range(len(played.records), until), marks, filmed):
            played.seconds = earlier + self.seconds
            first, end = len(played.records), len(played.records) + len(records)
            self.records[first:end], played.records = records, self.records[:end]
            played.films |= films
            if end in marks:
                played.tallies[end] = self.world.tally.copy()
            if watch:
                watch(self.run, played.records)
            if time.monotonic() > deadline:
                break
        self.require_healthy()


def _space(world: World, number: int) -> Space:
    """Our own worlds depend on their settings alone, so the runs of a condition share it."""
    return _known_space(world, number) if is_ours(type(world)) else world.space(number)


@lru_cache(maxsize=256)
def _known_space(world: World, number: int) -> Space:
    return world.space(number)


@contextmanager
def _sound(what: str) -> Iterator[None]:
    try:
        yield
    except UnsoundState as part:
        raise IblgridError(f"{what} is damaged, at {part}") from None


@dataclass(frozen=True)
class Stretch:
    """An order to play some of a run."""

    run: Run
    before: Played | Veterans | None
    seconds: float  # after which it stops, if it can be checkpointed
    keep_team: bool
    until: int | None = None  # an episode at which it stops short


def advance(stretch: Stretch, watch: Watcher | None = None) -> Played:
    run = stretch.run
    with guarded(run):
        simulation = Simulation(run)
        if isinstance(stretch.before, Veterans):
            simulation.load(stretch.before)
        elif stretch.before:
            simulation.resume(stretch.before)
        seconds = stretch.seconds if run.is_resumable else np.inf
        simulation.play(stretch.until or run.length, seconds, watch)
    played = simulation.played
    if len(played.records) < run.length and run.is_resumable:
        if run.condition.world.marks:
            played.tallies[len(played.records)] = simulation.world.tally
        played.state = simulation.world.snapshot("world") | simulation.team_state()
    elif stretch.keep_team:
        played.state = simulation.team_state()
    return played


@contextmanager
def guarded(run: Run, draws: list[Any] | None = None) -> Iterator[None]:
    """Report the faults of users' code, and give it global generators that are the run's own.

    PyIBL draws from those. A team keeps their state in `draws` from one call to the next.
    """
    with ExitStack() as stack:
        if run.has_users_code or not run.is_compiled:
            stack.enter_context(users_code())
        if not run.is_compiled:
            stack.enter_context(_seeded(run, draws))
        for learner in {seat.name: seat for seat in run.condition.seats}.values():
            stack.enter_context(learner.playing(run.engine))
        yield


def _seeded(run: Run, draws: list[Any] | None) -> AbstractContextManager[None]:
    return seeded(run.seat_seed(0, "global"), run.condition.generators, draws)
