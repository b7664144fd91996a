"""What a batch's rows say of its mix of groups: by their mean, and by their shape around it.

Each kind of evidence gives a log likelihood of the (K,) shares of the groups, with its gradient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from manyview.data.matrices import Array
from manyview.encoding.batches.mixture import Mixture
from manyview.encoding.batches.space import ViewSpace, column_means, has_values

PRIOR_FEATURES = 2  # the weight of the training batches' shifts, beside this batch's own features
SHARED_DEGREES = 4  # of freedom of the shared part of a shift, of which a view shows only one value
MAX_SHAPE_ROWS = 500  # the mixture is only roughly right, so more rows are no more evidence


@dataclass(frozen=True, eq=False)
class MeanEvidence:
    """How likely a shift is that makes up the rest of a batch's mean, in one view.

    A shift has a part that all the features share, and a part of each feature's own. Both have
    Student's distribution, since their sizes are not known: the training batches suggest them, and
    the batch's own features tell more. So a mean that follows the groups' differences, feature by
    feature, is put down to the mix.

    Attributes:
        own: (m,) the mean less that of the training rows, whitened, and without the shared part.
        own_by_group: (K, m) the same for each group.
        shared, shared_by_group: a number and (K,): the shared part of each.
        degrees, prior_squares: of the own part: its degrees of freedom, and the sum of squares that
            chance and the training batches add to it.
        shared_variance: what is expected of the shared part.
    """

    own: Array
    own_by_group: Array
    shared: float
    shared_by_group: Array
    degrees: int
    prior_squares: float
    shared_variance: float

    @classmethod
    def of(cls, space: ViewSpace, rows: Array, known_shifts: Array, noise: float) -> Self:
        """Weigh (n, m) standardised rows, given the (B, m) shifts of the training batches.

        `noise` is the variance that chance gives the mean of a feature.
        """
        is_used = has_values(rows)
        width = int(is_used.sum())
        # A shift may move each feature by itself, or move correlated features together.
        root = linalg.cholesky((np.eye(width) + space.correlation(is_used)) / 2, lower=True)
        vectors = np.vstack(
            [np.ones(len(is_used)), column_means(rows), space.offsets, known_shifts]
        )
        whitened = linalg.solve_triangular(root, vectors[:, is_used].T, lower=True).T
        common = whitened[0] / np.linalg.norm(whitened[0])
        shared = whitened[1:] @ common
        own = whitened[1:] - np.outer(shared, common)
        groups = slice(1, 1 + len(space.offsets))
        known = slice(groups.stop, None)
        n_known = PRIOR_FEATURES if len(known_shifts) > 1 else 0
        known_variance = np.square(own[known]).sum() / max(own[known].size, 1)
        degrees = width - 1 + n_known
        prior_squares = PRIOR_FEATURES * noise + n_known * known_variance
        like_own = (prior_squares + own[0] @ own[0]) / max(degrees, 1)
        # Batches often move all the features alike, so the whole of such a move is never unlikely.
        shared_variance = max(like_own, shared[0] ** 2 / 2)
        return cls(
            own[0], own[groups], shared[0], shared[groups], degrees, prior_squares, shared_variance
        )

    def __call__(self, mix: Array) -> tuple[float, Array]:
        own = self.own - mix @ self.own_by_group
        shared = self.shared - mix @ self.shared_by_group
        own_size = self.prior_squares + own @ own
        shared_size = SHARED_DEGREES * self.shared_variance + shared**2
        value = -(self.degrees * np.log(own_size) + (SHARED_DEGREES + 1) * np.log(shared_size)) / 2
        by_own = self.degrees / own_size * (self.own_by_group @ own)
        by_shared = (SHARED_DEGREES + 1) / shared_size * shared * self.shared_by_group
        return value, by_own + by_shared


@dataclass(frozen=True, eq=False)
class ShapeEvidence:
    """The mixture's likelihood of a batch's centred rows, once they are moved to a mix's mean.

    All the views share each row's component. Rows that lack the same views form one of P patterns.

    Attributes:
        owners: (G,) each component's group.
        fits: (n, G) each component's log density of each row before it is moved, less a constant.
        pattern: (n,) each row's.
        pulls: (P, G, K) what each group's mean adds to those log densities.
        linear, quadratic: (K,) and (K, K): what it adds whatever the component, over all rows.
        weight: of each row, which is below 1 where the rows are more than the mixture can judge.
    """

    owners: Array
    fits: Array
    pattern: Array
    pulls: Array
    linear: Array
    quadratic: Array
    weight: float

    @classmethod
    def of(cls, mixture: Mixture, centred: Array, size: float) -> Self:
        """Weigh (n, q) rows on the discriminants, with NaN for a missing view.

        They are worth `size` independent rows.
        """
        patterns, pattern = np.unique(np.isfinite(centred), axis=0, return_inverse=True)
        pattern = pattern.ravel()  # NumPy 2.0.0 gives a column
        means = mixture.group_centres
        fits = np.zeros((len(centred), len(mixture.owners)))
        pulls = []
        linear = np.zeros(len(means))
        quadratic = np.zeros((len(means), len(means)))
        for index, is_measured in enumerate(patterns):
            precision = np.linalg.inv(mixture.covariance[np.ix_(is_measured, is_measured)])
            centres = mixture.centres[:, is_measured]
            measured_means = means[:, is_measured]
            rows = centred[pattern == index][:, is_measured]
            weighted = centres @ precision
            lengths = (weighted * centres).sum(axis=1)
            fits[pattern == index] = rows @ weighted.T - lengths / 2
            pulls.append(weighted @ measured_means.T)
            linear -= measured_means @ precision @ rows.sum(axis=0)
            quadratic -= len(rows) * measured_means @ precision @ measured_means.T
        fits += np.log(mixture.weights)
        worth = 1 / (1 / size + 1 / mixture.size + 1 / MAX_SHAPE_ROWS)
        weight = worth / len(centred)
        return cls(mixture.owners, fits, pattern, np.array(pulls), linear, quadratic, weight)

    def __call__(self, mix: Array) -> tuple[float, Array]:
        joint = self.fits + (self.pulls @ mix + np.log(mix)[self.owners])[self.pattern]
        peak = joint.max(axis=1, keepdims=True)
        density = np.exp(joint - peak)
        total = density.sum(axis=1, keepdims=True)
        is_of_pattern = self.pattern == np.arange(len(self.pulls))[:, None]
        counts = is_of_pattern @ (density / total)  # (P, G)
        value = (peak + np.log(total)).sum() + mix @ (self.linear + self.quadratic @ mix / 2)
        by_share = np.bincount(self.owners, counts.sum(axis=0)) / mix
        by_move = np.einsum("pg,pgk->k", counts, self.pulls) + self.linear + self.quadratic @ mix
        return self.weight * value, self.weight * (by_share + by_move)
