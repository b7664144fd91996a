"""What parts a file's cells, and which mark is its decimal one."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from manyview.data.amounts import AMOUNT
from manyview.data.cells import LIMIT_SIGNS
from manyview.data.classes import GAP_WORDS
from manyview.data.decision import Decision
from manyview.data.numerals import NUMBER, Numerals
from manyview.io.cells import is_number
from manyview.io.headers import names_rows
from manyview.io.layout import SEPARATORS, Layout, Row, split_rows
from manyview.messages import InputError, Option, counted

CANDIDATES = ("tab", ";", ",")  # a tie goes to the first, since commas also stand inside numbers
QUOTED_WORDS = re.compile(r'"[^"]*"(?: "[^"]*")+\s*')  # the header of R's write.table
CODE = re.compile(r"\d[a-zµμ°]$")  # one letter without a space is seldom a unit, as in `1,2a`
ENGLISH_PRICES = ("$", "£", "¥")  # after which three digits behind a comma are thousands
NO_MARK = Decision(".", "no number has a decimal mark")
CELLS_OF_A_ROW = 2000  # show the decimal mark of a wider table
ROWS_WITH_COMMAS = 300  # show it where the first rows have whole numbers alone
COMMA_IN_NUMBER = re.compile(rb",(?<=\d,)\d")  # the comma comes first, which makes the search fast


def sniff_separator(lines: list[str]) -> Decision[str]:
    """Return the separator that cuts the lines most regularly.

    Spaces and bars stand within cells too, so they part them only where nothing else does.
    """
    filled = [line for line in lines if line.strip() and not line.startswith("#")]
    if filled and QUOTED_WORDS.fullmatch(filled[0]):
        return Decision("space", "the header is quoted words, as R writes it")
    widths = {name: _widths(lines, name) for name in CANDIDATES}
    best = max(widths, key=lambda name: _regularity(widths[name]))
    if _regularity(widths[best]):
        usual = _usual(widths[best])
        n_lines = counted(widths[best].count(usual), "line")
        return Decision(best, f"it cuts {n_lines} of the first {len(widths[best])} into {usual:,}")
    for name in ("|", "space"):
        if _parts_numbers(filled[1:], SEPARATORS.get(name, name)):
            return Decision(name, "it cuts every line alike, and mostly into numbers")
    return Decision(best, "nothing cuts the lines, so they are one column")


def _widths(lines: list[str], name: str) -> list[int]:
    """Return how many cells a separator makes of each row that is no comment."""
    separator = SEPARATORS.get(name, name)
    if not any(separator in line for line in lines):
        return []
    if separator == "," and _is_one_column_of_decimals(lines):
        return []
    rows = (record.cells for record in split_rows(lines, separator))
    return [len(row) for row in rows if any(row) and not row[0].startswith("#")]


def _usual(widths: list[int]) -> int:
    return Counter(reversed(widths)).most_common(1)[0][0] if widths else 1


def _regularity(widths: list[int]) -> float:
    """Count the rows that have the usual number of cells. R's header, one short, counts half."""
    usual = _usual(widths)
    return widths.count(usual) + (usual - 1 in widths) / 2 if usual > 1 else 0


def _parts_numbers(lines: list[str], separator: str) -> bool:
    """Return whether a separator cuts the lines into a name or a number, and mostly numbers."""
    if all(is_number(line.strip()) for line in lines):
        return False
    rows = [record.cells for record in split_rows(lines, separator) if record.cells]
    firsts = [row[0] for row in rows]
    others = [cell for row in rows for cell in row[1:CELLS_OF_A_ROW] if cell not in GAP_WORDS]
    has_names = len(set(firsts)) == len(firsts) or all(map(is_number, firsts))
    has_numbers = sum(map(is_number, others)) > len(others) / 2
    return has_names and has_numbers and len(set(map(len, rows))) == 1


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    """Return whether the lines are one name above numbers such as `1,5`.

    They are not if the first parts count the rows, as R's row names do.
    """
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    if "," in name or not all(NUMBER[","].fullmatch(x) or x in GAP_WORDS for x in cells):
        return False
    return [cell.partition(",")[0] for cell in cells] != [str(i + 1) for i in range(len(cells))]


