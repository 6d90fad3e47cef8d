"""Designs as TOML files. Reading one never runs code: a model is named, and looked up elsewhere."""

import json
import runpy
import textwrap
import tomllib
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from iblgrid.agents import LEARNERS
from iblgrid.errors import IblgridError, unknown
from iblgrid.files import read_text
from iblgrid.settings import Settings
from iblgrid.study.design import Design, Part
from iblgrid.study.lineup import Lineup
from iblgrid.study.resolution import CHOICES, settings_of
from iblgrid.worlds import WORLDS

KEYS = [name for name in Design.model_fields if name != "layouts"]
CODE_SETTINGS = ("model", "state", "network")
KINDS: dict[str, type[Settings]] = {
    **{f'world = "{name}"': kind for name, kind in WORLDS.items()},
    **{f'learner = "{name}"': kind for name, kind in LEARNERS.items()},
    "Any team": Lineup,
}
STARTER = Design(
    maps=11,
    settings={"world": "targets", "learner": "ibl", "episodes": 500},
    factors={"decay": [0.25, 0.5, 1.0], "fov": [1, 3]},
)


def read_design(path: Path) -> Design:
    """Files that it names are relative to its own folder."""
    try:
        fields = {key.lower(): value for key, value in tomllib.loads(read_text(path)).items()}
    except (ValueError, RecursionError) as error:
        raise IblgridError(f"{path} is not valid TOML: {error}") from None
    if not fields:
        raise IblgridError(f"{path} is empty; `iblgrid init` writes a design to start from")
    try:
        for key in fields:
            if key not in KEYS and any(key in (*CHOICES, *settings_of(k)) for k in KINDS.values()):
                raise IblgridError(f"{key} belongs under [settings] or [factors]")
            if key not in KEYS:
                raise unknown("key", key, KEYS)
        maps = fields.get("maps")
        if isinstance(maps, list) or (isinstance(maps, str) and not maps.isdigit()):
            names = maps if isinstance(maps, list) else [maps]
            fields["maps"] = [
                path.parent / name if isinstance(name, str) else name for name in names
            ]
        design = Design(**{"name": path.stem} | fields)
    except IblgridError as error:
        raise IblgridError(f"{path}: {error}") from None
    return _changed(
        design, lambda name, value: str(path.parent / str(value)) if name == "load" else value
    )


def with_models(design: Design, path: Path) -> Design:
    """Run a Python file, and put its functions and classes in place of their names."""
    if not path.is_file():
        raise IblgridError(f"there is no file {path}")
    try:
        found = runpy.run_path(str(path))
    except Exception as error:
        lines = [
            at.lineno
            for at in traceback.extract_tb(error.__traceback__)
            if at.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise IblgridError(f"{where}: {type(error).__name__}: {error}") from None
    code = {name: value for name, value in found.items() if callable(value)}

    def look_up(name: str, value: Any) -> Any:
        if name.rpartition(".")[2] not in CODE_SETTINGS or value in ("compact", "view"):
            return value
        if not isinstance(value, str) or value not in code:
            raise unknown(f"function in {path}", value, code)
        return code[value]

    return _changed(design, look_up)


def _changed(design: Design, change: Any) -> Design:
    """A design with `change(name, value)` in place of each value that it sets."""

    def values(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: change(name, value) for name, value in settings.items()}

    def fields(part: Part) -> dict[str, Any]:
        meanings = {
            f: {k: values(v) for k, v in levels.items()} for f, levels in part.meanings.items()
        }
        for factor, levels in part.factors.items():
            meant = {str(level): values({factor: level}) for level in levels}
            if factor not in design.meanings | meanings and list(meant.values()) != [
                {factor: v} for v in levels
            ]:
                meanings[factor] = meant  # so that the tables keep the level's name
        return {"settings": values(part.settings), "meanings": meanings}

    return design.replace(
        parts=[part.replace(**fields(part)) for part in design.parts], **fields(design)
    )


def template(design: Design) -> str:
    """A commented TOML file that holds a design, and lists every other setting."""
    replicates = f"replicates = {design.replicates}" if design.replicates else "# replicates = 1"
    lines = [
        "# An iblgrid design. `iblgrid run FILE` runs it; add --dry-run to check it first.",
        f"name = {_toml(design.name)}",
        f"seed = {design.seed}",
        '# A number of built-in maps, or files of your own: maps = ["my-map.txt"]',
        f"maps = {design.maps}" if design.maps else "# maps = 11",
        "# Runs on each map. Intervals are over maps, so with one map ask for ten or so.",
        replicates,
        "",
        "# Every combination of these levels is run. Any setting below can be a factor.",
        "[factors]",
        *_assignments(design.factors),
        "",
        "# The same in all conditions. dqn.discount is for one kind, and seat2.decay for one seat.",
        '# For a mixed team, write team = ["ibl", "ibl", "dqn", "dqn"] in place of learner.',
        "[settings]",
        *_assignments(design.settings),
        "",
        "# A factor of your own naming says here what each of its levels sets, for instance",
        "# memory = { short = { decay = 1 }, long = { decay = 0.25, noise = 0.1 } }",
        "[meanings]",
        *_assignments(design.meanings),
    ]
    for part in design.parts:
        lines += ["", "[[parts]]", *_assignments(part.model_dump(exclude_defaults=True))]
    lines += ["", "# All settings, with their defaults."]
    for title, kind in KINDS.items():
        lines += ["#", f"# {title}"]
        for name, default, meaning in documented(kind):
            lines += textwrap.wrap(
                f"{f'{name} = {default}':<28} {meaning}",
                98,
                initial_indent="#   ",
                subsequent_indent="#" + " " * 32,
            )
    return "\n".join(lines) + "\n"


def documented(kind: type[Settings]) -> Iterator[tuple[str, str, str]]:
    """Each setting's name, default and meaning."""
    for name in settings_of(kind):
        field = kind.model_fields[name]
        default = (
            "(needed)"
            if field.is_required()
            else _toml("none" if field.default is None else field.default)
        )
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        among = f" One of: {', '.join(choices)}." if choices else ""
        yield name, default, f"{field.description or ''}{among}"


def _assignments(values: Mapping[str, Any]) -> list[str]:
    return [
        f"{key if key.isidentifier() else _toml(key)} = {_toml(v)}" for key, v in values.items()
    ]


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_assignments(value))} }}"
    return json.dumps(value, ensure_ascii=False)
