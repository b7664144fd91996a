"""Which value is the event, and where the times are."""

import numpy as np
import pandas as pd
import pytest

import manyview as mv
from manyview.data.events import events_in
from manyview.outcomes.survival import SurvivalTarget

NAN = np.nan


def events(header, values, option=None):
    table = pd.DataFrame({"t": range(1, len(values) + 1), header: values})
    return events_in(table, "t", option or header)["event"].tolist()


@pytest.mark.parametrize(
    "header",
    [
        *("CNSR", "OS.CNSR", "censored", "is_censored", "alive", "Survived", "isAlive"),
        *("event_free", "alive_at_last_contact", "status (0=dead, 1=alive)", "x (1=censored)"),
        *("x (1=progression free)", "x (1=no relapse, 0=relapse)", "x (0=dead, 1=not dead)"),
    ],
)
def test_one_is_a_censored_time_under(header):
    assert events(header, [0, 1]) == [1, 0]


@pytest.mark.parametrize(
    "header",
    [
        *("event", "status", "OS", "OS_STATUS", "death", "uncensored", "survival_status"),
        *("census_death", "event_free_survival_event", "death (0=no, 1=yes)", "died (no/yes)"),
        *("censor (1=dead)", "x (0=event free, 1=dead)", "x (0=relapse-free, 1=relapse)"),
        *("x (no event=0, event=1)", "x (0=none)"),
    ],
)
def test_one_is_the_event_under(header):
    assert events(header, [0, 1]) == [0, 1]


@pytest.mark.parametrize(
    "header", ["cens", "censor", "censorship", "overall_survival", "dead_or_alive", "no_event"]
)
def test_a_header_that_is_used_both_ways_stops_until_the_value_is_named(header):
    with pytest.raises(mv.InputError, match=f"{header}=1.* or .*{header}=0"):
        events(header, [0, 1])
    assert events(header, [0, 1], f"{header}=0") == [1, 0]
    assert events(header, [False, True], f"{header}=1") == [0, 1]


@pytest.mark.parametrize(
    ("header", "values", "right"),
    [
        ("CNSR", [0, 1, 2], [1, 0, 0]),
        ("alive", ["no", "yes"], [1, 0]),
        ("alive", [False, True], [1, 0]),
        ("alive", ["Dead", "Alive"], [1, 0]),
        ("censor", ["1:DECEASED", "0:LIVING"], [1, 0]),
        ("status", ["0:Progressed", "1:Progression Free"], [1, 0]),
        ("alive (1=yes, 2=no)", [2, 1], [1, 0]),
        ("status (1=alive, 2=dead)", [2, 1], [1, 0]),
    ],
)
def test_values_are_read_with_their_header(header, values, right):
    assert events(header, values) == right


def test_several_events_in_a_legend_are_not_merged_in_silence():
    with pytest.warns(mv.ManyviewWarning, match="all count as the one event"):
        assert events("status (0=censored, 1=relapse, 2=death)", [0, 1, 2]) == [0, 1, 1]


def test_to_be_free_of_the_event_is_no_competing_cause():
    table = pd.DataFrame({"t": 1, "status": ["censored", "no event", "relapse", "death"]}, range(4))
    assert events_in(table, "t", "status", cause="relapse")["event"].tolist() == [0, 0, 1, 2]


def test_a_cause_that_never_occurs_is_named():
    labels = events_in(pd.DataFrame({"t": 1, "status": [0, 1, 2]}), "t", "status", cause=3)
    with pytest.raises(mv.InputError, match="no event of cause 3"):
        SurvivalTarget.of(labels).require_learnable()


def test_a_value_that_never_occurs_is_no_event():
    with pytest.raises(mv.InputError, match="never 'died'"):
        events("status", ["dead", "alive"], "status=died")


REGISTRY = pd.DataFrame(
    {
        "vital_status": ["Dead"] * 3 + ["Alive"] * 3,
        "days_to_death": [10, 20, 30, NAN, NAN, NAN],
        "days_to_last_followup": [5, NAN, NAN, 40, 50, 60],
        "months_to_last_contact": 99,
    }
)


@pytest.mark.parametrize("time", ["days_to_death", "days_to_last_followup"])
def test_times_in_two_columns_are_put_together(time):
    table = events_in(REGISTRY, time, "vital_status")
    assert table["time"].tolist() == [10, 20, 30, 40, 50, 60]


def test_the_censored_are_never_all_left_out():
    with pytest.raises(mv.InputError, match="missing for 3 of the 3 censored"):
        events_in(REGISTRY.drop(columns="days_to_last_followup"), "days_to_death", "vital_status")


def test_an_estimator_reads_the_header_of_a_column_that_it_is_given_by_name(folder):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=120)
    days, alive = np.exp(-risk + rng.normal(0, 0.3, 120)), rng.random(120) < 0.2
    pd.DataFrame({"days": days, "alive": alive.astype(int)}).to_csv("about.csv", index=False)
    data = mv.read_views(pd.DataFrame({"risk": risk}), metadata="about.csv")
    model = mv.TrustedSurvival(learners="linear", random_state=0)
    by_name = model.fit(data, ("days", "alive")).predict(data)
    by_value = model.fit(data, pd.DataFrame({"time": days, "event": ~alive})).predict(data)
    np.testing.assert_allclose(by_name, by_value, atol=1e-4)
