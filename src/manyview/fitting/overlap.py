"""Which samples of a cohort a model has already learnt from.

A name alone is no evidence, since cohorts often number their patients alike. Nor are equal values,
where there are few to choose from. So each kind of match counts only if chance cannot explain it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial.distance import cdist

from manyview.data.matrices import Array, row_chunks
from manyview.data.sampling import subsample
from manyview.data.views import View
from manyview.encoding.preparer import Prepared
from manyview.encoding.profile import fingerprints
from manyview.engine.conformal.calibration import calibration_rows
from manyview.engine.engine import Engine

FALSE_ALARM = 1e-4  # for each test, as a false alarm costs the user samples
MAX_ROWS, MAX_COLUMNS = 2000, 256  # suffice to tell how common a row's values are
COINCIDENCES = 0.05  # the share of new rows that may equal a training row, if those are distinct
UNSEEN_TWINS = 5  # so many more, among the training rows, may have been missed by luck
SAME = 1e-9  # the squared distance between descriptors that rounding can explain


@dataclass(frozen=True)
class Overlap:
    """Which rows of a cohort a model knows. Each field is an (n,) mask.

    Attributes:
        fitted: the model was fitted on the row.
        calibrated: it is a copy that was calibrated on the row.
        unchecked: the row has a training sample's name, and the model keeps no values to compare.
    """

    fitted: Array
    calibrated: Array
    unchecked: Array


def find_overlap(prepared: Prepared, engine: Engine[Any] | None) -> Overlap:
    """Compare a cohort with what a model keeps of its rows. Only the defaults have an engine."""
    data = prepared.data
    nobody = np.zeros(len(data), bool)
    known_prints = [profile.fingerprints for profile in prepared.preparer.profiles or ()]
    fitted = _by_fingerprints(data.views, known_prints) if known_prints else nobody
    if engine is None or engine.records is None:
        return Overlap(fitted, nobody, nobody)

    calibration, training_names = engine.calibration, engine.records.samples
    unchecked = nobody
    if not any(map(len, known_prints)) and not pd.api.types.is_numeric_dtype(data.samples):
        unchecked = data.samples.isin(training_names.tolist())
    if calibration.descriptors is None:
        return Overlap(fitted, nobody, unchecked)

    cohort = Described(data.samples, engine.predictor.ensemble.describe(data), data.present)
    present = calibration.scores.present
    if calibration.samples is not None:  # a calibrated copy describes those rows instead
        stored = Described(pd.Index(calibration.samples), calibration.descriptors, present)
        calibrated = _by_descriptors(cohort, stored)
        return Overlap(fitted, calibrated, unchecked & ~calibrated)
    names = training_names[calibration_rows(len(training_names))]
    stored = Described(pd.Index(names), calibration.descriptors, present)
    return Overlap(fitted | _by_descriptors(cohort, stored), nobody, nobody)


def _by_fingerprints(views: Sequence[View], known_prints: Sequence[Array]) -> Array:
    """Return (n,) the rows whose values are a training row's, whatever their names.

    A view's matches count if more rows match than coincidence explains. A lone match counts if its
    values are too rare to recur, and none of the row's other views differs: two samples can share
    one view, as two listings share a description.
    """
    n_rows = len(views[0].present)
    is_among_many, is_rare, differs = np.zeros((3, n_rows), bool)
    for view, known in zip(views, known_prints, strict=True):
        if not len(known):
            continue
        is_match = view.present & np.isin(fingerprints(view), known)
        differs |= view.present & ~is_match
        if _are_many(is_match[view.present], len(known)):
            is_among_many |= is_match
        rows = np.flatnonzero(is_match)
        log_coincidences = _log_frequency(view, rows) + np.log(len(known) * n_rows)
        is_rare[rows[log_coincidences < np.log(FALSE_ALARM)]] = True
    return is_among_many | (is_rare & ~differs)


def _log_frequency(view: View, rows: Array) -> Array:
    """Return the log chance that another sample has each row's values, feature by feature."""
    log_frequency = np.zeros(len(rows))
    if not len(rows):
        return log_frequency
    view = view.select(subsample(view.width, MAX_COLUMNS))
    cohort = np.nan_to_num(view.take(subsample(np.flatnonzero(view.present), MAX_ROWS)).dense())
    values = np.nan_to_num(view.take(rows).dense())
    size = len(cohort)
    for column, cells in zip(np.sort(cohort, axis=0).T, values.T, strict=True):
        counts = np.searchsorted(column, cells, "right") - np.searchsorted(column, cells, "left")
        # A value that occurs once is rarer still, if few of the column's values recur.
        recurring = (np.sum(np.diff(column) == 0) + 1) / size
        log_frequency += np.log(np.where(counts > 1, counts, recurring) / size)
    return log_frequency


