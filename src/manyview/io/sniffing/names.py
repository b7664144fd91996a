"""Which of a table's columns could name its rows, and what speaks for each."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from manyview.data.amounts import have_one_unit, mostly_amounts
from manyview.data.cells import Cells
from manyview.data.classes import GAP_WORDS
from manyview.data.inference import infer_kind
from manyview.data.kinds import MOSTLY, PICTURE
from manyview.io.cells import is_number
from manyview.io.contents import Table, is_named
from manyview.io.headers import FEATURE_HEADER, ID_HEADER, LEFTOVER_HEADER, names_rows
from manyview.io.identifiers import FEWEST_KEYS, could_be_keys, may_hold_names
from manyview.io.settings import Settings
from manyview.io.sniffing.clues import Clue

NAME = re.compile(r"\S*[^\W\d_]\S*")  # one word with a letter: no date, and no sentence
MOST_SHARED_HEADERS = 5  # tables that share more hold the same features, or have samples in columns
MOST_WORD_COLUMNS = 10  # without a telling header, are tried as names
FEWEST_NUMBERED_ROWS = 5  # fewer may well have distinct measurements that another file repeats
FIRST_ROWS = 200
ROWS_FOR_A_KIND = 5000
PICTURES_LOOKED_FOR = 50

# A column with a negative weight names the rows only if another file has those names.
BY_AGREEMENT = Clue(-1, "it has a value of its own for each row")


def name_columns(table: Table, others: Sequence[Table], settings: Settings) -> dict[int, Clue]:
    """Return the columns that could name the rows, by position, each with its strongest clue."""
    if table.frame.shape[1] < 2:
        return {}
    candidates: dict[int, Clue] = {}
    clues = (*_first_column(table, others, settings), *_any_column(table, others, settings))
    for j, clue in clues:
        if j not in candidates or clue.weight > candidates[j].weight:
            candidates[j] = clue
    return dict(sorted(candidates.items()))


def is_leftover(table: Table, j: int) -> bool:
    """Return whether a column has no real header, and holds distinct whole numbers."""
    header = str(table.frame.columns[j])
    if not (LEFTOVER_HEADER.fullmatch(header) or (header, j) == ("X", 0)):
        return False
    words = _filled(table, j)
    if not (len(words) and all(map(str.isdecimal, words)) and words.is_unique):
        return False
    return header != "X" or max(map(int, words)) == len(words)  # R's name, and a coordinate's


def has_row_numbers(table: Table) -> bool:
    """Return whether the first column holds leftover row numbers, even if sorted or filtered.

    A registry's numbers, such as 1001 and 1002, are none.
    """
    if not is_leftover(table, 0):
        return False
    numbers = [int(word) for word in _filled(table, 0)]
    return min(numbers) <= max(len(numbers), (max(numbers) - min(numbers)) / 2)


def _first_column(
    table: Table, others: Sequence[Table], settings: Settings
) -> Iterator[tuple[int, Clue]]:
    """Yield the clues of the first column, which is where names usually stand."""
    header = str(table.frame.columns[0])
    if header in settings.learnt or any(x.rpartition(":")[2] == header for x in settings.kinds):
        return
    words = _filled(table, 0)
    shares_header = is_named(table.frame.columns) and any(
        len(other.frame.columns) and other.frame.columns[0] == header for other in others
    )
    if has_row_numbers(table):
        yield 0, Clue(1, "it holds row numbers, and nothing else names the rows")
    elif is_leftover(table, 0):
        yield 0, Clue(3, "it has no header, and holds distinct whole numbers")
    elif names_rows(header) and header.casefold() != "name":
        reason = f"its header is {header!r}" if header else "it has no header"
        yield 0, Clue(5 if words.is_unique else 2, reason)
    elif not shares_header and _is_a_feature(table, 0):
        yield 0, BY_AGREEMENT
    elif names_rows(header):
        yield 0, Clue(5 if words.is_unique else 2, f"its header is {header!r}")
    elif _are_distinct_words(header, words):
        yield 0, Clue(3, "it comes first, and holds distinct words")
    elif shares_header and _are_many_distinct_numbers(words):
        yield 0, Clue(1, "it holds distinct whole numbers, and another file begins with it too")


def _any_column(
    table: Table, others: Sequence[Table], settings: Settings
) -> Iterator[tuple[int, Clue]]:
    """Yield the clues that a column's header and values give, wherever it stands."""
    columns = table.frame.columns
    if not is_named(columns):
        return
    follows_row_numbers = has_row_numbers(table)
    for j in (j for j, header in enumerate(columns) if may_hold_names(header)):
        if ID_HEADER.fullmatch(str(columns[j])) and _filled(table, j).is_unique:
            is_the_only_value = follows_row_numbers and len(columns) == 2
            if not (is_the_only_value or columns[j] in settings.outcomes):
                yield j, Clue(4, f"its header is {columns[j]!r}, and its values are distinct")
        elif _names_every_row(table, j, settings):
            reason = f"{columns[j]!r} often heads identifiers, and its values are distinct"
            yield j, Clue(2.5, reason)

    texts = [j for j, dtype in enumerate(table.frame.dtypes) if dtype.kind == "O"]
    if others or follows_row_numbers:
        word_columns = [j for j in texts if _begins_with_names(table, j)][:MOST_WORD_COLUMNS]
        yield from ((j, BY_AGREEMENT) for j in word_columns if _names_every_row(table, j, settings))
    if follows_row_numbers and len(columns) > 2:
        yield from _beside_row_numbers(table, texts[:MOST_WORD_COLUMNS], settings)
    if len(table.frame) >= FEWEST_NUMBERED_ROWS:
        yield from _shared_columns(table, others, settings)


