import numpy as np
import pandas as pd
import pytest
from mapie.classification import SplitConformalClassifier
from numpy.testing import assert_allclose, assert_array_equal
from samples import as_table, blobs
from scipy import sparse
from sklearn.metrics import roc_auc_score

import manyview as mv
from manyview.engine.conformal import calibration
from manyview.fitting import engine
from manyview.fitting.learners import LEARNERS

pytestmark = pytest.mark.filterwarnings("ignore:.*There are too few training samples")


def fit(X, y, groups=None, **parameters):
    return mv.TrustedClassifier(random_state=0, **parameters).fit(X, y, groups)


def learners(model):
    return [
        {type(learner).__name__ for learner in of_source}
        for of_source in model.engine_.predictor.ensemble.learners
    ]


def split(views, labels, n):
    return ({k: v[:n] for k, v in views.items()}, labels[:n]), (
        {k: v[n:] for k, v in views.items()},
        labels[n:],
    )


def shifted(frame, by=1):
    return frame.set_axis(np.roll(frame.index, by)).loc[frame.index]


def correlated(n, seed=0):
    """Views that share six factors of the sample, beside its class."""
    views, labels = blobs(n, dict.fromkeys("abc", 12), spread=2, seed=seed)
    rng = np.random.default_rng(seed + 1)
    factors = rng.normal(size=(n, 6))
    return {name: v + factors @ rng.normal(size=(6, 12)) for name, v in views.items()}, labels


PLAIN, (NEW, NEW_LABELS) = split(*blobs(500, n_classes=4), 200)
HARD, (HARD_NEW, HARD_LABELS) = split(*blobs(3600, spread=0.55), 600)


@pytest.fixture(scope="module")
def model():
    return fit(*PLAIN)


@pytest.mark.usefixtures("few_rounds")
def test_a_class_that_shows_only_in_the_views_together_is_learned():
    rng = np.random.default_rng(0)
    sides = rng.integers(2, size=(2, 400))
    views = {
        name: rng.normal(3 * s[:, None], 1, (400, 5)) for name, s in zip("ab", sides, strict=True)
    }
    train, test = split(views, sides[0] ^ sides[1], 200)
    assert fit(*train).score(*test) > 0.9


@pytest.fixture(scope="module")
def hard():
    return fit(*HARD)


class TestOpinions:
    @pytest.mark.core
    def test_the_assessment_is_consistent(self, hard):
        result = hard.assess(HARD_NEW)
        assert_allclose(result.probability, hard.predict_proba(HARD_NEW))
        assert_allclose(result.belief.sum(axis=1) + result.uncertainty, 1)
        assert result.belief.min() >= 0
        assert_array_equal(result.prediction_set, hard.predict_set(HARD_NEW))
        assert list(result.to_frame())[5:9] == [
            "suspect_view",
            "decision",
            "reason",
            "prediction_set",
        ]

    @pytest.mark.parametrize("views", [list(HARD_NEW), ["rna"]])
    @pytest.mark.core
    def test_probabilities_are_calibrated(self, hard, views):
        result = hard.assess({name: HARD_NEW[name] for name in views})
        gaps = pd.Series(result.confidence - (result.prediction == HARD_LABELS.to_numpy()))
        assert gaps.groupby(pd.qcut(result.confidence, 4), observed=True).mean().abs().max() < 0.07

    def test_plain_cases_have_no_uncertainty_and_no_suspect(self, model):
        result = model.assess(NEW)
        assert np.median(result.uncertainty) < 0.01
        assert np.mean(result.suspect_view == "") > 0.98

    @pytest.mark.usefixtures("few_rounds")
    def test_a_class_never_seen_is_uncertain(self):
        views, labels = PLAIN
        result = fit(views, labels.where(labels != "class3")).assess(NEW)
        assert roc_auc_score(NEW_LABELS == "class3", result.uncertainty) > 0.95

    @pytest.mark.parametrize("name", list(NEW))
    @pytest.mark.core
    def test_a_swapped_view_is_named_and_outvoted(self, model, name):
        result = model.assess(NEW | {name: shifted(NEW[name])})
        assert np.mean(result.suspect_view == name) > 0.8
        assert np.mean(result.prediction == NEW_LABELS) > 0.9

    def test_between_two_views_a_conflict_shows_but_no_culprit_is_guessed(self, model):
        result = model.assess({"rna": NEW["rna"], "protein": shifted(NEW["protein"])})
        assert np.mean(result.reason == "views disagree") > 0.8
        assert np.mean(result.suspect_view == "") > 0.98
        assert np.median(result.uncertainty) < 0.1

    @pytest.mark.core
    def test_other_units_are_distrusted_and_no_view_is_no_data(self, model):
        assert set(model.assess(NEW | {"rna": NEW["rna"] * 1e8}).suspect_view) == {"rna"}
        for factor, reason in ((1e8, "unfamiliar"), (np.nan, "no data")):
            result = model.assess({name: view * factor for name, view in NEW.items()})
            assert set(result.reason) == {reason}
            assert_allclose(result.uncertainty, 1)
            assert result.prediction_set.all()


