import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import manyview as mv
from manyview.data.validate import make_view
from manyview.encoding.gap_codes import GapCodes

Z = np.random.default_rng(0).normal(size=400)
WEIGHT = (75 + 12 * Z).round()


def gaps(training, new):
    codes = GapCodes.fit(make_view("v", np.array(training, float)[:, None]))
    return np.isnan(codes(np.array(new, float)[:, None]))[:, 0].tolist()


@pytest.mark.parametrize(
    ("training", "new", "expected"),
    [
        (WEIGHT, [-999, -9, -1, 999, 99, -500], [True, True, True, True, False, False]),
        (np.r_[WEIGHT, [-999] * 900, -888, 9999], [-999, -888, 9999], [True] * 3),
        (np.r_[np.arange(400) % 2, 99], [99, -9, -1], [True, True, False]),
        (Z.round(), [-1, -9, -99], [False, False, True]),
        (np.arange(400) % 30, [-1, -9], [False, True]),
        (np.exp(1.2 * Z).round(), [99, 9999], [False, True]),
        (np.r_[np.exp(1.2 * Z).round().clip(max=30), [99] * 5], [99], [True]),
        ([29, 49, 99, 199, 999] * 80, [999], [False]),
        (np.sign(Z), [-1], [False]),
    ],
    ids=["weight", "coded", "yes or no", "signed", "count", "skewed", "recurs", "prices", "signs"],
)
def test_a_code_is_a_gap_only_far_from_the_other_values(training, new, expected):
    assert gaps(training, new) == expected


def test_sparse_counts_lose_a_negative_code_and_keep_a_large_count():
    counts = np.random.default_rng(0).poisson(0.4, (200, 30)).astype(float)
    codes = GapCodes.fit(make_view("v", sparse.csr_array(counts)))
    counts[0, :2] = -999, 999
    view = codes.removed_from(make_view("v", sparse.csr_array(counts)))
    assert_array_equal(view.dense()[0, :2], [np.nan, 999])
    assert sparse.issparse(view.values)


@pytest.mark.parametrize("n_coded", [0, 20])
def test_a_code_gives_the_answer_of_a_gap_in_training_and_in_new_rows(n_coded, tmp_path, caplog):
    table = pd.DataFrame({"weight": WEIGHT, "ward": ["a", "b"] * 200, "age": 50 + 9 * Z[::-1]})
    table.loc[[*range(n_coded), 300, 301], "weight"] = -999
    gapped = table.replace(-999, np.nan)
    coded, plain = (
        mv.TrustedRegressor(learners="linear", random_state=0).fit({"r": x[:200]}, WEIGHT[:200])
        for x in (table, gapped)
    )
    coded.save(tmp_path / "m.mv")
    loaded, new = mv.load_model(tmp_path / "m.mv"), table.iloc[300:, ::-1]
    with caplog.at_level(logging.INFO, "manyview"):
        found = loaded.predict({"r": new})
    assert "holds -999 in 2 cells of 'weight'" in caplog.text
    assert_allclose(found, plain.predict({"r": gapped[300:]}))
    assert_allclose(loaded.predict({"r": new[:1]}), found[:1])


def test_a_view_of_nothing_but_codes_is_missing():
    codes = GapCodes.fit(make_view("v", np.column_stack([WEIGHT, Z])))
    new = make_view("v", np.array([[-999.0, -999], [-999, 0]]))
    assert codes.removed_from(new).present.tolist() == [False, True]


def test_evaluate_tells_of_codes_once(caplog):
    X = np.column_stack([np.r_[-999, WEIGHT[1:60]], Z[60:120]])
    model = mv.TrustedClassifier(learners="linear")
    with caplog.at_level(logging.INFO, "manyview"):
        mv.evaluate(model, [X], Z[:60] > 0, folds=2, diagnose=False)
    assert caplog.text.count("holds -999") == 1


@pytest.mark.realdata
def test_real_tables_hold_no_code_for_a_model_of_few_of_their_rows(real_data):
    for path in real_data.glob("tables/*/*.parquet"):
        view = make_view("v", pd.read_parquet(path).select_dtypes("number").head(20_000))
        training = view.take(np.random.default_rng(0).permutation(len(view.present))[:500])
        assert GapCodes.fit(training).describe(view) is None, path.name
