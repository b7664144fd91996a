"""Fitting the engine of a panel: its formula, and held-out scores on which to calibrate it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.subjects import find_subjects, sample_rows
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.ranges import FeatureRanges
from manyview.encoding.view_encoding import Encoding
from manyview.engine.cells import Reliance
from manyview.engine.conformal.calibration import Calibration, calibration_rows
from manyview.engine.engine import Engine, FormulaPredictor, Head
from manyview.engine.formula import Formula, Sum, as_view_scores
from manyview.engine.stacker import ViewScores
from manyview.fitting.audit import audit_labels
from manyview.fitting.engine import MAX_DESCRIBED_ROWS, fit_calibration, sampling_weights
from manyview.fitting.panel.candidates import Candidates, Columns, forced_features
from manyview.fitting.panel.path import select
from manyview.fitting.panel.regressions import Regression
from manyview.fitting.panel.rounding import write_formula
from manyview.fitting.panel.search import (
    CrossValidation,
    FoldPanel,
    Search,
    fit_intercept,
)
from manyview.fitting.panel.variants import slopes_without, weightiest_views
from manyview.fitting.serial_numbers import without_serial_numbers
from manyview.messages import InputError, Option
from manyview.outcomes.base import Target

# Features are chosen on so many rows, or cells, beside those that calibrate. That shows any effect
# which could earn a place among ten. The coefficients are then fitted on all the rows.
MAX_SEARCH_ROWS, MAX_SEARCH_CELLS = 12_000, 2**24
FEWEST_SEARCH_ROWS = 1000
WEIGHT_OF_VIEW = 100.0  # shared by its columns as they move the answer, beside the 1 that each has


@dataclass(frozen=True, eq=False)
class PanelTraining:
    """The training rows of a panel.

    Attributes:
        encodings: of the views, in their order in `data`.
        searched: the sorted rows of the `search`.
        calibrating: those of them that are kept to calibrate on.
    """

    data: MultiViewData
    target: Target
    encodings: Sequence[Encoding]
    subjects: Array
    regression: Regression
    search: Search
    searched: Array
    calibrating: Array
    max_features: int

    @classmethod
    def of(
        cls,
        data: MultiViewData,
        target: Target,
        encodings: Sequence[Encoding],
        max_features: int,
        always: Sequence[str],
        threads: int,
        rng: np.random.Generator,
    ) -> Self:
        """Check `always`, and choose the rows on which to search and to calibrate."""
        columns = Columns.printable(encodings)
        forced = forced_features(always, encodings, columns)
        if len(forced) > max_features:
            raise InputError(
                Option("always"),
                f" names {len(forced)} columns, and the panel may have only {max_features}. Pass ",
                Option("max_features", len(forced)),
                " or more.",
            )
        data = without_serial_numbers(data, target, [view.is_measured for view in encodings])
        strata = target.strata
        subjects = find_subjects(data, target.groups)
        calibrating = calibration_rows(strata)
        count = int(np.clip(MAX_SEARCH_CELLS // len(columns), FEWEST_SEARCH_ROWS, MAX_SEARCH_ROWS))
        of_each_stratum = count // (2 * (strata.max() + 1))
        rows = np.union1d(calibrating, sample_rows(strata, count, of_each_stratum, rng))

        regression = Regression.of(target)
        likelihood = regression.likelihood.take(rows, sampling_weights(strata, rows)[rows])
        searched_data = data if len(rows) == len(data) else data.take(rows)
        candidates = Candidates.fit(columns, searched_data, likelihood.weights, forced)
        search = Search(candidates, likelihood, strata[rows], subjects[rows], forced, threads)
        return cls(
            data, target, encodings, subjects, regression, search, rows, calibrating, max_features
        )


def fit_panel(
    training: PanelTraining, fit_head: Callable[[Sum, Calibration], Head], rng: np.random.Generator
) -> Engine[Head]:
    """Fit the formula, and let `fit_head` fit what only this outcome needs."""
    data, regression = training.data, training.regression
    validation = training.search.cross_validate(training.max_features, rng)
    weights = validation.weights(training.search.rows, validation.largest)
    chosen, formula, fitted = _fit_formula(training, validation, weights)
    panels = validation.fold_panels(weights, validation.largest)
    held_out = fitted.copy()  # a row outside the search had no say but in the last digits
    held_out[training.searched] = validation.held_out(panels)

    reads = np.isin(np.arange(len(data.views)), formula.views)[None]
    fusion = regression.fusion(formula, reads, fitted, held_out)
    reliance = {
        v: _reliance(training, chosen, formula, v, rng) for v in np.flatnonzero(reads).tolist()
    }
    familiarity = [
        _familiarity(training, v, formula.columns_of(v), rng) if v in reliance else None
        for v in range(len(data.views))
    ]
    calibration = fit_calibration(
        fusion.outcome,
        training.target.encode(fusion.outcome),
        training.target.row_weights,
        training.subjects,
        training.calibrating,
        _held_out_scores(training, panels, formula),
        lambda rows: formula.describe(data.take(rows)),
    )
    predictor = FormulaPredictor(
        formula=formula,
        fusion=fusion,
        familiarity=familiarity,
        head=fit_head(fusion, calibration),
        reliance=reliance,
    )
    scores = fusion.link(regression.relative(held_out))
    return Engine(
        predictor, calibration, audit_labels(data, training.target, fusion.outcome, scores)
    )


def _fit_formula(
    training: PanelTraining, validation: CrossValidation, weights: Array
) -> tuple[Columns, Formula, Array]:
    """Return the chosen columns, their formula, and (n, T) every training row's predictor."""
    search, regression = training.search, training.regression
    path = search.path(search.rows, len(weights))
    chosen = search.candidates.only(path.features, training.data)
    if len(training.searched) < len(training.data):
        path = select(chosen, regression.likelihood, path.features, len(weights))
    in_order = np.append(0, 1 + np.argsort(path.places))
    coefficients = validation.shrunk(path, weights)[in_order]
    design = np.column_stack([np.ones(len(chosen.x)), chosen.x])
    coefficients[0] += fit_intercept(regression.likelihood, design @ coefficients)

    views = chosen.columns.views
    slopes = regression.unit * coefficients[1:]
    lacking = weightiest_views(chosen.x, views, slopes)
    variants = [
        slopes,
        *(
            slopes_without(views == v, chosen.x, regression.likelihood.weights, slopes)
            for v in lacking
        ),
    ]
    at_means = regression.origin + regression.unit * coefficients[0]
    formula = write_formula(
        chosen.columns, chosen.scaling, lacking, np.array(variants), at_means, regression.unit
    )
    return chosen.columns, formula, design @ coefficients


