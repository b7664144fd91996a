"""Whether two views look like the same sample's, whatever its outcome."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from manyview.arrays import cast
from manyview.data.matrices import Array

ROWS_PER_COMPONENT = 8  # with fewer, chance correlations swamp the true ones
MAX_CORRELATION = 0.97  # so that one direction cannot give unbounded evidence
MAX_CHANCE = 0.99  # the squared correlation that is put down to chance, on very few rows
RIDGE = 1e-3  # of the mean variance, so that whitening does not magnify an empty direction
TAIL = 4.0  # nats, beyond which the evidence is compressed, as views are not Gaussian


@dataclass(frozen=True, eq=False)
class CanonicalPair:
    """Two views as jointly Gaussian, by canonical correlation analysis (Hotelling, 1936).

    Attributes:
        first, second: (r, rank) from each view's components to its canonical variates.
        correlation: (rank,) of each pair of variates, less what chance would give.
    """

    first: Array
    second: Array
    correlation: Array

    @classmethod
    def fit(cls, a: Array, b: Array) -> Self:
        """Learn from the (n, r) centred principal components of rows that have both views."""
        n_rows = max(len(a), 1)
        rank = max(min(a.shape[1], n_rows // ROWS_PER_COMPONENT), 1)
        to_a = _whitener(a, rank)
        to_b = _whitener(b, rank)
        left, correlation, right = np.linalg.svd((a @ to_a).T @ (b @ to_b) / n_rows)
        chance = min(2 * rank / n_rows, MAX_CHANCE)  # about that of unrelated views, squared
        adjusted = np.sqrt(((correlation**2 - chance) / (1 - chance)).clip(min=0))
        return cls(to_a @ left, to_b @ right.T, adjusted.clip(max=MAX_CORRELATION))

    def __call__(self, a: Array, b: Array) -> Array:
        """Return (n,) log p(a, b) / (p(a) p(b)).

        In the canonical variates it is -½ Σ [(ρ²(a² + b²) - 2ρab) / (1 - ρ²) + log(1 - ρ²)].
        """
        a = a @ cast(self.first, a)
        b = b @ cast(self.second, b)
        rho = cast(self.correlation, a)
        mismatch = rho * (rho * (a**2 + b**2) - 2 * a * b) / (1 - rho**2)
        return -(mismatch + np.log1p(-(rho**2))).sum(1) / 2


@dataclass(frozen=True, eq=False)
class ViewCorrelation:
    """The likelihood ratio of every two views, as asinh(log ratio / tail)."""

    pairs: tuple[CanonicalPair, ...]
    tail: float

    @classmethod
    def fit(cls, components: Array, present: Array) -> Self:
        """Learn from (V, n, r) components, and (V, n) whether each row has each view."""
        pairs = []
        for u, v in combinations(range(len(components)), 2):
            has_both = present[u] & present[v]
            pairs.append(CanonicalPair.fit(components[u][has_both], components[v][has_both]))
        return cls(tuple(pairs), TAIL)

    def __call__(self, components: Array) -> Array:
        """Return (n, V, V) evidence that two views belong together, with its tails compressed."""
        n_views, n_rows, _ = components.shape
        evidence = np.zeros((n_rows, n_views, n_views), components.dtype)
        for (u, v), pair in zip(combinations(range(n_views), 2), self.pairs, strict=True):
            log_ratio = pair(components[u], components[v])
            evidence[:, u, v] = log_ratio
            evidence[:, v, u] = log_ratio
        return np.arcsinh(evidence / self.tail)


def _whitener(rows: Array, rank: int) -> Array:
    """Return the (r, rank) map that takes the leading components to unit covariance."""
    leading = np.eye(rows.shape[1], rank, dtype=rows.dtype)
    variance, axes = np.linalg.eigh((rows @ leading).T @ (rows @ leading) / max(len(rows), 1))
    return leading @ axes / np.sqrt(variance + RIDGE * variance.mean() + 1e-9)
