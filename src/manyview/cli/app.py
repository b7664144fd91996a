"""The `manyview` command: its subcommands, and how notices, warnings and errors are shown."""

import functools
import logging
import os
import sys
import warnings
from typing import Annotated

import typer

from manyview import __version__
from manyview.cli import cluster, demo, evaluate, fit, inspect, predict, reproduce
from manyview.messages import InputError, TrainingError, logger

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    inspect.inspect,
    fit.fit,
    predict.predict,
    evaluate.evaluate,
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


def main(arguments: list[str] | None = None) -> None:
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    is_follower = "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0"
    logger.setLevel(logging.ERROR if is_follower else logging.INFO)  # under torchrun, one speaks
    try:
        with warnings.catch_warnings():
            show_once = functools.cache(logger.warning)
            warnings.showwarning = lambda message, *_: show_once(f"Warning: {message}")
            app(arguments, prog_name="manyview")
    except (InputError, TrainingError, OSError) as error:
        logger.error(f"Error: {error}")
        sys.exit(2)
    finally:
        logger.removeHandler(handler)
