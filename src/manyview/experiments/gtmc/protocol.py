"""One trial of the GTMC-HOA paper: a fit, and its scores on each form of the test rows."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from manyview.analysis import corruptions
from manyview.data.views import MultiViewData
from manyview.engine.assessment import Assessment
from manyview.experiments.gtmc.draws import MISSING_SHARES, N_FOLDS, Split
from manyview.experiments.level import Leveller
from manyview.experiments.search import Grid, coordinate_search
from manyview.experiments.sets import draw_folds
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.messages import quietly
from manyview.outcomes.labels import encode_classes

SWEEP_SIGMAS = tuple(10.0**power for power in range(9))
DENSITY_SIGMAS = (0.0, 0.1, 1.0, 5.0, 10.0)
DENSITY_BINS = 20
MIN_VALIDATION_ROWS = 200  # with fewer, a search would mostly follow chance
# The paper's own, which `tune` cross-validates.
GRID = {"learning_rate": [1e-4, 3e-4, 1e-3, 3e-3], "eta": [0.1, 0.01, 0.001]}


def run_search(data: MultiViewData, spec: MethodSpec, seed: int, grid: Grid) -> TrialResult:
    """Choose settings by accuracy on folds of a trial's training rows: as few as hold 200 rows."""
    train = Split.draw(data, seed).train
    folds = draw_folds(train, N_FOLDS, np.random.default_rng(seed))
    rows_before_fold = np.r_[0, np.bincount(folds).cumsum()[:-1]]
    used_folds = np.flatnonzero(rows_before_fold < MIN_VALIDATION_ROWS)
    y = encode_classes(train.y)[1]

    def accuracy(candidate: MethodSpec) -> float:
        right = []
        for fold in used_folds:
            held_out = folds == fold
            others = train.take(~held_out)
            model = candidate.build(train, seed).fit(candidate.shown(others), y[~held_out])
            predicted = model.predict(candidate.shown(train.take(held_out), others))
            right.append(predicted == y[held_out])
        return float(np.concatenate(right).mean())

    return coordinate_search(spec, grid, "accuracy", accuracy)


def run_protocol(
    data: MultiViewData, spec: MethodSpec, seed: int, level: bool, tune: bool
) -> TrialResult:
    """Fit a method to a seed's training rows, and score it on each form of the test rows.

    With `level`, it gets the rows through a `Leveller`. With `tune`, it takes the best of `GRID`.
    """
    result = TrialResult()
    split = Split.draw(data, seed)
    leveller = Leveller.fit(split.train, spec.allows_missing_views, seed) if level else None

    def levelled(rows: MultiViewData, discount: bool) -> MultiViewData:
        return leveller(rows, discount) if leveller else rows

    train = levelled(split.train, discount=False)
    model = spec.build(train, seed)
    if tune:
        best = _tune(model, split)
        model.set_params(**best)
        result.scores += [("tuning", 0.0, name, value) for name, value in best.items()]
    model.fit(spec.shown(train), split.y_train)

    for name, amount, rows in _test_sets(split):
        if name != "missing" or spec.allows_missing_views:
            predicted = model.predict(spec.shown(levelled(rows, discount=True), train))
            result.scores.append((name, amount, "accuracy", split.accuracy(spec, predicted)))
    if spec.method in ("gtmc", "trusted") and not level:
        with quietly():  # the rows are corrupted on purpose, so a warning of them is no news
            _record_opinions(model, split, result)
    return result


def _tune(model: BaseEstimator, split: Split) -> dict[str, float]:
    """Return the best of the paper's grid, by cross-validation in the training rows."""
    folds = PredefinedSplit(draw_folds(split.train, N_FOLDS, np.random.default_rng(split.seed)))
    search = GridSearchCV(model, GRID, cv=folds, refit=False, error_score="raise")
    return search.fit(split.train.X, split.y_train).best_params_


def _test_sets(split: Split) -> Iterator[tuple[str, float, MultiViewData]]:
    """Yield each test's name, the amount of its corruption, and its rows."""
    for name, rows in split.conflict_tests().items():
        yield name, 0.0, rows
    for sigma in SWEEP_SIGMAS:
        yield "noise", sigma, split.with_noise(split.test, "sweep_noise", sigma)
    for share in MISSING_SHARES:
        yield "missing", share, split.test.hiding(split.masks[f"missing_{share}"])


class Assessor(Protocol):
    def assess(self, X: MultiViewData) -> Assessment: ...


def _record_opinions(model: Assessor, split: Split, result: TrialResult) -> None:
    """Record the conflict between views (Fig. 8), and uncertainty under noise (Figs. 10 to 12)."""
    swapped = corruptions.swap(split.test, split.masks["first_view_donors"])
    matrices = (model.assess(rows).view_conflict.mean(axis=0) for rows in (split.test, swapped))
    result.arrays["conflict"] = [matrix.round(4).tolist() for matrix in matrices]
    noisy_rows = np.flatnonzero(split.masks["density_noise"].any(axis=1))
    for sigma in DENSITY_SIGMAS:
        noisy = split.with_noise(split.test, "density_noise", sigma)
        opinions = model.assess(noisy.take(noisy_rows))
        kinds = {
            "local": opinions.view_uncertainty[opinions.view_present],
            "overall": opinions.uncertainty,
        }
        for kind, values in kinds.items():
            result.scores.append(("uncertainty", sigma, kind, float(values.mean())))
            counts = np.histogram(values.clip(0, 1), DENSITY_BINS, (0, 1))[0]
            result.arrays.setdefault(kind, []).append(counts.tolist())
