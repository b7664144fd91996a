"""The base learners that one set of training rows gives, and their scores of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from manyview.arrays import with_arrays
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.engine.cca import ViewCorrelation
from manyview.engine.learners.base import BaseLearner, Prediction
from manyview.engine.projection import Features, ViewProjection
from manyview.engine.stacker import BaseScores
from manyview.nn.threads import in_threads
from manyview.outcomes.base import Outcome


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

    def __call__(self, data: MultiViewData, device: str, precision: type) -> BaseScores:
        """Return the scores as arrays, computed on that device in `np.float32` or `np.float64`."""
        like = torch.from_numpy(np.zeros((), precision)).to(choose_device(device))
        chunks = [partial(self._score_rows, chunk, like) for chunk in data.chunks()]
        return BaseScores.join(in_threads(chunks))

    def project(self, data: MultiViewData, like: Tensor) -> list[Features]:
        """Return each view's features, with the type and on the device of `like`."""
        pairs = zip(self.projections, data.views, strict=True)
        return [projection(view, like) for projection, view in pairs]

    def describe(self, data: MultiViewData) -> list[Array]:
        """Return a few features of each view."""
        pairs = zip(self.projections, data.views, strict=True)
        return [projection.describe(view) for projection, view in pairs]

    def components(self, data: MultiViewData, device: str) -> Array:
        """Return (V, n, r) each view's principal components."""
        like = torch.zeros((), device=choose_device(device))
        chunks = [
            principal_components(self.projections, self.project(chunk, like))
            for chunk in data.chunks()
        ]
        return torch.cat(chunks, 1).cpu().numpy()

    def score(self, views: Sequence[Features], present: Array) -> BaseScores:
        """Return the scores of projected views, as tensors on the CPU that keep their gradient."""
        predictions = [
            [learner(features, self.outcome) for learner in self.learners[min(v, len(views))]]
            for v, features in enumerate(sources(views, self.subsets))
        ]
        nearness = (p.nearness for p in predictions[-1] if p.nearness is not None)
        return BaseScores(
            present=torch.tensor(present),
            predictors=padded(predictions),
            nearness=next(nearness, views[0].plain.new_zeros(len(present))).cpu(),
            cca=self.correlation(principal_components(self.projections, views)).cpu(),
        )

    def _score_rows(self, chunk: MultiViewData, like: Tensor) -> BaseScores:
        return with_arrays(self.score(self.project(chunk, like), chunk.present))


def sources(views: Sequence[Features], subsets: Tensor) -> list[Features]:
    """Return the views, and then each subset of them side by side."""
    return [*views, *(Features.side_by_side(views, shown) for shown in subsets.tolist())]


def padded(predictions: Sequence[Sequence[Prediction]]) -> Tensor:
    """Return (n, sources, L, T) on the CPU, from the predictions of each source's learners."""
    by_source = [
        torch.cat([prediction.predictors for prediction in source], dim=1).transpose(0, 1)
        for source in predictions
    ]
    return pad_sequence(by_source).permute(2, 1, 0, 3).cpu()


def principal_components(
    projections: Sequence[ViewProjection], views: Sequence[Features]
) -> Tensor:
    """Return (V, n, r), padded with zeros to those of the widest view."""
    by_view = [p.components(features) for p, features in zip(projections, views, strict=True)]
    rank = max(components.shape[1] for components in by_view)
    return torch.stack([F.pad(view, (0, rank - view.shape[1])) for view in by_view])
