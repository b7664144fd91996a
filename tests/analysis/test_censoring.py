"""Scores and curves of survival with tied times, with no censoring, and past the follow-up."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import manyview as mv
from manyview.analysis.corruptions import choose_donors
from manyview.analysis.cox import RidgeCox
from manyview.analysis.tasks.survival import SurvivalAnalysis
from manyview.outcomes.survival import SurvivalTarget

pytestmark = pytest.mark.usefixtures("coarse_curves")


class YearlyAnswers:
    """The true answers for `yearly_visits`. The risk is the chance of the event in each year."""

    def __init__(self, hazard):
        self.prediction = hazard

    def incidence(self, times):
        return 1 - (1 - self.prediction[:, None]) ** np.floor(times)


def yearly_visits(n_rows, seed=0):
    """Return hazards, the true years of the events, and a task on the censored years."""
    rng = np.random.default_rng(seed)
    hazard = rng.choice([0.1, 0.3, 0.6], n_rows)
    due = rng.geometric(hazard)
    left = rng.geometric(0.25, n_rows)
    labels = pd.DataFrame({"time": np.minimum(due, left), "event": due <= left})
    return hazard, due, SurvivalAnalysis.of(SurvivalTarget.of(labels), 0.9, None)


def uncensored_after(time, event, years):
    """The reverse Kaplan-Meier estimate, as a product over the given years."""
    chance = 1.0
    for year in years:
        censored = np.sum((time == year) & ~event)
        at_risk = np.sum(time > year) + censored  # a tied event has come first
        chance *= 1 - censored / at_risk
    return chance


@pytest.mark.parametrize("seed", range(3))
def test_the_brier_score_and_unos_c_follow_their_definitions_with_heavy_ties(seed):
    hazard, _, task = yearly_visits(80, seed)
    time, event, years = task.target.time, task.target.event, np.unique(task.target.time)
    before = [uncensored_after(time, event, years[years < t]) for t in time]

    briers = []
    for t in task.times:
        total = 0.0
        for i, survival in enumerate((1 - hazard) ** np.floor(t)):
            if time[i] > t:
                total += (1 - survival) ** 2 / uncensored_after(time, event, years[years <= t])
            elif event[i]:
                total += survival**2 / before[i]
        briers.append(total / 80)

    agreements, weights = [], []
    for i in np.flatnonzero(event & (time <= task.times[-1])):
        for j in range(80):
            if time[i] < time[j] or (time[i] == time[j] and not event[j]):
                agreements.append((1 + np.sign(hazard[i] - hazard[j])) / 2)
                weights.append(before[i] ** -2)

    rows = task.measure(YearlyAnswers(hazard), np.arange(80))
    integral = np.mean(np.add(briers[1:], briers[:-1]) / 2)
    assert rows["integrated_brier"].mean() == pytest.approx(integral)
    assert rows["uno_c"].mean() == pytest.approx(np.average(agreements, weights=weights))


def test_the_true_models_brier_score_is_that_without_censoring():
    hazard, due, task = yearly_visits(40_000)
    curves = YearlyAnswers(hazard).incidence(task.times)
    errors = np.mean((curves - (due[:, None] <= task.times)) ** 2, axis=0)
    truth = np.mean((errors[1:] + errors[:-1]) / 2)
    assert task.brier_by_row(curves, np.arange(40_000)).mean() == pytest.approx(truth, abs=0.002)


def test_the_censoring_of_the_training_rows_has_no_part_in_a_score():
    hazard, _, task = yearly_visits(80)
    uncensored = np.column_stack([np.arange(1.0, 41), np.ones(40)])
    with_training = SurvivalTarget(np.vstack([task.target.values, uncensored]))
    rows = np.arange(80)
    judged = SurvivalAnalysis.of(with_training, 0.9, None).judged_on(rows)
    beside_training = judged.measure(YearlyAnswers(hazard), rows)
    alone = task.measure(YearlyAnswers(hazard), rows)
    for name in ("uno_c", "integrated_brier"):
        assert_allclose(beside_training[name], alone[name])


def study(n_rows, seed=0, censored=0.0):
    """Return two views whose first features raise the risk, and the times."""
    rng = np.random.default_rng(seed)
    views = {name: rng.normal(size=(n_rows, 4)) for name in "ab"}
    risk = views["a"][:, 0] + views["b"][:, 0]
    time = np.exp(0.3 * rng.normal(size=n_rows) - risk)
    return views, pd.DataFrame({"time": time, "event": rng.random(n_rows) >= censored})


@pytest.fixture(scope="module")
def model():
    return mv.TrustedSurvival(learners="linear", max_features=2, random_state=0).fit(*study(120))


@pytest.mark.parametrize("censored", [0, 0.04])
def test_a_swapped_view_does_harm_when_nearly_all_have_the_event(censored):
    result = mv.evaluate(RidgeCox(), *study(150, censored=censored), folds=2)
    stress = result.stress.query("model == 'model'").set_index("test")["harrell_c"]
    assert stress["one view swapped"] < stress["as measured"] - 0.2
    assert result.features.query("feature == '1'")["higher_in"].tolist() == ["early event"] * 2


def test_a_panel_gives_the_direction_when_all_have_the_event(model):
    first = model.panel_.query("feature == '1'")
    assert (
        first[["higher_in", "lower_in"]].to_numpy().tolist() == [["early event", "late event"]] * 2
    )


@pytest.mark.parametrize(
    ("counts", "expected"), [([70, 25, 5], [1, 0, 0]), ([10, 10, 80], [1, 1, 0])]
)
def test_tied_times_without_censoring_fall_into_two_strata(counts, expected):
    strata = SurvivalTarget(np.column_stack([np.repeat([1.0, 2, 3], counts), np.ones(100)])).strata
    assert strata.tolist() == np.repeat(expected, counts).tolist()


def test_a_view_comes_from_any_other_row_if_all_are_of_one_class():
    present = (np.arange(12) % 3 > 0)[:, None]
    donors = choose_donors(present, np.zeros(12), present, np.random.default_rng(0))[:, 0]
    assert ((donors != np.arange(12)) == present[:, 0]).all()
    assert present[donors][present].all()


def test_survival_is_unknown_beyond_the_follow_up(model):
    last, views = study(120)[1]["time"].max(), study(5, seed=1)[0]
    times = [1, last, 1.01 * last]
    with pytest.warns(mv.ManyviewWarning, match="missing value"):
        curves = model.predict_survival(views, times)
    assert np.isnan(curves).tolist() == [[False, False, True]] * 5
    with pytest.warns(mv.ManyviewWarning, match="missing value"):
        assert_allclose(model.assess(views, times=times).survival, curves, atol=1e-12)


@pytest.mark.filterwarnings("error:.*followed beyond")
def test_curves_are_scored_only_within_the_follow_up_of_training():
    views, labels = study(200)
    is_short = np.arange(200) < 100
    labels.loc[is_short & (labels["time"] > 0.6), ["time", "event"]] = 0.6, False
    model = mv.TrustedSurvival(learners="linear", random_state=0)
    folds = np.where(is_short, "train", "test")
    evaluation = mv.evaluate(model, views, labels, folds=folds, diagnose=False)

    model.fit({name: view[is_short] for name, view in views.items()}, labels[is_short])
    cohort = {name: view[~is_short] for name, view in views.items()}, labels[~is_short]
    validation = mv.validate(model, *cohort)
    for result in (evaluation, validation):
        assert result.run.task.times[-1] == 0.6
        assert result.settings["horizon"] <= 0.6
        assert result.scores.loc["model", "integrated_brier"] < 0.1
    with pytest.raises(mv.InputError, match=r"`horizon` must be at most 0\.6"):
        mv.validate(model, *cohort, horizon=2)
