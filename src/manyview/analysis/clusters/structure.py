"""How clear, how stable and how nested the clusters of a `ConsensusClusterer` are."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.estimators.consensus import ConsensusClusterer
from manyview.fitting.graphs.cuts import overlap

TIE = 0.98  # of the best score, which varies by about so much between seeds


@dataclass(frozen=True, eq=False)
class Levels:
    """The partitions that are worth a look, from coarse to fine.

    Attributes:
        counts: the number of clusters at each level.
        chosen: the number that the model uses.
        flows: for each level but the last, (clusters, next clusters) the samples that they share.
    """

    counts: list[int]
    chosen: int
    flows: list[Array]

    @classmethod
    def of(cls, model: ConsensusClusterer) -> Self:
        counts = [len(stability) for stability in model.level_stability_]
        partitions = model.levels_[model.labels_ >= 0].T
        flows = []
        for level, (coarse, fine) in enumerate(pairwise(partitions)):
            flow = overlap(coarse, fine, counts[level])
            n_empty = counts[level + 1] - flow.shape[1]
            flows.append(np.pad(flow, ((0, 0), (0, n_empty))))
        return cls(counts, model.n_clusters_, flows)

    @property
    def sizes(self) -> list[Array]:
        """For each of two levels or more, the number of samples in each cluster."""
        return [self.flows[0].sum(axis=1), *(flow.sum(axis=0) for flow in self.flows)]


@dataclass(frozen=True, eq=False)
class Structure:
    """What the search for clusters found.

    Attributes:
        is_one_cloud: whether the clusters are only cuts, with no gaps between them.
        gradient: the features along a gradient, if that is what the samples form.
        scores: of each number of clusters that was tried, the best first.
        ties: the other numbers that score as well as the best.
        level_stability: by number of `clusters`, the `mean` and the `least` stability of a level.
        stability: of each chosen cluster.
        view_weights: by the view's name.
    """

    is_one_cloud: bool
    gradient: pd.DataFrame | None
    scores: pd.Series
    ties: list[int]
    levels: Levels
    level_stability: pd.DataFrame
    stability: pd.Series
    view_weights: pd.Series

    @classmethod
    def of(cls, model: ConsensusClusterer) -> Self:
        scores = model.n_clusters_scores_
        others = scores.iloc[1:]
        ties = others.index[others >= TIE * scores.max()].tolist()
        level_stability = pd.DataFrame(
            [(len(level), level.mean(), level.min()) for level in model.level_stability_],
            columns=["clusters", "mean", "least"],
        )
        return cls(
            is_one_cloud=model.search_.is_clear is False,
            gradient=model.gradient_,
            scores=scores,
            ties=ties,
            levels=Levels.of(model),
            level_stability=level_stability,
            stability=pd.Series(model.stability_),
            view_weights=model.view_weights_,
        )
