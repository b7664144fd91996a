"""AnnData and MuData in, and results back into them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs
from scipy import sparse

import manyview as mv

anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]

VIEWS, LABELS = blobs(60)
RNA, PROTEIN, _ = VIEWS.values()
VARIABLE = np.arange(RNA.shape[1]) % 2 == 0


@pytest.fixture
def adata():
    obs = pd.DataFrame(
        {"type": LABELS, "donor": np.arange(60) // 3, "days": RNA["r0"] ** 2, "dead": 1}
    )
    var = pd.DataFrame({"highly_variable": VARIABLE}, RNA.columns)
    layers, obsm = {"counts": sparse.csr_matrix(RNA**2)}, {"protein": PROTEIN}
    return anndata.AnnData(sparse.csr_matrix(RNA), obs, var, layers=layers, obsm=obsm)


@pytest.fixture
def mdata(adata):
    return mudata.MuData({"protein": anndata.AnnData(PROTEIN[:2:-1]), "rna": adata})


def quick():
    return mv.GTMCClassifier(epochs=3, random_state=0)


def test_every_form_gives_what_plain_tables_give(adata, mdata):
    adata.write("a.h5ad")
    mdata.write("m.h5mu")
    one, two = {"rna": RNA}, {"protein": PROTEIN[3:], "rna": RNA}
    forms = [(one, adata), (one, anndata.read_h5ad("a.h5ad", backed="r")), (one, [adata])]
    forms += [(two, mdata), (two, mudata.read_h5mu("m.h5mu", backed=True)), (two, dict(mdata.mod))]
    forms += [(one, anndata.AnnData(obs=adata.obs, var=adata.var, layers={"only": adata.X}))]
    for tables, form in forms:
        expected = quick().fit(tables, LABELS).assess(tables).to_frame().set_index("sample")
        found = quick().fit(form, "type").assess(form).to_frame()
        assert_allclose(found["confidence"][expected.index], expected["confidence"], atol=1e-4)


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, RNA),
        ({"layer": "counts"}, RNA**2),
        ({"obsm": "protein"}, PROTEIN),
        ({"highly_variable": True}, RNA.loc[:, VARIABLE]),
    ],
    ids=["X", "layer", "obsm", "variable"],
)
def test_a_matrix_is_chosen_and_the_model_remembers_which(adata, options, expected, in_memory):
    adata.write("a.h5ad")
    data = mv.read_views(
        adata if in_memory else "a.h5ad", label_column="type", groups="donor", **options
    )
    assert_array_equal(data.X, expected)
    assert sparse.issparse(data.views[0].values) == ("obsm" not in options)
    assert (data.y.tolist(), data.groups.nunique()) == (LABELS.tolist(), 20)
    quick().fit(data).save("m.mv")
    model = mv.load_model("m.mv")
    for later in (adata, mv.read_views("a.h5ad", model=model)):
        assert_allclose(model.predict_proba(later), model.predict_proba(data), atol=1e-6)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_of_two_genes_with_one_symbol_the_variable_one_is_kept():
    var = pd.DataFrame({"highly_variable": [False, True, True]}, ["A", "A", "B"])
    cells = anndata.AnnData(RNA.to_numpy()[:, :3], var=var)
    assert_array_equal(mv.read_views(cells, highly_variable=True).X, cells.X[:, 1:])


def test_a_layer_for_every_view_leaves_a_plain_table_alone(adata):
    Path("clinic.csv").write_text("sample,name,age\ns0,x,61\ns1,x,48\n")
    data = mv.read_views(adata, "clinic.csv", layer="counts")
    assert data.X["clinic:age"].dropna().tolist() == [61, 48]


def test_results_for_stacked_runs_that_share_barcodes_go_into_a_new_file(adata, run):
    adata.write("north.h5ad")
    adata.write("south.h5ad")
    model = quick().fit({"rna": RNA}, LABELS)
    model.save("m.mv")
    run("predict", "m.mv", "rna=north.h5ad", "rna=south.h5ad", "-o", "out.h5ad")
    obs = anndata.read_h5ad("out.h5ad").obs
    assert obs["manyview_prediction"].tolist() == model.predict({"rna": RNA}).tolist() * 2
    assert obs["file"].tolist() == ["north"] * 60 + ["south"] * 60
    assert obs["donor"].tolist() == adata.obs["donor"].tolist() * 2


def test_what_is_not_there_is_named_with_what_is(adata):
    with pytest.raises(mv.InputError, match=r"no layers/raw_counts.*'layers/counts'"):
        mv.read_views(adata, layer="raw_counts")
    with pytest.raises(mv.InputError, match=r"'kind'.*'type', 'donor'"):
        quick().fit(adata, "kind")
    adata.X = None
    with pytest.raises(mv.InputError, match=r"no X.*`layer`"):
        quick().fit(adata, "type")


def test_survival_and_groups_are_named_by_their_columns(mdata):
    model = mv.TrustedSurvival(learners="linear").fit(mdata, ("days", "dead"), groups="donor")
    mdata.obs["risk"] = model.assess(mdata).to_frame()["risk"]
    assert_allclose(mdata.obs["risk"], model.predict(mdata))


def test_results_line_up_with_obs_and_other_input_keeps_its_row_numbers(mdata):
    model = mv.ConsensusClusterer(3, random_state=0).fit(mdata)
    mdata.obs["c"] = model.assign(mdata)["cluster"]
    model.annotate(mdata)
    assert_array_equal(mdata.obs["c"], model.labels_)
    assert mdata.obs["manyview_cluster"].tolist() == list(map(str, model.labels_))
    assert_array_equal(mdata.obsm["X_manyview"], model.transform(mdata))
    assert model.assign(mdata)["sample"].tolist() == mdata.obs_names.tolist()
    assert model.assign({"rna": RNA}).index.equals(RNA.index)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["h5ad", "h5mu"])
def test_the_commands_write_results_into_a_copy_of_the_input(run, adata, mdata, ending):
    given = adata if ending == "h5ad" else mdata
    given.uns["note"] = "kept"
    given.write(f"in.{ending}")
    run("cluster", f"in.{ending}", "-k", 3, "-o", f"out.{ending}")
    run("predict", "out-results/model.mv", f"in.{ending}", "-o", f"again.{ending}")
    clusters = pd.read_csv("out-results/clusters.csv", index_col="sample")["cluster"].astype(str)
    for name in ("out", "again"):
        found = mudata.read(f"{name}.{ending}")
        rna = found if ending == "h5ad" else found["rna"]
        assert found.obs["manyview_cluster"].to_dict() == clusters.to_dict()
        assert len(found.obsm["X_manyview"]) == 60
        assert (found.uns["note"], sparse.issparse(rna.layers["counts"])) == ("kept", True)


@pytest.mark.parametrize("ending", ["h5ad", "h5mu"])
def test_tables_become_such_a_file_too(run, ending):
    RNA.to_csv("rna.csv")
    PROTEIN[:2:-1].to_csv("protein.csv")
    model = quick().fit({"rna": RNA, "protein": PROTEIN}, LABELS + "/x")
    model.save("m.mv")
    run("predict", "m.mv", "protein.csv", "rna.csv", "-o", f"out.{ending}")
    expected = model.predict({"rna": RNA, "protein": PROTEIN[3:]})
    found = mudata.read(f"out.{ending}").obs["manyview_prediction"]
    assert found[RNA.index].tolist() == expected.tolist()


@pytest.mark.parametrize("ending", ["h5ad", "h5mu"])
def test_a_new_file_keeps_the_metadata(run, ending):
    RNA.to_csv("rna.csv")
    PROTEIN[:2:-1].to_csv("protein.csv")
    about = pd.DataFrame({"site": LABELS, "mg/l": RNA["r0"], "day": "2021-03-04"}).iloc[1:]
    about.to_csv("about.csv")
    options = "--metadata", "about.csv", "-k", 3, "-o", f"out.{ending}"
    run("cluster", "protein.csv", "rna.csv", *options)
    obs = mudata.read(f"out.{ending}").obs.loc[RNA.index]
    assert obs["site"].tolist()[1:] == about["site"].tolist()
    assert_allclose(obs["mg_l"], [np.nan, *about["mg/l"]])


def test_a_word_for_a_gap_holds_in_obs(adata):
    adata.obs["type"] = adata.obs["type"].astype("category")
    assert mv.read_views(adata, label_column="type", missing=["class1"]).y.isna().sum() == 20


def test_a_lone_anndata_gives_the_views_that_a_model_learnt_from_its_matrices(adata):
    both = {"rna": adata, "protein": adata}
    data = mv.read_views(both, layer={"rna": "counts"}, obsm={"protein": "protein"})
    model = quick().fit(data, LABELS)
    assert_allclose(model.predict_proba(adata), model.predict_proba(data))
    del adata.obsm["protein"]
    adata.write("query.h5ad")
    assert mv.read_views("query.h5ad", model=model).view_names == ["rna"]


def test_two_models_results_never_share_a_key(adata, run):
    quick().fit(adata, LABELS).annotate(adata)
    adata.write("a.h5ad", compression="gzip")
    mv.ConsensusClusterer(3).fit(adata).save("m.mv")
    assert "Replaced" in run("predict", "m.mv", "a.h5ad", "-o", "b.h5ad").err
    assert "manyview_prediction" not in anndata.read_h5ad("b.h5ad").obs
    run("predict", "m.mv", "a.h5ad", "--key", "groups", "-o", "c.h5ad")
    assert {"manyview_prediction", "groups_cluster"} <= set(anndata.read_h5ad("c.h5ad").obs)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_zarr_store_gives_what_the_object_gives(adata, mdata):
    adata.raw = adata
    adata.write_zarr("rna.zarr")
    mdata.write_zarr("both")
    for path, held, layer in (("rna.zarr", adata, "raw"), ("both", mdata, {"rna": "counts"})):
        found, expected = (mv.read_views(x, layer=layer, label_column="type") for x in (path, held))
        assert_array_equal(found.X, expected.X)
        assert found.y.to_dict() == expected.y.to_dict()
        assert sparse.issparse(found.views[-1].values)


def test_a_pickle_in_a_zarr_store_is_never_opened():
    import zarr

    store = zarr.open_group("a.zarr", zarr_format=2)
    store.create_array("obs", shape=(2,), dtype=str)
    description = Path("a.zarr/obs/.zarray")
    packed = json.loads(description.read_text()) | {"compressor": {"id": "pickle"}}
    description.write_text(json.dumps(packed))
    with pytest.raises(mv.InputError, match="pickled"):
        mv.read_views("a.zarr")
