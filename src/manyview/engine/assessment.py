"""What a model thinks of each sample, and of each of its views."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from manyview.data.matrices import Array
from manyview.data.views import as_word
from manyview.encoding.preparer import Prepared
from manyview.engine.answers import indexed_by_sample
from manyview.engine.rows import ByRow
from manyview.messages import counted
from manyview.notebook import Card
from manyview.opinions.opinion import Opinion, conflict_matrix

SUSPECT_BELOW = 0.5  # a suspect view is more likely wrong than right,
SUSPECT_MARGIN = 0.3  # and this much less reliable than every other
NO_OPINION = 1 - 1e-6  # the uncertainty from which a view names no class
BY_CLASS_OR_VIEW = ("probability:", "prediction:", "risk:", "reliability:")  # of a table's columns


@dataclass(frozen=True, eq=False, repr=False)
class ViewAssessment(ABC):
    """What every assessment says of n samples and their V views, whatever the outcome.

    Attributes:
        index: the samples' own index.
        views: (V,) the views' names, in the order given at fitting.
        view_source: (V,) each view's position; for a text's embedding, that of the text's words.
        view_present: (n, V) whether the sample has each view.
        view_reliability: (n, V) how far each view is believed, from 0 to 1; 0 if it is missing.
            It is low if the view is unlike any training row, if values that matter in it are
            unknown, or if it fits neither the outcome nor the sample that the other views describe.
        conflict: (n,) the disagreement between the views in all, from 0 to 1.
    """

    index: pd.Index
    views: Array
    view_source: Array
    view_present: Array
    view_reliability: Array
    conflict: Array

    @staticmethod
    def common_fields(prepared: Prepared, conflict: Array, reliability: Array) -> dict[str, Any]:
        """Return the fields of this class, given the reliability in the inner order of views."""
        schema = prepared.schema
        names, order = schema.view_names, schema.given_order
        sources = [names.index(view.source or view.name) for view in schema.encodings]
        return {
            "index": prepared.samples,
            "views": np.array(names, dtype=object),
            "view_source": np.array(sources),
            "view_present": prepared.data.present[:, order],
            "view_reliability": reliability[:, order],
            "conflict": conflict,
        }

    def __repr__(self) -> str:
        return f"Assessment\n{self.to_frame().iloc[:, 1:6]}"

    def _repr_html_(self) -> str:
        title = f"Assessment of {counted(len(self.index), 'sample')}"
        table = self.to_frame().drop(columns="sample")
        overall = table.loc[:, ~table.columns.str.startswith(BY_CLASS_OR_VIEW)]
        return Card(title, ("to_frame() also has what each view says.",), (overall,)).to_html()

    @property
    def samples(self) -> Array:
        """(n,) the samples' names."""
        return self.index.to_numpy()

    @property
    def suspect_view(self) -> Array:
        """(n,) the view to doubt, or an empty string unless one stands out from the others.

        To stand out, its reliability must be below 0.5, and 0.3 below every other's. Between two
        views a conflict shows, but its culprit often cannot be known, and then none is named.
        """
        reliability = np.where(self.view_present, self.view_reliability, np.inf)
        for view, source in enumerate(self.view_source):
            if view != source:  # a text's words and its embedding are one suspect
                reliability[:, source] = reliability[:, [view, source]].min(axis=1)
                reliability[:, view] = np.inf
        padded = np.pad(reliability, ((0, 0), (0, 1)), constant_values=np.inf)  # for a lone view
        lowest, next_lowest = np.sort(padded, axis=1).T[:2]
        stands_out = (lowest < SUSPECT_BELOW) & (next_lowest > lowest + SUSPECT_MARGIN)
        return np.where(stands_out, self.views[reliability.argmin(axis=1)], "")

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""

    def _frame(self, columns: dict[str, Any], answer: str, by_view: Array) -> pd.DataFrame:
        """Return the columns between the samples' names and what each view says."""
        columns = {"sample": self.samples, **columns}
        reliability = np.where(self.view_present, self.view_reliability, np.nan)
        for v, view in enumerate(self.views):
            columns[f"{answer}:{view}"] = by_view[:, v]
            columns[f"reliability:{view}"] = reliability[:, v]
        return indexed_by_sample(pd.DataFrame(columns), self.index)


