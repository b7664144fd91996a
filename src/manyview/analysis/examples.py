"""The words and the pictures that stand for each class or cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.constants import MAX_TEXTS
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.encoders.tfidf import Tfidf
from manyview.encoding.view_encoding import Encoding

N_WORDS = 10
N_PICTURES = 6
FEWEST_TEXTS = 3  # of a group, for a word to mark it
LEAST_Z = 2  # of such a word's log odds ratio


def examples(
    encodings: Sequence[Encoding],
    views: Mapping[str, View],
    models: PretrainedModels,
    groups: Array,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of words and of pictures, for those of a model's views that are given."""
    words = []
    pictures = []
    for encoding in encodings:
        if not encoding.kind or encoding.name not in views:
            continue
        view = replace(views[encoding.name], name=encoding.name)
        if not view.present.any():
            continue
        if encoding.kind == "text":
            words += _marking_words(view, groups)
        else:
            pictures += _typical_pictures(view, encoding.apply(view, models), groups)
    return (
        pd.DataFrame(words, columns=["view", "group", "word", "share_in", "share_out"]),
        pd.DataFrame(pictures, columns=["view", "group", "file"]),
    )


def _marking_words(view: View, groups: Array) -> list[tuple[Any, ...]]:
    """List for each group the words that its texts have more often than the others do.

    They are ranked by the z-score of the log odds ratio (Monroe et al., 2008).
    """
    rows = subsample(np.flatnonzero(view.present), MAX_TEXTS)
    codes, texts = view.take(rows).words(0)
    tfidf = Tfidf.fit(texts, np.bincount(codes))
    has_word = tfidf(texts)[codes][:, : len(tfidf.terms)].sign()
    records = []
    for group in np.unique(groups[rows]):
        members = groups[rows] == group
        sizes = np.array([[members.sum()], [(~members).sum()]])
        counts = np.stack([has_word[members].sum(axis=0), has_word[~members].sum(axis=0)])
        cells = np.stack([counts, sizes - counts]) + 0.5
        log_odds_in, log_odds_out = np.log(cells[0] / cells[1])
        z = (log_odds_in - log_odds_out) / np.sqrt((1 / cells).sum(axis=(0, 1)))
        is_marking = (z > LEAST_Z) & (counts[0] >= FEWEST_TEXTS)
        best = [j for j in np.argsort(-z, kind="stable") if is_marking[j]]
        shares = counts / sizes.clip(1)
        records += [(view.name, group, tfidf.terms[j], *shares[:, j]) for j in best[:N_WORDS]]
    return records


def _typical_pictures(view: View, embedded: View, groups: Array) -> list[tuple[Any, ...]]:
    """List for each group the files whose embeddings lie nearest to the group's mean."""
    codes, paths = view.words(0)
    records = []
    for group in np.unique(groups[embedded.present]):
        rows = np.flatnonzero(embedded.present & (groups == group))
        vectors = embedded.dense(rows)
        nearest = rows[np.argsort(-(vectors @ vectors.mean(axis=0)), kind="stable")]
        records += [(view.name, group, paths[k]) for k in pd.unique(codes[nearest])[:N_PICTURES]]
    return records
