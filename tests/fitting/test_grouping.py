"""Rows that are not independent are found, and kept together."""

import logging
from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier

import manyview as mv
from manyview.data.convert import from_blocks
from manyview.data.subjects import find_subjects
from manyview.fitting import near_copies
from manyview.fitting.grouping import find_groups
from manyview.fitting.intraclass import intraclass_correlation
from manyview.outcomes.classes import ClassTarget

pytestmark = pytest.mark.usefixtures("few_resamples")

MODELS = {
    "classes": mv.TrustedClassifier,
    "numbers": mv.TrustedRegressor,
    "survival": mv.TrustedSurvival,
}


def visits(n_subjects=60, sizes=4, noise=1.0, width=6, task="classes", seed=0):
    """Return two views of subjects who keep their outcome, the labels, and each row's subject."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(n_subjects), sizes)
    level = rng.normal(size=n_subjects)
    views = {}
    for name in "ab":
        usual = rng.normal(size=(n_subjects, width)) + 0.2 * level[:, None]
        values = usual[subject] + noise * rng.normal(size=(len(subject), width))
        views[name] = pd.DataFrame(values).add_prefix(name)
    events = {"time": np.exp(level), "event": rng.random(n_subjects) < 0.7}
    labels = {"classes": pd.Series(level > 0), "numbers": pd.Series(level)}
    y = labels.get(task, pd.DataFrame(events))
    return views, y.iloc[subject].reset_index(drop=True), subject


def names(subject):
    return np.char.add("S", (subject * 7919 % 10007).astype(str))


def found_in(views, y, task="classes"):
    return find_groups(from_blocks(views), MODELS[task].target_type.of(y))


def n_subjects(model):
    return model.engine_.calibration.subjects.max() + 1


def linear(task="classes"):
    return MODELS[task](learners="linear", random_state=0)


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize("header", ["patient", "mouse_id", "PID", "xq"])
@pytest.mark.parametrize("code", [names, lambda s: s + 1, lambda s: s * 7919 % 10007])
def test_a_column_of_subjects_is_found_under_any_name(task, header, code):
    views, y, subject = visits(sizes=1 + np.arange(60) % 7, task=task)
    views["a"][header] = code(subject)
    found = found_in(views, y, task)
    assert found.identifier.name == header
    assert adjusted_rand_score(subject, found.groups) == 1


@pytest.mark.parametrize("dtype", [object, "string", "category", pd.ArrowDtype(pa.string())])
def test_subjects_are_found_in_metadata_of_any_type_of_text(dtype):
    views, y, subject = visits()
    metadata = pd.DataFrame({"patient": names(subject)}).astype(dtype)
    found = find_groups(replace(from_blocks(views), metadata=metadata), ClassTarget.of(y))
    assert adjusted_rand_score(subject, found.groups) == 1


def test_a_category_or_a_count_that_matters_is_no_subject():
    rng = np.random.default_rng(0)
    level = rng.integers(60, size=600)
    table = pd.DataFrame(rng.normal(size=(600, 5))).add_prefix("x")
    for column, effect in [
        ({"xq": names(level)}, rng.normal(size=60)[level]),
        ({"xq": level}, 2 * np.sin(level / 5)),
        ({"animal": names(level % 5)}, level % 5),
    ]:
        y = pd.Series(effect + rng.normal(size=600))
        assert found_in({"a": table.assign(**column)}, y, "numbers") is None


def test_a_quantity_that_each_subject_has_once_groups_the_rows_and_stays_a_feature():
    views, y, subject = visits(task="numbers")
    noise = np.random.default_rng(1).normal(size=60)[subject]
    views["a"]["income"] = (50_000 + 9000 * (y + noise)).round()
    found = found_in(views, y, "numbers")
    assert (found.groups.name, found.identifier) == ("income", None)


def test_rows_that_do_not_share_their_outcome_are_not_grouped(caplog):
    views, y, subject = visits(200, 8, noise=0.05)
    views["a"]["patient"] = names(subject)
    with caplog.at_level(logging.INFO, "manyview"):
        assert found_in(views, y.sample(frac=1, random_state=0)) is None
    assert "`groups='patient'`" in caplog.text


def test_subjects_who_are_the_classes_are_not_grouped():
    views, _, subject = visits(20, noise=0.05)
    views["a"]["subject"] = subject
    assert found_in(views, pd.Series(subject)) is None


@pytest.mark.parametrize("task", MODELS)
@pytest.mark.parametrize(
    "design",
    [{}, {"width": 600}, {"n_subjects": 200, "sizes": np.where(np.arange(200) < 40, 3, 1)}],
    ids=["all rows", "wide", "some rows"],
)
def test_near_copies_are_found(task, design):
    views, y, subject = visits(noise=0.05, task=task, **design)
    assert adjusted_rand_score(subject, found_in(views, y, task).groups) > 0.95


def test_copies_are_found_in_one_sparse_view_and_across_blocks(monkeypatch):
    monkeypatch.setattr(near_copies, "BLOCK_ROWS", 100)
    views, y, subject = visits(100, noise=0.05)
    views = {"a": sparse.csr_array(views["a"]), "b": visits(100, noise=9)[0]["b"]}
    assert adjusted_rand_score(subject, found_in(views, y).groups) > 0.98


def test_near_copies_form_no_chain():
    line = np.arange(30.0)[:, None]
    copies = pd.Series(line[:, 0]).groupby(near_copies.Block.of(line, np.arange(30)).leaders(1.5))
    assert (copies.max() - copies.min()).max() <= 3


def test_the_intraclass_correlation_is_the_mean_product_within_groups():
    values, groups = np.random.default_rng(0).normal(size=(12, 2)), np.arange(12) // 3
    is_pair = (groups[:, None] == groups) & ~np.eye(12, dtype=bool)
    expected = (values @ values.T)[is_pair].mean() / np.square(values).sum(axis=1).mean()
    assert intraclass_correlation(values, groups).value == pytest.approx(expected)


@pytest.mark.parametrize("table", ["classify/crashes", "regress/hotel", "regress/meat"])
def test_honest_duplicates_are_not_grouped(real_data, table):
    X = pd.read_parquet(real_data / "tables" / f"{table}.parquet")
    y = X.pop("y")
    assert found_in({"all": X}, y, "classes" if "classify" in table else "numbers") is None


@pytest.fixture(scope="module")
def model():
    views, y, subject = visits()
    return linear().fit(views | {"who": pd.DataFrame({"patient": names(subject)})}, y)


def test_a_fit_counts_subjects_and_does_not_read_their_names(model):
    views, _, subject = visits(seed=1)
    named = views | {"who": pd.DataFrame({"patient": names(subject)})}
    assert (n_subjects(model), model.views_) == (60, ["a", "b"])
    np.testing.assert_array_equal(model.predict_proba(named), model.predict_proba(views))


@pytest.mark.filterwarnings("ignore:.*too few")
@pytest.mark.parametrize(("groups", "count"), [(None, 40), ("patient", 40), (False, 160)])
def test_calibrate_and_validate_count_subjects(model, groups, count):
    views, y, subject = visits(40, seed=1)
    views["a"]["patient"] = names(subject)
    assert n_subjects(model.calibrate(views, y, groups)) == count
    assert (mv.validate(model, views, y, groups=groups).settings["n_groups"] or 160) == count


def test_a_cohort_of_one_class_counts_subjects(model):
    views, y, subject = visits(40, seed=1)
    views["a"]["patient"] = names(subject)
    cohort = model.prepare_cohort(views, y.where(y))
    assert cohort.data.groups.nunique() == len(set(subject[y]))


def test_rows_that_are_declared_independent_are_not_grouped():
    views, y, subject = visits(30, noise=0)
    views["a"]["patient"] = subject
    model = linear().fit(views, y, groups=False)
    assert n_subjects(model) == 120
    assert "patient" in model.preparer_.schema.needed_features
    assert find_subjects(from_blocks(views), None).max() + 1 == 30


def test_too_few_subjects_in_obs_are_told():
    views, y, subject = visits(4, 10, task="numbers")
    obs = pd.DataFrame({"donor": names(subject), "y": y}).rename(index=str)
    with pytest.warns(mv.ManyviewWarning, match="too few subjects to certify"):
        model = linear("numbers").fit(anndata.AnnData(views["a"].to_numpy(), obs), "y")
    assert n_subjects(model) == 4


def test_evaluate_keeps_near_copies_in_one_fold_and_says_so():
    views, y, subject = visits(noise=0.05)
    options = {"folds": 2, "diagnose": False}
    result = mv.evaluate(KNeighborsClassifier(1), views, y, **options)
    assert result.predictions.groupby(subject)["fold"].nunique().max() == 1
    assert any("near copies" in finding and "60 subjects" in finding for finding in result.findings)
    inflated = mv.evaluate(KNeighborsClassifier(1), views, y, groups=False, **options)
    assert inflated.scores.loc["model", "accuracy"] > result.scores.loc["model", "accuracy"] + 0.2


@pytest.mark.usefixtures("folder")
def test_files_that_list_the_same_visits_need_no_sample_names():
    views, y, subject = visits()
    for name, table in (views | {"y": y.to_frame("ill")}).items():
        table.set_axis(names(subject)).to_csv(f"{name}.csv", index_label="subject")
    data = mv.read_views("a.csv", "b.csv", labels="y.csv", label_column="ill")
    assert adjusted_rand_score(subject, find_groups(data, ClassTarget.of(data.y)).groups) == 1
    pd.read_csv("b.csv")[::-1].to_csv("b.csv", index=False)
    with pytest.raises(mv.InputError, match="more than once"):
        mv.read_views("a.csv", "b.csv")


@pytest.mark.usefixtures("folder")
def test_a_cohorts_file_gives_its_subjects_though_the_model_does_not_read_them(model):
    views, y, subject = visits(40, seed=1)
    views["a"].assign(xq=names(subject), ill=y).to_csv("a.csv", index=False)
    data = mv.read_views("a.csv", label_column="ill", model=model)
    assert model.prepare_cohort(data).data.groups.nunique() == 40


@pytest.mark.parametrize(
    ("holder", "option", "count"), [("a", [], 60), ("y", [], 60), ("a", ["--groups", "none"], 240)]
)
def test_the_command_finds_a_column_that_the_reader_left_out(run, holder, option, count):
    views, y, subject = visits()
    tables = {"a": views["a"], "y": y.to_frame("ill")}
    tables[holder]["patient_id"] = names(subject)
    for name, table in tables.items():
        table.add_prefix("v", axis=0).to_csv(f"{name}.csv", index_label="sample")
    labels = ["--labels", "y.csv", "--label-column", "ill"]
    run("fit", "a.csv", *labels, *option, "--set", "learners=linear", "-o", "m.mv")
    assert n_subjects(mv.load_model("m.mv")) == count


@pytest.mark.parametrize(("are_copies", "n_subjects"), [(True, 60), (False, 120)])
def test_equal_rows_with_other_outcomes_are_other_samples(are_copies, n_subjects):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(np.tile(rng.normal(size=(60, 3)), (2, 1)), columns=[*"abc"])
    labels = np.tile(rng.integers(0, 3, 60), 2) if are_copies else rng.integers(0, 3, 120)
    data = mv.read_views(table.assign(y=labels), label_column="y", check_leaks=False)
    assert find_subjects(data, None).max() + 1 == n_subjects
