"""The program: its subcommands, its exit status, and how it stops."""

import ast
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from corrgraph import __version__
from corrgraph._messages import speaking
from corrgraph.cli import inspect, job, plan
from corrgraph.cli.terminal import complain, handling_stops, say

app = typer.Typer(
    add_completion=False, rich_markup_mode="rich", context_settings={"help_option_names": ["-h", "--help"]}
)
app.command("screen", epilog=job.EXAMPLES)(job.Job)
app.command("inspect", epilog=inspect.EXAMPLES)(inspect.Inspection)
app.command(epilog=plan.EXAMPLES)(plan.plan)

# The options that are not named as their parameters are.
_NAMES = {"n_jobs": "jobs", "random_state": "seed", "n_samples": "samples", "n_variables": "variables"}
_FLAGS = {("ordered", "True"): "--ordered", ("ordered", "False"): "--unordered"}
EXAMPLES = """Examples:

corrgraph screen --example --out results

corrgraph inspect expression.csv

corrgraph screen expression.csv --out results

corrgraph plan --variables 20000 --correlation 0.7"""


@app.callback(invoke_without_command=True, epilog=EXAMPLES)
def program(
    context: typer.Context, version: bool = job.flag(None, "--version", "Show the version and exit.")
) -> None:
    """Find the correlations and hubs that are not chance, among far more variables than samples."""
    if version:
        say(f"corrgraph {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())


def _as_option(name: str, value: str | None) -> str:
    """The command's dialect: ``min_degree=2`` is ``--min-degree 2``."""
    option = job.spelt(_NAMES.get(name, name))
    if not value:
        return option
    word = "none" if value == "None" else value.strip("'")
    if value.startswith("["):  # the names of steps, or the two ends of each of a shape's edges
        items = [item if isinstance(item, list | tuple) else [item] for item in ast.literal_eval(value)]
        word = shlex.quote(",".join("-".join(map(str, item)) for item in items))
    return _FLAGS.get((name, value), f"{option} {word}")


def _cause(error: Exception) -> str:
    """What went wrong, in a line or two."""
    if hasattr(error, "format_message"):  # from the parser of the options
        return f"{error.format_message()} See --help."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error.strerror or error)
    if isinstance(error, MemoryError):
        return str(error) or "The machine ran out of memory."
    if isinstance(error, ValueError | ImportError):
        return str(error)
    return f"unexpected {error!r}. Set CORRGRAPH_TRACEBACK=1 to see where it arose."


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
        with handling_stops(_stop), speaking(_as_option), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            # `screen` and `inspect` are the classes of their options, so parsing gives an instance.
            parsed = typer.main.get_command(app).main(arguments, "corrgraph", standalone_mode=False)
            if isinstance(parsed, job.Job):
                parsed.run(["corrgraph", *(sys.argv[1:] if arguments is None else arguments)])
            elif isinstance(parsed, inspect.Inspection):
                parsed.run()
            return parsed if isinstance(parsed, int) else 0
    except SystemExit as stop:
        number = int(stop.code or 0) - 128
        if number < 0:
            raise
        complain(f"Stopped by {signal.Signals(number).name}.")
        return 128 + number
    except Exception as error:
        if os.environ.get("CORRGRAPH_TRACEBACK"):
            raise
        complain(f"Error: {_cause(error)}")
        return getattr(error, "exit_code", 1)
