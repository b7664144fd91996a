"""PLINK's files of phenotypes, covariates and principal components, with a row for each sample.

-9 is a gap. So is 0 in a phenotype whose other values are 1 for a control and 2 for a case.
"""

import re

import pandas as pd

from manyview.io.contents import Contents, Table
from manyview.io.settings import LABEL_TABLES
from manyview.io.source import Source

SIGN = "its header begins FID IID or #IID, or its name ends in .eigenvec"
HEADER = re.compile(r'\s*#?"?FID"?[\s,]+"?IID"?[\s,]|#IID\s')
PEDIGREE = ("FID", "PAT", "MAT")
GAP = -9


def recognise(source: Source) -> bool:
    return source.ending == ".eigenvec" or bool(source.lines and HEADER.match(source.lines[0]))


def read(source: Source) -> Contents:
    table = read_samples(source)
    frame = table.frame
    for name in frame.columns.drop(["FID", "IID"], errors="ignore"):
        is_phenotype = name in source.settings.outcomes or source.name in LABEL_TABLES
        frame[name] = with_gaps(frame[name], is_phenotype)
    return Contents([table.with_samples_in_rows(list(frame.columns).index("IID"))])


def read_samples(source: Source) -> Table:
    """Read the table with a distinct `IID` in each row, and without the names of relatives."""
    content = with_tabs(source)
    if source.ending == ".eigenvec" and not HEADER.match(source.lines[0]):  # PLINK 1.9 writes none
        components = [f"PC{j}" for j in range(1, len(source.lines[0].split()) - 1)]
        content = "\t".join(["FID", "IID", *components]).encode() + b"\n" + content
    table = source.table(content, as_typed=["FID", "IID"])
    frame = table.frame
    if not frame["IID"].is_unique and "FID" in frame:  # each family numbers its own members
        frame["IID"] = frame["FID"] + "_" + frame["IID"]
    unwanted = [name for name in PEDIGREE if name not in source.settings.outcomes]
    table.frame = frame.drop(columns=unwanted, errors="ignore")
    return table


def with_tabs(source: Source) -> bytes:
    """Return the text with tabs in place of any spaces that part its cells."""
    if re.search("[,\t]", source.lines[0]):
        return source.content
    return b"\n".join(b"\t".join(line.split()) for line in source.content.splitlines())


def with_gaps(column: pd.Series, is_phenotype: bool) -> pd.Series:
    """Return a column with gaps in place of PLINK's codes for them."""
    numbers = pd.to_numeric(column, errors="coerce")
    is_gap = numbers == GAP
    if is_phenotype and set(numbers[~is_gap].dropna()) == {0, 1, 2}:
        is_gap |= numbers == 0
    return column.mask(is_gap)
