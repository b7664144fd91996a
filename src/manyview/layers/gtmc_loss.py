"""The terms of GTMC-HOA's objective, unweighted. Equation numbers are the paper's."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.linalg import multi_dot
from torch.nn import functional as F

from manyview.opinions.conflict import conflict_loss, summed_conflict
from manyview.opinions.fast_loss import fast_dirichlet_loss
from manyview.opinions.losses import class_shares

TINY = 1e-12  # keeps a mean over no rows at zero


class Stages(NamedTuple):
    """What a forward pass over n rows leaves for the loss. Features have size l."""

    presence: Tensor  # (V, n)
    common: Tensor  # (n, l) c
    specific: Tensor  # (V, n, l) s^i
    view_logits: Tensor  # (V, V, n) the discriminator's, of each c^i; logits on the first axis
    class_logits: Tensor  # (K, V, n) H_cml's, likewise
    common_evidence: Tensor  # (V, n, K)
    specific_evidence: Tensor  # (V, n, K)
    local: Tensor  # (V, n, K) after intra-view aggregation
    attended: Tensor  # (V, n, K) after attention
    overall: Tensor  # (n, K) after inter-view aggregation


def shares(presence: Tensor) -> Tensor:
    """Return the weights of a mean over whatever is present."""
    return presence / presence.sum().clamp_min(TINY)


def classification_losses(
    stages: Stages, labels: Tensor, kl_weight: float
) -> tuple[Tensor, Tensor]:
    """Return the mean Dirichlet losses of L_H2 and of L_H1 (Eq. 14 to 16)."""
    presence = stages.presence
    between = [stages.overall[None], stages.attended]
    within = [stages.common_evidence, stages.specific_evidence, stages.local]
    # All the opinions are scored in one call, which is faster than a call for each kind.
    losses = fast_dirichlet_loss(torch.cat(between + within), labels, kl_weight)
    of_between, of_within = losses.split([1 + len(presence), 3 * len(presence)])
    inter_view = shares(torch.cat([presence.amax(0, keepdim=True), presence])) * of_between
    intra_view = shares(presence.repeat(3, 1)) * of_within
    return inter_view.sum(), intra_view.sum()


def conflict_losses(stages: Stages) -> tuple[Tensor, Tensor]:
    """Return the conflicts of L_H2, between every two views, and of L_H1, within each view."""
    presence = stages.presence
    n_views = len(presence)
    compared = torch.cat([stages.attended, stages.common_evidence, stages.specific_evidence])
    # These are no buffer, since DistributedDataParallel rewrites those before each forward pass.
    marks = torch.eye(3 * n_views, dtype=compared.dtype, device=compared.device)
    attended, common, specific = marks.split(n_views)
    first, second = torch.triu_indices(n_views, n_views, 1, device=compared.device)
    pairs = torch.cat([attended[first] - attended[second], common - specific])
    between, within = conflict_loss(compared, pairs).split([len(first), n_views])

    by_row = summed_conflict(presence[first] * presence[second] * between, presence)
    return (shares(presence.amax(0)) * by_row).sum(), (shares(presence) * within).sum()


def adversarial_loss(stages: Stages) -> Tensor:
    """Return L_adv (Eq. 1), which is high when the view of each c^i can be told."""
    log_right = stages.view_logits.log_softmax(0).diagonal().T  # (V, n) log p of the true view
    return (shares(stages.presence) * log_right).sum().exp()


def common_loss(stages: Stages, labels: Tensor) -> Tensor:
    """Return L_cml (Eq. 2): the binary cross-entropy of telling the class from each c^i."""
    logits = stages.class_logits
    y = class_shares(labels, len(logits)).to(logits.dtype)
    cross_entropy = (F.softplus(logits) - y.T.contiguous()[:, None] * logits).sum(0)
    return (shares(stages.presence) * cross_entropy).sum() / len(logits)


def overlap_loss(stages: Stages) -> Tensor:
    """Return L_spe (Eq. 4): the mean of (s_j^i · c_k)² over views and all pairs of rows.

    It equals ⟨S CᵀC, S⟩. `multi_dot` takes the cheaper way to that product: through a matrix of
    l by l, or of rows by rows when l is large.
    """
    presence = stages.presence
    common = shares(presence.amax(0)).sqrt()[:, None] * stages.common
    return _Overlap.apply(stages.specific.flatten(0, 1), common, shares(presence).flatten())


class _Overlap(torch.autograd.Function):
    """Σ_jk w_j (s_j · c_k)², whose gradient reuses the forward product."""

    @staticmethod
    def forward(ctx: Any, specific: Tensor, common: Tensor, weights: Tensor) -> Tensor:
        weighted = weights[:, None] * specific
        product = multi_dot([weighted, common.T, common])
        ctx.save_for_backward(specific, common, weights, weighted, product)
        return product.flatten() @ specific.flatten()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        specific, common, weights, weighted, product = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient is to be differentiated in turn
            weighted = weights[:, None] * specific
            product = multi_dot([weighted, common.T, common])
        twice = 2 * upstream
        return twice * product, twice * multi_dot([common, weighted.T, specific]), None
