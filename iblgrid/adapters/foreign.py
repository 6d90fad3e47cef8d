"""The four kinds of environment that `train` takes, each with its own way to play an episode."""

from collections.abc import Hashable, Mapping
from typing import Any

from iblgrid.errors import IblgridError, RunFailed
lazy from iblgrid.adapters.player import Player

try:
    import gymnasium
    from gymnasium.spaces import Discrete, Tuple
except ImportError:
    raise IblgridError("`train` needs Gymnasium: pip install '.[pettingzoo]'") from None

type Players = Mapping[Hashable, Player]

MASK, MASK_METHOD = "action_mask", "action_masks"  # the second is Stable-Baselines3's custom


def _mask_in(*holders: Any) -> Any:
    """Which actions are on offer, if an observation or an info says."""
    for holder in holders:
        if isinstance(holder, Mapping) and (mask := holder.get(MASK)) is not None:
            return mask
    return None


class Foreign:
    """A Gymnasium environment with one agent."""

    def __init__(self, env: Any) -> None:
        self.env, self.agents = env, self._names(env)
        self.max_steps = getattr(getattr(env, "spec", None), "max_episode_steps", None)
        while env is not None and not hasattr(env, MASK_METHOD):
            env = getattr(env, "env", getattr(env, "aec_env", None))
        self._masker = env  # the outermost wrapper that has the method, if any does

    def _names(self, env: Any) -> list[Any]:
        return [0]

    def _asked_mask(self) -> Any:
        masks = None if self._masker is None else getattr(self._masker, MASK_METHOD)
        return masks() if callable(masks) else masks

    def _spaces(self, name: Any) -> tuple[Any, Any]:
        return self.env.observation_space, self.env.action_space

    def spaces(self, name: Any) -> tuple[Any, Any]:
        """An agent's observation space and action space."""
        observations, actions = self._spaces(name)
        if not isinstance(actions, Discrete):
            raise IblgridError(
                f"the models choose among Discrete actions, not from {actions!s:.80}"
            )
        return observations, actions

    def _part(self, what: str, value: Any, name: Any) -> Any:
        """One agent's part of something that is given for each agent, or once for all."""
        if not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0:
            return value
        if isinstance(value, Mapping):
            if name in value:
                return value[name]
        elif len(value) == len(self.agents):
            return value[self.agents.index(name)]
        raise RunFailed(
            f"{what} should have an entry for each of the agents {self.agents}, not {value!s:.80}"
        )

    def _show(self, player: Player, observation: Any, info: Any, common: Any = None) -> None:
        """Give a player its observation and its mask. `common` is an info for all agents."""
        if observation is None:
            return
        mask = None if player.terminated else _mask_in(observation, info)
        if mask is None and not player.terminated:
            mask = self._common_mask(player.name, common)
        player.see(observation, mask)

    def _common_mask(self, name: Any, info: Any) -> Any:
        return self._asked_mask()

    def play(self, players: Players, seed: int | None) -> None:
        """One episode: pay each player, show it what it sees, and ask it for its actions."""
        player, step, part = players[0], self.env.step, self._part
        self._show(player, *self.env.reset(seed=seed))
        for _ in range(player.max_steps):
            observation, reward, terminated, truncated, info = step(player.act())
            player.pay(part("the reward", reward, 0), part("terminated", terminated, 0))
            self._show(player, observation, info)
            if player.terminated or part("truncated", truncated, 0):
                break


class Simultaneous(Foreign):
    """An environment whose agents act at once, so that a mask is needed for each."""

    def _common_mask(self, name: Any, info: Any) -> Any:
        masks = _mask_in(info)
        return self._part("the action mask", self._asked_mask() if masks is None else masks, name)


