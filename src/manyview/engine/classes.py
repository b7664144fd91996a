"""A default predictor's answers for classes: opinions, prediction sets and decisions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from manyview.arrays import Values, at_positions
from manyview.data.matrices import Array
from manyview.engine.answers import ClassAnswers
from manyview.engine.assessment import Assessment, Opinions, TrustedAssessment
from manyview.engine.conformal.calibration import Pool
from manyview.engine.conformal.sets import HeldOutClasses, PerClass, class_thresholds
from manyview.engine.conformal.typicality import support
from manyview.engine.engine import Engine, Predictor
from manyview.engine.fusion import TINY, Hypotheses
from manyview.engine.opinion import OpinionHead
from manyview.engine.scored import Explained, Scored
from manyview.engine.stacker import ViewScores

PREFERS = 2.0  # times as likely: a view that says this of another class is against the answer
CONFLICT = 0.5  # from here on, a swapped view is more likely than not


@dataclass(frozen=True, eq=False)
class ScoredClasses(Scored[OpinionHead, TrustedAssessment], ClassAnswers):
    """One pass of a classifier, with the promises that its assessment is to keep.

    Attributes:
        coverage, coverage_per_class: what the prediction sets promise.
        max_error: what the accepted samples promise; None if no decision is wanted.
    """

    coverage: float
    coverage_per_class: PerClass
    max_error: float | None

    @property
    def classes(self) -> Array:
        return self.predictor.head.classes

    @cached_property
    def probability(self) -> Array:
        return np.concatenate([_probability(self.predictor, *fusion) for fusion in self.fusions()])

    @property
    def prediction_sets(self) -> Array:
        return self.assessment.prediction_set

    def explained(self) -> Explained:
        """Explain the log odds of the predicted class against the runner-up."""
        head = self.predictor.head
        best, runner_up = np.argsort(-self.probability, axis=1, kind="stable").T[:2]

        def lead(log_p: Values) -> Values:
            return at_positions(log_p, best) - at_positions(log_p, runner_up)

        def of_scores(scores: Values) -> Values:
            return lead(head.log_odds(scores))

        return Explained(lead(np.log(self.probability.clip(min=TINY))), of_scores)

    def _assess(self) -> TrustedAssessment:
        opinions, novelty = self._opinions()
        result = Assessment.of(self.as_read, self.classes, self.predictor.head.prior, opinions)
        probability, confidence = result.probability, result.confidence
        predicted = probability.argmax(axis=1)
        thresholds = class_thresholds(
            held_out_for(self.engine, self.usable),
            probability,
            support(self.views, self.presence, self.predictor.fusion.subsets, predicted),
            self.classes,
            self.coverage,
            self.coverage_per_class,
            self.max_error,
        )
        to_enter, certified = thresholds.to_enter, thresholds.to_accept

        # Held-out rows speak for rows like them. An odd one must also be sure enough by itself.
        has_conflict = result.conflict > CONFLICT
        measure = self.predictor.head.novelty
        is_novel = novelty > (np.inf if measure is None else measure.unusual)
        sure_by_itself = 1 - (self.max_error or 0)
        to_accept = np.maximum(certified, np.where(has_conflict | is_novel, sure_by_itself, 0))
        is_contested, named = _compromises(opinions.view_probability, probability, self.usable)
        is_accepted = (confidence >= to_accept) & ~is_contested

        in_other_sets, is_overturned = self._other_readings(predicted, to_enter, to_accept)
        # A swapped view lowers the support too, and the answer has allowed for that.
        is_atypical = thresholds.is_atypical & ~has_conflict
        is_unsettled = is_overturned | is_atypical | self.doubts.are_remote(self.usable)
        lacks_familiar_view = (self.views.present & ~self.usable).any(axis=1)

        # A sample that is referred gets the first of these reasons that holds.
        reasons = {
            "no data": ~self.views.present.any(axis=1),
            "views disagree": has_conflict | is_contested,
            "unfamiliar": lacks_familiar_view | is_novel | (is_accepted & is_unsettled),
            "uncertified": np.isinf(certified),
        }
        reason = np.select(list(reasons.values()), list(reasons), "ambiguous")
        return TrustedAssessment(
            **vars(result),
            prediction_set=_members(probability, to_enter) | named | in_other_sets,
            reason=np.where(is_accepted & ~is_unsettled, "", reason).astype(object),
        )

    def _other_readings(
        self, predicted: Array, to_enter: Array, to_accept: Array
    ) -> tuple[Array, Array]:
        """Judge the other ways to read the rows' doubtful values, by the same thresholds.

        Returns:
            (n, K) the classes in any reading's set, and (n,) whether any would not accept the
            `predicted` class.
        """
        in_sets = np.zeros(to_enter.shape, bool)
        is_overturned = np.zeros(len(self), bool)
        for reading in self.doubts.readings():
            rows = reading.rows
            as_given = self.views[rows]
            # Usual values may make an unusual row together, which is no sign of a new class.
            views = replace(reading.views, support=as_given.support, nearness=as_given.nearness)
            probability = _fuse(self.predictor, views, reading.presence)
            in_sets[rows] |= _members(probability, to_enter[rows])
            needed = np.maximum(probability.max(axis=1), to_accept[rows])
            is_overturned[rows] |= at_positions(probability, predicted[rows]) < needed
        return in_sets, is_overturned

    def _opinions(self) -> tuple[Opinions, Array]:
        """Return the rows' opinions, and their (n,) novelty."""
        head = self.predictor.head
        parts, novelties = [], []
        for views, presence, hypotheses in self.fusions():
            novelties.append(_novelty(self.predictor, views, presence, hypotheses))
            parts.append(
                Opinions.of(
                    head.fused_opinion(hypotheses, novelties[-1]),
                    head.view_opinions(self.predictor.fusion.alone(views, presence)),
                    head.prior,
                    reliability=presence * (1 - hypotheses.swapped),
                    conflict=hypotheses.conflict,
                )
            )
        opinions = Opinions.join(parts)
        reliability = opinions.view_reliability * self.doubts.known()
        return replace(opinions, view_reliability=reliability), np.concatenate(novelties)


