"""Where a table begins in a file of text, and whether its first row is a header."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from manyview.data.cells import stand_in
from manyview.data.classes import GAP_WORDS
from manyview.data.dates import is_date
from manyview.data.decision import Decision
from manyview.data.kinds import MOSTLY, PHRASE, PICTURE, count_words
from manyview.io.cells import is_number
from manyview.io.headers import FEATURE_HEADER, names_rows
from manyview.io.layout import SEPARATORS, Layout, Record, Row, split_rows
from manyview.io.plan import ReadPlan
from manyview.io.sniffing.clues import Clue, strongest, weigh
from manyview.messages import counted

ROWS_LOOKED_AT = 50
COLUMNS_LOOKED_AT = 200
MAX_RICH_COLUMNS = 20  # a wider table shows its header by its numbers
MOST_CHANCE_RISES = 10  # a row of no more numbers may rise by chance

UNITS_TITLE = re.compile(r"(?i)[-–—#(\[ ]*(?:units?|einheit(?:en)?|unités?|unidad(?:es)?)?[)\]: ]*")
DASHES = "-–—−"  # stand below a column that has no unit
UNIT = re.compile(
    r"\(.+\)|\[.+\]|%|‰|°[CF]?|[$€£]|[\w^*µμ×. ]*/[\w^*µμ./² ]+|[kmµμunp]?(?:g|m|mol|M|[lL]|s)"
    r"|(?i:cm|mmhg|k?pa|bpm|f?l|i?u|ppm|kcal|hz|years?|yrs?|months?|weeks?|days?|h|hours?|min)"
)


def sniff_layout(
    lines: list[str],
    separator: Decision[str],
    header: Decision[int | str] | None,
    expected: Collection[str],
) -> Layout | None:
    """Find the table in the lines, or None if it has no row of data.

    Args:
        header: as the user or the format gives it, or None to look for it.
        expected: names that the user or a model gives for columns.
    """
    mark = SEPARATORS.get(separator.value, separator.value)
    records = [
        Record(list(map(str.strip, record.cells)), record.first_line, record.last_line)
        for record in split_rows(lines, mark)
        if any(map(str.strip, record.cells))
    ]
    if not records:
        return None
    top = _first_table_row([record.cells for record in records], expected)
    header = header or _sniff_header(records[top:], expected)
    n_header_rows = 0
    if header.value != "none":
        first, _, last = str(header.value).partition("-")
        top = sum(record.last_line < int(first) for record in records)
        n_header_rows = max(1, sum(row.first_line <= int(last or 0) for row in records[top:]))
    body = [record.cells for record in records[top + n_header_rows :]]
    if not body:
        return None

    notes = [f"{counted(top, 'title line')} skipped"] if top else []
    if n_header_rows > 1:
        notes.append(f"{counted(n_header_rows - 1, 'row')} below the header skipped")
    plan = ReadPlan(separator=separator, header=header, notes=tuple(notes))
    if not n_header_rows:
        return Layout(mark, None, records[top].first_line - 1, body, plan)
    start = records[top + n_header_rows - 1].last_line
    return Layout(mark, _names(records[top].cells, body), start, body, plan)


def _sniff_header(records: list[Record], expected: Collection[str]) -> Decision[int | str]:
    """Decide whether a table's first row is its header, and whether the second gives units."""
    row, *below = (record.cells for record in records)
    clues = list(_header_clues(row, below, expected))
    if weigh(clues) <= 0:
        return Decision("none", "the first row is like those below it")
    reason = strongest(clues, "")
    if len(below) > 1 and _gives_units(below[0], below[1:]):
        lines = f"{records[0].first_line}-{records[1].last_line}"
        return Decision(lines, f"{reason}, and the next row gives units")
    return Decision(records[0].first_line, reason)


def _names(row: Row, body: list[Row]) -> Row:
    """Return the header's names, each above its own column."""
    names = [row[0].removeprefix("#").strip(), *row[1:]]
    return ["", *names] if _lacks_first_cell(names, body) else names


def _lacks_first_cell(names: Row, body: list[Row]) -> bool:
    """Return whether a header has no cell above the row names, as R's `write.table` leaves it.

    It then has one name fewer than there are columns. So it has where notes stand beside a table,
    but those are in few rows, and a spreadsheet gives the header an empty cell above them.
    """
    width = max(map(_span, body))
    if not names[0] or _span(names) != width - 1:
        return False
    full_rows = [row for row in body if _span(row) == width]
    is_mostly_full = len(full_rows) > len(body) / 2
    is_short = len(names) < width and sum(len(row) >= width for row in body) > len(body) / 2
    if names_rows(names[0]):  # such as `id`, which heads no measurements
        return is_short and is_mostly_full and not any(_is_fraction(row[1]) for row in full_rows)
    return is_short or is_mostly_full


def _is_fraction(cell: str) -> bool:
    return is_number(cell) and not cell.isdecimal()


