"""Estimating how often each view belongs to another sample, without labels."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from manyview.data.matrices import Array
from manyview.engine.cca import ViewCorrelation
from manyview.engine.clusters.agreement import ViewAgreement, evidence, leading

MAX_ROWS = 2000
RANK = 20  # leading components hold what views share
FEWEST_ROWS = 40  # with two views, from which a rate can be estimated
RAREST, COMMONEST = 0.002, 0.9  # of the rows, the share in which a view may be another's
SIGNIFICANT = 4.0  # the gain in log likelihood from which mix-ups are taken to be more than rare
ALWAYS_OWN = 20.0  # log odds


def fit_agreement(
    points: Sequence[Array], present: Array, rng: np.random.Generator
) -> ViewAgreement | None:
    """Learn from rows in random order, on each view's sphere. None if there is one view."""
    if len(points) < 2:
        return None
    components = leading([view[:MAX_ROWS] for view in points], RANK).astype(np.float32)
    present = present[:MAX_ROWS]
    centres = components.sum(axis=1) / present.sum(axis=0).clip(1)[:, None].astype(np.float32)
    components = components - centres[:, None]
    correlation = ViewCorrelation.fit(components, present.T)
    observed = evidence(correlation(components), present)
    # In these, each view's partners are those of other samples.
    shuffled = np.array(
        [_shuffled(x, has, rng) for x, has in zip(components, present.T, strict=True)]
    )
    is_compared = present & (present.sum(axis=1, keepdims=True) > 1)
    lines = []
    for v, rows in enumerate(is_compared.T):
        mixed_up = components.copy()
        mixed_up[v] = shuffled[v]
        by_chance = evidence(correlation(mixed_up), present)
        lines.append(_log_odds(observed[rows, v], by_chance[rows, v]))
    slopes, intercepts = np.transpose(lines)
    return ViewAgreement(centres, correlation, slopes, intercepts)


def _shuffled(view: Array, present: Array, rng: np.random.Generator) -> Array:
    shuffled = view.copy()
    shuffled[present] = rng.permutation(view[present])
    return shuffled


def _log_odds(observed: Array, by_chance: Array) -> tuple[float, float]:
    """Return the slope and the intercept, in the evidence s, of the log odds that a view is right.

    If a share π of the rows is mixed up, the observed density of s is that by chance times
    π + exp(a + b·s). That is fitted by telling the two samples apart, as in a logistic regression.
    """
    if len(observed) < FEWEST_ROWS:
        return 0.0, ALWAYS_OWN
    scores = np.concatenate([observed, by_chance]).astype(float)
    is_observed = np.arange(len(scores)) < len(observed)

    def loss(parameters: Array) -> tuple[float, Array]:
        rate, intercept, slope = parameters
        right = np.exp((intercept + slope * scores).clip(max=30))
        ratio = rate + right
        gradient = 1 / (1 + ratio) - is_observed / ratio
        value = np.log1p(ratio).sum() - np.log(ratio[is_observed]).sum()
        return value, np.array([gradient.sum(), gradient @ right, gradient @ (right * scores)])

    def fit(highest: float) -> optimize.OptimizeResult:
        bounds = [(RAREST, highest), (-30, 30), (0, 50)]
        return optimize.minimize(loss, [highest / 2, 0, 3], jac=True, bounds=bounds)

    free, rare = fit(COMMONEST), fit(2 * RAREST)
    rate, intercept, slope = (free if rare.fun - free.fun > SIGNIFICANT else rare).x
    return float(slope), float(intercept - np.log(rate))
