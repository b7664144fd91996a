"""MATLAB, NumPy and MuData files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import blobs
from scipy import sparse
from scipy.io import savemat

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")

VIEWS, LABELS = blobs(12)
A, B = VIEWS["rna"].to_numpy(), VIEWS["protein"].to_numpy()
Y = np.arange(12) % 3 + 1
HAS = np.column_stack([Y != 1, Y != 2])


def cell(*items):
    array = np.empty(len(items), dtype=object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def read(variables):
    savemat("d.mat", variables)
    return mv.read_views("d.mat")


@pytest.mark.parametrize(
    "variables",
    [
        *({key: cell(A, B), "Y": Y} for key in ("X", "data", "view")),
        *({"X": cell(A, B), key: Y[:, None]} for key in ("y", "gt", "truth", "label", "labels")),
        {"X": cell(A.T, B.T), "truelabel": cell(Y, Y), "index": cell(Y[:3], Y), "note": "text"},
        {"X": cell(sparse.csc_array(A.T), B), "Y": np.eye(3)[Y - 1]},
        {"X10": B, "X2": A, "Y": Y},
        {"rna": A, "protein": B.T, "gt": Y, "train_idx": np.eye(12), "sizes": np.array([6, 4])},
        {
            "x1_train": A[:9],
            "x1_test": A[9:],
            "x2_train": B[:9],
            "x2_test": B[9:],
            "gt_train": Y[:9],
            "gt_test": Y[9:],
        },
    ],
    ids=lambda variables: " ".join(variables),
)
def test_each_layout_gives_the_same_views_and_labels(variables):
    data = read(variables)
    assert_array_equal(data.X, np.hstack([A, B]))
    assert data.y.tolist() == Y.tolist()


@pytest.mark.parametrize(
    "variables",
    [
        {"X": cell(np.where(HAS[:, :1], A, np.nan), np.where(HAS[:, 1:], B, np.nan))},
        {"V1": A * HAS[:, :1], "V2": B * HAS[:, 1:], "mask": HAS},
        {"a": A * HAS[:, :1], "b": B * HAS[:, 1:], "M": HAS.T},
        {"X": cell(A * HAS[:, :1], B * HAS[:, 1:]), "missing": ~HAS},
    ],
)
def test_a_missing_view_is_nan_or_zeros_with_a_mask(variables):
    assert_array_equal(read(variables).present, HAS)


def test_a_view_of_one_column_is_kept():
    assert_array_equal(read({"X": cell(A.T, B[:, :1])}).X, np.hstack([A, B[:, :1]]))


def test_several_labels_for_a_sample_are_read_but_not_classified():
    data = read({"X": cell(A, B), "Y": np.eye(3)[Y - 1] + np.eye(12, 3, 1)})
    with pytest.raises(mv.InputError, match="several labels for 2 of the samples"):
        mv.GTMCClassifier().fit(data)


def test_numpy_files_hold_one_view_or_many_and_sparse_stays_sparse():
    np.savez("all.npz", rna=A, protein=B, y=Y)
    np.save("a.npy", A)
    np.save("y.npy", LABELS.to_numpy(str))
    sparse.save_npz("b.npz", sparse.csr_array(B))
    together, apart = mv.read_views("all.npz"), mv.read_views("a.npy", "b.npz", labels="y.npy")
    assert (together.view_names, apart.view_names) == (["rna", "protein"], ["a", "b"])
    assert_array_equal(together.X, apart.X)
    assert (together.y.tolist(), apart.y.tolist()) == (Y.tolist(), LABELS.tolist())
    assert sparse.issparse(apart.views[1].values)


def test_a_pickle_is_never_opened():
    np.save("a.npy", np.array([{"a": 1}]))
    with pytest.raises(mv.InputError, match=r"Cannot read a\.npy"):
        mv.read_views("a.npy")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_h5mu_file_gives_sparse_views_and_labels_from_obs():
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    rna = anndata.AnnData(sparse.csr_matrix(A), obs=LABELS.to_frame("type"))
    protein = anndata.AnnData(VIEWS["protein"][:2:-1])
    mudata.MuData({"rna": rna, "protein": protein}).write("d.h5mu")
    data = mv.read_views("d.h5mu", label_column="type")
    assert sparse.issparse(data.views[0].values)
    assert data.y.to_dict() == LABELS.to_dict()
    expected = pd.concat([VIEWS["rna"], VIEWS["protein"][3:]], axis=1)
    assert_array_equal(data.X.loc[LABELS.index], expected)
