"""The one episode loop. It is compiled when every seat is, and otherwise runs as Python."""

from collections.abc import Sequence

from iblgrid.agents.base import Seat
from iblgrid.agents.team import CompiledTeam, PythonTeam, compiled_team, is_compiled
from iblgrid.compiled.arrays import Array
from iblgrid.compiled.jit import kernel
from iblgrid.worlds.base import World
from iblgrid.worlds.movement import IDLE


def episode_loop(world: World, team: CompiledTeam | PythonTeam, first: int, records: Array) -> None:
    crowd = world.crowd
    agents = len(crowd.cell)
    for episode in range(len(records)):
        world.reset(first + episode)
        for _ in range(world.max_steps):
            for agent in range(agents):
                if crowd.active[agent]:
                    crowd.action[agent] = team.act(world, agent)
            anyone_active = world.step()
            for agent in range(agents):
                if crowd.event[agent] != IDLE:
                    team.learn(world, agent)
            if not anyone_active:
                break
        for agent in range(agents):
            team.end_episode(world, agent)
            records[episode, agent] = crowd.record[agent]


compiled_loop = kernel(episode_loop)


def play(world: World, seats: Sequence[Seat], first: int, records: Array) -> list[Seat]:
    """Play from episode `first`, filling `records[episode, agent]`. Returns the seats after it."""
    seats = [seat.prepared(len(records) * world.max_steps) for seat in seats]
    if is_compiled(seats):
        compiled_loop(world, compiled_team(seats), first, records)
    else:
        episode_loop(world, PythonTeam(seats), first, records)
    return seats
