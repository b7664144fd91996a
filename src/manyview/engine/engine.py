"""A fitted default predictor or panel, in the three parts that its file has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.familiarity import Familiarity
from manyview.engine.cells import Reliance
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.ensemble import BySource, ViewEnsemble
from manyview.engine.formula import Formula, Sum, as_view_scores
from manyview.engine.fusion import Fusion, ViewFusion
from manyview.engine.kept_features import KeptFeatures
from manyview.engine.records import TrainingRecords
from manyview.engine.stacker import BaseScores, ViewScores, ViewStacker
from manyview.memo import Memo, Memoising
from manyview.outcomes.base import Outcome

Head = TypeVar("Head")

REMEMBERED_PATTERNS = 32  # of views. Each holds a few numbers for every held-out row and class


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor(Memoising, ABC, Generic[Head]):
    """All that turns prepared rows into answers: a stack of learners, or a panel's formula.

    Attributes:
        fusion: makes one score of the views that a row has.
        familiarity: for each view, how like the training rows a new row is; None if it is not read.
        head: what the outcome needs beyond the fused score: an `OpinionHead` for classes, a
            `SpreadModel` for numbers, or a `SurvivalHead`.
        reliance: by position, for each view that is judged cell by cell. In a stack, counts, texts
            and pictures are judged as wholes, and so is every view in a model of format 2.
    """

    fusion: ViewFusion
    familiarity: Sequence[Familiarity | None]
    head: Head
    reliance: Mapping[int, Reliance] = field(default_factory=dict)

    @property
    def outcome(self) -> Outcome:
        return self.fusion.outcome

    @property
    def all_views(self) -> Array:
        """(1, V) the usable views of a row that lacks nothing."""
        return np.array([[familiarity is not None for familiarity in self.familiarity]])

    @property
    @abstractmethod
    def columns(self) -> list[Array]:
        """The encoded columns that it reads of each view."""

    @abstractmethod
    def describe(self, data: MultiViewData) -> list[Array]:
        """Return a few features of each view."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedPredictor(Predictor[Head]):
    """A default predictor: base learners, stacked within each view and fused between them.

    Attributes:
        ensemble: the base learners of each view, and of the views side by side.
        stacker: makes one score of each view's learners.
        panels: the features that screened views kept.
        strata_names: the groups of like outcomes, between which those features are compared.
    """

    ensemble: ViewEnsemble
    stacker: ViewStacker
    fusion: Fusion
    panels: Sequence[KeptFeatures]
    strata_names: Array

    @property
    def columns(self) -> list[Array]:
        return [projection.columns for projection in self.ensemble.projections]

    def describe(self, data: MultiViewData) -> list[Array]:
        return self.ensemble.describe(data)

    def base_scores(self, data: MultiViewData) -> BaseScores:
        """Return, in float64, what those learners say that have a part in the answer."""
        learners, _ = self._in_use
        return self.ensemble(data, np.float64, learners)

    def stack(self, base: BaseScores) -> ViewScores:
        """Return each source's score, from `base_scores`."""
        _, stacker = self._in_use
        return stacker(base)

    @cached_property
    def _in_use(self) -> tuple[BySource, ViewStacker]:
        """The learners that have a part in the answer, and a stacker of those alone."""
        learners, weights = self.ensemble.in_use(self.stacker.weights)
        return learners, replace(self.stacker, weights=weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class FormulaPredictor(Predictor[Head]):
    """A panel. Its `formula` takes every value as it is given."""

    formula: Formula
    fusion: Sum

    @property
    def columns(self) -> list[Array]:
        return [self.formula.columns_of(v) for v in range(len(self.familiarity))]

    def describe(self, data: MultiViewData) -> list[Array]:
        return self.formula.describe(data)

    def scores(self, values: Array) -> ViewScores:
        """Return each view's part, from (n, d) values of the formula's terms."""
        formula, n_views = self.formula, len(self.familiarity)
        membership = formula.views == np.arange(n_views)[:, None]
        by_view = membership @ formula.terms(values) / self.fusion.unit
        no_rest = np.zeros_like(by_view[:, 0, 0])
        return as_view_scores(by_view, no_rest, formula.present(values, n_views))


@dataclass(frozen=True, eq=False)
class Engine(Memoising, Generic[Head]):
    """All that a default predictor or a panel has fitted, beyond the encoding of its input.

    Attributes:
        predictor: gives the answers.
        calibration: the held-out rows on which sets, intervals and decisions are calibrated.
        records: what is known of each training row. Prediction does not need it.
    """

    predictor: Predictor[Head]
    calibration: Calibration
    records: TrainingRecords | None

    @cached_property
    def by_pattern(self) -> Memo[Any]:
        """What the held-out rows have shown for the patterns of views that were last asked for."""
        return Memo(REMEMBERED_PATTERNS)
