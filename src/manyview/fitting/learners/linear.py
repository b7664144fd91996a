"""Fitting linear learners. Their penalties are for rows of mean square length 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from manyview.data.matrices import Array, row_chunks
from manyview.engine.learners.base import Form
from manyview.engine.learners.linear import Linear
from manyview.fitting.learners.base import Search, TrainingSet, normal_equations, solve
from manyview.fitting.optimise import descend

# From a signal that is 1% of the noise, to the faintest directions of a spectrum.
PENALTIES = np.logspace(2, -8, 21).tolist()
LIKELIHOOD_PENALTIES = np.logspace(1.2, -4.8, 11).tolist()
MAX_ROTATED = 1000  # dimensions, up to which principal axes cost less than the steps that they save
MAX_STEPS = 60  # of L-BFGS, which starts from the last penalty's answer
STRIDE = 3  # the final fit reaches its penalty by every third of the larger ones
LEAST_FALL = 0.05  # held-out nats: classes that are parted cleanly would gain ever less for ever
TOLERANCE = 0.02  # nats in all, which is far within the weights' standard errors
DISCRIMINANT_WIDTH = 2.0  # times the variance, which is too low in the rows that it was fitted on


@dataclass(frozen=True)
class Ridge:
    """Ridge regression: w = (XᵀX + λI)⁻¹ Xᵀt (Hoerl and Kennard, 1970)."""

    form: Form

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        x = held_out.features[self.form]
        path = self._path(rows, PENALTIES)
        tried = ((learner, rows.squared_error(learner(x).values, held_out)) for learner in path)
        return Search.while_improving(tried, patience=3)

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> Linear:
        return next(self._path(rows, [PENALTIES[setting]]))

    def _path(self, rows: TrainingSet, penalties: Sequence[float]) -> Iterator[Linear]:
        x = rows.features[self.form]
        centre = _mean(x, rows.weights)
        is_dual = len(x) < x.shape[1]  # which is then the smaller system
        if is_dual:
            root = np.sqrt(rows.weights)[:, None]
            weighted = (x - centre) * root
            gram, right = weighted @ weighted.T, root * rows.targets
        else:
            blocks = (x[run] - centre for run in row_chunks(*x.shape))
            gram, right = normal_equations(blocks, rows)
        for penalty in penalties:
            system = gram.copy()
            system[np.diag_indices_from(system)] += penalty
            weights = solve(system, right)
            if is_dual:
                weights = weighted.T @ weights
            yield Linear(self.form, weights, -centre @ weights, is_least_squares=True)


@dataclass(frozen=True)
class Likelihood:
    """Ridge regression by the outcome's own likelihood: logistic for classes, and Cox's.

    Attributes:
        n_outputs: the leading entries of the predictor that follow the features; None for all.
    """

    form: Form
    n_outputs: int | None = None

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        x = held_out.features[self.form]
        path = self._path(rows, LIKELIHOOD_PENALTIES)
        tried = ((self._cut(learner), held_out.log_loss(learner(x).values)) for learner in path)
        return Search.while_improving(tried, patience=2, least_fall=LEAST_FALL)

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> Linear:
        on_the_way = LIKELIHOOD_PENALTIES[setting % STRIDE : setting + 1 : STRIDE]
        *_, learner = self._path(rows, on_the_way)
        return self._cut(learner)

    def _cut(self, learner: Linear) -> Linear:
        """Return the learner with only the outputs that follow the features."""
        used = slice(self.n_outputs)
        return Linear(
            self.form, learner.weights[:, used], learner.bias[used], is_least_squares=False
        )

    def _path(self, rows: TrainingSet, penalties: Sequence[float]) -> Iterator[Linear]:
        """Minimise in coordinates where each weight has about the same curvature."""
        x = rows.features[self.form]
        n_predictors = rows.outcome.n_predictors
        no_intercept = np.zeros(rows.outcome.n_intercepts)
        axes, squares = _principal_axes(x)
        is_free = np.arange(n_predictors) < (self.n_outputs or n_predictors)
        slopes = rows.objective(np.zeros((len(x), n_predictors), x.dtype), no_intercept).slopes
        curvature = max(float(np.mean(np.square(slopes))), 1e-6)  # by Fisher's identity

        def by_feature(by_axis: Array) -> Array:
            return (by_axis if axes is None else axes @ by_axis).astype(x.dtype)

        def loss(units: Array, penalty: float, scaled: Array) -> tuple[float, Array]:
            parameters = scaled.reshape(-1, n_predictors) * units
            weights, bias = parameters[:-1], parameters[-1]
            misfit = rows.objective(x @ by_feature(weights) + bias, no_intercept)
            pull = (misfit.slopes.T.astype(x.dtype) @ x).T
            by_weights = (pull if axes is None else axes.T @ pull) + penalty * weights
            gradient = np.vstack([by_weights * is_free, misfit.slopes.sum(axis=0) + bias])
            prior = (penalty * np.square(weights).sum() + bias @ bias) / 2
            return misfit.loss + prior, (gradient * units).ravel()

        parameters = np.zeros((len(squares) + 1, n_predictors))  # the weights, and last the bias
        for penalty in penalties:
            units = (curvature * np.append(squares, len(x)) + penalty)[:, None] ** -0.5
            start = (parameters / units).ravel()
            best = descend(partial(loss, units, penalty), start, MAX_STEPS, TOLERANCE)
            parameters = best.reshape(-1, n_predictors) * units
            weights = by_feature(parameters[:-1])
            yield Linear(self.form, weights, parameters[-1], is_least_squares=False)


@dataclass(frozen=True)
class Discriminant:
    """(x · m - ‖m‖² / 2) / σ² for each class's mean m, where the scatter has been whitened.

    Among three classes or more, least squares can mask one that lies between others (Hastie et
    al., 2009, section 4.2). This cannot, and it has no setting.
    """

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        return Search.among([(self.fit(rows, 0, 1.0, rng), 0.0)])

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> Linear:
        x = rows.features["white"]
        members = rows.outcome.targets(rows.y) * rows.weights[:, None].astype(np.float32)
        means = members.T @ x / members.sum(axis=0).clip(min=1e-9)[:, None]
        some = next(row_chunks(*x.shape))
        residual = x[some] - means[rows.y[some]]
        squares = np.square(means).sum(axis=1)
        along_means = np.square(residual @ means.T).mean(axis=0).sum() / max(squares.sum(), 1e-12)
        variance = DISCRIMINANT_WIDTH * max(along_means, np.square(residual).mean())
        variance += 1e-4 / x.shape[1]
        return Linear("white", means.T / variance, -squares / 2 / variance, is_least_squares=False)


def _mean(x: Array, weights: Array) -> Array:
    return sum(weights[run] @ x[run] for run in row_chunks(*x.shape)) / weights.sum()


def _principal_axes(x: Array) -> tuple[Array | None, Array]:
    """Return axes that span the rows, and the sum of squares along each.

    Where they would cost too much, the features themselves serve, and None is returned for them.
    """
    if min(x.shape) > MAX_ROTATED:
        return None, np.einsum("ij,ij->j", x, x).astype(float)
    if len(x) >= x.shape[1]:
        squares, axes = linalg.eigh((x.T @ x).astype(float))
        return axes, squares.clip(min=0)
    squares, left = linalg.eigh((x @ x.T).astype(float))
    is_used = squares >= 1e-6 * squares[-1]
    squares = squares[is_used].clip(min=1e-12)
    return x.T @ left[:, is_used] / np.sqrt(squares), squares
