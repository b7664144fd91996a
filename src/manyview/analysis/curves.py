"""The curves and tables behind an evaluation's plots, from its held-out rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import auc, precision_recall_curve, roc_curve

from manyview.analysis.observed import Forecasts
from manyview.analysis.result import Evaluation
from manyview.analysis.survival import SurvivalByGroup
from manyview.analysis.tasks.base import MODEL
from manyview.data.matrices import Array

MAX_ROC_CURVES = 7
N_REFERRAL_POINTS = 200
N_RISK_BINS = 50
RISK_GROUPS = ("low", "middle", "high")


@dataclass(frozen=True, eq=False)
class RocCurve:
    """The false and the true positive rates of one class against the rest, and their area."""

    label: object
    false_positive: Array
    true_positive: Array
    area: float


def has_probabilities(result: Evaluation) -> bool:
    """Return whether a model of classes gave their probabilities."""
    return not np.isnan(result.scores.loc[MODEL, "calibration_error"])


def confusion(result: Evaluation) -> pd.DataFrame:
    """Count the held-out rows by label and by prediction."""
    held_out = result.run.held_out[MODEL]
    classes = result.run.task.target.strata_names
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (held_out["label"], held_out["prediction"]), 1)
    return pd.DataFrame(
        counts, pd.Index(classes, name="label"), pd.Index(classes, name="prediction")
    )


def roc_curves(result: Evaluation) -> list[RocCurve]:
    """Return a curve for each of the commonest classes."""
    table = result.predictions
    labels = table["label"].value_counts().index[:MAX_ROC_CURVES].sort_values()
    curves = []
    for label in labels:
        false, true, _ = roc_curve(table["label"] == label, table[f"probability:{label}"])
        curves.append(RocCurve(label, false, true, auc(false, true)))
    return curves


def ranked_risks(result: Evaluation) -> dict[str, Forecasts]:
    """Return the risks of the model and its main rivals; none unless there are cases and others."""
    risks = {}
    for name in (MODEL, *result.run.main_rivals):
        forecasts = Forecasts.of(result.run.ranked[name])
        if forecasts is not None and 0 < forecasts.observed.cases.mean() < 1 - 1e-9:
            risks[name] = forecasts
    return risks if MODEL in risks else {}


def risk_roc(forecasts: Forecasts) -> pd.DataFrame:
    """Return the `specificity` and the `sensitivity`, as the threshold falls."""
    observed = forecasts.observed
    false, true, _ = roc_curve(observed.is_case, forecasts.risk, sample_weight=observed.weights)
    return pd.DataFrame({"specificity": 1 - false, "sensitivity": true})


def precision_recall(forecasts: Forecasts) -> pd.DataFrame:
    """Return the `sensitivity` and the `ppv`, as the threshold rises."""
    observed = forecasts.observed
    precision, recall, _ = precision_recall_curve(
        observed.is_case, forecasts.risk, sample_weight=observed.weights, drop_intermediate=True
    )
    return pd.DataFrame({"sensitivity": recall, "ppv": precision})


def risk_histogram(result: Evaluation) -> tuple[Array, Array]:
    """Return how many of the model's risks lie in each of some bins, and the bins' edges."""
    return np.histogram(result.run.held_out[MODEL]["risk"], N_RISK_BINS)


def referral_curve(held_out: pd.DataFrame) -> pd.DataFrame:
    """Return the `error` among the most confident rows, by the share that is `accepted`."""
    n_rows = len(held_out)
    surest_first = held_out.sort_values("confidence", ascending=False, kind="stable")
    counts = np.unique(np.linspace(n_rows // 20 + 1, n_rows, N_REFERRAL_POINTS).astype(int))
    n_right = surest_first["accuracy"].to_numpy().cumsum()[counts - 1]
    return pd.DataFrame({"accepted": counts / n_rows, "error": 1 - n_right / counts})


def risk_groups(result: Evaluation) -> SurvivalByGroup:
    """Compare the survival of the thirds by predicted risk.

    Ranks are within folds. A subject counts once, as the test needs independent rows.
    """
    held_out = result.run.ranked[MODEL].drop_duplicates("subject")
    thirds = (len(RISK_GROUPS) * held_out["risk_rank"]).to_numpy(int)
    return SurvivalByGroup.compare(held_out.rename(columns={"status": "event"}), thirds)


def interval_margins(result: Evaluation, scores: pd.Series, errors: pd.Series) -> Array:
    """Return (2, n) how far each score's 95% interval reaches below and above it."""
    ends = [result.run.interval(score, error) for score, error in zip(scores, errors, strict=True)]
    return np.abs(np.transpose(ends) - scores.to_numpy())
