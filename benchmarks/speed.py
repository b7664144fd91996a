"""The default classifier beside the last release, and beside LightGBM.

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
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from benchmarks import synthetic
from benchmarks.measure import Row, Tables, apart, timed
from benchmarks.size import Size

LAST_RELEASE = "3645b46"
SETS = ("handwritten", "cub", "scene15", "pie", "landuse", "leaves", "rosmap")
PLAIN_ROWS, CURVED_ROWS = (500, 10_000, 100_000), (10_000,)

Figures = dict[str, str]


class Boosting:
    """LightGBM as it comes, on the views side by side."""

    def __init__(self, size: Size) -> None:
        self.n_rounds = len(size.repeats(100))  # its default

    def fit(self, views: list[Any], labels: Any) -> None:
        from lightgbm import LGBMClassifier

        self.model = LGBMClassifier(n_estimators=self.n_rounds, n_jobs=0, verbose=-1)
        self.model.fit(np.hstack(views), labels)

    def predict(self, views: list[Any]) -> Any:
        return self.model.predict(np.hstack(views))


def trusted(size: Size) -> Any:
    import manyview

    return size.model(manyview.TrustedClassifier(random_state=0))


def tables(size: Size) -> Tables:
    cases: list[Callable[..., Figures]] = [
        benchmark_sets,
        *(partial(rows, synthetic.draw, n_rows) for n_rows in size.cases(PLAIN_ROWS)),
        *(partial(rows, synthetic.curved, n_rows) for n_rows in size.cases(CURVED_ROWS)),
        *(partial(views, count) for count in size.cases((4, 40))),
        two_cores,
    ]
    yield "Beside the last release", compare(cases, size)


@contextmanager
def last_release() -> Iterator[str]:
    """Yield a folder from which the last release can be imported."""
    archive = subprocess.run(
        ["git", "archive", LAST_RELEASE, "src"], capture_output=True, check=True
    )
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
            source.extractall(folder, filter="data")
        yield f"{folder}/src"


def compare(cases: list[Callable[..., Figures]], size: Size) -> Iterator[Row]:
    with last_release() as released:
        ours, boosting = partial(trusted, size), partial(Boosting, size)
        for case in cases:
            found = {
                "now": size.apart(warmed, case, ours, size),
                "last release": {},
                "LightGBM": size.apart(warmed, case, boosting, size),
            }
            if case in size.cases(cases):  # another release always needs a process of its own
                found["last release"] = apart(warmed, case, ours, size, source=released)
            for work in found["now"]:
                yield {"work": work} | {name: each.get(work, "") for name, each in found.items()}


def warmed(case: Callable[..., Figures], make: Callable[[], Any], size: Size) -> Figures:
    """So that no case pays for the imports."""
    with warnings.catch_warnings(action="ignore"):
        if not size.is_tiny:
            make().fit(*synthetic.narrow(50, 0, 2))
        return case(make, size)


def fit(model: Any, training: tuple[Any, Any], test: tuple[Any, Any]) -> tuple[float, float]:
    return timed(model.fit, *training), 100 * np.mean(model.predict(test[0]) == test[1])


def benchmark_sets(make: Callable[[], Any], size: Size) -> Figures:
    from sklearn.model_selection import train_test_split

    found = []
    for data in map(size.load, size.cases(SETS)):
        y = np.unique(data.y, return_inverse=True)[1]
        parts = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
        found.append(
            fit(make(), *(([v.dense(rows) for v in data.views], y[rows]) for rows in parts))
        )
    return {"the seven sets, mean": "{:.1f} s, {:.1f}%".format(*np.mean(found, axis=0))}


def rows(draw: Callable[..., Any], n_rows: int, make: Callable[[], Any], size: Size) -> Figures:
    name = f"{n_rows:,} rows{', curved' * (draw is synthetic.curved)}"
    model, (new, truth) = make(), draw(size.count(20_000), 2)
    training = draw(size.count(n_rows), 1)
    found = {name: "{:.1f} s, {:.1f}%".format(*fit(model, training, (new, truth)))}
    if n_rows >= 10_000:
        single_rows = ([view[[i]] for view in new] for i in size.repeats(100))
        delay = statistics.median(timed(model.predict, single) for single in single_rows)
        rate = len(truth) / min(timed(model.predict, new) for _ in range(2))
        found["then rows a second; one row"] = f"{round(rate, -2):,.0f}; {1e3 * delay:.1f} ms"
    return found


def views(count: int, make: Callable[[], Any], size: Size) -> Figures:
    training = synthetic.narrow(size.count(500), 1, count)
    found = fit(make(), training, synthetic.narrow(size.count(5000), 2, count))
    return {f"{count} views of 5 columns, 500 rows": "{:.1f} s, {:.1f}%".format(*found)}


def two_cores(make: Callable[[], Any], size: Size) -> Figures:
    """By the clock, which other programs disturb; so each count's best of three runs is taken."""
    import torch
    from threadpoolctl import threadpool_limits

    seconds, training = [], synthetic.draw(size.count(10_000), 1)
    threads_before = torch.get_num_threads()
    # Two threads wait long for each other on a busy machine, so a tiny run keeps to one.
    for threads in (1, 1) if size.is_tiny else (1, 2) * 3:
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            start = time.perf_counter()
            make().fit(*training)
            seconds.append(time.perf_counter() - start)
    torch.set_num_threads(threads_before)
    ratio = min(seconds[::2]) / min(seconds[1::2])
    return {"two cores over one, 10,000 rows": f"{ratio:.2f} times"}
