import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from samples import blobs, outcomes
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import manyview as mv
from manyview.analysis.cox import RidgeCox
from manyview.report import charts

FORMULA = r"$\frac{$"  # which Matplotlib cannot draw, if it takes it for one
VIEWS, LABELS = blobs()
VIEWS = {name.replace("protein", FORMULA): v.add_suffix(FORMULA) for name, v in VIEWS.items()}
LABELS = (LABELS + FORMULA).rename(FORMULA)
ABOUT = pd.DataFrame({FORMULA: range(90), "died": 1})


@pytest.fixture(scope="module")
def arguments():
    result = mv.evaluate(GaussianNB(), VIEWS, LABELS, folds=2, reference="rna")
    y, quick = outcomes(LABELS), {"folds": 2, "diagnose": False}
    model = mv.ConsensusClusterer(random_state=0).fit(VIEWS)
    return {
        **dict.fromkeys(["comparison", "confusion", "calibration", "referral", "roc"], (result,)),
        **dict.fromkeys(["view_losses", "stress", "added"], (result,)),
        **dict.fromkeys(["cluster_count", "stability", "view_weights"], (model,)),
        "levels": (
            mv.ConsensusClusterer(random_state=0).fit(blobs(200, n_classes=8, spread=1.5)[0]),
        ),
        "predicted": (mv.evaluate(Ridge(), VIEWS, y["regress"], **quick),),
        "risk_groups": (mv.evaluate(RidgeCox(), VIEWS, y["survive"], **quick),),
        "features": (result, "rna"),
        "measured": (mv.evaluate(mv.TrustedClassifier(learners="linear"), VIEWS, LABELS, folds=2),),
        "sample_markers": (model, VIEWS, ABOUT),
        "map": (model.transform(VIEWS), LABELS),
        "sizes": (LABELS,),
        **dict.fromkeys(["markers", "axes"], (model, VIEWS)),
        "relation": (ABOUT[FORMULA], LABELS),
        "survival": (ABOUT, FORMULA, "died", model.labels_),
    }


@pytest.mark.parametrize("name", [name for name in mv.report.__all__ if name.startswith("plot_")])
def test_a_plot_draws_on_the_axes_that_it_is_given_and_on_nothing_else(arguments, name):
    pyplot.close("all")
    left, right = Figure((11, 7)).subplots(1, 2)
    assert getattr(mv.report, name)(*arguments[name.removeprefix("plot_")], ax=right) is right
    assert (left.has_data(), right.has_data()) == (False, True)
    assert right.figure.get_size_inches().tolist() == [11, 7]
    assert pyplot.get_fignums() == []
    right.figure.draw_without_rendering()


def test_without_axes_a_plot_makes_a_figure_that_pyplot_shows():
    axes = mv.report.plot_sizes(["a", "b", "a"])
    assert axes.figure is pyplot.gcf()
    pyplot.close()
    assert [bar.get_width() for bar in axes.patches] == [2, 1]


def test_a_plot_of_what_was_not_measured_says_how_to_measure_it():
    result = mv.evaluate(GaussianNB(), VIEWS, LABELS, folds=2, diagnose=False)
    with pytest.raises(mv.InputError, match="diagnose=True"):
        mv.report.plot_stress(result)


def test_a_log_axis_names_its_ticks_exactly():
    values = pd.DataFrame({"accuracy": [1, 2, 3]}, [16.0, 2048.0, 1e8])
    axes = charts.curves(values, "l", "accuracy", log=True, ax=Figure().subplots())
    assert [label.get_text() for label in axes.get_xticklabels()] == ["16", "2048", "1e8"]
