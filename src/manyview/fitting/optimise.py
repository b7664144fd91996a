"""Fitting the few weights of the meta-learner."""

from collections.abc import Callable

import torch
from torch import Tensor

from manyview.engine.constants import MAX_STEPS


def minimise(loss: Callable[..., Tensor], **start: Tensor) -> dict[str, Tensor]:
    """Return the named tensors at which `loss`, called with them as keywords, is least."""
    weights = {name: value.clone().requires_grad_() for name, value in start.items()}
    optimiser = torch.optim.LBFGS(
        weights.values(), max_iter=MAX_STEPS, tolerance_change=1e-5, line_search_fn="strong_wolfe"
    )

    def evaluate() -> Tensor:
        optimiser.zero_grad()
        value = loss(**weights)
        value.backward()
        return value.detach()

    optimiser.step(evaluate)
    return {name: value.detach() for name, value in weights.items()}


def smoothing(n_rows: int) -> float:
    """Return 1 / (n + 2), so that rows without an error give no certainty (Platt, 1999)."""
    return 1 / (n_rows + 2)
