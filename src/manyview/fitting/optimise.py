"""Minimising a smooth loss."""

from collections.abc import Callable, Collection

import autograd
import numpy as np
from autograd.misc import flatten
from scipy import optimize

from manyview.arrays import Values
from manyview.data.matrices import Array

MAX_STEPS, TOLERANCE = 35, 5e-5  # for a loss in nats a row, which then moves in its fourth digit
STALLED_STEPS = 2  # that together gain less than the tolerance end a run
STEEP = 10.0  # times the root of the tolerance, which is about the slope left at a true minimum


def descend(
    loss_and_gradient: Callable[[Array], tuple[float, Array]],
    start: Array,
    max_steps: int,
    tolerance: float,
    bounds: optimize.Bounds | None = None,
) -> Array:
    """Minimise by L-BFGS, until a few steps together lower the loss by less than the tolerance.

    Where the loss is not convex, a wrong curvature can stall a run on a steep slope. A new run then
    goes on from there.
    """
    steps_left = max_steps
    while True:
        run = _until_stalled(loss_and_gradient, start, steps_left, tolerance, bounds)
        steps_left -= run.nit
        downhill = run.x - run.jac
        if bounds is not None:
            downhill = downhill.clip(bounds.lb, bounds.ub)
        is_flat = np.abs(downhill - run.x).max() < STEEP * tolerance**0.5
        if is_flat or not run.nit or steps_left <= 0:
            return run.x
        start = run.x


def _until_stalled(
    loss_and_gradient: Callable[[Array], tuple[float, Array]],
    start: Array,
    max_steps: int,
    tolerance: float,
    bounds: optimize.Bounds | None,
) -> optimize.OptimizeResult:
    losses: list[float] = []

    def watch(intermediate_result: optimize.OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        if len(losses) > STALLED_STEPS and losses[-1 - STALLED_STEPS] - losses[-1] < tolerance:
            raise StopIteration

    return optimize.minimize(
        loss_and_gradient,
        start,
        method="L-BFGS-B",
        jac=True,
        bounds=bounds,
        callback=watch,
        options={"maxiter": max_steps, "ftol": 0, "gtol": tolerance},
    )


def minimise(
    loss: Callable[..., Values], non_negative: Collection[str] = (), /, **start: Array
) -> dict[str, Values]:
    """Return the named arrays at which `loss`, called with them as keywords, is least.

    Args:
        loss: written in `autograd.numpy`, which gives its gradient.
        non_negative: the names of the arrays that may not fall below 0.
        start: where each array starts.
    """
    flat, unflatten = flatten({name: np.asarray(x, float) for name, x in start.items()})
    floors = {
        name: np.full(np.shape(x), 0 if name in non_negative else -np.inf, float)
        for name, x in start.items()
    }
    with_gradient = autograd.value_and_grad(lambda free: loss(**unflatten(free)))
    bounds = optimize.Bounds(flatten(floors)[0], np.inf)
    return unflatten(descend(with_gradient, flat, MAX_STEPS, TOLERANCE, bounds))


def smoothing(n_rows: int) -> float:
    """Return 1 / (n + 2), so that rows without an error give no certainty (Platt, 1999)."""
    return 1 / (n_rows + 2)
