"""What each public plot really draws, against the result's tables or a plain computation."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, outcomes
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.manifold import trustworthiness
from sklearn.naive_bayes import GaussianNB

import manyview as mv
from manyview import report
from manyview.report import charts
from manyview.report.canvas import picture

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*too few training samples"),
    pytest.mark.usefixtures("few_resamples"),
]

FORMULA = r"$\frac{$"  # which Matplotlib cannot draw, if it takes it for one
Z_95 = stats.norm.ppf(0.975)


def with_formulas(views):
    return {name.replace("protein", FORMULA): v.add_suffix(FORMULA) for name, v in views.items()}


# The classes overlap, and differ in size, so that no two of the numbers are alike by design.
VIEWS, LABELS = blobs(spread=0.7)
LABELS = (LABELS.mask(np.arange(90) < 9, "class2") + FORMULA).rename(FORMULA)
VIEWS, CLASSES, OUTCOMES = with_formulas(VIEWS), sorted(set(LABELS)), outcomes(LABELS)
APART = with_formulas(blobs(spread=1.5)[0])
ABOUT = pd.DataFrame({FORMULA: np.arange(90) + 0.5, "died": np.arange(90) % 4 > 0})


@pytest.fixture(scope="module")
def classified():
    model = mv.TrustedClassifier(learners="linear", max_error=0.4)
    return mv.evaluate(model, VIEWS, LABELS, folds=2, reference="rna")


@pytest.fixture(scope="module")
def diagnosed():
    options = {"folds": 2, "diagnose": False, "reference": "rna", "positive": CLASSES[1]}
    return mv.evaluate(GaussianNB(), VIEWS, LABELS, **options)


@pytest.fixture(scope="module")
def regressed():
    model = mv.TrustedRegressor(learners="linear", coverage=0.7)
    return mv.evaluate(model, VIEWS, OUTCOMES["regress"], folds=2, diagnose=False)


@pytest.fixture(scope="module")
def survived():
    model = mv.TrustedSurvival(learners="linear", random_state=0).fit(VIEWS, OUTCOMES["survive"])
    new = {name: view.add_prefix("new ", axis=0) + 0.1 for name, view in VIEWS.items()}
    events = OUTCOMES["survive"].add_prefix("new ", axis=0)
    return model, new, mv.validate(model, new, events)


@pytest.fixture(scope="module")
def clusterer():
    return mv.ConsensusClusterer(random_state=0).fit(APART)


def draw(plot, *arguments):
    """Draw on one of two axes, check that nothing else is touched, and return them."""
    pyplot.close("all")
    other, axes = Figure((11, 7)).subplots(1, 2)
    other.set_visible(False)
    assert plot(*arguments, ax=axes) is axes
    assert not other.has_data()
    assert axes.figure.get_size_inches().tolist() == [11, 7]
    assert pyplot.get_fignums() == []
    axes.figure.draw_without_rendering()
    return axes


def words(texts):
    return [text.get_text().replace(r"\$", "$") for text in texts]


def legend(axes):
    return words(axes.get_legend().get_texts())


def bars(axes):
    """Each bar's length, by the name that stands beside it."""
    names = dict(zip(axes.get_yticks(), words(axes.get_yticklabels()), strict=True))
    return {names[round(bar.get_center()[1])]: bar.get_width() for bar in axes.patches}


def whiskers(container):
    """(n, 2) the two ends of each error bar."""
    error_bars = container.errorbar if isinstance(container, BarContainer) else container
    return np.array(error_bars.lines[2][0].get_segments())[:, :, 0]


def assert_bars(axes, values, margins=None):
    assert list(bars(axes)) == list(values.index)
    assert_allclose(list(bars(axes).values()), values, atol=1e-12)
    if margins is not None:
        ends = np.column_stack([values - np.asarray(margins), values + np.asarray(margins)])
        assert_allclose(whiskers(axes.containers[-1]), ends, rtol=1e-3, atol=1e-3)


