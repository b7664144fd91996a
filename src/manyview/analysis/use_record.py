"""What a fitted model was applied to, as data from which a report describes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from manyview.analysis.record import BatchRecord, ModelRecord
from manyview.encoding.preparer import Prepared
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.consensus import ConsensusClusterer

MAX_ANALYSED = 100_000  # samples in a report. More would change none of its figures visibly.


@dataclass(frozen=True, kw_only=True)
class UseRecord:
    """A fitted model, and the rows that it has placed or predicted.

    Attributes:
        method: the model's class.
        views: the names of its views.
        assays: by view, the kind of the counts that it normalised.
        aligns_embedding: whether it corrects batches in its embedding.
        n_samples: how many rows it was given.
        n_analysed: how many of them, drawn at random, the analysis counts.
    """

    method: str
    parameters: Mapping[str, Any]
    model: ModelRecord
    views: list[str]
    batches: BatchRecord | None
    assays: Mapping[str, str]
    aligns_embedding: bool
    n_samples: int
    n_analysed: int

    @classmethod
    def of(cls, model: MultiViewEstimator, prepared: Prepared, n_analysed: int) -> Self:
        is_aligning = isinstance(model, ConsensusClusterer) and model.placer_.is_aligning
        encodings = prepared.schema.encodings if is_aligning else ()
        return cls(
            assays={view.name: view.assay for view in encodings if view.assay},
            aligns_embedding=is_aligning,
            method=type(model).__name__,
            parameters=model.get_params(),
            model=ModelRecord.of_model(model),
            views=model.views_,
            batches=BatchRecord.of_prepared(prepared),
            n_samples=len(prepared),
            n_analysed=n_analysed,
        )
