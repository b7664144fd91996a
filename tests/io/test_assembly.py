"""Putting a study together: stacked files, visits, chosen columns, and other names for genes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import manyview as mv

pytestmark = pytest.mark.usefixtures("folder")

RNG = np.random.default_rng(0)
SAMPLES = [f"P{i:02}" for i in range(30)]
GENES = ["TP53", "SEPT2", "MARCH1", "HLA-A", "MYC", "KRAS"]
RNA = pd.DataFrame(RNG.integers(1, 900, (30, 6)), SAMPLES, GENES)
CLINIC = pd.DataFrame({"age": RNG.integers(30, 80, 30), "sex": ["f", "m", "m"] * 10}, SAMPLES)
Y = pd.Series(["ill", "well"] * 15, SAMPLES, name="state")
PARTS = {"north": slice(0, 8), "south": slice(8, 20), "west": slice(20, 30)}
SITES = ["north"] * 8 + ["south"] * 12 + ["west"] * 10
WELLS = [f"{row}{column}" for row in "ABCD" for column in range(1, 7)]


def plate(names, seed):
    counts = np.random.default_rng(seed).poisson(2, (24, 50))
    return pd.DataFrame(counts, names, [f"ENSG{j:011}" for j in range(50)])


def save(name, table, **options):
    Path(name).parent.mkdir(exist_ok=True)
    table.to_csv(name, **options)
    return name


def values(data, view):
    return data.X.filter(regex=f"^{view}:").rename(columns=lambda x: x.partition(":")[2])


class TestStacking:
    @pytest.mark.parametrize("is_turned", [False, True])
    @pytest.mark.parametrize("sources", [["rna=rna_*.csv"], ["rna_*.csv"], None])
    def test_files_of_one_name_are_one_view_and_their_file_may_be_the_batch(
        self, sources, is_turned
    ):
        for site, rows in PARTS.items():
            part = RNA[rows].sample(frac=1, axis=1, random_state=len(site))
            save(f"rna_{site}.csv", part.T if is_turned else part)
        sources = sources or [f"rna=rna_{site}.csv" for site in PARTS]
        data = mv.read_views(*sources, batches="file")
        assert_array_equal(values(data, "rna").loc[SAMPLES, GENES], RNA)
        assert list(data.batches) == [f"rna_{site}" for site in SITES]

    def test_the_file_is_offered_as_the_batch_and_is_no_feature(self, run):
        for site, rows in PARTS.items():
            save(f"{site}/lab.csv", RNA[rows], sep=";" if site == "west" else ",")
            save(f"{site}/y.csv", Y[rows])
        files = [f"{site}/lab.csv" for site in PARTS]
        data = mv.read_views(*files, save("clinic.csv", CLINIC[::-1]), labels="*/y.csv")
        assert list(mv.read_views(*files, groups="*/y.csv").groups) == list(Y)
        assert (data.view_names, data.batches) == (["lab", "clinic"], None)
        assert list(data.metadata["file"]) == SITES
        assert list(data.y) == list(Y)
        assert "--batches file" in run("inspect", "*/lab.csv").err

    def test_a_feature_that_one_file_lacks_is_a_gap_and_kinds_hold_for_all(self):
        stage = ["1", "2"] * 4 + ["2", "3a", "3b"] * 4
        table = RNA[:20].assign(stage=stage)
        save("a.csv", table[:8].drop(columns="MYC")), save("b.csv", table[8:])
        found = values(mv.read_views("v=a.csv", "v=b.csv"), "v")
        assert found["MYC"].isna().tolist() == [True] * 8 + [False] * 12
        assert list(found["stage"]) == stage
        assert "1 column that only some" in mv.read_views("v=?.csv").plans[0].notes[-1]

    @pytest.mark.parametrize("names", [WELLS, [f"CELL_{i:04}" for i in range(24)]])
    def test_plates_that_share_names_hold_different_cells_and_so_do_their_labels(self, names):
        counts = [plate(names, seed) for seed in (1, 2)]
        for k, table in enumerate(counts):
            save(f"sc_p{k}.count.csv", table.T, index_label=False)
            save(f"types_p{k}.csv", pd.Series(f"type {k}", names[::-1], name="type"))
        data = mv.read_views("rna=*.count.csv", labels="types_*.csv", batches="file")
        assert_array_equal(data.X, pd.concat(counts))
        assert data.samples[24] == f"p1_{names[0]}"
        assert list(data.y) == ["type 0"] * 24 + ["type 1"] * 24

    @pytest.mark.parametrize(
        "tables",
        [
            [plate(SAMPLES[1:25], seed) for seed in (1, 2)],
            [plate(WELLS, seed).iloc[:, :5] for seed in (1, 2)],
            [plate(WELLS, 1)] * 2,
        ],
        ids=["patients", "few features", "copies"],
    )
    def test_other_tables_that_share_names_are_refused(self, tables):
        save("a.csv", tables[0]), save("b.csv", tables[1])
        with pytest.raises(mv.InputError, match="both have the sample"):
            mv.read_views("v=?.csv")

    @pytest.mark.parametrize("header", [False, ["count"]])
    def test_a_file_of_one_sample_names_it(self, header):
        for sample in SAMPLES[:4]:
            save(f"counts/{sample}.tsv", RNA.loc[sample], sep="\t", header=header)
        data = mv.read_views("counts/*.tsv", labels=save("y.csv", Y))
        assert data.view_names == ["counts"]
        pd.testing.assert_frame_equal(values(data, "counts"), RNA[:4].astype(float))
        assert data.metadata is None

    def test_runs_of_cells_stay_sparse_and_keep_their_barcodes_apart(self):
        anndata = pytest.importorskip("anndata")
        for run, rows in PARTS.items():
            cells = anndata.AnnData(sparse.csr_matrix(RNA[rows].to_numpy(np.float32)))
            cells.var_names, cells.obs["state"] = GENES, Y[rows].to_numpy()
            cells[:, :: -1 if run == "west" else 1].copy().write(f"{run}.h5ad")
        data = mv.read_views("rna=*.h5ad", label_column="state", batches="file")
        assert sparse.issparse(data.views[0].values)
        assert_array_equal(data.X, RNA)
        assert (data.samples[8], list(data.y), list(data.batches)) == ("south_0", list(Y), SITES)

    @pytest.mark.parametrize(
        ("other", "message"),
        [(RNA[5:], "both have the sample 'P05'"), (CLINIC[8:], "different features")],
    )
    def test_files_that_do_not_stack_are_refused(self, other, message):
        with pytest.raises(mv.InputError, match=message):
            mv.read_views(f"v={save('a.csv', RNA[:8])}", f"v={save('b.csv', other)}")

    def test_rows_that_come_file_by_file_are_not_joined_to_one_file_by_position(self):
        for site, rows in PARTS.items():
            save(f"rna_{site}.csv", RNA[rows], index=False)
            save(f"y_{site}.csv", Y[rows], index=False)
        assert list(mv.read_views("rna_*.csv", labels="y_*.csv").y) == list(Y)
        RNA.assign(site=SITES).to_parquet("parts", partition_cols=["site"], index=False)
        for source in ("rna_*.csv", "parts"):
            with pytest.raises(mv.InputError, match="come file by file"):
                mv.read_views(source, labels=save("all.csv", Y, index=False))

    def test_no_stacked_file_is_overwritten(self, run):
        save("a1.csv", RNA[:15]), save("a2.csv", RNA[15:])
        mv.GTMCClassifier(epochs=1).fit({"a": RNA}, Y).save("m.mv")
        assert "input" in run("predict", "m.mv", "a*.csv", "-o", "a2.csv", status=2).err


VISITS = pd.DataFrame(
    {
        "patient": np.repeat(SAMPLES[:29], 3),
        "visit": np.tile([1, 2, 3], 29),
        "crp": RNG.normal(5, 1, 87).round(2),
        "ldl": RNG.normal(3, 1, 87).round(2),
    }
).sample(frac=1, random_state=0)


class TestVisits:
    def check(self, data, patients=VISITS["patient"]):
        """Each visit has its patient's record and label, and the patient is the group."""
        visits = data.take(data.present[:, data.view_names.index("visits")])
        assert_array_equal(visits.X["visits:crp"].sort_values(), VISITS["crp"].sort_values())
        owners = VISITS.assign(given=patients).set_index(["crp", "ldl"])
        owners = owners.loc[list(zip(visits.X["visits:crp"], visits.X["visits:ldl"], strict=True))]
        assert list(visits.groups.astype(str)) == list(owners["given"].astype(str))
        assert list(visits.X["clinic:age"]) == list(CLINIC["age"][owners["patient"]])
        assert list(visits.y) == list(Y[owners["patient"]])
        assert not data.X.filter(like="patient").shape[1]

    @pytest.mark.parametrize(
        "visits",
        [
            VISITS,
            VISITS.drop(columns="visit").assign(hdl=1.5),
            VISITS.assign(sample_id=[f"s{i}" for i in range(87)]),
            VISITS[["crp", "visit", "patient", "ldl"]],
        ],
        ids=["by visit", "in order", "with names", "without names"],
    )
    def test_a_patients_row_is_given_to_each_visit(self, visits):
        save("visits.csv", visits, index=False), save("clinic.csv", CLINIC, index_label="patient")
        labels = save("y.csv", Y, index_label="patient")
        self.check(mv.read_views("clinic.csv", "visits.csv", labels=labels))

    def test_the_numbers_of_visits_are_not_joined_to_the_numbers_of_patients(self):
        numbers = VISITS["patient"].str[1:].astype(int) + 1
        visits = VISITS.drop(columns="patient").assign(patient_id=numbers)
        save("visits.csv", visits.set_axis(range(1, 88)), index_label="id")
        clinic = CLINIC.join(Y).set_axis(range(1, 31))
        save("clinic.csv", clinic, index_label="id")
        with pytest.raises(mv.InputError, match=r"column 'patient_id'.*id_column"):
            mv.read_views("visits.csv", "clinic.csv", label_column="state")
        by_rows = mv.read_views("visits.csv", "clinic.csv", id_column={"clinic": "id"})
        assert by_rows.present.sum(axis=0).tolist() == [87, 30]
        save("clinic.csv", clinic, index_label="patient_id")
        self.check(mv.read_views("visits.csv", "clinic.csv", label_column="state"), numbers)

    def test_two_tables_of_visits_are_joined_by_patient_and_visit(self):
        save("visits.csv", VISITS, index=False)
        save("scans.csv", VISITS.assign(ldl=VISITS["crp"] * 2).sort_index()[3:], index=False)
        save("clinic.csv", CLINIC.join(Y), index_label="patient")
        data = mv.read_views("visits.csv", "scans.csv", "clinic.csv", label_column="state")
        self.check(data)
        both = data.X.dropna()
        assert_array_equal(both["scans:ldl"], 2 * both["visits:crp"])
        assert (len(both), len(data)) == (84, 88)  # the patient without a visit is kept
        assert "P05/2" in data.samples

    def test_a_visit_keeps_its_patients_file_when_the_names_are_shortened(self):
        for site, rows in PARTS.items():
            save(f"{site}.csv", CLINIC[rows].add_suffix("-x", axis=0), index_label="patient")
        save("visits.csv", VISITS, index=False)
        sources = [f"clinic={site}.csv" for site in PARTS]
        data = mv.read_views(*sources, "visits.csv", id_pattern=r"P\d+")
        assert list(data.metadata["file"]) == list(pd.Series(SITES, SAMPLES)[data.groups])

    def test_groups_names_the_column_that_joins_them(self):
        visits = VISITS.rename(columns={"patient": "Tier"}).set_axis([f"s{i}" for i in range(87)])
        save("visits.csv", visits), save("clinic.csv", CLINIC.join(Y))
        self.check(mv.read_views("visits.csv", "clinic.csv", label_column="state", groups="Tier"))

    def test_one_name_twice_is_still_a_slip(self):
        dated = CLINIC.assign(date=pd.date_range("2020-01-01", periods=30))
        save("clinic.csv", dated.rename(index={"P01": "P00"}), index_label="patient")
        with pytest.raises(mv.InputError, match="'P00' more than once"):
            mv.read_views("clinic.csv", save("rna.csv", RNA))

    def test_two_samples_of_one_name_are_not_the_visits_of_a_site(self):
        save("lab.csv", RNA.assign(site_id=np.arange(30) % 5 + 1).set_axis(range(1, 31)))
        data = mv.read_views("lab.csv", labels=save("y.csv", Y[:5].set_axis(range(1, 6))))
        assert data.y.count() == 5


