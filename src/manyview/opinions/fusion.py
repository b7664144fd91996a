"""Rules that fuse the evidence of several views. Each honours presence."""

import torch
from torch import Tensor
from torch.nn import functional as F

from manyview.messages import InputError
from manyview.opinions.losses import at_least_float32

MAX_LOG_EVIDENCE = 40.0  # far below the 88 at which float32 overflows


def presence_mean(values: Tensor, presence: Tensor) -> Tensor:
    """Average (V, n, d) values over the views, weighted by their (V, n) presence.

    Where the presences sum to less than one, the mean fades towards zero with them.
    On evidence, this is the "conflictive aggregation" of Xu et al. (2024).
    """
    weights = presence / presence.sum(0).clamp_min(1)
    return (weights[..., None] * values).sum(0)


def with_fused_presence(presence: Tensor) -> Tensor:
    """Return (1 + V, n): a row of ones for the fusion of the views, then their own presence."""
    return F.pad(presence, (0, 0, 1, 0), value=1.0)


def dempster(evidence: Tensor, presence: Tensor | None = None) -> Tensor:
    """Fuse the views' evidence by Dempster's rule, as TMC does: e_k = K (Π_v (1 + e_k^v / K) - 1).

    Args:
        evidence: (V, n, K), not negative.
        presence: (V, n) which views each row has, as booleans or as weights from 0 to 1; by
            default all. The evidence of an absent view is ignored, and may be NaN.

    Returns:
        (n, K) evidence. That of half precision is fused in float32.

    Examples:
        >>> import torch
        >>> from manyview.opinions import dempster
        >>> dempster(torch.tensor([[[2.0, 0.0]], [[4.0, 1.0]]])).round()
        tensor([[10.,  1.]])
    """
    evidence = at_least_float32(evidence)
    if presence is not None:
        if presence.shape != evidence.shape[:-1]:
            raise InputError(
                f"`presence` must have the views first, as `evidence` has: "
                f"{tuple(evidence.shape[:-1])}, not {tuple(presence.shape)}."
            )
        weights = presence[..., None]
        evidence = weights * evidence.where(weights > 0, 0)
    n_classes = evidence.shape[-1]
    log_product = torch.log1p(evidence / n_classes).sum(0)
    # Many sure views would overflow. Only the ratios matter by then, so they are what is kept.
    excess = (log_product.amax(-1, keepdim=True) - MAX_LOG_EVIDENCE).clamp_min(0)
    return n_classes * (log_product - excess).clamp_min(0).expm1()
