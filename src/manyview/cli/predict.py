"""`manyview predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import manyview
from manyview.cli import options, reading
from manyview.messages import InputError, counted, notify, warn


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
    key: reading.Key = "manyview",
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a MODEL that `fit` or `cluster` saved to new samples."""
    from manyview.analysis.drift import Drift
    from manyview.analysis.passes import Passes, n_unbelieved
    from manyview.estimators.trusted.base import TrustedEstimator
    from manyview.io.output import check_result_outputs, together
    from manyview.io.tables import write_csv, write_parts

    reading.check_outputs([output, report, explain], data, model_file, read.batches)
    check_result_outputs(output, report, explain)
    reading.check_tables(output, may_be_annotated=True)
    reading.check_tables(explain)
    model = options.load_model(
        model_file,
        max_error=max_error,
        coverage=coverage,
        coverage_per_class=coverage_per_class,
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
    )
    if times and not isinstance(model, manyview.TrustedSurvival):
        raise InputError(f"--times is for survival, and {model_file} is a {type(model).__name__}.")
    if explain and not isinstance(model, TrustedEstimator):
        raise InputError(f"--explain is for the default method, and not a {type(model).__name__}.")
    at = [options.literal(time.strip()) for time in times.split(",")] if times else []
    given = read(data, model=model)
    passes = Passes(model, model.prepare(given), at)
    reasons, unbelieved = Counter[str](), []

    def tables() -> Iterator[Any]:
        for table in passes.tables(scheduler):
            reasons.update(table.get("reason", ()))
            unbelieved.append(n_unbelieved(table))
            yield table

    with together():
        if explain:
            write_parts(passes.explanations(), explain)
        if output is None:
            write_csv(tables(), sys.stdout.buffer)
        else:
            read.write_results(tables(), passes.embedding, given, data, output, key)
        if report:
            from manyview.report.predictions import write_prediction_report

            write_prediction_report(passes, report)
    if output:
        notify(f"Wrote {counted(len(given), 'prediction')} to {output}.")
    if report:
        notify(f"Wrote the report to {report}.")
    for message in Drift.of(passes.prepared, model.familiarity).warnings:
        warn(message)
    if not reasons and any(unbelieved):
        warn(
            f"No view can be relied on in {counted(sum(unbelieved), 'sample')}, whose answer is "
            "therefore near the training average. The columns `reliability:VIEW` show which."
        )
    if reasons:
        accepted = reasons.pop("", 0)
        referred = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        notify(
            f"Accepted {accepted:,} of {len(given):,} at an error of at most "
            f"{100 * model.max_error:g}%, if they are like the training samples. "
            f"Referred: {referred or 'none'}."
        )
