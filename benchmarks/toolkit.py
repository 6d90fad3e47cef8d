"""`IBLAgent`, the PettingZoo environments, a user's own map, and Dask."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import lbforaging  # noqa: F401  (which registers its environments)
import numpy as np
import pyibl
from distributed import LocalCluster

import iblgrid
from benchmarks.timing import Row, number, seconds, study
from iblgrid.worlds.generator import target_map

STEPS = 5000


def bandit(agent: Any, trials: int, resets: int) -> Callable[[], None]:
    wins = (np.random.default_rng(0).random(trials) < 0.8).tolist()

    def play() -> None:
        for _ in range(resets):
            agent.reset()
            for win in wins:
                agent.respond(3 if agent.choose(["safe", "risky"]) == "safe" else 4 * win)

    return play


def our_step(**settings: Any) -> float:
    env = iblgrid.parallel_env(**settings)
    moves = np.random.default_rng(0).integers(4, size=(STEPS, len(env.possible_agents))).tolist()
    actions = [dict(zip(env.possible_agents, joint, strict=True)) for joint in moves]

    def play() -> None:
        for joint in actions:
            if not env.agents:
                env.reset()
            env.step(joint)

    return seconds(play, 3) / STEPS


def their_step(agents: int) -> float:
    env: Any = gymnasium.make(f"Foraging-10x10-{agents}p-4f-v3").unwrapped
    actions = np.random.default_rng(0).integers(1, 5, size=(STEPS, agents)).tolist()
    env.reset(seed=0)

    def play() -> None:
        for joint in actions:
            if env.step(joint)[2]:
                env.reset()

    return seconds(play) / STEPS


def per_decision(design: iblgrid.Design) -> float:
    with TemporaryDirectory() as out:
        elapsed = seconds(lambda: iblgrid.run(design, out, jobs=1, figures=False, progress=False))
        return elapsed / iblgrid.load(out).episodes["steps"].sum()


def measure() -> Iterator[Row]:
    def micro(*costs: float) -> str:
        return ", ".join(f"{number(cost * 1e6)} µs" for cost in costs)

    for trials, resets, floor, goal in ((100, 100, 5, 10), (10_000, 1, 20, 50)):
        ours = (
            seconds(bandit(iblgrid.IBLAgent(default_utility=30, seed=0), trials, resets), 5) / 1e4
        )
        theirs = seconds(bandit(pyibl.Agent(default_utility=30), trials, resets), 3) / 1e4
        yield Row(
            f"`IBLAgent` against PyIBL, {trials:,} trials a reset",
            micro(theirs, ours),
            theirs / ours,
            "x",
            floor,
            goal,
        )
    for agents, settings in ((4, {"world": "targets", "fov": 3}), (8, {"world": "rooms"})):
        ours, theirs = our_step(**settings), their_step(agents)
        yield Row(
            f"A PettingZoo step in the {settings['world']} against `lbforaging`, {agents} agents",
            micro(theirs, ours),
            theirs / ours,
            "x",
            3,
            10,
        )
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.txt") for number in range(11)]
        for index, file in enumerate(files):
            file.write_text(str(target_map(500 + index)))
        built_in = iblgrid.design("specialization")
        per_decision(built_in.set(episodes=1))
        own, usual = (
            per_decision(iblgrid.Design(factors=built_in.factors, maps=files)),
            per_decision(built_in),
        )
    yield Row(
        "A decision in a user's design and maps, over the built-in study",
        micro(own, usual),
        own / usual,
        "x",
        1.1,
        1,
        True,
    )
    large = "specialization", "--maps", 110, "--no-figures"
    local = study(*large).seconds
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = study(*large, "--scheduler", cluster.scheduler_address).seconds
    yield Row(
        "Dask over local time, two workers, 110 maps",
        f"{remote:.1f} s, {local:.1f} s",
        remote / local,
        "x",
        1.3,
        1.1,
        True,
    )
