"""The commands that write reports, and each report in a real browser."""

import base64
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import blobs

import manyview as mv
from manyview.report.canvas import Sheet

pytestmark = pytest.mark.usefixtures("few_resamples")

ODD = "<script>alert(1)</script>"
VIEWS, LABELS = blobs(spread=1.5)
VIEWS = {
    k: v.rename(index={"s0": ODD}, columns={v.columns[0]: "$\\x$ <b>"}) for k, v in VIEWS.items()
}
LABELS = LABELS.rename({"s0": ODD}).replace({"class0": ODD, "class1": "_漢字"})
DATA = ["<i>rna=rna.csv", "protein.csv", "clinic.csv"]
LINEAR = ["--set", "learners=linear"]


@pytest.fixture(autouse=True)
def _files(run):
    for name, frame in VIEWS.items():
        frame.to_csv(f"{name}.csv")
    LABELS.to_csv("labels.csv")
    kind = np.arange(90) % 3
    about = {"<u>batch": LABELS, "age": np.arange(90) + 60 * kind, "fold": np.arange(90) // 45}
    times = {"months": np.arange(90) % 7 + 9 * kind, "died": np.arange(90) % 4 > 0}
    pd.DataFrame(about | times).to_csv("about.csv")


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("no Chromium on the PATH to open the reports in")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def evaluation(run, *more_options):
    options = [
        *more_options,
        "--labels",
        "labels.csv",
        "--metadata",
        "about.csv",
        "--folds",
        "fold",
    ]
    run("evaluate", *DATA, *options, *LINEAR, "--max-error", 0.2, "--seed", 4, "-o", "out")
    return "out/report.html", 6


def clusters(run):
    options = ["--labels", "labels.csv", "--metadata", "about.csv", "--survival", "months,died"]
    run("cluster", *DATA, *options, "-o", "out")
    return "out/report.html", 9


def predictions(run):
    run("fit", *DATA, "--labels", "labels.csv", *LINEAR, "--max-error", 0.1, "-o", "m.mv")
    (VIEWS["protein"] * 20).to_csv("protein.csv")
    run("predict", "m.mv", *DATA, "--report", "p.html")
    return "p.html", 1


@pytest.mark.renders
@pytest.mark.parametrize("make", [evaluation, clusters, predictions])
def test_a_report_opens_offline_and_names_stay_text(run, browser, make, monkeypatch):
    def save_svg_alone(sheet, target, **options):  # a PDF is no part of the page
        if options["format"] == "svg":
            Figure.savefig(sheet, target, **options)

    monkeypatch.setattr(Sheet, "savefig", save_svg_alone)
    path, fewest_plots = make(run)
    page, complaints, requests = browser.new_page(offline=True), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: complaints.append(what))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := Path(path).resolve().as_uri())

    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.locator("script, b, i, u").count() == 0
    images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt, i.src])")
    assert len(images) >= fewest_plots
    assert all(width and description for width, description, _ in images)
    plots = [ElementTree.fromstring(base64.b64decode(src.split(",")[1])) for *_, src in images]
    assert ODD in {text for plot in plots for text in plot.itertext()}
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_evaluate_writes_its_settings_and_predicts_columns(run):
    evaluation(run, "--no-diagnose")
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert (metrics["seed"], metrics["versions"]["manyview"]) == (4, mv.__version__)
    assert metrics["settings"]["parameters"]["max_error"] == 0.2
    table = pd.read_csv("out/predictions.csv")
    assert table["fold"].tolist() == [1] * 45 + [2] * 45
    right = table["prediction"] == table["label"]
    assert metrics["metrics"]["accuracy"]["value"] == pytest.approx(right.mean())
    run("fit", *DATA, "--labels", "labels.csv", *LINEAR, "-o", "m.mv")
    header = run("predict", "m.mv", *DATA).out.partition("\n")[0]
    assert list(table) == [*header.split(","), "label", "fold", "repeat"]