def heat_map(axes):
    """The shades, under the names of their rows and columns."""
    rows, columns = words(axes.get_yticklabels()), words(axes.get_xticklabels())
    return pd.DataFrame(np.asarray(axes.images[0].get_array()), rows, columns)


def points(axes):
    """The (n, 2) points of each scatter."""
    scatters = [drawn for drawn in axes.collections if isinstance(drawn, PathCollection)]
    return [np.asarray(scatter.get_offsets()) for scatter in scatters]


def kaplan_meier(time, event, at):
    """The product, over the events up to a time, of the share of those at risk who outlive it."""
    moments = np.unique(time[event & (time <= at)])
    return np.prod([1 - np.sum(event & (time == t)) / np.sum(time >= t) for t in moments])


def assert_survival_curves(axes, time, event, groups):
    time, event = np.asarray(time), np.asarray(event, bool)
    members = [np.asarray(groups) == group for group in np.unique(groups)]
    for curve, ticks, rows in zip(axes.lines[::2], axes.lines[1::2], members, strict=True):
        assert curve.get_drawstyle() == "steps-post"
        assert_allclose(curve.get_xdata(), [0, *np.unique(time[rows])])
        assert_allclose(ticks.get_xdata(), np.unique(time[rows & ~event]))
        for line in (curve, ticks):
            expected = [kaplan_meier(time[rows], event[rows], at) for at in line.get_xdata()]
            assert_allclose(line.get_ydata(), expected, atol=1e-12)
    counts = [text for text in axes.texts if text.get_horizontalalignment() == "center"]
    for row, rows in zip(np.array_split(np.array(counts), len(members)), members, strict=True):
        assert words(row) == [str(np.sum(time[rows] >= text.xy[0])) for text in row]


def test_every_public_plot_has_a_test_of_its_numbers():
    plots = [name for name in report.__all__ if name.startswith("plot_")]
    tests = [name for name in globals() if name.startswith("test_")]
    assert [p for p in plots if not any(test.startswith(f"test_{p}_") for test in tests)] == []


def test_plot_comparison_draws_each_accuracy_with_wilsons_interval(classified):
    axes = draw(report.plot_comparison, classified)
    assert_bars(axes, classified.scores["accuracy"].rename({"model": "TrustedClassifier"}))
    n_right = (classified.predictions["prediction"] == LABELS).sum()
    assert bars(axes)["TrustedClassifier"] == pytest.approx(n_right / 90)
    interval = stats.binomtest(n_right, 90).proportion_ci(method="wilson")
    assert_allclose(whiskers(axes.containers[-1])[0], interval, atol=0.01)


def test_plot_comparison_draws_r2_for_numbers(regressed):
    scores = regressed.scores["r2"].rename({"model": "TrustedRegressor"})
    assert_bars(draw(report.plot_comparison, regressed), scores, Z_95 * regressed.errors["r2"])


def test_plot_view_losses_draws_the_points_that_are_lost(classified):
    points = 100 * classified.views.set_index("view")[["lost", "high"]]
    assert points["lost"].abs().max() > 1
    assert_bars(
        draw(report.plot_view_losses, classified), points["lost"], points.eval("high - lost")
    )


def test_plot_added_draws_the_points_that_are_gained(classified):
    points = 100 * classified.added.set_index("view")[["gain", "high"]]
    axes = draw(report.plot_added, classified)
    assert_bars(axes, points["gain"], points.eval("high - gain"))
    assert axes.get_xlabel() == "points of accuracy added to rna"


def test_plot_stress_draws_each_models_score_in_each_test(classified):
    axes = draw(report.plot_stress, classified)
    assert legend(axes) == ["TrustedClassifier", "logistic regression"]
    models = classified.stress.groupby("model", sort=False)
    for dots, (_, rows) in zip(axes.containers, models, strict=True):
        scores, places = dots.lines[0].get_xydata().T
        names = np.array(words(axes.get_yticklabels()))[places.round().astype(int)]
        assert names.tolist() == rows["test"].tolist()
        assert_allclose(scores, rows["accuracy"])
        assert_allclose(np.ptp(whiskers(dots), axis=1), 2 * Z_95 * rows["error"], rtol=0.1)


