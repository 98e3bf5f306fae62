"""The command line: parse, print and exit. Commands import their stage late, to keep help quick."""

import io
import logging
import os
import sys
from contextlib import nullcontext, redirect_stdout
from typing import Annotated, Any

import typer

from lnltk import __version__
from lnltk.cli import artifacts, ask, audit, catalogue, chain, experiments, sources
from lnltk.cli.failures import explain, warn_of_a_tight_memory_limit
from lnltk.cli.process import tuned_for
from lnltk.cpus import limit_threads
from lnltk.interpreter import with_stack_room
from lnltk.progress import log
from lnltk.signals import exiting_on_signals, stop_with_launcher
from lnltk.wording import in_shell

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (audit, ask, sources, chain, experiments, artifacts, catalogue):
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lnltk {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Learn from labels that are wrong, ambiguous or disputed."""
    warn_of_a_tight_memory_limit()


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream while it is shown.
        print(record.getMessage(), file=sys.stderr)


def _with_plain_switches(group: Any) -> Any:
    """Typer's help would show `<bool>` after each flag that takes no value."""
    for command in (group, *group.commands.values()):
        for parameter in command.get_params(typer.Context(command)):
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
    return group


def main(arguments: list[str] | None = None) -> None:
    """Without `arguments`, the command is the process's own, which ends with it."""
    with tuned_for(sys.argv[1:]) if arguments is None else nullcontext():
        _run(arguments)


@with_stack_room
def _run(arguments: list[str] | None) -> None:
    limit_threads()
    stop_with_launcher()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a pipe its local code page, which lacks a table's marks and many names.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    messages = _Messages()
    log.addHandler(messages)
    # Under torchrun, the first process speaks for all.
    is_silent = "WORLD_SIZE" in os.environ and os.environ.get("RANK", "0") != "0"
    log.setLevel(logging.ERROR if is_silent else logging.INFO)
    try:
        with (
            in_shell(),
            exiting_on_signals(),
            redirect_stdout(io.StringIO() if is_silent else sys.stdout),
        ):
            _with_plain_switches(typer.main.get_command(app))(arguments, prog_name="lnltk")
    except Exception as error:
        words = sys.argv[1:] if arguments is None else arguments
        if (failure := explain(error, words[0] if words else "")) is None:
            raise
        message, status = failure
        print(f"error: {message}", file=sys.stderr)
        sys.exit(status)
    finally:
        log.removeHandler(messages)
