"""What each program's file holds besides its measurements, and how that is kept out of a view."""

import logging
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite

import manyview as mv
from manyview.io.formats import FORMATS

pytestmark = pytest.mark.usefixtures("folder")


def read(*rows, name="v.txt", separator="\t", **options):
    """Read a file of these rows, in which a bar between spaces parts the cells."""
    cells = (
        [cell.strip() for cell in f" {row} ".replace(" | ", " \0 ").split("\0")] for row in rows
    )
    Path(name).write_text("".join(separator.join(row) + "\n" for row in cells))
    return mv.read_views(name, **options)


def assert_holds(data, format, samples, **features):
    found = data.X.rename(columns=lambda name: name.partition(":")[2])
    assert data.views[0].format == format
    assert found.index.tolist() == samples
    assert sorted(found) == sorted(features)
    for name, values in features.items():
        pd.testing.assert_series_equal(
            found[name].astype(object).reset_index(drop=True),
            pd.Series(values, name=name).astype(object),
        )


def test_every_format_says_what_it_is_recognised_by_and_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    for name, module in FORMATS.items():
        assert module.SIGN
        assert f"`{name}`" in manual


@pytest.mark.parametrize(
    "header",
    ["SampleID | Assay | NPX", "id | Event Name | x", "Genes | a | b", "id | Run | PG.MaxLFQ"],
)
def test_an_ordinary_table_with_some_of_a_programs_headers_is_a_table(header):
    assert read(header, "a | 1 | 2", "b | 3 | 5").views[0].format == "table"


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_plinks_raw_gives_genotypes_alone_and_its_phenotype_can_be_the_label(separator):
    data = read(
        "FID | IID | PAT | MAT | SEX | PHENOTYPE | rs1_A | rs2_C",
        "f | a | 0 | 0 | 1 | 2 | 0 | NA",
        "f | b | a | 0 | 0 | -9 | 2 | 1",
        "g | c | 0 | 0 | 2 | 1 | 1 | 0",
        separator=separator,
        label_column="PHENOTYPE",
        check_leaks=False,
    )
    assert_holds(data, "plink-raw", [*"abc"], rs1_A=[0, 2, 1], rs2_C=[nan, 1, 0])
    assert_array_equal(data.y, [2, nan, 1])
    assert_array_equal(data.metadata["SEX"], [1, nan, 2])


def test_plinks_traw_gives_the_same_names():
    data = read(
        "CHR | SNP | (C)M | POS | COUNTED | ALT | f_a | b_1_b_1 | 0_c_2",
        "1 | rs1 | 0 | 100 | A | G | 0 | 2 | 1",
        "X | rs2 | 0 | 200 | C | T | NA | 1 | 0",
    )
    assert_holds(data, "plink-traw", ["a", "b_1", "c_2"], rs1_A=[0, 2, 1], rs2_C=[nan, 1, 0])


def test_plinks_components_need_no_header():
    data = read("1 | 7 | 0.5 | -0.25", "1 | 8 | 0.125 | 1", name="v.eigenvec", separator=" ")
    assert_holds(data, "plink", ["7", "8"], PC1=[0.5, 0.125], PC2=[-0.25, 1])


STAR = [
    "N_unmapped | 9 | 9 | 9",
    "N_multimapping | 8 | 8 | 8",
    "N_noFeature | 7 | 90 | 8",
    "N_ambiguous | 1 | 0 | 0",
]


@pytest.mark.parametrize(("layer", "counts"), [(None, [50, 9]), ("reverse", [48, 8])])
def test_star_gives_one_sample_counted_in_one_way(layer, counts):
    genes = ["g1 | 50 | 2 | 48", "g2 | 9 | 1 | 8"]
    data = read(*STAR, *genes, name="K1_ReadsPerGene.out.tab", layer=layer)
    assert_holds(data, "star", ["K1"], g1=counts[:1], g2=counts[1:])


