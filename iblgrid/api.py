"""Running a study and reporting on it: what the command line does, as functions."""

from pathlib import Path

from iblgrid.errors import IblgridError, unknown
from iblgrid.jobs.runner import Runner
from iblgrid.jobs.workers import job_count
from iblgrid.names import for_file
from iblgrid.replications import STUDIES, study_for
from iblgrid.results import Results
from iblgrid.study.design import Design
from iblgrid.study.designfile import read_design
from iblgrid.study.figures import Drawing
from iblgrid.study.manifest import Manifest
from iblgrid.study.runner import play_missing, require_storable
from iblgrid.study.store import Store
from iblgrid.study.tables import write_tables
from iblgrid.usercode.fingerprints import remembered


def design(study: str | Path) -> Design:
    """Return the design of a built-in study, or read one from a TOML file.

    Parameters
    ----------
    study
        "specialization", "four-rooms", "ibl-vs-dqn", "sensitivity", or the path of a file.

    Examples
    --------
    >>> iblgrid.design("specialization").levels["fov"]
    [1, 3]
    """
    if study in STUDIES:
        return STUDIES[str(study)].design
    if Path(study).suffix.lower() == ".toml" or Path(study).is_file():
        return read_design(Path(study))
    raise unknown("study", study, [*STUDIES, "a .toml file"])


@remembered()
def run(
    design: Design,
    out: str | Path | None = None,
    *,
    figures: bool | str | Path = True,
    format: str = "png",
    jobs: int | None = None,
    scheduler: str | None = None,
    save_teams: bool = False,
    fresh: bool = False,
    carry_on: bool = False,
    progress: bool = True,
) -> Results:
    """Run a study, and write its tables and figures to a folder.

    Runs that the folder already holds are not played again, so the same call resumes a study that
    was interrupted.

    Parameters
    ----------
    design
        The study to run.
    out
        The results folder. The default is `results/` followed by the design's name.
    figures
        True to draw the figures in `out/figures`, False for none, or another folder for them.
    format
        The file format of the figures: "png", "pdf" or "svg".
    jobs
        How many processor cores to use. The default is all of them.
    scheduler
        The address of a Dask scheduler, whose workers then play the runs.
    save_teams
        Whether to keep each run's trained team in `out/teams`.
    fresh
        Whether to discard the results that iblgrid has written in `out`, and start again.
    carry_on
        Whether to keep stored runs even though today's code might not reproduce them.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Results
        The folder's tables and figures.

    Examples
    --------
    >>> design = iblgrid.Design(factors={"decay": [0.25, 0.5]}, settings={"episodes": 20}, maps=3)
    >>> results = iblgrid.run(design, "results/decay", figures=False, progress=False)
    >>> len(results.runs)  # two conditions on each of three maps
    6
    """
    manifest, drawing = Manifest.of(design), Drawing(figures, format)
    if save_teams:
        require_storable(manifest)
    folder = Path("results", for_file(design.name)) if out is None else Path(out)
    store = Store(folder, manifest)
    teams = {path for each in manifest.conditions for path in each.lineup.files}
    with (
        Runner(jobs, scheduler, progress) as runner,
        store.folder.claimed(fresh=fresh, carry_on=carry_on, inputs=teams),
    ):
        failures = play_missing(manifest, store, runner, save_teams)
        runner.close()
        if not failures or store.folder.has_begun:
            write_tables(study_for(design), manifest, store, runner.jobs)
            _draw(results := Results(folder, manifest), drawing)
    if failures:
        others = f" ({len(failures) - 1} more failed)" if failures[1:] else ""
        raise IblgridError(f"{min(failures)}{others}; finished runs are kept in {folder}")
    return results


def load(folder: str | Path) -> Results:
    """Open the results of a study for reading.

    Parameters
    ----------
    folder
        The folder that `run` wrote. Its tables open even without the code of your own models
        and worlds.

    Examples
    --------
    >>> list(iblgrid.load("data/specialization").summary)
    ['rewards', 'spawn', 'fov', 'metric', 'mean', 'ci_low', 'ci_high', 'n']
    """
    return Results(folder)


def report(
    folder: str | Path, *, figures: bool | str | Path = True, format: str = "png"
) -> Results:
    """Write a study's tables and figures again from its stored runs, without simulating.

    If the folder has tables but no stored runs, as those in `data/` do, the figures are drawn from
    the tables. The same goes for a world of your own whose class has not been defined.

    Parameters
    ----------
    folder
        The folder that `run` wrote, or is still writing.
    figures
        True to draw the figures in `folder/figures`, False for none, or another folder for them.
    format
        The file format of the figures: "png", "pdf" or "svg".

    Examples
    --------
    >>> results = iblgrid.report("data/specialization", figures="for-the-paper", format="pdf")
    """
    results, drawing = Results(folder), Drawing(figures, format)
    store = Store(results.folder, results.manifest)
    # Only a world's code can measure all that its tables hold.
    lacks_code = any(condition.world.absent for condition in results.manifest.conditions)
    is_whole = all(map(results.has, ("episodes", "runs", "summary", "curves", "contrasts")))
    if (store.folder.has_work() and not (lacks_code and is_whole)) or not results.has("summary"):
        write_tables(study_for(results.design), results.manifest, store, job_count(None))
        results = Results(folder, results.manifest)
    _draw(results, drawing)
    return results


def _draw(results: Results, drawing: Drawing) -> None:
    if drawing.wanted:
        figures = study_for(results.design).figures(results)
        drawing.save(figures, results.folder, results.unfinished)
