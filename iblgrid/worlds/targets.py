"""The target world of McDonald, Nguyen and Gonzalez: each agent must find a target of its own.

Actions: up, down, left, right.
Observations: the agent's cell and, by identity, the cell of each teammate within `fov`.
Rewards: a target's value on arrival; otherwise minus the cost of the step or the collision.
End: an agent that arrives stays, blocks its target and stops acting. The episode ends when all
have arrived, or after `max_steps`.
"""

import zlib
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from iblgrid._compiled.arrays import Array, constant, within
from iblgrid._compiled.objects import compiled
from iblgrid._compiled.random import shuffle
from iblgrid.analysis import metrics
from iblgrid.analysis.intervals import RUN_KEYS
from iblgrid.errors import IblgridError
from iblgrid.settings import BySeat
from iblgrid.worlds.attributes import Attribute, position
from iblgrid.worlds.base import EPISODE_KEYS, MAX_AGENTS, MAX_EPISODES, MAX_STEPS
from iblgrid.worlds.generator import SHIPPED, Placement, target_map, with_spawns
from iblgrid.worlds.grid import Area, Window, require_reachable, require_spawns
from iblgrid.worlds.maps import NOWHERE, Map
from iblgrid.worlds.payoffs import PayingGrid
from iblgrid.worlds.percept import FRAME_CHANNELS, SELF, Optics

MOST_DRAWS = 20_000
# Paul Tol's muted colours: safe for colour blindness, and unlike those of the conditions.
COLOURS = ("#332288", "#DDCC77", "#44AA99", "#AA4499", "#88CCEE", "#117733", "#CC6677")


