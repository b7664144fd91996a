"""Telling views, labels and masks apart among the named arrays of a .mat or .npz file."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.convert import default_name
from manyview.data.matrices import Array
from manyview.data.validate import make_view
from manyview.data.views import View
from manyview.io.contents import Contents
from manyview.io.source import Source
from manyview.messages import InputError, Option, listing, notify

CELL_NAMES = ("x", "data", "view", "views", "fea")
LABEL_NAMES = ("y", "gt", "truth", "label", "labels", "truelabel", "gnd")
NUMBERED = re.compile(r"(?i)(?:x|v|view)_?(\d+)")
ABOUT_SAMPLES = re.compile(
    r"(?i)lab|cla|cls|target|categ|group|truth|id(?:s|x)?$|split|train|test|perm"
)
NOT_A_VIEW = re.compile(
    r"(?i)(?:.*_)?(?:mask|masks|ind|idx|index|indices|folds?|missing)(?:_.*|\d*)"
)


def interpret(variables: dict[str, Any], source: Source) -> Contents:
    """Return the views, and any labels. A lone view without a name takes the file's."""
    path = source.path
    settings = source.settings
    variables = {key: value for key, value in variables.items() if not key.startswith("__")}
    variables = _join_splits(_with_fields(variables))
    label_keys = [key for wanted in LABEL_NAMES for key in variables if key.lower() == wanted]
    label_key = next((key for key in label_keys if _could_be_labels(variables[key])), None)
    raw_labels = variables.pop(label_key, None) if label_key else None
    blocks, used = _find_views(variables)
    if not blocks:
        raise InputError(
            f"{path} holds no views: it has {listing(variables) or 'nothing else'}. Save them as a "
            "cell array X, or as one matrix each."
        )
    sure = [block for block in blocks.values() if used or _is_matrix(block)]
    n_samples = _count_samples(sure or list(blocks.values()), raw_labels)
    if not used:
        blocks = _views_among(blocks, n_samples, path, settings.keep)
    mask_key = _find_mask(variables, blocks, n_samples)
    blocks.pop(mask_key or "", None)
    taken = list(blocks)
    if len(blocks) == 1 and next(iter(blocks)).lower() in (*CELL_NAMES, "arr_0", default_name(0)):
        blocks = {source.name: next(iter(blocks.values()))}

    views = [
        _view(key, block, n_samples, settings.of("samples_in", key), path)
        for key, block in blocks.items()
    ]
    if mask_key:
        views = _masked(views, variables[mask_key])
    unused = [key for key in variables if key not in {*taken, *used, mask_key}]
    notes = [f"format {source.ending[1:]}", f"views {listing(blocks, 12)}"]
    if label_key:
        notes.append(f"labels from {label_key!r}")
    if mask_key:
        notes.append(f"missing views from {mask_key!r}")
    if unused:
        notes.append(f"passed over {listing(unused)}")
    notify(f"{path}: {'; '.join(notes)}.")
    labels = None if raw_labels is None else _labels(raw_labels, len(views[0].present), path)
    return Contents(views=views, labels=labels)


