"""What the default predictors must learn, and how they heed weights, threads and memory."""

import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, outcomes
from scipy.spatial.distance import cdist

import manyview as mv
from manyview.engine.learners.kernel import Kernel
from manyview.engine.learners.trees import BoostedTrees, import_lightgbm
from manyview.fitting import training

pytestmark = pytest.mark.filterwarnings("ignore:.*too few training")

MODELS = {
    "classify": mv.TrustedClassifier,
    "regress": mv.TrustedRegressor,
    "survive": mv.TrustedSurvival,
}


def normal_views(rng, n, width=3):
    return dict(zip("ab", rng.normal(size=(2, n, width)), strict=True))


def followed(time, censoring):
    return pd.DataFrame({"event": time <= censoring, "time": np.minimum(time, censoring)})


class TestNumbers:
    def test_predictions_of_costs_that_are_mostly_zero_add_up_to_the_costs(self):
        rng = np.random.default_rng(0)
        X = normal_views(rng, 800)
        costs = (rng.random(800) < 0.1 + 0.2 * (X["a"][:, 0] > 0)) * rng.gamma(4, 6, 800)
        result = mv.TrustedRegressor(random_state=0).fit(X, costs).assess(normal_views(rng, 3000))
        assert result.prediction.mean() == pytest.approx(costs.mean(), rel=0.08)
        assert result.lower.min() == 0
        assert np.median(result.upper - result.prediction) > 2 * np.median(result.prediction)

    @pytest.mark.core
    def test_a_trend_goes_on_into_a_long_tail_and_views_cost_nothing(self):
        def draw(n):
            a, b = rng.lognormal(0, 1.2, (2, n, 3))
            return {"a": a, "b": b}, 2 * a[:, 0] - a[:, 1] + b[:, 0] + rng.normal(size=n)

        rng = np.random.default_rng(0)
        model, (X, y) = mv.TrustedRegressor(random_state=0).fit(*draw(500)), draw(3000)
        assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) < 1.2  # the noise is 1

    def test_the_audit_does_not_take_a_long_tail_for_wrong_labels(self):
        rng = np.random.default_rng(0)
        X = normal_views(rng, 600)
        values = np.exp(X["a"][:, 0] + 0.3 * rng.normal(size=600))
        model = mv.TrustedRegressor(learners="linear", random_state=0).fit(X, values)
        assert model.audit_["flagged"].mean() < 0.01

    def test_an_amount_that_one_row_has_can_be_fitted(self):
        X = np.random.default_rng(0).normal(size=(50, 1))
        model = mv.TrustedRegressor(learners="trees").fit(X, 5.0 * (np.arange(50) == 3))
        assert 0 < model.predict(X).mean() < 0.5

    def test_a_small_group_of_far_larger_values_is_learnt_and_not_taken_for_slips(self):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(300, 2))
        values = np.where(X[:, 0] > 1, 5000, rng.normal(100, 15, 300))
        model = mv.TrustedRegressor(learners="trees", random_state=0).fit(X, values)
        assert model.predict([[2, 0]])[0] == pytest.approx(5000, rel=0.1)

    def test_one_wild_label_and_one_wild_cell_do_little_harm(self):
        rng = np.random.default_rng(0)
        X, new = normal_views(rng, 400), normal_views(rng, 500)
        values = 50 + 10 * X["a"][:, 0] + rng.normal(size=400)
        values[0], new["a"][0, 1] = 1e7, 60
        errors = mv.TrustedRegressor(random_state=0).fit(X, values).predict(new)
        errors -= 50 + 10 * new["a"][:, 0]
        assert np.sqrt(np.mean(errors**2)) < 5


class TestSurvival:
    @pytest.mark.core
    def test_curves_are_right_where_the_sick_drop_out(self):
        rng = np.random.default_rng(0)
        X, new = normal_views(rng, 1200), normal_views(rng, 1000)
        y = followed(*rng.exponential(np.exp(-1.2 * X["a"][:, 0]), (2, 1200)))
        model = mv.TrustedSurvival(learners="linear", random_state=0).fit(X, y)
        errors = model.predict_survival(new, [2])[:, 0] - np.exp(-2 * np.exp(1.2 * new["a"][:, 0]))
        assert abs(errors.mean()) < 0.03
        assert np.abs(errors).mean() < 0.04

    @pytest.mark.parametrize("learners", ["linear", "trees"])
    def test_curves_may_cross(self, learners):
        rng, times = np.random.default_rng(0), np.array([0.4, 1.6])
        is_surgery = np.arange(1000) % 2
        shapes = np.where(is_surgery, 0.6, 3)
        y = followed(rng.exponential(size=1000) ** (1 / shapes), rng.uniform(0, 6, 1000))
        X = np.column_stack([is_surgery, rng.normal(size=1000)])
        model = mv.TrustedSurvival(learners=learners, random_state=0).fit(X, y)
        truth = np.exp(-(times ** shapes[:, None]))
        assert np.abs(model.predict_survival(X, times) - truth).mean(axis=0).max() < 0.08


