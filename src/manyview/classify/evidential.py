"""The base of classifiers whose network gives evidence for each class."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from torch import Tensor

from manyview.classify.assessment import Assessment
from manyview.classify.base import MultiViewClassifier
from manyview.estimator.neural import NeuralEstimator
from manyview.estimator.rules import FLAG, Rule, one_of
from manyview.nn.batches import Batch
from manyview.nn.loop import Network, Schedule
from manyview.opinions.conflict import conflict_matrix
from manyview.opinions.opinion import Opinion
from manyview.views.data import Array, MultiViewData
from manyview.views.familiarity import Familiarity
from manyview.views.scaling import Scaler, Scaling

EFFORT = 50  # steps for each square root of the rows: 500 epochs of 1,600 rows, as in the papers


@dataclass(frozen=True)
class Evidence:
    """(V, n, K) evidence of each view by itself, and (n, K) evidence of them all."""

    local: Tensor
    overall: Tensor


class EvidentialNetwork(Network):
    @abstractmethod
    def evidence(self, batch: Batch) -> Evidence: ...


class EvidentialClassifier(MultiViewClassifier, NeuralEstimator[EvidentialNetwork]):
    _rules: ClassVar[dict[str, Rule]] = {
        "scaling": one_of("standard", "minmax", "none"),
        "discount_unfamiliar": FLAG,
    }

    scaling: Scaling
    discount_unfamiliar: bool
    epochs: int | Literal["auto"]
    batch_size: int
    learning_rate: float
    weight_decay: float

    def predict_proba(self, X: Any) -> Array:
        """(n, K) the probability of each of `classes_`: the mean of the overall Dirichlet."""
        runs = self._run(self._conform(X))
        opinions = (Opinion.from_evidence(net.evidence(batch).overall) for net, batch, _ in runs)
        return np.concatenate([opinion.probability().cpu().numpy() for opinion in opinions])

    def assess(self, X: Any) -> Assessment:
        """The overall opinion of each sample, each view's local one, and their conflicts.

        A view's reliability is its presence, less its mean conflict with the other views, and
        `conflict` is the largest between any two views.
        """
        chunks = [self._assess(*run) for run in self._run(self._conform(X))]
        return Assessment._gather(chunks, self.schema_.given_order)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        rng = self._rng()
        self.scalers_ = [Scaler.fit(view, self.scaling) for view in data.views]
        feed = self._feed(data, labels)
        schedule = Schedule(
            self.epochs, EFFORT, self.batch_size, self.learning_rate, self.weight_decay
        )
        self._train(self._begin(feed, rng), feed, schedule, rng)
        self.familiarity_ = (
            [Familiarity.fit(view, rng, groups) for view in data.views]
            if self.discount_unfamiliar
            else None
        )

    def _inputs(self, chunk: MultiViewData) -> tuple[list[Array], Array]:
        if self.familiarity_ is None:
            return super()._inputs(chunk)
        each = list(zip(chunk.views, self.scalers_, self.familiarity_, strict=True))
        views = [scale(familiarity.rein(view)) for view, scale, familiarity in each]
        return views, np.stack([familiarity(view) for view, _, familiarity in each])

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
