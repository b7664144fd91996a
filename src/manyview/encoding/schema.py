"""What a model remembers of its training input, and how later input is matched to it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from manyview.data import convert
from manyview.data.columns import find_column
from manyview.data.frames import are_records, as_pandas
from manyview.data.raw import RawTable
from manyview.data.scverse import Slot
from manyview.data.subjects import number_groups
from manyview.data.validate import column_names, columns_among, unused_columns
from manyview.data.views import MultiViewData, View
from manyview.encoding.column_names import ColumnNames, Slips
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.matching import match_views
from manyview.encoding.plan import AS_IN_PYTHON, ColumnPlan, Notation
from manyview.encoding.view_encoding import Encoding
from manyview.memo import Memo, Memoising
from manyview.messages import InputError, listing, notify

MAX_PLANS = 64  # headers that are remembered. Records that leave out their gaps give many


@dataclass(frozen=True, eq=False)
class Schema(Memoising):
    """The views and features that a model was fitted on.

    Attributes:
        encodings: one for each view, in the order given at fitting.
        layout: where each view's columns lie when the input is one table.
        columns: that table's column names, if it had any.
        batch_column: the name of the column that had the batches, if they were given by one.
    """

    encodings: tuple[Encoding, ...]
    layout: convert.Layout
    columns: tuple[str, ...] | None
    n_columns: int
    batch_column: str | None = None

    @classmethod
    def fit(cls, data: MultiViewData, given: convert.Input, models: PretrainedModels) -> Self:
        """Learn from those rows of the input that are used for training."""
        for view in data.views:
            if not view.present.any():
                raise InputError(f"No training sample has view {view.name!r}. Leave it out.")
        subjects = None if data.groups is None else number_groups(data.groups)
        by_view = (Encoding.fit(view, models, subjects) for view in data.views)
        encodings = tuple(chain.from_iterable(by_view))
        name = None if data.batches is None else data.batches.name
        batch_column = name if isinstance(name, str) else None
        return cls(encodings, given.layout, given.columns, given.n_columns, batch_column)

    @property
    def view_names(self) -> list[str]:
        return [encoding.name for encoding in self.encodings]

    @property
    def slots(self) -> dict[str, Slot]:
        """For each view that came from an AnnData, which of its matrices it was."""
        return {e.name: Slot(e.slot, e.features) for e in self.encodings if e.slot}

    @cached_property
    def needed_features(self) -> frozenset[str]:
        """The names of the features that the model reads."""
        return frozenset(name for e in self.encodings for name in e.needed_features)

    @cached_property
    def needed_columns(self) -> frozenset[str]:
        """Those features and the column of batches; or none, if the features have no names."""
        if self.batch_column is None or not self.needed_features:
            return self.needed_features
        return self.needed_features | {self.batch_column}

    @cached_property
    def categorical_features(self) -> frozenset[str]:
        """The names of the features that hold categories, in every view that has them."""
        named = [(e, e.features) for e in self.encodings if e.features and not e.source]
        categorical = {names[j] for e, names in named for j in e.categories}
        if not categorical:
            return frozenset()
        others = (x for e, names in named for j, x in enumerate(names) if j not in e.categories)
        return frozenset(categorical.difference(others))

    @property
    def inner_order(self) -> list[Encoding]:
        """The views as models hold them: in an order that does not depend on the one given."""
        return sorted(self.encodings, key=lambda e: (e.width, len(e.name), e.name))

    @property
    def given_order(self) -> list[int]:
        """Where each view, in the order given at fitting, lies in the inner order."""
        inner = [encoding.name for encoding in self.inner_order]
        return [inner.index(name) for name in self.view_names]

    def encode(
        self,
        given: Mapping[str, View],
        n_samples: int,
        models: PretrainedModels,
        apply: Callable[[Encoding, View, PretrainedModels], View] = Encoding.apply,
    ) -> tuple[View, ...]:
        """Return every training view as numbers, in the inner order, from those that are given."""
        views = []
        for encoding in self.inner_order:
            view = given.get(encoding.source or encoding.name)
            views.append(apply(encoding, view, models) if view else encoding.absent(n_samples))
        return tuple(views)

    def as_input(self, X: Any) -> Any:
        """Return new input as `match` takes it, with a table's columns under the model's names."""
        table = convert.as_new_input(X, self.needed_features)
        is_records = are_records(X)
        if is_records and not table.shape[1]:  # rows with no data
            return table.reindex(columns=self.columns or range(self.n_columns))
        names = table.names if isinstance(table, RawTable) else column_names(table)
        if not (names and self.columns) or names == self.columns:
            return table
        has_own_keys = is_records and len(X) > 1
        slips = self._slips.get(
            (names, has_own_keys), lambda: self._column_names.slips(names, has_own_keys)
        )
        if slips is None:
            return table
        frame = as_pandas(X) if isinstance(table, RawTable) else table
        return slips.mended(frame.set_axis(names, axis=1), has_own_keys)

    @cached_property
    def _slips(self) -> Memo[Slips | None]:
        return Memo(MAX_PLANS)

    @cached_property
    def _column_names(self) -> ColumnNames:
        return ColumnNames.of(self.columns or (), self.layout, self.needed_features)

    def match(self, X: Any, model_name: str) -> tuple[MultiViewData, dict[str, View]]:
        """Return the input, and its views as they are, under the names of the training views.

        `model_name` is the estimator's, for a message in scikit-learn's words.
        """
        if convert.is_one_table(X):
            data, are_named = self._cut(X, model_name)
            views = list(data.views)
        else:
            data = convert.from_blocks(X, self.slots, self._typed)
            are_named = not convert.is_view_list(X)
            views = self._cut_files(data.views)
        wanted = [encoding for encoding in self.encodings if not encoding.source]
        # A view that training left out whole, such as a column of subjects, is no stranger.
        unused = self.layout.keys() - {name for e in wanted for name in (e.name, e.origin)}
        is_as_in_training = are_named or len(views) == len(self.layout)
        views = [view for view in views if not (is_as_in_training and view.name in unused)]
        matched = match_views(wanted, views, are_named)
        if not matched:
            names = listing(encoding.name for encoding in wanted)
            raise InputError(f"The data has none of the model's views, {names}.")
        if absent := [e.name for e in wanted if e.name not in matched and e.needed != ()]:
            notify(f"No data was given for view {listing(absent)}; the other views decide.")
        return data, {
            name: view if view.name == name else replace(view, name=name)
            for name, view in matched.items()
        }

    def batches_in(self, X: Any, data: MultiViewData) -> pd.Series | None:
        """Return the input's column that had the batches in training, if it has that column."""
        name = self.batch_column
        if name is None:
            return None
        table = RawTable.of(X) if isinstance(X, pd.DataFrame) and name in X else X
        if isinstance(table, RawTable) and table.names and name in table.names:
            batches = pd.Series(table.objects(table.names.index(name)), data.samples, name=name)
        elif column := find_column(data, name):
            batches = column.values
        else:
            return None
        if batches.isna().all():
            return None
        notify(f"The batches are in the column {name!r}, as in training.")
        return batches

    @cached_property
    def _plans(self) -> Memo[ColumnPlan]:
        return Memo(MAX_PLANS)

    def _plan(self, names: tuple[str, ...]) -> ColumnPlan:
        """Return the plan for a header, which is made when that header is first met."""

        def make() -> ColumnPlan:
            # A colon in one of the model's own features, such as `chr1:100-200`, marks no view.
            are_new = self._features.isdisjoint(names) and set(names).isdisjoint(self.columns or ())
            by_any_prefix = convert.prefix_layout(names) if are_new else None
            layout = by_any_prefix or self._layout_of(names)
            return ColumnPlan(
                unused=unused_columns(names, self.needed_columns),
                categorical=columns_among(names, self.categorical_features),
                notations={
                    j: notation
                    for notation, features in self._features_by_notation.items()
                    for j in columns_among(names, features)
                },
                cuts=convert.cuts_of(layout, names) if layout else None,
            )

        return self._plans.get(names, make)

    @cached_property
    def _features(self) -> frozenset[str]:
        return frozenset(name for encoding in self.encodings for name in encoding.features or ())

    @cached_property
    def _features_by_notation(self) -> dict[Notation, set[str]]:
        """The features of numbers, by how training wrote them in every view that has them."""
        written: dict[Notation, set[str]] = defaultdict(set)
        for encoding in self.encodings:
            for j, name in enumerate(encoding.features or ()):
                has_words = j in encoding.categories or j in encoding.encoders
                notation = Notation(encoding.numerals, encoding.units.get(name))
                written[AS_IN_PYTHON if has_words else notation].add(name)
        return {
            notation: features.difference(*(x for x in written.values() if x is not features))
            for notation, features in written.items()
            if notation != AS_IN_PYTHON
        }

    def _layout_of(self, names: tuple[str, ...]) -> convert.Layout:
        """Return where the views lie among columns of these names, as far as the names show it.

        They do as the training table's columns, and else as `view:feature`.
        """
        layout = {}
        if self.columns:
            places = pd.Index(names).get_indexer(self.columns)
            layout = {view: places[at][places[at] >= 0] for view, at in self.layout.items()}
            layout = {view: at for view, at in layout.items() if len(at)}
        placed = {j for at in layout.values() for j in at.tolist()}
        prefixes = tuple(f"{view}:" for view in self.view_names if view not in layout)
        prefixed = [
            j
            for j, name in enumerate(names)
            if name.startswith(prefixes) and j not in placed and name not in self._features
        ]
        by_prefix = convert.prefix_layout([names[j] for j in prefixed]) or {}
        return layout | {view: np.take(prefixed, at) for view, at in by_prefix.items()}

    def _cut_files(self, views: Sequence[View]) -> list[View]:
        """Divide each file whose columns are named `view:feature`, as a DataFrame would be."""
        files: dict[str, list[View]] = {}
        for view in views:
            files.setdefault(view.origin or view.name, []).append(view)
        divided = {name: self._cut_file(parts) for name, parts in files.items()}
        whole = [view for view in views if not divided[view.origin or view.name]]
        return [*whole, *chain.from_iterable(divided.values())]

    def _cut_file(self, parts: Sequence[View]) -> list[View]:
        """Return the views in a file that was read as these parts; none if it names no view."""
        if not all(part.features and self._features.isdisjoint(part.features) for part in parts):
            return []
        names = tuple(name for part in parts for name in part.feature_names)
        layout = self._layout_of(names)
        if not layout:
            return []
        table = reduce(View.beside, parts)
        views = []
        for cut in convert.cuts_of(layout, names):
            view = table.columns(layout[cut.view]).renamed(cut.features or ())
            views.append(replace(view, name=cut.view, origin=None))
        return views

    def _typed(self, frame: pd.DataFrame) -> RawTable:
        table = RawTable.of(frame)
        return self._plan(table.names).typed(table) if table.names else table

    def _cut(self, X: Any, model_name: str) -> tuple[MultiViewData, bool]:
        """Divide one table into views. Also says whether their names can be believed."""
        if isinstance(X, np.ndarray) and X.dtype == object and X.ndim == 2:
            # That is what a DataFrame with text columns becomes inside other libraries.
            X = pd.DataFrame(X, columns=self.columns if X.shape[1] == self.n_columns else None)
        table = X if isinstance(X, RawTable) else convert.as_table(X)
        if isinstance(table, pd.DataFrame):
            table = RawTable.of(table)
        names = table.names if isinstance(table, RawTable) else None
        if names:
            plan = self._plan(names)
            table = plan.typed(table)
            if plan.cuts is not None:
                return convert.from_table(table, plan.cuts), True
            if self.columns:
                return convert.from_lone_view("X", table), False
        if table.shape[1] != self.n_columns:
            raise InputError(
                f"X has {table.shape[1]} features, but {model_name} is expecting {self.n_columns} "
                "features as input. Fill a missing view's columns with NaN, or pass a dict."
            )
        return convert.from_table(table, convert.cuts_of(self.layout, names)), True
