"""Correcting batches in the joint space, within each kind of sample.

A batch is first shifted as a whole, by those of its rows that have a match elsewhere (Haghverdi et
al., 2018), so a type that it alone has does not pull it. What then still sets it apart within each
of many small, soft clusters is taken out by ridge regression, as in Harmony (Korsunsky et al.,
2019). Unlike there, nothing forces a cluster to hold every batch.

A batch that shares no type with any other cannot be told from a batch effect, and is merged with
the type that is nearest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.batches.names import batch_names
from manyview.encoding.constants import MIN_BATCH
from manyview.engine.clusters.neighbours import link_matrix, nearest
from manyview.engine.clusters.space import JointSpace, Located
from manyview.messages import listing, notify

MAX_BATCH_ROWS = 2000  # show a batch's offset in each kind well enough
MAX_MATCHED = 600  # rows of a batch, and its shift
NEAR_SHARE = 0.03  # of the other side's rows, among which a row looks for its match
FEWEST_PER_KIND = 10  # matches: a centre's nearest one or two are a type's most extreme rows
SHIFT_ROUNDS = 5  # matches lie on facing sides, so one round shifts too little
RIDGE = 0.2  # of the rows that a batch would have in a kind, if all batches had one mix
UNLIKE = 0.03  # the similarity that rows must gain, to be taken for another batch of the same name


@dataclass(frozen=True, eq=False)
class BatchOffsets:
    """A batch's (D,) shift, and the (K, D) offset that it has beyond that in each kind."""

    shift: Array
    by_kind: Array


@dataclass(frozen=True, eq=False)
class Kinds:
    """Many small, overlapping clusters of the corrected training rows.

    Attributes:
        centres: (K, D) their means.
        shares: (K,) of the rows.
        remote: a similarity that few training rows fail to reach with any kind. A row far below it
            is of no known kind, and is only shifted.
        sharpness: by which a similarity becomes the logarithm of a membership.
        rounds: how often memberships are found anew from the corrected rows.
    """

    centres: Array
    shares: Array
    remote: float
    sharpness: float = 20.0
    rounds: int = 3

    def similarity(self, space: JointSpace, rows: Located) -> Array:
        """Return (n, K) each row's similarity to each kind."""
        return space.query_of(rows) @ np.hstack(space.points(self.as_rows(space))).T

    def as_rows(self, space: JointSpace) -> Located:
        """Return the centres, as rows that have every view."""
        return Located(self.centres, np.ones((len(self.centres), len(space.chains)), np.float32))

    def membership(self, space: JointSpace, rows: Located) -> Array:
        """Return (n, K) memberships, which sum to less than 1 for a row of no known kind."""
        odds = np.exp(self.sharpness * (self.similarity(space, rows) - self.remote))
        return odds / (1 + odds.sum(axis=1, keepdims=True))

    def corrected(self, space: JointSpace, rows: Located, offsets: BatchOffsets) -> Located:
        """Take a batch's offsets out of its rows. No row's result depends on the others."""
        shifted = moved(space, rows, offsets.shift)
        corrected = shifted
        for _ in range(self.rounds):
            corrected = moved(space, shifted, self.membership(space, corrected) @ offsets.by_kind)
        return corrected

    def offsets_of(self, space: JointSpace, rows: Located) -> BatchOffsets:
        """Estimate the offsets of a new batch, as Symphony does (Kang et al., 2021).

        It is not shifted if that would take it further from the kinds.
        """
        shift, gain = self.shift_and_gain(space, rows)
        if gain <= 0:
            shift = np.zeros_like(shift)
        shifted = corrected = moved(space, rows, shift)
        ridge = ridge_of(len(rows) * self.shares)
        for _ in range(self.rounds):
            membership = self.membership(space, corrected)
            counts, totals = sums_by_kind(space, shifted, membership)
            by_kind = (totals - counts * self.centres) / (counts + ridge)
            corrected = moved(space, shifted, membership @ by_kind)
        return BatchOffsets(shift, by_kind)

    def shift_and_gain(self, space: JointSpace, rows: Located) -> tuple[Array, float]:
        """Return the rows' (D,) shift, and how much more like a kind they are without it."""
        shift = matching_shift(space, rows, self.as_rows(space), are_kinds=True)
        before = self.similarity(space, rows).max(axis=1)
        after = self.similarity(space, moved(space, rows, shift)).max(axis=1)
        return shift, float(np.mean(after - before))


