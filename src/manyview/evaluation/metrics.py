"""Scores of held-out predictions, and how far each could be off."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special, stats

from manyview.data.views import Array

N_BINS = 10
SMALLEST_PROBABILITY = 1e-6  # so that a class that a fold lacked costs much, but not everything
RESAMPLES, MAX_RESAMPLED_ROWS = 200, 2000


@dataclass(frozen=True)
class HeldOut:
    """What models said of n rows that they did not train on. A row may come once in each repeat.

    Attributes:
        labels, subjects: (n,) numbered from 0.
        probability: (n, K).
        prior: (n, K) the classes' shares among the rows that the model trained on.
        sets: (n, K) prediction sets.
    """

    labels: Array
    subjects: Array
    probability: Array
    prior: Array
    sets: Array

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    @property
    def predicted(self) -> Array:
        return self.probability.argmax(axis=1)

    @property
    def right(self) -> Array:
        return self.predicted == self.labels

    @property
    def log_loss(self) -> Array:
        at_label = self.probability[np.arange(len(self.labels)), self.labels]
        return -np.log(at_label.clip(SMALLEST_PROBABILITY))


def likely_sets(probability: Array, coverage: float) -> Array:
    """The fewest classes whose probabilities add up to `coverage`. They promise nothing."""
    order = np.argsort(-probability, axis=1, kind="stable")
    ranked = np.take_along_axis(probability, order, axis=1)
    enters = ranked.cumsum(axis=1) - ranked < coverage - 1e-9
    return np.take_along_axis(enters, order.argsort(axis=1), axis=1)


def balanced_accuracy(held: HeldOut) -> float:
    sizes = np.bincount(held.labels)
    return float(np.mean(np.bincount(held.labels, held.right)[sizes > 0] / sizes[sizes > 0]))


def macro_f1(held: HeldOut) -> float:
    both = np.bincount(np.concatenate([held.labels, held.predicted]))
    hits = np.bincount(held.labels, held.right, len(both))
    return float(np.mean(2 * hits[both > 0] / both[both > 0]))


def auroc(held: HeldOut) -> float:
    """The mean over the classes, each against the rest.

    A fold that holds out more of a class trains on less of it, which would push a useless model
    below 0.5 when folds are pooled. So each fold's prior is first taken off, in log odds.
    """
    ranks = stats.rankdata((_logit(held.probability) - _logit(held.prior)).round(9), axis=0)
    inside = np.bincount(held.labels)
    outside = len(ranks) - inside
    rank_sums = np.bincount(held.labels, ranks[np.arange(len(ranks)), held.labels])
    wins, pairs = rank_sums - inside * (inside + 1) / 2, inside * outside
    return float(np.mean(wins[pairs > 0] / pairs[pairs > 0])) if pairs.any() else np.nan


def calibration_bins(held: HeldOut) -> pd.DataFrame:
    """The mean confidence, the accuracy and the size of each tenth of the range of confidence."""
    confidence = held.probability.max(axis=1)
    rows = pd.DataFrame({"confidence": confidence, "accuracy": held.right})
    bins = rows.groupby(_bin(confidence))
    return bins.mean().assign(size=bins.size())


def calibration_error(held: HeldOut) -> float:
    confidence = held.probability.max(axis=1)
    gaps = np.bincount(_bin(confidence), confidence - held.right)
    return float(np.abs(gaps).sum() / len(confidence))


OF_PREDICTIONS: dict[str, Callable[[HeldOut], float]] = {
    "accuracy": lambda held: held.right.mean(),
    "balanced_accuracy": balanced_accuracy,
    "macro_f1": macro_f1,
}
METRICS = OF_PREDICTIONS | {
    "auroc": auroc,
    "log_loss": lambda held: held.log_loss.mean(),
    "calibration_error": calibration_error,
    "set_coverage": lambda held: held.sets[np.arange(len(held.labels)), held.labels].mean(),
    "set_size": lambda held: held.sets.sum(axis=1).mean(),
}


def scores(held: HeldOut, names: Sequence[str], rng: np.random.Generator) -> pd.DataFrame:
    """Each metric's `value` on the pooled rows, and its standard `error` by resampling subjects.

    Large data is resampled in part, and the error scaled down to the whole.
    """
    members = list(pd.Series(held.subjects).groupby(held.subjects).indices.values())
    share = min(1, MAX_RESAMPLED_ROWS / len(held.labels))
    size = max(round(share * len(members)), 1)
    draws = []
    for picked in rng.integers(len(members), size=(RESAMPLES, size)):
        resample = held[np.concatenate([members[s] for s in picked])]
        draws.append([METRICS[name](resample) for name in names])
    error = pd.DataFrame(draws, columns=names).std() * (size / len(members)) ** 0.5
    return pd.DataFrame({"value": [METRICS[name](held) for name in names], "error": error})


def mean_and_error(values: Array, subjects: Array) -> tuple[float, float]:
    """A mean over rows, and its standard error where a subject's rows may be alike."""
    mean, n_subjects = float(values.mean()), len(np.unique(subjects))
    squares = np.square(np.bincount(subjects, values - mean)).sum()
    return mean, float((squares * n_subjects / max(n_subjects - 1, 1)) ** 0.5 / len(values))


def _bin(confidence: Array) -> Array:
    return np.minimum(N_BINS * confidence, N_BINS - 1).astype(int)


def _logit(probability: Array) -> Array:
    return special.logit(probability.clip(1e-12, 1 - 1e-12))
