"""The runner plays whatever a results folder still lacks, and stores each run as it comes."""

from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice

from iblgrid.errors import RunFailed
from iblgrid.study.condition import Run
from iblgrid.study.manifest import Manifest
from iblgrid.study.progress import Display, display
from iblgrid.study.simulation import Played, advance
from iblgrid.study.store import Store
from iblgrid.study.workers import Workers, processes, threads

CHECKPOINT_SECONDS = 45.0


def play_missing(
    manifest: Manifest, store: Store, *, jobs: int, carry_on: bool, progress: bool
) -> list[str]:
    """Returns a line for each run that failed."""
    runs = manifest.simulations()
    played = {}
    for run in runs:
        stored = store.load(run, any_source=carry_on)
        played[run.name] = min(len(stored.records), run.length) if stored else 0
    missing = [run for run in runs if played[run.name] < run.length]
    if not missing:
        return []
    # Longest first, so that no core is left alone with a long run at the end.
    missing.sort(key=lambda run: -run.length * len(run.condition.seats))
    pool = threads if manifest.design.engine == "compiled" else processes
    with (
        pool(min(jobs, len(missing))) as workers,
        display(manifest.design.name, played, runs, progress) as shown,
    ):
        return _play(missing, store, workers, shown)


def _play(missing: list[Run], store: Store, workers: Workers, shown: Display) -> list[str]:
    failures: list[str] = []
    waiting = iter(missing)
    in_flight: dict[Future[Played], Run] = {}

    def submit(run: Run, before: Played | None) -> None:
        watch = shown.watch if workers.share_memory else None
        in_flight[workers.executor.submit(advance, run, before, CHECKPOINT_SECONDS, watch)] = run

    while True:
        # One more than can be played, so that a worker never waits for the disk.
        for run in islice(waiting, workers.count + 1 - len(in_flight)):
            submit(run, store.load(run, state=True) if shown.played[run.name] else None)
        if not in_flight:
            return failures
        for future in wait(in_flight, return_when=FIRST_COMPLETED).done:
            run = in_flight.pop(future)
            try:
                played = future.result()
            except RunFailed as failure:
                store.drop_checkpoints(run)  # so that no table shows a part of it
                failures.append(f"the run {run} failed: {failure}")
                continue
            store.save(run, played)
            shown.watch(run, played.records)
            if played.state:
                shown.checkpoint(run, played.records)
                submit(run, played)
