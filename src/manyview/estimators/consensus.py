"""The default clusterer as a scikit-learn estimator."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array, stack_rows
from manyview.data.views import MultiViewData
from manyview.device import choose_device
from manyview.encoding.pca import principal_axes
from manyview.estimators.clusterer import UNPLACED, MultiViewClusterer
from manyview.estimators.rules import COUNT, Rule, one_of
from manyview.fitting.graphs import levels
from manyview.fitting.graphs.knn import Graphs, n_neighbours
from manyview.fitting.graphs.landmarks import MAX_LANDMARKS, LandmarkIndex
from manyview.fitting.graphs.partition import Partition
from manyview.fitting.graphs.structure import StructureTest
from manyview.messages import InputError, counted, notify, warn

EMBEDDING_SIZE = 16
REFINED_FROM = 4 * MAX_LANDMARKS  # rows; with fewer, most landmarks have none to average


@dataclass(eq=False, repr=False)
class ConsensusClusterer(MultiViewClusterer):
    """Clustering with nothing to tune, of samples that may lack views.

    The views are balanced and weighted, and joined in neighbour graphs. Given a number, it keeps
    the cut that the graphs and the other cuts support best. Without one, it finds partitions at
    several scales. Up to 5,000 landmarks are clustered; the rest, and new samples, are placed by
    their neighbours among them.

    The model keeps those samples' components, so its file is as private as the data.

    Args:
        n_clusters: how many clusters to find. `auto` chooses, and finds one if none is clear.
        views: how the columns of one table divide into views.
        max_clusters: the most that `auto` may find, if there is to be a limit.
        text_encoder, picture_encoder: a pretrained model's name on the hub, or its folder.
        device: `auto`, `cpu` or `cuda`.

    Attributes:
        stability_: (k,) how well each cluster comes back when samples are left out, from 0 to 1.
        levels_: (n, levels) the partitions worth a look, coarse to fine. `labels_` is one of them.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(120, n_features=8, centers=4, random_state=0)
        >>> model = ConsensusClusterer(views=[4, 4], random_state=0).fit(X)
        >>> np.bincount(model.labels_).tolist(), model.stability_.round(1).tolist()
        ([30, 30, 30, 30], [1.0, 1.0, 1.0, 1.0])
    """

    _rules: ClassVar[dict[str, Rule]] = {"max_clusters": COUNT | one_of(None)}

    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    max_clusters: int | None = None
    text_encoder: str | None = None
    picture_encoder: str | None = None

    @property
    def view_weights_(self) -> pd.Series:
        """Each view's weight, by name. They sum to one."""
        return pd.Series(self.index_.weights[self.schema_.given_order], self.views_, name="weight")

    @property
    def n_clusters_scores_(self) -> pd.Series:
        """The score of each number of clusters that `auto` tried, the best first."""
        scores = pd.Series(self.scores_, dtype=float, name="score").rename_axis("n_clusters")
        return scores.sort_values(ascending=False, kind="stable")

    @property
    def has_structure_(self) -> bool | None:
        """Whether `auto` found clear clusters; None if the number was given."""
        return self.is_clear_

    @property
    def stability_(self) -> Array:
        return self._chosen.stability

    @property
    def level_stability_(self) -> list[Array]:
        """For each of `levels_`, the stability of each of its clusters."""
        return [partition.stability for partition in self.partitions_]

    @property
    def _chosen(self) -> Partition:
        return next(each for each in self.partitions_ if each.n_clusters == self.n_clusters_)

    @property
    def _n_features_out(self) -> int:
        return self.axes_.shape[1]

    def _fit(self, data: MultiViewData) -> Array:
        rng, device = self._rng(), choose_device(self.device)
        self.index_, points, shares = LandmarkIndex.fit(data, device, rng)
        if len(shares) < (needed := 2 if self.n_clusters == "auto" else max(self.n_clusters, 2)):
            raise InputError(
                f"Cannot find {needed} clusters among {counted(len(shares), 'distinct sample')}."
                " Ask for fewer clusters, or bring more varied data."
            )
        self.n_neighbours_ = n_neighbours(len(shares))[1]
        self.structure_: StructureTest | None = StructureTest.of(points, shares)
        if len(data) >= REFINED_FROM:
            self.index_ = self.index_.refined(data, device)
            points, shares = list(self.index_.landmarks), np.ones_like(shares)
        graphs = self.index_.graphs(points, shares, device, rng)
        self.scores_: dict[int, float] = {}
        self.is_clear_: bool | None = None
        if self.n_clusters == "auto":
            self._choose_levels(graphs, rng)
        else:
            self.n_clusters_ = self.n_clusters
            self.partitions_ = [Partition.find(graphs, self.n_clusters, rng)]
        self.centre_, self.axes_, _ = principal_axes(
            self._joint(self.index_.landmarks), EMBEDDING_SIZE, rng
        )
        membership, self.levels_ = self._place_at_levels(data)
        return membership

    def _choose_levels(self, graphs: Graphs, rng: np.random.Generator) -> None:
        found = levels.scan(graphs, self.max_clusters, rng)
        self.scores_ = {count: level.score for count, level in found.items()}
        self.is_clear_ = bool(found) and self._has_clusters()
        self.n_clusters_ = _announce(list(found), self.is_clear_)
        whole = [Partition.whole(graphs.joint.shape[0])]
        self.partitions_ = levels.choose(found, graphs) if self.is_clear_ else whole

    def _has_clusters(self) -> bool:
        """Whether the samples divide more sharply than one cloud does, whatever was asked."""
        if self.is_clear_ is not None or self.structure_ is None:
            return self.is_clear_ is not False
        rng, device = np.random.default_rng(0), choose_device(self.device)
        return self.structure_.is_clear(self.index_, device, rng)

    def _placed(self, rows: Array, n_samples: int) -> None:
        found, self.levels_ = self.levels_, np.full((n_samples, len(self.partitions_)), UNPLACED)
        self.levels_[rows] = found

    def _membership(self, data: MultiViewData) -> Array:
        return np.concatenate([near @ self._chosen.membership for *_, near in self._locate(data)])

    def _place_at_levels(self, data: MultiViewData) -> tuple[Array, Array]:
        """The membership at the chosen level, and (n, levels) the cluster at each."""
        labels = []

        def membership(near: sparse.csr_array) -> Array:
            each = [(near @ p.membership).argmax(axis=1) for p in self.partitions_]
            labels.append(np.column_stack(each).astype(np.int32))
            return near @ self._chosen.membership

        return stack_rows(membership(near) for *_, near in self._locate(data)), np.vstack(labels)

    def _membership_and_levels(self, data: MultiViewData) -> tuple[Array, dict[str, Array]]:
        membership, labels = self._place_at_levels(data)
        each = zip(
            self.partitions_, np.where(data.present.any(axis=1), labels.T, UNPLACED), strict=True
        )
        return membership, {
            f"level:{p.n_clusters}": x for p, x in each if len(self.partitions_) > 1
        }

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
        for chunk in data.chunks("Placing"):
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


def _announce(ranked: list[int], is_clear: bool) -> int:
    """The number of clusters to find, which the user is told of."""
    if is_clear:
        best, *rest = ranked
        runners_up = f" The runners-up are {', '.join(map(str, rest[:3]))}." if rest else ""
        notify(f"Chose {best} clusters, of {min(ranked)} to {max(ranked)} tried.{runners_up}")
        return best
    advice = f"; {ranked[0]} scored best" if ranked else ""
    warn(
        "The data has no clear clusters: one cloud would look much the same, so all samples are "
        f"put in one cluster. To divide them anyway, give the number{advice}."
    )
    return 1
