"""Structure that the default clusterer must find, and structure that it must not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score as ari

import manyview as mv


def fit(X, n_clusters="auto"):
    return mv.ConsensusClusterer(n_clusters, random_state=0).fit(X)


def groups(sizes, spread, views="ab", width=10, seed=0):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    centres = {view: rng.normal(0, spread, (len(sizes), width)) for view in views}
    return {view: centres[view][y] + rng.normal(size=(len(y), width)) for view in views}, y


def along(basis, rng):
    noise = {view: rng.normal(size=(len(basis), 10)) for view in "ab"}
    return {view: basis @ rng.normal(size=(basis.shape[1], 10)) + noise[view] for view in noise}


@pytest.mark.parametrize("has_stage", [False, True])
@pytest.mark.usefixtures("one_trial")
def test_a_few_categories_are_no_clusters(has_stage):
    (X, y), rng = groups([80] * 3, 2, "a"), np.random.default_rng(1)
    record = {"sex": rng.choice(["f", "m"], 240), "smoker": rng.choice(["no", "once", "yes"], 240)}
    if has_stage:  # which goes with the subtypes, and so gives the record a weight
        stage = np.where(rng.random(240) < 0.5, y, rng.integers(3, size=240))
        record["stage"] = np.take(["I", "II", "III"], stage)
    model = fit(X | {"record": pd.DataFrame(record)})
    assert ari(y, model.labels_) > 0.9
    assert (model.view_weights_["record"] > 0.05) == has_stage


@pytest.mark.usefixtures("one_trial")
def test_answers_that_go_together_are_clusters():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    answers = rng.random((300, 14)) < rng.choice([0.07, 0.93], (3, 14))[y]
    assert ari(y, fit([answers[:, :7] * 1, answers[:, 7:] * 1]).labels_) > 0.85


@pytest.mark.parametrize("width", [3, 10])
@pytest.mark.parametrize("n_clusters", ["auto", 3])
def test_small_clusters_are_found_beside_a_large_one(width, n_clusters):
    X, y = groups([300, 25, 12], 9 / width**0.5, width=width, seed=1)
    model = fit(X, n_clusters)
    assert (model.n_clusters_, ari(y, model.labels_) > 0.95) == (3, True)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: pd.DataFrame(rng.choice(["yes", "no", "unsure"], (250, 3))).add_prefix("q"),
        lambda rng: rng.choice(5, (250, 3), p=[0.35, 0.1, 0.1, 0.1, 0.35]),
        lambda rng: rng.lognormal(size=(250, 3)) * (rng.random((250, 3)) < 0.5),
    ],
    ids=["categories", "ratings", "many zeros"],
)
@pytest.mark.usefixtures("one_trial")
def test_independent_columns_are_one_cloud(draw):
    rng = np.random.default_rng(0)
    with pytest.warns(mv.ManyviewWarning, match="one cloud"):
        model = fit({view: draw(rng) for view in "ab"})
    assert (model.n_clusters_, model.gradient_) == (1, None)


@pytest.mark.usefixtures("one_trial")
def test_a_gradient_is_named_with_its_features(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.uniform(-3, 3, (300, 1))
    table = pd.DataFrame(
        age * [2, -2, 1.5, 0, 0, 0] + rng.normal(size=(300, 6)), columns=[*"pqrstu"]
    )
    X = {"a": table[[*"prs"]], "b": table[[*"qtu"]]}
    with pytest.warns(mv.ManyviewWarning, match="one gradient with no break"):
        model = fit(X)
    signs = np.sign(model.gradient_.set_index("feature")["correlation"])
    assert (signs * signs["p"]).to_dict() == {"p": 1, "q": -1, "r": 1}
    assert "one gradient" in " ".join(mv.report.cluster_report(model, X, tmp_path / "r.html"))


@pytest.mark.parametrize("turn", [0.5, 1], ids=["an arc", "a cycle"])
@pytest.mark.usefixtures("one_trial")
def test_a_bent_course_has_no_clusters_either(turn):
    rng = np.random.default_rng(1)  # about one draw in twenty has a break by chance
    angles = rng.uniform(0, 2 * np.pi * turn, (350, 1))
    with pytest.warns(mv.ManyviewWarning, match="one gradient"):
        assert fit(along(3 * np.hstack([np.cos(angles), np.sin(angles)]), rng)).n_clusters_ == 1


@pytest.mark.usefixtures("one_trial")
def test_groups_on_one_line_are_no_gradient():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    model = fit(along(3 * y[:, None] + rng.normal(0, 0.2, (300, 1)), rng))
    assert (ari(y, model.labels_) > 0.9, model.gradient_) == (True, None)


def mixed_up(gaps):
    rng, y = np.random.default_rng(0), np.arange(480) % 4
    X = {name: gap * np.eye(4, 10)[y] + rng.normal(size=(480, 10)) for name, gap in gaps.items()}
    donors = np.concatenate([rng.permutation(240), np.arange(240, 480)])
    return X | {"sharp": X["sharp"][donors]}, y, y[donors] != y


@pytest.mark.usefixtures("one_trial")
def test_samples_whose_views_disagree_are_named_and_placed_by_the_others():
    X, y, is_wrong = mixed_up({"a": 3.5, "b": 3.5, "sharp": 8})
    with pytest.warns(mv.ManyviewWarning, match="view 'sharp' does not go with the others"):
        model = fit(X, 4)
    table = model.assign(X)
    is_named = table["disagreeing_view"] == "sharp"
    assert is_named[is_wrong].mean() > 0.7
    assert is_named[~is_wrong].mean() < 0.05
    assert table["weight:sharp"][is_wrong].mean() < 0.05 < 0.15 < table["weight:sharp"][240:].mean()
    assert ari(y, model.labels_) > 0.95


@pytest.mark.filterwarnings("ignore:.*does not go with")
@pytest.mark.usefixtures("one_trial")
def test_of_two_views_that_disagree_the_first_is_believed():
    X, y, _ = mixed_up({"a": 5, "sharp": 8})
    assert ari(y, fit(X, 4).labels_) > 0.9
    assert ari(y, fit(dict(reversed(X.items())), 4).labels_) < 0.5


@pytest.mark.parametrize("spread_of_third", [1, 0], ids=["three", "two and noise"])
@pytest.mark.usefixtures("one_trial")
def test_views_that_agree_are_not_doubted(spread_of_third):
    X = groups([100] * 4, 1)[0] | groups([100] * 4, spread_of_third, "c", seed=1)[0]
    assert (fit(X, 4).assign(X)["disagreeing_view"] != "").mean() < 0.01


@pytest.mark.usefixtures("one_trial")
def test_levels_nest_for_new_samples_too():
    rng, fine = np.random.default_rng(0), np.arange(960) % 12
    centres = 3 * rng.normal(size=(3, 16))[np.arange(12) // 4] + rng.normal(0, 0.7, (12, 16))
    old, new = np.split(centres[fine] + rng.normal(size=(960, 16)), 2)
    model = fit(np.hsplit(old, 2))
    placed = model.assign(np.hsplit(new, 2)).filter(like="level:").to_numpy()
    levels = pd.DataFrame(np.vstack([model.levels_, placed]))
    assert levels.shape[1] > 1
    for level in levels.columns[1:]:
        assert_array_equal(levels.groupby(level)[level - 1].nunique(), 1)


@pytest.mark.usefixtures("one_trial")
def test_a_saved_clusterer_has_neither_names_nor_rows(tmp_path):
    X, _ = groups([100] * 3, 2)
    names = [f"patient-{i:03}" for i in range(300)]
    X = {view: pd.DataFrame(values, names) for view, values in X.items()}
    fit(X).save(tmp_path / "model.mv")
    assert b"patient-" not in (tmp_path / "model.mv").read_bytes()
    model = mv.load_model(tmp_path / "model.mv")
    space, centroids = model.placer_.locator.space, model.placer_.centroids[0]
    rows = space.points(space.locate(model.prepare(X).data))[0]
    assert len(centroids) <= 30
    assert (rows @ centroids.T).max() < 0.998
