"""Fit IBL and its rivals to 18 people in the Tartarus mazes, and let unfitted agents play them.

The data are from de Cothi et al. (2022), Current Biology 32:3676-3689. docs/humans.md says where
to get them. FOLDER holds humans.mat and mazes.mat.
"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import gymnasium
import numpy as np
import pandas as pd
import typer
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

import iblgrid
from iblgrid.analysis.intervals import summarise
from iblgrid.cli.options import CarryOn, Fresh, ScriptOut, plain_errors, script_folders
from iblgrid.cli.terminal import show_fits
from iblgrid.fitting.models import DEFAULT_MODELS
from iblgrid.fitting.store import Setup
from iblgrid.fitting.trialtables import curves
from iblgrid.jobs.folder import Folder
from iblgrid.jobs.pictures import save_picture
from iblgrid.models.ibl.settings import IBL
from iblgrid.plots.fitting import learning
from iblgrid.plots.style import save_figure
from iblgrid.replications.comparison_design import TUNED
from iblgrid.study.csvfiles import write_csv

ROOT = Path(__file__).parent.parent
SIDE, GOAL, TRIALS = 10, 33, 10
MAX_STEPS = 45  # as in the authors' simulations
MOVES = {-SIDE: "up", SIDE: "down", -1: "left", 1: "right"}
MODELS = [*DEFAULT_MODELS, "ibl-td"]
OPEN_TRIALS = 1000  # on the open grid beforehand: the length for which the agents were tuned
STEP_COST = 0.01  # as in the target world
# None of these has seen the people's data. They were tuned in the target world.
AGENTS: dict[str, dict[str, Any]] = {
    "ibl-untuned": {"learner": "ibl"},
    **{kind: {"learner": kind} | TUNED["targets", kind] for kind in ("ibl", "q", "dqn")},
    "random": {"learner": "random"},
}
del AGENTS["ibl"]["credit_collisions"]  # no move here can collide


class Generalising(IBL):
    """Also recalls the same move from other cells, the less readily the farther away they are."""

    name = "ibl-cells"

    # A cell one step away loses an eighteenth of this.
    mismatch_penalty: float = iblgrid.parameter(18, 0, 1e6, fit=iblgrid.Bounds(1, 2000, log=True))


def read_variable(path: Path) -> np.ndarray:
    """Each file holds a variable of its own name."""
    try:
        return loadmat(str(path))[path.stem]
    except LookupError, MatReadError, OSError, ValueError:
        raise iblgrid.IblgridError(f"{path} is missing or damaged; see docs/humans.md") from None


def read_mazes(path: Path) -> dict[object, str]:
    """Each maze as a map, with trial k's start as spawn k - 1."""
    mazes: dict[object, str] = {}
    for number, grid in enumerate(read_variable(path).ravel(), 1):
        cells = np.array(list("#.0123456789"))[grid + 1]
        cells.flat[GOAL] = "G"
        mazes[number] = "\n".join(map("".join, cells))
    return mazes


