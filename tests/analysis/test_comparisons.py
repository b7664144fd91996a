"""A finding tests the metric that it names, and the tables can be joined and read back."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import as_table, blobs
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import manyview as mv
from manyview.analysis import importance
from manyview.analysis.statistics import join_pseudo_values, mean_and_error
from manyview.analysis.tasks.classes import auroc_by_row, auroc_leverage
from manyview.data.convert import from_blocks
from manyview.outcomes.classes import ClassTarget
from manyview.outcomes.concordance import concordance_by_row, concordance_leverage

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*There are too few training samples"),
    pytest.mark.usefixtures("coarse_curves"),
]


def rare_disease(n_rows, effect, seed=0):
    """Return views and a label so rare that a model seldom predicts it."""
    rng = np.random.default_rng(seed)
    clinical, marker = rng.normal(size=(2, n_rows, 2))
    risk = special.expit(0.7 * clinical[:, 0] + effect * marker[:, 0] - 2.2)
    return {"clinical": clinical, "marker": marker}, rng.random(n_rows) < risk


def test_a_view_that_improves_the_risks_and_not_the_accuracy_adds_something():
    views, labels = rare_disease(2000, effect=0.6)
    result = mv.evaluate(LogisticRegression(), views, labels, folds=3)
    added = result.added.iloc[0]
    assert result.settings["compared_by"] == "auroc"
    assert added["accuracy_with"] == pytest.approx(added["accuracy_without"], abs=0.005)
    by_fold = [
        roc_auc_score(fold["label"], fold["probability:True"])
        for _, fold in result.predictions.groupby("fold")
    ]
    assert added["auroc_with"] == pytest.approx(np.mean(by_fold), abs=1e-4)
    assert added["gain"] == pytest.approx(added["auroc_with"] - added["auroc_without"])
    said = " ".join(result.findings)
    assert f"the other views add {added['gain']:.3f}: AUROC goes from" in said
    assert "Leaving out a view costs AUROC" in said
    assert {"accuracy_without", "auroc_without", "lost"} <= set(result.views)
    assert "accuracy" in result.stress


def test_repeated_rows_of_a_group_are_no_more_evidence_of_a_gain_in_auroc():
    views, labels = rare_disease(300, effect=0.4)
    halves, groups = np.arange(300) % 2, np.arange(300).repeat(4)
    once = mv.evaluate(LogisticRegression(C=1e4), views, labels, folds=halves).added.iloc[0]
    repeated = mv.evaluate(
        LogisticRegression(C=1e4),
        {name: view[groups] for name, view in views.items()},
        labels[groups],
        groups=groups,
        folds=halves[groups],
    ).added.iloc[0]
    assert repeated["error"] == pytest.approx(once["error"], rel=0.02)
    assert repeated["p_value"] == pytest.approx(once["p_value"], abs=0.03)


def test_the_error_of_a_features_importance_counts_subjects():
    subjects = np.arange(20).repeat(5)
    target = ClassTarget.of(pd.Series(subjects % 2)).with_groups(pd.Series(subjects))
    [view] = from_blocks({"a": np.arange(100.0)[:, None]}).views
    by_subject = pd.Series(np.random.default_rng(0).normal(size=20))
    falls = {"fold": 0, "row": np.arange(100), "column": 0, "fall": by_subject.to_numpy()[subjects]}
    table = importance.summarise(view, target, pd.DataFrame(falls))
    assert table["error"].item() == pytest.approx(by_subject.sem())


@pytest.mark.parametrize("metric", ["auroc", "harrell_c"])
def test_equally_good_models_seldom_differ_with_two_cases_in_a_fold(metric):
    rng, subjects = np.random.default_rng(0), np.arange(100)
    is_case = np.arange(20) < 2
    time = np.minimum(np.arange(20.0), 2)
    leverage = auroc_leverage(is_case) if metric == "auroc" else concordance_leverage(time, is_case)

    def fold_scores():
        risk = is_case + rng.normal(size=20)
        if metric == "auroc":
            return auroc_by_row(np.column_stack([-risk, risk]), is_case.astype(int))
        return concordance_by_row(risk, time, is_case)

    z_scores = []
    for _ in range(200):
        by_fold = [fold_scores() - fold_scores() for _ in range(5)]
        gain, error = mean_and_error(join_pseudo_values(by_fold, np.tile(leverage, 5)), subjects)
        assert gain == pytest.approx(np.mean(by_fold))
        z_scores.append(gain / error)
    assert np.mean(np.abs(z_scores) > 1.96) <= 0.08


@pytest.mark.core
def test_a_model_without_probabilities_is_compared_by_accuracy():
    result = mv.evaluate(LinearSVC(), *blobs(n_classes=2, spread=0.5), folds=2)
    accuracy = result.scores["accuracy"]
    assert result.settings["compared_by"] == "accuracy"
    assert result.gains.loc["majority class", "gain"] == pytest.approx(
        accuracy["model"] - accuracy["majority class"]
    )
    assert "AUROC" not in " ".join(result.findings)


@pytest.mark.core
def test_numbers_in_json_read_back_the_same():
    views, labels = blobs(spread=0.5)
    result = mv.evaluate(make_pipeline(LogisticRegression()), views, labels, folds=2)
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert written["metrics"]["log_loss"]["value"] == result.scores.loc["model", "log_loss"]
    assert [row["error"] for row in written["views"]] == result.views["error"].tolist()


SHUFFLED = np.random.default_rng(0).permutation(90)


@pytest.mark.parametrize("model", [LogisticRegression(), mv.TrustedClassifier(learners="linear")])
@pytest.mark.parametrize(
    "index", [pd.Index(SHUFFLED), pd.Index([f"p{i}" for i in SHUFFLED], name="sample")]
)
def test_predictions_and_doubts_join_on_the_index_of_the_table(model, index):
    views, labels = blobs(widths={"rna": 6})
    table, labels = as_table(views).set_axis(index), labels.set_axis(index)
    labels.iloc[0] = "class1"
    labels.iloc[1] = None
    result = mv.evaluate(model, table, labels, folds=2)
    joined = result.predictions.join(labels.rename("given"))
    assert joined.index.tolist() == index.delete(1).tolist()
    assert (joined["label"] == joined["given"]).all()
    assert result.doubts.index.tolist() == result.doubts["sample"].tolist() == [index[0]]
    assert len(result.predictions.sort_values("sample")) == 89


def test_the_error_of_c_is_the_same_when_cases_and_controls_alternate():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=3000)
    time, event = rng.exponential(np.exp(-risk)), np.arange(3000) % 2 == 1
    shuffled = rng.permutation(3000)
    in_turn = concordance_by_row(risk, time, event)
    mixed = concordance_by_row(risk[shuffled], time[shuffled], event[shuffled])
    assert in_turn.std() == pytest.approx(mixed.std(), rel=0.05)
