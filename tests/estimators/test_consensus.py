import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, cluster_accuracy
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from sklearn.metrics import adjusted_rand_score

import manyview as mv
from manyview.fitting.graphs.spectrum import spectrum

VIEWS, LABELS = blobs(300, n_classes=4)


def fit(X, n_clusters="auto"):
    return mv.ConsensusClusterer(n_clusters, random_state=0).fit(X)


def noise(n, width, seed=0):
    return np.random.default_rng(seed).normal(size=(n, width))


@pytest.fixture(scope="module")
def model():
    return fit(VIEWS, 4)


@pytest.mark.core
def test_the_spectrum_of_a_disconnected_graph_matches_a_dense_solver():
    pieces = [sparse.random_array((150, 150), density=0.05, random_state=seed) for seed in range(4)]
    graph = sparse.csr_array(sparse.block_diag([piece + piece.T for piece in pieces]))
    graph.setdiag(0)
    expected = np.linalg.eigvalsh(laplacian(graph.toarray(), normed=True))[:7]
    assert_allclose(spectrum(graph, 7, np.random.default_rng(0))[0], expected, atol=2e-3)


@pytest.mark.parametrize(("n", "k"), [(30, 3), (100, 2), (150, 5), (300, 12)])
def test_auto_is_exact_on_separated_blobs(n, k, caplog):
    views, labels = blobs(n, n_classes=k, spread=4)
    with caplog.at_level("INFO", "manyview"):
        model = fit(views)
    assert model.has_structure_
    assert model.n_clusters_ == model.n_clusters_scores_.index[0] == k
    assert cluster_accuracy(labels, model.labels_) == 1
    assert model.stability_.min() > 0.9
    assert "runners-up" in caplog.text


@pytest.mark.parametrize(("draw", "seed"), [(0, 0), (1, 1), (9, 1)])
def test_small_groups_with_no_link_are_not_a_gradient(draw, seed):
    views, labels = blobs(30, spread=4, seed=draw)
    model = mv.ConsensusClusterer(random_state=seed).fit(views)
    assert cluster_accuracy(labels, model.labels_) == 1


@pytest.mark.filterwarnings("ignore:The data has no clear clusters")
def test_a_thin_gradient_whose_few_rows_fall_apart_is_still_one():
    rng = np.random.default_rng(1)
    course = rng.uniform(size=(30, 1))
    views = [course * rng.normal(size=8) + 0.001 * rng.normal(size=(30, 8)) for _ in range(2)]
    assert not fit(views).has_structure_


@pytest.mark.parametrize("stretch", [np.eye(8), noise(8, 8) * 0.5 ** np.arange(8)[:, None]])
@pytest.mark.usefixtures("one_trial")
def test_auto_says_that_one_gaussian_has_no_clusters(stretch):
    with pytest.warns(mv.ManyviewWarning, match="no clear clusters"):
        model = fit(np.hsplit(noise(300, 8) @ stretch, 2))
    assert (model.n_clusters_, model.has_structure_, model.labels_.max()) == (1, False, 0)


@pytest.mark.filterwarnings("ignore:.*no clear clusters")
@pytest.mark.parametrize("kind", ["gaps", "heavy tails", "skewed"])
@pytest.mark.usefixtures("one_trial")
def test_one_cloud_of_another_kind_has_none_either(kind):
    rng = np.random.default_rng(0)
    draw = {
        "gaps": lambda: np.where(rng.random((250, 1)) < 0.3, np.nan, rng.normal(size=(250, 10))),
        "heavy tails": lambda: rng.standard_t(3, (250, 10)),
        "skewed": lambda: rng.lognormal(size=(250, 10)),
    }[kind]
    assert fit([draw() for _ in range(3)]).levels_.max() == 0


