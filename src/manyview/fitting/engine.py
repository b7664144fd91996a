"""Fitting the engine of a default predictor, by cross-fitted stacking (Wolpert, 1992).

An ensemble of base learners is fitted once for each fold, and once on all the rows. All else is
fitted on the scores that the folds' ensembles give to the rows that they did not see.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects, sample_rows
from manyview.data.views import MultiViewData, View
from manyview.device import choose_device
from manyview.encoding.familiarity import Familiarity
from manyview.engine.conformal.calibration import Calibration, calibration_rows
from manyview.engine.constants import FIRST_OF_STRATUM, MAX_META_ROWS, MAX_ROWS, MIN_VIEW_ROWS
from manyview.engine.engine import Engine, Head, Predictor
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.panel import Panel
from manyview.engine.stacker import ViewScores
from manyview.fitting.audit import audit
from manyview.fitting.crossfit import OutOfFoldScores, cross_fit
from manyview.fitting.meta import fit_meta_learner
from manyview.fitting.selection import configure
from manyview.fitting.training import fit_ensemble
from manyview.messages import counted, notify, warn
from manyview.outcomes.base import Target


@dataclass(frozen=True)
class FitOptions:
    """What the user has asked of the learners.

    Attributes:
        learners: their names, or None to choose by the data.
        limits: the most features that each view may keep.
    """

    learners: list[str] | None
    limits: list[int | None]
    device: str
    verbose: bool


@dataclass(frozen=True)
class HeldOut:
    """All that has been fitted before an outcome's head, which is fitted on these held-out rows.

    Attributes:
        data: all the training rows.
        scores, y: the out-of-fold scores of many of them, and their outcomes.
    """

    data: MultiViewData
    scores: ViewScores
    y: Array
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
    y, subjects = target.encode(outcome), find_subjects(data, target.groups)
    strata = outcome.strata(y)
    device = choose_device(options.device)
    config = configure(options.learners, outcome, options.limits, torch.tensor(y), device)

    calibrating = calibration_rows(len(y))
    scored = np.union1d(calibrating, sample_rows(strata, MAX_META_ROWS, FIRST_OF_STRATUM, rng))
    out_of_fold = cross_fit(data, y, subjects, scored, config, rng, options.verbose)
    stacker, fusion = fit_meta_learner(out_of_fold, rng)
    ensemble = fit_ensemble(data, torch.tensor(y), np.arange(len(y)), out_of_fold.config, rng)

    scores = stacker(out_of_fold.held_out)
    calibration = Calibration.fit(
        scores[scored.searchsorted(calibrating)],
        y[calibrating],
        strata[calibrating],
        subjects[calibrating],
    )
    calibration = replace(calibration, descriptors=ensemble.describe(data.take(calibrating)))
    records = audit(data, target, subjects, out_of_fold, ensemble, stacker, fusion, options.verbose)
    familiarity, panels = _describe_features(data, strata, subjects, ensemble, out_of_fold, rng)
    for v in np.flatnonzero(calibration.informative_gaps):
        notify(
            f"Which samples have view {data.view_names[v]!r} is related to the outcome. That "
            "may not hold for new samples, so a missing view is not taken as evidence."
        )
    head = fit_head(HeldOut(data, scores, out_of_fold.y, ensemble, fusion, calibration), rng)
    predictor = Predictor(ensemble, stacker, fusion, familiarity, head, panels, target.strata_names)
    return Engine(predictor, calibration, records)


def _describe_features(
    data: MultiViewData,
    strata: Array,
    subjects: Array,
    ensemble: ViewEnsemble,
    out_of_fold: OutOfFoldScores,
    rng: np.random.Generator,
) -> tuple[list[Familiarity], list[Panel]]:
    """Learn what is familiar among the features that the ensemble reads, and list their panels."""
    familiarity, panels = [], []
    for v, projection in enumerate(ensemble.projections):
        present = np.flatnonzero(data.views[v].present)
        rows = np.sort(present[sample_rows(strata[present], MAX_ROWS, FIRST_OF_STRATUM, rng)])
        view, columns = data.views[v].take(rows), projection.columns
        fitted = Familiarity.fit(view, rng, subjects[rows], columns[projection.strongest])
        familiarity.append(_unless_too_rare(fitted, view, len(data)))
        is_screened = len(columns) < view.width or out_of_fold.config.limits[v]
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
