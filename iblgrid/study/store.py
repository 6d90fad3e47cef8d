"""A study's runs in its folder: one archive per run, and two checkpoints while it lasts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.jobs.folder import AFRESH, Folder
from iblgrid.names import for_file
from iblgrid.study.condition import Run, digest
from iblgrid.study.manifest import Manifest
from iblgrid.study.migrations import upgraded_records
from iblgrid.study.saved import write_team
from iblgrid.study.simulation import Played

STATE, TALLY, FILM = "state/", "tally/", "film/"


class Store:
    def __init__(self, path: Path, manifest: Manifest | None = None) -> None:
        self.folder = Folder(path, Manifest, manifest)

    def team_path(self, run: Run) -> Path:
        label = f"{for_file(str(run.condition))}-{run.condition.identity[:6]}"
        return self.folder.path / "teams" / f"{label}-map-{run.map}-replicate-{run.replicate}.npz"

    def save(self, run: Run, played: Played) -> None:
        finished, checkpoint, earlier = _names(run)
        header = {
            "run": _describe(run),
            "map": _own_map(run),
            "condition": run.condition.json,
            "seconds": played.seconds,
        }
        arrays = {"records": played.records}
        arrays |= {f"{TALLY}{mark}": tally for mark, tally in played.tallies.items()}
        arrays |= {f"{FILM}{episode}": film for episode, film in sorted(played.films.items())}
        if len(played.records) < run.length:
            arrays |= {STATE + name: array for name, array in played.state.items()}
            self.folder.save(checkpoint, header, arrays, backup=earlier)
            return
        if played.state:
            self.folder.begin()
            self.folder.discard(self.team_path(run))
            write_team(self.team_path(run), run, played.state)
        self.folder.save(finished, header, arrays)
        self.drop_checkpoints(run)

    def drop_checkpoints(self, run: Run) -> None:
        for name in _names(run)[1:]:
            self.folder.drop(name)

    def load(self, run: Run, *, films: bool = False) -> Played | None:
        """The run as far as it is stored, without the state that it would need to go on."""
        stored = self._each(run, _names(run), (STATE,) if films else (STATE, FILM))
        longest = next(stored, None)
        if longest and len(longest.records) < run.length:
            # A finished run may be from a design that asked for fewer episodes.
            return max([longest, *stored], key=lambda played: len(played.records))
        return longest

    def checkpoint(self, run: Run) -> Played | None:
        return next(self._each(run, _names(run)[1:], ()), None)

    def _each(self, run: Run, names: list[str], skip: tuple[str, ...]) -> Iterator[Played]:
        for name in names:
            if not (stored := self.folder.load(name, skip)):
                continue
            header, arrays = stored
            if header["run"] != _describe(run) or header.get("map") not in (None, _own_map(run)):
                path = self.folder.archive(name)
                raise IblgridError(f"{path} is from another design or seed; {AFRESH}")
            tallies, films = _numbered(TALLY, arrays), _numbered(FILM, arrays)
            state = _under(STATE, arrays)
            records = upgraded_records(arrays["records"], run.condition.world.record_type)
            yield Played(records, header["seconds"], tallies, films, state)


def _names(run: Run) -> list[str]:
    """The finished run, its checkpoint, and the checkpoint before that."""
    return [run.name + kind for kind in ("", ".checkpoint", ".earlier")]


def _under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {k.removeprefix(prefix): array for k, array in arrays.items() if k.startswith(prefix)}


def _numbered(prefix: str, arrays: dict[str, Array]) -> dict[int, Array]:
    return {int(number): array for number, array in _under(prefix, arrays).items()}


def _describe(run: Run) -> dict[str, Any]:
    return {"name": run.name, "seed": run.seed, "engine": run.engine}


def _own_map(run: Run) -> str:
    """A run's name has only the number of its map, which another design may give to another."""
    own_maps = run.condition.world.own_maps
    return digest(str(own_maps[run.map]))[:12] if own_maps else ""
