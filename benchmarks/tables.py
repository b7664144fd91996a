"""The defaults beside what a user would pick instead, on the public tables in MANYVIEW_DATA/tables.

A table is a Parquet file in the folder `classify` or `regress`, with the column `y`. CatBoost is no
dependency: install it to fill its column.
"""

import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import linear_model, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import manyview as mv
from benchmarks.measure import Row, Tables, data_folder
from benchmarks.size import Size

N_FOLDS = 4
ONE_FOLD_FROM = 1500  # rows, from which only the first fold is run
MAX_TEST_ROWS = 25_000

Model = Callable[[str, pd.DataFrame, Size], tuple[Any, pd.DataFrame]]  # also readies the table


class Case(NamedTuple):
    name: str
    task: str
    table: pd.DataFrame  # with the outcome as its column `y`


def manyview(task: str, X: pd.DataFrame, size: Size) -> tuple[Any, pd.DataFrame]:
    estimator = mv.TrustedClassifier if task == "classify" else mv.TrustedRegressor
    return size.model(estimator(random_state=0)), X


def catboost(task: str, X: pd.DataFrame, size: Size) -> tuple[Any, pd.DataFrame]:
    import catboost

    words = list(X.select_dtypes(exclude="number"))
    estimator = catboost.CatBoostClassifier if task == "classify" else catboost.CatBoostRegressor
    model = estimator(cat_features=words, thread_count=1, verbose=0, allow_writing_files=False)
    return model, X.fillna(dict.fromkeys(words, "missing"))


def lightgbm(task: str, X: pd.DataFrame, size: Size) -> tuple[Any, pd.DataFrame]:
    import lightgbm

    estimator = lightgbm.LGBMClassifier if task == "classify" else lightgbm.LGBMRegressor
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return estimator(n_jobs=1, verbose=-1), X.set_axis(range(X.shape[1]), axis=1)


def linear(task: str, X: pd.DataFrame, size: Size) -> tuple[Any, pd.DataFrame]:
    """Make a ridge or logistic regression, with a penalty that cross-validation chooses."""
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    words = OneHotEncoder(handle_unknown="ignore", min_frequency=5, sparse_output=False)
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )
    regression = linear_model.RidgeCV(np.logspace(-5, 4, 19))
    if task == "classify":
        regression = linear_model.LogisticRegressionCV(
            Cs=np.logspace(-3, 1, 5), cv=3, scoring="neg_log_loss"
        )
    return make_pipeline(encoder, regression), X


def tables(size: Size) -> Tables:
    folder = data_folder() / "tables"
    files = [file for task in ("classify", "regress") for file in sorted(folder.glob(f"{task}/*"))]
    cases = (Case(file.stem, file.parent.name, pd.read_parquet(file)) for file in size.cases(files))
    yield "Ordinary tables", compare(cases, size)


def compare(cases: Iterable[Case], size: Size) -> Iterator[Row]:
    models: dict[str, Model] = {"manyview": manyview, "LightGBM": lightgbm, "linear": linear}
    if find_spec("catboost") and not size.is_tiny:
        models["CatBoost"] = catboost
    seconds = dict.fromkeys(models, 0.0)
    for case in cases:
        X = case.table[: size.count(len(case.table))]
        losses = {}
        for name, model in models.items():
            with warnings.catch_warnings(action="ignore"):
                losses[name], taken = trial(model, case.task, X, size)
            seconds[name] += taken
        shown = {name: f"{float(f'{loss:.4g}'):g}" for name, loss in losses.items()}
        best = min(losses, key=losses.__getitem__)
        yield {"table": case.name, "rows": f"{len(X):,}"} | shown | {best: f"**{shown[best]}**"}
    yield {"table": "*seconds*", "rows": ""} | {name: f"{s:.0f}" for name, s in seconds.items()}


def trial(make: Model, task: str, table: pd.DataFrame, size: Size) -> tuple[float, float]:
    """Return the mean log loss or root mean square error, and the seconds to fit and predict."""
    y = table["y"].to_numpy(str if task == "classify" else float)
    folds = list(KFold(N_FOLDS, shuffle=True, random_state=1).split(table))
    results = []
    for train, test in size.cases(folds if len(table) < ONE_FOLD_FROM else folds[:1]):
        model, X = make(task, table.drop(columns="y"), size)
        test = test[:: 1 + len(test) // MAX_TEST_ROWS]
        start = time.process_time()
        model.fit(X.iloc[train], y[train])
        if task == "classify":
            probability = model.predict_proba(X.iloc[test])
            loss = metrics.log_loss(y[test], probability, labels=model.classes_)
        else:
            loss = metrics.root_mean_squared_error(y[test], model.predict(X.iloc[test]))
        results.append((loss, time.process_time() - start))
    mean_loss, mean_seconds = np.mean(results, axis=0)
    return float(mean_loss), float(mean_seconds)
