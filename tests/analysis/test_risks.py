"""What `evaluate` and `validate` say of a class of interest, subgroups and competing events."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import special
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight, survdiff

import manyview as mv
from manyview.analysis.clusters.adjusted import adjusted_survival
from manyview.analysis.cox import RidgeCox
from manyview.analysis.survival import SurvivalByGroup
from manyview.report import performance

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels"),
    pytest.mark.filterwarnings("ignore:.*too few training samples"),
    pytest.mark.usefixtures("coarse_curves"),
]

QUICK = {"folds": 2, "diagnose": False, "groups": False}


def cohort(n, seed=0, strength=1.5, base=-1.0):
    """Return two views, of which the second is noise, and a diagnosis."""
    rng = np.random.default_rng(seed)
    views = {name: rng.normal(size=(n, 2)) for name in ("clinical", "rna")}
    is_ill = rng.random(n) < special.expit(strength * views["clinical"][:, 0] + base)
    return views, np.where(is_ill, "ill", "well")


def competing(n, seed=0):
    """Return views, the labels, and each row's true incidence of cause 1 at a time of 1."""
    rng = np.random.default_rng(seed)
    views = {name: rng.normal(size=(n, 2)) for name in ("clinical", "rna")}
    own, other = np.exp(views["clinical"].T - [[1], [0]])
    ends = [rng.uniform(0.5, 4, n), rng.exponential(1 / own), rng.exponential(1 / other)]
    labels = pd.DataFrame({"time": np.min(ends, axis=0).round(2), "event": np.argmin(ends, axis=0)})
    return views, labels, own / (own + other) * (1 - np.exp(-own - other))


@pytest.fixture(scope="module")
def classifier():
    return mv.TrustedClassifier(learners="linear", random_state=0).fit(*cohort(300))


def test_the_class_of_interest_is_the_rarer_unless_it_is_named(classifier):
    views, labels = cohort(200, 1)
    rarer, named = (mv.validate(classifier, views, labels, positive=x) for x in (None, "well"))
    for result, name, k in ((rarer, "ill", 0), (named, "well", 1)):
        expected = np.mean(labels == name) / classifier.predict_proba(views)[:, k].mean()
        assert result.settings["positive"] == name
        assert result.scores.loc["model", "observed_expected"] == pytest.approx(expected)


def test_among_more_classes_only_a_named_one_has_a_risk():
    views, _ = cohort(150)
    labels = np.digitize(views["clinical"][:, 0] + np.linspace(-1, 1, 150), [-0.5, 0.5])
    assert mv.evaluate(LogisticRegression(), views, labels, **QUICK).net_benefit.empty
    held_out = QUICK | {"folds": np.where(np.arange(150) % 2, "train", "test")}
    result = mv.evaluate(LogisticRegression(), views, labels, positive="1", **held_out)
    area = roc_auc_score(result.predictions["label"] == 1, result.predictions["probability:1"])
    areas = result.scores["positive_auroc"]
    assert areas["model"] == pytest.approx(area)
    assert result.gains.loc["rna alone", "gain"] == pytest.approx(area - areas["rna alone"])
    assert len(result.net_benefit) == len(result.thresholds) > 0


@pytest.mark.parametrize(
    ("model", "message"), [(LogisticRegression(), "one of '0', '1'"), (Ridge(), "names a class")]
)
def test_a_class_of_interest_must_be_a_class(model, message):
    with pytest.raises(mv.InputError, match=message):
        mv.evaluate(model, cohort(40)[0], np.arange(40) % 2, positive="ill", **QUICK)


def test_a_cohort_that_differs_is_told_how_the_risks_are_off(classifier):
    result = mv.validate(classifier, *cohort(800, 1, strength=0.7, base=-2))
    assert "Its risks of 'ill' are too extreme and too high on average" in result.findings[1]
    verdicts = [figure.verdict for figure in performance.key_figures(result)]
    assert verdicts[:2] == ["better than chance", "predictions too extreme"]


def test_a_cohort_without_a_case_still_gets_its_report(classifier, tmp_path):
    result = mv.validate(classifier, cohort(40, 1)[0], ["well"] * 40)
    mv.report.evaluation_report(result, tmp_path / "report.html")
    assert result.scores.loc["model", "observed_expected"] == 0
    assert result.thresholds["sensitivity"].isna().all()


def test_noise_gets_no_claim_of_a_gain():
    useless_view = mv.evaluate(LogisticRegression(), *cohort(200), **QUICK)
    assert "not clearly different from a logistic regression on 'clinical'" in str(useless_view)
    noise = mv.evaluate(LogisticRegression(), *cohort(200, strength=0), **QUICK)
    [figure] = performance.key_figures(noise)
    assert figure.verdict == "not clearly better than chance"


def test_each_subgroup_has_its_own_scores_and_a_small_one_is_marked(classifier):
    views, labels = cohort(300, 1)
    site = np.repeat(["north", "south", "tiny", None], [150, 130, 12, 8])
    about = pd.DataFrame({"site": site, "age": np.arange(300), "name": map(str, range(300))})
    result = mv.validate(classifier, views, labels, metadata=about, groups=False)
    table = result.subgroups.set_index("subgroup")
    thirds = ["0 to 99", "100 to 199", "200 to 299"]
    assert table.index.tolist() == ["north", "south", "tiny", "(missing)", *thirds]
    assert table.index[table["too_small"]].tolist() == ["tiny", "(missing)"]
    alone = mv.validate(classifier, {k: v[:150] for k, v in views.items()}, labels[:150])
    for name in ("auroc", "accuracy", "calibration_slope", "observed_expected"):
        expected = alone.scores.loc["model", name], alone.errors.loc["model", name]
        assert table.loc["north", [name, f"{name}_error"]].tolist() == pytest.approx(expected)
    assert "too small to tell how well it does in them: 'site = tiny'" in str(result)
    [section] = performance.subgroups(result)
    assert section.blocks[0].rows[2][3:5] == ["too small to tell", ""]


