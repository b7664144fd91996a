"""A description of data before any model sees it."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from manyview.data.events import require_events
from manyview.data.views import Labels, MultiViewData, View, as_word
from manyview.encoding.odd_cells import odd_cells
from manyview.encoding.summary import Summary
from manyview.io.plan import ReadPlan
from manyview.messages import InputError, Message, Option, counted, listing
from manyview.outcomes.labels import encode_classes

SMALL_CLASS = 5
NARROW = 50  # features: whole numbers in no wider a view are seldom sequencing counts
FIRST_ROWS = 200  # that are looked at for counts


def overview(data: MultiViewData, task: str) -> dict[str, Any]:
    """Describe the views, the labels and what looks wrong, in plain values ready for JSON."""
    patterns = pd.DataFrame(data.present).value_counts()
    labels = pd.Series() if data.y is None else data.y.dropna()
    classes = labels.map(as_word).value_counts() if task == "classify" else pd.Series()
    views = [_describe(view) for view in data.views]
    problems: list[str] = []
    for view, facts in zip(data.views, views, strict=True):
        problems += _view_problems(view, facts)
    return {
        "n_samples": len(data),
        "first_samples": [str(name) for name in data.samples[:3]],
        "views": views,
        "plans": [_describe_plan(plan) for plan in data.plans],
        "overlap": [
            {"views": list(compress(data.view_names, pattern)), "n_samples": count}
            for pattern, count in patterns.items()
        ],
        "classes": dict(classes.items()),
        "task": task if len(labels) else None,
        "outcome": _describe_outcome(labels, task),
        "n_unlabelled": len(data) - len(labels),
        "metadata": {} if data.metadata is None else data.metadata.count().to_dict(),
        "problems": [*problems, *odd_cells(data), *_sample_problems(data, classes)],
    }


def _describe_plan(plan: ReadPlan) -> dict[str, Any]:
    return {
        "name": plan.name,
        "where": plan.where,
        "choices": {name: asdict(decision) for name, decision in plan.choices.items()},
        "kinds": {column: asdict(kind) for column, kind in plan.kinds.items()},
        "notes": list(plan.notes),
    }


def _describe_outcome(labels: Labels, task: str) -> dict[str, float]:
    if task == "classify" or labels.empty:
        return {}
    values = labels
    facts: dict[str, float] = {"samples": len(labels)}
    if isinstance(labels, pd.DataFrame):
        values = labels["time"]
        causes = labels["event"][labels["event"] > 0].astype(int).value_counts().sort_index()
        facts["events"] = int(causes.sum())
        if len(causes) > 1:
            facts |= {f"of cause {cause}": int(count) for cause, count in causes.items()}
        facts["censored"] = len(labels) - facts["events"]
    for word, quantile in {"least": 0, "median": 0.5, "greatest": 1}.items():
        facts[f"{word} {values.name or 'value'}"] = float(values.quantile(quantile))
    return facts


def _describe(view: View) -> dict[str, Any]:
    has_rows = view.present.any()
    return {
        "name": view.name,
        "format": view.format,
        "n_features": view.width,
        "n_present": int(view.present.sum()),
        "share_gaps": float(1 - view.completeness()[view.present].mean()) if has_rows else 1.0,
        "n_categorical": len(view.categories) - len(view.kinds),
        "kinds": {view.feature_names[j]: view.kinds.get(j, "category") for j in view.categories},
        "n_constant": int(np.sum(~Summary.of(view.measured()).varies)),
        "sparse": not isinstance(view.values, np.ndarray),
    }


def _view_problems(view: View, facts: dict[str, Any]) -> Iterator[str]:
    if view.kind == "picture":
        return
    if facts["n_constant"] == view.width:
        yield f"View {view.name!r} is the same for every sample, so it can tell nothing."
        return
    if thin := int(np.sum(view.present & (view.completeness() < 0.5))):
        yield f"View {view.name!r} has more gaps than values in {counted(thin, 'sample')}."
    if _looks_like_raw_counts(view):
        cure = Message((Option("transform", {view.name: "logcpm"}),))
        yield f"View {view.name!r} looks like raw counts. Consider {cure}"


def _looks_like_raw_counts(view: View) -> bool:
    """Return whether a wide view's first rows hold whole numbers, of which some are very large."""
    if view.transform or view.width <= NARROW:
        return False
    rows = view.values[np.flatnonzero(view.present)[:FIRST_ROWS]]
    cells = rows if isinstance(rows, np.ndarray) else np.append(rows.data, 0)
    values = cells[np.isfinite(cells)]
    is_counts = values.min() >= 0 and (values == values.round()).all()
    return bool(is_counts and values.max() > 100 * max(np.median(values), 10))


def _sample_problems(data: MultiViewData, classes: pd.Series) -> Iterator[str]:
    if len(empty := data.samples[~data.present.any(axis=1)]):
        yield f"No view has data for {counted(len(empty), 'sample')}: {listing(empty)}."
    try:
        if isinstance(data.y, pd.DataFrame):
            require_events(data.y)
        elif data.y is not None and len(classes):
            encode_classes(data.y.dropna())
    except InputError as error:
        yield str(error)
        return
    if len(small := classes.index[classes < SMALL_CLASS]):
        yield f"Fewer than {SMALL_CLASS} samples have the class {listing(small)}."