@compiled
class Targets(PayingGrid):
    """The target world, in which each agent must walk to a target of its own.

    For a new rule, subclass it and override `payoff` or one of the methods of `GridWorld`.

    Attributes
    ----------
    target
        For each cell, the number of the target on it, or -1.
    value
        For each target, what it pays in this episode.

    Examples
    --------
    >>> class Slippery(iblgrid.Targets):
    ...     slip: float = iblgrid.parameter(0.1, 0, 1)
    ...
    ...     def destination(self, agent, action):
    ...         slips = self.rng.random() < self.slip
    ...         return super().destination(agent, self.rng.integers(0, 4) if slips else action)
    >>> episodes = iblgrid.Team(world=Slippery, slip=0.3).train(2)
    """

    place_kind = "target"
    labels = ("target",)
    score = "coordination"
    usual_maps = SHIPPED
    most_maps = 100_000
    reserved = PayingGrid.reserved | {"target", "spawns", "order"}

    episodes: int = Field(default=1000, ge=1, le=MAX_EPISODES)
    """The number of episodes per run."""
    max_steps: int = Field(default=31, ge=1, le=MAX_STEPS)
    """The most steps that an episode can last."""
    agents: int = Field(default=4, ge=1, le=MAX_AGENTS)
    """The number of agents. On a map of your own, the default is one per spawn cell."""
    rewards: Literal["dirichlet", "uniform"] = "uniform"
    """With uniform, every target pays 1. With dirichlet, the targets pay unequal shares of 1,
    which are drawn once per map.
    """
    concentration: float = Field(default=0.5, ge=0.001, le=5)
    """The Dirichlet distribution's parameter: lower values give more unequal rewards. A draw
    counts only if the best target pays at least twice the second.
    """
    spawn: Literal["common", "distinct"] = "distinct"
    """Whether all agents start on one spawn cell, or each on its own."""
    spawn_order: Literal["rotating", "random"] = "rotating"
    """Whether agents take the spawn cells in turn from episode to episode, or at random."""
    placement: Placement = "clustered"
    """On built-in maps, whether the spawn cells lie within one 3 x 3 patch, or anywhere."""
    fov: Window = 1
    """The field of view: the side of the square in which an agent sees its teammates. At 1 it
    sees none. It can differ by seat.
    """
    fov_by_seat: BySeat[Window] = ()
    broadcast: bool = False
    """Whether every agent is told which targets are taken."""
    step_cost: float = Field(default=0.01, ge=0, le=1000)
    """The cost of each move that reaches no target."""
    collision_cost: float = Field(default=0.05, ge=0, le=1000)
    """The cost of a move that runs into a wall or an agent, in place of `step_cost`."""

    def _begin(self, number: int, seed: np.random.SeedSequence) -> None:
        super()._begin(number, seed)
        self.target, self._target_cells = self.map.place, constant(np.array(self.map.targets))
        self.spawns = self.map.spawns.copy()
        cells = np.arange(len(self.target), dtype=np.int32)
        self._y, self._x = map(constant, np.divmod(cells, self.width))
        self._common_spawn, self._random_spawn = (
            self.spawn == "common",
            self.spawn_order == "random",
        )
        self._radius, self._window = constant(np.array(self.sides()) // 2), max(self.sides())
        seen = 1 if self._window == 1 else self.agents
        self._key = np.zeros(seen + len(self.value) * self.broadcast, np.int32)
        self._earned = np.zeros(self.agents)  # before the team's share is taken
        self._unstored |= {"_key", "_earned"}

    def reset(self, episode: int) -> None:
        """Put the agents on their spawn cells."""
        self._clear()
        self._set_payoffs(episode)
        if self._random_spawn:
            shuffle(self.draws, self.spawns)
        for agent in range(self.agents):
            turn = episode if self._common_spawn else episode + agent
            self._spawn(agent, self.spawns[turn % len(self.spawns)])

    def payoff(self, agent: int, cell: int) -> float:
        """Return what an agent is paid for reaching a target.

        Parameters
        ----------
        agent
            The agent's number, from 0.
        cell
            The cell of the target.

        Examples
        --------
        >>> class OwnTarget(iblgrid.Targets):
        ...     def payoff(self, agent, cell):
        ...         return 1.0 if self.target[cell] == agent else 0.2
        """
        return self.value[self.target[cell]]

    def resolve(self, agent: int) -> None:
        """Pay an agent that has arrived, and charge any other for its step or its collision."""
        target = self.target[self.cell[agent]]
        if target == NOWHERE:
            self.charge(agent, self.collision_cost if self.collided(agent) else self.step_cost)
        else:
            self._earned[agent] = self.payoff(agent, self.cell[agent])
            self.pay(agent, (1 - self.team_share) * self._earned[agent])
            self.place[agent] = target
            self.finish(agent)

    def end_episode(self) -> None:
        """Pay the team's share of what the targets that were reached are worth."""
        if self.team_share:
            reached, total = False, 0.0
            for agent in range(self.agents):
                if self.place[agent] != NOWHERE:
                    reached, total = True, total + self._earned[agent]
            if reached:
                self._pay_team(total)

    @property
    def pays_late(self) -> bool:
        return self.team_share > 0 or self.overrides("end_episode", Targets)

    def situation(self, agent: int) -> Array:
        """The agent's cell or, if it sees others, every agent's cell; and then any broadcast."""
        cell, key = self.cell, self._key
        if self._window == 1:
            key[0] = cell[agent]
        else:
            for other in range(len(cell)):
                key[other] = cell[other] if self._sees(agent, other) else NOWHERE
        for target in range(len(self.value) * self.broadcast):
            key[len(key) - 1 - target] = self.occupants[self._target_cells[target]]
        return key

    def _attributes(self, whole_view: bool) -> list[Attribute]:
        if self.overrides("full_situation" if whole_view else "situation", Targets):
            return []
        if whole_view:
            return self._attributes(False)
        size, cells = (self.width, self.height), 1 if self._window == 1 else self.agents
        positions = [position(*size, n, NOWHERE, seen=n > 0, among=cells) for n in range(cells)]
        return [
            *(each for pair in positions for each in pair),
            *map(Attribute, range(cells, len(self._key))),
        ]

    def observe(self, agent: int, frame: Array) -> bool:
        """The situation as a frame, with a channel per agent and per target that is taken."""
        cell, window = self.cell, self._window
        frame[:] = 0
        here = frame[0] = cell[agent]
        centre = 1 + window * window // 2
        frame[centre] = SELF
        for other in range(len(cell)):
            if other != agent and self._sees(agent, other):
                dx, dy = self._x[cell[other]] - self._x[here], self._y[cell[other]] - self._y[here]
                # Teammates beyond the frame's channels share its last one.
                channel = min(other + (other < agent), FRAME_CHANNELS - 1)
                frame[centre + dy * window + dx] |= SELF << channel
        for target in range(min(len(self.value) * self.broadcast, FRAME_CHANNELS - self.agents)):
            frame[centre] |= self.occupants[self._target_cells[target]] << (self.agents + target)
        return 0 <= here < len(self.target)

    def _sees(self, agent: int, other: int) -> bool:
        here, there, radius = self.cell[agent], self.cell[other], self._radius[agent]
        across, down = abs(self._x[there] - self._x[here]), abs(self._y[there] - self._y[here])
        return other == agent or (radius > 0 and there != NOWHERE and max(across, down) <= radius)

    def sides(self) -> list[int]:
        return [dict(self.fov_by_seat).get(agent, self.fov) for agent in range(self.agents)]

    def shape(self, number: int, agent: int) -> dict[str, Any]:
        return super().shape(number, agent) | {"broadcast": self.broadcast}

    def reseated(self, old: int, new: int) -> list[int] | None:
        """A situation lists the agents by seat, so the two seats change places in it."""
        order = list(range(self.space(0).situation_sizes[0]))
        if max(self.sides()) > 1:
            order[old], order[new] = new, old
        return order

    def goals(self) -> tuple[tuple[int, float], ...]:
        cells = np.flatnonzero((self.target != NOWHERE) & (self.occupants == 0))
        return tuple(zip(cells.tolist(), self.value[self.target[cells]].tolist(), strict=True))

    def stagger(self, turns: int) -> None:
        self.spawns[:] = np.roll(self.spawns, -(turns % len(self.spawns)))

    def ends_walk(self) -> Array:
        return self.target != NOWHERE

    def is_sound(self) -> bool:
        return super().is_sound() and within(self.spawns, len(self.target))

    def areas(self) -> list[Area]:
        return [
            Area(f"Target {name} ({round(value, 3):g})", COLOURS[n % len(COLOURS)], [cell], name)
            for n, (name, cell, value) in enumerate(
                zip(self.map.names, self.map.targets, self.value.tolist(), strict=True)
            )
        ]

    def legend_title(self) -> str:
        return "Payoffs at first" if self.payoffs else f"{self.rewards.capitalize()} rewards"

    def table(self, records: Array, number: int) -> dict[str, Any]:
        columns = super().table(records, number)
        if any(len(each.names) < self.agents for each in self.own_maps or [self.layout(number)]):
            # Not all can arrive, so `coordination` needs to know how many can.
            columns["targets"] = np.full(len(records), len(self.layout(number).names))
        return columns

    def team_metrics(self, episodes: pd.DataFrame) -> pd.DataFrame:
        efficiency = episodes.assign(efficiency=metrics.trajectory_efficiency(episodes))
        table = efficiency.groupby(EPISODE_KEYS)[["efficiency"]].mean()
        table["coordination"] = metrics.coordinated(episodes, EPISODE_KEYS).astype(float)
        return table.join(super().team_metrics(episodes))

    def run_metrics(self, episodes: pd.DataFrame, team: pd.DataFrame) -> pd.DataFrame:
        table = super().run_metrics(episodes, team)
        outcomes = episodes[[*RUN_KEYS, "agent", "target"]]
        table.insert(1, "specialization", metrics.specialization(outcomes))
        return table

    def idle(self) -> dict[str, str]:
        idle = {"concentration": "with uniform rewards"} if self.rewards == "uniform" else {}
        idle |= {"placement": "on a map of your own"} if self.own_maps else {}
        return super().idle() | idle

    def built_in_map(self, number: int) -> Map:
        layout = target_map(number, self.placement)
        return with_spawns(layout, self.agents) if self.spawn == "distinct" else layout

    def check_map(self, layout: Map) -> None:
        for cell in np.flatnonzero(layout.place != NOWHERE).tolist():
            if cell != layout.targets[layout.place[cell]]:
                raise IblgridError(
                    f"{layout.where_cell(cell)}: a second target {layout.cells[cell]}; give each "
                    "its own letter or *, or set world=rooms if the letters mark rooms"
                )
        require_spawns(layout, layout.spawns, self.agents if self.spawn == "distinct" else 1)
        require_reachable(layout, self.place_kind, through_places=False)
        if self.payoffs and self.rewards != "uniform":
            raise IblgridError(f"rewards={self.rewards} would have no effect, since payoffs is set")
        super().check_map(layout)
        self.values(layout)

    def optics(self, layout: Map) -> Optics:
        window, teammates = max(self.sides()), 2 ** min(self.agents, FRAME_CHANNELS) - 2
        channels = self.agents + len(layout.names) * self.broadcast
        lossy = channels > FRAME_CHANNELS and (window > 1 or self.broadcast)
        optics = Optics(
            layout.height, layout.width, window, min(channels, FRAME_CHANNELS), teammates
        )
        return optics._replace(lossy=lossy)

    def values(self, layout: Map) -> Array:
        """What each target pays. A map has one Dirichlet draw, whatever the spawns or the seed."""
        if self.rewards == "uniform":
            return super().values(layout)
        rng = np.random.default_rng(zlib.crc32(layout.place.astype("<i4").tobytes()))
        for _ in range(MOST_DRAWS):
            values = rng.dirichlet(np.full(len(layout.names), self.concentration))
            best, *others = sorted(values, reverse=True)
            if best >= 2 * max(others, default=0):
                return values
        raise IblgridError(
            f"at concentration={self.concentration:g}, hardly any draw makes one of "
            f"{len(layout.names)} targets pay twice the next; lower the concentration"
        )
