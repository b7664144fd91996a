"""Raw text, dates and pictures, from a table to a saved model's answers."""

import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from samples import outcomes, reviews

import manyview as mv
from manyview.encoding.encoders import cache, networks

pytestmark = [
    pytest.mark.usefixtures("few_resamples"),
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore:.*(identifiers|too few training)"),
]
needs_encoders = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra")

TEXT, PICTURES = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
(TABLE, Y), (NEW, NEW_Y) = reviews(), reviews(40, seed=1)
FOREIGN = [
    "The central bank raised interest rates again, citing persistent inflation.",
    "A striker scored twice in extra time to win the cup final at home.",
]


@pytest.fixture(scope="module")
def model():
    return mv.TrustedClassifier(random_state=0).fit({"shop": TABLE}, Y)


@pytest.fixture
def embedded(monkeypatch):
    """Every text or picture that a network is given, starting from an empty cache."""
    items, embed = [], networks.Network.__call__

    def counting(self, batch, *others):
        items.extend(batch)
        return embed(self, batch, *others)

    monkeypatch.setattr(networks.Network, "__call__", counting)
    monkeypatch.setattr(cache, "_remembered", {})
    monkeypatch.delenv("MANYVIEW_CACHE", raising=False)
    return items


@pytest.mark.core
def test_text_is_a_view_of_its_own_and_an_identifier_is_none(model):
    assert model.views_ == ["shop", "review"]
    assert model.preparer_.schema.encodings[0].features == ("age", "bought")
    assert model.score({"shop": NEW}, NEW_Y) > 0.95


@pytest.mark.core
def test_every_form_of_new_rows_gives_one_answer_even_for_one_row(model):
    model.save("m.mv")
    loaded, expected = mv.load_model("m.mv"), model.predict_proba({"shop": NEW})
    for rows in (slice(None), slice(1)):
        NEW[rows].to_csv("new.csv")
        dated = NEW.assign(bought=pd.to_datetime(NEW["bought"], dayfirst=True))[rows]
        forms = [NEW[rows], dated.add_prefix("shop:"), mv.read_views("new.csv", model=model)]
        forms += [
            mv.read_views("new.csv"),
            {"shop": dated.drop(columns="review"), "review": dated["review"]},
        ]
        for form in forms:
            assert_allclose(loaded.predict_proba(form), expected[rows], atol=1e-6)


def test_text_from_another_domain_and_an_empty_cell_are_not_believed(model):
    rows = NEW[:4].assign(review=[*FOREIGN, None, NEW["review"].iloc[3]])
    assert_allclose(model.assess(rows).view_reliability[:, 1], [0, 0, 0, 1], atol=0.2)


def test_a_table_that_another_library_made_an_array_keeps_its_kinds():
    table = TABLE.add_prefix("shop:")
    model = mv.GTMCClassifier(epochs=1).fit(table, Y)
    assert_allclose(model.predict_proba(table.to_numpy()), model.predict_proba(table))


def test_text_without_any_word_tells_nothing():
    dashes = pd.Series([f"- - - - - {'-' * (i + 1)}" for i in range(150)], Y.index)
    model = mv.TrustedClassifier(learners="linear").fit({"review": dashes}, Y)
    assert model.predict_proba({"review": dashes}).max() < 0.65


def test_test_rows_teach_the_vocabulary_nothing():
    data = mv.read_views(TABLE.assign(review=[*TABLE["review"][:-2], *["zebra " * 9] * 2]))
    model = mv.GTMCClassifier(epochs=1).fit(data.take(np.arange(100)), Y[:100])
    assert "zebra" not in model.preparer_.schema.encodings[1].encoded_features


def test_numbers_survival_and_clusters_take_text_too():
    y = outcomes(Y.map({"good": "class0", "poor": "class2"}))
    X = {"review": TABLE["review"]}
    assert mv.TrustedRegressor(learners="linear").fit(X, y["regress"]).score(X, y["regress"]) > 0.5
    assert mv.TrustedSurvival(learners="linear").fit(X, y["survive"]).score(X, y["survive"]) > 0.6
    markers = mv.ConsensusClusterer(2, random_state=0).fit(X).markers(X)
    assert {word for term in markers["feature"] for word in term.split()} <= set(
        " ".join(X["review"]).split()
    )


