"""`manyview demo`: both jobs, on data that comes with scikit-learn."""

from pathlib import Path
from typing import Annotated, Any

import typer

import manyview

MEASURES = ("mean", "error", "worst")


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ] = Path("manyview-demo"),
) -> None:
    """Classify and cluster real data, with no download."""
    from manyview.io.output import check_output

    reports = output / "classification.html", output / "clustering.html"
    for path in reports:
        check_output(path)
    write_examples(output)
    _classify_tumours(reports[0])
    _cluster_digits(reports[1])
    print("\nOpen the reports:", *reports, sep="\n  ")
    print(f"The tumours' files are in {output}/ too, to try the other commands on.")


def write_examples(folder: Path) -> None:
    """The files of the manual's examples. The new tumours lack the last view."""
    from manyview.io.output import write_csv

    table, diagnosis = _tumours()
    is_new = table.reset_index().index % 4 == 0
    write_csv(diagnosis[~is_new].reset_index(), folder / "diagnosis.csv")
    for view in MEASURES:
        frame = table.filter(like=f"{view}:").rename(columns=lambda name: name.partition(":")[2])
        write_csv(frame[~is_new].reset_index(), folder / f"{view}.csv")
        if view != MEASURES[-1]:
            write_csv(frame[is_new].reset_index(), folder / "new" / f"{view}.csv")


def _tumours() -> tuple[Any, Any]:
    """Wisconsin's diagnostic breast cancer data: one table of `view:feature`, and the labels."""
    import pandas as pd
    from sklearn.datasets import load_breast_cancer

    tumours = load_breast_cancer()
    features = [name.removeprefix("mean ") for name in tumours.feature_names[:10]]
    columns = [f"{view}:{name}" for view in MEASURES for name in features]
    samples = pd.Index([f"T{i + 1:03}" for i in range(len(tumours.data))], name="sample")
    diagnosis = pd.Series(tumours.target_names[tumours.target], samples, name="diagnosis")
    return pd.DataFrame(tumours.data, samples, columns), diagnosis


def _classify_tumours(report: Path) -> None:
    import numpy as np
    from sklearn.model_selection import train_test_split

    from manyview.report import evaluation_report

    table, diagnosis = _tumours()
    X, y = table.to_numpy(), diagnosis.to_numpy(str)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    print(f"Classifying breast tumours from three views: {', '.join(MEASURES)}.")
    model = manyview.TrustedClassifier(
        views=dict.fromkeys(MEASURES, 10), random_state=0, verbose=True
    )
    model.fit(X_train, y_train)

    rng, worst = np.random.default_rng(0), slice(20, 30)
    noise = rng.normal(0, 10 * X_train.std(axis=0), X_test.shape)
    swapped, garbled = X_test.copy(), X_test.copy()
    swapped[:, worst] = X_test[[rng.choice(np.flatnonzero(y_test != k)) for k in y_test], worst]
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
    evaluation_report(manyview.evaluate(model, table, diagnosis, folds=3, verbose=True), report)


def _cluster_digits(report: Path) -> None:
    from sklearn.datasets import load_digits

    from manyview.report import cluster_report

    pixels, digit = load_digits(return_X_y=True, as_frame=True)
    print(f"\nClustering {len(digit):,} handwritten digits from two views: top and bottom halves.")
    views = {"top": pixels.iloc[:, :32], "bottom": pixels.iloc[:, 32:]}
    model = manyview.ConsensusClusterer(random_state=0).fit(views)
    print(*cluster_report(model, views, report, labels=digit), sep="\n")
