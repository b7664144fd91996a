"""The default classifier's assessment, which adds a prediction set and a decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from manyview.data.views import Array
from manyview.models.assessment import Assessment


@dataclass(frozen=True, eq=False, repr=False)
class TrustedAssessment(Assessment):
    """Attributes:
    prediction_set: (n, K) the classes that cannot be ruled out. It is never empty.
    reason: (n,) why a sample is referred: `no data`, `unfamiliar`, `views disagree` or
        `ambiguous`. It is empty for one that is accepted.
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
