"""The inner form of all input: named blocks, with sample names and presence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pandas as pd

from manyview.data.kinds import OWN_VIEW, Assay
from manyview.data.matrices import (
    Array,
    Matrix,
    Rows,
    as_dense,
    blocks,
    count_gaps,
    map_rows,
    row_chunks,
    take_rows,
)
from manyview.data.numerals import Numerals
from manyview.data.sampling import subsample
from manyview.messages import InputError, Message, Option, counted, progress

if TYPE_CHECKING:
    from manyview.io.plan import ReadPlan

Labels: TypeAlias = pd.Series | pd.DataFrame  # the second for survival: `time` and `event`

# Follows an option of the reader, in a message that the user of an estimator may see too.
TO_READER = Message((" to ", Option("read_views")))


def as_word(value: object) -> str:
    """Return a value as a category's name. The number 3.0 and the text `3` are one category."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def factorise(values: Array) -> tuple[Array, list[Any]]:
    """Return (n,) each value's place among the sorted distinct ones, or -1; and those."""
    if len(values) == 1:  # for which pandas takes ten times as long
        return (np.array([-1]), []) if pd.isna(values[0]) else (np.array([0]), values.tolist())
    codes, distinct = pd.factorize(values, sort=True)
    return codes, distinct.tolist()


def is_labelled(labels: Labels) -> Array:
    """Return (n,) whether each sample has its label; for survival, both its time and its event."""
    return pd.DataFrame(labels).notna().all(axis=1).to_numpy()


