"""The base of classifiers whose network gives evidence for each class."""

from typing import Any

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.assessment import Assessment
from manyview.estimators.neural.classifier import NeuralClassifier
from manyview.layers.evidential import EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.opinions.conflict import conflict_matrix
from manyview.opinions.opinion import Opinion


class EvidentialClassifier(NeuralClassifier[EvidentialNetwork]):
    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """(n, K) the probability of each of `classes_`: the mean of the overall Dirichlet."""
        X = self._in_batches(X, batches)
        runs = self._run(self._conform(X))
        opinions = (Opinion.from_evidence(net.evidence(batch).overall) for net, batch, _ in runs)
        return np.concatenate([opinion.probability().cpu().numpy() for opinion in opinions])

    def assess(self, X: Any, *, batches: Any = None) -> Assessment:
        """The overall opinion of each sample, each view's local one, and their conflicts.

        A view's reliability is its presence, less its mean conflict with the other views, and
        `conflict` is the largest between any two views.
        """
        X = self._in_batches(X, batches)
        chunks = [self._assess(*run) for run in self._run(self._conform(X))]
        return Assessment._gather(chunks, self.schema_.given_order)._of(X, self.schema_)

    def _assess(self, network: EvidentialNetwork, batch: Batch, chunk: MultiViewData) -> Assessment:
        evidence, presence = network.evidence(batch), batch.presence.T
        overall = Opinion.from_evidence(evidence.overall)
        local = Opinion.from_evidence(batch.presence[..., None] * evidence.local)
        conflict = conflict_matrix(local)
        others = (presence.sum(1, keepdim=True) - presence).clamp_min(1)
        return Assessment._from_opinions(
            chunk,
            self.classes_,
            presence.new_full([len(self.classes_)], 1 / len(self.classes_)),
            overall,
            local,
            reliability=presence * (1 - conflict.sum(2) / others).clamp_min(0),
            conflict=conflict.amax((1, 2)),
        )
