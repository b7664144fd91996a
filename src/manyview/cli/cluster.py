"""`manyview cluster`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyview.cli import options, outputs, reading, training
from manyview.messages import InputError, notify
from manyview.methods import CLUSTERERS

if TYPE_CHECKING:
    from manyview.analysis.clusters.result import ClusterAnalysis
    from manyview.data.views import MultiViewData
    from manyview.engine.clusters.placed import Placed

MODEL_FILE = "model.mv"
FILES = ("clusters.csv", "markers.csv", "embedding.csv", "axes.csv", MODEL_FILE, "report.html")
METADATA_FOR_SURVIVAL = (
    "`cluster` takes the columns of --survival and --adjust from --metadata FILE. Give one table "
    "there with the time, the event and each column to adjust for. --labels is only for classes."
)


@reading.reads_data
def cluster(
    read: reading.Reading,
    data: reading.Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR|FILE",
            help="The folder for the results. An .h5ad or .h5mu file gets the clusters, and the "
            "other results go to a folder beside it.",
        ),
    ],
    n_clusters: Annotated[
        str, typer.Option("--clusters", "-k", metavar="N|auto", help="How many clusters to find.")
    ] = "auto",
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of: {', '.join(CLUSTERERS)}.")
    ] = "consensus",
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Classes to compare the clusters with.")
    ] = None,
    label_column: reading.LabelColumn = None,
    metadata: reading.Metadata = None,
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|FILE|none",
            help="Each row's subject, which counts once in the report's tests. By default it is a "
            "column such as `patient`.",
        ),
    ] = None,
    survival: Annotated[
        str | None,
        typer.Option(
            metavar="TIME,EVENT",
            help="Compare survival between the clusters, from two columns of the metadata.",
        ),
    ] = None,
    cause: reading.Cause = None,
    adjust: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN,...", help="Also compare survival adjusted for these columns."
        ),
    ] = None,
    colour_by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Colour the map by this column of the metadata. Repeatable."
        ),
    ] = None,
    key: outputs.Key = "manyview",
    training_records: options.TrainingRecords = False,
    resume: training.Resume = False,
    checkpoint_every: training.CheckpointEvery = 60,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    seed: options.Seed = 0,
    jobs: options.Threads = None,
    settings: options.Settings = None,
) -> None:
    """Find clusters and the features that mark them.

    It writes tables, a report, and a model with which `predict` assigns new samples.
    """
    from manyview.analysis.associations import check_columns
    from manyview.analysis.clusters.result import analyse_clusters
    from manyview.analysis.use_record import MAX_ANALYSED
    from manyview.io.output import check_model_output, check_result_outputs
    from manyview.report.clusters import write_cluster_report

    annotated = output if outputs.is_annotated(output) else None
    folder = output.with_name(f"{output.stem}-results") if annotated else output
    model_file = folder / MODEL_FILE
    results = [annotated, *(folder / name for name in FILES if name != MODEL_FILE)]
    outputs.check_outputs([model_file, *results], data, labels, metadata, groups, read.batches)
    check_model_output(model_file)
    check_result_outputs(*results)
    outputs.check_tables(annotated, may_be_annotated=True)
    model = options.make_estimator(
        CLUSTERERS,
        method,
        settings,
        n_clusters=options.literal(n_clusters),
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        random_state=seed,
        n_jobs=jobs,
    )
    labels = labels or (metadata if label_column else None)
    views = read(
        data,
        metadata=metadata,
        label_column=None if labels else label_column,
        groups=groups,
        check_leaks=False,
    )
    adjusted = [name.strip() for name in adjust.split(",")] if adjust else []
    of_interest = reading.cause_value(cause)
    columns = _survival_columns(survival, of_interest, adjusted, views)
    if labels:  # read apart from the views, so that they change nothing in the fit
        classes = read.column(labels, label_column, views, "labels", "--label-column")
        views = replace(views, y=classes)
    check_columns(views.metadata, colour_by or (), "colour_by")

    def write(placed: "Placed") -> None:
        analysis = analyse_clusters(
            model,
            placed.prepared,
            placed.subsample(MAX_ANALYSED),
            survival=columns,
            cause=of_interest,
            adjust=adjusted,
            colour_by=colour_by or (),
        )
        model.save(model_file, training_records)
        _write_tables(placed, analysis, folder)
        findings = write_cluster_report(analysis, folder / "report.html")
        print(*findings, sep="\n")
        if annotated:
            outputs.write_results(
                [placed.table()],
                lambda: placed.embedding,
                annotated,
                given=views,
                data=data,
                id_pattern=read.id_pattern,
                key=key,
            )
        beside = f", and {annotated}" if annotated else ""
        notify(f"Wrote {', '.join(FILES)} and figures/ to {folder}/{beside}.")

    checkpoint = Path(f"{model_file}.checkpoint")
    fit = partial(model.fit_answer, views)
    training.train(model, fit, write, checkpoint, resume, checkpoint_every)


def _write_tables(placed: "Placed", analysis: "ClusterAnalysis", output: Path) -> None:
    """Write each sample's results, and the analysis's tables of features."""
    import pandas as pd

    from manyview.analysis.passes import partitions
    from manyview.io.tables import write_parts, write_table

    def embedding_table(rows: slice) -> pd.DataFrame:
        table = pd.DataFrame(placed.embedding[rows]).rename(columns=lambda j: f"dim{j + 1}")
        return pd.DataFrame({"sample": placed.prepared.samples[rows]}).join(table)

    runs = partitions(len(placed))
    write_parts((placed.take(rows).table() for rows in runs), output / "clusters.csv")
    write_parts(map(embedding_table, runs), output / "embedding.csv")
    write_table(analysis.axes, output / "axes.csv")
    write_table(analysis.markers, output / "markers.csv")


def _survival_columns(
    text: str | None, cause: int | str | None, adjusted: list[str], views: "MultiViewData"
) -> tuple[str, str] | None:
    """Return the columns of time and event, checked before any long work."""
    from manyview.analysis.associations import check_columns
    from manyview.data.events import events_in

    if not text:
        if adjusted or cause is not None:
            flag = "--adjust" if adjusted else "--cause"
            raise InputError(f"{flag} is for a comparison of survival. Give --survival too.")
        return None
    columns = reading.survival_columns(text)
    if views.metadata is None:
        raise InputError(METADATA_FOR_SURVIVAL)
    events_in(views.metadata, *columns, cause=cause)
    check_columns(views.metadata, adjusted, "adjust")
    return columns
