"""A fingerprint of a user's function or class, which changes with all that it is made of.

It covers two things. Whole source files catch any edit. The objects in memory catch what no file
shows: a notebook's cells, captured values, and a configuration that was read or changed.
"""

import copyreg
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache, reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from pydantic import BaseModel

from iblgrid.usercode.generators import GENERATORS, process_wide
from iblgrid.usercode.imports import globals_used, library_numbers, module_values, modules_imported
from iblgrid.usercode.modules import is_users_file, is_users_module
from iblgrid.usercode.sources import imported_files, source_hashes

Known = dict[int, tuple[Any, str]]  # by an object's id, the object and its fingerprint

# Records that libraries keep on a class, which say nothing of what it does.
BOOKKEEPING = {"_abc_impl", "model_config", "__annotate__", "__annotate_func__"}

known: ContextVar[Known | None] = ContextVar("known", default=None)


@contextmanager
def remembered(given: Iterable[tuple[Any, str]] = ()) -> Iterator[None]:
    """Within this block an object keeps its first fingerprint, or the one that is given."""
    outer = known.get()
    inner = {} if outer is None else outer
    inner |= {id(code): (code, text) for code, text in given}
    token = known.set(inner)
    try:
        yield
    finally:
        known.reset(token)


def fingerprint(code: Any) -> str:
    """The code's name and a hash, as in `WinStay@1f0c9a7e42b3`. Text stands for itself."""
    if isinstance(code, str):
        return code
    memory = known.get()
    if memory and id(code) in memory:
        return memory[id(code)][1]
    loaded = 0
    while loaded != (loaded := len(sys.modules)):  # reading it may import more of what it uses
        text = f"{getattr(code, '__name__', type(code).__name__)}@{_Reading(code).digest()}"
    if memory is not None:
        memory[id(code)] = code, text
    return text


def generators_in(codes: Iterable[Any]) -> list[Any]:
    """The random generators that some classes and functions refer to, besides the global ones."""
    found = (value for value in _parts_of(codes) if type(value) in GENERATORS)
    return [each for each in found if not any(each is own for own in process_wide())]


def clear_caches(code: Any) -> None:
    """Empty each `functools.cache` that some code uses, since a worker's would start empty."""
    for value in _parts_of([code]):
        if hasattr(type(value), "cache_clear"):
            value.cache_clear()


def _parts_of(codes: Iterable[Any]) -> Iterable[Any]:
    found: dict[int, Any] = {}
    for reading in map(_Reading, codes):
        reading.digest()
        found |= {key: value for key, (_, value) in reading.met.items()}
    return found.values()