def test_so_does_the_gdcs_table_of_stars_counts():
    rows = [
        "# gene-model: GENCODE v36",
        "gene_id | gene_name | gene_type | unstranded | stranded_first | stranded_second"
        " | tpm_unstranded",
        *(row.replace(" | ", " |  |  | ", 1) for row in STAR),
        "g1 | TP53 | protein_coding | 50 | 2 | 48 | 0.5",
    ]
    name = "K1.rna_seq.augmented_star_gene_counts.tsv"
    assert_holds(read(*rows, name=name), "star", ["K1"], g1=[50])
    assert_holds(read(*rows, name=name, layer="tpm_unstranded"), "star", ["K1"], g1=[0.5])
    with pytest.raises(mv.InputError, match="Choose from 'unstranded', 'forward'"):
        read(*rows, layer="sense")


@pytest.mark.parametrize(
    ("header", "sample"), [([], "K1"), ([" |  |  | out/S.sorted.bam"], "S")], ids=["bare", "header"]
)
def test_htseqs_attributes_are_no_samples(header, sample):
    rows = ["g1 | TP53 | 1 | 40", "g2 |  | 2 | 7", "__no_feature |  |  | 900"]
    data = read(*header, *rows, name="K1.htseq.txt")
    assert_holds(data, "htseq", [sample], g1=[40], g2=[7])


@pytest.mark.parametrize(
    ("command", "samples"),
    [
        (['# Program:featureCounts; Command:"--extraAttributes" "level" "-a"'], "a | b"),
        ([], "a.bam | b.bam"),
    ],
)
def test_nor_are_those_of_featurecounts(command, samples):
    data = read(
        *command,
        f"Geneid | Chr | Start | End | Strand | Length | level | {samples}",
        "g1 | 1 | 5 | 9 | + | 5 | 2 | 40 | 41",
        "g2 | 1 | 5 | 9 | + | 5 | 3 | 7 | 8",
    )
    assert_holds(data, "featurecounts", ["a", "b"], g1=[40, 41], g2=[7, 8])


def test_cbioportals_long_table_becomes_wide():
    data = read(
        "Hugo_Symbol | Entrez_Gene_Id | Sample_Id | Value | cbp_driver",
        "TP53 | 7157 | a | -2 | Putative_Driver",
        "TP53 | 7157 | b | 0 | ",
        " | 4609 | b | 1 | ",
    )
    assert_holds(data, "cbioportal", ["a", "b"], TP53=[-2, 0], **{"4609": [nan, 1]})


def test_a_tag_that_geo_repeats_loses_neither_value():
    data = read(
        "!Series_title | A study",
        "!Sample_characteristics_ch1 | treatment: drug | treatment: none",
        "!Sample_characteristics_ch1 | treatment: heat | sex: f",
        "!series_matrix_table_begin",
        "ID_REF | a | b",
        "g1 | 1 | 2",
        "!series_matrix_table_end",
    )
    assert data.metadata.loc["a"].dropna().to_dict() == {"treatment": "drug", "treatment.1": "heat"}


def test_mutations_count_in_nine_classes_and_a_foreign_vocabulary_is_refused():
    header = "Hugo_Symbol | Tumor_Sample_Barcode | Variant_Classification"
    data = read(header, "A | a | Splice_Site", "B | a | Splice_Region", "A | b | lincRNA")
    assert_holds(data, "maf", ["a", "b"], A=[1, 0], B=[0, 0])
    with pytest.raises(mv.InputError, match=r"'missense_variant'.*layer='all'"):
        read(header, "A | a | missense_variant")


def maxquant(*headers, **options):
    """Read one protein, whose value in each column is that column's number."""
    numbers = map(str, range(1, len(headers) + 1))
    data = read(" | ".join(["Protein IDs", *headers]), " | ".join(["P1", *numbers]), **options)
    return data.X.iloc[:, 0].to_dict()


