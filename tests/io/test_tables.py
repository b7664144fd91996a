"""The same table as people save it, and what is in its cells."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")

TABLE = pd.DataFrame(
    {
        "größe": [1.5, -2.25, np.nan, 1234.5],
        "count": [3.0, 0, 12, 7],
        "stage": ["I", "None", "I", np.nan],
    },
    index=pd.Index(["Zoë", "007", "NA", "s 4"], name="sample"),
)
CSV = TABLE.to_csv()
PLAIN = "a,b\n1,2.5\n3,4.5\n"


def read(content, name="v.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return mv.read_views(name, **options)


def frame_of(data):
    return data.views[0].to_frame().set_axis(data.samples).astype(object)


def binary(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


SAVED = {
    "commas": CSV,
    "semicolons": TABLE.to_csv(sep=";"),
    "bars": TABLE.to_csv(sep="|"),
    "tabs": TABLE.to_csv(sep="\t"),
    "decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "decimal commas, tabs": TABLE.to_csv(sep="\t", decimal=","),
    "decimal commas, quoted": TABLE.to_csv(decimal=","),
    "thousands": CSV.replace("1234.5", '"1,234.5"'),
    "thousands, German": TABLE.to_csv(sep=";", decimal=",").replace("1234,5", "1.234,5"),
    "thousands, French": TABLE.to_csv(sep=";", decimal=",").replace("1234,5", "1\u00a0234,5"),
    "wide digits": CSV.replace("1234.5", "１２３４．５"),
    "pasted from a chat": f"```csv\n{CSV}```\n",
    "minus sign": CSV.replace("-2", "−2"),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": TABLE.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "Windows-1252": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CSV.replace("\n", "\r"),
    "Excel's hint": "sep=;\n" + TABLE.to_csv(sep=";"),
    "title": "Study 12, visit 2\n\n" + CSV,
    "padded title": "Study 12,,,\n,,,\n" + CSV,
    "comments": "# made by, a, tool, v2\n# on Monday\n" + CSV + "# end\n",
    "commented header": "# " + CSV,
    "empty rows": CSV.replace("\n007", "\n\n,,,\n007") + ",,,\n\n",
    "empty columns": CSV.replace("\n", ",,\n"),
    "trailing comma in rows": CSV.replace("\n", ",\n").replace("stage,", "stage"),
    "spaces": CSV.replace(",", ", "),
    "spaces before quotes": TABLE.to_csv(quoting=1).replace(",", ", "),
    "pandas": TABLE.rename_axis(None).to_csv(),
    "pandas with row numbers": TABLE.reset_index().to_csv(),
    "R write.csv": TABLE.rename_axis("").to_csv(quoting=2, na_rep="NA").replace(',"NA"', ",NA"),
    "R write.table": TABLE.to_csv(sep="\t", index_label=False, na_rep="NA"),
    "R write.table, spaces": TABLE.to_csv(sep=" ", index_label=False, quoting=2),
    "pandas, sorted": TABLE.reset_index().set_axis([7, 2, 0, 5]).to_csv(),
    "pandas, saved twice": TABLE.reset_index().reset_index(names="Unnamed: 0").to_csv(),
    "R write.table, German": TABLE.to_csv(sep=";", decimal=",", index_label=False),
    "names last": TABLE.assign(sample_id=TABLE.index).to_csv(index=False),
    **{
        f"gaps as {gap}": TABLE.to_csv(na_rep=gap)
        for gap in ("NA", "NaN", "null", "#N/A", "[Not Available]", "'--")
    },
}
SAVED = {how: ("v.csv", content) for how, content in SAVED.items()} | {
    "gzip": ("v.tsv.gz", gzip.compress(TABLE.to_csv(sep="\t").encode())),
    "xlsx": ("v.xlsx", binary(TABLE.to_excel)),
    "xlsx, offset": ("v.xlsx", binary(lambda file: TABLE.to_excel(file, startrow=2, startcol=1))),
    "Parquet": ("v.parquet", binary(TABLE.to_parquet)),
    "Parquet, sorted": ("v.parquet", binary(TABLE.reset_index().set_axis([7, 2, 0, 5]).to_parquet)),
    "Parquet, no index": ("v.parquet", binary(TABLE.reset_index().to_parquet)),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_table_gives_the_same_data(how):
    data = read(SAVED[how][1], SAVED[how][0])
    assert data.view_names == ["v"]
    assert frame_of(data).map(str).to_dict() == TABLE.map(str).to_dict()


@pytest.mark.parametrize(
    ("content", "samples", "features", "values"),
    [
        ("1.5,2\n3,4\n", [0, 1], None, [[1.5, 2], [3, 4]]),
        ("1.5,,\n3,4,5\n6,7,8\n", [0, 1, 2], None, [[1.5, np.nan, np.nan], [3, 4, 5], [6, 7, 8]]),
        ("s1,2,5\ns2,4,6\n", ["s1", "s2"], None, [[2, 5], [4, 6]]),
        (PLAIN, [0, 1], ("a", "b"), [[1, 2.5], [3, 4.5]]),
        ("0,1,2\n5,4,3\n", [0], ("0", "1", "2"), [[5, 4, 3]]),
        ("  1.5   2\n  3.0  14\n", [0, 1], None, [[1.5, 2], [3, 14]]),
        ("id,CD8−,γ\ns,1,2\n", ["s"], ("CD8−", "γ"), [[1, 2]]),
        ("id,a,b\ns,.,<0.2\nt,2,3\n", [*"st"], ("a", "b"), [[np.nan, 0.1], [2, 3]]),
        ("id;a\ns;<0,2\nt;2,5\nu;.\n", [*"stu"], ("a",), [[0.1], [2.5], [np.nan]]),
        ("id,age\ns,<50\nt,50+\nu,<50\n", [*"stu"], ("age",), [[1], [0], [1]]),
        ("age\n31\n45\n", [0, 1], ("age",), [[31], [45]]),
        ("dose\n1,5\n2,25\n1,75\n", [0, 1, 2], ("dose",), [[1.5], [2.25], [1.75]]),
        ("id,a\n1,5\n2,6\n3,7\n", ["1", "2", "3"], ("a",), [[5], [6], [7]]),
        ("PatientID,a\n007,5\n7,6\n", ["007", "7"], ("a",), [[5], [6]]),
        ("id,400,410\n1,5,6\n", ["1"], ("400", "410"), [[5, 6]]),
        ("x\ns1,5\ns2,6\n", ["s1", "s2"], ("x",), [[5], [6]]),
        ("id,chr1:100-200,a,a\ns,1,2,3\n", ["s"], ("chr1:100-200", "a", "a.1"), [[1, 2, 3]]),
        (
            "id,ok,n\na,TRUE,None\nb,FALSE,2\nc,,3\n",
            [*"abc"],
            ("ok", "n"),
            [[1, np.nan], [0, 2], [np.nan, 3]],
        ),
    ],
)
def test_names_and_values_are_told_apart(content, samples, features, values):
    data = read(content)
    assert (list(data.samples), data.views[0].features) == (samples, features)
    assert_array_equal(data.views[0].values, values)


def long_table(cells):
    return "id,a,b\n" + "".join(f"s{i},{i / 2},{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (long_table([*range(500), "oops"]), "row 's500', column 'b' holds 'oops'"),
        (long_table([0, 1, 0, 1, "inf"]), "row 's4', column 'b' holds infinity"),
        (long_table(f"{i} {'kg' if i % 3 else 'lb'}" for i in range(30)), "different units"),
        ("id;a\ns1;1,234\ns2;2,500\n", "decimal={'v': '.'}"),
        ("id;a\ns1;1,5\ns2;2,5\ns3;3.5\n", "row 's3', column 'a'"),
        (long_table(range(9)) + "s9,4", "but 2 in the row that begins 's9,4'"),
        ("id,a\ns1,1\ns1,2\n", "the sample 's1' more than once"),
        ("id,a\ns1,1\n,2\n", "values but no name"),
        ("".join(f"{i}:{i / 2}:3\n" for i in range(30)), "`separator`"),
        (long_table(["haemolysed"] * 20 + [1.5, 2.25, 3.1]), r"missing=\['haemolysed'\]"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (bytes(range(256)) * 9, "not text|not a table"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_table_is_refused_with_its_cause(content, message):
    with pytest.raises(mv.InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("id;a\ns;1,234\n", {"decimal": ","}, [[1.234]]),
        ("id;a\ns;1,234\n", {"decimal": {"v": "."}}, [[1234]]),
        ("id,a\n1,2\n", {"id_column": "none"}, [[1, 2]]),
        ("a,key\n1,02\n", {"id_column": "key"}, [[1]]),
        ("5,6\n1,2\n", {"header": 1}, [[1, 2]]),
        ("0,1,2\n3,4,5\n", {"header": "none"}, [[0, 1, 2], [3, 4, 5]]),
        ("1,5\n2,5\n", {"separator": ";"}, [[1.5], [2.5]]),
        ("gene,s1,s2\ng1,1,2\n", {"samples_in": "columns"}, [[1], [2]]),
        ("a,b\n1,?\n-9,2\n", {"missing": ["?", "-9"]}, [[1, np.nan], [np.nan, 2]]),
        (PLAIN, {"drop": "v:a"}, [[2.5], [4.5]]),
        ("a,b\n10,2\n30,4\n", {"categorical": "v:a"}, [[0, 2], [1, 4]]),
    ],
)
def test_an_option_overrides_each_choice(content, options, values):
    assert_array_equal(read(content, **options).views[0].values, values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": {"w": "clr"}}, "names the view 'w'"),
        ({"drop": ["v:z"]}, "the feature 'z'"),
        ({"transform": "sqrt"}, "`transform` must be one of"),
        ({"id_pattern": "("}, "not a regular expression"),
        ({"id_column": "z"}, "no column 'z'"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(options, message):
    with pytest.raises(mv.InputError, match=message):
        read(PLAIN, **options)


def test_identifiers_are_left_out_with_a_warning():
    content = long_table(f"tube-{number}" for number in range(29))
    with pytest.warns(mv.ManyviewWarning, match=r"Left out the column 'b'.*keep=\['v:b'\]"):
        assert read(content).views[0].features == ("a",)
    assert read(content, keep="v:b").views[0].features == ("a", "b")


def test_each_choice_is_told_in_one_line(caplog):
    with caplog.at_level("INFO", "manyview"):
        read("Title\n" + TABLE.to_csv(sep=";", decimal=","))
    assert caplog.messages == [
        "v.csv: 4 samples, 3 columns; semicolons; decimal commas; 1 title line skipped; "
        "names from column 'sample'."
    ]


def test_a_row_of_totals_is_no_sample():
    assert read("id,a\ns1,1\ns2,2\nTotal,3\n").samples.tolist() == ["s1", "s2"]


@pytest.mark.parametrize("negative", ["({})", "{}-"])
@pytest.mark.parametrize(("n_negative", "n_rows"), [(1, 28), (14, 28), (25, 28), (7, 12)])
def test_an_accountants_negative_numbers_are_numbers(negative, n_negative, n_rows):
    cells = [(negative if i < n_negative else "{}").format(i + 0.5) for i in range(n_rows)]
    signs = np.where(np.arange(n_rows) < n_negative, -1, 1)
    assert_array_equal(read(long_table(cells)).X["v:b"], signs * (np.arange(n_rows) + 0.5))


@pytest.mark.parametrize("form", ['"${:,.2f}"', "{:.2f} kg", "{:.2f}%", "{:.2f} €"])
def test_numbers_with_one_unit_are_numbers(form):
    amounts = np.arange(30) * 100.25
    assert_array_equal(read(long_table(map(form.format, amounts))).X["v:b"], amounts)


def test_a_unit_does_not_hide_the_decimal_comma():
    content = "id;w\n" + "".join(f"s{i};{60 + i},5 kg\n" for i in range(12))
    assert_array_equal(read(content).X["v:w"], np.arange(12) + 60.5)


def test_a_few_doses_and_stages_stay_categories():
    for cells in (["5 mg", "10 mg", "20 mg"], ["1", "2", "3a", "3b"], ["1-", "1", "2-", "2"]):
        assert sorted(read(long_table(cells * 8)).views[0].categories[1]) == sorted(cells)


AGES = {f"s{i}": 30 + i for i in range(8)}


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("header", ["id", "sample", "name"])
def test_rs_short_header_may_begin_with_a_column_of_names(header, separator):
    table = pd.DataFrame({header: list(AGES), "age": AGES.values(), "bmi": 20.5}, range(1, 9))
    data = read(table.to_csv(sep=separator, index_label=False, quoting=2))
    assert list(data.X) == ["v:age", "v:bmi"]
    assert data.X["v:age"].to_dict() == AGES


@pytest.mark.parametrize("header", ["id", "Kennung"])
def test_a_note_beside_the_table_moves_no_header(header):
    rows = [f"{name},{age},20.5,{'check' * (age == 34)}\n" for name, age in AGES.items()]
    assert read(f"{header},age,bmi,\n" + "".join(rows)).X["v:age"].to_dict() == AGES


def test_the_first_column_alone_may_show_the_decimal_comma():
    weights = pd.DataFrame({"weight": ["70,5", "71,25", "70,5"], "age": [30, 31, 32]})
    weights.to_csv("v.csv", sep=";", index=False)
    weights.to_excel("v.xlsx", index=False)
    for name in ("v.csv", "v.xlsx"):
        assert mv.read_views(name).X["v:weight"].tolist() == [70.5, 71.25, 70.5]


def test_so_may_a_row_far_below_whole_numbers():
    above = "id;dose\n" + "".join(f"s{i};{i % 7}\n" for i in range(400))
    assert read(above + "last;1,25\n").X.loc["last", "v:dose"] == 1.25
    with pytest.raises(mv.InputError, match="Say which is the decimal mark"):
        read(above + "last;1,250\n")


@pytest.mark.parametrize("cells", [["08:30", "21:00"], ["2020-01-01T23:30:00-05:00"] * 2])
def test_a_time_stays_as_typed(cells):
    assert read(long_table(cells * 3)).X["v:b"].tolist() == cells * 3
