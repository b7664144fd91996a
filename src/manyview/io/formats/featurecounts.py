"""Subread's featureCounts: six columns about each gene, then its count in each alignment file."""

import re
from pathlib import PureWindowsPath

from manyview.io.contents import Contents
from manyview.io.source import Source

ANNOTATIONS = ["Geneid", "Chr", "Start", "End", "Strand", "Length"]
# What STAR, samtools and Picard add to a sample's name.
ENDING = re.compile(
    r"(?i)(?:[._]?Aligned|[._](?:sortedByCoord|out|markdup|dedup|sorted|sort))*\.(?:bam|sam|cram)$"
)


def recognise(source: Source) -> bool:
    return source.header[: len(ANNOTATIONS)] == ANNOTATIONS


def read(source: Source) -> Contents:
    table = source.table().with_features_in_rows()
    counts = table.frame.drop(columns=ANNOTATIONS[1:])
    paths = [PureWindowsPath(name) for name in counts if ENDING.search(name)]  # takes / and \
    for names in ([ENDING.sub("", p.name) for p in paths], [p.parent.name for p in paths]):
        if all(names) and len(set(names)) == len(paths) > 0:
            files = (name for name in counts if ENDING.search(name))
            counts = counts.rename(columns=dict(zip(files, names, strict=True)))
            table.notes.append(f"samples named after their files, such as {names[0]!r}")
            break
    table.frame = counts
    return Contents([table])
