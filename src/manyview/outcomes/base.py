"""The protocol of an outcome."""

from typing import Protocol

from torch import Tensor

from manyview.data.matrices import Array


class Outcome(Protocol):
    """An exponential family around the outcome's distribution in the training rows.

    A score s, of `n_scores` numbers, stands for p(y | s) = p₀(y) exp(s · t(y) - A(s)). So a score
    of 0 says nothing, and the scores of independent views add up. `y` is a tensor in the outcome's
    own coding, with one entry a row. In scores, the rows are the last axis but one.
    """

    @property
    def n_scores(self) -> int: ...

    def strata(self, y: Tensor) -> Array:
        """(n,) groups of like outcomes, numbered from 0, which every fold should share."""

    def targets(self, y: Tensor) -> Tensor:
        """(n, T) what a learner fits by least squares."""

    def from_estimates(self, estimates: Tensor) -> Tensor:
        """(n, R', T) predictors, from (n, R, T) estimates of the centred targets."""

    def from_predictor(self, predictor: Tensor) -> Tensor:
        """A predictor that was fitted by `log_loss`, made fit to be mixed with others."""

    def link(self, predictor: Tensor, intercept: Tensor) -> Tensor:
        """The score of a (..., T) predictor, given `n_scores` free parameters that start at 0."""

    def log_partition(self, scores: Tensor) -> Tensor:
        """A(s)."""

    def log_loss(self, scores: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
        """-log p(y | s), with a share of `smoothing` for the chance that y is anything at all."""

    def mixture(self, log_weight: Tensor, scores: Tensor) -> Tensor:
        """The one score nearest to a mixture of (n, H, n_scores) scores, by (n, H) weights."""
