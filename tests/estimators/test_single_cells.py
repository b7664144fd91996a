import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import manyview as mv
from manyview.data.convert import read_input
from manyview.data.validate import make_view
from manyview.encoding.chain import apply_steps
from manyview.encoding.count_scale import CountScale
from manyview.encoding.counts import assay_of, count_steps
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.preparer import prepare_training
from manyview.engine.clusters.map import SampleMap

N_GENES = 400
NO_MODELS = PretrainedModels(None, None, "cpu")
RNG = np.random.default_rng(0)


def effects(*shape):
    return RNG.normal(size=(*shape, N_GENES)) * (RNG.random((*shape, N_GENES)) < 0.25)


BASE, TYPES, BATCHES, WITHIN = RNG.normal(-1.5, 2, N_GENES), effects(4), effects(4), effects(4, 4)


def cells(types, batches, seed=0, depth=1.0):
    """Each batch has an effect that is larger than a type's, and another within each type."""
    rng = np.random.default_rng(seed)
    rates = BASE + 0.8 * TYPES[types] + BATCHES[batches] + 0.3 * WITHIN[types, batches]
    depths = depth * rng.lognormal(0, 0.4, (len(types), 1))
    return {"rna": sparse.csr_array(rng.poisson(np.exp(rates) * depths).astype(np.float32))}


