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
    from manyview.io.output import check_output, write_csv

    for name in ("predictions.csv", "clusters.csv"):
        check_output(output / name)
    write_csv(_classify_tumours(), output / "predictions.csv")
    write_csv(_cluster_digits(), output / "clusters.csv")
    print(f"\nThe tables are in {output}/.")


def _classify_tumours() -> Any:
    import numpy as np
    from sklearn.datasets import load_breast_cancer
    from sklearn.model_selection import train_test_split

    tumours = load_breast_cancer()
    X, y = tumours.data, tumours.target_names[tumours.target]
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
    return model.assess(X_test).to_frame()


def _cluster_digits() -> Any:
    from sklearn.datasets import load_digits
    from sklearn.metrics import normalized_mutual_info_score

    pixels, digit = load_digits(return_X_y=True)
    print(f"\nClustering {len(digit):,} handwritten digits from two views: top and bottom halves.")
    model = manyview.ConsensusClusterer(views={"top": 32, "bottom": 32}, random_state=0)
    agreement = normalized_mutual_info_score(digit, model.fit_predict(pixels))
    print(f"{model.n_clusters_} clusters, which agree with the true digits at NMI {agreement:.2f}.")
    return model.assign(pixels)
