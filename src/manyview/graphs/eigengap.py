"""How many clusters there are, if there are any."""

from collections.abc import Callable
from typing import Self

import numpy as np

from manyview.data.views import Array
from manyview.graphs.knn import Graphs
from manyview.graphs.spectrum import spectrum
from manyview.parts import part

ROWS_PER_CLUSTER = 4  # the fewest, on average, at the largest number tried
NULL_ROWS, FEWEST_NULLS, MOST_NULLS = 5000, 3, 20
OFFSET = 0.005  # eigenvalues below this are all "cut off", and their ratios mean nothing
CLEAR = 3.0  # deviations, which one cloud seldom reaches at any of its eigenvalues


@part("eigengap")
class EigengapSelector:
    """Scores each number of clusters by the eigengap, against a Gaussian of the same covariance.

    k clusters give k small eigenvalues and then a jump. A single stretched cloud has jumps too,
    so the Gaussian's are taken off.

    Attributes:
        scores: for k = 2, 3, ..., the jump of the log eigenvalue after the kth, beyond the null's.
            It is discounted where the modularity that k clusters could reach is low, since the
            first few jumps are large on most data.
        clarity: the most that any eigenvalue lies below the null's, in the null's deviations.
        is_clear: whether that is enough to speak of clusters.
    """

    scores: Array
    clarity: float
    is_clear: bool

    @classmethod
    def fit(
        cls, graphs: Graphs, draw_null: Callable[[], Graphs], most: int, rng: np.random.Generator
    ) -> Self:
        n_rows = graphs.joint.shape[0]
        most = min(most, n_rows // ROWS_PER_CLUSTER)
        if most < 2:
            return cls(np.zeros(0), 0.0, False)

        def spectra(each: Graphs) -> Array:
            return np.array([spectrum(graph, most + 1, rng)[0] for graph in each.candidates()])

        def level(values: Array) -> Array:
            return np.log(values[:, 1:] + OFFSET).mean(axis=0)

        values = spectra(graphs)
        n_nulls = int(np.clip(NULL_ROWS // n_rows, FEWEST_NULLS, MOST_NULLS))
        nulls = np.array([level(spectra(draw_null())) for _ in range(n_nulls)])
        depth, spread = nulls.mean(axis=0) - level(values), nulls.std(axis=0, ddof=1)
        sizes = np.arange(1, most + 1)
        modularity = (1 - (1 + values.mean(axis=0)[:most].cumsum()) / sizes)[1:].clip(1e-3)
        clarity = float((depth / (np.maximum(spread, spread.mean()) + 0.015)).max())
        return cls(-np.diff(depth) * (modularity / modularity.max()) ** 3, clarity, clarity > CLEAR)

    @property
    def ranked(self) -> list[int]:
        """The numbers that were tried, the best first."""
        return (2 + np.argsort(-self.scores, kind="stable")).tolist()
