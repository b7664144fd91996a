"""Fitting the baseline hazard of a panel, given each row's risk."""

from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.fitting.panel.likelihoods import Cox, uncensored_before
from manyview.outcomes.proportional import ProportionalHazards
from manyview.outcomes.survival import SurvivalTarget

PRIOR_EVENTS = 5  # of a new population, at which its own baseline counts as much as the old one


def partial_likelihood(target: SurvivalTarget) -> Cox:
    """Return Cox's partial likelihood of the target's cause."""
    return Cox(
        np.column_stack([target.time, target.event, target.is_competing]), target.row_weights
    )


def fit_baseline(target: SurvivalTarget, risk: Array) -> ProportionalHazards:
    """Fit the baseline to (n, 1) log hazard ratios: Breslow's, with Efron's rule for ties."""
    has_event = target.status > 0
    times = np.unique(target.time[has_event])
    causes = np.unique(target.status[has_event])
    cumulative = partial_likelihood(target).cumulative_hazard(risk, times)
    information = float(np.average(target.event, weights=target.weights))
    no_shares = np.zeros((len(causes), len(times)))
    outcome = ProportionalHazards(times, cumulative, no_shares, causes, target.cause, information)
    return replace(outcome, shares=_at_most_all(_shares(outcome, target, risk)))


def refit_baseline(
    old: ProportionalHazards, follow_up: float, target: SurvivalTarget, risk: Array
) -> ProportionalHazards:
    """Move a baseline towards that of a new population, the farther the more events it has.

    After the new rows' follow-up it rises as the old one does. It ends where the old one did.
    """
    times = np.union1d(old.times, target.time[(target.status > 0) & (target.time <= follow_up)])
    followed = times.clip(max=target.time.max())
    trust = target.n_events / (target.n_events + PRIOR_EVENTS)
    cumulative, shares = old.baseline(times)
    as_followed, shares_as_followed = old.baseline(followed)

    new = partial_likelihood(target).cumulative_hazard(risk, times)
    outcome = replace(
        old, times=times, cumulative=cumulative + trust * (new - as_followed), shares=shares
    )
    shares = shares + trust * (_shares(outcome, target, risk) - shares_as_followed)
    return replace(outcome, shares=_at_most_all(shares))


def _shares(outcome: ProportionalHazards, target: SurvivalTarget, risk: Array) -> Array:
    """Return the other causes' Aalen-Johansen incidences, over the chance of never the cause."""
    shares = np.zeros(outcome.shares.shape)
    if not target.has_competing:
        return shares
    weights = target.row_weights
    n_times = len(outcome.times)
    chances = weights / weights.sum() / uncensored_before(target.time, target.status == 0, weights)
    steps = np.searchsorted(outcome.times, target.time)
    for k, cause in enumerate(outcome.causes):
        is_counted = (target.status == cause) & target.is_competing
        shares[k] = np.cumsum(np.bincount(steps, chances * is_counted, n_times))[:n_times]
    position = outcome.causes.tolist().index(outcome.cause)
    never = 1 - outcome.incidences(risk, outcome.times[-1:])[:, position, 0]
    return shares / max(float(np.average(never, weights=weights)), 1e-12)


def _at_most_all(shares: Array) -> Array:
    """Scale the (causes, times) shares down, should they end above 1 in all."""
    return shares / max(shares[:, -1].sum(), 1)
