import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from manyview.data.validate import make_view
from manyview.encoding.chain import apply_steps
from manyview.encoding.counts import assay_of
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.pca import principal_axes
from manyview.encoding.recipes import balanced, normalising_steps, scaled
from manyview.encoding.restore import Restorer


def rng():
    return np.random.default_rng(0)


def familiarity(training, new):
    return Familiarity.fit(make_view("a", training), rng())(make_view("a", new))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kind", "peer"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
def test_scaling_is_fitted_on_the_training_values_alone(form, kind, peer):
    training, new = rng().poisson(1, (2, 30, 4)).astype(float)
    training[0], training[1, 2] = np.nan, np.nan
    scaler = scaled(make_view("a", form(training)), kind)
    assert_allclose(scaler(make_view("a", new)), peer().fit(training).transform(new))
    restorer = Restorer.of_scaled(make_view("a", form(training)), scaler)
    assert_allclose(
        scaler(make_view("a", new)) * restorer.weights + restorer.offset, new, atol=1e-12
    )


def test_a_gap_takes_the_mean_and_a_constant_feature_is_ignored():
    scaler = scaled(make_view("a", [[0, 0.1], [4, 0.1], [8, 0.1]]), "minmax")
    assert_allclose(scaler(make_view("a", [[np.nan, 99.0]])), [[0.5, 0]])


def test_principal_axes_match_exact_pca():
    values = rng().normal(size=(200, 60)) * 0.8 ** np.arange(60) + 5
    _, axes, variance = principal_axes(values, 3, rng())
    exact = PCA(3).fit(values)
    assert_allclose(np.abs(exact.components_ @ axes), np.eye(3), atol=1e-6)
    assert_allclose(variance, exact.explained_variance_ * 199 / 200)


@pytest.mark.parametrize("mean", [0.1, 5])
def test_balancing_gives_sparse_and_dense_rows_the_same_length(mean):
    values = rng().poisson(mean, (50, 200)).astype(float)
    dense, thin = (
        balanced(make_view("a", x), rng(), unit="cell")(make_view("a", x))
        for x in (values, sparse.csr_array(values))
    )
    assert_allclose(dense @ dense.T, thin @ thin.T, atol=1e-5)
    assert_allclose(np.square(dense).mean(axis=1), 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_feature_that_is_never_near_zero_leaves_sparse_rows_sparse(sign):
    values = rng().poisson(0.1, (50, 200)).astype(float)
    values[:, 0] = sign * rng().uniform(8, 9, 50)
    view = make_view("a", sparse.csr_array(values))
    assert apply_steps(normalising_steps(view), view.values).size <= view.values.size


@pytest.mark.parametrize("draw", ["normal", "lognormal"])
@pytest.mark.parametrize("width", [3, 500])
def test_new_rows_of_the_same_kind_are_familiar_and_other_units_are_not(draw, width):
    training, new = getattr(rng(), draw)(size=(2, 200, width))
    assert np.mean(familiarity(training, new) > 0.5) > 0.97
    assert np.mean(familiarity(training, 1000 * new) < 0.01) > 0.97


def test_copy_numbers_of_named_regions_are_no_peaks():
    regions = [f"chr1:{j + 1}000-{j + 2}000" for j in range(60)]
    copies = pd.DataFrame(rng().integers(1, 4, (90, 60)), columns=regions)
    assert assay_of(make_view("copies", copies)) is None
    assert assay_of(make_view("open", copies // 3)) == "peaks"


def test_a_new_pattern_of_a_few_binary_columns_is_familiar():
    training = np.repeat([[0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 1]], 20, axis=0)
    assert_allclose(
        familiarity(training, [[0, 1, 0], [0, 0, 50], [np.nan] * 3]), [1, 0, 0], atol=1e-9
    )
