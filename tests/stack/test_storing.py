"""Pickle, joblib, skops and MLflow keep a model's answers, and no names unless they are given."""

import pickle
import zipfile
from pathlib import Path

import joblib
import mlflow.pyfunc
import mlflow.sklearn
import pandas as pd
import pytest
import skops.io
from pandas.testing import assert_frame_equal
from samples import shop
from sklearn.exceptions import NotFittedError

import manyview as mv

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning"),
]

TABLE, LABELS = shop()
NEW, NEW_LABELS = shop(40, seed=1)


def own_type(model):
    return [f"{type(model).__module__}.{type(model).__name__}"]


def by_pickle(model):
    Path("stored").write_bytes(pickle.dumps(model))
    return pickle.loads(Path("stored").read_bytes())


def by_joblib(model):
    joblib.dump(model, "stored")
    return joblib.load("stored", mmap_mode="r")


def by_skops(model):
    skops.io.dump(model, "stored")
    return skops.io.load("stored", trusted=own_type(model))


def by_mlflow(model):
    options = {"skops_trusted_types": own_type(model), "pip_requirements": []}
    mlflow.sklearn.save_model(model, "stored", **options)
    return mlflow.sklearn.load_model("stored")


each_library = pytest.mark.parametrize("reloaded", [by_pickle, by_joblib, by_skops, by_mlflow])


def stored_names(loaded, names):
    """Those in the stored bytes or in the loaded model, in UTF-8 or as NumPy writes text."""
    content = pickle.dumps(loaded)
    for path in filter(Path.is_file, Path().rglob("*")):
        content += path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
    return [x for x in names if x.encode() in content or x.encode("utf-32-le") in content]


def answers(model, X=NEW):
    return model.answer(model.prepare(X)).table()


@pytest.mark.parametrize("reloaded", [by_pickle, by_joblib, by_skops])  # MLflow calls skops
def test_without_records_the_answers_stay_and_the_names_go(model, reloaded):
    answers(model, TABLE)  # so that anything which a prediction caches is there
    loaded = reloaded(model.without_records())
    assert not stored_names(loaded, TABLE.index)
    assert loaded.get_params() == model.get_params()
    assert_frame_equal(answers(loaded), answers(model), check_exact=True)


@each_library
def test_the_records_are_stored_unless_they_are_dropped(fitted, reloaded):
    model = fitted("classifier")
    loaded = reloaded(model)
    assert_frame_equal(loaded.audit_, model.audit_)
    assert stored_names(loaded, TABLE.index) == list(TABLE.index)


def test_the_names_of_subjects_and_of_a_later_cohort_go_too():
    subjects = [f"household-{i // 2}-x" for i in range(90)]
    model = mv.TrustedClassifier(learners="linear").fit(TABLE, LABELS, subjects)
    loaded = by_pickle(model.calibrate(NEW, NEW_LABELS, subjects[:40]).without_records())
    assert not stored_names(loaded, [*TABLE.index, *NEW.index, *subjects])


def test_mlflow_stores_no_names_and_serves_the_model_as_a_function(fitted):
    model = fitted("classifier")
    loaded = by_mlflow(model.without_records())
    assert not stored_names(loaded, TABLE.index)
    assert_frame_equal(answers(loaded), answers(model), check_exact=True)
    assert list(mlflow.pyfunc.load_model("stored").predict(NEW)) == list(model.predict(NEW))


@each_library
def test_an_unfitted_model_and_scikit_learns_settings_are_stored(reloaded):
    loaded = reloaded(mv.ConsensusClusterer(2, n_jobs=1).set_output(transform="pandas"))
    assert loaded.n_jobs == 1
    with pytest.raises(NotFittedError):
        loaded.without_records()
    assert isinstance(loaded.fit_transform(TABLE.iloc[:, :2]), pd.DataFrame)


def test_skops_stores_an_index_of_columns_and_weights_for_true_and_false():
    columns, weights = TABLE.columns[:2], {True: 3, False: 1}
    model = mv.PanelClassifier(views={"numbers": columns}, always=columns, class_weight=weights)
    loaded = by_skops(model.fit(TABLE[columns], LABELS == "good"))
    assert list(loaded.views["numbers"]) == list(loaded.always) == ["order:age", "order:price"]
    assert loaded.class_weight == weights


class Extended(mv.PanelClassifier):
    def fit(self, X, y):
        super().fit(X, y)
        self.n_rows_ = len(X)
        return self


def test_a_subclass_is_pickled_with_what_it_has_added():
    assert by_pickle(Extended().fit(TABLE, LABELS)).n_rows_ == 90


def test_a_pickle_from_another_release_warns(fitted, monkeypatch):
    content = pickle.dumps(fitted("classifier"))
    monkeypatch.setattr("manyview.estimators.storing.__version__", "99.0")
    with pytest.warns(mv.ManyviewWarning, match=f"pickled by manyview {mv.__version__}"):
        pickle.loads(content)