@dataclass(frozen=True, eq=False)
class View:
    """One description of every sample.

    Attributes:
        values: (n, d) floats, dense or sparse, with NaN for a gap.
        present: (n,) whether each sample has this view. Other rows of `values` mean nothing.
        features: the d distinct names, if the input had any.
        categories: for each text column, by position, the words that its values index.
        transform: the normalisation of counts that a model is to apply, and to remember.
        numbered_among: for features that are named by their numbers because others were dropped,
            how many there were.
        format: the name of the file format that it was read as.
        slot: the matrix of an AnnData that it is, such as `X` or `layers/counts`.
        layer: for another file, its format and the `layer` that the user chose, if any.
        kinds: for a column of words that are no categories, by position, what they are.
        origin: the view that it was split from.
        form: once encoded, `words` for TF-IDF, or `embedding`.
        assay: once encoded, the kind of sequencing counts that it holds, if any.
        source: once encoded, the other view that comes from the same column.
        remoteness: once encoded, (n,) how unlike the training rows each is, if its encoder knows.
        annotations: other columns about the features, by their names. One may name them as a model
            does, such as symbols beside Ensembl names.
        unlisted_is_zero: whether a feature that it lacks is 0, as a gene without mutations is.
        numerals: how its file wrote numbers, which a model is to remember.
        units: for each feature that its file wrote as amounts, by name, the unit, such as `kg`.
    """

    name: str
    values: Matrix
    present: Array
    features: tuple[str, ...] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    transform: str | None = None
    numbered_among: int | None = None
    format: str | None = None
    slot: str | None = None
    unlisted_is_zero: bool = False
    kinds: Mapping[int, str] = field(default_factory=dict)
    origin: str | None = None
    form: str | None = None
    source: str | None = None
    remoteness: Array | None = None
    annotations: pd.DataFrame | None = None
    layer: tuple[str, str] | None = None
    assay: Assay | None = None
    numerals: Numerals | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def kind(self) -> str | None:
        """`text` or `picture` for a view that is one such column, and else None."""
        return self.kind_of(self.width, self.kinds)

    @staticmethod
    def kind_of(width: int, kinds: Mapping[int, str]) -> str | None:
        """Return the `kind` of a view that has this width and these kinds of column."""
        return kinds[0] if width == 1 and kinds.get(0) in OWN_VIEW else None

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names, or their numbers from 1 where they have none."""
        return self.features or tuple(str(j + 1) for j in range(self.width))

    def completeness(self, columns: Array | None = None) -> Array:
        """Return (n,) the share of each row's cells that hold a value, in all or some columns."""
        gaps = count_gaps(self.values)
        if columns is None or not gaps.any():
            return self.present * (1 - gaps / self.width)
        gaps = np.concatenate([count_gaps(block[:, columns]) for block in blocks(self.values)])
        return self.present * (1 - gaps / len(columns))

    def take(self, rows: Rows) -> Self:
        """Return the view of some of the samples."""
        n_rows = len(self.present)
        if isinstance(rows, slice) and rows.indices(n_rows) == (0, n_rows, 1):
            return self
        remoteness = None if self.remoteness is None else self.remoteness[rows]
        values = take_rows(self.values, rows)
        return replace(self, values=values, present=self.present[rows], remoteness=remoteness)

    def words(self, column: int) -> tuple[Array, list[str]]:
        """Return (n,) each row's place among a column's distinct words, or -1, and those words."""
        cells = np.where(self.present, as_dense(self.values[:, column : column + 1])[:, 0], np.nan)
        codes, values = factorise(cells)
        known = self.categories.get(column)
        return codes, [known[int(x)] if known else as_word(x) for x in values]

    def columns(self, chosen: Array) -> Self:
        """Return a view of some features, of any kind. A row with none of them lacks that view."""
        places = dict(enumerate(chosen.tolist()))
        values = self._only(chosen)
        return replace(
            self,
            values=values,
            present=self.present & (count_gaps(values) < len(chosen)),
            features=tuple(np.array(self.feature_names, dtype=object)[chosen]),
            categories={k: self.categories[j] for k, j in places.items() if j in self.categories},
            kinds={k: self.kinds[j] for k, j in places.items() if j in self.kinds},
            numbered_among=self.numbered_among or (None if self.features else self.width),
        )

    def beside(self, other: "View") -> Self:
        """Return a dense view that also has the features of another view of the same rows."""
        other_categories = {self.width + j: words for j, words in other.categories.items()}
        other_kinds = {self.width + j: kind for j, kind in other.kinds.items()}
        return replace(
            self,
            values=np.hstack([self.dense(), other.dense()]),
            present=self.present | other.present,
            features=self.feature_names + other.feature_names,
            categories={**self.categories, **other_categories},
            kinds={**self.kinds, **other_kinds},
            units={**self.units, **other.units},
        )

    def renamed(self, features: Sequence[str]) -> Self:
        """Return the view with new names for all its features."""
        names = zip(self.feature_names, features, strict=True)
        units = {new: self.units[old] for old, new in names if old in self.units}
        return replace(self, features=tuple(features), units=units)

    def measured(self) -> Matrix:
        """Return the values of the rows that have the view."""
        return self.values if self.present.all() else take_rows(self.values, self.present)

    def select(self, columns: Array) -> Self:
        """Return some features of a view that holds only numbers. Presence stays as it is.

        If the `columns` are all of them, they stay in their order.
        """
        if len(columns) == self.width:
            return self
        names = self.features
        features = tuple([names[j] for j in np.asarray(columns).tolist()]) if names else None
        return replace(self, values=self._only(columns), features=features)

    def _only(self, columns: Array) -> Matrix:
        return map_rows(self.values, lambda values, _: values[:, columns])

    def dense(self, rows: Rows = slice(None)) -> Array:
        """Return a float64 copy of some rows, all NaN where the view is missing."""
        values = np.array(as_dense(self.values[rows]), float, order="C")
        values[~self.present[rows]] = np.nan
        return values

    def to_frame(self) -> pd.DataFrame:
        """Return the view as a dense table, with words in place of their codes."""
        frame = pd.DataFrame(self.dense(), columns=list(self.feature_names), copy=False)
        for j, words in self.categories.items():
            codes = frame.iloc[:, j].fillna(-1).astype(int)
            column = pd.Categorical.from_codes(codes, list(words))
            frame.isetitem(j, column.astype(object) if j in self.kinds else column)
        return frame


