"""Any world as a PettingZoo parallel environment, over the same rules as in a study.

Actions: the world's, by number. On a grid, 0 up, 1 down, 2 left, 3 right.
Observations: on a grid x, y, and then the agent's window as [channel, y, x], flattened, with 1
where that channel is present. In any other world, its features.
Rewards: the world's outcomes, costs included.
End: finishing terminates an agent, and the step limit truncates the rest.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.calls import Calls, Table, call, call_now
from iblgrid._compiled.jit import kernel
from iblgrid._compiled.methods import is_ours
from iblgrid.errors import IblgridError, unknown
from iblgrid.study.design import Design
from iblgrid.study.parts import flat
from iblgrid.study.resolution import BY_SEAT, settings_of
from iblgrid.worlds import USUAL_WORLD, WORLDS
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld
from iblgrid.worlds.maps import FLOOR, WALL
from iblgrid.worlds.percept import FINISHED, OUTCOME, Sight
from iblgrid.worlds.stage import FILM, RESET, STEP, Stage, add_world

try:
    from gymnasium.spaces import Box, Discrete
    from pettingzoo import ParallelEnv
except ImportError:
    raise IblgridError("the environments need PettingZoo: pip install '.[pettingzoo]'") from None

AGENT, TASK = "@", "!"
COLOURS = {WALL: (77, 77, 77), AGENT: (213, 94, 0), TASK: (0, 114, 178)}
TARGET_COLOUR, FLOOR_COLOUR = (0, 158, 115), (255, 255, 255)
PIXELS = 16  # per cell


def parallel_env(
    map: int | str | Path = 0, render_mode: str | None = None, **settings: Any
) -> GridEnv:
    """Return a world as a PettingZoo parallel environment, for other libraries' agents to play.

    This needs the extra `pettingzoo`.

    Parameters
    ----------
    map
        A built-in map's number, or a map file.
    render_mode
        How `render` shows a grid: as pixels ("rgb_array"), as text ("ansi"), or printed ("human").
    **settings
        The `world`, by name or as a class of your own, and that world's settings. Any other
        setting, such as a learner's or `load`, is refused.

    Examples
    --------
    >>> env = iblgrid.parallel_env(world="targets", spawn="common")
    >>> observations, infos = env.reset(seed=0)
    >>> actions = {agent: env.action_space(agent).sample() for agent in env.agents}
    >>> observations, rewards, terminations, truncations, infos = env.step(actions)
    """
    settings = flat(settings)
    kind = World.named("world", settings.get("world", USUAL_WORLD), WORLDS)
    own = settings_of(kind)
    for name in settings:
        by_seat = re.fullmatch(r"seat\d+\.(.+)", name)
        if not (by_seat[1] + BY_SEAT in kind.model_fields if by_seat else name in ("world", *own)):
            fault = unknown("setting", name, own)
            raise IblgridError(f"an environment takes only the settings of its world: {fault}")
    (condition,) = Design(settings={"learner": "random"} | settings).on(map).conditions()
    world = condition.world
    # A user's world may read it, and a built-in one needs it for a schedule.
    if (
        "episodes" in settings
        and is_ours(kind)
        and not any(getattr(world, name) for name in world.scheduled())
    ):
        raise IblgridError("episodes would have no effect: each reset starts another episode")
    return GridEnv(world, condition.maps[0], render_mode)


class GridEnv(ParallelEnv):
    metadata: ClassVar[dict[str, Any]] = {
        "name": "iblgrid_v0",
        "render_modes": ["human", "ansi", "rgb_array"],
        "render_fps": 8,
    }

    def __init__(self, settings: World, map: int, render_mode: str | None) -> None:
        modes = self.metadata["render_modes"] if isinstance(settings, GridWorld) else []
        if render_mode not in (None, *modes):
            raise unknown("render_mode", render_mode, [None, *modes])
        self.settings, self.map, self.render_mode = settings, map, render_mode
        self.possible_agents = [f"agent_{number}" for number in range(settings.agents)]
        self.agents: list[str] = []
        self._numbers = {name: number for number, name in enumerate(self.possible_agents)}
        self._space, self._seeded, self._episodes, self._steps = settings.space(map), False, 0, 0
        self._stage = Stage.of(settings, self._space, [Sight(frame=True)] * settings.agents)
        self._pays_late = settings.pays_late
        self._start(None, 0)
        self.action_spaces = {name: Discrete(self._space.actions) for name in self.possible_agents}
        self.observation_spaces = {name: self._observation_box() for name in self.possible_agents}
        self.state_space = Box(-np.inf, np.inf, (self._space.scene_size + settings.agents,))
        self._seen = self.observation_spaces["agent_0"].low[None].repeat(settings.agents, axis=0)

    def _observation_box(self) -> Box:
        optics = self._space.optics
        if not optics.window:
            return Box(-np.inf, np.inf, (optics.features,))
        highest = [optics.width - 1, optics.height - 1] + [1] * optics.channels * optics.window**2
        return Box(0, np.array(highest, np.uint8), dtype=np.uint8)

    def _start(self, seed: int | None, turns: int) -> None:
        self._world = self.settings.build(self.map, np.random.SeedSequence(seed))
        self._world.stagger(turns)
        self._connect()

    def _connect(self) -> None:
        self._calls = Calls()
        add_world(self._calls, self._world, self._stage)

    def __getstate__(self) -> dict[str, Any]:
        self._calls.write_back()
        return {name: value for name, value in vars(self).items() if name != "_calls"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy of an environment that was never seeded goes its own way."""
        self.__dict__.update(state)
        if not self._seeded:
            self._world = self._world.fork(np.random.SeedSequence())
            self._world.stagger(int(self._world.rng.integers(2**31)))
        self._connect()

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Discrete:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Any = None
    ) -> tuple[dict[str, Array], dict[str, Any]]:
        """Start the next episode or, with a seed, the first of a new run."""
        if seed is not None:
            self._start(seed, seed)
            self._seeded, self._episodes = True, 0
        elif not self._episodes and not self._seeded:  # so that forked processes differ too
            self._world = self._world.fork(np.random.SeedSequence())
            self._connect()
        seen = self._advance(RESET, self._episodes)
        self._episodes, self._steps = self._episodes + 1, 0
        done = self._stage.latest[:, FINISHED].tolist()
        self.agents = [name for name, number in self._numbers.items() if not done[number]]
        return {name: seen[self._numbers[name]] for name in self.agents}, {
            n: {} for n in self.agents
        }

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        agents, chosen, count = self.agents, self._stage.actions, self._space.actions
        if not agents:
            raise IblgridError("the episode is over, or has not begun: call reset")
        numbers = [self._numbers[name] for name in agents]
        for name, number in zip(agents, numbers, strict=True):
            action: Any = actions.get(name)
            if type(action) is not int and np.size(action) == 1:  # as vectorised wrappers give it
                action = np.asarray(action).item()
            if not (isinstance(action, int | float) and 0 <= action < count and action % 1 == 0):
                raise IblgridError(f"{name} needs an action from 0 to {count - 1}, not {action!r}")
            chosen[number] = action
        self._steps += 1
        out_of_time = self._steps >= self._space.max_steps
        seen, latest = self._advance(STEP, int(out_of_time)), self._stage.latest.tolist()
        # An agent that may yet be paid a share stays until the end, and its actions are ignored.
        held = self._pays_late and not out_of_time and self._world.active.any()
        observations, rewards, terminated, truncated, infos = results = tuple[dict[str, Any], ...](
            ({}, {}, {}, {}, {})
        )
        for name, number in zip(agents, numbers, strict=True):
            finished = latest[number][FINISHED] > 0
            observations[name], infos[name] = seen[number], {}
            rewards[name] = 0.0 if finished and held else latest[number][OUTCOME]
            terminated[name], truncated[name] = finished and not held, out_of_time and not finished
        self.agents = [] if out_of_time else [name for name in agents if not terminated[name]]
        if self.render_mode == "human":
            self.render()
        return results

    def _advance(self, row: int, number: int) -> Array:
        """Make one of the world's calls, and give every agent's observation."""
        optics, frames, seen = self._space.optics, self._stage.frames, np.empty_like(self._seen)
        try:
            if not optics.window:
                call_now(self._calls.rows, row, number)
                return frames.view(np.float32).copy()
            _call_and_see(self._calls.rows, row, number, frames, optics.width, seen)
        except Exception as error:
            raise self._calls.blamed(error) from None
        return seen

    def state(self) -> Array:
        """The whole world: its scene, and then 1 for each agent that is still active."""
        call_now(self._calls.rows, FILM, 0)
        return np.append(self._stage.scene, self._world.active).astype(np.float32)

    def render(self) -> str | Array | None:
        """The map, with @ for an agent and ! for a task: printed, as text, or as pixels."""
        world, agents = self._world, self.settings.agents
        if not isinstance(world, GridWorld):
            return None
        layout, scene = world.map, self.state()[:-agents].astype(int)
        cells = np.where(layout.walls.ravel() | world.ends_walk(), list(layout.cells), FLOOR)
        dots = scene[agents:]
        cells[dots[dots >= 0]], cells[scene[:agents]] = TASK, AGENT
        if self.render_mode == "rgb_array":
            colours = [COLOURS.get(c, FLOOR_COLOUR if c == FLOOR else TARGET_COLOUR) for c in cells]
            image = np.array(colours, np.uint8).reshape(layout.height, layout.width, 3)
            return image.repeat(PIXELS, axis=0).repeat(PIXELS, axis=1)
        text = "\n".join("".join(row) for row in cells.reshape(layout.height, layout.width))
        if self.render_mode == "human":
            print(text + "\n")
        return text if self.render_mode == "ansi" else None


@kernel
def _call_and_see(
    calls: Table, row: int, number: int, frames: Array, width: int, seen: Array
) -> None:
    call(calls, row, number)
    places = frames.shape[1] - 1
    for agent in range(len(seen)):
        seen[agent, 1], seen[agent, 0] = divmod(frames[agent, 0], width)
        for channel in range((seen.shape[1] - 2) // places):
            for place in range(places):
                seen[agent, 2 + channel * places + place] = frames[agent, 1 + place] >> channel & 1