class TestUse:
    @pytest.mark.parametrize(
        ("use", "columns"),
        [
            (["age", "TP53", "M*"], ["rna:TP53", "rna:MARCH1", "rna:MYC", "clinic:age"]),
            (["rna:K*"], ["rna:KRAS", "clinic:age", "clinic:sex"]),
        ],
    )
    def test_it_narrows_the_views_that_it_names(self, use, columns):
        save("rna.csv", RNA), save("clinic.csv", CLINIC.join(Y))
        data = mv.read_views("rna.csv", "clinic.csv", label_column="state", use=use)
        assert (list(data.X), list(data.y)) == (columns, list(Y))

    def test_a_command_takes_a_list_and_refuses_a_name_that_is_not_there(self, run):
        save("rna.csv", RNA.assign(KRAS=["haemolysed", *range(29)]))
        assert '"n_features": 2' in run("inspect", "rna.csv", "--use", "rna:MYC,TP53", "--json").out
        assert "--use TP5 matches none" in run("inspect", "rna.csv", "--use", "TP5", status=2).err


ENSEMBL = [f"ENSG{j:011}" for j in range(6)]


class TestOtherNames:
    def fitted(self, names):
        model = mv.GTMCClassifier(epochs=2, random_state=0)
        model.fit({"rna": RNA.set_axis(names, axis=1)}, Y)
        return model, model.predict_proba({"rna": RNA.set_axis(names, axis=1)})

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize("with_model", [False, True])
    def test_symbols_are_found_beside_ensembl_names(self, with_model):
        model, right = self.fitted(GENES)
        table = pd.concat([pd.Series(GENES, GENES, name="gene_name"), RNA.T], axis=1)
        save("new.csv", table.set_axis(ENSEMBL)[::-1], index_label="gene_id")
        new = mv.read_views("new.csv", model=model if with_model else None)
        assert_allclose(model.predict_proba(new), right)

    def test_and_in_the_var_of_an_anndata(self):
        anndata = pytest.importorskip("anndata")
        model, right = self.fitted(GENES)
        var = pd.DataFrame({"symbol": GENES}, ENSEMBL)
        assert_allclose(model.predict_proba(anndata.AnnData(RNA.to_numpy(float), var=var)), right)

    @pytest.mark.filterwarnings("error")
    @pytest.mark.parametrize(
        ("ours", "theirs"),
        [
            (ENSEMBL, [f"{name}.{j + 9}" for j, name in enumerate(ENSEMBL)]),
            ([f"{name}.1" for name in ENSEMBL], [f"{name}.2" for name in ENSEMBL]),
            (GENES, ["TP53", "2-Sep", "1-Mar", "HLA.A", "MYC", "KRAS"]),
        ],
    )
    def test_a_version_a_spreadsheet_or_r_changes_no_answer(self, ours, theirs):
        model, right = self.fitted(ours)
        new = RNA.set_axis(theirs, axis=1).iloc[:, ::-1]
        assert_allclose(model.predict_proba({"rna": new}), right)
        assert_allclose(
            model.predict_proba(mv.read_views(save("n.csv", new.T), model=model)), right
        )

    @pytest.mark.parametrize(
        ("ours", "theirs"),
        [(["CD4+", "a"], ["CD4-", "a"]), (["MARCH1", "a"], ["1-Mar", "1-Mar.1"])],
    )
    def test_names_that_only_look_alike_are_not_matched(self, ours, theirs):
        model, _ = self.fitted([*ours, *"wxyz"])
        with pytest.warns(mv.ManyviewWarning, match="lacks"):
            model.predict({"rna": RNA.set_axis([*theirs, *"wxyz"], axis=1)})

    @pytest.mark.parametrize("view", ["rna", "other"])
    def test_where_nothing_matches_the_error_shows_a_name_from_each_side(self, view):
        model, _ = self.fitted(GENES)
        with pytest.raises(mv.InputError, match="TP53") as caught:
            model.predict({view: RNA.set_axis(ENSEMBL, axis=1)})
        assert ENSEMBL[0] in str(caught.value)


def test_a_model_remembers_which_values_it_learnt_from():
    long = RNA.stack().rename_axis(["sample", "gene"]).reset_index(name="value")
    save("a.csv", long.assign(tpm=long["value"] ** 0.5), index=False)
    data = mv.read_views("a.csv", layer="tpm")
    mv.GTMCClassifier(epochs=2).fit(data, Y).save("m.mv")
    model = mv.load_model("m.mv")
    assert_array_equal(mv.read_views("new=a.csv", model=model).X, data.X)
    with pytest.raises(mv.InputError, match="layer='tpm'"):
        model.predict(mv.read_views("a.csv"))
