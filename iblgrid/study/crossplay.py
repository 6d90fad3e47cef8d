"""Cross-play: how well agents that were trained in different teams do together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from iblgrid.errors import IblgridError, unknown
from iblgrid.study.saved import SavedTeam
from iblgrid.study.team import MapChoice, Team
from iblgrid.study.veterans import require_one_map
lazy from iblgrid.plots.values import cross_play_matrix

MOST_TEAMS = 100


@dataclass(frozen=True)
class CrossPlay:
    """The results of `cross_play`: how well each mixture of two teams did.

    Attributes
    ----------
    table
        A row per `host` team and `guest` team, with the mean of each of the world's metrics.
    score
        The name of the world's main metric.

    Examples
    --------
    >>> iblgrid.cross_play([iblgrid.Team(), iblgrid.Team()], episodes=5).score
    'coordination'
    """

    table: pd.DataFrame
    score: str

    def matrix(self, metric: str | None = None) -> pd.DataFrame:
        """Return one metric as a table with a row per host and a column per guest.

        Parameters
        ----------
        metric
            A column of `table`. The default is the one that `score` names.

        Examples
        --------
        >>> mixtures = iblgrid.cross_play([iblgrid.Team(), iblgrid.Team()], episodes=5)
        >>> mixtures.matrix("efficiency").shape
        (2, 2)
        """
        if (metric := metric or self.score) not in self.table.columns[2:]:
            raise unknown("metric", metric, self.table.columns[2:])
        names = self.table["host"].unique()
        return self.table.pivot(index="host", columns="guest", values=metric).loc[names, names]

    def figure(self, metric: str | None = None) -> Figure:
        """Draw `matrix` as a heatmap.

        Parameters
        ----------
        metric
            A column of `table`. The default is the one that `score` names.

        Examples
        --------
        >>> mixtures = iblgrid.cross_play([iblgrid.Team(), iblgrid.Team()], episodes=5)
        >>> mixtures.figure().savefig("cross-play.png")
        """
        return cross_play_matrix(self.matrix(metric), metric or self.score)


def cross_play(
    teams: Mapping[Any, Team | str | Path] | Sequence[Team | str | Path],
    episodes: int = 200,
    *,
    guests: Sequence[int] | None = None,
    map: MapChoice | None = None,
    seed: int = 0,
) -> CrossPlay:
    """Test how well agents that were trained in different teams do together.

    For each pair of teams, some agents of the guest team take their own seats in the host team.
    The mixture is evaluated in the host's world. When host and guest are the same, the team plays
    as it was trained.

    Parameters
    ----------
    teams
        Trained teams or their files, as a list, or as a dict with a name for each.
    episodes
        How many episodes each mixture plays.
    guests
        The seats that the guest team fills. The default is the later half of the seats.
    map
        The map to play on, as a number or a file. It is needed if the teams were trained on
        different ones.
    seed
        The seed of the random draws.

    Examples
    --------
    >>> teams = [iblgrid.Team(seed=seed) for seed in range(3)]
    >>> training = [team.train(100) for team in teams]
    >>> iblgrid.cross_play(teams, episodes=10).matrix().shape
    (3, 3)
    """
    named = dict(teams) if isinstance(teams, Mapping) else dict(enumerate(teams))
    if not 2 <= len(named) <= MOST_TEAMS:
        raise IblgridError(f"cross-play takes from 2 to {MOST_TEAMS} teams, not {len(named)}")
    if pd.Index(list(named), tupleize_cols=False).hasnans:
        raise IblgridError("a team cannot be called None or NaN")
    with TemporaryDirectory() as folder:
        files = {}
        for number, (name, team) in enumerate(named.items()):
            files[name] = Path(folder, f"team-{number}.npz") if isinstance(team, Team) else team
            if isinstance(team, Team):
                team.save(files[name])
        if map is None:
            require_one_map({name: SavedTeam.read(file) for name, file in files.items()}, "map=")
        tables = [_visits(files, host, episodes, guests, map, seed) for host in files]
        score = SavedTeam.read(next(iter(files.values()))).condition.world.score
    return CrossPlay(pd.concat(tables, ignore_index=True), score)


def _visits(
    files: Mapping[Any, str | Path],
    host: Any,
    episodes: int,
    guests: Sequence[int] | None,
    map: MapChoice | None,
    seed: int,
) -> pd.DataFrame:
    """One host's rows. Each guest's visit is a replicate, so that all are measured together."""
    world, visits = SavedTeam.read(files[host]).condition.world, list[pd.DataFrame]()
    seats = range(world.agents // 2, world.agents) if guests is None else guests
    if not len(seats) or not set(seats) <= set(range(world.agents)):
        raise IblgridError(f"guests should list one or more of the seats 0 to {world.agents - 1}")
    for guest, file in files.items():
        visitors = {f"seat{seat}.load": f"{file}:{seat}" for seat in seats}
        try:
            played = Team.load(files[host], map, seed=seed, **visitors).evaluate(episodes)
        except IblgridError as error:
            cause = str(error).replace(f"the team in {file}", "the guest")
            raise IblgridError(f"{guest} cannot visit {host}: {cause}") from None
        visits.append(played.assign(replicate=len(visits)))
    played = pd.concat(visits, ignore_index=True)
    metrics = world.run_metrics(played, world.team_metrics(played).reset_index()).sort_index()
    pairs = pd.DataFrame({"host": [host] * len(files), "guest": list(files)})
    return pairs.join(metrics.reset_index(drop=True))
