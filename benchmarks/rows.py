"""Fitting and predicting as the rows grow, on three views of 100 features from ten classes."""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import manyview as mv
from benchmarks.measure import Row, Tables, apart, peak_gb, timed
from benchmarks.synthetic import N_CLASSES, draw
from manyview.analysis.agreement import agreement

NAMES = ("TrustedClassifier", "TrustedRegressor", "TrustedSurvival")
NAMES += ("GTMCClassifier", "ConsensusClusterer", "IMCClusterer")
SIZES = (10_000, 100_000, 1_000_000)


def tables() -> Tables:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in NAMES}
        yield "Fitting", (row for name in NAMES for row in growth(name, paths[name]))
        yield "Predicting", (apart(predict, path) for path in paths.values())


def growth(name: str, path: Path) -> Iterator[Row]:
    before = None
    for size in SIZES:
        seconds, gb, accuracy = apart(fit, name, size, path)
        yield {
            "estimator": name,
            "rows": f"{size:,}",
            "seconds": f"{seconds:.0f}",
            "ratio to a tenth of the rows": f"{seconds / before:.1f}" if before else "",
            "peak GB": f"{gb:.1f}",
            "score": f"{100 * accuracy:.1f}",
        }
        before = seconds


def fit(name: str, size: int, path: Path) -> tuple[float, float, float]:
    model = getattr(mv, name)(random_state=0)
    if "n_clusters" in model.get_params():
        model.set_params(n_clusters=N_CLASSES)
    views, labels = draw(size, seed=1)
    seconds = timed(model.fit, views, outcome(name, labels))
    model.save(path)
    views, labels = draw(20_000, seed=2)
    if name in NAMES[1:3]:
        return seconds, peak_gb(), model.score(views, outcome(name, labels))
    return seconds, peak_gb(), agreement(labels, model.predict(views))["acc"]


def outcome(name: str, labels: np.ndarray) -> Any:
    """A number rises with the class, and so does the time to an event."""
    rng = np.random.default_rng(len(labels))
    number = rng.normal(labels)
    if name == "TrustedSurvival":
        time, end = np.exp(number / 3), rng.exponential(15, len(labels))
        return pd.DataFrame({"time": np.minimum(time, end), "event": time < end})
    return number if name == "TrustedRegressor" else labels


def predict(path: Path) -> Row:
    """With the model of the most rows. Working memory is the peak beyond the model and the data."""
    model, (views, _) = mv.load_model(path), draw(100_000, seed=3)
    row, before = {"estimator": path.name}, peak_gb()
    for size in (10_000, 100_000):
        seconds = timed(model.predict, [view[:size] for view in views])
        row[f"working GB, {size:,} rows"] = f"{peak_gb() - before:.2f}"
    delay = statistics.median(timed(model.predict, [v[[i]] for v in views]) for i in range(30))
    return row | {
        "rows a second": f"{round(size / seconds, -2):,.0f}",
        "one row, ms": f"{1e3 * delay:.0f}",
    }
