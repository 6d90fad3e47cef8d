"""A call on its way to another process, with the user's code that it needs.

The user's modules travel as they are in memory. A worker may lack their files, and importing them
there would lose whatever a script has set in them.
"""

import io
import linecache
import marshal
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from iblgrid.declared import users_packages
from iblgrid.errors import IblgridError
from iblgrid.source import EVERYTHING, source_hash
from iblgrid.usercode.copies import loses_its_class
from iblgrid.usercode.fingerprints import known, remembered
from iblgrid.usercode.generators import process_wide
from iblgrid.usercode.imports import globals_used, library_numbers, module_values, modules_imported
from iblgrid.usercode.modules import empty_module, users_modules

CACHED: Any = type(lru_cache(print))


@dataclass(frozen=True)
class Parcel:
    """Unpickling it makes the call, and gives the result."""

    call: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack, (source_hash(EVERYTHING), packed(self.call))


@dataclass(frozen=True)
class _Made:
    """Arrives as the result of a call, which is made once however often it is referred to."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class _Packer(cloudpickle.Pickler):
    def __init__(self, modules: dict[str, ModuleType]) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file)
        self.fingerprints = list[tuple[Any, str]]()  # since a worker may lack the files behind them
        self.numbers = dict[tuple[str, str], float]()  # that the code reads from installed modules
        self.arrived = dict[str, ModuleType]()  # empty here, and filled as it is unpickled
        self.packages, self.process_wide = users_packages(), process_wide()
        self.names = {*modules, "__main__"}
        self.empty = {id(module): _empty(module, self.arrived) for module in modules.values()}
        # cloudpickle would give a module's functions one copy of its values, and itself another.
        self.globals_ref |= {
            id(vars(m)): _Made(vars, (self.empty[id(m)],)) for m in modules.values()
        }

    def reducer_override(self, value: Any) -> Any:
        if pair := (known.get() or {}).get(id(value)):
            self.fingerprints.append(pair)
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name, which errors need
            lines = linecache.getlines(value.co_filename) if "super" in value.co_names else []
            return _code, (marshal.dumps(value), lines)
        if id(value) in self.empty:
            return _itself, (self.empty[id(value)],), module_values(value)
        if isinstance(value, FunctionType) and self._is_users(value):
            return self._function(value)
        if isinstance(value, CACHED) and self._is_users(value.__wrapped__):
            return _cached, (value.__wrapped__, value.cache_parameters())  # and not just its name
        for number, each in enumerate(self.process_wide):
            if value is each:  # a copy of a global generator would escape the run's seed
                return _process_wide, (number,)
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and loses_its_class(value):
            return object.__new__, (type(value),), *value.__reduce_ex__(4)[2:]
        return reduced

    def _is_users(self, function: Any) -> bool:
        return getattr(function, "__module__", None) in self.names

    def _function(self, function: FunctionType) -> Any:
        """With the modules that it imports, and without annotations, which may be undefined."""
        used = globals_used(function)
        self.numbers |= library_numbers(function, used, self.packages)
        make, arguments, (attributes, slots), *rest, fill = super().reducer_override(
            _unannotated(function)
        )
        slots["__globals__"] = {name: used[name] for name in slots["__globals__"] if name in used}
        state = (attributes, slots), modules_imported(function, self.packages)
        return make, arguments, state, *rest, partial(_fill, fill)

    def pack(self, call: Callable[[], Any]) -> bytes:
        self.dump((call, self.fingerprints, self.numbers, self.arrived))  # full once it is reached
        return self.file.getvalue()


def _unannotated(function: FunctionType) -> FunctionType:
    parts = function.__name__, function.__defaults__, function.__closure__, function.__kwdefaults__
    copy = FunctionType(function.__code__, function.__globals__, *parts)
    for name in ("__dict__", "__doc__", "__module__", "__qualname__"):
        setattr(copy, name, getattr(function, name))
    return copy


def _fill(fill: Callable[[Any, Any], None], function: FunctionType, state: Any) -> None:
    fill(function, state[0])


def _empty(module: ModuleType, arrived: dict[str, ModuleType]) -> _Made:
    names = vars(module)
    folders = list(names["__path__"]) if "__path__" in names else None
    return _Made(_arrive, (arrived, module.__name__, names.get("__file__"), folders))


def _arrive(arrived: dict[str, ModuleType], name: str, *place: Any) -> ModuleType:
    return arrived.setdefault(name, empty_module(name, *place))


def _itself(module: ModuleType) -> ModuleType:
    return module


def _code(content: bytes, lines: list[str]) -> CodeType:
    """Compiling a method that calls `super()` takes its source, which may be a notebook's cell."""
    code: CodeType = marshal.loads(content)
    if lines:
        linecache.cache[code.co_filename] = 0, None, lines, code.co_filename
    return code


def _process_wide(number: int) -> Any:
    return process_wide()[number]


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def packed(call: Callable[[], Any]) -> bytes:
    modules = users_modules(users_packages())
    with ExitStack() as stack:
        for name in modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, modules[name])
        try:
            return _Packer(modules).pack(call)
        except IblgridError:
            raise
        except Exception as error:  # an object's own way of being pickled may raise anything
            names = re.findall(
                r"dict item '(?!__)(\w+)'", " ".join(getattr(error, "__notes__", ()))
            )
            where = f" in {'.'.join(reversed(names[:3]))}" if names else ""
            raise IblgridError(
                f"your code cannot be sent to a worker ({error}{where}); create that value in "
                "`start`, and not at the top of a file"
            ) from None


def unpack(source: str, content: bytes) -> Any:
    if source != source_hash(EVERYTHING):
        raise IblgridError("a worker has another version of iblgrid; install the same on all")
    try:
        call, fingerprints, numbers, modules = pickle.loads(content)
    except ImportError as error:
        raise IblgridError(f"a worker cannot import what your code needs: {error}") from None
    for (module, name), value in numbers.items():
        if repr(there := getattr(import_module(module), name, None)) != repr(value):
            raise IblgridError(
                f"{module}.{name} is {value} in your program and {there} in a worker, which "
                "imports installed modules afresh; make it a parameter of your class"
            )
    before = {name: sys.modules[name] for name in modules if name in sys.modules}
    sys.modules.update(modules)  # the user's functions may import them, and numba's cache does
    try:
        with remembered(fingerprints):
            return call()
    finally:
        for name in modules:
            sys.modules.pop(name, None)
        sys.modules.update(before)
