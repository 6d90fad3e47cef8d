"""What a user's function reads from outside itself, with its deferred imports carried out.

An import may wait until the function runs, by being lazy or by standing inside it. Doing it at once
gives the same values before and after a run, and in every process.
"""

import dis
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache, reduce
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

from iblgrid.errors import users_code
from iblgrid.usercode.modules import is_users_file, is_users_module, users_modules

IMPORT_SYSTEM = {"__builtins__", "__cached__", "__loader__", "__path__", "__spec__", "__annotate__"}


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[str, ...]:
    """Every global and attribute that some code or its parts name."""
    inner = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return tuple(sorted(set(code.co_names).union(*inner)))


def globals_used(function: FunctionType) -> dict[str, Any]:
    names = names_in(function.__code__)
    used = _resolved(function.__globals__, names)
    # After `lazy import a.b`, the module a gains b only when it is asked for it.
    for dotted in list(sys.lazy_modules):
        package, *parts = dotted.split(".")
        if parts and isinstance(used.get(package), ModuleType) and set(parts) <= set(names):
            with users_code(), suppress(ModuleNotFoundError):
                reduce(lambda owner, name: getattr(owner, name, None), parts, used[package])
    return used


def module_values(module: ModuleType) -> dict[str, Any]:
    return _resolved(vars(module), sorted(vars(module).keys() - IMPORT_SYSTEM))


def _resolved(namespace: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    values = {}
    for name in filter(namespace.__contains__, names):
        if isinstance(namespace[name], LazyImportType):
            # An optional library may be absent. Code that does use it then fails by that name.
            with users_code(), suppress(ModuleNotFoundError):
                namespace[name] = namespace[name].resolve()
        if not isinstance(namespace[name], LazyImportType):
            values[name] = namespace[name]
    return values


def library_numbers(
    function: FunctionType, used: dict[str, Any], packages: Collection[str | None]
) -> dict[tuple[str, str], float]:
    """By module and name, the numbers that a function may read from the installed modules."""
    return {
        (module.__name__, name): value
        for module in used.values()
        if isinstance(module, ModuleType) and not is_users_module(module, packages)
        if module.__name__ not in sys.stdlib_module_names
        for name in names_in(function.__code__)
        if isinstance(value := vars(module).get(name), int | float)
    }


def modules_imported(function: FunctionType, packages: Collection[str | None]) -> list[ModuleType]:
    """The user's modules that the imports inside a function name, now imported."""
    found, home = dict[str, ModuleType](), function.__globals__.get("__package__")
    if {"import_module", "__import__"} & set(names_in(function.__code__)):  # it may name any
        found |= {n: m for n, m in sorted(users_modules(packages).items()) if n != "__main__"}
    for level, dotted in sorted(imports_in(function.__code__)):
        parts = resolve_name("." * level + dotted, home).split(".") if home or not level else [""]
        is_users = parts[0] in packages or users_roots(parts[0])
        for depth in range(1, len(parts) + 1) if is_users else ():
            name = ".".join(parts[:depth])
            with users_code():
                if depth > 1 and not _is_submodule(name):
                    break
                found[name] = import_module(name)
    return list(found.values())


def _is_submodule(name: str) -> bool:
    is_in_package = "__path__" in vars(sys.modules[name.rpartition(".")[0]])
    return name in sys.modules or (is_in_package and find_spec(name) is not None)


def users_roots(name: str) -> list[Path]:
    """The user's folders that hold a top-level module or package."""
    if not name or name in sys.stdlib_module_names or name == "__main__":
        return []
    if name in sys.modules:
        loaded = vars(sys.modules[name])
        places = list(loaded.get("__path__") or [loaded.get("__file__")])
    else:
        spec = find_spec(name)
        places = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
    return [Path(p).parent for p in places if p and is_users_file(str(Path(p, "_")))]


@lru_cache(maxsize=4096)
def imports_in(code: CodeType) -> frozenset[tuple[int, str]]:
    """Each import's leading dots and name. What follows `from m import` may be a module too."""
    found, level, module = set[tuple[int, str]](), 0, ""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and type(step.argval) is int:
            level = step.argval  # the last whole number before an import counts its dots
        elif step.opname == "IMPORT_NAME":
            found.add((level, module := step.argval))
        elif step.opname == "IMPORT_FROM":
            found.add((level, f"{module}.{step.argval}".strip(".")))
    inner = (imports_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return frozenset(pair for pair in found.union(*inner) if pair[1])
