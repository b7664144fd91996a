"""Scoring predictions of classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from manyview.analysis.observed import Observed, observed_in
from manyview.analysis.ranking import auc_by_row, auc_leverage
from manyview.analysis.statistics import (
    Columns,
    Estimate,
    log_interval,
    mean_and_error,
    no_interval,
    wilson_interval,
)
from manyview.analysis.tasks.base import BRIER, CALIBRATION, MODEL, Metric, Promise, Score, Task
from manyview.analysis.thresholds import RATES
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, as_word
from manyview.engine.answers import ClassAnswers
from manyview.engine.classes import ScoredClasses
from manyview.estimators.adapter import ClassifierAdapter, standardised
from manyview.messages import InputError, Option, listing, warn
from manyview.outcomes.classes import ClassTarget

N_BINS = 10
SMALLEST_PROBABILITY = 1e-6  # so that a class that a fold lacked costs much, but not everything
SUREST = 1e-4  # for log odds, probabilities stop this far from 0 and 1
CONFIDENT = 0.9
PERCENT = "{:.1%}"
ACCURACY = Score("accuracy", "accuracy", is_share=True)
AUROC = Score("auroc", "AUROC")
POSITIVE_AUROC = Score("positive_auroc", "AUROC of the class")


@dataclass(frozen=True)
class Decisions:
    """The `share` of the predictions that a model accepts, and the `error` among those."""

    share: float
    error: float

    @classmethod
    def of(cls, predictions: pd.DataFrame) -> Self | None:
        """Return None if the model accepts nothing, or makes no decisions."""
        if "decision" not in predictions:
            return None
        accepted = predictions[predictions["decision"] == "accept"]
        if accepted.empty:
            return None
        error = (accepted["prediction"] != accepted["label"]).mean()
        return cls(len(accepted) / len(predictions), error)


def likely_sets(probability: Array, coverage: float) -> Array:
    """Mark the fewest classes whose probabilities add up to `coverage`. They promise nothing."""
    order = np.argsort(-probability, axis=1, kind="stable")
    ranked = np.take_along_axis(probability, order, axis=1)
    enters = ranked.cumsum(axis=1) - ranked < coverage - 1e-9
    return np.take_along_axis(enters, order.argsort(axis=1), axis=1)


def balanced_accuracy(held_out: Columns) -> float:
    sizes = np.bincount(held_out["label"])
    hits = np.bincount(held_out["label"], held_out["accuracy"])
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def macro_f1(held_out: Columns) -> float:
    both = np.bincount(np.concatenate([held_out["label"], held_out["prediction"]]))
    hits = np.bincount(held_out["label"], held_out["accuracy"], len(both))
    return float(np.mean(2 * hits[both > 0] / both[both > 0]))


def auroc_by_row(probability: Array, labels: Array) -> Array:
    """Return (n,) pseudo-values of the mean AUROC of each class against the rest.

    Their mean is the AUROC, and their spread gives its error (DeLong et al., 1988). They are NaN
    for rows of one class.
    """
    classes = np.unique(labels)
    if len(classes) < 2:
        return np.full(len(labels), np.nan)
    return np.mean([auc_by_row(probability[:, k], Observed(labels == k)) for k in classes], axis=0)


def auroc_leverage(labels: Array) -> Array:
    """Return (n,) the weight of each row's own ranking in `auroc_by_row`. Their mean is 2."""
    return np.mean([auc_leverage(Observed(labels == k)) for k in np.unique(labels)], axis=0)


