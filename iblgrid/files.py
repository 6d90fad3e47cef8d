"""Files that are whole or absent, and archives of arrays that notice damage."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError, unknown

FORMAT = 3  # of manifests, runs, checkpoints and saved teams
FIGURE_FORMATS = ("png", "pdf", "svg")
MAX_TYPED = 1_000_000  # bytes
HEADER = "header.json"
UNFINISHED = re.compile(r"\.(.+)\.\d+\.unfinished")


class DamagedFile(IblgridError):
    """A stored file that cannot be read back whole."""


@contextmanager
def damaged_if_unusable(path: Path) -> Iterator[None]:
    """Around code that makes sense of what a stored file says."""
    try:
        yield
    except OSError as error:
        raise IblgridError(f"cannot read {path}: {error.strerror}") from None
    except ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError:
        raise DamagedFile(f"{path} is damaged") from None


def unfinished(path: Path) -> Path:
    """Where a file lies while it is written."""
    return path.with_name(f".{path.name}.{os.getpid()}.unfinished")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it has been written."""
    temporary = unfinished(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        final = path.parent / UNFINISHED.sub(r"\1", path.name)  # a table waits under such a name
        raise IblgridError(f"cannot write {final}: {error.strerror or error}") from None
    finally:
        if temporary.exists():
            temporary.unlink()


def read_text(path: Path) -> str:
    """A small UTF-8 file that a person has written."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TYPED + 1)
        if len(content) > MAX_TYPED:
            raise IblgridError(f"{path} is larger than the limit of {MAX_TYPED:,} bytes")
        return io.StringIO(content.decode("utf-8-sig"), newline=None).read()
    except OSError as error:
        raise IblgridError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise IblgridError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def require_format(format: str) -> None:
    if format not in FIGURE_FORMATS:
        raise unknown("figure format", format, FIGURE_FORMATS)


def require_writable(folder: Path) -> None:
    """That files can be put in a folder, which is not made yet."""
    try:
        TemporaryFile(dir=next(filter(Path.exists, (folder, *folder.parents)))).close()
    except OSError as error:
        raise IblgridError(f"cannot write to {folder}: {error.strerror}") from None


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """A zip of NumPy arrays and a JSON header. `np.load` opens it."""
    with ZipFile(path, "w", compresslevel=1) as archive:
        archive.writestr(ZipInfo(HEADER), json.dumps(header))
        for name, array in arrays.items():
            # Network weights do not compress, and trying would take most of the time.
            archive.compression = ZIP_STORED if array.dtype == np.float32 else ZIP_DEFLATED
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_archive(path: Path, skip: tuple[str, ...] = ()) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header, and the arrays whose names start with none of `skip`. Nothing is unpickled."""
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(bytes(archive[HEADER]))
            require_known_format(path, header)
            names = [name for name in archive.files if name != HEADER and not name.startswith(skip)]
            return header, {name: archive[name] for name in names}
        except IblgridError:
            raise
        except Exception:  # damage shows as any of a dozen errors of zipfile, zlib and NumPy
            raise DamagedFile(f"{path} is damaged") from None


def require_known_format(path: Path, header: Mapping[str, Any]) -> None:
    if header["format"] > FORMAT:
        raise IblgridError(f"{path} was written by a later iblgrid; upgrade to open it")
