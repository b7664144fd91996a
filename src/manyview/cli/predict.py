"""`manyview predict`."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyview.cli import options, outputs, reading
from manyview.messages import InputError, counted, notify, repeat_warning, warn

if TYPE_CHECKING:
    import pandas as pd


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
            help="The predictions, as .csv, .tsv, .xlsx, .parquet, .json, .h5ad or .h5mu. Without "
            "it, they go to standard output.",
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write a report, with the doubtful samples first."),
    ] = None,
    explain: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write what each sample's top features contribute."),
    ] = None,
    times: Annotated[
        str | None,
        typer.Option(metavar="T,...", help="Also give the probability of survival at these times."),
    ] = None,
    key: outputs.Key = "manyview",
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    jobs: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Apply a MODEL that `fit` or `cluster` saved to new samples."""
    from manyview.analysis.passes import Passes
    from manyview.estimators.panel.base import PanelEstimator
    from manyview.estimators.trusted.base import TrustedEstimator
    from manyview.estimators.trusted.survival import SurvivalEstimator
    from manyview.io.output import check_result_outputs, together
    from manyview.io.tables import write_csv, write_parts

    outputs.check_outputs([output, report, explain], data, model_file, read.batches)
    check_result_outputs(output, report, explain)
    outputs.check_tables(output, may_be_annotated=True)
    outputs.check_tables(explain)
    model = options.load_model(
        model_file,
        max_error=max_error,
        coverage=coverage,
        coverage_per_class=coverage_per_class,
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        n_jobs=jobs,
    )
    if times and not isinstance(model, SurvivalEstimator):
        raise InputError(f"--times is for survival, and {model_file} is a {type(model).__name__}.")
    if explain and not isinstance(model, TrustedEstimator):
        raise InputError(
            f"--explain is for the default method or a panel, not a {type(model).__name__}."
        )
    at = [options.literal(time.strip()) for time in times.split(",")] if times else []
    given = read(data, model=model)
    passes = Passes(model, model.prepare(given), at)
    tally = _Tally()
    tables = tally.counting(passes.tables(scheduler))
    with together():
        if explain:
            write_parts(passes.explanations(), explain)
        if output is None:
            write_csv(tables, sys.stdout.buffer)
        else:
            outputs.write_results(
                tables,
                passes.embedding,
                output,
                given=given,
                data=data,
                id_pattern=read.id_pattern,
                key=key,
            )
        if report:
            from manyview.analysis.predictions import analyse_predictions
            from manyview.report.predictions import write_prediction_report

            write_prediction_report(analyse_predictions(passes), report)
    if output:
        notify(f"Wrote {counted(len(given), 'prediction')} to {output}.")
    if report:
        notify(f"Wrote the report to {report}.")
    for message in passes.drift.warnings:
        repeat_warning(message)
    if tally.reasons:
        _tell_of_decisions(tally.reasons, model.get_params()["max_error"])
    elif tally.n_unbelieved:
        result = "in doubt" if isinstance(model, PanelEstimator) else "near the training average"
        warn(
            f"No view can be relied on in {counted(tally.n_unbelieved, 'sample')}, whose answer is "
            f"therefore {result}. The columns `reliability:VIEW` show which."
        )


@dataclass
class _Tally:
    """What is counted in the parts of the table of predictions, as they go by to be written.

    Attributes:
        reasons: why samples were referred; an empty reason for those that were accepted.
        n_unbelieved: the samples that have no reliable view.
    """

    reasons: Counter[str] = field(default_factory=Counter)
    n_unbelieved: int = 0

    def counting(self, tables: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        from manyview.analysis.passes import n_unbelieved

        for table in tables:
            self.reasons.update(table.get("reason", ()))
            self.n_unbelieved += n_unbelieved(table)
            yield table


def _tell_of_decisions(reasons: Counter[str], max_error: float) -> None:
    referred = [f"{count:,} {reason}" for reason, count in reasons.most_common() if reason]
    notify(
        f"Accepted {reasons['']:,} of {reasons.total():,} at an error of at most "
        f"{100 * max_error:g}%, if they are like the training samples. "
        f"Referred: {', '.join(referred) or 'none'}."
    )
