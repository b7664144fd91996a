"""The files of R, Stata, SPSS and SAS."""

import bz2
import datetime
import gzip
import lzma
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse

import manyview as mv

pytest.importorskip("rdata")
pyreadstat = pytest.importorskip("pyreadstat")
pytestmark = pytest.mark.usefixtures("folder")

NAMES = [*"abcd"]
NA = -(2**31)


def columns(data):
    """Return each feature's values, with None for a gap."""
    frame = data.X.rename(columns=lambda name: name.partition(":")[2]).astype(object)
    return frame.where(frame.notna(), None).to_dict("list")


# R's serialisation, as "R Internals" describes it. Each function returns an object's bytes.


def ints(*numbers):
    return struct.pack(f">{len(numbers)}i", *numbers)


def string(word):
    if word is None:
        return ints(9, -1)
    stored = word if isinstance(word, bytes) else word.encode()
    return ints(9, len(stored)) + stored


def pairs(items):
    return b"".join(ints(0x402, 1) + string(tag) + x for tag, x in items.items()) + ints(254)


def node(kind, body, attributes):
    named = {name.strip("_"): value for name, value in attributes.items()}
    return ints(kind | 0x200) + body + pairs(named) if named else ints(kind) + body


def integers(*values, **attributes):
    return node(13, ints(len(values), *values), attributes)


def doubles(*values, **attributes):
    return node(14, ints(len(values)) + struct.pack(f">{len(values)}d", *values), attributes)


def words(*values, **attributes):
    return node(16, ints(len(values)) + b"".join(map(string, values)), attributes)


def listed(*items, **attributes):
    return node(19, ints(len(items)) + b"".join(items), attributes)


def named_list(**items):
    return listed(*items.values(), names=words(*items))


def factor(codes, *levels, **attributes):
    return integers(*codes, levels=words(*levels), class_=words("factor"), **attributes)


def lazy(kind, state):
    """Return one of the compact forms that R calls ALTREP."""
    return ints(238, 2, 1) + string(kind) + ints(254) + state + ints(254)


def data_frame(n_rows, row_names=None, **items):
    rows = {"row.names": row_names or integers(NA, -n_rows)}
    return listed(*items.values(), names=words(*items), class_=words("data.frame"), **rows)


def matrix(frame):
    dimnames = listed(words(*frame.index), words(*frame.columns))
    return doubles(*frame.to_numpy().ravel("F"), dim=integers(*frame.shape), dimnames=dimnames)


def save(name, content, pack=gzip.compress):
    """Write an object as .rds, or a dict of them as a workspace."""
    start = b"X\n" + ints(2, 0x40000, 0x20300)
    stored = b"RDX2\n" + start + pairs(content) if isinstance(content, dict) else start + content
    Path(name).write_bytes(pack(stored))
    return name


GENES = pd.DataFrame(np.arange(12.0).reshape(4, 3) % 5, NAMES, ["g1", "g2", "g3"])
PROTEINS = pd.DataFrame(np.arange(8.0).reshape(4, 2) / 4, NAMES, ["p1", "p2"])
STATE = factor([1, 2, 2, 1], "ill", "well")
STATES = {"a": "ill", "b": "well", "c": "well", "d": "ill"}


def test_each_type_of_column_in_a_data_frame_keeps_its_meaning():
    frame = data_frame(
        4,
        id=factor([1, 2, 3, 4], *NAMES),
        age=integers(50, NA, 61, 70),
        grade=factor([2, 1, NA, 2], "3", "1"),
        day=doubles(18262, nan, -1, 0, class_=words("Date")),
        at=doubles(0, 0, nan, 0, class_=words("POSIXct"), tzone=words("Asia/Tokyo")),
        town=words("Zürich", "Genève".encode("cp1252"), None, "Zürich"),
        down=lazy("compact_intseq", doubles(4, 4, -1)),
        digits=lazy("deferred_string", ints(2) + integers(7, NA, 7, 8) + integers(0)),
        sex=doubles(1, 2, 9, 1, labels=doubles(1, 2, names=words("m", "f")), na_values=doubles(9)),
        scaled=doubles(0.5, 1, 2, 3, dim=integers(4, 1)),
    )
    data = mv.read_views(save("v.rds", frame))
    tokyo = "1970-01-01 09:00:00+09:00"
    assert data.samples.tolist() == NAMES
    assert columns(data) == {
        "age": [50, None, 61, 70],
        "grade": ["1", "3", None, "1"],
        "day": ["2020-01-01", None, "1969-12-31", "1970-01-01"],
        "at": [tokyo, tokyo, None, tokyo],
        "town": ["Zürich", "Genève", None, "Zürich"],
        "down": [4, 3, 2, 1],
        "digits": [7, None, 7, 8],
        "sex": ["m", "f", None, "m"],
        "scaled": [0.5, 1, 2, 3],
    }


