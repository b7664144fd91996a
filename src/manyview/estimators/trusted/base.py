"""What the default predictors and the panels share: all that is asked of their engine."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from manyview.data.matrices import Array
from manyview.data.sampling import subsample
from manyview.data.views import MultiViewData, View
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.partitions import is_divided, map_partitions, partitions
from manyview.encoding.preparer import Prepared
from manyview.encoding.row_hashes import RowHashes
from manyview.engine.answers import Answers
from manyview.engine.conformal.calibration import MAX_ROWS
from manyview.engine.engine import Engine, Head
from manyview.engine.explanation import explain_by_sample
from manyview.engine.information import next_view_gains
from manyview.engine.records import TrainingRecords
from manyview.engine.scored import Scored, map_chunks
from manyview.engine.shift import Drift
from manyview.estimators.rules import COUNT, one_of
from manyview.estimators.supervised import SupervisedEstimator
from manyview.fitting.overlap import fitted_rows
from manyview.fitting.recalibration import calibration_on, reliance_on
from manyview.messages import InputError, Option, counted, listing, notify
from manyview.notebook import Card
from manyview.outcomes.base import usable_rows
from manyview.persistence.model_file import Sections
from manyview.threads import count_threads, serial_algebra


@dataclass(eq=False, repr=False, kw_only=True)
class TrustedEstimator(SupervisedEstimator, Generic[Head]):
    """A predictor with promises, which are calibrated on rows that were held out."""

    _holds_out_rows: ClassVar[bool] = True

    n_jobs: int | None = None

    def fit(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        batches: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the samples that have a label and at least one view.

        Args:
            X: a table, a dict or list of views, an AnnData, a MuData, or `MultiViewData`. A
                table is an array, one of pandas, polars or Arrow, or a list of dicts.
            y: a label for each sample, NaN for none. It defaults to the labels that `X` carries.
                A string names a column of `obs`, as it does for `groups`.
            groups: the subject of each row. A subject's rows are held out together. By default, a
                column of subjects or near copies are looked for; False says that the rows are
                independent.
            batches: the batch of each row, whose location and scale are then corrected. The
                predicting methods take it too.
            sample_weight: how much each sample counts, paired with the samples as `y` is. The
                answers and the promises are then for the population that the weights describe.
                Only their ratios matter, and a sample of weight 0 is left out.

        Returns:
            The fitted estimator.
        """
        return self._learn(X, y, groups, batches, sample_weight)

    @property
    def audit_(self) -> pd.DataFrame:
        """The training rows, the most doubtful first, with the samples' own index.

        `flagged` marks those whose label or one of whose views probably belongs to another sample.
        A loaded model has it only if it was saved with `training_records=True`.
        """
        records = self.records_
        return records.audit_table(records.ranking, self.preparer_.schema)

    @property
    def records_(self) -> TrainingRecords:
        """What is known of each training row, from which `audit_` is made."""
        check_is_fitted(self)
        if self.engine_.records is None:
            raise AttributeError(
                "This model was saved without its audit and its samples' names. To keep them, "
                "save the fitted model with `training_records=True`."
            )
        return self.engine_.records

    @property
    def familiarity(self) -> Sequence[Familiarity | None]:
        return self.engine_.predictor.familiarity

    def calibrate(
        self,
        X: Any,
        y: Any = None,
        groups: Any = None,
        *,
        batches: Any = None,
        probabilities: bool = False,
    ) -> Self:
        """Make a copy whose promises hold for the population of these labelled samples.

        Its thresholds, intervals or curves are calibrated on these samples alone. Any that the
        model was fitted on are left out; a model that was saved without its training records stops
        if it cannot tell which they are. The predictions stay as they are, unless `probabilities`
        is given, and so does the order of the risks.

        Of more than 10,000 samples, so many are drawn at random. It says when they are too few:
        a coverage of 90% needs 9, and survival curves need about 20 events.

        Args:
            X: the samples.
            y: their labels, as for `fit`.
            groups: the subject of each row, as for `fit`.
            batches: each sample's batch, to correct.
            probabilities: whether to fit a classifier's probabilities to these samples too, by a
                slope and an offset for each class. With two classes, the samples keep their order.
                Survival curves are always fitted: a panel's by its baseline, and with this option
                by a slope too. A panel's formula changes with them.

        Returns:
            The calibrated copy. This model is left as it is.
        """
        prepared = self.prepare_cohort(X, y, groups=groups, batches=batches)
        scored = self.answer(prepared.take(self._calibration_rows(prepared)))
        return self._calibrated(scored, probabilities)

    def explain(self, X: Any, *, top: int | None = None, batches: Any = None) -> pd.DataFrame:
        """Say what each feature contributes to each sample's answer.

        A contribution is in log odds of the predicted class against the runner-up, in the units of
        a number, or in those of a risk. A sample's add up to its answer less an average sample's,
        and their sum within a view is that view's. They are Shapley values for the trees, and
        integrated gradients for the other learners. In a panel they are the formula's terms.

        Args:
            X: the samples.
            top: how many features to list for each sample; by default all that the model reads.
            batches: each sample's batch, to correct.

        Returns:
            The columns `sample`, `view`, `feature`, `value` and `contribution`, with each sample's
            largest first. Each row has its sample's index.
        """
        (COUNT | one_of(None)).check("top", top)
        return explain_by_sample(self.answer(self.prepare(X, batches=batches)), top)

    def next_view(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """Say how much measuring each missing view is expected to tell of the outcome.

        Args:
            X: the samples.
            batches: each sample's batch, to correct.

        Returns:
            Samples by views, in nats; NaN for a view that the sample has. With two classes, 0.69
            would settle a toss-up.
        """
        return next_view_gains(self.answer(self.prepare(X, batches=batches)))

    @abstractmethod
    def answer(self, prepared: Prepared) -> Scored[Head, Any]: ...

    def drift(self, prepared: Prepared) -> Drift:
        return Drift.of(prepared, self.familiarity, self.engine_.predictor.reliance)

    def answer_without(self, answers: Answers, hidden: Array) -> Scored[Head, Any]:
        assert isinstance(answers, Scored)
        return answers.hiding(hidden)

    def calibrated_on(self, scored: Scored[Head, Any], probabilities: bool = False) -> Self:
        """Do what `calibrate` does, for rows that have been scored."""
        return self._calibrated(scored.take(self._calibration_rows(scored.prepared)), probabilities)

    def without_records(self) -> Self:
        model = super().without_records()
        calibration = self.engine_.calibration.without_records()
        model.engine_ = replace(self.engine_, calibration=calibration, records=None)
        return model

    def _calibrated(self, scored: Scored[Head, Any], probabilities: bool) -> Self:
        data = scored.prepared.data
        target = self.later_target(self.later_labels(data)).with_groups(data.groups)
        self._check_calibration_target(target)
        model = copy.copy(self)
        model.engine_ = self._recalibrated(scored, target, probabilities)
        model._tell_if_too_few()
        return model

    def _calibration_rows(self, prepared: Prepared) -> Array:
        """Return enough of the labelled rows that the model was not fitted on."""
        rows = usable_rows(self.later_labels(prepared.data), prepared.data, "the calibration")
        was_fitted = fitted_rows(prepared, self.engine_, rows)[rows]
        if was_fitted.all():
            raise InputError(
                "The model was fitted on all of these samples, so they cannot calibrate it. Give "
                "other samples."
            )
        if was_fitted.any():
            n_fitted = counted(was_fitted.sum(), "sample")
            notify(f"Left out of the calibration: {n_fitted} that the model was fitted on.")
        unseen = rows[~was_fitted]
        return subsample(unseen, MAX_ROWS)

    def _check_calibration_target(self, target: Any) -> None:
        """Refuse labels on which no promise can be calibrated."""

    def _recalibrated(
        self, scored: Scored[Head, Any], target: Any, probabilities: bool
    ) -> Engine[Head]:
        """Return the engine that scored these rows, calibrated on them alone.

        A subclass that refits its formula does so first, and one that refits its head afterwards.
        """
        hashes = RowHashes.fit(scored.prepared.data)
        calibration = replace(calibration_on(scored, target), hashes=hashes)
        predictor = replace(scored.predictor, reliance=reliance_on(scored))
        return replace(scored.engine, predictor=predictor, calibration=calibration)

    def _tell_if_too_few(self) -> None:
        """Say so if the rows of a new calibration cannot support the model's promises."""

    def _need_only_read_columns(self, data: MultiViewData) -> None:
        self.preparer_ = self.preparer_.needing(data, self.engine_.predictor.columns)

    def _by_chunk(self, X: Any, batches: Any, answer: Callable[[Any], Array]) -> Array:
        """Return one answer of each row's pass, which must not depend on the other rows.

        Many rows are encoded, answered and dropped a partition at a time. Rows in batches are
        prepared together, since a batch is corrected from all that it has.
        """

        def of_chunk(chunk: MultiViewData) -> Array:
            return answer(self.answer(Prepared(self.preparer_, chunk)))

        def of_rows(prepared: Prepared) -> Array:
            return np.concatenate(map_chunks(of_chunk, prepared.data, self.n_jobs))

        check_is_fitted(self)
        if isinstance(X, Prepared):
            return of_rows(self.prepare(X, batches=batches))
        data, given = self._match(X, batches=batches)
        if data.batches is not None or not is_divided(len(data)):
            return of_rows(self._encode(data, given))
        with serial_algebra:
            return np.concatenate(list(map(of_rows, self._encode_partitions(data, given))))

    def _encode_partitions(
        self, data: MultiViewData, given: Mapping[str, View]
    ) -> Iterator[Prepared]:
        """Yield matched rows as numbers, in partitions that have a chunk for each thread."""

        def encode(rows: slice) -> Prepared:
            views = {name: view.take(rows) for name, view in given.items()}
            return self._encode(data.take(rows), views)

        self.preparer_.tell_of_gap_codes(given)
        width = sum(len(encoding.sources) for encoding in self.preparer_.schema.encodings)
        runs = partitions(len(data), width, count_threads(self.n_jobs))
        return map_partitions(encode, runs, "Predicting")

    def _setting(self, name: str, override: Any) -> Any:
        """Return an argument's value, or the model's parameter of that name if it is None."""
        value = getattr(self, name) if override is None else override
        self._all_rules()[name].check(name, value)
        return value

    def _card(self) -> Card:
        records = self.engine_.records
        if records is None:
            return super()._card().adding("It holds no training records.")
        n_samples = counted(len(records.samples), "sample")
        n_flagged = len(records.flagged)
        return super()._card().adding(f"Fitted on {n_samples}. The audit flags {n_flagged:,}.")

    def _sections(self) -> Sections:
        return {
            **super()._sections(),
            "predictor": self.engine_.predictor,
            "calibration": self.engine_.calibration,
            "records": self.engine_.records,
        }

    def _restore(self, sections: Mapping[str, Any]) -> None:
        super()._restore(sections)
        self.engine_: Engine[Head] = Engine(
            sections["predictor"], sections["calibration"], sections["records"]
        )


def with_head(engine: Engine[Head], head: Head) -> Engine[Head]:
    """Return the same engine with another head."""
    return replace(engine, predictor=replace(engine.predictor, head=head))


def refuse_unknown(parameter: str, given: Mapping[Any, Any], noun: str, known: list[Any]) -> None:
    """Stop if a parameter's dict has a key that is none of the `known` views or classes."""
    if unknown := [key for key in given if key not in known]:
        raise InputError(
            Option(parameter),
            f" names the {noun} {listing(unknown)}, but the data has {listing(known)}.",
        )
