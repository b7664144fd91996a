"""Fitting the few weights of the meta-learner."""

from collections.abc import Callable

import torch
from torch import Tensor

from manyview.engine.constants import MAX_STEPS


def minimise(loss: Callable[..., Tensor], **start: Tensor) -> dict[str, Tensor]:
    """The named tensors at which `loss`, called with them as keywords, is least."""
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
    """1 / (n + 2), which keeps rows without a single error from giving certainty (Platt, 1999)."""
    return 1 / (n_rows + 2)
