"""A results folder: the one store of studies and fits.

It belongs to one design or one fit, and to one command at a time. A command changes nothing in it
until it has a result to store.
"""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self

from iblgrid._compiled.arrays import Array
from iblgrid.errors import IblgridError
from iblgrid.files import (
    FORMAT,
    UNFINISHED,
    DamagedFile,
    damaged_if_unusable,
    read_archive,
    replacing,
    require_known_format,
    unfinished,
    write_archive,
)
from iblgrid.jobs.ledger import LEDGER, Ledger, file_hash
from iblgrid.jobs.locks import locked
from iblgrid.jobs.pictures import is_sealed, seal_format_1
from iblgrid.source import FITTING, SIMULATION, source_hash

Kind = Literal["design", "fit"]

DESCRIPTIONS: dict[Kind, str] = {"design": "manifest.json", "fit": "fit.json"}
SOURCES: dict[Kind, tuple[str, ...]] = {"design": SIMULATION, "fit": FITTING}
# No person would give a file one of these names.
ARCHIVES = {
    "runs": re.compile(r"([0-9a-f]{12}-\d+-\d+(\.checkpoint|\.earlier)?|fit-[0-9a-f]{20})\.npz"),
    "teams": re.compile(r".+-[0-9a-f]{6}-map-\d+-replicate-\d+\.npz"),
}
BY_HAND = "saved by the user"  # in a team's header
AFRESH = "use another --out, or add --fresh to discard it"
TABLE_PATIENCE = 900  # seconds

log = logging.getLogger("iblgrid")


class Description(Protocol):
    """What a folder holds: the manifest of a design, or the setup of a fit."""

    kind: ClassVar[Kind]

    @property
    def tables(self) -> Sequence[str]:
        """The tables that such work may write, without `.csv`."""

    @classmethod
    def read(cls, folder: Path) -> Self: ...

    def write(self, folder: Path) -> None: ...

    def conflicts(self, stored: Self) -> Iterable[str]:
        """The reasons why this work cannot share a folder with the stored work."""

    def includes(self, stored: Self) -> bool:
        """Whether this work, which has no conflict with the stored work, has all of it."""


def holds(folder: Path, kind: Kind) -> bool:
    return (folder / DESCRIPTIONS[kind]).is_file()


@contextmanager
def description(folder: Path, kind: Kind) -> Iterator[dict[str, Any]]:
    """The file that says what a folder holds."""
    path = folder / DESCRIPTIONS[kind]
    if not holds(folder, kind):
        raise IblgridError(f"{folder} does not hold the results of a {kind}: it has no {path.name}")
    with damaged_if_unusable(path):
        stored = json.loads(path.read_bytes())
        require_known_format(path, stored)
        yield stored


def reporting(folder: Path) -> AbstractContextManager[None]:
    """Take turns to write tables, so that a report never mixes its own with a running study's."""
    return locked(folder, ".tables.lock", TABLE_PATIENCE)


def archives(folder: Path, subfolder: str) -> Iterator[Path]:
    """The stored work in `runs`, or the saved teams in `teams`."""
    found = (folder / subfolder).glob("*.npz")
    return (path for path in found if ARCHIVES[subfolder].fullmatch(path.name))


class Edition:
    """The results that a folder holds at one moment, which a later command may replace."""

    def __init__(self, folder: Path, kind: Kind) -> None:
        self.folder, self.kind = folder, kind
        self.hashes = self._now()

    def _now(self) -> dict[str, str | None]:
        ledger, name = Ledger.read(self.folder), DESCRIPTIONS[self.kind]
        tables = {table: text for table, text in ledger.hashes.items() if text} if ledger else {}
        return tables | {name: file_hash(self.folder / name)}

    def require_current(self) -> None:
        if not self.folder.is_dir():
            raise IblgridError(f"there is no folder {self.folder.resolve()}")
        if not self.hashes.items() <= self._now().items():
            raise IblgridError(
                f"these results have been replaced by later ones in {self.folder}; give each call "
                "its own `out` folder, or open the folder again"
            )


