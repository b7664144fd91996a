"""How much each feature of a row contributes to its answer."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.ensemble import ViewEnsemble
from manyview.fitting.meta import MetaLearner

N_STEPS = 6  # of Gauss-Legendre quadrature, which sums a smooth path to within a few percent


def contributions(
    ensemble: ViewEnsemble,
    meta_learner: MetaLearner,
    rows: MultiViewData,
    presence: Tensor,
    log_weight: Tensor,
    answer: Callable[[Tensor], Tensor],
) -> list[Array]:
    """For each view, (n, kept features) integrated gradients (Sundararajan et al., 2017).

    Every feature is moved from its training mean to the row's value by a gate that opens from 0 to
    1, and is credited with the integral of d answer / d gate. So the contributions add up to the
    answer, less that of an average row. A tree has no gradient: there a gate scales the steps that
    its feature causes on the row's path (Saabas, 2014). How far each view is believed, which is
    `presence` and the hypotheses' `log_weight`, stays as it is for the row.
    """
    features = ensemble.project(rows, torch.zeros(()))
    totals = [torch.zeros_like(each.plain) for each in features]
    nodes, weights = np.polynomial.legendre.leggauss(N_STEPS)
    for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        with torch.inference_mode(False), torch.enable_grad():
            gates = [torch.full_like(total, node, requires_grad=True) for total in totals]
            each = zip(ensemble.projections, features, gates, strict=True)
            base = ensemble.score([p.gated(x, gate) for p, x, gate in each], rows.present)
            found = meta_learner.fusion(meta_learner.stacker(base), presence.float())
            mixture = ensemble.outcome.mixture(log_weight.float(), found.scores)
            slopes = torch.autograd.grad(answer(mixture).sum(), gates, materialize_grads=True)
        totals = [total + weight * slope for total, slope in zip(totals, slopes, strict=True)]
    return [total.double().numpy() for total in totals]
