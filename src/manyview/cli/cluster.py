"""`manyview cluster`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyview.cli import options, reading, training
from manyview.messages import notify
from manyview.methods import CLUSTERERS

if TYPE_CHECKING:
    from manyview.data.views import MultiViewData

FILES = ("clusters.csv", "markers.csv", "embedding.csv", "model.mv", "report.html")


@reading.reads_data
def cluster(
    read: reading.Reading,
    data: reading.Data,
    output: options.Folder,
    n_clusters: Annotated[
        str, typer.Option("--clusters", "-k", metavar="N|auto", help="How many clusters to find.")
    ] = "auto",
    method: Annotated[str, typer.Option(help=f"One of: {', '.join(CLUSTERERS)}.")] = "consensus",
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Classes to compare the clusters with.")
    ] = None,
    label_column: reading.LabelColumn = None,
    metadata: reading.Metadata = None,
    survival: Annotated[
        str | None,
        typer.Option(metavar="TIME,EVENT", help="Two columns of the metadata, to compare by."),
    ] = None,
    resume: training.Resume = False,
    checkpoint_every: training.CheckpointEvery = 60,
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Find clusters, the features that mark them, and a model for `predict`."""
    reading.check_outputs([output / name for name in FILES], data, labels, metadata)
    model = options.make_estimator(
        CLUSTERERS, method, settings, n_clusters=options.literal(n_clusters), random_state=seed
    )
    labels = labels or (metadata if label_column else None)
    views = read(data, metadata=metadata, label_column=None if labels else label_column)
    if labels:  # read apart from the views, so that they change nothing in the fit
        views = replace(
            views, y=read.column(labels, label_column, views, "labels", "--label-column")
        )
    columns = _survival_columns(survival, views) if survival else None
    write = partial(_write_results, model, views, output, columns)
    training.train(model, views, write, output / "model.mv.checkpoint", resume, checkpoint_every)


def _write_results(model: Any, views: Any, output: Path, survival: tuple[str, str] | None) -> None:
    import pandas as pd

    from manyview.io.output import write_csv
    from manyview.report import cluster_report

    clusters, markers = model.assign(views), model.markers(views)
    embedding = pd.DataFrame(model.transform(views)).rename(columns=lambda j: f"dim{j + 1}")
    model.save(output / "model.mv")
    write_csv(clusters, output / "clusters.csv")
    write_csv(markers, output / "markers.csv")
    write_csv(clusters[["sample"]].join(embedding), output / "embedding.csv")
    print(*cluster_report(model, views, output / "report.html", survival=survival), sep="\n")
    notify(f"Wrote {', '.join(FILES)} to {output}/.")


def _survival_columns(text: str, views: "MultiViewData") -> tuple[str, str]:
    """Checked now, before any long work."""
    from manyview.evaluation.survival import events_in

    columns = reading.survival_columns(text)
    events_in(views.metadata, *columns)
    return columns
