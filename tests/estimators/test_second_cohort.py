"""Validation, calibration, batches and drift."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import cluster_accuracy
from scipy import sparse
from sklearn import metrics

import manyview as mv

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*too few (training|samples to calibrate)"),
    pytest.mark.usefixtures("few_resamples"),
]

WIDTH = 30
CENTRES = {v: 0.35 * np.random.default_rng(i).normal(size=(3, WIDTH)) for i, v in enumerate("ab")}


def cohort(n, seed, offset=0.0, signal=1.0, shares=None):
    """Two views, whose features are each off by `offset` deviations, up or down."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=shares)
    names = [f"c{seed}-{i}" for i in range(n)]
    views = {}
    for view, centres in CENTRES.items():
        values = signal * centres[y] + rng.normal(size=(n, WIDTH))
        views[view] = pd.DataFrame(values + offset * rng.choice([-1, 1], WIDTH), names).add_prefix(
            view
        )
    return views, pd.Series(y, names)


def pooled(*cohorts):
    views = {view: pd.concat([each[view] for each, _ in cohorts]) for view in CENTRES}
    batches = np.concatenate([[f"site{k}"] * len(y) for k, (_, y) in enumerate(cohorts)])
    return views, pd.concat([y for _, y in cohorts]), batches


def rows(views, chosen):
    return {name: view.iloc[chosen] for name, view in views.items()}


def survival(y, seed, pace=1.0):
    rng = np.random.default_rng(seed)
    time, end = rng.exponential(np.exp(-y) / pace), rng.uniform(0.5, 3, len(y))
    return pd.DataFrame({"time": np.minimum(time, end), "event": time < end}, y.index)


TRAINING = cohort(240, 0)


@pytest.fixture(scope="module")
def model():
    return mv.TrustedClassifier(learners="linear", random_state=0).fit(*TRAINING)


class TestValidate:
    @pytest.mark.core
    def test_it_agrees_with_scikit_learn(self, model):
        X, y = cohort(150, 1, signal=0.6)
        result, predicted, p = mv.validate(model, X, y), model.predict(X), model.predict_proba(X)
        expected = {
            "accuracy": metrics.accuracy_score(y, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted),
            "macro_f1": metrics.f1_score(y, predicted, average="macro"),
            "auroc": metrics.roc_auc_score(y, p, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, p),
        }
        assert result.scores.loc["model", list(expected)].to_dict() == pytest.approx(expected)
        precision, recall, *_ = metrics.precision_recall_fscore_support(y, predicted)
        specificity = [metrics.recall_score(y != k, predicted != k) for k in range(3)]
        assert_allclose(
            result.classes[["ppv", "sensitivity", "specificity"]].T,
            [precision, recall, specificity],
        )

    def test_it_finds_the_subgroup_in_which_a_promise_is_broken(self, model):
        X, y, site = pooled(cohort(200, 1), cohort(60, 2, signal=0))
        found = mv.validate(model, X, y, metadata=pd.DataFrame({"site": site})).promises
        verdicts = found[found["promise"] == "sets hold the label"].set_index("subgroup")["verdict"]
        assert (verdicts["site0"], verdicts["site1"]) == ("held", "broken")

    def test_it_leaves_out_training_samples_under_any_name(self, model):
        X, y, _ = pooled(cohort(40, 1), (rows(TRAINING[0], slice(3)), TRAINING[1][:3]))
        arrays = {name: view.to_numpy() for name, view in X.items()}
        assert mv.validate(model, arrays, y.to_numpy()).settings["n_in_training"] == 3

    def test_a_cohort_may_lack_a_class_or_a_view_or_have_a_new_class(self, model):
        X, y = cohort(40, 1, shares=[1, 0, 0])
        assert mv.validate(model, {"a": X["a"]}, y.astype(str)).classes["n_samples"].tolist() == [
            40,
            0,
            0,
        ]
        with pytest.warns(mv.ManyviewWarning, match="does not know the class '7'"):
            assert mv.validate(model, X, y.mask(np.arange(40) < 20, 7)).scores.iloc[0, 0] <= 0.5


