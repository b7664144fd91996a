"""A panel's printed formula is the model, and its promises rest on honest held-out rows."""

import math
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import as_table, reviews
from scipy import special
from sklearn.linear_model import LogisticRegression
from statsmodels.duration.hazard_regression import PHReg

import manyview as mv
from manyview.analysis.panel import PanelAnalysis
from manyview.data.convert import read_input
from manyview.fitting.panel.likelihoods import Cox
from manyview.messages import quietly

pytestmark = pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")

KINDS = ["two classes", "three classes", "number", "survival", "competing"]
ALWAYS = ["age", "stage", "crp", "seen", "rna:g0"]
TIMES = [0.1, 0.5, 1.5]
FOUR_DECIMALS = 2e-5


def study(kind, n=160, seed=0):
    """Views with gaps, a category, a skewed column, a date and counts; and an outcome."""
    rng = np.random.default_rng(seed)
    days = pd.to_timedelta(rng.integers(0, 900, n), "D")
    clinic = pd.DataFrame(
        {
            "age": rng.integers(30, 80, n).astype(float),
            "stage": rng.choice(["I", "II", "III"], n, p=[0.5, 0.3, 0.2]),
            "crp": rng.lognormal(6, 1, n).round(1),
            "seen": (pd.Timestamp("2019") + days).strftime("%Y-%m-%d"),
        }
    )
    rna = pd.DataFrame(rng.poisson(rng.lognormal(3, 1, (n, 5)))).add_prefix("g")
    views = {"clinic": clinic, "rna": rna}
    signal = (clinic["age"] - 55) / 15 + (clinic["stage"] == "III") + np.log1p(rna["g0"]) - 3
    clinic.loc[::9, "age"] = clinic.loc[::11, "stage"] = np.nan
    noisy = signal + rng.logistic(size=n)
    if kind == "number":
        return views, 1e5 * noisy
    if "classes" in kind:
        edges = [0] if kind == "two classes" else [-1, 1]
        return views, pd.Series(np.array(["a", "b", "c"])[np.digitize(noisy, edges)])
    other = rng.exponential(2, n) if kind == "competing" else np.full(n, np.inf)
    times = np.column_stack([rng.uniform(0, 4, n), rng.exponential(np.exp(-signal)), other])
    return views, pd.DataFrame(
        {"time": times.min(axis=1).round(2) + 0.01, "event": times.argmin(1)}
    )


def estimator(kind, **parameters):
    cls = mv.PanelClassifier if "classes" in kind else mv.PanelSurvival
    return (mv.PanelRegressor if kind == "number" else cls)(random_state=0, **parameters)


@cache
def fitted(kind, transform=None, as_shares=False):
    views, y = study(kind)
    if as_shares:
        views["rna"] = views["rna"].div(views["rna"].sum(axis=1), axis=0)
    data = read_input(views, None).data
    data = replace(data, views=(data.views[0], replace(data.views[1], transform=transform)))
    return estimator(kind, max_features=6, always=ALWAYS).fit(data, y)


def awkward_rows():
    views, _ = study("number", 12, seed=1)
    clinic, rna = views["clinic"], views["rna"].astype(float)
    clinic.loc[1, "stage"] = "IV"
    clinic.loc[2:4, "age"] = 400, -999, 999
    clinic.loc[5:6, "crp"] = 90_000, 0
    clinic.loc[7, "seen"] = "2031-05-06"
    rna.loc[3, "g0"] = rna.loc[8] = rna.loc[10] = clinic.loc[9] = clinic.loc[10] = np.nan
    return {"clinic": clinic, "rna": rna}


def cells(lines):
    return [re.split(r"  +", line.strip()) for line in lines.splitlines()]


