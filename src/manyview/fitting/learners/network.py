"""Fitting a network of one hidden layer, by AdamW (Loshchilov and Hutter, 2019)."""

from dataclasses import dataclass

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.learners.network import Network
from manyview.fitting.learners.base import Search, TrainingSet
from manyview.fitting.projection import MAX_AXIS_ROWS, leading_axes

N_INPUTS, N_HIDDEN = 96, 128  # principal components, and hidden units; more gained nothing
BATCH, N_EPOCHS, FEWEST_STEPS = 256, 10, 200
LEARNING_RATE, MEAN_DECAY, SQUARE_DECAY = 0.02, 0.9, 0.99  # the rate falls to zero
# Two regularisers, which are for up to so many rows, and fade as there are more.
INPUT_NOISE, WEIGHT_DECAY, FEW_ROWS = 0.4, 0.5, 2000
NOISE_ROWS = 8 * BATCH  # are drawn once, since drawing takes as long as a step


@dataclass(frozen=True)
class Perceptron:
    """A ReLU network on the leading components of `white`, by the outcome's likelihood."""

    def search(self, rows: TrainingSet, held_out: TrainingSet, rng: np.random.Generator) -> Search:
        return Search.among([(self.fit(rows, 0, 1.0, rng), 0.0)])

    def fit(
        self, rows: TrainingSet, setting: int, growth: float, rng: np.random.Generator
    ) -> Network:
        white = rows.features["white"]
        axes = leading_axes(white[:MAX_AXIS_ROWS], min(N_INPUTS, white.shape[1]), rng)
        first, *others = _train(white @ axes, rows, rng)
        return Network("white", axes @ first, *others)


def gradients(layers: list[Array], x: Array, rows: TrainingSet, batch: Array) -> list[Array]:
    """Return the gradients of the batch's log loss, for the two layers' weights and biases."""
    first, first_bias, last, last_bias = layers
    hidden = np.maximum(x @ first + first_bias, 0)
    objective = rows.outcome.objective(rows.y[batch], rows.weights[batch])
    slopes = objective(hidden @ last + last_bias, np.zeros(rows.outcome.n_intercepts)).slopes
    inner = (slopes @ last.T) * (hidden > 0)
    return [x.T @ inner, inner.sum(axis=0), hidden.T @ slopes, slopes.sum(axis=0)]


def _train(x: Array, rows: TrainingSet, rng: np.random.Generator) -> list[Array]:
    """Return the two layers' weights and biases, in the order that `Network` takes them."""
    n_rows, width = x.shape
    n_predictors = rows.outcome.n_predictors
    fading = min(FEW_ROWS / n_rows, 1) ** 0.5
    noise = INPUT_NOISE * fading * rng.standard_normal((NOISE_ROWS + BATCH, width), np.float32)
    layers = [
        rng.standard_normal((width, N_HIDDEN), np.float32) * width**-0.5,
        np.zeros(N_HIDDEN, np.float32),
        np.zeros((N_HIDDEN, n_predictors), np.float32),
        np.zeros(n_predictors, np.float32),
    ]
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    n_steps = max(N_EPOCHS * n_rows // BATCH, FEWEST_STEPS)
    for step in range(1, n_steps + 1):
        batch = rng.integers(n_rows, size=BATCH)
        start = rng.integers(NOISE_ROWS)
        slopes = gradients(layers, x[batch] + noise[start : start + BATCH], rows, batch)
        rate = LEARNING_RATE * fading**0.5 * (1 - (step - 1) / n_steps)
        unbiased = (1 - SQUARE_DECAY**step) ** 0.5 / (1 - MEAN_DECAY**step)
        for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
            mean += (1 - MEAN_DECAY) * (slope - mean)
            square += (1 - SQUARE_DECAY) * (slope * slope - square)
            layer *= 1 - rate * WEIGHT_DECAY * fading
            layer -= rate * unbiased * mean / (np.sqrt(square) + 1e-6)
    return layers
