"""`manyview predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import manyview
from manyview.cli import options, reading
from manyview.messages import InputError, counted, notify, warn

EXPLAINED = 100  # features of each sample


@reading.reads_data
def predict(
    read: reading.Reading,
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", hidden=True)],
    data: reading.Data,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".csv, .tsv, .xlsx, .parquet, .h5ad or .h5mu; else standard output.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="A page, with doubtful samples first.")
    ] = None,
    explain: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write what each sample's top features contribute."),
    ] = None,
    times: Annotated[
        str | None, typer.Option(metavar="T,...", help="Also give the survival at these times.")
    ] = None,
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
) -> None:
    """Apply a MODEL that `fit` or `cluster` saved to new samples."""
    from manyview.evaluation.drift import Drift
    from manyview.io.output import together
    from manyview.io.tables import to_csv, write_table
    from manyview.loading import load_model
    from manyview.models.trusted.base import TrustedEstimator

    reading.check_outputs([output, report, explain], data, model_file)
    reading.check_tables(output, may_be_annotated=True)
    reading.check_tables(explain)
    model = load_model(model_file)
    options.configure(
        model, max_error=max_error, coverage=coverage, coverage_per_class=coverage_per_class
    )
    options.configure(model, text_encoder=text_encoder, picture_encoder=picture_encoder)
    if times and not isinstance(model, manyview.TrustedSurvival):
        raise InputError(f"--times is for survival, and {model_file} is a {type(model).__name__}.")
    if explain and not isinstance(model, TrustedEstimator):
        raise InputError(f"--explain is for the default method, and not a {type(model).__name__}.")
    at = [options.literal(time.strip()) for time in times.split(",")] if times else []
    views = read(data, model=model)
    table = model.assess(views, times=at).to_frame() if at else model._prediction_table(views)
    if isinstance(model, TrustedEstimator) and (best := model._best_next(views, table)).any():
        table["next_view"] = best
    with together():
        if explain:
            write_table(model.explain(views, top=EXPLAINED), explain)
        if output is None:
            sys.stdout.buffer.write(to_csv(table).encode())  # UTF-8 in every locale
        else:
            read.write_results(model, table, views, data, output)
        if report:
            manyview.report.prediction_report(model, views, report, times=at)
    if output:
        notify(f"Wrote {counted(len(table), 'prediction')} to {output}.")
    if report:
        notify(f"Wrote the report to {report}.")
    for message in Drift.of(model, views).warnings:
        warn(message)
    if "decision" in table:
        reasons = table["reason"][table["decision"] == "refer"].value_counts()
        referred = ", ".join(f"{count:,} {reason}" for reason, count in reasons.items()) or "none"
        notify(
            f"Accepted {len(table) - reasons.sum():,} of {len(table):,} at an error of at most "
            f"{100 * model.max_error:g}%. Referred: {referred}."
        )
