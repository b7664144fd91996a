"""`manyview reproduce`."""

from typing import Annotated, Any

import typer

from manyview.cli import options
from manyview.messages import notify


def _list_option(text: str) -> Any:
    return typer.Option(metavar="A,B,...", help=text)


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="gtmc|imc|protocols", hidden=True)],
    output: options.Folder,
    trials: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many seeds to run: by default 10, or 2 with --quick."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        _list_option("The methods: all (the default), short names, or your MODULE:CLASS."),
    ] = None,
    datasets: Annotated[
        list[str] | None,
        _list_option("The data: all (the default), names of benchmarks, or your file or folder."),
    ] = None,
    parts: Annotated[
        list[str] | None,
        _list_option(
            "The experiments, by default all. Of gtmc: table, level, dimension. Of imc: table, "
            "level, noise, missing, weights. Of protocols: conflict, labels, incomplete, "
            "unaligned, open."
        ),
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of classes in your own data.")
    ] = None,
    tune: Annotated[
        bool,
        typer.Option(
            "--tune", help="Cross-validate GTMC-HOA's learning rate and η: 60 more fits each."
        ),
    ] = False,
    search: Annotated[
        bool,
        typer.Option(
            "--search", help="Search for each method's settings again, in place of the stored ones."
        ),
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="A trial run of a few minutes, on few rows and epochs.")
    ] = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = None,
    seed: options.Seed = 0,
) -> None:
    """Run a paper's experiments, or the field's protocols.

    gtmc is the paper on GTMC-HOA, for classification, and imc that on IMC, for clustering. Your own
    method can take part. Run the same command again to resume a run that was stopped.
    """
    from manyview.experiments import run

    reproduction = run.reproduce(
        paper,
        output,
        methods=_names(methods),
        datasets=_names(datasets),
        parts=_names(parts),
        trials=trials,
        label_column=label_column,
        tune=tune,
        search=search,
        quick=quick,
        jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
    )
    print(*reproduction.findings, sep="\n")
    notify(f"Wrote report.html, every score and the tables to {output}/.")


def _names(texts: list[str] | None) -> list[str]:
    """Split the values of a repeated option at their commas. No value means all."""
    return [name.strip() for text in texts or ["all"] for name in text.split(",")]
