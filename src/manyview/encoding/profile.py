"""What a model keeps of each training view, to tell later how other samples differ from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from manyview.data.matrices import Array, blocks
from manyview.data.views import View
from manyview.encoding.distributions import Difference, deciles
from manyview.encoding.fences import quantiles
from manyview.encoding.steps import Impute
from manyview.encoding.summary import Moments, Summary, sample_rows

MAX_ROWS = 2000  # show any shift that is large enough to matter
MAX_COLUMNS = 2000  # bound the size of a model file
TAIL = 0.05  # values stop at this quantile on either side, so that a t test holds for any shape
FEWEST_VALUES = 10  # of a feature, in training and in the new rows, for a test
MAX_FINGERPRINTS = 100_000  # 800 kB a view
DISTINCT = 0.99  # the share of the rows that must differ, for a view to tell them apart


@dataclass(frozen=True, eq=False)
class Profile:
    """The winsorised moments of a view's features, in the training rows.

    Attributes:
        columns: the d features, which are the most varied ones of a wide view.
        low, high: their 5th and 95th percentiles, at which values stop.
        sizes: how many independent values each has.
        deciles, n_nonzero: (9, d) of the values that are not 0, and how many subjects have one.
        gaps: the share of the rows without a value. Format 2 has none of these three.
        fingerprints: of the rows, if the view tells them apart; None without training records.
    """

    columns: Array
    low: Array
    high: Array
    mean: Array
    std: Array
    sizes: Array
    fingerprints: Array | None
    deciles: Array | None = None
    n_nonzero: Array | None = None
    gaps: Array | None = None

    @classmethod
    def fit(cls, view: View, rows_per_subject: float, wanted: Array | None = None) -> Self:
        """Describe a view's most varied columns, and any others that are `wanted`."""
        sampled = sample_rows(view, MAX_ROWS)
        most_varied = np.argsort(-Summary.of(sampled.values).std, kind="stable")[:MAX_COLUMNS]
        columns = np.sort(most_varied) if wanted is None else np.union1d(most_varied, wanted)
        values = sampled.select(columns).dense()

        counts = np.isfinite(values).sum(axis=0)
        low, high = np.nan_to_num(quantiles(values, [TAIL, 1 - TAIL]))
        winsorised = values.clip(low, high)
        summary = Summary.of(winsorised)
        return cls(
            columns=columns,
            low=low,
            high=high,
            mean=summary.mean,
            std=summary.std * summary.varies,
            sizes=counts / rows_per_subject,
            fingerprints=_telling_fingerprints(view),
            deciles=deciles(values),
            n_nonzero=(counts - (values == 0).sum(axis=0)) / rows_per_subject,
            gaps=1 - counts / len(values),
        )

    def difference(self, values: Array, columns: Array, rows_per_subject: float) -> Difference:
        """Compare the (n, d) values of some of the `columns` with their distribution here."""
        places = np.searchsorted(self.columns, columns)
        if self.deciles is None or self.n_nonzero is None:
            return Difference.of(values, 1, np.zeros((9, len(places))), np.zeros(len(places)))
        old, n_old = self.deciles[:, places], self.n_nonzero[places]
        return Difference.of(values, rows_per_subject, old, n_old)

    def compare(self, view: View, rows_per_subject: float) -> pd.DataFrame:
        """Return a row for each of the `columns`, on how a view's values differ from those here.

        `shift` is that of the mean, in deviations. `gaps` and `old_gaps` are shares of the rows.
        The fields of `Difference` follow. Each of the three has a p-value, or NaN if untested.
        """
        values = sample_rows(view, MAX_ROWS).select(self.columns).dense()
        winsorised = values.clip(self.low, self.high)
        z = np.divide(winsorised - self.mean, self.std, out=0 * winsorised, where=self.std > 0)
        moments = Moments.of(z)
        n = moments.count / rows_per_subject
        m = self.sizes
        is_tested = np.minimum(n, m) >= FEWEST_VALUES
        degrees = np.where(is_tested & (self.std > 0), n + m - 2, np.nan)
        pooled = (n * moments.variance + m) / degrees
        t = moments.mean / np.sqrt(pooled * (1 / n.clip(1) + 1 / m.clip(1)))

        difference = self.difference(values, self.columns, rows_per_subject)
        gaps = 1 - moments.count / len(values)
        return pd.DataFrame(
            {
                "shift": np.where(moments.count, moments.mean, np.nan),
                "p_shift": 2 * stats.t.sf(abs(t), degrees),
                "distance": difference.distance,
                "p_distance": np.where(is_tested, difference.p_value, np.nan),
                "spread": difference.spread,
                "factor": difference.factor,
                "gaps": gaps,
                "old_gaps": np.nan if self.gaps is None else self.gaps,
                "p_gaps": self._test_gaps(gaps, len(values) / rows_per_subject),
            },
            index=self.columns,
        )

    def _test_gaps(self, gaps: Array, n_subjects: float) -> Array:
        """Return (d,) the p-value of Fisher's exact test, that the new rows have no more gaps."""
        p_values = np.full(len(gaps), np.nan)
        if self.gaps is None:
            return p_values
        has_gaps = (gaps > 0) & (self.gaps < 1)
        n_new = round(n_subjects)
        n_old = np.round(self.sizes / (1 - self.gaps).clip(1e-9))[has_gaps]
        new = np.round(gaps[has_gaps] * n_new)
        old = np.round(self.gaps[has_gaps] * n_old)
        p_values[has_gaps] = stats.hypergeom.sf(new - 1, n_new + n_old, new + old, n_new)
        return p_values


def fingerprints(view: View) -> Array:
    """Return (n,) numbers that equal rows share, by a random projection that never changes."""
    probe = np.random.default_rng(0).normal(size=view.width)
    fill = Impute(np.zeros(view.width))
    mantissa, exponent = np.frexp(np.hstack([fill(x) @ probe for x in blocks(view.values)]))
    return np.ldexp(mantissa.round(10), exponent)


def tells_rows_apart(view: View, hashes: Array) -> bool:
    """Return whether equal values in a view point to one sample, by the hashes of its rows."""
    return view.width > 2 and len(np.unique(hashes)) > DISTINCT * len(hashes)


def _telling_fingerprints(view: View) -> Array:
    """Return the distinct fingerprints of the rows, or none if they do not tell the rows apart."""
    rows = np.flatnonzero(view.present)[:MAX_FINGERPRINTS]
    prints = fingerprints(view.take(rows))
    return np.unique(prints) if tells_rows_apart(view, prints) else np.zeros(0)
