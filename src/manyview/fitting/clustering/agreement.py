"""Estimating how often each view belongs to another sample, without labels."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import optimize, special

from manyview.data.matrices import Array
from manyview.encoding.steps import unit_rows
from manyview.engine.cca import ViewCorrelation
from manyview.engine.clusters.agreement import ViewAgreement, evidence, leading
from manyview.engine.clusters.neighbours import nearest_others

MAX_ROWS = 2000
RANK = 24  # leading components hold what views share; more would add chance correlations
IDLE = 0.1  # of the largest weight. A view with less could only blur the evidence of the others.
N_FOLDS = 3
FEWEST_ROWS = 40  # with two views, from which a rate can be estimated
LOW = 0.3  # the quantile of the evidence by chance, below which right rows are rare
RAREST, COMMON, COMMONEST = 0.002, 0.05, 0.8  # shares of the rows in which a view is another's
TELLING = 0.7  # of the right rows, which are to lie as far at the top of the evidence by chance
FLAT = 0.55  # of the density at middling evidence, which the lowest is to have
N_NEIGHBOURS = 5
VOUCHED = 0.75  # of the other rows' likeness to their neighbours; mixed-up rows have next to none
N_ERRORS = 3  # standard errors, by which that likeness must be above chance
NOISY = 0.3  # deviations, by which the wrong rows of one view are odder than those of the other
ALWAYS_OWN = np.array([0.0, 20.0])  # the slope and the intercept of a view that is never doubted
LEAST_CREDIT = 1e-3  # of the view that is not believed, which a row may still have alone


def fit_agreement(
    points: Sequence[Array],
    present: Array,
    weights: Array,
    first_view: int,
    rng: np.random.Generator,
) -> ViewAgreement | None:
    """Learn how far to believe each view of a row; None unless two views carry weight.

    The `points` are rows in random order, on each view's sphere. A view is doubted where its
    canonical variates go with those of the other views no better than another row's would.

    Where two views often disagree, and neither is noise, nothing says which is out of place. The
    sample is then taken to be that of the `first_view`, as in the field's tests of unaligned views.
    """
    views = np.flatnonzero(weights >= IDLE * weights.max())
    if len(views) < 2:
        return None
    points = [points[v] for v in views.tolist()]
    present = present[:MAX_ROWS, views]
    weights = weights[views]
    first_view = int(np.argmax(views == first_view) if first_view in views else weights.argmax())
    rank = min(max(view.shape[1] for view in points) - 1, RANK)
    components = leading([view[:MAX_ROWS] for view in points], rank).astype(np.float32)
    centres = components.sum(axis=1) / present.sum(axis=0).clip(1)[:, None].astype(np.float32)
    components = components - centres[:, None]
    is_compared = present & (present.sum(axis=1, keepdims=True) > 1)

    def by_view(matrices: tuple[Array, Array]) -> list[tuple[Array, Array]]:
        observed, by_chance = matrices
        return [(observed[rows, v], by_chance[rows, v]) for v, rows in enumerate(is_compared.T)]

    samples = by_view(_out_of_fold(components, present, present, rng))
    rates = np.array([_rate(*sample) for sample in samples])
    seems_right = present.copy()
    for v in np.flatnonzero((rates >= COMMON) & (rates <= COMMONEST)).tolist():
        observed = samples[v][0]
        seems_right[is_compared[:, v], v] = observed >= np.quantile(observed, rates[v])
    if (seems_right != present).any():  # wrong rows blur the correlations, so they are learnt again
        samples = by_view(_out_of_fold(components, present, seems_right, rng))
    is_told = np.array([_can_be_told(*sample) for sample in samples])
    for v in np.flatnonzero(is_told).tolist():
        rows = is_compared[:, v]
        measured = components[:, rows] * present[rows].T[..., None]
        is_told[v] = not _neighbours_vouch(measured, v, *samples[v])
    credit = weights
    if len(points) == 2:  # the question is the same for both
        is_told[:] = is_told.any()
        if is_told.all() and rates.max() >= COMMON:
            both = is_compared[:, 0]
            is_right = seems_right[both].all(axis=1)
            believed = _believed(components[:, both], is_right, first_view, rng)
            credit = np.eye(2)[believed] + LEAST_CREDIT
    seems_right = np.where(is_told, seems_right, present)
    lines = [
        _log_odds(*x) if told else ALWAYS_OWN for x, told in zip(samples, is_told, strict=True)
    ]
    slopes, intercepts = np.transpose(lines)
    correlation = ViewCorrelation.fit(components, seems_right.T)
    is_heeded = len(points) > 2 or bool(rates.max() >= COMMON)
    return ViewAgreement(views, centres, correlation, slopes, intercepts, credit, is_heeded)


def _out_of_fold(
    components: Array, present: Array, is_learnt_from: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return (n, V) each view's evidence, and that which another row's would have in its place."""
    observed, by_chance = np.zeros((2, *present.shape))
    n_views = len(components)
    folds = np.arange(len(present)) % N_FOLDS
    for fold in np.unique(folds):
        is_held_out = folds == fold
        correlation = ViewCorrelation.fit(components, is_learnt_from.T & ~is_held_out)
        aligned = components[:, is_held_out]
        has_view = present[is_held_out]
        shuffled = aligned.copy()
        for view, rows in zip(shuffled, has_view.T, strict=True):
            view[rows] = rng.permutation(view[rows])
        mixed_up = np.zeros((len(has_view), n_views, n_views))
        for (u, v), pair in zip(combinations(range(n_views), 2), correlation.pairs, strict=True):
            mixed_up[:, u, v] = pair(shuffled[u], aligned[v])
            mixed_up[:, v, u] = pair(aligned[u], shuffled[v])
        observed[is_held_out] = evidence(correlation(aligned), has_view)
        by_chance[is_held_out] = evidence(np.arcsinh(mixed_up / correlation.tail), has_view)
    return observed, by_chance


