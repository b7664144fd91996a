"""Each sentence of a report's methods is true of the run that it describes."""

import numpy as np
import pytest
from samples import as_table, blobs, outcomes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

import manyview as mv
from manyview.analysis.cox import RidgeCox
from manyview.analysis.use_record import UseRecord
from manyview.report import methods

pytestmark = [
    pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning"),
    pytest.mark.usefixtures("coarse_curves"),
]

VIEWS, LABELS = blobs(60, {"rna": 4, "protein": 3}, n_classes=2, spread=0.7)
TABLE, ROWS = as_table(VIEWS), np.arange(60)
SITES = np.repeat(["north", "south", "tiny"], [28, 26, 6])
EVENTS = outcomes(LABELS)["survive"]

CASES = {
    "plain": (
        {},
        [
            "It was cross-validated on 60 samples in 2 folds, stratified by class and drawn at "
            "random with the seed 0.",
            "fitted on the training rows.",
            "a sample of class 'class1' gets a higher probability",
            "compared in AUROC",
            "The model's seed was 0.",
        ],
        ["group", "Batches", "duplicates", "against the rest", "larger fold"],
    ),
    "repeats": ({"repeats": 3, "random_state": 7}, ["at random 3 times with the seed 7."], []),
    "no seed": ({"random_state": None}, ["no fixed seed", "No seed was recorded"], ["None"]),
    "a pipeline": ({"model": make_pipeline(LogisticRegression())}, ["seed was 0."], ["No seed"]),
    "groups": ({"groups": ROWS // 3}, ["No group had rows among both", "in 20 groups"], []),
    "fewer groups than folds": ({"groups": ROWS // 20, "folds": 5}, ["in 3 folds"], []),
    "duplicates": ({"X": TABLE.iloc[[2, *ROWS[1:]]].set_axis(TABLE.index)}, ["joined 1 row"], []),
    "given": (
        {"folds": ROWS // 20},
        ["in 3 folds, as given by the user."],
        ["stratified", "drawn"],
    ),
    "splitter": ({"folds": KFold(2)}, ["as split by KFold."], ["stratified", "drawn"]),
    "held out": (
        {"folds": np.where(ROWS < 40, "train", "test")},
        ["tested once, on a held-out set of 20 of 60 samples"],
        ["cross-validated"],
    ),
    "some never tested": (
        {"folds": np.repeat(["train", "a", "b"], 20)},
        ["40 of the samples were held out"],
        [],
    ),
    "split groups": (
        {"folds": ROWS // 30, "groups": ROWS // 4},
        ["4 rows had to be left out of some training set"],
        [],
    ),
    "pooled": (
        {"X": VIEWS["rna"][:12], "y": LABELS[:12], "folds": LeaveOneOut()},
        ["in 12 folds", "came from 5 larger folds"],
        [],
    ),
    "known batches": (
        {"batches": ROWS // 30},
        ["ComBat", "'0', '1' as learnt in training."],
        ["own samples", "Not corrected"],
    ),
    "batches left out": (
        {"batches": SITES, "folds": "batches"},
        [
            "leaving out one batch at a time",
            "but for the alignment of new batches",
            "'north', 'south', where new, from the batch's own samples.",
            "Not corrected, where new and too small: 'tiny'.",
        ],
        ["as learnt in training"],
    ),
    "three classes": ({"y": ROWS % 3}, ["against the rest", "compared in accuracy"], []),
    "numbers": ({"model": Ridge(), "y": ROWS * 1.5}, ["by thirds", "compared in R²"], []),
    "survival": ({"model": RidgeCox(), "y": EVENTS}, ["by event and censoring"], ["model's seed"]),
    "no censoring": ({"model": RidgeCox(), "y": EVENTS.assign(event=True)}, ["early and late"], []),
}


@pytest.mark.parametrize(("options", "said", "unsaid"), CASES.values(), ids=CASES)
def test_the_design_of_an_evaluation(options, said, unsaid):
    plain = {"model": LogisticRegression(), "X": TABLE, "y": LABELS, "folds": 2, "diagnose": False}
    text = methods.of_evaluation(mv.evaluate(**plain | options)).text
    assert [words for words in said if words not in text] == []
    assert [words for words in unsaid if words in text] == []


@pytest.fixture(scope="module")
def model():
    model = mv.TrustedClassifier(
        learners="linear", coverage_per_class=True, text_encoder="idle", random_state=3
    )
    return model.fit(TABLE, LABELS, batches=np.repeat(["north", "west"], 30))


SECOND = TABLE.add_prefix("new", axis=0) + np.random.default_rng(0).normal(size=TABLE.shape)


def test_the_design_of_a_second_cohort(model):
    result = mv.validate(model, SECOND, LABELS.to_numpy(), groups=ROWS // 2, batches=SITES)
    text = methods.of_evaluation(result).text
    for words in (
        "at a coverage of 0.9 within each class",
        "applied to 60 samples, with no new fit.",
        "'north' as learnt in training; 'south', where new, from the batch's own samples.",
        "too small: 'tiny'.",
        "in 30 groups",
        "The model's seed was 3.",
    ):
        assert words in text
    for words in ("fold", "embedded", "copy"):
        assert words not in text


def test_a_calibrated_copy_and_a_cohort_without_batches(model):
    copy = model.calibrate(SECOND[:25], LABELS[:25].to_numpy())
    text = methods.of_evaluation(mv.validate(copy, SECOND, LABELS.to_numpy())).text
    assert "calibrated anew on 25 samples" in text
    assert "applied to 35 samples" in text
    assert "learnt from them: 25 samples" in text
    assert "had none and were uncorrected" in text
    assert "ComBat" not in text


@pytest.mark.core
def test_a_fitted_model_is_described_with_the_batches_that_it_met(model):
    data = model.prepare(SECOND, batches=["north"] * 60)
    text = methods.of_fitted_model(UseRecord.of(model, data, 60), []).text
    assert "'north' as learnt in training." in text
    assert "embedded" not in text
