"""From the methods of a `@compiled` class to functions that numba accepts."""

import ast
import dis
import inspect
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from iblgrid._compiled.jit import AS_THE_CALLER, CHECKED, INLINED, returning
from iblgrid.errors import RunFailed
from iblgrid.usercode import fingerprint

NUMBA_KNOWS = ("iblgrid.", "numpy", "numba", "random", "scipy")  # whose functions need no help
GLOBAL_DRAWS = ("random", "numpy.random", "numpy.random.mtrand")


class Unsupported(RunFailed):
    """Something that the methods of a compiled class cannot do."""


def is_ours(code: Any) -> bool:
    """Whether a class or a function is iblgrid's, and not a user's."""
    return str(code.__module__).startswith("iblgrid.")


def compiled_function(function: Any, cls: type) -> Any:
    """A method as part of `cls`. A user's class gets every index checked, in our methods too."""
    return _compiled_function(function, cls, "" if is_ours(cls) else fingerprint(cls))


@cache
def _compiled_function(function: Any, cls: type, version: str) -> Any:
    # The values of globals are fixed into the code, and a notebook may change them.
    if is_ours(cls):
        return numba.njit(no_cpython_wrapper=True, **INLINED | returning(function))(function)
    plain = function if is_ours(function) else _self_contained(function, cls)
    return numba.njit(no_cpython_wrapper=True, **AS_THE_CALLER, **CHECKED)(plain)


def _self_contained(function: Any, cls: type) -> Callable[..., Any]:
    """A copy whose helper functions are compiled too, and which needs no `super()`."""

    def is_helper(value: Any) -> bool:
        own = inspect.isfunction(value) and not str(value.__module__).startswith(NUMBA_KNOWS)
        return own and value is not function

    def helper(value: Any) -> Any:
        if not inspect.ismodule(value):
            return compiled_function(value, cls) if is_helper(value) else value
        helpers = {n: helper(v) for n, v in vars(value).items() if n in used and is_helper(v)}
        module = ModuleType(value.__name__)
        vars(module).update(vars(value) | helpers)
        return module if helpers else value

    code, cells = function.__code__, function.__closure__ or ()
    used = {name for inner in _nested(code) for name in inner.co_names}
    names = function.__globals__ | {
        n: helper(v) for n, v in function.__globals__.items() if n in used
    }
    captured = {n: helper(c.cell_contents) for n, c in zip(code.co_freevars, cells, strict=True)}
    steps = [step for inner in _nested(code) for step in dis.get_instructions(inner)]
    for step, following in pairwise(steps):
        value = names.get(step.argval) if step.opname == "LOAD_GLOBAL" else None
        home = getattr(value, "__name__" if inspect.ismodule(value) else "__module__", None)
        if home in GLOBAL_DRAWS or (value is np and following.argval == "random"):
            # numba has generators of its own in their place, which no seed of ours reaches.
            raise Unsupported(
                f"{function.__name__} must draw from self.rng, not a global generator"
            )
    if "super" in used:
        names |= captured
        code, captured = _without_super(function, cls, names), {}
    names["__name__"] = __name__  # which lets it be cached, since loading it imports this module
    closure = tuple(map(CellType, captured.values()))
    copy = FunctionType(code, names, function.__name__, function.__defaults__, closure)
    copy.__qualname__ = function.__qualname__
    return copy


def _without_super(function: Any, cls: type, names: dict[str, Any]) -> CodeType:
    """With `parent_step(self, ...)`, which is added to `names`, for `super().step(...)`."""
    lines, first = inspect.getsourcelines(function.__code__)
    tree = ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), method)):
                inherited = getattr(super(names["__class__"], cls), method)
                names[f"parent_{method}"] = compiled_function(inherited, cls)
                node.func = ast.Name(f"parent_{method}", ast.Load())
                node.args.insert(0, ast.Name(function.__code__.co_varnames[0], ast.Load()))
    module = compile(ast.fix_missing_locations(tree), function.__code__.co_filename, "exec")
    return next(code for code in _nested(module) if code.co_name == function.__name__)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from _nested(constant)


def _methods(cls: type) -> Iterator[tuple[str, Any]]:
    for owner in cls.__mro__:
        if not owner.__module__.startswith("pydantic"):
            for name, member in vars(owner).items():
                function = getattr(member, "fget", getattr(member, "__func__", member))
                if inspect.isfunction(function) and not is_jitted(function):
                    yield name, function


@cache
def names_used(cls: type) -> frozenset[str]:
    """Every name in the methods that a user wrote."""
    users = (function.__code__ for _, function in _methods(cls) if not is_ours(function))
    return frozenset(name for code in users for inner in _nested(code) for name in inner.co_names)


@cache
def names_assigned(cls: type) -> frozenset[str]:
    """The attributes that a user's methods can change once the object has started."""
    return frozenset(
        step.argval
        for name, function in _methods(cls)
        if name != "start" and not is_ours(function)
        for inner in _nested(function.__code__)
        for step in dis.get_instructions(inner)
        if step.opname == "STORE_ATTR"
    )