def test_a_site_that_was_not_followed_to_the_horizon_has_no_observed_risk():
    views, labels, _ = competing(200)
    site = np.where(np.arange(200) < 80, "new", "old")
    labels.loc[(site == "new") & (labels["time"] > 0.4), ["time", "event"]] = 0.4, 0
    about = pd.DataFrame({"site": site})
    result = mv.evaluate(RidgeCox(), views, labels, metadata=about, horizon=1, **QUICK)
    unknown = result.subgroups[["observed_expected", "auc_at_horizon"]].isna()
    assert unknown.to_numpy().tolist() == [[True, True], [False, False]]
    held_out = QUICK | {"folds": np.where(site == "new", "test", "train")}
    result = mv.evaluate(RidgeCox(), views, labels, horizon=1, **held_out)
    assert "Give an earlier `horizon`" in str(result)
    assert result.net_benefit.empty
    assert result.scores["calibration_error"].isna().all()


def test_the_simple_rival_gives_the_incidence_and_not_one_less_survival():
    views, labels, truth = competing(1500)
    model = RidgeCox().fit(views["clinical"], labels.to_records(index=False))
    risk = model.predict_event_risk(views["clinical"], np.array([1.0]))[:, 0]
    assert np.abs(risk - truth).mean() < 0.02


def test_either_cause_is_scored_as_the_event_of_interest():
    views, labels, _ = competing(300)
    swapped = labels.assign(event=np.take([0, 2, 1], labels["event"]))
    options = QUICK | {"horizon": 1, "folds": np.where(np.arange(300) < 150, "train", "test")}
    first = mv.evaluate(RidgeCox(), views, labels, **options)
    second = mv.evaluate(mv.TrustedSurvival(learners="linear", cause=2), views, swapped, **options)
    rivals = ["Cox model", "Aalen-Johansen curve"]
    assert_allclose(first.scores.loc[rivals], second.scores.loc[rivals])
    halves = (CumIncidenceRight(*half.to_numpy().T) for half in (labels[:150], labels[150:]))
    trained, tested = (curve.cinc[0][curve.times <= 1][-1] for curve in halves)
    assert second.scores.loc[rivals[1], "observed_expected"] == pytest.approx(tested / trained)
    assert second.scores.loc["model", "auc_at_horizon"] > 0.7
    assert second.predictions["event"].tolist() == swapped["event"][150:].tolist()


def test_the_commands_report_competing_events(run):
    for name, seed in (("old", 0), ("new", 1)):
        views, labels, _ = competing(150, seed)
        table = pd.DataFrame(views["clinical"], columns=["age", "size"]).join(labels)
        table.add_prefix(name, axis=0).to_csv(f"{name}.csv")
    survival = ["--survival", "time,event"]
    run("fit", "clinical=old.csv", *survival, "--cause", 2, "--set", "learners=linear", "-o", "m")
    run("validate", "m", "clinical=new.csv", *survival, "--horizon", 1, "-o", "out")
    model, new = mv.load_model("m"), {"clinical": table[["age", "size"]]}
    curve = CumIncidenceRight(labels["time"], labels["event"])
    observed = curve.cinc[1][curve.times <= 1][-1]
    metrics = json.loads(Path("out/metrics.json").read_text())["metrics"]
    expected = model.predict_incidence(new, [1])[:, 1].mean()
    assert metrics["observed_expected"]["value"] == pytest.approx(observed / expected, rel=1e-4)
    assert metrics["harrell_c"]["value"] == pytest.approx(model.score(new, labels))
    page = Path("out/report.html").read_text()
    assert ("Aalen-Johansen curves" in page, "Kaplan" in page) == (True, False)

    run("predict", "m", "clinical=new.csv", "--times", 1, "--report", "p.html")
    assert ">cause 2 by 1<" in Path("p.html").read_text()
    options = ["--drop", "time", "--drop", "event", "--metadata", "new.csv", "-k", 2, "-o", "c"]
    said = run("cluster", "new.csv", *options, *survival, "--cause", 2).out
    assert "in the hazard of cause 2 (cause-specific log-rank" in said


def test_clusters_are_compared_in_the_cause_of_interest_alone():
    views, labels, _ = competing(300)
    clusters = (views["clinical"][:, 1] > 0).astype(int)  # which differ only in cause 2
    survival = SurvivalByGroup.compare(labels, clusters)
    _, p_value = survdiff(labels["time"], 1 * (labels["event"] == 1), clusters)
    assert survival.p_value == pytest.approx(p_value)
    assert adjusted_survival(labels, clusters, pd.DataFrame(views["rna"])).p_value > 0.05

    axes = mv.report.plot_survival(labels, "time", "event", clusters, cause=2, ax=Figure().gca())
    curve = CumIncidenceRight(*labels[clusters == 0].to_numpy().T)
    assert_allclose(axes.lines[0].get_xydata()[1:], np.column_stack([curve.times, curve.cinc[1]]))
    steps = survival.steps(0).dropna()
    assert steps["incidence"].between(steps["low"], steps["high"]).all()
