"""The base of classifiers that train one network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.recipes import Scaling, scaled
from manyview.estimators.classifier import MultiViewClassifier
from manyview.estimators.neural.base import N, NeuralEstimator
from manyview.estimators.rules import FLAG, Rule, one_of
from manyview.nn.loop import Schedule
from manyview.outcomes.classes import ClassTarget
from manyview.persistence.model_file import Sections


@dataclass(eq=False, repr=False, kw_only=True)
class NeuralClassifier(MultiViewClassifier, NeuralEstimator[N]):
    """A classifier that trains one network on the scaled views.

    Args:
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

    @property
    def familiarity(self) -> Sequence[Familiarity] | None:
        return self.familiarity_

    def _fit(self, data: MultiViewData, target: ClassTarget) -> None:
        self.classes_ = target.classes
        rng = self._rng()
        # A method that cannot hide a view lets a discounted one fade to 0, which must be its mean.
        options = {"clip": self.discount_unfamiliar, "centre": not self.allows_missing_views}
        self.chains_ = [scaled(view, self.scaling, **options) for view in data.views]
        self._train(self._begin(rng), self._dataset(data, target.values), self._schedule(), rng)
        self.familiarity_: list[Familiarity] | None = None
        if self.discount_unfamiliar:
            self.familiarity_ = [Familiarity.fit(view, rng, target.groups) for view in data.views]

    def _schedule(self) -> Schedule:
        return Schedule(
            self.epochs, self._effort, self.batch_size, self.learning_rate, self.weight_decay
        )

    def _presence(self, chunk: MultiViewData) -> Array:
        if self.familiarity_ is None:
            return super()._presence(chunk)
        pairs = zip(self.familiarity_, chunk.views, strict=True)
        return np.stack([familiarity(view) for familiarity, view in pairs])

    def _sections(self) -> Sections:
        return {**super()._sections(), "classes": self.classes_, "familiarity": self.familiarity_}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        self.classes_ = sections["classes"]
        self.familiarity_ = sections["familiarity"]
        super()._restore(sections)