def test_plot_measured_draws_a_line_for_each_order(classified):
    axes = draw(report.plot_measured, classified)
    assert legend(axes) == ["at random", "by next_view"]
    for line, order in zip(axes.lines, legend(axes), strict=True):
        rows = classified.measured[classified.measured["order"] == order]
        assert_allclose(line.get_xydata(), rows[["n_views", "accuracy"]])


def test_plot_features_draws_a_views_importances_and_where_each_is_highest(classified):
    rows = classified.features.query("view == 'rna'")
    highest = VIEWS["rna"].groupby(LABELS).mean().idxmax()
    names = [f"{feature} ↑{highest[feature]}" for feature in rows["feature"]]
    axes = draw(report.plot_features, classified, "rna")
    assert_bars(axes, rows["importance"].set_axis(names), Z_95 * rows["error"])


def test_plot_confusion_writes_counts_and_shades_shares_of_the_row(classified):
    axes = draw(report.plot_confusion, classified)
    counts = metrics.confusion_matrix(LABELS, classified.predictions["prediction"])
    shares = pd.DataFrame(counts / counts.sum(axis=1, keepdims=True), CLASSES, CLASSES)
    pd.testing.assert_frame_equal(heat_map(axes), shares)
    assert words(axes.texts) == [str(count or "") for count in counts.ravel()]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("label", "prediction")


def test_plot_calibration_draws_the_share_right_in_each_tenth_of_confidence(classified):
    axes = draw(report.plot_calibration, classified)
    table = classified.predictions.eval("right = prediction == label")
    bins = table[["confidence", "right"]].groupby((10 * table["confidence"]).astype(int))
    assert_allclose(axes.lines[0].get_xydata(), bins.mean()[bins.size() >= 5])
    assert_array_equal(axes.lines[-1].get_xydata(), [[0, 0], [1, 1]])
    assert legend(axes) == ["TrustedClassifier", "logistic regression", "perfect"]


def test_plot_calibration_draws_the_smooth_curve_of_a_risk(survived):
    model, new, result = survived
    risk = 1 - model.predict_survival(new, [result.settings["horizon"]])
    axes = draw(report.plot_calibration, result)
    assert_allclose(axes.lines[0].get_xydata(), result.calibration[["predicted", "observed"]])
    assert_allclose(axes.lines[0].get_xdata()[[0, -1]], np.quantile(risk, [0.01, 0.99]))


def test_plot_decision_curve_draws_the_model_beside_treating_all_and_none(diagnosed):
    axes, table = draw(report.plot_decision_curve, diagnosed), diagnosed.net_benefit
    rivals = ["logistic regression", "rna alone"]
    assert legend(axes) == ["GaussianNB", *rivals, "treat all", "treat none"]
    for line, name in zip(axes.lines, ["model", *rivals, "all"], strict=False):
        assert_allclose(line.get_xydata(), table[["threshold", name]])
    assert_allclose(axes.lines[-1].get_ydata(), 0)


def test_plot_precision_recall_draws_steps_whose_area_is_the_average_precision(diagnosed):
    axes, is_case = draw(report.plot_precision_recall, diagnosed), CLASSES[1] == LABELS
    recall, precision = axes.lines[0].get_data()
    risk = diagnosed.predictions[f"probability:{CLASSES[1]}"]
    area = metrics.average_precision_score(is_case, risk)
    assert -np.diff(recall) @ np.asarray(precision)[:-1] == pytest.approx(area)
    assert_allclose(axes.lines[-1].get_ydata(), is_case.mean())


def test_plot_roc_of_survival_has_the_area_at_the_horizon(survived):
    result = survived[-1]
    area = metrics.auc(*draw(report.plot_roc, result).lines[0].get_data())
    assert area == pytest.approx(result.scores.loc["model", "auc_at_horizon"])


def test_a_plot_of_risks_asks_for_the_class_of_interest(classified):
    with pytest.raises(mv.InputError, match="`positive`"):
        report.plot_decision_curve(classified)


