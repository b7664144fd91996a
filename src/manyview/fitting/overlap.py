"""Which samples of a cohort a model has already learnt from.

A name alone is no evidence, since cohorts often number their patients alike. Nor are equal values,
where there are few to choose from. So each kind of match counts only if chance cannot explain it.
`RowHashes` catch what the training records miss, and a model without those has no more to go by.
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
from manyview.data.views import MultiViewData, View
from manyview.encoding.preparer import Prepared
from manyview.encoding.profile import fingerprints
from manyview.encoding.row_hashes import RowHashes
from manyview.encoding.summary import sample_rows
from manyview.engine.engine import Engine
from manyview.messages import InputError, Option, counted, notify

FALSE_ALARM = 1e-4  # for each test, as a false alarm costs the user samples
MAX_ROWS, MAX_COLUMNS = 2000, 256  # suffice to tell how common a row's values are
COINCIDENCES = 0.05  # the share of new rows that may equal a training row, if those are distinct
UNSEEN_TWINS = 5  # so many more, among the training rows, may have been missed by luck
SAME = 1e-9  # the squared distance between descriptors that rounding can explain
HASH_ALARM = 1e-3  # hashes have little power, and the test's allowance for twins is generous:
MORE_TWINS = 2.0  # a cohort may have so many times the training rows' share of honest duplicates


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


def find_overlap(prepared: Prepared, engine: Engine[Any] | None, rows: Array) -> Overlap:
    """Compare a cohort with what a model keeps of its rows. Only the defaults have an engine.

    Raises:
        InputError: if the model knows some of the `rows` that are to be used, but not which.
    """
    fitted = fitted_rows(prepared, engine, rows)
    if engine is None:
        nobody = np.zeros(len(prepared), bool)
        return Overlap(fitted, nobody, nobody)
    calibrated = _calibrated_rows(prepared, engine, rows)
    return Overlap(fitted, calibrated, _unchecked_rows(prepared, engine) & ~calibrated)


def fitted_rows(prepared: Prepared, engine: Engine[Any] | None, rows: Array) -> Array:
    """Return the `fitted` of `find_overlap` alone."""
    hashes = prepared.preparer.hashes
    if hashes is None:
        return _by_records(prepared, engine)
    if not _known_fingerprints(prepared):
        return _by_hashes(prepared.data, hashes, rows, "fitted", has_records=False)
    # The records miss rows where no view tells them apart, or they describe only some.
    fitted = _by_records(prepared, engine)
    others = rows[~fitted[rows]]
    if not len(others):
        return fitted
    return fitted | _by_hashes(prepared.data, hashes, others, "fitted", has_records=True)


def _by_records(prepared: Prepared, engine: Engine[Any] | None) -> Array:
    """Return (n,) the training rows that their fingerprints or their descriptors show."""
    known_prints = _known_fingerprints(prepared)
    fitted = np.zeros(len(prepared), bool)
    if known_prints:
        fitted = _by_fingerprints(prepared.data.views, known_prints)
    if engine is None or engine.records is None or not _describes_training_rows(engine):
        return fitted
    names = engine.records.samples
    positions = engine.calibration.positions
    if positions is None:  # format 2 drew them so
        positions = subsample(len(names), len(engine.calibration.y))
    return fitted | _described_rows(prepared.data, engine, names[positions])


def _calibrated_rows(prepared: Prepared, engine: Engine[Any], rows: Array) -> Array:
    """Return (n,) the rows that a copy of the model was calibrated on."""
    calibration = engine.calibration
    if calibration.samples is not None:
        return _described_rows(prepared.data, engine, calibration.samples)
    if calibration.hashes is not None:
        return _by_hashes(prepared.data, calibration.hashes, rows, "calibrated", has_records=False)
    return np.zeros(len(prepared), bool)


def _unchecked_rows(prepared: Prepared, engine: Engine[Any]) -> Array:
    """Return (n,) the rows with a training sample's name, if there are no values to compare."""
    can_compare = _describes_training_rows(engine) or any(map(len, _known_fingerprints(prepared)))
    if engine.records is None or can_compare or pd.api.types.is_numeric_dtype(prepared.samples):
        return np.zeros(len(prepared), bool)
    return prepared.samples.isin(engine.records.samples.tolist())


