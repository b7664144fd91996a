"""The Mutation Annotation Format: a row for each mutation becomes 1 or 0 for each gene.

As in maftools, a mutation that leaves the protein as it is does not count, unless `layer` is `all`.
"""

import csv
import io
import re

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.views import View
from manyview.io.contents import Contents
from manyview.io.source import Source
from manyview.messages import InputError, Option, Part, counted, notify

GENE = "Hugo_Symbol"
SAMPLE = "Tumor_Sample_Barcode"
KIND = "Variant_Classification"
SILENT = ["Silent", "Intron", "IGR", "RNA", "3'UTR", "5'UTR", "3'Flank", "5'Flank"]
SEQUENCED = re.compile(rb"(?m)^#sequenced_samples:(.*)")  # cBioPortal's, with the unmutated too


def recognise(source: Source) -> bool:
    header = next((line for line in source.lines if not line.startswith("#")), "")
    return {GENE, SAMPLE} <= set(re.split(r'[\s,"]', header))


def read(source: Source) -> Contents:
    layer = source.option("layer")
    if layer not in (None, "all"):
        raise InputError(
            f"For the mutations in {source.where}, ", Option("layer"), f" is 'all', not {layer!r}."
        )
    rows = _rows(source)
    listed = SEQUENCED.search(source.content)
    samples = pd.Index([*(listed[1].decode().split() if listed else ()), *rows[SAMPLE]]).unique()
    rows = rows[~rows[GENE].isin(["", "Unknown"])]
    genes = pd.Index(sorted(set(rows[GENE])))
    hits = rows if layer or KIND not in rows else rows[~rows[KIND].isin(SILENT)]
    cells = (samples.get_indexer(hits[SAMPLE]), genes.get_indexer(hits[GENE]))
    values = sparse.csr_array((np.ones(len(hits)), cells), (len(samples), len(genes))).sign()
    summary: list[Part] = [
        f"{source.where}: {counted(len(samples), 'sample')}, {counted(len(genes), 'gene')}; format "
        f"maf; {counted(len(hits), 'mutation')}"
    ]
    if len(hits) < len(rows):
        left_out = f"; {len(rows) - len(hits):,} silent or non-coding left out ("
        summary += [left_out, Option("layer", "all"), " keeps them)"]
    notify(*summary, ".")
    present = np.ones(len(samples), bool)
    view = View(source.name, values, present, tuple(genes), unlisted_is_zero=True)
    return Contents(views=[view], samples=samples)


def _rows(source: Source) -> pd.DataFrame:
    """Read the three columns that matter, from rows that may end early or have stray quotes."""
    skipped = next(i for i, line in enumerate(source.lines) if not line.startswith("#"))
    header = source.lines[skipped]
    rows = pd.read_csv(
        io.BytesIO(source.content),
        sep="\t" if "\t" in header else ",",
        quoting=csv.QUOTE_NONE if "\t" in header and '"' not in header else csv.QUOTE_MINIMAL,
        skiprows=skipped,
        usecols=lambda name: name in (GENE, SAMPLE, KIND),
        index_col=False,
        dtype=object,
        na_filter=False,
    )
    if rows.empty or (rows[SAMPLE] == "").any():
        raise InputError(f"{source.where} has no rows, or one without a {SAMPLE}. Copy it again.")
    return rows
