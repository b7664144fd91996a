import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from manyview.encoding.microaggregation import group_means, group_rows


@given(st.integers(1, 60), st.integers(2, 6), st.integers(0, 2**31))
def test_no_group_is_smaller_than_was_asked(n_rows, size, seed):
    rows = np.random.default_rng(seed).integers(3, size=(n_rows, 2)).astype(float)
    sizes = np.bincount(group_rows(rows, size))
    assert sizes.min() >= min(size, n_rows)
    assert sizes.max() < 2 * size


def test_near_rows_are_averaged_together():
    centres = np.array([[0.0, 0], [10, 0], [0, 10], [30, 30]])
    rows = np.tile(centres, (3, 1)) + np.repeat([-0.1, 0, 0.1], 4)[:, None]
    groups = group_rows(rows, 3)
    assert_allclose(group_means(rows, groups)[groups[:4]], centres, atol=1e-9)