def _held_out_scores(
    training: PanelTraining, panels: Sequence[FoldPanel], formula: Formula
) -> ViewScores:
    """Return the calibration rows' parts by their folds' panels, laid out as `Sum` takes them."""
    candidates, regression = training.search.candidates, training.regression
    n_rows, n_views = len(training.searched), len(training.data.views)
    n_variants, n_outputs = formula.intercept.shape
    final_intercept = (formula.at_fills[0] - regression.origin) / regression.unit
    by_view = np.zeros((n_rows, n_variants, n_views, n_outputs), np.float32)
    rest = np.zeros((n_rows, n_outputs), np.float32)
    for panel in panels:
        rows = panel.rows
        intercept = panel.coefficients[0]
        slopes = panel.coefficients[1:]
        x = candidates.x[:, panel.path.places]
        views = candidates.columns.views[panel.path.places]
        is_unread = ~np.isin(views, formula.views)
        seen = training.search.likelihood.weights * ~np.isin(np.arange(n_rows), rows)
        variants = [
            slopes,
            *(slopes_without(is_unread | (views == v), x, seen, slopes) for v in formula.lacking),
        ]
        membership = (views == np.arange(n_views)[:, None]) & ~is_unread
        by_view[rows] = membership @ (x[rows, None, :, None] * np.array(variants))
        rest[rows] = x[rows] * is_unread @ slopes + intercept - final_intercept
    calibrating = training.searched.searchsorted(training.calibrating)
    present = formula.present(formula.values(training.data.take(training.calibrating)), n_views)
    return as_view_scores(by_view[calibrating], rest[calibrating], present)


def _reliance(
    training: PanelTraining, chosen: Columns, formula: Formula, v: int, rng: np.random.Generator
) -> Reliance:
    """Return the ranges of the formula's columns in one view, and how much each one matters.

    None is left out, since a wild value in any of them can sway the formula.
    """
    is_here = chosen.views == v
    columns = chosen[is_here]
    encoding = training.encodings[v]
    categories = [
        np.flatnonzero(columns.features == feature)
        for feature in np.unique(columns.features[columns.is_level])
    ]
    positions = columns.positions
    origins = encoding.sources[positions]
    is_measured = encoding.is_measured[positions]
    ranges = FeatureRanges.fit(
        training.data.views[v], positions, origins, is_measured, categories, rng
    )
    moves = np.square(formula.coefficients[0, is_here]).sum(axis=1) * ranges.draws.var(axis=0)
    weights = 1 + WEIGHT_OF_VIEW * moves / (moves.sum() or 1)
    return Reliance(ranges, weights, np.ones(len(positions), bool))


def _familiarity(
    training: PanelTraining, v: int, columns: Array, rng: np.random.Generator
) -> Familiarity:
    """Fit what tells whether later rows are like the training ones, in some columns of a view."""
    view = training.data.views[v]
    rows = subsample(np.flatnonzero(view.present), MAX_DESCRIBED_ROWS)
    return Familiarity.fit(view.take(rows), rng, training.subjects[rows], columns)
