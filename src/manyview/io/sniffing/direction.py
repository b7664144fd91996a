"""What a table itself shows of which way it lies."""

import re
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from manyview.data.spelling import unversioned
from manyview.io.contents import Table
from manyview.io.headers import FEATURE_HEADER, SAMPLE_HEADER, is_annotation
from manyview.io.sniffing.clues import Clue

FEATURE_NAME = re.compile(
    r"ENS[A-Z]*\d{11}.*|[NX][MRP]_\d+.*|cg\d{8}|rs\d{3,}.*|ILMN_\d+|\d+_(?:[a-z]_)?at"
    r"|[a-z]{3}-(?:mi[Rr]|let)-.+|chr\w+[:-]\d+[-:].+|HMDB\d+"
)
SAMPLE_NAME = re.compile(r"TCGA[-.].+|GTEX[-.].+|GSM\d+|[SED]R[RSX]\d+|[ACGT]{14,}(?:[-.]\d+)?")
# Symbols follow no pattern, but nearly every table of many genes has some of these.
WELL_KNOWN_GENES = {"A2M", "ACTB", "B2M", "BRCA1", "CD74", "EGFR", "GAPDH", "KRAS", "MYC", "PTEN"}
WELL_KNOWN_GENES |= {"TP53", "VIM"}
WELL_KNOWN_GENES |= {symbol.title() for symbol in WELL_KNOWN_GENES}  # as for mice
MAX_GENES = 100_000
BY_EXPECTED_NAMES = 16  # outweighs a join
LOOKED_AT = 200  # names, rows or columns
MOST_NAMING_COLUMNS = 4  # are searched for the names that a model knows
FEWEST_FOR_SCALES = 5  # rows and columns


def direction_clues(
    table: Table, corner: str, row_names: pd.Index | None, expected: Collection[str]
) -> dict[str, list[Clue]]:
    """Return the clues for the samples being in `rows`, and in `columns`.

    Args:
        corner: the header of the column that would name the rows.
        expected: names that the user or a model gives for features or outcomes.
    """
    clues: dict[str, list[Clue]] = {
        "rows": [Clue(1, "that is the usual way, and nothing shows another", is_hint=True)],
        "columns": [],
    }
    for side, clue in _clues(table, corner, row_names, expected):
        clues[side].append(clue)
    return clues


def _clues(
    table: Table, corner: str, row_names: pd.Index | None, expected: Collection[str]
) -> Iterator[tuple[str, Clue]]:
    in_header = _expected_among(table.headers, expected)
    in_rows = [] if row_names is None else _expected_in_rows(table, row_names, expected)
    if len(in_header) > len(in_rows):
        yield "rows", Clue(BY_EXPECTED_NAMES, f"{in_header[0]!r} is a column")
    elif len(in_rows) > len(in_header):
        yield "columns", Clue(BY_EXPECTED_NAMES, f"{in_rows[0]!r} is a row")

    if SAMPLE_HEADER.fullmatch(corner):
        yield "rows", Clue(7, f"the rows' names stand under {corner!r}")
    elif FEATURE_HEADER.fullmatch(corner) and _is_mostly_numbers(table):
        yield "columns", Clue(8, f"the rows' names stand under {corner!r}")

    if row_names is not None and len(row_names):
        yield from _looks(row_names, if_samples="rows", if_features="columns")
        yield from _looks(table.headers, if_samples="columns", if_features="rows")
    if _has_a_scale_for_each_column(table):
        yield "rows", Clue(5, "each column has a scale of its own", is_hint=True)


def _expected_among(names: pd.Index, expected: Collection[str]) -> list[str]:
    if not expected or isinstance(names, pd.RangeIndex):
        return []
    keys = set(map(unversioned, expected))
    return list(dict.fromkeys(str(name) for name in names if unversioned(str(name)) in keys))


def _expected_in_rows(table: Table, row_names: pd.Index, expected: Collection[str]) -> list[str]:
    """Return the expected names among the rows' own, or in a column such as `gene_name`."""
    first = table.frame.columns[:MOST_NAMING_COLUMNS]
    others = [j for j, header in enumerate(first) if is_annotation(header)] if expected else []
    namings = [row_names, *map(table.column_words, others)]
    return max((_expected_among(names, expected) for names in namings), key=len)


def _is_mostly_numbers(table: Table) -> bool:
    dtypes = table.frame.dtypes[:LOOKED_AT]
    kinds = [dtype.kind for name, dtype in dtypes.items() if not is_annotation(name)]
    return len(kinds) > 1 and sum(kind in "iuf" for kind in kinds) > len(kinds) / 2


def _looks(names: pd.Index, if_samples: str, if_features: str) -> Iterator[tuple[str, Clue]]:
    """Yield the side of the samples, if the names are a registry's of samples or of features."""
    first = [str(name) for name in names[:LOOKED_AT]]
    for pattern, side, noun in (
        (SAMPLE_NAME, if_samples, "sample"),
        (FEATURE_NAME, if_features, "feature"),
    ):
        matches = list(filter(pattern.fullmatch, first))
        if len(matches) > max(1, len(first) / 2):
            yield side, Clue(7, f"{matches[0]!r} is the name of a {noun}", is_hint=True)
    genes = WELL_KNOWN_GENES.intersection(names) if LOOKED_AT < len(names) < MAX_GENES else ()
    if len(genes) > 2:
        yield if_features, Clue(7, f"{min(genes)!r} is the name of a gene", is_hint=True)


def _has_a_scale_for_each_column(table: Table) -> bool:
    """Return whether the columns differ in size far more than the rows do, as features would.

    The reverse shows nothing, since samples too may differ in size, as by their depth.
    """
    corner = table.frame.iloc[:LOOKED_AT, :LOOKED_AT].select_dtypes("number")
    if min(corner.shape) < FEWEST_FOR_SCALES:
        return False
    values = np.nan_to_num(corner.to_numpy(float, na_value=np.nan), posinf=0, neginf=0)
    sizes = np.log1p(np.abs(values))
    by_column = np.median(sizes, axis=0).std()
    within_columns = np.median(sizes.std(axis=0))
    return bool(by_column > 2 * within_columns)
