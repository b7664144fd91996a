"""From the fused score of the classes to a calibrated opinion."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from manyview.arrays import Values, cast, interpolate, softmax
from manyview.data.matrices import Array
from manyview.engine.fusion import Hypotheses
from manyview.engine.novelty import Novelty
from manyview.opinions.opinion import Opinion


@dataclass(frozen=True, eq=False)
class OpinionHead:
    """p = softmax(score / temperature + log a), by temperature scaling (Guo et al., 2017).

    p is then split into belief and uncertainty: u is as large as p allows, min p / a (Jøsang,
    2016), but no larger than its mean over the hypotheses. Novelty moves more belief to u.

    Attributes:
        classes: (K,) the labels.
        base_rate: (K,) a: the classes' shares among the training rows, times their weights.
    """

    classes: Array
    base_rate: Array
    novelty: Novelty
    log_temperature: Values

    def probability(self, hypotheses: Hypotheses, novelty: Array) -> Values:
        """Return (n, K) that of the `fused_opinion`."""
        sure = self._posterior(hypotheses.mixture / anp.exp(self.log_temperature))
        return interpolate(sure, cast(self.base_rate, sure), novelty[:, None])

    def fused_opinion(self, hypotheses: Hypotheses, novelty: Array) -> Opinion:
        """Return each row's opinion, which withholds the (n,) share `novelty` of its belief."""
        base_rate = cast(self.base_rate, hypotheses.mixture)
        probability = self._posterior(hypotheses.mixture / np.exp(self.log_temperature))
        # Views that are each sure of another class give split belief, not a lack of evidence.
        by_hypothesis = vacuity(self._posterior(hypotheses.scores), base_rate)
        expected = (np.exp(hypotheses.log_weight) * by_hypothesis).sum(1)
        uncertainty = np.minimum(vacuity(probability, base_rate), expected)
        belief = (probability - uncertainty[:, None] * base_rate).clip(min=0)
        return Opinion((1 - novelty[:, None]) * belief, novelty + (1 - novelty) * uncertainty)

    def view_opinions(self, view_scores: Array) -> Opinion:
        """Return (V, n) each view's own opinion, from its (n, V, K) weighted scores."""
        base_rate = cast(self.base_rate, view_scores)
        probability = np.swapaxes(self._posterior(view_scores), 0, 1)
        uncertainty = vacuity(probability, base_rate)
        return Opinion((probability - uncertainty[..., None] * base_rate).clip(min=0), uncertainty)

    def _posterior(self, scores: Values) -> Values:
        return softmax(scores + cast(np.log(self.base_rate), scores), -1)


def vacuity(probability: Array, base_rate: Array) -> Array:
    """Return the largest uncertainty that an opinion with these probabilities can have."""
    return (probability / base_rate).min(-1).clip(max=1)
