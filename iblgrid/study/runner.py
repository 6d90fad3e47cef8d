"""Playing whatever a results folder still lacks of a design."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError, RunFailed
from iblgrid.jobs.progress import Display, display
from iblgrid.jobs.runner import Place, Runner
from iblgrid.study.condition import Run
from iblgrid.study.manifest import Manifest, stored_versions, versions
from iblgrid.study.simulation import Played, Stretch, advance
from iblgrid.study.store import Store
from iblgrid.study.veterans import Veterans

CHECKPOINT_SECONDS = 45.0
RECENT = 100  # episodes


def require_storable(manifest: Manifest) -> None:
    for condition in manifest.conditions:
        if not manifest.runs(condition)[0].is_storable:
            raise IblgridError("a team with a PyIBL agent or a plain Python model cannot be saved")


def play_missing(manifest: Manifest, store: Store, runner: Runner, save_teams: bool) -> list[str]:
    """Returns a line for each run that failed."""
    runs, played, begun = manifest.simulations(), {}, {}
    for run in runs:
        stored = store.load(run)
        played[run.name] = min(len(stored.records), run.length) if stored else 0
        if stored:
            begun[run.name] = played[run.name]
        if save_teams and played[run.name] == run.length and not store.team_path(run).exists():
            played[run.name] = 0
    if store.folder.checks_source and begun:
        _require_repeated([run for run in runs if run.name in begun], begun, store, runner)
    # Longest first, so that no core is left alone with a long run at the end.
    missing = [run for run in runs if played[run.name] < run.length]
    missing.sort(key=lambda run: -run.length * run.episode_size)
    if not missing:
        return []

    def first_stretch(run: Run) -> Stretch:
        checkpoint = store.checkpoint(run) if played[run.name] else None
        before = checkpoint or Veterans.of(run.condition.lineup)
        return Stretch(run, before, CHECKPOINT_SECONDS, save_teams)

    def keep(stretch: Stretch, result: Played) -> Stretch | None:
        store.save(stretch.run, result)
        _watch(shown, stretch.run, result.records)
        if len(result.records) == stretch.run.length:
            return None
        shown.checkpoint(f"{stretch.run}: {_note(stretch.run, result.records)}")
        return replace(stretch, before=result)

    done = {run.name: played[run.name] * run.episode_size for run in runs}
    sizes = {run.name: run.length * run.episode_size for run in runs}
    with display(manifest.design.name, done, sizes, runner.progress) as shown:
        failures = _play(missing, first_stretch, keep, runner, shown)
    for stretch, _ in failures:
        store.drop_checkpoints(stretch.run)  # so that no table shows a part of it
    return [f"the run {stretch.run} failed: {cause}" for stretch, cause in failures]


def _require_repeated(
    runs: list[Run], lengths: dict[str, int], store: Store, runner: Runner
) -> None:
    """Play stored runs again, if they may depend on something that no fingerprint covers.

    That is a library that has been upgraded, or whatever a user's code reads.
    """
    if stored_versions(store.folder.path) == versions():
        runs = [run for run in runs if run.condition.users_code]
    if not runs:
        return

    def start_of(run: Run) -> Stretch:
        return Stretch(run, Veterans.of(run.condition.lineup), np.inf, False, lengths[run.name])

    def compare(stretch: Stretch, result: Played) -> None:
        stored = store.load(stretch.run)
        if not (stored and result.repeats(stored)):
            raise store.folder.stale(
                f"the run {stretch.run}, which now comes out differently (has a file or a library "
                "changed, or does your code draw without a seed?)"
            )
        _watch(shown, stretch.run, result.records)

    sizes = {run.name: lengths[run.name] * run.episode_size for run in runs}
    with display("checking stored runs", dict.fromkeys(sizes, 0), sizes, runner.progress) as shown:
        for stretch, cause in _play(runs, start_of, compare, runner, shown):
            raise store.folder.stale(f"the run {stretch.run}, which now fails ({cause})")


def _play(
    runs: list[Run],
    start_of: Callable[[Run], Stretch],
    keep: Callable[[Stretch, Played], Stretch | None],
    runner: Runner,
    shown: Display,
) -> list[tuple[Stretch, RunFailed]]:
    failures = []
    for place, some in _by_place(runs, runner).items():
        work = partial(advance, watch=partial(_watch, shown) if place == "threads" else None)
        failures += runner.complete(place, work, map(start_of, some), keep, shown)
    return failures


def _by_place(runs: list[Run], runner: Runner) -> dict[Place, list[Run]]:
    """Compiled code releases the GIL, so threads serve it, and they start at once."""
    places: dict[Place, list[Run]] = {"processes": [], "threads": []}
    for run in runs:
        places["threads" if run.is_compiled and not runner.scheduler else "processes"].append(run)
    return {place: some for place, some in places.items() if some}


def _watch(shown: Display, run: Run, records: Array) -> None:
    done = len(records) * run.episode_size
    shown.watch(run.name, done, run.condition, partial(_note, run, records))


def _note(run: Run, records: Array) -> str:
    reward = records["reward"][-RECENT:].sum(axis=1).mean()
    return f"episode {len(records):,}, recent reward {reward:.3g}"
