"""The Broad Institute's GCT 1.2 and 1.3: a version, the sizes, and a matrix of features by samples.

Version 1.2 has one column of descriptions. Version 1.3 says how many it has, and how many rows
about the samples follow the header.
"""

import re

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.source import Source
from manyview.messages import InputError

SIGN = "its first line is #1.2 or #1.3"
VERSION = re.compile(r'"?#1\.[23]"?[\s,;]*')
NULLS = ["na", "-666"]  # the second is the Connectivity Map's


def recognise(source: Source) -> bool:
    return bool(source.lines and VERSION.fullmatch(source.lines[0]))


def read(source: Source) -> Contents:
    _, sizes, header, *rows = source.content.splitlines(keepends=True)
    n_features, n_samples, *extras = map(int, re.findall(rb"\d+", sizes))
    n_described, n_about = extras or (1, 0)  # version 1.2 does not say
    table = source.table(b"".join([header, *rows[n_about:]])).with_features_in_rows()
    values = table.frame.iloc[:, 1 + n_described :]
    if values.shape != (n_features, n_samples):
        raise InputError(
            f"{source.where} says that it has {n_features:,} features of {n_samples:,} samples, "
            f"but has {len(values):,} of {values.shape[1]:,}. Copy it again, or mend line 2."
        )
    table.frame = pd.concat([table.frame.iloc[:, 0], values.mask(values == "na")], axis=1)
    if not n_about:
        return Contents([table])
    about = source.table(b"".join([header, *rows[:n_about]]), as_typed=values.columns).frame
    about = about.set_axis(about.iloc[:, 0]).iloc[:, 1 + n_described :].T
    return Contents([table], annotations=about.mask(about.isin(NULLS)))
