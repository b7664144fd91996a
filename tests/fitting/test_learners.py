"""Each base learner, against a plain reference."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import linear_model
from statsmodels.duration.hazard_regression import PHReg

from manyview.engine.learners.kernel import Shape
from manyview.engine.learners.tree_text import is_sound
from manyview.engine.learners.trees import filled
from manyview.fitting.learners import kernel, linear, network
from manyview.fitting.learners.base import Search, TrainingSet, best_setting
from manyview.fitting.learners.tree_losses import tree_loss
from manyview.fitting.learners.trees import Boosting, Grower
from manyview.outcomes.classes import Classes
from manyview.outcomes.hazards import Hazards
from manyview.outcomes.numbers import Numbers

LAPLACE, GAUSS = Shape(is_gaussian=False, width=1.5), Shape(is_gaussian=True, width=1.4)


class InEveryForm:
    def __init__(self, x, n_categories=0):
        self.x = x
        self.is_category = np.arange(x.shape[1]) >= x.shape[1] - n_categories

    def __getitem__(self, form):
        return self.x


def rows_of(kind, n=200, width=4, weighted=True):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, width)) / width**0.5
    signal = 2 * x[:, 0] + x[:, 1] + 0.3 * rng.normal(size=n)
    weights = rng.uniform(0.2, 1.8, n) if weighted else np.ones(n)
    if kind in ("number", "amount"):
        values = signal if kind == "number" else np.exp(signal)
        outcome = Numbers.fit(values, weights)
        y = outcome.encode(values)
    elif kind == "survival":
        time, event = rng.exponential(np.exp(-signal)), rng.random(n) < 0.8
        outcome = Hazards.fit(time, event, weights)
        y = outcome.encode(time, event)
    else:
        y = np.digitize(signal, [0] if kind == "two classes" else [-0.5, 0.5])
        outcome = Classes.fit(y, weights)
    return TrainingSet(outcome, InEveryForm(x), y, weights)


def fit(candidate, rows, setting):
    return candidate.fit(rows, setting, 1.0, np.random.default_rng(0))


@pytest.mark.parametrize("width", [5, 300])
def test_ridge_is_weighted_ridge_regression(width):
    rows = rows_of("number", width=width)
    x = rows.features.x
    plain = linear_model.Ridge(linear.PENALTIES[5]).fit(x, rows.targets, rows.weights)
    assert_allclose(
        fit(linear.Ridge("plain"), rows, 5)(x).values[:, 0], plain.predict(x), atol=1e-5
    )


@pytest.mark.parametrize(("width", "most_rotated"), [(5, 1000), (300, 1000), (5, 0)])
def test_for_classes_the_likelihood_is_logistic_regression(width, most_rotated, monkeypatch):
    monkeypatch.setattr(linear, "MAX_ROTATED", most_rotated)
    rows = rows_of("three classes", width=width)
    x, penalty = rows.features.x, linear.LIKELIHOOD_PENALTIES[2]
    plain = linear_model.LogisticRegression(C=1 / penalty, tol=1e-8).fit(x, rows.y, rows.weights)
    predictor = fit(linear.Likelihood("plain"), rows, 2)(x).values
    assert_allclose(
        np.exp(rows.outcome.log_probability(predictor)), plain.predict_proba(x), atol=0.02
    )


def test_for_survival_the_likelihood_is_coxs():
    rows = rows_of("survival", n=600, weighted=False)
    plain = PHReg(rows.y[:, 1], rows.features.x, rows.y[:, 1] > rows.y[:, 0]).fit()
    learner = fit(linear.Likelihood("plain", n_outputs=1), rows, 10)
    assert_allclose(learner.weights[:, 0], plain.params, atol=plain.bse.min())


@pytest.mark.parametrize("shape", [LAPLACE, GAUSS], ids=["Laplace", "Gauss"])
def test_the_kernel_learner_is_kernel_ridge_regression_on_its_landmarks(shape):
    rows = rows_of("number", n=60)
    x, penalty = rows.features.x, kernel.PENALTIES[shape.is_gaussian][2]
    learner = fit(kernel.KernelRidge("plain", [shape], 100), rows, 2)

    def similarity(points):
        squares = cdist(points, learner.landmarks, "sqeuclidean")
        return np.exp(-(squares if shape.is_gaussian else np.sqrt(squares + 1e-3)) / shape.width)

    basis = similarity(x)
    gram = basis.T * rows.weights @ basis + penalty * similarity(learner.landmarks)
    weights = np.linalg.solve(gram, basis.T * rows.weights @ rows.targets)
    assert_allclose(learner(x).values, basis @ weights, atol=2e-3)


def test_no_landmark_is_a_training_row_even_among_copies():
    rows = rows_of("number")
    x = rows.features.x[:50].repeat(4, axis=0)
    for copies in (x, x[:40].repeat(5, axis=0)):
        assert cdist(kernel.find_landmarks(copies, rows, 100), copies).min() > 0.01


def test_no_landmark_gives_away_the_one_row_of_its_group_that_has_a_view():
    rows = rows_of("number", width=8)
    x = rows.features.x.copy()
    x[::2, 4:] = 0
    landmarks = kernel.find_landmarks(x, rows, 100)
    assert cdist(3 * landmarks[:, 4:], x[1::2, 4:]).min() > 1e-3


def test_a_kernel_is_stretched_along_the_features_that_matter():
    rows = rows_of("number", n=400, width=12)
    stretch = fit(kernel.KernelRidge("plain", [LAPLACE], 100, stretches=True), rows, 2).stretch
    assert stretch[:2].min() > 1.5 * stretch[2:].max()


def test_a_networks_gradients_are_those_of_its_log_loss():
    rows, rng = rows_of("three classes", n=20), np.random.default_rng(1)
    x, layers = rows.features.x, [rng.normal(size=shape) for shape in ((4, 6), 6, (6, 3), 3)]

    def plain(layers):
        predictor = anp.maximum(x @ layers[0] + layers[1], 0) @ layers[2] + layers[3]
        return anp.dot(rows.weights, rows.outcome.log_loss(predictor, rows.y))

    gradients = network.gradients(layers, x, rows, np.arange(20))
    for fast, reference in zip(gradients, autograd.grad(plain)(layers), strict=True):
        assert_allclose(fast, reference, atol=1e-9)


@pytest.mark.parametrize("kind", ["two classes", "three classes", "amount", "survival"])
@pytest.mark.parametrize(
    ("candidate", "setting"),
    [
        (linear.Ridge("plain"), 4),
        (kernel.KernelRidge("plain", [LAPLACE], 50, stretches=True), 2),
        (kernel.KernelRidge("plain", [GAUSS], 50), 2),
        (network.Perceptron(), 0),
        (Boosting(0.1, is_random=False), 15),
    ],
    ids=["ridge", "Laplace", "Gauss", "network", "trees"],
)
def test_a_learners_shares_add_up_to_its_output_less_its_baseline(kind, candidate, setting):
    rows = rows_of(kind)
    learner, x = fit(candidate, rows, setting), rows.features.x[:30]
    moves = learner(x).values - learner.baseline(x.shape[1])
    direction = np.random.default_rng(0).normal(size=moves.shape)
    shares = learner.slopes(x, direction) * (1 if learner.form == "raw" else x)
    wanted = np.sum(moves * direction, axis=1)
    assert np.std(shares.sum(axis=1) - wanted) < 0.05 * wanted.std()


def test_the_folds_choose_one_setting_though_some_stopped_early():
    searches = [Search(losses, None) for losses in ([5, 3, 4], [5, 4.5, 2, 1, 3])]
    assert best_setting(searches) == 3


def test_a_round_that_adds_no_tree_leaves_a_folds_answers_as_they_were():
    rng = np.random.default_rng(0)
    x = np.zeros((100, 40))
    x[:, 0], x[:39, 1:] = rng.normal(size=100), np.eye(39)  # only the first can be split
    y = x[:, 0] + 0.1 * rng.normal(size=100)
    rows = TrainingSet(Numbers.fit(y), InEveryForm(x), y, np.ones(100))
    search = Boosting(0.1, is_random=False).search(rows, rows, rng)
    idle = np.flatnonzero(np.diff(search.losses) == 0)[0]
    assert_allclose(search.learner(idle + 1)(x).values, search.learner(idle)(x).values)


class TestTrees:
    @pytest.fixture(scope="class")
    def grown(self):
        rng = np.random.default_rng(0)
        x = np.column_stack([rng.normal(50, 5, (600, 2)), rng.integers(12, size=600)])
        y = (x[:, 0] > 45) + 1 * (x[:, 2] % 3 == 0)
        x[:100, 1] = np.nan
        rows = TrainingSet(Classes.fit(y), InEveryForm(x, 1), y, np.ones(600))
        grower = Grower.start(x, tree_loss(rows, True), {"min_data_per_group": 5}, [2])
        return x, grower, grower.grown(10)

    def test_the_short_text_answers_as_lightgbms_own(self, grown):
        x, grower, trees = grown
        given = filled(x, trees.fill)
        assert_allclose(trees(x).values, grower.booster.predict(given, raw_score=True), atol=1e-4)
        shares = grower.booster.predict(given, pred_contrib=True)[:, :3]
        assert_allclose(trees.slopes(x, np.eye(3)[[0] * 600]), shares, atol=1e-4)
        assert is_sound(trees.text, 3, 3)

    def test_a_gap_that_training_never_had_is_a_middle_value_and_no_zero(self, grown):
        x, _, trees = grown
        with_gap, middle = x.copy(), x.copy()
        with_gap[:, 0], middle[:, 0] = np.nan, 50
        assert_allclose(trees(with_gap).values, trees(middle).values, atol=0.05)

    @pytest.mark.parametrize(
        ("sound", "damaged"),
        [
            ("left_child=", "left_child=7"),
            ("right_child=", "right_child=0 "),
            ("split_feature=", "split_feature=9"),
            ("num_leaves=", "num_leaves=1"),
            ("cat_boundaries=0 ", "cat_boundaries=0 5"),
            ("max_feature_idx=2", "max_feature_idx=1"),
            ("leaf_count=", "is_linear=1\nleaf_count="),
            ("end of trees", ""),
        ],
    )
    def test_a_damaged_text_is_noticed(self, grown, sound, damaged):
        text = grown[2].text
        assert sound in text
        assert not is_sound(text.replace(sound, damaged, 1), 3, 3)