def test_plot_roc_draws_each_class_against_the_rest(classified):
    axes = draw(report.plot_roc, classified)
    for line, entry, name in zip(axes.lines[:-1], legend(axes), CLASSES, strict=True):
        area = metrics.roc_auc_score(name == LABELS, classified.predictions[f"probability:{name}"])
        assert metrics.auc(*line.get_data()) == pytest.approx(area)
        assert entry == f"{name}: {area:.2f}"


def test_plot_referral_draws_the_error_among_the_surest_and_marks_the_decisions(classified):
    axes = draw(report.plot_referral, classified)
    table = classified.predictions.eval("wrong = prediction != label")
    shares, errors = axes.lines[0].get_data()
    surest = (table.nlargest(round(90 * share), "confidence") for share in shares)
    assert_allclose(errors, [rows["wrong"].mean() for rows in surest])
    assert shares[-1] == 1
    accepted = table.query("decision == 'accept'")
    assert_allclose(axes.lines[-1].get_xydata(), [[len(accepted) / 90, accepted["wrong"].mean()]])


def test_plot_predicted_marks_the_values_that_their_intervals_miss(regressed):
    axes, table = draw(report.plot_predicted, regressed), regressed.predictions
    is_inside = table["label"].between(table["lower"], table["upper"])
    for drawn, rows in zip(points(axes), (is_inside, ~is_inside), strict=True):
        expected = table.loc[rows, ["prediction", "label"]].sort_values("label")
        assert_allclose(drawn[drawn[:, 1].argsort()], expected)
    assert legend(axes) == ["inside its interval", "outside its interval", "perfect"]


def test_plot_predicted_claims_no_interval_for_a_model_without_one():
    result = mv.evaluate(Ridge(), {"rna": VIEWS["rna"]}, OUTCOMES["regress"], folds=2)
    axes = draw(report.plot_predicted, result)
    assert [len(drawn) for drawn in points(axes)] == [90]
    assert "outside its interval" not in legend(axes)


def test_plot_risk_groups_draws_kaplan_meier_curves_of_the_thirds(survived):
    result = survived[-1]
    axes, table = draw(report.plot_risk_groups, result), result.predictions
    assert_survival_curves(axes, table["time"], table["event"], pd.qcut(table["risk"], 3).cat.codes)
    assert legend(axes) == ["low", "middle", "high"]


