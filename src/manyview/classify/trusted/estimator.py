"""The default classifier as a scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from manyview.classify.assessment import Assessment
from manyview.classify.base import MultiViewClassifier
from manyview.classify.trusted.assessment import TrustedAssessment
from manyview.classify.trusted.audit import Audit
from manyview.classify.trusted.guarantees import Calibration
from manyview.classify.trusted.judge import Judge
from manyview.classify.trusted.jury import Brief, Jury
from manyview.classify.trusted.mismatch import mismatch
from manyview.classify.trusted.panel import Panel, panel_table
from manyview.classify.trusted.rehearsal import find_subjects, rehearse
from manyview.classify.trusted.voices import Voices
from manyview.estimator.rules import COUNT, FLAG, FRACTION, POSITIVE, Rule, dict_of, one_of
from manyview.messages import InputError, listing
from manyview.nn.device import choose_device
from manyview.views.data import Array, MultiViewData
from manyview.views.familiarity import Familiarity


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedClassifier(MultiViewClassifier):
    """Calibrated classification that says when to refer a sample, and which view to doubt.

    Within each view, kernel, linear and neural witnesses are blended into one opinion. Between
    views, it weighs V + 1 hypotheses: that every view is the sample's own, or that view v is
    another sample's. Every weight and threshold is learnt from rows that the witnesses did not
    train on. There is nothing to tune.

    The model keeps training rows, so its file is as private as the data.

    Args:
        views: how the columns of one table divide into views.
        max_error: the share of errors to bear among accepted samples.
        coverage: how often a prediction set must hold the true class.
        coverage_per_class: whether that must hold within each class, not just on average.
        max_features: the most features that a view may use, as a dict from view to number, or
            one number for all. `panel_` lists those that were chosen.
        class_weight: `balanced`, or a dict from class to weight. The probabilities and the base
            rate become those of a population in which each class is that much more common.
        device: `auto`, `cpu` or `cuda`.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = TrustedClassifier(views={"sepal": 2, "petal": 2}, random_state=0).fit(X, y)
        >>> result = model.assess([[5.0, 3.5, 1.4, 0.2], [5.0, 3.5, 5.9, 2.2], [90, 90, 90, 90]])
        >>> result.reason.tolist()
        ['', 'views disagree', 'unfamiliar']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "max_error": FRACTION,
        "coverage": FRACTION,
        "coverage_per_class": FLAG,
        "max_features": COUNT | dict_of(COUNT) | one_of(None),
        "class_weight": dict_of(POSITIVE) | one_of("balanced", None),
    }

    max_error: float = 0.05
    coverage: float = 0.9
    coverage_per_class: bool = False
    max_features: int | Mapping[str, int] | None = None
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    verbose: bool = False

    @property
    def audit_(self) -> pd.DataFrame:
        """The training rows, the most doubtful first. `flagged` marks those to check."""
        check_is_fitted(self)
        return self.doubts_.to_frame(self.classes_, self.views_, self.schema_.given_order)

    @property
    def panel_(self) -> pd.DataFrame:
        """The features that screened views kept, with their direction and their stability."""
        check_is_fitted(self)
        return panel_table(self.panels_, self.classes_)

    def predict_proba(self, X: Any) -> Array:
        """(n, K) the calibrated probability of each of `classes_`."""
        heard = self._hear(self._conform(X))
        return np.concatenate([self.judge_.probability(v, p).numpy() for _, v, p in heard])

    def predict_set(
        self, X: Any, coverage: float | None = None, *, coverage_per_class: bool | None = None
    ) -> Array:
        """(n, K) booleans: the classes that cannot be ruled out. Arguments override the model's."""
        return self._assess(X, coverage, coverage_per_class, None).prediction_set

    def assess(
        self,
        X: Any,
        *,
        max_error: float | None = None,
        coverage: float | None = None,
        coverage_per_class: bool | None = None,
    ) -> TrustedAssessment:
        """Each sample's opinion, its views' opinions, a prediction set and a decision.

        `conflict` is the probability that some view is another sample's. Arguments override the
        model's, with no new fit.
        """
        max_error = self._setting("max_error", max_error)
        return self._assess(X, coverage, coverage_per_class, max_error)

    def _fit(self, data: MultiViewData, labels: Array, groups: Array | None) -> None:
        rng, weights = self._rng(), self._class_weights(labels)
        brief = Brief(len(self.classes_), self._limits(data), choose_device(self.device))
        subjects = find_subjects(data, groups, rng)
        rehearsal = rehearse(data, labels, subjects, brief, rng, self.verbose)
        self.judge_ = Judge.fit(rehearsal, weights, rng)
        self.calibration_ = Calibration.fit(rehearsal, self.judge_, subjects, rng)
        self.jury_ = Jury.fit(data, labels, brief, rng)
        components = self.jury_.components(data, torch.zeros((), device=brief.device))
        misfit = mismatch(components, data.present, subjects)
        self.doubts_ = Audit.fit(rehearsal, self.judge_, misfit, data.samples)

        kept = {
            v.name: space.columns for v, space in zip(data.views, self.jury_.spaces, strict=True)
        }
        self.familiarity_ = [Familiarity.fit(v, rng, subjects, kept[v.name]) for v in data.views]
        self.panels_ = [
            Panel.fit(view, labels, kept[view.name], [fold[v] for fold in rehearsal.columns])
            for v, view in enumerate(data.views)
            if len(kept[view.name]) < view.width or brief.limits[v]
        ]
        encodings = tuple(e.needing(kept[e.name]) for e in self.schema_.encodings)
        self.schema_ = replace(self.schema_, encodings=encodings)

    def _limits(self, data: MultiViewData) -> list[int | None]:
        if not isinstance(self.max_features, Mapping):
            return [self.max_features] * len(data.views)
        _refuse_unknown("max_features", self.max_features, "view", self.views_)
        return [self.max_features.get(name) for name in data.view_names]

    def _class_weights(self, labels: Array) -> Tensor:
        if self.class_weight == "balanced":
            return 1 / torch.tensor(labels).bincount()
        weights, classes = dict(self.class_weight or {}), self.classes_.tolist()
        _refuse_unknown("class_weight", weights, "class", classes)
        return torch.tensor([float(weights.get(name, 1)) for name in classes])

    def _setting(self, name: str, override: Any) -> Any:
        value = getattr(self, name) if override is None else override
        self._rules[name].check(name, value)
        return value

    def _hear(self, data: MultiViewData) -> Iterator[tuple[MultiViewData, Voices, Tensor]]:
        """Runs of rows, their voices and their (n, V) presence, in float64."""
        like = torch.zeros((), dtype=torch.float64, device=choose_device(self.device))
        for chunk in data.chunks():
            each = zip(chunk.views, self.familiarity_, strict=True)
            presence = np.column_stack([familiarity(view) for view, familiarity in each])
            yield chunk, self.judge_.blend(self.jury_(chunk, like)), torch.from_numpy(presence)

    def _assess(
        self, X: Any, coverage: float | None, per_class: bool | None, max_error: float | None
    ) -> TrustedAssessment:
        coverage = self._setting("coverage", coverage)
        per_class = self._setting("coverage_per_class", per_class)
        chunks, *rest = zip(*(self._opine(*e) for e in self._hear(self._conform(X))), strict=True)
        result = Assessment._gather(chunks, self.schema_.given_order)
        usable, novelty = map(np.concatenate, rest)
        to_enter, to_accept = self.calibration_.thresholds(
            self.judge_, usable, self.classes_, coverage, per_class, max_error
        )
        probability, confidence = result.probability, result.confidence
        # Held-out rows vouch for rows like them. An odd one must also be sure enough by itself.
        disagree, strange = result.conflict > 0.5, novelty > 0.25
        to_accept = np.maximum(to_accept, (disagree | strange) * (1 - (max_error or 0)))
        reasons = {
            "": confidence >= to_accept,
            "no data": ~result.view_present.any(axis=1),
            "views disagree": disagree,
            "unfamiliar": (usable.sum(axis=1) < result.view_present.sum(axis=1)) | strange,
        }
        return TrustedAssessment(
            **vars(result),
            prediction_set=probability >= np.minimum(to_enter, confidence[:, None]),
            reason=np.select([*reasons.values()], [*reasons], "ambiguous").astype(object),
        )

    def _opine(
        self, chunk: MultiViewData, voices: Voices, presence: Tensor
    ) -> tuple[Assessment, Array, Array]:
        """Some rows' opinions, (n, V) which of their views can be used, and their novelty."""
        verdict, base_rate = self.judge_(voices, presence), self.judge_.base_rate
        result = Assessment._from_opinions(
            chunk,
            self.classes_,
            base_rate,
            verdict.opinion,
            verdict.view_opinions,
            reliability=presence * (1 - verdict.foreign),
            conflict=verdict.foreign.sum(1).clamp_max(1),
        )
        return result, (presence > 0.5).numpy(), verdict.novelty.numpy()


def _refuse_unknown(parameter: str, given: Mapping[Any, Any], noun: str, known: list[Any]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise InputError(
            f"`{parameter}` names the {noun} {listing(unknown)}, but the data has {listing(known)}."
        )