class Folder:
    """The folder at `path`, for the `work` that is described, or else for the work that it has."""

    def __init__(
        self, path: Path, sort: type[Description], work: Description | None = None
    ) -> None:
        self.path, self.sort, self._work = path, sort, work
        self.checks_source = False  # whether stored work must be what today's code would make
        self._damaged: set[str] = set()
        self._fresh = self._waiting = False
        self._inputs: set[Path] = set()

    @property
    def work(self) -> Description:
        self._work = self._work or self.sort.read(self.path)
        return self._work

    @contextmanager
    def claimed(
        self, *, fresh: bool = False, carry_on: bool = False, inputs: Iterable[Path] = ()
    ) -> Iterator[Self]:
        """Hold the folder, in order to add to what it has, or to replace that if `fresh`.

        `carry_on` trusts what other code made. `inputs` are files that the work reads, which
        `fresh` spares.
        """
        kind = self.sort.kind
        if fresh and carry_on:
            raise IblgridError("--fresh discards what --carry-on would keep; give one of them")
        for other in DESCRIPTIONS.keys() - {kind}:
            if holds(self.path, other):
                raise IblgridError(f"{self.path} holds the results of a {other}; use another --out")
        with locked(self.path, ".lock"):
            self._ledger().require_free([DESCRIPTIONS[kind], *_files(self.work.tables)])
            if not fresh and holds(self.path, kind):
                for conflict in self._conflicts(self.sort.read(self.path)):
                    raise IblgridError(f"{self.path} holds another {kind} ({conflict}); {AFRESH}")
            elif not fresh and (stray := next(archives(self.path, "runs"), None)):
                raise IblgridError(f"{stray} is from an unknown {kind}; {AFRESH}")
            self.checks_source, self._fresh, self._waiting = not carry_on, fresh, True
            self._inputs = {path.resolve() for path in inputs}
            try:
                yield self
            finally:
                self._fresh = self._waiting = False

    def _conflicts(self, stored: Description) -> Iterator[str]:
        yield from self.work.conflicts(stored)
        if not self.has_work() and not self.work.includes(stored):
            yield "it is larger, and has no stored runs from which to write its tables again"

    def begin(self) -> None:
        """Make the folder this work's. Whatever writes to a claimed folder calls this first."""
        if not self._waiting:
            return
        with reporting(self.path):
            ledger = self._saved_ledger()
            ledger.hashes[DESCRIPTIONS[self.sort.kind]] = None
            ledger.save()
            for subfolder in {".", "figures", *ARCHIVES, *map(os.path.dirname, ledger.hashes)}:
                for path in (self.path / subfolder).glob(".*"):
                    if UNFINISHED.fullmatch(path.name):  # left by a kill
                        path.unlink(missing_ok=True)
            if self._fresh:
                for path in (*archives(self.path, "runs"), *archives(self.path, "teams")):
                    if path.resolve() not in self._inputs:
                        self.discard(path)
                self._drop_figures()
                spared = [n for n in ledger.hashes if (self.path / n).resolve() in self._inputs]
                ledger.remove(ledger.hashes.keys() - {*spared, *DESCRIPTIONS.values()})
            elif holds(self.path, self.sort.kind):
                ledger.remove(_files({*self.sort.read(self.path).tables} - {*self.work.tables}))
            self.work.write(self.path)
        self._fresh = self._waiting = False

    @property
    def has_begun(self) -> bool:
        return not self._waiting

    def has_work(self) -> bool:
        return any(archives(self.path, "runs"))

    def wrote(self, table: str) -> bool:
        return f"{table}.csv" in self._ledger().hashes and (self.path / f"{table}.csv").exists()

    def archive(self, name: str) -> Path:
        return self.path / "runs" / f"{name}.npz"

    def load(
        self, name: str, skip: tuple[str, ...] = ()
    ) -> tuple[dict[str, Any], dict[str, Array]] | None:
        """The header and arrays of a piece of work, or None if it is absent or damaged."""
        if self._fresh or name in self._damaged:
            return None
        try:
            header, arrays = read_archive(self.archive(name), skip)
        except FileNotFoundError:
            return None
        except DamagedFile as damage:
            log.warning("%s, so it is not used", damage)
            self._damaged.add(name)
            return None
        if self.checks_source and header.get("source") != source_hash(SOURCES[self.sort.kind]):
            raise self.stale("work from another version of iblgrid's source")
        return header, arrays

    def save(
        self,
        name: str,
        header: Mapping[str, Any],
        arrays: Mapping[str, Array],
        backup: str | None = None,
    ) -> None:
        """Store a piece of work. What it replaces is kept under the name `backup`, if given."""
        self.begin()
        origin = {"format": FORMAT, "source": source_hash(SOURCES[self.sort.kind])}
        with replacing(path := self.archive(name)) as temporary:
            write_archive(temporary, origin | dict(header), arrays)
            if backup and path.exists() and name not in self._damaged:
                path.replace(self.archive(backup))
        self._damaged.discard(name)

    def discard(self, path: Path) -> None:
        """Delete an archive, unless it is a team that the user has saved under our name for it."""
        with suppress(FileNotFoundError, DamagedFile):  # there is then no team to lose
            if path.parent.name == "teams" and read_archive(path, skip=("",))[0].get(BY_HAND):
                self._ledger().set_aside(f"teams/{path.name}")
        path.unlink(missing_ok=True)

    def drop(self, name: str) -> None:
        if not self._fresh:
            self.archive(name).unlink(missing_ok=True)

    def stale(self, what: str) -> IblgridError:
        return IblgridError(
            f"{self.path} holds {what}; add --fresh to discard it, or --carry-on to keep it"
        )

    @contextmanager
    def writing_tables(self) -> Iterator[Callable[[str], Path]]:
        """Gives a function from a table's name to the path at which to write it.

        At the end the tables replace the folder's together. The folder's other tables of
        `work.tables`, and its figures of older tables, are out of date and are deleted.
        """
        with self._staging(self.work.tables) as place:
            yield place

    @contextmanager
    def adding_table(self, table: str) -> Iterator[Path]:
        """The path at which a script writes a further table of its own."""
        name = f"{table}.csv"
        with self._staging(()) as place:
            yield (new := place(table))
            ledger, old = self._saved_ledger(), self.path / name
            # One that git has brought is in no ledger, and is known by its columns.
            if name not in ledger.hashes and old.exists() and _columns(old) == _columns(new):
                ledger.hashes[name] = None
                ledger.save()

    @contextmanager
    def _staging(self, usual: Sequence[str]) -> Iterator[Callable[[str], Path]]:
        self.begin()
        staged: dict[str, Path] = {}

        def place(table: str) -> Path:
            path = self.path / f"{table}.csv"
            path.parent.mkdir(exist_ok=True)
            return staged.setdefault(f"{table}.csv", unfinished(path))

        with reporting(self.path):
            try:
                yield place
                ledger = self._saved_ledger()
                if ledger.replace(staged) and usual:
                    self._drop_figures()
                ledger.remove(set(_files(usual)) - staged.keys())
            except OSError as error:
                raise IblgridError(f"cannot write to {self.path}: {error.strerror}") from None
            finally:
                for path in filter(Path.exists, staged.values()):
                    path.unlink()

    def _drop_figures(self) -> None:
        for path in filter(is_sealed, (self.path / "figures").glob("figure-*")):
            path.unlink()

    def _ledger(self) -> Ledger:
        if ledger := Ledger.read(self.path):
            return ledger
        # A folder of format 1, or one kept in git, has only its description to go by.
        names = []
        with suppress(IblgridError):  # without that either, no file counts as ours
            names = [DESCRIPTIONS[self.sort.kind], *_files(self.sort.read(self.path).tables)]
        # If the list is damaged, any table may have been edited, so none matches its hash.
        content = "unknown" if (self.path / LEDGER).exists() else None
        return Ledger(self.path, {name: content for name in names if (self.path / name).exists()})

    def _saved_ledger(self) -> Ledger:
        ledger = self._ledger()
        if ledger.hashes and not (self.path / LEDGER).exists():
            seal_format_1(self.path / "figures")
        ledger.save()
        return ledger


def _columns(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline().strip()


def _files(tables: Iterable[str]) -> list[str]:
    return [f"{table}.csv" for table in tables]
