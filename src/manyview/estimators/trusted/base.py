"""The engine that the default predictors share."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from manyview.data.matrices import Array
from manyview.data.subjects import find_subjects, given_subjects, sample_rows
from manyview.data.views import MultiViewData, View
from manyview.device import choose_device
from manyview.encoding.familiarity import Familiarity
from manyview.engine.assessment import indexed_by_sample
from manyview.engine.attribution import contributions
from manyview.engine.conformal.calibration import CalibrationSet, calibration_rows
from manyview.engine.constants import FIRST_OF_STRATUM, MAX_META_ROWS, MAX_ROWS, MIN_VIEW_ROWS
from manyview.engine.explanation import explanation
from manyview.engine.fusion import Hypotheses
from manyview.engine.information import expected_information
from manyview.engine.learners import LEARNERS
from manyview.engine.panel import Panel, panel_table
from manyview.engine.stacker import ViewScores
from manyview.estimators.rules import COUNT, Rule, dict_of, one_of, some_of
from manyview.estimators.supervised import SupervisedEstimator, usable_rows
from manyview.fitting.audit import Audit
from manyview.fitting.crossfit import OutOfFoldScores, cross_fit
from manyview.fitting.meta import MetaLearner
from manyview.fitting.selection import configure
from manyview.fitting.training import fit_ensemble
from manyview.messages import InputError, counted, listing, notify, quietly, warn
from manyview.outcomes.base import Outcome

EXPLAINED_ROWS = 256  # at a time, which bounds the memory of the gradients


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
        """The training rows, the most doubtful first. `flagged` marks those to check.

        The table is indexed as the training samples were.
        """
        check_is_fitted(self)
        return self._audit_table(self.doubts_.ranking)

    def _audit_table(self, rows: Array) -> pd.DataFrame:
        outcomes = self._audit_columns(self.doubts_, rows)
        table = self.doubts_.to_frame(rows, outcomes, self.views_, self.schema_.given_order)
        return indexed_by_sample(table, pd.Index(table["sample"].tolist()))

    @property
    def panel_(self) -> pd.DataFrame:
        """The features that screened views kept, with their direction and their stability."""
        check_is_fitted(self)
        return panel_table(self.panels_, self._strata_names)

    @abstractmethod
    def assess(self, X: Any, *, batches: Any = None) -> Any: ...

    def calibrate(self, X: Any, y: Any = None, groups: Any = None, *, batches: Any = None) -> Self:
        """A copy whose promises hold for the population of these labelled rows.

        Thresholds, intervals or curves are calibrated on these rows alone, which must not be
        training rows. The predictions, and the order of the risks, stay as they are.
        """
        data = self._conform(self._annotated(X, y=y, groups=groups, batches=batches))
        rows = usable_rows(labels := self._labels(data), data, "the calibration")
        data = data.take(rows := rows[calibration_rows(len(rows))])
        outcomes = self._encode_later(labels.iloc[rows])
        views, presence = self._score_all(data)
        weights = presence.float()
        scores = replace(views.float(), present=weights > 0.5)
        subjects = given_subjects(data)
        held = CalibrationSet.fit(
            scores, outcomes, self.ensemble_.outcome.strata(outcomes), subjects
        )
        if scores.present.any(1).float().mean() < 0.5:
            warn("Most of these samples have no familiar view. Check the units, or see --batches.")
        model = copy.deepcopy(self)
        model.calibration_ = replace(
            held,
            presence=weights,
            descriptors=self._describe(data),
            samples=data.samples.to_numpy(),
        )
        model._recalibrate(data, labels.iloc[rows])
        return model

    def explain(self, X: Any, *, top: int | None = None, batches: Any = None) -> pd.DataFrame:
        """What each feature contributes to each sample's answer, the largest in size first.

        A contribution is in log odds of the predicted class against the runner-up, in the units of
        a number, or in those of a risk. A sample's add up to its answer less an average sample's,
        and their sum within a view is that view's. They are integrated gradients. Each row of the
        table has its sample's index.

        Args:
            top: how many features to list for each sample; by default all that the model reads.
        """
        (COUNT | one_of(None)).check("top", top)
        given = self._matched(self._in_batches(X, batches))
        with quietly():
            data = self._conform(given)
        return self._explain(given, data, top)

    def _explain(self, given: MultiViewData, data: MultiViewData, top: int | None) -> pd.DataFrame:
        """For the same rows as `_matched` and as `_conform` give them."""
        given_views, tables = {view.name: view for view in given.views}, []
        kept = [projection.columns for projection in self.ensemble_.projections]
        for start in range(0, len(data), EXPLAINED_ROWS):
            rows = slice(start, start + EXPLAINED_ROWS)
            scores, weights = self._score_all(chunk := data.take(rows))
            found = self.meta_learner_.fusion(scores, weights)
            answer = self._explained(scores, weights, found.mixture)
            each = contributions(
                self.ensemble_, self.meta_learner_, chunk, weights, found.log_weight, answer
            )
            own = {name: view.take(rows) for name, view in given_views.items()}
            tables.append(explanation(self.schema_, own, chunk.samples, kept, each, top))
        return pd.concat(tables)

    def next_view(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """Samples by views: what measuring a view is expected to tell of the outcome, in nats.

        It is NaN for a view that the sample has. With two classes, 0.69 would settle a toss-up.
        """
        data, fusion = self._conform(self._in_batches(X, batches)), self.meta_learner_.fusion
        runs = list(self._score_views(data))
        scores = torch.cat([fusion(views, presence).mixture for _, views, presence in runs])
        usable = np.concatenate([is_usable(presence) for *_, presence in runs])
        described, gains = self._describe(data), np.full(usable.shape, np.nan)
        patterns, which = np.unique(usable, axis=0, return_inverse=True)
        for p, pattern in enumerate(patterns):
            for v in (v for v, view in enumerate(data.views) if not view.source):
                if len(rows := np.flatnonzero((which.ravel() == p) & ~data.present[:, v])):
                    gains[rows, v] = expected_information(
                        *(fusion, self.calibration_, scores[rows], pattern),
                        [each[rows] for each in described],
                        data.same_source[v],
                    )
        own = [encoding.name for encoding in self.schema_.encodings if not encoding.source]
        return indexed_by_sample(pd.DataFrame(gains, columns=data.view_names)[own], data.samples)

    @abstractmethod
    def _encode_later(self, labels: Any) -> Tensor:
        """The labels of other rows, as the fitted outcome codes them."""

    @abstractmethod
    def _recalibrate(self, data: MultiViewData, labels: Any) -> None:
        """Follow a new `calibration_`, and say if its rows are too few."""

    @abstractmethod
    def _explained(
        self, views: ViewScores, presence: Tensor, fused: Tensor
    ) -> Callable[[Tensor], Tensor]:
        """For these rows, the function from their scores to the (n,) numbers to be explained."""

    def _best_next(self, X: Any, table: pd.DataFrame) -> Array:
        """(n,) the best view to measure for each row that lacks one, unless it is accepted."""
        data, best = self._conform_quietly(X), np.full(len(table), "", dtype=object)
        is_open = ~data.present.all(axis=1) & np.asarray(table.get("decision") != "accept")
        if is_open.any():
            gains = self.next_view(data.take(is_open)).fillna(-1)
            best[is_open] = gains.idxmax(axis=1).where(gains.max(axis=1) > 0, "")
        return best

    def _describe(self, data: MultiViewData) -> list[Array]:
        each = zip(self.ensemble_.projections, data.views, strict=True)
        return [projection.describe(view) for projection, view in each]

    @property
    @abstractmethod
    def _strata_names(self) -> Array: ...

    @abstractmethod
    def _answer(self, scores: Tensor) -> Array:
        """(n,) what fused scores predict: a class's position, a number or a risk."""

    @abstractmethod
    def _audit_columns(self, audit: Audit, rows: Array) -> dict[str, Array]:
        """Some training rows' outcomes, and what is predicted for them out of fold."""

    def _prediction_table(self, X: Any) -> pd.DataFrame:
        return self.assess(X).to_frame()

    def _fit_engine(
        self,
        data: MultiViewData,
        y: Tensor,
        groups: Array | None,
        outcome: Outcome,
        rng: np.random.Generator,
    ) -> tuple[ViewScores, Tensor]:
        """Fit all that every outcome needs. Returns out-of-fold scores, and their outcomes."""
        subjects, device = find_subjects(data, groups), choose_device(self.device)
        named = [self.learners] if isinstance(self.learners, str) else list(self.learners)
        config = configure(
            None if named == ["auto"] else named, outcome, self._limits(data), y, device
        )
        strata, kept = outcome.strata(y), calibration_rows(len(y))
        scored = np.union1d(kept, sample_rows(strata, MAX_META_ROWS, FIRST_OF_STRATUM, rng))
        scores = cross_fit(data, y, subjects, scored, config, rng, self.verbose)
        self.meta_learner_ = MetaLearner.fit(scores, rng)
        held_out = self.meta_learner_.stacker(scores.held_out)
        self.ensemble_ = fit_ensemble(data, y, np.arange(len(y)), scores.config, rng)
        held = held_out[scored.searchsorted(kept)]
        self.calibration_ = replace(
            CalibrationSet.fit(held, y[kept], strata[kept], subjects[kept]),
            descriptors=self._describe(data.take(kept)),
        )
        self.doubts_ = Audit.fit(
            data,
            y,
            subjects,
            scores,
            meta_learner=self.meta_learner_,
            final=self.ensemble_,
            answer=self._answer,
            verbose=self.verbose,
        )
        self._learn_features(data, strata, subjects, scores, rng)
        for v in np.flatnonzero(self.calibration_.informative_gaps):
            notify(
                f"Which samples have view {data.view_names[v]!r} is related to the outcome. That "
                "may not hold for new samples, so a missing view is not taken as evidence."
            )
        return held_out, scores.y

    def _learn_features(
        self,
        data: MultiViewData,
        strata: Array,
        subjects: Array,
        scores: OutOfFoldScores,
        rng: np.random.Generator,
    ) -> None:
        """Of the features that the ensemble reads: what is familiar, their panels, their names."""
        kept, self.familiarity_, self.panels_ = {}, [], []
        for v, projection in enumerate(self.ensemble_.projections):
            having = np.flatnonzero(data.views[v].present)
            rows = having[sample_rows(strata[having], MAX_ROWS, FIRST_OF_STRATUM, rng)]
            view = data.views[v].take(rows := np.sort(rows))
            kept[view.name] = columns = projection.columns
            familiar = Familiarity.fit(view, rng, subjects[rows], columns[projection.strongest])
            self.familiarity_.append(_unless_too_rare(familiar, view, len(data)))
            if (len(columns) < view.width or scores.config.limits[v]) and view.form != "embedding":
                by_fold = [ensemble.projections[v].columns for ensemble in scores.ensembles]
                self.panels_.append(
                    Panel.fit(view, strata[rows], strata.max() + 1, columns, by_fold)
                )
        encodings = tuple(e.needing(kept[e.name]) for e in self.schema_.encodings)
        self.schema_ = replace(self.schema_, encodings=encodings)

    def _score_views(self, X: Any) -> Iterator[tuple[MultiViewData, ViewScores, Tensor]]:
        """Runs of rows, their views' scores and their (n, V) presence, in float64."""
        like = torch.zeros((), dtype=torch.float64, device=choose_device(self.device))
        for chunk in self._conform(X).chunks("Predicting"):
            each = zip(chunk.views, self.familiarity_, strict=True)
            presence = torch.from_numpy(np.column_stack([weigh(view) for view, weigh in each]))
            yield chunk, self.meta_learner_.stacker(self.ensemble_(chunk, like)), presence

    def _score_all(self, X: Any) -> tuple[ViewScores, Tensor]:
        _, views, presence = zip(*self._score_views(X), strict=True)
        return ViewScores.join(views), torch.cat(presence)

    def _fused(self, X: Any) -> Iterator[Tensor]:
        for _, views, presence in self._score_views(X):
            yield self.meta_learner_.fusion(views, presence).mixture

    def _view_fields(
        self,
        chunk: MultiViewData,
        views: ViewScores,
        presence: Tensor,
        found: Hypotheses,
    ) -> dict[str, Any]:
        """The fields of a `ScalarAssessment`."""
        own = self._answer(presence[..., None] * views.scores[:, : presence.shape[1]])
        return {
            "samples": chunk.samples.to_numpy(),
            "views": np.array(chunk.view_names, dtype=object),
            "prediction": self._answer(found.mixture),
            "conflict": found.conflict.numpy(),
            "view_present": chunk.present,
            "view_prediction": np.where(chunk.present, own, np.nan),
            "view_reliability": (presence * (1 - found.swapped)).numpy(),
            "_index": chunk.samples,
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


def _unless_too_rare(fitted: Familiarity, view: View, n_rows: int) -> Familiarity:
    if (count := int(view.present.sum())) >= min(MIN_VIEW_ROWS, n_rows / 2):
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
