"""The list of the tables that iblgrid wrote in a folder: it replaces or deletes no other."""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from iblgrid.errors import IblgridError
from iblgrid.files import replacing

LEDGER = ".iblgrid-files.json"
EDITED = "edited"

log = logging.getLogger("iblgrid")


class Ledger:
    """By each file's name, a hash of what was written, or None if any content counts as ours."""

    def __init__(self, folder: Path, hashes: dict[str, str | None]) -> None:
        self.folder, self.hashes = folder, hashes

    @classmethod
    def read(cls, folder: Path) -> Ledger | None:
        with suppress(OSError, ValueError, TypeError, RecursionError):
            hashes = dict(json.loads((folder / LEDGER).read_bytes()))
            # A folder may come from someone else, and must not name a file outside itself.
            inside = folder.resolve()
            ours = [name for name in hashes if inside in (folder / name).parent.resolve().parents]
            ours += [name for name in hashes if Path(name).name == name != ".."]
            return cls(folder, {name: hashes[name] for name in ours})
        return None

    def save(self) -> None:
        with replacing(self.folder / LEDGER) as path:
            path.write_text(json.dumps(self.hashes, indent=0, sort_keys=True), encoding="utf-8")

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.hashes and (self.folder / name).exists():
                raise IblgridError(
                    f"{self.folder / name} is from an unknown design or program, and would be "
                    "replaced; move it, or use another --out"
                )

    def replace(self, files: dict[str, Path]) -> bool:
        """Move new files to these names, and say whether that changed an older file."""
        hashes, changed = {name: file_hash(new) for name, new in files.items()}, False
        for name in files:
            if (old := file_hash(self.folder / name)) not in (None, hashes[name]):
                self.require_free([name])
                changed = True
                if self.hashes[name] not in (None, old):
                    self.set_aside(name)
        self.hashes |= hashes
        self.save()  # first, so that a kill leaves no file of ours unlisted
        for name, new in files.items():
            new.replace(self.folder / name)
        return changed

    def remove(self, names: Iterable[str]) -> None:
        """Delete those of these files that are listed."""
        for name in self.hashes.keys() & set(names):
            if (old := file_hash(self.folder / name)) and self.hashes[name] not in (None, old):
                self.set_aside(name)
            (self.folder / name).unlink(missing_ok=True)
            del self.hashes[name]
        self.save()

    def set_aside(self, name: str) -> None:
        first = self.folder / EDITED / name
        names = (first.with_stem(f"{first.stem}-{n}") if n > 1 else first for n in count(1))
        free = next(path for path in names if not path.exists())
        free.parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).rename(free)
        log.warning("%s has changed since it was written, so it is kept as %s.", name, free)


def file_hash(path: Path) -> str | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
