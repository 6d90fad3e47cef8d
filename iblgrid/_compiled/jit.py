"""How iblgrid compiles: state is a NamedTuple of arrays, and its methods are kernels.

Compiled code never allocates, so it is built without reference counting, which would
otherwise cost more than a decision does. Arrays grow in Python, between episodes.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba import types
from numba.extending import (
    is_jitted,
    models,
    overload_method,
    register_jitable,
    register_model,
    typeof_impl,
)

from iblgrid._compiled.arrays import Array
from iblgrid._compiled.cache import cached
from iblgrid._compiled.compact import CompactCompiler
from iblgrid._compiled.notice import announce_compiling
from iblgrid._compiled.packing import Reference

OPTIONS = {"_nrt": False, "error_model": "numpy"}
AS_THE_CALLER = {"forceinline": True, "no_cfunc_wrapper": True, "pipeline_class": CompactCompiler}
INLINED = OPTIONS | AS_THE_CALLER
CHECKED = {"_nrt": True, "boundscheck": True}  # for users' code, which may allocate

_exposed: set[str] = set()

announce_compiling()


def returning(function: Callable[..., Any]) -> dict[str, Any]:
    """Options for a function that may return an array, which needs numba's reference counting."""
    return {"_nrt": True} if function.__annotations__.get("return") in (Array, Any) else {}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls: on first use, cached, with the GIL released."""
    options = OPTIONS | returning(function)
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
    return cached(compiled) if function.__module__.startswith("iblgrid.") else compiled


def addressed(function: Callable[..., Any], *, checked: bool = False) -> Any:
    """Compile a function that only compiled code calls, by its address."""
    options = CHECKED if checked else OPTIONS
    return cached(numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a function at no cost. Called from Python, it stays plain Python."""
    return register_jitable(**INLINED)(function)


class TupleWithMethods(types.NamedTuple):
    """A numba type of our own, so that the methods do not leak into other programs' tuples."""


register_model(TupleWithMethods)(models.TupleModel)


def compiled_methods[Class: type](cls: Class) -> Class:
    """Let kernels call the `@kernel` methods of a NamedTuple, as Python already can."""
    typeof_impl.register(
        cls, lambda value, _: TupleWithMethods(list(map(numba.typeof, value)), cls)
    )
    for name, member in vars(cls).items():
        if is_jitted(member) and name not in _exposed:
            _exposed.add(name)
            _expose(name, member.py_func)
    return cls


def _expose(name: str, example: Callable[..., Any]) -> None:
    # numba keeps one definition of a name for all such tuples, so it looks up the class itself.
    # Methods that share a name must therefore share their parameters.
    @wraps(example)
    def method(self: Any, *arguments: Any) -> Any:
        return getattr(getattr(self.instance_class, name, None), "py_func", None)

    for kind in (TupleWithMethods, Reference):
        overload_method(kind, name, jit_options=INLINED | returning(example), strict=False)(method)
