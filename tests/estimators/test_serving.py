"""One row gets the answer that it has among many, whatever is kept between calls."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import manyview as mv
from manyview.data import raw
from manyview.encoding import schema
from manyview.engine.learners.linear import Linear
from manyview.memo import Memo
from manyview.persistence.model_file import read_model, write_model

pytestmark = pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")

WORDS = "red soft warm loose short plain heavy cheap bright thin long dark".split()  # noqa: SIM905


def customers(n_rows, seed):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n_rows)
    notes = [" ".join([*rng.choice(WORDS, 8), "good." if x > 0 else "poor."]) for x in signal]
    table = {
        "use:minutes": 50 + 10 * signal + 3 * rng.normal(size=n_rows),
        "use:calls": rng.poisson(5, n_rows),
        "use:roams": rng.random(n_rows) < 0.3,
        "record:plan": np.where(signal + rng.normal(size=n_rows) > 0, "gold", "basic"),
        "record:area": rng.choice(["01", "02", "3a"], n_rows),
        "record:age": rng.normal(45, 8, n_rows),
        "record:note": notes,
    }
    return pd.DataFrame(table), signal + 0.3 * rng.normal(size=n_rows)


def awkward_rows():
    X = customers(10, 1)[0].assign(unread="word", other=np.inf)
    X.loc[1, ["use:minutes", "record:plan"]] = None
    X.loc[2, "record:plan"] = "platinum"
    X.loc[3, "record:plan"] = " GOLD"
    X.loc[4, "use:minutes"] = 50_000
    X.loc[5, "use:minutes"] = 90
    X.loc[6, "record:age"] = -999
    X.loc[7, "record:note"] = None
    X.loc[8, "record:note"] = "2024"
    X.loc[9, X.columns.str.startswith("record")] = None
    return X.iloc[1:]  # too few to cast doubt on one another


@pytest.fixture(scope="module")
def models():
    X, y = customers(120, 0)
    times = pd.DataFrame({"time": np.exp(-y), "event": np.arange(len(y)) % 4 > 0})
    learners = ["linear", "kernel", "trees"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("manyview.fitting.crossfit.N_FOLDS", {np.inf: 2})  # for speed
        return {
            "classes": mv.TrustedClassifier(learners=learners, random_state=0).fit(X, y > 0),
            "numbers": mv.TrustedRegressor(learners="linear", random_state=0).fit(X, y),
            "survival": mv.TrustedSurvival(learners="linear", random_state=0).fit(X, times),
        }


def answers(model, X):
    return model.assess(X).to_frame().drop(columns="sample").reset_index(drop=True)


FORMS = {
    "frame": lambda row: row,
    "dict": lambda row: row.to_dict("records")[0],
    "list": lambda row: row.to_dict("records"),
    "dict with None for gaps": lambda row: {
        name: None if pd.isna(value) else value for name, value in row.to_dict("records")[0].items()
    },
    "nullable": lambda row: row.drop(columns="other").convert_dtypes(),
}


@pytest.mark.parametrize("outcome", ["classes", "numbers", "survival"])
def test_one_row_in_any_form_gets_its_answer_in_a_batch(models, outcome, monkeypatch):
    model, X = models[outcome], awkward_rows()
    with monkeypatch.context() as patch:
        patch.setattr(raw, "FEW_CELLS", 0)  # so the batch is read as a large one is
        expected, predictions = answers(model, X), model.predict(X)
    assert np.array_equal(predictions, model.assess(X).prediction)
    for name, form in FORMS.items():
        singly = pd.concat([answers(model, form(X.iloc[[i]])) for i in range(len(X))])
        assert_frame_equal(singly.reset_index(drop=True), expected, atol=1e-9, obj=name)


@pytest.mark.parametrize(
    ("cell", "message"), [("high", "holds 'high'"), (np.inf, "infinity"), (1j, "complex")]
)
def test_a_bad_cell_of_one_record_is_refused(models, cell, message):
    record = customers(1, 2)[0].to_dict("records")[0] | {"use:minutes": cell}
    with pytest.raises(mv.InputError, match=f"'minutes'.*{message}"):
        models["classes"].predict(record)


@pytest.mark.parametrize("outcome", ["classes", "numbers"])
def test_earlier_calls_change_neither_a_models_pickle_nor_its_promises(models, outcome):
    X = awkward_rows()
    fresh = pickle.dumps(models[outcome].without_records())
    used = pickle.loads(fresh)
    size = len(pickle.dumps(used))
    for coverage in (0.9, 0.5, 0.97):
        for rows in (X, X.iloc[-1:], X.iloc[:1]):
            expected = pickle.loads(fresh).assess(rows, coverage=coverage).to_frame()
            assert_frame_equal(used.assess(rows, coverage=coverage).to_frame(), expected)
    assert len(pickle.dumps(used)) < 1.01 * size


def test_threads_with_more_headers_than_are_remembered_get_their_own_answers(models, monkeypatch):
    monkeypatch.setattr(schema, "MAX_PLANS", 2)
    model, X = pickle.loads(pickle.dumps(models["numbers"])), awkward_rows()
    rng = np.random.default_rng(0)
    rows = [X.iloc[[i], rng.permutation(X.shape[1])] for i in range(len(X))]
    with ThreadPoolExecutor(4) as pool:
        predictions = np.concatenate(list(pool.map(model.predict, 4 * rows)))
    np.testing.assert_allclose(predictions, np.tile(models["numbers"].predict(X), 4))


def test_a_memo_forgets_what_was_used_longest_ago():
    memo, computed = Memo(2), []
    for key in "abacab":
        assert memo.get(key, lambda key=key: computed.append(key) or key.upper()) == key.upper()
    assert computed == list("abcb")


def test_a_learner_without_weight_is_not_run_and_not_missed(models, monkeypatch):
    model = models["classes"]
    predictor, data = model.engine_.predictor, model.prepare(customers(5, 3)[0]).data
    weights = predictor.stacker.weights.copy()
    weights[:, 1:-1] = 0
    weights[:, [0, -1]] = 0.5
    predictor = replace(predictor, stacker=replace(predictor.stacker, weights=weights))
    expected = predictor.stacker(predictor.ensemble(data, np.float64))
    scores = predictor.stack(predictor.base_scores(data))
    for name, values in vars(expected).items():
        np.testing.assert_allclose(getattr(scores, name), values, atol=1e-12)

    calls = []
    original = Linear.__call__
    monkeypatch.setattr(Linear, "__call__", lambda self, x: calls.append(1) or original(self, x))
    predictor.base_scores(data)
    n_in_use = len(calls)
    predictor.ensemble(data, np.float64)
    assert n_in_use < len(calls) - n_in_use


def test_repeats_take_little_room_in_a_file_and_come_back_exactly(tmp_path):
    rng = np.random.default_rng(0)
    means = np.where(rng.random((200, 500)) < 0.05, rng.random((200, 500)), -rng.random(500))
    write_model(tmp_path / "m.mv", "Model", {"means": means.T.copy().T, "noise": rng.random(999)})
    assert (tmp_path / "m.mv").stat().st_size < means.nbytes / 3
    np.testing.assert_array_equal(read_model(tmp_path / "m.mv").sections()["means"], means)


def test_a_new_process_predicts_without_what_only_other_work_needs(models, tmp_path):
    models["classes"].save(tmp_path / "m.mv")
    X = customers(3, 4)[0].rename_axis("sample")
    for view in ("use", "record"):
        columns = X.filter(like=f"{view}:").rename(columns=lambda name: name.partition(":")[2])
        columns.to_csv(tmp_path / f"{view}.csv")
    program = """
