"""Running a study and reporting on it: what the command line does, as functions."""

from pathlib import Path

from iblgrid.errors import IblgridError, unknown
from iblgrid.replications import study_named
from iblgrid.study.design import Design
from iblgrid.study.manifest import Manifest
from iblgrid.study.results import Results
from iblgrid.study.runner import play_missing
from iblgrid.study.store import Store
from iblgrid.study.tables import write_tables
from iblgrid.study.workers import core_count

FORMATS = ("png", "pdf", "svg")
MAX_JOBS = 1024


def design(name: str) -> Design:
    """The design of a built-in study."""
    return study_named(name).design


def run(
    design: Design,
    out: str | Path | None = None,
    *,
    figures: bool | str | Path = True,
    format: str = "png",
    jobs: int | None = None,
    fresh: bool = False,
    carry_on: bool = False,
    progress: bool = True,
) -> Results:
    """Play whatever `out` lacks of a design, then write its tables and figures.

    `figures` is True for `out/figures`, False for none, or a folder. `jobs` defaults to all cores.
    `fresh` discards what `out` holds; `carry_on` keeps runs made by another version of the source.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise IblgridError(f"jobs={jobs} is not valid: it should be from 1 to {MAX_JOBS}")
    _check_format(format)
    manifest = Manifest.of(design)
    store = Store(Path("results", design.name) if out is None else Path(out))
    with store.claimed(manifest, fresh=fresh):
        jobs = jobs or core_count()
        failures = play_missing(manifest, store, jobs=jobs, carry_on=carry_on, progress=progress)
        if not failures:
            return report(store.folder, figures=figures, format=format)
        if store.has_runs():
            report(store.folder, figures=figures, format=format)
    others = f" ({len(failures) - 1} more failed)" if failures[1:] else ""
    raise IblgridError(f"{min(failures)}{others}; finished runs are kept in {store.folder}")


def report(
    folder: str | Path, *, figures: bool | str | Path = True, format: str = "png"
) -> Results:
    """Write the tables and figures again, with no simulation.

    A folder with tables but no stored runs, as in `data/`, gets its figures from the tables.
    """
    _check_format(format)
    results = Results(folder)
    study, store = study_named(results.design.name), Store(results.folder)
    if store.has_runs() or not results.has("summary"):
        write_tables(study, results.manifest, store)
    if figures:
        from iblgrid.plots.style import save_figures  # seaborn takes a second to import

        where = results.folder / "figures" if figures is True else Path(figures)
        save_figures(study.figures(results), where, format, results.unfinished)
    return results


def _check_format(format: str) -> None:
    if format not in FORMATS:
        raise unknown("figure format", format, FORMATS)
