"""Everything public is in the API reference, with its parameters and an example that runs."""

import doctest
import inspect
import re
import shutil
from functools import cached_property
from pkgutil import resolve_name
from types import FunctionType

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from pydantic import BaseModel

import iblgrid
from iblgrid.declared import Declared

ENTRY = re.compile(r"^\.\. auto\w+:: ([\w.]+).*((?:\n .*)*)", re.MULTILINE)
# Users are given objects of these classes, and never call them.
RECEIVED = {"CrossPlay", "DelayedResponse", "Percept", "RateFit", "Results"}
NEED_PETTINGZOO = {"iblgrid.train", "iblgrid.parallel_env"}


def reference():
    """Each name that the pages of docs/api show."""
    for page in sorted((ROOT / "docs/api").glob("*.rst")):
        for name, text in ENTRY.findall(page.read_text("utf-8")):
            pairs = re.findall(r":([\w-]+):([^:]*)", text)
            options = {option: re.findall(r"\w+", value) for option, value in pairs}
            members = options.get("members", ())
            if members == []:  # which stands for all
                members = own_members(resolve_name(name))
            hidden = options.get("exclude-members", ())
            yield name
            yield from (f"{name}.{m}" for m in members if m[0] != "_" and m not in hidden)


def own_members(cls):
    ours = (vars(each).items() for each in cls.__mro__ if each.__module__.startswith("iblgrid"))
    return sorted({name for members in ours for name, member in members if is_code(member)})


def is_code(member):
    return isinstance(member, FunctionType | classmethod | property | cached_property)


def resolved(name):
    if name in NEED_PETTINGZOO:
        pytest.importorskip("pettingzoo")
    return resolve_name(name)


def described(text):
    """The names under the heading Parameters, each of which must have a description."""
    section = re.search(r"^Parameters\n-+\n(.*?)(\n\n\w+\n---|\Z)", text, re.MULTILINE | re.DOTALL)
    lines = re.findall(r"^(\S.*)\n +\S", section[1], re.MULTILINE) if section else []
    return {name.strip("*") for line in lines for name in line.split(", ")}


NAMES = list(reference())


def test_the_reference_has_every_export_and_every_method_with_an_example():
    assert {f"iblgrid.{name}" for name in [*iblgrid.__all__, "parallel_env", "train"]} <= set(NAMES)
    shown = [resolve_name(name) for name in NAMES if name not in NEED_PETTINGZOO]
    for cls in filter(inspect.isclass, shown):
        for member in (getattr(cls, name) for name in own_members(cls)):
            assert member in shown or ">>>" not in (member.__doc__ or ""), member


@pytest.mark.parametrize("name", NAMES)
def test_it_has_a_docstring_with_each_parameter_and_an_example(name):
    thing = resolved(name)
    text = inspect.cleandoc(thing.__doc__ or "")
    assert text
    if not callable(thing):  # a property, or a module
        return
    assert re.search(r"^Examples\n-+\n>>> ", text, re.MULTILINE)
    if inspect.isclass(thing) and issubclass(thing, Declared):  # its settings have their own page
        assert described(text) <= thing.model_fields.keys()
    elif inspect.isclass(thing) and issubclass(thing, BaseModel):
        assert described(text) == thing.model_fields.keys()
    elif thing.__name__ not in {*RECEIVED, "IblgridError"}:
        assert described(text) == inspect.signature(thing).parameters.keys() - {"self"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [n for n in NAMES if n in NEED_PETTINGZOO or callable(resolve_name(n))]
)
def test_its_example_runs(name, monkeypatch):
    monkeypatch.setattr("iblgrid.declared._defined", [])
    thing = resolved(name)
    for folder in set(re.findall(r'"(data/[\w-]+)"', thing.__doc__)):
        if (ROOT / folder).exists():
            shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("runs", "epi*"))
    names = {"__name__": "__main__", "iblgrid": iblgrid, "np": np, "pd": pd}
    if name.startswith("iblgrid.models.ibl.equations."):
        names[thing.__name__] = thing
    example = doctest.DocTestParser().get_doctest(thing.__doc__, names, name, None, None)
    assert not any(each.options.get(doctest.SKIP) for each in example.examples)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
