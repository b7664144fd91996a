"""`manyview evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import manyview
from manyview.cli import options, outputs, reading
from manyview.messages import InputError, notify
from manyview.methods import CLASSIFIERS

if TYPE_CHECKING:
    import pandas as pd

    from manyview.analysis.result import Evaluation
    from manyview.data.views import MultiViewData

FILES = ("metrics.json", "predictions.csv", "report.html")

Positive = Annotated[
    str | None,
    typer.Option(
        metavar="CLASS", help="The class of interest. Of two, it is by default the rarer."
    ),
]


@reading.reads_data
def evaluate(
    read: reading.Reading,
    data: reading.Data,
    output: options.Folder,
    labels: reading.Labels = None,
    label_column: reading.LabelColumn = None,
    task: reading.Task = "auto",
    survival: reading.Survival = None,
    cause: reading.Cause = None,
    groups: reading.Groups = None,
    metadata: reading.Metadata = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help=f"One of: {', '.join(CLASSIFIERS)}; or any MODULE:CLASS."
        ),
    ] = "trusted",
    folds: Annotated[
        str,
        typer.Option(
            metavar="N|FILE|COLUMN",
            help="The number of cross-validation folds; a file or a metadata column with each "
            "sample's fold; or `batches`, to leave out one batch at a time.",
        ),
    ] = "5",
    order: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|FILE",
            help="Each row's date, to train on earlier rows and test on later ones.",
        ),
    ] = None,
    repeats: Annotated[
        int, typer.Option(metavar="N", help="How many times to repeat the cross-validation.")
    ] = 1,
    diagnose: Annotated[
        bool,
        typer.Option(
            help="Also run stress tests, and measure the importance of views and "
            "features. It is slower."
        ),
    ] = True,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="VIEW",
            help="Test what the other views add to this one. By default it is a view named "
            "`clinical`.",
        ),
    ] = None,
    positive: Positive = None,
    horizon: options.Horizon = None,
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    max_features: options.MaxFeatures = None,
    always: options.Always = None,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Cross-validate a model, and write a report.

    The report compares it with simple models, such as a logistic regression.
    """
    from manyview.io.output import check_result_outputs

    results = [output / name for name in FILES]
    outputs.check_outputs(results, data, labels, groups, metadata, folds, order, read.batches)
    check_result_outputs(*results)
    sides = {"labels": labels, "label_column": label_column, "groups": groups, "metadata": metadata}
    views, task = read.labelled(data, task, survival, cause, **sides)
    model = options.make_predictor(
        task,
        method,
        settings,
        importable=True,
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        max_error=max_error,
        coverage=coverage,
        coverage_per_class=coverage_per_class,
        max_features=options.numbers("--max-features", max_features),
        always=always or None,
    )
    result = manyview.evaluate(
        model,
        views,
        folds=_folds(folds, views, read),
        order=_order(order, views, read),
        repeats=repeats,
        diagnose=diagnose,
        reference=reference,
        positive=positive,
        horizon=horizon,
        jobs=jobs,
        scheduler=scheduler,
        verbose=True,
        random_state=seed,
    )
    write_evaluation(result, output)


def write_evaluation(result: "Evaluation", output: Path) -> None:
    """Write the `FILES` into a folder, and print the findings."""
    from manyview.io.output import together, write_json
    from manyview.io.tables import write_table
    from manyview.report import evaluation_report

    with together():
        write_json(result.to_dict(), output / "metrics.json")
        write_table(result.predictions, output / "predictions.csv")
        evaluation_report(result, output / "report.html")
    print(*result.findings, sep="\n")
    notify(f"Wrote {', '.join(FILES)} and figures/ to {output}/.")


def _order(
    text: str | None, views: "MultiViewData", read: reading.Reading
) -> "str | pd.Series | None":
    """Return `--order` as `evaluate` takes it: a column's name, or the values in a file."""
    if text is None or not Path(text).is_file():
        return text
    return read.column(Path(text), None, views, "order", "--metadata FILE --order COLUMN")


def _folds(text: str, views: "MultiViewData", read: reading.Reading) -> "int | str | pd.Series":
    """Return `--folds` as `evaluate` takes it: a number, `batches`, or each sample's fold."""
    from manyview.io.files import matching_paths

    if text.isdecimal():
        return int(text)
    if views.batches is not None and text in ("batches", read.batches):
        return "batches"
    if views.metadata is not None and text in views.metadata:
        return views.metadata[text]
    if not any(path.exists() for path in matching_paths(Path(text))):
        raise InputError(
            f"--folds {text} is no number, no file and no column of the metadata. Give a table "
            "that has that column as --metadata FILE. To leave out one batch at a time, give "
            "--batches too."
        )
    return read.column(Path(text), None, views, "folds", "--metadata FILE --folds COLUMN")
