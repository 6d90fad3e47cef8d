"""Our models in other people's Gymnasium and PettingZoo environments."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import pandas as pd

from iblgrid.adapters.foreign import Foreign, as_foreign
from iblgrid.adapters.player import Player
from iblgrid.errors import IblgridError, users_code
from iblgrid.models.base import Engine
from iblgrid.study.condition import Run
from iblgrid.study.design import Design
from iblgrid.study.lineup import Lineup
from iblgrid.study.parts import flat
from iblgrid.study.simulation import guarded
from iblgrid.worlds.base import MAX_STEPS, World
from iblgrid.worlds.percept import Optics, Space

COLUMNS = ["episode", "agent", "reward", "steps", "terminated"]
NOT_SETTINGS = {"world", "map", "agents", "frozen", *Lineup.model_fields}


class Environment(World):
    """Stands for the environment while the seats' settings are resolved and checked."""

    actions = ("any",)

    def check(self) -> None:
        pass

    def known_outcomes(self) -> tuple[()]:
        return ()

    def space(self, number: int) -> Space:
        return Space(1, self.max_steps, (1, 1), Optics(features=1))


def train(
    env: Any,
    learner: Any = None,
    episodes: int = 100,
    *,
    situation: Callable[[Any], Any] | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    engine: Engine = "compiled",
    **settings: Any,
) -> pd.DataFrame:
    """Train any model in a Gymnasium or PettingZoo environment with discrete actions.

    This needs the extra `pettingzoo`.

    Parameters
    ----------
    env
        The environment, or a Gymnasium id. Each of its agents gets a model of its own.
    learner
        The kind of every agent, by name or as a `Model` class. The default is "ibl".
    episodes
        How many episodes to play.
    situation
        A function that turns an observation into a number or a tuple of numbers, which the
        models see in its place. IBL, Q-learning and `percept.situation` need whole numbers.
    max_steps
        The number of actions per agent after which an episode is cut off. The default is the
        environment's own limit, which it cannot exceed, or 10,000 if there is none.
    seed
        The seed of the models and of the environment's first reset.
    engine
        "compiled" is the fast one. "reference" runs the same models on PyIBL and PyTorch.
    **settings
        The agents' settings, as in a design, such as `noise=0.1` or `team=["ibl", "q"]`.
        One that would have no effect is refused.

    Returns
    -------
    DataFrame
        A row per episode and agent, with its total `reward`, its `steps`, and whether it
        `terminated` before time ran out.

    Examples
    --------
    >>> list(iblgrid.train("FrozenLake-v1", "ibl", episodes=10))
    ['episode', 'agent', 'reward', 'steps', 'terminated']
    """
    foreign = as_foreign(env)
    names = foreign.agents
    for name in flat(settings):
        if name.rpartition(".")[2] in NOT_SETTINGS:
            raise IblgridError(f"{name} is not a setting of `train`")
    if situation is not None and not callable(situation):
        raise IblgridError(f"situation={situation!r:.60} is not valid: it should be a function")
    limit = min(foreign.max_steps or MAX_STEPS, MAX_STEPS) if max_steps is None else max_steps
    world = {"world": Environment, "agents": len(names), "episodes": episodes, "max_steps": limit}
    chosen = {} if learner is None else {"learner": learner}
    design = Design(seed=seed, engine=engine, settings=world | chosen | settings)
    (condition,) = design.conditions()
    if max_steps is not None and condition.world.max_steps > (foreign.max_steps or MAX_STEPS):
        raise IblgridError(
            f"max_steps={max_steps} would have no effect, since the environment stops at "
            f"{foreign.max_steps}; give max_episode_steps={max_steps} to gymnasium.make"
        )
    run = Run(condition, 0, 0, design.seed, engine)
    with users_code(), guarded(run):
        players = {
            name: Player(run, number, name, foreign.spaces(name), situation)
            for number, name in enumerate(names)
        }
        rows = []
        for episode in range(condition.world.episodes):
            rows += _episode(foreign, players, episode, None if episode else design.seed)
        for player in players.values():
            if player.seat is not None:
                player.seat.prepared(0)  # in which a failed seat says so
    return pd.DataFrame(rows, columns=COLUMNS)


def _episode(
    foreign: Foreign, players: Mapping[Hashable, Player], episode: int, seed: int | None
) -> list[tuple[Any, ...]]:
    for player in players.values():
        player.begin()
    foreign.play(players, seed)
    rows = []
    for name, player in players.items():
        player.end()
        rows.append((episode, name, player.reward, player.steps, player.terminated))
    return rows
