"""What a model keeps of each training row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.encoding.schema import Schema
from manyview.engine.answers import indexed_by_sample
from manyview.outcomes.base import Target

FLAGGED = 0.5  # more likely mixed up than not
STANDS_OUT = 2 / 3  # the share of the doubt that one culprit needs, to be named


@dataclass(frozen=True, eq=False)
class TrainingRecords:
    """The training samples, and the audit of whether each one's label and views are its own.

    A clean audit does not prove identity: views that share nothing beyond the outcome cannot expose
    a swap between two samples with one outcome.

    Attributes:
        samples, target: their names and outcomes.
        predicted: (n,) what each one's out-of-fold score predicts.
        doubts: (n, 1 + V) the probability that the label is another sample's, and each view.
        mismatch: (n,) the log odds, apart from the label, against the view that fits least.
    """

    samples: Array
    target: Target
    predicted: Array
    doubts: Array
    mismatch: Array

    @property
    def doubt(self) -> Array:
        """(n,) the probability that the label or any view is another sample's."""
        return _total(self.doubts)

    @property
    def ranking(self) -> Array:
        """The rows' positions, the most doubtful first."""
        return np.lexsort([-self.mismatch, -self.doubt])

    @property
    def flagged(self) -> Array:
        """The samples that are more likely mixed up than not, the most doubtful first."""
        return self.samples[self.ranking[: np.sum(self.doubt > FLAGGED)]]

    def audit_table(self, rows: Array, schema: Schema) -> pd.DataFrame:
        """Return the audit of some rows, indexed by their samples."""
        doubts = self.doubts[rows][:, [0, *(1 + v for v in schema.given_order)]]
        doubt = _total(self.doubts[rows])
        culprits = np.array(["label", *schema.view_names], dtype=object)
        has_culprit = (doubt > FLAGGED) & (doubts.max(axis=1) > STANDS_OUT * doubt)
        columns = {
            "sample": self.samples[rows],
            **self.target.columns(rows),
            **self.target.prediction_column(self.predicted[rows]),
            "flagged": doubt > FLAGGED,
            "doubt": doubt,
            "suspect": np.where(has_culprit, culprits[doubts.argmax(axis=1)], ""),
            "mismatch": self.mismatch[rows],
        }
        by_culprit = pd.DataFrame(doubts, columns=[f"doubt:{name}" for name in culprits])
        table = pd.concat([pd.DataFrame(columns), by_culprit], axis=1)
        return indexed_by_sample(table, pd.Index(self.samples[rows].tolist()))


def _total(doubts: Array) -> Array:
    return doubts.sum(axis=1, dtype=float).clip(max=1)
