"""Fitting the engine of a default predictor, by cross-fitted stacking (Wolpert, 1992).

An ensemble of base learners is fitted once for each fold, and once on all the rows. All else is
fitted on the scores that the folds' ensembles give to the rows that they did not see.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects
from manyview.data.views import MultiViewData, View
from manyview.encoding.familiarity import Familiarity
from manyview.engine.conformal.calibration import Calibration, calibration_rows, nameless_order
from manyview.engine.engine import Engine, Head, Predictor
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.panel import Panel
from manyview.engine.stacker import ViewScores
from manyview.fitting.audit import audit
from manyview.fitting.crossfit import OutOfFoldScores, cross_fit
from manyview.fitting.meta import MAX_META_ROWS, fit_meta_learner
from manyview.fitting.training import TrainingData
from manyview.messages import counted, notify, warn
from manyview.outcomes.base import Target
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
    """

    learners: list[str] | None
    limits: list[int | None]
    origins: list[Array]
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

    @property
    def calibration_weights(self) -> Array:
        weights = self.calibration.weights
        return np.ones(len(self.calibration.y)) if weights is None else weights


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
    training = TrainingData(outcome, data, y, weights, options.origins, options.limits, threads)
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
    strata, subjects = outcome.strata(y), find_subjects(data, target.groups)
    calibrating = calibration_rows(len(y))
    n_stacked = max(MAX_META_ROWS, STACKED_CELLS // outcome.n_predictors)
    scored = np.union1d(calibrating, training.sample(np.arange(len(y)), n_stacked, rng))
    out_of_fold, ensemble = cross_fit(
        training, options.learners, subjects, scored, rng, options.verbose
    )
    stacker, fusion = fit_meta_learner(training, out_of_fold, rng)

    scores = stacker(out_of_fold.held_out)
    order = nameless_order(scores[scored.searchsorted(calibrating)], y[calibrating])
    calibrating = calibrating[order]
    calibration = Calibration.fit(
        scores[scored.searchsorted(calibrating)],
        y[calibrating],
        strata[calibrating],
        subjects[calibrating],
    )
    calibration = replace(
        calibration,
        descriptors=ensemble.describe(data.take(calibrating)),
        optimism=OPTIMISM_OF_SETS if isinstance(outcome, Classes) else calibration.optimism,
        positions=calibrating,
        weights=None if target.weights is None else training.weights[calibrating],
    )
    records = audit(data, target, subjects, out_of_fold, ensemble, stacker, fusion, options.verbose)
    familiarity, panels = _describe_features(training, subjects, ensemble, out_of_fold, rng)
    for v in np.flatnonzero(calibration.informative_gaps):
        notify(
            f"Which samples have view {data.view_names[v]!r} is related to the outcome. That "
            "may not hold for new samples, so a missing view is not taken as evidence."
        )
    weights = training.weights[scored]
    head = fit_head(HeldOut(data, scores, y[scored], weights, ensemble, fusion, calibration), rng)
    predictor = Predictor(ensemble, stacker, fusion, familiarity, head, panels, target.strata_names)
    return Engine(predictor, calibration, records)


def _describe_features(
    training: TrainingData,
    subjects: Array,
    ensemble: ViewEnsemble,
    out_of_fold: OutOfFoldScores,
    rng: np.random.Generator,
) -> tuple[list[Familiarity], list[Panel]]:
    """Learn what is familiar among the features that the ensemble reads, and list their panels."""
    data, strata = training.data, training.outcome.strata(training.y)
    familiarity, panels = [], []
    for v, projection in enumerate(ensemble.projections):
        present = np.flatnonzero(data.views[v].present)
        rows = np.sort(training.sample(present, MAX_DESCRIBED_ROWS, rng))
        view, columns = data.views[v].take(rows), projection.columns
        fitted = Familiarity.fit(view, rng, subjects[rows], columns[projection.strongest])
        familiarity.append(_unless_too_rare(fitted, view, len(data)))
        is_screened = len(columns) < view.width or training.limits[v]
        if is_screened and view.form != "embedding":
            by_fold = [fold.projections[v].columns for fold in out_of_fold.ensembles]
            panels.append(Panel.fit(view, strata[rows], strata.max() + 1, columns, by_fold))
    return familiarity, panels


def _unless_too_rare(familiarity: Familiarity, view: View, n_rows: int) -> Familiarity:
    n_present = int(view.present.sum())
    if n_present >= min(MIN_VIEW_ROWS, n_rows / 2):
        return familiarity
    warn(
        f"View {view.name!r} is in only {counted(n_present, 'training sample')}, too few to learn "
        f"from, so it will count as missing. It needs {MIN_VIEW_ROWS}.",
        topic=f"too few rows of {view.name}",
    )
    return replace(familiarity, grace=-np.inf)  # nothing is familiar
