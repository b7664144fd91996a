"""The default classifier beside the first release, and beside scikit-learn's histogram boosting.

The release comes from git's history. Each case runs in a process of its own, the three in turn.
"""

import io
import statistics
import subprocess
import tarfile
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.measure import Row, Tables, apart, peak_gb, timed

FIRST_RELEASE = "7d409ae"
SETS = ("handwritten", "cub", "scene15", "pie", "landuse", "leaves", "rosmap")

Figures = dict[str, str]


class Boosting:
    """On the views side by side."""

    def fit(self, views: list[Any], labels: Any) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier

        self.model = HistGradientBoostingClassifier(random_state=0).fit(np.hstack(views), labels)

    def predict(self, views: list[Any]) -> Any:
        return self.model.predict(np.hstack(views))


def trusted() -> Any:
    import manyview

    return manyview.TrustedClassifier(random_state=0)


def tables() -> Tables:
    cases: list[Callable[..., Figures]] = [
        benchmark_sets,
        *(partial(rows, synthetic.draw, size) for size in (500, 5_000, 10_000, 100_000, 1_000_000)),
        *(partial(rows, synthetic.curved, size) for size in (10_000, 100_000)),
        *(partial(views, count) for count in (4, 20, 40)),
        gaps,
        two_cores,
    ]
    yield "Beside the first release", compare(cases)


def compare(cases: list[Callable[..., Figures]]) -> Iterator[Row]:
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "src"], capture_output=True, check=True
    )
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
            source.extractall(folder, filter="data")
        for case in cases:
            found = {
                "now": apart(warmed, case, trusted),
                "first release": apart(warmed, case, trusted, source=f"{folder}/src"),
                "boosting": {} if case is gaps else apart(warmed, case, Boosting),
            }
            for work in found["now"]:
                yield {"work": work} | {name: each.get(work, "") for name, each in found.items()}


def warmed(case: Callable[..., Figures], make: Callable[[], Any]) -> Figures:
    """So that no case pays for the imports."""
    with warnings.catch_warnings(action="ignore"):
        make().fit(*synthetic.narrow(50, 0, 2))
        return case(make)


def fit(model: Any, training: tuple[Any, Any], test: tuple[Any, Any]) -> tuple[float, float]:
    return timed(model.fit, *training), 100 * np.mean(model.predict(test[0]) == test[1])


def benchmark_sets(make: Callable[[], Any]) -> Figures:
    from sklearn.model_selection import train_test_split

    import manyview

    found = []
    for data in map(manyview.datasets.load, SETS):
        y = np.unique(data.y, return_inverse=True)[1]
        parts = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
        found.append(
            fit(make(), *(([v.dense(rows) for v in data.views], y[rows]) for rows in parts))
        )
    return {"the seven sets, mean": "{:.1f} s, {:.1f}%".format(*np.mean(found, axis=0))}


def rows(draw: Callable[..., Any], size: int, make: Callable[[], Any]) -> Figures:
    name = f"{size:,} rows{', curved' * (draw is synthetic.curved)}"
    model, (new, truth) = make(), draw(20_000, 2)
    found = {name: "{:.1f} s, {:.1f}%".format(*fit(model, draw(size, 1), (new, truth)))}
    if size >= 1_000_000:
        found["its peak memory"] = f"{peak_gb():.1f} GB"
    if size >= 10_000:
        delay = statistics.median(timed(model.predict, [v[[i]] for v in new]) for i in range(100))
        rate = len(truth) / min(timed(model.predict, new) for _ in range(2))
        found["then rows a second; one row"] = f"{round(rate, -2):,.0f}; {1e3 * delay:.1f} ms"
    return found


def views(count: int, make: Callable[[], Any]) -> Figures:
    found = fit(make(), synthetic.narrow(500, 1, count), synthetic.narrow(5000, 2, count))
    return {f"{count} views of 5 columns, 500 rows": "{:.1f} s, {:.1f}%".format(*found)}


def gaps(make: Callable[[], Any]) -> Figures:
    model, (new, _) = make().fit(*synthetic.narrow(1000, 1, 12)), synthetic.narrow(2000, 2, 12, 0.3)
    ratio = timed(model.assess, new) / timed(model.predict, new)
    return {"`assess` over `predict`, 12 views, 30% gaps": f"{ratio:.1f} times"}


def two_cores(make: Callable[[], Any]) -> Figures:
    """By the clock, which other programs disturb; so each count's best of three runs is taken."""
    import torch
    from threadpoolctl import threadpool_limits

    seconds, training = [], synthetic.draw(10_000, 1)
    for threads in (1, 2) * 3:
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            start = time.perf_counter()
            make().fit(*training)
            seconds.append(time.perf_counter() - start)
    ratio = min(seconds[::2]) / min(seconds[1::2])
    return {"two cores over one, 10,000 rows": f"{ratio:.2f} times"}
