"""Writing a fitted regression as a formula, in the user's units and with the digits to print."""

from dataclasses import replace

import numpy as np

from manyview.data.matrices import Array
from manyview.engine.formula import Formula
from manyview.fitting.panel.candidates import Columns, Scaling

DIGITS = 5  # of a coefficient: far within its standard error, and few enough to type
FILL_DECIMALS = 3  # beyond those of a feature's usual step
INTERCEPT_DECIMALS = 4  # beyond those of the formula's unit


def write_formula(
    columns: Columns, scaling: Scaling, lacking: Array, slopes: Array, at_means: Array, unit: float
) -> Formula:
    """Return the formula of (F, d, T) slopes on standardised columns, and of its mean value.

    A category's coefficients are centred. A missing or unknown level then adds nothing.
    """
    coefficients = slopes / scaling.units[:, None]
    is_reference = np.zeros(len(columns), bool)
    for feature in np.unique(columns.features[columns.is_level]):
        levels = np.flatnonzero(columns.features == feature)
        coefficients[:, levels] -= (scaling.means[levels] @ coefficients[:, levels])[:, None]
        is_reference[levels[scaling.means[levels].argmax()]] = True
    round_steps = 10.0 ** np.round(np.log10(scaling.units))
    steps = np.where(scaling.is_two_valued & scaling.varies, 2 * scaling.units, round_steps)
    means = np.where(columns.is_level, 0.0, scaling.means)
    fills = [_rounded(*pair, FILL_DECIMALS) for pair in zip(means, steps, strict=True)]
    formula = Formula(
        views=columns.views,
        columns=columns.positions,
        lacking=lacking,
        coefficients=coefficients,
        fills=np.array(fills),
        intercept=at_means,
        steps=steps,
        is_reference=is_reference,
    )
    return with_coefficients(formula, coefficients, at_means, unit)


def with_coefficients(
    formula: Formula, coefficients: Array, at_fills: Array, unit: float
) -> Formula:
    """Return the formula with these coefficients, rounded, and this (T,) mean value.

    Of two classes, the first gets zeros, so that the second has its log odds.
    """
    if len(at_fills) == 2:
        coefficients, at_fills = coefficients - coefficients[..., :1], at_fills - at_fills[0]
    digits = [float(f"{value:.{DIGITS}g}") + 0.0 for value in coefficients.flat]
    coefficients = np.reshape(digits, coefficients.shape)
    exact = at_fills - formula.fills @ coefficients
    intercept = np.reshape([_rounded(x, unit, INTERCEPT_DECIMALS) for x in exact.flat], exact.shape)
    return replace(formula, coefficients=coefficients, intercept=intercept)


def _rounded(value: float, unit: float, decimals: int) -> float:
    """Round to so many decimals beyond the first digit of the unit, and never to -0."""
    return round(float(value), decimals - int(np.floor(np.log10(unit)))) + 0.0
