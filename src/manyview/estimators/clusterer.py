"""The base of every clusterer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils._set_output import _get_output_config

from manyview.data import scverse
from manyview.data.convert import with_pandas_tables
from manyview.data.labels import annotated
from manyview.data.matrices import Array
from manyview.data.subjects import name_order
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.preparer import Prepared, prepare_training
from manyview.encoding.summary import Summary
from manyview.engine.clusters.map import with_map
from manyview.engine.clusters.placed import UNPLACED, Placed, Placement
from manyview.engine.clusters.scanpy import add_to_modalities
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.rules import COUNT
from manyview.fitting.clustering.gaps import warn_if_clusters_follow_gaps
from manyview.messages import InputError, counted, listing, warn
from manyview.notebook import Card
from manyview.persistence.model_file import Sections

# So many rows and features of a view show a gross shift, and keep the file small.
DRIFT_ROWS = 1000
DRIFT_FEATURES = 100
MANY_DISAGREEING = 0.05  # of the samples; fewer may be doublets, or chance
MAX_REORDERED = 2**26  # stored values of a view; a copy of more would take gigabytes


class MultiViewClusterer(
    ClusterMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, MultiViewEstimator, ABC
):
    """An estimator that finds clusters, and places later samples in them.

    Attributes:
        labels_: each training sample's cluster, from 0; -1 for a sample without any view.
        confidence_: each training sample's membership of its cluster.
        n_clusters_: the number of clusters.
    """

    _corrects_counts: ClassVar[bool] = False  # whether it takes batches out of counts by itself

    n_clusters: int | Literal["auto"]
    n_clusters_: int

    def fit(self, X: Any, y: Any = None, *, batches: Any = None) -> Self:
        """Find the clusters.

        Args:
            X: a table, a dict or list of views, an AnnData, a MuData, or `MultiViewData`. A
                table is an array, one of pandas, polars or Arrow, or a list of dicts.
            y: is not looked at, nor are any labels that `X` carries.
            batches: each sample's batch, whose effect is then taken out first.

        Returns:
            The fitted estimator.
        """
        self._fit_and_place(X, batches, embed=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, batches: Any = None) -> Array:
        """Find the clusters, and embed the same samples.

        Args:
            X: the samples, as for `fit`.
            y: is not looked at.
            batches: each sample's batch, whose effect is then taken out first.

        Returns:
            (n, d) coordinates, as `transform` gives them.
        """
        X = with_pandas_tables(X)  # a stream can be read only once
        return self.fit(X, batches=batches).transform(X, batches=batches)

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """Place samples in the clusters.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n,) the most probable cluster of each sample; -1 for a sample without any view.
        """
        return self._placed(X, batches, embed=False).labels

    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Say how far each sample belongs to each cluster.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n, k) memberships. Each row sums to one.
        """
        return self._placed(X, batches, embed=False).membership

    def transform(self, X: Any, *, batches: Any = None) -> Array:
        """Embed samples in the space that all the views share.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n, d) coordinates.
        """
        placed = self._placed(X, batches, embed=True)
        # scikit-learn takes a frame's index from `X` only where that is one frame.
        if _get_output_config("transform", self)["dense"] == "pandas":
            return pd.DataFrame(placed.embedding, placed.prepared.samples)
        return placed.embedding

    def assign(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """Give the table that the commands write: each sample's cluster and confidence.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            One row for each sample, indexed by a DataFrame's index, or as an AnnData's `obs` is.
        """
        return self._placed(X, batches, embed=False).table()

    def markers(self, X: Any, top: int = 10, *, batches: Any = None) -> pd.DataFrame:
        """Find the features that most set each cluster apart.

        There are no p-values: they would be invalid on the data that made the clusters. A text's
        features are its words, and an embedding has none.

        Args:
            X: the samples among which to look.
            top: how many features to list for each cluster and view.
            batches: each sample's batch, to correct.

        Returns:
            One row for each marker. `effect` is Cohen's d of the cluster against the rest. Counts
            are compared without their depth, and only those that a cluster has more of are listed.
        """
        COUNT.check("top", top)
        return self._placed(X, batches, embed=False).markers(top)

    def axes(self, X: Any, top: int = 5, *, batches: Any = None) -> pd.DataFrame:
        """Say what drives each axis of `transform`.

        Args:
            X: the samples among which to look.
            top: how many features to list for each axis and view.
            batches: each sample's batch, to correct.

        Returns:
            For each axis and view, the share of the view's variance that the axis explains, and
            the features that correlate most with it.
        """
        COUNT.check("top", top)
        return self._placed(X, batches, embed=True).axes(top)

    def answer(self, prepared: Prepared) -> Placed:
        return self._placed(prepared, None, embed=True)

    def fit_answer(self, X: Any) -> Placed:
        """Do `fit`, and return the pass that it made over the samples, with their embedding."""
        placed, whole, rows = self._fit_and_place(X, None, embed=True)
        return placed.among(whole, rows)

    @property
    def familiarity(self) -> Sequence[Familiarity]:
        return self.familiarity_

    @property
    def _first_view(self) -> int:
        """The position, in the inner order, of the view that was given first."""
        return self.preparer_.schema.given_order[0]

    @property
    @abstractmethod
    def _n_features_out(self) -> int:
        """The width of the embedding, from which scikit-learn names its columns."""

    @abstractmethod
    def _fit(self, data: MultiViewData) -> None:
        """Learn from prepared rows, and set `n_clusters_`."""

    @abstractmethod
    def _place(self, data: MultiViewData, embed: bool) -> Placement:
        """Place prepared rows, and `embed` them if that is wanted too."""

    def _annotate(self, X: scverse.Annotated, prepared: Prepared, key: str) -> None:
        placed = self.answer(prepared)
        scverse.add_results(X, placed.table(), with_map(placed.embedding), None, key)
        add_to_modalities(X, placed, key)

    def _placed(self, X: Any, batches: Any, embed: bool) -> Placed:
        prepared = self.prepare(X, batches=batches)
        return Placed.of(prepared, self._place(prepared.data, embed))

    def _fit_and_place(
        self, X: Any, batches: Any, embed: bool
    ) -> tuple[Placed, MultiViewData, Array]:
        """Return the placed training rows, all the samples, and those rows' places among them."""
        with self._fitting(X) as given:
            whole = annotated(given.data, not given.was_table, batches=batches)
            rows = self._training_rows(whole)
            prepared, rows = prepare_training(
                replace(given, data=whole),
                rows,
                self.pretrained_models,
                keeps_counts=self._corrects_counts,
            )
            self.preparer_ = prepared.preparer
            self._fit(prepared.data)
            placed = Placed.of(prepared, self._place(prepared.data, embed))
            self.preparer_ = self.preparer_.with_groups(prepared.data, placed.labels)
            placed = replace(placed, prepared=replace(prepared, preparer=self.preparer_))
            self._remember_training(placed, rows, len(whole))
            self.familiarity_ = _fit_familiarity(prepared.data, self._rng())
            warn_if_clusters_follow_gaps(prepared.data, placed.labels)
            _tell_of_disagreement(placed)
        return placed, whole, rows

    def _training_rows(self, data: MultiViewData) -> Array:
        """Return the rows that have a view, in an order that does not depend on the file's.

        Very large data stays in its own order, which changes no more than another seed would.
        """
        rows = np.flatnonzero(data.present.any(axis=1))
        fewest = 2 if self.n_clusters == "auto" else max(self.n_clusters, 2)
        if len(rows) < fewest:
            raise InputError(
                f"Cannot find {fewest} clusters in {counted(len(rows), 'sample')}. Ask for fewer "
                "clusters, or bring more samples."
            )
        if len(rows) < len(data):
            n_empty = counted(len(data) - len(rows), "sample")
            warn(f"No view has data for {n_empty}; their cluster is {UNPLACED}.")
        if any(view.values.size > MAX_REORDERED for view in data.views):
            return rows
        return rows[name_order(data.samples[rows])]

    def _remember_training(self, placed: Placed, rows: Array, n_samples: int) -> None:
        """Keep the clusters of the training `rows`, among all the samples that were given."""
        self.labels_ = np.full(n_samples, UNPLACED)
        self.labels_[rows] = placed.labels
        self.confidence_ = np.full(n_samples, 1 / self.n_clusters_)
        self.confidence_[rows] = placed.membership.max(axis=1)

    def _card(self) -> Card:
        clusters = counted(self.n_clusters_, "cluster")
        samples = counted(len(self.labels_), "sample")
        return super()._card().adding(f"Found {clusters} in {samples}.")

    def _sections(self) -> Sections:
        clusters = {
            "count": self.n_clusters_,
            "labels": self.labels_,
            "confidence": self.confidence_,
        }
        return {**super()._sections(), "clusters": clusters, "familiarity": self.familiarity_}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        self.n_clusters_ = sections["clusters"]["count"]
        self.labels_ = sections["clusters"]["labels"]
        self.confidence_ = sections["clusters"]["confidence"]
        self.familiarity_ = sections["familiarity"]
        super()._restore(sections)


def _tell_of_disagreement(placed: Placed) -> None:
    """Warn of each view that does not go with the others in many samples."""
    disagreeing = placed.disagreeing_view
    for view in sorted(placed.prepared.data.view_names):
        samples = placed.prepared.samples[disagreeing == view]
        if len(samples) >= MANY_DISAGREEING * len(placed):
            warn(
                f"In {counted(len(samples), 'sample')}, view {view!r} does not go with the others, "
                f"and counts for little: {listing(samples, 3)}. Its rows may be mixed up. The "
                "column disagreeing_view of the clusters' table names them all."
            )


def _fit_familiarity(data: MultiViewData, rng: np.random.Generator) -> list[Familiarity]:
    """Keep enough of each view's most varied features to tell whether later rows are unlike it."""
    samples = [
        view.take(rng.permutation(np.flatnonzero(view.present))[:DRIFT_ROWS]) for view in data.views
    ]
    familiarity = []
    for view in samples:
        most_varied = np.argsort(-Summary.of(view.measured()).std)[:DRIFT_FEATURES]
        familiarity.append(Familiarity.fit(view, rng, None, np.sort(most_varied)))
    return familiarity
