"""`manyview predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from manyview.cli import options
from manyview.messages import counted, notify


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A file that `fit` or `cluster` saved.")
    ],
    data: options.Data,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.csv", help="By default, standard output."),
    ] = None,
) -> None:
    """Apply a saved classifier or clusterer to new samples."""
    from sklearn.base import is_classifier

    from manyview.io.output import check_output, to_csv, write_csv
    from manyview.io.read import read_views
    from manyview.loading import load_model

    if output:
        check_output(output, options.input_paths(data, model_file))
    model, views = load_model(model_file), read_views(*data)
    table = model.assess(views).to_frame() if is_classifier(model) else model.assign(views)
    if output is None:
        sys.stdout.write(to_csv(table))
    else:
        write_csv(table, output)
        notify(f"Wrote {counted(len(table), 'prediction')} to {output}.")