class TestCalibrate:
    def halves(self, n):
        return (np.split(np.random.default_rng(seed).permutation(n), 2) for seed in range(15))

    @pytest.mark.core
    def test_sets_cover_a_harder_cohort_again_and_the_model_stays_as_it_was(self, model):
        X, y = cohort(120, 1, offset=0.3, signal=0.4)
        before, covered = model.predict_set(X), []
        for first, second in self.halves(120):
            local = model.calibrate(rows(X, first), y)
            covered.append(local.predict_set(rows(X, second))[np.arange(60), y.iloc[second]].mean())
        assert before[np.arange(120), y].mean() < 0.8
        assert 0.89 < np.mean(covered) < 0.97
        assert_array_equal(model.predict_set(X), before)
        assert_allclose(local.predict_proba(X), model.predict_proba(X))

    def test_so_do_intervals(self):
        model = mv.TrustedRegressor(learners="linear", random_state=0).fit(*TRAINING)
        X, y = cohort(120, 1)
        y, covered = y + np.random.default_rng(0).normal(0.7, 0.3, 120), []
        for first, second in self.halves(120):
            low, high = model.calibrate(rows(X, first), y).predict_interval(rows(X, second)).T
            covered.append(np.mean((low <= y.iloc[second]) & (y.iloc[second] <= high)))
        assert mv.validate(model, X, y).promises["verdict"].tolist() == ["broken"]
        assert 0.88 < np.mean(covered) < 0.96

    def test_curves_follow_a_cohort_with_earlier_events(self, tmp_path):
        model = mv.TrustedSurvival(learners="linear", random_state=0).fit(
            TRAINING[0], survival(TRAINING[1], 0)
        )
        (X, y), (later, later_y) = cohort(150, 1), cohort(600, 2)
        model.calibrate(X, survival(y, 1, pace=3)).save(tmp_path / "m.mv")
        local, outcome = mv.load_model(tmp_path / "m.mv"), survival(later_y, 2, pace=3)
        before, after = (mv.validate(each, later, outcome) for each in (model, local))
        assert before.promises["verdict"].tolist() == ["broken"] * 3
        assert after.scores.loc["model", "calibration_error"] < 0.08
        assert_allclose(local.predict(later), model.predict(later))

    def test_it_says_when_the_rows_are_too_few(self, model):
        with pytest.warns(mv.ManyviewWarning, match="too few samples to calibrate on.*needs 9"):
            model.calibrate(*cohort(6, 1))


class TestBatches:
    @pytest.mark.core
    def test_accuracy_bears_offsets_of_two_deviations_in_training_and_after(self, model):
        X, y, batches = pooled(cohort(120, 3, offset=2), cohort(120, 4, offset=2))
        corrected = mv.TrustedClassifier(learners="linear", random_state=0).fit(
            X, y, batches=batches
        )
        (plain, truth), shifted = cohort(400, 5), cohort(400, 5)[0]
        shifted = {name: view + 2 * np.resize([1, -1, -1], WIDTH) for name, view in shifted.items()}
        unshifted = model.score(plain, truth)
        for fitted in (model, corrected):
            assert fitted.score(shifted, truth, batches=["new"] * 400) > unshifted - 0.03
        assert model.score(shifted, truth) < unshifted - 0.1

    def test_clusters_follow_the_biology(self):
        X, y, batches = pooled(cohort(90, 3, 2, signal=2), cohort(90, 4, 2, signal=2))
        model = mv.ConsensusClusterer(3, random_state=0)
        assert cluster_accuracy(y, model.fit_predict(X)) < 0.8
        assert cluster_accuracy(y, model.fit_predict(X, batches=batches)) > 0.95

    def test_a_row_of_a_known_batch_needs_no_others_and_a_new_one_needs_ten(self):
        X, y, batches = pooled(cohort(60, 3, offset=2), cohort(60, 4, offset=2))
        model = mv.GTMCClassifier(epochs=3).fit(X, y, batches=batches)
        one = model.predict_proba(rows(X, [70]), batches=["site1"])
        assert_allclose(one, model.predict_proba(X, batches=batches)[[70]], atol=1e-6)
        with pytest.warns(mv.ManyviewWarning, match="'other' is not corrected"):
            model.predict(rows(X, [70]), batches=["other"])
        with pytest.warns(mv.ManyviewWarning, match="fitted with batches"):
            model.predict(X)

    def test_categories_stay_and_sparse_counts_stay_sparse(self):
        rng, batches = np.random.default_rng(0), np.repeat(["p", "q"], 200)
        counts = sparse.csr_array(rng.poisson(0.4, (400, 20)) * np.repeat([[1], [5]], 200, axis=0))
        X = {"c": counts, "r": pd.DataFrame({"sex": np.where(batches == "p", "f", "m")})}
        model = mv.ConsensusClusterer(2, random_state=0).fit(X, batches=batches)
        record, found = model.prepare(X, batches=batches).data.views
        assert set(record.values.ravel()) == {0, 1}
        assert found.values.nnz == counts.nnz
        assert found.values[:200].sum() == pytest.approx(found.values[200:].sum(), rel=0.1)

    def test_confounding_is_warned_of(self):
        X, y, batches = pooled(
            cohort(60, 3, shares=[0.8, 0.1, 0.1]), cohort(60, 4, shares=[0.1, 0.1, 0.8])
        )
        with pytest.warns(mv.ManyviewWarning, match="confounded"):
            mv.GTMCClassifier(epochs=1).fit(X, y, batches=batches)

    def test_a_batch_of_one_class_keeps_its_difference_from_the_others(self):
        model = mv.GTMCClassifier(epochs=1).fit(*cohort(200, 0, signal=2))
        X = cohort(60, 1, 2, signal=2, shares=[1, 0, 0])[0]
        mean = model.prepare(X, batches=["new"] * 60).data.views[0].values.mean(axis=0)
        assert np.linalg.norm(mean - 2 * CENTRES["a"][0]) < np.linalg.norm(CENTRES["a"][0])

    @pytest.mark.filterwarnings("error")
    def test_a_batch_with_the_usual_mix_gives_no_warning(self):
        model = mv.GTMCClassifier(epochs=1).fit(*cohort(200, 0, signal=2))
        for seed in range(1, 11):
            model.predict(cohort(60, seed, seed / 5, signal=2)[0], batches=["new"] * 60)


