"""Cross-validating the selection, and shrinking a panel by what held-out rows show.

The nested models of a path are stacked with weights that are never negative (Breiman, 1996). A
feature that came in late has a part in few of them, and so is shrunk the most. The weights are
fitted to held-out rows, whose calibration slope is therefore 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy import optimize

from manyview.data.matrices import Array
from manyview.data.subjects import stratified_folds
from manyview.fitting.optimise import descend
from manyview.fitting.panel.candidates import Candidates
from manyview.fitting.panel.likelihoods import Likelihood, Normal
from manyview.fitting.panel.path import INTERCEPT_PENALTY, Path, select
from manyview.threads import in_threads

N_FOLDS = 5
REPEATED_ROWS, MAX_REPEATS = 1000, 3  # on few rows, the weights turn on how the folds fell
# In nats. The first spreads the weights over models that the rows cannot tell apart. The second
# holds their sum near 1 where rows say little of it, as classes that are parted cleanly do.
SPREAD_PENALTY, SUM_PENALTY = 4.0, 1.0
LEAST_WEIGHT = 0.05  # of all: a feature with less is not worth measuring
LEAST_SUM = 0.02  # so that a panel of mere noise still has a direction
# Copies that lack a view count for so many rows, and for at most this share. They act as a prior,
# which fades as rows grow, that a panel should not lean on one view where another says the same.
HIDDEN_ROWS, MOST_HIDDEN = 110, 0.75
MAX_COPIES, MAX_COPIED_ROWS = 5, 2000  # among more rows, they would have next to no say
MAX_STEPS, TOLERANCE = 50, 1e-3


@dataclass(frozen=True, eq=False)
class Search:
    """The m rows on which features are chosen.

    Attributes:
        forced: the features that every model has.
    """

    candidates: Candidates
    likelihood: Likelihood
    strata: Array
    subjects: Array
    forced: Array
    threads: int

    @property
    def rows(self) -> Array:
        return np.arange(len(self.strata))

    @cached_property
    def hidden(self) -> list[slice]:
        """The columns that each copy of the rows lacks: a view's, or those of a few of many views.

        A number gets no copies. It may have next to no noise, and any prior would then spoil it.
        """
        firsts = np.unique(self.candidates.columns.views, return_index=True)[1]
        if (
            len(firsts) < 2
            or len(self.strata) > MAX_COPIED_ROWS
            or isinstance(self.likelihood, Normal)
        ):
            return []
        starts = [run[0] for run in np.array_split(firsts, min(len(firsts), MAX_COPIES))]
        return [slice(*ends) for ends in pairwise([*starts, len(self.candidates.columns)])]

    def path(self, rows: Array, size: int, counts: Array | float = 1.0) -> Path:
        """Select on some of the rows, each of which counts so many times."""
        candidates = replace(self.candidates, x=self.candidates.x[rows])
        likelihood = self.likelihood.take(rows, counts)
        if self.hidden:
            n_copies = len(self.hidden)
            share = min(HIDDEN_ROWS / len(self.strata), MOST_HIDDEN)
            shares = np.repeat([1 - share, *[share / n_copies] * n_copies], len(rows))
            likelihood = likelihood.take(np.tile(np.arange(len(rows)), 1 + n_copies), shares)
        return select(candidates, likelihood, self.forced, size, self.hidden)

    def cross_validate(self, size: int, rng: np.random.Generator) -> "CrossValidation":
        """Select up to `size` features in folds of the subjects, repeatedly if rows are few."""
        subjects = pd.factorize(self.subjects)[0]
        n_repeats = int(np.clip(REPEATED_ROWS // len(subjects), 1, MAX_REPEATS))
        repeats = [stratified_folds(self.strata, subjects, N_FOLDS, rng) for _ in range(n_repeats)]
        unseen = [folds == fold for folds in repeats for fold in np.unique(folds)]
        # A fold's rows count for all of them, so that its penalty shrinks as the final one does.
        seen = [np.flatnonzero(~is_unseen) for is_unseen in unseen]
        tasks = [partial(self.path, rows, size, len(subjects) / len(rows)) for rows in seen]
        return CrossValidation.of(self, unseen, in_threads(tasks, self.threads), n_repeats)

    def bootstrap(self, size: int, count: int, rng: np.random.Generator) -> list[Array]:
        """Return the features that are chosen in each of `count` resamples of the subjects."""
        subjects = pd.factorize(self.subjects)[0]
        n_subjects = subjects.max() + 1
        tasks = []
        for drawn in rng.integers(n_subjects, size=(count, n_subjects)):
            counts = np.bincount(drawn, minlength=n_subjects)[subjects]
            tasks.append(partial(self.path, np.flatnonzero(counts), size, counts[counts > 0]))
        return [path.features for path in in_threads(tasks, self.threads)]


@dataclass(frozen=True, eq=False)
class FoldPanel:
    """The panel that some `rows` had no say in, with its (1 + d, T) shrunk coefficients."""

    rows: Array
    path: Path
    coefficients: Array


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The paths of the folds, and what they predict for the rows that they lacked.

    Attributes:
        unseen, paths: the rows of each fold of the first repeat, and the path that lacked them.
        null: (T,) the predictor without any feature.
        predictors: (repeats, m, T, k) each row's by each nested model that lacked it, less `null`.
    """

    search: Search
    unseen: Sequence[Array]
    paths: Sequence[Path]
    null: Array
    predictors: Array

    @classmethod
    def of(cls, search: Search, unseen: list[Array], paths: list[Path], n_repeats: int) -> Self:
        n_folds = len(paths) // n_repeats
        null = fit_intercept(search.likelihood, 0.0)
        predictors = np.empty((n_repeats, len(search.rows), len(null), len(paths[0].features)))
        for fold, (rows, path) in enumerate(zip(unseen, paths, strict=True)):
            by_size = path.design(search.candidates.x[rows]) @ path.coefficients - null
            predictors[fold // n_folds, rows] = np.moveaxis(by_size, 0, -1)
        return cls(search, unseen[:n_folds], paths[:n_folds], null, predictors)

    @property
    def largest(self) -> int:
        """The number of features at which the paths end."""
        return self.predictors.shape[-1]

    def weights(self, rows: Array, size: int) -> Array:
        """Return the weights of the models of up to `size` features, as some rows judge them."""
        smallest = max(len(self.search.forced), 1) - 1
        predictors = self.predictors[:, rows, :, smallest:size]
        n_repeats, *_, n_models = predictors.shape
        likelihood = self.search.likelihood.take(rows)
        even = np.full(n_models, 1 / n_models)
        dispersion = likelihood.at(self.null + predictors[0] @ even).dispersion

        def loss(weights: Array) -> tuple[float, Array]:
            excess = weights.sum() - 1
            total = (SPREAD_PENALTY * weights @ weights + SUM_PENALTY * excess**2) / 2
            gradient = SPREAD_PENALTY * weights + SUM_PENALTY * excess
            for of_repeat in predictors.reshape(n_repeats, -1, n_models):
                expansion = likelihood.at(self.null + (of_repeat @ weights).reshape(len(rows), -1))
                total += expansion.loss / (n_repeats * dispersion)
                gradient += expansion.slopes.ravel() @ of_repeat / (n_repeats * dispersion)
            return total, gradient

        weights = descend(loss, even, MAX_STEPS, TOLERANCE, optimize.Bounds(0, np.inf))
        weights[0] += max(LEAST_SUM - weights.sum(), 0)
        from_here_on = np.cumsum(weights[::-1])[::-1]
        last = np.flatnonzero(from_here_on >= LEAST_WEIGHT * weights.sum())[-1]
        return np.concatenate([np.zeros(smallest), weights[:last], from_here_on[[last]]])

    def shrunk(self, path: Path, weights: Array) -> Array:
        """Return the (1 + d, T) coefficients of a path's stack."""
        coefficients = np.tensordot(weights, path.coefficients[: len(weights)], 1)
        coefficients[0] += (1 - weights.sum()) * self.null
        return coefficients

    def fold_panels(self, final: Array, size: int) -> list[FoldPanel]:
        """Return each fold's panel of up to `size` features.

        Its weights are the other folds', or they would flatter its rows. But they are scaled to
        spread those rows as the `final` ones do, so that thresholds carry over to the final panel.
        """
        panels = []
        for is_unseen, path in zip(self.unseen, self.paths, strict=True):
            weights = self.weights(np.flatnonzero(~is_unseen), size)
            if spread := self._spread(weights):
                weights *= self._spread(final) / spread
            panels.append(FoldPanel(np.flatnonzero(is_unseen), path, self.shrunk(path, weights)))
        return panels

    def held_out(self, panels: Sequence[FoldPanel]) -> Array:
        """Return (m, T) each row's predictor by its fold's panel."""
        predictor = np.empty(self.predictors.shape[1:3])
        for panel in panels:
            design = panel.path.design(self.search.candidates.x[panel.rows])
            predictor[panel.rows] = design @ panel.coefficients
        return predictor

    def _spread(self, weights: Array) -> float:
        """Return the norm of the held-out predictors under these weights."""
        return float(np.linalg.norm(self.predictors[..., : len(weights)] @ weights))


def fit_intercept(likelihood: Likelihood, offset: Array | float) -> Array:
    """Return (T,) what must be added to a predictor, for it to be right on average."""
    constant = np.ones((len(likelihood.y), 1))
    start = np.zeros((1, likelihood.n_outputs))
    coefficients, _ = likelihood.maximise(constant, np.array([INTERCEPT_PENALTY]), start, offset)
    return coefficients[0]
