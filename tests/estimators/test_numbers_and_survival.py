"""What `TrustedRegressor` and `TrustedSurvival` promise beyond the contract."""

import numpy as np
import pandas as pd
import pytest
from mapie.regression import SplitConformalRegressor
from numpy.testing import assert_allclose
from scipy import stats

import manyview as mv
from manyview.outcomes.survival import kaplan_meier

N_TRAIN = 400
PROMISED = pytest.approx(0.9, abs=0.045)  # three standard errors, for one fit on so many rows


def study(n=2400, seed=0):
    """Three noisy views of one standard normal signal."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n)
    return {name: signal[:, None] + 0.7 * rng.normal(size=(n, 4)) for name in "abc"}, signal, rng


def censored(signal, rng):
    due, left = rng.exponential(10 * np.exp(-signal)), rng.exponential(25, len(signal))
    return pd.DataFrame({"time": np.ceil(np.minimum(due, left)), "event": due < left})


def fit(cls, views, y, n=N_TRAIN, groups=None, **parameters):
    model = cls(random_state=0, **parameters)
    return model.fit({k: v[:n] for k, v in views.items()}, y[:n], groups)


def rest(views, names="abc", n=N_TRAIN):
    return {name: views[name][n:] for name in names}


def covers(interval, values):
    return (interval[:, 0] <= values) & (values <= interval[:, 1])


VIEWS, SIGNAL, RNG = study()
NEW, VALUES, EVENTS = rest(VIEWS), SIGNAL + 0.3 * RNG.normal(size=2400), censored(SIGNAL, RNG)
OUTCOMES = {mv.TrustedRegressor: VALUES, mv.TrustedSurvival: EVENTS}


@pytest.fixture(scope="module")
def regressor():
    return fit(mv.TrustedRegressor, VIEWS, VALUES)


@pytest.fixture(scope="module")
def survival():
    return fit(mv.TrustedSurvival, VIEWS, EVENTS)


@pytest.fixture(params=["regressor", "survival"])
def model(request):
    return request.getfixturevalue(request.param)


def score(model, views):
    return model.score(views, OUTCOMES[type(model)][N_TRAIN:])


def test_a_view_in_other_units_is_distrusted(model):
    spoiled = NEW | {"b": 1000 * NEW["b"]}
    assert np.mean(model.assess(spoiled).suspect_view == "b") > 0.98
    assert_allclose(model.predict(spoiled), model.predict(rest(VIEWS, "ac")), atol=1e-3)


@pytest.mark.core
def test_a_swapped_view_is_named_where_it_differs(model):
    differs = np.abs(SIGNAL[N_TRAIN:] - SIGNAL[N_TRAIN:][::-1]) > 2.5
    result = model.assess(NEW | {"b": NEW["b"][::-1]})
    assert np.mean(result.suspect_view[differs] == "b") > 0.7
    assert np.mean(model.assess(NEW).suspect_view == "") > 0.97


def test_a_wide_view_of_noise_costs_less_than_a_point(model):
    views = VIEWS | {"noise": np.random.default_rng(1).normal(size=(2400, 5000))}
    noisy = fit(type(model), views, OUTCOMES[type(model)])
    assert score(noisy, rest(views, views)) > score(model, NEW) - 0.01


class TestNumbers:
    @pytest.mark.core
    def test_intervals_hold_for_the_views_that_a_row_has_and_widen_without_them(self, regressor):
        cases = [NEW, rest(VIEWS, "a"), {"a": NEW["a"] * np.nan}]
        intervals = [regressor.predict_interval(views) for views in cases]
        assert all(covers(each, VALUES[N_TRAIN:]).mean() == PROMISED for each in intervals)
        every, one, none = (np.ptp(each, axis=1).mean() for each in intervals)
        assert 1.15 * every < one < none / 1.5

    def test_harder_rows_get_wider_intervals(self):
        views, signal, rng = study()
        is_hard = np.arange(2400) % 2 > 0
        views["d"] = is_hard[:, None] + 0.1 * rng.normal(size=(2400, 1))
        values = signal + np.where(is_hard, 1.5, 0.2) * rng.normal(size=2400)
        interval = fit(mv.TrustedRegressor, views, values).predict_interval(rest(views, "abcd"))
        widths, is_hard = np.ptp(interval, axis=1), is_hard[N_TRAIN:]
        assert widths[is_hard].mean() > 2 * widths[~is_hard].mean()
        assert covers(interval, values[N_TRAIN:])[is_hard].mean() > 0.83

    @pytest.mark.parametrize(
        "values",
        [np.exp(2 * VALUES), SIGNAL + 0.1 * RNG.standard_cauchy(2400), 1e200 * VALUES],
        ids=["skewed", "heavy tails", "huge"],
    )
    def test_an_awkward_outcome_needs_no_help(self, values):
        result = fit(mv.TrustedRegressor, VIEWS, values).assess(NEW)
        assert stats.spearmanr(result.prediction, SIGNAL[N_TRAIN:]).statistic > 0.95
        assert covers(np.c_[result.lower, result.upper], values[N_TRAIN:]).mean() == PROMISED

    def test_with_repeated_rows_the_subjects_are_what_counts(self):
        found, subjects = [], np.arange(1360) // 8
        for seed in range(10):
            views, signal, rng = study(170, seed)
            views = {k: v[subjects] + rng.normal(0, 0.1, (1360, 4)) for k, v in views.items()}
            values = (signal + rng.normal(size=170))[subjects]
            model = fit(mv.TrustedRegressor, views, values, 136, subjects[:136], learners="linear")
            found.append(covers(model.predict_interval(rest(views, n=136)), values[136:]).mean())
        assert np.mean(found) > 0.87

    def test_the_final_fit_predicts_on_the_scale_of_the_folds_that_calibrated_it(self):
        views, signal, _ = study()
        model = mv.TrustedRegressor(learners="trees", random_state=0)
        views["a"], values = np.sign(signal)[:, None] + 0.01 * views["a"], np.sign(signal)
        model.fit({"a": views["a"][:55]}, values[:55])
        assert_allclose(model.predict(rest(views, "a")), values[N_TRAIN:], atol=0.05)

    def test_too_few_subjects_give_an_interval_without_bounds(self):
        model = fit(mv.TrustedRegressor, VIEWS, VALUES, 60, np.arange(60) // 10, learners="linear")
        with pytest.warns(mv.ManyviewWarning, match="needs 9 independent subjects"):
            assert np.isinf(model.predict_interval(NEW)).all()

    def test_pure_noise_explains_nothing(self):
        values = VALUES[::-1]
        assert abs(fit(mv.TrustedRegressor, VIEWS, values).score(NEW, values[N_TRAIN:])) < 0.05

    def test_it_works_inside_mapie(self, regressor):
        X, values = np.hstack(list(NEW.values())), VALUES[N_TRAIN:]
        mapie = SplitConformalRegressor(regressor, confidence_level=0.9, prefit=True)
        interval = mapie.conformalize(X[:800], values[:800]).predict_interval(X[800:])[1]
        assert 0.86 < covers(interval[..., 0], values[800:]).mean() < 0.94


class TestSurvival:
    @pytest.mark.core
    def test_the_risk_is_nearly_as_good_as_the_truth(self, survival):
        assert stats.spearmanr(survival.predict(NEW), SIGNAL[N_TRAIN:]).statistic > 0.95

    @pytest.mark.parametrize("names", ["abc", "a"])
    @pytest.mark.core
    def test_curves_are_calibrated_in_each_third_of_the_risk(self, survival, names):
        views, times = rest(VIEWS, names), [2, 5, 15]
        curves, thirds = (
            survival.predict_survival(views, times),
            pd.qcut(survival.predict(views), 3),
        )
        for rows in (thirds.codes == third for third in range(3)):
            seen = EVENTS[N_TRAIN:][rows]
            observed = kaplan_meier(seen["time"].to_numpy(), seen["event"].to_numpy())
            assert_allclose(curves[rows].mean(axis=0), observed.evaluate(times), atol=0.08)

    def test_the_median_is_where_the_curve_reaches_a_half(self, survival):
        result = survival.assess(NEW, times=np.arange(EVENTS["time"][:N_TRAIN].max() + 1))
        reached = result.survival <= 0.5
        assert (np.diff(result.survival) <= 0).all()
        assert_allclose(result.median_time, np.where(reached[:, -1], reached.argmax(1), np.nan))

    def test_a_row_without_a_view_gets_the_kaplan_meier_curve(self, survival):
        training, times = EVENTS[:N_TRAIN], [0, 3, 10]
        overall = kaplan_meier(training["time"].to_numpy(), training["event"].to_numpy())
        found = survival.predict_survival({"a": NEW["a"][:1] * np.nan}, times)
        assert_allclose(found[0], overall.evaluate(times), atol=1e-6)

    def test_a_structured_array_is_taken_and_few_events_are_said_to_be_so(self):
        records = EVENTS[["event", "time"]].to_records(index=False)
        with pytest.warns(mv.ManyviewWarning, match=r"only \d+ events"):
            assert score(fit(mv.TrustedSurvival, VIEWS, records, 24), NEW) > 0.65

    def test_survival_beyond_the_follow_up_is_unknown(self, survival):
        with pytest.warns(mv.ManyviewWarning, match="followed beyond"):
            assert np.isnan(survival.predict_survival(NEW, [1e4])).all()


@pytest.mark.parametrize(
    ("cls", "y", "message"),
    [
        (mv.TrustedRegressor, np.ones(400), "nothing to predict"),
        (mv.TrustedRegressor, ["<5", *VALUES[1:]], "needs finite numbers"),
        (mv.TrustedRegressor, EVENTS, "TrustedSurvival"),
        (mv.TrustedClassifier, VALUES, "TrustedRegressor"),
        (mv.TrustedSurvival, VALUES, "a time and an event"),
        (mv.TrustedSurvival, EVENTS.assign(event=False), "no event"),
        (mv.TrustedSurvival, EVENTS.assign(time=-1), "never negative"),
    ],
)
@pytest.mark.core
def test_labels_of_the_wrong_kind_are_named(cls, y, message):
    with pytest.raises(mv.InputError, match=message):
        fit(cls, VIEWS, y)