def test_a_panel_model_flags_half_a_deviation_and_seldom_no_shift():
    model = mv.TrustedClassifier(learners="linear", max_features=4, random_state=0).fit(*TRAINING)
    flagged = [
        sum(
            model.drift(model.prepare(cohort(70, seed, offset)[0])).views["unlike"].any()
            for seed in range(1, 21)
        )
        for offset in (0.5, 0)
    ]
    assert flagged[0] >= 18
    assert flagged[1] <= 2


@pytest.mark.usefixtures("cheap_defaults")
def test_the_commands_validate_calibrate_and_leave_a_batch_out(run):
    for name, (X, y, batches) in {
        "old": pooled(cohort(60, 3, 2, 2), cohort(60, 4, 2, 2)),
        "new": pooled(cohort(70, 5, 2, 2)),
    }.items():
        Path(name).mkdir()
        X["a"].to_csv(f"{name}/a.csv")
        pd.DataFrame({"y": y, "site": np.char.add(batches, name)}).to_csv(f"{name}/y.csv")
    given = ["--label-column", "y", "--batches", "site", "--labels"]
    run("evaluate", "old/a.csv", *given, "old/y.csv", "--folds", "batches", "-o", "left-out")
    found = json.loads(Path("left-out/metrics.json").read_text())
    assert (len(found["folds"]), found["metrics"]["accuracy"]["value"] > 0.7) == (2, True)
    run("fit", "old/a.csv", *given, "old/y.csv", "-o", "m.mv")
    run(
        "validate",
        "m.mv",
        "new/a.csv",
        *given,
        "new/y.csv",
        "--calibrated",
        "local.mv",
        "-o",
        "out",
    )
    assert json.loads(Path("out/metrics.json").read_text())["metrics"]["accuracy"]["value"] > 0.7
    assert "ComBat" in Path("out/report.html").read_text()
    assert {"roc-curves.pdf", "roc-curves.svg", "roc-curves.csv"} <= {
        f.name for f in Path("out/figures").iterdir()
    }
    assert len(mv.load_model("local.mv").engine_.calibration.y) == 70


def test_a_large_batch_of_pairs_is_corrected_from_both_of_each(monkeypatch):
    monkeypatch.setattr("manyview.encoding.batches.effects.MAX_BATCH_ROWS", 500)
    rng, y = np.random.default_rng(0), np.arange(800) % 2
    X = rng.normal(size=(800, 5)) + 3 * y[:, None]
    model = mv.TrustedClassifier(learners="linear").fit([X[:200]], y[:200])
    assert np.mean(model.predict([X + 4], batches=["new"] * 800) == y) > 0.99


class TestSurvivalCohort:
    NEW, EVENTS = (new := cohort(400, 1))[0], survival(new[1], 1)

    @pytest.fixture(scope="class")
    @classmethod
    def fitted(cls):
        model = mv.TrustedSurvival(learners="linear", random_state=0)
        return model.fit(TRAINING[0], survival(TRAINING[1], 0))

    def test_a_column_of_names_joins_the_outcomes(self, fitted):
        as_read = self.EVENTS[::-1].rename_axis("sample").reset_index()
        assert fitted.score(self.NEW, as_read) == fitted.score(self.NEW, self.EVENTS)

    def test_curves_that_are_right_only_on_average_are_found_out(self, fitted):
        reversed_risks = survival(2 - self.new[1], 1)
        verdicts = mv.validate(fitted, self.NEW, reversed_risks).promises["verdict"]
        assert verdicts[0] == "held"
        assert "broken" in set(verdicts[1:])

    def test_times_in_another_unit_are_questioned(self, fitted):
        with pytest.warns(mv.ManyviewWarning, match="If the units differ"):
            fitted.calibrate(self.NEW, self.EVENTS.assign(time=30 * self.EVENTS["time"]))

    def test_rows_that_calibrated_a_copy_are_not_held_out(self, fitted):
        with pytest.warns(mv.ManyviewWarning, match="400 samples here"):
            mv.validate(fitted.calibrate(self.NEW, self.EVENTS), self.NEW, self.EVENTS)
