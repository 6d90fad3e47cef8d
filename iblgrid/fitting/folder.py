"""The folder of a fit: which trials it is of, and each finished piece of work."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from iblgrid.errors import IblgridError
from iblgrid.files import (
    FORMAT,
    DamagedFile,
    read_archive,
    replacing,
    require_known_format,
    write_archive,
)
from iblgrid.fitting.orders import Order, array_digest
from iblgrid.fitting.people import People
from iblgrid.source import SIMULATION, source_hash
from iblgrid.study.condition import digest
from iblgrid.study.manifest import MANIFEST
from iblgrid.study.store import AFRESH, locked

SETUP = "fit.json"
TABLES = ("fits", "comparison", "contrasts", "parameters", "curves")
RECOVERY_TABLES = ("recovery", "parameter_recovery", "model_recovery")
FITTING = (*SIMULATION, "fitting/models.py", "fitting/orders.py", "fitting/search.py")

log = logging.getLogger("iblgrid")


def read_setup(folder: Path) -> dict[str, Any]:
    path = folder / SETUP
    if not path.is_file():
        raise IblgridError(f"{folder} is not the folder of a fit: it has no {SETUP}")
    try:
        setup = json.loads(path.read_bytes())
        require_known_format(path, setup)
        return {
            name: setup[name]
            for name in (
                "format",
                "trials",
                "in_mazes",
                "options",
                "draws",
                "seed",
                "models",
                "recovered",
            )
        }
    except (LookupError, TypeError, ValueError):
        raise DamagedFile(f"{path} is damaged") from None


@contextmanager
def claimed(
    folder: Path, people: People, settings: dict[str, Any], *, fresh: bool
) -> Iterator[None]:
    """Hold a folder for fits to these trials. They may add to what it has, but not replace it."""
    histories = [[p.name, array_digest(*p.history)] for p in people.persons]
    trials = digest(array_digest(*people.task), histories)[:16]
    setup = {
        "format": FORMAT,
        "trials": trials,
        "in_mazes": people.in_mazes,
        "options": people.task.widest,
    } | settings
    if (folder / MANIFEST).exists():
        raise IblgridError(f"{folder} holds a study; use another --out")
    with locked(folder):
        tables = [folder / f"{name}.csv" for name in (*TABLES, *RECOVERY_TABLES)]
        found = [
            *folder.glob("runs/fit-*.npz"),
            *folder.glob("figures/figure-*"),
            *filter(Path.exists, tables),
        ]
        if fresh:
            for path in found:
                path.unlink()
        elif (folder / SETUP).exists():
            for conflict in _conflicts(read_setup(folder), setup):
                raise IblgridError(f"{folder} holds another fit ({conflict}); {AFRESH}")
        elif found:
            raise IblgridError(f"{found[0]} is from an unknown fit; {AFRESH}")
        with replacing(folder / SETUP) as path:
            path.write_text(json.dumps(setup, indent=1) + "\n", encoding="utf-8")
        yield


def _conflicts(there: dict[str, Any], here: dict[str, Any]) -> Iterator[str]:
    if there["trials"] != here["trials"]:
        yield "its trials are not these"
    for name in ("draws", "seed"):
        if there[name] != here[name]:
            yield f"{name} is {there[name]} there and {here[name]} here"
    if not set(there["models"]) <= set(here["models"]) or there["recovered"] > here["recovered"]:
        yield "it has models or a recovery that this one lacks"


def stored_result(folder: Path, order: Order, *, any_source: bool) -> dict[str, Any] | None:
    try:
        header, _ = read_archive(folder / "runs" / f"{order.name}.npz")
    except FileNotFoundError:
        return None
    except DamagedFile as damage:
        log.warning("%s, so it is not used", damage)
        return None
    if header["source"] != source_hash(FITTING) and not any_source:
        raise IblgridError(
            f"{folder} holds fits from another version of the source; "
            "add --fresh to discard them, or --carry-on to keep them"
        )
    return header["result"]


def store_result(folder: Path, order: Order, result: dict[str, Any]) -> None:
    with replacing(folder / "runs" / f"{order.name}.npz") as path:
        write_archive(
            path, {"format": FORMAT, "source": source_hash(FITTING), "result": result}, {}
        )