@dataclass(frozen=True, eq=False)
class Opinions(ByRow):
    """The fields of an `Assessment` that a model computes, with the views in the inner order."""

    belief: Array
    uncertainty: Array
    conflict: Array
    view_probability: Array
    view_uncertainty: Array
    view_reliability: Array
    view_conflict: Array

    @classmethod
    def of(
        cls, overall: Opinion, local: Opinion, base_rate: Array, reliability: Array, conflict: Array
    ) -> Self:
        """Gather (n,) overall opinions and the (V, n) local ones of the views."""
        return cls(
            belief=overall.belief,
            uncertainty=overall.uncertainty,
            conflict=conflict,
            view_probability=np.swapaxes(local.probability(base_rate), 0, 1),
            view_uncertainty=local.uncertainty.T,
            view_reliability=reliability,
            view_conflict=conflict_matrix(local, base_rate),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(ViewAssessment):
    """The result of a classifier's `assess`, for n samples, V views and K classes.

    Attributes:
        classes: (K,) the class labels.
        base_rate: (K,) the class probabilities when there is no evidence.
        belief: (n, K) the fused opinion's belief in each class.
        uncertainty: (n,) one minus the total belief; 1 means no evidence. It is not one minus the
            confidence: a sample that is clearly A or B, and not C, has little of it.
        view_probability: (n, V, K) each view's own class probabilities.
        view_uncertainty: (n, V) each view's own uncertainty.
        view_conflict: (n, V, V) the disagreement between every two views, from 0 to 1.
    """

    classes: Array
    base_rate: Array
    belief: Array
    uncertainty: Array
    view_probability: Array
    view_uncertainty: Array
    view_conflict: Array

    @staticmethod
    def of(
        prepared: Prepared, classes: Array, base_rate: Array, opinions: Opinions
    ) -> "Assessment":
        """Return the assessment of prepared rows, with the views in the order given at fitting."""
        order = prepared.schema.given_order
        return Assessment(
            **ViewAssessment.common_fields(prepared, opinions.conflict, opinions.view_reliability),
            classes=classes,
            base_rate=base_rate,
            belief=opinions.belief,
            uncertainty=opinions.uncertainty,
            view_probability=opinions.view_probability[:, order],
            view_uncertainty=opinions.view_uncertainty[:, order],
            view_conflict=opinions.view_conflict[:, order][:, :, order],
        )

    @property
    def probability(self) -> Array:
        """(n, K) `belief + uncertainty * base_rate`."""
        return self.belief + self.uncertainty[:, None] * self.base_rate

    @property
    def prediction(self) -> Array:
        """(n,) the most probable class."""
        return self.classes[self.probability.argmax(axis=1)]

    @property
    def confidence(self) -> Array:
        """(n,) the probability of the prediction."""
        return self.probability.max(axis=1)

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""
        columns = {
            "prediction": self.prediction,
            "confidence": self.confidence,
            "uncertainty": self.uncertainty,
            "conflict": self.conflict,
            "suspect_view": self.suspect_view,
            **self._promises(),
            **probability_columns(self.classes, self.probability),
        }
        by_view = self.classes.astype(object)[self.view_probability.argmax(axis=2)]
        by_view[self.view_uncertainty > NO_OPINION] = None
        return self._frame(columns, "prediction", by_view)

    def _promises(self) -> dict[str, Any]:
        """Return further columns, from a classifier that promises a coverage or an error."""
        return {}


@dataclass(frozen=True, eq=False, repr=False)
class TrustedAssessment(Assessment):
    """The result of `TrustedClassifier.assess`, which adds a set and a decision.

    `conflict` is the probability that some view is another sample's.

    Attributes:
        prediction_set: (n, K) the classes that cannot be ruled out. It is never empty.
        reason: (n,) why a sample is referred: `no data`, `unfamiliar`, `views disagree`,
            `ambiguous`, or `uncertified` if the training rows support no threshold at all. It is
            empty for one that is accepted. A sample is `unfamiliar` if a view or its values lie far
            from the training rows, or if it is unlike the members of its predicted class.
    """

    prediction_set: Array
    reason: Array

    @property
    def accepted(self) -> Array:
        """(n,) whether the prediction is sure enough for the error that the user can bear."""
        return self.reason == ""

    @property
    def decision(self) -> Array:
        """(n,) `accept` or `refer`."""
        return np.where(self.accepted, "accept", "refer").astype(object)

    def _promises(self) -> dict[str, Any]:
        names = self.classes.astype(str)
        sets = ["|".join(names[members]) for members in self.prediction_set]
        return {"decision": self.decision, "reason": self.reason, "prediction_set": sets}


@dataclass(frozen=True, eq=False, repr=False)
class ScalarAssessment(ViewAssessment):
    """One number for each of n samples, and one from each of its V views.

    `conflict` is the probability that some view is another sample's.

    Attributes:
        prediction: (n,) the expected value, or the risk.
        view_prediction: (n, V) each view's own answer; NaN where it is missing.
    """

    prediction: Array
    view_prediction: Array

    def _scalar_frame(self, answer: str, details: dict[str, Array]) -> pd.DataFrame:
        columns = {answer: self.prediction, **details}
        columns |= {"conflict": self.conflict, "suspect_view": self.suspect_view}
        return self._frame(columns, answer, self.view_prediction)


@dataclass(frozen=True, eq=False, repr=False)
class NumberAssessment(ScalarAssessment):
    """The result of `TrustedRegressor.assess`.

    Attributes:
        lower: (n,) the lower bound of each sample's interval.
        upper: (n,) the upper bound.
    """

    lower: Array
    upper: Array

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""
        return self._scalar_frame("prediction", {"lower": self.lower, "upper": self.upper})


@dataclass(frozen=True, eq=False, repr=False)
class SurvivalAssessment(ScalarAssessment):
    """The result of `TrustedSurvival.assess`, whose `prediction` is the risk.

    Attributes:
        median_time: (n,) when the survival curve reaches a half; NaN if not within the follow-up.
        times: the times that were asked for.
        survival: (n, times) the chance of no event by those times.
        causes: the codes of the events.
        incidence: (n, causes, times) the chance of each event by those times.
    """

    median_time: Array
    times: Array
    survival: Array
    causes: Array
    incidence: Array

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""
        times = [as_word(time) for time in self.times.tolist()]
        curve = {f"survival:{time}": self.survival[:, t] for t, time in enumerate(times)}
        if len(self.causes) > 1:
            for k, cause in enumerate(self.causes):
                for t, time in enumerate(times):
                    curve[f"incidence:{cause}:{time}"] = self.incidence[:, k, t]
        return self._scalar_frame("risk", {"median_time": self.median_time, **curve})


def probability_columns(names: Array, probability: Array) -> dict[str, Array]:
    """Return the columns `probability:NAME` of a table of results."""
    return {
        f"probability:{name}": column for name, column in zip(names, probability.T, strict=True)
    }
