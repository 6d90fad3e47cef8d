"""A user's files of Python, as opposed to those of iblgrid and the installed libraries."""

import sys
import sysconfig
import traceback
from collections.abc import Collection
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from iblgrid.errors import IblgridError
from iblgrid.source import PACKAGE

LIBRARIES = {Path(folder).resolve() for folder in (PACKAGE, sysconfig.get_path("stdlib"))}
SITES = ("site-packages", "dist-packages")

_run: dict[str, ModuleType] = {}  # the modules that `run_files` has loaded


@cache
def is_users_file(name: str) -> bool:
    """A notebook's cell counts as a file, though there is none."""
    return not name.startswith("<frozen") and not any(
        map(_has_libraries, Path(name).resolve().parents)
    )


@cache
def _has_libraries(folder: Path) -> bool:
    """A cluster's modules, or `pip install --target`, put libraries anywhere."""
    return folder in LIBRARIES or folder.name in SITES or any(folder.glob("numba-*.dist-info"))


def is_users_module(module: ModuleType | None, packages: Collection[str | None] = ()) -> bool:
    """`packages` names the installed ones that are the user's too."""
    names = getattr(module, "__dict__", {})  # since looking into a lazy module would load it
    file = names.get("__file__") or next(iter(names.get("__path__") or ()), None)
    if not isinstance(file, str) or file.endswith((".so", ".pyd")):
        return False
    return is_users_file(file) or str(names.get("__name__")).partition(".")[0] in packages


def users_modules(packages: Collection[str | None] = ()) -> dict[str, ModuleType]:
    modules = sys.modules.copy().items()
    return {n: m for n, m in modules if is_users_module(m, packages) and m.__name__ == n}


def empty_module(name: str, file: str | None, folders: list[str] | None = None) -> ModuleType:
    """A module that has yet to get its values. A package has `folders`."""
    spec = ModuleSpec(name, SourceFileLoader(name, file or ""), origin=file)
    spec.submodule_search_locations, spec.has_location = folders, file is not None
    return module_from_spec(spec)


def run_files(*paths: str | Path) -> dict[Path, dict[str, Any]]:
    """Run the files of `--models`, which may import the modules beside them. Gives their names."""
    for name in _run.keys() & sys.modules.keys():  # they may have been edited since
        del sys.modules[name]
    _run.clear()
    before = set(sys.modules)
    try:
        files = list(map(Path, paths))
        names = {path: _run_file(path, before) for path in files}
        _require_own_neighbours(files, before)
        return names
    finally:
        _run.update({name: each for name, each in users_modules().items() if name not in before})


def _require_own_neighbours(files: list[Path], older: set[str]) -> None:
    """Python keeps one module of a name, so a file could be given that of another's folder."""
    for name in users_modules().keys() - older - {file.stem for file in files}:
        found = (PathFinder.find_spec(name, [str(file.resolve().parent)]) for file in files)
        places = sorted({spec.origin for spec in found if spec and spec.origin})
        if "." not in name and len(places) > 1:
            raise IblgridError(f"{' and '.join(places)} are both called {name}; rename one")


def _run_file(path: Path, older: set[str]) -> dict[str, Any]:
    if not path.is_file():
        raise IblgridError(f"there is no file {path}")
    file = path.resolve()
    sys.path[:] = dict.fromkeys([str(file.parent), *sys.path])
    for name, module in users_modules().items():
        if name not in older and Path(vars(module).get("__file__") or "").resolve() == file:
            return vars(module)  # an earlier file has imported it
    name = file.stem
    while name in sys.modules:
        name += "_models"
    module = sys.modules[name] = empty_module(name, str(file))
    try:
        exec(compile(file.read_bytes(), str(file), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users_file(f.filename)]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else path
        kind = "" if isinstance(error, IblgridError) else f"{type(error).__name__}: "
        raise IblgridError(" ".join(f"{where}: {kind}{error}".split())) from None
    return vars(module)


def run_namespaces() -> list[dict[str, Any]]:
    """The names of the latest files that were run, and of the user's modules that they imported."""
    return list(map(vars, _run.values()))
