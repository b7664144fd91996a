"""A level field: one scaling and one discount of unfamiliar views, applied to the data itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from manyview.data.views import MultiViewData, View
from manyview.encoding.chain import Chain
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.recipes import scaled
from manyview.encoding.view_encoding import Encoding

NONE = PretrainedModels()


@dataclass(frozen=True)
class Level:
    """Z-scores each feature, and hides a view whose familiarity is below a half.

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
        encodings = [Encoding.fit(view, NONE)[0] for view in training.views]
        views = [e.apply(view, NONE) for e, view in zip(encodings, training.views, strict=True)]
        chains = [scaled(view, "standard") for view in views]
        return cls(encodings, chains, [Familiarity.fit(view, rng) for view in views], leaves_gaps)

    def encode(self, data: MultiViewData) -> list[View]:
        return [e.apply(view, NONE) for e, view in zip(self.encodings, data.views, strict=True)]

    def __call__(self, data: MultiViewData, discount: bool) -> MultiViewData:
        views = self.encode(data)
        kept = np.stack([view.present for view in views])
        if discount:
            each = list(zip(self.familiarities, views, strict=True))
            remoteness = np.where(kept, [familiar.remoteness(v) for familiar, v in each], np.inf)
            nearest = np.arange(len(views))[:, None] == remoteness.argmin(axis=0)
            kept &= nearest | (np.stack([familiar(view) for familiar, view in each]) >= 0.5)
        levelled = (
            replace(view, values=chain(view) * has[:, None], present=has | (not self.leaves_gaps))
            for view, chain, has in zip(views, self.chains, kept, strict=True)
        )
        return replace(data, views=tuple(levelled))
