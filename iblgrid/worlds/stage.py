"""The stage: the arrays through which a world, compiled or not, meets the models that play it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.both_ways import copy_into, either_way
from iblgrid._compiled.calls import Calls
from iblgrid._compiled.methods import is_ours
from iblgrid.errors import BrokenProtocol
from iblgrid.worlds.base import MAX_ACTIONS, MAX_AGENTS, MAX_EPISODES, MAX_STEPS, World
from iblgrid.worlds.percept import (
    ACTION,
    COLLIDED,
    EVENT,
    FINISHED,
    IDLE,
    LATEST,
    MOVED,
    OUTCOME,
    Percept,
    Sight,
    Space,
)

RESET, STEP, FILM, RECORD = WORLD_CALLS = range(4)
LARGEST_OUTCOME = 1e15
TAKEN = {"map", "replicate", "episode", "agent", "reward", "steps"}  # columns of every world


class Stage(NamedTuple):
    """Arrays by agent. The agents write `actions`, and the world writes the rest."""

    actions: Array
    latest: Array
    keys: Array
    frames: Array
    key_sizes: Array  # 0 for an agent that looks at no situation
    whole_view: Array
    sees_frame: Array
    record: Array  # at [column, agent], at the end of an episode
    scene: Array

    @classmethod
    def of(cls, world: World, space: Space, sights: Sequence[Sight]) -> Self:
        agents, sizes = len(sights), [sight.key_size(space) for sight in sights]
        return cls(
            actions=np.zeros(agents, np.int32),
            latest=np.zeros((agents, len(LATEST))),
            keys=np.zeros((agents, max(sizes)), np.int32),
            frames=np.zeros((agents, space.optics.frame_size), np.uint16),
            key_sizes=np.array(sizes, np.int64),
            whole_view=np.array([sight.state == "view" for sight in sights]),
            sees_frame=np.array([sight.frame for sight in sights]),
            record=np.zeros((len(world.record_type.names or ()), agents)),
            scene=np.zeros(space.scene_size, np.int32),
        )

    def percept(self, space: Space, agent: int) -> Percept:
        """An agent's own rows, which change as the world does."""
        key = self.keys[agent, : self.key_sizes[agent]]
        rows = {"latest": self.latest[agent], "key": key, "frame": self.frames[agent]}
        return Percept.blank(space, Sight(), agent)._replace(**rows)


def check_world(world: World) -> None:
    """Refuse, before anything runs, a world that breaks the protocol or a limit."""
    limits = {"episodes": MAX_EPISODES, "max_steps": MAX_STEPS, "agents": MAX_AGENTS}
    for name, most in limits.items():  # a subclass that changes a default loses its limits
        if not 1 <= getattr(world, name) <= most:
            raise world.fault(f"has {name}={getattr(world, name)}; the limits are 1 and {most:,}")
    names, columns = world.actions, world.columns
    if not _are_names(names) or not 0 < len(names) <= MAX_ACTIONS:
        raise world.fault(f"needs `actions`: a tuple of 1 to {MAX_ACTIONS:,} different names")
    if not _are_names(columns):
        raise world.fault('should give `columns` as a tuple of different names, such as ("falls",)')
    for name in columns:
        if name in {*TAKEN, *world.counted, *world.labels, *world.reserved} or hasattr(world, name):
            raise world.fault(f"cannot have a column called {name}: that name is in use")
    world.check()
    if not is_ours(type(world)):
        world.space(0)  # a first try, in plain Python


def _are_names(names: Any) -> bool:
    texts = isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)
    return texts and len(set(names)) == len(names)


def require_own_columns(world: World) -> None:
    for name, counts in zip(world.columns[::-1], world._counts[::-1], strict=False):
        if getattr(world, name) is not counts:
            raise world.fault(f"replaces its column {name}; write self.{name}[:] = ... instead")


def add_world(calls: Calls, world: World, stage: Stage) -> None:
    """Add the calls RESET, STEP, FILM and RECORD."""
    for function, method in ((reset, "reset"), (step, "step"), (film, "scene"), (record, "step")):
        calls.add(function, world, stage, method)


def reset(world: Any, stage: Stage, episode: int) -> int:
    """Begin an episode, and show it to every agent."""
    for counts in world._counts:
        counts[:] = 0
    for agent in range(len(stage.actions)):
        world.active[agent], world._outcome[agent] = world.present[agent], 0.0
    world.reset(episode)
    anyone_active = 0
    for agent in range(len(stage.actions)):
        world._event[agent], world._collided[agent] = IDLE, False
        show(world, stage, agent)
        anyone_active |= int(world.active[agent])
    return anyone_active


def step(world: Any, stage: Stage, is_last: int) -> int:
    """Carry out the actions, and show the results. Says whether the episode goes on."""
    agents, latest = len(stage.actions), stage.latest
    for agent in range(agents):
        if world.active[agent]:
            world._event[agent], world._outcome[agent] = MOVED, 0.0
            world._steps[agent] += 1
            world._collided[agent] = False
            latest[agent, ACTION] = world._latest[agent] = stage.actions[agent]
    if world.step(stage.actions) is not None:
        raise BrokenProtocol("step should return nothing, and reward with self.pay", "step")
    goes_on = 0
    for agent in range(agents):
        world.active[agent] &= not latest[agent, FINISHED]  # there is no coming back
        goes_on |= world.active[agent] and not is_last
    if not goes_on:
        world.end_episode()
    for agent in range(agents):
        if not latest[agent, FINISHED]:
            show(world, stage, agent)
        elif not goes_on and world._steps[agent]:
            _show_outcome(world, stage, agent)
    return int(goes_on)


@either_way
def _show_outcome(world: Any, stage: Stage, agent: int) -> None:
    outcome = world._outcome[agent]
    if not abs(outcome) <= LARGEST_OUTCOME:
        raise BrokenProtocol(
            "the world gave an outcome that is not a finite number below 1e15", "step"
        )
    stage.latest[agent, EVENT], stage.latest[agent, OUTCOME] = world._event[agent], outcome


@either_way
def show(world: Any, stage: Stage, agent: int) -> int:
    """Write what an agent perceives now."""
    _show_outcome(world, stage, agent)
    stage.latest[agent, FINISHED] = not world.active[agent]
    stage.latest[agent, COLLIDED] = world._collided[agent]
    if not world.present[agent]:
        return 0
    size = stage.key_sizes[agent]
    if size:
        if stage.whole_view[agent]:
            fits = copy_into(stage.keys[agent, :size], world.full_situation(agent))
        else:
            fits = copy_into(stage.keys[agent, :size], world.situation(agent))
        if not fits:
            raise BrokenProtocol(
                "a situation must always be as many whole numbers, below 2^31", "situation"
            )
    if stage.sees_frame[agent] and not world.observe(agent, stage.frames[agent]):
        raise BrokenProtocol(
            "an agent's features must always be as many, and its cell on the map", "features"
        )
    return 0


def film(world: Any, stage: Stage, _: int) -> int:
    if not copy_into(stage.scene, world.scene()):
        raise BrokenProtocol(
            "a scene must be whole numbers below 2^31, and always as many", "scene"
        )
    return 0


def record(world: Any, stage: Stage, _: int) -> int:
    for column in range(len(stage.record)):
        for agent in range(len(stage.actions)):
            stage.record[column, agent] = world._counts[column][agent]
    return 0
