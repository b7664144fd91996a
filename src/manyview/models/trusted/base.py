"""The engine that the default predictors share."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from manyview.conformal.calibration import CalibrationSet
from manyview.data.subjects import find_subjects
from manyview.data.views import Array, MultiViewData, View
from manyview.inspection.audit import Audit
from manyview.inspection.mismatch import mismatch
from manyview.messages import InputError, counted, listing, notify, warn
from manyview.models.rules import COUNT, Rule, dict_of, one_of, some_of
from manyview.models.supervised import SupervisedEstimator
from manyview.nn.device import choose_device
from manyview.outcomes.base import Outcome
from manyview.preprocessing.familiarity import Familiarity
from manyview.stacking.constants import MIN_VIEW_ROWS
from manyview.stacking.crossfit import cross_fit
from manyview.stacking.ensemble import ViewEnsemble
from manyview.stacking.fusion import Hypotheses
from manyview.stacking.learners import LEARNERS
from manyview.stacking.meta import MetaLearner
from manyview.stacking.panel import Panel, panel_table
from manyview.stacking.selection import configure
from manyview.stacking.stacker import ViewScores


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedEstimator(SupervisedEstimator):
    """Cross-fitted stacking, a mixture over which view is swapped, and conformal calibration."""

    _rules: ClassVar[dict[str, Rule]] = {
        "learners": one_of("auto") | some_of(*LEARNERS),
        "max_features": COUNT | dict_of(COUNT) | one_of(None),
    }

    learners: Literal["auto"] | str | Sequence[str] = "auto"
    max_features: int | Mapping[str, int] | None = None
    text_encoder: str | None = None
    picture_encoder: str | None = None
    verbose: bool = False

    @property
    def audit_(self) -> pd.DataFrame:
        """The training rows, the most doubtful first. `flagged` marks those to check."""
        check_is_fitted(self)
        outcomes = self._audit_columns(self.doubts_.y, self.doubts_.scores)
        return self.doubts_.to_frame(outcomes, self.views_, self.schema_.given_order)

    @property
    def panel_(self) -> pd.DataFrame:
        """The features that screened views kept, with their direction and their stability."""
        check_is_fitted(self)
        return panel_table(self.panels_, self._strata_names)

    @abstractmethod
    def assess(self, X: Any) -> Any: ...

    @property
    @abstractmethod
    def _strata_names(self) -> Array: ...

    @abstractmethod
    def _audit_columns(self, y: Tensor, scores: Tensor) -> dict[str, Array]:
        """Each training row's outcome, and what its out-of-fold score predicts."""

    def _prediction_table(self, X: Any) -> pd.DataFrame:
        return self.assess(X).to_frame()

    def _fit_engine(
        self,
        data: MultiViewData,
        y: Tensor,
        groups: Array | None,
        outcome: Outcome,
        rng: np.random.Generator,
    ) -> ViewScores:
        """Fit all that does not depend on the kind of outcome. Returns the out-of-fold scores."""
        subjects, device = find_subjects(data, groups), choose_device(self.device)
        named = [self.learners] if isinstance(self.learners, str) else list(self.learners)
        config = configure(
            None if named == ["auto"] else named, outcome, self._limits(data), y, device
        )
        scores = cross_fit(data, y, subjects, config, rng, self.verbose)
        self.meta_learner_ = MetaLearner.fit(scores, rng)
        held_out = self.meta_learner_.stacker(scores.held_out)
        self.calibration_ = CalibrationSet.fit(held_out, y, outcome.strata(y), subjects)
        self.ensemble_ = ViewEnsemble.fit(data, y, scores.config, rng)

        components = self.ensemble_.components(data, torch.zeros((), device=device))
        misfit = mismatch(components, data.present, subjects, data.same_source)
        self.doubts_ = Audit.fit(held_out, y, self.meta_learner_.fusion, misfit, data.samples)
        each = list(zip(data.views, self.ensemble_.projections, strict=True))
        kept = {view.name: projection.columns for view, projection in each}
        self.familiarity_ = [
            _familiarity(v, p.columns[p.strongest], subjects, rng) for v, p in each
        ]
        self.panels_ = [
            Panel.fit(view, outcome.strata(y), kept[view.name], [f[v] for f in scores.columns])
            for v, view in enumerate(data.views)
            if len(kept[view.name]) < view.width or config.limits[v]
            if view.form != "embedding"
        ]
        encodings = tuple(e.needing(kept[e.name]) for e in self.schema_.encodings)
        self.schema_ = replace(self.schema_, encodings=encodings)
        for v in np.flatnonzero(self.calibration_.informative_gaps()):
            notify(
                f"Which samples have view {data.view_names[v]!r} is related to the outcome. That "
                "may not hold for new samples, so a missing view is not taken as evidence."
            )
        return held_out

    def _score_views(self, X: Any) -> Iterator[tuple[MultiViewData, ViewScores, Tensor]]:
        """Runs of rows, their views' scores and their (n, V) presence, in float64."""
        like = torch.zeros((), dtype=torch.float64, device=choose_device(self.device))
        for chunk in self._conform(X).chunks():
            each = zip(chunk.views, self.familiarity_, strict=True)
            presence = torch.from_numpy(np.column_stack([weigh(view) for view, weigh in each]))
            yield chunk, self.meta_learner_.stacker(self.ensemble_(chunk, like)), presence

    def _fused(self, X: Any) -> Iterator[Tensor]:
        for _, views, presence in self._score_views(X):
            yield self.meta_learner_.fusion(views, presence).mixture

    def _view_fields(
        self,
        chunk: MultiViewData,
        views: ViewScores,
        presence: Tensor,
        found: Hypotheses,
        answer: Callable[[Tensor], Array],
    ) -> dict[str, Array]:
        """The fields of a `ScalarAssessment`, given the function from a score to its answer."""
        own = answer(presence[..., None] * views.scores[:, : presence.shape[1]])
        return {
            "samples": chunk.samples.to_numpy(),
            "views": np.array(chunk.view_names, dtype=object),
            "prediction": answer(found.mixture),
            "conflict": found.conflict.numpy(),
            "view_present": chunk.present,
            "view_prediction": np.where(chunk.present, own, np.nan),
            "view_reliability": (presence * (1 - found.swapped)).numpy(),
        }

    def _limits(self, data: MultiViewData) -> list[int | None]:
        if not isinstance(self.max_features, Mapping):
            return [self.max_features] * len(data.views)
        refuse_unknown("max_features", self.max_features, "view", self.views_)
        return [self.max_features.get(name) for name in data.view_names]

    def _setting(self, name: str, override: Any) -> Any:
        value = getattr(self, name) if override is None else override
        self._all_rules()[name].check(name, value)
        return value


def is_usable(presence: Tensor) -> Array:
    return (presence > 0.5).numpy()


def _familiarity(
    view: View, columns: Array, subjects: Array, rng: np.random.Generator
) -> Familiarity:
    fitted, count = Familiarity.fit(view, rng, subjects, columns), int(view.present.sum())
    if count >= min(MIN_VIEW_ROWS, len(subjects) / 2):
        return fitted
    warn(
        f"View {view.name!r} is in only {counted(count, 'training sample')}, too few to learn "
        f"from, so it will count as missing. It needs {MIN_VIEW_ROWS}."
    )
    return replace(fitted, grace=-np.inf)  # nothing is familiar


def refuse_unknown(parameter: str, given: Mapping[Any, Any], noun: str, known: list[Any]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(
            f"`{parameter}` names the {noun} {listing(unknown)}, but the data has {listing(known)}."
        )
