"""A model's answers for any number of samples, a partition at a time."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from manyview.data.views import MultiViewData
from manyview.evaluation.parallel import map_in_order
from manyview.messages import progress, quietly
from manyview.models.trusted.base import TrustedEstimator

MAX_ROWS, MAX_CELLS = (
    50_000,
    2**23,
)  # take some seconds, and travel to a worker in a fraction of one


def partitions(n_rows: int, width: int = 1) -> list[slice]:
    size = max(min(MAX_ROWS, MAX_CELLS // width), 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def partitions_of(data: MultiViewData) -> list[slice]:
    return partitions(len(data), sum(view.values.size for view in data.views) // len(data) + 1)


def prediction_tables(
    model: Any, data: MultiViewData, times: Sequence[float] = (), scheduler: str | None = None
) -> Iterator[pd.DataFrame]:
    """The table that `manyview predict` writes, for data that the model has conformed.

    Warnings come once, from rows spaced over all the partitions: one of them alone may well hold a
    single class or batch.
    """
    runs, lacks_views = partitions_of(data), not data.present.all()
    if len(runs) == 1 and not scheduler:
        table = _Task(model, times, lacks_views).table(data)
        is_idle = "next_view" in table and not table["next_view"].any()
        yield table.drop(columns="next_view") if is_idle else table
        return
    task = _Task(_without_audit(model), times, lacks_views)
    replace(task, lacks_views=False).table(data._spaced(runs[0].stop))
    bare = replace(data, y=None, groups=None, metadata=None, batches=None)
    tables = map_in_order(_Task.quiet_table, task, map(bare.take, runs), scheduler)
    yield from progress(tables, "Predicting", total=len(runs))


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

    def quiet_table(self, data: MultiViewData) -> pd.DataFrame:
        with quietly():
            return self.table(data)


def _without_audit(model: Any) -> Any:
    """The audit has a row for every training sample, and no worker needs it."""
    light = copy.copy(model)
    vars(light).pop("doubts_", None)
    return light
