"""A user's function or class as a setting.

A results folder keeps only its name and a fingerprint of its code, and never runs anything.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer

from iblgrid.errors import IblgridError


def fingerprint(code: Any) -> str:
    """A name that changes with the code, and with the values and helpers that it refers to."""
    if isinstance(code, str):
        return code
    digest = hashlib.sha256(repr(list(_description(code, set()))).encode()).hexdigest()
    return f"{getattr(code, '__name__', type(code).__name__)}@{digest[:8]}"


def _description(value: Any, seen: set[int], home: str | None = None) -> Iterator[Any]:
    """Plain values that describe `value`, and what it uses from its own module."""
    parts: list[Any] = []
    if isinstance(value, str | bytes | int | float | None):
        yield value
    elif isinstance(value, np.ndarray | np.generic):
        yield value.tolist()
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif id(value) in seen:
        return
    elif isinstance(value, tuple | list | dict):
        parts = [*value, *value.values()] if isinstance(value, dict) else list(value)
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif inspect.ismethod(value):
        parts = [value.__func__, value.__self__]
    elif inspect.iscode(value):
        parts = [value.co_code, value.co_names, value.co_consts]
    elif inspect.ismodule(value) or home not in (None, getattr(value, "__module__", None)):
        yield getattr(value, "__name__", type(value).__name__)
    elif inspect.isfunction(value):
        home, parts = value.__module__, [value.__code__, value.__defaults__, value.__kwdefaults__]
        with suppress(ValueError):  # a closure that is not yet filled
            used = inspect.getclosurevars(value)
            parts += [used.nonlocals, used.globals]
    else:
        home = getattr(value, "__module__", None)
        members = dict(getattr(value, "__dict__", {}))
        members.pop("__firstlineno__", None)
        parts = [members, value.__bases__ if inspect.isclass(value) else type(value)]
    if inspect.isfunction(value) or inspect.isclass(value):
        seen.add(id(value))
    for part in parts:
        yield from _description(part, seen, home)


UserCode = Annotated[Callable[..., Any] | str, PlainSerializer(fingerprint, when_used="json")]


def require_callable(name: str, code: Any) -> None:
    if isinstance(code, str):
        raise IblgridError(
            f"{name} must be a Python function or class: give it from a script, "
            "or name one in the file of --models"
        )
