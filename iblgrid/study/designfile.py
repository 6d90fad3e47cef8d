"""Designs as TOML files. Reading one never runs code: a model is named, and looked up elsewhere."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from iblgrid.errors import IblgridError, unknown
from iblgrid.files import read_text
from iblgrid.models import LEARNERS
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


def read_design(path: Path) -> Design:
    """Files that it names are relative to its own folder."""
    try:
        written = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise IblgridError(f"{path} is not valid TOML: {error}") from None
    fields = {key.lower(): value for key, value in written.items()}
    if len(fields) < len(written):
        raise IblgridError(f"{path} has a key twice, in different letter case")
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

    def beside(name: str, value: Any) -> Any:
        names_file = name.rpartition(".")[2].lower() == "load" or name.lower() == "map"
        is_file = names_file and str(value).lower() != "none" and not str(value).isdecimal()
        return str(path.parent / str(value)) if is_file else value

    return _changed(design, beside)


def with_models(design: Design, files: Mapping[Path, Mapping[str, Any]]) -> Design:
    """Put the functions and classes of some Python files in place of their names."""
    code = {name: own for names in files.values() for name, own in names.items() if callable(own)}

    def look_up(name: str, value: Any) -> Any:
        if name.rpartition(".")[2] not in CODE_SETTINGS or value in ("compact", "view"):
            return value
        if callable(value):
            return value
        if not isinstance(value, str) or value not in code:
            raise unknown(f"function in {' or '.join(map(str, files))}", value, code)
        for path, names in files.items():
            if names.get(value, code[value]) is not code[value]:
                raise IblgridError(f"{path} and a later file both define {value}; rename one")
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
            unchanged = list(meant.values()) == [{factor: level} for level in levels]
            if not unchanged and factor not in design.meanings | meanings:
                meanings[factor] = meant  # so that the tables keep the level's name
        return {"settings": values(part.settings), "meanings": meanings}

    parts = [part.replace(**fields(part)) for part in design.parts]
    changed, origin = design.replace(parts=parts, **fields(design)), vars(design).get("origin")
    return changed.narrows(_changed(origin, change)) if origin else changed