def test_a_tmt_sample_is_one_channel_of_one_experiment():
    kinds = ("corrected 1", "1", "count 1", "corrected 1 A", "corrected 1 B", "1 A", "count 1 A")
    headers = [*(f"Reporter intensity {kind}" for kind in kinds), "LFQ intensity A"]
    assert maxquant(*headers) == {"1 A": 4, "1 B": 5}
    assert maxquant(*headers, layer="Reporter intensity") == {"1 A": 6}
    assert maxquant(*headers[:3]) == {"1": 1}


def test_a_silac_sample_is_an_experiments_ratio_or_one_of_its_labels():
    headers = [f"Ratio H/L {kind}" for kind in ("normalized", "A", "normalized A", "count A")]
    headers += [f"Intensity {kind}" for kind in ("L", "H", "A", "L A", "H A")]
    assert maxquant(*headers) == {"A": 3}
    assert maxquant(*headers, layer="Ratio H/L") == {"A": 2}
    assert maxquant(*headers, layer="Intensity") == {"L A": 8, "H A": 9}
    assert maxquant(*headers, "Ratio M/L A", "Intensity M A") == {"L A": 8, "H A": 9, "M A": 11}


def test_dia_nns_matrix_names_its_samples_after_their_runs():
    data = read(
        r"Protein.Group | Genes | N.Sequences | D:\ms\a.raw | /ms/b.1.mzML.dia",
        "P1 | TP53 | 4 | 10.5 | ",
        "P2 |  | 2 | 3 | 4",
    )
    assert_holds(data, "diann-matrix", ["a", "b.1"], P1=[10.5, nan], P2=[3, 4])


@pytest.mark.parametrize("name", ["v.tsv", "v.parquet"])
def test_dia_nns_report_gives_each_sure_protein_group_once(name):
    report = pd.DataFrame(
        [
            ("01", "P1", "AAK2", 10.5, 0.001, 1),
            ("01", "P1", "CCK2", 10.5, 0.001, 2),
            ("01", "P2", "DDK2", 0.0, 0.001, 3),
            ("02", "P1", "AAK2", 7.0, 0.2, 4),
            ("02", "P2", "DDK2", 8.0, 0.001, 5),
        ],
        columns=[
            "Run",
            "Protein.Group",
            "Precursor.Id",
            "PG.MaxLFQ",
            "Q.Value",
            "Precursor.Quantity",
        ],
    )
    report.to_parquet("v.parquet")
    report.to_csv("v.tsv", sep="\t", index=False)
    assert_holds(mv.read_views(name), "diann-report", ["01", "02"], P1=[10.5, nan], P2=[nan, 8])
    by_precursor = mv.read_views(name, layer="Precursor.Quantity")
    assert_array_equal(by_precursor.X, [[1, 2, 3], [nan, nan, 5]])


def test_olinks_controls_are_no_samples_and_an_assay_in_two_panels_is_two_features():
    data = read(
        "SampleID | SampleType | OlinkID | Assay | AssayType | PlateID | SampleQC | NPX",
        "Control 1 | SAMPLE | OID1 | IL6 | assay | p1 | PASS | 1.5",
        "Control 1 | SAMPLE | OID2 | IL6 | assay | p1 | WARN | 2.5",
        "Control 1 | SAMPLE | OID3 | TNF | assay | p1 | PASS | -1.5",
        "Control 1 | SAMPLE | OID4 | E1 | ext_ctrl | p1 | PASS | 0",
        "b | SAMPLE | OID1 | IL6 | assay | p2 | PASS | 3.5",
        "b | SAMPLE | OID3 | TNF | assay | p2 | FAIL | 9.5",
        "PC1 | PLATE_CONTROL | OID1 | IL6 | assay | p1 | PASS | 0",
        "PC1 | PLATE_CONTROL | OID1 | IL6 | assay | p2 | PASS | 0",
        "CONTROL_SAMPLE_AS 1 | SAMPLE | OID1 | IL6 | assay | p2 | PASS | 0",
        batches="PlateID",
    )
    features = {"IL6_OID1": [1.5, 3.5], "IL6_OID2": [2.5, nan], "TNF": [-1.5, nan]}
    assert_holds(data, "olink", ["Control 1", "b"], **features)
    assert data.batches.tolist() == ["p1", "p2"]


