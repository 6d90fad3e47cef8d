"""`check`: the tests that every model and world must pass, for users to run on their own."""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from iblgrid import api
from iblgrid._compiled.objects import is_compiled
from iblgrid.errors import IblgridError
from iblgrid.fitting.fits import fit
from iblgrid.models.base import Model
from iblgrid.study.condition import Run
from iblgrid.study.design import Design
from iblgrid.study.simulation import Stretch, advance
from iblgrid.study.team import Team
from iblgrid.worlds.base import World
from iblgrid.worlds.grid import GridWorld
lazy from iblgrid.adapters.environment import GridEnv

EPISODES = 12
QUIET: dict[str, Any] = {"jobs": 1, "progress": False}

Promise = tuple[str, Callable[[], bool], str]  # what holds, its test, and the usual cause if not


def check(kind: type[Model] | type[World], **settings: Any) -> list[str]:
    """Test a model or a world of your own, with the tests that the built-in ones pass.

    Parameters
    ----------
    kind
        Your subclass of `Model` or of `World`.
    **settings
        Settings to try it with, such as `world="exes"` for a model that does not play on a grid.

    Returns
    -------
    list of str
        A line for each test that it passed. The first that it fails raises `IblgridError`.

    Examples
    --------
    >>> class Stubborn(iblgrid.Model):
    ...     def act(self, percept):
    ...         return 0
    >>> iblgrid.check(Stubborn, world="exes")[0]
    'the same seed gives the same run'
    """
    if not (isinstance(kind, type) and issubclass(kind, Model | World)):
        raise IblgridError(f"{kind!r:.60} is not a subclass of iblgrid.Model or iblgrid.World")
    role, kept = "learner" if issubclass(kind, Model) else "world", []
    with TemporaryDirectory() as folder:
        for promise, holds, cause in _promises(kind, role, settings, Path(folder)):
            if not holds():
                raise kind.fault(f"breaks the promise that {promise}: {cause}")
            kept.append(promise)
    return kept


def _promises(kind: Any, role: str, given: dict[str, Any], folder: Path) -> Iterator[Promise]:
    settings = given | {role: kind}
    whole = Team(**settings).train(EPISODES)

    def in_pieces(between: Callable[[Team], object]) -> bool:
        team = Team(**settings)
        first = team.train(EPISODES // 2)
        between(team)
        return _same(pd.concat([first, team.train(EPISODES // 2)]), whole)

    shared = "keep all state on self, set it in `start`, and draw from self.rng"
    yield "the same seed gives the same run", lambda: in_pieces(lambda team: None), shared
    yield "evaluating changes nothing", lambda: in_pieces(lambda team: team.evaluate(2)), shared
    if is_compiled(kind):
        plain: Any = type(kind.__name__, (kind,), {"name": kind.name, "__module__": __name__})
        yield (
            "compiling changes no result",
            lambda: _same(Team(**given | {role: plain}).train(EPISODES), whole),
            "look for a whole number that overflows, or for draws that are not from self.rng",
        )
    design = Design(settings={"episodes": EPISODES} | settings).on(0)
    run = Run(design.conditions()[0], 0, 0, 0, "compiled")
    if run.is_resumable and (run.has_users_code or role == "world"):
        yield "a checkpoint goes on exactly", lambda: _resumes(run), shared
    if role == "world":
        yield (
            "it is tabulated and drawn",
            lambda: _is_reported(design, folder),
            "its score is not among its metrics",
        )
        if find_spec("pettingzoo"):
            yield (
                "it is a PettingZoo environment",
                lambda: _is_environment(design),
                "an observation is not finite",
            )
    elif kind.overrides("probabilities", Model) and not _needs_grid(kind, given):
        yield "it can be fitted", lambda: _is_fitted(kind, folder), "a likelihood is not finite"


def _same(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    one, other = (np.asarray(table.select_dtypes("number"), float) for table in (a, b))
    return one.shape == other.shape and np.allclose(one, other, equal_nan=True)


def _resumes(run: Run) -> bool:
    played = advance(Stretch(run, None, np.inf, False, until=run.length // 2))
    rest, straight = (advance(Stretch(run, before, np.inf, False)) for before in (played, None))
    return rest.records.tobytes() == straight.records.tobytes()


def _is_reported(design: Design, folder: Path) -> bool:
    results = api.run(design, folder / "study", figures=False, **QUIET)
    world = results.manifest.conditions[0].world
    results.replay(folder / "replay.png")
    if isinstance(world, GridWorld):
        results.figure("map")
    return world.score in set(results.curves["metric"])


def _is_environment(design: Design) -> bool:
    env = GridEnv(design.conditions()[0].world, 0, None)
    seen = [env.reset(seed=0)[0]]
    while env.agents:
        seen.append(env.step(dict.fromkeys(env.agents, 0))[0])
    return all(env.observation_space(name).contains(o) for step in seen for name, o in step.items())


def _needs_grid(kind: Any, given: dict[str, Any]) -> bool:
    """A table of choices has no cells, so a model that reads its own cannot be tried on one."""
    own = {name: value for name, value in given.items() if name in kind.model_fields}
    try:
        Team(world="prisoners-dilemma", learner=kind, **own).train(2)
    except IblgridError:
        return True
    return False


def _is_fitted(kind: Any, folder: Path) -> bool:
    rng = np.random.default_rng(0)
    choices = {"choice": rng.integers(2, size=EPISODES), "outcome": rng.integers(2, size=EPISODES)}
    trials = pd.DataFrame({"participant": 1, "problem": 1, "trial": range(EPISODES), **choices})
    fits = fit(trials, folder / "fit", models=[kind], figures=False, **QUIET).fits
    return bool(np.isfinite(fits["log_likelihood"]).all())
