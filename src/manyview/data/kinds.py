"""The kinds of thing that a column may hold. The kind picks its encoder."""

import re
from typing import Literal, TypeAlias

DATES = ("date", "day-first", "month-first")
KINDS = ("number", "category", "string", "text", "picture", "identifier", *DATES)
OWN_VIEW = ("text", "picture")
UNCLEAR_DATE = "date of unclear order"

# Genes also stand for any other wide or sparse counts, and proteins for any narrow, dense panel.
Assay: TypeAlias = Literal["genes", "logged genes", "proteins", "peaks"]

PICTURE = re.compile(r"(?i).+\.(?:jpe?g|png|tiff?|bmp|gif|webp)")
# In scripts without spaces (Thai to Khmer, kana, Han), each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # which \w lacks
WORD = re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w{_MARKS}])+|[!?$%\U0001f300-\U0001faff]")

MOSTLY = 0.9
PHRASE = 3  # words, from which a cell is text if it seldom repeats


def count_words(text: str) -> int:
    return len(re.findall(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+", text))
