import time
from pathlib import Path

import numpy as np
import pandas as pd

import iblgrid
from iblgrid._compiled.calls import Calls, call_now
from iblgrid.episode import Game
from iblgrid.study.condition import Run
from iblgrid.study.simulation import Simulation
from iblgrid.usercode import run_files
from iblgrid.worlds import stage
from iblgrid.worlds.maptext import parse_map
from iblgrid.worlds.percept import Sight

ROOT = Path(__file__).parent.parent
UP, DOWN, LEFT, RIGHT = range(4)
MAZES = {"a": "0..\n.#.\n..G", "b": "0#.\n...\n..G"}
STEPS = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}


def seed(number=0):
    return np.random.SeedSequence(number)


def settings_on(kind, text, **settings):
    layout = parse_map(text)
    return kind(own_maps=(layout,), **{"agents": len(layout.spawns)} | settings)


class ByHand:
    """A compiled world that a test steps itself. It has the world's attributes."""

    def __init__(self, settings):
        self.world, self.space, self.calls = settings.build(0, seed()), settings.space(0), Calls()
        sights = [Sight("compact", True)] * settings.agents
        self.stage = stage.Stage.of(self.world, self.space, sights)
        stage.add_world(self.calls, self.world, self.stage)

    def __getattr__(self, name):
        return getattr(self.world, name)

    def reset(self, episode):
        call_now(self.calls.rows, stage.RESET, episode)

    def step(self, *actions):
        self.stage.actions[:] = actions
        return bool(call_now(self.calls.rows, stage.STEP, 0))

    def percept(self, agent):
        stage.show(self.world, self.stage, agent)
        return self.stage.percept(self.space, agent).copy()

    @property
    def record(self):
        counts = zip(*self.world._counts, strict=True)
        return np.array(list(counts), self.world.record_type)


def world_on(kind, text, **settings):
    return ByHand(settings_on(kind, text, **settings))


def played(settings, learner, episodes, seats=None):
    """The seats and the records, after a team of one kind has played on map 0."""
    space, agents = settings.space(0), range(settings.agents)
    seats = seats or [learner.seat(space, seed(number), "compiled") for number in agents]
    game = Game(settings.build(0, seed()), space, [learner] * len(agents), seats)
    records, _ = game.play_episodes(range(episodes))
    return game.seats, records


def only_run(engine="compiled", **settings):
    (condition,) = iblgrid.Design(settings=settings, engine=engine, maps=1).conditions()
    return Run(condition, 0, 0, 0, engine)


def simulated(engine="compiled", **settings):
    simulation = Simulation(only_run(engine, **settings))
    simulation.play(simulation.run.length)
    return simulation


def run(design, out="out", **options):
    return iblgrid.run(design, out, **{"figures": False, "progress": False} | options)


def run_file(path):
    return run_files(path)[Path(path)]


def small(**settings):
    return iblgrid.design("specialization").set(**{"episodes": 30} | settings).replace(maps=3)


def tables(folder):
    found = {path.name: path.read_bytes() for path in Path(folder).glob("*.csv")}
    assert found
    return found


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def simulated_people(people=3, problems=4, trials=25, **parameters):
    """IBL agents choosing between a safe 3 and a risky 4.5."""
    rng, rows = np.random.default_rng(0), []
    agent = iblgrid.IBLAgent(**{"noise": 0.5, "default_utility": 5, "seed": 0} | parameters)
    for person, problem in np.ndindex(people, problems):
        agent.reset()
        for trial in range(trials):
            choice = agent.choose(["safe", "risky"])
            agent.respond(outcome := 3 if choice == "safe" else 4.5 * (rng.random() < 0.7))
            rows.append((f"p{person}", problem + 8, trial + 1, choice, outcome))
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "choice", "outcome"])


def walks(*trials):
    rows = []
    for trial, (maze, moves) in enumerate(trials):
        x = y = 0
        for step, move in enumerate(moves.split()):
            rows.append(("p", maze, trial, step, x, y, move))
            x, y = np.add((x, y), STEPS[move])
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "step", "x", "y", "move"])