def _is_numeric(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or sparse.issparse(value)
    return is_array and value.dtype.kind in "biuf" and value.ndim in (1, 2) and 0 not in value.shape


def _is_matrix(value: Any) -> bool:
    return _is_numeric(value) and value.ndim == 2 and 1 not in value.shape


def _could_be_labels(value: Any) -> bool:
    """Return whether a variable can be labels, as a matrix of measurements named Y cannot."""
    return not _is_matrix(value) or bool(np.isin(_dense(value), (-1, 0, 1)).all())


def _dense(value: Any) -> Array:
    return value.toarray() if sparse.issparse(value) else np.asarray(value)


def _with_fields(variables: dict[str, Any]) -> dict[str, Any]:
    """Return the variables with the fields of the structs that may hold views in their place.

    Where there are views outside, a struct is taken for settings or results, unless it is named
    as views are. Fields of one name, as in `train.X` and `test.X`, become `X_train` and `X_test`.
    """
    has_views = any(
        any(map(_is_matrix, value if isinstance(value, list) else [value]))
        for key, value in variables.items()
        if key.lower() not in LABEL_NAMES and not NOT_A_VIEW.fullmatch(key)
    )
    fields: list[tuple[tuple[str, ...], Any]] = []
    for key, value in variables.items():
        is_opened = not has_views or key.lower() in CELL_NAMES
        fields += _fields((key,), value) if is_opened else [((key,), value)]
    names = {path: path[:1] for path, _ in fields}
    for _ in range(max(map(len, names), default=0)):  # lengthen those that are not distinct
        counts = Counter(names.values())
        names = {path: path[: len(x) + (counts[x] > 1)] for path, x in names.items()}
    return {"_".join(names[path]): value for path, value in fields}


def _fields(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield what lies in a struct, after its field's name and those of the structs around it."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = {name: [item.get(name) for item in value] for name in value[0]}
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _fields((name, *path), item)
    else:
        yield path, value


def _join_splits(variables: dict[str, Any]) -> dict[str, Any]:
    """Join `x1_train` and `x1_test` into `x1`, with the training rows first."""
    pairs = {
        stem: (variables[key], variables.get(f"{stem}_test"))
        for key in variables
        if (stem := key.removesuffix("_train")) != key
    }
    halves: dict[str, Any] = {stem: x for stem, x in pairs.items() if all(map(_is_numeric, x))}
    if not halves:
        return variables
    n_train = _count_samples([train for train, _ in halves.values()], None)

    joined = dict(variables)
    for stem, (train, test) in halves.items():
        if train.shape == test.shape:  # then either axis could be joined
            is_turned = train.shape[0] == 1 or train.shape[0] != n_train == train.shape[-1]
        else:
            is_turned = train.shape[1:] != test.shape[1:]
        parts = [train.T, test.T] if is_turned else [train, test]
        if parts[0].shape[1:] == parts[1].shape[1:]:
            joined[stem] = sparse.vstack(parts) if sparse.issparse(train) else np.concatenate(parts)
            del joined[f"{stem}_train"], joined[f"{stem}_test"]
    return joined


def _find_views(variables: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the possible views by name, and the variables that they are known to come from.

    There are no such variables where any matrix may be a view.
    """
    cells = {
        key: value
        for key, value in variables.items()
        if isinstance(value, list) and value and all(map(_is_numeric, value))
        if key.lower() in CELL_NAMES or any(map(_is_matrix, value))
        if not NOT_A_VIEW.fullmatch(key)
    }
    if cells:
        key = min(cells, key=lambda key: key.lower() not in CELL_NAMES)
        return {default_name(v): block for v, block in enumerate(cells[key])}, [key]
    numbers = {}
    for key, value in variables.items():
        match = NUMBERED.fullmatch(key)
        if match and _is_numeric(value):
            numbers[key] = int(match[1])
    if len(numbers) > 1:
        in_order = sorted(numbers, key=numbers.__getitem__)
        return {key: variables[key] for key in in_order}, list(numbers)
    arrays = {k: v for k, v in variables.items() if _is_numeric(v) and max(v.shape) > 1}
    return {k: v for k, v in arrays.items() if not NOT_A_VIEW.fullmatch(k)}, []


def _views_among(
    arrays: dict[str, Any], n_samples: int, path: Path, keep: Collection[str]
) -> dict[str, Any]:
    """Return the arrays with a row or a column for each sample, but for labels and indices."""
    views = {}
    for key, array in arrays.items():
        if n_samples not in array.shape:
            continue
        if n_samples > 1 and not _is_matrix(array) and key not in keep:
            values = np.unique(_dense(array))
            counts_rows = np.array_equal(values - values[0], np.arange(n_samples))
            if counts_rows or ABOUT_SAMPLES.search(key) or key.lower() in LABEL_NAMES:
                continue
            if len(values) <= n_samples / 2 and not (values % 1).any():
                notify(
                    f"{key!r} in {path} looks like labels, and is no view. To make it one, pass ",
                    Option("keep", [key]),
                    ".",
                )
                continue
        views[key] = array
    return views or arrays


def _count_samples(blocks: list[Any], labels: Any) -> int:
    """Return the size that the labels have, or else that most views have. Rows win a tie."""
    while isinstance(labels, list) and labels and np.size(labels[0]) > 1:
        labels = labels[0]
    sizes = [block.shape[0] for block in blocks] + [block.shape[-1] for block in blocks]
    shape: tuple[int, ...] = ()
    if labels is not None:
        shape = (len(labels),) if isinstance(labels, list) else np.shape(labels)
    fitting = [size for size in sizes if size in ([s for s in shape if s > 1] or shape)] or sizes
    return max(fitting, key=lambda size: sum(size in block.shape for block in blocks))


def _find_mask(variables: dict[str, Any], blocks: dict[str, Any], n_samples: int) -> str | None:
    """Find a 0/1 matrix of samples by views that is named as a mask, or acts as one."""
    for key, value in variables.items():
        views = [block for name, block in blocks.items() if name != key]
        if not (_is_numeric(value) and sorted(value.shape) == sorted((n_samples, len(views)))):
            continue
        mask = _dense(value)
        if np.isin(mask, (0, 1)).all() and (NOT_A_VIEW.fullmatch(key) or _marks_zeros(mask, views)):
            return key
    return None


def _marks_zeros(mask: Array, blocks: list[Any]) -> bool:
    mask = mask if mask.shape[1] == len(blocks) else mask.T
    rows = [block if block.shape[0] == len(mask) else block.T for block in blocks]
    filled = [np.asarray(abs(block).sum(axis=1)).ravel() > 0 for block in rows if block.ndim == 2]
    return np.array_equal(np.transpose(filled), mask)


def _masked(views: list[View], mask: Any) -> list[View]:
    """Return the views, missing for the samples for which the mask says so.

    Some files mark with 1 the views that a sample has, and some those that it lacks.
    """
    marked = _dense(mask) == 1
    marked = marked if marked.shape[1] == len(views) else marked.T
    filled = np.column_stack([abs(view.values).sum(axis=1) > 0 for view in views])
    present = ~marked if marked.any() and not filled[marked].any() else marked
    return [replace(view, present=view.present & present[:, v]) for v, view in enumerate(views)]


def _view(name: str, block: Any, n_samples: int, samples_in: str | None, path: Path) -> View:
    if sparse.issparse(block) and block.format in ("csr", "csc"):
        try:
            block.check_format(full_check=True)
        except ValueError as error:
            raise InputError(f"The matrix {name!r} in {path} is damaged: {error}.") from error
    if block.ndim == 1:
        return make_view(name, block[:, None])
    turn = samples_in == "columns" if samples_in else block.shape[0] != n_samples == block.shape[1]
    return make_view(name, block.T if turn else block)


def _labels(raw: Any, n_samples: int, path: Path) -> pd.Series:
    """Read labels from a vector, from one for each view, or from a matrix of indicators.

    A row of indicators may mark several classes.
    """
    if isinstance(raw, list) and raw and np.size(raw[0]) > 1:
        if not all(np.array_equal(view_labels, raw[0]) for view_labels in raw):
            raise InputError(
                f"The views of {path} have different labels. Give one set with ",
                Option("labels"),
                ".",
            )
        raw = raw[0]
    if isinstance(raw, list):  # a cell for each sample, which is empty where there is no label
        raw = np.array([np.ravel(x)[0].item() if np.size(x) else None for x in raw], object)
    values = np.atleast_1d(_dense(raw).squeeze())
    if values.ndim == 1:  # the rows of a character matrix are padded to one length
        return pd.Series([x.strip() or None if isinstance(x, str) else x for x in values.tolist()])
    marked = [
        tuple(np.flatnonzero(row > 0) + 1)
        for row in (values if len(values) == n_samples else values.T)
    ]
    return pd.Series([row[0] if len(row) == 1 else row or None for row in marked], dtype=object)
