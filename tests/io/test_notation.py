"""Decimal marks, thousands and units: across the files of one view, and from training to use."""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")

WEIGHTS = 1000.5 + 25 * np.arange(30)


def english(number):
    return f"{number:,.2f}"


def german(number):
    return english(number).translate(str.maketrans(",.", ".,"))


def save(path, cells, separator=";", header="weight"):
    """Write one column, of samples that are named after the file's folder."""
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    rows = [["id", header], *([f"{path.parent}{i}", cell] for i, cell in enumerate(cells))]
    path.write_text("".join(separator.join(row) + "\n" for row in rows), "utf-8")
    return path


def fitted(*sources):
    """Return a model, through its file, that predicts the weight itself."""
    data = mv.read_views(*sources)
    weights = data.X.iloc[:, 0].to_numpy()
    mv.PanelRegressor(random_state=0).fit(data, weights + np.arange(len(data)) % 2).save("m.mv")
    return mv.load_model("m.mv")


def predicted(model, path):
    return model.predict(mv.read_views(path, model=model))


@pytest.mark.parametrize("form", ["{} €", "{}\u00a0€", "€ {}", "{}kg", "{} kg"])
def test_an_amount_shows_its_decimal_comma(form):
    path = save("a/v.csv", [form.format(german(x)) for x in WEIGHTS])
    assert_allclose(mv.read_views(path).X["v:weight"], WEIGHTS)


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(("form", "scale"), [("{}{} kg", 1e-2), ("0{}{}e-3 mol", 1e-5)])
def test_an_amount_may_begin_with_its_mark_or_have_an_exponent(mark, form, scale):
    digits = np.arange(11, 41)
    path = save("a/v.csv", [form.format(mark, x) for x in digits])
    assert_allclose(mv.read_views(path).X["v:weight"], digits * scale)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("others", "expected"),
    [(["70 kg", "80 kg"], [70, 80]), (["70.5 kg", "1,250 kg"], [70.5, 1250])],
)
def test_each_stacked_file_keeps_its_own_mark_in_amounts(others, expected, order):
    cells = [f"{german(x)} kg" for x in WEIGHTS]
    paths = [save("a/v.csv", [*cells, "1,250 kg"]), save("b/v.csv", others)]
    weights = mv.read_views(*paths[::order]).X["v:weight"]
    assert_allclose(weights.filter(like="a", axis=0), [*WEIGHTS, 1.25])
    assert_allclose(weights.filter(like="b", axis=0), expected)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("others", [["900", "950"], ["900,5", "950,5"]])
def test_a_model_learns_the_marks_of_all_its_stacked_files(others, order):
    model = fitted(*[save("a/v.csv", map(german, WEIGHTS)), save("b/v.csv", others)][::order])
    assert_allclose(predicted(model, save("new/v.csv", ["1.200"], "\t")), [1200], rtol=0.02)
    assert_allclose(model.predict({"weight": "1.200"}), [1200], rtol=0.02)


def test_a_view_may_come_back_in_a_file_that_is_named_as_a_side_table_is():
    model = fitted(save("a/v.csv", map(german, WEIGHTS)))
    assert_allclose(predicted(model, save("new/metadata.csv", ["1.200"], "\t")), [1200], rtol=0.02)


@pytest.mark.parametrize(
    ("write", "new"),
    [
        (lambda x: f"${english(x)}", "$1,200"),
        (lambda x: f"{german(x)} €", "1.200 €"),
        (lambda x: f"{x} kg", "1200 kg"),
    ],
)
def test_a_model_reads_an_amount_as_in_training_from_a_file_or_a_dict(write, new):
    model = fitted(save("a/v.csv", map(write, WEIGHTS)))
    expected = model.predict({"weight": 1200})
    assert_allclose(expected, [1200], rtol=0.02)
    assert_allclose(predicted(model, save("new/v.csv", [new], "\t")), expected)
    assert_allclose(model.predict({"weight": new}), expected)
    assert_allclose(model.predict([{"weight": new}, {"weight": 1200}]), expected.repeat(2))


@pytest.mark.parametrize("header", ["weight", "v:weight"])
def test_an_amount_in_another_unit_is_refused(header):
    model = fitted(save("a/v.csv", [f"{x} kg" for x in WEIGHTS]))
    with pytest.raises(mv.InputError, match="'weight' is in 'lb', but the model learnt it in 'kg'"):
        predicted(model, save("new/v.csv", ["1200 lb"], header=header))
    with pytest.raises(mv.InputError, match="'1200 lb'"):
        model.predict({header: "1200 lb"})


@pytest.mark.parametrize("write", [lambda x: f"${english(x)}", "{} kg".format, "{}%".format])
def test_a_first_column_of_amounts_is_no_column_of_names(write):
    table = pd.DataFrame({"weight": map(write, WEIGHTS), "age": np.arange(30) % 7})
    table.to_csv("v.csv", index=False)
    assert_allclose(mv.read_views("v.csv").X["v:weight"], WEIGHTS)


def test_a_first_column_of_codes_still_names_the_rows():
    hours = [f"{hour}h" for hour in range(30)]
    pd.DataFrame({"taken": hours, "age": np.arange(30) % 7}).to_csv("v.csv", index=False)
    assert mv.read_views("v.csv").samples.tolist() == hours


def test_a_model_learns_the_thousands_of_a_first_column():
    pd.DataFrame({"weight": map(german, WEIGHTS), "age": 1}).to_csv("v.csv", sep=";", index=False)
    assert_allclose(fitted("v.csv").predict({"weight": "1.200", "age": 1}), [1200], rtol=0.02)


