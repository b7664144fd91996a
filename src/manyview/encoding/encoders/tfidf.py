"""TF-IDF of words, pairs of words, and the pieces of words."""

import unicodedata
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.kinds import WORD
from manyview.data.matrices import Array
from manyview.encoding.constants import FEWEST_WITH_WORD, MAX_TERMS, PIECE_SIZES
from manyview.memo import Memoising

PIECE = "…{}…"  # how a piece of a word is named, with _ for the word's edge
TEXTS_AT_ONCE = 1024  # whose every occurrence of a term is held, before those are added up


@dataclass(frozen=True, eq=False)
class Tfidf(Memoising):
    """Weighs each term of a text by (1 + log count) · (1 + log((n + 1) / (m + 1))).

    Of the n training texts, m have the term. These are the weights of Salton and Buckley (1988),
    smoothed as in scikit-learn's `TfidfVectorizer(sublinear_tf=True)`.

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
        counts = _count(tokens, _places(terms), _places(pieces, len(terms)), PIECE_SIZES)
        n_texts = np.bincount(counts.indices, minlength=counts.shape[1])
        n_texts[n_rows @ (counts > 0) < FEWEST_WITH_WORD] = 0
        kept_terms = _commonest(n_texts[: len(terms)])
        if not len(kept_terms):
            kept_terms = np.array([0])  # the empty term, so that the view has a column
        kept_pieces = _commonest(n_texts[len(terms) :])
        kept_columns = np.append(kept_terms, len(terms) + kept_pieces)
        return cls(
            terms=np.array(terms, dtype=object)[kept_terms],
            pieces=np.array(pieces, dtype=object)[kept_pieces],
            weights=np.log((1 + len(texts)) / (1 + n_texts[kept_columns])) + 1,
            sizes=PIECE_SIZES,
        )

    @property
    def names(self) -> list[str]:
        return [*self.terms, *map(PIECE.format, self.pieces)]

    def __call__(self, texts: Sequence[str]) -> sparse.csr_array:
        matrix = _count(list(map(tokenise, texts)), *self._columns, self.sizes)
        weights = (1 + np.log(matrix.data)) * self.weights[matrix.indices]
        rows = np.arange(len(texts)).repeat(np.diff(matrix.indptr))
        blocks = 2 * rows + (matrix.indices >= len(self.terms))
        matrix.data = weights / np.sqrt(np.bincount(blocks, weights**2))[blocks]
        return matrix

    @cached_property
    def _columns(self) -> tuple[dict[str, int], dict[str, int]]:
        """The column of each term, and of each piece."""
        return _places(self.terms), _places(self.pieces, len(self.terms))


def tokenise(text: str) -> list[str]:
    """Return a text's words in lower case. In a script without spaces, each character is one."""
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _commonest(n_texts: Array) -> Array:
    """Return the sorted places of the commonest terms: of those that texts share, if any are."""
    best = np.sort(np.argsort(-n_texts, kind="stable")[:MAX_TERMS])
    fewest = 2 if n_texts.max(initial=0) > 1 else 1
    return best[n_texts[best] >= fewest]


def _terms(words: list[str]) -> list[str]:
    return words + [f"{a} {b}" for a, b in pairwise(words)]


def _pieces(word: str, sizes: tuple[int, ...]) -> list[str]:
    padded = f"_{word}_"
    return [padded[i : i + size] for size in sizes for i in range(len(padded) - size + 1)]


def _places(names: Iterable[str], first: int = 0) -> dict[str, int]:
    return {name: j for j, name in enumerate(names, first)}


def _count(
    tokens: list[list[str]],
    terms: Mapping[str, int],
    pieces: Mapping[str, int],
    sizes: tuple[int, ...],
) -> sparse.csr_array:
    """Return how often each text has each term and each piece, in the columns that they map to.

    A word is cut into pieces once, however many texts have it.
    """
    distinct = {word for words in tokens for word in words}
    of_word = {word: _known(_pieces(word, sizes), pieces) for word in distinct}
    width = len(terms) + len(pieces)
    runs = []
    for start in range(0, max(len(tokens), 1), TEXTS_AT_ONCE):
        columns = array("i")
        starts = [0]
        for words in tokens[start : start + TEXTS_AT_ONCE]:
            columns.extend(_known(_terms(words), terms))
            for word in words:
                columns.extend(of_word[word])
            starts.append(len(columns))
        stored = np.ones(len(columns)), np.array(columns, np.int32), np.array(starts, np.int32)
        runs.append(sparse.csr_array(stored, (len(starts) - 1, width)))
        runs[-1].sum_duplicates()
    return runs[0] if len(runs) == 1 else sparse.vstack(runs, format="csr")


def _known(parts: list[str], places: Mapping[str, int]) -> "array[int]":
    return array("i", [j for j in map(places.get, parts) if j is not None])
