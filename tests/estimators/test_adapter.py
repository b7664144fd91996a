"""Other libraries' estimators get a table that they can read."""

import pytest
from lightgbm import LGBMClassifier
from samples import blobs
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.pipeline import make_pipeline

from manyview.estimators.adapter import ClassifierAdapter

TREES = LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
BY_NAME = make_column_transformer(("passthrough", [f"rna:r{j}" for j in range(6)]))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    "estimator",
    [TREES, VotingClassifier([("trees", TREES)]), make_pipeline(BY_NAME, TREES)],
    ids=["alone", "within another", "after columns are chosen by name"],
)
def test_lightgbm_works_though_it_allows_no_colon_in_a_name(estimator):
    views, labels = blobs()
    assert ClassifierAdapter(estimator).fit(views, labels).score(views, labels) > 0.9
