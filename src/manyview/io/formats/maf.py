"""The Mutation Annotation Format: a row for each mutation becomes 1 or 0 for each gene.

As in maftools, just nine classes count, which change the protein; unless `layer` is `all`. A gene
that a file does not list is 0, and a sample that it does not list lacks the view.
"""

import csv
import io
import re

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.views import View
from manyview.io.contents import Contents
from manyview.io.formats.layers import choose_layer
from manyview.io.source import Source
from manyview.messages import InputError, Option, Part, counted, listing, notify

SIGN = "it has the columns Hugo_Symbol and Tumor_Sample_Barcode"
GENE = "Hugo_Symbol"
SAMPLE = "Tumor_Sample_Barcode"
KIND = "Variant_Classification"
NON_SYNONYMOUS = {
    *("missense_mutation", "nonsense_mutation", "nonstop_mutation", "translation_start_site"),
    *("frame_shift_del", "frame_shift_ins", "in_frame_del", "in_frame_ins", "splice_site"),
}
OTHER_CLASSES = re.compile(
    r"silent|intron|igr|(?:linc)?rna|[35]'(?:utr|flank)|(?:splice|targeted)_region"
    r"|de_novo_start_\w+|(?:start|stop)_codon_\w+"
)
SEQUENCED = re.compile(rb"(?m)^#sequenced_samples:(.*)")  # cBioPortal's, with the unmutated too


def recognise(source: Source) -> bool:
    header = next((line for line in source.lines if not line.startswith("#")), "")
    return {GENE, SAMPLE} <= set(re.split(r'[\s,"]', header))


def read(source: Source) -> Contents:
    counts_all = choose_layer(source, ["non-synonymous", "all"]) == "all"
    rows = _rows(source)
    listed = SEQUENCED.search(source.content)
    samples = pd.Index([*(listed[1].decode().split() if listed else ()), *rows[SAMPLE]]).unique()
    rows = rows[~rows[GENE].isin(["", "Unknown"])]
    genes = pd.Index(sorted(set(rows[GENE])))
    hits = rows if counts_all or KIND not in rows else _non_synonymous(rows, source.where)
    cells = (samples.get_indexer(hits[SAMPLE]), genes.get_indexer(hits[GENE]))
    values = sparse.csr_array((np.ones(len(hits)), cells), (len(samples), len(genes))).sign()
    summary: list[Part] = [
        f"{source.where}: {counted(len(samples), 'sample')}, {counted(len(genes), 'gene')}; format "
        f"maf; {counted(len(hits), 'mutation')}"
    ]
    if len(hits) < len(rows):
        classes = listing(rows[KIND].drop(hits.index).value_counts().index)
        left_out = f"; {len(rows) - len(hits):,} left out, of the classes {classes} ("
        summary += [left_out, Option("layer", "all"), " keeps them)"]
    notify(*summary, ".")
    present = np.ones(len(samples), bool)
    view = View(source.name, values, present, tuple(genes), unlisted_is_zero=True)
    return Contents(views=[view], samples=samples)


def _non_synonymous(rows: pd.DataFrame, where: str) -> pd.DataFrame:
    """Return the mutations that count. Classes in another vocabulary would all be left out."""
    classes = rows[KIND].str.strip().str.lower()
    is_counted = classes.isin(NON_SYNONYMOUS)
    is_foreign = ~is_counted & ~classes.str.fullmatch(OTHER_CLASSES)
    if is_foreign.mean() > 0.5:
        raise InputError(
            f"Most of the column {KIND} in {where} is not in the format's own words, such as "
            f"'Missense_Mutation': it has {listing(rows[KIND][is_foreign].unique())}. Keep just "
            "the mutations that should count, and pass ",
            Option("layer", "all"),
            ".",
        )
    return rows[is_counted]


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