@pytest.mark.core
def test_evaluate_takes_a_scikit_learn_class_and_a_file_of_folds(run):
    pd.Series(["train"] * 60 + ["test"] * 30, LABELS.index, name="part").to_csv("split.csv")
    method = ["--method", "sklearn.svm:SVC", "--set", "C=2", "--folds", "split.csv"]
    assert (
        "SVC is right" in run("evaluate", *DATA, "--labels", "labels.csv", *method, "-o", "o").out
    )
    assert len(pd.read_csv("o/predictions.csv")) == 30


def test_cluster_tells_of_labels_batches_and_survival_and_labels_change_nothing(run):
    VIEWS["rna"].rename(columns={"r1": "label"}).to_csv("rna.csv")
    report = Path(clusters(run)[0]).read_text()
    for phrase in ("ACC 0.9", "batch effect", "The clusters differ in", "flatters"):
        assert phrase in report.replace("ACC 1.0", "ACC 0.9")
    run("cluster", *DATA, "-o", "plain")
    assert Path("plain/clusters.csv").read_text() == Path("out/clusters.csv").read_text()


def test_cluster_says_when_a_column_of_the_metadata_was_a_feature_too(run):
    LABELS.rename("<u>batch").to_csv("record.csv")
    options = ["rna.csv", "record.csv", "--metadata", "about.csv", "-k", 3, "-o", "out"]
    assert "--drop 'record:<u>batch'" in run("cluster", *options).out
    assert "flatters" not in run("cluster", *options, "--drop", "record").out


@pytest.mark.core
def test_predict_puts_the_referred_first_and_warns_of_a_strange_batch(run):
    report = Path(predictions(run)[0]).read_text()
    assert "unlike the training data in view &#39;protein&#39;" in report
    assert report.index("<h2>Referred") < report.index("<h2>Accepted")
    assert "&lt;i&gt;rna says" in report


def test_reports_of_one_cluster_and_of_a_clusterers_predictions(run):
    np.savetxt("cloud.csv", np.random.default_rng(0).normal(size=(40, 3)), delimiter=",")
    assert "no clear clusters" in run("cluster", "cloud.csv", "-o", "out").out
    run("predict", "out/model.mv", "cloud.csv", "--report", "p.html")
    assert "No shift from the training data was detected" in Path("p.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--survival", "months,died"], "from --metadata"),
        (["--metadata", "about.csv", "--survival", "months"], "TIME,EVENT"),
        (["--metadata", "about.csv", "--survival", "months,age"], "'age', holds"),
    ],
)
def test_a_bad_survival_option_fails_before_anything_is_written(run, options, message):
    assert message in run("cluster", *DATA, *options, "-o", "out", status=2).err
    assert not Path("out").exists()


@pytest.fixture(scope="module")
def clusterer():
    return mv.ConsensusClusterer(3, random_state=0).fit(VIEWS)


def test_a_report_removes_its_stale_figures_and_no_others(clusterer, tmp_path):
    folder = tmp_path / "figures"
    mv.report.cluster_report(clusterer, VIEWS, tmp_path / "report.html", labels=LABELS)
    (folder / "mine.svg").write_text("<svg/>")
    assert (folder / "labels-against-the-clusters.pdf").exists()
    mv.report.cluster_report(clusterer, VIEWS, tmp_path / "report.html")
    assert not list(folder.glob("labels-*"))
    assert (folder / "mine.svg").exists()


@pytest.mark.renders
def test_each_figure_is_a_pdf_and_an_svg_with_text_and_its_numbers(clusterer, tmp_path):
    folder = tmp_path / "figures"
    mv.report.cluster_report(clusterer, VIEWS, tmp_path / "report.html")
    pdfs = list(folder.glob("*.pdf"))
    assert len(pdfs) == len(list(folder.glob("*.svg"))) > 4
    for pdf in pdfs:
        assert (b"/FontFile2" in pdf.read_bytes(), b"/Type3" in pdf.read_bytes()) == (True, False)
        assert "<text" in pdf.with_suffix(".svg").read_text()
    assert pd.read_csv(folder / "each-cluster-s-size.csv")["samples"].tolist() == [30] * 3
    assert (
        f"seed was 0. Software: manyview {mv.__version__}" in (tmp_path / "report.html").read_text()
    )