BATCH = np.arange(600) % 3
TYPE = np.where((BATCH == 0) & (np.arange(600) < 150), 3, np.arange(600) // 3 % 3)
CELLS = cells(TYPE, BATCH)


@pytest.fixture(scope="module")
def model():
    return mv.ConsensusClusterer(random_state=0).fit(CELLS, batches=BATCH)


@pytest.mark.core
def test_batches_are_joined_and_a_type_of_one_batch_survives(model):
    assert ari(TYPE, model.labels_) > 0.97
    assert ari(TYPE, mv.ConsensusClusterer(random_state=0).fit(CELLS).labels_) < 0.6
    assert_array_equal(model.predict(CELLS, batches=BATCH), model.labels_)


@pytest.mark.parametrize("name", ["new", 0], ids=["a new name", "a name of training"])
def test_a_new_donor_with_another_mix_is_aligned(model, name):
    types = np.arange(120) % 2
    donor, batch = cells(types, np.full(120, 3), seed=1), [name] * 120
    cluster_of = pd.Series(model.labels_).groupby(TYPE).median().to_numpy()
    assert np.mean(model.predict(donor, batches=batch) == cluster_of[types]) > 0.97
    centres = pd.DataFrame(model.transform(CELLS, batches=BATCH)).groupby(TYPE).mean().to_numpy()
    aligned = pd.DataFrame(model.transform(donor, batches=batch)).groupby(types).mean().to_numpy()
    apart = np.linalg.norm(centres[0] - centres[1])
    assert np.linalg.norm(aligned - centres[:2], axis=1).max() < 0.2 * apart


def test_a_small_donor_of_one_type_is_aligned_to_that_type(model):
    centres = pd.DataFrame(model.transform(CELLS, batches=BATCH)).groupby(TYPE).mean().to_numpy()
    donor = cells(np.zeros(30, int), np.full(30, 3), seed=1, depth=0.1)
    aligned = model.transform(donor, batches=["new"] * 30).mean(axis=0)
    assert np.linalg.norm(aligned - centres[0]) < 0.3 * np.linalg.norm(centres[0] - centres[1])


def test_a_new_batch_of_sorted_cells_is_not_drawn_into_a_commoner_type(real_data):
    lupus = pytest.importorskip("mudata").read_h5mu(real_data / "cells" / "lupus.h5mu")
    batches, types = (lupus.obs[name].to_numpy(str) for name in ("batch", "cell_type"))
    is_old = batches != "ctrl101"
    model = mv.ConsensusClusterer(n_clusters=5, random_state=0)
    model.fit({"rna": lupus["rna"][is_old]}, batches=batches[is_old])
    b_cluster = np.bincount(model.labels_[types[is_old] == "B cells"]).argmax()
    is_sorted = ~is_old & (types == "B cells")
    placed = model.predict({"rna": lupus["rna"][is_sorted]}, batches=batches[is_sorted])
    assert np.mean(placed == b_cluster) > 0.85


def as_anndata(counts, **obs):
    obs = pd.DataFrame(obs, [f"cell{i}" for i in range(counts.shape[0])])
    return pytest.importorskip("anndata").AnnData(sparse.csr_matrix(counts), obs)


def log_normalised(counts, base=np.e):
    return (counts * (1e4 / counts.sum(axis=1))[:, None]).tocsr().log1p() / np.log(base)


FEW = cells(np.arange(90) % 3, np.arange(90) % 2, depth=0.3)["rna"]


def encoded(training, later):
    given = read_input(as_anndata(training), None)
    preparer = prepare_training(given, np.arange(90), NO_MODELS)[0].preparer
    data, views = preparer.schema.match(as_anndata(later), "")
    return preparer.encode(data, views, NO_MODELS).data.views[0].dense()


@pytest.mark.parametrize("base", [np.e, 2])
def test_genes_are_brought_to_the_scale_of_training(base):
    logs = log_normalised(FEW, base)
    assert_allclose(encoded(logs, FEW), logs.toarray(), rtol=1e-4)
    assert_allclose(encoded(logs, FEW[:1]), logs[:1].toarray(), rtol=1e-4)
    assert_allclose(encoded(logs, logs), logs.toarray(), rtol=1e-6)
    assert_array_equal(encoded(FEW, logs), FEW.toarray())


def test_other_fractions_are_not_taken_for_logarithms():
    assert CountScale.fit(make_view("pixels", FEW / 255), has_genes=False) is None
    assert_allclose(encoded(FEW, FEW * 0.01), FEW.toarray() * 0.01, rtol=1e-6)


@pytest.mark.usefixtures("one_trial")
def test_the_column_of_batches_is_remembered(tmp_path):
    adata = as_anndata(FEW, run=np.arange(90) % 2)
    mv.ConsensusClusterer(3, random_state=0).fit(adata, batches="run").save(tmp_path / "m.mv")
    model = mv.load_model(tmp_path / "m.mv")
    assert_array_equal(model.transform(adata), model.transform(adata, batches="run"))
    assert set(model.prepare(adata, batches=["other"] * 90).data.batches) == {"other"}
    with pytest.warns(mv.ManyviewWarning, match="these samples have none"):
        model.predict(as_anndata(FEW))


@pytest.mark.usefixtures("one_trial")
def test_the_column_of_batches_is_found_among_the_features(run):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))
    table["site"] = ["north", "south"] * 15
    model = mv.ConsensusClusterer(2, random_state=0).fit(mv.read_views(table, batches="site"))
    for later in (table[:1], {"view1": table[:1]}, table.iloc[0].to_dict()):
        assert model.prepare(later).data.batches.tolist() == ["north"]

    model.save("m.mv")
    table.to_csv("later.csv", index_label="sample")
    assert "batches are in the column 'site'" in run("predict", "m.mv", "later.csv").err


@pytest.mark.filterwarnings("error::manyview.ManyviewWarning")
@pytest.mark.usefixtures("one_trial")
def test_a_file_need_not_list_the_genes_that_it_hardly_detected(monkeypatch):
    monkeypatch.setattr("manyview.encoding.counts.N_GENES", 60)
    stacked = pd.DataFrame(CELLS["rna"][300:].toarray()).add_prefix("gene")
    is_listed = stacked.mean().rank(pct=True) > 0.6
    stacked.loc[BATCH[300:] == 0, ~is_listed] = np.nan
    model = mv.ConsensusClusterer(3, random_state=0).fit({"rna": stacked}, batches=BATCH[300:])
    file = stacked.loc[BATCH[300:] == 0, is_listed]
    prepared = model.prepare({"rna": file}, batches=[0] * 100)
    assert_array_equal(model.predict(prepared), model.labels_[file.index])
    assert not model.drift(prepared).warnings
    with pytest.raises(mv.InputError, match="features that the model reads"):
        model.predict({"rna": file.iloc[:, :10]})


