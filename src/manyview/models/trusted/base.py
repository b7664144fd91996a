"""The engine that the default predictors share."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from manyview.conformal.calibration import CalibrationSet
from manyview.data.subjects import find_subjects
from manyview.data.views import Array, MultiViewData
from manyview.inspection.audit import Audit
from manyview.inspection.mismatch import mismatch
from manyview.messages import InputError, listing
from manyview.models.base import MultiViewEstimator
from manyview.models.rules import COUNT, Rule, dict_of, one_of, some_of
from manyview.nn.device import choose_device
from manyview.outcomes.base import Outcome
from manyview.preprocessing.familiarity import Familiarity
from manyview.stacking.crossfit import cross_fit
from manyview.stacking.ensemble import ViewEnsemble
from manyview.stacking.learners import LEARNERS
from manyview.stacking.meta import MetaLearner
from manyview.stacking.panel import Panel
from manyview.stacking.selection import configure
from manyview.stacking.stacker import ViewScores


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedEstimator(MultiViewEstimator):
    """Cross-fitted stacking, a mixture over which view is swapped, and conformal calibration."""

    _rules: ClassVar[dict[str, Rule]] = {
        "learners": one_of("auto") | some_of(*LEARNERS),
        "max_features": COUNT | dict_of(COUNT) | one_of(None),
    }

    learners: Literal["auto"] | str | Sequence[str] = "auto"
    max_features: int | Mapping[str, int] | None = None
    verbose: bool = False

    def _fit_engine(
        self,
        data: MultiViewData,
        y: Tensor,
        groups: Array | None,
        outcome: Outcome,
        rng: np.random.Generator,
    ) -> ViewScores:
        """Fit all that does not depend on the kind of outcome. Returns the out-of-fold scores."""
        subjects, device = find_subjects(data, groups, rng), choose_device(self.device)
        named = [self.learners] if isinstance(self.learners, str) else list(self.learners)
        is_auto = named == ["auto"]
        config = configure(None if is_auto else named, outcome, self._limits(data), len(y), device)
        scores = cross_fit(data, y, subjects, config, rng, pilot=is_auto, verbose=self.verbose)
        self.meta_learner_ = MetaLearner.fit(scores, rng)
        held_out = self.meta_learner_.stacker(scores.held_out)
        self.calibration_ = CalibrationSet.fit(held_out, y, subjects, rng)
        self.ensemble_ = ViewEnsemble.fit(data, y, scores.config, rng)

        components = self.ensemble_.components(data, torch.zeros((), device=device))
        misfit = mismatch(components, data.present, subjects)
        self.doubts_ = Audit.fit(held_out, y, self.meta_learner_.fusion, misfit, data.samples)
        each = zip(data.views, self.ensemble_.projections, strict=True)
        kept = {view.name: projection.columns for view, projection in each}
        self.familiarity_ = [Familiarity.fit(v, rng, subjects, kept[v.name]) for v in data.views]
        self.panels_ = [
            Panel.fit(view, outcome.strata(y), kept[view.name], [f[v] for f in scores.columns])
            for v, view in enumerate(data.views)
            if len(kept[view.name]) < view.width or config.limits[v]
        ]
        encodings = tuple(e.needing(kept[e.name]) for e in self.schema_.encodings)
        self.schema_ = replace(self.schema_, encodings=encodings)
        return held_out

    def _score_views(self, X: Any) -> Iterator[tuple[MultiViewData, ViewScores, Tensor]]:
        """Runs of rows, their views' scores and their (n, V) presence, in float64."""
        like = torch.zeros((), dtype=torch.float64, device=choose_device(self.device))
        for chunk in self._conform(X).chunks():
            each = zip(chunk.views, self.familiarity_, strict=True)
            presence = torch.from_numpy(np.column_stack([weigh(view) for view, weigh in each]))
            yield chunk, self.meta_learner_.stacker(self.ensemble_(chunk, like)), presence

    def _limits(self, data: MultiViewData) -> list[int | None]:
        if not isinstance(self.max_features, Mapping):
            return [self.max_features] * len(data.views)
        refuse_unknown("max_features", self.max_features, "view", self.views_)
        return [self.max_features.get(name) for name in data.view_names]

    def _setting(self, name: str, override: Any) -> Any:
        value = getattr(self, name) if override is None else override
        self._all_rules()[name].check(name, value)
        return value


def refuse_unknown(parameter: str, given: Mapping[Any, Any], noun: str, known: list[Any]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(
            f"`{parameter}` names the {noun} {listing(unknown)}, but the data has {listing(known)}."
        )
