"""Whether new samples are unlike the training data, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.kinds import DATES
from manyview.data.matrices import Array
from manyview.data.subjects import rows_per_subject
from manyview.data.views import View
from manyview.encoding.distributions import as_factor
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.preparer import Prepared
from manyview.encoding.summary import sample_rows
from manyview.encoding.view_encoding import Encoding
from manyview.engine.cells import Reliance
from manyview.messages import Message, Option, listing, one_thread_at_a_time

MAX_ROWS = 2000
TOLERATED = 0.08  # of rows beyond the usual distance; 1% on average, but small data varies
FAR_LEVEL = 1e-3  # the chance of so many such rows, below which a view lies far
FALSE_DISCOVERY_RATE = 0.005  # over all the views, and so also the chance of a false alarm
# Thousands of rows would make a trifle significant. So each test has a least size: in deviations,
# as a gap between distribution functions, and as a share of the rows.
SMALLEST = {"shift": 0.2, "distance": 0.1, "gaps": 0.1}
OTHER_SPREAD = 1.3  # times as wide, or as narrow
COLUMNS = ["view", "feature", "how", "shift", "matters", "p_adjusted"]


@dataclass(frozen=True)
class Drift:
    """How some samples differ from those that a model was fitted on.

    Attributes:
        views: for each view that the samples have: `share_far` of its rows lie farther from the
            training rows than 99% of those do from each other, and `n_shifted` of its `n_tested`
            features differ. It is `unlike` if either is beyond chance, and can move the answers.
        features: those features, as an estimator's `shift` returns them.
    """

    views: pd.DataFrame
    features: pd.DataFrame

    @classmethod
    @one_thread_at_a_time
    def of(
        cls,
        prepared: Prepared,
        familiarity: Sequence[Familiarity | None] | None,
        reliance: Mapping[int, Reliance],
    ) -> Self:
        """Compare the rows with training, in each view that they have.

        `familiarity` is None for a model that has none. Without a view's `reliance`, all of its
        features matter.
        """
        data = prepared.data
        given = [v for v in prepared.schema.given_order if data.views[v].present.any()]
        tests = {v: _feature_tests(prepared, v, reliance.get(v), len(given)) for v in given}
        slight_in_all = sum(_slight_weight(of_view) for of_view in tests.values())
        rows = []
        shifted_by_view = []
        for v in given:
            view = data.views[v]
            far = np.zeros(0, bool)
            of_view = None if familiarity is None else familiarity[v]
            if of_view is not None:
                far = _far_rows(view, of_view, reliance.get(v))
            is_far = stats.binom.sf(far.sum() - 1, len(far), TOLERATED) < FAR_LEVEL
            share_far = far.mean() if len(far) else np.nan

            n_tested, shifted = _shifted_features(prepared, v, tests[v], slight_in_all)
            is_unread = familiarity is not None and of_view is None  # by a panel
            if is_unread or _is_aligned_later(prepared, v):
                shifted = shifted.assign(matters=False)
            shifted_by_view.append(shifted)
            is_unlike = is_far or shifted["matters"].any()
            counts = n_tested, len(shifted)
            rows.append((view.name, view.present.sum(), share_far, is_far, *counts, is_unlike))
        names = ["view", "n_samples", "share_far", "is_far", "n_tested", "n_shifted", "unlike"]
        tables = [table for table in shifted_by_view if len(table)]
        features = pd.concat(tables) if tables else pd.DataFrame(columns=COLUMNS)
        features = _most_telling_first(features).reset_index(drop=True)
        return cls(pd.DataFrame(rows, columns=names), features)

    @property
    def warnings(self) -> list[Message]:
        """A warning for each view that is unlike the training data."""
        warnings = []
        for row in self.views[self.views["unlike"].astype(bool)].itertuples():
            signs = []
            if row.n_shifted:
                shifted = self.features[self.features["view"] == row.view][:3]
                examples = [f"{x.feature!r} ({x.how})" for x in shifted.itertuples()]
                signs.append(
                    f"{row.n_shifted:,} of its {row.n_tested:,} features shifted, most of all "
                    f"{', '.join(examples)}"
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


def _is_aligned_later(prepared: Prepared, v: int) -> bool:
    """Return whether a view's counts still have the batch effects that the model takes out."""
    corrections = prepared.preparer.corrections
    if corrections is None or prepared.data.batches is None:
        return False
    return bool(prepared.data.views[v].assay) and not corrections[v].is_corrected.any()


def _far_rows(view: View, familiarity: Familiarity, reliance: Reliance | None) -> Array:
    """Return for some of a view's rows whether they lie far from every training row."""
    view = sample_rows(view, MAX_ROWS)
    if reliance is not None:
        view = reliance.cells(view).for_familiarity()
    return familiarity.remoteness(view) > 1


