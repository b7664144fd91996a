"""Array functions that autograd can differentiate, where its own are slow or missing.

Fusion and the outcomes are written once, in `autograd.numpy` and these functions. Prediction gives
them arrays. Fitting and explaining differentiate the same code.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, primitive

Values: TypeAlias = Any  # an array, or autograd's stand-in for one while it takes a gradient

SHORT_AXIS = 12  # NumPy reduces a short axis several times as fast if it comes first
FEW_VALUES = 200  # for so few, the number of calls to NumPy counts, and not their work


def cast(values: Values, like: Values) -> Values:
    """Return constants in the floating type of `like`."""
    return np.asarray(values, like.dtype)


def _part(values: Values, index: Any) -> Values:
    """Return `values[index]`, for an index that takes no entry twice.

    Plain indexing allows for repeats, which makes its gradient many times as slow.
    """
    return values[index]


def _part_gradient(_: Values, values: Values, index: Any) -> Callable[[Values], Values]:
    def scattered(slopes: Values) -> Values:
        gradient = np.zeros_like(values)
        gradient[index] = slopes
        return gradient

    return scattered


def _log_sum_exp(values: Values, axis: int) -> Values:
    if values.size <= FEW_VALUES:
        return np.logaddexp.reduce(values, axis)
    if values.shape[axis] <= SHORT_AXIS:
        values, axis = np.ascontiguousarray(np.moveaxis(values, axis, 0)), 0
    largest = values.max(axis, keepdims=True)  # SciPy's version takes thrice as long
    return np.log(np.exp(values - largest).sum(axis)) + largest.squeeze(axis)


def _log_sum_exp_gradient(total: Values, values: Values, axis: int) -> Callable[[Values], Values]:
    shares = np.exp(values - np.expand_dims(total, axis))
    return lambda slopes: cast(np.expand_dims(slopes, axis), shares) * shares


part = primitive(_part)
defvjp(part, _part_gradient)
log_sum_exp = primitive(_log_sum_exp)
defvjp(log_sum_exp, _log_sum_exp_gradient)


def with_axis(values: Values, axis: int) -> Values:
    """Return `expand_dims(values, axis)`, whose checks take longer than one row's arithmetic."""
    shape = values.shape
    place = axis % (len(shape) + 1)
    return values.reshape((*shape[:place], 1, *shape[place:]))


def column(values: Values, position: int) -> Values:
    """Return `values[..., position]`."""
    return part(values, (..., position))


def at_positions(values: Values, positions: Values) -> Values:
    """Return (..., n) one entry of each row of (..., n, K) values, at its (n,) position."""
    return part(values, (..., np.arange(len(positions)), positions))


def log_softmax(values: Values, axis: int) -> Values:
    return values - with_axis(log_sum_exp(values, axis), axis)


def softmax(values: Values, axis: int) -> Values:
    return anp.exp(log_softmax(values, axis))


def interpolate(start: Values, end: Values, share: Values) -> Values:
    """Return start + share · (end - start)."""
    return start + share * (end - start)
