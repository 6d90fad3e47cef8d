"""`Results`: a results folder's tables, and its figures, teams and episodes to look at."""

import logging
from pathlib import Path

lazy from matplotlib.figure import Figure

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError, unknown
from iblgrid.replications import study_for
from iblgrid.study.condition import Level, Run
from iblgrid.study.descriptions import require_code
from iblgrid.study.figures import figure_named
from iblgrid.study.results import ResultTables
from iblgrid.study.simulation import Simulation, guarded
from iblgrid.study.store import Store
from iblgrid.study.team import Team
from iblgrid.study.veterans import Veterans
from iblgrid.worlds.grid import GridWorld
lazy from iblgrid.plots.generic import learning
lazy from iblgrid.plots.replay import require_drawable, write_replay

WORTH_A_WARNING = 20  # seconds

log = logging.getLogger("iblgrid")


class Results(ResultTables):
    """The results of a study: its tables as DataFrames, and its figures, teams and episodes.

    `run`, `load` and `report` each return one.

    Attributes
    ----------
    folder
        The results folder.

    Examples
    --------
    >>> results = iblgrid.load("data/specialization")
    >>> results.factors
    ['rewards', 'spawn', 'fov']
    >>> coordination = results.summary.query("metric == 'coordination'")
    """

    def figure(self, name: str | int) -> Figure:
        """Draw one of the study's figures, and return it as a Matplotlib figure.

        Parameters
        ----------
        name
            Its number, or the words of its file name. For figure-2-conditions.png, either 2 or
            "conditions" will do.

        Examples
        --------
        >>> iblgrid.load("data/specialization").figure("conditions").savefig("conditions.pdf")
        """
        return figure_named(study_for(self.design).figures(self), name)

    def learning_curves(self, metric: str) -> Figure:
        """Draw how a metric changes over the episodes, with a line per condition.

        Parameters
        ----------
        metric
            Any metric of `curves.csv`, such as "efficiency".

        Examples
        --------
        >>> figure = iblgrid.load("data/specialization").learning_curves("wall_collisions")
        """
        if metric not in (metrics := self.curves["metric"].unique()):
            raise unknown("metric", metric, metrics)
        return learning(self.curves, self.factors, [metric])

    def team(self, /, **keys: Level) -> Team:
        """Return the trained team of one run. If it was not saved, the run is played again.

        Parameters
        ----------
        **keys
            The run's levels by factor, and its `map` and `replicate`. The first run that matches
            is used.

        Examples
        --------
        >>> design = iblgrid.Design(factors={"fov": [1, 3]}, settings={"episodes": 20}, maps=2)
        >>> results = iblgrid.run(design, figures=False, progress=False)
        >>> results.team(fov=3, map=1)
        <Team of ibl, ibl, ibl, ibl in the targets world>
        """
        run = self.find_run(**keys)
        path = Store(self.folder).team_path(run)
        return Team.load(path) if path.exists() else Team.after(self._again(run, run.length))

    def replay(self, path: str | Path, episode: int = -1, /, **keys: Level) -> None:
        """Draw one episode of one run to a file.

        Parameters
        ----------
        path
            The file to write. A .gif is an animation. A .png, .pdf or .svg is a strip of frames.
        episode
            The episode's number, from 0. A negative one counts from the end.
        **keys
            The run's levels by factor, and its `map` and `replicate`. The first run that matches
            is used.

        Examples
        --------
        >>> design = iblgrid.Design(settings={"episodes": 20}, maps=2)
        >>> iblgrid.run(design, figures=False, progress=False).replay("last.png", -1, map=1)
        """
        require_drawable(Path(path))
        run = self.find_run(**keys)
        if not -run.length <= episode < run.length:
            raise IblgridError(f"there is no episode {episode}: they are 0 to {run.length - 1}")
        settings, episode = run.condition.world, episode % run.length
        if not isinstance(settings, GridWorld):  # a grid can be drawn as the world it extends
            require_code(settings)
        film = self._film(run, episode)
        with guarded(run):
            world = settings.build(run.map, run.world_seed())
            write_replay(Path(path), film, world, f"{run} episode={episode}")

    def _film(self, run: Run, episode: int) -> Array:
        stored = Store(self.folder).load(run, films=True)
        if stored and episode in stored.films:
            return stored.films[episode]
        return self._again(run, episode + 1).played.films[episode]

    def _again(self, run: Run, episodes: int) -> Simulation:
        """The same seed gives the same run, which is checked against the stored one."""
        stored = Store(self.folder).load(run)
        if not stored or len(stored.records) < episodes:
            raise IblgridError(f"{self.folder} lacks the stored run {run}; run the study first")
        require_code(run.condition.world, *run.condition.seats)
        if (seconds := stored.seconds * episodes / len(stored.records)) > WORTH_A_WARNING:
            log.warning("Playing the run again, which takes about %.0f s.", seconds)
        with guarded(run):
            simulation = Simulation(run)
            simulation.load(Veterans.of(run.condition.lineup))
            simulation.play(episodes)
        if not simulation.played.repeats(stored):
            raise IblgridError(
                f"the stored run {run} now comes out differently: iblgrid, a library, your code or "
                "a file that it loads has changed"
            )
        return simulation
