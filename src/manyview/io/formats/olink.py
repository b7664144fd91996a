"""Olink's long export: a row for each assay of each sample, and of each control on its plate.

The controls are left out. A value that failed quality control is a gap; one with a warning, or
below the limit of detection, is kept. Columns with one value for each sample are metadata.
"""

import re

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.formats.layers import choose_layer
from manyview.io.formats.pivot import features_by_samples, sample_annotations
from manyview.io.source import Source
from manyview.messages import InputError, counted, listing

SIGN = "it has Olink's columns SampleID, OlinkID, Assay and NPX"
SAMPLE = "SampleID"
NAMES = ("Assay", "OlinkID", "UniProt")
QUANTITIES = ("NPX", "Quantified_value", "QuantifiedValue", "PCNormalizedNPX", "ExtNPX", "Count")
CONTROL_TYPES = ["SAMPLE_CONTROL", "PLATE_CONTROL", "NEGATIVE_CONTROL", "CONTROL", "CALIBRATOR"]
# Older exports have no types. A plain `Control 1` may well be one of the study's own.
CONTROL_SAMPLE = re.compile(
    r"(?i)(?:control_sample|sample_control|(?:neg(?:ative)?|plate)[ _](?:control|ctrl)|ipc)"
    r"(?![a-z])"
)
CONTROL_ASSAY = re.compile(
    r"(?i)(?:incubation|amplification|extension|detection|inc|amp|ext|det)[ _](?:control|ctrl)"
)


def recognise(source: Source) -> bool:
    return {SAMPLE, "OlinkID", "Assay"} <= set(source.header) and bool(_quantities(source))


def read(source: Source) -> Contents:
    quantity = choose_layer(source, _quantities(source))
    table = source.table(as_typed=[SAMPLE, *NAMES])
    rows = table.frame
    is_control = _matches(rows, [SAMPLE], CONTROL_SAMPLE) | _has_control_type(rows)
    is_control_assay = _matches(rows, ["Assay", "AssayType"], CONTROL_ASSAY)
    controls = rows[SAMPLE][is_control].unique()
    rows = rows[~is_control & ~is_control_assay]
    if rows.empty:
        raise InputError(f"{source.where} holds controls alone. Export the study's samples too.")

    has_failed = _matches(rows, ["SampleQC", "QC_Warning"], re.compile("(?i)fail"))
    is_warned = _matches(rows, ["SampleQC", "QC_Warning"], re.compile("(?i)(?:manual_)?warn"))
    names = rows.filter(NAMES).astype(object).assign(Assay=assay_names(rows))
    values = rows[quantity].mask(has_failed | (rows[quantity] == "No Data"))
    table.frame = features_by_samples(source, rows[SAMPLE], rows["OlinkID"], values, names)
    table.notes.append(f"values from column {quantity!r}")
    if len(controls):
        table.notes.append(f"the controls {listing(controls, 3)} left out")
    if is_control_assay.any():
        table.notes.append("control assays left out")
    if has_failed.any():
        table.notes.append(f"{counted(has_failed.sum(), 'value')} that failed QC taken as gaps")
    if is_warned.any():
        table.notes.append(f"{listing(rows[SAMPLE][is_warned].unique(), 3)} kept, though QC warns")
    others = rows.drop(columns=[SAMPLE, *NAMES, *QUANTITIES, ""], errors="ignore")
    return Contents(
        [table.with_features_in_rows(about=list(names)[1:])],
        annotations=sample_annotations(others, rows[SAMPLE]),
    )


def _quantities(source: Source) -> list[str]:
    return [name for name in QUANTITIES if name in source.header]


def _matches(rows: pd.DataFrame, columns: list[str], pattern: re.Pattern[str]) -> pd.Series:
    """Mark the rows in which any of these columns, if it is there, begins with the pattern."""
    cells = rows.filter(columns)
    words = {word for _, column in cells.items() for word in column.unique()}
    return cells.isin([word for word in words if pattern.match(str(word))]).any(axis=1)


def _has_control_type(rows: pd.DataFrame) -> pd.Series:
    """Mark the controls by Olink's types. A user's own types, such as CASE and CONTROL, are not."""
    types = rows.filter(["SampleType", "Sample_Type", "Sample Type"])
    return types.loc[:, (types == "SAMPLE").any()].isin(CONTROL_TYPES).any(axis=1)


def assay_names(rows: pd.DataFrame) -> pd.Series:
    """Return each row's protein; with the assay's number, if several panels measure that one."""
    assays = rows["Assay"].astype(str)
    numbers = rows["OlinkID"].astype(str)
    is_repeated = numbers.groupby(assays).transform("nunique") > 1
    return assays.mask(is_repeated, assays + "_" + numbers)
