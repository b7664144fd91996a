"""Which words of a column a model keeps as categories, and which new words stand for them."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from manyview.data.cells import stand_in
from manyview.data.classes import evenly_spaced
from manyview.data.matrices import Array
from manyview.data.subjects import MANY_SUBJECTS
from manyview.encoding.constants import MAX_CATEGORIES

NO_CATEGORY = ("",)  # gives a column to a feature whose categories are all too rare to keep


def count_rows(codes: Array, n_words: int, subjects: Array | None) -> Array:
    """Return how many rows have each word, given (n,) each row's word, or -1.

    Among many subjects, a word that just one of them has may be a name, so it counts once.
    """
    has_word = codes >= 0
    counts = np.bincount(codes[has_word], minlength=n_words)
    if subjects is None or subjects.max() + 1 < MANY_SUBJECTS:
        return counts
    pairs = np.unique(subjects[has_word].astype(np.int64) * n_words + codes[has_word])
    n_subjects = np.bincount(pairs % max(n_words, 1), minlength=n_words)
    return np.where(n_subjects > 1, counts, n_subjects)


def common_words(words: Sequence[str], counts: Array, fewest_rows: int) -> tuple[str, ...]:
    """Return the 100 commonest words, in their order, without those that too few rows have."""
    commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
    return tuple(words[k] for k in commonest if counts[k] >= fewest_rows)


def as_spelt(words: list[str], known: Collection[str]) -> list[str]:
    """Spell each word as the one known word from which it differs only in how it is written.

    That is by spaces or Unicode forms; else by capitals too; or as `1` and `01` do. So `aa` is
    neither `AA` nor `Aa`, if both are known.
    """
    known_words = set(known)
    for key_of in (evenly_spaced, _without_case, _as_number):
        if known_words.issuperset(words):
            break
        counts = Counter(map(key_of, known))
        by_key = {key_of(word): word for word in known if counts[key_of(word)] == 1}
        words = [word if word in known_words else by_key.get(key_of(word), word) for word in words]
    return words


def _without_case(word: str) -> str:
    return evenly_spaced(word.upper().casefold())  # by way of capitals, for the Turkish dotless i


def _as_number(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        number = stand_in(word)
        return word if number is None or np.isnan(number) else number
