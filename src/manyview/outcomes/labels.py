"""Checking that labels are of the kind that an outcome needs. Nothing here waits for PyTorch."""

import numpy as np
import pandas as pd

from manyview.data.views import Array
from manyview.messages import InputError


def encode_classes(labels: pd.Series) -> tuple[Array, Array]:
    """The sorted classes, and each label's position among them. No label may be missing."""
    if (
        labels.dtype == object
        and (several := labels.map(lambda x: isinstance(x, tuple | list | set))).any()
    ):
        raise InputError(
            f"There are several labels for {several.sum()} of the samples, and manyview predicts "
            "one class for each. Choose one label, or fit a model for each."
        )
    values = np.array(labels.tolist(), dtype=None if _is_plain(labels) else object)
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        odd = next(value for value in values.tolist() if not value.is_integer())
        raise InputError(
            f"Unknown label type: the labels look continuous ({odd} is one). manyview predicts "
            "classes; cut the values into ranges first."
        )
    if values.dtype == object and not all(isinstance(value, str) for value in values):
        raise InputError("Unknown label type: the labels must be all text or all numbers.")
    classes, codes = np.unique(values, return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            f"The labels hold only one class, {classes.tolist()[0]!r}. A classifier needs at "
            "least two."
        )
    return classes, codes


def _is_plain(labels: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(labels.astype(object))
    return kind in {"integer", "floating", "mixed-integer-float", "boolean"}
