"""The command line. A command imports what it needs when it runs, so that --help is instant."""

import io
import sys
from pathlib import Path

import typer

from iblgrid.cli import fitting, looking, options, studies
lazy from iblgrid.study.design import Design

app = typer.Typer(
    help="Simulate teams of learning agents, and fit models of learning to people's choices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    studies.run,
    studies.report,
    studies.init,
    fitting.fit,
    looking.map,
    looking.replay,
    looking.values,
):
    app.command(cls=options.Command)(command)


def start(arguments: list[str] | None = None, script: studies.Script | None = None) -> None:
    """Run a command as the whole of a process."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack "±", or a letter of a name
        sys.stdout.reconfigure(errors="replace")
    app(arguments, prog_name="iblgrid", obj=script)


def main(design: Design, out: Path, figures: Path) -> None:
    """Run a design from a script, which then takes every option of `iblgrid run`.

    It ends the program when the study is done.

    Parameters
    ----------
    design
        The study to run.
    out
        The folder for the tables, unless the script is given `--out`.
    figures
        The folder for the figures. If the script is given `--out`, they go there instead.

    Examples
    --------
    >>> from pathlib import Path
    >>> def script():
    ...     design = iblgrid.Design(factors={"decay": [0.25, 0.5]})
    ...     iblgrid.main(design, Path("data/decay"), Path("figures/decay"))
    """
    start(["run", "script", *sys.argv[1:]], (design, out, figures))
