"""The stored runs of a results folder: one archive a run, and two checkpoints while it lasts."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from iblgrid.compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.source import source_hash
from iblgrid.study.condition import Run
from iblgrid.study.files import UNFINISHED, DamagedFile, read_archive, replacing, write_archive
from iblgrid.study.manifest import FORMAT, MANIFEST, Manifest
from iblgrid.study.simulation import Played

TABLES = ("episodes", "runs", "summary", "claims", "contrasts", "curves", "heatmap", "sample")
STATE, TALLY = "state/", "tally/"
AFRESH = "use another --out, or add --fresh to discard it"

log = logging.getLogger("iblgrid")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "runs"

    @contextmanager
    def claimed(self, manifest: Manifest, *, fresh: bool) -> Iterator[None]:
        """Hold the folder for one design, which must include whatever is stored there."""
        lock = FileLock(self.runs / ".lock", timeout=0)
        try:
            self.runs.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise IblgridError(f"another iblgrid is running in {self.folder}") from None
        except OSError as error:
            raise IblgridError(f"cannot write to {self.folder}: {error.strerror}") from None
        try:
            if not fresh:
                self._check(manifest)
            for path in [*(self._contents() if fresh else []), *self.runs.glob(f".*{UNFINISHED}")]:
                path.unlink()
            manifest.write(self.folder)
            yield
        finally:
            lock.release()

    def _contents(self) -> list[Path]:
        """The files that iblgrid writes here. The manifest is last, as it explains the others."""
        tables = [self.folder / f"{name}.csv" for name in TABLES]
        figures = self.folder.glob("figures/figure-*")
        paths = [*self.runs.glob("*-*-*.npz"), *tables, *figures, self.folder / MANIFEST]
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

    def save(self, run: Run, played: Played) -> None:
        finished, checkpoint, earlier = self._paths(run)
        header = {
            "format": FORMAT,
            "source": source_hash(),
            "run": _describe(run),
            "condition": run.condition.to_json(),
        }
        arrays = {"records": played.records} | {STATE + k: v for k, v in played.state.items()}
        arrays |= {f"{TALLY}{mark}": tally for mark, tally in played.tallies.items()}
        with replacing(checkpoint if played.state else finished) as path:
            write_archive(path, header, arrays)
            if played.state and checkpoint.exists():
                checkpoint.replace(earlier)
        if not played.state:
            self.drop_checkpoints(run)

    def drop_checkpoints(self, run: Run) -> None:
        for path in self._paths(run)[1:]:
            path.unlink(missing_ok=True)

    def load(self, run: Run, *, state: bool = False, any_source: bool = True) -> Played | None:
        """The run as far as it is stored. With `state`, only if it is finished or can go on."""
        shorter = None
        for path in filter(Path.exists, self._paths(run)):
            try:
                header, arrays = read_archive(path, skip=None if state else STATE)
            except DamagedFile as damage:
                log.warning("%s, so it is not used", damage)
                continue
            if header["run"] != _describe(run):
                raise IblgridError(f"{path} is from another design or seed; {AFRESH}")
            if header["source"] != source_hash() and not any_source:
                raise IblgridError(
                    f"{self.folder} holds runs from another version of the simulation's source; "
                    "add --fresh to discard them, or --carry-on to keep them"
                )
            tallies = {int(mark): tally for mark, tally in _under(TALLY, arrays).items()}
            played = Played(arrays["records"], tallies, _under(STATE, arrays))
            if len(played.records) >= run.length or path != self._paths(run)[0]:
                return played
            shorter = played  # finished under a design that asked for fewer episodes
        return None if state else shorter


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _describe(run: Run) -> dict[str, object]:
    return {"name": run.name, "seed": run.seed, "engine": run.engine}