class TestWeights:
    """One group in four is weighted up to three in four. Its rule is the reverse of the others'."""

    rng = np.random.default_rng(0)
    X, new = normal_views(rng, 600), normal_views(rng, 400)
    is_heavy = np.arange(600) % 4 == 0
    signal = np.where(is_heavy, 1, -1) * X["a"][:, 0] + 0.2 * rng.normal(size=600)
    weights = np.where(is_heavy, 9.0, 1.0)

    @pytest.mark.parametrize("learners", ["linear", "kernel", "trees", "network"])
    def test_each_learner_follows_the_weighted_rows(self, learners):
        model = mv.TrustedRegressor(learners=learners, random_state=0)
        predicted = model.fit(self.X, self.signal, sample_weight=self.weights).predict(self.new)
        assert np.polyfit(self.new["a"][:, 0], predicted, 1)[0] == pytest.approx(0.5, abs=0.2)

    def test_probabilities_and_risks_follow_them(self):
        x = self.new["a"][:, 0]
        classifier = mv.TrustedClassifier(learners="linear", random_state=0)
        classifier.fit(self.X, self.signal > 0, sample_weight=self.weights)
        assert classifier.predict_proba(self.new)[x > 0, 1].mean() == pytest.approx(0.7, abs=0.08)
        y = followed(np.exp(-self.signal), np.full(600, 3.0))
        survival = mv.TrustedSurvival(learners="linear", random_state=0)
        risks = survival.fit(self.X, y, sample_weight=self.weights).predict(self.new)
        assert np.corrcoef(x, risks)[0, 1] > 0.7

    @pytest.mark.core
    def test_intervals_cover_the_weighted_population(self):
        noise = np.where(self.is_heavy, 3, 0.3) * np.random.default_rng(1).normal(size=600)
        model = mv.TrustedRegressor(learners="linear", random_state=0)
        model.fit(self.X, noise, sample_weight=self.weights)
        half_width = np.ptp(model.predict_interval(self.new), axis=1).mean() / 2
        assert half_width == pytest.approx(3 * 1.5, rel=0.25)  # 1.5 deviations hold 87% of those

    def test_a_row_of_no_weight_is_left_out_and_only_ratios_matter(self):
        views, labels = blobs(80)
        model = mv.TrustedClassifier(learners="linear", random_state=0)
        weights = pd.Series(7.0 * (np.arange(80) < 60), labels.index)[::-1]
        weighted = model.fit(views, labels, sample_weight=weights).predict_proba(views)
        model.fit({name: view[:60] for name, view in views.items()}, labels[:60])
        assert_allclose(weighted, model.predict_proba(views), atol=1e-6)

    @pytest.mark.parametrize(
        ("weights", "message"),
        [([-1] + [1] * 29, "-1 for sample 's0'"), ([np.nan] * 30, "nan"), ([0] * 30, "zero")],
    )
    @pytest.mark.core
    def test_bad_weights_are_named(self, weights, message):
        with pytest.raises(mv.InputError, match=message):
            mv.TrustedClassifier().fit(*blobs(30), sample_weight=weights)


@pytest.mark.parametrize("threaded_from", [50, 20_000], ids=["within learners", "between them"])
def test_threads_change_no_digit(threaded_from, monkeypatch):
    monkeypatch.setattr(training, "THREADED_TREES", threaded_from)
    monkeypatch.setattr("manyview.data.matrices.CHUNK_ROWS", 40)
    monkeypatch.setattr("manyview.fitting.learners.trees.MAX_ROUNDS", 5)
    views, labels = blobs(100, {"a": 4, "b": 3}, n_classes=2, spread=0.7)
    model = mv.TrustedClassifier(learners=["kernel", "linear", "trees"], random_state=0)
    one, two = (
        model.set_params(n_jobs=n_jobs).fit(views, labels).predict_proba(views) for n_jobs in (1, 2)
    )
    assert_array_equal(one, two)