def test_inspect_shows_each_kind_and_an_option_changes_it(run):
    TABLE.to_csv("shop.csv")
    found = json.loads(run("inspect", "shop.csv", "--kind", "order=string", "--json").out)
    kinds = [view["kinds"] for view in found["views"]]
    assert kinds == [{"bought": "day-first", "order": "string"}, {"review": "text"}]


def test_dates_of_unclear_order_are_asked_about():
    dates = [f"{i % 12 + 1}/{i // 12 + 1}/2024" for i in range(60)]
    pd.DataFrame({"x": range(60), "on": dates}).to_csv("v.csv", index=False)
    with pytest.warns(mv.ManyviewWarning, match="kinds={'v:on': 'day-first'}"):
        assert mv.read_views("v.csv").views[0].features == ("x",)
    assert mv.read_views("v.csv", kinds={"on": "month-first"}).views[0].kinds == {1: "month-first"}


def test_a_wide_table_is_split_by_patterns_and_a_model_splits_it_again():
    wide = TABLE[["review", "age"]].assign(
        rna_1=np.arange(150) % 7, rna_2=1.5, cna_1=np.arange(150) % 3
    )
    wide.assign(rna_y=Y).to_csv("wide.csv", index=False)
    data = mv.read_views("wide.csv", label_column="rna_y", views={"rna": "rna_*", "cna": ["cna_?"]})
    found = {view.name: view.features for view in data.views}
    assert found == {
        "rna": ("rna_1", "rna_2"),
        "cna": ("cna_1",),
        "wide": ("age",),
        "review": ("review",),
    }
    model = mv.GTMCClassifier(epochs=2).fit(data)
    wide.to_csv("later.csv", index=False)
    for later in (mv.read_views("later.csv"), wide):
        assert_allclose(model.predict_proba(later), model.predict_proba(data), atol=1e-6)
    for views, message in (({"a": "x*"}, "matches none"), ({"a": "*_1", "b": "rna*"}, "'a', 'b'")):
        with pytest.raises(mv.InputError, match=message):
            mv.read_views("wide.csv", views=views)


@needs_encoders
class TestPretrainedText:
    def test_the_two_views_of_a_text_fall_together_when_it_is_swapped(self):
        rng = np.random.default_rng(0)
        sure = [
            pd.DataFrame(
                rng.normal(size=(150, 3)) + 2.5 * (Y == "good").to_numpy()[:, None], Y.index
            )
            for _ in "ab"
        ]
        views = {"a": sure[0], "b": sure[1], "review": TABLE["review"]}
        model = mv.TrustedClassifier(text_encoder=TEXT, learners="kernel", random_state=0)
        model.fit(views, Y)
        assert model.views_ == ["a", "b", "review", "review (embedding)"]
        other = {k: NEW["review"][k != NEW_Y].iloc[0] for k in ("good", "poor")}
        result = model.assess(views | {"review": Y.map(other)})
        assert np.mean(result.prediction == Y) > 0.9
        assert np.mean(result.suspect_view == "review") > 0.85
        assert_allclose(*result.view_reliability[:, 2:].T, atol=0.01)
        foreign = model.assess({"review": pd.Series(FOREIGN)})
        assert foreign.view_reliability.max() < 0.3

    def test_each_text_is_embedded_once_and_a_cache_on_disk_outlasts_the_process(
        self, embedded, monkeypatch
    ):
        monkeypatch.setenv("MANYVIEW_CACHE", "kept")
        model = mv.TrustedClassifier(text_encoder=TEXT, learners="linear")
        for _ in range(2):
            mv.evaluate(model, {"review": NEW["review"]}, NEW_Y, folds=2, diagnose=False)
            cache._remembered.clear()
        assert sorted(text for text in embedded if text != "a") == sorted(NEW["review"])

    def test_a_model_file_names_its_encoder_and_finds_it_in_another_folder(self, embedded):
        network = networks.load_network("text", TEXT, None)
        for part in (network.module, network.prepare):
            part.save_pretrained("first")
        X = {"review": NEW["review"]}
        model = mv.ConsensusClusterer(2, text_encoder="first").fit(X)
        model.save("m.mv")
        assert Path("m.mv").stat().st_size < 2e6
        Path("first").rename("second")
        networks._load.cache_clear()
        cache._remembered.clear()
        with pytest.raises(mv.InputError, match=r"Cannot load the text encoder '.*first'"):
            mv.load_model("m.mv").predict(X)
        moved = mv.load_model("m.mv").set_params(text_encoder="second")
        assert_allclose(moved.predict_proba(X), model.predict_proba(X), atol=1e-4)


