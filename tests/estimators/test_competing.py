"""Competing events: their labels, their incidences, and the model of them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from autograd import grad
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.duration.survfunc import CumIncidenceRight

import manyview as mv
from manyview.engine.shift import Drift
from manyview.outcomes.competing import CompetingHazards

TIMES = np.array([0.3, 0.8, 1.5])


def cohort(n, seed):
    """Features, labels, and the true (n, 2, times) incidences. x2 raises only the second cause."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 4))
    rates = np.exp(np.column_stack([0.8 * x[:, 0] - 1, 0.9 * x[:, 2] - 0.3 * x[:, 0] - 0.5]))
    latent = np.column_stack([rng.exponential(3, n), rng.exponential(1 / rates)])
    y = pd.DataFrame({"time": latent.min(axis=1), "event": latent.argmin(axis=1)})
    total = rates.sum(axis=1)[:, None, None]
    truth = rates[..., None] / total * -np.expm1(-total * TIMES)
    return pd.DataFrame(x, columns=["a:x0", "a:x1", "b:x2", "b:x3"]), y, truth


X, Y, _ = cohort(700, 0)
NEW, NEW_Y, TRUTH = cohort(400, 1)


@pytest.fixture(scope="module")
def model():
    return mv.TrustedSurvival(random_state=0).fit(X, Y)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_a_score_of_zero_gives_the_curves_of_aalen_and_johansen(decimals):
    time, status = Y["time"][:300].round(decimals).to_numpy(), Y["event"][:300].to_numpy()
    time, status = np.append(time, 99), np.append(status, 0)
    outcome = CompetingHazards.fit(time, status, np.ones(301), cause=1)
    reference = CumIncidenceRight(time, status)
    found = outcome.incidences(np.zeros((1, outcome.n_scores)), reference.times)[0]
    assert_allclose(found, reference.cinc, atol=1e-9)


def test_the_fast_objective_is_the_log_loss_and_its_gradient():
    rng = np.random.default_rng(0)
    time, status = Y["time"][:200].to_numpy(), Y["event"][:200].to_numpy()
    outcome = CompetingHazards.fit(time, status, np.ones(200), cause=1)
    y = outcome.encode(time, status)
    predictor, intercept = rng.normal(0, 0.3, (200, 4)), rng.normal(0, 0.1, outcome.n_intercepts)

    def loss(predictor):
        return outcome.log_loss(outcome.link(predictor, intercept), y).sum()

    misfit = outcome.objective(y, np.ones(200))(predictor, intercept)
    assert misfit.loss == pytest.approx(loss(predictor))
    assert_allclose(misfit.slopes, grad(loss)(predictor), atol=1e-7)


def test_incidences_are_near_the_truth_and_sum_to_one_with_survival(model):
    incidence = model.predict_incidence(NEW, TIMES)
    assert list(model.causes_) == [1, 2]
    assert np.abs(incidence - TRUTH).mean() < 0.04
    assert_allclose(incidence.sum(axis=1) + model.predict_survival(NEW, TIMES), 1)
    assert (np.diff(incidence, axis=2) >= 0).all()


def test_the_risk_ranks_the_incidence_of_the_cause_and_is_explained(model):
    second = mv.TrustedSurvival(cause=2, learners="linear", random_state=0).fit(X, Y)
    for k, fitted in enumerate((model, second)):
        risk = pd.Series(fitted.predict(NEW))
        assert risk.corr(pd.Series(TRUTH[:, k, 1]), "spearman") > 0.93
        assert fitted.score(NEW, NEW_Y) > 0.65
    explained = model.explain(NEW[:40])
    left = model.predict(NEW[:40]) - explained.groupby("sample")["contribution"].sum()
    assert left.std() < 0.01
    competitor = explained[explained["feature"] == "x2"]
    assert competitor["value"].astype(float).corr(competitor["contribution"]) < -0.8


def test_a_saved_and_a_calibrated_model_keep_the_causes(model, tmp_path):
    model.save(tmp_path / "m.mv")
    loaded = mv.load_model(tmp_path / "m.mv")
    table = loaded.assess(NEW, times=[1]).to_frame()
    assert_allclose(table["incidence:2:1"], model.predict_incidence(NEW, [1])[:, 1, 0], atol=1e-6)
    fewer = NEW_Y.assign(event=NEW_Y["event"].mask((NEW_Y["event"] == 1) & (NEW.index % 2 > 0), 0))
    before, after = (
        m.predict_incidence(NEW, [1]).mean(0) for m in (model, model.calibrate(NEW, fewer))
    )
    assert after[0, 0] < 0.75 * before[0, 0]


def events(values, header="status", event=None, **options):
    table = pd.DataFrame({"x": np.arange(12) % 5 + 0.5, "time": np.arange(12) + 1.0})
    table[header] = np.resize(values, 12)
    survival = ("time", event or header)
    return mv.read_views(table, survival=survival, check_leaks=False, **options).y["event"][:4]


@pytest.mark.parametrize(
    ("values", "options", "right"),
    [
        ([0, 1, 2], {}, [0, 1, 2, 0]),
        ([1, 2], {"cause": 2}, [1, 2, 1, 2]),
        ([1, 2], {"event": "status=2"}, [0, 1, 0, 1]),
        ([0, 1, 2], {"header": "CNSR"}, [1, 0, 0, 1]),
        (["alive", "transplant", "dead", "lost to cancer"], {"cause": "dead"}, [0, 2, 1, 2]),
    ],
)
def test_how_the_events_are_read(values, options, right):
    assert_array_equal(events(values, **options), right)


