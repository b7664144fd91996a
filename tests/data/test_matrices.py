import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from manyview.data import matrices
from manyview.data.matrices import as_dense, is_on_disk, map_rows, stack_rows, take_rows
from manyview.encoding.summary import Summary

FORMS = st.sampled_from([np.asarray, sparse.csr_array])


@pytest.fixture(autouse=True, scope="module")
def _small_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matrices, "LARGE_CELLS", 60)
        patch.setattr(matrices, "CHUNK_CELLS", 20)
        yield


def cells(seed, n_rows):
    rng = np.random.default_rng(seed)
    values = rng.normal(1e3, 1, (n_rows, 5)) * (rng.random((n_rows, 5)) < 0.7)
    values[rng.random(values.shape) < [0, 0.1, 0.5, 0.95, 1]] = np.nan
    return values


@given(st.integers(0, 99), st.integers(1, 60), FORMS)
def test_a_matrix_is_the_same_on_disk_and_so_is_what_is_made_from_it(seed, n_rows, form):
    values = cells(seed, n_rows)
    stacked = stack_rows(form(values[start : start + 7]) for start in range(0, n_rows, 7))
    assert is_on_disk(stacked) == (form(values).size > 60)
    order = np.random.default_rng(seed).permutation(n_rows)
    turned, doubled = take_rows(stacked, order), map_rows(stacked, lambda x, _: 2 * x)
    assert is_on_disk(turned) == is_on_disk(doubled) == is_on_disk(stacked)
    assert_array_equal(as_dense(turned), values[order])
    assert_array_equal(as_dense(doubled), 2 * values)


@given(st.integers(0, 99), st.integers(1, 60), FORMS)
def test_statistics_by_runs_of_rows_are_those_of_all_the_rows(seed, n_rows, form):
    masked = np.ma.masked_invalid(values := cells(seed, n_rows))
    found = Summary.of(form(values))
    for own, name in zip(vars(found).values(), ("mean", "std", "min", "max"), strict=True):
        assert_allclose(own, getattr(masked, name)(axis=0).filled(0), atol=1e-7)
