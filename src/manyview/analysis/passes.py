"""A model's answers for any number of samples, a partition at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from manyview.analysis.parallel import map_in_order
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, as_word
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import Answers
from manyview.engine.assessment import SUSPECT_BELOW
from manyview.engine.conformal.sets import CLASS_SHARES
from manyview.engine.explanation import explain
from manyview.engine.information import best_next_view
from manyview.engine.scored import Scored
from manyview.engine.shift import Drift
from manyview.engine.survival import ScoredSurvival
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.messages import Message, progress, quietly, repeat_warning, warn_once

# A partition takes some seconds, and travels to a worker in a fraction of one.
MAX_ROWS = 50_000
MAX_CELLS = 2**23
EXPLAINED = 100  # features of each sample


def partitions(n_rows: int, width: int = 1) -> list[slice]:
    """Divide rows of `width` cells each into runs that fit in a partition."""
    size = max(min(MAX_ROWS, MAX_CELLS // width), 1)
    return [slice(start, start + size) for start in range(0, n_rows, size)]


@dataclass(frozen=True, eq=False)
class Passes:
    """All that `manyview predict` asks of a model for some prepared rows.

    Rows that fit in one partition are scored once, whatever is asked. More cannot be held, so they
    are scored anew for each kind of result.

    Attributes:
        times: those at which a model of survival is to give it.
    """

    model: MultiViewEstimator
    prepared: Prepared
    times: Sequence[float] = ()

    def tables(self, scheduler: str | None = None) -> Iterator[pd.DataFrame]:
        """Yield the parts of the table of predictions, made here or on a Dask cluster."""
        lacks_views = not self.prepared.data.present.all()
        if len(self._partitions) > 1 or scheduler:
            yield from self._partitioned_tables(lacks_views, scheduler)
            return
        table = _table(self._whole, lacks_views)
        is_idle = "next_view" in table and not table["next_view"].any()
        yield table.drop(columns="next_view") if is_idle else table

    def explanations(self) -> Iterator[pd.DataFrame]:
        """Yield the parts of the table of contributions. With any words, all values are text."""
        has_words = any(view.categories for view in self.prepared.given.values())
        for answers in self._each_partition("Explaining"):
            assert isinstance(answers, Scored)
            table = explain(answers, EXPLAINED)
            if has_words:
                table["value"] = table["value"].map(as_word, na_action="ignore").astype("string")
            yield table

    def embedding(self) -> Array | None:
        """Return all the rows' embedding, from a clusterer."""
        from manyview.estimators.clusterer import MultiViewClusterer  # slow to import

        if not isinstance(self.model, MultiViewClusterer):
            return None
        return np.vstack([np.asarray(part.embedding) for part in self._each_partition("Embedding")])

    def sample(self, count: int) -> Answers:
        """Return the answers for all the rows, or for `count` of them."""
        if len(self.prepared) <= count:
            return self._whole
        return _answer(self.model, self.prepared.subsample(count), self.times)

    @cached_property
    def drift(self) -> Drift:
        """How the rows differ from those in training."""
        return self.model.drift(self.prepared)

    @cached_property
    def _partitions(self) -> list[slice]:
        data = self.prepared.data
        n_cells = sum(view.values.size for view in data.views)
        return partitions(len(data), n_cells // len(data) + 1)

    @cached_property
    def _whole(self) -> Answers:
        return _answer(self.model, self.prepared, self.times)

    def _each_partition(self, work: str) -> Iterator[Answers]:
        if len(self._partitions) == 1:
            yield self._whole
            return
        for rows in progress(self._partitions, work):
            yield self.model.answer(self.prepared.take(rows))

    def _partitioned_tables(
        self, lacks_views: bool, scheduler: str | None
    ) -> Iterator[pd.DataFrame]:
        """Yield a table for each partition, and give each kind of warning once.

        The classes' shares are judged on rows from all partitions, since one of them alone may well
        hold a single class.
        """
        model = self.model
        runs = self._partitions
        if isinstance(model, TrustedEstimator):
            model = model.without_records()
        worker = _Worker(model, self.times, lacks_views)
        readings = [
            replace(data, y=None, groups=None, metadata=None, batches=None)
            for data in (self.prepared.data, *self.prepared.other_readings)
        ]
        from_all = [readings[0].subsample(runs[0].stop)]
        _, warnings = replace(worker, lacks_views=False).table(from_all)
        for message in warnings:
            if message.topic == CLASS_SHARES:
                repeat_warning(message)

        told = {CLASS_SHARES}
        by_run = ([data.take(rows) for data in readings] for rows in runs)
        parts = map_in_order(_Worker.table, worker, by_run, scheduler)
        parts = progress(parts, "Predicting", total=len(runs))
        for (table, warnings), rows in zip(parts, runs, strict=True):
            where = f" (Met first in the {len(table):,} samples from number {rows.start + 1:,} on.)"
            for message in warnings:
                placed = Message((message, where), message.topic or str(message))
                warn_once(placed if len(runs) > 1 else message, told)
            yield table


def n_unbelieved(table: pd.DataFrame) -> int:
    """Count the rows of a table of predictions that have no reliable view."""
    reliability = table.filter(regex="^reliability:")
    return int((~(reliability >= SUSPECT_BELOW).any(axis=1)).sum()) if reliability.size else 0


@dataclass(frozen=True)
class _Worker:
    """What a process needs to make the table for a partition."""

    model: MultiViewEstimator
    times: Sequence[float]
    lacks_views: bool

    def table(self, readings: Sequence[MultiViewData]) -> tuple[pd.DataFrame, list[Message]]:
        """Return the table for prepared rows, given with their other readings, and any warnings."""
        data, *others = readings
        prepared = Prepared(self.model.preparer_, data, other_readings=tuple(others))
        with quietly() as warnings:
            answers = _answer(self.model, prepared, self.times)
            return _table(answers, self.lacks_views), warnings


def _answer(model: MultiViewEstimator, prepared: Prepared, times: Sequence[float]) -> Answers:
    answers = model.answer(prepared)
    return answers.at(times) if isinstance(answers, ScoredSurvival) else answers


def _table(answers: Answers, lacks_views: bool) -> pd.DataFrame:
    """Return the answers' table, with the view to measure next for each row that is in doubt."""
    table = answers.table()
    if lacks_views and isinstance(answers, Scored):
        is_in_doubt = np.asarray(table.get("decision") != "accept")
        table["next_view"] = best_next_view(answers, is_in_doubt)
    return table
