"""Functions that take NumPy arrays, and also PyTorch tensors where a gradient is wanted.

Fusion and calibration are written once, in NumPy and these functions. Prediction gives them arrays.
Fitting and explaining give them tensors, and differentiate the same code.
"""

from dataclasses import fields, replace
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from scipy import special

Values: TypeAlias = Any  # an array or a tensor. All the arguments of one call are of one kind.


def is_array(values: Values) -> bool:
    return isinstance(values, np.ndarray | np.generic | float)


def library_of(values: Values) -> ModuleType:
    """Return NumPy or PyTorch, whose `exp`, `where`, `stack` and the like are called alike."""
    return np if is_array(values) else import_module("torch")


def cast(values: Values, like: Values) -> Values:
    """Return the values in the library, the type and the device of `like`."""
    if is_array(like):
        return np.asarray(values, like.dtype)
    return (like.new_tensor(values) if is_array(values) else values).to(like)


def with_tensors(part: Any) -> Any:
    """Return an array as a tensor; or a dataclass, with tensors in place of its own arrays."""
    if isinstance(part, np.ndarray):
        return import_module("torch").tensor(part)
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    tensors = {name: with_tensors(x) for name, x in values.items() if isinstance(x, np.ndarray)}
    return replace(part, **tensors)


def log_sum_exp(values: Values, axis: int) -> Values:
    if not is_array(values):
        return values.logsumexp(axis)
    largest = values.max(axis, keepdims=True)  # SciPy's version takes thrice as long
    return np.log(np.exp(values - largest).sum(axis)) + largest.squeeze(axis)


def log_softmax(values: Values, axis: int) -> Values:
    return special.log_softmax(values, axis) if is_array(values) else values.log_softmax(axis)


def softmax(values: Values, axis: int) -> Values:
    return special.softmax(values, axis) if is_array(values) else values.softmax(axis)


def sigmoid(values: Values) -> Values:
    return special.expit(values) if is_array(values) else values.sigmoid()


def log_normal_cdf(values: Values) -> Values:
    library = special if is_array(values) else library_of(values).special
    return library.log_ndtr(values)


def interpolate(start: Values, end: Values, share: Values) -> Values:
    """Return start + share · (end - start)."""
    return start + share * (end - start) if is_array(start) else start.lerp(end, share)


def non_negative(values: Values) -> Values:
    """Return max(values, 0), with a slope of 1 at 0, so that a weight that starts there can rise.

    The slope of `clamp` at its bound is 1 in PyTorch 2.13, and 0 in 2.16.
    """
    return library_of(values).where(values >= 0, values, 0)
