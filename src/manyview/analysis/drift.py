"""Whether new samples are unlike the training data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.subjects import rows_per_subject
from manyview.data.views import View
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.preparer import Prepared
from manyview.messages import Message, Option, listing

MAX_ROWS = 2000
TOLERATED = 0.08  # of rows beyond the usual distance; 1% on average, but small data varies
FAR_LEVEL = 1e-3
FALSE_DISCOVERY_RATE = 0.02  # over all the views, and so also the chance of a false alarm
SMALLEST_SHIFT = 0.2  # deviations. Thousands of rows would make a trifle significant.


@dataclass(frozen=True)
class Drift:
    """How some samples differ from those that a model was fitted on.

    Attributes:
        views: for each view that the samples have: `share_far` of its rows lie farther from the
            training rows than 99% of those do from each other, and `n_shifted` of its `n_tested`
            features have another mean. It is `unlike` if either is beyond chance.
        features: those features, with their `shift` in training deviations, the largest first.
    """

    views: pd.DataFrame
    features: pd.DataFrame

    @classmethod
    def of(cls, prepared: Prepared, familiarity: Sequence[Familiarity] | None) -> Self:
        """Compare means by t tests, with Benjamini and Hochberg's (1995) correction."""
        data = prepared.data
        profiles = prepared.preparer.profiles
        given = [v for v in prepared.schema.given_order if data.views[v].present.any()]
        rows = []
        shifted_by_view = []
        for v in given:
            view = data.views[v]
            far = np.zeros(0, bool) if familiarity is None else _far_rows(view, familiarity[v])
            is_far = stats.binom.sf(far.sum() - 1, len(far), TOLERATED) < FAR_LEVEL
            share_far = far.mean() if len(far) else np.nan

            tests = pd.DataFrame({"feature": [], "shift": [], "p_value": []})
            if profiles is not None:
                tests = profiles[v].shifts(view, rows_per_subject(data))
            tests["p_adjusted"] = len(given) * stats.false_discovery_control(tests["p_value"])
            is_clear = tests["p_adjusted"] < FALSE_DISCOVERY_RATE
            shifted = tests[is_clear & (tests["shift"].abs() > SMALLEST_SHIFT)]

            shifted_by_view.append(shifted.assign(view=view.name))
            n_samples = view.present.sum()
            rows.append((view.name, n_samples, share_far, is_far, len(tests), len(shifted)))
        names = ["view", "n_samples", "share_far", "is_far", "n_tested", "n_shifted"]
        views = pd.DataFrame(rows, columns=names)
        features = pd.concat(shifted_by_view or [pd.DataFrame()]).reindex(
            columns=["view", "feature", "shift", "p_adjusted"]
        )
        return cls(
            views.assign(unlike=views["is_far"] | (views["n_shifted"] > 0)),
            features.sort_values("shift", key=abs, ascending=False, ignore_index=True),
        )

    @property
    def warnings(self) -> list[Message]:
        """A warning for each view that is unlike the training data."""
        warnings = []
        for row in self.views[self.views["unlike"].astype(bool)].itertuples():
            signs = []
            if row.n_shifted:
                shifted = self.features["feature"][self.features["view"] == row.view]
                signs.append(
                    f"the mean of {row.n_shifted:,} of its {row.n_tested:,} features has shifted, "
                    f"most of all {listing(shifted[:3])}"
                )
            if row.is_far:
                signs.append(
                    f"{row.share_far:.0%} of the samples lie far from every training sample, where "
                    "1% is usual"
                )
            parts = (
                f"These samples are unlike the training data in view {row.view!r}: "
                f"{'; and '.join(signs)}. Promises of error and coverage may not hold. Check the "
                "units. For a batch effect see ",
                Option("batches"),
                "; for another population or mix of outcomes, `validate`.",
            )
            warnings.append(Message(parts, topic=f"shift in {row.view}"))
        return warnings


def _far_rows(view: View, familiarity: Familiarity) -> Array:
    """Return for some of a view's rows whether they lie far from every training row."""
    rows = subsample(np.flatnonzero(view.present), MAX_ROWS)
    return familiarity.remoteness(view.take(rows)) > 1
