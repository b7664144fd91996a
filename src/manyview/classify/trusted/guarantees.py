"""Prediction sets and decisions, calibrated on held-out rows for the views that a row has."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from manyview.classify.trusted.judge import Judge
from manyview.classify.trusted.rehearsal import Rehearsal
from manyview.classify.trusted.voices import Voices
from manyview.messages import listing, warn
from manyview.parts import part
from manyview.views.data import Array

MAX_ROWS = 10_000
ENOUGH_ROWS = 60  # with fewer rows that have all of a pattern's views, rows with some of them count
BOUND_LEVEL = 0.95


def conformal_threshold(at_label: Array, coverage: float) -> float:
    """The probability that a class needs to enter a set; 0 if the rows are too few to say."""
    misses = math.floor((len(at_label) + 1) * (1 - coverage) + 1e-9)
    return float(np.sort(at_label)[misses - 1]) if misses else 0.0


def acceptance_threshold(confidence: Array, wrong: Array, max_error: float) -> float:
    """The lowest confidence at which the Clopper-Pearson bound on the error meets `max_error`."""
    order = np.argsort(-confidence, kind="stable")
    confidence, errors = confidence[order], np.cumsum(wrong[order])
    # The bound is at most `max_error` just where so few errors would be unlikely at that rate.
    holds = stats.binom.cdf(errors, np.arange(1, len(errors) + 1), max_error) <= 1 - BOUND_LEVEL
    holds &= np.diff(confidence, append=-1) < 0  # a threshold cannot part equal rows
    return float(confidence[holds][-1]) if holds.any() else math.inf


@part
class Calibration:
    """Held-out voices and labels of one row for each subject, so that they are independent."""

    voices: Voices
    labels: Tensor

    @classmethod
    def fit(
        cls, rehearsal: Rehearsal, judge: Judge, subjects: Array, rng: np.random.Generator
    ) -> Self:
        order = rng.permutation(len(subjects))
        rows = order[np.sort(np.unique(subjects[order], return_index=True)[1])][:MAX_ROWS]
        return cls(judge.blend(rehearsal.held_out[rows]), rehearsal.labels[rows])

    def by_pattern(self, judge: Judge, usable: Array) -> Iterator[tuple[Array, Array, Array]]:
        """For each distinct row of (n, V) `usable` but the empty one: which rows those are, and
        the probabilities and labels of held-out rows that are given only the same views."""
        patterns, which = np.unique(usable, axis=0, return_inverse=True)
        for p in np.flatnonzero(patterns.any(axis=1)):
            shared = self.voices.present & torch.tensor(patterns[p])
            rows = shared.sum(1) == patterns[p].sum()
            rows = rows if rows.sum() >= ENOUGH_ROWS else shared.any(1)
            probability = judge.probability(self.voices[rows], shared[rows].float())
            yield which.ravel() == p, probability.numpy(), self.labels[rows].numpy()

    def thresholds(
        self,
        judge: Judge,
        usable: Array,
        classes: Array,
        coverage: float,
        per_class: bool,
        max_error: float | None,
    ) -> tuple[Array, Array]:
        """(n, K) the probability that puts a class in a row's set; (n,) the confidence to accept.

        Warns where the held-out rows are too few. A row without a usable view has every class
        in its set, and is never accepted.
        """
        to_enter, to_accept = np.zeros((len(usable), len(classes))), np.full(len(usable), np.inf)
        short_classes, fewest = np.zeros(len(classes), bool), math.inf
        for rows, probability, labels in self.by_pattern(judge, usable):
            at_label = probability[np.arange(len(labels)), labels]
            pools = (
                [at_label[labels == k] for k in range(len(classes))] if per_class else [at_label]
            )
            to_enter[rows] = [conformal_threshold(pool, coverage) for pool in pools]
            short_classes |= [len(pool) < _rows_for_coverage(coverage) for pool in pools]
            fewest = min(fewest, len(labels))
            if max_error is not None:
                wrong = probability.argmax(axis=1) != labels
                to_accept[rows] = acceptance_threshold(probability.max(axis=1), wrong, max_error)

        if short_classes.any():
            warn(
                f"There are too few training samples to support a coverage of {coverage:g}"
                f"{' in each class' * per_class}: it needs {_rows_for_coverage(coverage)}. So "
                f"{listing(classes[short_classes])} cannot be ruled out. Ask for less coverage."
            )
        if max_error is not None and fewest < (needed := _rows_for_error(max_error)):
            warn(
                f"There are too few training samples to support an error of {max_error:g}: it "
                f"needs {needed} that are independent, and there are {fewest}. So samples are "
                "referred however sure the model is. Allow a larger error."
            )
        return to_enter, to_accept


def _rows_for_coverage(coverage: float) -> int:
    return math.ceil(coverage / (1 - coverage) - 1e-6)


def _rows_for_error(max_error: float) -> int:
    return math.ceil(math.log(1 - BOUND_LEVEL) / math.log(1 - max_error))
