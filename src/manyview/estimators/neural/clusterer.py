"""The base of clusterers that learn an embedding, and centres in it."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal, TypeVar

import numpy as np

from manyview.data.matrices import Array, stack_rows
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import Scaling, balanced, scaled
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.consensus import ConsensusClusterer
from manyview.estimators.neural.base import NeuralEstimator
from manyview.estimators.rules import Rule, one_of
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.loop import Schedule

N = TypeVar("N", bound=EmbeddingNetwork)


@dataclass(eq=False, repr=False)
class NeuralClusterer(MultiViewClusterer, NeuralEstimator[N]):
    """Args:
    n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
    scaling: `balanced` gives each view equal weight in at most 64 principal components;
        `standard`, `minmax` and `none` keep the features.
    epochs: passes over the data; `auto` takes a number of steps that grows as √rows.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "scaling": one_of("balanced", "standard", "minmax", "none")
    }
    _effort: ClassVar[float] = 25

    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    scaling: Scaling | Literal["balanced"] = "balanced"
    epochs: int | Literal["auto"] = "auto"
    batch_size: int = 128
    learning_rate: float = 3e-3

    @property
    def _n_features_out(self) -> int:
        return self.network_.centres.shape[1]

    def _fit(self, data: MultiViewData) -> Array:
        rng = self._rng()
        self._prepare(data, rng, consult=False)
        self._train(self._begin(rng), self._dataset(data), self._schedule(), rng)
        return self._membership(data)

    def _prepare(
        self, data: MultiViewData, rng: np.random.Generator, consult: bool
    ) -> Array | None:
        """Set the count and the chains. Returns the default clusterer's membership, if it ran."""
        membership, scaling = None, self.scaling
        if self.n_clusters == "auto" or consult:
            seed = int(rng.integers(2**32))
            guide = ConsensusClusterer(self.n_clusters, device=self.device, random_state=seed)
            membership = guide._fit(data)
            self.n_clusters_ = guide.n_clusters_
        else:
            self.n_clusters_ = self.n_clusters
        self.chains_ = [
            balanced(view, rng, unit="cell") if scaling == "balanced" else scaled(view, scaling)
            for view in data.views
        ]
        return membership

    def _schedule(self) -> Schedule:
        return Schedule(self.epochs, self._effort, self.batch_size, self.learning_rate)

    def _embed(self, data: MultiViewData) -> Array:
        return np.concatenate([net.embed(batch).cpu().numpy() for net, batch, _ in self._run(data)])

    def _membership(self, data: MultiViewData) -> Array:
        chunks = (net.log_membership(batch).exp() for net, batch, _ in self._run(data))
        return stack_rows(chunk.cpu().numpy() for chunk in chunks)