def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(mv.InputError, match="pip install transformers"):
        mv.TrustedClassifier(text_encoder=TEXT).fit({"review": NEW["review"]}, NEW_Y)


def draw_shapes(folder, n=24):
    """Discs and crosses, and a table that names them by a relative path."""
    rng, shapes = np.random.default_rng(0), ["disc", "cross"] * (n // 2)
    Path(folder, "scans").mkdir(parents=True)
    for i, shape in enumerate(shapes):
        picture, (a, b) = Image.new("RGB", (64, 64), "white"), rng.integers(8, 20, 2).tolist()
        pen = ImageDraw.Draw(picture)
        if shape == "disc":
            pen.ellipse((a, b, a + 34, b + 34), "navy")
        else:
            pen.line((a, b, a + 34, b + 34), "navy", 5)
            pen.line((a, b + 34, a + 34, b), "navy", 5)
        picture.save(Path(folder, "scans", f"s{i}.png"))
    table = pd.DataFrame(
        {"scan": [f"scans/s{i}.png" for i in range(n)], "x": rng.normal(size=n), "y": shapes}
    )
    table.to_csv(Path(folder, "t.csv"), index=False)
    return table


def test_pictures_without_an_encoder_get_a_message_that_names_one():
    draw_shapes(".")
    with pytest.warns(mv.ManyviewWarning, match=f"picture_encoder='{PICTURES}'"):
        assert mv.GTMCClassifier(epochs=1).fit(mv.read_views("t.csv", label_column="y")).views_ == [
            "t"
        ]
    with pytest.raises(mv.InputError, match=f"picture_encoder='{PICTURES}'"):
        mv.ConsensusClusterer().fit(mv.read_views("scans"))


def test_an_absent_file_and_a_url_are_a_missing_view():
    table = draw_shapes(".")
    table.loc[1:2, "scan"] = ["scans/gone.png", "http://localhost/s2.png"]
    table.to_csv("t.csv", index=False)
    with pytest.warns(mv.ManyviewWarning, match="missing for 2 samples"):
        assert mv.read_views("t.csv").present[:4, 1].tolist() == [True, False, False, True]


@needs_encoders
def test_a_saved_model_answers_alike_in_a_new_process_from_moved_pictures(run):
    table = draw_shapes("here")
    options = "--picture-encoder", PICTURES, "--set", "learners=linear"
    run("fit", "here/t.csv", "--label-column", "y", *options, "-o", "m.mv")
    run("predict", "m.mv", "here/t.csv", "-o", "first.csv")
    assert "by its kind" in run("predict", "m.mv", "here/scans").err
    run("cluster", "here/scans", "-k", 2, "--picture-encoder", PICTURES, "-o", "out")
    assert Path("out/report.html").read_text().count("data:image/jpeg") == 12
    shutil.move("here", "there")
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save("there/scans/s4.png")
    Path("there/scans/s5.png").write_text("no picture")
    table[:6].to_csv("there/t.csv", index=False)
    arguments = ["predict", "m.mv", "there/t.csv", "-o", "second.csv"]
    command = [sys.executable, "-m", "manyview", *arguments]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    first, second = pd.read_csv("first.csv"), pd.read_csv("second.csv")
    assert (first["prediction"] == table["y"]).all()
    assert_allclose(second["confidence"][:4], first["confidence"][:4], atol=1e-4)
    assert second["reliability:scan"][4] < 0.1 < first["reliability:scan"][4]
    assert np.isnan(second["reliability:scan"][5])
    assert "1 cell that cannot be read as a picture" in said


def test_evaluate_needs_no_option_and_its_report_shows_the_words_of_each_class(run):
    TABLE[:80].assign(y=Y).to_csv("reviews.csv")
    options = "--folds", 2, "--set", "learners=linear"
    run("evaluate", "reviews.csv", "--label-column", "y", *options, "-o", "out")
    words = pd.DataFrame(json.loads(Path("out/metrics.json").read_text())["words"])
    assert set(words[words["group"] == "poor"]["word"][:3]) == {"itchy", "flimsy", "shapeless"}
    assert "itchy (" in Path("out/report.html").read_text()
