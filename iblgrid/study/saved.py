"""A trained team as a file: its settings, the world it was trained in, and what it has learned."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.files import FORMAT, damaged_if_unusable, read_archive, replacing, write_archive
from iblgrid.jobs.folder import BY_HAND
from iblgrid.models.base import Engine
from iblgrid.study.condition import Condition, Run
from iblgrid.worlds.maptext import parse_map


@dataclass(frozen=True)
class SavedTeam:
    path: Path
    condition: Condition  # the one it was trained in
    map: int
    engine: Engine
    arrays: dict[str, Array]
    trained: int  # episodes, or 0 if the file does not say

    @classmethod
    def read(cls, path: str | Path) -> Self:
        path = Path(path)
        if not path.is_file():
            raise IblgridError(f"there is no saved team at {path}")
        header, arrays = _read(_version(path))
        if "team" not in header:
            raise IblgridError(f"{path} is not a saved team")
        with damaged_if_unusable(path):
            team = header["team"]
            own_maps = (parse_map(team["own_map"]),) if team["own_map"] else ()
            condition = Condition.from_json(team["condition"], own_maps)
            trained = min(max(int(team.get("trained", 0)), 0), 2**40)
            return cls(
                path,
                condition,
                0 if own_maps else int(team["map"]),
                team["engine"],
                arrays,
                trained,
            )

    @property
    def digest(self) -> str:
        return _digest(_version(self.path))


class Version(NamedTuple):
    """A file as it is now. On some disks, the time alone does not tell two saves apart."""

    path: Path
    modified: int
    size: int
    inode: int


def _version(path: Path) -> Version:
    status = path.stat()
    return Version(path.resolve(), status.st_mtime_ns, status.st_size, status.st_ino)


@lru_cache(maxsize=2)
def _read(file: Version) -> tuple[dict[str, Any], dict[str, Array]]:
    return read_archive(file.path)


@lru_cache(maxsize=128)
def _digest(file: Version) -> str:
    with file.path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def write_team(path: Path, run: Run, arrays: dict[str, Array], trained: int | None = None) -> None:
    """`trained` is the episodes of a team that a user saves. A study's has played its whole run."""
    own_maps = run.condition.world.own_maps
    own_map = str(own_maps[run.map]) if own_maps else None
    team = {
        "condition": run.condition.json,
        "map": run.map,
        "own_map": own_map,
        "engine": run.engine,
        "trained": run.length if trained is None else trained,
    }
    with replacing(path) as temporary:
        write_archive(
            temporary, {"format": FORMAT, "team": team, BY_HAND: trained is not None}, arrays
        )
