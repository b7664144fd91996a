"""Turning any input into the numbers that a model was fitted on, once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.convert import Input
from manyview.data.join import spread
from manyview.data.kinds import OWN_VIEW
from manyview.data.matrices import Array, Rows
from manyview.data.sampling import subsample
from manyview.data.split import without_pictures
from manyview.data.subjects import rows_per_subject
from manyview.data.views import MultiViewData, View
from manyview.encoding.batches import BatchCorrection, batch_names, correct, refuse_lone_batches
from manyview.encoding.confounding import warn_if_confounded, warn_of_other_mixes
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.odd_cells import warn_of_wild_cells
from manyview.encoding.profile import Profile
from manyview.encoding.row_hashes import RowHashes
from manyview.encoding.schema import Schema
from manyview.messages import InputError, Message, Option, notify, noting


@dataclass(frozen=True, eq=False)
class Preparer:
    """What a model remembers of its training input, to bring later input to the same form.

    Attributes:
        schema: the views and their features, and how words become numbers.
        corrections: for each view, how to correct its batches.
        profiles: for each view, its distribution in training. This and `corrections` are None in
            a model of format 1, and in one that is fitted only to be compared within one fold.
        hashes: of a sample of the training rows. A model of format 1 or 2 has none.
    """

    schema: Schema
    corrections: Sequence[BatchCorrection] | None
    profiles: Sequence[Profile] | None
    hashes: RowHashes | None = None

    def encode(
        self, data: MultiViewData, given: Mapping[str, View], models: PretrainedModels
    ) -> MultiViewData:
        """Encode and correct the `given` views, as `Schema.match` has named them."""
        encoded = replace(data, views=self.schema.encode(given, len(data), models))
        corrected = correct(self.corrections, encoded)
        if data.batches is not None and self.profiles and self.corrections:
            warn_of_other_mixes(self.profiles, self.corrections, encoded, corrected)
        return corrected

    def without_records(self) -> Self:
        """Return the same without each row's fingerprint, if there are hashes to stand for them."""
        if self.profiles is None or self.hashes is None:
            return self
        profiles = [replace(profile, fingerprints=None) for profile in self.profiles]
        return replace(self, profiles=profiles)

    def needing(self, columns: Mapping[str, Array]) -> Self:
        """Return the same, for a model that reads only these encoded columns of each view."""
        encodings = tuple(view.needing(columns[view.name]) for view in self.schema.encodings)
        return replace(self, schema=replace(self.schema, encodings=encodings))


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows that have been matched to a model and turned into numbers.

    Attributes:
        preparer: the model's.
        data: every view of the model, encoded and corrected, in the schema's inner order.
        given: the views that the user gave, in their own words and units, by the model's names.
        notes: the warnings that were given on the way.
    """

    preparer: Preparer
    data: MultiViewData
    given: Mapping[str, View] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()

    def __len__(self) -> int:
        return len(self.data)

    @property
    def schema(self) -> Schema:
        return self.preparer.schema

    @property
    def samples(self) -> pd.Index:
        return self.data.samples

    def take(self, rows: Rows) -> Self:
        """Return some of the rows, by position or by a mask."""
        given = {name: view.take(rows) for name, view in self.given.items()}
        return replace(self, data=self.data.take(rows), given=given)

    def subsample(self, count: int) -> Self:
        """Return all the rows, or `count` of them, the same at every call."""
        return self if len(self) <= count else self.take(subsample(len(self), count))

    def hiding(self, hidden: Array) -> Self:
        """Return the same rows without the views that an (n, V) mask marks."""
        return replace(self, data=self.data.hiding(hidden))

    def among(self, whole: MultiViewData, places: Array) -> Self:
        """Return these training rows in the order of `whole`, the input that they were taken from.

        `places` has the position here of each of its samples, or -1 for one that has no view.
        """
        views = self.data.views
        if not np.array_equal(places, np.arange(len(whole))):
            views = tuple(spread(view, places) for view in views)
        given = {view.name: view for view in whole.views}
        return replace(self, data=replace(whole, views=views), given=given)


def readable(data: MultiViewData, models: PretrainedModels) -> MultiViewData:
    """Return the data without the views that need a pretrained encoder which is not given."""
    return data if models.picture else without_pictures(data)


def prepare_training(
    given: Input,
    rows: Array,
    models: PretrainedModels,
    strata: Array | None = None,
    with_profiles: bool = True,
) -> tuple[Prepared, Array]:
    """Fit a `Preparer` to some rows of the input, and prepare them.

    Args:
        given: the input.
        rows: the training rows, in the order in which they are wanted.
        models: the pretrained encoders.
        strata: groups of like outcomes among the `rows`. They serve only for warnings.
        with_profiles: whether to remember enough to compare and align later samples with these.

    Returns:
        The prepared rows, and their positions in the input. They lack any row of which nothing
        could be read, such as one whose only view is a damaged picture.
    """
    is_whole = np.array_equal(rows, np.arange(len(given.data)))
    data = given.data if is_whole else given.data.take(rows)
    with noting() as notes:
        _check_training_rows(data, models)
        schema = Schema.fit(data, given, models)
        views = {view.name: view for view in data.views}
        for encoding in schema.encodings:
            if encoding.gap_codes is not None:
                warn_of_wild_cells(views[encoding.name], data.samples, encoding.gap_codes)
        data = replace(data, views=schema.encode(views, len(data), models))
        for view in data.views:
            if not view.present.any():
                raise InputError(
                    f"No training sample's {view.name!r} can be read. Leave that view out."
                )
        read = np.flatnonzero(data.present.any(axis=1))
        if len(read) < len(rows):
            data, rows = data.take(read), rows[read]
            strata = None if strata is None else strata[read]
        preparer = Preparer(schema, None, None)
        if with_profiles or data.batches is not None:
            preparer, data = _with_batches_corrected(schema, data, strata)
    return Prepared(preparer, data, notes=tuple(notes)), rows


def _check_training_rows(data: MultiViewData, models: PretrainedModels) -> None:
    if data.batches is not None:
        refuse_lone_batches(data.batches)
    for kind in OWN_VIEW:
        if models.of(kind) and not any(view.kind == kind for view in data.views):
            notify(
                f"No column was taken for {kind}, so its encoder is idle. See the reader's ",
                Option("kinds"),
                ".",
            )


def _with_batches_corrected(
    schema: Schema, data: MultiViewData, strata: Array | None
) -> tuple[Preparer, MultiViewData]:
    """Fit the corrections, also without batches, so that a later batch can be aligned."""
    names = None if data.batches is None else batch_names(data.batches)
    if names is not None and strata is not None:
        warn_if_confounded(names, strata)
    corrections = [
        BatchCorrection.fit(view, encoding.is_measured, names)
        for view, encoding in zip(data.views, schema.inner_order, strict=True)
    ]
    data = correct(corrections, data)
    profiles = [Profile.fit(view, strata, rows_per_subject(data)) for view in data.views]
    return Preparer(schema, corrections, profiles, RowHashes.fit(data)), data
