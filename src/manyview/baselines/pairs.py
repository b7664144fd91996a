"""Methods that are defined for two views take the mean over all pairs."""

import torch
from torch import Tensor


def view_pairs(n_views: int) -> Tensor:
    """(2, P) every two views. A single view is paired with itself."""
    return torch.triu_indices(n_views, n_views, int(n_views > 1))


def mean_over_pairs(values: Tensor, both_present: Tensor) -> Tensor:
    """The mean of (P, n) values over the pairs and rows in which both views are there."""
    return (both_present * values).sum() / both_present.sum().clamp_min(1)