def held_out_for(
    engine: Engine[OpinionHead], usable: Array
) -> Iterator[tuple[Array, HeldOutClasses]]:
    """Yield a mask of the rows with each pattern of (n, V) `usable` views, and their held-out rows.

    The rows without any view have none.
    """
    calibration, predictor = engine.calibration, engine.predictor

    def held_out(pool: Pool) -> HeldOutClasses:
        pattern = calibration.pattern(pool)
        probability = _fuse(predictor, pattern.scores, pattern.presence)
        return HeldOutClasses.of(calibration, pattern, probability, predictor.fusion.subsets)

    for pool in calibration.pools(usable):
        if pool.patterns.any():
            yield pool.rows, engine.by_pattern.get(pool.key, partial(held_out, pool))


def _fuse(predictor: Predictor[OpinionHead], views: ViewScores, presence: Array) -> Array:
    """Return (n, K) the probabilities that the views' scores give."""
    return _probability(predictor, views, presence, predictor.fusion(views, presence))


def _probability(
    predictor: Predictor[OpinionHead], views: ViewScores, presence: Array, hypotheses: Hypotheses
) -> Array:
    return predictor.head.probability(hypotheses, _novelty(predictor, views, presence, hypotheses))


def _novelty(
    predictor: Predictor[OpinionHead], views: ViewScores, presence: Array, hypotheses: Hypotheses
) -> Array:
    if predictor.head.novelty is None:
        return np.zeros(len(presence))
    return predictor.head.novelty(views, presence, hypotheses, predictor.fusion)


def _members(probability: Array, to_enter: Array) -> Array:
    """Return (n, K) the classes in each set. The likeliest always is."""
    return (probability >= to_enter) | (probability == probability.max(axis=1, keepdims=True))


def _compromises(by_view: Array, probability: Array, usable: Array) -> tuple[Array, Array]:
    """Return (n,) the rows whose answer is no view's, and (n, K) the classes that their views name.

    Where one view says A and another C, a class B between them is the likeliest for both together.
    That is also how a mix-up or a sample of no known class looks, and held-out rows seldom show it.
    """
    answers = probability.argmax(axis=1)
    is_against = by_view.max(axis=2) > PREFERS * by_view[np.arange(len(answers)), :, answers]
    is_views_best = by_view == by_view.max(axis=2, keepdims=True)
    named = (usable[..., None] & is_views_best).any(axis=1)
    is_contested = (is_against | ~usable).all(axis=1) & (named.sum(axis=1) > 1)
    return is_contested, named & is_contested[:, None]