def term_by_hand(term, sample, rules):
    """Return a term's value as the printed rules have it, or NaN if it is missing."""
    function, view, feature, level = re.fullmatch(
        r"(?:(\w+)\()?(\w+):(\w+)(?:=(\w+))?\)?", term
    ).groups()
    x = sample[view][feature]
    if pd.isna(x):
        return np.nan
    if level:
        return float(x == level)
    if function == "days":
        assert "days since 1970-01-01" in rules
        return (pd.Timestamp(x) - pd.Timestamp("1970-01-01")).days
    limits = re.search(rf"up to (-\d+)(?: and from (\d+))? in [^;]*{view}:{feature}\b", rules)
    if re.fullmatch(r"-?9+", f"{x:g}") and not int(limits[1]) < x < int(limits[2] or 10**12):
        return np.nan
    if not function:
        return x
    inner = re.search(rf"{function}\(x\) = ln\((.*?)\)", rules)[1].replace("×", "*")
    row = sample[view].dropna()
    logs = row.map(lambda x: math.log(eval(inner, {"x": x, "total": row.sum()})))
    return logs[feature] - ("less the mean" in rules) * logs.mean()


def by_hand(text, sample):
    """Work out one sample from nothing but the printed text."""
    main, *variants = text.split("\n\nWithout view ")
    equations, terms, *baseline, rules = main.split("\n\n")
    for heading, table in (variant.split(":\n", 1) for variant in variants):
        own = [row[0] for row in cells(terms) if heading.strip("'") + ":" in row[0]]
        if np.isnan([term_by_hand(term, sample, rules) for term in own]).all():
            terms = table
            break
    _, (_, *intercept), *rows = cells(terms)
    values = np.array([term_by_hand(row[0], sample, rules) for row in rows])
    numbers = np.array([row[1:] for row in rows], float)
    total = (
        np.array(intercept, float)
        + np.where(np.isnan(values), numbers[:, -1], values) @ numbers[:, :-1]
    )
    if "probability" in equations:
        if np.isnan(values).all():
            return np.array(re.findall(r"([\d.]+) for '", rules), float)
        return special.softmax(total if len(total) > 1 else [0, total[0]])
    if not baseline:
        return total
    ratio, table = np.exp(total[0]), np.array(cells(baseline[0])[1:], float)
    survival = table[:, 1] ** ratio
    if last := re.search(r"its share × (\S+) \^", equations):
        return np.hstack([total, 1 - survival, survival - table[:, 2] * float(last[1]) ** ratio])
    return np.hstack([total, 1 - survival, survival])


def assert_printed_is_model(model, views):
    text = str(model.formula(TIMES))
    samples = [{name: view.loc[i] for name, view in views.items()} for i in views["rna"].index]
    if isinstance(model, mv.PanelClassifier):
        answers = model.predict_proba(views)
    elif isinstance(model, mv.PanelRegressor):
        answers = model.predict(views)[:, None]
    else:
        curves = model.predict_incidence(views, TIMES)[:, 0], model.predict_survival(views, TIMES)
        answers = np.column_stack([model.predict(views), *curves])
    assert_allclose([by_hand(text, sample) for sample in samples], answers, 0, FOUR_DECIMALS)


@pytest.mark.parametrize("kind", KINDS)
def test_the_printed_formula_gives_the_models_answers(kind):
    assert_printed_is_model(fitted(kind), awkward_rows())


def test_the_baseline_may_be_asked_for_at_one_time():
    assert fitted("survival").formula(0.5).baseline["time"].tolist() == ["0.5"]


@pytest.mark.parametrize(
    ("transform", "as_shares"),
    [("log1p", False), ("logcpm", False), ("clr", False), ("log1p", True), ("clr", True)],
)
def test_it_does_so_through_a_transform(transform, as_shares):
    assert_printed_is_model(fitted("number", transform, as_shares), awkward_rows())


