"""The source files behind a user's code."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from types import CodeType

from iblgrid.usercode.imports import imports_in, users_roots


def source_hashes(files: Iterable[Path]) -> list[str]:
    """Hashes of these files, and of the user's files that they import, however indirectly."""
    hashes, waiting = dict[Path, str](), list(files)
    while waiting:
        if (file := waiting.pop().absolute()) not in hashes and file.is_file():
            status = file.stat()
            hashes[file], code = _read(file, status.st_ctime_ns, status.st_mtime_ns, status.st_size)
            waiting += imported_files(code) if code else []
    return sorted(hashes.values())


@lru_cache(maxsize=4096)
def _read(file: Path, *version: int) -> tuple[str, CodeType | None]:
    content, code = file.read_bytes(), None
    with suppress(SyntaxError, ValueError):  # such a file imports nothing, and is still hashed
        code = compile(content, str(file), "exec")
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest(), code


def imported_files(code: CodeType) -> Iterator[Path]:
    """Where the user's modules that some code imports would be. Nothing is imported."""
    for level, dotted in imports_in(code):
        parts = dotted.split(".")
        parents = list(Path(code.co_filename).parents)
        for root in parents[level - 1 : level] if level else users_roots(parts[0]):
            for depth in range(1, len(parts) + 1):
                yield root.joinpath(*parts[:depth], "__init__.py")
                yield root.joinpath(*parts[: depth - 1], f"{parts[depth - 1]}.py")
