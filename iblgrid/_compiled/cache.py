"""The compile cache: a folder per version of the source, and in it a file per kernel.

numba's own cache would miss an edit to a helper in another file, and would run damaged code.
"""

import hashlib
import os
import pickle
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba import types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_dir

from iblgrid.source import KERNELS, source_hash
from iblgrid.usercode import fingerprint

KEPT_SECONDS = 30 * 24 * 3600  # since a version was last used
VERSION = re.compile(r"[0-9a-f]{16}-\d+\.\d+\.\w+(-checked)?")
CONTENTS = re.compile(r".*\.(kernel|nbi|nbc)(\.tmp\.\w+)?|\.lock")
CHECKSUM = hashlib.sha256().digest_size
SYMBOL = re.compile(r"iblgrid_shared_[0-9a-f]{16}")

# By symbol, a call that defines it. A stored kernel keeps those of the functions that it calls.
LINKS: dict[str, Callable[[], object]] = {}


def cached(dispatcher: Any) -> Any:
    """Keep what a numba function compiles. A user's code has its fingerprint in the signature."""
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(dispatcher.py_func, dispatcher.targetoptions)
    return dispatcher


def symbol_for(function: Callable[..., Any], signature: Any) -> str:
    """A name for a function's compiled code, which is the same in every process."""
    name = _digest(function.__module__, function.__qualname__, _named(signature))
    return f"iblgrid_shared_{name}"


class KernelCache(NullCache):
    """A file is whole or absent and has a checksum, so processes need not take turns."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self.function, self.options = function, sorted(options.items())
        # A kernel may be built from its own part of the package, as well as from the common parts.
        package, _, module = str(function.__module__).partition(".")
        part = module.partition(".")[0]
        self.part = source_hash((f"{part}/**/*.py",)) if package == "iblgrid" else ""

    @cached_property
    def folder(self) -> Path:
        checked = "-checked" if numba.config.BOUNDSCHECK else ""
        root = numba.config.CACHE_DIR or user_cache_dir("iblgrid")
        return Path(root, f"{source_hash(KERNELS)}-{numba.__version__}{checked}")

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self.function
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        captured = fingerprint([cell.cell_contents for cell in function.__closure__ or ()])
        machine = codegen.magic_tuple(), sys.version_info[:2]
        name = _digest(self.part, place, self.options, captured, _named(signature), machine)
        return self.folder / f"{name}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        if hashlib.sha256(content[CHECKSUM:]).digest() != content[:CHECKSUM]:
            return None
        with suppress(OSError):
            os.utime(self.folder)  # which says that this version is in use
        stored_signature, links, parts = pickle.loads(content[CHECKSUM:])
        if stored_signature != signature:
            return None
        for link in links:
            link()
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or not all(map(_is_ours, signature)):
            return
        # A user's own numba function may have been compiled before its constants were changed.
        homes = (str(env.globals["__name__"]) for env in compiled._find_referenced_environments())
        if any(home.partition(".")[0] not in ("iblgrid", "numba") for home in homes):
            return
        links = [LINKS[symbol] for symbol in set(SYMBOL.findall(compiled.library.get_llvm_str()))]
        content = dumps((signature, links, compiled._reduce()))
        path = self._path(signature, compiled.codegen)
        temporary = path.with_name(f"{path.name}.tmp.{uuid4().hex}")
        with suppress(OSError):  # a full disk or a read-only folder costs only time
            self.folder.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(hashlib.sha256(content).digest() + content)
            temporary.replace(path)
            prune(self.folder.parent)


@cache
def prune(root: Path) -> None:
    """Delete the versions that nothing has used for a month. Other programs may share `root`."""
    since = time.time() - KEPT_SECONDS
    for folder in root.iterdir():
        with suppress(OSError):
            if VERSION.fullmatch(folder.name) and folder.stat().st_mtime < since:
                files = [path for path in folder.rglob("*") if path.is_file()]
                if all(CONTENTS.fullmatch(p.name) and p.stat().st_atime < since for p in files):
                    shutil.rmtree(folder)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _behind(kind: Any) -> Any:
    """The type that a `TypeRef` or a `Reference` stands for."""
    return getattr(kind, "instance_type", getattr(kind, "whole", kind))


def _named(kind: Any) -> Any:
    """A numba type in words that differ for two classes of one name."""
    whole = _behind(kind)
    if not isinstance(whole, tuple | types.BaseTuple):
        return str(kind)
    return type(kind).__name__, str(getattr(whole, "instance_class", "")), list(map(_named, whole))


def _is_ours(kind: Any) -> bool:
    """A class from elsewhere can change unnoticed, and a later process may not find it at all."""
    kind = _behind(kind)
    named = isinstance(kind, types.BaseNamedTuple)
    if named and not kind.instance_class.__module__.startswith("iblgrid."):
        return False
    return not isinstance(kind, types.BaseTuple) or all(map(_is_ours, kind))