@pytest.mark.parametrize("kind", ["two classes", "three classes", "survival", "competing"])
def test_it_does_so_for_a_copy_that_was_fitted_to_another_population(kind, tmp_path):
    views, y = study(kind, 300, seed=2)
    if "classes" in kind:
        y = y.mask(np.arange(300) % 3 == 0, "a")
    else:
        y["time"] /= 2
    model = fitted(kind)
    assert_array_equal(model.calibrate(views, y).predict(views), model.predict(views))
    model.calibrate(views, y, probabilities=True).save(tmp_path / "copy.mv")
    copy = mv.load_model(tmp_path / "copy.mv")
    assert_printed_is_model(copy, awkward_rows())
    if "classes" in kind:
        assert copy.predict_proba(views)[:, 0].mean() == pytest.approx((y == "a").mean(), abs=0.01)
    else:
        early = ((y["time"] <= 0.1) & (y["event"] == 1)).mean()
        assert copy.predict_incidence(views, [0.1])[:, 0].mean() == pytest.approx(early, abs=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_the_coefficients_give_the_answers_and_the_explanations(kind):
    model, views = fitted(kind), study(kind, 20, seed=3)[0]
    views["clinic"] = views["clinic"].fillna({"age": 50, "stage": "unheard of"})
    X = as_table(views)
    X["clinic:seen"] = (pd.to_datetime(X["clinic:seen"]) - pd.Timestamp(0)).dt.days
    X = pd.get_dummies(X, prefix_sep="=", dtype=float)[model.coefficients_.index]
    total = (model.intercept_ + X @ model.coefficients_).to_numpy()
    if kind == "three classes":
        assert_allclose(special.softmax(total, 1), model.predict_proba(views))
    elif kind == "two classes":
        assert_allclose(special.expit(total), model.predict_proba(views)[:, 1])
    else:
        assert_allclose(total, model.predict(views))
        sums = model.explain(views).groupby(level=0)["contribution"].sum()
        assert np.ptp(total - sums) < 1e-9 * np.ptp(total)


def wide_study(seed, strength):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(2150, 120))).add_prefix("x")
    y = strength * (2.5 * X["x0"] + 1.5 * (X["x1"] - X["x50"])) + rng.logistic(size=len(X)) > 0
    X.columns = [f"{'abc'[j // 40]}:{name}" for j, name in enumerate(X)]
    return X, y


@cache
def wide_panel(strength=1.0):
    X, y = wide_study(0, strength)
    model = mv.PanelClassifier(max_features=3, max_error=0.2, random_state=0)
    return model.fit(X[:150], y[:150]), X[150:], y[150:]


def test_new_samples_need_only_the_panels_columns():
    model, X, _ = wide_panel()
    assert model.coefficients_.index.tolist() == ["a:x0", "a:x1", "b:x50"]
    own = X[model.coefficients_.index][:200]
    with quietly() as warnings:
        table = model.assess(own).to_frame()
    pd.testing.assert_frame_equal(table, model.assess(X[:200]).to_frame())
    assert warnings == []
    assert model.shift(own).empty
    shifted = model.shift(X.assign(**{name: X[name] + 1 for name in ("a:x1", "c:x99")}))
    assert shifted.set_index("feature")["matters"].to_dict() == {"x1": True, "x99": False}


def test_doubtful_values_widen_the_sets_and_refer_but_leave_the_formula_alone():
    model, X, y = wide_panel()
    assert model.assess(X).accepted.mean() > 0.5
    for column in (X["a:x0"] + 40, np.nan, 2.5 * X["a:x0"] + 8):
        result = model.assess(X.assign(**{"a:x0": column}))
        assert result.prediction_set[np.arange(len(y)), y.astype(int)].mean() > 0.9
        assert result.accepted.mean() < 0.1
    with pytest.warns(mv.ManyviewWarning, match="'a:x0' lie far outside"):
        assert model.predict(X[:1].assign(**{"a:x0": 40.0})).all()


def test_held_out_rows_show_that_a_panel_of_noise_knows_nothing():
    model, X, y = wide_panel(strength=0.0)
    result = model.assess(X)
    assert result.prediction_set[np.arange(len(y)), y.astype(int)].mean() > 0.85
    assert not result.accepted.any()
    assert result.confidence.mean() < 0.6