class Tupled(Simultaneous):
    """A Gymnasium environment with a tuple of actions, observations and rewards: one per agent."""

    def _names(self, env: Any) -> list[Any]:
        agents, seen = len(env.action_space), env.observation_space
        if not isinstance(seen, Tuple) or len(seen) != agents:
            raise IblgridError("a tuple of actions needs a tuple of observations, one per agent")
        return list(range(agents))

    def _spaces(self, name: Any) -> tuple[Any, Any]:
        return self.env.observation_space[name], self.env.action_space[name]

    def _show_part(self, player: Player, seen: Any, info: Any) -> None:
        name = player.name
        own = info.get(name) if isinstance(info, Mapping) else self._part("the info", info, name)
        self._show(player, self._part("the observation", seen, name), own, info)

    def play(self, players: Players, seed: int | None) -> None:
        part, done = self._part, set[Hashable]()
        seen, info = self.env.reset(seed=seed)
        for player in players.values():
            self._show_part(player, seen, info)
        for _ in range(players[0].max_steps):
            # The tuple needs an action even from an agent that is done.
            actions = tuple(p.first_action if n in done else p.act() for n, p in players.items())
            seen, rewards, terminated, truncated, info = self.env.step(actions)
            for name, player in players.items():
                ends = name not in done and part("terminated", terminated, name)
                player.pay(part("the reward", rewards, name), ends)
                if name not in done:
                    self._show_part(player, seen, info)
                    if player.terminated or part("truncated", truncated, name):
                        done.add(name)
            if len(done) == len(players):
                break


class Parallel(Simultaneous):
    """A PettingZoo environment whose agents act at once."""

    def _names(self, env: Any) -> list[Any]:
        return list(env.possible_agents)

    def _spaces(self, name: Any) -> tuple[Any, Any]:
        return self.env.observation_space(name), self.env.action_space(name)

    def _common_mask(self, name: Any, info: Any) -> Any:
        return super()._common_mask(name, info) if name in self.env.agents else None

    def play(self, players: Players, seed: int | None) -> None:
        env = self.env
        seen, infos = env.reset(seed=seed)
        for steps_left in range(players[self.agents[0]].max_steps, -1, -1):
            for name, player in players.items():
                self._show(player, seen.get(name), infos.get(name), infos)
            if not (env.agents and steps_left):
                break
            seen, rewards, terminated, _, infos = env.step(
                {n: players[n].act() for n in env.agents}
            )
            for name, player in players.items():
                player.pay(rewards.get(name, 0), terminated.get(name))


class InTurns(Parallel):
    """A PettingZoo environment whose agents take turns. Each learns when its turn comes again."""

    def _common_mask(self, name: Any, info: Any) -> Any:
        masks = self._asked_mask() if self.env.agents else None
        if isinstance(masks, Mapping):
            return super()._common_mask(name, {MASK: masks})
        return masks if name == self.env.agent_selection else None

    def play(self, players: Players, seed: int | None) -> None:
        env, unpaid = self.env, set(players)
        env.reset(seed=seed)
        for name in env.agent_iter():
            player, (observation, reward, terminated, truncated, info) = players[name], env.last()
            player.pay(reward, terminated)
            self._show(player, observation, info)
            unpaid.discard(name)
            if terminated or truncated:
                env.step(None)
            elif player.steps == player.max_steps:
                break
            else:
                unpaid.add(name)
                env.step(player.act())
        # What `last` would have given to those whose turn did not come again.
        for name in filter(unpaid.__contains__, players):
            players[name].pay(env._cumulative_rewards.get(name, 0), env.terminations.get(name))
            if name in env.agents:
                self._show(players[name], env.observe(name), env.infos.get(name))


def as_foreign(env: Any) -> Foreign:
    if isinstance(env, str):
        try:
            env = gymnasium.make(env)
        except (gymnasium.error.Error, ImportError) as error:
            raise IblgridError(f"cannot make the environment {env!r}: {error}") from None
    if hasattr(env, "possible_agents"):
        return InTurns(env) if hasattr(env, "agent_iter") else Parallel(env)
    if not isinstance(env, gymnasium.Env):
        raise IblgridError(f"{env!r:.60} is not a Gymnasium or PettingZoo environment")
    return Tupled(env) if isinstance(env.action_space, Tuple) else Foreign(env)
