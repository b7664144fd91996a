"""Whether two views look like the same sample's, whatever its outcome."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import torch
from torch import Tensor

from manyview.engine.constants import CCA_TAIL, MAX_CORRELATION, ROWS_PER_COMPONENT


@dataclass(frozen=True, eq=False)
class CanonicalPair:
    """Two views as jointly Gaussian, by canonical correlation analysis (Hotelling, 1936).

    Attributes:
        first, second: (r, rank) from each view's components to its canonical variates.
        correlation: (rank,) of each pair of variates, less what chance would give.
    """

    first: Tensor
    second: Tensor
    correlation: Tensor

    @classmethod
    def fit(cls, a: Tensor, b: Tensor) -> Self:
        """Learn from the (n, r) centred principal components of rows that have both views."""
        n_rows = max(len(a), 1)
        rank = max(min(a.shape[1], n_rows // ROWS_PER_COMPONENT), 1)
        to_a = _whitener(a, rank)
        to_b = _whitener(b, rank)
        left, correlation, right = torch.linalg.svd((a @ to_a).T @ (b @ to_b) / n_rows)
        chance = min(2 * rank / n_rows, 0.99)  # about the squared correlation of unrelated views
        adjusted = ((correlation.square() - chance) / (1 - chance)).clamp_min(0).sqrt()
        return cls(
            (to_a @ left).cpu(), (to_b @ right.T).cpu(), adjusted.clamp_max(MAX_CORRELATION).cpu()
        )

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        """Return (n,) log p(a, b) / (p(a) p(b)).

        In the canonical variates it is -½ Σ [(ρ²(a² + b²) - 2ρab) / (1 - ρ²) + log(1 - ρ²)].
        """
        a = a @ self.first.to(a)
        b = b @ self.second.to(b)
        rho = self.correlation.to(a)
        mismatch = rho * (rho * (a.square() + b.square()) - 2 * a * b) / (1 - rho.square())
        return -(mismatch + torch.log1p(-rho.square())).sum(1) / 2


@dataclass(frozen=True, eq=False)
class ViewCorrelation:
    """The likelihood ratio of every two views, as asinh(log ratio / tail)."""

    pairs: tuple[CanonicalPair, ...]
    tail: float

    @classmethod
    def fit(cls, components: Tensor, present: Tensor) -> Self:
        """Learn from (V, n, r) components, and (V, n) whether each row has each view."""
        pairs = []
        for u, v in combinations(range(len(components)), 2):
            has_both = present[u] & present[v]
            pairs.append(CanonicalPair.fit(components[u][has_both], components[v][has_both]))
        return cls(tuple(pairs), CCA_TAIL)

    def __call__(self, components: Tensor) -> Tensor:
        """Return (n, V, V) evidence that two views belong together, with its tails compressed."""
        n_views, n_rows, _ = components.shape
        evidence = components.new_zeros(n_rows, n_views, n_views)
        for (u, v), pair in zip(combinations(range(n_views), 2), self.pairs, strict=True):
            log_ratio = pair(components[u], components[v])
            evidence[:, u, v] = log_ratio
            evidence[:, v, u] = log_ratio
        return (evidence / self.tail).asinh()


def _whitener(rows: Tensor, rank: int) -> Tensor:
    """Return the (r, rank) map that takes the leading components to unit covariance."""
    leading = torch.eye(rows.shape[1], rank).to(rows)
    variance, axes = torch.linalg.eigh((rows @ leading).T @ (rows @ leading) / max(len(rows), 1))
    return leading @ axes * (variance + 1e-3 * variance.mean() + 1e-9).rsqrt()
