"""Turning any input into the numbers that a model was fitted on, once."""

from collections.abc import Callable, Mapping, Sequence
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
from manyview.encoding.batches.alignment import Aligned, align
from manyview.encoding.batches.confounding import warn_if_confounded
from manyview.encoding.batches.effects import BatchCorrection
from manyview.encoding.batches.mixture import Mixture
from manyview.encoding.batches.names import batch_names, refuse_lone_batches
from manyview.encoding.batches.training import correct_training
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.odd_cells import warn_of_wild_cells
from manyview.encoding.partitions import encode_within_memory, tell_of_gap_codes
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
        mixture: the groups of training rows, by which a new batch's mix is told from its shift. A
            model of format 1 or 2 has none.
    """

    schema: Schema
    corrections: Sequence[BatchCorrection] | None
    profiles: Sequence[Profile] | None
    hashes: RowHashes | None = None
    mixture: Mixture | None = None

    def encode(
        self, data: MultiViewData, given: Mapping[str, View], models: PretrainedModels
    ) -> Aligned:
        """Encode and correct the `given` views, as `Schema.match` has named them.

        A view that its words make large goes to disk, as a large file's does.
        """
        views = self.schema.encode(given, len(data), models, apply=encode_within_memory)
        return align(self.corrections, self.mixture, replace(data, views=views))

    def tell_of_gap_codes(self, given: Mapping[str, View]) -> None:
        """Give the notices of `encode` for whole views, which are to be encoded in partitions."""
        for encoding in self.schema.inner_order:
            if encoding.name in given:
                tell_of_gap_codes(encoding, given[encoding.name])

    def with_groups(self, data: MultiViewData, groups: Array, is_graded: bool = False) -> Self:
        """Return the same, able to estimate a later batch's mix of some groups of training rows.

        Args:
            data: the prepared training rows.
            groups: (n,) their strata or clusters, numbered from 0.
            is_graded: whether the groups are cut from a continuous outcome.
        """
        assert self.corrections is not None
        return replace(self, mixture=Mixture.fit(data, self.corrections, groups, is_graded))

    def without_records(self) -> Self:
        """Return the same without each row's fingerprint, if there are hashes to stand for them."""
        if self.profiles is None or self.hashes is None:
            return self
        profiles = [replace(profile, fingerprints=None) for profile in self.profiles]
        return replace(self, profiles=profiles)

    def profiling(self, data: MultiViewData, columns: Sequence[Array]) -> Self:
        """Return the same, whose profiles of the training rows have these columns of each view."""
        assert self.profiles is not None
        profiles = [
            profile
            if np.isin(wanted, profile.columns).all()
            else Profile.fit(view, rows_per_subject(data), wanted)
            for profile, view, wanted in zip(self.profiles, data.views, columns, strict=True)
        ]
        return replace(self, profiles=profiles)

    def needing(
        self, data: MultiViewData, columns: Sequence[Array | None], reads_depth: bool = False
    ) -> Self:
        """Return the same, for a model that reads only some encoded columns.

        Args:
            data: the prepared training rows.
            columns: those of each of its views, or None for all.
            reads_depth: whether the model itself divides counts by their row's total.
        """
        narrowed = {
            encoding.name: encoding.needing(view, read, reads_depth)
            for encoding, view, read in zip(
                self.schema.inner_order, data.views, columns, strict=True
            )
            if read is not None
        }
        encodings = tuple(narrowed.get(each.name, each) for each in self.schema.encodings)
        return replace(self, schema=replace(self.schema, encodings=encodings))


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows that have been matched to a model and turned into numbers.

    Attributes:
        preparer: the model's.
        data: every view of the model, encoded and corrected, in the schema's inner order.
        given: the views that the user gave, in their own words and units, by the model's names.
        notes: the warnings that were given on the way.
        other_readings: `data` under other plausible corrections, where a new batch's shift cannot
            be told from its mix. Rows that are not in doubt are equal in all.
        reused_names: the batches that were corrected as new, though training had their names.
    """

    preparer: Preparer
    data: MultiViewData
    given: Mapping[str, View] = field(default_factory=dict)
    notes: tuple[Message, ...] = ()
    other_readings: tuple[MultiViewData, ...] = ()
    reused_names: frozenset[str] = frozenset()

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
        return self._with_each_reading(lambda data: data.take(rows), given)

    def subsample(self, count: int) -> Self:
        """Return all the rows, or `count` of them, the same at every call."""
        return self if len(self) <= count else self.take(subsample(len(self), count))

    def hiding(self, hidden: Array) -> Self:
        """Return the same rows without the views that an (n, V) mask marks."""
        return self._with_each_reading(lambda data: data.hiding(hidden), self.given)

    def among(self, whole: MultiViewData, places: Array) -> Self:
        """Return these training rows in the order of `whole`, the input that they were taken from.

        `places` has the position here of each of its samples, or -1 for one that has no view.
        """

        def in_order(data: MultiViewData) -> MultiViewData:
            if np.array_equal(places, np.arange(len(whole))):
                return replace(whole, views=data.views)
            return replace(whole, views=tuple(spread(view, places) for view in data.views))

        return self._with_each_reading(in_order, {view.name: view for view in whole.views})

    def _with_each_reading(
        self, change: Callable[[MultiViewData], MultiViewData], given: Mapping[str, View]
    ) -> Self:
        others = tuple(map(change, self.other_readings))
        return replace(self, data=change(self.data), given=given, other_readings=others)


def readable(data: MultiViewData, models: PretrainedModels) -> MultiViewData:
    """Return the data without the views that need a pretrained encoder which is not given."""
    return data if models.picture else without_pictures(data)


def prepare_training(
    given: Input,
    rows: Array,
    models: PretrainedModels,
    strata: Array | None = None,
    with_profiles: bool = True,
    is_graded: bool = False,
    keeps_counts: bool = False,
) -> tuple[Prepared, Array]:
    """Fit a `Preparer` to some rows of the input, and prepare them.

    Args:
        given: the input.
        rows: the training rows, in the order in which they are wanted.
        models: the pretrained encoders.
        strata: groups of like outcomes among the `rows`. A later batch may have another mix of
            them. They have no part in the correction of these rows.
        with_profiles: whether to remember enough to compare and align later samples with these.
        is_graded: whether the strata are cut from a number or a time, and are no classes.
        keeps_counts: whether the model itself normalises sequencing counts, and corrects their
            batches.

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
            if encoding.gap_codes is not None and not (keeps_counts and encoding.assay):
                warn_of_wild_cells(views[encoding.name], data.samples, encoding.gap_codes)
        data = replace(data, views=schema.encode(views, len(data), models))
        for view in data.views:
            if not view.present.any():
                raise InputError(
                    f"No training sample's {view.name!r} can be read. Leave that view out."
                )
        readable_rows = np.flatnonzero(data.present.any(axis=1))
        if len(readable_rows) < len(rows):
            data = data.take(readable_rows)
            rows = rows[readable_rows]
            strata = None if strata is None else strata[readable_rows]
        preparer = Preparer(schema, None, None)
        if with_profiles or data.batches is not None:
            preparer, data = _with_batches_corrected(schema, data, strata, keeps_counts)
            if strata is not None:
                preparer = preparer.with_groups(data, strata, is_graded)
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
    schema: Schema, data: MultiViewData, strata: Array | None, keeps_counts: bool
) -> tuple[Preparer, MultiViewData]:
    """Fit the corrections, also without batches, so that a later batch can be aligned."""
    if data.batches is not None and strata is not None:
        warn_if_confounded(batch_names(data.batches), strata)
    is_corrected = [
        np.zeros_like(encoding.is_measured)
        if keeps_counts and encoding.assay
        else encoding.is_measured
        for encoding in schema.inner_order
    ]
    corrections, data = correct_training(data, is_corrected)
    profiles = [Profile.fit(view, rows_per_subject(data)) for view in data.views]
    return Preparer(schema, corrections, profiles, RowHashes.fit(data)), data
