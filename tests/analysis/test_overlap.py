"""`validate` knows training rows by their values, and does not score them."""

import logging

import numpy as np
import pandas as pd
import pytest
from samples import blobs

import manyview as mv

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*too few"),
    pytest.mark.usefixtures("coarse_curves"),
]


def cohort(kind, n_rows, seed):
    """Return a table of patients P1, P2, ... sorted by their label, and the labels."""
    rng = np.random.default_rng(seed)
    labels = np.sort(rng.integers(2, size=n_rows))
    values = rng.normal(size=(n_rows, 4 if kind == "narrow" else 12)) + labels[:, None]
    if kind == "yes or no":
        values = (values[:, :4] > 0.5) * 1.0
    if kind == "graded":  # training rows are distinct, and yet some new ones equal one of them
        values = (2.2 * values[:, :8]).round()
    half = values.shape[1] // 2
    columns = [f"{'ab'[j >= half]}:{j}" for j in range(values.shape[1])]
    names = [f"P{i + 1}" for i in range(n_rows)]
    return pd.DataFrame(values, names, columns), pd.Series(labels, names)


@pytest.fixture(scope="module")
def models():
    model = mv.TrustedClassifier(learners="linear", random_state=0)
    kinds = ("wide", "narrow", "graded", "yes or no")
    return {kind: type(model)(**model.get_params()).fit(*cohort(kind, 100, 0)) for kind in kinds}


@pytest.mark.parametrize("kind", ["wide", "narrow", "graded", "yes or no"])
def test_cohorts_that_only_number_their_patients_alike_do_not_overlap(models, kind):
    for seed in (1, 2, 3):
        settings = mv.validate(models[kind], *cohort(kind, 100, seed)).settings
        assert (settings["n_in_training"], settings["n_samples"]) == (0, 100)


@pytest.mark.parametrize(("kind", "is_renamed"), [("wide", True), ("narrow", False)])
@pytest.mark.core
def test_training_rows_are_left_out_of_the_scores(models, kind, is_renamed, caplog):
    table, labels = cohort(kind, 60, 1)
    table.iloc[:3] = cohort(kind, 100, 0)[0].iloc[:3]
    if is_renamed:
        table, labels = table.add_prefix("new", axis=0), labels.add_prefix("new")
    with caplog.at_level(logging.INFO, "manyview"):
        result = mv.validate(models[kind], table, labels)
    pd.testing.assert_frame_equal(
        result.scores, mv.validate(models[kind], table[3:], labels[3:]).scores
    )
    assert result.predictions.index.tolist() == table.index[3:].tolist()
    assert "Left out of the validation: 3 samples" in caplog.text
    assert "The scores leave out 3 samples that the model had learnt from." in result.findings


def test_a_sample_that_shares_one_view_with_a_training_sample_is_scored(models):
    table, labels = cohort("wide", 60, 1)
    table.iloc[0, :6] = cohort("wide", 100, 0)[0].iloc[70, :6]
    assert mv.validate(models["wide"], table, labels).settings["n_in_training"] == 0


def test_other_rows_of_a_training_rows_group_are_left_out(models):
    table, labels = cohort("wide", 60, 1)
    table.iloc[0] = cohort("wide", 100, 0)[0].iloc[0]
    result = mv.validate(models["wide"], table, labels, groups=np.arange(60) // 2)
    assert result.predictions.index.tolist() == table.index[2:].tolist()


def test_training_rows_are_known_after_rounding(models):
    table, labels = cohort("wide", 60, 1)
    table.iloc[:20] = cohort("wide", 100, 0)[0].iloc[:20].round(1)
    scored = mv.validate(models["wide"], table, labels).predictions.index
    assert not scored.isin(table.index[:20]).any()
    assert len(scored) >= 38


@pytest.mark.parametrize("kind", ["wide", "narrow", "graded", "yes or no"])
def test_scores_of_the_training_data_are_called_so(models, kind):
    with pytest.warns(mv.ManyviewWarning, match="training scores"):
        result = mv.validate(models[kind], *cohort(kind, 100, 0))
    assert result.settings["scores_training_rows"]
    assert "This is no validation" in result.findings[0]
    assert "of training samples" in result.findings[1]


def test_the_command_calibrates_on_no_training_row(run):
    def write(table):
        for view in "ab":
            table.filter(regex=f"^{view}").to_csv(f"{view}.csv")
        labels.to_csv("labels.csv")

    table, labels = cohort("wide", 100, 0)
    table = table.rename_axis("sample").rename(columns=lambda name: name.replace(":", ""))
    labels = labels.rename_axis("sample").rename("label")
    write(table)
    data = ["a.csv", "b.csv", "--labels", "labels.csv"]
    run("fit", *data, "--set", "learners=linear", "--training-records", "-o", "m.mv")
    command = ["validate", "m.mv", *data, "--calibrated", "local.mv", "-o", "out"]
    assert "cannot calibrate" in run(*command, status=2).err
    table.iloc[20:] = cohort("wide", 100, 1)[0].iloc[20:]
    write(table)
    run(*command)
    assert len(mv.load_model("local.mv").engine_.calibration.y) == 80


def test_calibrating_in_python_leaves_out_the_training_rows():
    views, labels = blobs(150)
    training = {name: view[:90] for name, view in views.items()}
    model = mv.TrustedClassifier(learners="linear").fit(training, labels[:90])
    assert list(model.calibrate(views, labels).engine_.calibration.samples) == list(
        labels.index[90:]
    )
    with pytest.raises(mv.InputError, match="fitted on all of these samples"):
        model.calibrate(training, labels[:90])


@pytest.mark.parametrize("n_hashes", [2048, 100], ids=["all hashed", "some hashed"])
def test_training_rows_are_known_among_honest_duplicates(n_hashes, monkeypatch):
    monkeypatch.setattr("manyview.encoding.row_hashes.MAX_HASHES", n_hashes)
    table, labels = cohort("wide", 600, 0)
    rows = np.random.default_rng(0).permutation(np.r_[:600, :600:12])
    table, labels = table.to_numpy()[rows], labels.to_numpy()[rows]
    model = mv.TrustedClassifier(learners="linear", views=[6, 6]).fit(table[:325], labels[:325])
    with pytest.raises(mv.InputError, match="fitted on all of these samples"):
        model.calibrate(table[324:100:-1], labels[324:100:-1])
    assert 280 <= len(model.calibrate(table[:100:-1], labels[:100:-1]).engine_.calibration.y) <= 325
    assert len(model.calibrate(table[325:], labels[325:]).engine_.calibration.y) == 325


def test_a_cohort_with_none_of_the_models_classes_is_not_validated():
    model = mv.TrustedClassifier(learners="linear").fit(*blobs(60))
    views, labels = blobs(30, seed=1)
    with pytest.raises(mv.InputError, match="Name the classes as in training"):
        mv.validate(model, views, labels + "x")
