"""Panels of ten beside a lasso and the default; their calibration in small studies; their speed.

The studies are those of `outcomes`, and the tables those of `tables`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from sklearn import metrics
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GroupKFold
from sklearn.multiclass import OneVsRestClassifier
from statsmodels.duration.hazard_regression import PHReg

import manyview as mv
from benchmarks.measure import Row, Tables, data_folder, timed
from benchmarks.outcomes import read_study
from benchmarks.size import Size
from manyview.messages import quietly
from manyview.outcomes.concordance import concordance

STUDIES = ("leukaemia", "glioma", "hancock", "breast", "ibd", "labour", "gdsc")
TABLES = ("classify/alzheimer", "classify/churn", "regress/concrete", "survive/gbsg2")
CLASSES = ("ibd", "classify/alzheimer", "classify/churn")
PANELS = {"classify": mv.PanelClassifier, "regress": mv.PanelRegressor, "survive": mv.PanelSurvival}
DEFAULTS = {
    "classify": mv.TrustedClassifier,
    "regress": mv.TrustedRegressor,
    "survive": mv.TrustedSurvival,
}
N_FOLDS = 3
N_SIMULATIONS = 15
SMALL_STUDY = 150  # rows
NEW_ROWS = 2000


def tables(size: Size) -> Tables:
    yield "Second cohorts", cohorts(size)
    yield (
        "Cross-validation: AUROC, R² or C",
        (compare(name, size) for name in size.cases(STUDIES + TABLES)),
    )
    yield "Calibration slope and coverage on new rows, from 150", simulations(size)
    yield "Seconds to fit", speeds(size)


def load(name: str) -> tuple[pd.DataFrame, Any, Any]:
    """Return a table of columns `view:feature`, the outcome, and any subjects."""
    if "/" in name:
        table = pd.read_parquet(data_folder() / "tables" / f"{name}.parquet")
        outcome = table.filter(["y", "time", "event"])
        X = table.drop(columns=outcome.columns)
    else:
        views, outcome = read_study(name)
        X = pd.concat([view.add_prefix(f"{key}:") for key, view in views.items()], axis=1)
        X = X.reindex(outcome.index)
    y = outcome["y"] if "y" in outcome else outcome[["time", "event"]]
    return X, y, outcome.get("subject")


def score(task: str, y: Any, predicted: Any) -> float:
    if task == "survive":
        return concordance(predicted, y["time"].to_numpy(), y["event"].to_numpy() == 1)
    if task == "regress":
        return metrics.r2_score(y, predicted)
    return metrics.roc_auc_score(y, predicted, multi_class="ovr")


def predict(task: str, model: Any, X: Any) -> Any:
    if task != "classify":
        return model.predict(X)
    probability = model.predict_proba(X)
    return probability[:, 1] if probability.shape[1] == 2 else probability


def cohorts(size: Size) -> Iterator[Row]:
    def read(part: str, views: list[str]) -> mv.MultiViewData:
        folder = data_folder() / "breast-tcga"
        files = [f"{view}={folder}/{part}_{view}.csv" for view in views]
        return mv.read_views(*files, labels=folder / f"{part}_subtype.csv")

    train = read("train", ["mrna", "mirna", "protein"])
    test = read("test", ["mrna", "mirna"])
    models = [mv.PanelClassifier(random_state=seed).fit(train) for seed in size.repeats(10)]
    accuracies = [model.score(test) for model in models]
    yield {"study": "breast-tcga, accuracy", **spread(accuracies)}
    if size.is_tiny:
        return
    for name, task in (("ibd", "classify"), ("rotterdam", "survive")):
        X, y, _ = load(name)
        new, new_y, _ = load(f"{name}-validation")
        with quietly():
            models = [PANELS[task](random_state=seed).fit(X, y) for seed in size.seeds]
            scores = [score(task, new_y, predict(task, model, new)) for model in models]
        yield {"study": f"{name}, AUROC or C", **spread(scores)}


def spread(values: list[float]) -> dict[str, str]:
    figures = {"median": np.median(values), "least": min(values), "most": max(values)}
    return {name: f"{value:.3f}" for name, value in figures.items()}


def compare(name: str, size: Size) -> Row:
    X, y, subjects = load(name)
    if size.is_tiny:
        X = X.iloc[:, :3]
    task = "survive" if y.ndim == 2 else "classify" if name in CLASSES else "regress"
    shuffled = np.random.default_rng(0).permutation(len(y))
    groups = shuffled if subjects is None else subjects.to_numpy()
    folds = list(GroupKFold(N_FOLDS).split(X, groups=groups))
    trials = []
    for train, test in size.cases(folds):
        trial = {}
        with quietly():
            for title, classes in {"panel": PANELS, "default": DEFAULTS}.items():
                model = size.model(classes[task](random_state=0))
                model.fit(X.iloc[train], y.iloc[train], None if subjects is None else groups[train])
                trial[title] = score(task, y.iloc[test], predict(task, model, X.iloc[test]))
        if task != "survive":
            trial |= lasso(task, X, y, train, test)
        trials.append(trial)
    means = pd.DataFrame(trials).mean().reindex(["panel", "default", "lasso", "its features"])
    return {"study": name} | {k: "" if pd.isna(x) else f"{x:.3g}" for k, x in means.items()}


def lasso(task: str, X: pd.DataFrame, y: pd.Series, train: Any, test: Any) -> dict[str, float]:
    """Score a lasso with as many features as its own cross-validation likes."""
    X = pd.get_dummies(X, dtype=float)
    x = ((X - X.iloc[train].mean()) / X.iloc[train].std().replace(0, 1)).fillna(0).to_numpy()
    model = LassoCV(cv=3, eps=0.02, tol=1e-2)
    if task == "classify":
        options = {"penalty": "l1", "solver": "liblinear", "scoring": "neg_log_loss"}
        of_one = LogisticRegressionCV(Cs=np.logspace(-2, 1, 7), cv=3, random_state=0, **options)
        model = OneVsRestClassifier(of_one)
    model.fit(x[train], y.iloc[train])
    coefficients = np.vstack([part.coef_ for part in getattr(model, "estimators_", [model])])
    held_out_score = score(task, y.iloc[test], predict(task, model, x[test]))
    return {"lasso": held_out_score, "its features": coefficients.any(axis=0).sum()}


def simulate(task: str, n_rows: int, width: int, seed: int, strength: float = 1) -> tuple[Any, Any]:
    """Draw features of which five matter, ever less, and all are correlated by 0.2."""
    rng = np.random.default_rng(seed)
    X = 0.2**0.5 * rng.normal(size=(n_rows, 1)) + 0.8**0.5 * rng.normal(size=(n_rows, width))
    signal = strength * X[:, [0, -1, 1, -2, 2]] @ [1.0, -0.7, 0.5, 0.4, 0.3]
    if task == "survive":
        time = rng.exponential(np.exp(-0.7 * signal))
        end = rng.uniform(0, 3, n_rows)
        return X, pd.DataFrame({"time": np.minimum(time, end), "event": time < end})
    noisy = signal + rng.logistic(size=n_rows)
    return X, pd.Series(noisy > 0 if task == "classify" else noisy)


def simulations(size: Size) -> Iterator[Row]:
    for task in PANELS:
        for width, strength in size.cases(((10, 1), (300, 1), (300, 0))):
            trials = [
                simulation(task, width, seed, strength) for seed in size.repeats(N_SIMULATIONS)
            ]
            slopes, coverages = np.transpose(trials)
            quartiles = np.quantile(slopes, [0.25, 0.75])
            yield {
                "task": task,
                "features": width if strength else f"{width} of noise",
                "median slope": f"{np.median(slopes):.2f}" if strength else "",
                "quartiles": " to ".join(f"{x:.2f}" for x in quartiles) if strength else "",
                "covered": "" if task == "survive" else f"{coverages.mean():.1%}",
            }


def simulation(task: str, width: int, seed: int, strength: float) -> tuple[float, float]:
    X, y = simulate(task, SMALL_STUDY + NEW_ROWS, width, seed, strength)
    model = PANELS[task](views=[width // 2] * 2, random_state=seed)
    with quietly():
        model.fit(X[:SMALL_STUDY], y[:SMALL_STUDY])
        X, y = X[SMALL_STUDY:], y[SMALL_STUDY:]
        predicted = predict(task, model, X)
        if task == "survive":
            return PHReg(y["time"], predicted[:, None], y["event"]).fit().params[0], np.nan
        if task == "regress":
            lower, upper = model.predict_interval(X).T
            return np.polyfit(predicted, y, 1)[0], y.between(lower, upper).mean()
        slope = LogisticRegression(C=1e6).fit(special.logit(predicted)[:, None], y).coef_.item()
        return slope, model.predict_set(X)[np.arange(len(y)), y.astype(int)].mean()


def speeds(size: Size) -> Iterator[Row]:
    for n_rows, width in size.cases(((150, 20_000), (100_000, 50))):
        n_rows, width = size.count(n_rows), size.count(width)
        row = {"rows": n_rows, "features": width}
        for task in size.cases(list(PANELS)):
            model = PANELS[task](views=[width // 2] * 2, random_state=0)
            row[task] = f"{timed(model.fit, *simulate(task, n_rows, width, 0)):.1f}"
        yield row
