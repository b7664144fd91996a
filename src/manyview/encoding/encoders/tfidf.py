"""TF-IDF of words, pairs of words, and the pieces of words."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from manyview.data.kinds import WORD
from manyview.data.matrices import Array
from manyview.encoding.constants import FEWEST_WITH_WORD, MAX_TERMS, PIECE_SIZES
from manyview.encoding.steps import unit_rows

T = TypeVar("T")

PIECE = "…{}…"  # how a piece of a word is named, with _ for the word's edge


@dataclass(frozen=True, eq=False)
class Tfidf:
    """Weighs each term of a text by (1 + log count) · (1 + log(n / texts with the term)).

    The weights are those of Salton and Buckley (1988).

    Words and their pairs are one block, and runs of characters within words another. Each block
    has a length of 1. The second bears typos, inflections and scripts without spaces.
    """

    terms: Array
    pieces: Array
    weights: Array
    sizes: tuple[int, ...]

    @classmethod
    def fit(cls, texts: Sequence[str], n_rows: Array) -> Self:
        """Keep the commonest terms and pieces of distinct texts, each of which `n_rows` have.

        None is kept that only one or two rows have; nor that of one text, if texts share any.
        """
        tokens = [tokenise(text) for text in texts]
        words = sorted({word for text_words in tokens for word in text_words})
        terms = ["", *sorted({term for text_words in tokens for term in _terms(text_words)})]
        pieces = sorted({piece for word in words for piece in _pieces(word, PIECE_SIZES)})
        vocabularies = []
        weights = []
        for names, counts in zip(
            (terms, pieces), _count(tokens, terms, pieces, PIECE_SIZES), strict=True
        ):
            n_texts = np.bincount(counts.indices, minlength=len(names))
            n_texts[n_rows @ (counts > 0) < FEWEST_WITH_WORD] = 0
            best = np.sort(np.argsort(-n_texts, kind="stable")[:MAX_TERMS])
            best = best[n_texts[best] >= np.clip(n_texts.max(initial=0), 1, 2)]
            if names is terms and not len(best):
                best = np.array([0])  # the empty term, so that the view has a column
            vocabularies.append(np.array(names, dtype=object)[best])
            weights.append(np.log((1 + len(texts)) / (1 + n_texts[best])) + 1)
        return cls(vocabularies[0], vocabularies[1], np.concatenate(weights), PIECE_SIZES)

    @property
    def names(self) -> list[str]:
        return [*self.terms, *map(PIECE.format, self.pieces)]

    def __call__(self, texts: Sequence[str]) -> sparse.csr_array:
        blocks = _count(list(map(tokenise, texts)), self.terms, self.pieces, self.sizes)
        for block, weights in zip(blocks, np.split(self.weights, [len(self.terms)]), strict=True):
            block.data = (1 + np.log(block.data)) * weights[block.indices]
        return sparse.hstack([unit_rows(block) for block in blocks], format="csr")


def tokenise(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _terms(words: list[str]) -> list[str]:
    return words + [f"{a} {b}" for a, b in pairwise(words)]


def _pieces(word: str, sizes: tuple[int, ...]) -> list[str]:
    padded = f"_{word}_"
    return [padded[i : i + size] for size in sizes for i in range(len(padded) - size + 1)]


def _count(
    tokens: list[list[str]], terms: Iterable[str], pieces: Iterable[str], sizes: tuple[int, ...]
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return how often each text has each term, and each piece.

    A word is cut into pieces once, however many texts have it.
    """
    words = list({word: None for text_words in tokens for word in text_words})
    by_word = _matrix(words, lambda word: _pieces(word, sizes), pieces)
    return _matrix(tokens, _terms, terms), _matrix(tokens, list, words) @ by_word


def _matrix(
    items: Sequence[T], parts: Callable[[T], list[str]], names: Iterable[str]
) -> sparse.csr_array:
    """Return (items, names) how often each item has each name among its parts."""
    place = {name: j for j, name in enumerate(names)}
    rows = [Counter(place[part] for part in parts(item) if part in place) for item in items]
    counts = np.fromiter((count for row in rows for count in row.values()), float)
    columns = np.fromiter((j for row in rows for j in row), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csr_array((counts, columns, starts), (len(items), len(place)))