@pytest.mark.core
def test_levels_show_groups_within_groups_and_place_new_samples_at_each():
    rng, fine = np.random.default_rng(0), np.arange(480) % 12
    centres = [
        8 * rng.normal(size=(3, 8))[np.arange(12) // 4] + 1.3 * rng.normal(size=(12, 8))
        for _ in "ab"
    ]
    old, new = ([view[fine] + rng.normal(size=(480, 8)) for view in centres] for _ in range(2))
    model = fit(old)
    counts = [len(level) for level in model.level_stability_]
    assert counts == sorted(set(counts)) == (model.levels_.max(axis=0) + 1).tolist()
    assert_array_equal(model.levels_[:, counts.index(model.n_clusters_)], model.labels_)
    placed = model.assign(new)
    assert adjusted_rand_score(fine // 4, placed["level:3"]) == 1
    assert adjusted_rand_score(fine, placed["level:12"]) > 0.9


@pytest.mark.usefixtures("one_trial")
def test_there_is_no_ceiling_unless_one_is_set():
    views, labels = blobs(800, n_classes=40, spread=4)
    assert cluster_accuracy(labels, fit(views).labels_) == 1
    assert mv.ConsensusClusterer(max_clusters=10, random_state=0).fit(views).levels_.max() < 10


def test_many_clusters_in_few_dimensions_put_no_view_in_doubt():
    views, _ = blobs(800, n_classes=40, spread=4)
    model = mv.ConsensusClusterer(1, random_state=1).fit(views)
    assert (model.assign(views)["disagreeing_view"] == "").all()


@pytest.mark.usefixtures("one_trial")
def test_wild_rows_are_named_and_move_no_other():
    views = {name: view.astype("float32") * 1e24 for name, view in VIEWS.items()}
    for view in views.values():
        view.iloc[:2] = 1e30
    with pytest.warns(mv.ManyviewWarning, match="'s0'. The other outliers are 's1'"):
        assert cluster_accuracy(LABELS[2:], fit(views, 4).labels_[2:]) == 1


@pytest.mark.usefixtures("one_trial")
def test_landmarks_cover_a_rare_cluster_among_many_rows(monkeypatch):
    for name, value in {"MAX_LANDMARKS": 600, "N_PILOTS": 200, "N_COVERING": 100}.items():
        monkeypatch.setattr(f"manyview.fitting.clustering.landmarks.{name}", value)
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [10_000, 10_000, 40])
    views = [
        2.5 * rng.normal(size=(3, 10))[labels] + rng.normal(size=(len(labels), 10)) for _ in "ab"
    ]
    assert_array_equal(fit(views).labels_ == 2, labels == 2)


@pytest.mark.usefixtures("one_trial")
def test_axes_say_which_view_and_feature_drive_them():
    hidden = noise(300, 1, seed=5)
    driven = pd.DataFrame(noise(300, 6) + hidden * [3, 2, 2, 0, 0, 0]).add_prefix("g")
    X = {"driven": driven, "idle": pd.DataFrame(noise(300, 6, seed=1))}
    model = fit(X, 2)
    first = model.axes(X, top=1).query("axis == 'dim1'").set_index("view")
    assert (
        first.loc["driven", "variance_explained"]
        > 0.35
        > 0.05
        > first.loc["idle", "variance_explained"]
    )
    expected = driven["g0"].corr(pd.Series(model.transform(X)[:, 0]))
    assert first.loc["driven", ["feature", "correlation"]].tolist() == [
        "g0",
        pytest.approx(expected),
    ]


@pytest.mark.usefixtures("one_trial")
def test_the_report_calls_the_halves_of_one_long_cloud_cuts(tmp_path):
    X = np.hsplit(noise(300, 8) + 4 * noise(300, 1, seed=1), 2)
    found = " ".join(mv.report.cluster_report(fit(X, 2), X, tmp_path / "report.html"))
    assert ("cuts of one cloud" in found, "stable" in found) == (True, False)


@pytest.mark.usefixtures("one_trial")
def test_clusters_that_are_forced_on_noise_are_unstable():
    assert fit([noise(300, 8), noise(300, 8, seed=1)], 4).stability_.mean() < 0.7


@pytest.mark.parametrize("useful", [list(VIEWS), ["rna"]])
@pytest.mark.usefixtures("one_trial")
def test_a_view_of_noise_gets_the_lowest_weight_and_does_no_harm(useful):
    views = {name: VIEWS[name] for name in useful}
    without_noise = cluster_accuracy(LABELS, fit(views, 4).labels_)
    for width in (2, 200):
        model = fit(views | {"noise": pd.DataFrame(noise(300, width), LABELS.index)}, 4)
        assert model.view_weights_["noise"] < 0.05
        assert cluster_accuracy(LABELS, model.labels_) >= without_noise - 0.01


@pytest.mark.parametrize("columns", [slice(None), slice(2, None)], ids=["a view", "most cells"])
@pytest.mark.usefixtures("one_trial")
def test_lacking_the_same_data_makes_no_cluster(columns):
    views, labels = blobs(300, {"a": 10, "b": 20}, n_classes=2, spread=1)
    lacking = np.arange(300) % 4 < 2
    views["b"].iloc[lacking, columns] = np.nan
    assert cluster_accuracy(labels, fit(views, 2).labels_) > 0.95
    assert adjusted_rand_score(lacking, fit(views, 4).labels_) < 0.05


@pytest.mark.usefixtures("one_trial")
def test_clusters_that_follow_the_gaps_get_a_warning():
    with pytest.warns(
        mv.ManyviewWarning, match="follow the gaps in view 'clinic': 100% of cluster"
    ):
        fit(VIEWS | {"clinic": VIEWS["clinic"][LABELS != "class0"]}, 4)


@pytest.mark.core
@pytest.mark.usefixtures("one_trial")
def test_new_samples_are_placed_as_well_as_old_ones_and_confidence_ranks_them():
    views, labels = blobs(900, spread=0.7)
    old, new = (
        {name: v[rows] for name, v in views.items()} for rows in (slice(600), slice(600, None))
    )
    model = fit(old, 3)
    assert_array_equal(model.predict(old), model.labels_)
    assert (
        cluster_accuracy(labels[600:], model.predict(new))
        > cluster_accuracy(labels[:600], model.labels_) - 0.05
    )
    unsure, sure = (
        cluster_accuracy(labels.iloc[h], model.labels_[h])
        for h in np.split(model.confidence_.argsort(), 2)
    )
    assert sure > unsure + 0.05


def test_the_embedding_of_a_row_that_lacks_a_view_lies_in_its_cluster(model):
    centres = pd.DataFrame(model.transform(VIEWS)).groupby(model.labels_).mean().to_numpy()
    distances = np.linalg.norm(model.transform({"rna": VIEWS["rna"]})[:, None] - centres, axis=2)
    assert np.mean(distances.argmin(axis=1) == model.labels_) > 0.97


@pytest.mark.core
def test_markers_give_cohens_d_from_the_measured_values(model):
    rna = VIEWS["rna"].assign(r0=VIEWS["rna"]["r0"].where(np.arange(300) % 7 > 0))
    views = VIEWS | {"rna": rna}
    is_inside = model.predict(views) == 1
    inside, outside = rna[is_inside], rna[~is_inside]
    squares = inside.var() * (inside.count() - 1) + outside.var() * (outside.count() - 1)
    expected = (inside.mean() - outside.mean()) / np.sqrt(squares / (rna.count() - 2))
    found = model.markers(views).query("cluster == 1 and view == 'rna'")
    assert found["feature"].tolist() == expected.abs().sort_values(ascending=False).index.tolist()
    assert_allclose(found["effect"], expected[found["feature"]])


def test_duplicate_rows_share_a_cluster():
    model = fit([np.repeat(view.to_numpy()[:40], 25, axis=0) for view in VIEWS.values()], 4)
    assert cluster_accuracy(np.repeat(LABELS[:40], 25), model.labels_) == 1
    with pytest.raises(mv.InputError, match="3 clusters among 2 distinct samples"):
        fit([np.repeat(np.eye(2), 10, axis=0)], 3)


@pytest.mark.parametrize("k", [2, 9, 30])
def test_more_or_fewer_clusters_than_classes(k):
    assert len(set(fit(blobs(30)[0], k).labels_)) == k


def test_many_sparse_rows_are_never_made_dense():
    rng, labels = np.random.default_rng(0), np.arange(8000) % 3
    columns = labels[:, None] * 200 + rng.integers(0, 200, (8000, 30))
    counts = sparse.csr_array(
        (np.ones(columns.size), (np.arange(8000).repeat(30), columns.ravel())), (8000, 12_000)
    )
    tracemalloc.start()
    model = fit([counts], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cluster_accuracy(labels, model.labels_) > 0.99
    assert peak < 8000 * 8000 * 4  # less than rows by rows, let alone rows by features


@pytest.mark.usefixtures("one_trial")
def test_imc_can_take_the_count_and_the_target_from_it():
    views, labels = blobs(120, n_classes=4)
    model = mv.IMCClusterer(target="consensus", epochs=30, random_state=0).fit(views)
    assert model.n_clusters_ == 4
    assert cluster_accuracy(labels, model.labels_) > 0.98


def test_in_leukaemia_a_level_follows_ighv_and_none_the_gaps(real_data):
    files = [real_data / "cll" / name for name in ("drugs.csv", "mutations.csv", "metadata.txt")]
    data = mv.read_views(*files[:2], labels=files[2], label_column="IGHV")
    lacking, known = data.views[1].completeness() < 0.5, data.y.notna()
    levels = fit(data).levels_.T
    assert lacking.sum() == 87
    assert max(adjusted_rand_score(lacking, level) for level in levels) < 0.05
    assert max(adjusted_rand_score(data.y[known], level[known]) for level in levels) > 0.2
