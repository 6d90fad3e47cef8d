"""Repeated games: in each round all players choose at once, and each is paid for the choices.

A round is an episode of one step. This file uses only what a user's own world can.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.objects import compiled
from iblgrid.declared import parameter
from iblgrid.errors import IblgridError
from iblgrid.settings import Listed, Nested
from iblgrid.worlds.base import (
    EPISODE_KEYS,
    MAX_AGENTS,
    MAX_EPISODES,
    NEVER,
    World,
    require_schedule,
)

NOTHING = -1  # chosen before the first round
MOST_PLANS = 100_000  # joint choices that a planner compares


@compiled
class RepeatedGame(World):
    """A repeated game: in each round all players choose at once, and each is paid.

    Give the payoffs as a table, or subclass it and override `payoff`. A round counts as an episode.

    Examples
    --------
    >>> stag_hunt = {"choices": ["stag", "hare"], "payoffs": [[4, 0], [3, 3]]}
    >>> rounds = iblgrid.Team(world="game", learner="planner", **stag_hunt).train(1)
    >>> rounds["choice"].tolist(), rounds["reward"].tolist()
    (['stag', 'stag'], [4.0, 4.0])
    """

    name = "game"
    score = "payoff"
    labels = ("choice",)
    counted: ClassVar[tuple[str, ...]] = ("choice",)

    episodes: int = Field(default=100, ge=1, le=MAX_EPISODES)
    """The number of rounds per run."""
    max_steps: int = Field(default=1, ge=1, le=1)
    """Always 1, since a round is one step."""
    agents: int = Field(default=2, ge=1, le=MAX_AGENTS)
    """The number of players."""
    choices: Listed[str] = ("a", "b")
    """The names of the actions."""
    payoffs: Nested | None = None
    """A table of payoffs. For two players, it has a row per own choice and a column per choice
    of the other. In general, index it by each player's choice and then by the player who is
    paid.
    """
    recall: Literal["nothing", "last-round"] = "nothing"
    """What a player knows when it chooses: nothing, or its own last choice and payoff."""

    @property
    def actions(self) -> tuple[str, ...]:
        return self.choices

    def start(self) -> None:
        self.count, self.recalls = len(self.choices), self.recall == "last-round"
        self.table_rows = self._table().reshape(-1, self.agents)
        self.table_rows.flags.writeable = False
        self.round = np.zeros(1, np.int64)
        self.last_choice, self.last_payoff = np.full(self.agents, NOTHING), np.zeros(self.agents)
        self.shown = np.zeros(self.count + 2)

    def _table(self) -> Array:
        """The payoffs, indexed by each player's choice and then by the player who is paid."""
        table = np.array(self.payoffs or (), float)
        symmetric = self.agents == 2 and table.ndim == 2
        return np.stack([table, table.T], axis=-1) if symmetric else table

    def check(self) -> None:
        super().check()
        count = len(self.choices)
        if self.overrides("payoff", RepeatedGame):
            if self.payoffs:
                raise IblgridError(f"payoffs would have no effect: {self.name} works out its own")
        elif self._table().shape != (*[count] * self.agents, self.agents):
            square = f"{count} x {count}, or " if self.agents == 2 else ""
            raise IblgridError(
                f"payoffs should be a table of {square}{f'{count} x ' * self.agents:.60}"
                f"{self.agents} numbers, for {self.agents} players with {count} choices"
            )

    def known_outcomes(self) -> Sequence[float] | None:
        by_table = self.payoffs and not self.overrides("step", RepeatedGame)
        return self._table().ravel().tolist() if by_table else None

    def reset(self, episode: int) -> None:
        self.round[0] = episode

    def payoff(self, player: int, actions: Array) -> float:
        """Return what one player is paid in a round.

        Parameters
        ----------
        player
            The player's number, from 0.
        actions
            The number of each player's choice.

        Examples
        --------
        >>> class Minority(iblgrid.RepeatedGame):
        ...     agents: int = 5
        ...
        ...     def payoff(self, player, actions):
        ...         return float(2 * np.sum(actions == actions[player]) < self.agents)
        >>> Minority().payoff(0, np.array([1, 1, 0, 0, 0]))
        1.0
        """
        row = 0
        for action in actions:
            row = row * self.count + action
        return self.table_rows[row, player]

    def step(self, actions: Array) -> None:
        for player in range(self.agents):
            if self.active[player]:
                self.last_payoff[player] = self.payoff(player, actions)
                self.last_choice[player] = self.choice[player] = actions[player]
                self.pay(player, self.last_payoff[player])

    def situation(self, agent: int) -> tuple[int, int]:
        """The last choice, and the last payoff in thousandths."""
        if not self.recalls:
            return NOTHING, 0
        return self.last_choice[agent], round(1000 * self.last_payoff[agent])

    def features(self, agent: int) -> Array:
        """The same for a DQN: a 1 for no choice or for the last one, and then the payoff."""
        self.shown[:] = 0
        self.shown[1 + self.last_choice[agent] if self.recalls else 0] = 1
        self.shown[-1] = self.last_payoff[agent] * self.recalls
        return self.shown

    def shape(self, number: int, agent: int) -> dict[str, Any]:
        return super().shape(number, agent) | {"recall": self.recall}

    def is_sound(self) -> bool:
        return set(self.last_choice) <= set(range(NOTHING, self.count))

    def planned(self, agent: int) -> list[int]:
        """Its part in a joint choice of the highest total. Equally good ones are taken in turn."""
        if "plans" not in vars(self):
            if self.count**self.agents > MOST_PLANS:
                raise IblgridError(f"a planner compares at most {MOST_PLANS:,} joint choices")
            every = np.array(list(product(range(self.count), repeat=self.agents)))
            totals = [sum(self.payoff(p, joint) for p in range(self.agents)) for joint in every]
            self.plans = every[np.isclose(totals, max(totals))].tolist()
        return [self.plans[self.round[0] % len(self.plans)][agent]]

    def table(self, records: Array, number: int) -> dict[str, Any]:
        choices = pd.Categorical.from_codes(records["choice"], self.choices)
        return {"choice": choices} | super().table(records, number)

    def team_metrics(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """The mean payoff, and the share of the players who made each choice but the last."""
        shares = {f"chose_{name}": episodes["choice"] == name for name in self.choices[:-1]}
        rounds = episodes.assign(payoff=episodes["reward"], **shares).groupby(EPISODE_KEYS)
        return rounds[["payoff", *shares]].mean().join(rounds[list(self.columns)].sum())


@compiled
class PrisonersDilemma(RepeatedGame):
    """Each of two players gains by defecting, and both lose if both do."""

    name = "prisoners-dilemma"

    choices: Listed[str] = ("cooperate", "defect")
    """The names of the actions."""
    payoffs: Nested | None = ((3, 0), (5, 1))
    """A table of payoffs, with a row per own choice and a column per choice of the other."""


def sharing(won: Array) -> dict[str, float]:
    """How a prize was shared, from whether each player won it at [round, player].

    Fairness is the fewest prizes that a player won over the most, and 1 if nobody won any.
    Turn-taking is the share of rounds in which the prize passed to other players than in the
    round before, both rounds having had a winner.
    """
    counts, had_winner = won.sum(axis=0), won.sum(axis=1) > 0
    passed = had_winner[1:] & had_winner[:-1] & (won[1:] != won[:-1]).any(axis=1)
    fairness = counts.min() / counts.max() if counts.max() else 1.0
    return {"fairness": fairness, "turn_taking": passed.mean() if len(passed) else np.nan}


class PrizeGame(RepeatedGame):
    """A game whose first choice is a bid for a prize that not all can have."""

    def most(self, rounds: Any) -> Any:
        """The most that the players can earn together, given a table grouped by round."""
        raise NotImplementedError

    def team_metrics(self, episodes: pd.DataFrame) -> pd.DataFrame:
        table = super().team_metrics(episodes)
        rounds = episodes.groupby(EPISODE_KEYS)
        table.insert(1, "efficiency", rounds["reward"].sum() / self.most(rounds))
        return table

    def metrics(self, episodes: pd.DataFrame) -> dict[str, float]:
        episode, agent = (pd.factorize(episodes[name])[0] for name in ("episode", "agent"))
        won = np.zeros((episode.max() + 1, agent.max() + 1), bool)
        won[episode, agent] = (episodes["choice"] == self.choices[0]) & (episodes["reward"] > 0)
        return sharing(won)


@compiled
class Exes(PrizeGame):
    """The Battle of the Exes (Hawkins and Goldstone 2016): two players are paid if they differ."""

    agents: int = Field(default=2, ge=2, le=2)
    """The number of players, which is always 2."""
    choices: Listed[str] = Field(default=("high", "low"), min_length=2, max_length=2)
    """The names of the actions."""
    high: float = parameter(4, 1, 1e6)
    """What the large prize pays. The small one pays 1."""

    def payoff(self, player: int, actions: Array) -> float:
        if actions[0] == actions[1]:
            return 0.0
        return self.high if actions[player] == 0 else 1.0

    def known_outcomes(self) -> Sequence[float] | None:
        return (0, self.high) if type(self) is Exes else None

    def most(self, rounds: Any) -> float:
        return self.high + 1


@compiled
class ElFarol(PrizeGame):
    """The El Farol bar (Arthur 1994): going pays 1 unless the bar is crowded, and then -1."""

    name = "el-farol"
    counted = (*PrizeGame.counted, "places")
    allows_removal = True

    agents: int = Field(default=5, ge=1, le=MAX_AGENTS)
    """The number of players."""
    choices: Listed[str] = Field(default=("go", "stay"), min_length=2, max_length=2)
    """The names of the actions."""
    capacity: Listed[PositiveInt] = (3,)
    """How many can go without crowding the bar. With `change_at`, give the first capacity and
    then one per change.
    """
    change_at: Listed[PositiveInt] = ()
    """The rounds at which the next capacity begins."""

    def start(self) -> None:
        super().start()
        self.capacities, self.changes = np.array(self.capacity), np.array(self.change_at, np.int64)

    def check(self) -> None:
        super().check()
        require_schedule(self.change_at, self.length)
        if len(self.capacity) != len(self.change_at) + 1:
            raise IblgridError(
                f"capacity has {len(self.capacity)} numbers, but change_at makes "
                f"{len(self.change_at) + 1} stretches of rounds"
            )

    def known_outcomes(self) -> Sequence[float] | None:
        return (-1, 1) if type(self) is ElFarol else None

    def room(self) -> int:
        stretch = 0
        for change in self.changes:
            stretch += self.round[0] >= change
        return self.capacities[stretch]

    def payoff(self, player: int, actions: Array) -> float:
        going, self.places[player] = 0, self.room()
        for other in range(self.agents):
            going += self.active[other] and actions[other] == 0
        return 0.0 if actions[player] else 1.0 if going <= self.places[player] else -1.0

    def most(self, rounds: Any) -> pd.Series:
        return np.minimum(rounds["places"].first(), rounds.size())

    def table(self, records: Array, number: int) -> dict[str, Any]:
        return super().table(records, number) | {"places": records["places"]}

    def scheduled(self) -> set[str]:
        return {"change_at", *(("capacity",) if self.change_at else ())}

    def hold(self, episode: int) -> None:
        self.changes[self.changes > episode] = NEVER

    def planned(self, agent: int) -> list[int]:
        """The players fill the bar in turn."""
        place = self.active[:agent].sum() - self.round[0] * self.room()
        return [int(place % self.active.sum() >= self.room())]
