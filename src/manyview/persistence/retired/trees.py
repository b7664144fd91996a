"""The trees of format 2, which are arrays of nodes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from manyview.arrays import cast
from manyview.data.matrices import Array
from manyview.engine.learners.base import Form, Output


@dataclass(frozen=True, eq=False)
class NodeTrees:
    """A sum of regression trees.

    Attributes:
        roots: each tree's first node. The other arrays have one entry a node.
        children: (nodes, 2) where a value up to the threshold goes, and where a larger one does.
            A leaf is its own child.
        gap_side: which of those a gap takes.
        sizes: how many training rows came there.
    """

    is_least_squares = True

    roots: Array
    children: Array
    feature: Array
    threshold: Array
    gap_side: Array
    value: Array
    sizes: Array

    @property
    def form(self) -> Form:
        return "raw"

    def __call__(self, x: Array) -> Output:
        n_trees = len(self.roots)
        nodes = np.tile(self.roots, len(x))
        for moving, _, reached in self._descend(x):
            nodes[moving] = reached
        starts = np.arange(len(x) + 1) * n_trees
        leaves = sparse.csr_array((np.ones(len(nodes)), nodes, starts), (len(x), len(self.value)))
        return Output(cast(leaves @ self.value, x))

    def baseline(self, width: int) -> Array:
        return self._node_means()[self.roots].sum(axis=0, dtype=float)[None]

    def slopes(self, x: Array, direction: Array) -> Array:
        """Credit each step on a row's paths to the feature that was split (Saabas, 2014)."""
        means, shares = self._node_means(), np.zeros(x.shape)
        for moving, at, reached in self._descend(x):
            rows = moving // len(self.roots)
            steps = np.sum((means[reached] - means[at]) * direction[rows], axis=1)
            np.add.at(shares, (rows, self.feature[at]), steps)
        return shares

    def _descend(self, values: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Follow every row down every tree.

        Yields:
            At each depth: the paths that go on, of rows times trees; their nodes; and the next.
        """
        n_trees = len(self.roots)
        at = np.tile(self.roots, len(values))
        moving = np.arange(len(at))
        while len(moving):
            cells = values[moving // n_trees, self.feature[at]]
            side = np.where(np.isnan(cells), self.gap_side[at], cells > self.threshold[at])
            reached = self.children[at, side]
            yield moving, at, reached
            goes_on = reached != at
            moving = moving[goes_on]
            at = reached[goes_on]

    def _node_means(self) -> Array:
        """Return the mean value under each node, passed up from the leaves a level at a time."""
        weights = self.sizes[self.children][..., None]
        is_leaf = self.children[:, :1] == self.children[:, 1:]
        means = self.value
        while True:
            mixed = (weights * means[self.children]).sum(axis=1) / weights.sum(axis=1)
            updated = np.where(is_leaf, self.value, mixed.astype(np.float32))
            if np.array_equal(means, updated):
                return means
            means = updated
