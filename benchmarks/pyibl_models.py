"""PyIBL scripts run on `IBLAgent` with one import changed, and seats that generalise."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyibl
import speedyibl

import iblgrid
from benchmarks.peers import decisions, one_run
from benchmarks.timing import Row, against, at_most, seconds, times
from iblgrid.study.simulation import Simulation

NAMES = ["reward", "penalty", "risk"]
LEVELS = 9
MOVES = {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
# How alike each pair of 40 items is, from their places on a line.
PLACES = np.random.default_rng(0).random(40)
RATINGS = 1 - abs(PLACES[:, None] - PLACES)


def alike(x: Any, y: Any) -> Any:
    """A modeller's own function, which no library can compile."""
    return 1 - abs(x - y) / (LEVELS - 1)


class Speedy:
    """SpeedyIBL behind the calls that the scripts make. Its options are (state, action) pairs."""

    def __init__(self, attributes: Any = (), mismatch_penalty: float | None = None) -> None:
        self.model = speedyibl.Agent(default_utility=None, mismatchPenalty=mismatch_penalty)
        self.respond, self.attributes = self.model.respond, attributes

    def _option(self, option: Any) -> Any:
        return (tuple(option.values()), 0) if self.attributes else option

    def similarity(self, names: list[str], function: Any) -> None:
        self.model.similarity(list(range(len(names))), lambda x, y: function(x, y) - 1)

    def populate(self, options: list[Any], outcome: float) -> None:
        for option in options:
            self.model.prepopulate(self._option(option), outcome)

    def choose(self, options: list[Any]) -> Any:
        pairs = list(map(self._option, options))
        return options[pairs.index(self.model.choose(pairs))]

    def reset(self) -> None:
        self.model.t, self.model.instance_history = 0, {}  # its own reset drops the similarities


def targets(kind: Any, trials: int, resets: int) -> Callable[[], None]:
    """Six targets per trial, each with three numbers. One pays its reward or penalty, or 1 more."""
    rng = random.Random(0)
    every = [dict(zip(NAMES, row, strict=True)) for row in product(range(LEVELS), repeat=3)]
    menus = [(rng.sample(every, 6), rng.random() * LEVELS) for _ in range(trials * resets)]

    def play() -> None:
        agent = kind(NAMES, mismatch_penalty=2.5)
        agent.similarity(NAMES, alike)
        for first in range(0, len(menus), trials):
            agent.reset()
            agent.populate([every[0], every[-1]], 10)
            for menu, luck in menus[first : first + trials]:
                target = agent.choose(menu)
                outcome = target["reward"] if luck > target["risk"] else -target["penalty"]
                agent.respond(outcome + int(luck) % 2)

    return play


def continuous(kind: Any, trials: int, resets: int) -> Callable[[], None]:
    outcomes = np.random.default_rng(0).normal(size=trials).tolist()

    def play() -> None:
        agent = kind()
        for _ in range(resets):
            agent.reset()
            agent.populate(["left", "right"], 3)
            for outcome in outcomes:
                agent.respond(outcome + 0.1 * (agent.choose(["left", "right"]) == "left"))

    return play


# Five short scripts as a new user would write them. Each is one participant, with a new agent.


def bandit(kind: Any) -> None:
    agent = kind(default_utility=5)
    for _ in range(25):
        choice = agent.choose(["safe", "risky"])
        agent.respond(3 if choice == "safe" else 4 if random.random() < 0.8 else 0)


def with_details(kind: Any) -> None:
    agent, log = kind(default_utility=5), []
    for _ in range(100):
        choice, details = agent.choose(["safe", "risky"], details=True)
        log.append({option["choice"]: option["blended_value"] for option in details})
        agent.respond(3 if choice == "safe" else 4 if random.random() < 0.8 else 0)


def small_grid(kind: Any) -> None:
    """From one corner of a 5 x 5 grid to the other. Arriving rewrites each step's outcome."""
    agent = kind(default_utility=0.5)
    for _ in range(30):
        x, y, responses = 0, 0, list[Any]()
        while (x, y) != (4, 4) and len(responses) < 40:
            *_, move = agent.choose([(x, y, move) for move in MOVES])
            responses.append(agent.respond())
            dx, dy = MOVES[move]
            x, y = min(max(x + dx, 0), 4), min(max(y + dy, 0), 4)
        for response in responses:
            response.update(1 if (x, y) == (4, 4) else 0)


