"""The default classifier, and what it shares with a panel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.assessment import TrustedAssessment
from manyview.engine.classes import ScoredClasses, held_out_for
from manyview.engine.conformal.sets import PerClass
from manyview.engine.conformal.thresholds import rows_for_coverage
from manyview.engine.engine import Engine
from manyview.engine.opinion import OpinionHead
from manyview.engine.scored import Scored
from manyview.estimators.classifier import MultiViewClassifier
from manyview.estimators.rules import FLAG, FRACTION, POSITIVE, Rule, dict_of, one_of
from manyview.estimators.trusted.base import TrustedEstimator, refuse_unknown, with_head
from manyview.estimators.trusted.stacked import StackedEstimator
from manyview.fitting.engine import HeldOut
from manyview.fitting.opinion import fit_opinion_head
from manyview.fitting.recalibration import fit_probability_map
from manyview.messages import InputError, listing, notify, warn
from manyview.outcomes.classes import ClassTarget


@dataclass(eq=False, repr=False, kw_only=True)
class ConformalClassifier(MultiViewClassifier, TrustedEstimator[OpinionHead]):
    """A classifier with prediction sets and decisions."""

    _rules: ClassVar[dict[str, Rule]] = {
        "max_error": FRACTION,
        "coverage_per_class": FLAG | one_of("auto"),
        "class_weight": dict_of(POSITIVE) | one_of("balanced", None),
    }

    max_error: float = 0.05
    coverage: float = 0.9
    coverage_per_class: PerClass = "auto"
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    @property
    def classes_(self) -> Array:  # type: ignore[override]
        """The class labels, sorted."""
        return self.engine_.predictor.head.classes

    def predict_proba(self, X: Any, *, batches: Any = None) -> Array:
        """Predict the calibrated probability of each class.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n, K) probabilities, in the order of `classes_`.
        """
        return self._by_chunk(X, batches, lambda scored: scored.probability)

    def predict_set(
        self,
        X: Any,
        coverage: float | None = None,
        *,
        coverage_per_class: PerClass | None = None,
        batches: Any = None,
    ) -> Array:
        """Predict the classes that cannot be ruled out.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            coverage: how often a set must hold the true class; by default the model's.
            coverage_per_class: whether that must hold within each class; by default the model's.
            batches: each sample's batch, to correct.

        Returns:
            (n, K) booleans, in the order of `classes_`. No set is empty.
        """
        scored = self._scored(self.prepare(X, batches=batches), coverage, coverage_per_class, None)
        return replace(scored, max_error=None).prediction_sets

    def assess(
        self,
        X: Any,
        *,
        max_error: float | None = None,
        coverage: float | None = None,
        coverage_per_class: PerClass | None = None,
        batches: Any = None,
    ) -> TrustedAssessment:
        """Give each sample's opinion, its views' opinions, a prediction set and a decision.

        The promises can be changed here, with no new fit.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            max_error: the share of errors to bear among accepted samples; by default the model's.
            coverage: how often a set must hold the true class; by default the model's.
            coverage_per_class: whether that must hold within each class; by default the model's.
            batches: each sample's batch, to correct.

        Returns:
            The assessment. Its `to_frame()` is the table that `manyview predict` writes.
        """
        prepared = self.prepare(X, batches=batches)
        return self._scored(prepared, coverage, coverage_per_class, max_error).assessment

    def answer(self, prepared: Prepared) -> ScoredClasses:
        return self._scored(prepared, None, None, None)

    def _scored(
        self,
        prepared: Prepared,
        coverage: float | None,
        coverage_per_class: PerClass | None,
        max_error: float | None,
    ) -> ScoredClasses:
        return ScoredClasses.of(
            self.engine_,
            prepared,
            self.n_jobs,
            coverage=self._setting("coverage", coverage),
            coverage_per_class=self._setting("coverage_per_class", coverage_per_class),
            max_error=self._setting("max_error", max_error),
        )

    def _class_weights(self, target: ClassTarget) -> Array:
        if self.class_weight == "balanced":
            return 1 / np.bincount(target.values, target.weights)
        weights = dict(self.class_weight or {})
        classes = target.classes.tolist()
        refuse_unknown("class_weight", weights, "class", classes)
        return np.array([float(weights.get(name, 1)) for name in classes])

    def _check_calibration_target(self, target: ClassTarget) -> None:
        if unknown := target.unknown_to(self.classes_):
            raise InputError(
                f"The model does not know the class {listing(unknown)}; it has "
                f"{listing(self.classes_)}. No promise can hold for those samples: fit with them."
            )

    def _tell_if_uncertified(self) -> None:
        _, held_out = next(held_out_for(self.engine_, self.engine_.predictor.all_views))
        if np.isinf(held_out.to_accept(self.max_error)):
            notify(held_out.why_uncertified(self.max_error))

    def _tell_if_too_few(self) -> None:
        usual_views = self.engine_.calibration.scores.present.mean(axis=0, keepdims=True) >= 0.5
        if not usual_views.any():
            return
        _, held_out = next(held_out_for(self.engine_, usual_views))
        if np.isinf(held_out.to_enter(self.coverage, self.coverage_per_class)).any():
            among = " of each class" if self.coverage_per_class is True else ""
            warn(
                f"There are too few samples to calibrate on: a coverage of {self.coverage:g} needs "
                f"{rows_for_coverage(self.coverage)}{among}."
            )
        elif np.isinf(held_out.to_accept(self.max_error)):
            notify(held_out.why_uncertified(self.max_error))


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedClassifier(ConformalClassifier, StackedEstimator[OpinionHead]):
    """Calibrated classification that says when to refer a sample, and which view to doubt.

    Base learners are stacked within each view. Between views, it weighs V + 1 hypotheses: that
    every view is the sample's own, or that view v is another sample's. Those weights, and the
    thresholds of sets and decisions, are fitted on out-of-fold scores. The same folds choose each
    learner's penalty or rounds, so there is nothing to tune.

    By default its file holds no names and no training rows, but it is not anonymous.

    Args:
        max_error: the share of errors to bear among accepted samples.
        coverage: how often a prediction set must hold the true class.
        coverage_per_class: whether that must hold within each class. With `auto`, classes of too
            few rows are pooled, and it holds over the pool. False asks for it only on average.
        class_weight: `balanced`, or a dict from class to weight. The probabilities and the base
            rate become those of a population in which each class is that much more common.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        learners: names out of `linear`, `kernel`, `trees` and `network`, which are then all
            kept. `auto` lets them race on held-out rows, and drops those that add nothing.
        max_features: the most features that a view may use, as a dict from view to number, or
            one number for all. `panel_` lists those that were chosen.
        text_encoder: a pretrained model for columns of text: its name on the hub, or its folder.
        picture_encoder: the same, for columns of pictures.
        device: `auto`, `cpu` or `cuda`, for those encoders.
        n_jobs: how many threads to use, which does not change the answers. None takes as many as
            `OMP_NUM_THREADS` allows, and -1 all the cores.
        verbose: whether to show a progress bar on a terminal.
        random_state: the seed.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = TrustedClassifier(views={"sepal": 2, "petal": 2}, random_state=0).fit(X, y)
        >>> result = model.assess([[5.0, 3.5, 1.4, 0.2], [5.0, 3.5, 5.9, 2.2], [90, 90, 90, 90]])
        >>> result.reason.tolist()
        ['', 'views disagree', 'unfamiliar']
    """

    def _fit(self, data: MultiViewData, target: ClassTarget) -> None:
        class_weights = self._class_weights(target)

        def fit_head(held_out: HeldOut, rng: np.random.Generator) -> OpinionHead:
            return fit_opinion_head(held_out, target.classes, class_weights, rng)

        self._fit_engine(data, target, fit_head)
        self._tell_if_uncertified()

    def _recalibrated(
        self, scored: Scored[OpinionHead, Any], target: ClassTarget, probabilities: bool
    ) -> Engine[OpinionHead]:
        """Fit a new map of the probabilities in place of any earlier one, and not on top of it."""
        engine = super()._recalibrated(scored, target, probabilities)
        if not probabilities:
            return engine
        head = replace(scored.predictor.head, recalibration=None)
        as_trained = replace(scored, engine=with_head(scored.engine, head))
        assert isinstance(as_trained, ScoredClasses)
        recalibration = fit_probability_map(as_trained.probability.astype(float), target.values)
        return with_head(engine, replace(head, recalibration=recalibration))
