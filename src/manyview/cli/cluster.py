"""`manyview cluster`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from manyview.cli import options, reading
from manyview.messages import counted, notify
from manyview.methods import CLUSTERERS

FILES = ("clusters.csv", "markers.csv", "embedding.csv", "model.mv")


@reading.reads_data
def cluster(
    read: reading.Reading,
    data: reading.Data,
    output: options.Folder,
    n_clusters: Annotated[
        str, typer.Option("--clusters", "-k", metavar="N|auto", help="How many clusters to find.")
    ] = "auto",
    method: Annotated[str, typer.Option(help=f"One of: {', '.join(CLUSTERERS)}.")] = "consensus",
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Find clusters, the features that mark them, and a model for `predict`."""
    reading.check_outputs([output / name for name in FILES], data)
    views = read(data)
    model = options.make_estimator(
        CLUSTERERS, method, settings, n_clusters=options.literal(n_clusters), random_state=seed
    ).fit(views)
    write_results(model, views, output)
    _describe(model)
    notify(f"Wrote {', '.join(FILES)} to {output}/.")


def write_results(model: Any, views: Any, output: Path) -> None:
    import pandas as pd

    from manyview.io.output import write_csv

    clusters, markers = model.assign(views), model.markers(views)
    embedding = pd.DataFrame(model.transform(views)).rename(columns=lambda j: f"dim{j + 1}")
    model.save(output / "model.mv")
    write_csv(clusters, output / "clusters.csv")
    write_csv(markers, output / "markers.csv")
    write_csv(clusters[["sample"]].join(embedding), output / "embedding.csv")


def _describe(model: Any) -> None:
    sizes = [f"{(model.labels_ == k).sum():,}" for k in range(model.n_clusters_)]
    notify(f"Found {counted(model.n_clusters_, 'cluster')}, of {', '.join(sizes)} samples.")
    if hasattr(model, "stability_") and model.n_clusters_ > 1:
        notify(f"Their stability, from 0 to 1: {', '.join(f'{s:.2f}' for s in model.stability_)}.")
        weights = (f"{view} {weight:.2f}" for view, weight in model.view_weights_.items())
        notify(f"The views' weights: {', '.join(weights)}.")