@dataclass(frozen=True, eq=False)
class Integration:
    """The kinds of training row, and the offsets of the batches that are `known`, by name."""

    kinds: Kinds
    known: Mapping[str, BatchOffsets]

    def knowing(self, space: JointSpace, data: MultiViewData) -> Self:
        """Return the same with the offsets of the data's batches, where they have enough rows."""
        if data.batches is None:
            return self
        known = dict(self.known)
        reused = []
        for name, places in rows_by_batch(data).items():
            if len(places) < MIN_BATCH:
                continue
            most = MAX_MATCHED if name in known else MAX_BATCH_ROWS
            rows = space.locate(data.take(subsample(places, most)))
            if name in known:
                if not self._is_unlike(space, rows, known[name]):
                    continue
                reused.append(name)
            known[name] = self.kinds.offsets_of(space, rows)
        if reused:
            notify(
                f"The samples of batch {listing(sorted(reused))} lie away from the training batch "
                "of that name, so they are aligned as a new batch."
            )
        return replace(self, known=known)

    def __call__(self, space: JointSpace, rows: Located, batches: Mapping[str, Array]) -> Located:
        """Correct the rows of each known batch, given their positions by the batch's name."""
        coordinates = rows.coordinates.copy()
        for name in batches.keys() & self.known.keys():
            batch = self.kinds.corrected(space, rows.take(batches[name]), self.known[name])
            coordinates[batches[name]] = batch.coordinates
        return Located(coordinates, rows.shares)

    def _is_unlike(self, space: JointSpace, rows: Located, learnt: BatchOffsets) -> bool:
        """Return whether rows still need a shift after the correction that their name has."""
        _, gain = self.kinds.shift_and_gain(space, self.kinds.corrected(space, rows, learnt))
        return gain > UNLIKE + 1 / len(rows)


def rows_by_batch(data: MultiViewData) -> dict[str, Array]:
    """Return the positions of each batch's rows, by its name; nothing if there are no batches."""
    if data.batches is None:
        return {}
    names = pd.Series(batch_names(data.batches))
    return names.groupby(names).indices


def moved(space: JointSpace, rows: Located, offsets: Array) -> Located:
    """Return the rows less the offsets, in the views that they have."""
    return Located(rows.coordinates - offsets * space.by_coordinate(rows.shares > 0), rows.shares)


def sums_by_kind(space: JointSpace, rows: Located, membership: Array) -> tuple[Array, Array]:
    """Return (K, D) how many of the rows have each coordinate in each kind, and its total."""
    counts = space.by_coordinate(membership.T @ (rows.shares > 0))
    return counts, membership.T @ rows.coordinates


def ridge_of(expected_rows: Array) -> Array:
    """Return (K, 1) the penalty on an offset in each kind, as a number of rows without one."""
    return (RIDGE * expected_rows + 1)[:, None]


def matching_shift(
    space: JointSpace, rows: Located, reference: Located, are_kinds: bool = False
) -> Array:
    """Return (D,) how far the rows lie from their mutual nearest neighbours in the reference.

    The shift is shrunk as far as chance could explain it (James and Stein, 1961). If the reference
    rows `are_kinds`, each has several matches, which together weigh as the rows nearest to it do.
    """
    rows = rows.take(subsample(len(rows), MAX_MATCHED))
    targets = np.hstack(space.points(reference))
    fewest = FEWEST_PER_KIND if are_kinds else 1
    shift = np.zeros(rows.coordinates.shape[1], np.float32)
    for _ in range(SHIFT_ROUNDS):
        queries = space.query_of(moved(space, rows, shift))
        matched, matches = _mutual_neighbours(queries, targets, fewest)
        in_both = (rows.shares[matched] > 0) & (reference.shares[matches] > 0)
        has_both = space.by_coordinate(in_both)
        differences = (rows.coordinates[matched] - reference.coordinates[matches]) * has_both
        weights = _by_mix(queries, targets, matches) if are_kinds else np.ones(len(matches))
        shift = (weights @ differences / (weights @ has_both).clip(1e-12)).astype(np.float32)
    variance = np.square(differences - shift * has_both).mean(axis=0).sum()
    chance = variance / len(np.unique(matched))
    return shift * max(1 - float(chance) / (float(shift @ shift) + 1e-12), 0)


def _by_mix(rows: Array, kinds: Array, matches: Array) -> Array:
    """Return each match's part of the rows that are nearest to its kind.

    A type that the batch lacks has kinds too. Their matches are its few most ambiguous rows, and
    at equal weights those would draw a batch of one type into the type next to it.
    """
    n_nearest = np.bincount((rows @ kinds.T).argmax(axis=1), minlength=len(kinds))
    return n_nearest[matches] / np.bincount(matches)[matches]


def _mutual_neighbours(first: Array, second: Array, fewest: int) -> tuple[Array, Array]:
    """Return the positions of the pairs of rows that are each among the other's nearest."""

    def links(queries: Array, rows: Array, fewest: int) -> sparse.csr_array:
        count = int(np.clip(np.ceil(NEAR_SHARE * len(rows)), fewest, len(rows)))
        neighbours = nearest(queries, rows, count)[1]
        return link_matrix(neighbours, np.ones(neighbours.shape), len(rows))

    return (links(first, second, 1) * links(second, first, fewest).T).nonzero()
