"""What classes and survival share: each row falls in one of a few cells."""

import numpy as np

from manyview.arrays import Values, cast, log_softmax, log_sum_exp, with_axis
from manyview.data.matrices import Array
from manyview.outcomes.base import Outcome


class Categorical(Outcome):
    """A score is log p / a plus a constant, for the cells' overall shares a."""

    log_base_rate: Array

    @property
    def n_scores(self) -> int:
        return len(self.log_base_rate)

    def log_partition(self, scores: Values) -> Values:
        return log_sum_exp(scores + cast(self.log_base_rate, scores), -1)

    def expected_statistics(self, scores: Array) -> Array:
        return np.exp(self.log_probability(scores))

    def log_probability(self, scores: Values) -> Values:
        return log_softmax(scores + cast(self.log_base_rate, scores), -1)

    def mixture(self, log_weight: Values, scores: Values) -> Values:
        return log_sum_exp(with_axis(log_weight, -1) + self._normalised(scores), 1)

    def _normalised(self, scores: Values) -> Values:
        return scores - with_axis(self.log_partition(scores), -1)
