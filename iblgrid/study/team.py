"""`Team`: one team in your hands, to train, save, evaluate and look inside."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from iblgrid._compiled.snapshot import snapshot
from iblgrid.errors import IblgridError, unknown
from iblgrid.models.base import Engine, Model
from iblgrid.study.batches import episode_table
from iblgrid.study.condition import Run, digest
from iblgrid.study.descriptions import require_code
from iblgrid.study.design import Design, flat
from iblgrid.study.inspection import alone_on, situations_met
from iblgrid.study.lineup import Lineup
from iblgrid.study.resolution import as_typed, settings_of
from iblgrid.study.saved import SavedTeam, write_team
from iblgrid.study.simulation import Simulation, guarded
from iblgrid.study.veterans import Veterans, needs, require_fit
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld
from iblgrid.worlds.percept import Percept
from iblgrid.worlds.stage import check_world
lazy from iblgrid.plots.values import value_map, value_table

MapChoice = int | str | Path


class Team:
    """A team of agents and its world: one continuous run, which you play a piece at a time.

    The agents start untrained. Use a team to train, evaluate and look inside agents by hand, and a
    `Design` to compare conditions over many runs.

    Parameters
    ----------
    map
        A built-in map's number, or a map file. The default is 0 or, with the setting `load`, the
        map on which the loaded agents were trained.
    seed
        The same seed gives the same run, and the same as it would in a design.
    engine
        "compiled" is the fast one. "reference" runs the same models on PyIBL and PyTorch.
    **settings
        Any settings of the world and the agents, as in a design. `episodes` does not limit the
        training. It is only the length to which schedules such as `novice_at` refer.

    Examples
    --------
    >>> team = iblgrid.Team(map=2, team=["ibl", "ibl", "ibl", "q"], fov=3)
    >>> episodes = team.train(100)
    >>> len(episodes)  # a row per episode and agent
    400
    """

    def __init__(
        self,
        map: MapChoice | None = None,
        *,
        seed: int = 0,
        engine: Engine = "compiled",
        **settings: Any,
    ) -> None:
        self._start(_only_run(Design(seed=seed, engine=engine, settings=settings), map))

    def _start(self, run: Run) -> None:
        draws: list[Any] = []
        with guarded(run, draws):
            simulation = Simulation(run)
            simulation.load(Veterans.of(run.condition.lineup))
        self._take(simulation, draws)

    def _take(self, simulation: Simulation, draws: list[Any]) -> None:
        self._run, self._simulation, self._draws = simulation.run, simulation, draws
        self._trained, self._evaluations = len(simulation.played.records), 0
        # Each world that the team has trained in goes on from where it was left.
        self._worlds = {_identity(self._run): simulation}
        self._away = Counter[str]()  # the episodes that it has trained on other maps, by world

    @classmethod
    def load(
        cls, path: str | Path, map: MapChoice | None = None, *, seed: int = 0, **settings: Any
    ) -> Self:
        """Read a saved team, and put it in the world where it was trained.

        Parameters
        ----------
        path
            A file that `save` or `--save-teams` wrote.
        map
            Another map to put the team on, as a number or a file.
        seed
            The seed of its random draws, which start afresh.
        **settings
            Changes to the world or the agents. The team goes on from the episode that it had
            reached. If you set `episodes` or a schedule here, it counts from 0 again, so the
            world's scheduled changes are played again, and a removed agent is back.

        Examples
        --------
        >>> iblgrid.Team().save("team.npz")
        >>> iblgrid.Team.load("team.npz", spawn="common")
        <Team of ibl, ibl, ibl, ibl in the targets world>
        """
        saved = SavedTeam.read(path)
        world = saved.condition.world
        require_code(world, *saved.condition.seats)
        home = {"world": type(world), "agents": world.agents, "load": str(path), **as_typed(world)}
        changes, lineup = flat(settings), as_typed(saved.condition.lineup)
        goes_on = not changes.keys() & {"episodes", *world.scheduled(), *Lineup.schedules}
        if goes_on:
            home |= {name: lineup[name] for name in lineup.keys() & Lineup.schedules}
        design = Design(seed=seed, engine=saved.engine, settings=home | changes)
        team = cls.__new__(cls)
        team._start(_only_run(design, map))
        team._trained = saved.trained if goes_on else 0
        if (gone := team._departed) is not None and f"seat{gone}.load" in changes:
            raise IblgridError(
                f"seat{gone}.load would have no effect: remove_seat has taken that seat out of "
                "the team; choose another seat, or set remove_seat='none'"
            )
        return team

    @classmethod
    def after(cls, simulation: Simulation) -> Self:
        """The team of a run that has been played."""
        team = cls.__new__(cls)
        team._take(simulation, [])
        return team

    @property
    def _departed(self) -> int | None:
        """The seat that was empty in the latest episode of training, if any was."""
        lineup = self._run.condition.lineup
        removal = lineup.removal_episode(self._run.length)
        has_left = removal is not None and removal <= max(self._trained - 1, 0)
        return lineup.remove_seat if has_left else None

    def __repr__(self) -> str:
        kinds = ", ".join(learner.name for learner in self._run.condition.seats)
        return f"<Team of {kinds} in the {self._run.condition.world.name} world>"

    def train(self, episodes: int, map: MapChoice | None = None, **world: Any) -> pd.DataFrame:
        """Play some more episodes, and learn from them.

        Training in several calls gives the same rows as training in one.

        Parameters
        ----------
        episodes
            How many more episodes to play.
        map
            Another map, for this call alone.
        **world
            Other settings of the world, for this call alone.

        Returns
        -------
        DataFrame
            A row per episode and agent, as in `episodes.csv`. The episodes are numbered on from
            the last call.

        Examples
        --------
        >>> team = iblgrid.Team()
        >>> first, second = team.train(10), team.train(2, spawn="common")
        >>> second["episode"].unique().tolist()
        [10, 11]
        """
        run, first, parts = self._outing(episodes, map, world), self._trained, []
        if (map is not None or world) and run.condition.world.space(run.map)[
            :4
        ] != self._simulation.space[:4]:
            raise IblgridError(
                "to train in a world of another shape, save the team and load it there"
            )
        with guarded(self._run, self._draws):
            if (key := _identity(run)) not in self._worlds:
                self._worlds[key] = Simulation(run, self._simulation.seats)
            simulation = self._worlds[key]
            simulation.seats = self._simulation.seats  # one list, whichever world changes it
            for records, _ in simulation.batches(range(first, first + int(episodes))):
                parts.append(records)
                self._trained += len(records)
                self._away[key] += len(records) * (map is not None)
            simulation.require_healthy()
        return episode_table([(run, np.concatenate(parts))], first)

    def evaluate(self, episodes: int, map: MapChoice | None = None, **world: Any) -> pd.DataFrame:
        """Test the team without changing it. Every episode starts from what it knows now.

        An agent still learns within an episode, and forgets that when the episode ends.

        Parameters
        ----------
        episodes
            How many episodes to play.
        map
            Another map, for this call alone.
        **world
            Other settings of the world, for this call alone.

        Returns
        -------
        DataFrame
            A row per episode and agent, as in `episodes.csv`. Each call has its own random draws,
            and its own number in the column `replicate`.

        Examples
        --------
        >>> team = iblgrid.Team()
        >>> training = team.train(100)
        >>> success = iblgrid.coordination(team.evaluate(20, spawn="common"))
        """
        run = self._outing(episodes, map, world)
        if not all(learner.can_freeze(run.engine) for learner in run.condition.seats):
            raise IblgridError("a team with a PyIBL agent or a `custom` seat cannot be evaluated")
        self._evaluations += 1
        familiar, frozen = self._worlds.get(_identity(run)), {"frozen": True}
        seats = tuple(learner.model_copy(update=frozen) for learner in run.condition.seats)
        # Whatever is scheduled stays as it was in the latest episode of training.
        latest = max(self._trained - 1, 0)
        gone = Lineup(remove_seat=self._departed, remove_at=0)
        condition = replace(run.condition, seats=seats, lineup=gone)
        run = replace(run, condition=condition, replicate=run.replicate + self._evaluations)
        with guarded(run):
            trial = Simulation(
                run, world=familiar.world.fork(run.world_seed()) if familiar else None
            )
            trial.world.hold(latest)
            for agent, seat in enumerate(self._simulation.seats):
                if isinstance(seat, Model):
                    trial.seats[agent] = seat = seat.fork(run.seat_seed(agent))
                    seat.frozen = True
                else:
                    trial.teach(agent, "seat", snapshot(seat, "seat"))
            batches = trial.batches(range(self._trained, self._trained + int(episodes)))
            return episode_table([(run, np.concatenate([records for records, _ in batches]))])

    def save(self, path: str | Path) -> None:
        """Write the team to a file, for `Team.load` or for a design's setting `load`.

        The file names the map on which it has trained most. A team with a PyIBL agent, or with
        a model that is not compiled, cannot be saved.

        Parameters
        ----------
        path
            The file to write. Its name usually ends in .npz.

        Examples
        --------
        >>> team = iblgrid.Team()
        >>> training = team.train(100)
        >>> team.save("team.npz")
        """
        if not self._run.is_storable:
            raise IblgridError("a team with a PyIBL agent or a plain Python model cannot be saved")
        run, episodes = (
            self._run,
            Counter({_identity(self._run): self._trained - self._away.total()}),
        )
        for key, _ in (episodes + self._away).most_common(1):
            most = self._worlds[key].run
            maps = {"own_maps": most.condition.world.own_maps}
            condition = replace(run.condition, world=run.condition.world.model_copy(update=maps))
            run = replace(run, condition=condition, map=most.map)
        write_team(Path(path), run, self._simulation.team_state(), self._trained)

    def _outing(self, episodes: int, map: MapChoice | None, changes: dict[str, Any]) -> Run:
        """The team's run, moved to another map or world if it is asked to and fits there."""
        home, condition = self._run, self._run.condition
        kind, own_maps, number = type(condition.world), condition.world.own_maps, home.map
        World(episodes=episodes)
        if map is not None:
            elsewhere = Design().on(map)
            own_maps, number = elsewhere.own_maps, elsewhere.first_map
        for name in changes.keys() - settings_of(kind):
            raise unknown("setting of the world", name, settings_of(kind))
        for name in changes.keys() & condition.world.scheduled():
            raise IblgridError(
                f"{name} is part of the team's schedule, so it cannot change for one call"
            )
        world = kind.parse(dict(condition.world) | changes | {"own_maps": own_maps})
        for name in sorted(changes.keys() & world.idle()):
            raise IblgridError(f"{name} would have no effect {world.idle()[name]}")
        if map is not None or changes:
            check_world(world)
            if number >= max(world.most_maps, len(own_maps)):
                raise IblgridError(f"the world {world.name} has no map {number}")
            if world.agents != condition.world.agents:
                raise IblgridError(
                    f"the team has {len(condition.seats)} agents, not {world.agents}"
                )
            for agent, seat in enumerate(condition.seats):
                trained = needs(seat, condition.world, home.map, agent, home.engine)
                require_fit("the team", trained, needs(seat, world, number, agent, home.engine))
        so_far = world.model_copy(update={"episodes": self._trained + int(episodes)})
        for learner in {seat.name: seat for seat in condition.seats}.values():
            learner.check(so_far, home.engine)
        return replace(home, condition=replace(condition, world=world), map=number)

    def values(self, agent: int = 0) -> pd.DataFrame:
        """Return an agent's value of each action: its blended value without noise, or its Q-value.

        On a grid there is a row per cell, as if the agent stood there with nothing else in sight.
        In any other world there is a row per situation that random play meets, up to 200.

        Parameters
        ----------
        agent
            The agent's seat, counting from 0.

        Examples
        --------
        >>> list(iblgrid.Team().values(agent=0))
        ['x', 'y', 'up', 'down', 'left', 'right', 'best']
        """
        seat, world = self._seat(agent, "action_values"), self._simulation.world
        with guarded(self._run):
            percepts: Iterable[Percept]
            if isinstance(world, GridWorld):
                cells = np.flatnonzero(~world.map.walls.ravel() & ~world.ends_walk())
                where = pd.DataFrame({"x": cells % world.width, "y": cells // world.width})
                percepts = alone_on(self._run, agent, cells.tolist())
            else:
                percepts = situations_met(self._run, agent)
                where = pd.DataFrame({"situation": [percept.situation for percept in percepts]})
            seat = seat.fork(seed=0) if isinstance(seat, Model) else seat.prepared(4)
            values = [np.array(seat.action_values(percept)) for percept in percepts]
            table = pd.DataFrame(values, columns=list(world.actions), dtype=float)
        clear = table.eq(table.max(axis=1), axis=0).sum(axis=1) == 1
        return pd.concat([where, table, table.idxmax(axis=1).where(clear).rename("best")], axis=1)

    def value_map(self, agent: int = 0) -> Figure:
        """Draw an agent's `values`: on the map if the world is a grid, or else as a coloured table.

        Parameters
        ----------
        agent
            The agent's seat, counting from 0.

        Examples
        --------
        >>> team = iblgrid.Team()
        >>> training = team.train(100)
        >>> team.value_map(agent=0).savefig("values.png")
        """
        values, world = self.values(agent), self._simulation.world
        title, name = f"Agent {agent}", self._run.condition.seats[agent].value_name
        if isinstance(world, GridWorld):
            return value_map(values, world, title, name)
        return value_table(values, title, name)

    def explain(self, agent: int, x: int, y: int, seed: int | None = None) -> pd.DataFrame:
        """List the instances behind an IBL agent's decision, as if it stood alone on a cell.

        Parameters
        ----------
        agent
            The agent's seat, counting from 0.
        x, y
            The cell's column and row, counting from 0 at the top left.
        seed
            If given, activation noise is drawn with this seed. Otherwise there is no noise.

        Examples
        --------
        >>> instances = iblgrid.Team().explain(agent=0, x=5, y=5)
        >>> instances["outcome"].tolist()  # untrained, it has only the default utility of each move
        [0.4, 0.4, 0.4, 0.4]
        """
        seat, world = self._seat(agent, "explain"), self._simulation.world
        if not isinstance(world, GridWorld):
            raise IblgridError(f"the world {world.name} has no cells; use `values`")
        if not (0 <= x < world.width and 0 <= y < world.height) or world.map.walls[y, x]:
            raise IblgridError(
                f"({x}, {y}) is not a floor cell of the {world.width} x {world.height} map"
            )
        with guarded(self._run):
            (percept,) = alone_on(self._run, agent, [y * world.width + x])
        table = seat.explain(percept, seed)
        table.insert(0, "move", np.array(world.actions)[table.pop("option")])
        return table

    def _seat(self, agent: int, ability: str) -> Any:
        seats = self._simulation.seats
        if agent not in range(len(seats)):
            raise unknown("agent", agent, range(len(seats)))
        seat = seats[agent]
        if not hasattr(seat, ability) or (isinstance(seat, Model) and not seat.has_values()):
            able = (
                "compiled ibl (with no habit)" if ability == "explain" else "compiled ibl, q or dqn"
            )
            own = "" if ability == "explain" else ", or a model with `action_values`"
            raise IblgridError(f"agent {agent} has nothing to show: that takes a {able} agent{own}")
        return seat


def _identity(run: Run) -> str:
    world = run.condition.world
    return digest(world.model_dump(mode="json"), [str(own) for own in world.own_maps], run.map)


def _only_run(design: Design, map: MapChoice | None) -> Run:
    (condition,) = (design if map is None else design.on(map)).conditions()
    return Run(condition, condition.maps[0], 0, design.seed, design.engine)