def _shared_columns(
    table: Table, others: Sequence[Table], settings: Settings
) -> Iterator[tuple[int, Clue]]:
    """Yield the columns of distinct keys whose headers another table has too."""
    columns = table.frame.columns
    for other in others:
        shared = columns.intersection(other.frame.columns)
        if len(shared) > MOST_SHARED_HEADERS:
            continue
        for j in map(list(columns).index, shared):
            if _names_every_row(table, j, settings):
                yield j, BY_AGREEMENT


def _beside_row_numbers(
    table: Table, texts: Sequence[int], settings: Settings
) -> Iterator[tuple[int, Clue]]:
    """Yield the columns of words whose headers would make them the names, if they came first."""
    for j in texts:
        header = str(table.frame.columns[j])
        if FEATURE_HEADER.fullmatch(header):
            are_names = _are_distinct_words(header, _filled(table, j))
        else:
            is_headed = bool(header) and names_rows(header) and not is_leftover(table, j)
            are_names = is_headed and _names_every_row(table, j, settings)
        if are_names and not _is_a_feature(table, j):
            yield j, Clue(4, f"its header is {header!r}, and row numbers stand before it")


def _filled(table: Table, j: int) -> pd.Index:
    words = table.column_words(j)
    return words[words != ""]


def _begins_with_names(table: Table, j: int) -> bool:
    first = [str(cell) for cell in table.frame.iloc[:5, j]]
    are_words = all(NAME.fullmatch(cell) and not PICTURE.fullmatch(cell) for cell in first)
    return are_words and len(set(first)) == len(first)


def _are_distinct_words(header: str, words: pd.Index) -> bool:
    """Return whether a column is mostly distinct words. Genes may repeat more than samples do."""
    first = words[:FIRST_ROWS]
    if sum(not is_number(word) and word not in GAP_WORDS for word in first) <= len(first) / 2:
        return False
    return bool(
        words.nunique() >= (0.5 if FEATURE_HEADER.fullmatch(header) else MOSTLY) * len(words)
    )


def _are_many_distinct_numbers(words: pd.Index) -> bool:
    return len(words) >= FEWEST_KEYS and words.is_unique and bool(words.str.isdigit().all())


def _names_every_row(table: Table, j: int, settings: Settings) -> bool:
    """Return whether a column has a whole number or a word of its own for each row."""
    frame = table.frame
    if frame.columns[j] in settings.outcomes or not could_be_keys(frame.iloc[:FIRST_ROWS, j]):
        return False
    words = table.column_words(j)
    is_gap = words.isin(GAP_WORDS)
    if not words[~is_gap].is_unique or frame[is_gap].drop(columns=frame.columns[j]).count().any():
        return False
    return could_be_keys(frame.iloc[:, j][~is_gap])


def _is_a_feature(table: Table, j: int) -> bool:
    """Return whether a column holds text, amounts, or the paths of existing pictures."""
    words = _filled(table, j)[:ROWS_FOR_A_KIND]
    if words.empty:
        return False
    if have_one_unit(mostly_amounts(words[:FIRST_ROWS].tolist())):
        return True
    kind = infer_kind(Cells.of(pd.Series(words, name=table.frame.columns[j]))).value
    if kind == "picture":
        return any((table.folder / path).is_file() for path in words[:PICTURES_LOOKED_FOR])
    return kind == "text"
