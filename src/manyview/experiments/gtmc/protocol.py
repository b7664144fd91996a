"""One trial of the GTMC-HOA paper: a split, a fit, and the test sets. A seed draws them all."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from manyview.analysis import corruptions
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.assessment import Assessment
from manyview.experiments.level import Leveller
from manyview.experiments.search import Grid, coordinate_search
from manyview.experiments.sets import draw_folds
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import TrialResult
from manyview.messages import quietly
from manyview.outcomes.labels import encode_classes

N_FOLDS = 5  # one of which is the test set
OVERLAP = 1 / (N_FOLDS - 1)  # test rows over training rows, by which a paired test is corrected
SWAPPED_SHARE = 0.4  # of the conflictive test rows, which get a view from another class
NOISY_SHARE = 0.1  # of the conflictive test rows, which get noise
CONFLICTIVE_SIGMA = 0.5  # of that noise. Every σ here is in ranges of the training rows.
SWEEP_SIGMAS = tuple(10.0**power for power in range(9))
DENSITY_SIGMAS = (0.0, 0.1, 1.0, 5.0, 10.0)
MISSING_SHARES = (0.1, 0.3, 0.5, 0.7)
MIN_VALIDATION_ROWS = 200  # with fewer, a search would mostly follow chance
GRID = {"learning_rate": [1e-4, 3e-4, 1e-3, 3e-3], "eta": [0.1, 0.01, 0.001]}
CONFLICT_TESTS = (
    f"The conflictive test set is made as by ECML's code (Xu et al. 2024): in {SWAPPED_SHARE:.0%} "
    "of the rows one view is that of the first sample of the next class, and "
    f"{NOISY_SHARE:.0%} get noise of σ = {CONFLICTIVE_SIGMA} ranges in up to all but one of their "
    "views. The harder one is manyview's own: each donor is drawn from all the other classes, and "
    "the noise is in every view. Unlike in that code, splits are stratified, ranges and scaling "
    "come from the training rows alone, and a donor is never itself corrupted."
)


def draw_masks(data: MultiViewData, seed: int) -> dict[str, Array]:
    """Draw a trial's split and corruptions.

    `test` marks the test rows. The other arrays have a row for each of those, and a column for each
    view. `donors` give the position, among the test rows, from which each view is taken; but
    `conflictive_donors` has a row for every sample, and positions among them all.
    """
    rng = np.random.default_rng(seed)
    test = draw_folds(data, N_FOLDS, rng) == 0
    present = data.present[test]
    all_labels = encode_classes(data.y)[1]
    labels = all_labels[test]

    def some_rows(share: float) -> Array:
        return rng.permutation(len(labels)) < round(share * len(labels))

    swapped = corruptions.random_views(present, some_rows(SWAPPED_SHARE), rng)
    first_view = present & (np.arange(len(data.views)) == 0)
    masks = {
        "test": test,
        "harder_donors": corruptions.choose_donors(present, labels, swapped, rng),
        "harder_noise": present & some_rows(NOISY_SHARE)[:, None],
        "first_view_donors": corruptions.choose_donors(present, labels, first_view, rng),
        "sweep_noise": corruptions.random_views(present, max(len(data.views) // 2, 1), rng),
        "density_noise": present & some_rows(0.5)[:, None],
        **{f"missing_{s}": corruptions.random_gaps(present, s, rng) for s in MISSING_SHARES},
    }

    overwritten = np.zeros_like(data.present)
    overwritten[test] = corruptions.random_views(present, some_rows(SWAPPED_SHARE), rng)
    n_noisy_views = some_rows(NOISY_SHARE) * rng.integers(len(data.views), size=len(labels))
    noisy = corruptions.random_views(present, n_noisy_views, rng)
    masks["conflictive_donors"] = corruptions.fixed_donors(data.present, all_labels, overwritten)
    masks["conflictive_noise"] = noisy & ~overwritten[test]  # the donor's view replaces the noise
    return masks


def run_search(data: MultiViewData, spec: MethodSpec, seed: int, grid: Grid) -> TrialResult:
    """Choose settings by accuracy on folds of a trial's training rows: as few as hold 200 rows."""
    train = data.take(~draw_masks(data, seed)["test"])
    folds = draw_folds(train, N_FOLDS, np.random.default_rng(seed))
    rows_before_fold = np.r_[0, np.bincount(folds).cumsum()[:-1]]
    used_folds = np.flatnonzero(rows_before_fold < MIN_VALIDATION_ROWS)
    y = encode_classes(train.y)[1]

    def accuracy(candidate: MethodSpec) -> float:
        right = []
        for fold in used_folds:
            held_out = folds == fold
            model = candidate.build(train, seed)
            model = model.fit(candidate.shown(train.take(~held_out)), y[~held_out])
            predicted = model.predict(candidate.shown(train.take(held_out)))
            right.append(predicted == y[held_out])
        return float(np.concatenate(right).mean())

    return coordinate_search(spec, grid, "accuracy", accuracy)


