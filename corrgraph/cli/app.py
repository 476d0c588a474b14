"""The program: its subcommands, its exit status, and how it stops."""

import os
import signal
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from corrgraph import __version__
from corrgraph._messages import speaking
from corrgraph.cli import inspect, plan, screen
from corrgraph.cli.signals import handling_stops
from corrgraph.cli.terminal import complain, say
from corrgraph.cli.wording import as_option, cause

app = typer.Typer(
    add_completion=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(epilog=screen.EXAMPLES)(screen.screen)
app.command(epilog=inspect.EXAMPLES)(inspect.inspect)
app.command(epilog=plan.EXAMPLES)(plan.plan)

EXAMPLES = """Examples:

corrgraph screen --example --out results

corrgraph inspect expression.csv

corrgraph screen expression.csv --out results

corrgraph plan --variables 20000 --correlation 0.7"""


@app.callback(invoke_without_command=True, epilog=EXAMPLES)
def program(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", metavar="", help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the correlations and hubs that are not chance, among far more variables than samples."""
    if version:
        say(f"corrgraph {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())


def _stop(number: int, _: object) -> None:
    raise SystemExit(128 + number)  # unwinds, so that unfinished files are removed


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status.

    Parameters
    ----------
    arguments : list of str, optional
        The words after ``corrgraph``; by default, those of this process.

    Examples
    --------
    >>> main(["--version"])
    corrgraph ...
    0
    """
    try:
        with handling_stops(_stop), speaking(as_option), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            return typer.main.get_command(app).main(arguments, "corrgraph", standalone_mode=False) or 0
    except SystemExit as stop:
        number = int(stop.code or 0) - 128
        if number < 0:
            raise
        complain(f"Stopped by {signal.Signals(number).name}.")
        return 128 + number
    except Exception as error:
        if os.environ.get("CORRGRAPH_TRACEBACK"):
            raise
        complain(f"Error: {cause(error)}")
        return getattr(error, "exit_code", 1)
