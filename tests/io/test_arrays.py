"""MATLAB and NumPy files."""

import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import blobs
from scipy import sparse
from scipy.io import savemat

import manyview as mv
from manyview.analysis.overview import overview

pytestmark = pytest.mark.usefixtures("folder", "in_process")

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
        {"study": {"views": {"rna": A, "protein": B}, "labels": Y}, "note": "text"},
        {
            "train": {"a": A[:9], "b": B[:9], "y": Y[:9]},
            "test": {"a": A[9:], "b": B[9:], "y": Y[9:]},
        },
        {
            "train": {"a": A[:6, :3].T, "b": A[:6, 3:].T, "c": B[:6].T, "gt": Y[:6]},
            "test": {"a": A[6:, :3].T, "b": A[6:, 3:].T, "c": B[6:].T, "gt": Y[6:]},
        },
        {"rna": A, "protein": B, "Y": Y, "options": {"weights": np.eye(12)}},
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


def test_zero_may_mark_a_gap_in_a_sparse_matrix():
    sparse.save_npz("a.npz", sparse.csr_array([[0, 1.0], [2, 0]]))
    assert_array_equal(mv.read_views("a.npz", missing=["0"]).X, [[np.nan, 1], [2, np.nan]])


def test_a_pickle_is_never_opened():
    np.save("a.npy", np.array([{"a": 1}]))
    with pytest.raises(mv.InputError, match=r"Cannot read a\.npy"):
        mv.read_views("a.npy")


def test_a_big_endian_array_is_read():
    np.save("a.npy", A.astype(">f8"))
    assert_array_equal(mv.read_views("a.npy").X, A)


def test_a_vector_under_its_own_name_is_a_view_unless_it_numbers_the_rows():
    data = read({"rna": A, "age": B[:, :1], "row": np.arange(12), "classes": Y, "k": 3, "Y": Y})
    assert data.view_names == ["rna", "age"]


@pytest.mark.filterwarnings("error")
def test_a_vector_that_looks_like_labels_is_no_view_unless_it_is_kept():
    np.savez("d.npz", rna=A, protein=B, stage=Y)
    assert mv.read_views("d.npz").view_names == ["rna", "protein"]
    assert mv.read_views("d.npz", keep="stage").view_names == ["rna", "protein", "stage"]


def test_a_struct_of_version_7_3_keeps_the_order_of_its_fields():
    fields = {"rna": A, "protein": B, "age": B[:, :1], "y": Y[:, None]}
    with h5py.File("d.mat", "w", userblock_size=512) as file:
        for name, values in fields.items():
            file[f"study/{name}"] = values.T
        names = cell(*(np.array(list(name), "S1") for name in fields))
        file["study"].attrs.create("MATLAB_fields", names, dtype=h5py.vlen_dtype("S1"))
    with Path("d.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    data = mv.read_views("d.mat")
    assert (data.view_names, data.y.tolist()) == (["rna", "protein", "age"], Y.tolist())


def test_one_sample_is_one_sample():
    assert_array_equal(read({"X": cell(A[:1], B[:1])}).X, np.hstack([A, B])[:1])


def test_one_sample_is_one_sample_in_version_7_3():
    with h5py.File("d.mat", "w", userblock_size=512) as file:
        file["X1"], file["X2"] = A[:1].T, A[1:2].T
    with Path("d.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    assert_array_equal(mv.read_views("d.mat").X, A[:2].reshape(1, -1))


@pytest.mark.parametrize("form", [np.array, lambda words: cell(*words)], ids=["padded", "cell"])
def test_labels_of_text_lose_their_padding(form):
    words = ["a", "bbb", "cc"] * 4
    assert read({"X": cell(A, B), "Y": form(words)}).y.tolist() == words


def test_a_very_wide_sparse_view_is_never_made_dense():
    wide = sparse.csc_array((np.ones(200), (np.arange(200), np.arange(200))), (200, 300_000))
    savemat("d.mat", {"X": wide, "Y": np.arange(200) % 2})
    tracemalloc.start()
    overview(mv.read_views("d.mat"), "classify")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 200 * 300_000 / 10
