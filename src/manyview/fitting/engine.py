"""Fitting the engine of a default predictor, by cross-fitted stacking (Wolpert, 1992).

An ensemble of base learners is fitted once for each fold, and once on all the rows. All else is
fitted on the scores that the folds' ensembles give to the rows that they did not see.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects
from manyview.data.views import MultiViewData, View
from manyview.encoding.familiarity import Familiarity
from manyview.engine.cells import Reliance
from manyview.engine.conformal.calibration import Calibration, calibration_rows, nameless_order
from manyview.engine.engine import Engine, Head, StackedPredictor
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.kept_features import KeptFeatures
from manyview.engine.stacker import ViewScores
from manyview.fitting.audit import audit
from manyview.fitting.crossfit import OutOfFoldScores, cross_fit
from manyview.fitting.meta import MAX_META_ROWS, fit_meta_learner
from manyview.fitting.reliance import FoldModel, fit_reliance
from manyview.fitting.serial_numbers import without_serial_numbers
from manyview.fitting.training import TrainingData
from manyview.messages import counted, notify, warn
from manyview.outcomes.base import Outcome, Target
from manyview.outcomes.classes import Classes
from manyview.threads import count_threads, serial_algebra

STACKED_CELLS = 30_000  # rows times predictors, by which the learners are weighed
MAX_DESCRIBED_ROWS = 16_000  # show what is familiar, and each feature's effect
# Held-out rows' worth of coverage that sets lose. With a weak signal, their thresholds turn on
# the scale of the scores, which is fitted to those same rows.
OPTIMISM_OF_SETS = 2.0
MIN_VIEW_ROWS = 10  # a view that fewer rows have is not used at all


@dataclass(frozen=True)
class FitOptions:
    """What the user has asked of the learners.

    Attributes:
        learners: their names, or None to choose by the data.
        limits: the most features that each view may keep.
        origins: for each view's encoded columns, the user's column that each comes from.
        is_measured: and whether each is a number of the user's own.
    """

    learners: list[str] | None
    limits: list[int | None]
    origins: list[Array]
    is_measured: list[Array]
    n_jobs: int | None
    verbose: bool


@dataclass(frozen=True)
class HeldOut:
    """All that has been fitted before an outcome's head, which is fitted on these held-out rows.

    Attributes:
        data: all the training rows.
        scores, y, weights: the out-of-fold scores of many of them, their outcomes and weights.
    """

    data: MultiViewData
    scores: ViewScores
    y: Array
    weights: Array
    ensemble: ViewEnsemble
    fusion: Fusion
    calibration: Calibration


def fit_engine(
    data: MultiViewData,
    target: Target,
    options: FitOptions,
    fit_head: Callable[[HeldOut, np.random.Generator], Head],
    rng: np.random.Generator,
) -> Engine[Head]:
    """Fit all that every outcome needs, and let `fit_head` fit what only this one does."""
    outcome = target.fit_outcome()
    threads = count_threads(options.n_jobs)
    y, weights = target.encode(outcome), target.row_weights
    data = without_serial_numbers(data, target, options.is_measured)
    training = TrainingData(
        outcome, data, y, weights, options.origins, options.is_measured, options.limits, threads
    )
    _tell_if_sampled(training)
    with serial_algebra:
        return _fit_engine(training, target, options, fit_head, rng)


def _tell_if_sampled(training: TrainingData) -> None:
    n_rows = len(training.y)
    if n_rows > training.max_rows:
        notify(
            f"The learners see {training.max_rows:,} of the {n_rows:,} samples, drawn at random, "
            f"to stay within the working memory. For all of them, allow {training.megabytes:,} MB: "
            "set the environment variable SKLEARN_WORKING_MEMORY, or scikit-learn's "
            "`working_memory`."
        )


def _fit_engine(
    training: TrainingData,
    target: Target,
    options: FitOptions,
    fit_head: Callable[[HeldOut, np.random.Generator], Head],
    rng: np.random.Generator,
) -> Engine[Head]:
    outcome, data, y = training.outcome, training.data, training.y
    strata = outcome.strata(y)
    subjects = find_subjects(data, target.groups)
    calibrating = calibration_rows(strata)
    n_stacked = max(MAX_META_ROWS, STACKED_CELLS // outcome.n_predictors)
    scored = np.union1d(calibrating, training.sample(np.arange(len(y)), n_stacked, rng))
    out_of_fold, ensemble = cross_fit(
        training, options.learners, subjects, scored, rng, options.verbose
    )

    weights = training.weights * sampling_weights(strata, scored)
    stacker, fusion = fit_meta_learner(replace(training, weights=weights), out_of_fold, rng)
    scores = stacker(out_of_fold.held_out)
    calibration = fit_calibration(
        outcome,
        y,
        training.weights,
        subjects,
        calibrating,
        scores[scored.searchsorted(calibrating)],
        lambda rows: ensemble.describe(data.take(rows)),
    )
    records = audit(data, target, subjects, out_of_fold, ensemble, stacker, fusion, options.verbose)

    unseen = np.flatnonzero(out_of_fold.folds == 0)
    first_fold = FoldModel(out_of_fold.ensembles[0], stacker, fusion, unseen)
    reliance = fit_reliance(training, ensemble.projections, first_fold, rng.spawn(1)[0])
    familiarity, panels = _describe_features(
        training, subjects, ensemble, out_of_fold, reliance, rng
    )
    for v in np.flatnonzero(calibration.informative_gaps):
        notify(
            f"Which samples have view {data.view_names[v]!r} is related to the outcome. That "
            "may not hold for new samples, so a missing view is not taken as evidence."
        )

    held_out = HeldOut(data, scores, y[scored], weights[scored], ensemble, fusion, calibration)
    head = fit_head(held_out, rng)
    predictor = StackedPredictor(
        ensemble=ensemble,
        stacker=stacker,
        fusion=fusion,
        familiarity=familiarity,
        head=head,
        panels=panels,
        strata_names=target.strata_names,
        reliance=reliance,
    )
    return Engine(predictor, calibration, records)


def sampling_weights(strata: Array, rows: Array) -> Array:
    """Return (n,) weights by which the strata have their true shares among some of the rows."""
    sizes = np.bincount(strata)
    drawn = np.bincount(strata[rows], minlength=len(sizes))
    return (sizes * len(rows) / (drawn.clip(1) * len(strata)))[strata]


def fit_calibration(
    outcome: Outcome,
    y: Array,
    weights: Array,
    subjects: Array,
    rows: Array,
    scores: ViewScores,
    describe: Callable[[Array], list[Array]],
) -> Calibration:
    """Keep some of the training rows, with their out-of-fold `scores` and their descriptors."""
    strata = outcome.strata(y)
    order = nameless_order(scores, y[rows])
    rows = rows[order]
    calibration = Calibration.fit(scores[order], y[rows], strata[rows], subjects[rows])
    weights = (weights * sampling_weights(strata, rows))[rows]
    has_sets = isinstance(outcome, Classes)
    return replace(
        calibration,
        descriptors=describe(rows),
        optimism=OPTIMISM_OF_SETS if has_sets else calibration.optimism,
        positions=rows,
        weights=weights if np.ptp(weights) else None,
    )


def _describe_features(
    training: TrainingData,
    subjects: Array,
    ensemble: ViewEnsemble,
    out_of_fold: OutOfFoldScores,
    reliance: Mapping[int, Reliance],
    rng: np.random.Generator,
) -> tuple[list[Familiarity], list[KeptFeatures]]:
    """Learn what is familiar among the features that the ensemble reads, and list the kept ones."""
    data = training.data
    strata = training.outcome.strata(training.y)
    familiarity, panels = [], []
    for v, projection in enumerate(ensemble.projections):
        present = np.flatnonzero(data.views[v].present)
        rows = np.sort(training.sample(present, MAX_DESCRIBED_ROWS, rng))
        view = data.views[v].take(rows)
        columns = projection.columns
        strongest = columns[projection.strongest]
        telling = reliance[v].telling(strongest) if v in reliance else strongest
        fitted = Familiarity.fit(view, rng, subjects[rows], telling)
        familiarity.append(_unless_too_rare(fitted, view, len(data)))
        is_screened = len(columns) < view.width or training.limits[v]
        if is_screened and view.form != "embedding":
            by_fold = [fold.projections[v].columns for fold in out_of_fold.ensembles]
            panels.append(KeptFeatures.fit(view, strata[rows], strata.max() + 1, columns, by_fold))
    return familiarity, panels


def _unless_too_rare(familiarity: Familiarity, view: View, n_rows: int) -> Familiarity:
    """Return the familiarity; or, for a view that too few rows have, one that accepts no row."""
    n_present = int(view.present.sum())
    if n_present >= min(MIN_VIEW_ROWS, n_rows / 2):
        return familiarity
    warn(
        f"View {view.name!r} is in only {counted(n_present, 'training sample')}, too few to learn "
        f"from, so it will count as missing. It needs {MIN_VIEW_ROWS}.",
        topic=f"too few rows of {view.name}",
    )
    return replace(familiarity, grace=-np.inf)  # nothing is familiar
