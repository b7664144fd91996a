"""Estimating how often each view belongs to another sample, without labels."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
from scipy import optimize, special

from manyview.data.matrices import Array
from manyview.engine.cca import ViewCorrelation
from manyview.engine.clusters.agreement import ViewAgreement, evidence, leading

MAX_ROWS = 2000
ALL_RANKS = 256  # components over all the views, which bounds the time and the file
N_FOLDS = 3
FEWEST_ROWS = 40  # with two views, from which a rate can be estimated
LOW = 0.3  # the quantile of the evidence by chance, below which right rows are rare
RAREST, COMMON, COMMONEST = 0.002, 0.05, 0.8  # shares of the rows in which a view is another's
TELLING = 0.8  # of the right rows, which are to lie as far at the top of the evidence by chance
FLAT = 0.7  # of the density in the middle of the evidence by chance, which its bottom is to have
ALWAYS_OWN = np.array([0.0, 20.0])  # the slope and the intercept of a view that is never doubted


def fit_agreement(
    points: Sequence[Array],
    present: Array,
    weights: Array,
    own_structure: Callable[[], Array],
    rng: np.random.Generator,
) -> ViewAgreement | None:
    """Learn from rows in random order, on each view's sphere. None if there is one view.

    Args:
        own_structure: gives (V,) how much structure each view has alone. It is called only if views
            often disagree, to say which to believe.
    """
    if len(points) < 2:
        return None
    rank = max(min(max(view.shape[1] for view in points) - 1, ALL_RANKS // len(points)), 1)
    components = leading([view[:MAX_ROWS] for view in points], rank).astype(np.float32)
    present = present[:MAX_ROWS]
    centres = components.sum(axis=1) / present.sum(axis=0).clip(1)[:, None].astype(np.float32)
    components = components - centres[:, None]
    is_compared = present & (present.sum(axis=1, keepdims=True) > 1)

    def by_view(matrices: tuple[Array, Array]) -> list[tuple[Array, Array]]:
        observed, by_chance = matrices
        return [(observed[has, v], by_chance[has, v]) for v, has in enumerate(is_compared.T)]

    samples = by_view(_out_of_fold(components, present, present, rng))
    is_told = np.array([_can_be_told(*sample) for sample in samples])
    rates = np.array([_rate(*sample) for sample in samples])
    often_wrong = np.flatnonzero(is_told & (rates >= COMMON))
    seems_right, credit = present.copy(), weights
    if len(often_wrong):  # the wrong rows have blurred the correlations, so they are learnt again
        for v in often_wrong:
            observed = samples[v][0]
            seems_right[is_compared[:, v], v] = observed >= np.quantile(observed, rates[v])
        samples = by_view(_out_of_fold(components, present, seems_right, rng))
        credit = weights * (own_structure() + 1e-3)
    lines = [
        _log_odds(*x) if told else ALWAYS_OWN for x, told in zip(samples, is_told, strict=True)
    ]
    slopes, intercepts = np.transpose(lines)
    correlation = ViewCorrelation.fit(components, seems_right.T)
    return ViewAgreement(centres, correlation, slopes, intercepts, credit)


def _out_of_fold(
    components: Array, present: Array, is_learnt_from: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return (n, V) each view's evidence, and that which another row's would have in its place."""
    observed, by_chance = np.zeros((2, *present.shape))
    folds = np.arange(len(present)) % N_FOLDS
    for fold in np.unique(folds):
        is_held = folds == fold
        correlation = ViewCorrelation.fit(components, is_learnt_from.T & ~is_held)
        own, has = components[:, is_held], present[is_held]
        others = own.copy()
        for view, rows in zip(others, has.T, strict=True):
            view[rows] = rng.permutation(view[rows])
        mixed_up = np.zeros((len(has), len(own), len(own)))
        for (u, v), pair in zip(combinations(range(len(own)), 2), correlation.pairs, strict=True):
            mixed_up[:, u, v] = pair(others[u], own[v])
            mixed_up[:, v, u] = pair(own[u], others[v])
        observed[is_held] = evidence(correlation(own), has)
        by_chance[is_held] = evidence(np.arcsinh(mixed_up / correlation.tail), has)
    return observed, by_chance


def _rate(observed: Array, by_chance: Array) -> float:
    """Return a low estimate of how often a view is mixed up.

    Such a view has the evidence that chance gives, so low values show its rate (Storey, 2002).
    """
    if len(observed) < FEWEST_ROWS:
        return RAREST
    n_low = np.sum(observed <= np.quantile(by_chance, LOW))
    return float(np.clip((n_low - n_low**0.5) / (LOW * len(observed)), RAREST, 1))


def _can_be_told(observed: Array, by_chance: Array) -> bool:
    """Return whether right rows stand apart from mixed-up ones.

    A view that shares only a little with the others has low evidence too. But its density rises
    steadily with the evidence, where that of a mix is flat until the right rows begin.
    """
    rate = _rate(observed, by_chance)
    if len(observed) < FEWEST_ROWS or rate > COMMONEST:
        return False
    quantiles = np.quantile(by_chance, [LOW / 2, LOW, 1.5 * LOW, 1 - LOW])
    lowest, _, middle, _, high = np.bincount(np.searchsorted(quantiles, observed), minlength=5)
    is_flat = lowest - lowest**0.5 > FLAT * middle
    return bool(is_flat or high / len(observed) - rate * LOW >= TELLING * (1 - rate))


def _log_odds(observed: Array, by_chance: Array) -> Array:
    """Return the slope and the intercept, in the evidence s, of the log odds that a view is right.

    With a rate π of mix-ups, the observed density of s is that by chance times π + exp(a + b·s).
    That is fitted by telling the two samples apart, as in a logistic regression.
    """
    rate = _rate(observed, by_chance)
    scores = np.concatenate([observed, by_chance])
    is_observed = np.arange(len(scores)) < len(observed)

    def loss(line: Array) -> tuple[float, Array]:
        log_right = line[0] * scores + line[1]
        log_ratio = np.logaddexp(np.log(rate), log_right)
        value = np.logaddexp(0, log_ratio).sum() - log_ratio[is_observed].sum()
        gradient = (special.expit(log_ratio) - is_observed) * np.exp(log_right - log_ratio)
        return value, np.array([gradient @ scores, gradient.sum()])

    slope, intercept = optimize.minimize(loss, [1, 0], jac=True, bounds=[(0, 50), (-50, 50)]).x
    return np.array([slope, intercept - np.log(rate)])
