"""How to try a call or a command with one input changed, and to tell what came of it."""

import inspect
import shutil
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from test_docstrings import resolved
from typer.main import get_command
from typer.testing import CliRunner

import iblgrid
from iblgrid.cli import app
from iblgrid.study.manifest import Manifest
from iblgrid.study.simulation import Stretch, advance

COMMANDS = {f"iblgrid {name}": command for name, command in get_command(app).commands.items()}


class Made(NamedTuple):
    """An argument that is made afresh for each try, in that try's own folder."""

    make: Callable[[], Any]


class Refused(NamedTuple):
    """An argument that may be refused. Any other must change the result."""

    value: Any


class Refusal(str):
    """The message of an error, as what came of a try."""


def inputs_of(call):
    """The names of a command's options, or of the parameters of anything under `iblgrid`."""
    if call in COMMANDS:
        return [option.name for option in COMMANDS[call].params]
    function = resolved(f"iblgrid.{call}")
    return [name for name in inspect.signature(function).parameters if name != "self"]


def tried(call, arguments, then=None):
    """What a call returns and writes in an empty folder, or its refusal.

    `then(result, self)` gives what to compare in place of those.
    """
    with TemporaryDirectory() as folder, chdir(folder):
        given = {n: a.make() if isinstance(a, Made) else a for n, a in arguments.items()}
        before = _files()
        try:
            result = _command(call, given) if call in COMMANDS else _call(call, given)
            if then:
                return _plain(then(result, given.get("self")))
            result = _plain(result)
        except iblgrid.IblgridError as error:
            return Refusal(error)
        written = dict(_files().items() - before.items())
        # A command that writes files may repeat an option on the screen without using it.
        return written if written and call in COMMANDS else (result, written)


def _call(call, given):
    function, given = resolved(f"iblgrid.{call}"), dict(given)
    first, named = [], {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            first.append(given.pop(name, parameter.default))
        elif parameter.kind is parameter.VAR_KEYWORD:
            named = given.pop(name, {})
    with suppress(SystemExit):  # which is how `main` ends
        return function(*first, **given, **named)


def _command(call, given):
    options, words = {option.name: option for option in COMMANDS[call].params}, call.split()[1:]
    for name, values in given.items():
        for value in values if isinstance(values, list) else [values]:
            flag = [options[name].opts[0]] * options[name].opts[0].startswith("--")
            words += (
                [] if value in (None, False) else flag if value is True else [*flag, str(value)]
            )
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    if result.exit_code == 1:
        raise iblgrid.IblgridError(result.stderr)
    assert result.exit_code == 0, result.output
    return result.stdout


def _files():
    """Descriptions and stored runs repeat the inputs, used or not, so they do not count."""
    paths = [path for path in Path().rglob("*") if path.is_file()]
    kept = [path for path in paths if path.suffix != ".json" and "runs" not in path.parts]
    return {str(path): b"" if path.suffix == ".npz" else path.read_bytes() for path in kept}


def _plain(result):
    """A result as something that == compares by what it holds or does."""
    match result:
        case pd.DataFrame() | pd.Series():
            return result.to_csv()
        case np.ndarray():
            return result.tobytes()
        case Figure():
            result.savefig(picture := Path("figure.rgba"), dpi=20)
            return picture.read_bytes()
        case iblgrid.Team():
            return _plain(result.train(8))
        case iblgrid.Results() | iblgrid.Fits():
            return {path.name: path.read_bytes() for path in result.folder.glob("*.csv")}
        case iblgrid.Design():
            runs = Manifest.of(result).simulations()
            return [_plain(advance(Stretch(run, None, np.inf, False)).records) for run in runs]
        case dict():
            return {key: _plain(value) for key, value in result.items()}
        case list() | tuple():
            return list(map(_plain, result))
    return _plain(vars(result)) if is_dataclass(result) else result


def copy_of(make, name):
    """A file or a folder that `make(name)` writes once, and of which each try gets a copy."""
    store = []

    def copy():
        if not store:
            store.append(TemporaryDirectory())
            with chdir(store[0].name):
                make(name)
        shutil.copytree(store[0].name, ".", dirs_exist_ok=True)
        return name

    return Made(copy)


def text_file(name, text):
    return copy_of(lambda name: Path(name).write_text(text, encoding="utf-8"), name)


def seed_by_names_alone(monkeypatch):
    """A run's seed depends on its settings, so even an ignored one would change the result."""
    monkeypatch.setattr("iblgrid.study.condition._seeding", lambda settings: settings.name)
