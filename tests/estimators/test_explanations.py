"""Why a sample got its answer, and what to measure next."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from samples import blobs, outcomes, reviews

import manyview as mv

pytestmark = pytest.mark.filterwarnings("ignore:.*(too few training|identifiers)")

CAUSES = {"a3", "a50", "b7"}


def planted(n, seed):
    rng = np.random.default_rng(seed)
    X = {view: pd.DataFrame(rng.normal(size=(n, 100))).add_prefix(view) for view in "ab"}
    return X, X["a"]["a3"] - X["a"]["a50"] + X["b"]["b7"]


@pytest.mark.usefixtures("few_rounds")
@pytest.mark.parametrize("task", ["classify", "regress", "survive"])
def test_a_feature_that_decides_the_outcome_comes_first(task):
    (X, signal), (new, _) = planted(400, 0), planted(100, 1)
    model, y = {
        "classify": (mv.TrustedClassifier(), signal > 0),
        "regress": (mv.TrustedRegressor(), 50 + 10 * signal),
        "survive": (mv.TrustedSurvival(), pd.DataFrame({"time": np.exp(-signal), "event": True})),
    }[task]
    table = model.set_params(random_state=0).fit(X, y).explain(new)
    assert list(table) == ["sample", "view", "feature", "value", "contribution"]
    assert table.groupby("sample")["feature"].first().isin(CAUSES).mean() >= 0.85
    assert (
        table.groupby("sample")["contribution"].agg(lambda c: c.abs().is_monotonic_decreasing).all()
    )
    assert_allclose(table[table["feature"] == "b7"]["value"], new["b"]["b7"])
    if task != "classify":
        gaps = model.predict(new) - table.groupby("sample")["contribution"].sum()
        assert gaps.std() < 0.05 * model.predict(new).std()


@pytest.mark.usefixtures("few_rounds")
def test_a_rule_that_only_trees_can_learn_is_explained_too():
    (X, _), (new, _) = planted(400, 0), planted(50, 1)
    model = mv.TrustedClassifier(learners="trees", random_state=0).fit(X, X["a"]["a3"].abs() < 0.67)
    top = model.explain(new, top=1)
    assert (top["feature"] == "a3").mean() > 0.95
    assert (top["contribution"] > 0).mean() > 0.9


@pytest.mark.core
def test_contributions_are_for_the_users_own_columns_and_the_views_that_a_row_has():
    table, y = reviews()
    table["size"] = np.where(y == "good", "M", "XL")
    model = mv.TrustedClassifier(learners="linear").fit({"shop": table}, y)
    rows = table[:2].assign(review=[table["review"].iloc[0], None])
    found = model.explain(rows).set_index(["sample", "feature"])["value"]
    assert found["r0"].to_dict() == rows.drop(columns="order").iloc[0].to_dict()
    assert set(found["r1"].index) == {"age", "bought", "size"}
    pd.testing.assert_frame_equal(model.explain(rows[:1]), model.explain(rows)[:4], atol=1e-4)


def by_pair(n, rng):
    """The first view tells the pair of classes, and each other view tells one pair apart."""
    y = rng.integers(4, size=n)
    shifts = {"first": 4 * (y // 2), "low": 3 * (y == 1), "high": 3 * (y == 3)}
    return {
        view: rng.normal(size=(n, 3)) + np.outer(x, [1, 0.5, 0]) for view, x in shifts.items()
    }, y


def by_gate(n, rng):
    """A feature that says nothing of the class says which other view does."""
    y, gate = rng.integers(2, size=(2, n))
    shifts = {"first": 4 * gate, "low": (6 * y - 3) * gate, "high": (6 * y - 3) * (1 - gate)}
    return {
        view: rng.normal(size=(n, 3)) + np.outer(x, [1, 0.5, 0]) for view, x in shifts.items()
    }, y


@pytest.mark.parametrize("draw", [by_pair, by_gate])
@pytest.mark.usefixtures("few_rounds")
def test_following_next_view_beats_any_fixed_view(draw):
    rng = np.random.default_rng(0)
    model, (X, y) = mv.TrustedClassifier(random_state=0).fit(*draw(500, rng)), draw(400, rng)
    gains = model.next_view({"first": X["first"]})
    assert gains["first"].isna().all()
    right = {v: model.predict({"first": X["first"], v: X[v]}) == y for v in ("low", "high")}
    followed = np.where(gains.idxmax(axis=1) == "low", right["low"], right["high"])
    assert followed.mean() > max(each.mean() for each in right.values()) + 0.12


@pytest.mark.parametrize("task", ["regress", "survive"])
@pytest.mark.core
def test_a_view_of_noise_promises_little_whatever_the_outcome(task):
    views, labels = blobs(150, spread=1)
    views["clinic"] = (
        views["clinic"]
        .set_axis(np.roll(labels.index, 1))
        .sample(frac=1, random_state=0)
        .set_axis(labels.index)
    )
    model = {"regress": mv.TrustedRegressor, "survive": mv.TrustedSurvival}[task](learners="linear")
    gains = model.fit(views, outcomes(labels)[task]).next_view({"protein": views["protein"]}).mean()
    assert gains["rna"] > 4 * gains["clinic"] >= 0


def test_an_answer_that_no_view_gives_is_referred():
    rng, y = np.random.default_rng(0), np.arange(450) % 3
    X = {view: 2.2 * y[:, None] + rng.normal(size=(450, 2)) for view in "ab"}
    model = mv.TrustedClassifier(max_error=0.3, random_state=0).fit(X, y)
    result = model.assess({"a": [[0.7, 0.7]], "b": [[3.7, 3.7]]})
    assert result.view_probability[0].argmax(axis=1).tolist() == [0, 2]
    assert (result.reason[0], result.prediction_set[0, [0, 2]].all()) == ("views disagree", True)


@pytest.mark.usefixtures("few_rounds")
def test_predict_explains_and_names_the_next_view_for_a_referred_sample(run):
    X, y = by_pair(300, np.random.default_rng(0))
    mv.TrustedClassifier(random_state=0).fit(X, y).save("m.mv")
    np.save("first.npy", X["first"][:20])
    run("predict", "m.mv", "first.npy", "-o", "p.csv", "--explain", "why.csv", "--report", "p.html")
    assert (
        pd.read_csv("p.csv")["next_view"].tolist() == np.where(y[:20] < 2, "low", "high").tolist()
    )
    assert len(pd.read_csv("why.csv")) == 20 * 3
    assert "measure next" in Path("p.html").read_text(encoding="utf-8")