def continuous_cue(kind: Any) -> None:
    """Whether to accept an offer, which is likelier to pay if its quality is high."""
    agent = kind(["action", "quality"], mismatch_penalty=5)
    agent.similarity(["quality"], lambda x, y: 1 - abs(x - y))
    agent.populate([{"action": action, "quality": 0.5} for action in ("accept", "reject")], 2)
    for _ in range(100):
        quality = random.random()
        choice = agent.choose([{"action": a, "quality": quality} for a in ("accept", "reject")])
        agent.respond(0 if choice["action"] == "reject" else 1 if random.random() < quality else -1)


def rated_similarity(kind: Any) -> None:
    """Whether an email is phishing, from three features whose likeness is in a table."""
    features = ["sender", "subject", "body"]
    agent = kind([*features, "answer"], mismatch_penalty=2.5)
    agent.similarity(features, lambda x, y: RATINGS[x, y])
    agent.populate([dict.fromkeys(features, 0) | {"answer": answer} for answer in (True, False)], 2)
    for _ in range(60):
        email = {feature: random.randrange(len(RATINGS)) for feature in features}
        choice = agent.choose([email | {"answer": answer} for answer in (True, False)])
        agent.respond(1 if choice["answer"] == (sum(email.values()) > 1.5 * len(RATINGS)) else -1)


def per_participant(script: Callable[[Any], None], kind: Any, people: int, repeats: int) -> float:
    """Seconds, including the creation of the agent."""

    def play() -> None:
        random.seed(0)
        for _ in range(people):
            script(kind)

    script(kind)  # which compiles
    return seconds(play, repeats) / people


def ordinary_scripts() -> Iterator[Row]:
    for title, script, people, floor, goal in (
        ("25 trials of a bandit", bandit, 100, 20, 50),
        ("100 trials with `details=True`", with_details, 20, 6, 20),
        ("30 episodes in a grid, with delayed responses", small_grid, 5, 35, 100),
        ("100 trials with a new attribute value each", continuous_cue, 10, 25, 60),
        ("60 trials with similarities from a matrix", rated_similarity, 10, 15, 30),
    ):
        theirs = per_participant(script, pyibl.Agent, people, 3)
        own = per_participant(script, iblgrid.IBLAgent, people, 5)
        yield against(f"A new agent for {title}, against PyIBL", theirs, own, floor, goal)


def seat(engine: str, repeats: int, **settings: Any) -> float:
    """Seconds per decision of a team in the target world."""
    decisions(Simulation(one_run(0, engine, **settings | {"episodes": 1})))  # which compiles
    run, made = one_run(0, engine, **settings), []
    return seconds(lambda: made.append(decisions(Simulation(run))), repeats) / made[0]


def measure() -> Iterator[Row]:
    yield from ordinary_scripts()
    ours = partial(iblgrid.IBLAgent, seed=0)
    for title, script, trials, resets, floor, goal in (
        ("Partial matching, 100 trials per reset", targets, 100, 30, 60, 150),
        ("Partial matching, 3,000 decisions", targets, 3000, 1, 80, 250),
        ("A new outcome on each of 5,000 trials", continuous, 5000, 1, 60, 200),
    ):
        random.seed(0)
        own = seconds(script(ours, trials, resets), 5) / (trials * resets)
        theirs, speedy = (
            seconds(script(kind, trials, resets)) / (trials * resets)
            for kind in (pyibl.Agent, Speedy)
        )
        yield against(f"{title}, against PyIBL", theirs, own, floor, goal)
        yield Row("The same, against SpeedyIBL", times(speedy, own), speedy / own)
    general = {"mismatch_penalty": 20, "episodes": 100}
    theirs, own = seat("reference", 1, **general), seat("compiled", 9, **general)
    yield against("A generalising seat, against a PyIBL seat", theirs, own, 150, 500)
    usual, long = (seat("compiled", 5, credit="td", episodes=count) for count in (2000, 20_000))
    measure = "A decision with td credit at 20,000 episodes over 2,000"
    yield at_most(measure, times(long, usual), long / usual, "x", 1.25, 1)
