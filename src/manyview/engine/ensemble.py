"""The base learners that one set of training rows gives, and their scores of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.cca import ViewCorrelation
from manyview.engine.learners.base import BaseLearner, Prediction
from manyview.engine.projection import Features, ViewProjection
from manyview.engine.rows import ByRow
from manyview.nn.threads import in_threads
from manyview.outcomes.base import Outcome


@dataclass(frozen=True)
class BaseScores(ByRow):
    """What the base learners say of n rows, from each of V + J sources: views, then subsets.

    Attributes:
        present: (n, V) whether each row has each view.
        predictors: (n, V + J, L, T), padded with zeros where a source has fewer than L.
        nearness: (n,) the last source's similarity to its nearest training row; 0 if unknown.
        cca: (n, V, V) evidence that two views are the same sample's.
    """

    present: Tensor
    predictors: Tensor
    nearness: Tensor
    cca: Tensor


@dataclass(frozen=True, eq=False)
class ViewEnsemble:
    """Base learners for each view, and joint ones for the views side by side.

    `learners` and `subsets` are laid out as in `LearnerConfig`.
    """

    outcome: Outcome
    projections: tuple[ViewProjection, ...]
    learners: tuple[tuple[BaseLearner, ...], ...]
    subsets: Tensor
    correlation: ViewCorrelation

    def __call__(self, data: MultiViewData, like: Tensor) -> BaseScores:
        """Scores on the CPU, computed with the type and on the device of `like`."""
        chunks = [partial(self._score_rows, chunk, like) for chunk in data.chunks()]
        return BaseScores.join(in_threads(chunks))

    def project(self, data: MultiViewData, like: Tensor) -> list[Features]:
        return [p(view, like) for p, view in zip(self.projections, data.views, strict=True)]

    def components(self, data: MultiViewData, like: Tensor) -> Array:
        """(V, n, r) each view's principal components."""
        chunks = (self.project(chunk, like) for chunk in data.chunks())
        return (
            torch.cat([principal_components(self.projections, c) for c in chunks], 1).cpu().numpy()
        )

    def score(self, views: Sequence[Features], present: Array) -> BaseScores:
        found = [
            [learner(features, self.outcome) for learner in self.learners[min(v, len(views))]]
            for v, features in enumerate(sources(views, self.subsets))
        ]
        nearness = (p.nearness for p in found[-1] if p.nearness is not None)
        return BaseScores(
            present=torch.tensor(present),
            predictors=padded(found),
            nearness=next(nearness, views[0].plain.new_zeros(len(present))).cpu(),
            cca=self.correlation(principal_components(self.projections, views)).cpu(),
        )

    def _score_rows(self, chunk: MultiViewData, like: Tensor) -> BaseScores:
        return self.score(self.project(chunk, like), chunk.present)


def sources(views: Sequence[Features], subsets: Tensor) -> list[Features]:
    """The views, and then each subset of them side by side."""
    return [*views, *(Features.side_by_side(views, shown) for shown in subsets.tolist())]


def padded(found: Sequence[Sequence[Prediction]]) -> Tensor:
    """(n, sources, L, T) on the CPU, from the predictions of each source's learners."""
    columns = [torch.cat([p.predictors for p in each], dim=1).transpose(0, 1) for each in found]
    return pad_sequence(columns).permute(2, 1, 0, 3).cpu()


def availability(presence: Tensor, subsets: Tensor) -> Tensor:
    """(..., J) how far all the views of each subset are there, from their (..., V) presence."""
    return torch.where(subsets, presence[..., None, :], 1).prod(-1)


def principal_components(
    projections: Sequence[ViewProjection], views: Sequence[Features]
) -> Tensor:
    """(V, n, r), padded with zeros to those of the widest view."""
    each = [p.components(features) for p, features in zip(projections, views, strict=True)]
    rank = max(components.shape[1] for components in each)
    return torch.stack([F.pad(components, (0, rank - components.shape[1])) for components in each])
