"""Noticing where a correction of batches would erase a real difference."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData
from manyview.encoding.batches import BatchCorrection, batch_names
from manyview.encoding.profile import MAX_ROWS, Profile
from manyview.messages import Option, listing, warn

SIGNIFICANT, STRONG = 0.01, 0.2  # a χ² test's p, and Cramér's V
OTHER_MIX = "another mix of outcomes"  # the topic of a warning


def warn_if_confounded(batches: Array, strata: Array) -> None:
    table = stats.contingency.crosstab(pd.factorize(batches)[0], strata).count
    if min(table.shape) < 2 or stats.chi2_contingency(table).pvalue >= SIGNIFICANT:
        return
    strength = stats.contingency.association(table)
    if strength > STRONG:
        warn(
            f"The batches and the outcome are confounded (Cramér's V {strength:.2f}). Correcting "
            "the batches erases that part of the outcome's signal, and not correcting them would "
            "let the model tell batches in place of outcomes.",
            topic="confounded batches",
        )


def warn_of_other_mixes(
    profiles: Sequence[Profile],
    corrections: Sequence[BatchCorrection],
    before: MultiViewData,
    after: MultiViewData,
) -> None:
    """Warn of new batches whose outcomes seem to differ from training, which aligning hides."""
    assert before.batches is not None
    names = batch_names(before.batches)
    mixed: set[str] = set()
    for profile, correction, raw, aligned in zip(
        profiles, corrections, before.views, after.views, strict=True
    ):
        for name in set(names) - correction.known.keys() - mixed:
            rows = subsample(np.flatnonzero(raw.present & (names == name)), MAX_ROWS)
            was_aligned = len(rows) >= correction.min_rows
            if was_aligned and profile.has_other_mix(raw.take(rows), aligned.take(rows)):
                mixed.add(name)
    if mixed:
        warn(
            f"The new batch {listing(sorted(mixed))} seems to have another mix of outcomes than "
            "the training samples. Aligning it erases that difference, so its answers lean "
            "towards the training mix, and no promise of error or coverage holds for it. Compare "
            "them with those without ",
            Option("batches"),
            ".",
            topic=OTHER_MIX,
        )
