"""Survival statistics against their definitions, SciPy, scikit-survival and lifelines."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.duration.hazard_regression import PHReg

import manyview as mv
from manyview.analysis.associations import relate
from manyview.analysis.clusters.adjusted import adjusted_survival
from manyview.analysis.cox import BreslowCox, RidgeCox, cox_weights
from manyview.analysis.survival import SurvivalByGroup, log_rank
from manyview.analysis.tasks.survival import SurvivalAnalysis
from manyview.data.events import events_in
from manyview.outcomes.concordance import concordance
from manyview.outcomes.survival import SurvivalTarget, kaplan_meier, survival_at

seeds = st.integers(0, 10_000)


class TrueAnswers:
    """The risk is the log of the hazard."""

    def __init__(self, risk):
        self.prediction = risk

    def incidence(self, times):
        return 1 - np.exp(-np.outer(np.exp(self.prediction), times) / 20)


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [
        (
            np.asarray,
            {
                "harrell_c": 0.7184115523,
                "uno_c": 0.7201309948,
                "integrated_brier": 0.1528596534,
                "log_rank": 0.1352604253,
            },
        ),
        (np.ceil, {"harrell_c": 0.7206800086, "log_rank": 0.1319745302}),
    ],
    ids=["exact", "tied"],
)
def test_metrics_equal_those_of_scikit_survival_and_lifelines(rounding, expected):
    """The scores are scikit-survival 0.28.0's, and the log-rank test is lifelines 0.30.3's.

    scikit-survival weights an event by G(T), so its weighted scores serve only without ties.
    """
    rng = np.random.default_rng(0)
    risk = rng.normal(size=120).round(1)
    due, left = rng.exponential(20 * np.exp(-risk)), rng.exponential(40, 120)
    time, event = rounding(np.minimum(due, left)), due < left
    task = SurvivalAnalysis.of(SurvivalTarget(np.column_stack([time, event])), 0.9, None)
    rows = task.measure(TrueAnswers(risk), np.arange(120))
    figures = {name: values.mean() for name, values in rows.items()}
    figures["log_rank"] = log_rank(time, event, np.arange(120) % 3)
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@given(seeds, st.integers(8, 70))
def test_concordance_counts_the_pairs_of_its_definition(seed, n):
    rng = np.random.default_rng(seed)
    risk, time, event = rng.integers(6, size=n), rng.permutation(n) // 2, np.arange(n) % 4 > 0
    pairs = [
        (1 + np.sign(risk[i] - risk[j])) / 2
        for i in np.flatnonzero(event)
        for j in range(n)
        if time[i] < time[j] or (time[i] == time[j] and not event[j])
    ]
    assert concordance(risk, time, event) == pytest.approx(np.mean(pairs))


@given(seeds)
def test_the_log_rank_test_of_two_groups_is_scipys(seed):
    rng, groups = np.random.default_rng(seed), np.arange(40) % 2
    time, event = rng.integers(1, 12, 40), rng.random(40) < 0.7
    samples = [stats.CensoredData.right_censored(time[k::2], ~event[k::2]) for k in (0, 1)]
    assert log_rank(time, event, groups) == pytest.approx(stats.logrank(*samples).pvalue)


def test_a_group_with_no_one_at_risk_takes_no_degree_of_freedom():
    time, event, groups = np.arange(30.0), np.arange(30) >= 6, np.repeat([2, 0, 1], [6, 12, 12])
    assert log_rank(time, event, groups) == pytest.approx(log_rank(time[6:], event[6:], groups[6:]))


def test_a_curve_that_ends_at_exactly_a_half_has_a_median():
    events = pd.DataFrame({"time": np.arange(1.0, 25), "event": np.arange(24) < 12})
    assert SurvivalByGroup.compare(events, np.zeros(24, int)).table["median"].tolist() == [12]


def test_censored_times_in_the_metadata_get_a_log_rank_test_or_none():
    groups, time = np.arange(80) % 2, np.random.default_rng(0).uniform(1, 9, 80)
    about = pd.DataFrame({"TTD": time, "died": groups == 1, "pfs_months": time})
    table = relate(about, groups).set_index("column")
    assert table.loc["TTD", ["kind", "related"]].tolist() == ["survival", True]
    assert "pfs_months" not in table.index


@pytest.mark.parametrize(
    "words",
    [(1, 0), (True, False), ("TRUE", "false"), ("Dead", "Alive"), ("1:DECEASED", "0:LIVING")],
)
def test_events_are_read_as_people_write_them(words):
    about = pd.DataFrame({"t": [1, 2], "e": words})
    assert events_in(about, "t", "e")["event"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("tr", "as in R.*competing events"),
        ("et", "must be numbers"),
        ("ne", "never negative"),
        ("tx", "no column"),
    ],
)
def test_unclear_events_and_times_are_never_guessed(columns, message):
    about = pd.DataFrame({"t": [1, 2], "n": [3, -1], "e": ["dead", "alive"], "r": [1, 2]})
    with pytest.raises(mv.InputError, match=message):
        events_in(about, *columns)


def test_adjusting_for_what_clusters_merely_follow_removes_their_effect():
    rng = np.random.default_rng(0)
    about = pd.DataFrame({"age": rng.normal(60, 10, 600), "sex": rng.choice(["f", "m"], 600)})
    time = rng.exponential(np.exp(-0.07 * (about["age"] - 60)))
    events = pd.DataFrame({"time": time.clip(max=2), "event": time < 2})
    clusters = (about["age"] + rng.normal(0, 5, 600) > 60).to_numpy(int)
    assert adjusted_survival(events, clusters, about[["sex"]]).p_value < 1e-6
    adjusted = adjusted_survival(events, clusters, about)
    table, p_value = adjusted.hazards, adjusted.p_value
    assert p_value > 0.05
    assert p_value == pytest.approx(table["p_value"].iloc[0], abs=0.02)
    design = np.column_stack([clusters, about["age"] - 60, about["sex"] == "m"])
    likelihood = BreslowCox.of(events["time"], events["event"])
    expected = np.abs(cox_weights(design, likelihood, penalty=0))
    assert np.abs(np.log(table["hazard_ratio"].to_numpy(float))) == pytest.approx(
        expected, abs=1e-3
    )


def test_the_name_of_a_covariate_has_no_part_in_the_test_of_the_clusters():
    earlier, clusters = np.arange(60) % 3 // 2, np.arange(60) % 4 // 3
    time = np.random.default_rng(0).exponential(np.exp(-2 * earlier))
    events = pd.DataFrame({"time": time, "event": True})
    p_values = [
        adjusted_survival(events, clusters, pd.DataFrame({name: earlier.astype(str)})).p_value
        for name in ("subtype", "cluster")
    ]
    assert p_values[0] == p_values[1] > 0.05


def test_a_cluster_that_is_censored_before_the_first_event_gets_no_term():
    events = pd.DataFrame({"time": np.arange(1.0, 41), "event": np.arange(40) >= 3})
    clusters = np.r_[2, 2, 2, np.arange(37) % 2]
    about = pd.DataFrame({"age": np.arange(40) * 7 % 11})
    adjusted = adjusted_survival(events, clusters, about)
    at_risk = adjusted_survival(events[3:], clusters[3:], about[3:])
    assert adjusted.hazards["term"].tolist() == ["cluster 1 against 0", "age"]
    assert adjusted.p_value == pytest.approx(at_risk.p_value, abs=1e-4)


def test_terms_that_order_all_the_events_give_no_estimate_and_no_crash(monkeypatch):
    monkeypatch.setattr(PHReg, "hessian", lambda _, weights: np.zeros((len(weights),) * 2))
    events = pd.DataFrame({"time": np.arange(1.0, 13), "event": True})
    adjusted = adjusted_survival(events, np.arange(12) % 2, pd.DataFrame({"age": np.arange(12)}))
    assert adjusted.hazards.empty
    assert np.isnan(adjusted.p_value)


def test_the_simple_rival_treats_ties_by_breslows_rule():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    time, event = np.ceil(3 * rng.exponential(np.exp(-X[:, 0]))), rng.random(80) < 0.7
    expected = PHReg(time, X, event, ties="breslow").fit().params
    weights = cox_weights(X, BreslowCox.of(time, event), penalty=0)
    assert weights == pytest.approx(expected, abs=1e-4)


def test_the_simple_rival_learns_from_one_event():
    y = np.rec.fromarrays([np.arange(1.0, 7), np.arange(6) == 2], names="time,event")
    X = np.random.default_rng(0).normal(size=(6, 2))
    risk = RidgeCox().fit(X, y).predict_event_risk(X, np.array([2.0, 4.0]))
    assert risk == pytest.approx(np.tile([0, 1 - np.exp(-1 / 4)], (6, 1)), abs=1e-3)


@given(seeds)
def test_the_quick_kaplan_meier_estimate_is_scipys(seed):
    rng, at = np.random.default_rng(seed), np.arange(0, 13, 0.5)
    time, event = rng.integers(1, 12, 30), rng.random(30) < rng.random()
    assert survival_at(time, event, at) == pytest.approx(kaplan_meier(time, event).evaluate(at))
