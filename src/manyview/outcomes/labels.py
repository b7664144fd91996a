"""Checking that labels are of the kind that an outcome needs."""

from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd

from manyview.data.classes import spelling_keys
from manyview.data.event_codes import Cause
from manyview.data.events import (
    CAUSE_COLUMN,
    cause_of,
    event_value_of,
    read_events,
    with_event_value,
)
from manyview.data.matrices import Array
from manyview.data.views import TO_READER, Labels, as_word
from manyview.messages import InputError, Option, Part, notify, warn

Task = Literal["classify", "regress", "survive"]

MAX_CODES = 20  # fractions with no more distinct values may be codes, such as diagnoses
MAX_CLASSES = 10  # whole numbers with more distinct values may be a measurement

AS_CLASSES = Option("task", "classify")


def encode_classes(labels: pd.Series) -> tuple[Array, Array]:
    """Return the sorted classes, and each label's position among them. No label may be missing."""
    n_multiple = 0
    if labels.dtype == object:
        n_multiple = sum(isinstance(label, tuple | list | set) for label in labels)
    if n_multiple:
        raise InputError(
            f"There are several labels for {n_multiple} of the samples, and manyview predicts "
            "one class for each. Choose one label, or fit a model for each."
        )
    values = np.array(labels.tolist(), dtype=None if _is_plain(labels) else object)
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        odd = next(value for value in values.tolist() if not value.is_integer())
        raise InputError(
            f"Unknown label type: the labels look continuous ({odd} is one). Predict "
            "numbers with TrustedRegressor. If they are codes, give them as text."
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


def as_classes(labels: pd.Series, classes: Array) -> pd.Series:
    """Write labels as a model's classes are, if they differ only in type or in spelling."""
    known = {as_word(name): name for name in classes.tolist()}
    keys = spelling_keys({*known, *map(as_word, labels.dropna().unique())})
    by_key = {keys[word]: name for word, name in known.items()}
    spellings = {word: by_key[key] for word, key in keys.items() if key in by_key} | known
    return labels.astype(object).map(lambda label: spellings.get(as_word(label), label))


def _is_plain(labels: pd.Series) -> bool:
    """Return whether the labels are all numbers, or all truth values."""
    kind = pd.api.types.infer_dtype(labels.astype(object))
    return kind in {"integer", "floating", "mixed-integer-float", "boolean"}


def as_numbers(labels: pd.Series, for_classes: Part = "TrustedClassifier") -> Array:
    """Return the labels as finite numbers. No label may be missing.

    `for_classes` is what an error tells the user to use if the labels are classes.
    """
    is_time = labels.dtype.kind in "Mm"
    values = pd.to_numeric(labels.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if is_time or not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise InputError(
            f"The label of sample {str(labels.index[row])!r} is {str(labels.iloc[row])!r}, but "
            "regression needs finite numbers. Correct or empty that cell; or, for classes, use ",
            for_classes,
            ".",
        )
    return values


def single_labels(labels: Labels) -> pd.Series:
    """Return labels that are one value for each sample, or refuse those of survival."""
    if isinstance(labels, pd.DataFrame):
        raise InputError(
            "The labels are times and events. Predict them with TrustedSurvival, or give one "
            "label for each sample."
        )
    return labels


def survival_labels(labels: Labels, cause: Cause | None = None) -> pd.DataFrame:
    """Return the checked times and events, as `read_events` does, or refuse other labels."""
    if not isinstance(labels, pd.DataFrame):
        raise InputError(
            "Survival needs a time and an event for each sample: a DataFrame or a structured array "
            "with the fields `event` and `time`. To name two columns of a file, pass ",
            Option("survival", ("TIME", "EVENT")),
            TO_READER,
            ".",
        )
    value = event_value_of(labels)
    was_read = CAUSE_COLUMN in labels or value is not None
    names_code = isinstance(cause, Integral) and (value is None or cause != cause_of(labels))
    if names_code or not was_read:
        return read_events(labels["time"], labels["event"], cause=cause)
    checked = read_events(labels["time"], labels["event"], cause=cause_of(labels))
    return with_event_value(checked, value)


def for_task(labels: Labels, task: str) -> Labels:
    """Return the labels as a task needs them: numbers, or with fractions as names of classes."""
    chosen = likeliest_task(labels, task)
    known = labels.dropna()
    if chosen == "survive" or known.empty:
        return labels
    if chosen == "regress" and (task == "regress" or labels.dtype.kind not in "iu"):
        numbers = as_numbers(known, for_classes=AS_CLASSES)
        return pd.Series(numbers, known.index, name=labels.name).reindex(labels.index)
    if _is_plain(known) and (known.to_numpy(float) % 1).any():
        return labels.astype(object).map(as_word, na_action="ignore")
    return labels


def likeliest_task(labels: Labels, task: str = "auto") -> Task:
    """Return what the labels are: as `task` says, or else as their values suggest.

    Words are classes, and fractions are numbers. Whole numbers are classes if they have up to
    `MAX_CLASSES` values, or are a full run from 0 or 1 with several samples each.
    """
    if task not in ("auto", "classify", "regress"):
        raise InputError(Option("task"), f" must be auto, classify or regress, not {task!r}.")
    if isinstance(labels, pd.DataFrame):
        if task != "auto":
            raise InputError(
                Option("survival"), " sets the task by itself. Leave out ", Option("task"), "."
            )
        return "survive"
    if task != "auto":
        return "classify" if task == "classify" else "regress"
    known = labels.dropna()
    if known.empty or not _is_plain(known):
        return "classify"
    values, counts = np.unique(known.to_numpy(float), return_counts=True)
    if (values % 1).any():
        return "regress"
    # Numbered classes fill a run of numbers, each with several samples. A measurement leaves holes
    # in its range, or thins out at its ends.
    is_full_run = values[0] in (0, 1) and np.ptp(values) == len(values) - 1
    is_even = counts.min() > 2 and counts.min() >= np.median(counts) / 3
    return "classify" if len(values) <= MAX_CLASSES or (is_full_run and is_even) else "regress"


def choose_task(labels: Labels, task: str = "auto") -> Task:
    """Return the likeliest task, and say so if the labels are whole numbers.

    Those are a measurement only if they have more than `MAX_CODES` values, and either seldom
    repeat or fill a scale, as ages do.

    Raises:
        InputError: if whole numbers could as well be the codes of classes as a measurement.
    """
    chosen = likeliest_task(labels, task)
    if task != "auto" or chosen != "regress":
        return chosen
    known = labels.dropna().to_numpy(float)
    values = np.unique(known)
    if (values % 1).any():
        if len(values) <= min(MAX_CODES, len(known) / 4):
            warn(
                f"The labels are fractions, so they are taken as numbers, but they have only "
                f"{len(values)} distinct values. If they are codes, pass ",
                AS_CLASSES,
                ".",
            )
        return chosen
    seldom_repeat = len(values) > len(known) / 5
    fill_a_scale = values[0] not in (0, 1) and len(values) > np.ptp(values) / 2
    if len(values) <= MAX_CODES or not (seldom_repeat or fill_a_scale):
        raise InputError(
            f"The labels are {len(values):,} distinct whole numbers, from {values[0]:.0f} to "
            f"{values[-1]:.0f}, which could be a measurement or the codes of classes. Say which: ",
            Option("task", "regress"),
            " or ",
            AS_CLASSES,
            ".",
        )
    notify("The labels are taken as a measurement. If they are codes, pass ", AS_CLASSES, ".")
    return chosen