def test_a_matrix_with_unsorted_indices_is_left_as_it_is():
    unsorted = FEW[:, np.arange(N_GENES)[::-1]]
    indices = unsorted.indices.copy()
    assert not unsorted.has_sorted_indices
    values = read_input(as_anndata(unsorted), None).data.views[0].values
    assert values.has_canonical_format
    assert_array_equal(values.toarray(), unsorted.toarray())
    assert_array_equal(unsorted.indices, indices)


def test_the_report_names_a_cluster_of_one_batch(model, tmp_path):
    findings = mv.report.cluster_report(model, CELLS, tmp_path / "r.html", batches=BATCH)
    lone = [finding for finding in findings if "nearly all from" in finding]
    assert [finding[:40] for finding in lone] == ["Cluster 3 is nearly all from batch '0'. "]
    assert "No cluster differs by low depth alone." in findings
    assert "ComBat" not in (tmp_path / "r.html").read_text()


@pytest.mark.usefixtures("one_trial")
def test_the_report_names_a_cluster_of_low_depth(tmp_path):
    types, is_empty = np.arange(400) % 3, np.arange(400) >= 340
    soup = np.exp(BASE + 0.8 * TYPES[:3]).mean(axis=0) / 6
    counts = cells(types, 0 * types, depth=2.0)["rna"].toarray() * 1.0
    rng = np.random.default_rng(0)
    counts[is_empty] = rng.poisson(soup * np.exp(BATCHES[0]), (60, N_GENES))
    model = mv.ConsensusClusterer(4, random_state=0).fit({"rna": counts})
    findings = mv.report.cluster_report(model, {"rna": counts}, tmp_path / "r.html")
    assert any(finding.startswith("Cluster 3 differs by low depth") for finding in findings)


def test_markers_are_what_a_cluster_has_more_of_without_the_depth(model):
    markers = model.markers(CELLS, batches=BATCH).query("cluster == 0")
    counts = CELLS["rna"].toarray()
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    genes = markers["feature"].astype(int) - 1
    assert_allclose(markers["mean_in"], logs[model.labels_ == 0].mean(axis=0)[genes], rtol=1e-5)
    assert (markers["mean_in"] > markers["mean_out"]).all()


def test_results_lie_where_scanpy_looks(model, tmp_path):
    anndata, mudata = pytest.importorskip("anndata"), pytest.importorskip("mudata")
    mdata = mudata.MuData({"rna": anndata.AnnData(sparse.csr_matrix(CELLS["rna"][:90]))})
    model.annotate(mdata, batches=BATCH[:90])
    mdata["rna"].write(tmp_path / "rna.h5ad")
    rna = anndata.read_h5ad(tmp_path / "rna.h5ad")
    assert rna.obs["manyview_cluster"].tolist() == model.labels_[:90].astype(str).tolist()
    assert rna.obsm["X_manyview_map"].shape == (90, 2)
    ranked = rna.uns["manyview_markers"]
    assert ranked["names"].dtype.names == tuple(rna.obs[ranked["params"]["groupby"]].cat.categories)
    assert (np.diff(ranked["scores"]["0"]) <= 0).all()


def genes_and_proteins():
    anndata = pytest.importorskip("anndata")
    rng, types = np.random.default_rng(0), np.arange(60) % 2
    rates = np.where(np.outer(types, np.arange(12) == 0), 200, [50] + [1000] * 11)
    proteins = pd.DataFrame(rng.poisson(rates * rng.lognormal(0, 0.5, (60, 1)))).add_prefix("CD")
    genes = sparse.csr_matrix(cells(types, 0 * types)["rna"])
    return anndata.AnnData(genes), anndata.AnnData(proteins.rename(index=str)), types


@pytest.mark.filterwarnings("ignore:.*not unique", "ignore::FutureWarning")
@pytest.mark.usefixtures("one_trial")
def test_a_scarce_protein_has_its_fold_change_though_barcodes_repeat():
    rna, adt, types = genes_and_proteins()
    rna.obs_names = adt.obs_names = [f"cell{i // 2}" for i in range(60)]
    mdata = pytest.importorskip("mudata").MuData({"rna": rna, "adt": adt})
    mv.ConsensusClusterer(2, random_state=0).fit(mdata).annotate(mdata)
    clusters, ranked = mdata["adt"].obs["manyview_cluster"], mdata["adt"].uns["manyview_markers"]
    assert ari(types, clusters) == 1
    assert ranked["names"][clusters.iloc[1]][0] == "CD0"
    assert ranked["logfoldchanges"][clusters.iloc[1]][0] == pytest.approx(2 * 11 / 12, abs=0.15)