@pytest.mark.slow
def test_the_calibration_slope_is_near_one_in_small_studies():
    slopes = []
    for seed in range(7):
        X, y = wide_study(seed, 0.6)
        model = mv.PanelClassifier(random_state=0).fit(X[:150], y[:150])
        log_odds = special.logit(model.predict_proba(X[150:])[:, 1:])
        slopes.append(LogisticRegression(C=1e6).fit(log_odds, y[150:]).coef_.item())
    assert 0.8 < np.median(slopes) < 1.25


def test_weights_describe_the_population_and_many_rows_give_the_true_coefficients(monkeypatch):
    monkeypatch.setattr("manyview.fitting.panel.engine.MAX_SEARCH_ROWS", 1000)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"v:dose": rng.normal(500, 100, 4000), "v:idle": rng.normal(size=4000)})
    is_counted = np.arange(4000) % 2 == 0
    y = np.where(is_counted, 7 + 0.02 * X["v:dose"], 0) + rng.normal(size=4000)
    model = mv.PanelRegressor(max_features=1, random_state=0)
    model.fit(X, y, groups=False, sample_weight=is_counted + 1e-4)
    assert model.coefficients_.to_dict() == {"v:dose": pytest.approx(0.02, rel=0.05)}
    assert model.intercept_ == pytest.approx(7, abs=0.4)


def test_one_slip_in_training_does_not_flatten_a_coefficient():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["v:a", "v:b"])
    y = 2 * X["v:a"] - X["v:b"]
    X.iloc[0, 0] = 1e6
    model = mv.PanelRegressor(random_state=0).fit(X, y)
    assert_allclose(model.coefficients_, [2, -1], atol=0.05)


def test_the_other_terms_make_up_for_a_missing_view():
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    X = pd.DataFrame({"a:x": y + 0.2 * rng.normal(size=300), "b:x": y + 0.4 * rng.normal(size=300)})
    predicted = mv.PanelRegressor(random_state=0).fit(X, y).predict(X[["b:x"]])
    assert np.polyfit(predicted, y, 1)[0] == pytest.approx(1, abs=0.1)


def test_class_weights_move_only_the_intercept():
    views, y = study("two classes")
    plain = fitted("two classes")
    tilted = estimator("two classes", max_features=6, always=ALWAYS, class_weight={"b": 3})
    assert_array_equal(tilted.fit(views, y).coefficients_, plain.coefficients_)
    assert tilted.intercept_ - plain.intercept_ == pytest.approx(math.log(3), abs=1e-3)


def test_the_partial_likelihood_is_efrons():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 2))
    time, event = np.ceil(3 * rng.exponential(np.exp(-x[:, 0]))), rng.random(80) < 0.7
    likelihood = Cox(np.column_stack([time, event, 0 * time]), np.ones(80))
    found, expansion = likelihood.maximise(x, np.zeros(2), np.zeros((2, 1)))
    reference = PHReg(time, x, event, ties="efron").fit()
    assert_allclose(found[:, 0], reference.params, atol=2e-3)
    assert_allclose(np.linalg.inv(expansion.hessian(x)), reference.cov_params(), atol=1e-4)


def test_competing_events_are_not_taken_for_censoring():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2500)
    ever = 1 - 0.6 ** np.exp(0.8 * x)  # Fine and Gray's own simulation
    draw = rng.random(2500)
    time_to_cause = -np.log1p(-(1 - (1 - np.minimum(draw, 0.999 * ever)) ** np.exp(-0.8 * x)) / 0.4)
    time, censored = (
        np.where(draw < ever, time_to_cause, rng.exponential(size=2500)),
        rng.uniform(0, 4, 2500),
    )
    event = np.where(censored < time, 0, np.where(draw < ever, 2, 1))
    y = pd.DataFrame({"time": np.minimum(time, censored), "event": event})
    model = mv.PanelSurvival(cause=2, random_state=0).fit(x[:, None], y)
    assert model.coefficients_.item() == pytest.approx(0.8, abs=0.08)
    incidence = model.predict_incidence(x[:, None], [1.0])[..., 0]
    assert np.abs(incidence[:, 1] - 1 + (1 + 0.4 * np.expm1(-1)) ** np.exp(0.8 * x)).mean() < 0.02
    assert np.abs(incidence[:, 0] + (1 - ever) * np.expm1(-1)).mean() < 0.02
    median = model.assess(x[:5, None]).median_time
    assert_allclose(np.diag(model.predict_survival(x[:5, None], median)), 0.5, atol=0.005)