def _span(row: Row) -> int:
    """Return how many cells a row has, up to its last filled one."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1]), 0)


def _first_table_row(rows: list[Row], expected: Collection[str]) -> int:
    """Pass over titles and comments: text that is narrower than the table, or begins with #."""
    width = max(map(_span, rows[len(rows) // 2 :]), default=0)

    def is_header(i: int) -> bool:
        is_wide = _span(rows[i]) >= width - 1
        return is_wide and weigh(_header_clues(rows[i], rows[i + 1 :], expected)) > 0

    for i, row in enumerate(rows[:-1]):
        if row[0].startswith("#"):
            is_title = _span(row) != width or rows[i + 1][0].startswith("#") or is_header(i + 1)
        elif _span(row) < width - 1:
            is_title = len(row) < width or not any(map(is_number, row)) or is_header(i + 1)
        elif 1 < len(row) == _span(row) == width - 1 and _holds_values(rows[i + 1]):
            is_title = False  # R's header, above a row that may be named as a feature or the label
        else:
            is_title = _span(row) in (1, width - 1) and not is_number(row[0]) and is_header(i + 1)
        if not is_title:
            return i
    return len(rows) - 1


def _holds_values(row: Row) -> bool:
    """Return whether the cells after a row's name are mostly numbers or repeats, as no header's."""
    cells = row[1 : _span(row)]
    words = {cell for cell in cells if not is_number(cell)}
    return 2 * len(words) <= len(cells) and not names_rows(row[0])


def _header_clues(row: Row, below: list[Row], expected: Collection[str]) -> Iterator[Clue]:
    """Yield the ways in which a row is unlike those below it, as names are unlike values."""
    if not below:
        if not any(map(is_number, row)):
            yield Clue(1, "it holds no number")
        return
    columns = _columns(row, below)
    is_value = [row[j] in column for j, column in columns.items()]

    def is_expected(cell: str) -> bool:
        return cell in expected and not is_number(cell)

    # Where such names run down a column, they are those of the rows.
    if named := [
        row[j]
        for j, column in columns.items()
        if is_expected(row[j]) and not any(map(is_expected, column))
    ]:
        yield Clue(4, f"it has the column {min(named)!r}")
    if row[0] and not is_value[0] and (names_rows(row[0]) or FEATURE_HEADER.fullmatch(row[0])):
        yield Clue(3, f"it begins with {row[0]!r}")

    numeric = [j for j, column in columns.items() if _are_numbers(column)]
    if any(_is_word(row[j]) for j in numeric):
        yield Clue(3, "it has words above numbers")
    if any(_heads_rich_cells(row[j], columns[j]) for j in list(columns)[:MAX_RICH_COLUMNS]):
        yield Clue(2, "it has names above sentences, pictures or dates")
    if _span(row) == max(map(_span, below)) - 1 and len(row) < len(below[0]):
        yield Clue(2, "it is one cell short, as R writes a header")
    if not row[0] and all(other[0] for other in below) and all(row[1 : _span(row)]):
        yield Clue(2, "its first cell alone is empty, as pandas writes a header")
    if numeric and _is_scale(row) and not any(map(_is_scale, below[:5])):
        yield Clue(1, "its numbers count or rise, and those below do not")
    if not numeric and _stands_apart(row, below):
        yield Clue(1, "its words do not come back below, where others repeat")


def _columns(row: Row, below: list[Row]) -> dict[int, Row]:
    """Return the first values below some of a row's cells, by position."""
    some = range(0, len(row), 1 + len(row) // COLUMNS_LOOKED_AT)
    rows = below[:ROWS_LOOKED_AT]
    return {j: [x[j] for x in rows if j < len(x) and x[j] not in GAP_WORDS] for j in some}


def _are_numbers(column: Row) -> bool:
    return sum(map(is_number, column)) > len(column) / 2


def _is_word(cell: str) -> bool:
    """Return whether a cell could not stand among numbers."""
    return cell not in GAP_WORDS and not is_number(cell) and stand_in(cell) is None


def _heads_rich_cells(cell: str, column: Row) -> bool:
    if cell in GAP_WORDS or _is_rich(cell):
        return False
    return sum(map(_is_rich, column)) > MOSTLY * len(column)


def _is_rich(cell: str) -> bool:
    """Return whether a cell is a sentence, a picture or a date, as no column's name is."""
    return count_words(cell) > PHRASE or bool(PICTURE.fullmatch(cell)) or is_date(cell)


def _is_scale(row: Row) -> bool:
    """Return whether a row counts 0, 1, 2 as pandas' names do, or rises as wavelengths do."""
    cells = row[: _span(row)]
    if len(cells) > 2 and all(cell == str(j) for j, cell in enumerate(cells)):
        return True
    try:
        return len(cells) > MOST_CHANCE_RISES and all(
            float(a) < float(b) for a, b in pairwise(cells[1:])
        )
    except ValueError:
        return False


def _stands_apart(row: Row, below: list[Row]) -> bool:
    """Return whether no word of a row comes back in a column whose other words repeat."""
    whole_rows = [other for other in below if len(other) >= len(row)]
    columns = [[x[j] for x in whole_rows] for j in range(min(_span(row), COLUMNS_LOOKED_AT))]
    repeating = [j for j, column in enumerate(columns) if len(set(column)) < len(column)]
    return bool(repeating) and all(row[j] not in {*columns[j], *GAP_WORDS} for j in repeating)


def _gives_units(row: Row, below: list[Row]) -> bool:
    """Return whether a row has units above the numbers, and is no sample."""
    columns = _columns(row, below)
    numeric = [j for j, column in columns.items() if _are_numbers(column)]
    cells = [row[j] for j in numeric if row[j] not in GAP_WORDS]
    if not cells or any(is_number(cell) for cell in cells if cell != "1"):  # 1 is a ratio's unit
        return False
    n_units = sum(bool(UNIT.fullmatch(cell)) for cell in cells)
    if UNITS_TITLE.fullmatch(row[0]) or (0 in numeric and not is_number(row[0])):
        return n_units > 0
    # A row with a name of its own may hold classes, such as M and F. Units are more than a letter.
    n_sure = sum(
        bool(UNIT.fullmatch(cell)) and not (cell.isalpha() and len(cell) == 1) for cell in cells
    )
    n_filled = sum(bool(cell.strip(DASHES)) for cell in cells)
    return n_sure > n_filled / 2 and len(set(cells)) > 1
