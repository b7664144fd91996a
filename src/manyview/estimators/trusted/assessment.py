"""The assessments of the default predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.engine.assessment import Assessment, ViewAssessment, indexed_by_sample


@dataclass(frozen=True, eq=False, repr=False)
class TrustedAssessment(Assessment):
    """Attributes:
    prediction_set: (n, K) the classes that cannot be ruled out. It is never empty.
    reason: (n,) why a sample is referred: `no data`, `unfamiliar`, `views disagree`,
        `ambiguous`, or `uncertified` if the training rows support no threshold at all. It is
        empty for one that is accepted.
    """

    prediction_set: Array
    reason: Array

    @property
    def accepted(self) -> Array:
        """(n,) whether the prediction is sure enough for the error that the user can bear."""
        return self.reason == ""

    @property
    def decision(self) -> Array:
        """(n,) `accept` or `refer`."""
        return np.where(self.accepted, "accept", "refer").astype(object)

    def _guarantees(self) -> dict[str, Any]:
        names = self.classes.astype(str)
        sets = ["|".join(names[row]) for row in self.prediction_set]
        return {"decision": self.decision, "reason": self.reason, "prediction_set": sets}


@dataclass(frozen=True, eq=False, repr=False)
class ScalarAssessment(ViewAssessment):
    """One number for each of n samples, and one from each of its V views.

    Attributes:
        view_prediction: (n, V) each view's own answer; NaN where it is missing.
        view_reliability: (n, V) how far each view is believed, from 0 to 1.
        conflict: (n,) the probability that some view is another sample's.
    """

    samples: Array
    views: Array
    prediction: Array
    conflict: Array
    view_present: Array
    view_prediction: Array
    view_reliability: Array
    _index: pd.Index

    def _frame(self, name: str, details: dict[str, Array]) -> pd.DataFrame:
        columns = {"sample": self.samples, name: self.prediction, **details}
        columns |= {"conflict": self.conflict, "suspect_view": self.suspect_view}
        columns |= self._view_columns(name, self.view_prediction)
        return indexed_by_sample(pd.DataFrame(columns), self._index)


@dataclass(frozen=True, eq=False, repr=False)
class NumberAssessment(ScalarAssessment):
    """`prediction` is the expected value, and `lower` and `upper` bound its interval."""

    lower: Array
    upper: Array

    def to_frame(self) -> pd.DataFrame:
        return self._frame("prediction", {"lower": self.lower, "upper": self.upper})


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalAssessment(ScalarAssessment):
    """`prediction` is the risk.

    Attributes:
        median_time: (n,) when the survival curve reaches a half; NaN if not within the follow-up.
        times, survival: the times that were asked for, and (n, times) the curve at them.
    """

    median_time: Array
    times: Array
    survival: Array

    def to_frame(self) -> pd.DataFrame:
        names = (f"survival:{as_word(time)}" for time in self.times.tolist())
        curve = dict(zip(names, self.survival.T, strict=True))
        return self._frame("risk", {"median_time": self.median_time, **curve})
