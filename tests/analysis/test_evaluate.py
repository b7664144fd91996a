"""`evaluate` must not flatter, and must say what it finds."""

import json

import joblib
import numpy as np
import pandas as pd
import pytest
from samples import as_table, blobs
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import manyview as mv
from manyview.analysis.parallel import run_tasks

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*There are too few training samples"),
    pytest.mark.usefixtures("coarse_curves"),
]

VIEWS, LABELS = blobs(spread=0.8)
CHANCE = "no better than chance"


def scores_of(model, X=VIEWS, y=LABELS, **options):
    return mv.evaluate(model, X, y, **{"folds": 3, "diagnose": False} | options)


def said(result):
    return " ".join(result.findings)


def test_shuffled_labels_score_at_chance_and_it_says_so():
    shuffled = np.random.default_rng(0).permutation(LABELS)
    result = scores_of(mv.TrustedClassifier(), y=shuffled)
    assert result.scores.loc["model", "accuracy"] < 0.48
    assert CHANCE in said(result)
    assert CHANCE not in said(scores_of(LogisticRegression()))


def test_screening_5000_features_of_noise_finds_nothing():
    rng = np.random.default_rng(0)
    noise = {"wide": rng.normal(size=(60, 5000)), "narrow": rng.normal(size=(60, 5))}
    result = scores_of(
        mv.TrustedClassifier(learners="linear", max_features=20), noise, np.arange(60) % 2
    )
    assert result.scores.loc["model", "accuracy"] < 0.65
    assert CHANCE in said(result)


def test_noise_has_an_auroc_near_a_half_when_sites_differ_in_their_share_of_cases():
    rng, sites, areas = np.random.default_rng(0), np.arange(40) % 4, []
    for _ in range(6):
        X, y = {"a": rng.normal(size=(40, 3))}, rng.random(40) < 0.2 + 0.2 * sites
        areas.append(
            scores_of(LogisticRegression(), X, y, folds=sites).scores.loc["model", "auroc"]
        )
    assert np.mean(areas) == pytest.approx(0.5, abs=0.1)


def test_a_model_that_knows_nothing_has_an_auroc_of_a_half_when_one_is_left_out():
    """Across folds it would have 0, as its risk is lower whenever a case is held out."""
    X, y = {"a": np.random.default_rng(0).normal(size=(18, 3))}, np.arange(18) % 3 == 0
    result = scores_of(DummyClassifier(), X, y, folds=LeaveOneOut())
    assert result.scores.loc["model", "auroc"] == pytest.approx(0.5)


