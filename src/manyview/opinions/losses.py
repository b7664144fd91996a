"""The Dirichlet loss of evidential learning (Sensoy et al., 2018), in plain tensor operations."""

import math

import torch
from torch import Tensor

from manyview.messages import InputError

HALF_LOG_2PI_E = math.log(2 * math.pi * math.e) / 2
SERIES_FROM = 100.0  # from here, four terms give the entropy of a Gamma distribution to 1e-12
SUM_TOLERANCE = 0.01  # of a row of soft labels from one, which allows for half precision


def dirichlet_loss(evidence: Tensor, labels: Tensor, kl_weight: float = 1.0) -> Tensor:
    """Score opinions against labels: E[-Σ y_k log p_k] + λ KL(Dir(α̃) ‖ Dir(1)).

    Here p follows Dir(α), with α = evidence + 1. α̃ = y + (1 - y) α leaves out the evidence for the
    true class, so that only misleading evidence is penalised. It has derivatives of every order.

    Args:
        evidence: (..., n, K), not negative. Stack opinions to score them all in one call.
        labels: (n,) classes from 0 to K - 1, or (n, K) soft labels, each row of which sums to one.
        kl_weight: λ. Training usually raises it from 0 to 1.

    Returns:
        (..., n) losses. Evidence in half precision is scored in float32.

    Raises:
        InputError: if the labels do not fit the evidence. Their values are checked only on the CPU
            and outside `torch.compile`.

    Examples:
        >>> import torch
        >>> from manyview.opinions import dirichlet_loss
        >>> evidence = torch.tensor([[9.0, 0.0], [9.0, 0.0]])
        >>> dirichlet_loss(evidence, torch.tensor([0, 1])).round(decimals=2)
        tensor([0.1000, 4.3300])
    """
    check_labels(labels, evidence)
    alpha = at_least_float32(evidence) + 1
    n_classes = alpha.shape[-1]
    y = class_shares(labels, n_classes).to(alpha.dtype)
    cross_entropy = (y * (alpha.sum(-1, keepdim=True).digamma() - alpha.digamma())).sum(-1)
    misleading = y + (1 - y) * alpha
    strength = misleading.sum(-1)
    kl = _gamma_entropy(strength) - _gamma_entropy(misleading).sum(-1)
    kl = kl + (n_classes - 1) * strength.digamma() - alpha.new_full((), n_classes).lgamma()
    return cross_entropy + kl_weight * kl


def annealed_kl_weight(progress: float) -> float:
    """Return λ, which rises to 1 over the first tenth of training: epoch / 50 of the usual 500."""
    return min(1.0, 10 * progress)


def at_least_float32(values: Tensor) -> Tensor:
    """Return the values in float32, unless they are more precise."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def class_shares(labels: Tensor, n_classes: int) -> Tensor:
    """Return (n, K) labels as they are, and (n,) classes as one-hot rows."""
    if labels.ndim == 2:
        return labels
    zeros = torch.zeros(len(labels), n_classes, device=labels.device)
    return zeros.scatter(1, labels.long()[:, None], 1.0)


def check_labels(labels: Tensor, evidence: Tensor) -> None:
    """Stop unless the labels are classes or soft labels of the rows of (..., n, K) evidence."""
    if evidence.ndim < 2:
        raise InputError("`evidence` must be (..., n, K). For one sample, pass `evidence[None]`.")
    n_rows, n_classes = evidence.shape[-2:]
    are_classes = labels.shape == (n_rows,) and not labels.is_floating_point()
    if not are_classes and labels.shape != (n_rows, n_classes):
        raise InputError(
            f"`labels` must be {n_rows} whole numbers, or soft labels of shape ({n_rows}, "
            f"{n_classes}), not {labels.dtype} of shape {tuple(labels.shape)}."
        )
    if not is_cheap_to_read(labels):
        return
    if are_classes:
        _check_classes(labels, n_classes)
    else:
        _check_soft_labels(labels)


def _check_classes(labels: Tensor, n_classes: int) -> None:
    if ((labels < 0) | (labels >= n_classes)).any():
        raise InputError(
            f"`labels` run from {int(labels.min())} to {int(labels.max())}, but there are "
            f"{n_classes} classes. Number them from 0, and leave out rows without a label."
        )


def _check_soft_labels(labels: Tensor) -> None:
    shares = at_least_float32(labels)
    sums_to_one = (shares.sum(1) - 1).abs() <= SUM_TOLERANCE
    if not (sums_to_one.all() and (shares >= 0).all()):
        raise InputError(
            "Each row of soft `labels` must hold probabilities that sum to one. Divide it by its "
            "sum, and leave out rows without a label."
        )


def is_cheap_to_read(values: Tensor) -> bool:
    """Say whether a check of the values would neither wait for a GPU nor break a compiled graph."""
    return not torch.compiler.is_compiling() and values.device.type == "cpu"


def _gamma_entropy(a: Tensor) -> Tensor:
    """Return the entropy of Gamma(a, 1): a + log Γ(a) + (1 - a) ψ(a).

    For large a those terms cancel, so its asymptotic series takes over.
    """
    is_small = a < SERIES_FROM
    small = a.where(is_small, 1)
    exact = small + small.lgamma() + (1 - small) * small.digamma()
    r = a.reciprocal()
    series = HALF_LOG_2PI_E + a.log() / 2 - r * (1 / 3 + r * (1 / 12 + r * (1 / 90 - r / 120)))
    return exact.where(is_small, series)
