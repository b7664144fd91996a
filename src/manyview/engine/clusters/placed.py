"""One pass of a clusterer over prepared rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array, Rows, row_chunks, stack_rows
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData, View
from manyview.encoding.counts import on_log_scale
from manyview.encoding.encoders.text import TextEncoder
from manyview.encoding.preparer import Prepared
from manyview.encoding.view_encoding import Encoding
from manyview.engine.answers import Answers, indexed_by_sample
from manyview.engine.assessment import probability_columns
from manyview.engine.clusters.axes import describe_axes
from manyview.engine.clusters.markers import find_markers

UNPLACED = -1  # the cluster of a sample that has no view, as scikit-learn marks noise
DISAGREEING = 0.5  # the reliability below which a view is more likely another sample's


@dataclass(frozen=True, eq=False)
class Placement:
    """Where a method puts n rows.

    Attributes:
        membership: (n, k) how far each row belongs to each cluster.
        levels: (n,) the clusters at each level, by its number of clusters, if there are several.
        embedding: (n, d), if it was asked for.
        view_weights: (n, V) each view's part in placing each row, from a method that weighs them.
        view_reliability: (n, V) from such a method, how far each view is believed; 0 if missing.
    """

    membership: Array
    levels: Mapping[int, Array]
    embedding: Array | None
    view_weights: Array | None = None
    view_reliability: Array | None = None

    def take(self, rows: Rows) -> Self:
        return self.changed(lambda values: values[rows], rows)

    def changed(self, select: Callable[[Array], Array], rows: Rows) -> Self:
        """Return the placement of other `rows`, whose matrices are taken by `select`."""
        matrices = self.embedding, self.view_weights, self.view_reliability
        embedding, weights, reliability = (None if x is None else select(x) for x in matrices)
        levels = {count: labels[rows] for count, labels in self.levels.items()}
        return type(self)(select(self.membership), levels, embedding, weights, reliability)


@dataclass(frozen=True, eq=False)
class Placed(Answers):
    """Rows with their clusters. A row without any view belongs to every cluster alike."""

    placement: Placement

    @classmethod
    def of(cls, prepared: Prepared, placement: Placement) -> Self:
        """Join rows to their placement, in which those without any view become `UNPLACED`."""
        is_empty = ~prepared.data.present.any(axis=1)
        placement.membership[is_empty] = 1 / placement.membership.shape[1]
        for labels in placement.levels.values():
            labels[is_empty] = UNPLACED
        return cls(prepared, placement)

    @property
    def membership(self) -> Array:
        return self.placement.membership

    @property
    def levels(self) -> Mapping[int, Array]:
        return self.placement.levels

    @property
    def embedding(self) -> Array:
        assert self.placement.embedding is not None
        return self.placement.embedding

    @cached_property
    def labels(self) -> Array:
        """(n,) the most probable cluster of each row, or `UNPLACED`."""
        has_view = self.prepared.data.present.any(axis=1)
        return np.where(has_view, self.membership.argmax(axis=1), UNPLACED)

    def take(self, rows: Rows) -> Self:
        return replace(self, prepared=self.prepared.take(rows), placement=self.placement.take(rows))

    def subsample(self, count: int) -> Self:
        """Return all the rows, or `count` of them, the same at every call."""
        return self if len(self) <= count else self.take(subsample(len(self), count))

    def among(self, whole: MultiViewData, rows: Array) -> Self:
        """Return these training rows, which are the `rows` of `whole`, in its order."""
        places = np.full(len(whole), -1)
        places[rows] = np.arange(len(rows))
        placement = self.placement.changed(lambda values: _in_places(values, places), places)
        return self.of(self.prepared.among(whole, places), placement)

    def table(self) -> pd.DataFrame:
        """Return each row's cluster, confidence, memberships, levels and view weights."""
        columns = {
            "sample": self.prepared.samples,
            "cluster": self.labels,
            "confidence": self.membership.max(axis=1),
            **probability_columns(np.arange(self.membership.shape[1]), self.membership),
            **{f"level:{count}": labels for count, labels in self.levels.items()},
        }
        if self.view_weights is not None:
            columns["disagreeing_view"] = self.disagreeing_view
            columns |= {f"weight:{view}": x.to_numpy() for view, x in self.view_weights.items()}
        return indexed_by_sample(pd.DataFrame(columns), self.prepared.samples)

    @property
    def view_weights(self) -> pd.DataFrame | None:
        """Each view's part in placing each row, by position, if several views were weighed."""
        weights, schema = self.placement.view_weights, self.prepared.schema
        if weights is None or weights.shape[1] < 2:
            return None
        return pd.DataFrame(weights[:, schema.given_order], columns=schema.view_names)

    @property
    def disagreeing_view(self) -> Array:
        """(n,) the view that least goes with a row's others, or an empty string if all agree."""
        if self.placement.view_reliability is None:
            return np.full(len(self), "")
        data = self.prepared.data
        reliability = np.where(data.present, self.placement.view_reliability, 1)
        names = np.array(data.view_names)[reliability.argmin(axis=1)]
        return np.where(reliability.min(axis=1) < DISAGREEING, names, "")

    def markers(self, top: int) -> pd.DataFrame:
        """Return the `top` features of each view that most set each cluster apart."""
        named = self._named_features()
        views = [on_log_scale(view, np.arange(count)) for view, count in named if count]
        return find_markers(views, self.labels, self.membership.shape[1], top)

    def axes(self, top: int) -> pd.DataFrame:
        """Return the `top` features of each view that follow each axis of the embedding."""
        views, counts = zip(*self._named_features(), strict=True)
        return describe_axes(views, counts, self.embedding, top)

    def _named_features(self) -> list[tuple[View, int]]:
        """Return the views in the given order, and how many of their first features have names."""
        schema, views = self.prepared.schema, self.prepared.data.views
        return [
            (views[v], _n_named(encoding, views[v]))
            for v, encoding in zip(schema.given_order, schema.encodings, strict=True)
        ]


def _n_named(encoding: Encoding, view: View) -> int:
    """Return how many of a view's first features have names: a text's words, but no embedding."""
    encoder = encoding.encoders.get(0)
    if isinstance(encoder, TextEncoder):
        return len(encoder.tfidf.terms)
    return 0 if encoding.kind else view.width


def _in_places(values: Array, places: Array) -> Array:
    """Return the rows at these places, and zeros where the place is -1. They may lie on disk."""
    runs = (places[rows] for rows in row_chunks(len(places), values.shape[1]))
    return stack_rows(values[run] * (run >= 0)[:, None] for run in runs)