import sys
import typer
of_typer = set(sys.modules)  # which in some versions loads rich
import manyview.cli.app
assert not {"numpy", "rich"} & (sys.modules.keys() - of_typer)
import lightgbm
of_lightgbm = set(sys.modules)  # which before 4.7 loads matplotlib
try:
    manyview.cli.app.main(["predict", "m.mv", "use.csv", "record.csv", "-o", "out.csv"])
except SystemExit as stop:
    assert not stop.code
unwanted = {"torch", "matplotlib", "statsmodels", "sklearn.cluster", "sklearn.ensemble"}
unwanted |= {"sklearn.manifold", "sklearn.neighbors"}
loaded = unwanted & (sys.modules.keys() - of_lightgbm)
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert len(pd.read_csv(tmp_path / "out.csv")) == 3


def records(n_rows=4):
    return customers(n_rows, 5)[0].to_dict("records")


@pytest.mark.parametrize("cell", [[1, 2], [], {"a": 1}])
@pytest.mark.parametrize("key", ["use:minutes", "record:plan", "record:note"])
def test_a_list_or_a_dict_in_place_of_a_value_is_refused_by_its_row(models, key, cell):
    rows = records()
    rows[2][key] = cell
    with pytest.raises(mv.InputError, match=f"Row '2', column '{key}' holds a (list|dict)"):
        models["numbers"].predict(rows)


