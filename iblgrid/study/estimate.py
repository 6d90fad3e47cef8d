"""How long a design will take, from a moment's play of each sort of run in it."""

from iblgrid.study.condition import Run
from iblgrid.study.manifest import Manifest
from iblgrid.study.simulation import Simulation, guarded

SAMPLE_SECONDS = 0.2
MOST_SAMPLES = 24
ROW_SECONDS = 2e-6  # to store, measure and write a row of episodes.csv


def estimate_seconds(manifest: Manifest, jobs: int) -> float:
    """Rough: episodes shorten as a team learns, and a DQN slows as it stops exploring."""
    runs = manifest.simulations()
    few = len(manifest.conditions) <= MOST_SAMPLES

    def sort(run: Run) -> object:
        kinds = run.condition.world.name, *(seat.name for seat in run.condition.seats)
        return run.condition.identity if few else kinds

    examples = {sort(run): run for run in reversed(runs)}
    pace = {key: _seconds_an_episode(run) for key, run in examples.items()}
    seconds = [pace[sort(run)] * run.length for run in runs]
    rows = sum(run.length * len(run.condition.seats) for run in runs)
    return max(sum(seconds) / jobs, max(seconds)) + rows * ROW_SECONDS


def _seconds_an_episode(run: Run) -> float:
    with guarded(run):
        simulation = Simulation(run)
        simulation.play(1)  # which may compile
        first = simulation.played.seconds
        simulation.play(run.length, SAMPLE_SECONDS)
    later = len(simulation.played.records) - 1
    return (simulation.played.seconds - first) / later if later else first