def test_rows_are_sampled_only_to_fit_the_working_memory_and_a_notice_says_so(monkeypatch, caplog):
    monkeypatch.setattr(training, "FEWEST_ROWS", 50)
    X = np.random.default_rng(0).normal(size=(600, 256))
    model = mv.TrustedRegressor(learners="kernel", random_state=0)

    def n_landmarks(megabytes):
        with sklearn.config_context(working_memory=megabytes):
            return len(model.fit(X, X[:, 0]).engine_.predictor.ensemble.learners[0][0].landmarks)

    with caplog.at_level(logging.INFO, "manyview"):
        assert [n_landmarks(megabytes) for megabytes in (1, 3)] == [256 // 3, 600 // 3]
    (notice,) = (message for message in caplog.messages if "working memory" in message)
    assert "256 of the 600 samples" in notice
    assert "allow 3 MB" in notice


@pytest.mark.parametrize("task", list(MODELS))
def test_contributions_add_up_exactly_also_where_a_view_is_missing(task):
    views, labels = blobs(150, {"a": 4, "b": 3}, n_classes=2, spread=0.7)
    learners = ["kernel", "linear", "trees"]
    model = MODELS[task](learners=learners, random_state=0).fit(views, outcomes(labels)[task])
    new = views | {"b": views["b"][:100]}
    sums = model.explain(new).groupby("sample")["contribution"].sum()[labels.index]
    samples = model.assess(new).to_frame().index
    if task == "classify":
        answers = np.diff(np.log(model.predict_proba(new)))[:, 0]
        base = answers - np.sign(answers) * sums[samples]
    else:
        base = model.predict(new) - sums[samples]
    assert np.ptp(base) < 1e-6


def test_a_saved_model_holds_no_row_and_its_calibration_is_in_no_order_of_names(tmp_path):
    views, labels = blobs(90)
    mv.TrustedClassifier(learners="kernel", random_state=0).fit(views, labels).save(tmp_path / "m")
    model = mv.load_model(tmp_path / "m")
    ensemble = model.engine_.predictor.ensemble
    for features, learners in zip(
        ensemble.project(model.prepare(views).data, float), ensemble.learners, strict=False
    ):
        for kernel in (learner for learner in learners if isinstance(learner, Kernel)):
            assert cdist(kernel.landmarks, features[kernel.form]).min() > 0.01
    assert model.engine_.calibration.positions is None
    assert np.mean(model.classes_[model.engine_.calibration.y] == labels) < 0.6


def test_a_file_with_trees_that_point_nowhere_is_refused(tmp_path):
    model = mv.TrustedClassifier(learners="trees").fit(*blobs(60, {"a": 3}, n_classes=2))
    predictor = model.engine_.predictor
    trees = predictor.ensemble.learners[0][0]
    assert isinstance(trees, BoostedTrees)
    damaged = replace(trees, text=trees.text.replace("split_feature=", "split_feature=99", 1))
    ensemble = replace(predictor.ensemble, learners=((damaged,), ()))
    model.engine_ = replace(model.engine_, predictor=replace(predictor, ensemble=ensemble))
    model.save(tmp_path / "m.mv")
    with pytest.raises(mv.InputError, match="trees that manyview did not write"):
        mv.load_model(tmp_path / "m.mv")


@pytest.mark.core
def test_a_missing_openmp_library_gives_the_command_that_installs_it(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(mv.InputError, match="brew install libomp"):
        import_lightgbm()


WITHOUT_PYTORCH = """
import sys
import numpy as np, pandas as pd
import manyview as mv
from manyview.cli.app import app

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a:1", "b:1"])
x = X["a:1"]
for model, y in [
    (mv.TrustedSurvival(learners="kernel"), pd.DataFrame({"time": np.exp(x), "event": True})),
    (mv.TrustedRegressor(learners="trees"), x + np.sin(np.arange(60))),
    (mv.TrustedClassifier(learners="network"), x > 0),
]:
    model.fit(X, y).save("m.mv")
    model = mv.load_model("m.mv")
    model.assess(X), model.explain(X[:2])
X.assign(label=np.where(x + X["b:1"] > 0, "yes", "no")).to_csv("t.csv", index=False)
app(["fit", "t.csv", "--label-column", "label", "--jobs", "2", "-o", "m.mv"], standalone_mode=False)
X.to_csv("t.csv", index=False)
app(["predict", "m.mv", "t.csv", "--jobs", "2", "-o", "p.csv"], standalone_mode=False)
mv.load_model(sys.argv[1])
assert "torch" not in sys.modules
"""


def test_a_default_model_is_fitted_loaded_and_applied_without_pytorch(tmp_path, request):
    released = request.config.rootpath / "tests/release/format2/trusted.mv"
    subprocess.run([sys.executable, "-c", WITHOUT_PYTORCH, released], cwd=tmp_path, check=True)