class TestGuarantees:
    @pytest.mark.parametrize("views", [list(HARD_NEW), ["rna"], ["protein", "clinic"]])
    @pytest.mark.core
    def test_coverage_and_error_hold_for_the_views_that_a_row_has(self, hard, views):
        result = hard.assess({name: HARD_NEW[name] for name in views}, max_error=0.2)
        assert (
            0.87
            < result.prediction_set[HARD_LABELS.to_numpy()[:, None] == result.classes].mean()
            < 0.94
        )
        assert result.prediction_set.any(axis=1).all()
        assert result.accepted.mean() > 0.1
        assert np.mean((result.prediction != HARD_LABELS)[result.accepted]) < 0.21

    def test_a_smaller_error_refers_more_samples_as_ambiguous(self, hard):
        loose, strict = (hard.assess(HARD_NEW, max_error=e).reason for e in (0.15, 0.08))
        assert np.mean(strict == "ambiguous") > np.mean(loose == "ambiguous") + 0.1

    def test_coverage_within_each_class_protects_a_rare_one(self):
        views, labels = blobs(6000, n_classes=20, spread=0.4)
        training, (new, truth) = split(views, labels == "class0", 2000)
        model = fit(*training, learners="linear")
        assert model.predict_set(new, coverage_per_class=False)[truth, 1].mean() < 0.6
        assert model.predict_set(new)[truth, 1].mean() > 0.83

    def test_too_few_samples_are_said_to_be_so(self, model):
        with pytest.warns(mv.ManyviewWarning, match="too few .* error of 0.001: it needs 2995"):
            assert not model.assess(NEW, max_error=0.001).accepted.any()
        with pytest.warns(mv.ManyviewWarning, match="too few .* coverage of 0.999: it needs 999"):
            assert model.predict_set(NEW, coverage=0.999).all()

    def test_it_works_inside_mapie(self):
        model, X = fit(as_table(HARD[0]), HARD[1], learners="linear"), as_table(HARD_NEW)
        mapie = SplitConformalClassifier(model, confidence_level=0.9, prefit=True)
        sets = mapie.conformalize(X[:1000], HARD_LABELS[:1000]).predict_set(X[1000:])[1][..., 0]
        assert 0.86 < sets[HARD_LABELS[1000:].to_numpy()[:, None] == model.classes_].mean() < 0.94


class TestAudit:
    def test_a_wrong_label_and_a_swapped_view_lead_the_list(self):
        views, labels = correlated(240)
        labels["s0"], views["b"].loc["s1"] = "class1", views["b"].loc["s2"]
        audit = fit(views, labels, learners="linear").audit_
        assert audit[:2].set_index("sample")["suspect"].to_dict() == {"s0": "label", "s1": "b"}
        assert 2 <= audit["flagged"].sum() <= 4

    def test_a_swap_within_a_class_shows_as_mismatch(self):
        views, labels = correlated(240)
        views["c"].iloc[:12] = views["c"].iloc[12:24].to_numpy()
        audit = fit(views, labels, learners="linear").audit_.set_index("sample").loc[labels.index]
        assert roc_auc_score(np.arange(240) < 12, audit["mismatch"]) > 0.9


@pytest.mark.usefixtures("few_rounds")
class TestScreening:
    def padded(self, views):
        noise = np.random.default_rng(len(views["rna"])).normal(size=(len(views["rna"]), 20_000))
        return {"rna": views["rna"].join(pd.DataFrame(noise, views["rna"].index).add_prefix("n"))}

    def test_a_few_features_are_found_among_twenty_thousand(self):
        model = fit(self.padded({"rna": PLAIN[0]["rna"][:100]}), PLAIN[1][:100])
        assert model.score(self.padded(NEW), NEW_LABELS) > 0.9

    def test_noise_alone_leaves_the_base_rate(self):
        rng = np.random.default_rng(0)
        model = fit([rng.normal(size=(100, 20_000))], np.arange(100) % 2)
        assert model.predict_proba([rng.normal(size=(100, 20_000))]).max(axis=1).mean() < 0.6

    def test_a_panel_has_directions_and_is_all_that_new_samples_need(self, recwarn):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 40))).add_prefix("g")
        labels = np.where(np.arange(120) % 2, "ill", "well")
        frame[["g3", "g7"]] += np.outer(labels == "ill", [4, -3])
        model = fit({"rna": frame}, labels, max_features={"rna": 2})
        rows = model.panel_[["feature", "higher_in", "share_of_folds"]].to_numpy().tolist()
        assert rows == [["g3", "ill", 1.0], ["g7", "well", 1.0]]
        assert model.score({"rna": frame[["g7", "g3"]]}, labels) > 0.95
        assert [str(warning.message) for warning in recwarn] == []


