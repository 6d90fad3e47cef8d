import time
from pathlib import Path

import numpy as np
import pandas as pd

import iblgrid
from iblgrid.episode import Log, play
from iblgrid.study.condition import Run
from iblgrid.study.simulation import Simulation
from iblgrid.worlds.maptext import parse_map

ROOT = Path(__file__).parent.parent
UP, DOWN, LEFT, RIGHT = range(4)


def seed(number=0):
    return np.random.SeedSequence(number)


def world_on(kind, text, **settings):
    layout = parse_map(text)
    settings = kind(own_maps=(layout,), **{"agents": len(layout.spawns)} | settings)
    return settings.build(0, seed())


def step(world, *actions):
    world.crowd.action[:] = actions
    return world.step()


def played(world, seats, episodes, first=0):
    log = Log.blank(world, first, first + episodes)
    return play(world, seats, log), log.records


def only_run(engine="compiled", **settings):
    (condition,) = iblgrid.Design(settings=settings, engine=engine, maps=1).conditions()
    return Run(condition, 0, 0, 0, engine)


def simulated(engine="compiled", **settings):
    simulation = Simulation(only_run(engine, **settings))
    simulation.play(simulation.run.length)
    return simulation


def run(design, out="out", **options):
    return iblgrid.run(design, out, **{"figures": False, "progress": False} | options)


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
