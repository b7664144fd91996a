"""The default clusterer as a scikit-learn estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.views import Array, MultiViewData
from manyview.graphs.eigengap import EigengapSelector
from manyview.graphs.knn import Graphs, n_neighbours
from manyview.graphs.landmarks import NEARLY_COMPLETE, LandmarkIndex
from manyview.graphs.partition import Partition
from manyview.messages import InputError, counted, notify, warn
from manyview.models.clusterer import MultiViewClusterer
from manyview.models.rules import COUNT, Rule
from manyview.nn.device import choose_device
from manyview.preprocessing.pca import principal_axes

EMBEDDING_SIZE = 16


@dataclass(eq=False, repr=False)
class ConsensusClusterer(MultiViewClusterer):
    """Clustering with nothing to tune, of samples that may lack views.

    The views are balanced and weighted, several neighbour graphs are clustered spectrally, and
    the partition that all the views support best is kept. Up to 5,000 samples are clustered
    in this way; the rest, and new samples, are placed by their neighbours among them.

    The model keeps those samples' components, so its file is as private as the data.

    Args:
        n_clusters: how many clusters to find. `auto` chooses, and finds one if none is clear.
        views: how the columns of one table divide into views.
        max_clusters: the largest number that `auto` tries.
        text_encoder, picture_encoder: a pretrained model's name on the hub, or its folder.
        device: `auto`, `cpu` or `cuda`.

    Attributes:
        stability_: (k,) how well each cluster comes back when samples are left out, from 0 to 1.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(120, n_features=8, centers=4, random_state=0)
        >>> model = ConsensusClusterer(views=[4, 4], random_state=0).fit(X)
        >>> np.bincount(model.labels_).tolist(), model.stability_.round(1).tolist()
        ([30, 30, 30, 30], [1.0, 1.0, 1.0, 1.0])
    """

    _rules: ClassVar[dict[str, Rule]] = {"max_clusters": COUNT}

    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    max_clusters: int = 30
    text_encoder: str | None = None
    picture_encoder: str | None = None

    @property
    def view_weights_(self) -> pd.Series:
        """Each view's weight, by name. They sum to one."""
        return pd.Series(self.index_.weights[self.schema_.given_order], self.views_, name="weight")

    @property
    def n_clusters_scores_(self) -> pd.Series:
        """The score of each number of clusters that `auto` tried, the best first."""
        scores = self.selector_.scores if self.selector_ else np.zeros(0)
        tried = pd.RangeIndex(2, 2 + len(scores), name="n_clusters")
        return pd.Series(scores, tried, name="score").sort_values(ascending=False, kind="stable")

    @property
    def has_structure_(self) -> bool | None:
        """Whether `auto` found clear clusters; None if the number was given."""
        return self.selector_.is_clear if self.selector_ else None

    @property
    def _n_features_out(self) -> int:
        return self.axes_.shape[1]

    def _fit(self, data: MultiViewData) -> Array:
        rng, device = self._rng(), choose_device(self.device)
        self.index_, landmarks = LandmarkIndex.fit(data, device, rng)
        if len(landmarks) < (needed := 2 if self.n_clusters == "auto" else max(self.n_clusters, 2)):
            raise InputError(
                f"Cannot find {needed} clusters among {counted(len(landmarks), 'distinct sample')}."
                " Ask for fewer clusters, or bring more varied data."
            )
        points, shares = self.index_.locate(landmarks)
        self.n_neighbours_ = n_neighbours(len(landmarks))[1]
        link = partial(
            Graphs.build,
            complete=shares >= NEARLY_COMPLETE,
            weights=self.index_.weights,
            device=device,
            rng=rng,
        )
        graphs = link(self.index_.query(points, shares), self.index_.landmarks)

        def draw_null() -> Graphs:
            cloud = self.index_.draw_gaussian(rng)
            return link(self.index_.query(cloud, shares), cloud)

        if self.n_clusters == "auto":
            self.selector_: EigengapSelector | None = EigengapSelector.fit(
                graphs, draw_null, self.max_clusters, rng
            )
            self.n_clusters_ = _announce(self.selector_)
        else:
            self.selector_, self.n_clusters_ = None, self.n_clusters
        partition = Partition.find(graphs, self.n_clusters_, rng)
        self.landmark_membership_, self.stability_ = partition.membership, partition.stability
        self.centre_, self.axes_, _ = principal_axes(
            self._joint(self.index_.landmarks), EMBEDDING_SIZE, rng
        )
        return self._membership(data)

    def _membership(self, data: MultiViewData) -> Array:
        return np.concatenate([near @ self.landmark_membership_ for *_, near in self._locate(data)])

    def _embed(self, data: MultiViewData) -> Array:
        """Principal components of the balanced views. Neighbours stand in for what a row lacks."""
        chunks = []
        for points, shares, near in self._locate(data):
            each = zip(points, shares.T[..., None], self.index_.landmarks, strict=True)
            filled = [share * own + (1 - share) * (near @ known) for own, share, known in each]
            seen = shares.any(axis=1, keepdims=True)
            chunks.append((self._joint(filled) - self.centre_) @ self.axes_ * seen)
        return np.concatenate(chunks)

    def _locate(self, data: MultiViewData) -> Iterator[tuple[list[Array], Array, sparse.csr_array]]:
        device = choose_device(self.device)
        for chunk in data.chunks():
            points, shares = self.index_.locate(chunk)
            yield (
                points,
                shares,
                self.index_.neighbour_weights(points, shares, self.n_neighbours_, device),
            )

    def _joint(self, points: Sequence[Array]) -> Array:
        return np.hstack(
            [w**0.5 * each for w, each in zip(self.index_.weights, points, strict=True)]
        )


def _announce(selector: EigengapSelector) -> int:
    """The number of clusters to find, which the user is told of."""
    if selector.is_clear:
        best, *rest = selector.ranked
        runners_up = f" The runners-up are {', '.join(map(str, rest[:3]))}." if rest else ""
        notify(f"Chose {best} clusters, of 2 to {max(selector.ranked)} tried.{runners_up}")
        return best
    advice = f"; {selector.ranked[0]} scored best" if selector.ranked else ""
    warn(
        "The data has no clear clusters: one Gaussian cloud would look much the same, so all "
        f"samples are put in one cluster. To divide them anyway, give the number{advice}."
    )
    return 1