class TestLearners:
    @pytest.mark.parametrize("names", [*LEARNERS, ("network", "linear")], ids=str)
    @pytest.mark.usefixtures("few_rounds")
    def test_named_learners_alone_are_fitted_and_saved(self, names, tmp_path):
        fit(*split(*PLAIN, 80)[0], learners=names).save(tmp_path / "model.mv")
        model = mv.load_model(tmp_path / "model.mv")
        kinds = {
            "kernel": "Kernel",
            "linear": "Linear",
            "trees": "BoostedTrees",
            "network": "Network",
        }
        assert learners(model)[0] == set(map(kinds.get, np.atleast_1d(names)))
        assert model.score(NEW, NEW_LABELS) > 0.95

    def test_classes_in_a_row_do_not_mask_each_other(self):
        labels = np.arange(900) % 5
        X = 4.0 * labels[:, None] + np.random.default_rng(0).normal(size=(900, 3))
        assert fit([X[:300]], labels[:300], learners="linear").score([X[300:]], labels[300:]) > 0.97

    def test_on_many_rows_the_costly_learners_go_where_they_gain_nothing(self):
        model = fit(*blobs(4200, {"a": 4}, spread=0.7))
        assert learners(model)[0] == {"Kernel", "Linear"}
        assert len(model.engine_.predictor.ensemble.learners[0][0].landmarks) == 200


class TestManyRowsAndViews:
    def test_rows_that_cross_fitting_does_not_keep_are_audited_too(self, monkeypatch):
        monkeypatch.setattr(calibration, "MAX_ROWS", 150)
        monkeypatch.setattr(engine, "MAX_META_ROWS", 150)
        monkeypatch.setattr(engine, "STACKED_CELLS", 150)
        views, labels = blobs(900)
        views["rna"].iloc[:30] = np.roll(views["rna"].iloc[:30], 1, axis=0)
        audit = fit(views, labels, learners="linear").audit_
        doubt = audit.set_index("sample")["doubt:rna"][labels.index]
        assert roc_auc_score(np.arange(900) < 30, doubt) > 0.99

    def test_sets_cover_at_every_number_of_views_where_rare_patterns_are_pooled(self):
        views, labels = blobs(4800, {f"v{v}": 2 for v in range(9)}, spread=0.6)
        training, (new, truth) = split(views, labels, 800)
        rng = np.random.default_rng(0)
        new = {name: x.mask(np.tile(rng.random((4000, 1)) < 0.45, 2)) for name, x in new.items()}
        model = fit(*training, learners="linear")
        result = model.assess(new)
        assert len(model.engine_.calibration.pools(result.view_present)) < 20
        covered = result.prediction_set[np.arange(4000), pd.factorize(truth, sort=True)[0]]
        counts = result.view_present.sum(axis=1)
        assert min(covered[counts == count].mean() for count in range(3, 8)) > 0.87


