"""Choosing the features of a wide view that go with the outcome."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, stats

from manyview.data.matrices import Array, Matrix, as_dense
from manyview.data.views import View
from manyview.encoding.constants import (
    DIFFUSE_SHARE,
    FALSE_DISCOVERY_RATES,
    FEWEST_FEATURES,
    MAX_CANDIDATES,
    MAX_SCREENED_ROWS,
    MOST_FEATURES,
    N_PERMUTATIONS,
    PANEL_RIDGE,
    STRONGEST_OF_TEXT,
    WIDE,
)
from manyview.encoding.fences import fenced
from manyview.encoding.steps import Impute, unit_rows
from manyview.encoding.summary import Summary, is_counts


@dataclass(frozen=True)
class Screened:
    """The features of a view that screening keeps.

    Attributes:
        columns: the sorted positions of the features to keep.
        strongest: the positions, among `columns`, of those that stand out by themselves.
    """

    columns: Array
    strongest: Array


def screen(view: View, targets: Array, limit: int | None, rng: np.random.Generator) -> Screened:
    """Choose among the features, given rows that all have the view, in random order.

    Each feature is regressed on the (n, T) targets, and so is its distance from its mean, which
    shows a band or a change of spread. The discoveries of those F tests are kept (Benjamini and
    Hochberg, 1995), but never fewer than 10 or more than 2,000. Where they are many, or the others
    together still go with the outcome, as the small effects of a polygenic trait do, the best 2,000
    are kept. So they are in a view of counts, whose rare features each fail a test, and in an
    embedding. A view of up to 500 features is kept whole, unless it has a `limit`.

    With a `limit` under 250, each feature is chosen for what it adds to those before it.
    """
    if view.width <= min(STRONGEST_OF_TEXT if view.form else WIDE, limit or WIDE):
        return Screened(np.arange(view.width), np.arange(view.width))
    view = view.take(slice(MAX_SCREENED_ROWS))
    targets = targets[:MAX_SCREENED_ROWS]
    basis = linalg.orth(targets - targets.mean(axis=0), rcond=1e-5)
    values, are_counts = _robust_values(view)
    forms = [values]
    if not are_counts and isinstance(values, np.ndarray):
        forms.append(np.abs(values - values.mean(axis=0)))
    order, by_spread, n_discoveries = _ranking(forms, basis)

    if limit and limit < MAX_CANDIDATES / 2:
        best = order[:MAX_CANDIDATES]
        distances = as_dense(forms[-1][:, best])
        candidates = np.where(by_spread[best], distances, as_dense(values[:, best]))
        chosen = np.sort(best[_forward_selection(candidates, basis, limit)])
        return Screened(chosen, np.arange(len(chosen)))
    most = min(view.width, limit or MOST_FEATURES)
    if view.form:
        columns = np.sort(order[:most])
        return Screened(columns, np.flatnonzero(np.isin(columns, order[:STRONGEST_OF_TEXT])))
    count = most if are_counts or limit else int(np.clip(n_discoveries, FEWEST_FEATURES, most))
    is_diffuse = count < most and (
        count > DIFFUSE_SHARE * view.width or _is_related(values[:, order[count:]], basis, rng)
    )
    columns = np.sort(order[: most if is_diffuse else count])
    return Screened(columns, np.flatnonzero(np.isin(columns, order[:count])))


def _ranking(forms: list[Matrix], basis: Array) -> tuple[Array, Array, int]:
    """Test each feature in its `forms`: its values, and perhaps its distances from its mean.

    Returns:
        The features from best to worst; (d,) whether each tells more by its spread than by its
        mean; and how many are discoveries, which come first in that order.
    """
    explained = np.array([_explained(form, basis) for form in forms])
    rank = max(basis.shape[1], 1)
    p_values = stats.beta.sf(explained, rank / 2, max(len(basis) - rank - 1, 1) / 2)
    rates = np.array(FALSE_DISCOVERY_RATES[: len(forms)])[:, None]
    is_discovery = stats.false_discovery_control(p_values, axis=1) <= rates
    by_spread = is_discovery[-1] & (explained[-1] > explained[0])
    strength = np.where(by_spread, explained[-1], explained[0])
    in_any_form = is_discovery.any(axis=0)
    return np.lexsort([-strength, ~in_any_form]), by_spread, int(in_any_form.sum())


def stratum_effects(view: View, strata: Array, n_strata: int) -> Array:
    """Return (n_strata, d) how many deviations each stratum's mean lies above the overall one."""
    members = strata[view.present, None] == np.arange(n_strata)
    return _z_sums(_robust_values(view.take(view.present))[0], members / members.sum(0).clip(1))


def _robust_values(view: View) -> tuple[Matrix, bool]:
    """Return the values without gaps and wild cells, and whether they are counts."""
    clip, summary = fenced(view)
    values = clip(Impute(summary.mean)(view.values))
    are_counts = is_counts(view, summary)
    if are_counts:
        values = unit_rows(abs(values) ** 0.5)
    return values, are_counts


def _z_sums(values: Matrix, weights: Array) -> Array:
    """Return (G, d) sums of each feature's z-scores, by (n, G) weights."""
    overall = Summary.of(values)
    sums = weights.T @ values - np.outer(weights.sum(axis=0), overall.mean)
    return sums * overall.reciprocal(overall.std)


def _explained(values: Matrix, basis: Array) -> Array:
    """Return (d,) each feature's R² on an orthonormal basis of the centred targets."""
    return (np.square(_z_sums(values, basis)).sum(axis=0) / len(basis)).clip(0, 1)


def _is_related(values: Matrix, basis: Array, rng: np.random.Generator) -> bool:
    """Test the features' summed R² by permutation, as the global test does (Goeman, 2004)."""
    basis = basis[:, :FEWEST_FEATURES]
    drawn = [basis, *(rng.permutation(basis) for _ in range(N_PERMUTATIONS))]
    totals = np.square(_z_sums(values, np.hstack(drawn))).reshape(len(drawn), -1).sum(axis=1)
    return bool(totals[0] > totals[1:].max())


def _forward_selection(values: Array, basis: Array, count: int) -> list[int]:
    """Add the feature that most lowers a ridge regression's loss on the targets, `count` times.

    A feature that repeats a chosen one then adds little. The basis is orthonormal, so that a small
    class has as much to explain as a large one.
    """
    summary = Summary.of(values)
    z = (values - summary.mean) * summary.reciprocal(summary.std) / len(values) ** 0.5
    gram = z.T @ z + PANEL_RIDGE * np.eye(z.shape[1])
    moment = z.T @ basis
    chosen: list[int] = []
    for _ in range(min(count, len(gram))):
        gain = np.square(moment).sum(axis=1) / gram.diagonal().clip(PANEL_RIDGE)
        gain[chosen] = -1
        j = int(gain.argmax())
        chosen.append(j)
        share = gram[:, [j]] / gram[j, j]
        moment = moment - share * moment[j]
        gram = gram - share * gram[j]
    return chosen
