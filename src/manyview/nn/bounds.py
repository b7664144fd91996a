"""Bounds on weights that are fitted by their gradient."""

from torch import Tensor


def non_negative(weights: Tensor) -> Tensor:
    """max(weights, 0), with a slope of 1 at 0, so that a weight that starts there can rise.

    The slope of `clamp` at its bound is 1 in PyTorch 2.13, and 0 in 2.16.
    """
    return weights.where(weights >= 0, 0)
