"""The base of clusterers that learn an embedding, and centres in it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal, TypeVar

import numpy as np

from manyview.data.matrices import Array, stack_rows
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import Scaling, balanced, scaled
from manyview.engine.clusters.placed import Placement
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.neural.base import NeuralEstimator
from manyview.estimators.rules import Rule, one_of
from manyview.fitting.clustering.search import find_clusters
from manyview.layers.embedding import EmbeddingNetwork
from manyview.nn.loop import Schedule

N = TypeVar("N", bound=EmbeddingNetwork)


@dataclass(eq=False, repr=False)
class NeuralClusterer(MultiViewClusterer, NeuralEstimator[N]):
    """A clusterer that trains one network to embed the samples near its centres.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        scaling: `balanced` gives each view equal weight in at most 64 principal components;
            `standard`, `minmax` and `none` keep the features.
        epochs: passes over the data; `auto` takes a number of steps that grows as √rows.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "scaling": one_of("balanced", "standard", "minmax", "none")
    }
    _effort: ClassVar[float] = 25  # steps for each √rows

    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    scaling: Scaling | Literal["balanced"] = "balanced"
    epochs: int | Literal["auto"] = "auto"
    batch_size: int = 128
    learning_rate: float = 3e-3

    @property
    def _n_features_out(self) -> int:
        return self.network_.centres.shape[1]

    def _fit(self, data: MultiViewData) -> None:
        rng = self._rng()
        self._set_up(data, rng, consult=False)
        self._train(self._begin(rng), self._dataset(data), self._schedule(), rng)

    def _set_up(self, data: MultiViewData, rng: np.random.Generator, consult: bool) -> Array | None:
        """Set the count and the chains. Return the default clusterer's membership, if asked to."""
        membership = None
        if self.n_clusters == "auto" or consult:
            guide_rng = np.random.default_rng(int(rng.integers(2**32)))
            guide, _ = find_clusters(data, self.n_clusters, None, self._first_view, guide_rng)
            self.n_clusters_ = guide.n_clusters
            if consult:
                membership = guide.place(data, embed=False).membership
        else:
            self.n_clusters_ = self.n_clusters
        scaling = self.scaling
        self.chains_ = [
            balanced(view, rng, unit="cell") if scaling == "balanced" else scaled(view, scaling)
            for view in data.views
        ]
        columns = [chain.columns for chain in self.chains_]
        self.preparer_ = self.preparer_.needing(data, columns, reads_depth=True)
        return membership

    def _schedule(self) -> Schedule:
        return Schedule(self.epochs, self._effort, self.batch_size, self.learning_rate)

    def _place(self, data: MultiViewData, embed: bool) -> Placement:
        embeddings = []

        def memberships() -> Iterator[Array]:
            for network, batch, _ in self._run(data):
                if embed:
                    embeddings.append(network.embed(batch).cpu().numpy())
                yield network.log_membership(batch).exp().cpu().numpy()

        membership = stack_rows(memberships())
        return Placement(membership, {}, stack_rows(embeddings) if embed else None)
