"""`manyview cluster`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import manyview
from manyview.cli import options, reading, training
from manyview.messages import InputError, notify
from manyview.methods import CLUSTERERS

if TYPE_CHECKING:
    from manyview.data.views import MultiViewData

MODEL_FILE = "model.mv"
FILES = ("clusters.csv", "markers.csv", "embedding.csv", "axes.csv", MODEL_FILE, "report.html")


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
            help="The folder for the results; or an .h5ad or .h5mu file, with it beside.",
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
            help="Each row's subject, for the tests; by default a column such as `patient`.",
        ),
    ] = None,
    survival: Annotated[
        str | None,
        typer.Option(metavar="TIME,EVENT", help="Two columns of the metadata, to compare by."),
    ] = None,
    adjust: Annotated[
        str | None,
        typer.Option(metavar="COLUMN,...", help="Also compare survival adjusted for these."),
    ] = None,
    colour_by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Colour the map by this metadata. Repeatable."),
    ] = None,
    key: reading.Key = "manyview",
    resume: training.Resume = False,
    checkpoint_every: training.CheckpointEvery = 60,
    text_encoder: options.TextEncoder = None,
    picture_encoder: options.PictureEncoder = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Find clusters, the features that mark them, and a model for `predict`."""
    from manyview.analysis.associations import check_columns
    from manyview.analysis.partitions import prediction_tables
    from manyview.data.subjects import with_independent_rows
    from manyview.io.output import check_model_output, check_result_outputs

    annotated = output if reading.is_annotated(output) else None
    folder = output.with_name(f"{output.stem}-results") if annotated else output
    model_file = folder / MODEL_FILE
    results = [annotated, *(folder / name for name in FILES if name != MODEL_FILE)]
    reading.check_outputs([model_file, *results], data, labels, metadata, groups, read.batches)
    check_model_output(model_file)
    check_result_outputs(*results)
    reading.check_tables(annotated, may_be_annotated=True)
    model = options.make_estimator(
        CLUSTERERS,
        method,
        settings,
        n_clusters=options.literal(n_clusters),
        text_encoder=text_encoder,
        picture_encoder=picture_encoder,
        random_state=seed,
    )
    labels = labels or (metadata if label_column else None)
    are_independent = groups is not None and groups.lower() == "none"
    views = read(
        data,
        metadata=metadata,
        label_column=None if labels else label_column,
        groups=None if are_independent else groups,
        check_leaks=False,
    )
    if are_independent:
        views = with_independent_rows(views)
    if labels:  # read apart from the views, so that they change nothing in the fit
        views = replace(
            views, y=read.column(labels, label_column, views, "labels", "--label-column")
        )
    adjusted = [name.strip() for name in adjust.split(",")] if adjust else []
    columns = _survival_columns(survival, adjusted, views)
    check_columns(views.metadata, colour_by or (), "--colour-by")

    def write() -> None:
        conformed = model._conform(views)
        _write_tables(model, conformed, folder)
        compared: dict[str, Any] = {
            "survival": columns,
            "adjust": adjusted,
            "colour_by": colour_by or (),
        }
        print(
            *manyview.report.cluster_report(model, views, folder / "report.html", **compared),
            sep="\n",
        )
        if annotated:
            tables = prediction_tables(model, conformed)
            read.write_results(model, tables, views, conformed, data, annotated, key)
        notify(
            f"Wrote {', '.join(FILES)} and figures/ to "
            f"{folder}/{f', and {annotated}' if annotated else ''}."
        )

    training.train(model, views, write, Path(f"{model_file}.checkpoint"), resume, checkpoint_every)


def _write_tables(model: Any, views: "MultiViewData", output: Path) -> None:
    from manyview.analysis.partitions import embedding_tables, prediction_tables
    from manyview.io.tables import write_parts, write_table
    from manyview.report.page import MAX_SAMPLES

    model.save(output / MODEL_FILE)
    write_parts(prediction_tables(model, views), output / "clusters.csv")
    write_parts(embedding_tables(model, views), output / "embedding.csv")
    write_table(model.axes(some := views.subsample(MAX_SAMPLES)), output / "axes.csv")
    write_table(model.markers(some), output / "markers.csv")


def _survival_columns(
    text: str | None, adjusted: list[str], views: "MultiViewData"
) -> tuple[str, str] | None:
    """Checked now, before any long work."""
    from manyview.analysis.associations import check_columns
    from manyview.data.events import events_in

    if not text:
        if adjusted:
            raise InputError("--adjust is for a comparison of survival. Give --survival too.")
        return None
    columns = reading.survival_columns(text)
    events_in(views.metadata, *columns)
    check_columns(views.metadata, adjusted, "--adjust")
    return columns
