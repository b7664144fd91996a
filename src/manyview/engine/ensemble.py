"""The base learners that one set of training rows gives, and their scores of other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.cca import ViewCorrelation
from manyview.engine.features import Features, JointFeatures, ViewFeatures
from manyview.engine.learners.base import BaseLearner, Form
from manyview.engine.projection import ViewProjection
from manyview.engine.stacker import BaseScores
from manyview.outcomes.base import Outcome

BySource: TypeAlias = Sequence[tuple[BaseLearner, ...]]  # learners, for each of the V + J sources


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

    def __call__(
        self, data: MultiViewData, precision: type, learners: BySource | None = None
    ) -> BaseScores:
        """Return the scores of all the learners or of some, in `np.float32` or `np.float64`."""
        learners = self.source_learners if learners is None else learners
        return BaseScores.join([self._score(chunk, precision, learners) for chunk in data.chunks()])

    @property
    def source_learners(self) -> list[tuple[BaseLearner, ...]]:
        """The learners of each of the V + J sources."""
        return [*self.learners[:-1], *[self.learners[-1]] * len(self.subsets)]

    def project(self, data: MultiViewData, precision: type) -> list[ViewFeatures]:
        """Return each view's rows as its learners see them."""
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
        return _predictors(self.outcome, self.source_learners, outputs)

    def in_use(self, weights: Array) -> tuple[BySource, Array]:
        """Return the learners that have a say under a stacker's (V + J, L) weights, and theirs.

        Those that tell of novelty stay even without weight: each source's first, and the first of
        the last source that knows a nearness.
        """
        by_source = []
        packed = np.zeros_like(weights)
        n_columns = 0
        for source, learners in enumerate(self.source_learners):
            used = []
            used_weights: list[float] = []
            lacks_nearness = source == len(weights) - 1
            start = 0
            for learner in learners:
                output = learner(np.zeros((1, self._width(source, learner.form))))
                stop = start + as_predictors(self.outcome, learner, output.values).shape[1]
                gives_nearness = lacks_nearness and output.nearness is not None
                if start == 0 or gives_nearness or weights[source, start:stop].any():
                    used.append(learner)
                    used_weights.extend(weights[source, start:stop])
                lacks_nearness &= not gives_nearness
                start = stop
            by_source.append(tuple(used))
            packed[source, : len(used_weights)] = used_weights
            n_columns = max(n_columns, len(used_weights))
        return by_source, packed[:, :n_columns]

    def _width(self, source: int, form: Form) -> int:
        widths = [projection.width(form) for projection in self.projections]
        return widths[source] if source < len(widths) else sum(widths)

    def _score(self, data: MultiViewData, precision: type, by_source: BySource) -> BaseScores:
        views = self.project(data, precision)
        outputs = [
            [learner(features[learner.form]) for learner in learners]
            for features, learners in zip(sources(views, self.subsets), by_source, strict=True)
        ]
        values = [[output.values for output in of_source] for of_source in outputs]
        nearness = (output.nearness for output in outputs[-1] if output.nearness is not None)
        return BaseScores(
            present=data.present,
            predictors=_predictors(self.outcome, by_source, values),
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


def as_predictors(outcome: Outcome, learner: BaseLearner, values: Values) -> Values:
    """Return (n, R, T) the predictors that a learner's output stands for."""
    if learner.is_least_squares:
        return outcome.from_estimates(values)
    return outcome.from_predictor(values)


def _predictors(
    outcome: Outcome, learners: BySource, outputs: Sequence[Sequence[Values]]
) -> Values:
    """Return (n, V + J, L, T). A source that has fewer than L predictors is padded with zeros."""
    by_source = [
        [as_predictors(outcome, *pair) for pair in zip(*source, strict=True)]
        for source in zip(learners, outputs, strict=True)
    ]
    counts = [sum(x.shape[1] for x in of_source) for of_source in by_source]
    first = by_source[0][0]
    n_rows, _, width = first.shape
    parts = []
    for of_source, count in zip(by_source, counts, strict=True):
        parts += [*of_source, np.zeros((n_rows, max(counts) - count, width), first.dtype)]
    return anp.reshape(anp.concatenate(parts, 1), (n_rows, len(counts), max(counts), width))


def principal_components(views: Sequence[ViewFeatures]) -> Array:
    """Return (V, n, r), padded with zeros to those of the widest view."""
    by_view = [view.projection.components(view["plain"]) for view in views]
    rank = max(components.shape[1] for components in by_view)
    padded = np.zeros((len(views), len(by_view[0]), rank), views[0].precision)
    for v, components in enumerate(by_view):
        padded[v, :, : components.shape[1]] = components
    return padded
