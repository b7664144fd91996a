"""`manyview cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from manyview.cli import options
from manyview.messages import counted, notify
from manyview.methods import CLUSTERERS


def cluster(
    data: options.Data,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    n_clusters: Annotated[
        str, typer.Option("--clusters", "-k", metavar="N", help="How many clusters to find.")
    ],
    method: Annotated[str, typer.Option(help=f"One of: {', '.join(CLUSTERERS)}.")] = "imc",
    seed: options.Seed = 0,
    settings: options.Settings = None,
) -> None:
    """Find clusters. Writes clusters.csv, and model.mv for `predict`."""
    from manyview.io.output import check_output, write_csv
    from manyview.io.read import read_views

    for name in ("clusters.csv", "model.mv"):
        check_output(output / name, options.input_paths(data))
    views = read_views(*data)
    model = options.make_estimator(
        CLUSTERERS, method, settings, n_clusters=options.literal(n_clusters), random_state=seed
    ).fit(views)
    table = model.assign(views)
    model.save(output / "model.mv")
    write_csv(table, output / "clusters.csv")
    sizes = ", ".join(f"{size:,}" for size in table.value_counts("cluster").sort_index())
    notify(f"Found {counted(model.n_clusters_, 'cluster')}, of {sizes} samples. Wrote {output}/.")