class _Reading:
    """One walk through an object and all that it refers to, as far as the installed libraries."""

    def __init__(self, root: Any) -> None:
        self.root, self.files = root, set[Path]()
        self.met: dict[int, tuple[int, Any]] = {}  # the objects are held, so that no id is reused
        # A model that is installed as a package is the user's too.
        package = str(getattr(root, "__module__", "")).partition(".")[0]
        self.home = None if package in ("iblgrid", *sys.stdlib_module_names) else package

    def digest(self) -> str:
        digest, waiting = hashlib.sha256(), [self.root]
        while waiting:
            value = waiting.pop()
            if isinstance(value, bytes):
                digest.update(b"%d:" % len(value) + value)
            elif type(value) in (str, int, float, complex, bool, type(None), type(...)):
                digest.update(f"{value!r},".encode())
            elif id(value) in self.met:
                digest.update(b"#%d," % self.met[id(value)][0])
            else:
                # Whether two equal tuples are one object is an accident.
                if not isinstance(value, tuple | frozenset | np.generic | np.dtype):
                    self.met[id(value)] = len(self.met), value
                parts = self._parts(value)
                waiting += [*reversed(parts), len(parts)]
        digest.update(repr(source_hashes(self.files)).encode())
        return digest.hexdigest()[:12]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list):
            return [kind.__name__, *value]
        if kind is dict:
            return ["dict", *value.items()]
        if isinstance(value, set | frozenset):
            return ["set", *sorted(_Reading(member).digest() for member in value)]
        if isinstance(value, np.ndarray | np.generic):
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, content]
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        return self._instance(value)

    def _is_home(self, value: Any) -> bool:
        return str(value.__module__).partition(".")[0] == self.home

    def _module(self, module: ModuleType) -> list[Any]:
        if not is_users_module(module, [self.home]):
            return [module.__name__, str(vars(module).get("__version__"))]
        self.files.add(Path(vars(module).get("__file__") or ""))
        values = module_values(module).items()
        return [pair for pair in values if not pair[0].startswith("__")]

    def _function(self, function: FunctionType) -> list[Any]:
        code, captured = function.__code__, []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet filled
                captured.append(cell.cell_contents)
        if not (is_users_file(code.co_filename) or self._is_home(function)):
            return [function.__module__, function.__qualname__, *captured]
        self.files |= {Path(code.co_filename), *imported_files(code)}
        used = globals_used(function)
        outside = (
            library_numbers(function, used, [self.home]),
            modules_imported(function, [self.home]),
        )
        given = function.__defaults__, sorted((function.__kwdefaults__ or {}).items())
        attributes = [pair for pair in vars(function).items() if not pair[0].startswith("__")]
        return [_code(code), *given, *captured, used, *outside, *attributes]

    def _class(self, cls: type) -> list[Any]:
        module = sys.modules.get(cls.__module__)
        if module and cls.__module__ != "__main__":
            if is_users_module(module) or self._is_home(cls):
                self.files.add(Path(vars(module).get("__file__") or ""))
            elif cls.__module__ == "builtins" or _member(module, cls.__qualname__) is cls:
                return [cls.__module__, cls.__qualname__]
        members = [
            (name, member)
            for name, member in sorted(vars(cls).items())
            if name not in BOOKKEEPING
            and (isinstance(member, FunctionType | staticmethod | classmethod) or name[:2] != "__")
        ]
        if issubclass(cls, BaseModel):
            fields = cls.model_fields.items()
            members += [(name, (f.default, f.default_factory, f.metadata)) for name, f in fields]
        return [cls.__name__, *cls.__bases__, *members]

    def _instance(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in GENERATORS or value is os.environ:  # each run seeds a generator afresh
            return [kind]
        if kind.__module__.startswith("numba.") and hasattr(value, "py_func"):
            return [value.py_func]
        if isinstance(value, staticmethod | classmethod) or hasattr(kind, "cache_info"):
            return [value.__wrapped__]
        if kind.__module__.startswith("torch") and hasattr(kind, "detach"):
            return [value.detach().cpu().tolist()]  # its pickle has an address in it
        if isinstance(value, Mapping) and not is_users_module(sys.modules.get(kind.__module__)):
            return [kind, getattr(value, "default_factory", None), *value.items()]
        try:
            recipe = copyreg.dispatch_table.get(kind)  # how pickle would make it again
            state = recipe(value) if recipe else value.__reduce_ex__(4)
        except Exception:  # an open file, say; stored runs are played again whatever this misses
            return [kind, getattr(value, "__dict__", None)]
        if isinstance(state, str):
            return [state]
        return [kind, *(list(part) if isinstance(part, Iterator) else part for part in state[1:])]


def _member(module: Any, dotted: str) -> Any:
    return reduce(lambda owner, name: getattr(owner, name, None), dotted.split("."), module)


@lru_cache(maxsize=4096)
def _code(code: CodeType) -> str:
    """A hash of some code with no file or line in it."""
    constants = tuple(_code(c) if isinstance(c, CodeType) else c for c in code.co_consts)
    return _Reading((code.co_code, code.co_names, code.co_varnames, constants)).digest()
