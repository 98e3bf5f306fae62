"""The command line: parse, print and exit. Commands import their stage late, to keep help quick."""

import logging
import sys
from typing import Annotated

import typer

from lnltk import __version__
from lnltk.cli import artifacts, audit, chain, experiments, sources
from lnltk.errors import InputError, RunError
from lnltk.progress import log

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (audit, sources, chain, experiments, artifacts):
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


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, because a progress bar swaps the stream while it is shown.
        print(record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    messages = _Messages()
    log.addHandler(messages)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="lnltk")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        log.removeHandler(messages)