def test_olinks_wide_export_gives_its_samples_alone():
    data = read(
        "Study | NPX Manager",
        "NPX data",
        "Panel | Inflammation | Inflammation | Inflammation",
        "Assay | IL6 | TNF | Plate ID",
        "Uniprot ID | P05231 | P01375 | ",
        "OlinkID | OID1 | OID3 | ",
        "",
        "a | 1.5 | No Data | p1",
        "b | 3.5 | 2.5 | p1",
        "CONTROL_SAMPLE_AS 1 | 1 | 1 | p1",
        "",
        "LOD | 0.5 | 0.5 | ",
        "Missing Data freq. | 0% | 50% | ",
    )
    assert_holds(data, "olink-wide", ["a", "b"], IL6=[1.5, 3.5], TNF=[nan, 2.5])


CLADES = {"k__B": 100, "k__B|g__E": 100, "k__B|g__E|s__E_a": 60, "k__B|g__E|s__E_b": 40}
CLADES["k__B|g__E|s__E_b|t__SGB1"] = 40


@pytest.mark.parametrize(
    ("above", "row"),
    [
        (["#mpa_v30", "clade_name | NCBI_tax_id | K1_profile"], "{} | 2 | {}"),
        (["ID | K1", "#SampleID | Metaphlan2_Analysis"], "{} | {}"),
        (["#SampleID | Metaphlan2_Analysis"], "{} | {}"),
        (
            [
                "#mpa_vJan21",
                "#SampleID | Metaphlan_Analysis",
                "#clade_name | NCBI_tax_id | relative_abundance | additional_species",
                "UNCLASSIFIED | -1 | 0",
            ],
            "{} | 2 | {} | ",
        ),
    ],
    ids=["merged", "merged 2", "single 2", "single"],
)
def test_metaphlan_gives_one_rank_in_which_an_unlisted_clade_is_zero(above, row):
    rows = [*above, *(row.format(*pair) for pair in CLADES.items())]
    data = read(*rows, name="K1_profile.txt")
    assert_holds(data, "metaphlan", ["K1"], s__E_a=[60], s__E_b=[40])
    assert data.views[0].unlisted_is_zero
    assert_holds(read(*rows, name="K1.txt", layer="genus"), "metaphlan", ["K1"], g__E=[100])


def test_qiimes_short_rows_and_declared_words_are_gaps():
    data = read(
        "id | diet | ph | depth",
        "#q2:types | categorical | numeric",
        "#q2:missing | INSDC:missing | INSDC:missing",
        "a | restricted access | 7.5",
        "b | vegan | not provided | 3",
        "c | vegan",
    )
    features = {"diet": [nan, "vegan", "vegan"], "ph": [7.5, nan, nan], "depth": [nan, 3, nan]}
    assert_holds(data, "qiime", [*"abc"], **features)


REDCAP = [
    "record_id | redcap_event_name | redcap_repeat_instrument | redcap_repeat_instance"
    " | age | weight | sbp | state",
    "1 | first_arm_1 |  |  | 50 | 70 |  | ill",
    "1 | first_arm_1 | pressure | 1 |  |  | 120 | ",
    "1 | first_arm_1 | pressure | 2 |  |  | 130 | ",
    "1 | last_arm_1 |  |  |  | 68 |  | ill",
    "2 | first_arm_2 |  |  | 61 | 80 |  | ",
    "2 | last_arm_2 |  |  |  |  |  | well",
]


def test_a_redcap_record_is_one_sample_and_no_value_is_lost(caplog):
    caplog.set_level(logging.INFO, "manyview")
    data = read(*REDCAP, label_column="state", check_leaks=False)
    features = {"weight.first": [70, 80], "weight.last": [68, nan], "age": [50, 61]}
    features |= {"sbp.first.1": [120, nan], "sbp.first.2": [130, nan]}
    assert_holds(data, "redcap", ["1", "2"], redcap_arm=["arm 1", "arm 2"], **features)
    assert data.y.tolist() == ["ill", "well"]
    assert "6 rows as 2 records" in caplog.text
    with pytest.raises(mv.InputError, match="more than one value for '2'"):
        read(*REDCAP, REDCAP[-1])


