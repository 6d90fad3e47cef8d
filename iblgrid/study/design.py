"""A design: which settings are fixed, which are crossed, and how many runs each cell gets."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from iblgrid.errors import IblgridError, unknown
from iblgrid.models.base import Engine
from iblgrid.names import column_of
from iblgrid.study.condition import Condition, Level
from iblgrid.study.idle import switched_off
from iblgrid.study.parts import (
    MAX_CONDITIONS,
    Name,
    Part as Part,
    as_levels,
    flat as flat,
    match_level,
)
from iblgrid.study.resolution import Resolution, why_unused
from iblgrid.usercode.fingerprints import remembered
from iblgrid.worlds.maps import Map
from iblgrid.worlds.maptext import parse_map, read_map

MAX_RUNS = 1_000_000
DEFAULTS, FIXED, LEVELS = range(3)  # layers of settings: a part's, the design's, and the factors'

Resolved = list[tuple[Condition, Resolution]]  # the conditions of one part


class Design(Part):
    """The plan of a study: which settings are fixed, which are varied, and how many runs to play.

    Every combination of the factors' levels is a condition, and each condition is played on each
    map. A design is refused if anything in it would have no effect.

    Parameters
    ----------
    factors
        The levels of each factor, by name. A factor varies the setting that has its name.
    settings
        Values that are the same in every condition, such as {"episodes": 300}.
    meanings
        For a factor with a name of your own, the settings that each of its levels stands for.
    replicates
        The number of runs per condition and map. The default is 1.
    name
        The study's name, which is also that of its default results folder.
    parts
        Blocks with factors of their own, if the design is not one full crossing.
    maps
        How many built-in maps to use, or a list of your own map files.
    first_map
        The number of the first built-in map to use.
    layouts
        Your own maps as text, in place of files.
    seed
        The seed from which the seed of every run is derived.
    engine
        "compiled" is the fast one. "reference" runs the same models on PyIBL and PyTorch.

    Examples
    --------
    >>> design = iblgrid.Design(
    ...     factors={"memory": ["short", "long"], "fov": [1, 3]},
    ...     meanings={"memory": {"short": {"decay": 1}, "long": {"decay": 0.25}}},
    ...     settings={"episodes": 100},
    ... )
    >>> len(design.conditions())
    4
    """

    name: Name = "study"
    parts: list[Part] = Field(default=[])
    maps: int | None = Field(default=None, ge=1, le=100_000)
    first_map: int = Field(default=0, ge=0, le=10**9)
    layouts: list[str] = Field(default=[])  # the text of the design's own maps
    seed: int = Field(default=0, ge=0, lt=2**63)
    engine: Engine = "compiled"

    def __init__(self, /, **fields: Any) -> None:
        own_maps = tuple(map(_own_map, _files(fields.get("maps"))))
        if own_maps and fields.get("layouts"):
            raise IblgridError("layouts would have no effect, since maps lists files; keep one")
        if own_maps:
            fields |= {"maps": None, "layouts": list(map(str, own_maps))}
        super().__init__(**fields)
        if own_maps:  # which remember their files, for messages
            vars(self)["own_maps"] = own_maps

    @cached_property
    def own_maps(self) -> tuple[Map, ...]:
        return tuple(parse_map(text, f"map {number}") for number, text in enumerate(self.layouts))

    def replace(self, **fields: Any) -> Self:
        """Return a copy with other values for some of the arguments that it was made with.

        Parameters
        ----------
        **fields
            The new values, such as `seed`, `engine` or the number of `maps`.

        Examples
        --------
        >>> iblgrid.design("specialization").replace(maps=33, seed=1).maps
        33
        """
        files = _files(fields.get("maps"))
        copy = super().replace(**({"layouts": []} if files else {}) | fields)
        if copy.layouts == self.layouts:
            vars(copy)["own_maps"] = self.own_maps
        if not fields.keys() & {"parts", "first_map", "layouts", "meanings"} and not files:
            copy.narrows(self)
        vars(copy)["changed"] = {*vars(self).get("changed", ()), *_new_values(copy, self)}
        return copy

    def narrows(self, other: Design) -> Self:
        """Note that this came from a wider design, which may have had a use for all that it says.

        So `--only` and `--set` may leave a part's defaults idle. A value that they give, which
        `replace` notes as changed, must still take effect.
        """
        vars(self)["origin"] = vars(other).get("origin", other)
        return self

    @property
    def levels(self) -> dict[str, list[Level]]:
        """The levels of every factor, by name, gathered from all parts."""
        levels: dict[str, list[Level]] = {}
        for part in (*self.parts, self):
            for factor, some in part.factors.items():
                levels[factor] = list(dict.fromkeys([*levels.get(factor, []), *some]))
        return levels

    @property
    def columns(self) -> list[str]:
        """The factors, as the tables name them."""
        return list(map(column_of, self.levels))

    def on(self, map: int | str | Path) -> Self:
        """Return a copy that is played on a single map.

        Parameters
        ----------
        map
            A built-in map's number, or a map file.

        Examples
        --------
        >>> design = iblgrid.design("specialization").on(3)
        >>> design.maps, design.first_map
        (1, 3)
        """
        if isinstance(map, Integral):
            return self.replace(maps=1, first_map=int(map), layouts=[])
        return self.replace(maps=[map], first_map=0)

    def set(self, /, **settings: Any) -> Self:
        """Return a copy with some settings fixed. If one was a factor, it keeps that single level.

        Parameters
        ----------
        **settings
            The values, by name. A dict under a name such as `seat0` applies to that seat alone.

        Examples
        --------
        >>> design = iblgrid.design("specialization").set(fov=5, seat0={"decay": 1})
        >>> design.levels["fov"]
        [5]
        """
        spelling = {factor.lower(): factor for factor in self.levels}
        changes = {spelling.get(name, name): value for name, value in flat(settings).items()}

        def narrowed(part: Part) -> dict[str, Any]:
            return {f: [changes[f]] if f in changes else some for f, some in part.factors.items()}

        fixed = {name: value for name, value in changes.items() if name not in self.levels}
        parts = [part.replace(factors=narrowed(part)) for part in self.parts]
        copy = self.replace(factors=narrowed(self), parts=parts, settings=self.settings | fixed)
        return copy.narrows(self)

    def only(self, /, **levels: Level | Sequence[Level]) -> Self:
        """Return a copy that keeps only some levels of some factors.

        Parameters
        ----------
        **levels
            For each factor to narrow, the level to keep or a list of them.

        Examples
        --------
        >>> iblgrid.design("specialization").only(rewards="uniform").levels["rewards"]
        ['uniform']
        """
        wanted = {}
        for factor, chosen in levels.items():
            if factor not in self.levels:
                raise unknown("factor", factor, self.levels)
            known = self.levels[factor]
            wanted[factor] = [match_level(factor, c, known) for c in as_levels(factor, chosen)]

        def narrowed(part: Part) -> dict[str, Any]:
            return {
                f: [v for v in some if v in wanted.get(f, some)] for f, some in part.factors.items()
            }

        parts = [p.replace(factors=narrowed(p)) for p in self.parts if all(narrowed(p).values())]
        if self.parts and not parts:
            raise IblgridError("no condition has all of the chosen levels")
        return self.replace(factors=narrowed(self), parts=parts).narrows(self)

    def conditions(self) -> list[Condition]:
        """Check the design without running it, and return a list of its conditions.

        Examples
        --------
        >>> design = iblgrid.Design(factors={"decay": [0.25, 0.5]})
        >>> [condition.levels for condition in design.conditions()]
        [{'decay': 0.25}, {'decay': 0.5}]
        """
        resolved = self._resolved()
        every = [found for part in resolved for _, found in part]
        if idle := self._idle(resolved):
            off = switched_off(every, self.engine)
            for name in sorted(off.keys() & vars(self).get("changed", ())):
                raise off[name]
            for name in sorted(idle.keys() & self._idle_at_first(idle).keys()):
                raise idle[name]
        self._require_used(every)
        labelled: dict[str, Condition] = {}
        for condition, _ in (pair for part in resolved for pair in part):
            if labelled.setdefault(str(condition), condition) != condition:
                raise IblgridError(
                    f"two conditions differ, but both have the levels ({condition}); give each "
                    "part a factor that tells it from the others"
                )
        conditions = list(labelled.values())
        most = max(len(condition.maps) for condition in conditions)
        if self.maps and self.maps > most:
            raise IblgridError(
                f"maps={self.maps}, but this design has {most}; use replicates for more runs"
            )
        runs = sum(len(condition.maps) * condition.replicates for condition in conditions)
        if runs > MAX_RUNS:
            raise IblgridError(f"the design has {runs:,} runs; the limit is {MAX_RUNS:,}")
        return conditions

    def _resolved(self) -> list[Resolved]:
        parts = self.parts or [Part()]
        cells = sum(math.prod(map(len, (p.factors | self.factors).values())) for p in parts)
        if cells > MAX_CONDITIONS:
            raise IblgridError(
                f"the design has {cells:,} conditions; the limit is {MAX_CONDITIONS:,}"
            )
        for column in {column for column in self.columns if self.columns.count(column) > 1}:
            raise IblgridError(f"two factors would share the column {column}; rename one")
        with remembered():
            return [list(self._resolve(part)) for part in parts]

    def _resolve(self, part: Part) -> Iterator[tuple[Condition, Resolution]]:
        factors, meanings = part.factors | self.factors, self.meanings | part.meanings
        if isinstance(part, Design):
            raise IblgridError("a part should be a Part, which has no maps, seed or engine")
        for factor in part.meanings.keys() - factors.keys():
            raise unknown("factor in a part's meanings", factor, factors)
        for factor, own in part.factors.items():
            if own != factors[factor]:
                raise IblgridError(f"the factor {factor} is in a part and in the whole design too")
        for cell in product(*factors.values()):
            levels, values = dict(zip(factors, cell, strict=True)), {}
            for factor, level in levels.items():
                for name, value in _meaning(meanings, factor, level).items():
                    if name in values:
                        raise IblgridError(f"two factors set {name}; one of them is {factor}")
                    values[name] = value
            layers = [part.settings, self.settings, values]
            names_maps = bool(self.maps or self.first_map or self.layouts)
            found = Resolution(layers, self.own_maps, self.engine, names_maps)
            # A level that was typed as text is reported as the value that it became.
            typed = {f: found.parsed.get(f) for f in levels if f not in meanings}
            levels |= {factor: value for factor, value in typed.items() if isinstance(value, Level)}
            available = len(found.world.own_maps) or found.world.most_maps
            count = min(self.maps or len(self.own_maps) or found.world.usual_maps, available)
            first = self.first_map if available == found.world.most_maps > 1 else 0
            if found.saved_map is not None:
                first, count = found.saved_map, 1
            condition = Condition(
                {column_of(factor): level for factor, level in levels.items()},
                found.world,
                found.seats,
                found.lineup,
                maps=range(first, first + count),
                replicates=self.replicates or part.replicates or 1,
                own_map=found.own_map,
            )
            identity = condition.simulation(
                found.veterans.identity(found.lineup) if found.veterans else {}
            )
            yield replace(condition, identity=identity), found

    def _require_used(self, resolutions: list[Resolution]) -> None:
        """A setting that changes nothing is a mistake: a misspelling, or one for another kind."""
        for name in _unused(resolutions, FIXED, LEVELS):
            raise why_unused(name, resolutions)

    def _idle(self, resolved: list[Resolved]) -> dict[str, IblgridError]:
        """What else has no effect, by name, with its error."""
        idle = {}
        # Parts may share a table of settings, though each has a use for only some.
        shared = [
            (name, found.layers[DEFAULTS][name])
            for part in resolved
            for _, found in part
            for layer, name in found.used
            if layer == DEFAULTS
        ]
        for part, pairs in zip(self.parts, resolved, strict=False):
            resolutions = [found for _, found in pairs]
            own = {n for f, some in part.factors.items() for n in self._names(part, f, some)}
            unused = [
                n for n in _unused(resolutions, DEFAULTS) if (n, part.settings[n]) not in shared
            ]
            for name in [*unused, *own.intersection(_unused(resolutions, LEVELS))]:
                idle[name] = why_unused(name, resolutions)
            if self.replicates and part.replicates not in (None, self.replicates):
                idle["replicates"] = IblgridError("replicates is set in a part and for all too")
        if self.first_map and not any(c.maps.start for part in resolved for c, _ in part):
            idle["first_map"] = IblgridError(
                f"there is no built-in map {self.first_map} in this world, or with your own maps"
            )
        for factor in self.meanings.keys() - self.levels.keys():
            idle[factor] = unknown("factor in meanings", factor, self.levels)
        return idle | switched_off([found for part in resolved for _, found in part], self.engine)

    def _names(self, part: Part, factor: str, levels: list[Level]) -> list[str]:
        meanings = self.meanings | part.meanings
        return [name for level in levels for name in _meaning(meanings, factor, level)]

    def _idle_at_first(self, now: Mapping[str, Any]) -> Mapping[str, Any]:
        """What had no effect even before the design was narrowed."""
        with suppress(KeyError, IblgridError):
            origin = vars(self)["origin"]
            return origin._idle(origin._resolved())
        return now


def _unused(resolutions: list[Resolution], *layers: int) -> list[str]:
    used = {place for resolution in resolutions for place in resolution.used}
    places = {(n, name): 0 for each in resolutions for n in layers for name in each.layers[n]}
    return [name for layer, name in places if (layer, name) not in used]


def _new_values(design: Design, earlier: Design) -> list[str]:
    """The names of the settings and factors that have a value which they did not have before."""
    now, before = (each.settings | {"engine": each.engine} for each in (design, earlier))
    factors = [f for f, some in design.levels.items() if {*some} - {*earlier.levels.get(f, ())}]
    return [*factors, *(name for name in now if now[name] != before.get(name))]


def _meaning(meanings: Mapping[str, Any], factor: str, level: Level) -> dict[str, Any]:
    if factor not in meanings:
        return {factor.lower(): level}
    if str(level) not in meanings[factor]:
        raise unknown(f"level of {factor}", level, meanings[factor])
    return meanings[factor][str(level)]


def _files(maps: Any) -> Sequence[Any]:
    """The files that `maps` names, if it is not a number."""
    if isinstance(maps, Path) or (isinstance(maps, str) and Path(maps).suffix == ".txt"):
        return [maps]
    return maps if isinstance(maps, list | tuple) else []


def _own_map(file: Any) -> Map:
    if not isinstance(file, str | Path):
        raise IblgridError(f"maps should be a number or a list of files, not a list with {file!r}")
    return read_map(file)
