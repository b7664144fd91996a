"""A model's answers for any number of samples, a partition at a time."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from manyview.analysis.parallel import map_in_order
from manyview.data.views import MultiViewData, as_word
from manyview.engine.assessment import SUSPECT_BELOW
from manyview.engine.conformal.sets import CLASS_SHARES
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.messages import Message, progress, quietly, repeat_warning, warn_once

# These take some seconds, and travel to a worker in a fraction of one.
MAX_ROWS, MAX_CELLS = 50_000, 2**23
EXPLAINED = 100  # features of each sample


def partitions(n_rows: int, width: int = 1) -> list[slice]:
    size = max(min(MAX_ROWS, MAX_CELLS // width), 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def partitions_of(data: MultiViewData) -> list[slice]:
    return partitions(len(data), sum(view.values.size for view in data.views) // len(data) + 1)


def prediction_tables(
    model: Any, data: MultiViewData, times: Sequence[float] = (), scheduler: str | None = None
) -> Iterator[pd.DataFrame]:
    """The table that `manyview predict` writes, for data that the model has conformed.

    Each kind of warning comes once. The classes' shares are judged on rows from all partitions,
    since one of them alone may well hold a single class.
    """
    runs, lacks_views = partitions_of(data), not data.present.all()
    if len(runs) == 1 and not scheduler:
        table = _Task(model, times, lacks_views).table(data)
        is_idle = "next_view" in table and not table["next_view"].any()
        yield table.drop(columns="next_view") if is_idle else table
        return
    task = _Task(_without_audit(model), times, lacks_views)
    for message in replace(task, lacks_views=False).warned(data.subsample(runs[0].stop))[1]:
        if message.topic == CLASS_SHARES:
            repeat_warning(message)
    bare, told = replace(data, y=None, groups=None, metadata=None, batches=None), set[str]()
    found = map_in_order(_Task.warned, task, map(bare.take, runs), scheduler)
    for (table, warnings), rows in zip(
        progress(found, "Predicting", total=len(runs)), runs, strict=True
    ):
        where = f" (Met first in the {len(table):,} samples from number {rows.start + 1:,} on.)"
        for message in warnings:
            if message.topic != CLASS_SHARES:
                warn_once(
                    Message((message, where * (len(runs) > 1)), message.topic or str(message)), told
                )
        yield table


def explanation_tables(
    model: Any, given: MultiViewData, conformed: MultiViewData
) -> Iterator[pd.DataFrame]:
    """The table of `predict --explain`. If any feature holds words, all its values are text."""
    with quietly():
        matched = model._matched(given)
    has_words = any(view.categories for view in matched.views)
    for rows in progress(partitions_of(conformed), "Explaining"):
        table = model._explain(matched.take(rows), conformed.take(rows), EXPLAINED)
        if has_words:
            table["value"] = table["value"].map(as_word, na_action="ignore").astype("string")
        yield table


def embedding_tables(model: Any, data: MultiViewData) -> Iterator[pd.DataFrame]:
    """The table `embedding.csv` of `manyview cluster`."""
    for some in map(data.take, progress(partitions_of(data), "Embedding")):
        table = pd.DataFrame(model.transform(some)).rename(columns=lambda j: f"dim{j + 1}")
        yield pd.DataFrame({"sample": some.samples}).join(table)


def n_unbelieved(table: pd.DataFrame) -> int:
    """How many rows of a table of predictions have no reliable view."""
    reliability = table.filter(regex="^reliability:")
    return int((~(reliability >= SUSPECT_BELOW).any(axis=1)).sum()) if reliability.size else 0


@dataclass(frozen=True)
class _Task:
    model: Any
    times: Sequence[float]
    lacks_views: bool

    def table(self, data: MultiViewData) -> pd.DataFrame:
        model, times = self.model, self.times
        table = (
            model.assess(data, times=times).to_frame() if times else model._prediction_table(data)
        )
        if self.lacks_views and isinstance(model, TrustedEstimator):
            table["next_view"] = model._best_next(data, table)
        return table

    def warned(self, data: MultiViewData) -> tuple[pd.DataFrame, list[str]]:
        with quietly() as warnings:
            return self.table(data), warnings


def _without_audit(model: Any) -> Any:
    """The audit has a row for every training sample, and no worker needs it."""
    light = copy.copy(model)
    vars(light).pop("doubts_", None)
    return light