def _are_many(matches: Array, n_known: int) -> bool:
    """Return whether too many rows equal one of `n_known` distinct rows for it to be chance."""
    return _beyond_chance(matches, min(COINCIDENCES + UNSEEN_TWINS / n_known, 1))


def _beyond_chance(matches: Array, chance: float) -> bool:
    return bool(stats.binom.sf(matches.sum() - 1, len(matches), chance) < FALSE_ALARM)


@dataclass(frozen=True)
class Described:
    """Samples' names, the (n, d) descriptors of each view, and (n, V) which views each has."""

    names: pd.Index
    descriptors: Sequence[Array]
    present: Array

    def hashes(self) -> Array:
        """Return (n,) numbers that rows with equal descriptors share."""
        table = pd.DataFrame(np.hstack(self.descriptors).round(5) + 0.0)  # without a negative zero
        return pd.util.hash_pandas_object(table, index=False).to_numpy()


def _by_descriptors(cohort: Described, stored: Described) -> Array:
    """Return (n,) the rows that are stored ones, also where no one view tells rows apart."""
    is_stored = np.zeros(len(cohort.names), bool)
    known = np.unique(stored.hashes())
    if len(known) > (1 - COINCIDENCES / 4) * len(stored.names):
        matches = np.isin(cohort.hashes(), known)
        if _are_many(matches, len(known)):
            is_stored |= matches

    place_of = {str(name): place for place, name in enumerate(stored.names)}
    namesakes = np.array([place_of.get(str(name), -1) for name in cohort.names])
    for exactly in (True, False):
        rows = np.flatnonzero((namesakes >= 0) & ~is_stored)
        if len(rows):
            is_stored[rows] = _like_namesakes(cohort, stored, rows, namesakes[rows], exactly)
    return is_stored


def _like_namesakes(
    cohort: Described, stored: Described, rows: Array, namesakes: Array, exactly: bool
) -> Array:
    """Return which `rows` are like the stored row of their name; none, if that may be chance.

    To be like it is to equal it `exactly`, or else to lie nearest to it, as a sample does that was
    rounded or normalised anew. Chance is how often a row is as like the other stored rows, or as
    like its namesake's neighbour, since both cohorts may be sorted in the same way.
    """
    n_stored = len(stored.names)
    neighbours = (namesakes + 1) % n_stored
    like_namesake, like_neighbour = np.zeros((2, len(rows)), bool)
    n_alike = 0
    for chunk in row_chunks(len(rows), n_stored):
        distances = _distances(cohort, stored, rows[chunk])
        least = 0 if exactly else distances.min(axis=1, keepdims=True)
        is_alike = np.isfinite(distances) & (distances <= least + SAME)
        within = np.arange(len(is_alike))
        like_namesake[chunk] = is_alike[within, namesakes[chunk]]
        like_neighbour[chunk] = is_alike[within, neighbours[chunk]]
        n_alike += is_alike.sum()
    like_others = (n_alike - like_namesake.sum()) / (len(rows) * max(n_stored - 1, 1))
    chance = max(like_others, like_neighbour.mean())
    return like_namesake & _beyond_chance(like_namesake, chance)


def _distances(cohort: Described, stored: Described, rows: Array) -> Array:
    """Return (rows, stored) the mean squared distance in the views that both have, or infinity."""
    total, n_shared = np.zeros((2, len(rows), len(stored.names)))
    for v, known in enumerate(stored.descriptors):
        is_shared = cohort.present[rows, v, None] & stored.present[:, v]
        variance = known.var(axis=0).sum() or 1.0
        total += is_shared * cdist(cohort.descriptors[v][rows], known, "sqeuclidean") / variance
        n_shared += is_shared
    return np.divide(total, n_shared, out=np.full_like(total, np.inf), where=n_shared > 0)