@pytest.mark.usefixtures("in_process")
class TestR:
    @pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, bytes])
    def test_a_matrix_is_turned_by_the_names_of_a_vector_of_labels(self, pack):
        labels = save("y.rds", factor([1, 2, 2, 1], "ill", "well", names=words(*NAMES[::-1])))
        data = mv.read_views(save("v.rds", matrix(GENES.T), pack), labels=labels)
        assert_array_equal(data.X, GENES)
        assert data.y.to_dict() == STATES

    @pytest.mark.parametrize(
        ("native", "stored", "word"),
        [("CP1252", "utf-8", "Zürich"), ("CP1252", "cp1252", "Zürich"), ("GBK", "gbk", "女")],
    )
    def test_text_is_read_in_the_encoding_that_it_has(self, native, stored, word):
        start = b"X\n" + ints(3, 0x40000, 0x30500, len(native)) + native.encode()
        frame = data_frame(2, id=words(*"ab"), town=words(*[word.encode(stored)] * 2))
        Path("v.rds").write_bytes(start + frame)
        assert columns(mv.read_views("v.rds")) == {"town": [word] * 2}

    def test_the_row_numbers_that_a_subset_keeps_are_no_names(self):
        frame = data_frame(3, integers(5, 2, 3), id=words(*"abc"), x=doubles(1, 2, 4))
        assert mv.read_views(save("v.rds", frame)).X["v:x"].to_dict() == {"a": 1, "b": 2, "c": 4}

    @pytest.mark.parametrize("in_list", [False, True])
    def test_a_study_is_its_tables_and_the_vectors_about_its_samples(self, in_list):
        study = {
            "rna": matrix(GENES.T),
            "protein": matrix(PROTEINS),
            "symbols": data_frame(3, words(*GENES), symbol=words(*"XYZ")),
            "state": STATE,
            "lengths": doubles(900, 80, 70),
            "fit": listed(matrix(GENES), class_=words("lm")),
        }
        path = save("v.RData", {"study": named_list(**study)} if in_list else study)
        data = mv.read_views(path, label_column="state", check_leaks=False)
        assert data.view_names == ["rna", "protein"]
        assert_array_equal(data.X, GENES.join(PROTEINS))
        assert data.y.to_dict() == STATES

    def test_a_vector_without_names_is_refused_where_the_tables_differ_in_order(self):
        study = {"rna": matrix(GENES), "protein": matrix(PROTEINS[::-1]), "state": STATE}
        with pytest.raises(mv.InputError, match="give it the samples' names"):
            mv.read_views(save("v.rda", study), label_column="state")

    def test_one_of_several_studies_is_chosen(self):
        parts = {"train": GENES[:2], "test": GENES[2:]}
        path = save("v.rda", {name: named_list(rna=matrix(x)) for name, x in parts.items()})
        with pytest.raises(mv.InputError, match="layer='train'"):
            mv.read_views(path)
        assert mv.read_views(path, layer="test").samples.tolist() == ["c", "d"]

    def test_labels_come_from_the_data_frame_that_has_them(self):
        clinic = data_frame(4, id=words(*NAMES), state=STATE)
        labels = save("y.rda", {"other": matrix(PROTEINS), "clinic": clinic})
        data = mv.read_views(GENES, labels=labels, label_column="state", check_leaks=False)
        assert data.y.to_dict() == STATES

    def test_a_sparse_matrix_of_genes_by_cells_stays_sparse(self):
        counts = sparse.csc_array(GENES.T)
        slots = {
            "i": integers(*counts.indices),
            "p": integers(*counts.indptr),
            "x": doubles(*counts.data),
            "Dim": integers(3, 4),
            "Dimnames": listed(words(*GENES), words(*NAMES)),
            "class": words("dgCMatrix"),
        }
        data = mv.read_views(save("v.rds", node(25, b"", slots)))
        assert sparse.issparse(data.views[0].values)
        pd.testing.assert_frame_equal(data.X, GENES.add_prefix("v:"), check_index_type=False)
        assert len(mv.read_views("v.rds", samples_in="rows")) == 3
        with pytest.raises(mv.InputError, match="damaged"):
            mv.read_views(save("v.rds", node(25, b"", slots | {"Dim": integers(2, 4)})))

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (node(25, b"", {"class": words("Seurat")}), r"'Seurat'.*LayerData"),
            (ints(24, 0), "only R can read"),
            (matrix(GENES)[:-9], "damaged"),
            (lazy("compact_intseq", doubles(2e9, 1, 1)), "the limit is"),
            (ints(19, 1) * 30 + ints(254), "nests lists"),
        ],
        ids=["S4", "raw", "cut", "long", "deep"],
    )
    def test_what_cannot_be_read_is_refused_with_the_cure(self, content, message):
        with pytest.raises(mv.InputError, match=message):
            mv.read_views(save("v.rds", content))

    def test_a_compression_bomb_is_refused_though_packed_twice(self):
        bomb = gzip.compress(b"X\n" + bytes(2**24)) * 200
        for content, message in ((bomb, "unpacks to"), (gzip.compress(bomb), "no R file")):
            Path("v.rds").write_bytes(content)
            with pytest.raises(mv.InputError, match=message):
                mv.read_views("v.rds")


