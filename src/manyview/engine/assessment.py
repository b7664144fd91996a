"""What a model thinks of each sample, and of each of its views."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.schema import Schema
from manyview.opinions.conflict import conflict_matrix
from manyview.opinions.opinion import Opinion

SUSPECT_BELOW = 0.5  # a suspect view is more likely wrong than right,
SUSPECT_MARGIN = 0.3  # and this much less reliable than every other


def indexed_by_sample(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return the table on the samples' own index, so that pandas joins it to the right rows.

    An index that has a column's name loses that name, which pandas would find ambiguous.
    """
    names = [None if name in table.columns else name for name in samples.names]
    return table.set_axis(samples.set_names(names))


class ViewAssessment(ABC):
    """What every assessment says of a sample's views, whatever the outcome."""

    samples: Array
    views: Array
    view_present: Array
    view_reliability: Array
    _index: pd.Index
    _embeddings: Sequence[tuple[int, int]] = ()

    def __repr__(self) -> str:
        return f"Assessment\n{self.to_frame().iloc[:, 1:6]}"

    @property
    def suspect_view(self) -> Array:
        """(n,) the view to doubt, or an empty string unless one stands out from the others."""
        reliability = np.where(self.view_present, self.view_reliability, np.inf)
        for embedding, words in self._embeddings:  # one column is one suspect
            reliability[:, words] = reliability[:, [embedding, words]].min(axis=1)
            reliability[:, embedding] = np.inf
        ranked = np.sort(np.pad(reliability, ((0, 0), (0, 1)), constant_values=np.inf), axis=1)
        stands_out = (ranked[:, 0] < SUSPECT_BELOW) & (ranked[:, 1] > ranked[:, 0] + SUSPECT_MARGIN)
        return np.where(stands_out, self.views[reliability.argmin(axis=1)], "")

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""

    def _of(self, X: Any, schema: Schema) -> Self:
        """Note which views embed another's text."""
        names = schema.view_names
        if pairs := [
            (v, names.index(e.source)) for v, e in enumerate(schema.encodings) if e.source
        ]:
            object.__setattr__(self, "_embeddings", pairs)
        return self

    def _view_columns(self, name: str, says: Array) -> dict[str, Array]:
        reliability = np.where(self.view_present, self.view_reliability, np.nan)
        return {
            f"{prefix}:{view}": values[:, v]
            for v, view in enumerate(self.views)
            for prefix, values in ((name, says), ("reliability", reliability))
        }

    @staticmethod
    def _join(chunks: Sequence[Mapping[str, Any]], order: Sequence[int]) -> dict[str, Any]:
        """Join the fields for runs of rows, and put their views in the order given at fitting."""
        joined = {**chunks[0], "views": chunks[0]["views"][order]}
        joined["_index"] = chunks[0]["_index"].append([chunk["_index"] for chunk in chunks[1:]])
        for name in joined.keys() - {"views", "classes", "base_rate", "_index"}:
            values = np.concatenate([chunk[name] for chunk in chunks])
            values = values[:, order] if name.startswith("view_") else values
            joined[name] = values[:, :, order] if name == "view_conflict" else values
        return joined


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(ViewAssessment):
    """The result of `assess`, for n samples, V views and K classes.

    Attributes:
        samples: (n,) the samples' names.
        views: (V,) the views' names, in the order given at fitting.
        classes: (K,) the class labels.
        base_rate: (K,) the class probabilities when there is no evidence.
        belief: (n, K) the fused opinion's belief in each class.
        uncertainty: (n,) one minus the total belief; 1 means no evidence.
        conflict: (n,) the disagreement between the views in all, from 0 to 1.
        view_present: (n, V) whether the sample has each view.
        view_probability: (n, V, K) each view's own class probabilities.
        view_uncertainty: (n, V) each view's own uncertainty.
        view_reliability: (n, V) how far each view is believed, from 0 to 1; 0 if it is missing.
        view_conflict: (n, V, V) the disagreement between every two views, from 0 to 1.
    """

    samples: Array
    views: Array
    classes: Array
    base_rate: Array
    belief: Array
    uncertainty: Array
    conflict: Array
    view_present: Array
    view_probability: Array
    view_uncertainty: Array
    view_reliability: Array
    view_conflict: Array
    _index: pd.Index

    @property
    def probability(self) -> Array:
        """(n, K) `belief + uncertainty * base_rate`."""
        return self.belief + self.uncertainty[:, None] * self.base_rate

    @property
    def prediction(self) -> Array:
        """(n,) the most probable class."""
        return self.classes[self.probability.argmax(axis=1)]

    @property
    def confidence(self) -> Array:
        """(n,) the probability of the prediction."""
        return self.probability.max(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""
        columns: dict[str, Any] = {"sample": self.samples}
        for name in ("prediction", "confidence", "uncertainty", "conflict", "suspect_view"):
            columns[name] = getattr(self, name)
        columns |= self._guarantees()
        columns |= zip((f"probability:{k}" for k in self.classes), self.probability.T, strict=True)
        says = self.classes.astype(object)[self.view_probability.argmax(axis=2)]
        says[self.view_uncertainty > 1 - 1e-6] = None
        columns |= self._view_columns("prediction", says)
        return indexed_by_sample(pd.DataFrame(columns), self._index)

    def _guarantees(self) -> dict[str, Any]:
        """Further columns, from a classifier that promises a coverage or an error."""
        return {}

    @staticmethod
    def _from_opinions(
        rows: MultiViewData,
        classes: Array,
        base_rate: Tensor,
        overall: Opinion,
        local: Opinion,
        *,
        reliability: Tensor,
        conflict: Tensor,
    ) -> "Assessment":
        """From (n,) overall opinions and (V, n) local ones."""
        tensors = {
            "base_rate": base_rate,
            "belief": overall.belief,
            "uncertainty": overall.uncertainty,
            "conflict": conflict,
            "view_probability": local.probability(base_rate).transpose(0, 1),
            "view_uncertainty": local.uncertainty.T,
            "view_reliability": reliability,
            "view_conflict": conflict_matrix(local, base_rate),
        }
        return Assessment(
            samples=rows.samples.to_numpy(),
            views=np.array(rows.view_names, dtype=object),
            classes=classes,
            view_present=rows.present,
            _index=rows.samples,
            **{name: tensor.cpu().numpy() for name, tensor in tensors.items()},
        )

    @classmethod
    def _gather(cls, chunks: Sequence[Self], view_order: Sequence[int]) -> Self:
        return cls(**cls._join([vars(chunk) for chunk in chunks], view_order))
