"""Features that give the answer away, and honest markers that must stay."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manyview as mv
from manyview.encoding.odd_cells import odd_cells

N = 120
RNG = np.random.default_rng(0)
RECORD = pd.DataFrame(
    {"age": RNG.integers(30, 90, N), "weight": RNG.normal(75, 9, N)}, [f"s{i}" for i in range(N)]
)
SCORE = RNG.normal(20, 5, N)
STAGE = np.array(["early", "middle", "late"])[np.digitize(SCORE, [17, 23])]
DAYS = RNG.exponential(500, N).round() + 1
DIED = RNG.random(N) < 0.6


def features(columns, y=None, **options):
    """The features that are read from the record with these further columns."""
    if y is None:
        table, options["survival"] = RECORD.assign(days=DAYS, dead=DIED), ("days", "dead")
    else:
        table, options["label_column"] = RECORD.assign(y=y), "y"
    return mv.read_views(table.assign(**columns), **options).views[0].features


@pytest.mark.parametrize(
    ("columns", "y"),
    [
        ({"code": pd.Series(STAGE).map({"early": 7, "middle": 2, "late": 4}).to_numpy()}, STAGE),
        ({"word": np.char.upper(STAGE)}, STAGE),
        ({"is_late": STAGE == "late"}, STAGE),
        ({"dose": np.where(STAGE == "late", SCORE, np.nan)}, STAGE == "late"),
        ({"logarithm": np.log(SCORE)}, SCORE),
        ({"span": (DAYS / 30).round()}, None),
        ({"outcome": np.where(DIED, "D", "A")}, None),
        ({"rtime": np.where(np.arange(N) % 2, DAYS, DAYS / 2)}, None),
        ({"PFS_MONTHS": SCORE, "pfs.event": SCORE > 20, "OS": SCORE > 22, "OS.time": SCORE}, None),
        ({"Relapse Free Survival (Months)": SCORE, "days_to_recurrence": SCORE}, None),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_the_outcome_in_another_form_is_left_out_unless_it_is_kept(columns, y, caplog):
    with caplog.at_level("INFO", "manyview"):
        assert features(columns, y) == tuple(RECORD)
    assert all(f"keep=['view1:{name}']" in caplog.text for name in columns)
    assert features(columns, y, keep=list(columns)) == (*RECORD, *columns)


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (SCORE, STAGE),
        (-SCORE, SCORE > 25),
        (SCORE.round(1), SCORE > 20.02),
        (STAGE, STAGE == "late"),
        (STAGE, SCORE),
        (SCORE + RNG.normal(0, 0.03, N), SCORE),
    ],
    ids=["three classes", "two", "rounded", "a finer category", "bands", "nearly a copy"],
)
def test_a_column_that_the_label_may_be_cut_from_stops_and_names_both_options(column, y):
    with pytest.raises(mv.InputError, match=r"drop=\['view1:x'.*keep=\['view1:x'"):
        features({"x": column}, y)
    assert features({"x": column}, y, keep=["x"]) == (*RECORD, "x")
    assert features({"x": column}, y, drop=["x"]) == tuple(RECORD)
    assert features({"x": column}, y, check_leaks=False) == (*RECORD, "x")


def test_one_of_an_assays_features_may_separate_the_classes_but_a_score_beside_them_may_not():
    genes = {f"G{j}X": RNG.normal(20, 5, N) for j in range(30)}
    assert "XIST" in features({**genes, "XIST": SCORE}, SCORE > 20)
    with pytest.raises(mv.InputError, match="total_score"):
        features({**genes, "total_score": SCORE}, SCORE > 20)


@pytest.mark.parametrize(
    "name", ["TTR", "EFS", "os", "recurrence_score", "prior_relapse", "months_since_diagnosis"]
)
def test_what_is_known_in_advance_is_no_endpoint(name):
    assert name in features({name: SCORE})


def test_a_few_subjects_with_many_rows_each_may_separate_by_chance():
    subject = np.arange(N) % 6
    columns = {"who": subject, "height": 160 + 3.5 * subject}
    assert "height" in features(columns, subject > 2, groups="who")


def test_what_a_sample_of_the_rows_suggests_is_checked_on_all_of_them():
    marker = np.arange(20_000.0)
    table = pd.DataFrame({"marker": marker, "y": (marker >= 10_000) & (marker != 15_001)})
    assert mv.read_views(table, label_column="y").views[0].features == ("marker",)


@given(st.integers(0, 2**32), st.integers(8, 40))
def test_small_tables_of_noise_never_stop(seed, n_rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 12)), columns=list("abcdefghijkl"))
    data = mv.read_views(table.assign(y=np.arange(n_rows) % 2), label_column="y")
    assert data.views[0].width == 12


def test_one_gene_separates_the_genotypes_of_nutrimouse_and_stays(real_data):
    files = [real_data / "nutrimouse" / f"{name}.csv" for name in ("gene", "lipid", "genotype")]
    data = mv.read_views(*files[:2], labels=files[2])
    assert [view.width for view in data.views] == [120, 21]


def test_real_tables_lose_no_column_and_get_no_advice_to_lose_cells(real_data):
    for path in real_data.glob("tables/*/*.parquet"):
        table = pd.read_parquet(path).head(3000)
        outcome = {"label_column": "y"} if "y" in table else {"survival": ("time", "event")}
        data = mv.read_views(table, **outcome)
        unchecked = mv.read_views(table, **outcome, check_leaks=False)
        assert repr(data) == repr(unchecked), path.name
        assert not [advice for advice in odd_cells(data) if "such a code" in advice], path.name


@pytest.mark.usefixtures("few_resamples")
def test_an_estimator_takes_the_columns_that_it_is_given_and_evaluate_names_the_leak():
    model = mv.TrustedClassifier(learners="linear")
    options = {"folds": 2, "diagnose": False}
    leaky = mv.evaluate(model, {"record": RECORD.assign(score=SCORE)}, SCORE > 20, **options)
    assert leaky.scores.loc["model", "accuracy"] > 0.9
    assert "'record:score' alone gives the answer" in leaky.findings[1]
    clean = mv.evaluate(model, {"record": RECORD}, SCORE > 20, **options)
    assert not any("gives the answer" in finding for finding in clean.findings)
