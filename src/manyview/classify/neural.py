"""The base of classifiers that train one network."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from manyview.classify.base import MultiViewClassifier
from manyview.estimator.neural import N, NeuralEstimator
from manyview.estimator.rules import FLAG, Rule, one_of
from manyview.nn.loop import Schedule
from manyview.views.data import Array, MultiViewData, View
from manyview.views.familiarity import Familiarity
from manyview.views.scaling import Scaler, Scaling


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralClassifier(MultiViewClassifier, NeuralEstimator[N]):
    """Args:
    scaling: `standard`, `minmax` or `none`, fitted on the training rows.
    discount_unfamiliar: whether a view unlike any training row counts as missing. The model
        then stores up to 1,000 training rows.
    epochs: passes over the data; `auto` takes a number of steps that grows as √rows.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "scaling": one_of("standard", "minmax", "none"),
        "discount_unfamiliar": FLAG,
    }
    _effort: ClassVar[float] = 50  # 500 epochs of 1,600 rows in batches of 400

    scaling: Scaling = "standard"
    discount_unfamiliar: bool = False
    epochs: int | Literal["auto"] = "auto"
    batch_size: int = 400
    learning_rate: float = 3e-3
    weight_decay: float = 1e-5

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        rng = self._rng()
        self.scalers_ = [self._scaler(view) for view in data.views]
        feed = self._feed(data, labels)
        self._train(self._begin(feed, rng), feed, self._schedule(), rng)
        self.familiarity_ = (
            [Familiarity.fit(view, rng, groups) for view in data.views]
            if self.discount_unfamiliar
            else None
        )

    def _scaler(self, view: View) -> Scaler:
        return Scaler.fit(view, self.scaling)

    def _schedule(self) -> Schedule:
        return Schedule(
            self.epochs, self._effort, self.batch_size, self.learning_rate, self.weight_decay
        )

    def _inputs(self, chunk: MultiViewData) -> tuple[list[Array], Array]:
        if self.familiarity_ is None:
            return super()._inputs(chunk)
        each = list(zip(chunk.views, self.scalers_, self.familiarity_, strict=True))
        views = [scale(familiarity.rein(view)) for view, scale, familiarity in each]
        return views, np.stack([familiarity(view) for view, _, familiarity in each])
