"""Counts from htseq-count, whose last rows are totals of the reads that it gave to no gene."""

import re

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.source import Source

TOTALS = re.compile(r"__\w+|N_(?:unmapped|multimapping|noFeature|ambiguous)")  # and STAR's, on top
MARK = re.compile(rb'(?m)^"?(?:__no_feature|N_noFeature)"?[\t,; ]')
REACH = 2**20  # bytes from either end, which hold those rows for thousands of samples


def recognise(source: Source) -> bool:
    return any(map(MARK.search, (source.content[:REACH], source.content[-REACH:])))


def read(source: Source) -> Contents:
    table = source.table().with_features_in_rows()
    is_total = table.frame.iloc[:, 0].str.fullmatch(TOTALS, na=False)
    table.frame = table.frame[~is_total].reset_index(drop=True)
    if table.frame.columns.equals(pd.RangeIndex(2)):
        table.frame.columns = ["", source.name]  # one sample, which only the file names
    table.notes.append(f"{is_total.sum()} rows of totals left out")
    return Contents([table])
