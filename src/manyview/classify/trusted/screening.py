"""Choosing the features of a wide view that tell the classes apart."""

import numpy as np
from scipy import sparse, stats

from manyview.views.balance import fill_gaps, is_counts, unit_rows
from manyview.views.data import Array, View
from manyview.views.scaling import Summary, reciprocal

WIDE = 500  # narrower views are not screened, unless the user asks
FEWEST, MOST = 10, 2000
FALSE_DISCOVERY_RATE = 0.2


def screen(view: View, labels: Array, limit: int | None) -> Array:
    """The sorted positions of the features to keep, given rows that all have the view.

    They are the discoveries of an F test (Benjamini and Hochberg), but never fewer than 10 or
    more than 2,000 or `limit`. A mostly zero view keeps as many as it may: its many rare
    features each fail a test, yet help together.
    """
    if view.width <= min(WIDE, limit or WIDE):
        return np.arange(view.width)
    summary = Summary.of(view)
    effects, sizes = class_effects(view, labels, summary)
    explained = (sizes @ effects**2 / len(labels)).clip(0, 1)
    count = min(view.width, limit or MOST)
    if view.width > WIDE and not is_counts(view, summary):
        between = max(int(np.count_nonzero(sizes)) - 1, 1)
        p_values = stats.beta.sf(explained, between / 2, max(len(labels) - between - 1, 1) / 2)
        found = np.sum(stats.false_discovery_control(p_values) <= FALSE_DISCOVERY_RATE)
        count = min(count, max(int(found), FEWEST))
    return np.sort(np.argsort(-explained, kind="stable")[:count])


def class_effects(view: View, labels: Array, summary: Summary) -> tuple[Array, Array]:
    """(K, d) how many deviations each class's mean lies above the overall one; (K,) class sizes."""
    values = fill_gaps(view.values, summary.mean)
    if is_counts(view, summary):
        values = unit_rows(values**0.5)
    overall = Summary.of(View(view.name, values, view.present))
    sizes = np.bincount(labels)
    members = sparse.csr_array((1 / sizes[labels], (labels, np.arange(len(labels)))))
    means = sparse.csr_array(members @ values).toarray()
    effects = (means - overall.mean) * reciprocal(overall.std, overall.varies)
    return effects * (sizes > 0)[:, None], sizes
