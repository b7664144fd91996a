"""From the fused score of the classes to a calibrated opinion."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, interpolate, softmax
from manyview.data.matrices import Array
from manyview.engine.fusion import TINY, Hypotheses
from manyview.engine.novelty import Novelty
from manyview.opinions.opinion import Opinion


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """p' = softmax(slope · log p + offsets), by logistic recalibration (Cox, 1958).

    The slope is positive, so with two classes the samples keep their order.
    """

    log_slope: Values
    offsets: Values

    def __call__(self, probability: Values) -> Values:
        return softmax(self.of_logarithms(anp.log(probability + TINY)), -1)

    def of_logarithms(self, log_p: Values) -> Values:
        """Return log p', but for a constant."""
        return anp.exp(self.log_slope) * log_p + self.offsets

    def of_opinion(self, opinion: Opinion, base_rate: Array) -> Opinion:
        """Return an opinion with the mapped probabilities and base rate, and no more uncertain."""
        probability = self(opinion.probability(base_rate))
        new_rate = self(base_rate)
        uncertainty = np.minimum(opinion.uncertainty, vacuity(probability, new_rate))
        return Opinion(_belief(probability, uncertainty, new_rate), uncertainty)


@dataclass(frozen=True, eq=False)
class OpinionHead:
    """p = softmax(score / temperature + log a), by temperature scaling (Guo et al., 2017).

    p is then split into belief and uncertainty: u is as large as p allows, min p / a (Jøsang,
    2016), but no larger than its mean over the hypotheses. Novelty moves more belief to u.

    Attributes:
        classes: (K,) the labels.
        base_rate: (K,) a: the classes' shares among the training rows, times their weights.
        novelty: None for a panel, whose probabilities are its formula's.
        recalibration: that of a copy whose probabilities were fitted to another population.
    """

    classes: Array
    base_rate: Array
    novelty: Novelty | None
    log_temperature: Values
    recalibration: ProbabilityMap | None = None

    @property
    def prior(self) -> Array:
        """(K,) the probabilities of a row with no evidence, which is its opinion's base rate."""
        return self._mapped(self.base_rate)

    def log_odds(self, scores: Values) -> Values:
        """Return (n, K) the log probabilities of fused scores, but for a constant and novelty."""
        log_p = scores / np.exp(self.log_temperature) + np.log(self.base_rate)
        return log_p if self.recalibration is None else self.recalibration.of_logarithms(log_p)

    def probability(self, hypotheses: Hypotheses, novelty: Array) -> Values:
        """Return (n, K) that of the `fused_opinion`."""
        sure = self._posterior(hypotheses.mixture / anp.exp(self.log_temperature))
        return self._mapped(interpolate(sure, cast(self.base_rate, sure), novelty[:, None]))

    def fused_opinion(self, hypotheses: Hypotheses, novelty: Array) -> Opinion:
        """Return each row's opinion, which withholds the (n,) share `novelty` of its belief."""
        base_rate = cast(self.base_rate, hypotheses.mixture)
        probability = self._posterior(hypotheses.mixture / np.exp(self.log_temperature))
        # Views that are each sure of another class give split belief, not a lack of evidence.
        by_hypothesis = vacuity(self._posterior(hypotheses.scores), base_rate)
        expected = (np.exp(hypotheses.log_weight) * by_hypothesis).sum(1)
        uncertainty = np.minimum(vacuity(probability, base_rate), expected)
        belief = _belief(probability, uncertainty, base_rate)
        return self._opinion((1 - novelty[:, None]) * belief, novelty + (1 - novelty) * uncertainty)

    def view_opinions(self, view_scores: Array) -> Opinion:
        """Return (V, n) each view's own opinion, from its (n, V, K) weighted scores."""
        base_rate = cast(self.base_rate, view_scores)
        probability = np.swapaxes(self._posterior(view_scores), 0, 1)
        uncertainty = vacuity(probability, base_rate)
        return self._opinion(_belief(probability, uncertainty, base_rate), uncertainty)

    def _mapped(self, probability: Values) -> Values:
        return probability if self.recalibration is None else self.recalibration(probability)

    def _opinion(self, belief: Array, uncertainty: Array) -> Opinion:
        opinion = Opinion(belief, uncertainty)
        if self.recalibration is None:
            return opinion
        return self.recalibration.of_opinion(opinion, self.base_rate)

    def _posterior(self, scores: Values) -> Values:
        return softmax(scores + cast(np.log(self.base_rate), scores), -1)


def vacuity(probability: Array, base_rate: Array) -> Array:
    """Return the largest uncertainty that an opinion with these probabilities can have."""
    return (probability / base_rate).min(-1).clip(max=1)


def _belief(probability: Array, uncertainty: Array, base_rate: Array) -> Array:
    """Return the b for which p = b + u a."""
    return (probability - uncertainty[..., None] * base_rate).clip(min=0)
