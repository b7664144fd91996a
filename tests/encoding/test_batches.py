"""A batch's shift is taken out, and its mix of samples is kept."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import manyview as mv
from manyview.data.convert import read_input
from manyview.encoding.batches.comparison import Comparison
from manyview.encoding.batches.evidence import MeanEvidence, ShapeEvidence
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.preparer import prepare_training

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RUNS = np.repeat(["run 1", "run 2"], 250)
TWO_CLASSES = np.outer([0, 0.9], np.ones(10))


def draw(n, shares, seed, centres=TWO_CLASSES):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(centres), n, p=shares)
    return centres[y] + rng.normal(size=(n, centres.shape[1])), y


def shift(seed, width=10):
    return np.random.default_rng(100 + seed).normal(size=width)


def views(x):
    half = x.shape[1] // 2
    return {"a": x[:, :half], "b": x[:, half:]}


def values(data):
    return np.hstack([view.dense() for view in data.views])


def prepare(model, x, name="new"):
    return model.prepare(views(x), batches=[name] * len(x))


def readings(prepared):
    others = (replace(prepared, data=data, other_readings=()) for data in prepared.other_readings)
    return [prepared, *others]


def trained(X, strata=None, batches=None):
    """Prepared training rows, without the cost of a model."""
    given = read_input(X, None)
    if batches is not None:
        given = replace(given, data=replace(given.data, batches=pd.Series(batches)))
    no_encoders = PretrainedModels(None, None, "cpu")
    return prepare_training(given, np.arange(len(given.data)), no_encoders, strata)[0]


def aligned(training, X):
    data, given = training.schema.match(X, "model")
    data = replace(data, batches=pd.Series(["new"] * len(data)))
    return training.preparer.encode(data, given, PretrainedModels(None, None, "cpu"))


def error_along(direction, found, true):
    """How far the means differ along a direction, in deviations within a class."""
    return abs(np.nanmean(found - true, axis=0) @ direction) / np.linalg.norm(direction)


@pytest.fixture(scope="module")
def classifier():
    x, y = draw(500, [0.5, 0.5], 0)
    x[250:] += shift(0)
    model = mv.TrustedClassifier(learners="linear", coverage_per_class=True, random_state=0)
    return model.fit(views(x), y, batches=RUNS)


def linear(n, seed, move=0.0):
    """A number that is linear in the features, and has moved by so many deviations."""
    rng = np.random.default_rng(seed)
    weights = np.resize([1, -1, 0.5], 10) / np.sqrt(7.75)
    x = rng.normal(size=(n, 10)) + move * weights
    return x, x @ weights + 0.5 * rng.normal(size=n)


@pytest.fixture(scope="module")
def regressor():
    x, y = linear(500, 0)
    return mv.TrustedRegressor(learners="linear", random_state=0).fit(views(x), y, batches=RUNS)


def interval_coverage(model, prepared, y):
    lower, upper = model.predict_interval(prepared).T
    return np.mean((lower <= y) & (y <= upper))


class TestAnotherMix:
    @pytest.mark.core
    @pytest.mark.parametrize("scale", [1, 2])
    def test_sets_cover_a_batch_that_is_mostly_cases(self, classifier, scale):
        x, y = draw(600, [0.1, 0.9], 1)
        prepared = prepare(classifier, scale * x + shift(1))
        with pytest.warns(mv.ManyviewWarning, match=r"'1' is about (8[5-9]|9[0-5])%"):
            sets = classifier.predict_set(prepared)
        assert not prepared.other_readings
        assert sets[np.arange(600), y].mean() > 0.87
        assert sets.sum(axis=1).mean() < 1.15

    @pytest.mark.filterwarnings("ignore:The classes' shares")
    def test_one_class_alone_is_covered_by_both_readings(self, classifier):
        for seed in range(4):
            prepared = prepare(classifier, draw(200, [0, 1], seed)[0] + shift(seed))
            sets = np.any([classifier.predict_set(each) for each in readings(prepared)], axis=0)
            assert sets[:, 1].mean() > 0.85

    @pytest.mark.parametrize(("width", "gaps"), [(12, False), (12, True), (600, False)])
    def test_a_class_may_be_absent_and_training_need_have_no_batches(self, width, gaps):
        centres = np.zeros((4, width))
        centres[:, :12] = 1.2 * np.random.default_rng(0).normal(size=(4, 12))
        x, y = draw(400, None, 0, centres)
        new = draw(200, [0.7, 0.2, 0.1, 0], 1, centres)[0]
        if gaps:
            x[::3, 6:] = new[::3, 6:] = new[1::7, 0] = np.nan
        found = values(aligned(trained(views(x), y), views(new + shift(1, width))).data)
        by_mix = np.nanmean(new, axis=0) - np.nanmean(x, axis=0)
        assert np.linalg.norm(by_mix[:12]) > 1.5
        assert error_along(by_mix * centres.any(axis=0), found, new) < 0.4

    def test_counts_keep_their_markers_at_another_depth(self):
        rng = np.random.default_rng(0)
        rates = 0.2 + np.repeat(np.eye(3), 20, axis=1)
        y = np.arange(450) % 3
        new = rates[rng.choice(3, 300, p=[0.8, 0.1, 0.1])]
        deeper = rng.poisson(2 * new * rng.lognormal(0, 0.3, 60))
        training = trained([sparse.csr_array(rng.poisson(rates[y]))], y)
        found = aligned(training, [sparse.csr_array(deeper)]).data.views[0].values
        by_markers = found.mean(axis=0).reshape(3, 20).mean(axis=1)
        assert_allclose(by_markers, [1.0, 0.3, 0.3], rtol=0.15)

    def test_a_clusterer_places_a_batch_that_is_mostly_one_cluster(self):
        centres = 1.5 * np.random.default_rng(0).normal(size=(3, 10))
        model = mv.ConsensusClusterer(3, random_state=0).fit(views(draw(150, None, 0, centres)[0]))
        x = draw(100, [0.9, 0.1, 0], 1, centres)[0]
        placed = model.predict(prepare(model, x + 2 * shift(1)))
        assert np.mean(placed == model.predict(views(x))) > 0.95

    def test_a_saved_model_corrects_alike(self, classifier, tmp_path):
        classifier.save(tmp_path / "m.mv")
        x = draw(100, [0.1, 0.9], 1)[0] + shift(1)
        loaded = prepare(mv.load_model(tmp_path / "m.mv"), x)
        assert_allclose(values(loaded.data), values(prepare(classifier, x).data))


class TestDoubt:
    @pytest.mark.parametrize("move", [0, 1])
    def test_intervals_over_both_readings_cover_a_number(self, regressor, move):
        x, y = linear(400, 1, move)
        prepared = prepare(regressor, x + 0.5 * shift(1))
        assert interval_coverage(regressor, prepared, y) > 0.87

    def test_a_batch_like_the_training_rows_is_seldom_in_doubt(self, regressor):
        batches = [prepare(regressor, linear(400, seed)[0]) for seed in range(1, 21)]
        assert sum(bool(batch.other_readings) for batch in batches) <= 2

    def test_the_two_readings_enclose_a_higher_risk(self):
        x, risk = linear(300, 0)
        time = np.random.default_rng(1).exponential(np.exp(-risk))
        outcome = pd.DataFrame({"time": time.clip(max=1.5), "event": time < 1.5})
        model = mv.TrustedSurvival(learners="linear", random_state=0).fit(views(x), outcome)
        new = linear(300, 1, move=0.8)[0]
        risks = [model.predict(x).mean() for x in readings(prepare(model, new + 0.5 * shift(1)))]
        assert min(risks) - 0.1 < model.predict(views(new)).mean() < max(risks) + 0.1

    def test_only_rows_in_doubt_differ_and_both_readings_stay_in_step(self, regressor):
        x = linear(100, 1)[0]
        x[50:] += shift(1)
        prepared = regressor.prepare(views(x), batches=np.repeat(["run 1", "new"], 50))
        first, other = values(prepared.data), values(prepared.other_readings[0])
        assert_array_equal((first != other).any(axis=1), np.arange(100) >= 50)
        assert_array_equal(
            values(prepared.take(np.array([70, 3])).other_readings[0]), other[[70, 3]]
        )
        hidden = np.eye(2, dtype=bool)[np.arange(100) % 2]
        assert_array_equal(prepared.hiding(hidden).other_readings[0].present, ~hidden)
        backwards = prepared.among(prepared.data, np.arange(100)[::-1])
        assert_array_equal(values(backwards.other_readings[0]), other[::-1])

    def test_a_batch_too_small_to_correct_is_in_doubt_if_it_is_far_off(self, classifier):
        x = draw(6, None, 1)[0]
        with pytest.warns(mv.ManyviewWarning, match="not corrected"):
            near, far = prepare(classifier, x + shift(0) / 2), prepare(classifier, x + 4 * shift(1))
        assert not near.other_readings
        assert_allclose(values(far.data), x + 4 * shift(1))
        assert abs(values(far.other_readings[0]).mean(axis=0) - shift(0) / 2 - 0.45).max() < 1.5


class TestAnOldName:
    @pytest.mark.parametrize(("scale", "offset"), [(1, 1), (1, shift(1)), (3, -0.9)])
    def test_rows_that_do_not_fit_it_are_a_new_batch(self, classifier, caplog, scale, offset):
        x = scale * draw(300, None, 1)[0] + offset
        with caplog.at_level(logging.INFO, "manyview"):
            prepared = prepare(classifier, x, "run 1")
        assert "'run 1' do not fit the training batch" in caplog.text
        assert prepared.reused_names == {"run 1"}
        assert_array_equal(values(prepared.data), values(prepare(classifier, x).data))

    @pytest.mark.parametrize("shares", [None, [0.1, 0.9], [1, 0]])
    def test_rows_of_that_batch_keep_its_correction(self, classifier, shares):
        for seed, n in enumerate([3, 10, 30, 400]):
            x = draw(n, shares, seed + 1)[0] + shift(0)
            together, alone = prepare(classifier, x, "run 2"), prepare(classifier, x[:1], "run 2")
            assert not together.other_readings
            assert_array_equal(values(together.data)[:1], values(alone.data))

    def test_so_do_its_rows_with_high_numbers(self, regressor):
        x, y = linear(600, 1)
        prepared = prepare(regressor, x[y > 0.5], "run 1")
        assert (prepared.reused_names, prepared.other_readings) == (frozenset(), ())

    def test_a_shift_along_a_number_is_in_doubt(self, regressor):
        y = linear(400, 1)[1]
        prepared = prepare(regressor, linear(400, 1, move=1.5)[0], "run 1")
        assert interval_coverage(regressor, prepared, y) > 0.87

    def test_a_feature_that_is_nearly_always_zero_gives_no_alarm(self):
        x, y = draw(1000, None, 0)
        x[:, 0] = (np.arange(1000) % 15 == 0) * np.random.default_rng(1).lognormal(size=1000)
        training = trained(views(x[:500]), y[:500], np.where(RUNS == "run 1", "new", "other"))
        assert not aligned(training, views(x[500:])).reused_names


class TestTraining:
    @pytest.mark.parametrize("as_counts", [False, True])
    def test_groups_are_aligned_though_each_batch_lacks_one(self, as_counts):
        rng = np.random.default_rng(0)
        y = np.r_[rng.choice([0, 1], 250), rng.choice([0, 2], 250)]
        centres = np.repeat(np.eye(3), 20, axis=1)
        effect = np.outer(RUNS == "run 2", shift(0, 60))
        if as_counts:
            x = sparse.csr_array(rng.poisson((0.2 + 1.5 * centres[y]) * np.exp(0.4 * effect)))
        else:
            x = 1.5 * centres[y] + rng.normal(size=(500, 60)) + effect
        found = values(trained([x], batches=RUNS).data)
        shared = [found[(y == 0) & (run == RUNS)].mean(axis=0) for run in ("run 1", "run 2")]
        apart = found[y == 1].mean(axis=0) - found[y == 2].mean(axis=0)
        assert np.linalg.norm(shared[0] - shared[1]) < 0.2 * np.linalg.norm(apart)
        assert np.linalg.norm(apart) > 0.9 * 1.5 * np.sqrt(40)

    def test_batches_of_one_mix_get_one_mean(self):
        x = np.exp(draw(500, None, 0)[0] / 2)
        x[250:] = 2 * x[250:] + shift(0)
        found = values(trained(views(x), batches=RUNS).data)
        assert_allclose(found[:250].mean(axis=0), found[250:].mean(axis=0), atol=0.05)

    @pytest.mark.filterwarnings("ignore:.*confounded")
    def test_labels_have_no_part_in_the_corrected_rows(self):
        (first, y1), (second, y2) = draw(250, [0.8, 0.2], 0), draw(250, [0.2, 0.8], 1)
        X = views(np.vstack([first, second + shift(0)]))
        with_labels, without = trained(X, np.r_[y1, y2], RUNS), trained(X, None, RUNS)
        assert_array_equal(values(with_labels.data), values(without.data))

    def test_a_group_of_fewer_than_five_rows_is_not_kept(self):
        x = draw(100, None, 0)[0]
        mixture = trained(views(x), np.repeat([0, 1, 2], [48, 48, 4])).preparer.mixture
        assert_allclose(mixture.shares, [0.5, 0.5])


def test_the_evidence_has_the_gradient_of_its_value(classifier):
    x = draw(50, None, 1)[0] + shift(1)
    x[::3, 5:] = np.nan
    preparer = classifier.preparer_
    comparison = Comparison.of(
        preparer.mixture, preparer.corrections, read_input(views(x), None).data
    )
    rows = comparison.views[0]
    scores = np.hstack([each.discriminants() for each in comparison.views.values()])
    for evidence in (
        MeanEvidence.of(rows.space, rows.values, rows.known_shifts, 0.02),
        ShapeEvidence.of(preparer.mixture, scores, 50),
    ):
        mix = np.array([0.3, 0.7])
        numeric = optimize.approx_fprime(mix, lambda at, f=evidence: f(at)[0])
        assert_allclose(evidence(mix)[1], numeric, atol=1e-4)
