"""Fitting the few weights that are learnt from held-out testimony."""

from collections.abc import Callable

import torch
from torch import Tensor

MAX_STEPS = 20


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


def surprise(log_p: Tensor, labels: Tensor, n_rows: int) -> Tensor:
    """-log p of each label, with 1 / (n_rows + 2) of the label spread over all the classes.

    As in Platt's scaling, that keeps rows without a single error from breeding certainty.
    """
    at_label = log_p.gather(-1, labels[:, None].expand(*log_p.shape[:-1], 1))[..., 0]
    return -at_label.lerp(log_p.mean(-1).clamp_min(-10), 1 / (n_rows + 2))