def test_text_is_left_out_with_a_notice_and_cannot_be_forced_in(caplog):
    table, y = reviews()
    with caplog.at_level("INFO", "manyview"):
        model = mv.PanelClassifier(random_state=0).fit({"shop": table}, y)
    assert "free text: 'review'" in caplog.text
    assert {"shop:age"} <= set(model.coefficients_.index) <= {"shop:age", "shop:bought"}
    assert_array_equal(
        model.predict({"shop": table[["age", "bought"]]}), model.predict({"shop": table})
    )
    with pytest.raises(mv.InputError, match="'review' is free text"):
        replace(model, always="review").fit({"shop": table}, y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"always": ["Age"]}, "has no 'Age'"),
        ({"always": ALWAYS, "max_features": 2}, "max_features=5"),
    ],
)
def test_columns_that_cannot_be_forced_in_are_named(parameters, message):
    with pytest.raises(mv.InputError, match=message):
        estimator("number", **parameters).fit(*study("number"))


@pytest.mark.slow
@pytest.mark.usefixtures("cheap_defaults")
def test_the_commands_print_the_formula_and_report_on_it(run, monkeypatch):
    monkeypatch.setattr("manyview.fitting.panel.survey.N_RESAMPLES", 5)
    monkeypatch.setattr("manyview.fitting.panel.search.MAX_REPEATS", 1)
    views, y = study("survival", 90)
    views["rna"] = views["rna"].rename(columns={"g1": "<b>g1"})[["g0", "<b>g1"]]
    for name, table in (views | {"y": y}).items():
        table.set_axis([f"s{i}" for i in table.index]).to_csv(f"{name}.csv")
    data = "clinic.csv", "rna.csv", "--labels", "y.csv", "--survival", "time,event"
    options = "--method", "panel", "--max-features", 3, "--always", "<b>g1", "--horizon", 0.77
    printed = run("fit", *data, *options, "-o", "m.mv").out
    model = mv.load_model("m.mv")
    assert str(model.formula([0.77])).split("\n\n")[1] in printed
    run("evaluate", *data, *options, "--folds", 2, "-o", "evaluation")
    for page in (Path("m.formula.html").read_text(), Path("evaluation/report.html").read_text()):
        assert "rna:&lt;b&gt;g1" in page
        assert "<b>" not in page
        assert all(title in page for title in (">0.77<", "Hazard ratios", "Size of the panel"))
    run("predict", "m.mv", *data[:2], "--times", 0.77, "--explain", "why.csv", "-o", "p.csv")
    assert_allclose(pd.read_csv("p.csv")["risk"], model.predict(views), atol=1e-4)
    run("validate", "m.mv", *data, "-o", "validation")
    assert "The formula" in Path("validation/report.html").read_text()


@pytest.mark.parametrize(("positive", "shown"), [(None, "ill"), ("well", "well")])
def test_a_page_has_the_formula_and_the_ratios_of_the_class_of_interest(positive, shown):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"lab:glucose": rng.normal(size=120)})
    y = np.where(2 * X["lab:glucose"] + rng.logistic(size=120) > 1.5, "ill", "well")
    model = mv.PanelClassifier(random_state=0).fit(X, y)
    panel = PanelAnalysis.of(model, positive=positive)
    assert model.coefficients_.iloc[0] < 0
    assert f"probability of {shown!r}" in str(panel.formula)
    intercept, slope = panel.formula.terms["coefficient"].astype(float)
    right = model.predict_proba(X)[:, list(model.classes_).index(shown)]
    assert_allclose(special.expit(intercept + slope * X["lab:glucose"]), right, atol=1e-4)
    assert (panel.effects[f"odds ratio for {shown}"][0] > 1) == (shown == "ill")
