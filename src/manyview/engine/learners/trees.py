"""The base learner `trees`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from torch import Tensor

from manyview.data.matrices import Array
from manyview.engine.constants import (
    BOOSTED_FEATURES,
    BOOSTED_LEAVES,
    BOOSTING_RATE,
    MAX_LEAVES,
    MAX_SPLIT_TARGETS,
    MAX_TREE_ROWS,
    MIN_LEAF,
    N_ROUNDS,
    N_TREES,
    ROWS_A_ROUND,
    TRIED_FEATURES,
)
from manyview.engine.learners.base import Prediction, TrainingSet
from manyview.engine.projection import Features
from manyview.outcomes.base import Outcome

Grown = tuple[Any, Array, Array]  # scikit-learn's tree, the columns that it saw, each node's value


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of regression trees on the features as they are, gaps included.

    Two are fitted: extremely randomised trees (Geurts et al., 2006), and gradient boosting
    (Friedman, 2001) on the features that those found the most useful. Both split on ranks, so
    that no heavy tail or wild cell matters.

    Attributes:
        roots: each tree's first node. The other arrays have one entry a node.
        children: (nodes, 2) where a value up to the threshold goes, and where a larger one does.
            A leaf is its own child.
        gap_side: which of those a gap takes.
    """

    joins_views: ClassVar[bool] = True

    roots: Array
    children: Array
    feature: Array
    threshold: Array
    gap_side: Array
    value: Array
    sizes: Array

    @classmethod
    def fit(cls, rows: TrainingSet, rng: np.random.Generator) -> list[Self]:
        values = rows.features.raw.numpy()
        targets = rows.targets.cpu().numpy()
        ranks = _ranks(values)
        forest = _forest(ranks, targets, round(rows.effort * N_TREES), MIN_LEAF, rng)
        gain = sum(tree.compute_feature_importances(normalize=False) for tree, *_ in forest)
        best = np.argsort(-gain, kind="stable")[:BOOSTED_FEATURES]
        boosted = _boost(ranks, targets, best, round(rows.effort * N_ROUNDS), rng)
        return [cls._gather(grown, values, ranks) for grown in (forest, boosted)]

    @classmethod
    def forest(
        cls, values: Array, targets: Array, n_trees: int, min_leaf: int, rng: np.random.Generator
    ) -> Self:
        ranks = _ranks(values)
        return cls._gather(_forest(ranks, targets, n_trees, min_leaf, rng), values, ranks)

    def __call__(self, features: Features, outcome: Outcome) -> Prediction:
        values = features.raw.numpy()
        if features.gate.shape[1]:
            estimates = self._gated(values, features.gate)
        else:
            estimates = torch.from_numpy(self.estimate(values)).to(features.plain)
        return Prediction(outcome.from_estimates(estimates[:, None]))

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

    def _gated(self, values: Array, gate: Tensor) -> Tensor:
        """Sum the roots' means, and each step on a row's paths times the gate of its feature."""
        means = self._node_means()
        total = torch.tensor(means[self.roots].sum(axis=0)).repeat(len(values), 1)
        for moving, at, reached in self._descend(values):
            rows = torch.from_numpy(moving // len(self.roots))
            steps = torch.from_numpy(means[reached] - means[at])
            total = total.index_add(0, rows, gate[rows, self.feature[at], None] * steps)
        return total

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

    def estimate(self, values: Array) -> Array:
        """Return (n, T) the sum of the leaves that each row reaches."""
        n_trees = len(self.roots)
        nodes = np.tile(self.roots, len(values))
        for moving, _, reached in self._descend(values):
            nodes[moving] = reached
        starts = np.arange(len(values) + 1) * n_trees
        leaves = sparse.csr_array(
            (np.ones(len(nodes)), nodes, starts), (len(values), len(self.value))
        )
        return leaves @ self.value

    @classmethod
    def _gather(cls, grown: Sequence[Grown], values: Array, ranks: Array) -> Self:
        """Put the trees in one set of arrays, with thresholds in the features' own units."""
        trees = [tree for tree, *_ in grown]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([t.children_left, t.children_right]) for t in trees])
        itself = np.arange(len(children))[:, None]
        is_leaf = children[:, :1] < 0
        children = np.where(is_leaf, itself, children + roots.repeat(sizes)[:, None])
        feature = np.concatenate([columns[tree.feature.clip(0)] for tree, columns, _ in grown])
        threshold = np.concatenate([tree.threshold for tree in trees])
        splits = ~is_leaf[:, 0] & np.isfinite(threshold)  # at infinity, a split is on gaps alone
        sorted_ranks = np.sort(ranks, axis=0)
        sorted_values = np.sort(values, axis=0)
        counts = np.isfinite(values).sum(axis=0).clip(1)
        for j in np.unique(feature[splits]):
            at = splits & (feature == j)
            known = slice(counts[j])
            threshold[at] = np.interp(
                threshold[at], sorted_ranks[known, j], sorted_values[known, j]
            )
        gap_side = 1 - np.concatenate([tree.missing_go_to_left for tree in trees]).astype(np.int8)
        value = np.vstack([value for *_, value in grown]).astype(np.float32)
        n_rows = np.concatenate([tree.n_node_samples for tree in trees]).astype(np.int16)
        links = children.astype(np.int32), feature.astype(np.int32)
        return cls(roots, *links, threshold, gap_side, value, n_rows)


