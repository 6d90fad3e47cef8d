"""The stored runs of a results folder: one archive a run, and two checkpoints while it lasts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from iblgrid.compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.files import (
    FORMAT,
    UNFINISHED,
    DamagedFile,
    read_archive,
    replacing,
    write_archive,
)
from iblgrid.source import source_hash
from iblgrid.study.condition import Run
from iblgrid.study.manifest import MANIFEST, Manifest
from iblgrid.study.names import for_file
from iblgrid.study.saved import write_team
from iblgrid.study.simulation import Played

TABLES = (
    *("episodes", "runs", "summary", "claims", "contrasts", "curves", "heatmap", "sample"),
    *("robustness", "overview", "pooled_curves", "timing/cost", "timing/contrasts"),
)
STATE, TALLY, FILM = "state/", "tally/", "film/"
AFRESH = "use another --out, or add --fresh to discard it"

log = logging.getLogger("iblgrid")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a results folder, and keep other commands from running in it."""
    lock = FileLock(folder / "runs" / ".lock", timeout=0)
    try:
        (folder / "runs").mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise IblgridError(f"another iblgrid is running in {folder}") from None
    except OSError as error:
        raise IblgridError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        for path in folder.rglob(f".*{UNFINISHED}"):  # left by a kill
            path.unlink()
        yield
    finally:
        lock.release()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "runs"
        self.damaged: set[Path] = set()

    @contextmanager
    def claimed(self, manifest: Manifest, *, fresh: bool) -> Iterator[None]:
        """Hold the folder for one design, which must include whatever is stored there."""
        if (self.folder / "fit.json").exists():
            raise IblgridError(f"{self.folder} holds a fit; use another --out")
        with locked(self.folder):
            if not fresh:
                self._check(manifest)
            for path in self._contents() if fresh else ():
                path.unlink()
            manifest.write(self.folder)
            yield

    def _contents(self) -> list[Path]:
        """The files that iblgrid writes here. The manifest is last, as it explains the others."""
        patterns = "runs/*-*-*.npz", "teams/*-map-*.npz", "figures/figure-*"
        paths = [path for pattern in patterns for path in self.folder.glob(pattern)]
        paths += [*(self.folder / f"{name}.csv" for name in TABLES), self.folder / MANIFEST]
        return [path for path in paths if path.exists()]

    def _check(self, manifest: Manifest) -> None:
        if (self.folder / MANIFEST).exists():
            for conflict in manifest.conflicts(Manifest.read(self.folder)):
                raise IblgridError(f"{self.folder} holds another design ({conflict}); {AFRESH}")
        elif contents := self._contents():
            raise IblgridError(f"{contents[0]} is from an unknown design; {AFRESH}")

    def has_runs(self) -> bool:
        return any(self.runs.glob("*.npz"))

    def _paths(self, run: Run) -> list[Path]:
        """The finished run, its checkpoint, and the checkpoint before that."""
        return [self.runs / f"{run.name}{kind}.npz" for kind in ("", ".checkpoint", ".earlier")]

    def team_path(self, run: Run) -> Path:
        label = f"{for_file(str(run.condition))}-{run.condition.identity[:6]}"
        return self.folder / "teams" / f"{label}-map-{run.map}-replicate-{run.replicate}.npz"

    def save(self, run: Run, played: Played) -> None:
        finished, checkpoint, earlier = self._paths(run)
        header = {
            "format": FORMAT,
            "source": source_hash(),
            "run": _describe(run),
            "condition": run.condition.json,
            "seconds": played.seconds,
        }
        arrays = {"records": played.records}
        arrays |= {f"{TALLY}{mark}": tally for mark, tally in played.tallies.items()}
        arrays |= {f"{FILM}{episode}": film for episode, film in sorted(played.films.items())}
        if len(played.records) < run.length:
            with replacing(checkpoint) as path:
                write_archive(
                    path, header, arrays | {STATE + k: v for k, v in played.state.items()}
                )
                if checkpoint.exists() and checkpoint not in self.damaged:
                    checkpoint.replace(earlier)
            self.damaged.discard(checkpoint)
            return
        if played.state:
            write_team(self.team_path(run), run, played.state)
        with replacing(finished) as path:
            write_archive(path, header, arrays)
        self.damaged.discard(finished)
        self.drop_checkpoints(run)

    def drop_checkpoints(self, run: Run) -> None:
        for path in self._paths(run)[1:]:
            path.unlink(missing_ok=True)

    def load(self, run: Run, *, any_source: bool = True, films: bool = False) -> Played | None:
        """The run as far as it is stored, without the state that it would need to go on."""
        stored = self._each(run, self._paths(run), (STATE,) if films else (STATE, FILM), any_source)
        longest = next(stored, None)
        if longest and len(longest.records) < run.length:
            # A finished run may be from a design that asked for fewer episodes.
            return max([longest, *stored], key=lambda played: len(played.records))
        return longest

    def checkpoint(self, run: Run) -> Played | None:
        return next(self._each(run, self._paths(run)[1:], (), any_source=True), None)

    def _each(
        self, run: Run, paths: list[Path], skip: tuple[str, ...], any_source: bool
    ) -> Iterator[Played]:
        for path in paths:
            if path in self.damaged:
                continue
            try:
                header, arrays = read_archive(path, skip)
            except FileNotFoundError:
                continue
            except DamagedFile as damage:
                self.damaged.add(path)
                log.warning("%s, so it is not used", damage)
                continue
            if header["run"] != _describe(run):
                raise IblgridError(f"{path} is from another design or seed; {AFRESH}")
            if header["source"] != source_hash() and not any_source:
                raise IblgridError(
                    f"{self.folder} holds runs from another version of the simulation's source; "
                    "add --fresh to discard them, or --carry-on to keep them"
                )
            tallies, films = (
                {int(k): v for k, v in _under(p, arrays).items()} for p in (TALLY, FILM)
            )
            yield Played(
                arrays["records"], header["seconds"], tallies, films, _under(STATE, arrays)
            )


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _describe(run: Run) -> dict[str, object]:
    return {"name": run.name, "seed": run.seed, "engine": run.engine}