@pytest.mark.core
def test_duplicate_rows_stay_in_one_fold():
    X = {"a": np.random.default_rng(0).normal(size=(50, 5)).repeat(2, axis=0)}
    result = scores_of(KNeighborsClassifier(1), X, np.arange(100) // 2 % 2)
    assert result.predictions.groupby(np.arange(100) // 2)["fold"].nunique().max() == 1
    assert CHANCE in said(result)


def test_a_column_of_subjects_in_the_metadata_is_used():
    about = pd.DataFrame({"subject": np.arange(90) // 3}, LABELS.index)
    result = scores_of(LogisticRegression(), metadata=about)
    assert result.predictions.groupby(about["subject"])["fold"].nunique().max() == 1
    assert "By the column 'subject', the rows come from 30 subjects" in said(result)


@pytest.mark.core
def test_groups_remove_the_inflation_of_repeated_subjects():
    rng = np.random.default_rng(0)
    subject = np.arange(200) // 4
    X = {"a": rng.normal(size=(50, 20))[subject] + 0.1 * rng.normal(size=(200, 20))}
    model = KNeighborsClassifier(1)
    assert scores_of(model, X, subject % 2, groups=False).scores.loc["model", "accuracy"] > 0.95
    honest = scores_of(model, X, subject % 2, groups=subject)
    assert CHANCE in said(honest)
    assert honest.predictions.groupby(subject)["fold"].nunique().max() == 1
    assert honest.errors.loc["model", "accuracy"] > 0.05  # of 50 subjects, not of 200 rows


def test_a_sparse_view_is_evaluated_when_transformers_give_frames():
    views, labels = blobs()
    thin = {name: sparse.csr_array(view.to_numpy()) for name, view in views.items()}
    with config_context(transform_output="pandas"):
        result = scores_of(LogisticRegression(), thin, labels.to_numpy())
    assert result.scores.loc["logistic regression", "accuracy"] > 0.9


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("kind", [GridSearchCV, HalvingGridSearchCV])
def test_groups_reach_the_fit_of_a_search(kind, routing):
    search = kind(LogisticRegression(), {"C": [1, 2]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), search)
        result = scores_of(
            model, {"all": as_table(VIEWS).to_numpy()}, LABELS.to_numpy(), groups=np.arange(90) // 2
        )
    assert result.scores.loc["model", "accuracy"] > 0.8


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_planted_features_and_their_view_come_out_on_top(form):
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    wide = rng.poisson(0.3, (120, 1000)).astype(float)
    wide[:, [17, 800]] += rng.poisson(4, (120, 2)) * np.column_stack([y, 1 - y])
    X = {"wide": form(wide), "noise": rng.normal(size=(120, 4))}
    result = mv.evaluate(
        mv.TrustedClassifier(learners="linear", max_features={"wide": 30}), X, y, folds=2
    )
    top = result.features[:2].set_index("feature")["higher_in"]
    assert top.to_dict() == {"18": 1, "801": 0}
    lost = result.views.set_index("view")["lost"]
    assert lost["wide"] > 0.3 > 0.05 > lost["noise"]
    assert "Leaving out a view costs AUROC: 'wide'" in said(result)


def test_features_that_act_only_together_are_found_too():
    X = np.random.default_rng(0).normal(size=(600, 12))
    model = ExtraTreesClassifier(30, max_features=None)
    result = mv.evaluate(model, {"a": X}, X[:, 3] * X[:, 8] > 0, folds=2)
    assert set(result.features["feature"][:2]) == {"4", "9"}
    assert "It is better than a simple logistic regression" in said(result)


@pytest.mark.core
def test_it_says_when_the_simple_model_is_as_good_and_stress_does_harm():
    result = mv.evaluate(LogisticRegression(), VIEWS, LABELS, folds=3)
    assert "is as good" in said(result)
    stress = result.stress[result.stress["model"] == "model"].set_index("test")["accuracy"]
    assert stress["as measured"] == pytest.approx(result.scores.loc["model", "accuracy"])
    assert (stress.drop("as measured") < stress["as measured"]).all()
    assert result.scores.loc["majority class", "auroc"] == pytest.approx(0.5, abs=1e-12)


def test_thirty_samples_with_a_class_of_one_and_a_view_that_one_has():
    views, labels = blobs(30, {"rna": 3, "protein": 2})
    views["rare"] = views["rna"][:1]
    result = mv.evaluate(
        mv.TrustedClassifier(learners="linear"),
        views,
        labels.mask(labels.index == "s3", "odd"),
        folds=2,
    )
    table = result.predictions.set_index("sample")
    assert table.index.tolist() == labels.index.tolist()
    assert table.loc["s3", "probability:odd"] == 0
    assert table.filter(like="probability:").sum(axis=1).to_numpy() == pytest.approx(1)
    assert np.isfinite(result.scores.to_numpy()).all()


@pytest.mark.parametrize("model", [LinearSVC(), HistGradientBoostingClassifier(max_iter=10)])
def test_any_scikit_learn_classifier_takes_text_gaps_and_missing_views(model):
    views = {"rna": VIEWS["rna"][10:], "record": LABELS.to_frame("stage").mask(np.eye(90, 1) > 0)}
    result = mv.evaluate(model, views, LABELS, folds=2)
    assert result.scores.loc["model", "accuracy"] > 0.6
    assert np.isnan(result.scores.loc["model", "log_loss"]) == isinstance(model, LinearSVC)
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_order_of_the_rows_changes_nothing():
    table = as_table(VIEWS)
    first, second = (scores_of(LogisticRegression(), X) for X in (table, table[::-1]))
    pd.testing.assert_frame_equal(first.scores, second.scores)


THIRDS = np.arange(90) // 30


@pytest.mark.parametrize(
    "folds",
    [
        KFold(3),
        THIRDS,
        pd.Series(THIRDS, LABELS.index)[::-1],
        dict(zip(LABELS.index, THIRDS, strict=True)),
        list(KFold(3).split(LABELS)),
        PredefinedSplit(THIRDS),
    ],
    ids=["splitter", "names", "names by sample", "dict", "pairs", "predefined"],
)
@pytest.mark.core
def test_given_folds_are_used_as_given(folds):
    labels = LABELS.mask(LABELS.index == "s89")
    result = scores_of(LogisticRegression(), y=labels, folds=folds)
    assert result.predictions["fold"].tolist() == (THIRDS[:-1] + 1).tolist()


def test_rows_named_train_are_never_held_out():
    result = scores_of(LogisticRegression(), folds=np.where(THIRDS < 2, "train", "test"))
    assert result.predictions["sample"].tolist() == LABELS.index[60:].tolist()


@pytest.mark.core
def test_repeats_deal_new_stratified_folds():
    table = scores_of(LogisticRegression(), folds=3, repeats=2).predictions
    assert set(table.groupby(["repeat", "fold", "label"]).size()) == {10}
    assert table["fold"][:90].tolist() != table["fold"][90:].tolist()


@pytest.mark.parametrize("are_copies", [False, True], ids=["groups", "duplicates"])
def test_given_folds_do_not_train_on_a_subject_that_they_test(are_copies, caplog):
    rng, subject = np.random.default_rng(0), np.arange(200) // 2
    X = rng.normal(size=(100, 10))[subject]
    if not are_copies:
        X += 0.01 * rng.normal(size=X.shape)
    with caplog.at_level("INFO", "manyview"):
        result = scores_of(
            KNeighborsClassifier(1),
            {"a": X},
            rng.integers(2, size=100)[subject],
            groups=None if are_copies else subject,
            folds=np.arange(200) % 5,
        )
    assert result.scores.loc["model", "accuracy"] < 0.65
    assert "Left out of training" in caplog.text


def test_folds_that_split_every_group_are_refused():
    with pytest.raises(mv.InputError, match="keep each group together"):
        scores_of(LogisticRegression(), folds=np.arange(90) % 2, groups=np.arange(90) // 2)


def test_a_batch_that_goes_with_the_errors_shows():
    views, labels = blobs(150)
    bad = np.arange(150) < 30
    views = {name: view.mul(np.where(bad, 0.01, 1), axis=0) for name, view in views.items()}
    about = pd.DataFrame({"batch": np.where(bad, "b", "a"), "age": np.arange(150) * 7 % 31})
    result = scores_of(LogisticRegression(), views, labels, metadata=about)
    assert result.metadata.set_index("column")["related"].to_dict() == {"batch": True, "age": False}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "at least two"),
        ({"folds": "five"}, "`folds` must be"),
        ({"folds": "batches"}, "as `batches`"),
        ({"folds": KFold(2), "repeats": 2}, "cannot be repeated"),
        ({"groups": np.zeros(90)}, "at least two"),
        ({"y": np.arange(90) == 0}, "fewer than two classes"),
        ({"y": None}, "needs labels"),
        ({"jobs": 0}, "`jobs` must be"),
        ({"model": mv.ConsensusClusterer()}, "takes a classifier"),
    ],
)
@pytest.mark.core
def test_a_mistake_is_named(options, message):
    with pytest.raises(mv.InputError, match=message):
        scores_of(**{"model": LogisticRegression()} | options)


def test_workers_have_the_callers_configuration_of_scikit_learn():
    # The configuration is a thread's own, so other threads stand for other processes.
    with config_context(transform_output="pandas"), joblib.parallel_config("threading"):
        configs = dict(run_tasks([get_config] * 2, jobs=2, scheduler=None, verbose=False))
    assert [config["transform_output"] for config in configs.values()] == ["pandas"] * 2