@pytest.mark.core
def test_plot_survival_draws_kaplan_meier_curves_and_the_log_rank_test():
    clusters = (np.arange(90) % 7 + np.arange(90) // 30 > 3).astype(int)
    axes = draw(report.plot_survival, ABOUT, FORMULA, "died", clusters)
    assert_survival_curves(axes, ABOUT[FORMULA], ABOUT["died"], clusters)
    samples = (
        stats.CensoredData.right_censored(rows[FORMULA], ~rows["died"])
        for _, rows in ABOUT.groupby(clusters)
    )
    shown = float(axes.get_title("right").rpartition(" ")[2])
    assert shown == pytest.approx(stats.logrank(*samples).pvalue, rel=0.2)


def test_plot_cluster_count_draws_the_score_of_each_number(clusterer):
    (line,) = draw(report.plot_cluster_count, clusterer).lines
    assert dict(line.get_xydata()) == clusterer.n_clusters_scores_.to_dict()
    assert list(line.get_xdata()) == sorted(line.get_xdata())


def test_plot_stability_draws_a_bar_for_each_cluster(clusterer):
    names = [f"cluster {k}" for k in range(clusterer.n_clusters_)]
    assert_bars(draw(report.plot_stability, clusterer), pd.Series(clusterer.stability_, names))


def test_plot_view_weights_draws_a_bar_for_each_view(clusterer):
    assert_bars(draw(report.plot_view_weights, clusterer), clusterer.view_weights_)


def test_plot_levels_joins_the_clusters_that_share_samples():
    model = mv.ConsensusClusterer(random_state=0).fit(blobs(200, n_classes=8, spread=1.5)[0])
    axes, levels = draw(report.plot_levels, model), model.levels_.T
    assert words(axes.get_yticklabels()) == [str(len(set(level))) for level in levels]
    circles = [drawn for drawn in axes.collections if isinstance(drawn, PathCollection)]
    for circle, level in zip(circles, levels, strict=True):
        assert_array_equal(stats.rankdata(circle.get_sizes()), stats.rankdata(np.bincount(level)))
    cluster_at = {text.get_position(): int(text.get_text()) for text in axes.texts}
    links = [drawn for drawn in axes.collections if isinstance(drawn, LineCollection)]
    for lines, (coarse, fine) in zip(links, pairwise(levels), strict=True):
        pairs = [tuple(cluster_at[tuple(end)] for end in ends) for ends in lines.get_segments()]
        shared = pd.crosstab(coarse, fine).to_numpy()
        assert sorted(pairs) == [tuple(p) for p in np.argwhere(shared > 0.1 * shared.sum(axis=0))]
        flows = [shared[pair] for pair in pairs]
        assert_array_equal(stats.rankdata(lines.get_linewidths()), stats.rankdata(flows))


def z_scores(names):
    """The features that a heat map names as `view: feature`."""
    columns = {name: APART[name.split(": ")[0]][name.split(": ")[1]] for name in names}
    return pd.DataFrame(columns).apply(stats.zscore, ddof=1)


def test_plot_markers_shades_each_clusters_mean_z_score(clusterer):
    shades = heat_map(draw(report.plot_markers, clusterer, APART))
    assert_allclose(shades.T, z_scores(shades.index).groupby(clusterer.labels_).mean(), atol=1e-5)
    strongest = clusterer.markers(APART, top=1)
    assert set(strongest["view"] + ": " + strongest["feature"]) <= set(shades.index)


def test_plot_sample_markers_shades_each_sample_by_cluster_below_its_metadata(clusterer):
    axes = draw(report.plot_sample_markers, clusterer, APART, ABOUT)
    names = words(axes.get_yticklabels())
    assert names[:2] == ["died", FORMULA]
    shades, ages, deaths = (np.asarray(image.get_array()) for image in axes.images)
    distances = np.abs(shades.T[:, None] - z_scores(names[2:]).to_numpy()).max(axis=2)
    rows = distances.argmin(axis=1)
    assert distances.min(axis=1).max() < 1e-5
    assert sorted(rows) == list(range(90))
    assert_array_equal(clusterer.labels_[rows], np.sort(clusterer.labels_))
    assert_array_equal((-ages[0, :, 0]).argsort(), rows.argsort())  # the older, the darker
    assert_array_equal(pd.factorize(deaths[0, :, 0])[0], pd.factorize(ABOUT["died"][rows])[0])


def test_plot_axes_shades_the_variance_that_each_axis_explains(clusterer):
    axes = draw(report.plot_axes, clusterer, APART)
    shades = heat_map(axes)
    explained = clusterer.axes(APART, top=1).astype({"axis": str}).set_index(["axis", "view"])
    assert list(shades) == list(APART)
    assert_allclose(shades.stack(), 100 * explained["variance_explained"][shades.stack().index])
    assert words(axes.texts) == [f"{share:.1f}" for share in shades.stack()]


def test_plot_map_keeps_neighbours_together_and_marks_each_group(clusterer):
    embedding = clusterer.transform(APART)
    places = pd.Series(np.arange(90) + 0.5)
    (dots,) = draw(report.plot_map, embedding, places).collections
    mapped = np.asarray(dots.get_offsets())[dots.get_array().argsort()]
    assert trustworthiness(embedding, mapped) > 0.9

    axes = draw(report.plot_map, embedding, LABELS)
    assert legend(axes) == CLASSES
    for drawn, name in zip(points(axes), CLASSES, strict=True):
        assert sorted(drawn.tolist()) == sorted(mapped[name == LABELS].tolist())


@pytest.mark.core
def test_plot_sizes_draws_the_count_of_each_group():
    assert bars(draw(report.plot_sizes, LABELS)) == dict(zip(CLASSES, [27, 27, 36], strict=True))
    assert bars(draw(report.plot_sizes, [1, 0, 1])) == {"cluster 0": 1, "cluster 1": 2}


@pytest.mark.core
def test_plot_relation_draws_the_quartiles_of_a_number():
    axes = draw(report.plot_relation, ABOUT[FORMULA], LABELS)
    assert words(axes.get_xticklabels()) == CLASSES
    for place, (_, values) in enumerate(ABOUT[FORMULA].groupby(LABELS.to_numpy()), 1):
        box = [line for line in axes.lines if np.any(abs(line.get_xdata() - place) < 0.5)]
        heights = np.unique(np.concatenate([line.get_ydata() for line in box]))
        assert_allclose(heights, values.quantile([0, 0.25, 0.5, 0.75, 1]))


@pytest.mark.core
def test_plot_relation_draws_the_cross_table_of_a_category():
    stage = pd.Series(["I", "I", "II", "II", "II", None], name="stage")
    axes = draw(report.plot_relation, stage, [1, 1, 0, 0, 1, 0])
    expected = pd.DataFrame([[2 / 3, 1 / 3], [0, 1]], ["II", "I"], ["0", "1"])
    pd.testing.assert_frame_equal(heat_map(axes), expected)
    assert words(axes.texts) == ["2", "1", "", "2"]


def test_without_axes_a_plot_makes_a_figure_that_pyplot_shows():
    axes = report.plot_sizes(["a", "b", "a"])
    assert axes.figure is pyplot.gcf()
    pyplot.close()
    assert bars(axes) == {"a": 2, "b": 1}


@pytest.fixture(scope="module")
def ungraded():
    """From a model without probabilities, and with metadata that cannot be tested."""
    about = pd.DataFrame({"site": "north"}, LABELS.index)
    return mv.evaluate(RidgeClassifier(), VIEWS, LABELS, metadata=about, folds=2, diagnose=False)


def test_a_plot_of_what_was_not_measured_says_how_to_measure_it(ungraded):
    with pytest.raises(mv.InputError, match="diagnose=True"):
        report.plot_stress(ungraded)
    with pytest.raises(mv.InputError, match="need probabilities"):
        report.plot_roc(ungraded)


def test_a_report_gives_no_all_clear_for_what_was_not_checked(ungraded, tmp_path):
    report.evaluation_report(ungraded, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "None was found" not in page
    assert "not clearly related" not in page


def test_a_log_axis_names_its_ticks_exactly():
    values = pd.DataFrame({"accuracy": [1, 2, 3]}, [16.0, 2048.0, 1e8])
    axes = charts.curves(values, "l", "accuracy", log=True, ax=Figure().subplots())
    assert words(axes.get_xticklabels()) == ["16", "2048", "1e8"]


def test_a_name_in_the_label_of_an_axis_is_no_formula():
    axes = draw(report.plot_sizes, pd.Series(range(25), name=FORMULA))
    assert words([axes.xaxis.label]) == [FORMULA]
    axes = draw(charts.bars, pd.Series({"rna": 1.0}), f"added to {FORMULA}")
    assert words([axes.xaxis.label]) == [f"added to {FORMULA}"]


@pytest.mark.renders
def test_a_reports_figure_is_the_same_whatever_the_user_set_for_text_and_images(folder):
    def svg():
        return picture("", report.plot_relation, pd.Series(["50%_a", "b"]), [0, 1]).svg

    settings = {"text.usetex": True, "axes.formatter.use_mathtext": True, "svg.image_inline": False}
    with pyplot.rc_context(settings):
        with_settings = svg()
    assert with_settings == svg()


def test_the_numbers_of_a_map_keep_its_coordinates_beside_labels_named_y(tmp_path):
    embedding = np.random.default_rng(0).normal(size=(8, 2))
    labels = pd.Series(list("abababab"), name="y")
    picture("", report.plot_map, embedding, labels).write(tmp_path / "map")
    numbers = pd.read_csv(tmp_path / "map.csv")
    assert numbers["y"].dtype == float
    assert numbers.iloc[:, -1].tolist() == labels[numbers["row"]].tolist()