@pytest.mark.parametrize(
    ("values", "message"),
    [([1, 2], r"as in R.*status=2.*cause=1"), ([0, 1, 9], "holds '9'"), ([1, 2, 3], "`cause`")],
)
def test_codes_that_could_mean_something_else_stop(values, message):
    with pytest.raises(mv.InputError, match=message):
        events(values)


def test_the_estimator_stops_at_1_and_2_too_unless_it_has_a_cause():
    rows = Y["event"] > 0
    with pytest.raises(mv.InputError, match="just 1 and 2"):
        mv.TrustedSurvival().fit(X[rows], Y[rows])
    fitted = mv.TrustedSurvival(cause=1, learners="linear").fit(X[rows], Y[rows])
    assert list(fitted.causes_) == [1, 2]


def test_the_commands_take_a_cause(run):
    X.join(Y).to_csv("v.csv")
    options = "--survival", "time,event", "--cause", 2, "--set", "learners=linear"
    run("fit", "v.csv", *options, "-o", "m.mv")
    assert "incidence:2:1" in run("predict", "m.mv", "v.csv", "--times", 1).out
    assert mv.load_model("m.mv").cause == 2


def read(y, event="event", x=NEW, **options):
    return mv.read_views(x.join(y), survival=("time", event), check_leaks=False, **options)


def panel(data):
    return mv.PanelSurvival(max_features=2, random_state=0).fit(data)


WORDS = {0: "censored", 1: "transplant", 2: "dead"}
ONLY_SECOND = NEW_Y.assign(event=(NEW_Y["event"] == 2).astype(int))


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    """A saved model of the second cause, for which the first was censored."""
    path = tmp_path_factory.mktemp("second") / "m.mv"
    panel(read(Y[:200], "event=2", X[:200])).save(path)
    return mv.load_model(path)


class TestTheEventOfALaterCohort:
    def test_is_that_of_training(self, second):
        right = second.score(read(NEW_Y, "event=2"))
        assert right > 0.65
        assert second.score(read(NEW_Y, model=second)) == second.score(read(NEW_Y)) == right
        assert second.score(read(ONLY_SECOND)) == right

    def test_must_be_named_if_the_codes_differ(self, second):
        with pytest.raises(mv.InputError, match=r"was '2' in training.*event=VALUE"):
            read(ONLY_SECOND, model=second)
        plain = panel(read(ONLY_SECOND))
        with pytest.raises(mv.InputError, match=r"had one event.*coded '1', '2'"):
            plain.score(read(NEW_Y, model=plain))

    def test_is_not_turned_round(self):
        turned = ONLY_SECOND.assign(event=1 - ONLY_SECOND["event"])
        model = panel(read(turned, "event=0"))
        assert model.score(read(turned, model=model)) > 0.65
        with pytest.raises(mv.InputError, match="was '0' in training"):
            model.score(read(turned))

    def test_may_have_another_code_or_a_word(self):
        in_words = NEW_Y.assign(event=NEW_Y["event"].map(WORDS))
        by_code, by_word = panel(read(NEW_Y, cause=2)), panel(read(in_words, cause="dead"))
        right = by_code.score(read(NEW_Y))
        assert "cause 1 ('dead')" in str(by_word.formula())
        assert by_word.score(read(in_words, model=by_word)) == pytest.approx(right, abs=0.01)
        with pytest.raises(mv.InputError, match="was 'dead' in training"):
            by_word.score(read(NEW_Y))
        with pytest.warns(mv.ManyviewWarning, match="same event"):
            assert by_code.score(read(in_words, cause="dead")) == right
        with pytest.warns(mv.ManyviewWarning, match="same event"):
            assert by_code.score(read(ONLY_SECOND, "event=1", model=by_code)) > 0.65

    @pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
    def test_is_reported_with_its_risk_and_any_doubt_of_the_unit(self, second, few_resamples):
        cohort = read(NEW_Y.assign(time=NEW_Y["time"] / 30), model=second)
        site = pd.DataFrame({"site": np.where(NEW.index < 5, "small", "large")}, cohort.samples)
        result = mv.validate(second, cohort, horizon=0.02, metadata=site)
        risk = second.predict_incidence(cohort, [0.02])[:, 0, 0]
        assert_allclose(result.predictions["risk_at_horizon"], risk)
        assert "another unit" in " ".join(result.findings)
        assert "Calibrating" not in " ".join(result.findings)
        assert result.promises.set_index("subgroup")["verdict"]["small"] != "held"


def test_slight_features_of_several_views_can_move_the_answers_together(model):
    slight = {
        v: replace(reliance, weights=np.full(2, 0.6))
        for v, reliance in model.engine_.predictor.reliance.items()
    }

    def matters(*columns):
        prepared = model.prepare(NEW.assign(**{name: NEW[name] + 1 for name in columns}))
        return Drift.of(prepared, model.familiarity, slight).features["matters"].tolist()

    assert matters("a:x0") == [False]
    assert matters("a:x0", "b:x2") == [True, True]


def test_a_page_gives_no_missing_value_as_a_reason(model, tmp_path):
    mv.report.prediction_report(model, NEW[:20].assign(**{"a:x0": np.nan}), tmp_path / "p.html")
    page = (tmp_path / "p.html").read_text()
    assert "x2 = " in page
    assert "x0 = " not in page
    assert ">baseline<" in page