def text_cells(
    content: bytes, layout: Layout, needed: Collection[str], outcomes: Collection[str]
) -> Iterator[Iterator[str]]:
    """Yield the groups of cells that may show a text's decimal mark, the surest first.

    They are the first rows' values, the later rows with a comma in a number, and the first column,
    which may hold names. With a model, just the `needed` columns and the `outcomes` count.
    """
    header = layout.header or []
    columns = list(range(max(map(len, layout.body))))
    if any(name in needed for name in header):
        unused = {j for j, name in enumerate(header) if name not in needed and name not in outcomes}
        columns = [j for j in columns if j not in unused]
    values = [j for j in columns if j > 0]
    values = values[:: 1 + len(values) // CELLS_OF_A_ROW]

    def cells(rows: list[Row], wanted: list[int]) -> Iterator[str]:
        return (row[j] for row in rows for j in wanted if j < len(row))

    yield cells(layout.body, values)
    later_rows = _rows_with_commas(content, layout)
    yield cells(later_rows, values)
    if 0 in columns and not (values and header and names_rows(header[0])):
        yield cells(layout.body + later_rows, [0])


def _rows_with_commas(content: bytes, layout: Layout) -> list[Row]:
    """Return some rows, from anywhere in a text, in which a comma stands between digits."""
    if layout.separator == ",":
        return []
    lines: list[str] = []
    end = 0
    while len(lines) < ROWS_WITH_COMMAS and (comma := COMMA_IN_NUMBER.search(content, end)):
        start = content.rfind(b"\n", 0, comma.start()) + 1
        end = content.find(b"\n", comma.end()) + 1 or len(content)
        lines += content[start:end].decode().splitlines()[:ROWS_WITH_COMMAS]
    rows = (list(map(str.strip, record.cells)) for record in split_rows(lines, layout.separator))
    return [row for row in rows if len(row) == layout.width and row != layout.header]


def sniff_decimal(
    groups: Iterable[Iterable[str]], separator: str, where: str, view: str, learnt: Numerals | None
) -> Decision[str]:
    """Return the decimal mark, from the first group of cells that has a number with either mark.

    Where all such numbers could have either, as `1,234` could, those that a model `learnt` decide.

    Raises:
        InputError: if there are none to decide.
    """
    for cells in groups:
        with_point, with_comma, ambiguous = _numbers_by_mark(cells)
        if len(with_comma) > len(with_point):
            return Decision(",", f"numbers such as {with_comma[0]}")
        if with_point:
            return Decision(".", f"numbers such as {with_point[0]}")
        # Where commas part the cells, or tabs do, 1.234 is beyond reasonable doubt.
        doubtful = [cell for cell in ambiguous if "," in cell or separator == ";"]
        if learnt and (doubtful or (ambiguous and learnt == "1.234,5")):
            return Decision(learnt[-2], "as in training")
        if doubtful:
            raise InputError(
                f"{where} holds {doubtful[0]!r}, in which the mark may be a decimal one or may "
                "part thousands. Say which is the decimal mark: ",
                Option("decimal", {view: "."}),
                " or ",
                Option("decimal", {view: ","}),
            )
        if ambiguous:
            return Decision(".", f"numbers such as {ambiguous[0]}")
    return NO_MARK


def _numbers_by_mark(cells: Iterable[str]) -> tuple[list[str], list[str], list[str]]:
    """Return the numbers that have a decimal point, a decimal comma, and what could be either."""
    with_point, with_comma, ambiguous = [], [], []
    for cell in cells:
        if "." not in cell and "," not in cell:
            continue
        bare = cell.strip().lstrip(LIMIT_SIGNS)
        amount = None if CODE.search(bare) else AMOUNT.fullmatch(bare)
        digits = amount["digits"] if amount else bare
        fits_point = NUMBER["."].fullmatch(digits)
        fits_comma = NUMBER[","].fullmatch(digits)
        is_price = amount and amount["prefix"] in ENGLISH_PRICES and "," in digits
        if fits_point and fits_comma and not is_price:
            ambiguous.append(cell)
        elif fits_point:
            with_point.append(cell)
        elif fits_comma:
            with_comma.append(cell)
    return with_point, with_comma, ambiguous
