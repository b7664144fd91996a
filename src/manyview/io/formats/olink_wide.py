"""Olink's wide export: rows that describe the assays, a row for each sample, and then their limits.

The columns without an OlinkID hold each plate's name and quality checks.
"""

import csv
import io
import re
from itertools import zip_longest

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.formats.olink import CONTROL_ASSAY, CONTROL_SAMPLE, NAMES, assay_names
from manyview.io.source import Source
from manyview.messages import listing

SIGN = "it has Olink's rows Assay and OlinkID above the samples"
NUMBERS = re.compile(r'"?OlinkID"?([\t,;])"?OID\d')
ASSAYS = re.compile(r'"?Assay"?[\t,;]')
NO_SAMPLE = re.compile(
    r"(?i)|(?:.* )?(?:LOD|[LU]LOQ|LQL)|Missing Data freq\.?|Normali[sz]ation|Assay warning|Unit"
    r"|Lowest quantifiable level"
)
HEAD = 10  # lines, within which the assays are described


def recognise(source: Source) -> bool:
    lines = source.lines[:HEAD]
    return any(map(NUMBERS.match, lines)) and any(map(ASSAYS.match, lines))


def read(source: Source) -> Contents:
    separator = next(filter(None, map(NUMBERS.match, source.lines)))[1]
    lines = csv.reader(io.StringIO(source.content.decode()), delimiter=separator)
    cells = pd.DataFrame(dict(enumerate(zip_longest(*lines, fillvalue=""))))
    rows = cells.set_index(0).rename(str.strip)
    start = rows.index.tolist().index("OlinkID") + 1
    names = rows[:start].T.rename(columns={"Uniprot ID": "UniProt"})
    is_assay = names["OlinkID"].str.startswith("OID") & ~names["Assay"].str.match(CONTROL_ASSAY)
    names = names[is_assay].filter(NAMES).assign(Assay=assay_names)
    samples = rows[start:].loc[lambda x: ~x.index.str.fullmatch(NO_SAMPLE), is_assay]
    is_control = samples.index.str.match(CONTROL_SAMPLE)
    values = samples[~is_control].replace("No Data", "").T
    part = pd.concat([names, values], axis=1).to_csv(sep=separator, index=False)
    table = source.table(part.encode(), as_typed=list(names))
    table.notes.append("limits, plates and quality checks left out")
    if is_control.any():
        controls = samples.index[is_control].unique()
        table.notes.append(f"the controls {listing(controls, 3)} left out")
    return Contents([table.with_features_in_rows(about=list(names)[1:])])