def _ranks(values: Array) -> Array:
    ranks = pd.DataFrame(values).rank().to_numpy(np.float32)
    return np.where(np.isnan(ranks).all(axis=0), np.float32(0), ranks)


def _forest(
    ranks: Array, targets: Array, n_trees: int, min_leaf: int, rng: np.random.Generator
) -> list[Grown]:
    width = ranks.shape[1]
    tried = int(np.clip(TRIED_FEATURES * width**0.5, 1, (width + 1) // 2))
    model = ExtraTreeRegressor(
        min_samples_leaf=min_leaf,
        max_features=tried,
        max_leaf_nodes=MAX_LEAVES if len(ranks) > MAX_LEAVES * min_leaf else None,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    grown = (_grow(model, ranks, targets, rng) for _ in range(n_trees))
    return [(tree, np.arange(width), means / n_trees) for tree, means, _ in grown]


def _boost(
    ranks: Array, targets: Array, columns: Array, n_rounds: int, rng: np.random.Generator
) -> list[Grown]:
    model = DecisionTreeRegressor(
        min_samples_leaf=MIN_LEAF,
        max_leaf_nodes=BOOSTED_LEAVES,
        random_state=np.random.RandomState(rng.integers(2**31)),
    )
    ranks = np.ascontiguousarray(ranks[:, columns])
    residual = targets.copy()
    grown = []
    n_rounds = min(len(ranks) // ROWS_A_ROUND + 1, n_rounds)
    # A fold has fewer rounds than the final fit, and must still predict on the same scale.
    scale = BOOSTING_RATE / (1 - (1 - BOOSTING_RATE) ** n_rounds)
    for _ in range(n_rounds):
        tree, means, leaves = _grow(model, ranks, residual, rng)
        residual -= BOOSTING_RATE * means[leaves]
        grown.append((tree, columns, scale * means))
    return grown


def _grow(
    model: DecisionTreeRegressor, ranks: Array, targets: Array, rng: np.random.Generator
) -> tuple[Any, Array, Array]:
    """Grow one tree, and return it, its leaves' mean targets, and each row's leaf.

    Many targets are split by a random projection of them (Joly et al., 2014), and many rows by a
    sample of them. The leaves' values come from all of both.
    """
    rows = rng.choice(len(ranks), MAX_TREE_ROWS) if len(ranks) > MAX_TREE_ROWS else slice(None)
    wanted = targets[rows]
    if wanted.shape[1] > MAX_SPLIT_TARGETS:
        wanted = wanted @ rng.standard_normal((wanted.shape[1], MAX_SPLIT_TARGETS))
    # Checking the input takes as long as growing a small tree. It is needed only to find the gaps.
    has_gaps = bool(np.isnan(ranks).any())
    with config_context(skip_parameter_validation=True):
        tree = model.fit(ranks[rows], wanted, check_input=has_gaps).tree_
    leaves = tree.apply(ranks)
    sums = torch.zeros(tree.node_count, targets.shape[1]).index_add_(
        0, torch.from_numpy(leaves), torch.from_numpy(targets).float()
    )
    return tree, sums.numpy() / np.bincount(leaves, minlength=len(sums)).clip(1)[:, None], leaves
