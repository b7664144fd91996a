"""Comparing the distribution of each feature in new rows with its deciles in training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyview.data.matrices import Array
from manyview.encoding.fences import quantiles

LEVELS = np.arange(1, 10) / 10
LEAST_FACTOR = 1.5  # below that of miles and kilometres, the nearest of the common units
MISFIT = 0.15  # deviations by which rescaled deciles may miss the old, beyond what chance does
MOST_MISFIT = 0.5  # and in all


def deciles(values: Array) -> Array:
    """Return (9, d) the deciles of each column's values but for zeros, which no unit changes."""
    return quantiles(np.where(values == 0, np.nan, values), LEVELS.tolist())


def as_factor(factor: float) -> str:
    """Write a factor with two digits and no exponent: `2.2`, `1000`, `0.001`."""
    return np.format_float_positional(factor, 2, unique=False, fractional=False, trim="-")


@dataclass(frozen=True)
class Difference:
    """How the values of d features differ from those in training, but for their zeros.

    Attributes:
        distance: the largest gap between the two distribution functions, at the training deciles.
        p_value: of that, by the bound of Dvoretzky, Kiefer and Wolfowitz (1956).
        spread: the new range from the first decile to the last, over the old.
        factor: by which the training values give the new ones, as other units do; else NaN.
    """

    distance: Array
    p_value: Array
    spread: Array
    factor: Array

    @classmethod
    def of(cls, values: Array, rows_per_subject: float, old: Array, n_old: Array) -> Self:
        """Compare (n, d) values with the `old` deciles, which rest on `n_old` subjects each."""
        values = np.where(values == 0, np.nan, values)
        counts = np.isfinite(values).sum(axis=0)
        is_known = (counts > 0) & (n_old > 0)
        n_new = (counts / rows_per_subject).clip(1)
        error = np.sqrt(1 / n_new + 1 / n_old.clip(1))

        # With ties, a decile stands for a step of the distribution function.
        below = np.array([(values < decile).sum(axis=0) for decile in old]) / counts.clip(1)
        up_to = np.array([(values <= decile).sum(axis=0) for decile in old]) / counts.clip(1)
        levels = LEVELS[:, None]
        distance = np.maximum(below - levels, levels - up_to).max(axis=0).clip(0) * is_known

        new = deciles(values)
        with np.errstate(all="ignore"):  # a constant feature has neither spread nor factor
            spread = (new[-1] - new[0]) / (old[-1] - old[0])
            factor = np.abs(new).sum(axis=0) / np.abs(old).sum(axis=0)
            misfit = np.sqrt(np.square(new / factor - old).mean(axis=0)) / old.std(axis=0)
            is_large = np.abs(np.log(factor)) > np.log(LEAST_FACTOR)
        fits = is_large & (misfit < np.minimum(MISFIT + 3 * error, MOST_MISFIT))
        p_value = (2 * np.exp(-2 * (distance / error) ** 2)).clip(max=1)
        return cls(distance, p_value, spread, np.where(fits, factor, np.nan))