def test_a_later_redcap_export_with_fewer_visits_has_the_models_names():
    rows = [
        f"{i} | {visit}_arm_1 | {60 + i * k}" for i in range(12) for k, visit in enumerate("ab", 1)
    ]
    header = "record_id | redcap_event_name | weight"
    model = mv.GTMCClassifier(epochs=1).fit(read(header, *rows), [0, 1] * 6)
    assert read(header, rows[1], model=model).views[0].features == ("weight.b",)


COUNTS = sparse.csc_array([[1, 0], [0, 2], [3, 4]])


def test_cell_ranger_2_has_a_view_for_each_genome():
    with h5py.File("m.h5", "w") as file:
        for genome, barcodes in {"hg19": ["a", "b"], "mm10": ["c", "a"]}.items():
            for name in ("data", "indices", "indptr", "shape"):
                file[f"{genome}/{name}"] = getattr(COUNTS, name)
            names = {"barcodes": barcodes, "genes": [*"123"], "gene_names": [*"XYZ"]}
            for name, words in names.items():
                file[f"{genome}/{name}"] = np.array(words, "S")
    data = mv.read_views("m.h5")
    assert (data.view_names, data.samples.tolist()) == (["hg19", "mm10"], [*"abc"])
    assert_array_equal(data.X["mm10:Z"], [4, nan, 3])
    assert data.views[0].annotations["id"].to_dict() == {"X": "1", "Y": "2", "Z": "3"}


PEAKS = [f"chr1\t{start}\t{start + 5}" for start in (10, 20, 30)]
PEAK_NAMES = ("chr1:10-15", "chr1:20-25", "chr1:30-35")
MULTIOME = [f"E1\tX\tGene Expression\t{PEAKS[0]}"]
MULTIOME += [
    f"{x}\t{x}\tPeaks\t{place}" for x, place in zip(PEAK_NAMES[1:], PEAKS[1:], strict=True)
]


@pytest.mark.parametrize(
    ("name", "rows", "views"),
    [
        ("peaks.bed", PEAKS, {"run": PEAK_NAMES}),
        ("features.tsv", PEAKS, {"run": PEAK_NAMES}),
        ("features.tsv", MULTIOME, {"rna": ("X",), "atac": PEAK_NAMES[1:]}),
    ],
)
def test_peaks_are_named_by_their_places(name, rows, views):
    Path("run").mkdir()
    mmwrite("run/matrix.mtx", COUNTS)
    Path("run/barcodes.tsv").write_text("a\nb\n")
    Path("run", name).write_text("\n".join(rows))
    assert {view.name: view.features for view in mv.read_views("run").views} == views


@pytest.mark.parametrize("pattern", ["run*", "run*/outs"])
@pytest.mark.parametrize("matrix", ["filtered_feature_bc_matrix", "filtered_gene_bc_matrices/hg19"])
def test_a_run_of_cell_ranger_is_read_as_its_filtered_matrix(pattern, matrix):
    for run in ("run.1", "run.2"):
        for name, count in ((matrix, 1), ("raw_feature_bc_matrix", 9)):
            folder = Path(run, "outs", name)
            folder.mkdir(parents=True)
            mmwrite(folder / "matrix.mtx", sparse.coo_array([[count, 2], [3, 4]]))
            (folder / "barcodes.tsv").write_text("a\nb\n")
            (folder / "genes.tsv").write_text("TP53\nMYC\n")
    data = mv.read_views(f"rna={pattern}", batches="file")
    assert data.X.to_numpy().tolist() == [[1, 3], [2, 4]] * 2
    assert list(data.batches) == ["run.1", "run.1", "run.2", "run.2"]