def calibration_bins(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the mean confidence, the accuracy and the size of each tenth of the confidence."""
    bins = held_out[["confidence", "accuracy"]].groupby(_bin(held_out["confidence"].to_numpy()))
    return bins.mean().assign(size=bins.size())


def calibration_error(held_out: Columns) -> float:
    confidence = held_out["confidence"]
    if np.isnan(confidence).any():
        return np.nan
    gaps = np.bincount(_bin(confidence), confidence - held_out["accuracy"])
    return float(np.abs(gaps).sum() / len(confidence))


def _bin(confidence: Array) -> Array:
    return np.minimum(N_BINS * confidence, N_BINS - 1).astype(int)


def logistic_regression(data: MultiViewData) -> Any:
    """Return a model of standardised features, with scikit-learn's default penalty."""
    return standardised(LogisticRegression(max_iter=1000), data)


OF_ALL_CLASSES = {
    "accuracy": Metric("accuracy", PERCENT),
    "balanced_accuracy": Metric("balanced accuracy", PERCENT, balanced_accuracy),
    "macro_f1": Metric("macro F1", PERCENT, macro_f1),
    "auroc": Metric("AUROC", leverage="leverage"),
    "log_loss": Metric("log loss", "{:.2f}", interval=log_interval),
    "calibration_error": Metric(
        "calibration error", PERCENT, calibration_error, interval=no_interval
    ),
    "set_coverage": Metric("sets that hold the label", PERCENT),
    "set_size": Metric("classes in a set", "{:.2f}", interval=log_interval),
}


@dataclass(frozen=True)
class Classification(Task[ClassTarget, ClassAnswers]):
    """Scores classes. `positive` is the position of the class of interest, if there is one."""

    primary = ACCURACY
    simple = "logistic regression"
    trivial = "majority class"
    support_noun = "log odds of the label"
    stratum_noun = "class"
    verdicts = ("wrong", "right")
    adapter = ClassifierAdapter

    coverage: float
    positive: int | None = None

    @classmethod
    def of(cls, target: ClassTarget, coverage: float, horizon: float | None) -> Self:
        return cls(target, coverage)

    def with_positive(self, positive: object) -> Self:
        classes = self.target.classes.tolist()
        if positive is None:
            if len(classes) != 2:
                return self
            first, second = np.bincount(self.target.values, minlength=2)
            return replace(self, positive=int(second <= first))
        if positive in classes:
            return replace(self, positive=classes.index(positive))
        words = [as_word(name) for name in classes]
        if as_word(positive) in words:  # as the command line gives a number or a truth value
            return replace(self, positive=words.index(as_word(positive)))
        raise InputError(
            Option("positive"), f" must be one of {listing(classes, 12)}, not {positive!r}."
        )

    @property
    def metrics(self) -> dict[str, Metric]:
        if self.positive is None:
            return OF_ALL_CLASSES
        metrics = dict(OF_ALL_CLASSES)
        if self.area == POSITIVE_AUROC.name:
            metrics["auroc"] = replace(metrics["auroc"], heading="mean AUROC of the classes")
            heading = f"AUROC of {self.risk_of}"
            metrics[POSITIVE_AUROC.name] = Metric(heading, leverage="positive_leverage")
        return metrics | CALIBRATION | {"brier": BRIER}

    @property
    def risk_of(self) -> str | None:
        return None if self.positive is None else repr(as_word(self.target.classes[self.positive]))

    @property
    def area(self) -> str | None:
        if self.positive is None:
            return None
        return AUROC.name if len(self.target.classes) == 2 else POSITIVE_AUROC.name

    def main_estimates(self, held_out: pd.DataFrame, ranked: pd.DataFrame) -> dict[str, Estimate]:
        accuracy = mean_and_error(held_out["accuracy"].to_numpy(), held_out["subject"].to_numpy())
        if self.area is None or ranked["risk"].isna().any():
            return {"accuracy": accuracy}
        by_row = auc_by_row(ranked["risk"].to_numpy(), observed_in(ranked))
        return {
            self.area: mean_and_error(by_row, ranked["subject"].to_numpy()),
            "accuracy": accuracy,
            **self.estimates(held_out, CALIBRATION),
        }

    def for_fitted(self, answers: ClassAnswers) -> Self:
        unknown = self.target.unknown_to(answers.classes)
        problem = (
            f"The model does not know the class {listing(unknown)}; it has "
            f"{listing(answers.classes)}."
        )
        if set(self.target.as_y().tolist()) <= set(unknown):
            raise InputError(f"{problem} Name the classes as in training.")
        if unknown:
            warn(f"{problem} Those samples count as wrong.")
        return self

    def promised(
        self, answers: ClassAnswers, held_out: pd.DataFrame, predictions: pd.DataFrame
    ) -> Iterator[Promise]:
        if not isinstance(answers, ScoredClasses):
            return
        is_covered = held_out["set_coverage"].to_numpy()
        yield Promise("sets hold the label", answers.coverage, is_covered, "less")
        if answers.max_error is not None:
            wrong = np.where(predictions["decision"] == "accept", 1 - held_out["accuracy"], np.nan)
            yield Promise("error among the accepted", answers.max_error, wrong, "greater")

    def by_class(self, held_out: pd.DataFrame) -> pd.DataFrame:
        subjects = held_out["subject"].to_numpy()
        rows = []
        for k, name in enumerate(self.target.classes):
            is_labelled = held_out["label"].to_numpy() == k
            is_predicted = held_out["prediction"].to_numpy() == k
            is_right = (is_labelled == is_predicted).astype(float)
            row = {"class": name, "n_samples": len(np.unique(held_out["row"][is_labelled]))}
            denominators = (is_labelled, ~is_labelled, is_predicted, ~is_predicted)
            for rate, among in zip(RATES, denominators, strict=True):
                value, error = mean_and_error(is_right[among], subjects[among])
                low, high = wilson_interval(value, error, len(np.unique(subjects[among])))
                row |= {rate: value, f"{rate}_low": low, f"{rate}_high": high}
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def settings(self) -> dict[str, object]:
        positive = None if self.positive is None else self.target.classes.tolist()[self.positive]
        return {"coverage": self.coverage, "positive": positive}

    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        return logistic_regression(data), DummyClassifier()

    def row_scores(self, answers: ClassAnswers, rows: Array) -> Array:
        predicted = self._widen(answers, answers.probability).argmax(axis=1)
        return (predicted == self.target.values[rows]).astype(float)

    def comparison_score(self, held_out: pd.DataFrame) -> Score:
        """Return the AUROC of the class of interest; without it, or probabilities, the accuracy.

        Accuracy cannot see a change in risk that leaves a sample on its side of the threshold.
        """
        if self.area is None or held_out[self.area].isna().all():
            return ACCURACY
        return AUROC if self.area == AUROC.name else POSITIVE_AUROC

    def refit_scores(self, answers: ClassAnswers, rows: Array) -> dict[str, Array]:
        scores = super().refit_scores(answers, rows)
        if self.area is not None:
            risk = self._widen(answers, answers.probability)[:, self.positive]
            scores[self.area] = auc_by_row(risk, self._observed(rows))
        return scores

    def support(self, answers: ClassAnswers, rows: Array) -> Array:
        """Return the label's log odds, which move on every row, where accuracy hangs on a few."""
        probability = self._widen(answers, answers.probability)
        at_label = probability[np.arange(len(rows)), self.target.values[rows]]
        return special.logit(at_label.clip(SUREST, 1 - SUREST))

    def measure(self, answers: ClassAnswers, rows: Array) -> dict[str, Array]:
        labels = self.target.values[rows]
        probability = self._widen(answers, answers.probability)
        predicted = probability.argmax(axis=1)
        at_label = (np.arange(len(rows)), labels)
        if answers.prediction_sets is not None:
            sets = self._widen(answers, answers.prediction_sets)
        else:
            sets = likely_sets(probability, self.coverage)
        graded = {
            "confidence": probability.max(axis=1),
            "auroc": auroc_by_row(probability, labels),
            "log_loss": -np.log(probability[at_label].clip(SMALLEST_PROBABILITY)),
            "set_coverage": sets[at_label].astype(float),
            "set_size": sets.sum(axis=1),
        }
        columns = {
            "label": labels,
            "prediction": predicted,
            "accuracy": (predicted == labels).astype(float),
            "leverage": auroc_leverage(labels),
        }
        if self.positive is not None:
            observed = self._observed(rows)
            columns |= {"is_case": observed.is_case, "positive_leverage": auc_leverage(observed)}
            graded["risk"] = probability[:, self.positive]
            graded[POSITIVE_AUROC.name] = auc_by_row(graded["risk"], observed)
        if not answers.is_graded:
            graded = dict.fromkeys(graded, np.full(len(rows), np.nan))
        return columns | graded

    def complete(self, predictions: pd.DataFrame) -> pd.DataFrame:
        names = [f"probability:{k}" for k in self.target.classes]
        columns = list(dict.fromkeys([*predictions.columns, *names]))
        return predictions.reindex(columns=columns).fillna(dict.fromkeys(names, 0.0))

    def doubts(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """Return the confident errors. A model without probabilities has none to show."""
        confidence = predictions["confidence"]
        wrong = predictions["prediction"] != predictions["label"]
        errors = predictions[wrong & (confidence >= CONFIDENT) & (confidence.min() < 1)]
        errors = errors.sort_values("confidence", ascending=False).drop_duplicates("sample")
        return errors[["sample", "label", "prediction", "confidence"]]

    def chance(self, held_out: pd.DataFrame) -> dict[str, float]:
        areas = dict.fromkeys([AUROC.name, self.area or AUROC.name], 0.5)
        return areas | {"balanced_accuracy": 1 / held_out["label"].nunique()}

    def best_guess(self, held_out: pd.DataFrame) -> dict[str, float]:
        commonest_share = held_out["label"].value_counts(normalize=True).max()
        return self.chance(held_out) | {ACCURACY.name: commonest_share}

    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        return held_out["accuracy"].to_numpy() == 0

    def guide(self) -> str:
        return (
            "Lower is better for losses and errors. A prediction set should hold the label "
            f"{100 * self.coverage:g}% of the time, and be small."
        )

    def stratified_by(self) -> str:
        return "class"

    def metric_methods(self, scores: pd.DataFrame) -> str | None:
        if scores["auroc"].isna().all():
            return None
        if len(self.target.classes) == 2:
            area = (
                f"The AUROC is the chance that a sample of class {self.risk_of} gets a higher "
                "probability of that class than another sample (DeLong et al., 1988)."
            )
        else:
            area = "The AUROC is the mean over each class against the rest (DeLong et al., 1988)."
        if self.positive is None:
            return area
        return (
            f"{area} The class of interest was {self.risk_of}. The calibration slope came from a "
            "logistic regression on its predicted log odds, and the intercept from one with those "
            "as an offset."
        )

    def headline(
        self, scores: pd.DataFrame, held_out: pd.DataFrame, samples: str, likely: str
    ) -> str:
        accuracy = scores["accuracy"]
        commonest = f"{self.best_guess(held_out)[ACCURACY.name]:.1%}"
        headline = (
            f"is right on {accuracy[MODEL]:.1%} of {samples} ({likely}); always naming the "
            f"commonest class among them gets {commonest}"
        )
        if self.trivial in accuracy and (learnt := f"{accuracy[self.trivial]:.1%}") != commonest:
            headline += f", and the commonest class in training gets {learnt}"
        headline += "."
        if self.area and not np.isnan(area := scores.loc[MODEL, self.area]):
            headline += f" Its {self.metrics[self.area].heading} is {AUROC.show(area)}."
        return headline

    def promise_findings(self, scores: pd.Series, predictions: pd.DataFrame) -> Iterator[str]:
        if "decision" not in predictions:
            return
        decisions = Decisions.of(predictions)
        if decisions is None:
            yield (
                "It refers every sample: the data is too small or too hard for the error that was "
                "asked for."
            )
            return
        finding = (
            f"It accepts {decisions.share:.1%} of the samples, of which {decisions.error:.1%} are "
            "wrong"
        )
        yield f"{finding}, and refers the rest." if decisions.share < 1 else f"{finding}."

    def _observed(self, rows: Array) -> Observed:
        return Observed(self.target.values[rows] == self.positive)

    def _widen(self, answers: ClassAnswers, values: Array) -> Array:
        """Give a column of zeros to each class that the fold's training rows lack."""
        wide = np.zeros((len(values), len(self.target.classes)), values.dtype)
        wide[:, np.searchsorted(self.target.classes, answers.classes)] = values
        return wide
