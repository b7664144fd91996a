"""The base of every clusterer."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils._set_output import _get_output_config

from manyview.data import convert
from manyview.data.labels import annotated
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.encoders.text import TextEncoder
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.summary import Summary
from manyview.engine.assessment import indexed_by_sample
from manyview.engine.clusters.axes import describe_axes
from manyview.engine.clusters.markers import find_markers
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.rules import COUNT
from manyview.fitting.gaps import warn_if_clusters_follow_gaps
from manyview.messages import InputError, counted, warn

UNPLACED = -1  # the cluster of a sample that has no view, as scikit-learn marks noise
DRIFT_ROWS, DRIFT_FEATURES = 1000, 100  # show a gross shift, and keep the file small


class MultiViewClusterer(
    ClusterMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, MultiViewEstimator, ABC
):
    """Attributes:
    labels_: each training sample's cluster, from 0; -1 for a sample without any view.
    confidence_: each training sample's membership of its cluster.
    n_clusters_: the number of clusters.
    """

    n_clusters: Any
    n_clusters_: int

    @property
    @abstractmethod
    def _n_features_out(self) -> int:
        """The width of the embedding, from which scikit-learn names its columns."""

    def fit(self, X: Any, y: Any = None, *, batches: Any = None) -> Self:
        """Find the clusters. Neither `y` nor any labels that `X` carries are looked at.

        With `batches`, each row's batch, the location and the scale of each are corrected first.
        """
        with self._fitting(X) as given:
            data = annotated(given.data, not given.was_table, batches=batches)
            self._fit_input(replace(given, data=data))
        return self

    def fit_transform(self, X: Any, y: Any = None, *, batches: Any = None) -> Array:
        return self.fit(X, batches=batches).transform(X, batches=batches)

    def _fit_input(self, given: convert.Input) -> None:
        rows = np.flatnonzero(given.data.present.any(axis=1))
        fewest = 2 if self.n_clusters == "auto" else max(self.n_clusters, 2)
        if len(rows) < fewest:
            raise InputError(
                f"Cannot find {fewest} clusters in {counted(len(rows), 'sample')}. Ask for fewer "
                "clusters, or bring more samples."
            )
        if empty := len(given.data) - len(rows):
            warn(f"No view has data for {counted(empty, 'sample')}; their cluster is {UNPLACED}.")
        data, rows = self._learn_schema(given, rows)
        membership = self._fit(data)
        self.labels_ = np.full(len(given.data), UNPLACED)
        self.confidence_ = np.full(len(given.data), 1 / self.n_clusters_)
        self.labels_[rows] = membership.argmax(axis=1)
        self.confidence_[rows] = membership.max(axis=1)
        self._placed(rows, len(given.data))
        self.familiarity_ = _familiarities(data, self._rng())
        warn_if_clusters_follow_gaps(data, self.labels_[rows])

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """(n,) the most probable cluster of each sample; -1 for a sample without any view."""
        X = self._in_batches(X, batches)
        return self._place(self._conform(X))[0]

    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """(n, k) how far each sample belongs to each cluster. Rows sum to one."""
        X = self._in_batches(X, batches)
        return self._place(self._conform(X))[1]

    def transform(self, X: Any, *, batches: Any = None) -> Array:
        """(n, d) the embedding that all the views share."""
        X = self._in_batches(X, batches)
        data = self._conform(X)
        embedding = self._embed(data)
        # scikit-learn takes a frame's index from `X` only where that is one frame.
        as_frame = _get_output_config("transform", self)["dense"] == "pandas"
        return pd.DataFrame(embedding, data.samples) if as_frame else embedding

    def assign(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """One row a sample, with its cluster and confidence: the table that the commands write.

        It is indexed as the samples are: by a DataFrame's index, or as an AnnData's `obs` is.
        """
        X = self._in_batches(X, batches)
        data = self._conform(X)
        found, levels = self._membership_and_levels(data)
        labels, membership = _likeliest(found, data)
        columns = {"sample": data.samples, "cluster": labels, "confidence": membership.max(axis=1)}
        columns |= {f"probability:{k}": p for k, p in enumerate(membership.T)}
        columns |= levels
        return indexed_by_sample(pd.DataFrame(columns), data.samples)

    def markers(self, X: Any, top: int = 10, *, batches: Any = None) -> pd.DataFrame:
        """For each cluster and view, the `top` features that most set the cluster apart in `X`.

        `effect` is Cohen's d of the cluster against the rest. There are no p-values: they would
        be invalid on the data that made the clusters. A text's features are its words, and an
        embedding has none.
        """
        X = self._in_batches(X, batches)
        COUNT.check("top", top)
        data = self._conform(X)
        views = [view.select(np.arange(n)) for view, n in zip(*self._named(data), strict=True) if n]
        return find_markers(views, self._place(data)[0], self.n_clusters_, top)

    def axes(self, X: Any, top: int = 5, *, batches: Any = None) -> pd.DataFrame:
        """What drives each axis of `transform`.

        For each axis and view: the share of the view's variance that the axis explains, and the
        `top` features that correlate most with it.
        """
        COUNT.check("top", top)
        data = self._conform(self._in_batches(X, batches))
        return describe_axes(*self._named(data), self._embed(data), top)

    def _named(self, data: MultiViewData) -> tuple[list[View], list[int]]:
        """The views in the given order, and how many of their first features have a meaning."""
        views, counts = [data.views[v] for v in self.schema_.given_order], []
        for view, encoding in zip(views, self.schema_.encodings, strict=True):
            encoder = encoding.encoders.get(0)
            counts.append(
                len(encoder.tfidf.terms)
                if isinstance(encoder, TextEncoder)
                else view.width * (not encoding.kind)
            )
        return views, counts

    def _placed(self, rows: Array, n_samples: int) -> None:
        """Called once the training `rows` are known among all that were given."""

    def _membership_and_levels(self, data: MultiViewData) -> tuple[Array, dict[str, Array]]:
        """Also the clusters at each level, by the name of its column, if there are several."""
        return self._membership(data), {}

    def _prediction_table(self, X: Any) -> pd.DataFrame:
        return self.assign(X)

    def _embedding(self, X: Any) -> Array:
        return self._embed(self._conform_quietly(X))

    @abstractmethod
    def _fit(self, data: MultiViewData) -> Array:
        """Learn from checked rows, set `n_clusters_`, and return their (n, k) membership."""

    @abstractmethod
    def _membership(self, data: MultiViewData) -> Array: ...

    @abstractmethod
    def _embed(self, data: MultiViewData) -> Array: ...

    def _place(self, data: MultiViewData) -> tuple[Array, Array]:
        return _likeliest(self._membership(data), data)


def _likeliest(membership: Array, data: MultiViewData) -> tuple[Array, Array]:
    seen = data.present.any(axis=1)
    membership[~seen] = 1 / membership.shape[1]
    return np.where(seen, membership.argmax(axis=1), UNPLACED), membership


def _familiarities(data: MultiViewData, rng: np.random.Generator) -> list[Familiarity]:
    """Enough of each view to tell later whether a batch is unlike it: its most varied features."""
    views = [v.take(rng.permutation(np.flatnonzero(v.present))[:DRIFT_ROWS]) for v in data.views]
    columns = [np.sort(np.argsort(-Summary.of(v.measured()).std)[:DRIFT_FEATURES]) for v in views]
    return [Familiarity.fit(v, rng, None, c) for v, c in zip(views, columns, strict=True)]
