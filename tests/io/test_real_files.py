"""Public files, as their makers saved them."""

import json
import subprocess
import sys

import pytest
from scipy import sparse

import manyview as mv


def shape(data):
    return len(data), [view.width for view in data.views]


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("name", "n_samples", "widths", "n_classes"),
    [
        ("handwritten", 2000, [240, 76, 216, 47, 64, 6], 10),
        ("digits", 2000, [240, 76, 216, 47, 64], 10),
        ("cub", 600, [1024, 300], 10),
        ("scene15", 4485, [20, 59, 40], 15),
        ("pie", 680, [484, 256, 279], 68),
        ("landuse", 2100, [20, 59, 40], 21),
        ("leaves", 1600, [64, 64, 64], 100),
        ("bdgp", 2500, [1750, 79], 5),
        ("bbcsport", 544, [3183, 3203], 5),
        ("3sources", 169, [3560, 3631, 3068], 6),
        ("hdigit", 10000, [784, 256], 10),
        ("rosmap", 351, [200, 200, 200], 2),
    ],
)
def test_benchmarks(real_data, name, n_samples, widths, n_classes):
    data = mv.datasets.load(name)
    assert (*shape(data), data.y.nunique()) == (n_samples, widths, n_classes)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize(
    ("file", "n_samples", "widths", "present"),
    [
        ("mat-layouts/v73-cell.mat", 4000, [30, 30], None),
        ("mat-layouts/sparse-label-cell.mat", 544, [3183, 3203], None),
        ("mat-layouts/named-views.mat", 169, [3560, 3631, 3068], None),
        ("mat-layouts/nan-columns.mat", 416, [3560, 3631, 3068], [352, 302, 294]),
        ("mat-layouts/mask.mat", 416, [3560, 3631, 3068], [352, 302, 294]),
        ("mat-layouts/train-test-keys.mat", 2000, [240, 76, 216, 47, 64, 6], None),
        ("mat-layouts/multilabel.mat", 169, [1000, 1000, 1000], None),
        ("h5mu/rna-atac.h5mu", 1000, [174, 45], None),
        ("h5mu/shared-samples.h5mu", 100, [30, 20], None),
    ],
)
def test_files_that_hold_every_view(real_data, file, n_samples, widths, present):
    data = mv.read_views(real_data / file)
    assert shape(data) == (n_samples, widths)
    assert data.present.sum(axis=0).tolist() == (present or [n_samples] * len(widths))
    assert (data.y is not None and data.y.count() == n_samples) == file.endswith(".mat")


@pytest.mark.usefixtures("in_process")
def test_named_views_of_mat_and_h5mu_files_keep_their_names_and_stay_sparse(real_data):
    data = mv.read_views(real_data / "mat-layouts/named-views.mat")
    assert data.view_names == ["bbc", "guardian", "reuters"]
    views = (*data.views, *mv.read_views(real_data / "h5mu/rna-atac.h5mu").views)
    assert all(sparse.issparse(view.values) for view in views)


@pytest.mark.usefixtures("cheap_defaults")
def test_results_go_into_a_copy_of_an_early_h5mu_file(real_data, run):
    source = real_data / "h5mu/rna-atac.h5mu"
    run("cluster", source, "-k", 3, "-o", "out.h5mu")
    before, after = mv.read_views(source), mv.read_views("out.h5mu")
    assert shape(after) == shape(before)
    assert after.metadata["manyview_cluster"].nunique() == 3


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("mat-layouts/unreadable.mat", "damaged"),
        ("mat-layouts/multilabel.mat", "several labels"),
        ("h5mu/shared-features.h5mu", "no samples in common"),
    ],
)
def test_files_that_cannot_be_classified(run, real_data, file, message):
    assert message in run("fit", real_data / file, "-o", "m.mv", status=2).err


@pytest.mark.parametrize(
    ("folder", "files", "labels", "expected"),
    [
        ("rosmap", ["1_tr.csv", "2_tr.csv"], "labels_tr.csv", (245, [200, 200], 2)),
        ("nutrimouse", ["gene.csv", "lipid.csv"], "diet.csv", (40, [120, 21], 5)),
        ("nutrimouse", ["gene.csv"], "genotype.csv", (40, [120], 2)),
        (
            "breast-tcga",
            ["test_mrna.csv", "test_mirna.csv"],
            "test_subtype.csv",
            (70, [200, 184], 3),
        ),
    ],
    ids=str,
)
def test_tables(real_data, folder, files, labels, expected):
    data = mv.read_views(
        *(real_data / folder / f for f in files), labels=real_data / folder / labels
    )
    assert (*shape(data), data.y.nunique()) == expected


@pytest.mark.usefixtures("cheap_defaults")
def test_cll_is_fitted_as_typed_without_the_feature_that_is_the_label(run, real_data):
    drugs, mutations, metadata = (
        real_data / "cll" / f for f in ("drugs.csv", "mutations.csv", "metadata.txt")
    )
    said = run(
        "fit", drugs, mutations, "--labels", metadata, "--label-column", "IGHV", "-o", "m.mv"
    ).err
    assert "Left out the feature 'IGHV' of view 'mutations'" in said
    assert "28 samples without a label" in said
    assert "mutations:IGHV" not in mv.load_model("m.mv").feature_names_in_
    assert len(run("predict", "m.mv", drugs).out.splitlines()) == 201


@pytest.mark.parametrize(
    "files", [["cll/drugs.csv", "cll/mutations.csv"], ["h5mu/rna-atac.h5mu"]], ids=["csv", "h5mu"]
)
def test_inspect_prints_json_and_does_not_import_pytorch(real_data, files):
    if files[0].endswith(".h5mu"):
        pytest.importorskip("anndata", "0.12", reason="anndata before 0.12 imports PyTorch itself")
    command = [sys.executable, "-X", "importtime", "-m", "manyview", "inspect", *files, "--json"]
    done = subprocess.run(command, cwd=real_data, capture_output=True, text=True, check=True)
    assert "torch" not in done.stderr.split()
    found = json.loads(done.stdout)
    sizes = [(view["name"], view["n_features"], view["n_present"]) for view in found["views"]]
    cll = (200, [("drugs", 310, 184), ("mutations", 69, 200)])
    assert (found["n_samples"], sizes) in (cll, (1000, [("atac", 174, 1000), ("rna", 45, 1000)]))
