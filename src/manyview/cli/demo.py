"""`manyview demo`: each job, on example data."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import manyview

if TYPE_CHECKING:
    import pandas as pd
    from sklearn.base import BaseEstimator


def demo(
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="DIR", help="The folder for the reports and example files."
        ),
    ] = Path("manyview-demo"),
) -> None:
    """Try each job on example data, with no download.

    It predicts classes, numbers and survival, and finds clusters.
    """
    from manyview.cli import examples
    from manyview.io.output import check_output

    jobs = ("classification", "regression", "survival", "clustering")
    reports = {job: output / f"{job}.html" for job in jobs}
    for path in reports.values():
        check_output(path)
    _write_examples(output, is_earlier_demo=reports["classification"].exists())
    _classify_tumours(reports["classification"])
    print("\nPredicting the progression of diabetes from two views: clinical, blood.")
    _evaluate(manyview.TrustedRegressor(), *examples.diabetes(), reports["regression"])
    print("\nPredicting the time to relapse of simulated patients from two views: clinical, rna.")
    _evaluate(manyview.TrustedSurvival(), *examples.relapses(), reports["survival"])
    _cluster_digits(reports["clustering"])
    print("\nOpen the reports:", *reports.values(), sep="\n  ")
    print(f"The examples' files are in {output}/ too, to try the other commands on.")


def _write_examples(folder: Path, is_earlier_demo: bool) -> None:
    """Write the examples' files, but over none of the user's own, such as an `orders.csv`."""
    from manyview.cli.examples import write_examples
    from manyview.io.output import together
    from manyview.messages import InputError, listing

    with together() as (_, drafts):
        write_examples(folder)
        existing = [path.name for path in drafts if path.exists()]
        if existing and not is_earlier_demo:
            raise InputError(
                f"{folder} has files with the names of the demo's: {listing(existing)}. Give "
                "another folder with --output."
            )


def _evaluate(
    model: "BaseEstimator", table: "pd.DataFrame", labels: "pd.Series | pd.DataFrame", report: Path
) -> None:
    from manyview.report import evaluation_report

    result = manyview.evaluate(model, table, labels, folds=3, verbose=True)
    evaluation_report(result, report)
    print(*result.findings, sep="\n")


def _classify_tumours(report: Path) -> None:
    import numpy as np
    from sklearn.model_selection import train_test_split

    from manyview.cli.examples import MEASURES, tumours

    table, diagnosis = tumours()
    X = table.to_numpy()
    y = diagnosis.to_numpy(str)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print(f"Classifying breast tumours from three views: {', '.join(MEASURES)}.")
    model = manyview.TrustedClassifier(
        views=dict.fromkeys(MEASURES, 10), random_state=0, verbose=True
    )
    model.fit(X_train, y_train)

    rng = np.random.default_rng(0)
    worst = slice(20, 30)  # the columns of the third view
    noise = rng.normal(0, 10 * X_train.std(axis=0), X_test.shape)
    donors = [rng.choice(np.flatnonzero(y_test != label)) for label in y_test]
    swapped = X_test.copy()
    swapped[:, worst] = X_test[donors, worst]
    garbled = X_test.copy()
    garbled[:, worst] = noise[:, worst]
    cases = {
        "as measured": X_test,
        "'worst' from another class": swapped,
        "'worst' is garbage": garbled,
        "every view is garbage": noise,
    }
    title = f"{len(y_test)} held-out tumours"
    print(f"\n{title:<28}accuracy  uncertainty  conflict  blames 'worst'  accepted")
    for name, case in cases.items():
        result = model.assess(case)
        print(
            f"{name:<28}{np.mean(result.prediction == y_test):>8.0%}"
            f"{result.uncertainty.mean():>13.2f}{result.conflict.mean():>10.2f}"
            f"{np.mean(result.suspect_view == 'worst'):>16.0%}{result.accepted.mean():>10.0%}"
        )
    print()
    _evaluate(model, table, diagnosis, report)


def _cluster_digits(report: Path) -> None:
    from sklearn.datasets import load_digits

    from manyview.report import cluster_report

    pixels, digit = load_digits(return_X_y=True, as_frame=True)
    print(f"\nClustering {len(digit):,} handwritten digits from two views: top and bottom halves.")
    views = {"top": pixels.iloc[:, :32], "bottom": pixels.iloc[:, 32:]}
    model = manyview.ConsensusClusterer(random_state=0).fit(views)
    print(*cluster_report(model, views, report, labels=digit), sep="\n")
