"""Damaged and oversized files get a clear error, and never a traceback."""

import gzip
import io
import warnings
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from samples import blobs
from scipy import sparse
from scipy.io import savemat

import manyview as mv

RNA, PROTEIN, _ = blobs(12)[0].values()


def write_h5mu(path):
    mudata, anndata = pytest.importorskip("mudata"), pytest.importorskip("anndata")
    mudata.MuData({"rna": anndata.AnnData(RNA), "protein": anndata.AnnData(PROTEIN)}).write(path)


def write_v73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["X1"], file["X2"] = RNA.T, PROTEIN.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


ARRAYS = {"X1": RNA.to_numpy(), "X2": sparse.csc_array(PROTEIN)}
WRITERS = {
    "v.csv": RNA.to_csv,
    "v.csv.gz": RNA.to_csv,
    "v.xlsx": RNA.to_excel,
    "v.parquet": RNA.to_parquet,
    "v.npy": lambda path: np.save(path, RNA),
    "v.npz": lambda path: np.savez(path, a=RNA, b=PROTEIN),
    "sparse.npz": lambda path: sparse.save_npz(path, ARRAYS["X2"]),
    "v.mat": lambda path: savemat(path, ARRAYS),
    "packed.mat": lambda path: savemat(path, ARRAYS, do_compression=True),
    "v73.mat": write_v73,
    "v.h5mu": write_h5mu,
}
CHECKSUMMED = {"v.csv.gz", "v.xlsx", "v.npz", "sparse.npz"}


@pytest.fixture(scope="module", params=WRITERS)
def sound(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("sound") / request.param
    with warnings.catch_warnings(action="ignore"):
        WRITERS[request.param](path)
    return path, path.read_bytes(), mv.read_views(path).X


def reading(path, content):
    path.write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore", category=mv.ManyviewWarning):
            return mv.read_views(path).X
    except mv.InputError:
        return None


def tries(path):
    """Fewer for MATLAB's files, as each reading of one starts a process."""
    return settings(max_examples=4 if path.suffix == ".mat" else 12)


def test_a_cut_file_is_refused_or_what_is_left_is_read_rightly(sound):
    path, content, whole = sound

    @tries(path)
    @given(share=st.floats(0, 1, exclude_max=True))
    def check(share):
        found = reading(path, content[: int(share * len(content))])
        if found is not None:
            rows = len(found) - (path.name == "v.csv")  # a cut in the last number cannot be seen
            assert_array_equal(found.iloc[:rows], whole.iloc[:rows, : found.shape[1]])

    check()


def test_an_altered_file_is_refused_or_read_and_a_checksum_is_heeded(sound):
    path, content, whole = sound

    @tries(path)
    @given(place=st.integers(0, 10**6), flip=st.integers(1, 255))
    def check(place, flip):
        altered = bytearray(content)
        altered[place % len(altered)] ^= flip
        found = reading(path, altered)
        if found is not None and path.name in CHECKSUMMED:
            assert_array_equal(found.iloc[:, :4], whole.iloc[:, :4])

    check()


@pytest.mark.usefixtures("folder")
def test_a_file_on_which_scipy_crashes_gets_an_error():
    savemat("d.mat", {"X": RNA.to_numpy()})
    content = bytearray(Path("d.mat").read_bytes())
    content[176:180] = (2**15).to_bytes(4, "little")  # the numbers' type
    Path("d.mat").write_bytes(content)
    with pytest.raises(mv.InputError, match="damaged"):
        mv.read_views("d.mat")


@pytest.mark.usefixtures("folder")
class TestLimits:
    def refused(self, name, message):
        with pytest.raises(mv.InputError, match=message):
            mv.read_views(name)

    def test_gzip_that_unpacks_far_beyond_memory(self):
        Path("v.csv.gz").write_bytes(gzip.compress(b"0" * 2**24) * 2000)
        self.refused("v.csv.gz", "unpacks to 160 MB or more")

    @pytest.mark.parametrize("name", ["v.xlsx", "v.npz"])
    def test_an_archive_that_does_so(self, name):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.npy", bytes(2**27 + 1))
        self.refused(name, "unpacks to")

    def test_a_numpy_header_that_claims_a_huge_array(self):
        header = io.BytesIO()
        claim = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**6)}
        np.lib.format.write_array_header_1_0(header, claim)
        Path("v.npy").write_bytes(header.getvalue())
        self.refused("v.npy", "Cannot read")

    @pytest.mark.parametrize("name", ["v.mat", "v.h5mu"])
    def test_hdf5_that_claims_a_huge_array(self, name):
        with h5py.File(name, "w") as file:
            file.create_dataset("X", (10**6, 10**6), "f8", chunks=(100, 100))
        self.refused(name, "claims 1,000,000,000,000 values")

    def test_a_sheet_with_one_cell_in_its_far_corner(self):
        book = openpyxl.Workbook()
        book.active["XFD70000"] = 1
        book.save("v.xlsx")
        self.refused("v.xlsx", "claims")