@pytest.mark.usefixtures("one_trial")
def test_scanpy_gets_no_markers_that_it_cannot_look_up(tmp_path):
    rna, adt, _ = genes_and_proteins()
    rna.obsm["adt"] = adt.to_df()
    rna.write(tmp_path / "cells.h5ad")
    files = (f"{name}={tmp_path / 'cells.h5ad'}" for name in ("adt", "rna"))
    data = mv.read_views(*files, obsm={"adt": "adt"})
    mv.ConsensusClusterer(2, random_state=0).fit(data).annotate(rna)
    assert set(rna.uns["manyview_markers"]["names"]["0"]) <= set(rna.var_names)


def test_equal_rows_have_one_place_on_the_map():
    assert_array_equal(SampleMap.of(np.ones((30, 3))).points, 1)


@pytest.mark.parametrize(("width", "level"), [(12, 5), (50, 3), (700, 4), (200, 0.8)])
@pytest.mark.usefixtures("one_trial")
def test_dense_counts_are_not_clustered_by_their_depth(width, level):
    rng, y = np.random.default_rng(0), np.arange(240) % 3
    rates = rng.lognormal(level, 1, width) * rng.lognormal(0, 0.3, (3, width))[y]
    counts = rng.poisson(rates * rng.lognormal(0, 0.9, (240, 1)))
    assert ari(y, mv.ConsensusClusterer(random_state=0).fit([counts]).labels_) > 0.9


@pytest.mark.usefixtures("one_trial")
def test_peaks_are_clustered_by_which_are_open_and_not_how_many():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    rates = rng.lognormal(-3, 1, 2000) * rng.lognormal(0, 0.7, (3, 2000))[y]
    names = [f"chr1:{1000 * j + 1000}-{1000 * j + 1500}" for j in range(2000)]
    X = {"atac": pd.DataFrame(rng.poisson(rates * rng.lognormal(0, 1, (300, 1))), columns=names)}
    model = mv.ConsensusClusterer(random_state=0).fit(X)
    assert model.prepare(X).data.views[0].assay == "peaks"
    assert ari(y, model.labels_) > 0.9


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, level: (3 + level + rng.normal(size=(200, 12))).round().clip(1, 5),
        lambda rng, level: (100 * level + rng.normal(0, 90, (200, 64))).round().clip(0, 255),
        lambda rng, level: (
            np.arange(40, 160, 10) * (1 + 0.1 * level + 0.1 * rng.normal(size=(200, 12)))
        ).round(),
        lambda rng, level: rng.poisson(rng.lognormal(-3, 1, 800) * np.exp(level / 2)),
        lambda rng, level: rng.lognormal(level, 1, (200, 30)),
    ],
    ids=["ratings", "pixels", "clinical numbers", "words", "concentrations"],
)
def test_other_numbers_keep_their_totals(draw):
    rng = np.random.default_rng(0)
    assert assay_of(make_view("x", draw(rng, rng.normal(size=(200, 1))))) is None


def test_genes_are_normalised_as_in_the_textbook_and_stay_sparse():
    counts = CELLS["rna"].toarray().astype(float)
    totals = counts.sum(axis=1, keepdims=True)
    logs = np.log1p(np.median(totals) * counts / totals)[:, (counts > 0).sum(axis=0) >= 3]
    expected = np.minimum(logs, logs.mean(axis=0) + 10 * logs.std(axis=0)) / logs.std(axis=0)
    for assay, values in {"genes": CELLS["rna"], "logged genes": CELLS["rna"].log1p()}.items():
        view = make_view("rna", values)
        normalised = apply_steps(count_steps(view, assay), view.values)
        assert_allclose(normalised.toarray(), expected, rtol=1e-4)
