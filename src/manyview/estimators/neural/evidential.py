"""The base of classifiers whose network gives evidence for each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from manyview.data.matrices import Array
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import ClassAnswers
from manyview.engine.assessment import Assessment, Opinions
from manyview.estimators.neural.classifier import NeuralClassifier
from manyview.layers.evidential import EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.opinions.opinion import Opinion, conflict_matrix


@dataclass(frozen=True, eq=False)
class Assessed(ClassAnswers):
    """The answers of an evidential classifier."""

    assessment: Assessment

    @property
    def classes(self) -> Array:
        return self.assessment.classes

    @property
    def probability(self) -> Array:
        return self.assessment.probability

    def table(self) -> pd.DataFrame:
        return self.assessment.to_frame()


class EvidentialClassifier(NeuralClassifier[EvidentialNetwork]):
    """A classifier whose evidence makes an opinion: beliefs in the classes, and an uncertainty."""

    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Predict the probability of each class: the mean of the overall Dirichlet distribution.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n, K) probabilities, in the order of `classes_`.
        """
        chunks = []
        for network, batch, _ in self._run(self.prepare(X, batches=batches).data):
            opinion = Opinion.from_evidence(network.evidence(batch).overall)
            chunks.append(opinion.probability().cpu().numpy())
        return np.concatenate(chunks)

    def assess(self, X: Any, *, batches: Any = None) -> Assessment:
        """Give the overall opinion of each sample, each view's local one, and their conflicts.

        A view's reliability is its presence, less its mean conflict with the other views, and
        `conflict` is the largest between any two views.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            The assessment. Its `to_frame()` is the table that `manyview predict` writes.
        """
        return self.answer(self.prepare(X, batches=batches)).assessment

    def answer(self, prepared: Prepared) -> Assessed:
        base_rate = np.full(len(self.classes_), 1 / len(self.classes_))
        runs = self._run(prepared.data)
        opinions = Opinions.join([_opinions(net, batch, base_rate) for net, batch, _ in runs])
        return Assessed(prepared, Assessment.of(prepared, self.classes_, base_rate, opinions))


def _opinions(network: EvidentialNetwork, batch: Batch, base_rate: Array) -> Opinions:
    evidence = network.evidence(batch)
    overall = _opinion(evidence.overall)
    local = _opinion(batch.presence[..., None] * evidence.local)
    presence = batch.presence.T.cpu().numpy()
    conflict = conflict_matrix(local)
    n_others = (presence.sum(axis=1, keepdims=True) - presence).clip(min=1)
    reliability = presence * (1 - conflict.sum(axis=2) / n_others).clip(min=0)
    return Opinions.of(overall, local, base_rate, reliability, conflict.max(axis=(1, 2)))


def _opinion(evidence: Tensor) -> Opinion:
    opinion = Opinion.from_evidence(evidence)
    return Opinion(opinion.belief.numpy(force=True), opinion.uncertainty.numpy(force=True))
