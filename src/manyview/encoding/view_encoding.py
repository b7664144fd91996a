"""One view's features as a model knows them, and how a new view is brought to that form."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from manyview.data.kinds import Assay
from manyview.data.matrices import Array, Matrix, as_dense, map_rows, take_columns
from manyview.data.numerals import Numerals
from manyview.data.validate import has_values
from manyview.data.views import TO_READER, View
from manyview.encoding.categories import NO_CATEGORY, as_spelt, common_words, count_rows
from manyview.encoding.constants import FEWEST_WITH_WORD
from manyview.encoding.count_scale import CountScale
from manyview.encoding.counts import GENE_ASSAYS, assay_of, needed_counts
from manyview.encoding.encoders import ColumnEncoder
from manyview.encoding.encoders.pretrained import PretrainedEncoder, PretrainedModels
from manyview.encoding.encoders.text import TextEncoder
from manyview.encoding.gap_codes import GapCodes
from manyview.encoding.transforms import ONE_COUNT, READ_WHOLE_ROW, PseudoCount, apply_transform
from manyview.encoding.word_columns import WordColumn, fit_encoder
from manyview.memo import Memoising
from manyview.messages import InputError, Option, listing, warn


@dataclass(frozen=True, eq=False)
class Encoding(Memoising):
    """Matches features by name, and turns each column of words into numbers.

    Attributes:
        name: the view's name.
        width: how many features it has, before columns of words are spread out.
        features: their names, if they had any.
        categories: for each column of categories, by position, those that three training rows or
            more have. Each becomes one 0/1 column, and any other category is a gap.
        transform, numbered_among, slot, layer, origin, kinds, numerals, units: as in the training
            `View`.
        needed: the features that the model reads, if it does not read them all.
        encoders: for each column of words of another kind, by position.
        source: for a text's embedding, the view of the same text's words.
        gap_codes: which numbers of each feature mark a gap. A model of format 1 or 2 has none.
        assay: the kind of sequencing counts that it is, if any, for a clusterer to normalise.
        pseudo_count: what the `transform` adds before the logarithm.
        count_scale: for genes, whether they were raw or logged. A model of format 1 or 2 has none.
    """

    name: str
    width: int
    features: tuple[str, ...] | None
    categories: dict[int, tuple[str, ...]]
    transform: str | None
    numbered_among: int | None
    needed: tuple[str, ...] | None = None
    slot: str | None = None
    origin: str | None = None
    kinds: Mapping[int, str] = field(default_factory=dict)
    encoders: Mapping[int, ColumnEncoder] = field(default_factory=dict)
    source: str | None = None
    layer: tuple[str, str] | None = None
    gap_codes: GapCodes | None = None
    pseudo_count: PseudoCount = ONE_COUNT
    assay: Assay | None = None
    numerals: Numerals | None = None
    count_scale: CountScale | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, view: View, models: PretrainedModels, subjects: Array | None = None) -> list[Self]:
        """Return a view's encoding, and a second one where a pretrained network embeds its text."""
        if view.transform and view.categories:
            raise InputError(
                f"View {view.name!r} cannot be transformed by {view.transform}: its feature "
                f"{view.feature_names[min(view.categories)]!r} holds text. Drop that feature."
            )
        categories = {}
        encoders = {}
        for j in view.categories:
            codes, words = view.words(j)
            counts = count_rows(codes, len(words), subjects)
            if j in view.kinds and len(words):
                encoders[j] = fit_encoder(view.kinds[j], words, counts, models)
            else:
                categories[j] = common_words(words, counts, FEWEST_WITH_WORD) or NO_CATEGORY
        features = view.feature_names if encoders else view.features
        assay = assay_of(view)
        encoding = cls(
            name=view.name,
            width=view.width,
            features=features,
            categories=categories,
            transform=view.transform,
            numbered_among=view.numbered_among,
            slot=view.slot,
            layer=view.layer,
            origin=view.origin,
            kinds={j: view.kinds[j] for j in encoders},
            encoders=encoders,
            gap_codes=None if view.kind else GapCodes.fit(view),
            pseudo_count=PseudoCount.fit(view),
            numerals=view.numerals,
            units={name: unit for name, unit in view.units.items() if name in view.feature_names},
            assay=assay,
            count_scale=CountScale.fit(view, assay in GENE_ASSAYS),
        )
        if view.kind != "text" or not models.text:
            return [encoding]
        embedder = {0: PretrainedEncoder.fit("text", models)}
        embedding = replace(
            encoding, name=f"{view.name} (embedding)", source=view.name, encoders=embedder
        )
        return [encoding, embedding]

    @property
    def kind(self) -> str | None:
        """`text` or `picture` for a view that is one such column, and else None."""
        return View.kind_of(self.width, self.kinds)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names, or their numbers from 1 where they have none."""
        return self.features or tuple(str(j + 1) for j in range(self.width))

    @property
    def needed_features(self) -> tuple[str, ...]:
        """The names of the features that the model reads, if they have any."""
        return (self.features or ()) if self.needed is None else self.needed

    @cached_property
    def encoded_features(self) -> tuple[str, ...] | None:
        """The names of the encoded columns, if the features have names."""
        if not (self.features and (self.categories or self.encoders)):
            return self.features
        return tuple(name for j in range(self.width) for name in self._names(j))

    @property
    def sources(self) -> Array:
        """For each encoded column, the position of the feature that it comes from."""
        return np.repeat(np.arange(self.width), np.diff(self._starts))

    @cached_property
    def _starts(self) -> Array:
        """Each feature's first encoded column, and last the number of encoded columns."""
        n_columns = np.ones(self.width, int)
        for j in (*self.categories, *self.encoders):
            n_columns[j] = len(self._names(j))
        return np.append(0, n_columns.cumsum())

    @property
    def is_measured(self) -> Array:
        """For each encoded column, whether it is a number of the data's own, or an embedding's."""
        if self.kind:
            return np.full(len(self.sources), self.kind == "picture" or bool(self.source))
        return ~np.isin(self.sources, [*self.categories, *self.encoders])

    def needing(self, view: View, columns: Array, reads_depth: bool) -> Self:
        """Return this encoding for a model that reads only some encoded columns.

        Args:
            view: the encoded training rows.
            columns: the positions of those columns.
            reads_depth: whether the model itself divides counts by their row's total.
        """
        if not len(columns):
            return replace(self, needed=())
        if not self.features:
            return self
        if self.assay and (reads_depth or self.transform == "logcpm"):
            columns = needed_counts(view, columns)
        elif self.transform in READ_WHOLE_ROW:
            return self
        return replace(
            self, needed=tuple(self.features[j] for j in np.unique(self.sources[columns]))
        )

    def share_found(self, view: View) -> float:
        """Return the share of the needed features that a view has. Without names, widths decide."""
        if self.features and view.features:
            needed = self.needed or self.features
            return len(set(needed).intersection(view.features)) / len(needed)
        return float(view.width in (self.width, self.numbered_among))

    def absent(self, n_samples: int) -> View:
        """Return this view, for samples that all lack it."""
        values = sparse.csr_array((n_samples, len(self.sources)))
        return self._view(values, np.zeros(n_samples, bool))

    def apply(self, view: View, models: PretrainedModels) -> View:
        """Return the same samples with the training features, in their order, as plain numbers."""
        self._check_layer(view)
        self._check_units(view)
        columns = self._checked_columns(view)
        if self.kind:
            return self._encode_lone_column(view, int(columns[0]), models)
        if self.gap_codes is not None:
            view = self.gap_codes.placed(view, columns).removed_from(view)
        if self.count_scale is not None and not view.categories:
            view = self.count_scale.applied_to(view, columns)
        has_words = self.categories or self.encoders or view.categories
        if not has_words and view.width == self.width and (columns == np.arange(self.width)).all():
            plain = self._view(view.values, view.present)
            return apply_transform(plain, self.transform, self.pseudo_count)

        names = self.encoded_features
        spread = self._spreader(view, columns, models) if has_words else None

        def encoded(values: Matrix, rows: slice) -> Matrix:
            if spread:
                values = spread(values, rows)
            else:
                values = take_columns(values, columns, 0 if view.unlisted_is_zero else np.nan)
            run = View(self.name, values, view.present[rows], names)
            return apply_transform(run, self.transform, self.pseudo_count).values

        values = map_rows(view.values, encoded)
        return self._view(values, view.present & has_values(values))

    def find_columns(self, view: View) -> Array:
        """Return where each training feature lies in the view, or -1."""
        if view.features and view.features == self.features:
            return np.arange(self.width)
        if view.features is None and view.width == self.numbered_among:
            return pd.Index(view.feature_names).get_indexer(self.features)
        if (self.kind and view.width == 1) or not (self.features and view.features):
            if view.width != self.width:
                raise InputError(
                    f"View {view.name!r} has {view.width} features, but the model was fitted on "
                    f"{self.width}. Without names, the features must be the same and in order."
                )
            return np.arange(self.width)
        return pd.Index(view.features).get_indexer(self.features)

    def unknown_categories(self, view: View, feature: int) -> list[str]:
        """Return the words in one of a view's columns of categories that count as gaps."""
        column = self.find_columns(view)[feature]
        if feature not in self.categories or column < 0:
            return []
        known = self.categories[feature]
        return [word for word in as_spelt(view.words(column)[1], known) if word not in known]

    def _view(self, values: Matrix, present: Array) -> View:
        form = None
        if self.kind:
            form = "embedding" if self.source or self.kind == "picture" else "words"
        names = self.encoded_features
        return View(
            self.name, values, present, names, form=form, source=self.source, assay=self.assay
        )

    def _names(self, j: int) -> list[str]:
        """Return the names of the encoded columns that one feature becomes."""
        feature = self.features[j] if self.features else str(j + 1)
        if j in self.encoders:
            return list(self.encoders[j].names(feature))
        return [f"{feature}={word}" for word in self.categories.get(j, ())] or [feature]

    def _check_layer(self, view: View) -> None:
        """Warn of another matrix of an AnnData than in training, and refuse another `layer`."""
        if view.slot and self.slot and view.slot != self.slot:
            warn(f"View {view.name!r} is {view.slot}, but the model learnt from {self.slot}.")
        if self.layer and view.format == self.layer[0] and view.layer != self.layer:
            raise InputError(
                f"View {view.name!r} holds other values than the model learnt from. Pass ",
                Option("layer", self.layer[1]),
                TO_READER,
                ".",
            )

    def _check_units(self, view: View) -> None:
        """Refuse a feature whose file names another unit than in training."""
        for name, unit in view.units.items():
            learnt = self.units.get(name)
            is_read = self.needed is None or name in self.needed
            if is_read and unit and learnt and unit.casefold() != learnt.casefold():
                raise InputError(
                    f"View {view.name!r}, column {name!r} is in {unit!r}, but the model learnt it "
                    f"in {learnt!r}. Convert it to {learnt!r}; plain numbers will do."
                )

    def _checked_columns(self, view: View) -> Array:
        """Return `find_columns`. Absent features give a warning; over half of them, an error."""
        columns = self.find_columns(view)
        if (columns >= 0).all() or view.unlisted_is_zero:
            return columns
        needed = self.needed_features
        given = set(view.feature_names)
        if lacking := [feature for feature in needed if feature not in given]:
            problem = (
                f"View {view.name!r} lacks {len(lacking):,} of the {len(needed):,} features that "
                f"the model reads: {listing(lacking)}."
            )
            if len(lacking) > len(needed) / 2:
                others = [name for name in view.feature_names if name not in needed]
                instead = f" It has {listing(others, 3)}." if others else ""
                raise InputError(
                    f"{problem}{instead} Check that it is the right data, or leave it out."
                )
            warn(f"{problem} They count as missing.", topic=f"absent features in {view.name}")
        return columns

    def _encode_lone_column(self, view: View, place: int, models: PretrainedModels) -> View:
        """Encode the one column of a view of text or pictures."""
        column = WordColumn.of(view, place)
        codes = column.codes
        encoder = self.encoders[0]
        if not column.words:
            return self.absent(len(codes))
        values = column.encoded(encoder, models)
        if not np.array_equal(codes, np.arange(len(column.words))):
            values = values[codes]
        if isinstance(values, np.ndarray):
            values[codes < 0] = np.nan
        encoded = self._view(values, (codes >= 0) & has_values(values))
        if isinstance(encoder, TextEncoder):
            return replace(encoded, remoteness=encoder.remoteness(column.words)[codes])
        return encoded

    def _spreader(
        self, view: View, columns: Array, models: PretrainedModels
    ) -> Callable[[Matrix, slice], Array]:
        """Return a function that encodes a run of rows, of a view that has words.

        `columns` are the training features' places in the view, or -1.
        """
        starts = self._starts
        numeric = []
        by_word = {}
        for j, column in enumerate(columns.tolist()):
            has_words = j in self.categories or j in self.encoders or column in view.categories
            if column >= 0 and not has_words:
                numeric.append(j)
            else:
                by_word[j] = self._word_table(view, j, column, models)

        def spread(values: Matrix, rows: slice) -> Array:
            encoded = np.empty((values.shape[0], starts[-1]), float if by_word else values.dtype)
            numbers = as_dense(values[:, columns[numeric]])
            encoded[:, starts[numeric]] = np.where(view.present[rows, None], numbers, np.nan)
            for j, (codes, table) in by_word.items():
                encoded[:, starts[j] : starts[j + 1]] = table[codes[rows]]
            return encoded

        return spread

    def _word_table(
        self, view: View, feature: int, place: int, models: PretrainedModels
    ) -> tuple[Array, Array]:
        """Return (n,) each row's word in one training feature, and a row of numbers for each word.

        `place` is the feature's in the view, or -1. A last row of NaN serves the gaps.
        """
        gap = np.full((1, self._starts[feature + 1] - self._starts[feature]), np.nan)
        column = WordColumn.of(view, place) if place >= 0 else None
        if column is None or not column.words:
            return np.full(len(view.present), -1), gap
        if feature in self.encoders:
            table = as_dense(column.encoded(self.encoders[feature], models))
        elif categories := self.categories.get(feature):
            table = column.indicators(categories)
        else:
            table = column.numbers(is_needed=self.needed is None or column.name in self.needed)
        return column.codes, np.concatenate([table, gap])
