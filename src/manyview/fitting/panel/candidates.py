"""The columns that a panel may have, on one scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from manyview.data.kinds import DATES
from manyview.data.matrices import Array, row_chunks
from manyview.data.views import MultiViewData, View
from manyview.encoding.fences import end_of_tail, quantiles
from manyview.encoding.steps import Impute
from manyview.encoding.summary import Summary
from manyview.encoding.view_encoding import Encoding
from manyview.engine.rows import ByRow
from manyview.messages import InputError, Option, listing, notify
from manyview.outcomes.numbers import MOST_SLIPS

MAX_SPARSE_CELLS = 2**27  # of a sparse view, once it is dense: half a gigabyte
TWO_VALUES_APART = 2.0  # deviations, as those of an even split are. A rare one is not magnified.


@dataclass(frozen=True, eq=False)
class Columns(ByRow):
    """p encoded columns, in the order of the views. Each field has an entry for each.

    Attributes:
        views, positions: its view, and its place there.
        features: numbers the user's columns through all the views. A category's levels share one.
        is_level: whether it is the indicator of such a level.
    """

    views: Array
    positions: Array
    features: Array
    is_level: Array

    @classmethod
    def printable(cls, encodings: Sequence[Encoding]) -> Self:
        """List the numbers, the levels of categories, and each date's count of days."""
        parts = []
        left_out = []
        n_features = 0
        for v, encoding in enumerate(encodings):
            sources = encoding.sources
            dates = [j for j, kind in encoding.kinds.items() if kind in DATES]
            is_days = np.isin(sources, dates) & (np.diff(sources, prepend=-1) > 0)
            positions = np.flatnonzero(is_days | ~np.isin(sources, list(encoding.encoders)))
            is_level = np.isin(sources[positions], list(encoding.categories))
            features = n_features + sources[positions]
            parts.append(cls(np.full(len(positions), v), positions, features, is_level))
            left_out += [encoding.feature_names[j] for j in encoding.encoders if j not in dates]
            n_features += encoding.width
        columns = cls.join(parts)
        if not len(columns):
            raise InputError(
                f"A panel needs numbers, categories or dates, and {listing(left_out)} is free "
                "text. Use ",
                Option("method", "trusted"),
                ", the default predictor.",
            )
        if left_out:
            notify(f"Left out of the panel, as no formula can hold free text: {listing(left_out)}.")
        return columns

    def blocks(self, data: MultiViewData) -> Iterator[tuple[Array, Array]]:
        """Yield a few columns' places here, and their (n, b) values with NaN for gaps."""
        for v in np.unique(self.views):
            places = np.flatnonzero(self.views == v)
            for run in row_chunks(len(places), len(data)):
                yield places[run], data.views[v].select(self.positions[places[run]]).dense()


@dataclass(frozen=True, eq=False)
class Scaling(ByRow):
    """Standardises p columns for fitting. No outcome has a part in it.

    Attributes:
        low, high: beyond these a training cell is a slip, and is fitted as a gap.
        means: within those. They fill the gaps.
        units: deviations; for a column of two values, half the step between them.
        is_two_valued, varies: as in `Summary`.
    """

    low: Array
    high: Array
    means: Array
    units: Array
    is_two_valued: Array
    varies: Array

    @classmethod
    def fit(cls, values: Array, weights: Array) -> Self:
        filled = Impute(np.nan_to_num(quantiles(values, [0.5])[0]))(values)
        low, high = -_limit_of_slips(-filled), _limit_of_slips(filled)
        values = np.where((values < low) | (values > high), np.nan, values)
        summary = Summary.of(values)
        known = weights @ ~np.isnan(values)
        means = weights @ np.nan_to_num(values) / np.where(known > 0, known, 1)
        units = np.where(summary.is_two_valued, summary.span / TWO_VALUES_APART, summary.std)
        varies = summary.varies & (units > 0)
        return cls(low, high, means, np.where(varies, units, 1), summary.is_two_valued, varies)

    def __call__(self, values: Array) -> Array:
        """Return (n, p) standardised values, with 0 for a gap or a slip."""
        is_used = (values >= self.low) & (values <= self.high) & self.varies
        return np.where(is_used, values - self.means, 0) / self.units


@dataclass(frozen=True, eq=False)
class Candidates:
    """Some columns, and (n, p) their standardised values `x` in some rows."""

    columns: Columns
    scaling: Scaling
    x: Array

    @classmethod
    def fit(cls, columns: Columns, data: MultiViewData, weights: Array, forced: Array) -> Self:
        """Scale the columns on these rows. Of a huge sparse view, the emptiest are left out."""
        is_kept = np.isin(columns.features, forced)
        for v, view in enumerate(data.views):
            is_here = columns.views == v
            is_kept[is_here] |= _fullest(view)[columns.positions[is_here]]
        columns = columns[is_kept]
        x = np.empty((len(data), len(columns)), np.float32)
        scalings = []
        for places, values in columns.blocks(data):
            scalings.append(Scaling.fit(values, weights))
            x[:, places] = scalings[-1](values)
        return cls(columns, Scaling.join(scalings), x)

    def only(self, features: Array, data: MultiViewData) -> Self:
        """Return the columns of some features, on the same scale, in other rows."""
        is_kept = np.isin(self.columns.features, features)
        columns, scaling = self.columns[is_kept], self.scaling[is_kept]
        values = np.hstack([block for _, block in columns.blocks(data)])
        return type(self)(columns, scaling, scaling(values))


def _limit_of_slips(cells: Array) -> Array:
    """Return (d,) the end of each column's tail, or infinity if more than a few cells pass it.

    One slip would otherwise halve a coefficient. It has no say in where the tail ends.
    """
    rank = -min(2, len(cells))
    second_highest = np.partition(cells, rank, axis=0)[rank]
    end = end_of_tail(np.minimum(cells, second_highest))
    return np.where((cells > end).sum(axis=0) <= MOST_SLIPS, end, np.inf)


def _fullest(view: View) -> Array:
    """Return (d,) which columns can be held as dense ones."""
    most = MAX_SPARSE_CELLS // len(view.present)
    if isinstance(view.values, np.ndarray) or view.width <= most:
        return np.ones(view.width, bool)
    notify(f"The panel tries the {most:,} features of view {view.name!r} that are least often 0.")
    counts = np.bincount(sparse.csr_array(view.values).indices, minlength=view.width)
    return np.isin(np.arange(view.width), np.argsort(-counts, kind="stable")[:most])


def feature_names(encodings: Sequence[Encoding]) -> list[str]:
    """Return `view:feature` for each of the user's columns, as `Columns.features` numbers them."""
    return [f"{view.name}:{name}" for view in encodings for name in view.feature_names]


def forced_features(
    always: Sequence[str], encodings: Sequence[Encoding], columns: Columns
) -> Array:
    """Return the numbers of the features that are named, with or without their views."""
    full_names = np.array(feature_names(encodings), dtype=object)
    bare_names = np.array([name for view in encodings for name in view.feature_names], dtype=object)
    forced = []
    for name in always:
        matches = np.flatnonzero(full_names == name)
        if not len(matches):
            matches = np.flatnonzero(bare_names == name)
        if not len(matches):
            problem = f"the data has no {name!r}. It has {listing(full_names)}."
        elif len(matches) > 1:
            problem = f"several views have {name!r}. Choose among {listing(full_names[matches])}."
        elif matches[0] not in columns.features:
            problem = f"{name!r} is free text, which no formula can hold. Leave it out."
        else:
            forced.append(matches[0])
            continue
        raise InputError(Option("always"), f" must be names of columns, but {problem}")
    return np.unique(np.array(forced, int))
