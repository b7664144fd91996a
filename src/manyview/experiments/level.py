"""A level field: one scaling and one discount of unfamiliar views, applied to the data itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.chain import Chain
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.recipes import scaled
from manyview.encoding.view_encoding import Encoding

NO_PRETRAINED = PretrainedModels()
LEAST_FAMILIARITY = 0.5  # a view below this is hidden


@dataclass(frozen=True)
class Leveller:
    """Z-scores each feature, and hides a view that is unlike any training row.

    A row keeps its most familiar view, as a method needs something to answer from. For a method
    that cannot use missing views, the training mean stands in for a hidden one.
    """

    encodings: list[Encoding]
    chains: list[Chain]
    familiarities: list[Familiarity]
    leaves_gaps: bool

    @classmethod
    def fit(cls, training: MultiViewData, leaves_gaps: bool, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        encodings = [Encoding.fit(view, NO_PRETRAINED)[0] for view in training.views]
        views = _encoded(encodings, training)
        chains = [scaled(view, "standard") for view in views]
        familiarities = [Familiarity.fit(view, rng) for view in views]
        return cls(encodings, chains, familiarities, leaves_gaps)

    def encode(self, data: MultiViewData) -> list[View]:
        """Return the views as numbers, not yet scaled."""
        return _encoded(self.encodings, data)

    def __call__(self, data: MultiViewData, discount: bool) -> MultiViewData:
        """Return the data as z-scores. With `discount`, unfamiliar views are hidden too."""
        views = self.encode(data)
        present = np.stack([view.present for view in views])
        if discount:
            present &= self._is_believed(views, present)
        levelled = []
        for view, chain, is_shown in zip(views, self.chains, present, strict=True):
            values = chain(view) * is_shown[:, None]  # 0 is the training mean
            counts_as_present = is_shown if self.leaves_gaps else np.ones_like(is_shown)
            levelled.append(replace(view, values=values, present=counts_as_present))
        return replace(data, views=tuple(levelled))

    def _is_believed(self, views: list[View], present: Array) -> Array:
        """Return (V, n) whether a view is familiar, or else the least remote of its row."""
        pairs = list(zip(self.familiarities, views, strict=True))
        remoteness = np.stack([familiarity.remoteness(view) for familiarity, view in pairs])
        least_remote = np.where(present, remoteness, np.inf).argmin(axis=0)
        familiarities = np.stack([familiarity(view) for familiarity, view in pairs])
        is_least_remote = np.arange(len(views))[:, None] == least_remote
        return is_least_remote | (familiarities >= LEAST_FAMILIARITY)


def _encoded(encodings: list[Encoding], data: MultiViewData) -> list[View]:
    pairs = zip(encodings, data.views, strict=True)
    return [encoding.apply(view, NO_PRETRAINED) for encoding, view in pairs]
