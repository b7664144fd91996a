"""From contributions of encoded features to a table in the user's own columns and units."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.matrices import Array, as_dense
from manyview.data.views import View
from manyview.encoding.schema import Schema
from manyview.encoding.view_encoding import Encoding
from manyview.engine.assessment import indexed_by_sample

COLUMNS = ["sample", "view", "feature", "value", "contribution"]


def explanation(
    schema: Schema,
    given: Mapping[str, View],
    samples: pd.Index,
    kept: Sequence[Array],
    contributions: Sequence[Array],
    top: int | None,
) -> pd.DataFrame:
    """`kept` and `contributions` are in the inner order. `given` is as the user gave it."""
    totals: dict[str, tuple[Array, Array]] = {}
    for encoding, columns, own in zip(schema.inner_order, kept, contributions, strict=True):
        features, place = np.unique(encoding.sources[columns], return_inverse=True)
        summed = own @ sparse.csr_array((np.ones(len(place)), (np.arange(len(place)), place)))
        name = encoding.source or encoding.name
        totals[name] = features, summed + totals.get(name, (0, 0))[1]
    parts = [
        _rows(e, given[e.name], *totals[e.name], top) for e in schema.encodings if e.name in given
    ]
    table = pd.concat(parts).assign(size=lambda t: -t["contribution"].abs())
    table = table.sort_values(["row", "size"], kind="stable", ignore_index=True)
    table = table if top is None else table.groupby("row").head(top)
    index = samples[table["row"]]
    return indexed_by_sample(table.assign(sample=index.to_numpy())[COLUMNS], index)


def _rows(
    encoding: Encoding, view: View, features: Array, totals: Array, top: int | None
) -> pd.DataFrame:
    present, columns = np.flatnonzero(view.present), encoding.find_columns(view)[features]
    best = np.argsort(-np.abs(totals[present]), axis=1, kind="stable")[:, :top]
    rows, places = present.repeat(best.shape[1]), best.ravel()
    cells = as_dense(view.values[:, columns])[rows, places]
    if cells.dtype == np.float32:  # so that 0.1 does not become 0.10000000149 beside other views
        cells = cells.astype(str).astype(float)
    values = pd.Series(np.where(columns[places] < 0, np.nan, cells))
    for j, words in view.categories.items():
        is_word = columns[places] == j
        values = values.mask(is_word, values[is_word].map(dict(enumerate(words))))
    names = np.array(encoding.features or range(1, encoding.width + 1)).astype(str).astype(object)
    found = {"row": rows, "view": encoding.name, "feature": names[features[places]]}
    return pd.DataFrame(found | {"value": values, "contribution": totals[rows, places]})
