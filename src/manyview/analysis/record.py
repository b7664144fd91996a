"""What a run did, as data from which its description is written."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.subjects import number_groups
from manyview.data.views import MultiViewData
from manyview.encoding.batches.names import batch_names
from manyview.encoding.constants import MIN_BATCH
from manyview.encoding.encoders.pretrained import PretrainedEncoder
from manyview.encoding.preparer import Prepared
from manyview.encoding.view_encoding import Encoding
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.messages import Message
from manyview.outcomes.competing import CompetingHazards
from manyview.persistence.retired.outcomes import ProbitSurvival

FoldKind = Literal["drawn", "ordered", "splitter", "batches", "given"]


@dataclass(frozen=True)
class FoldRecord:
    """How the folds were made.

    Attributes:
        kind: `drawn` at random within strata, `ordered` in time, from a `splitter`, one for each
            of the `batches`, or `given` by the user.
        splitter: the splitter's class, if there was one.
        order: the column by which they were ordered, if it has a name.
        n_folds: in each repeat.
        n_held_out: the samples that were ever test rows.
        n_duplicates: the rows, or groups, that were joined to another as its copy.
        n_purged: the rows that some fold did not train on, as their group or copy was held out.
        n_pooled: the larger folds that were fitted as well, if these were too small.
    """

    kind: FoldKind
    splitter: str | None
    order: str | None
    n_folds: int
    repeats: int
    n_held_out: int
    n_duplicates: int
    n_purged: int
    n_pooled: int


@dataclass(frozen=True)
class BatchRecord:
    """The names of the scored batches, by how each was corrected in some view or fold.

    Attributes:
        known: as a batch of the same name was in training.
        aligned: from its own samples.
        uncorrected: not at all, being new and too small.
    """

    known: frozenset[str] = frozenset()
    aligned: frozenset[str] = frozenset()
    uncorrected: frozenset[str] = frozenset()

    @classmethod
    def of_folds(cls, data: MultiViewData, splits: Iterable[tuple[Array, Array]]) -> Self | None:
        """Record the test rows of each pair of training and test rows. None without batches."""
        if data.batches is None:
            return None
        names = batch_names(data.batches)
        uses = []
        for train, test in splits:
            for view in data.views:
                in_training = set(names[train[view.present[train]]])
                if in_training:  # else the fold does not use the view
                    uses.append((in_training, names[test[view.present[test]]], MIN_BATCH))
        return cls._of_uses(uses)

    @classmethod
    def of_prepared(cls, prepared: Prepared) -> Self | None:
        """Record rows that were prepared at once. None if they and the model lack batches."""
        data = prepared.data
        corrections = prepared.preparer.corrections or []
        if data.batches is None:
            return cls() if any(correction.known for correction in corrections) else None
        names = batch_names(data.batches)
        reused = prepared.reused_names
        uses = [
            (correction.known.keys() - reused, names[view.present], correction.min_rows)
            for correction, view in zip(corrections, data.views, strict=True)
        ]
        return cls._of_uses(uses)

    @classmethod
    def _of_uses(cls, uses: Sequence[tuple[Collection[str], Array, int]]) -> Self:
        """Sort the scored batches by how they were corrected.

        Each use has a view's training batches, the batches of its scored rows, and the fewest rows
        from which a new batch is aligned.
        """
        known = set()
        aligned = set()
        uncorrected = set()
        for in_training, names, min_rows in uses:
            for name, size in pd.Series(names).value_counts().items():
                if name in in_training:
                    known.add(name)
                elif size >= min_rows:
                    aligned.add(name)
                else:
                    uncorrected.add(name)
        return cls(frozenset(known), frozenset(aligned), frozenset(uncorrected))


@dataclass(frozen=True)
class ModelRecord:
    """What a model was made of, beyond what its parameters say.

    Attributes:
        n_views: as the model has them, a text's embedding among them.
        encoders: `text` or `picture`, and the name of the pretrained network that embedded it.
        n_calibrated: for a calibrated copy, on how many samples; else 0.
        is_probit: whether it is a survival model as 0.2.0 fitted them.
        cause: names the event of interest, for a fitted model of competing events.
    """

    n_views: int
    encoders: tuple[tuple[str, str], ...]
    n_calibrated: int = 0
    is_probit: bool = False
    cause: str | None = None

    @classmethod
    def of_model(cls, model: MultiViewEstimator) -> Self:
        encoders = pretrained_encoders(model.preparer_.schema.encodings)
        if not isinstance(model, TrustedEstimator):
            return cls(len(model.views_), encoders)
        presence = model.engine_.calibration.presence
        predictor = model.engine_.predictor
        has_competing = isinstance(predictor.outcome, CompetingHazards)
        return cls(
            len(model.views_),
            encoders,
            n_calibrated=0 if presence is None else len(presence),
            is_probit=isinstance(predictor.outcome, ProbitSurvival),
            cause=predictor.head.cause_name if has_competing else None,
        )


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """The design of one run of `evaluate` or `validate`.

    Attributes:
        n_samples, n_groups: of the rows that took part. The second is None without groups.
        found_groups: what `evaluate` took for the groups, in words, if none were given.
        seeds: those of the model and its parts; None for one that was not fixed.
        folds: None for a validation, which makes no fit.
        n_in_training: the samples of a validation that the model had learnt from. They were left
            out, unless there were no others: then it `scores_training_rows`.
        notes: the warnings that a validation's labels may not mean what the model's did.
    """

    n_samples: int
    n_groups: int | None
    model: ModelRecord
    seeds: tuple[int | None, ...]
    batches: BatchRecord | None
    folds: FoldRecord | None = None
    found_groups: str | None = None
    n_in_training: int = 0
    scores_training_rows: bool = False
    notes: tuple[Message, ...] = ()

    @property
    def scored_samples(self) -> str:
        """The samples that were scored, as a sentence names them."""
        return "training samples" if self.scores_training_rows else "held-out samples"


def count_groups(data: MultiViewData) -> int | None:
    """Return the number of groups that were given, in which a row without one is its own."""
    return None if data.groups is None else int(np.max(number_groups(data.groups))) + 1


def pretrained_encoders(encodings: Iterable[Encoding]) -> tuple[tuple[str, str], ...]:
    """Return the kind and the name of each pretrained network that the encodings use."""
    encoders = [encoder for encoding in encodings for encoder in encoding.encoders.values()]
    named = {(e.kind, e.given) for e in encoders if isinstance(e, PretrainedEncoder)}
    return tuple(sorted(named))


def seeds_in(parameters: Mapping[str, object]) -> tuple[int | None, ...]:
    """Return the distinct seeds among an estimator's parameters, its parts' included."""
    states = [value for name, value in parameters.items() if name.endswith("random_state")]
    seeds = [int(state) if isinstance(state, int | np.integer) else None for state in states]
    return tuple(dict.fromkeys(seeds))
