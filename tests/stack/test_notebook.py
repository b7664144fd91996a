"""Models and results show as compact HTML, in which a user's text is only text."""

import pytest
import sklearn
from bs4 import BeautifulSoup
from samples import blobs, shop
from sklearn.pipeline import make_pipeline

import manyview as mv

pytestmark = pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")

MARKUP = "<i>x</i>"


def shown(thing):
    return BeautifulSoup(thing._repr_html_(), "html.parser")


def test_a_fitted_model_shows_its_name_and_views_and_no_sample(model):
    html = model._repr_mimebundle_()["text/html"]
    assert html == model._repr_html_()
    assert type(model).__name__ in shown(model).b.text
    assert [cell.text for cell in shown(model).tbody.find_all("th")] == ["order", "review"]
    assert "customer" not in html


def test_scikit_learns_diagrams_and_its_setting_still_work(fitted):
    assert "sk-container" in mv.TrustedClassifier()._repr_html_()
    assert "TrustedClassifier" in make_pipeline(fitted("classifier"))._repr_html_()
    with sklearn.config_context(display="text"):
        assert list(fitted("classifier")._repr_mimebundle_()) == ["text/plain"]


@pytest.mark.parametrize("name", ["classifier", "regressor", "survival", "neural"])
def test_an_assessment_of_many_samples_shows_a_few(fitted, name):
    page = shown(fitted(name).assess(shop(200, seed=1)[0]))
    assert page.b.text == "Assessment of 200 samples"
    assert len(page.find_all("tr")) < 20


@pytest.mark.usefixtures("few_resamples")
def test_the_names_of_views_features_classes_and_samples_are_escaped():
    views, labels = blobs(60, {"rna": 2, "clinic": 2}, n_classes=2)
    views = {MARKUP + name: x.add_prefix(MARKUP).add_prefix(MARKUP, 0) for name, x in views.items()}
    labels = MARKUP + labels.add_prefix(MARKUP)
    panel = mv.PanelClassifier(always=f"{MARKUP}rna:{MARKUP}r0").fit(views, labels)
    evaluation = mv.evaluate(
        mv.TrustedClassifier(learners="linear"), views, labels, folds=2, diagnose=False
    )
    for thing in (panel, panel.assess(views), evaluation):
        assert MARKUP in shown(thing).text
        assert not shown(thing).find("i")
