"""The data of the demo and of the manual's examples, none of which needs a download."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_diabetes

from manyview.io.tables import write_table

MEASURES = ("mean", "error", "worst")
N_PATIENTS, N_GENES, N_ORDERS = 320, 40, 200
VERDICTS = (  # on the fit and on the fabric: sour ones, and glad ones
    (["too tight", "far too long", "baggy"], ["true to size", "just right", "well cut"]),
    (["thin", "scratchy", "cheap"], ["soft", "sturdy", "lovely"]),
)

Example = tuple[pd.DataFrame, pd.Series | pd.DataFrame]  # columns `view:feature`, and the labels


def tumours() -> Example:
    """Wisconsin's diagnostic breast cancer data (Wolberg, Street and Mangasarian, 1995)."""
    found = load_breast_cancer()
    features = [name.removeprefix("mean ") for name in found.feature_names[:10]]
    columns = [f"{view}:{name}" for view in MEASURES for name in features]
    samples = _names("T", len(found.data))
    diagnosis = pd.Series(found.target_names[found.target], samples, name="diagnosis")
    return pd.DataFrame(found.data, samples, columns), diagnosis


def diabetes() -> Example:
    """The progression of diabetes over a year (Efron, Hastie, Johnstone and Tibshirani, 2004)."""
    table, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    table.columns = [f"{'clinical' if j < 4 else 'blood'}:{c}" for j, c in enumerate(table)]
    samples = _names("D", len(table))
    return table.set_axis(samples), progression.set_axis(samples).rename("progression")


def relapses() -> Example:
    """Simulated patients, whose hazard rises with age, stage and a pathway of ten genes."""
    rng, samples = np.random.default_rng(0), _names("P", N_PATIENTS)
    age, pathway = rng.normal(size=(2, N_PATIENTS))
    stage = rng.integers(3, size=N_PATIENTS)
    genes = rng.normal(size=(N_PATIENTS, N_GENES)) + pathway[:, None] * (np.arange(N_GENES) < 10)
    columns = {
        "clinical:age": (62 + 9 * age).round(),
        "clinical:stage": np.take(["I", "II", "III"], stage),
    }
    columns |= {f"rna:gene{j + 1}": gene.round(2) for j, gene in enumerate(genes.T)}
    relapse = rng.exponential(70 * np.exp(-0.4 * age - 0.6 * stage - 0.9 * pathway))
    last_visit = rng.uniform(24, 96, N_PATIENTS)
    outcome = {"time": np.ceil(np.minimum(relapse, last_visit)), "event": relapse < last_visit}
    return pd.DataFrame(columns, samples), pd.DataFrame(outcome, samples)


def reviews() -> pd.DataFrame:
    """Simulated orders in one wide table: numbers, a date, a review, and the label."""
    rng, samples = np.random.default_rng(0), _names("R", N_ORDERS)
    returned = rng.random(N_ORDERS) < 0.3
    is_sour = returned ^ (rng.random((2, N_ORDERS)) < 0.15)
    fit, feel = (
        np.where(sour, *(rng.choice(words, N_ORDERS) for words in choices))
        for sour, choices in zip(is_sour, VERDICTS, strict=True)
    )
    garments = rng.choice(["dress", "coat", "shirt", "skirt", "jumper"], N_ORDERS)
    columns = {
        "order_price": np.exp(rng.normal(3.6 + 0.3 * returned, 0.4)).round(2),
        "order_date": (np.datetime64("2025-01-01") + rng.integers(365, size=N_ORDERS)).astype(str),
        "customer_age": rng.integers(18, 75, N_ORDERS),
        "review": list(map("The {} is {}, and the fabric feels {}.".format, garments, fit, feel)),
        "returned": np.where(returned, "yes", "no"),
    }
    return pd.DataFrame(columns, samples)


def write_examples(folder: Path) -> None:
    """A file for each view and for the labels. A quarter of the samples go to `new`."""
    _write(*tumours(), folder, "diagnosis", lacking=MEASURES[-1])
    _write(*diabetes(), folder / "diabetes", "outcome")
    _write(*relapses(), folder / "relapse", "outcome")
    write_table(reviews().reset_index(), folder / "orders.csv")


def _write(
    table: pd.DataFrame,
    labels: pd.Series | pd.DataFrame,
    folder: Path,
    name: str,
    lacking: str = "",
) -> None:
    is_new = np.arange(len(table)) % 4 == 0
    write_table(labels[is_new].reset_index(), folder / "new" / f"{name}.csv")
    write_table(labels[~is_new].reset_index(), folder / f"{name}.csv")
    for view in table.columns.str.partition(":").unique(0):
        frame = table.filter(like=f"{view}:").rename(columns=lambda name: name.partition(":")[2])
        write_table(frame[~is_new].reset_index(), folder / f"{view}.csv")
        if view != lacking:
            write_table(frame[is_new].reset_index(), folder / "new" / f"{view}.csv")


def _names(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{i + 1:03}" for i in range(count)], name="sample")
