import dataclasses
import json
import pkgutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from samples import as_table, blobs

import manyview as mv
from manyview.io.output import whole_file
from manyview.io.tables import to_csv
from manyview.persistence import model_file
from manyview.persistence.parts import PARTS

VIEWS, LABELS = blobs(30)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.mv"
    mv.GTMCClassifier(latent_dim=2, epochs=1, random_state=0).fit(VIEWS, LABELS).save(path)
    return path


def test_a_file_holds_the_names_and_the_classes(saved):
    model = mv.load_model(saved)
    assert model.views_ == list(VIEWS)
    assert model.feature_names_in_.tolist() == list(as_table(VIEWS))
    assert model.classes_.tolist() == ["class0", "class1", "class2"]


@given(st.floats(0, 1, exclude_max=True))
def test_a_cut_file_is_refused(saved, share):
    whole, path = saved.read_bytes(), saved.with_name("cut.mv")
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(mv.InputError, match="cut short"):
        mv.load_model(path)


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_an_altered_file_is_refused_or_is_the_same_model(saved, place, flip):
    altered, path = bytearray(saved.read_bytes()), saved.with_name("altered.mv")
    altered[place % len(altered)] ^= flip
    path.write_bytes(altered)
    try:
        model = mv.load_model(path)
    except mv.InputError:
        return
    assert (model.predict_proba(VIEWS) == mv.load_model(saved).predict_proba(VIEWS)).all()


def test_a_changed_weight_fails_the_checksum(saved, tmp_path):
    content = saved.read_bytes()
    (tmp_path / "m.mv").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(mv.InputError, match="checksum"):
        mv.load_model(tmp_path / "m.mv")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    safetensors.numpy.save_file({"0": np.ones(1)}, tmp_path / "m.mv", {"manyview_format": "99"})
    with pytest.raises(mv.InputError, match=r"format 99.*Upgrade"):
        mv.load_model(tmp_path / "m.mv")


def test_a_file_cannot_name_any_class_but_an_estimator(tmp_path):
    model_file.write_model(tmp_path / "m.mv", "read_views", {"weights": np.ones(1)})
    with pytest.raises(mv.InputError, match="holds a read_views"):
        mv.load_model(tmp_path / "m.mv")


def test_a_file_is_plain_safetensors_with_json(saved):
    with safetensors.safe_open(saved, "numpy") as file:
        assert json.loads(file.metadata()["model"])["estimator"] == "GTMCClassifier"


def test_the_header_does_not_grow_with_the_features(tmp_path):
    """safetensors refuses one of over 100 MB, which the names of two million peaks would fill."""
    names = tuple(f"chr1:{j}00-{j}50" for j in range(5000))
    model_file.write_model(tmp_path / "m.mv", "", {"names": names})
    assert int.from_bytes((tmp_path / "m.mv").read_bytes()[:8], "little") < 1000
    assert model_file.read_model(tmp_path / "m.mv").sections() == {"names": names}


def test_parameters_of_any_accepted_type_are_saved(tmp_path):
    table = as_table(VIEWS)
    views = {"a": table.columns[:6], "b": tuple(table.columns[6:])}
    model = mv.GTMCClassifier(
        views=views, epochs=np.int64(1), random_state=np.random.RandomState(0)
    )
    model.fit(table, np.arange(30) % 2 > 0).save(tmp_path / "m.mv")
    loaded = mv.load_model(tmp_path / "m.mv")
    assert loaded.views == {"a": list(views["a"]), "b": views["b"]}
    assert loaded.predict(table).dtype == bool


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    def fail():
        with whole_file(tmp_path / "out") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_formulas_stay_text_in_a_spreadsheet():
    table = pd.DataFrame({"=head": ["=SUM(A1)", "@x", "-1", "+"], "n": [-1.5, 0, 1, 2]})
    assert to_csv(table).split() == ["'=head,n", "'=SUM(A1),-1.5", "'@x,0", "-1,1", "+,2"]


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (["booster", {"dict": []}], "part 'booster'"),
        (["linear", {"dict": [["link", 1]]}], "'link'"),
    ],
)
def test_a_part_or_a_field_from_a_later_release_asks_for_an_upgrade(
    tmp_path, monkeypatch, part, message
):
    def encode(sections, arrays):
        arrays["weights"] = np.zeros(1)
        return {"dict": [["predictor", {"part": part}]]}

    monkeypatch.setattr(model_file, "encode", encode)
    model_file.write_model(tmp_path / "m.mv", "TrustedClassifier", {})
    with pytest.raises(mv.InputError, match=f"{message}.*Upgrade"):
        mv.load_model(tmp_path / "m.mv")


def test_every_field_that_a_part_needs_is_stored():
    for tag, stored in PARTS.items():
        fields = {
            field.name: field
            for field in dataclasses.fields(pkgutil.resolve_name(stored.class_name))
        }
        not_stored = fields.keys() - set(stored.fields.split())
        assert set(stored.fields.split()) <= fields.keys(), tag
        assert not_stored <= ({"groups", "weights"} if tag.endswith("target") else set()), tag
