"""The default model of the time to an event, and what it shares with a panel."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from manyview.data.event_codes import ask_for_event
from manyview.data.events import (
    CAUSE_COLUMN,
    VALUE_COLUMN,
    cause_of,
    event_value_of,
    with_event_value,
)
from manyview.data.matrices import Array
from manyview.data.views import Labels, MultiViewData
from manyview.encoding.preparer import Prepared
from manyview.engine.assessment import SurvivalAssessment
from manyview.engine.engine import Engine
from manyview.engine.scored import Scored
from manyview.engine.survival import ScoredSurvival, SurvivalHead
from manyview.estimators.trusted.base import TrustedEstimator, with_head
from manyview.estimators.trusted.stacked import StackedEstimator
from manyview.fitting.recalibration import fit_recalibration
from manyview.messages import InputError, counted, listing, warn
from manyview.outcomes.labels import survival_labels
from manyview.outcomes.survival import SurvivalTarget

FEW_EVENTS = 20  # with fewer, the standard error of C is above 0.07


@dataclass(eq=False, repr=False, kw_only=True)
class SurvivalEstimator(TrustedEstimator[SurvivalHead]):
    """A model of the time to an event, or to the first of several."""

    target_type = SurvivalTarget
    # With metadata routing on, a pipeline's `score` fails unless its last step knows this name.
    __metadata_request__score = {"sample_weight": None}  # noqa: RUF012

    cause: int | str | None = None

    @property
    def causes_(self) -> Array:
        """The codes of the events, in the order of `predict_incidence`."""
        check_is_fitted(self)
        return self.engine_.predictor.head.causes(self.engine_.predictor.outcome)

    @property
    def fitted_event(self) -> tuple[str, bool] | None:
        """The value that marked the event in training, if known, and whether others compete."""
        value = self.engine_.predictor.head.event_value
        competes = self.cause is not None or len(self.causes_) > 1
        return None if value is None else (value, competes)

    def predict(self, X: Any, *, batches: Any = None) -> Array:
        """Predict each sample's risk.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            batches: each sample's batch, to correct.

        Returns:
            (n,) log hazard ratios against all the training samples: higher for an earlier event.
            With competing events they are those of the `cause`'s subdistribution, and so rank its
            incidence.
        """
        return self._by_chunk(X, batches, lambda scored: scored.prediction)

    def predict_survival(
        self, X: Any, times: Sequence[float] | Array, *, batches: Any = None
    ) -> Array:
        """Predict each sample's survival curve.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            times: those at which to give it, in the unit of the training times.
            batches: each sample's batch, to correct.

        Returns:
            (n, times) the probability of being free of any event after each time. It is NaN beyond
            the longest follow-up in training, of which nothing is known.
        """
        return self.answer(self.prepare(X, batches=batches)).survival(times)

    def predict_incidence(
        self, X: Any, times: Sequence[float] | Array, *, batches: Any = None
    ) -> Array:
        """Predict each sample's cumulative incidence of each cause.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            times: those at which to give it, in the unit of the training times.
            batches: each sample's batch, to correct.

        Returns:
            (n, causes, times) the probability that each of `causes_` comes first, and by each time.
            With `predict_survival` they sum to one.
        """
        return self.answer(self.prepare(X, batches=batches)).incidences(times)

    def assess(
        self, X: Any, *, times: Sequence[float] | Array = (), batches: Any = None
    ) -> SurvivalAssessment:
        """Give each sample's risk, median time and survival, and what each of its views says.

        Args:
            X: the samples, in any form that `fit` takes. They may lack views.
            times: those at which to give the survival.
            batches: each sample's batch, to correct.

        Returns:
            The assessment. Its `to_frame()` is the table that `manyview predict` writes.
        """
        return self.answer(self.prepare(X, batches=batches)).at(times).assessment

    def score(self, X: Any, y: Any = None, *, batches: Any = None) -> float:
        """Measure Harrell's C on the labelled samples.

        Args:
            X: the samples.
            y: their times and events, paired with them as in `fit`.
            batches: each sample's batch, to correct.

        Returns:
            The share of the comparable pairs whose order of events is foretold.
        """
        return self._score(X, y, None, batches)

    def answer(self, prepared: Prepared) -> ScoredSurvival:
        return ScoredSurvival.of(self.engine_, prepared, self.n_jobs)

    @property
    def named_cause(self) -> int | str | None:
        return self.cause

    def check_labels(self, labels: Labels) -> Labels:
        return survival_labels(labels, self.cause)

    def later_labels(self, data: MultiViewData) -> Labels:
        head = self.engine_.predictor.head
        is_named = isinstance(data.y, pd.DataFrame) and VALUE_COLUMN in data.y
        labels = survival_labels(data.y) if is_named else self.labels_of(data)
        named = event_value_of(labels)
        if is_named and head.event_value and str(named).casefold() != head.event_value.casefold():
            warn(
                f"The model's event was {head.event_value!r} in training, and {named!r} is taken "
                "for it here. The results hold only if those are the same event."
            )
        code = cause_of(labels) if is_named else self._code_of_event(labels)
        event = labels["event"]
        if not is_named and self.fitted_event == (str(code), False):  # the others were censored
            event = event.mask(event.notna() & (event != code), 0)
        swapped = event.mask(event == code, head.cause).mask(event == head.cause, code)
        causes = pd.Series(head.cause, labels.index).where(event.notna())
        recoded = labels.assign(event=swapped, **{CAUSE_COLUMN: causes})
        return with_event_value(recoded, head.event_value)

    def later_target(self, labels: Labels) -> SurvivalTarget:
        target = SurvivalTarget.of(labels)
        self.engine_.predictor.head.warn_of_other_unit(target.time)
        return target

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _code_of_event(self, labels: pd.DataFrame) -> int:
        """Return the code of the model's event, in labels for which the user has named none."""
        value, competes = self.fitted_event or ("", False)
        codes = set(labels["event"].dropna()) - {0}
        is_read_by_word = isinstance(self.cause, str) and VALUE_COLUMN in labels
        if is_read_by_word or not codes:
            return cause_of(labels)
        is_code = value.isdecimal()
        if is_code and (int(value) in codes or (competes and max(codes) > 1)):
            return int(value)
        has_own_code = is_code and (competes or value == "0")
        if codes == {1} and not has_own_code:
            return 1
        trained = f"The model's event was {value!r}" if value else "The model had one event"
        raise InputError(
            f"{trained} in training, but the events here are coded "
            f"{listing(sorted(map(int, codes)))}. ",
            ask_for_event(),
        )

    def _head_for(self, target: SurvivalTarget) -> SurvivalHead:
        """Return the head for these training rows, with a warning if they have few events."""
        if target.n_events < FEW_EVENTS:
            warn(
                f"There are only {counted(target.n_events, 'event')}. What a survival model can "
                "learn depends on the events, not on the samples, so expect rough risks and "
                "curves.",
                topic="few events",
            )
        value = target.event_value or (str(target.cause) if target.has_competing else None)
        return SurvivalHead(
            float(target.time.max()),
            float(np.median(target.time)),
            cause=target.cause,
            event_value=value,
        )

    def _check_calibration_target(self, target: SurvivalTarget) -> None:
        target.require_learnable()
        if target.n_events < FEW_EVENTS:
            warn(
                f"There are too few events to calibrate on with any precision: {target.n_events}, "
                f"where {FEW_EVENTS} would do. So the curves stay near those of training."
            )


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedSurvival(SurvivalEstimator, StackedEstimator[SurvivalHead]):
    """Predicts the risk of an event and a survival curve, from right-censored times.

    It is the engine of `TrustedClassifier` with a piecewise exponential model as its outcome: in
    each of a few periods, the views that a sample has give its hazard, as a multiple of the overall
    one. Hazards need not be proportional. Censoring must say nothing of the risk, beyond what the
    views do.

    `y` is a DataFrame or a structured array with the fields `event` and `time`. The event is 0 for
    a censored time, and 1, or 1, 2, ... for competing causes. Each then has its own hazard.

    By default its file holds no names and no training rows, but it is not anonymous.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            name to width or to columns. Names such as `rna:ESR1` need none.
        cause: among competing events, the value of the one that `predict` and the metrics are
            for; by default the first. A column of just 1 and 2 needs it, since R means otherwise.
        learners: names out of `linear`, `kernel`, `trees` and `network`, which are then all
            kept. `auto` lets them race on held-out rows, and drops those that add nothing.
        max_features: the most features that a view may use, as a dict from view to number, or
            one number for all. `panel_` lists those that were chosen.
        text_encoder: a pretrained model for columns of text: its name on the hub, or its folder.
        picture_encoder: the same, for columns of pictures.
        device: `auto`, `cpu` or `cuda`, for those encoders.
        n_jobs: how many threads to use, which does not change the answers. None takes as many as
            `OMP_NUM_THREADS` allows, and -1 all the cores.
        verbose: whether to show a progress bar on a terminal.
        random_state: the seed.

    Attributes:
        causes_: the codes of the events, in the order of `predict_incidence`.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 4))
        >>> time = rng.exponential(np.exp(-X[:, 0]))
        >>> y = pd.DataFrame({"time": time.clip(max=2), "event": time < 2})
        >>> model = TrustedSurvival(views=[2, 2], random_state=0).fit(X, y)
        >>> (model.predict_survival([[-2, 0, 0, 0], [2, 0, 0, 0]], [0.5]) > 0.5).tolist()
        [[True], [False]]
    """

    def _fit(self, data: MultiViewData, target: SurvivalTarget) -> None:
        head = self._head_for(target)
        self._fit_engine(data, target, lambda held_out, rng: head)

    def _recalibrated(
        self, scored: Scored[SurvivalHead, Any], target: SurvivalTarget, probabilities: bool
    ) -> Engine[SurvivalHead]:
        engine = super()._recalibrated(scored, target, probabilities)
        recalibration = fit_recalibration(engine.predictor.fusion, engine.calibration)
        return with_head(engine, replace(engine.predictor.head, recalibration=recalibration))
