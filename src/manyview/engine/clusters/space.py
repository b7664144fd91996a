"""The space in which the default clusterer compares samples, by just the views that they have."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array, Rows, row_chunks, stack_rows, take_rows
from manyview.data.views import MultiViewData
from manyview.encoding.chain import Chain
from manyview.encoding.steps import Sphere
from manyview.messages import progress


@dataclass(frozen=True, eq=False)
class Located:
    """Some n rows in a `JointSpace`.

    Attributes:
        coordinates: (n, D) the principal components of all the views, side by side.
        shares: (n, V) how far each view counts for each row, from 0 if it is missing to 1.
    """

    coordinates: Array
    shares: Array

    @classmethod
    def stack(cls, runs: Iterable["Located"], n_views: int) -> Self:
        """Join runs of rows in single precision, on disk if they are many."""
        joined = stack_rows(np.hstack([x.coordinates, x.shares], dtype=np.float32) for x in runs)
        return cls(joined[:, :-n_views], joined[:, -n_views:])

    def __len__(self) -> int:
        return len(self.shares)

    def take(self, rows: Rows) -> Self:
        return type(self)(take_rows(self.coordinates, rows), self.shares[rows])

    def runs(self) -> Iterator[tuple[slice, Self]]:
        """Yield a few rows at a time, with their positions."""
        return ((rows, self.take(rows)) for rows in row_chunks(*self.coordinates.shape))


@dataclass(frozen=True, eq=False)
class JointSpace:
    """Each view's principal components, which are compared on a sphere of its own.

    Attributes:
        usual: (V,) the share of each view's cells that a complete sample has.
        weights: (V,) of the views.
    """

    chains: tuple[Chain, ...]
    spheres: tuple[Sphere, ...]
    usual: Array
    weights: Array

    @property
    def widths(self) -> list[int]:
        return [chain.width for chain in self.chains]

    def locate(self, data: MultiViewData) -> Located:
        """Return the rows here, with no correction of batches."""
        pairs = list(zip(self.chains, data.views, strict=True))
        coordinates = [
            np.vstack([chain(view.take(rows)) for rows in row_chunks(len(data), view.width)])
            for chain, view in pairs
        ]
        completeness = [view.completeness(chain.columns) for chain, view in pairs]
        shares = np.column_stack(completeness) / self.usual
        return Located(np.hstack(coordinates), shares.clip(max=1))

    def chunks(self, data: MultiViewData, work: str) -> Iterator[MultiViewData]:
        """Yield as many rows at a time as fit in memory here, and show the progress of the work."""
        runs = list(row_chunks(len(data), sum(self.widths)))
        return iter([data]) if len(runs) == 1 else map(data.take, progress(runs, work))

    def by_view(self, coordinates: Array) -> list[Array]:
        """Split (n, D) coordinates into those of each view."""
        return np.hsplit(coordinates, np.cumsum(self.widths)[:-1])

    def by_coordinate(self, of_views: Array) -> Array:
        """Repeat a value of each view, in the last axis, for each of its coordinates."""
        return of_views.repeat(self.widths, axis=-1)

    def points(self, rows: Located) -> list[Array]:
        """Return the rows on each view's sphere, and at its centre where they lack the view."""
        views = zip(self.spheres, self.by_view(rows.coordinates), rows.shares.T, strict=True)
        return [sphere(view) * (share > 0)[:, None] for sphere, view, share in views]

    def view_weights(self, shares: Array) -> Array:
        """Return (n, V) each view's weight in each row. They sum to 1, unless it has no view."""
        weights = shares * self.weights.astype(shares.dtype)
        return weights / weights.sum(axis=1, keepdims=True).clip(1e-12)

    def query(self, points: Sequence[Array], shares: Array) -> Array:
        """Return rows whose inner product with a complete row is 1 if all shared views agree."""
        weights = self.view_weights(shares)
        return np.hstack([view * weights[:, [v]] for v, view in enumerate(points)])

    def query_of(self, rows: Located) -> Array:
        """Return the `query` of located rows."""
        return self.query(self.points(rows), rows.shares)

    def side_by_side(self, points: Sequence[Array]) -> Array:
        """Return the views' points as one matrix, in which each view has its weight."""
        pairs = zip(self.weights, points, strict=True)
        return np.hstack([weight**0.5 * view for weight, view in pairs])