@pytest.mark.usefixtures("few_rounds")
class TestAwkwardData:
    @pytest.mark.parametrize(
        "shape",
        [
            {"n": 30},
            {"n": 129},
            {"widths": {"a": 8}},
            {"widths": {f"v{v}": 2 for v in range(12)}},
            {"n": 250, "n_classes": 50},
        ],
        ids=str,
    )
    def test_shapes(self, shape):
        n = shape.get("n", 90)
        training, (new, truth) = split(*blobs(**shape | {"n": n + 100}), n)
        assert fit(*training).score(new, truth) > 0.9

    @pytest.mark.parametrize("names", [[-1, 1, 2, 3], [1.0, 0.0, 2.0, 3.0], ["=a", "b c", "é", ""]])
    def test_labels_come_back_as_they_were_given(self, names):
        rename = dict(zip(sorted(set(NEW_LABELS)), names, strict=True))
        model = fit({"rna": PLAIN[0]["rna"]}, PLAIN[1].map(rename), learners="linear")
        assert model.score({"rna": NEW["rna"]}, NEW_LABELS.map(rename)) > 0.95

    def test_a_class_of_one_sample_and_a_view_that_one_sample_has(self):
        views, labels = PLAIN
        model = fit(views | {"rare": views["rna"][:1]}, labels.where(labels.index != "s5", "lone"))
        assert "lone" in model.classes_
        assert model.score(NEW, NEW_LABELS) > 0.95

    def test_no_training_row_has_every_view(self):
        views = {name: v.drop(v.index[i::3]) for i, (name, v) in enumerate(PLAIN[0].items())}
        assert fit(views, PLAIN[1]).score(NEW, NEW_LABELS) > 0.95

    def test_sparse_counts(self):
        rng, labels = np.random.default_rng(0), np.arange(200) % 2
        counts = sparse.csr_array(rng.poisson(0.1 * rng.gamma(1, size=(2, 900))[labels]))
        assert fit([counts[:100]], labels[:100]).score([counts[100:]], labels[100:]) > 0.95

    def test_balanced_weights_find_the_rare_class_at_95_to_5(self):
        views, labels = blobs(3000, n_classes=20, spread=0.4)
        training, (new, truth) = split(views, labels == "class0", 1000)
        plain, balanced = (
            fit(*training, class_weight=w, learners="linear").assess(new)
            for w in (None, "balanced")
        )
        assert_allclose(
            [plain.base_rate, balanced.base_rate], [[0.95, 0.05], [0.5, 0.5]], atol=1e-6
        )
        assert balanced.prediction[truth].mean() > plain.prediction[truth].mean() + 0.3

    @pytest.mark.parametrize("jitter", [0, 0.05])
    def test_copies_and_a_subjects_rows_are_held_out_together(self, jitter):
        rng, subjects = np.random.default_rng(0), np.arange(240) // 4
        X = rng.normal(size=(60, 10))[subjects] + jitter * rng.normal(size=(240, 10))
        labels, new = subjects % 2, [rng.normal(size=(100, 10))]
        result = fit([X], labels, subjects if jitter else None).assess(new)
        assert result.confidence.mean() < 0.65
        assert result.view_reliability.mean() > 0.9  # new subjects are not unfamiliar

    def test_beyond_a_few_thousand_rows_the_landmarks_grow_no_more(self):
        X = np.random.default_rng(0).uniform(-1, 1, (5500, 2))
        labels = np.sin(6 * X).prod(axis=1) > 0
        model = fit([X[:4500]], labels[:4500], learners="kernel")
        assert len(model.engine_.predictor.ensemble.learners[0][0].landmarks) == 1200
        assert model.score([X[4500:]], labels[4500:]) > 0.94

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"max_features": {"dna": 3}}, "names the view 'dna'"),
            ({"class_weight": {"cat": 3}}, "names the class 'cat'"),
            ({"groups": np.zeros(200)}, "in one group"),
        ],
    )
    def test_mistakes_are_named(self, arguments, message):
        with pytest.raises(mv.InputError, match=message):
            fit(*PLAIN, **arguments)


def test_sets_and_reasons_do_not_depend_on_the_order_of_the_views():
    """Two views name the outer classes of three in a row, and a third view is missing."""
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    views = {name: 3 * labels[:, None] + rng.normal(size=(300, 1)) for name in "amz"}
    new = {"z": np.linspace(-1, 2, 50)[:, None], "m": np.linspace(7, 4, 50)[:, None]}
    by_name, reversed_order = (
        mv.TrustedClassifier(learners="linear", random_state=0)
        .fit({name: views[name] for name in order}, labels)
        .assess(new)
        for order in ("amz", "zma")
    )
    assert "views disagree" in by_name.reason
    assert_array_equal(reversed_order.reason, by_name.reason)
    assert_array_equal(reversed_order.prediction_set, by_name.prediction_set)


def test_prepared_rows_serve_only_their_own_model_and_labels():
    views, labels = blobs(60, {"a": 4})
    first, second = (mv.TrustedClassifier(learners="linear").fit(views, labels) for _ in range(2))
    prepared = first.prepare(views, labels)
    assert first.score(prepared) == first.score(views, labels)
    for model, y in ((second, None), (first, labels[::-1])):
        with pytest.raises(mv.InputError, match="only the model that prepared them"):
            model.score(prepared, y)


def test_samples_of_a_class_that_was_never_seen_score_nothing():
    views, labels = blobs(60, {"a": 4})
    model = mv.TrustedClassifier(learners="linear").fit(views, labels)
    assert model.score(views, ["other"] * 60) == 0
