"""Whether clusters differ in survival beyond what other columns explain."""

import warnings

import numpy as np
import pandas as pd
from scipy import linalg, stats

from manyview.analysis.statistics import Z_95
from manyview.data.matrices import Array
from manyview.data.views import as_word


def adjusted_hazards(
    events: pd.DataFrame, clusters: Array, covariates: pd.DataFrame
) -> tuple[pd.DataFrame, float, int]:
    """A Cox model of the clusters and the covariates, with Efron's rule for ties.

    Returns each term's hazard ratio, against the commonest value or for one unit; the p-value of
    the clusters' likelihood ratio test, or NaN; and how many samples have every column.
    """
    from statsmodels.duration.hazard_regression import PHReg  # slow to import

    known = (events.notna().all(axis=1) & covariates.notna().all(axis=1)).to_numpy()
    time, event = events[known][["time", "event"]].to_numpy(float).T
    own = _indicators(pd.Series(clusters[known]), "cluster")
    others = [
        column.astype(float).to_frame(str(name))
        if column.dtype.kind in "iuf"
        else _indicators(column, name)
        for name, column in covariates[known].reset_index(drop=True).items()
    ]
    design = _independent(pd.concat([*others, own], axis=1))
    is_cluster = np.arange(design.shape[1]) >= np.sum(~design.columns.isin(own.columns))
    table = pd.DataFrame(columns=["term", "hazard_ratio", "low", "high", "p_value"])
    if not is_cluster.any() or event.sum() <= design.shape[1]:
        return table, np.nan, int(known.sum())
    scale = design.std().to_numpy()
    z = ((design - design.mean()) / scale).to_numpy()
    with warnings.catch_warnings(action="ignore"):  # a cluster without events has no bounds
        model = PHReg(time, z, event, ties="efron")
        fit, start = model.fit(method="bfgs", disp=False), np.zeros(z.shape[1])
        if not is_cluster.all():
            start[~is_cluster] = (
                PHReg(time, z[:, ~is_cluster], event, ties="efron")
                .fit(method="bfgs", disp=False)
                .params
            )
        ends = np.exp((fit.params + Z_95 * np.outer([0, -1, 1], fit.bse)) / scale)
        table = pd.DataFrame(dict(zip(table, [design.columns, *ends, fit.pvalues], strict=True)))
    p_value = stats.chi2.sf(2 * (fit.llf - model.loglike(start)), is_cluster.sum())
    return pd.concat([table[is_cluster], table[~is_cluster]]), float(p_value), int(known.sum())


def _indicators(column: pd.Series, name: object) -> pd.DataFrame:
    words = column.astype(object).map(as_word)
    usual, *rest = words.value_counts().index.tolist() or [""]
    return pd.DataFrame(
        {f"{name} {x} against {usual}": (words == x) * 1.0 for x in sorted(rest)}, words.index
    )


def _independent(design: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that are constant, or that earlier ones determine."""
    design = design.loc[:, design.std() > 0]
    if design.empty or len(design) <= design.shape[1]:
        return design.iloc[:, :0]
    upper = linalg.qr((design - design.mean()) / design.std(), mode="economic")[1]
    return design.loc[:, np.abs(np.diag(upper)) > 1e-6]