def _believed(components: Array, is_right: Array, first_view: int, rng: np.random.Generator) -> int:
    """Return which of two views to believe where they disagree: the first, unless it is noise."""
    oddness = [_oddness(view, is_right, rng) for view in components]
    is_noisy = oddness[first_view] > oddness[1 - first_view] + NOISY
    return 1 - first_view if is_noisy else first_view


def _oddness(view: Array, is_right: Array, rng: np.random.Generator) -> float:
    """Return how much further from their neighbours the wrong rows lie than the right ones do."""
    if is_right.all() or not is_right.any():
        return 0.0
    directions = unit_rows(view)
    neighbours = nearest_others(directions, directions, N_NEIGHBOURS, rng)
    nearness = np.einsum("nd,nkd->n", directions, directions[neighbours])
    return float((nearness[is_right].mean() - nearness[~is_right].mean()) / (nearness.std() + 1e-9))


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
    quantiles = np.quantile(by_chance, [LOW, 2 * LOW, 1 - LOW])
    lowest, middle, _, high = np.bincount(np.searchsorted(quantiles, observed), minlength=4)
    stand_apart = high / len(observed) - rate * LOW >= TELLING * (1 - rate)
    return bool(stand_apart and (rate < COMMON or lowest >= FLAT * middle))


def _neighbours_vouch(components: Array, v: int, observed: Array, by_chance: Array) -> bool:
    """Return whether the rows that seem mixed up in view v go with their other views after all.

    The evidence is linear, and misses much of what many clusters in a few dimensions share. But a
    row whose view is its own is like its neighbours in the other views, and a mixed-up one is not.
    """
    rate = _rate(observed, by_chance)
    if rate < COMMON:
        return False
    guide = unit_rows(np.hstack(list(np.delete(components, v, axis=0))))
    neighbours = nearest_others(guide, guide, N_NEIGHBOURS, np.random.default_rng(0))
    likeness = np.einsum("nd,nkd->n", components[v], components[v][neighbours])
    doubted, others = np.split(likeness[observed.argsort()], [round(rate * len(observed))])
    chance = N_ERRORS * doubted.std() / len(doubted) ** 0.5
    return bool(doubted.mean() > max(VOUCHED * others.mean(), chance))


def _log_odds(observed: Array, by_chance: Array) -> Array:
    """Return the slope and the intercept, in the evidence s, of the log odds that a view is right.

    With a rate π of mix-ups, the observed density of s is that by chance times π + c·σ(a + b·s).
    It levels off, since by chance a view may come from a like sample, which does no harm. The ratio
    is fitted by telling the two samples apart, as in a logistic regression.
    """
    least = _rate(observed, by_chance)
    most = least if least < COMMON else min(least + 3 * (least / LOW / len(observed)) ** 0.5, 1)
    scores = np.concatenate([observed, by_chance])
    is_observed = np.arange(len(scores)) < len(observed)

    def loss(parameters: Array) -> tuple[float, Array]:
        slope, intercept, log_ceiling, rate = parameters
        logit = slope * scores + intercept
        log_right = log_ceiling + special.log_expit(logit)
        log_ratio = np.logaddexp(np.log(rate), log_right)
        value = np.logaddexp(0, log_ratio).sum() - log_ratio[is_observed].sum()
        error = special.expit(log_ratio) - is_observed
        gradient = error * np.exp(log_right - log_ratio)
        by_logit = gradient * special.expit(-logit)
        by_rate = error @ np.exp(-log_ratio)
        return value, np.array([by_logit @ scores, by_logit.sum(), gradient.sum(), by_rate])

    # In the order of the parameters: slope, intercept, log ceiling, rate.
    bounds = [(0, 50), (-50, 50), (-1, 10), (least, most)]
    fit = optimize.minimize(loss, [5, -1, 1, most], jac=True, bounds=bounds)
    slope, intercept, log_ceiling, rate = fit.x
    return np.array([slope, intercept + np.logaddexp(0, log_ceiling - np.log(rate))])