def run_protocol(
    data: MultiViewData, spec: MethodSpec, seed: int, level: bool, tune: bool
) -> TrialResult:
    """Fit a method to a seed's training rows, and score it on each form of the test rows."""
    result = TrialResult()
    masks = draw_masks(data, seed)
    train = data.take(~masks["test"])
    test = data.take(masks["test"])
    leveller = Leveller.fit(train, spec.allows_missing_views, seed) if level else None

    def levelled(rows: MultiViewData, discount: bool) -> MultiViewData:
        return leveller(rows, discount) if leveller else rows

    classes, labels = encode_classes(data.y)
    y_train = classes[labels[~masks["test"]]]
    y_test = classes[labels[masks["test"]]]
    levelled_train = levelled(train, discount=False)
    model = spec.build(levelled_train, seed)
    if tune:
        folds = PredefinedSplit(draw_folds(train, N_FOLDS, np.random.default_rng(seed)))
        search = GridSearchCV(model, GRID, cv=folds, refit=False, error_score="raise")
        best = search.fit(train.X, y_train).best_params_
        model.set_params(**best)
        result.scores += [("tuning", 0.0, name, value) for name, value in best.items()]
    model.fit(spec.shown(levelled_train), y_train)

    for name, amount, rows in _test_sets(data, masks, seed):
        if name != "missing" or spec.allows_missing_views:
            predicted = model.predict(spec.shown(levelled(rows, discount=True)))
            right = np.asarray(predicted) == y_test
            result.scores.append((name, amount, "accuracy", float(right.mean())))
    if spec.method in ("gtmc", "trusted") and not level:
        with quietly():  # the rows are corrupted on purpose, so a warning of them is no news
            _record_opinions(model, train, test, masks, seed, result)
    return result


def conflict_tests(
    data: MultiViewData, masks: dict[str, Array], seed: int
) -> dict[str, MultiViewData]:
    """Return the test rows as they are, in the field's conflictive form, and in our harder one.

    The field's has one fixed donor for each class, and noise in up to V - 1 views. Ours draws each
    donor from all the other classes, and puts noise in every view.
    """
    train = data.take(~masks["test"])
    test = data.take(masks["test"])
    swapped = {
        "conflictive": corruptions.swap(data, masks["conflictive_donors"]).take(masks["test"]),
        "harder": corruptions.swap(test, masks["harder_donors"]),
    }
    tests = {"normal": test}
    for name, rows in swapped.items():
        tests[name] = _noisy(rows, masks[f"{name}_noise"], CONFLICTIVE_SIGMA, train, seed)
    return tests


def _test_sets(
    data: MultiViewData, masks: dict[str, Array], seed: int
) -> Iterator[tuple[str, float, MultiViewData]]:
    """Yield each test's name, the amount of its corruption, and its rows."""
    train = data.take(~masks["test"])
    test = data.take(masks["test"])
    for name, rows in conflict_tests(data, masks, seed).items():
        yield name, 0.0, rows
    for sigma in SWEEP_SIGMAS:
        yield "noise", sigma, _noisy(test, masks["sweep_noise"], sigma, train, seed)
    for share in MISSING_SHARES:
        yield "missing", share, test.hiding(masks[f"missing_{share}"])


class Assessor(Protocol):
    def assess(self, X: MultiViewData) -> Assessment: ...


def _record_opinions(
    model: Assessor,
    train: MultiViewData,
    test: MultiViewData,
    masks: dict[str, Array],
    seed: int,
    result: TrialResult,
) -> None:
    """Record the conflict between views (Fig. 8), and uncertainty under noise (Figs. 10 to 12)."""
    swapped = corruptions.swap(test, masks["first_view_donors"])
    matrices = (model.assess(rows).view_conflict.mean(axis=0) for rows in (test, swapped))
    result.arrays["conflict"] = [matrix.round(4).tolist() for matrix in matrices]
    hit = masks["density_noise"]
    for sigma in DENSITY_SIGMAS:
        noisy = _noisy(test, hit, sigma, train, seed)
        opinions = model.assess(noisy.take(np.flatnonzero(hit.any(axis=1))))
        kinds = {
            "local": opinions.view_uncertainty[opinions.view_present],
            "overall": opinions.uncertainty,
        }
        for kind, values in kinds.items():
            result.scores.append(("uncertainty", sigma, kind, float(values.mean())))
            counts = np.histogram(values.clip(0, 1), 20, (0, 1))[0]
            result.arrays.setdefault(kind, []).append(counts.tolist())


def _noisy(
    rows: MultiViewData, hit: Array, sigma: float, train: MultiViewData, seed: int
) -> MultiViewData:
    return corruptions.add_noise(rows, hit, sigma, train, np.random.default_rng([seed, 1]))
