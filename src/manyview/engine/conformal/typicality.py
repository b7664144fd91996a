"""Whether a row is like the training rows of the class that it is given.

A row of a class that training lacked often gets a confident answer: some known class is nearer to
it than all the others. But the learners support that class less than they do for its members.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import stats

from manyview.data.matrices import Array
from manyview.engine.stacker import ViewScores, availability

ALONE = 0.02  # the share of the right answers that is referred as atypical, whatever the other rows
FALSE_DISCOVERY_RATE = 0.1  # among the further ones, where a class has many atypical rows
SIGNIFICANT = 1e-3  # the chance of so many, from which a class counts as having many
PRIOR_ROWS = 10  # at the overall mean, which steady the mean of a small class


def support(views: ViewScores, presence: Array, subsets: Array, classes: Array) -> Array:
    """Return (n,) the joint learners' support for each row's class; or else its views' mean."""
    by_source = views.support[np.arange(len(classes)), :, classes]
    n_views = presence.shape[1]
    of_views = (presence * by_source[:, :n_views]).sum(axis=1) / presence.sum(axis=1).clip(1e-9)
    if not len(subsets):
        return of_views
    return np.where(availability(presence, subsets)[:, -1] > 0.5, by_source[:, -1], of_views)


@dataclass(frozen=True, eq=False)
class UsualSupport:
    """The support of the held-out rows that were answered rightly.

    Attributes:
        means: (K,) within each class.
        deviations: (m,) of each row from its class's mean, in rising order.
    """

    means: Array
    deviations: Array

    @classmethod
    def of(cls, supports: Array, labels: Array, n_classes: int) -> Self:
        """Summarise the (m,) support that some rows have for their own classes."""
        if not len(supports):
            return cls(np.zeros(n_classes), supports)
        totals = np.bincount(labels, supports, n_classes) + PRIOR_ROWS * supports.mean()
        means = totals / (np.bincount(labels, minlength=n_classes) + PRIOR_ROWS)
        return cls(means, np.sort(supports - means[labels]))

    def are_atypical(self, supports: Array, predicted: Array) -> Array:
        """Return (n,) the new rows whose support is lower than that of nearly all of these.

        Each gets a conformal p-value. Within a predicted class that has many such rows, the
        procedure of Benjamini and Hochberg finds more (Bates et al., 2023).
        """
        n_as_low = np.searchsorted(self.deviations, supports - self.means[predicted], side="right")
        p_values = (1 + n_as_low) / (1 + len(self.deviations))
        is_atypical = p_values <= ALONE
        for k in np.unique(predicted[is_atypical]):
            members = predicted == k
            if stats.binom.sf(is_atypical[members].sum() - 1, members.sum(), ALONE) < SIGNIFICANT:
                adjusted = stats.false_discovery_control(p_values[members])
                is_atypical[members] |= adjusted <= FALSE_DISCOVERY_RATE
        return is_atypical