def _feature_tests(
    prepared: Prepared, v: int, reliance: Reliance | None, n_views: int
) -> pd.DataFrame | None:
    """Test a view's encoded columns, and give each one's `weight` in the answers."""
    if prepared.preparer.profiles is None:
        return None
    view, encoding = prepared.data.views[v], prepared.schema.inner_order[v]
    differences = prepared.preparer.profiles[v].compare(view, rows_per_subject(prepared.data))
    if encoding.needed is not None:  # the other features may be left out
        is_spare = ~pd.Index(encoding.feature_names).isin(encoding.needed)[encoding.sources]
        differences = differences[~is_spare[differences.index] | (differences["gaps"] < 1)]
    tests = _tested(differences, n_views)
    if reliance is None:
        return tests.assign(weight=1.0)
    weights = pd.Series(reliance.weights, reliance.ranges.columns)
    return tests.assign(weight=weights.reindex(tests.index, fill_value=0))


def _slight_weight(tests: pd.DataFrame | None) -> float:
    """Add up the weights of the shifted columns that are too slight to matter alone."""
    if tests is None:
        return 0.0
    return float(tests["weight"][tests["is_shifted"] & (tests["weight"] < 1)].sum())


def _shifted_features(
    prepared: Prepared, v: int, tests: pd.DataFrame | None, slight_in_all: float
) -> tuple[int, pd.DataFrame]:
    """Return how many of a view's features were tested, and a row for each that differs.

    One matters alone, or with the others that shifted, in whichever view those are.
    """
    if tests is None:
        return 0, pd.DataFrame(columns=COLUMNS)
    view, encoding = prepared.data.views[v], prepared.schema.inner_order[v]
    matters = tests["weight"] > 0 if slight_in_all >= 1 else tests["weight"] >= 1
    columns = tests.index.to_numpy()
    is_shifted = tests["is_shifted"].to_numpy()

    # A text's words are listed one by one, and a category's levels as their column.
    origins = columns if encoding.kind else encoding.sources[columns]
    names = np.array(view.feature_names if encoding.kind else encoding.feature_names, object)
    tests = tests.assign(origin=origins, matters=matters)
    shifted = _most_telling_first(tests[is_shifted]).drop_duplicates("origin")
    given = prepared.given.get(encoding.name)
    shifted = shifted.assign(
        view=view.name,
        feature=names[shifted["origin"]],
        how=[_how(test, view, encoding, given) for test in shifted.itertuples()],
    )
    return tests["origin"][tests["is_tested"]].nunique(), shifted[COLUMNS]


def _tested(differences: pd.DataFrame, n_views: int) -> pd.DataFrame:
    """Add which differences are large and beyond chance, by Benjamini and Hochberg (1995)."""
    p_values = differences[[f"p_{test}" for test in SMALLEST]].to_numpy()
    is_tested = np.isfinite(p_values)
    adjusted = np.ones(p_values.shape)
    adjusted[is_tested] = n_views * stats.false_discovery_control(p_values[is_tested].clip(0, 1))
    more_gaps = differences["gaps"] - differences["old_gaps"]
    sizes = np.column_stack([differences["shift"].abs(), differences["distance"], more_gaps])
    is_shifted = (adjusted < FALSE_DISCOVERY_RATE) & (sizes > list(SMALLEST.values()))
    return differences.assign(
        is_tested=is_tested.any(axis=1),
        is_shifted=is_shifted.any(axis=1),
        p_adjusted=np.where(is_shifted, adjusted, 1).min(axis=1),
        **{f"has_{test}": column for test, column in zip(SMALLEST, is_shifted.T, strict=True)},
    )


def _most_telling_first(features: pd.DataFrame) -> pd.DataFrame:
    return features.sort_values(["matters", "p_adjusted"], ascending=[False, True])


def _how(test: Any, view: View, encoding: Encoding, given: View | None) -> str:
    """Say in a few words how an encoded column differs, from its row of the tests."""
    if test.has_gaps:
        unknown = [] if given is None else encoding.unknown_categories(given, test.origin)
        if unknown:
            return f"new categories: {listing(unknown, 3)}"
        return f"missing in {test.gaps:.0%}, against {test.old_gaps:.0%}"
    if encoding.is_measured[test.Index] and test.has_distance and np.isfinite(test.factor):
        return f"about {as_factor(test.factor)} times as large: other units?"
    if test.origin in encoding.categories:
        feature = encoding.feature_names[test.origin]
        level = view.feature_names[test.Index].removeprefix(f"{feature}=")
        return f"{level!r} is {'commoner' if test.shift > 0 else 'rarer'}"
    if encoding.kinds.get(test.origin) in DATES:
        return "other dates"
    if test.has_shift:
        return "higher" if test.shift > 0 else "lower"
    if test.spread > OTHER_SPREAD:
        return "more varied"
    return "less varied" if test.spread < 1 / OTHER_SPREAD else "another distribution"
