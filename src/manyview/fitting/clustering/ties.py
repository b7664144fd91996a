"""Breaking ties, so that a few categories or scores make no clusters by themselves.

A tied column is replaced by a normal one that could lie behind it: the distributional transform
(Rüschendorf, 2009). Independent answers then form one Gaussian cloud, whatever each column's own
distribution, while answers that go together still form groups. Only the search for the clusters
sees such rows.
"""

from dataclasses import replace

import numpy as np
from scipy import special, stats

from manyview.data.matrices import Array, Matrix, as_dense, map_rows
from manyview.data.sampling import subsample
from manyview.data.views import View

MAX_ROWS = 1000
MAX_WIDTH = 300
TIED = 0.1  # the chance that two rows share a column's value, from which it counts as tied
FEW, MANY = 16, 32  # tied variables. Many blur each other's ties, and need no noise.


def without_ties(view: View, rng: np.random.Generator) -> View:
    """Return the view with its ties broken at random, or the same view if none matter."""
    if view.width > MAX_WIDTH or view.assay or view.form:
        return view
    variables = _tied_variables(view.dense(subsample(np.flatnonzero(view.present), MAX_ROWS)))
    if not 0 < len(variables) < MANY:
        return view
    share = min((MANY - len(variables)) / (MANY - FEW), 1)

    def broken(values: Matrix, run: slice) -> Array:
        values = np.array(as_dense(values), float)
        for columns in map(np.array, variables):
            rows = np.flatnonzero(view.present[run] & np.isfinite(values[:, columns]).all(axis=1))
            if not len(rows):
                continue
            cells = values[np.ix_(rows, columns)]
            latent = _of_categories(cells, rng) if len(columns) > 1 else _of_scores(cells, rng)
            latent = cells.mean(axis=0) + cells.std(axis=0) * latent
            values[np.ix_(rows, columns)] = cells + share * (latent - cells)
        return values

    return replace(view, values=map_rows(view.values, broken))


def _tied_variables(values: Array) -> list[list[int]]:
    """Return each tied variable's columns: one, or a run of indicators that exclude each other."""
    variables: list[list[int]] = []
    is_marked = None  # the rows that have a 1 in the current run
    for j, column in enumerate(values.T):
        levels, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        if len(levels) < 2:
            continue
        is_indicator = levels.tolist() == [0, 1]
        if is_indicator and is_marked is not None and not (is_marked & (column == 1)).any():
            variables[-1].append(j)
            is_marked |= column == 1
            continue
        is_marked = column == 1 if is_indicator else None
        if is_indicator or counts @ (counts - 1) > TIED * counts.sum() ** 2:
            variables.append([j])
    return variables


def _of_scores(column: Array, rng: np.random.Generator) -> Array:
    """Return (n, 1) normal scores, with each tie in random order."""
    order = rng.permutation(len(column))
    ranks = np.empty(len(column))
    ranks[order] = stats.rankdata(column[order, 0], "ordinal")
    return special.ndtri((ranks - 0.5) / len(ranks))[:, None]


def _of_categories(indicators: Array, rng: np.random.Generator) -> Array:
    """Return (n, L) independent normal variables that favour each row's category.

    A category wins a race of exponential clocks, whose rates are the categories' shares. The clocks
    are drawn given the winner.
    """
    winning_time = rng.exponential(size=(len(indicators), 1))
    delays = rng.exponential(size=indicators.shape) * (indicators == 0)
    clocks = indicators.mean(axis=0) * winning_time + delays
    return special.ndtri_exp(-clocks.clip(1e-12))
