"""The default clusterer as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.clusters.placed import UNPLACED, Placed, Placement
from manyview.estimators.clusterer import MultiViewClusterer
from manyview.estimators.rules import COUNT, Rule, one_of
from manyview.fitting.clustering.search import find_clusters
from manyview.persistence.model_file import Sections
from manyview.threads import count_threads, thread_limit

FEW_ROWS = 100  # are placed in less time than it takes to limit the threads


@dataclass(eq=False, repr=False)
class ConsensusClusterer(MultiViewClusterer):
    """Clustering with nothing to tune, of samples that may lack views.

    Each view is normalised for its kind, as raw counts of genes, proteins or peaks are, and the
    views are weighted and joined in neighbour graphs. Batches are aligned within each kind of
    sample. Without a number, it keeps the partition whose clusters are most separate and persist
    over resolutions, or says that there are none. Samples, old and new, are placed by their nearest
    centroids, each a mean of about ten training samples.

    Args:
        n_clusters: how many clusters to find. `auto` chooses, and finds one if none is clear.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        max_clusters: the most that `auto` may find, if there is to be a limit.
        text_encoder: a pretrained model for columns of text: its name on the hub, or its folder.
        picture_encoder: the same, for columns of pictures.
        n_jobs: how many threads to use; by default all that OpenMP may.
        device: `auto`, `cpu` or `cuda`, for the pretrained encoders.
        random_state: the seed.

    Attributes:
        labels_: each training sample's cluster, from 0; -1 for a sample without any view.
        confidence_: each training sample's membership of its cluster.
        n_clusters_: the number of clusters.
        levels_: (n, levels) nested partitions, coarse to fine. `labels_` is one of them.

    Examples:
        >>> import numpy as np
        >>> from sklearn.datasets import make_blobs
        >>> X, _ = make_blobs(120, n_features=8, centers=4, random_state=0)
        >>> model = ConsensusClusterer(views=[4, 4], random_state=0).fit(X)
        >>> np.bincount(model.labels_).tolist(), model.stability_.round(1).tolist()
        ([30, 30, 30, 30], [1.0, 1.0, 1.0, 1.0])
    """

    _corrects_counts: ClassVar[bool] = True
    _rules: ClassVar[dict[str, Rule]] = {"max_clusters": COUNT | one_of(None)}

    n_clusters: int | Literal["auto"] = "auto"
    _: KW_ONLY
    max_clusters: int | None = None
    text_encoder: str | None = None
    picture_encoder: str | None = None
    n_jobs: int | None = None

    @property
    def view_weights_(self) -> pd.Series:
        """Each view's weight, by name. They sum to one."""
        weights = self.placer_.locator.space.weights[self.preparer_.schema.given_order]
        return pd.Series(weights, self.views_, name="weight")

    @property
    def n_clusters_scores_(self) -> pd.Series:
        """The score of each number of clusters that `auto` tried, the best first."""
        scores = pd.Series(self.search_.scores, dtype=float, name="score")
        return scores.rename_axis("n_clusters").sort_values(ascending=False, kind="stable")

    @property
    def has_structure_(self) -> bool | None:
        """Whether `auto` found clear clusters; None if the number was given."""
        return self.search_.is_clear if self.n_clusters == "auto" else None

    @property
    def gradient_(self) -> pd.DataFrame | None:
        """The features along a gradient, with their correlation, if the samples lie along one."""
        gradient = self.search_.gradient
        return None if gradient is None else gradient.to_frame()

    @property
    def stability_(self) -> Array:
        """(k,) how well each cluster comes back when samples are left out, from 0 to 1."""
        return self.search_.stabilities[self.placer_.chosen]

    @property
    def level_stability_(self) -> list[Array]:
        """For each of `levels_`, the stability of each of its clusters."""
        return list(self.search_.stabilities)

    @property
    def _n_features_out(self) -> int:
        return self.placer_.axes.shape[1]

    def _fit(self, data: MultiViewData) -> None:
        with thread_limit(count_threads(self.n_jobs)):
            self.placer_, self.search_ = find_clusters(
                data, self.n_clusters, self.max_clusters, self._first_view, self._rng()
            )
        self.n_clusters_ = self.placer_.n_clusters
        columns = [chain.columns for chain in self.placer_.locator.space.chains]
        self.preparer_ = self.preparer_.needing(data, columns, reads_depth=True)

    def _place(self, data: MultiViewData, embed: bool) -> Placement:
        if len(data) <= FEW_ROWS:
            return self.placer_.place(data, embed)
        with thread_limit(count_threads(self.n_jobs)):
            return self.placer_.place(data, embed)

    def _remember_training(self, placed: Placed, rows: Array, n_samples: int) -> None:
        super()._remember_training(placed, rows, n_samples)
        levels = list(placed.levels.values()) or [placed.labels]
        self.levels_ = np.full((n_samples, len(levels)), UNPLACED)
        self.levels_[rows] = np.column_stack(levels)

    def _sections(self) -> Sections:
        sections = {"placer": self.placer_, "search": self.search_, "levels": self.levels_}
        return {**super()._sections(), **sections}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        super()._restore(sections)
        self.placer_ = sections["placer"]
        self.search_ = sections["search"]
        self.levels_ = sections["levels"]
