"""The encoder of free text, which needs no download."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.encoding.constants import FEWEST_WITH_WORD, MAX_TEXTS, SHORT_TEXT, USUAL_QUANTILE
from manyview.encoding.encoders.tfidf import Tfidf, tokenise
from manyview.memo import Memoising

LEAST_USUAL = 0.1  # nats: where all training texts are alike, another wording is still not remote


@dataclass(frozen=True, eq=False)
class TextEncoder(Memoising):
    """Encodes text by TF-IDF, and tells by a unigram model how unlike the training texts it is.

    A word's surprisal is -log((count + ½) / total). A text's excess is the mean surprisal of its m
    words less the usual one, times √(m / (m + short)), since a few words prove little.

    Attributes:
        words, counts: how many training texts have each word. One that only one or two have counts
            as never seen, and is not kept.
        short: the number of words at which a text's surprisal is as much chance as subject.
        centre, usual: the mean surprisal and the 99th percentile of the excess, each training text
            being left out of the counts.
    """

    tfidf: Tfidf
    words: Array
    counts: Array
    short: float
    centre: float
    usual: float

    @classmethod
    def fit(cls, texts: Sequence[str], n_rows: Array) -> Self:
        """Learn from distinct texts, each of which `n_rows` have."""
        chosen = subsample(len(texts), MAX_TEXTS)
        texts = [texts[i] for i in chosen]
        counts = Counter(word for text in texts for word in dict.fromkeys(tokenise(text)))
        # Left out of the counts, a text must leave a word common enough to be kept.
        in_other_texts = {word: n - 1 for word, n in counts.items() if n > FEWEST_WITH_WORD}
        surprisal, lengths = _surprisal(texts, in_other_texts)
        centre = float(lengths @ surprisal / max(lengths.sum(), 1))
        usual = np.quantile(_excess(surprisal - centre, lengths, SHORT_TEXT), USUAL_QUANTILE)
        # In the order in which they were met, the words would spell out the first texts.
        words = sorted(word for word, n in counts.items() if n >= FEWEST_WITH_WORD)
        return cls(
            tfidf=Tfidf.fit(texts, n_rows[chosen]),
            words=np.array(words, dtype=object),
            counts=np.array([counts[word] for word in words], int),
            short=SHORT_TEXT,
            centre=centre,
            usual=max(float(usual), LEAST_USUAL),
        )

    def names(self, column: str) -> list[str]:
        return self.tfidf.names

    def __call__(self, texts: Sequence[str], _: object) -> sparse.csr_array:
        return self.tfidf(texts)

    def remoteness(self, texts: Sequence[str]) -> Array:
        """Return each text's remoteness, which is above 1 for one training text in a hundred."""
        surprisal, lengths = _surprisal(texts, self._counts_by_word)
        return _excess(surprisal - self.centre, lengths, self.short).clip(0) / self.usual

    @cached_property
    def _counts_by_word(self) -> dict[str, int]:
        return dict(zip(self.words, self.counts.tolist(), strict=True))


def _surprisal(texts: Sequence[str], counts: dict[str, int]) -> tuple[Array, Array]:
    """Return each text's mean surprisal, up to a constant, and its number of distinct words."""
    by_text = [[counts.get(word, 0) for word in dict.fromkeys(tokenise(text))] for text in texts]
    lengths = np.array(list(map(len, by_text)))
    totals = np.array([-np.log(np.add(word_counts, 0.5)).sum() for word_counts in by_text])
    return totals / lengths.clip(1), lengths


def _excess(surprisal: Array, lengths: Array, short: float) -> Array:
    return surprisal * np.sqrt(lengths / (lengths + short))
