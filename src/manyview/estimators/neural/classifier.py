"""The base of classifiers that train one network."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.recipes import Scaling, scaled
from manyview.estimators.classifier import MultiViewClassifier
from manyview.estimators.neural.base import N, NeuralEstimator
from manyview.estimators.rules import FLAG, Rule, one_of
from manyview.nn.loop import Schedule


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
        # A method that cannot hide a view lets a discounted one fade to 0, which must be its mean.
        options = {"clip": self.discount_unfamiliar, "centre": not self.allows_missing_views}
        self.chains_ = [scaled(view, self.scaling, **options) for view in data.views]
        self._train(self._begin(rng), self._dataset(data, labels), self._schedule(), rng)
        self.familiarity_ = (
            [Familiarity.fit(view, rng, groups) for view in data.views]
            if self.discount_unfamiliar
            else None
        )

    def _schedule(self) -> Schedule:
        return Schedule(
            self.epochs, self._effort, self.batch_size, self.learning_rate, self.weight_decay
        )

    def _presence(self, chunk: MultiViewData) -> Array:
        if self.familiarity_ is None:
            return super()._presence(chunk)
        return np.stack([f(view) for view, f in zip(chunk.views, self.familiarity_, strict=True)])
