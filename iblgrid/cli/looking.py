"""The commands that look at a map, an episode, or what an agent has learned."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from iblgrid.cli import options
from iblgrid.cli.options import one_each, plain_errors, whole_number
from iblgrid.errors import IblgridError
lazy from iblgrid.jobs.pictures import save_picture
lazy from iblgrid.plots.maps import world_map
lazy from iblgrid.plots.style import save_figure
lazy from iblgrid.results import Results
lazy from iblgrid.study.design import Design
lazy from iblgrid.study.team import Team
lazy from iblgrid.worlds import likely_settings
lazy from iblgrid.worlds.grid import GridWorld

Pick = Annotated[
    list[str] | None,
    Option("--only", metavar="FACTOR=LEVEL", help="Pick the run with this level. May be repeated."),
]
MapNumber = Annotated[
    int | None, Option("--map", metavar="N", help="Pick the run on this map. Default: the first.")
]
Replicate = Annotated[
    int | None, Option(metavar="N", help="Pick this replicate. Default: the first.")
]
Picture = Annotated[Path | None, Option("--out", metavar="FILE", help="The picture file to write.")]


def map(
    file: Annotated[Path, Argument(metavar="FILE", help="A text file that holds a map.")],
    out: Picture = None,
    settings: options.Changes = None,
    models: options.Models = None,
) -> None:
    """Check a map, print it as it was read, and draw it beside the file."""
    with plain_errors():
        options.define(models)
        design = Design(maps=[file])
        (layout,) = design.own_maps
        guess = likely_settings(layout)
        given = one_each("--set", settings)
        (condition,) = design.set(**given if "world" in given else guess | given).conditions()
        world, usual = condition.world, file.with_name(f"{file.stem}.map.png")
        assert isinstance(world, GridWorld)  # since any other refuses a map
        out = _drawn(partial(save_figure, world_map(world, 0)), out, usual)
        typer.echo(
            f"{layout}{layout.width} x {layout.height} cells, "
            f"{len(layout.names)} {world.place_kind}s, {len(layout.spawns)} spawns: "
            f"fit for world={world.name} with {world.agents} agents.\n"
            f"Drawn in {out}"
        )


def replay(
    folder: options.Folder,
    only: Pick = None,
    number: MapNumber = None,
    replicate: Replicate = None,
    episode: Annotated[
        str, Option(metavar="first|last|N", help="The episode to draw, counting from 0.")
    ] = "last",
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A .gif for an animation, or a .png, .pdf or .svg for a strip of frames.",
        ),
    ] = None,
    models: options.Models = None,
) -> None:
    """Draw one episode of a run. If it was not recorded, the run is played again."""
    with plain_errors():
        options.define(models)
        results, keys = Results(folder), _keys(only, number, replicate)
        named = {"first": 0, "last": -1}
        index = named[episode] if episode in named else whole_number("episode", episode)
        usual = folder / "figures" / "replay.gif"
        out = _drawn(lambda path: results.replay(path, index, **keys), out, usual)
        typer.echo(f"Drew {results.find_run(**keys)} episode={episode} in {out}")


def values(
    source: Annotated[Path, Argument(metavar="DIR|TEAM", help="A results folder or a saved team.")],
    only: Pick = None,
    number: MapNumber = None,
    replicate: Replicate = None,
    agent: Annotated[int, Option(metavar="N", help="The agent's seat, counting from 0.")] = 0,
    cell: Annotated[
        str | None,
        Option(
            metavar="X,Y", help="Print the instances behind an IBL agent's decision on this cell."
        ),
    ] = None,
    out: Picture = None,
    models: options.Models = None,
) -> None:
    """Draw a trained agent's value of each move on each cell, and its best move."""
    with plain_errors():
        options.define(models)
        if saved := source.is_file():
            picks = {"--only": only, "--map": number, "--replicate": replicate}
            options.refuse(
                picks, f"here: it picks a run of a results folder, and {source} is a team"
            )
        if cell is not None:
            options.refuse({"--out": out}, "with --cell, which prints a table")
        team = (
            Team.load(source) if saved else Results(source).team(**_keys(only, number, replicate))
        )
        if cell is None:
            usual = source.with_suffix(".png") if saved else source / "figures" / "values.png"
            out = _drawn(partial(save_figure, team.value_map(agent)), out, usual)
            typer.echo(f"Drew agent {agent}'s values in {out}")
            return
        if cell.count(",") != 1:
            raise IblgridError(f"--cell takes X,Y, not {cell!r}")
        x, y = (whole_number("cell", part) for part in cell.split(","))
        typer.echo(team.explain(agent, x, y).round(4).to_string(index=False))


def _drawn(draw: Callable[[Path], None], named: Path | None, usual: Path) -> Path:
    """Where a picture went. Only a name that the user gave may replace a file of theirs."""
    if named is None:
        return save_picture(usual, draw)
    draw(named)
    return named


def _keys(only: list[str] | None, number: int | None, replicate: int | None) -> dict[str, Any]:
    keys = {"map": number, "replicate": replicate}
    levels = one_each("--only", only)
    for key in sorted(levels.keys() & keys.keys()):
        raise IblgridError(f"{key} is not a factor; write --{key} {levels[key]}")
    return levels | {key: value for key, value in keys.items() if value is not None}
