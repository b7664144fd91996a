"""Our measures of the models in two guides to validation, beside the figures of the guides' code.

The guides are McLernon et al. (Annals of Internal Medicine, 2023), and van Geloven et al. (BMJ,
2022). Their Cox models are fitted anew with statsmodels, and scored by `evaluate`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from statsmodels.duration.hazard_regression import PHReg

import manyview as mv
from benchmarks.measure import Tables, data_folder
from benchmarks.size import Size

HORIZON = 5
KNOTS = (0, 1, 9)  # of the spline of the nodes

# As printed beside the code in danielegiardiello/Prediction_performance_survival and in
# survival-lumc/ValidationCompRisks: each figure, with its 95% interval if it has one.
PUBLISHED = {
    "rotterdam": {
        "harrell_c": (0.65, 0.62, 0.69),
        "uno_c": (0.64, 0.60, 0.67),
        "auc_at_horizon": (0.68, 0.62, 0.73),
        "observed_expected": (1.02, 0.91, 1.14),
        "calibration_slope": (1.06, 0.82, 1.30),
        "brier_at_horizon": (0.22, 0.21, 0.24),
        "net benefit": (0.362,),
    },
    "recurrence": {
        "uno_c": (0.71, 0.67, 0.76),
        "auc_at_horizon": (0.71, 0.66, 0.77),
        "observed_expected": (0.81, 0.67, 0.97),
        "calibration_slope": (1.22, 0.84, 1.60),
        "calibration_intercept": (-0.15, -0.36, 0.05),
        "brier_at_horizon": (0.09, 0.07, 0.10),
        "net benefit": (0.014,),
    },
}
THRESHOLDS = {"rotterdam": 0.23, "recurrence": 0.2}


class CauseSpecificCox(BaseEstimator):
    """An unpenalised Cox model of each cause, with Efron's rule for ties and Breslow's baseline."""

    def fit(self, X, y):
        X = X.to_numpy(float)
        time = y["time"]
        status = y["event"]
        self.times_ = np.unique(time[status > 0])
        self.causes_ = []
        for cause in np.unique(status[status > 0]):
            weights = PHReg(time, X, status == cause, ties="efron").fit().params
            events = (time == self.times_[:, None]) @ (status == cause).astype(float)
            at_risk = (time >= self.times_[:, None]) @ np.exp(X @ weights)
            self.causes_.append((weights, events / at_risk))
        return self

    def predict(self, X):
        return self.predict_event_risk(X, [HORIZON])[:, 0]

    def predict_event_risk(self, X, times):
        X = X.to_numpy(float)
        hazards = [np.outer(np.exp(X @ weights), steps) for weights, steps in self.causes_]
        total = sum(hazards)
        if len(hazards) == 1:
            incidence = 1 - np.exp(-total.cumsum(axis=1))
        else:
            incidence = (np.exp(total - total.cumsum(axis=1)) * hazards[0]).cumsum(axis=1)
        return np.pad(incidence, [(0, 0), (1, 0)])[:, np.searchsorted(self.times_, times, "right")]


def tables(size: Size) -> Tables:
    for study, published in size.cases(list(PUBLISHED.items())):
        ours = measure(data_folder(), study)
        rows = [
            {"measure": name, "published": written(figures), "manyview": written(ours[name], 3)}
            for name, figures in published.items()
        ]
        yield f"The published model of {study}", rows


def written(figures, digits=None):
    value, *ends = (f"{x:.{digits}f}" if digits else f"{x:g}" for x in figures)
    return f"{value} ({' to '.join(ends)})" if ends else value


def measure(folder: Path, study: str) -> dict[str, tuple[float, ...]]:
    """Return each measure with its interval, for the guide's model on its second cohort."""
    cohorts = [folder / "studies" / name for name in (study, f"{study}-validation")]
    clinical, outcome = (
        pd.concat([pd.read_csv(cohort / file, index_col=0) for cohort in cohorts])
        for file in ("clinical.csv", "outcome.csv")
    )
    is_new = clinical.index.str.contains("validation")
    if study == "rotterdam":
        highest = clinical["nodes"][~is_new].quantile(0.99, interpolation="higher")
        clinical["nodes"] = clinical["nodes"].clip(upper=highest)
        clinical["spline"] = restricted_cubic(clinical["nodes"])
    result = mv.evaluate(
        CauseSpecificCox(),
        {"clinical": pd.get_dummies(clinical, drop_first=True, dtype=float)},
        outcome,
        groups=False,
        folds=np.where(is_new, "test", "train"),
        diagnose=False,
        horizon=HORIZON,
    )
    figures = {name: tuple(row) for name, row in result.intervals.loc["model"].iterrows()}
    benefit = result.net_benefit.set_index("threshold").loc[THRESHOLDS[study]]
    return figures | {"net benefit": tuple(benefit[["model", "low", "high"]])}


def restricted_cubic(x):
    """Return the one nonlinear term of a spline with three knots."""
    first, middle, last = ((x - knot).clip(lower=0) ** 3 for knot in KNOTS)
    share = (KNOTS[2] - KNOTS[0]) / (KNOTS[2] - KNOTS[1])
    return (first - share * middle + (share - 1) * last) / (KNOTS[2] - KNOTS[0]) ** 2
