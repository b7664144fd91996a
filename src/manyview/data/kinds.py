"""What kind of thing a column of words holds. The kind picks its encoder."""

import re
from collections.abc import Sequence

import numpy as np

from manyview.data.dates import date_order, is_date
from manyview.data.sampling import subsample

DATES = ("date", "day-first", "month-first")
KINDS = ("category", "string", "text", "picture", "identifier", *DATES)
OWN_VIEW = ("text", "picture")
UNCLEAR_DATE = "date of unclear order"

PICTURE = re.compile(r"(?i).+\.(?:jpe?g|png|tiff?|bmp|gif|webp)")
# In scripts without spaces (Thai to Khmer, kana, Han), each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # which \w lacks
WORD = re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w{_MARKS}])+|[!?$%\U0001f300-\U0001faff]")
NAMES_HEADER = re.compile(r"(?i)(?:(?:first|last|full|patient|customer|user)[ _.-]?|sur)?name")

MOSTLY = 0.9
MAX_CATEGORIES = 40  # with more, categories are rare, and their spelling helps
SENTENCE = 6  # words, from which a cell is text
PHRASE = 3  # words, from which it is text if it seldom repeats
LOOKED_AT = 1000  # distinct words show a column's kind


def infer_kind(name: str, words: Sequence[str], n_values: int) -> str:
    """Infer a column's kind from its name, its distinct `words`, and how many cells they fill."""
    examples = [words[i] for i in subsample(len(words), LOOKED_AT)]
    repeats = len(words) <= max(min(MAX_CATEGORIES / 2, n_values - 1), n_values / 2, 5)
    is_few = repeats and len(words) <= MAX_CATEGORIES
    if np.mean([bool(PICTURE.fullmatch(word)) for word in examples]) >= MOSTLY:
        return "picture"
    if np.mean(list(map(is_date, examples))) >= MOSTLY:
        return date_order(words) or ("category" if is_few else UNCLEAR_DATE)
    length = np.mean(list(map(count_words, examples)))
    if length >= SENTENCE and (not is_few or len(words) == n_values):
        return "text"
    if is_few:
        return "category"
    if len(words) >= MOSTLY * n_values and (length < 1.5 or NAMES_HEADER.fullmatch(name)):
        return "identifier"
    return "text" if length >= PHRASE and not repeats else "string"


def count_words(text: str) -> int:
    return len(re.findall(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+", text))
