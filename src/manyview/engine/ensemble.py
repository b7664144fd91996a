"""The base learners that one set of training rows gives, and their scores of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.cca import ViewCorrelation
from manyview.engine.features import Features, JointFeatures, ViewFeatures
from manyview.engine.learners.base import BaseLearner
from manyview.engine.projection import ViewProjection
from manyview.engine.stacker import BaseScores
from manyview.outcomes.base import Outcome


@dataclass(frozen=True, eq=False)
class ViewEnsemble:
    """Base learners for each view, and joint ones for the views side by side.

    There are V + J sources: the views, and then the subsets of them.

    Attributes:
        learners: each view's, and last the joint ones.
        subsets: (J, V) ever larger sets of views, each of which the joint learners are shown.
    """

    outcome: Outcome
    projections: tuple[ViewProjection, ...]
    learners: tuple[tuple[BaseLearner, ...], ...]
    subsets: Array
    correlation: ViewCorrelation

    def __call__(self, data: MultiViewData, precision: type) -> BaseScores:
        """Return the scores, computed in `np.float32` or `np.float64`."""
        return BaseScores.join([self._score(chunk, precision) for chunk in data.chunks()])

    @property
    def source_learners(self) -> list[tuple[BaseLearner, ...]]:
        """The learners of each of the V + J sources."""
        return [*self.learners[:-1], *[self.learners[-1]] * len(self.subsets)]

    def project(self, data: MultiViewData, precision: type) -> list[ViewFeatures]:
        pairs = zip(self.projections, data.views, strict=True)
        return [ViewFeatures(projection, view, precision) for projection, view in pairs]

    def describe(self, data: MultiViewData) -> list[Array]:
        """Return a few features of each view."""
        pairs = zip(self.projections, data.views, strict=True)
        return [projection.describe(view) for projection, view in pairs]

    def components(self, data: MultiViewData) -> Array:
        """Return (V, n, r) each view's principal components."""
        chunks = [principal_components(self.project(chunk, np.float32)) for chunk in data.chunks()]
        return np.concatenate(chunks, 1)

    def predictors(self, outputs: Sequence[Sequence[Values]]) -> Values:
        """Return (n, V + J, L, T), from the values that each source's learners put out."""
        by_source = [
            anp.concatenate([read(self.outcome, *pair) for pair in zip(*source, strict=True)], 1)
            for source in zip(self.source_learners, outputs, strict=True)
        ]
        most = max(predictors.shape[1] for predictors in by_source)
        return anp.concatenate([anp.expand_dims(_padded(x, most), 1) for x in by_source], 1)

    def _score(self, data: MultiViewData, precision: type) -> BaseScores:
        views = self.project(data, precision)
        outputs = [
            [learner(features[learner.form]) for learner in learners]
            for features, learners in zip(
                sources(views, self.subsets), self.source_learners, strict=True
            )
        ]
        nearness = (output.nearness for output in outputs[-1] if output.nearness is not None)
        return BaseScores(
            present=data.present,
            predictors=self.predictors([[out.values for out in source] for source in outputs]),
            nearness=next(nearness, np.zeros(len(data), precision)),
            cca=self._correlation(views),
        )

    def _correlation(self, views: Sequence[ViewFeatures]) -> Array:
        if len(views) == 1:  # which may then need no dense form at all
            return np.zeros((len(views[0].view.present), 1, 1), views[0].precision)
        return self.correlation(principal_components(views))


def sources(views: Sequence[ViewFeatures], subsets: Array) -> list[Features]:
    """Return the views, and then each subset of them side by side."""
    return [*views, *(JointFeatures(views, shown) for shown in subsets.tolist())]


def read(outcome: Outcome, learner: BaseLearner, values: Values) -> Values:
    """Return (n, R, T) the predictors that a learner's output stands for."""
    if learner.is_least_squares:
        return outcome.from_estimates(values)
    return outcome.from_predictor(values)


def principal_components(views: Sequence[ViewFeatures]) -> Array:
    """Return (V, n, r), padded with zeros to those of the widest view."""
    by_view = [view.projection.components(view["plain"]) for view in views]
    rank = max(components.shape[1] for components in by_view)
    return np.stack([_padded(components, rank) for components in by_view])


def _padded(values: Values, width: int) -> Values:
    """Return the values with zeros added along their second axis."""
    n_rows, given, *rest = values.shape
    if given == width:
        return values
    return anp.concatenate([values, np.zeros((n_rows, width - given, *rest), values.dtype)], 1)
