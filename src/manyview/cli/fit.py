"""`manyview fit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyview.cli import options, outputs, reading, training
from manyview.messages import InputError, counted, listing, notify
from manyview.methods import CLASSIFIERS

if TYPE_CHECKING:
    from manyview.data.views import MultiViewData
    from manyview.engine.records import TrainingRecords
    from manyview.estimators.supervised import SupervisedEstimator


@reading.reads_data
def fit(
    read: reading.Reading,
    data: reading.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file.")
    ],
    labels: reading.Labels = None,
    label_column: reading.LabelColumn = None,
    task: reading.Task = "auto",
    survival: reading.Survival = None,
    cause: reading.Cause = None,
    groups: reading.Groups = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of: {', '.join(CLASSIFIERS)}.")
    ] = "trusted",
    max_error: options.MaxError = None,
    coverage: options.Coverage = None,
    coverage_per_class: options.CoveragePerClass = None,
    max_features: options.MaxFeatures = None,
    always: options.Always = None,
    horizon: Annotated[
        float | None,
        typer.Option(
            metavar="TIME",
            help="With --method panel, give the baseline survival at this time.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="With --method panel, the class that the printed formula is for. Of two, it is "
            "by default the rarer.",
        ),
    ] = None,
    audit: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="List the training rows, those likeliest to be mislabelled or mixed up first.",
        ),
    ] = None,
    panel: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="List the features that the default method selected. With --max-features, the "
            "list goes beside the model unless this names a file.",
        ),
    ] = None,
    training_records: options.TrainingRecords = False,
    resume: training.Resume = False,
    checkpoint_every: training.CheckpointEvery = 60,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    jobs: options.Threads = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Train a model of classes, numbers or survival, and save it."""
    from manyview.io.output import check_model_output, check_result_outputs

    if max_features and not panel and output.name and method == "trusted":
        panel = output.with_suffix(".panel.csv")
    page = output.with_suffix(".formula.html") if method == "panel" and output.name else None
    outputs.check_outputs([output, audit, panel, page], data, labels, groups, read.batches)
    check_model_output(output)
    check_result_outputs(audit, panel, page)
    outputs.check_tables(audit, panel)
    views, task = read.labelled(
        data, task, survival, cause, labels=labels, label_column=label_column, groups=groups
    )
    if views.y is None:
        raise InputError("A model needs labels. Give them with --labels FILE.")
    model = options.make_predictor(
        task,
        method,
        settings,
        random_state=seed,
        cause=reading.cause_value(cause),
        n_jobs=jobs,
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        max_error=max_error,
        coverage=coverage,
        coverage_per_class=coverage_per_class,
        max_features=options.numbers("--max-features", max_features),
        always=always or None,
    )
    if panel and page:
        raise InputError(
            "--panel lists the features that the default method's screening kept. Leave it out: "
            f"those of --method panel are in its formula, which goes to {page}."
        )
    if horizon is not None and not (page and task == "survive"):
        raise InputError("--horizon is for the formula of --method panel with --survival.")
    if positive is not None:
        if not (page and task == "classify"):
            raise InputError("--positive is for the formula of --method panel with classes.")
        _check_positive(positive, views)
    if (audit or panel) and method not in ("trusted", "panel"):
        raise InputError(f"Method {method!r} makes no audit and no panel. Use --method trusted.")

    def write(fitted: "SupervisedEstimator") -> None:
        _write_results(fitted, output, training_records, audit, panel)
        if page:
            _write_formula(fitted, views, horizon, positive, page)

    checkpoint = Path(f"{output}.checkpoint")
    training.train(model, partial(model.fit, views), write, checkpoint, resume, checkpoint_every)


def _check_positive(positive: str, data: "MultiViewData") -> None:
    from manyview.data.views import as_word

    assert data.y is not None
    classes = sorted(set(map(as_word, data.y.dropna())))
    if positive not in classes:
        raise InputError(f"--positive must be one of {listing(classes, 12)}, not {positive!r}.")


def _write_results(
    model: "SupervisedEstimator",
    output: Path,
    training_records: bool,
    audit: Path | None,
    panel: Path | None,
) -> None:
    from manyview.analysis.passes import partitions
    from manyview.estimators.classifier import MultiViewClassifier
    from manyview.estimators.trusted.base import TrustedEstimator
    from manyview.estimators.trusted.stacked import StackedEstimator
    from manyview.io.tables import write_parts, write_table

    model.save(output, training_records)
    if isinstance(model, MultiViewClassifier):
        learnt = f"{counted(len(model.classes_), 'class')} ({listing(model.classes_)})"
    else:
        learnt = model.target_type.noun
    notify(
        f"Learnt {learnt} from {counted(len(model.views_), 'view')}. Saved the model as {output}."
    )
    if not isinstance(model, TrustedEstimator):
        return
    records = model.records_
    schema = model.preparer_.schema
    checked = "label or view" if isinstance(model, StackedEstimator) else "label"
    _tell_of_audit(records, checked, audit)
    if audit:
        ranking = records.ranking
        runs = partitions(len(ranking))
        write_parts((records.audit_table(ranking[rows], schema) for rows in runs), audit)
    if panel and isinstance(model, StackedEstimator):
        write_table(model.panel_, panel)
        notify(f"Wrote the panel of {counted(len(model.panel_), 'feature')} to {panel}.")


def _write_formula(
    model: "SupervisedEstimator",
    data: "MultiViewData",
    horizon: float | None,
    positive: str | None,
    page: Path,
) -> None:
    from manyview.analysis.panel import analyse_panel
    from manyview.estimators.panel.base import PanelEstimator
    from manyview.report.panel import panel_findings, write_panel_report

    assert isinstance(model, PanelEstimator)
    if horizon is not None:
        follow_up = model.formula_predictor.head.follow_up
        if not 0 <= horizon <= follow_up:
            raise InputError(
                f"--horizon must be from 0 to {follow_up:g}, the longest follow-up. Check its unit."
            )
    notify("Trying other sizes, resamples and the full model, for the report.")
    analysis = analyse_panel(model, data, [] if horizon is None else [horizon], positive)
    write_panel_report(analysis, page)
    print(analysis.formula, "", *panel_findings(analysis), sep="\n")
    notify(f"Wrote the formula, its ratios and the scores of other sizes to {page}.")


def _tell_of_audit(audit: "TrainingRecords", checked: str, path: Path | None) -> None:
    flagged = audit.flagged
    notice = (
        f"Audit: {len(flagged):,} of {counted(len(audit.samples), 'training row')} may have "
        f"another sample's {checked}"
    )
    notice += f": {listing(flagged)}." if len(flagged) else "."
    if path:
        notice += f" The list is in {path}."
    elif len(flagged):
        notice += " --audit FILE.csv lists them."
    notify(notice)