def read_moves(path: Path) -> pd.DataFrame:
    """A row a move. A path that runs on past the goal is cut at its first arrival."""
    rows = []
    for (person, maze, trial), cells in np.ndenumerate(read_variable(path)):
        walk = (cells.ravel().astype(int) - 1).tolist()
        for step, here in enumerate(walk[: walk.index(GOAL) if GOAL in walk else -1]):
            move = MOVES[walk[step + 1] - here]
            rows.append(
                (person + 1, maze + 1, trial + 1, step + 1, here % SIDE, here // SIDE, move)
            )
    return pd.DataFrame(rows, columns=["participant", "problem", "trial", "step", "x", "y", "move"])


class Tartarus(gymnasium.Env[Any, Any]):
    """What the people had: the open grid first, then each maze in turn, and legal moves only."""

    def __init__(self, mazes: dict[object, str]) -> None:
        self.observation_space = gymnasium.spaces.Discrete(SIDE * SIDE)
        self.action_space = gymnasium.spaces.Discrete(len(MOVES))
        grids = ["".join(maze.split()) for maze in mazes.values()]
        practice = [("." * SIDE * SIDE, -1)] * OPEN_TRIALS
        self.trials = iter(practice + [(g, g.find(str(k))) for g in grids for k in range(TRIALS)])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.grid, self.cell = next(self.trials)
        while self.cell < 0 or self.cell == GOAL:  # practice starts anywhere else
            self.cell = int(self.np_random.integers(SIDE * SIDE))
        return self.cell, self._legal()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.cell += [*MOVES][action]
        arrived = self.cell == GOAL
        return self.cell, 1 if arrived else -STEP_COST, arrived, False, self._legal()

    def _legal(self) -> dict[str, Any]:
        y, x = divmod(self.cell, SIDE)
        inside = zip(MOVES, (y > 0, y < SIDE - 1, x > 0, x < SIDE - 1), strict=True)
        return {"action_mask": [ok and self.grid[self.cell + move] != "#" for move, ok in inside]}


def play(settings: dict[str, Any], mazes: dict[object, str], seed: int) -> np.ndarray:
    """Whether one agent arrived, on each trial of the open grid and then of the mazes."""
    trials = OPEN_TRIALS + TRIALS * len(mazes)
    task = Tartarus(mazes)
    table = iblgrid.train(task, episodes=trials, max_steps=MAX_STEPS, seed=seed, **settings)
    return table["terminated"].to_numpy(float)


def contest(mazes: dict[object, str], agents: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The agents' learning curves within a maze, and their shares of arrivals by stage."""
    arrivals = {
        name: np.array([play(settings, mazes, seed) for seed in range(agents)])
        for name, settings in AGENTS.items()
    }
    stages = {
        "end of the open grid": np.s_[OPEN_TRIALS - 100 : OPEN_TRIALS],
        "mazes": np.s_[OPEN_TRIALS:],
    }
    shares = pd.DataFrame(
        [
            (name, stage, seed, 0, row[trials].mean())
            for name, own in arrivals.items()
            for stage, trials in stages.items()
            for seed, row in enumerate(own)
        ],
        columns=["player", "stage", "replicate", "map", "arrived"],
    )
    by_trial = {
        name: list(own[:, OPEN_TRIALS:].reshape(agents, -1, TRIALS).mean(axis=1))
        for name, own in arrivals.items()
    }
    return curves(by_trial), summarise(shares, ["player", "stage"], ["arrived"])


def main(
    folder: Path,
    out: ScriptOut = None,
    recover: Annotated[int, typer.Option(help="People with stand-ins: minutes each.")] = 0,
    generalising: Annotated[int, typer.Option(help="People also fitted by ibl-cells.")] = 3,
    pool: Annotated[bool, typer.Option(help="Fit a population too.")] = True,
    jobs: int | None = None,
    fresh: Fresh = False,
    carry_on: CarryOn = False,
) -> None:
    out, figures = script_folders(ROOT, "human-navigation", out)
    with plain_errors():
        folder = folder / "tartarus" if (folder / "tartarus").is_dir() else folder
        mazes, moves = read_mazes(folder / "mazes.mat"), read_moves(folder / "humans.mat")
        fit = partial(
            iblgrid.fit, maps=mazes, max_steps=MAX_STEPS, jobs=jobs, fresh=fresh, carry_on=carry_on
        )
        fits = fit(moves, out, models=MODELS, pool=pool, recover=recover, figures=figures)
        played, stages = contest(mazes, moves["participant"].nunique())
        people = fits.table("curves").query("player == 'people'")
        table = pd.concat([people[played.columns], played])
        for name, own in {"agents": table, "agents_by_stage": stages}.items():
            with Folder(out, Setup).adding_table(name) as path:
                write_csv(own, path)
        note = "Agents that were not fitted to the people"
        figure = learning(table, "Goal reached", note, units="people or agents")
        save_picture(figures / "figure-5-agents.png", partial(save_figure, figure))
        show_fits(fits, figures)
        if generalising:
            some = moves[moves["participant"] <= generalising]
            fit(some, out / "cells", models=["ibl", "habit", Generalising], figures=False)


if __name__ == "__main__":
    typer.run(main)
