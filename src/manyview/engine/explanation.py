"""How much each feature of a row contributes to its answer, in the user's own columns and units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from manyview.arrays import with_tensors
from manyview.data.matrices import Array, as_dense
from manyview.data.views import View
from manyview.encoding.preparer import Prepared
from manyview.encoding.view_encoding import Encoding
from manyview.engine.answers import indexed_by_sample
from manyview.engine.scored import Scored

COLUMNS = ["sample", "view", "feature", "value", "contribution"]
ROWS_AT_ONCE = 256  # bounds the memory of the gradients
N_STEPS = 6  # of Gauss-Legendre quadrature, which sums a smooth path to within a few percent


def explain(scored: Scored[Any, Any], top: int | None) -> pd.DataFrame:
    """Return each row's `top` contributions, or all of them, the largest in size first.

    The table is indexed by the rows' positions, and has their names in the column `sample`.
    """
    columns = [projection.columns for projection in scored.predictor.ensemble.projections]
    tables = []
    for start in range(0, len(scored), ROWS_AT_ONCE):
        some = scored.take(slice(start, start + ROWS_AT_ONCE))
        table = _table(some.prepared, columns, integrated_gradients(some), top)
        tables.append(table.set_axis(table.index + start))
    return pd.concat(tables)


def explain_by_sample(scored: Scored[Any, Any], top: int | None) -> pd.DataFrame:
    """Return the same table, in which each row has its sample's index."""
    table = explain(scored, top)
    return indexed_by_sample(table, scored.prepared.samples[table.index])


def integrated_gradients(scored: Scored[Any, Any]) -> list[Array]:
    """Return (n, kept features) contributions for each view (Sundararajan et al., 2017).

    Every feature is moved from its training mean to the row's value by a gate that opens from 0 to
    1, and is credited with the integral of d answer / d gate. So the contributions add up to the
    answer, less that of an average row. A tree has no gradient: there a gate scales the steps that
    its feature causes on the row's path (Saabas, 2014). How far each view is believed, which is
    its presence and the hypotheses' weights, stays as it is for the row.
    """
    predictor, answer = scored.predictor, scored.explained()
    ensemble = predictor.ensemble
    with torch.inference_mode(False), torch.enable_grad():
        fusion = with_tensors(predictor.fusion)
        presence = torch.tensor(scored.presence).float()
        hypotheses = predictor.fusion(scored.views, scored.presence)
        log_weight = torch.tensor(hypotheses.log_weight).float()
        features = ensemble.project(scored.prepared.data, torch.zeros(()))
        totals = [torch.zeros_like(view.plain) for view in features]
        nodes, weights = np.polynomial.legendre.leggauss(N_STEPS)
        for node, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            gates = [torch.full_like(total, node, requires_grad=True) for total in totals]
            gated = [
                projection.gated(view, gate)
                for projection, view, gate in zip(
                    ensemble.projections, features, gates, strict=True
                )
            ]
            views = predictor.stacker(ensemble.score(gated, scored.views.present))
            fused = predictor.outcome.mixture(log_weight, fusion(views, presence).scores)
            slopes = torch.autograd.grad(answer(fused).sum(), gates, materialize_grads=True)
            totals = [total + weight * slope for total, slope in zip(totals, slopes, strict=True)]
    return [total.double().numpy() for total in totals]


def _table(
    prepared: Prepared, columns: Sequence[Array], contributions: Sequence[Array], top: int | None
) -> pd.DataFrame:
    """Sum the contributions of the encoded `columns` by the feature that each comes from."""
    features: dict[str, Array] = {}
    totals: dict[str, Array] = {}
    for encoding, read, of_columns in zip(
        prepared.schema.inner_order, columns, contributions, strict=True
    ):
        name = encoding.source or encoding.name  # a text's embedding counts for the text
        features[name], places = np.unique(encoding.sources[read], return_inverse=True)
        membership = sparse.csr_array((np.ones(len(places)), (np.arange(len(places)), places)))
        totals[name] = of_columns @ membership + totals.get(name, 0)
    table = pd.concat(
        _view_table(view, prepared.given[view.name], features[view.name], totals[view.name], top)
        for view in prepared.schema.encodings
        if view.name in prepared.given
    )
    table = table.assign(size=-table["contribution"].abs())
    table = table.sort_values(["row", "size"], kind="stable", ignore_index=True)
    if top is not None:
        table = table.groupby("row").head(top)
    table = table.assign(sample=prepared.samples[table["row"]].to_numpy())
    return table.set_index("row").rename_axis(None)[COLUMNS]


def _view_table(
    encoding: Encoding, view: View, features: Array, totals: Array, top: int | None
) -> pd.DataFrame:
    """Return one view's largest contributions, beside the values that the user gave."""
    present, columns = np.flatnonzero(view.present), encoding.find_columns(view)[features]
    largest = np.argsort(-np.abs(totals[present]), axis=1, kind="stable")[:, :top]
    rows, places = present.repeat(largest.shape[1]), largest.ravel()
    cells = as_dense(view.values[:, columns])[rows, places]
    if cells.dtype == np.float32:  # so that 0.1 does not become 0.10000000149 beside other views
        cells = cells.astype(str).astype(float)
    values = pd.Series(np.where(columns[places] < 0, np.nan, cells))
    for j, words in view.categories.items():
        is_word = columns[places] == j
        values = values.mask(is_word, values[is_word].map(dict(enumerate(words))))
    names = np.array(encoding.features or range(1, encoding.width + 1)).astype(str).astype(object)
    return pd.DataFrame(
        {
            "row": rows,
            "view": encoding.name,
            "feature": names[features[places]],
            "value": values,
            "contribution": totals[rows, places],
        }
    )
