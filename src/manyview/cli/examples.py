"""The data of the demo and of the manual's examples, none of which needs a download."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.datasets import load_breast_cancer, load_diabetes

from manyview.data.matrices import Array
from manyview.io.output import whole_file, write_text
from manyview.io.tables import write_table

MEASURES = ("mean", "error", "worst")
N_PATIENTS = 320
N_GENES = 40
N_ORDERS = 200
FIT_WORDS = ["too tight", "far too long", "baggy"], ["true to size", "just right", "well cut"]
FABRIC_WORDS = ["thin", "scratchy", "cheap"], ["soft", "sturdy", "lovely"]
N_CELLS = 150  # of each donor
N_OTHER_GENES = 200  # beside the markers
MARKERS = {
    "T cell": ["CD3D", "CD3E", "IL7R", "TRAC", "LTB"],
    "monocyte": ["LYZ", "CD14", "S100A8", "FCN1", "CST3"],
    "B cell": ["MS4A1", "CD79A", "CD79B", "IGHM", "CD74"],
    "NK cell": ["GNLY", "NKG7", "KLRD1", "PRF1", "GZMB"],
}

Example = tuple[pd.DataFrame, pd.Series | pd.DataFrame]  # columns `view:feature`, and the labels


def tumours() -> Example:
    """Load Wisconsin's diagnostic breast cancer data (Wolberg, Street and Mangasarian, 1995)."""
    cancer = load_breast_cancer()
    features = [name.removeprefix("mean ") for name in cancer.feature_names[:10]]
    columns = [f"{view}:{name}" for view in MEASURES for name in features]
    samples = _names("T", len(cancer.data))
    diagnosis = pd.Series(cancer.target_names[cancer.target], samples, name="diagnosis")
    return pd.DataFrame(cancer.data, samples, columns), diagnosis


def diabetes() -> Example:
    """Load the progression of diabetes over a year (Efron et al., 2004)."""
    table, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    clinical = [f"clinical:{name}" for name in table.columns[:4]]
    blood = [f"blood:{name}" for name in table.columns[4:]]
    table.columns = clinical + blood
    samples = _names("D", len(table))
    return table.set_axis(samples), progression.set_axis(samples).rename("progression")


def relapses() -> Example:
    """Simulate patients, whose hazard rises with age, stage and a pathway of ten genes."""
    rng = np.random.default_rng(0)
    samples = _names("P", N_PATIENTS)
    age, pathway = rng.normal(size=(2, N_PATIENTS))
    stage = rng.integers(3, size=N_PATIENTS)
    genes = rng.normal(size=(N_PATIENTS, N_GENES))
    genes[:, :10] += pathway[:, None]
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
    """Simulate orders in one wide table: numbers, a date, a review, and the label."""
    rng = np.random.default_rng(0)
    samples = _names("R", N_ORDERS)
    returned = rng.random(N_ORDERS) < 0.3
    misleads = rng.random((2, N_ORDERS)) < 0.15
    dislikes_fit, dislikes_fabric = returned ^ misleads

    def verdicts(dislikes: Array, complaints: list[str], praise: list[str]) -> Array:
        return np.where(dislikes, rng.choice(complaints, N_ORDERS), rng.choice(praise, N_ORDERS))

    fit = verdicts(dislikes_fit, *FIT_WORDS)
    feel = verdicts(dislikes_fabric, *FABRIC_WORDS)
    garments = rng.choice(["dress", "coat", "shirt", "skirt", "jumper"], N_ORDERS)
    days = np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]").astype(str)
    columns = {
        "order_price": np.exp(rng.normal(3.6 + 0.3 * returned, 0.4)).round(2),
        "order_date": days[rng.integers(len(days), size=N_ORDERS)],
        "customer_age": rng.integers(18, 75, N_ORDERS),
        "review": list(map("The {} is {}, and the fabric feels {}.".format, garments, fit, feel)),
        "returned": np.where(returned, "yes", "no"),
    }
    return pd.DataFrame(columns, samples)


def blood_cells(donor: int) -> pd.DataFrame:
    """Simulate a donor's counts. Donors differ in their mix of types, and in every gene's level."""
    markers = [gene for genes in MARKERS.values() for gene in genes]
    genes = markers + [f"GENE{j + 1}" for j in range(N_OTHER_GENES)]
    shared = np.random.default_rng(0)
    gene_levels = shared.normal(-1.5, 1.5, len(genes))
    levels = gene_levels + shared.normal(0, 0.3, (len(MARKERS), len(genes)))
    levels[:, : len(markers)] = 3.5 * np.eye(len(MARKERS)).repeat(5, axis=1) - 2
    rng = np.random.default_rng(donor)
    types = rng.choice(len(MARKERS), N_CELLS, p=rng.dirichlet([16, 10, 7, 7]))
    depths = rng.lognormal(0.5, 0.4, (N_CELLS, 1))
    counts = rng.poisson(depths * np.exp(levels[types] + rng.normal(0, 0.4, len(genes))))
    barcodes = ["".join(bases) + "-1" for bases in rng.choice(list("ACGT"), (N_CELLS, 16))]
    return pd.DataFrame(counts, barcodes, genes)


def write_examples(folder: Path) -> None:
    """Write a file for each view and for the labels. A quarter of the samples go to `new`."""
    _write(*tumours(), folder, "diagnosis", lacking=MEASURES[-1])
    _write(*diabetes(), folder / "diabetes", "outcome")
    _write(*relapses(), folder / "relapse", "outcome")
    write_table(reviews().reset_index(), folder / "orders.csv")
    for donor, place in enumerate(("donor1", "donor2", "new/donor3"), 1):
        _write_10x(blood_cells(donor), folder / "cells" / place)


def _write_10x(counts: pd.DataFrame, folder: Path) -> None:
    write_text("".join(f"{barcode}\n" for barcode in counts.index), folder / "barcodes.tsv")
    features = "".join(f"{gene}\t{gene}\tGene Expression\n" for gene in counts)
    write_text(features, folder / "features.tsv")
    with whole_file(folder / "matrix.mtx") as draft, draft.open("wb") as file:
        io.mmwrite(file, sparse.coo_array(counts.T.to_numpy()))


def _write(
    table: pd.DataFrame,
    labels: pd.Series | pd.DataFrame,
    folder: Path,
    name: str,
    lacking: str = "",
) -> None:
    """Write one example, with its labels in the file `name`. New samples lack a `lacking` view."""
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
