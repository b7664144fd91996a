"""A GEO series matrix: lines that begin with `!` describe the samples, and surround the table."""

import csv
from collections import defaultdict

import pandas as pd

from manyview.data.raw import distinct
from manyview.io.contents import Contents
from manyview.io.source import Source

SIGN = "it begins with lines such as !Series_title"
DESCRIPTIONS = {"!Sample_title": "title", "!Sample_source_name_ch1": "source"}


def recognise(source: Source) -> bool:
    return any(line.startswith(("!Series_", "!series_matrix_")) for line in source.lines[:3])


def read(source: Source) -> Contents:
    above, _, rest = source.content.partition(b"!series_matrix_table_begin")
    header, *rows = rest[: rest.index(b"!series_matrix_table_end")].strip().splitlines(True)
    samples = next(csv.reader([header.decode().strip()], delimiter="\t"))[1:]
    about = _characteristics(above.decode().splitlines(), samples)
    if not rows:  # as for sequencing, whose counts are in supplementary files
        return Contents(annotations=about)
    table = source.table(b"".join([header, *rows])).with_features_in_rows()
    return Contents([table], annotations=about)


def _characteristics(lines: list[str], samples: list[str]) -> pd.DataFrame:
    """Return a column for each tag, from cells of the form `tag: value`.

    A sample that lacks a tag has its later ones on earlier lines. One that has a tag twice has the
    second value in the column `tag.1`.
    """
    tagged: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for key, *cells in csv.reader((x for x in lines if x.startswith("!Sample_")), delimiter="\t"):
        for sample, cell in zip(samples, cells, strict=False):
            if key in DESCRIPTIONS:
                tagged[sample].append((DESCRIPTIONS[key], cell))
            elif cell and key.startswith("!Sample_characteristics_"):
                tag, value = cell.split(":", 1) if ":" in cell else ("characteristics", cell)
                channel = "" if key.endswith("ch1") else f" ({key[-3:]})"
                tagged[sample].append((tag.strip() + channel, value.strip()))
    columns: dict[str, dict[str, str]] = defaultdict(dict)
    for sample, pairs in tagged.items():
        tags, values = zip(*pairs, strict=True)
        for tag, value in zip(distinct(tags), values, strict=True):
            columns[tag][sample] = value
    return pd.DataFrame(columns, index=samples, dtype=object)
