"""`manyview validate`."""

from pathlib import Path
from typing import Annotated

import typer

from manyview.cli import options, outputs, reading
from manyview.cli.evaluate import FILES, Positive, write_evaluation
from manyview.messages import InputError, notify


@reading.reads_data
def validate(
    read: reading.Reading,
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", hidden=True)],
    data: reading.Data,
    output: options.Folder,
    labels: reading.Labels = None,
    label_column: reading.LabelColumn = None,
    survival: reading.Survival = None,
    cause: reading.Cause = None,
    groups: reading.Groups = None,
    metadata: reading.Metadata = None,
    calibrated: Annotated[
        Path | None,
        typer.Option(
            metavar="MODEL",
            help="Save a copy of the model, with its sets, intervals or curves calibrated on "
            "these samples.",
        ),
    ] = None,
    recalibrate: Annotated[
        bool,
        typer.Option(
            "--recalibrate",
            help="With --calibrated, also fit the copy's probabilities to these samples.",
        ),
    ] = False,
    training_records: options.TrainingRecords = False,
    positive: Positive = None,
    horizon: options.Horizon = None,
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    jobs: options.Threads = None,
) -> None:
    """Score a saved MODEL on another cohort, and write a report.

    This is external validation: the model is not fitted again.
    """
    from manyview.analysis.validate import validate_cohort
    from manyview.estimators.supervised import SupervisedEstimator
    from manyview.estimators.trusted.base import TrustedEstimator
    from manyview.estimators.trusted.survival import SurvivalEstimator
    from manyview.io.output import check_model_output, check_result_outputs, together

    if recalibrate and not calibrated:
        raise InputError("--recalibrate changes a copy of the model. Name it: --calibrated MODEL")
    results = [output / name for name in FILES]
    inputs = model_file, labels, groups, metadata, read.batches
    outputs.check_outputs([calibrated, *results], data, *inputs)
    check_result_outputs(*results)
    if calibrated:
        check_model_output(calibrated)
    model = options.load_model(
        model_file,
        max_error=max_error,
        coverage=coverage,
        coverage_per_class=coverage_per_class,
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        n_jobs=jobs,
    )
    if isinstance(model, SurvivalEstimator) and not survival:
        raise InputError(f"{model_file} predicts survival. Name the columns: --survival TIME,EVENT")
    if calibrated and not isinstance(model, TrustedEstimator):
        raise InputError(f"A {type(model).__name__} makes no promises. Leave out --calibrated.")
    if not isinstance(model, SupervisedEstimator):
        raise InputError(f"`validate` takes a model that predicts, not a {type(model).__name__}.")
    task = "auto" if survival else model.target_type.task
    sides = {"labels": labels, "label_column": label_column, "groups": groups, "metadata": metadata}
    views, _ = read.labelled(data, task, survival, cause, model=model, **sides)
    cohort = model.prepare_cohort(views)
    if not (calibrated and isinstance(model, TrustedEstimator)):
        write_evaluation(validate_cohort(model, cohort, horizon, positive), output)
        return
    scored = model.answer(cohort)
    with together():
        write_evaluation(validate_cohort(model, cohort, horizon, positive, scored), output)
        model.calibrated_on(scored, probabilities=recalibrate).save(calibrated, training_records)
    notify(f"Saved a calibrated copy as {calibrated}. The report is of the model as it was.")
