"""The `manyview` command: its subcommands, and how notices, warnings and errors are shown."""

import io
import logging
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from manyview import __version__
from manyview.cli import cluster, demo, evaluate, fit, inspect, predict, reproduce, validate
from manyview.cli.flags import as_flag
from manyview.messages import InputError, TrainingError, logger, options_worded_by

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    inspect.inspect,
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    validate.validate,
    cluster.cluster,
    reproduce.reproduce,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"manyview {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Predict and cluster samples that have several views, and learn which view to doubt."""


class _Once(logging.Filter):
    """Say each thing once, though a file may be read for two purposes."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self.messages
        self.messages.add(record.getMessage())
        return is_new


def _message_for_user(error: Exception) -> str | None:
    """Word an error that the user can cure. Any other is a bug, and keeps its traceback."""
    from manyview.io.failures import is_out_of_memory, out_of_memory_message

    if isinstance(error, InputError | TrainingError):
        return str(error)
    if is_out_of_memory(error):
        return out_of_memory_message(error)
    return str(error) if isinstance(error, OSError) else None


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it lacks most letters
            stream.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.addFilter(_Once())
    logger.addHandler(handler)
    is_follower = "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0"
    logger.setLevel(logging.ERROR if is_follower else logging.INFO)  # under torchrun, one speaks
    # A job scheduler's request to stop clears the drafts away, as Ctrl-C does.
    stop = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(), options_worded_by(as_flag):
            warnings.showwarning = lambda message, *_: logger.warning(f"Warning: {message}")
            app(arguments, prog_name="manyview")
    except Exception as error:
        with options_worded_by(as_flag):
            message = _message_for_user(error)
        if message is None:
            raise
        logger.error(f"Error: {message}")
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
        signal.signal(signal.SIGTERM, stop)
