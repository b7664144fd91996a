"""Inferring what a column holds, from its cells and its header."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from manyview.data.cells import GAP_AMONG_NUMBERS, GAP_SIGNS, TRUTH, Cells
from manyview.data.dates import SERIAL, date_order, is_date
from manyview.data.decision import Decision
from manyview.data.kinds import MOSTLY, PHRASE, PICTURE, UNCLEAR_DATE, count_words
from manyview.data.sampling import subsample
from manyview.messages import counted

LOOKED_AT = 1000  # distinct words show a column's kind
MAX_CATEGORIES = 40  # with more, categories are rare, and their spelling helps
MAX_COMMON, COMMON = 100, 20  # unless there are up to so many, nearly all of so many rows
RARE_SHARE = 0.02  # of the rows may have rarer values than that
MAX_ANSWERS = 7  # so few long phrases are the answers to a question, unless they are sentences
SENTENCE = 6  # words, from which a cell is text

# A column of numbers and words is a set of categories, such as the stages 1, 2, 3a and 3b,
# only if it has few distinct numbers and its words are more than a stray one.
MAX_NUMBERED_CATEGORIES = 10
STRAY_SHARE = 0.05
MAX_STRAY_WORDS = 3  # distinct ones, such as `haemolysed`, however often they stand among numbers

PEOPLE_HEADER = re.compile(r"(?i)(?:(?:first|last|full|patient|customer|user)[ _.-]?|sur)name")
NAME_PARTICLES = {"van", "von", "de", "der", "den", "del", "di", "da", "dos", "la", "le", "bin"}
SURNAME_FIRST = re.compile(r"[^\s\d,]+(?: [^\s\d,]+)?, [A-Z]\D*")


def infer_kind(cells: Cells) -> Decision[str]:
    """Return one of the `KINDS`, or `UNCLEAR_DATE`. Of `number`, a few cells may be stray words."""
    examples = [cells.words[k] for k in subsample(len(cells.words), LOOKED_AT)]
    if _are_dates(examples):
        dates = date_kind(cells.words)
        if dates.value != UNCLEAR_DATE or not _are_few(cells):
            return dates
        return Decision("category", "a few dates of unclear order, which repeat")
    if reason := _evidence_of_numbers(cells):
        return Decision("number", reason)
    if _share(examples, PICTURE.fullmatch) >= MOSTLY:
        return Decision("picture", "the cells end as picture files do")
    return _kind_of_words(cells, examples)


def date_kind(words: Sequence[str]) -> Decision[str]:
    """Return which kind of date a column of dates holds."""
    order = date_order(words)
    reasons = {
        "date": "dates in a form that needs no order",
        "day-first": "dates, some of which begin with a number above 12",
        "month-first": "dates, some of which have a number above 12 in the middle",
    }
    if order is None:
        return Decision(UNCLEAR_DATE, "no day above 12 shows one order")
    return Decision(order, reasons[order])


def _share(words: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(word)) for word in words) / max(len(words), 1)


def _are_dates(words: Sequence[str]) -> bool:
    """Return whether the words are dates, of which Excel may have turned some into numbers."""
    values = [word for word in words if not GAP_AMONG_NUMBERS.fullmatch(word)]
    dates = _share(values, is_date)
    serials = _share(values, SERIAL.fullmatch)
    return dates > STRAY_SHARE * serials and dates + serials >= MOSTLY


def _evidence_of_numbers(cells: Cells) -> str | None:
    """Return what shows that a column holds numbers, or None if it does not."""
    is_number = ~np.isnan(cells.numbers)
    if is_number.all():
        return "all the cells are numbers"
    if not is_number.any():
        return _evidence_without_numbers(cells) if len(cells.words) <= MAX_ANSWERS else None
    if not cells.is_other.any():
        return f"numbers, beside {cells.words[next(iter(cells.stand_ins))]!r}"

    n_distinct = is_number.sum()
    n_numbers = cells.counts[is_number].sum()
    n_words = cells.counts[cells.is_other].sum()
    are_many = n_distinct > MAX_NUMBERED_CATEGORIES
    finite = cells.numbers[np.isfinite(cells.numbers)]
    are_measured = are_many or (n_distinct > max(2, n_numbers / 2) and (finite % 1).any())
    is_rare = n_words <= max(1, STRAY_SHARE * (n_words + n_numbers))
    are_most = n_numbers >= max(n_words, 2)
    if are_measured and cells.is_other.sum() <= MAX_STRAY_WORDS:
        return "measurements, with a stray word"
    return "numbers, with a few words" if are_most and (is_rare or are_many) else None


def _evidence_without_numbers(cells: Cells) -> str | None:
    """Return why a column with no plain number holds numbers all the same, if it does.

    Several limits and nothing else are ranges, as `<50` is beside `>=50`.
    """
    words = set(cells.words).difference(GAP_SIGNS)
    if words <= TRUTH.keys():
        return "true or false" if words else "all the cells are gaps"
    is_one_limit = len(cells.limits) == 1 and not cells.is_other.any()
    return f"all the values are {cells.limits[0]!r}" if is_one_limit else None


def _repeat(cells: Cells) -> bool:
    """Return whether the values repeat as categories do, or are too few to tell."""
    n_values = cells.counts.sum()
    return bool(len(cells.words) <= max(min(MAX_CATEGORIES / 2, n_values - 1), n_values / 2, 5))


def _are_few(cells: Cells) -> bool:
    """Return whether the distinct values are few enough for categories."""
    return _repeat(cells) and len(cells.words) <= MAX_CATEGORIES


def _are_all_common(cells: Cells) -> bool:
    """Return whether each value has rows enough to learn from, so its spelling adds nothing."""
    rare_rows = cells.counts[cells.counts < COMMON].sum()
    return bool(len(cells.words) <= MAX_COMMON and rare_rows <= RARE_SHARE * cells.counts.sum())


def _kind_of_words(cells: Cells, examples: Sequence[str]) -> Decision[str]:
    """Tell categories, strings, text and identifiers apart."""
    n_distinct = len(cells.words)
    n_values = int(cells.counts.sum())
    length = np.mean([count_words(word) for word in examples])
    text = Decision("text", f"{length:.0f} words a cell")
    spread = f"{counted(n_distinct, 'distinct value')} in {counted(n_values, 'cell')}"
    are_distinct = n_distinct >= MOSTLY * n_values and not _are_few(cells)

    header = cells.header.casefold()
    are_people = header == "name" and _share(examples, _could_be_a_person) >= MOSTLY
    if are_distinct and (are_people or PEOPLE_HEADER.fullmatch(header)):
        return Decision("identifier", f"people's names, {spread}")

    end_as_sentences = _share(examples, lambda word: word.endswith((*".!?。",))) > 0.5
    are_many = n_distinct > MAX_ANSWERS or n_distinct == n_values
    if length >= SENTENCE and (are_many or end_as_sentences or length >= 2 * SENTENCE):
        return text
    if length >= PHRASE and end_as_sentences and n_distinct > MAX_ANSWERS:
        return text
    if _are_few(cells) or _are_all_common(cells):
        return Decision("category", spread)
    if are_distinct and length < 1.5:
        return Decision("identifier", f"single words, {spread}")
    are_titles = are_distinct and header in ("name", "title")
    if are_titles or (length >= PHRASE and not _repeat(cells)):
        return text
    return Decision("string", spread)


def _could_be_a_person(cell: str) -> bool:
    """Return whether a cell is written as a person's name is, and as few titles are."""
    words = [word for word in cell.split() if word not in NAME_PARTICLES and word[-1] != "."]
    are_capitalised = all(word[0].isupper() and not re.search(r"[\d:!&#]", word) for word in words)
    return (are_capitalised and len(words) <= 3) or bool(SURNAME_FIRST.fullmatch(cell))