def _known_fingerprints(prepared: Prepared) -> list[Array]:
    profiles = prepared.preparer.profiles or ()
    return [profile.fingerprints for profile in profiles if profile.fingerprints is not None]


def _describes_training_rows(engine: Engine[Any]) -> bool:
    """Return whether the descriptors are of training rows. A calibrated copy's are of others."""
    return engine.calibration.descriptors is not None and engine.calibration.samples is None


def _described_rows(data: MultiViewData, engine: Engine[Any], names: Array) -> Array:
    """Return (n,) the rows that are among the calibration's, whose `names` these are."""
    calibration = engine.calibration
    assert calibration.descriptors is not None
    cohort = Described(data.samples, engine.predictor.describe(data), data.present)
    stored = Described(pd.Index(names), calibration.descriptors, calibration.scores.present)
    return _by_descriptors(cohort, stored)


def _by_hashes(
    cohort: MultiViewData, hashes: RowHashes, rows: Array, verb: str, *, has_records: bool
) -> Array:
    """Return (n,) the rows that match a hash, if more of the `rows` do than chance explains.

    Where every known row has a hash, the matches are those rows and a few others.

    Raises:
        InputError: if known rows would be left among those that do not match.
    """
    by_key, is_evidence = hashes.matches(cohort.take(rows))
    is_match = by_key.max(axis=1)
    twins = _share_of_twins(hashes.n_twinned, hashes.n_rows)
    chance = min(hashes.chance + twins * hashes.sampled, 1)
    is_known = np.zeros(len(cohort), bool)
    if not _beyond_chance(is_match[is_evidence], chance, HASH_ALARM):
        return is_known
    share = min((is_match.mean() - hashes.chance) / (1 - hashes.chance) / hashes.sampled, 1)
    if hashes.sampled < 1 or not _match_by_every_key(by_key[is_evidence], hashes, cohort):
        problem = (
            f"The model was {verb} on some of these samples: by estimate, on {share:.0%} of them "
            "or more. They would make it look better than it is, and it keeps too little to tell "
            "which they are. Leave them out"
        )
        if has_records:
            raise InputError(problem, ".")
        records = Option("training_records", True)
        raise InputError(problem, ", or use a model that was saved with ", records, ".")
    if n_by_chance := round(hashes.chance * (1 - share) * len(rows)):
        notify(
            f"The model knows the samples that it was {verb} on only by short hashes, so "
            f"about {counted(n_by_chance, 'other sample')} will be taken for them by chance."
        )
    is_known[rows] = is_match
    return is_known


def _share_of_twins(n_twinned: int, n_rows: int) -> float:
    """Return the most new rows that honestly equal a known one, given how many of those do."""
    return min((MORE_TWINS * n_twinned + UNSEEN_TWINS) / n_rows, 1)


def _match_by_every_key(by_key: Array, hashes: RowHashes, cohort: MultiViewData) -> bool:
    """Return whether each key has its share of the matches. An absent or altered view has not."""
    has_view = np.array([view.present.any() for view in cohort.views])
    if hashes.sizes[np.append(~has_view, not has_view.all())].any():
        return False
    shares = hashes.sizes / hashes.sizes.sum()
    return bool(stats.binom.cdf(by_key.sum(axis=0), by_key.sum(), shares).min() > HASH_ALARM)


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
    cohort = np.nan_to_num(sample_rows(view, MAX_ROWS).dense())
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


def _beyond_chance(matches: Array, chance: float, level: float = FALSE_ALARM) -> bool:
    return bool(stats.binom.sf(matches.sum() - 1, len(matches), chance) < level)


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
    known, copies = np.unique(stored.hashes(), return_counts=True)
    twins = _share_of_twins(copies[copies > 1].sum(), len(stored.names))
    hashes = cohort.hashes()
    matches = np.isin(hashes, known)
    is_new_evidence = ~pd.Index(hashes).duplicated()
    if _beyond_chance(matches[is_new_evidence], min(COINCIDENCES + twins, 1)):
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
