"""One view's features as a model knows them, and how a new view is brought to that form."""

from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.validate import as_word, has_values
from manyview.data.views import Array, Matrix, View, as_dense
from manyview.messages import InputError, listing, warn
from manyview.parts import part
from manyview.preprocessing.constants import MAX_CATEGORIES
from manyview.preprocessing.transforms import apply_transform


@part("encoding")
class Encoding:
    """Matches features by name, and turns each text column into one 0/1 column a category.

    Attributes:
        name: the view's name.
        width: how many features it has, before text columns are spread out.
        features: their names, if they had any.
        categories: for each text column, by position, the words met in the training rows.
        transform, numbered_among, slot: as in the training `View`.
        needed: the features that the model reads, if it screened the others out.
    """

    name: str
    width: int
    features: tuple[str, ...] | None
    categories: dict[int, tuple[str, ...]]
    transform: str | None
    numbered_among: int | None
    needed: tuple[str, ...] | None = None
    slot: str | None = None

    @classmethod
    def fit(cls, view: View) -> Self:
        if view.transform and view.categories:
            raise InputError(
                f"View {view.name!r} cannot be transformed by {view.transform}: its feature "
                f"{view.feature_names[min(view.categories)]!r} holds text. Drop that feature."
            )
        categories = {}
        for j, words in view.categories.items():
            codes = view.values[view.present, j]
            counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(words))
            commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
            categories[j] = tuple(words[k] for k in np.sort(commonest) if counts[k]) or words[:1]
        return cls(
            view.name,
            view.width,
            view.features,
            categories,
            view.transform,
            view.numbered_among,
            slot=view.slot,
        )

    @property
    def encoded_features(self) -> tuple[str, ...] | None:
        if not (self.features and self.categories):
            return self.features
        return tuple(
            name
            for j, feature in enumerate(self.features)
            for name in [f"{feature}={word}" for word in self.categories.get(j, ())] or [feature]
        )

    def needing(self, columns: Array) -> Self:
        """The same, for a model that reads only these encoded columns."""
        if not self.features or self.transform in ("logcpm", "clr"):  # these read the whole row
            return self
        spread = [len(self.categories.get(j, ())) or 1 for j in range(self.width)]
        sources = np.unique(np.repeat(np.arange(self.width), spread)[columns])
        return replace(self, needed=tuple(self.features[j] for j in sources))

    def share_found(self, view: View) -> float:
        """The share of the features that a view has. Without names, its width decides."""
        if self.features and view.features:
            needed = self.needed or self.features
            return len(set(needed).intersection(view.features)) / len(needed)
        return float(view.width in (self.width, self.numbered_among))

    def absent(self, n_samples: int) -> View:
        """This view, for samples that all lack it."""
        width = self.width + sum(len(words) - 1 for words in self.categories.values())
        values = sparse.csr_array((n_samples, width))
        return View(self.name, values, np.zeros(n_samples, bool), self.encoded_features)

    def apply(self, view: View) -> View:
        """The same samples with the training features, in their order, as plain numbers."""
        if view.features is None and view.width == self.numbered_among:
            view = replace(view, features=view.feature_names)
        if view.slot and self.slot and view.slot != self.slot:
            warn(f"View {view.name!r} is {view.slot}, but the model learnt from {self.slot}.")
        columns = self._find_columns(view)
        if self.categories or view.categories:
            values: Matrix = np.hstack([self._encode(view, j, c) for j, c in enumerate(columns)])
        elif view.width == self.width and (columns == np.arange(self.width)).all():
            return apply_transform(
                View(self.name, view.values, view.present, self.features), self.transform
            )
        else:
            values = _take_columns(view.values, columns, 0 if view.unlisted_is_zero else np.nan)
        present = view.present & has_values(values)
        return apply_transform(
            View(self.name, values, present, self.encoded_features), self.transform
        )

    def _find_columns(self, view: View) -> Array:
        """Where each training feature lies in the view, or -1."""
        if not (self.features and view.features):
            if view.width != self.width:
                raise InputError(
                    f"View {view.name!r} has {view.width} features, but the model was fitted on "
                    f"{self.width}. Without names, the features must be the same and in order."
                )
            return np.arange(self.width)
        needed, given = self.needed or self.features, set(view.features)
        lacking = [feature for feature in needed if feature not in given]
        if lacking and not view.unlisted_is_zero:
            problem = (
                f"View {view.name!r} lacks {len(lacking):,} of the {len(needed):,} features that "
                f"the model reads: {listing(lacking)}."
            )
            if len(lacking) > len(needed) / 2:
                raise InputError(f"{problem} Check that it is the right data, or leave it out.")
            warn(f"{problem} They count as missing.")
        return pd.Index(view.features).get_indexer(self.features)

    def _encode(self, view: View, feature: int, column: int) -> Array:
        """(n, 1) numbers or (n, categories) indicators for one training feature."""
        known = self.categories.get(feature, ())
        if column < 0:
            return np.full((len(view.present), len(known) or 1), np.nan)
        cells = pd.Series(as_dense(view.values[:, [column]]).ravel()).where(view.present)
        if column in view.categories:
            cells = cells.map(dict(enumerate(view.categories[column])))
        if known:
            codes = pd.Index(known).get_indexer(
                cells.map(as_word, na_action="ignore").astype(object)
            )
            return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(known)))
        numbers = pd.to_numeric(cells, errors="coerce")
        if len(words := cells[numbers.isna() & cells.notna()]):
            raise InputError(
                f"View {view.name!r}, column {view.feature_names[column]!r} holds "
                f"{words.iloc[0]!r}, but held numbers in training. Correct that cell, or mark it "
                "as a gap with --missing."
            )
        return numbers.to_numpy(float)[:, None]


def _take_columns(values: Matrix, columns: Array, fill: float) -> Matrix:
    """Columns by position, with `fill` where the position is -1."""
    if isinstance(values, np.ndarray):
        return np.where(columns < 0, fill, values[:, columns])
    gaps = sparse.csr_array(np.full((values.shape[0], 1), fill, float))
    return sparse.hstack([values, gaps], format="csr")[:, columns]