DAYS = [datetime.date(2020, 2, 29), None, datetime.date(1950, 1, 1), datetime.date(2020, 2, 29)]
CLINIC = pd.DataFrame(
    {
        "id": NAMES,
        "sex": [1.0, 2, 1, nan],
        "pain": [1.0, 3, 5, 9],
        "town": ["Zürich", "", "Bern", "Bern"],
        "day": DAYS,
    }
)
LABELS = {"sex": {1: "m", 2: "f"}, "pain": {1: "none", 5: "worst", 9: "Don't know"}}
PLAIN = {"town": ["Zürich", None, "Bern", "Bern"], "day": [day and str(day) for day in DAYS]}
LABELLED = PLAIN | {"sex": ["m", "f", "m", None], "pain": [1, 3, 5, None]}


def test_spss_has_value_labels_dates_and_declared_gaps():
    table = CLINIC.fillna({"sex": -1})
    gaps = {"sex": [{"lo": -5, "hi": -1}]}
    pyreadstat.write_sav(
        table, "v.zsav", variable_value_labels=LABELS, missing_ranges=gaps, compress=True
    )
    assert columns(mv.read_views("v.zsav")) == LABELLED


def test_a_damaged_file_gets_an_error_from_the_child_process():
    pyreadstat.write_dta(CLINIC, "v.dta")
    Path("v.dta").write_bytes(Path("v.dta").read_bytes()[:-200])
    with pytest.raises(mv.InputError, match="as a Stata file: it is damaged"):
        mv.read_views("v.dta")


@pytest.mark.usefixtures("in_process")
class TestReadStat:
    def test_stata_has_them_too_in_any_display_format(self):
        pyreadstat.write_dta(
            CLINIC.assign(sex=[1, 2, 1, "a"]),
            "v.dta",
            variable_value_labels=LABELS | {"sex": {1: "m", 2: "f", "a": "refused"}},
            missing_user_values={"sex": ["a"]},
            variable_format={"day": "%tdDD/NN/CCYY"},
        )
        assert columns(mv.read_views("v.dta")) == LABELLED

    def test_a_column_is_read_for_a_model_as_it_was_in_training(self):
        many = pd.concat([CLINIC[["sex", "pain"]][:3]] * 4)
        pyreadstat.write_sav(many, "v.sav", variable_value_labels=LABELS)
        model = mv.GTMCClassifier(epochs=1).fit(mv.read_views("v.sav"), [0, 1] * 6)
        pyreadstat.write_sav(many[:1], "v.sav", variable_value_labels=LABELS)
        assert columns(mv.read_views("v.sav", model=model)) == {"sex": ["m"], "pain": [1]}

    def test_such_a_file_serves_as_labels(self):
        pyreadstat.write_sav(CLINIC[:3], "y.sav", variable_value_labels=LABELS)
        data = mv.read_views(GENES[:3], labels="y.sav", label_column="sex", check_leaks=False)
        assert data.y.tolist() == ["m", "f", "m"]

    @pytest.mark.parametrize("town", ["Zürich".encode(), "Zürich ".encode("cp1252")])
    def test_a_transport_file_is_read_in_either_encoding(self, town):
        pyreadstat.write_xport(CLINIC, "v.xpt", file_format_version=5)
        Path("v.xpt").write_bytes(Path("v.xpt").read_bytes().replace("Zürich".encode(), town))
        numbers = {"sex": [1, 2, 1, None], "pain": [1, 3, 5, 9]}
        assert columns(mv.read_views("v.xpt")) == PLAIN | numbers

    def test_a_catalog_beside_a_sas_file_gives_its_value_labels(self, monkeypatch):
        """No library writes a catalog, so its reader is replaced."""
        catalog = SimpleNamespace(value_labels={"SEXF.": LABELS["sex"]})
        monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))
        Path("formats.sas7bcat").touch()
        pyreadstat.write_xport(CLINIC, "v.xpt", variable_format={"sex": "SEXF8."})
        assert columns(mv.read_views("v.xpt"))["sex"] == LABELLED["sex"]

    def test_a_transport_file_that_is_cut_or_holds_two_tables_is_refused(self):
        pyreadstat.write_xport(CLINIC, "v.xpt", file_format_version=5)
        content = Path("v.xpt").read_bytes()
        for damaged, message in ((content[:-30], "cut short"), (content + content[240:], "2 data")):
            Path("v.xpt").write_bytes(damaged)
            with pytest.raises(mv.InputError, match=message):
                mv.read_views("v.xpt")

    def test_a_header_that_claims_a_huge_table_is_refused(self):
        pyreadstat.write_sav(CLINIC, "v.sav")
        content = bytearray(Path("v.sav").read_bytes())
        content[80:84] = (10**8).to_bytes(4, "little")  # the number of rows
        Path("v.sav").write_bytes(content)
        with pytest.raises(mv.InputError, match=r"(?i)the limit is"):
            mv.read_views("v.sav")


@pytest.mark.parametrize("name", ["v.rds", "v.sas7bdat"])
def test_without_the_extra_the_error_says_how_to_install_it(name, monkeypatch):
    monkeypatch.setattr("manyview.io.statistical.find_spec", lambda _: None)
    Path(name).touch()
    with pytest.raises(mv.InputError, match="pip install rdata pyreadstat"):
        mv.read_views(name)
