"""The field's protocols: what they draw, what a method is shown, and the tables."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import user_methods
from samples import blobs, outcomes
from scipy import stats
from sklearn.cluster import FeatureAgglomeration, KMeans
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import manyview as mv
from manyview.analysis import corruptions
from manyview.experiments.artifacts import Artifacts
from manyview.experiments.gtmc.draws import Split
from manyview.experiments.protocols import draws
from manyview.experiments.protocols.fitted import Fitted
from manyview.experiments.protocols.pairing import paired_again
from manyview.experiments.protocols.protocol import admitted_and_right
from manyview.experiments.sets import find_sets
from manyview.experiments.specs import CLUSTERER, MethodSpec, choose_specs
from manyview.experiments.summary import ALL_SETS, beside_printed, summarise
from manyview.experiments.trials import Trial, TrialResult, run_trials

pytestmark = pytest.mark.core


def labelled(n_rows, **options):
    views, labels = blobs(n_rows, {"a": 3, "b": 3, "c": 2}, **options)
    return replace(mv.read_views(*views.values()), y=labels)


DATA = labelled(900)
LABELS = pd.factorize(DATA.y, sort=True)[0]
MASKS = draws.draw_masks(DATA, seed=0)


def test_a_conflictive_row_takes_one_view_from_the_first_sample_of_the_next_class():
    tests = Split.of(DATA, MASKS, seed=0).conflict_tests()
    donors = [np.flatnonzero((label + 1) % 3 == LABELS)[0] for label in LABELS[MASKS["test"]]]

    def same_views(first, second):
        pairs = zip(first.views, second.views, strict=True)
        return np.column_stack([(a.dense() == b.dense()).all(axis=1) for a, b in pairs])

    swapped = same_views(tests["conflictive"], DATA.take(np.array(donors)))
    noisy = ~swapped & ~same_views(tests["conflictive"], tests["normal"])
    assert np.bincount(swapped.sum(axis=1)).tolist() == [108, 72]
    assert 0 < noisy.any(axis=1).sum() < 18
    assert not noisy.all(axis=1).any()


def test_half_of_the_rows_lose_one_view_and_half_stay_paired():
    assert np.bincount(MASKS["incomplete"].sum(axis=1)).tolist() == [450, 450]
    donors = MASKS["unaligned_donors"]
    rows = np.arange(900)
    assert MASKS["paired"].sum() == 450
    assert (donors[MASKS["paired"]] == rows[MASKS["paired"], None]).all()
    assert (np.sort(donors, axis=0) == rows[:, None]).all()
    assert (donors != rows[:, None]).mean(axis=0) == pytest.approx([0, 0.5, 0.5], abs=0.01)


def test_an_open_set_trains_on_a_tenth_of_the_known_classes_and_keeps_subjects_whole():
    assert np.bincount(LABELS[MASKS["open_train"]]).tolist() == [30, 30]
    assert np.bincount(LABELS[MASKS["open_test"]]).tolist() == [240, 240, 267]
    groups = pd.Series(np.arange(900) // 4, DATA.samples)
    masks = draws.draw_masks(replace(DATA, groups=groups), seed=0)
    assert set(groups[masks["open_train"]]).isdisjoint(groups[masks["open_test"]])
    assert not (masks["open_train"] & masks["unknown"]).any()


def test_wrong_labels_go_to_uncertain_rows_and_name_the_nearest_other_class():
    class Labeller:
        def fit(self, X, y):
            return self

        def assess(self, X):
            probability = 0.7 * np.eye(3)[LABELS] + 0.3 * np.eye(3)[LABELS - 1]
            uncertainty = np.where(np.arange(900) < 450, 0.9, 0.1)
            return SimpleNamespace(
                classes=np.arange(3), probability=probability, uncertainty=uncertainty
            )

    drawn = draws.draw_wrong_labels(DATA, MethodSpec("", "", given=Labeller), seed=0).arrays
    assert drawn["wrong_labels"] == ((LABELS - 1) % 3).tolist()
    assert 0.8 < np.mean(np.array(drawn["label_order"][:180]) < 450) < 0.97


def test_the_rate_of_an_open_set_admits_ties_in_part():
    confidence = np.array([0.9, 0.8, 0.7, 0.3, 0.85, 0.6, 0.2, 0.1])
    is_right, is_unknown = np.array([1, 0, 1, 1, 0, 0, 0, 0], bool), np.arange(8) >= 4
    rates = [admitted_and_right(confidence, is_right, is_unknown, s) for s in (0.1, 0.25, 0.5)]
    assert rates == [0.25, 0.5, 0.75]
    assert admitted_and_right(np.ones(8), is_right, is_unknown, 0.1) == pytest.approx(0.075)


@pytest.mark.parametrize("cls", [LogisticRegression, LinearSVC])
def test_pairing_finds_views_of_the_same_class_and_uses_each_once(cls):
    data = labelled(90, spread=10)
    y = data.y.to_numpy()
    rng = np.random.default_rng(0)
    fitted = Fitted.classifier(MethodSpec("", "", given=cls), data, y, seed=0)
    shuffled = corruptions.swap(data, corruptions.shuffled_donors(data.present, True, rng))
    paired = paired_again(fitted, shuffled, rng)
    source = pd.Index(data.views[1].dense()[:, 0]).get_indexer(paired.views[1].dense()[:, 0])
    assert sorted(source) == list(range(90))
    assert np.mean(y[source] == y) > 0.7  # by chance, a third


def test_a_users_estimators_get_every_table_from_as_few_fits_as_can_serve(folder):
    data, fits = labelled(90), []

    class Recording(LogisticRegression):
        def fit(self, X, y):
            fits.append((X, pd.Series(y, X.index)))
            return super().fit(X, y)

    methods = [Recording, ("no odds", make_pipeline(StandardScaler(), LinearSVC()))]
    methods.append(user_methods.Means)
    result = mv.reproduce("protocols", "out", methods=methods, datasets=data, trials=1, quick=True)
    assert len(result.tables) == 7
    assert len(list(Path("out/tables").iterdir())) == 7 * 3
    assert set(result.tables["open"]["method"]) == {"Recording"}
    assert "Open sets need `predict_proba`, and so leave out 'no odds'." in result.findings

    _clean, *noisy, (incomplete, _), (_, known) = fits
    masks = np.load("out/masks/data-0.npz")
    samples = pd.read_csv("out/splits/data.csv")["sample"].to_numpy()
    for share, (_, y) in zip([0.1, 0.2, 0.3, 0.4, 0.5], noisy, strict=True):
        changed = set(samples[masks["label_order"][: round(90 * share)]])
        assert set(y.index) == set(samples[~masks["test"]])
        assert set(y.index[y != data.y[y.index]]) == changed & set(y.index)
    lacks_first = masks["incomplete"][~masks["test"], 0]
    filled = incomplete.iloc[:, 0]
    assert filled[lacks_first].to_numpy() == pytest.approx(filled[~lacks_first].mean())
    assert known.nunique() == 2


def test_a_method_of_ours_that_is_not_in_a_paper_can_join_it(folder):
    options = {"datasets": labelled(60), "parts": "table", "trials": 1, "quick": True}
    result = mv.reproduce("imc", "out", methods="divide", **options)
    assert set(result.scores["method"]) == {"DIVIDE"}


def test_a_set_of_two_classes_is_told_that_it_has_no_open_set(folder):
    data = DATA.take(np.flatnonzero(LABELS < 2)[:60])
    options = {"datasets": ("two", data), "parts": ["conflict", "open"], "trials": 1}
    result = mv.reproduce("protocols", "out", methods=LogisticRegression, **options)
    assert list(result.tables) == ["conflict"]
    assert "two cannot enter the part 'open', which needs three classes." in result.findings


class InOneColumn(NearestCentroid):
    def predict(self, X):
        return super().predict(X)[:, None]


class Positions(NearestCentroid):
    def predict(self, X):
        return np.searchsorted(self.classes_, super().predict(X))


class Shares(NearestCentroid):
    def predict(self, X):
        return self.predict_proba(X)


@pytest.mark.parametrize(
    ("paper", "parts"), [("gtmc", "table"), ("protocols", ["conflict", "open"])]
)
def test_predictions_in_one_column_score_as_flat_ones_do(folder, paper, parts):
    options = {"datasets": labelled(90), "parts": parts, "trials": 1}
    scores = mv.reproduce(paper, "out", methods=[NearestCentroid, InOneColumn], **options).scores
    flat, in_column = (values.tolist() for _, values in scores.groupby("method")["value"])
    assert in_column == flat
    assert flat[0] > 0.9


def test_a_users_estimator_keeps_its_settings_on_the_level_field(folder):
    constant = DummyClassifier(strategy="constant", constant="class2")
    pipeline = make_pipeline(StandardScaler(), NearestCentroid())
    data = DATA.take(np.flatnonzero((LABELS < 2) | (np.arange(900) < 75))[:225])
    options = {"datasets": data, "parts": "level", "trials": 1}
    result = mv.reproduce("gtmc", "out", methods=[constant, pipeline], **options)
    accuracy = result.scores.query("test == 'normal'").set_index("method")["value"]
    assert accuracy["DummyClassifier"] == pytest.approx(25 / 225)
    assert accuracy["Pipeline"] > 0.9


@pytest.mark.parametrize(
    "change",
    [
        {"batches": DATA.y},
        {"groups": DATA.y},
        {"set_aside": DATA.y.to_frame()},
        {"are_independent": True},
    ],
    ids=",".join,
)
def test_a_stored_trial_is_not_served_if_what_is_known_of_the_rows_has_changed(tmp_path, change):
    fits = []

    def protocol(data, spec, seed):
        fits.append(data)
        return TrialResult()

    trial = Trial("table", "data", MethodSpec.ours("trusted"), 0, protocol)
    for data in (DATA, labelled(900), replace(DATA, **change)):
        run_trials([trial], {"data": data}, tmp_path, jobs=1, scheduler=None)
    assert len(fits) == 2


@pytest.mark.parametrize("sources", [[("pie", DATA), "all"], ["all", ("pie", DATA)]])
def test_a_benchmark_never_takes_the_place_of_a_users_set(monkeypatch, sources):
    monkeypatch.setattr("manyview.datasets.load", lambda name: labelled(30))
    with pytest.raises(mv.InputError, match="Two data sets are called 'pie'"):
        find_sets(sources, ["pie"], label_column=None, quick=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": [LinearSVC(C=1), LinearSVC(C=2)]}, "Two methods are called 'LinearSVC'"),
        ({"methods": user_methods.Means(3)}, "Pass its class"),
        ({"methods": StandardScaler}, "`fit` and `predict`, or with `fit_predict`"),
        ({"datasets": replace(DATA, y=None)}, "has no labels"),
        ({"datasets": DATA.X}, "not a DataFrame"),
        ({"datasets": replace(DATA, y=outcomes(DATA.y)["survive"])}, "times to an event"),
        ({"parts": "table"}, "`parts` takes"),
        ({"random_state": None}, "`random_state` must be a whole number"),
        ({"methods": Positions}, "predicted '0', '1', '2', but the classes are 'class0'"),
        ({"methods": Shares}, r"shape \(180, 3\) for 180 samples"),
    ],
)
def test_a_mistake_in_python_is_named(folder, options, message):
    sound = {"methods": NearestCentroid, "datasets": DATA, "parts": "conflict", "trials": 1}
    with pytest.raises(mv.InputError, match=message):
        mv.reproduce("protocols", "out", **sound | options)


def test_a_table_marks_the_best_and_those_behind_it_and_keeps_names_as_text(tmp_path):
    values = {"=a_b|&": [0.9, 0.8, 0.85], "FUML": [0.8, 0.71, 0.74], "near": [0.8, 0.9, 0.8]}
    rows = [
        (dataset, method, seed, value)
        for dataset in ("pie", "mine")
        for method, of_method in values.items()
        for seed, value in enumerate(of_method)
    ]
    scores = pd.DataFrame(rows, columns=["dataset", "method", "seed", "value"])
    scores = scores.assign(test="normal", amount=0.0, metric="accuracy")
    summary = beside_printed(summarise(scores), also=["TMC"])
    Artifacts(tmp_path, False).comparison("t", "Title", "How it differs.", summary, "{test}")

    markdown = (tmp_path / "tables/t.md").read_text().splitlines()
    assert markdown[0] == (
        r"| dataset | test | =a\_b\|& | FUML | near | FUML, printed in Duan et al. 2025 "
        "| TMC, printed in Shi et al. 2024 |"
    )
    cells = "normal | **85.0 ± 5.0** | 75.0 ± 4.6† | 83.3 ± 5.8"
    assert markdown[2] == f"| pie | {cells} | 96.2 | 91.9 |"
    assert markdown[4] == f"| {ALL_SETS} | {cells} |  |  |"
    assert "How it differs." in markdown
    latex = (tmp_path / "tables/t.tex").read_text()
    assert r"=a\_b$|$\& & FUML" in latex
    assert r"\textbf{85.0 $\pm$ 5.0} & 75.0 $\pm$ 4.6$\dagger$" in latex
    numbers = pd.read_csv(tmp_path / "tables/t.csv")
    assert numbers["p"][1] == pytest.approx(stats.ttest_rel(values["FUML"], values["=a_b|&"])[1])
    assert not numbers["method"][0].startswith("=")


@pytest.mark.parametrize("last", [KMeans(), GaussianMixture()], ids=["k-means", "mixture"])
def test_a_pipelines_steps_get_the_seed_and_its_last_the_number_of_clusters(last):
    data = labelled(60)
    pipeline = make_pipeline(FeatureAgglomeration(5), PCA(4), last)
    (spec,) = choose_specs([pipeline], {}, [CLUSTERER]).values()
    built = spec.build(data, 7)
    assert len(set(built.fit_predict(spec.shown(data)))) == data.y.nunique()
    assert (built[0].n_clusters, built[1].random_state, built[2].random_state) == (5, 7, 7)


@pytest.mark.parametrize(("paper", "method"), [("gtmc", NearestCentroid()), ("imc", KMeans())])
def test_a_papers_table_fills_in_the_views_that_a_method_cannot_do_without(folder, paper, method):
    data = labelled(60).hiding(np.eye(60, 3, dtype=bool))
    result = mv.reproduce(paper, "out", methods=method, datasets=data, parts="table", trials=1)
    assert result.scores["value"].iloc[0] > 0.8


def test_tables_that_an_earlier_run_left_are_named(folder):
    data = labelled(60)
    options = {"methods": KMeans(), "datasets": data, "trials": 1}
    mv.reproduce("protocols", "out", parts="incomplete", **options)
    with pytest.warns(mv.ManyviewWarning, match="'incomplete-clusterers' in out are from an earl"):
        mv.reproduce("protocols", "out", parts="unaligned", **options)