@pytest.mark.parametrize("write", [lambda x: f"${english(x)}", "{} kg".format])
def test_amounts_in_a_dataframe_stop_a_fit_with_advice_that_works(write):
    table = pd.DataFrame({"weight": map(write, WEIGHTS), "age": np.arange(30) % 7})
    with pytest.raises(mv.InputError, match=r"'weight' holds amounts as text.*read_views\(table"):
        mv.PanelRegressor().fit(table, WEIGHTS)
    assert_allclose(fitted(table).predict(table), WEIGHTS, rtol=0.02)


def typed(ending, **columns):
    """Return a source whose columns have types: a file, or without an ending the DataFrame."""
    table = pd.DataFrame(columns)
    writers = {
        ".parquet": table.to_parquet,
        ".dta": partial(table.to_stata, write_index=False, version=118),
    }
    if not ending:
        return table
    writers[ending](f"v{ending}")
    return f"v{ending}"


TYPED = pytest.mark.parametrize("ending", ["", ".parquet", ".dta"])
HEIGHTS = 1.5 + np.arange(30) % 7 / 10


@TYPED
@pytest.mark.parametrize("write", [german, lambda x: f"{german(x)} €", english])
def test_text_beside_typed_numbers_shows_its_own_mark(ending, write):
    weights = [*WEIGHTS[1:], 1200]
    cells = [write(x).replace(",00", "").replace(".00", "") for x in weights]
    data = mv.read_views(typed(ending, height=HEIGHTS, weight=cells))
    assert_allclose(data.X, np.c_[HEIGHTS, weights])


@TYPED
def test_an_unclear_mark_in_typed_columns_is_asked_for(ending):
    source = typed(ending, height=HEIGHTS, weight=[f"{1000 + 25 * i:,}" for i in range(30)])
    with pytest.raises(mv.InputError, match=r"'1,000'.*decimal="):
        mv.read_views(source)
    assert_allclose(mv.read_views(source, decimal=".").X.iloc[:2, 1], [1000, 1025])
    assert_allclose(mv.read_views(source, decimal=",").X.iloc[:2, 1], [1, 1.025])


@TYPED
@pytest.mark.parametrize(("write", "new"), [(german, "1.200"), (english, "1,200")])
def test_a_model_learns_the_marks_of_typed_columns(ending, write, new):
    model = fitted(typed(ending, weight=list(map(write, WEIGHTS)), height=HEIGHTS))
    assert_allclose(model.predict({"weight": new, "height": 1.7}), [1200], rtol=0.02)
    row = typed(ending, height=[1.7], weight=[new])
    assert_allclose(predicted(model, row), [1200], rtol=0.02)


@TYPED
def test_lists_of_ticked_boxes_are_no_decimals(ending):
    ticked = [",".join(boxes) for n in (1, 2, 3) for boxes in combinations("12345", n)]
    source = typed(ending, height=np.resize(HEIGHTS, 100), ticked=ticked * 4)
    assert mv.read_views(source).X.iloc[:, 1].tolist() == ticked * 4


def test_text_among_real_numbers_shows_its_mark_or_asks_for_it():
    def mixed(write):
        return typed("", height=HEIGHTS, weight=[*WEIGHTS[:20], *map(write, WEIGHTS[20:])])

    assert_allclose(mv.read_views(mixed(german)).X.iloc[:, 1], WEIGHTS)
    model = mv.PanelRegressor(random_state=0).fit(mv.read_views(mixed(english)), WEIGHTS)
    assert_allclose(model.predict({"weight": "1,200", "height": 1.7}), [1200], rtol=0.02)
    with pytest.raises(mv.InputError, match=r"'1,500'.*decimal="):
        mv.read_views(mixed("{:,.0f}".format))


def test_the_callers_dataframe_stays_as_it_was():
    table = typed("", height=HEIGHTS, weight=list(map(german, WEIGHTS)))
    mv.read_views(table)
    assert table["weight"][0] == "1.000,50"


def test_dollars_with_three_digits_after_a_comma_are_thousands():
    path = save("a/v.csv", [f"${1000 + 25 * i:,}" for i in range(30)], "\t")
    assert_allclose(mv.read_views(path).X.iloc[:2, 0], [1000, 1025])


@pytest.mark.parametrize("unit", ["", " kg"])
@pytest.mark.parametrize(("usual", "odd"), [(english, german), (german, "{:.2f}".format)])
def test_a_column_with_the_other_mark_is_not_taken_for_words(usual, odd, unit):
    columns = {name: list(map(usual, HEIGHTS)) for name in ("height", "reach", "span")}
    cells = [odd(x) + unit for x in WEIGHTS]
    pd.DataFrame(columns | {"weight": cells}).to_csv("v.csv", sep=";", index=False)
    with pytest.raises(
        mv.InputError, match=r"'weight' holds numbers such as.*'v:weight': 'string'"
    ):
        mv.read_views("v.csv")
    assert mv.read_views("v.csv", kinds={"v:weight": "string"}).views[0].kinds == {3: "string"}


def test_one_code_with_a_comma_does_not_make_the_others_numbers():
    rooms = [f"{floor}{door}" for floor in range(1, 20) for door in "abc"] + ["1,5a"]
    pd.DataFrame({"height": np.resize(HEIGHTS, 116), "room": rooms * 2}).to_csv("v.csv")
    assert mv.read_views("v.csv").X["v:room"].tolist() == rooms * 2
