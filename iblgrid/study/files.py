"""Files that are whole or absent, and archives of arrays that notice damage."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from iblgrid.compiled.arrays import Array
from iblgrid.errors import IblgridError

HEADER = "header.json"
UNFINISHED = ".unfinished"


class DamagedFile(IblgridError):
    """A stored file that cannot be read back whole."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it has been written."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}{UNFINISHED}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise IblgridError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if temporary.exists():
            temporary.unlink()


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """A zip of NumPy arrays and a JSON header. `np.load` opens it."""
    with ZipFile(path, "w", compresslevel=1) as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.items():
            # Network weights do not compress, and trying would take most of the time.
            archive.compression = ZIP_STORED if array.dtype == np.float32 else ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_archive(path: Path, skip: str | None = None) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and the arrays whose names do not start with `skip`. Nothing is unpickled."""
    try:
        with np.load(path, allow_pickle=False) as archive:
            names = [n for n in archive.files if n != HEADER and not (skip and n.startswith(skip))]
            return json.loads(archive[HEADER]), {name: archive[name] for name in names}
    except (BadZipFile, EOFError, KeyError, NotImplementedError, OSError, ValueError, zlib.error):
        raise DamagedFile(f"{path} is damaged") from None
