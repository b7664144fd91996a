"""A model file has no name and no row of a training sample, and still notices those samples."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import blobs, outcomes, reviews
from scipy.spatial.distance import cdist

import manyview as mv
from manyview.data.convert import from_blocks
from manyview.encoding import row_hashes
from manyview.encoding.profile import fingerprints
from manyview.encoding.row_hashes import RowHashes
from manyview.engine.descriptors import DescriptorGroups
from manyview.persistence.model_file import read_model

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*too few"),
    pytest.mark.usefixtures("few_resamples"),
]

VIEWS, LABELS = blobs(400)
NAMES = pd.Index([f"patient-{7919 * (i + 100)}" for i in range(400)])
VIEWS = {name: view.set_axis(NAMES) for name, view in VIEWS.items()}
LABELS = LABELS.set_axis(NAMES)


def samples(start, stop):
    return {name: view[start:stop] for name, view in VIEWS.items()}, LABELS[start:stop]


def classifier():
    return mv.TrustedClassifier(learners="linear", random_state=0)


@pytest.fixture(scope="module")
def model():
    return classifier().fit(*samples(0, 200))


@pytest.fixture
def reopened(tmp_path):
    def reopen(model, **options):
        model.save(tmp_path / "m.mv", **options)
        return mv.load_model(tmp_path / "m.mv")

    return reopen


def words_in(model, words):
    content = pickle.dumps(model).lower()
    return [word for word in words if word.lower().encode() in content]


@pytest.mark.parametrize(
    ("estimator", "task"),
    [
        (mv.TrustedRegressor(learners="linear"), "regress"),
        (mv.TrustedSurvival(learners="linear"), "survive"),
        (mv.GTMCClassifier(epochs=1), "classify"),
        (mv.ConsensusClusterer(n_clusters=3), "classify"),
    ],
    ids=["regressor", "survival", "neural", "clusterer"],
)
def test_a_file_has_no_names(estimator, task, reopened):
    views, labels = samples(0, 60)
    assert not words_in(reopened(estimator.fit(views, outcomes(labels)[task])), NAMES)


def test_names_and_the_audit_are_kept_only_on_request(model, reopened):
    calibrated = model.calibrate(*samples(200, 300))
    assert words_in(reopened(calibrated, training_records=True), NAMES) == list(NAMES[:300])
    shared = reopened(calibrated)
    assert not words_in(shared, NAMES)
    with pytest.raises(AttributeError, match="training_records=True"):
        _ = shared.audit_
    assert len(calibrated.audit_) == 200


def test_a_file_has_no_row_and_gives_the_same_advice(model, reopened, tmp_path):
    shared = reopened(model)
    arrays = read_model(tmp_path / "m.mv").arrays.values()
    data = model.prepare(samples(0, 200)[0]).data
    described = model.engine_.predictor.ensemble.describe(data)
    for view, familiarity, descriptors in zip(
        data.views, model.familiarity, described, strict=True
    ):
        rows = np.vstack([view.values, familiarity.chain(view), descriptors])
        stored = [x for x in arrays if x.ndim == 2 and x.shape[1] == view.width]
        assert cdist(rows, np.vstack(stored)).min() > 1e-3
    assert all(profile.fingerprints is None for profile in shared.preparer_.profiles)
    new = {"rna": VIEWS["rna"][300:]}
    pd.testing.assert_frame_equal(shared.next_view(new), model.next_view(new))


def test_a_view_that_few_of_a_group_have_is_not_averaged():
    descriptors = list(np.random.default_rng(0).normal(size=(2, 50, 3)))
    present = np.column_stack([np.ones(50, bool), np.arange(50) < 4])
    described = DescriptorGroups.fit(descriptors, present, np.arange(50))
    assert np.bincount(described.groups).min() == 5
    assert not described.means[1].any()


def test_words_of_one_or_two_rows_or_of_one_subject_are_not_kept(reopened):
    table, labels = reviews(120)
    table = table[["age", "review"]].assign(
        ward=["Quixote", "Xanadu", "Xanadu", *["north", "south", "east"] * 39],
        mrn=pd.Categorical([f"mrn{i // 4}z" for i in range(120)]),
        job=["Zookeeper", *[f"clerk {i % 45}" for i in range(119)]],
    )
    table.iloc[:2, 1] += " said Wojciechowski"
    model = reopened(classifier().fit({"shop": table}, labels, groups=np.arange(120) // 4))
    words = ["Quixote", "Xanadu", "mrn7z", "Zookeeper", "Wojciechowski", "north", "flattering"]
    assert words_in(model, words) == ["north", "flattering"]


@pytest.mark.parametrize("kind", ["category", "string", "text"])
def test_a_column_of_names_is_not_kept_whatever_it_is_read_as(kind, reopened):
    names = ["Abernathy", "Wojcik", "Quigley", "Zhukov", "Oyelaran", "Fitzhugh"]
    table = VIEWS["rna"][:60].assign(who=names + [None] * 54)
    data = mv.read_views(table, kinds={"who": kind})
    assert not words_in(reopened(classifier().fit(data, LABELS[:60])), names)


def test_a_shared_model_leaves_out_its_training_rows_and_few_others(model, reopened):
    shared = reopened(model)
    scored = mv.validate(shared, *samples(150, 400)).predictions.index
    assert not scored.isin(NAMES[:200]).any()
    assert len(scored) >= 180
    assert mv.validate(shared, *samples(200, 400)).settings["n_in_training"] == 0
    with pytest.raises(mv.InputError, match="fitted on all of these samples"):
        shared.calibrate(*samples(0, 100))


def test_a_shared_copy_knows_the_rows_that_calibrated_it(model, reopened):
    shared = reopened(reopened(model).calibrate(*samples(200, 300)))
    assert not mv.validate(shared, *samples(200, 400)).predictions.index.isin(NAMES[:300]).any()


def test_training_records_tell_the_very_rows(model, reopened):
    whole = reopened(model, training_records=True)
    assert list(mv.validate(whole, *samples(197, 260)).predictions.index) == list(NAMES[200:260])


def test_a_shared_model_stops_if_it_has_hashed_only_some_rows(reopened, monkeypatch):
    monkeypatch.setattr(row_hashes, "MAX_HASHES", 80)
    shared = reopened(classifier().fit(*samples(0, 200)))
    with pytest.raises(mv.InputError, match=r"on [45]\d% of them.*training_records=True"):
        shared.calibrate(*samples(0, 400))
    assert len(shared.calibrate(*samples(200, 400)).engine_.calibration.y) == 200


@pytest.mark.parametrize("change", [lambda view: view.round(1), lambda view: view * np.nan])
def test_a_shared_model_stops_if_a_hashed_view_is_altered_or_absent(model, reopened, change):
    views, labels = samples(100, 300)
    with pytest.raises(mv.InputError, match="too little to tell which"):
        mv.validate(reopened(model), views | {"rna": change(views["rna"])}, labels)


@pytest.mark.parametrize("n_values", [2, 5, 8])
def test_honest_duplicates_are_no_overlap(n_values, reopened):
    values = np.random.default_rng(0).integers(n_values, size=(1300, 4)).astype(float)
    labels = values[:, 0] > 0
    shared = reopened(classifier().fit([values[:300]], labels[:300]))
    assert len(shared.calibrate([values[300:]], labels[300:]).engine_.calibration.y) == 1000


def test_hashes_are_few_and_a_stranger_matches_a_twentieth_as_often():
    rng = np.random.default_rng(0)
    known, strangers = (from_blocks(list(rng.normal(size=(3, 20_000, 4)))) for _ in range(2))
    hashes = RowHashes.fit(known)
    assert hashes.sizes.sum() <= 2048
    rates = [hashes.matches(data)[0].any(axis=1).mean() for data in (known, strangers)]
    assert 15 < rates[0] / rates[1] < 28
    again = RowHashes.fit(replace(known, samples=known.samples + 1))
    assert pickle.dumps(again) == pickle.dumps(hashes)


def test_fingerprints_are_those_that_saved_models_hold():
    """They rest on a seeded stream of NumPy's, which NumPy does not promise to keep."""
    [view] = from_blocks([np.eye(3)]).views
    assert fingerprints(view) == pytest.approx([0.12573022, -0.13210486, 0.64042265])
