"""`manyview fit`."""

from pathlib import Path
from typing import Annotated

import typer

from manyview.cli import options
from manyview.messages import InputError, counted, listing, notify
from manyview.methods import CLASSIFIERS


def fit(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file.")
    ],
    labels: options.Labels = None,
    label_column: options.LabelColumn = None,
    method: Annotated[str, typer.Option(help=f"One of: {', '.join(CLASSIFIERS)}.")] = "trusted",
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Train a classifier, and save it."""
    from manyview.io.output import check_output
    from manyview.io.read import read_views

    check_output(output, options.input_paths(data, labels))
    views = read_views(*data, labels=labels, label_column=label_column)
    if views.y is None:
        raise InputError("A classifier needs labels. Give them with --labels FILE.")
    model = options.make_estimator(CLASSIFIERS, method, settings, random_state=seed).fit(views)
    model.save(output)
    notify(
        f"Learnt {counted(len(model.classes_), 'class')} ({listing(model.classes_)}) from "
        f"{counted(len(model.views_), 'view')}. Saved the model as {output}."
    )
