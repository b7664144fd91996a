"""Whether clusters differ in survival beyond what other columns explain."""

import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, stats

from manyview.analysis.censoring import EVENT, status_in
from manyview.analysis.statistics import Z_95
from manyview.data.matrices import Array
from manyview.data.views import as_word

COLUMNS = ["term", "hazard_ratio", "low", "high", "p_value"]
DEPENDENT = 1e-6  # what is left of a standardised column that the earlier ones determine


@dataclass(frozen=True, eq=False)
class AdjustedSurvival:
    """A Cox model of the clusters beside some `columns`.

    Attributes:
        hazards: each term's hazard ratio, against the commonest value or for one unit, with its
            95% interval and p-value. The clusters come first. It is empty if there are too few
            events for an estimate, or the columns determine the clusters.
        p_value: of the clusters' likelihood ratio test; NaN without `hazards`.
        n_samples: how many have every column.
    """

    columns: list[str]
    hazards: pd.DataFrame
    p_value: float
    n_samples: int


def adjusted_survival(
    events: pd.DataFrame, clusters: Array, covariates: pd.DataFrame
) -> AdjustedSurvival:
    """Fit a Cox model of the clusters and the covariates, with Efron's rule for ties.

    With competing events, the hazards are those of the cause of interest.
    """
    is_complete = (events.notna().all(axis=1) & covariates.notna().all(axis=1)).to_numpy()
    time = events["time"].to_numpy(float)[is_complete]
    event = (status_in(events) == EVENT)[is_complete]
    covariates = covariates[is_complete].reset_index(drop=True)
    other_terms = [_terms(column, name) for name, column in covariates.items()]
    cluster_terms = _indicators(pd.Series(clusters[is_complete]), "cluster")
    design = pd.concat([*other_terms, cluster_terms], axis=1)
    is_cluster = np.arange(design.shape[1]) >= design.shape[1] - cluster_terms.shape[1]

    # A row that leaves before the first event says nothing of any term.
    is_at_risk = time >= time[event].min(initial=np.inf)
    usable = _independent(design[is_at_risk])
    hazards = pd.DataFrame(columns=COLUMNS)
    p_value = np.nan
    if is_cluster[usable].any() and event.sum() > len(usable):
        # statsmodels raises this where terms order the events so well that the likelihood is flat.
        with suppress(ValueError):
            hazards, p_value = _fit(time, event, design.iloc[:, usable], is_cluster[usable])
    return AdjustedSurvival(list(covariates), hazards, p_value, len(time))


def _fit(
    time: Array, event: Array, design: pd.DataFrame, is_cluster: Array
) -> tuple[pd.DataFrame, float]:
    """Return the table of hazard ratios, and the p-value of the clusters' terms together."""
    from statsmodels.duration.hazard_regression import PHReg  # slow to import

    scale = design.std().to_numpy()
    z = (design - design.mean()).to_numpy() / scale
    status = event.astype(float)
    with warnings.catch_warnings(action="ignore"):  # a cluster without events has no bounds
        model = PHReg(time, z, status, ties="efron")
        fit = model.fit(method="bfgs", disp=False)
        without_clusters = np.zeros(z.shape[1])
        if not is_cluster.all():
            reduced = PHReg(time, z[:, ~is_cluster], status, ties="efron")
            without_clusters[~is_cluster] = reduced.fit(method="bfgs", disp=False).params
        ratio, low, high = np.exp((fit.params + Z_95 * np.outer([0, -1, 1], fit.bse)) / scale)
        columns = [design.columns, ratio, low, high, fit.pvalues]
    table = pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
    p_value = stats.chi2.sf(2 * (fit.llf - model.loglike(without_clusters)), is_cluster.sum())
    return pd.concat([table[is_cluster], table[~is_cluster]]), float(p_value)


def _terms(column: pd.Series, name: object) -> pd.DataFrame:
    if column.dtype.kind in "iuf":
        return column.astype(float).to_frame(str(name))
    return _indicators(column, name)


def _indicators(column: pd.Series, name: object) -> pd.DataFrame:
    """Return a column of 0 and 1 for each value but the commonest."""
    words = column.astype(object).map(as_word)
    usual, *rest = words.value_counts().index.tolist() or [""]
    terms = {f"{name} {word} against {usual}": words == word for word in sorted(rest)}
    return pd.DataFrame(terms, words.index).astype(float)


def _independent(design: pd.DataFrame) -> Array:
    """Return the positions of the columns that vary, and that earlier ones do not determine."""
    varying = np.flatnonzero(design.nunique() > 1)
    if not 0 < len(varying) < len(design):
        return varying[:0]
    values = design.iloc[:, varying].to_numpy()
    _, upper = linalg.qr(stats.zscore(values, ddof=1), mode="economic")
    return varying[np.abs(np.diag(upper)) > DEPENDENT]