def test_a_key_that_the_model_does_not_read_may_hold_anything(models):
    rows = records()
    tagged = [row | {"tags": tags} for row, tags in zip(rows, [[1], "a", {}, None], strict=True)]
    assert_frame_equal(answers(models["numbers"], tagged), answers(models["numbers"], rows))


@pytest.mark.parametrize(
    "spell",
    [
        lambda key: key.partition(":")[2],
        lambda key: key.replace("record:note", "note"),
        lambda key: key.replace("note", "Note"),
        lambda key: key.partition(":")[2].replace("note", "Note"),
    ],
)
def test_keys_without_their_view_or_in_another_case_count_alone_and_among_others(models, spell):
    model, rows = models["numbers"], records()
    expected = answers(model, rows)
    respelt = {spell(key): value for key, value in rows[0].items()}
    assert_frame_equal(answers(model, [respelt, *rows[1:]]), expected)
    assert_frame_equal(answers(model, [respelt]), expected[:1])


@pytest.mark.parametrize("n_rows", [1, 4])
def test_a_misspelt_key_is_named(models, n_rows):
    rows = records(n_rows)
    rows[0]["record:notes"] = rows[0].pop("record:note")
    with pytest.warns(mv.ManyviewWarning, match="'record:notes'.*stands for 'record:note'"):
        models["numbers"].predict(rows)


def test_a_row_in_other_names_is_refused_and_not_taken_for_an_empty_one(models):
    with pytest.raises(mv.InputError, match="Row '4' has none of the model's keys"):
        models["numbers"].predict([*records(), {"new:minutes": 40}])


def test_an_empty_row_has_no_data_and_an_empty_list_is_refused(models):
    model = models["classes"]
    assert_frame_equal(answers(model, [{}]), answers(model, [{}, *records()])[:1])
    with pytest.raises(mv.InputError, match="There are no rows"):
        model.assess([])


def with_likes(form):
    likes = np.random.default_rng(0).integers(100, 20_000, 60)
    return pd.DataFrame({"age": likes % 7, "likes": [form(x) for x in likes]}), likes


@pytest.mark.parametrize(
    ("decimal", "form", "scale"),
    [
        (".", "{:,}".format, 1),
        (",", lambda x: f"{x:,}".replace(",", "."), 1),
        (",", lambda x: f"{x / 1000:.3f}".replace(".", ","), 1000),
    ],
)
def test_a_model_reads_numbers_as_they_were_written_in_training(tmp_path, decimal, form, scale):
    table, likes = with_likes(form)
    table.to_csv(tmp_path / "old.csv", index=False)
    data = mv.read_views(tmp_path / "old.csv", decimal=decimal)
    mv.PanelRegressor(random_state=0).fit(data, likes + likes % 999).save(tmp_path / "m.mv")
    model = mv.load_model(tmp_path / "m.mv")
    rows = [{"age": 1, "likes": form(6056)}, {"age": 2, "likes": 1234 / scale}]
    expected = model.predict([rows[0] | {"likes": 6056 / scale}, rows[1]])
    np.testing.assert_allclose(model.predict(rows), expected)
    np.testing.assert_allclose(model.predict(rows[0]), expected[:1])
    pd.DataFrame(rows[:1]).to_csv(tmp_path / "new.csv", index=False)
    new = mv.read_views(tmp_path / "new.csv", model=model)
    np.testing.assert_allclose(model.predict(new), expected[:1])


def test_numbers_with_commas_in_a_dataframe_are_not_dropped_as_identifiers():
    with pytest.raises(mv.InputError, match=r"'likes' holds numbers as text.*thousands="):
        mv.TrustedRegressor().fit(*with_likes("{:,}".format))
