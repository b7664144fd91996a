"""The default classifier."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.assessment import Assessment
from manyview.engine.conformal.sets import class_thresholds, held_out_classes
from manyview.engine.conformal.thresholds import rows_for_coverage
from manyview.engine.opinion import OpinionHead
from manyview.engine.stacker import ViewScores
from manyview.estimators.classifier import MultiViewClassifier
from manyview.estimators.rules import FLAG, FRACTION, POSITIVE, Rule, dict_of, one_of
from manyview.estimators.trusted.assessment import TrustedAssessment
from manyview.estimators.trusted.base import TrustedEstimator, is_usable, refuse_unknown
from manyview.fitting.audit import Audit
from manyview.messages import InputError, listing, notify, warn
from manyview.outcomes.classes import Classes
from manyview.outcomes.labels import as_classes

PREFERS = 2.0  # times as likely: a view that says this of another class is against the answer


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedClassifier(MultiViewClassifier, TrustedEstimator):
    """Calibrated classification that says when to refer a sample, and which view to doubt.

    Base learners are stacked within each view. Between views, it weighs V + 1 hypotheses: that
    every view is the sample's own, or that view v is another sample's. Those weights, and the
    thresholds of sets and decisions, are fitted on out-of-fold scores. The learners' own settings
    are constants, the same for all data, so there is nothing to tune.

    The model keeps training rows, so its file is as private as the data.

    Args:
        views: how the columns of one table divide into views.
        max_error: the share of errors to bear among accepted samples.
        coverage: how often a prediction set must hold the true class.
        coverage_per_class: whether that must hold within each class, not just on average.
        learners: names out of `linear`, `kernel`, `trees` and `network`. `auto` uses a costly
            one only for those views where it lowers the held-out loss.
        max_features: the most features that a view may use, as a dict from view to number, or
            one number for all. `panel_` lists those that were chosen.
        class_weight: `balanced`, or a dict from class to weight. The probabilities and the base
            rate become those of a population in which each class is that much more common.
        device: `auto`, `cpu` or `cuda`.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = TrustedClassifier(views={"sepal": 2, "petal": 2}, random_state=0).fit(X, y)
        >>> result = model.assess([[5.0, 3.5, 1.4, 0.2], [5.0, 3.5, 5.9, 2.2], [90, 90, 90, 90]])
        >>> result.reason.tolist()
        ['', 'views disagree', 'unfamiliar']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "max_error": FRACTION,
        "coverage_per_class": FLAG,
        "class_weight": dict_of(POSITIVE) | one_of("balanced", None),
    }

    max_error: float = 0.05
    coverage: float = 0.9
    coverage_per_class: bool = False
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """(n, K) the calibrated probability of each of `classes_`."""
        X = self._in_batches(X, batches)
        return np.concatenate([self._probability(*each[1:]) for each in self._score_views(X)])

    def predict_set(
        self,
        X: Any,
        coverage: float | None = None,
        *,
        coverage_per_class: bool | None = None,
        batches: Any = None,
    ) -> Array:
        """(n, K) booleans: the classes that cannot be ruled out. Arguments override the model's."""
        X = self._in_batches(X, batches)
        return self._assess(X, coverage, coverage_per_class, None).prediction_set

    def assess(
        self,
        X: Any,
        *,
        max_error: float | None = None,
        coverage: float | None = None,
        coverage_per_class: bool | None = None,
        batches: Any = None,
    ) -> TrustedAssessment:
        """Each sample's opinion, its views' opinions, a prediction set and a decision.

        `conflict` is the probability that some view is another sample's. Arguments override the
        model's, with no new fit.
        """
        X = self._in_batches(X, batches)
        max_error = self._setting("max_error", max_error)
        return self._assess(X, coverage, coverage_per_class, max_error)._of(X, self.schema_)

    @property
    def _strata_names(self) -> Array:
        return self.classes_

    def _answer(self, scores: Tensor) -> Array:
        outcome = self.meta_learner_.fusion.outcome
        assert isinstance(outcome, Classes)
        return outcome.log_probability(scores).argmax(1).numpy()

    def _audit_columns(self, audit: Audit, rows: Array) -> dict[str, Array]:
        best = audit.predicted[rows].astype(int)
        return {"label": self.classes_[audit.y.numpy()[rows]], "prediction": self.classes_[best]}

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        y, rng = torch.tensor(labels), self._rng()
        outcome, weights = Classes.fit(y), self._class_weights(y)
        held_out = self._fit_engine(data, y, groups, outcome, rng)
        self.head_ = OpinionHead.fit(*held_out, outcome, self.meta_learner_.fusion, weights, rng)
        every_view = np.ones((1, len(data.views)), bool)
        held = next(held_out_classes(self.calibration_, self._probability, every_view))
        if np.isinf(held.to_accept(self.max_error)):
            notify(held.why_uncertified(self.max_error))

    def _encode_later(self, labels: pd.Series) -> Tensor:
        codes = pd.Index(self.classes_).get_indexer(as_classes(labels, self.classes_))
        if (codes < 0).any():
            raise InputError(
                f"The model does not know the class {listing(labels[codes < 0].unique())}; it has "
                f"{listing(self.classes_)}. No promise can hold for those samples: fit with them."
            )
        return torch.tensor(codes)

    def _recalibrate(self, data: MultiViewData, labels: Any) -> None:
        usual = self.calibration_.scores.present.numpy().mean(axis=0, keepdims=True) >= 0.5
        held = next(held_out_classes(self.calibration_, self._probability, usual), None)
        if held is None:
            return
        if np.isinf(held.to_enter(self.coverage, self.coverage_per_class)).any():
            warn(
                f"There are too few samples to calibrate on: a coverage of {self.coverage:g} needs "
                f"{rows_for_coverage(self.coverage)}{' of each class' * self.coverage_per_class}."
            )
        elif np.isinf(held.to_accept(self.max_error)):
            notify(held.why_uncertified(self.max_error))

    def _explained(
        self, views: ViewScores, presence: Tensor, fused: Tensor
    ) -> Callable[[Tensor], Tensor]:
        best = self._probability(views, presence).topk(2).indices
        signs = torch.tensor([1.0, -1.0]) / self.head_.log_temperature.exp()
        return lambda scores: scores.gather(1, best) @ signs

    def _class_weights(self, y: Tensor) -> Tensor:
        if self.class_weight == "balanced":
            return 1 / y.bincount()
        weights, classes = dict(self.class_weight or {}), self.classes_.tolist()
        refuse_unknown("class_weight", weights, "class", classes)
        return torch.tensor([float(weights.get(name, 1)) for name in classes])

    def _probability(self, views: ViewScores, presence: Tensor) -> Tensor:
        opinion = self.head_(views, presence, self.meta_learner_.fusion).opinion
        return opinion.probability(self.head_.base_rate.to(presence))

    def _assess(
        self, X: Any, coverage: float | None, per_class: bool | None, max_error: float | None
    ) -> TrustedAssessment:
        coverage = self._setting("coverage", coverage)
        per_class = self._setting("coverage_per_class", per_class)
        chunks, *rest = zip(*(self._opine(*each) for each in self._score_views(X)), strict=True)
        result = Assessment._gather(chunks, self.schema_.given_order)
        usable, novelty = map(np.concatenate, rest)
        probability, confidence = result.probability, result.confidence
        patterns = held_out_classes(self.calibration_, self._probability, usable)
        to_enter, certified = class_thresholds(
            patterns, probability, self.classes_, coverage, per_class, max_error
        )
        # Held-out rows speak for rows like them. An odd one must also be sure enough by itself.
        disagree, strange = result.conflict > 0.5, novelty > self.head_.novelty.unusual
        to_accept = np.maximum(certified, (disagree | strange) * (1 - (max_error or 0)))
        contested, named = _compromises(result, usable)
        disagree |= contested
        reasons = {
            "": (confidence >= to_accept) & ~contested,
            "no data": ~result.view_present.any(axis=1),
            "views disagree": disagree,
            "unfamiliar": (usable.sum(axis=1) < result.view_present.sum(axis=1)) | strange,
            "uncertified": np.isinf(certified),
        }
        return TrustedAssessment(
            **vars(result),
            prediction_set=named | (probability >= np.minimum(to_enter, confidence[:, None])),
            reason=np.select([*reasons.values()], [*reasons], "ambiguous").astype(object),
        )

    def _opine(
        self, chunk: MultiViewData, views: ViewScores, presence: Tensor
    ) -> tuple[Assessment, Array, Array]:
        """Some rows' opinions, (n, V) which of their views can be used, and their novelty."""
        fused = self.head_(views, presence, self.meta_learner_.fusion)
        result = Assessment._from_opinions(
            chunk,
            self.classes_,
            self.head_.base_rate,
            fused.opinion,
            fused.view_opinions,
            reliability=presence * (1 - fused.swapped),
            conflict=fused.conflict,
        )
        return result, is_usable(presence), fused.novelty.numpy()


def _compromises(result: Assessment, usable: Array) -> tuple[Array, Array]:
    """(n,) rows whose answer is no view's, and (n, K) the classes that their views name.

    Where one view says A and another C, a class B between them is the likeliest for both together.
    That is also how a mix-up or a sample of no known class looks, and held-out rows seldom show it.
    """
    own, answers = result.view_probability, result.probability.argmax(axis=1)
    against = own.max(axis=2) > PREFERS * own[np.arange(len(own)), :, answers]
    named = (usable[..., None] & (own == own.max(axis=2, keepdims=True))).any(axis=1)
    contested = (against | ~usable).all(axis=1) & (named.sum(axis=1) > 1)
    return contested, named & contested[:, None]
