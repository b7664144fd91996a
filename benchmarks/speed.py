"""The default classifier beside LightGBM. Each case runs in a process of its own, in turn."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import manyview as mv
from benchmarks import synthetic
from benchmarks.measure import Row, Tables, timed
from benchmarks.size import Size
from benchmarks.splits import SETS
from benchmarks.synthetic import Sample
from manyview.data.matrices import Array

PLAIN_ROWS = (500, 10_000, 100_000)
CURVED_ROWS = 10_000
MANY_ROWS = 10_000  # a model of so many is also timed as it predicts
VIEW_COUNTS = (4, 40)


class Boosting:
    """LightGBM as it comes, on the views side by side."""

    def __init__(self, size: Size) -> None:
        n_rounds = len(size.repeats(100))  # its default
        self.model = LGBMClassifier(n_estimators=n_rounds, n_jobs=0, verbose=-1)

    def fit(self, views: list[Array], labels: Array) -> None:
        self.model.fit(np.hstack(views), labels)

    def predict(self, views: list[Array]) -> Array:
        return self.model.predict(np.hstack(views))


def trusted(size: Size) -> mv.TrustedClassifier:
    return size.model(mv.TrustedClassifier(random_state=0))


Model = mv.TrustedClassifier | Boosting
Make = Callable[[Size], Model]
Figures = dict[str, str]
Case = Callable[[Make, Size], Figures]


def tables(size: Size) -> Tables:
    cases: list[Case] = [
        benchmark_sets,
        *(partial(rows, synthetic.draw, n_rows) for n_rows in size.cases(PLAIN_ROWS)),
        partial(rows, synthetic.curved, CURVED_ROWS),
        *(partial(views, count) for count in size.cases(VIEW_COUNTS)),
        two_cores,
    ]
    yield "Beside LightGBM", compare(cases, size)


def compare(cases: list[Case], size: Size) -> Iterator[Row]:
    for case in cases:
        ours = size.apart(warmed, case, trusted, size)
        theirs = size.apart(warmed, case, Boosting, size)
        for work in ours:
            yield {"work": work, "manyview": ours[work], "LightGBM": theirs[work]}


def warmed(case: Case, make: Make, size: Size) -> Figures:
    """Run a case after one small fit, so that it does not pay for the imports."""
    with warnings.catch_warnings(action="ignore"):
        if not size.is_tiny:
            make(size).fit(*synthetic.narrow(50, seed=0, n_views=2))
        return case(make, size)


def fit(model: Model, training: Sample, test: Sample) -> tuple[float, float]:
    """Return the seconds to fit, and the accuracy in percent."""
    seconds = timed(model.fit, *training)
    new, truth = test
    return seconds, 100 * np.mean(model.predict(new) == truth)


def written(seconds: float, accuracy: float) -> str:
    return f"{seconds:.1f} s, {accuracy:.1f}%"


def benchmark_sets(make: Make, size: Size) -> Figures:
    results = []
    for data in map(size.load, size.cases(SETS)):
        y = np.unique(data.y, return_inverse=True)[1]
        parts = train_test_split(np.arange(len(y)), test_size=0.2, stratify=y, random_state=0)
        training, test = [([view.dense(part) for view in data.views], y[part]) for part in parts]
        results.append(fit(make(size), training, test))
    return {"the seven sets, mean": written(*np.mean(results, axis=0))}


def rows(draw: Callable[[int, int], Sample], n_rows: int, make: Make, size: Size) -> Figures:
    name = f"{n_rows:,} rows, curved" if draw is synthetic.curved else f"{n_rows:,} rows"
    model = make(size)
    new, truth = draw(size.count(20_000), 2)
    figures = {name: written(*fit(model, draw(size.count(n_rows), 1), (new, truth)))}
    if n_rows >= MANY_ROWS:
        single_rows = ([view[[i]] for view in new] for i in size.repeats(100))
        delay = statistics.median(timed(model.predict, single) for single in single_rows)
        rate = len(truth) / min(timed(model.predict, new) for _ in range(2))
        figures["then rows a second; one row"] = f"{round(rate, -2):,.0f}; {1e3 * delay:.1f} ms"
    return figures


def views(count: int, make: Make, size: Size) -> Figures:
    training = synthetic.narrow(size.count(500), seed=1, n_views=count)
    test = synthetic.narrow(size.count(5000), seed=2, n_views=count)
    return {f"{count} views of 5 columns, 500 rows": written(*fit(make(size), training, test))}


def two_cores(make: Make, size: Size) -> Figures:
    """Time one thread and two by the clock. Other programs disturb that, so the best run counts."""
    training = synthetic.draw(size.count(10_000), 1)

    def seconds(n_threads: int) -> float:
        with threadpool_limits(n_threads):
            start = time.perf_counter()
            make(size).fit(*training)
            return time.perf_counter() - start

    two = 1 if size.is_tiny else 2  # two threads wait long for each other on a busy machine
    turns = [(seconds(1), seconds(two)) for _ in size.repeats(3)]
    on_one, on_two = np.min(turns, axis=0)
    return {"two cores over one, 10,000 rows": f"{on_one / on_two:.2f} times"}
