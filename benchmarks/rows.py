"""Fitting and predicting as the rows grow, on three views of 100 features from ten classes."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import manyview as mv
from benchmarks.measure import Row, Tables, peak_gb, timed
from benchmarks.size import Size
from benchmarks.synthetic import N_CLASSES, draw
from manyview.analysis.agreement import agreement

WITHOUT_CLASSES = ("TrustedRegressor", "TrustedSurvival")
CLUSTERERS = ("ConsensusClusterer", "IMCClusterer")
NAMES = ("TrustedClassifier", *WITHOUT_CLASSES, "GTMCClassifier", *CLUSTERERS)
SIZES = (10_000, 100_000, 1_000_000)


def tables(size: Size) -> Tables:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in NAMES}
        yield "Fitting", (row for name in NAMES for row in growth(name, paths[name], size))
        yield "Predicting", (size.apart(predict, path, size) for path in paths.values())


def growth(name: str, path: Path, size: Size) -> Iterator[Row]:
    before = None
    for n_rows in map(size.count, size.cases(SIZES)):
        seconds, gb, accuracy = size.apart(fit, name, n_rows, path, size)
        yield {
            "estimator": name,
            "rows": f"{n_rows:,}",
            "seconds": f"{seconds:.0f}",
            "ratio to a tenth of the rows": f"{seconds / before:.1f}" if before else "",
            "peak GB": f"{gb:.1f}",
            "score": f"{100 * accuracy:.1f}",
        }
        before = seconds


def fit(name: str, n_rows: int, path: Path, size: Size) -> tuple[float, float, float]:
    model = size.model(getattr(mv, name)(random_state=0))
    if name in CLUSTERERS:
        model.set_params(n_clusters=N_CLASSES)
    views, labels = draw(n_rows, seed=1)
    seconds = timed(model.fit, views, outcome(name, labels))
    model.save(path)
    views, labels = draw(size.count(20_000), seed=2)
    if name in WITHOUT_CLASSES:
        return seconds, peak_gb(), model.score(views, outcome(name, labels))
    return seconds, peak_gb(), agreement(labels, model.predict(views))["acc"]


def outcome(name: str, labels: np.ndarray) -> Any:
    """Return the labels for an estimator. A number rises with the class, and so does a time."""
    rng = np.random.default_rng(len(labels))
    number = rng.normal(labels)
    if name == "TrustedSurvival":
        time = np.exp(number / 3)
        end = rng.exponential(15, len(labels))
        return pd.DataFrame({"time": np.minimum(time, end), "event": time < end})
    return number if name == "TrustedRegressor" else labels


def predict(path: Path, size: Size) -> Row:
    """Time the model of the most rows. Working memory is the peak beyond the model and the data."""
    model = mv.load_model(path)
    views, _ = draw(size.count(100_000), seed=3)
    row = {"estimator": path.name}
    before = peak_gb()
    for n_rows in map(size.count, (10_000, 100_000)):
        seconds = timed(model.predict, [view[:n_rows] for view in views])
        row[f"working GB, {n_rows:,} rows"] = f"{peak_gb() - before:.2f}"
    single_rows = ([view[[i]] for view in views] for i in size.repeats(30))
    delay = statistics.median(timed(model.predict, single) for single in single_rows)
    return row | {
        "rows a second": f"{round(n_rows / seconds, -2):,.0f}",
        "one row, ms": f"{1e3 * delay:.0f}",
    }
