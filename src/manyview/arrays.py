"""Functions that take NumPy arrays, and also PyTorch tensors where a gradient is wanted.

Fusion and calibration are written once, in NumPy and these functions. Prediction gives them arrays.
Fitting and explaining give them tensors, and differentiate the same code.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy import special

T = TypeVar("T")
Values: TypeAlias = Any  # an array or a tensor. All the arguments of one call are of one kind.


def is_array(values: Values) -> bool:
    return isinstance(values, np.ndarray | np.generic)


def library_of(values: Values) -> ModuleType:
    """Return NumPy or PyTorch, whose `exp`, `where`, `stack` and the like are called alike."""
    return np if is_array(values) else import_module("torch")


def cast(values: Values, like: Values) -> Values:
    """Return the values in the library, the type and the device of `like`."""
    if is_array(like):
        return np.asarray(values, like.dtype)
    return (like.new_tensor(values) if is_array(values) else values).to(like)


def with_tensors(part: T) -> T:
    """Return a dataclass with tensors in place of its own arrays."""
    torch = import_module("torch")
    return _converted(part, np.ndarray, torch.tensor)


def with_arrays(part: T) -> T:
    """Return a dataclass with arrays in place of its own tensors."""
    torch = import_module("torch")
    return _converted(part, torch.Tensor, lambda tensor: tensor.numpy(force=True))


def _converted(part: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return replace(part, **{k: convert(x) for k, x in values.items() if isinstance(x, kind)})


def log_sum_exp(values: Values, axis: int) -> Values:
    if not is_array(values):
        return values.logsumexp(axis)
    largest = values.max(axis, keepdims=True)  # SciPy's version takes thrice as long
    return np.log(np.exp(values - largest).sum(axis)) + largest.squeeze(axis)


def log_softmax(values: Values, axis: int) -> Values:
    return special.log_softmax(values, axis) if is_array(values) else values.log_softmax(axis)


def softmax(values: Values, axis: int) -> Values:
    return special.softmax(values, axis) if is_array(values) else values.softmax(axis)


def log_normal_cdf(values: Values) -> Values:
    library = special if is_array(values) else library_of(values).special
    return library.log_ndtr(values)


def inverse_root(values: Values) -> Values:
    return 1 / np.sqrt(values) if is_array(values) else values.rsqrt()


def at_positions(values: Values, positions: Values) -> Values:
    """Return (..., n) one entry of each row of (..., n, K) values, at its (n,) position."""
    if is_array(values):
        return values[..., np.arange(len(positions)), positions]
    return values.gather(-1, positions[:, None].expand(*values.shape[:-1], 1))[..., 0]


def interpolate(start: Values, end: Values, share: Values) -> Values:
    """Return start + share · (end - start)."""
    return start + share * (end - start) if is_array(start) else start.lerp(end, share)


def non_negative(values: Values) -> Values:
    """Return max(values, 0), with a slope of 1 at 0, so that a weight that starts there can rise.

    The slope of `clamp` at its bound is 1 in PyTorch 2.13, and 0 in 2.16.
    """
    return library_of(values).where(values >= 0, values, 0)