@dataclass(frozen=True, eq=False, repr=False)
class MultiViewData:
    """Samples and their views, as `read_views` returns them.

    Every estimator takes one as `X`, and then finds the labels, groups and batches in it.
    `len(data)` is the number of samples.

    Attributes:
        views: The views, each with a row for every sample.
        samples: The samples' names, or their positions where they have none.
        y: The labels, indexed by `samples`, with NaN for an unlabelled sample; or None. For
            survival, they are a DataFrame with the columns `time` and `event`; with competing
            events, a third names the cause of interest.
        groups: Each sample's subject, or None. `fit` keeps a subject's rows together.
        metadata: Other columns about the samples, or None. They are reported, and never fitted on.
        batches: Each sample's batch, or None. A model corrects the location and the scale of each.
        set_aside: Columns of the files that are neither features nor metadata, or None. One of
            them may hold the subjects, or the order in time.
        are_independent: Whether the rows were declared independent, by `groups=False`.
        plans: How each file was read: a `ReadPlan` with every decision and its reason.

    Examples:
        >>> import pandas as pd
        >>> import manyview as mv
        >>> clinic = pd.DataFrame({"age": [61, 48, 55], "ill": ["yes", "no", None]}, list("abc"))
        >>> lab = pd.DataFrame({"crp": [8.1, 0.4]}, list("ab"))
        >>> data = mv.read_views(clinic, lab, label_column="ill")
        >>> data.X
           view1:age  view2:crp
        a       61.0        8.1
        b       48.0        0.4
        c       55.0        NaN
        >>> data.present.tolist()
        [[True, True], [True, True], [True, False]]
        >>> data.labelled()
        <MultiViewData: 2 samples; view1: 1, view2: 1>
    """

    views: tuple[View, ...]
    samples: pd.Index
    y: Labels | None = None
    groups: pd.Series | None = None
    metadata: pd.DataFrame | None = None
    batches: pd.Series | None = None
    set_aside: pd.DataFrame | None = None
    are_independent: bool = False
    plans: tuple["ReadPlan", ...] = ()

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        widths = ", ".join(f"{view.name}: {view.width}" for view in self.views)
        return f"<MultiViewData: {counted(len(self), 'sample')}; {widths}>"

    @property
    def view_names(self) -> list[str]:
        """The names of the views, in order."""
        return [view.name for view in self.views]

    @property
    def present(self) -> Array:
        """A boolean array of samples by views, which says whether each sample has each view."""
        return np.concatenate([view.present[:, None] for view in self.views], axis=1)

    @property
    def may_have_subjects(self) -> bool:
        """Whether nobody has said which rows belong together, nor that none do."""
        return self.groups is None and not self.are_independent

    @property
    def same_source(self) -> Array:
        """(V, V) whether two views come from one column, as a text's words and embedding do."""
        sources = np.array([view.source or view.name for view in self.views])
        return sources[:, None] == sources

    @property
    def X(self) -> pd.DataFrame:
        """All the views as one dense table, with columns named `view:feature`.

        It is built at each use, and may be large.
        """
        frames = [view.to_frame().add_prefix(f"{view.name}:") for view in self.views]
        return pd.concat(frames, axis=1).set_axis(self.samples)

    def take(self, rows: Rows) -> Self:
        """Select some of the samples, with their labels, groups, batches and metadata.

        Args:
            rows: An array of positions, a boolean mask or a slice.

        Returns:
            The same views for those samples.
        """
        if not isinstance(rows, slice) and len(rows):
            rows = np.asarray(rows)  # pandas takes no Series as a mask of positions
        return replace(
            self,
            views=tuple(view.take(rows) for view in self.views),
            samples=self.samples[rows],
            y=None if self.y is None else self.y.iloc[rows],
            groups=None if self.groups is None else self.groups.iloc[rows],
            metadata=None if self.metadata is None else self.metadata.iloc[rows],
            batches=None if self.batches is None else self.batches.iloc[rows],
            set_aside=None if self.set_aside is None else self.set_aside.iloc[rows],
        )

    def labelled(self) -> Self:
        """Leave out the samples that have no label.

        Returns:
            The same views for the labelled samples.

        Raises:
            InputError: If the data was read without labels.
        """
        if self.y is None:
            raise InputError("This data has no labels. Pass ", Option("labels"), TO_READER, ".")
        return self.take(is_labelled(self.y))

    def hiding(self, hidden: Array) -> Self:
        """Return the same samples without the views that an (n, V) mask marks."""
        views = (
            replace(view, present=view.present & ~is_hidden)
            for view, is_hidden in zip(self.views, hidden.T, strict=True)
        )
        return replace(self, views=tuple(views))

    def subsample(self, count: int) -> Self:
        """Return all the samples, or `count` of them, the same at every call."""
        return self if len(self) <= count else self.take(subsample(len(self), count))

    def chunks(self, work: str | None = None) -> Iterator[Self]:
        """Yield the samples in order, a few at a time, so that working memory stays bounded.

        Args:
            work: What is being done with them, if its progress is to be shown.

        Returns:
            An iterator over consecutive runs of samples, each a `MultiViewData`.
        """
        runs = list(row_chunks(len(self), sum(view.width for view in self.views)))
        if len(runs) == 1:
            return iter([self])
        return map(self.take, progress(runs, work) if work else runs)
