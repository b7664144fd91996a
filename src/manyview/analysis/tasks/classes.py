"""Scoring predictions of classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from manyview.analysis.statistics import mean_and_error, wilson_interval
from manyview.analysis.tasks.base import MODEL, Metric, Promise, Score, Task
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.engine.answers import ClassAnswers
from manyview.engine.classes import ScoredClasses
from manyview.estimators.adapter import ClassifierAdapter, standardised
from manyview.messages import InputError, listing, warn
from manyview.outcomes.classes import ClassTarget

N_BINS = 10
SMALLEST_PROBABILITY = 1e-6  # so that a class that a fold lacked costs much, but not everything
SUREST = 1e-4  # for log odds, probabilities stop this far from 0 and 1
CONFIDENT = 0.9
RATES = ("sensitivity", "specificity", "ppv", "npv")
PERCENT = "{:.1%}"
ACCURACY = Score("accuracy", "accuracy", is_share=True)
AUROC = Score("auroc", "AUROC")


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


def balanced_accuracy(held_out: pd.DataFrame) -> float:
    sizes = np.bincount(held_out["label"])
    hits = np.bincount(held_out["label"], held_out["accuracy"])
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))


def macro_f1(held_out: pd.DataFrame) -> float:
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
    by_class = []
    for k in classes:
        scores = probability[:, k].round(12)
        inside = labels == k
        others_below = stats.rankdata(scores)
        for side in (inside, ~inside):
            others_below[side] -= stats.rankdata(scores[side])
        wins = np.where(inside, others_below / np.sum(~inside), 1 - others_below / np.sum(inside))
        area = wins[inside].mean()
        share = np.where(inside, inside.mean(), 1 - inside.mean())
        by_class.append(area + (wins - area) / share)
    return np.mean(by_class, axis=0)


def auroc_leverage(labels: Array) -> Array:
    """Return (n,) the weight of each row's own ranking in `auroc_by_row`. Their mean is 2."""
    weights = []
    for label in np.unique(labels):
        inside = labels == label
        weights.append(1 / np.where(inside, inside.mean(), 1 - inside.mean()))
    return np.mean(weights, axis=0)


def calibration_bins(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the mean confidence, the accuracy and the size of each tenth of the confidence."""
    bins = held_out[["confidence", "accuracy"]].groupby(_bin(held_out["confidence"].to_numpy()))
    return bins.mean().assign(size=bins.size())


def calibration_error(held_out: pd.DataFrame) -> float:
    confidence = held_out["confidence"].to_numpy()
    if np.isnan(confidence).any():
        return np.nan
    gaps = np.bincount(_bin(confidence), confidence - held_out["accuracy"].to_numpy())
    return float(np.abs(gaps).sum() / len(confidence))


def _bin(confidence: Array) -> Array:
    return np.minimum(N_BINS * confidence, N_BINS - 1).astype(int)


def logistic_regression(data: MultiViewData) -> Any:
    """Return a model of standardised features, with scikit-learn's default penalty."""
    return standardised(LogisticRegression(max_iter=1000), data)


@dataclass(frozen=True)
class Classification(Task[ClassTarget, ClassAnswers]):
    metrics: ClassVar[dict[str, Metric]] = {
        "accuracy": Metric("accuracy", PERCENT),
        "balanced_accuracy": Metric("balanced accuracy", PERCENT, balanced_accuracy),
        "macro_f1": Metric("macro F1", PERCENT, macro_f1),
        "auroc": Metric("AUROC", is_pairwise=True),
        "log_loss": Metric("log loss", "{:.2f}"),
        "calibration_error": Metric("calibration error", PERCENT, calibration_error),
        "set_coverage": Metric("sets that hold the label", PERCENT),
        "set_size": Metric("classes in a set", "{:.2f}"),
    }
    primary = ACCURACY
    simple = "logistic regression"
    trivial = "majority class"
    support_noun = "log odds of the label"
    stratum_noun = "class"
    verdicts = ("wrong", "right")
    adapter = ClassifierAdapter

    coverage: float

    @classmethod
    def of(cls, target: ClassTarget, coverage: float, horizon: float | None) -> Self:
        return cls(target, coverage)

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
    def settings(self) -> dict[str, float]:
        return {"coverage": self.coverage}

    def rivals(self, data: MultiViewData) -> tuple[Any, Any]:
        return logistic_regression(data), DummyClassifier()

    def row_scores(self, answers: ClassAnswers, rows: Array) -> Array:
        predicted = self._widen(answers, answers.probability).argmax(axis=1)
        return (predicted == self.target.values[rows]).astype(float)

    def comparison_score(self, held_out: pd.DataFrame) -> Score:
        """Return AUROC for two classes, if the model gives probabilities; else accuracy.

        Accuracy cannot see a change in risk that leaves a sample on its side of the threshold.
        """
        if len(self.target.classes) == 2 and held_out["auroc"].notna().any():
            return AUROC
        return ACCURACY

    def refit_scores(self, answers: ClassAnswers, rows: Array) -> dict[str, Array]:
        if len(self.target.classes) > 2:
            return super().refit_scores(answers, rows)
        labels = self.target.values[rows]
        probability = self._widen(answers, answers.probability)
        scores = {"accuracy": (probability.argmax(axis=1) == labels).astype(float)}
        scores["auroc"] = auroc_by_row(probability, labels)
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
        if not answers.is_graded:
            graded = dict.fromkeys(graded, np.full(len(rows), np.nan))
        right = (predicted == labels).astype(float)
        return {
            "label": labels,
            "prediction": predicted,
            "accuracy": right,
            "leverage": auroc_leverage(labels),
            **graded,
        }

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
        return {"auroc": 0.5, "balanced_accuracy": 1 / held_out["label"].nunique()}

    def is_wrong(self, held_out: pd.DataFrame) -> Array:
        return held_out["accuracy"].to_numpy() == 0

    def guide(self) -> str:
        return (
            "Lower is better for log loss and calibration error. A prediction set should hold the "
            f"label {100 * self.coverage:g}% of the time, and be small."
        )

    def stratified_by(self) -> str:
        return "class"

    def metric_methods(self, scores: pd.DataFrame) -> str | None:
        if scores["auroc"].isna().all():
            return None
        if len(self.target.classes) != 2:
            return "The AUROC is the mean over each class against the rest (DeLong et al., 1988)."
        negative, positive = map(str, self.target.classes)
        return (
            f"The AUROC is the chance that a sample of class {positive!r} gets a higher "
            f"probability of that class than one of {negative!r} (DeLong et al., 1988)."
        )

    def headline(self, scores: pd.DataFrame, samples: str, likely: str) -> str:
        accuracy = scores["accuracy"]
        commonest_share = np.bincount(self.target.values).max() / len(self.target)
        trivial = accuracy.get(self.trivial, commonest_share)
        headline = (
            f"is right on {accuracy[MODEL]:.1%} of {samples} ({likely}); always naming the "
            f"commonest class gets {trivial:.1%}."
        )
        auroc = scores.loc[MODEL, "auroc"]
        if len(self.target.classes) == 2 and not np.isnan(auroc):
            headline += f" Its AUROC is {AUROC.show(auroc)}."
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

    def _widen(self, answers: ClassAnswers, values: Array) -> Array:
        """Give a column of zeros to each class that the fold's training rows lack."""
        wide = np.zeros((len(values), len(self.target.classes)), values.dtype)
        wide[:, np.searchsorted(self.target.classes, answers.classes)] = values
        return wide
