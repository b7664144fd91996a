"""What it costs to serve the default classifier, beside the last release and CatBoost.

It needs `tables/classify/churn.parquet` and `studies/clothing` in MANYVIEW_DATA. CatBoost is no
dependency: install it to fill its column. The models take turns, each in a process of its own, and
each figure is the best of the turns. manyview is imported late, so that it may be another release.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import Row, Tables, apart, timed
from benchmarks.size import Size
from benchmarks.speed import last_release

TRAINING_SHARE = 0.75
N_TURNS, N_SINGLE_ROWS, MANY_ROWS = 3, 40, 5000
TEXT_COLUMNS = ["text:title", "text:review"]


@dataclass(frozen=True)
class Manyview:
    """The default classifier, as the package in the folder `source` has it."""

    source: str
    opening = "import manyview; model = manyview.load_model(path)"

    def fit(self, X: pd.DataFrame, y: pd.Series, path: str, size: Size) -> float:
        import manyview

        model = size.model(manyview.TrustedClassifier(random_state=0))
        seconds = timed(model.fit, X, y)
        model.save(path)
        return seconds

    def load(self, path: str) -> Any:
        import manyview

        return manyview.load_model(path)

    def readable(self, X: pd.DataFrame) -> pd.DataFrame:
        return X


class CatBoost:
    """CatBoost as it comes, told which columns are categories and which are text."""

    source = None
    opening = "import catboost; model = catboost.CatBoostClassifier().load_model(path)"

    def fit(self, X: pd.DataFrame, y: pd.Series, path: str, size: Size) -> float:
        from catboost import CatBoostClassifier

        words = list(X.select_dtypes(exclude="number"))
        model = CatBoostClassifier(
            iterations=len(size.repeats(1000)),  # its default
            cat_features=[name for name in words if name not in TEXT_COLUMNS],
            text_features=[name for name in words if name in TEXT_COLUMNS],
            thread_count=1,
            verbose=0,
            allow_writing_files=False,
        )
        seconds = timed(model.fit, X, y)
        model.save_model(path)
        return seconds

    def load(self, path: str) -> Any:
        from catboost import CatBoostClassifier

        model = CatBoostClassifier().load_model(path)
        model.predict = partial(model.predict, thread_count=1)
        return model

    def readable(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.fillna(dict.fromkeys(X.select_dtypes(exclude="number"), "missing"))


Contender = Manyview | CatBoost


def tables(size: Size) -> Tables:
    with tempfile.TemporaryDirectory() as folder, last_release() as released:
        package = Path(find_spec("manyview").origin).parent
        shutil.copytree(package, f"{folder}/manyview")
        contenders: dict[str, Contender] = {"now": Manyview(folder)}
        if not size.is_tiny:  # each of these needs processes of its own
            contenders["last release"] = Manyview(released)
            for source in (folder, released):
                compileall.compile_dir(source, quiet=1)  # as installing does
            if find_spec("catboost"):
                contenders["CatBoost"] = CatBoost()
        for name in size.cases(("churn", "clothing")):
            yield f"Serving {name}", compare(name, contenders, f"{folder}/{name}", size)
        yield "Ten times the rows of churn", size.apart(scaling, f"{folder}/churn now", size)


def compare(name: str, contenders: dict[str, Contender], stem: str, size: Size) -> Iterator[Row]:
    def run(work: Any, who: str) -> dict[str, float]:
        arguments = work, contenders[who], name, f"{stem} {who}", size
        if size.is_tiny:
            return silently(*arguments)
        return apart(silently, *arguments, source=contenders[who].source)

    figures = {who: run(fitting, who) for who in contenders}
    for _ in size.repeats(N_TURNS):
        for who, best in figures.items():
            best |= {key: min(x, best.get(key, x)) for key, x in run(serving, who).items()}
    for work in figures["now"]:
        cells = {who: f"{x[work]:.3g}" if work in x else "" for who, x in figures.items()}
        yield {"work": work} | cells


def silently(work: Any, *arguments: Any) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        return work(*arguments)


def split(name: str, size: Size) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Return the training rows, their labels, and the other rows."""
    folder = Path(os.environ["MANYVIEW_DATA"])
    if name == "churn":
        table = pd.read_parquet(folder / "tables/classify/churn.parquet")
    else:
        read = partial(pd.read_csv, index_col=0)
        study = folder / "studies" / name
        views = [read(study / f"{view}.csv").add_prefix(f"{view}:") for view in ("record", "text")]
        table = pd.concat([*views, read(study / "outcome.csv")], axis=1)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[: size.count(len(table))]]
    X, n_training = table.drop(columns="y"), int(TRAINING_SHARE * len(table))
    return X.iloc[:n_training], table["y"].iloc[:n_training], X.iloc[n_training:]


def repeated(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return so many rows. Each text is made distinct, or it would be encoded only once."""
    many = rows.iloc[np.arange(count) % len(rows)].reset_index(drop=True)
    return many.assign(
        **{x: many[x] + " " + many.index.astype(str) for x in TEXT_COLUMNS if x in many}
    )


def fitting(contender: Contender, name: str, path: str, size: Size) -> dict[str, float]:
    X, y, _ = split(name, size)
    seconds = contender.fit(contender.readable(X), y, path, size)
    return {"fit, s": seconds, "file, MB": Path(path).stat().st_size / 1e6}


def serving(contender: Contender, name: str, path: str, size: Size) -> dict[str, float]:
    model = contender.load(path)
    rows = contender.readable(split(name, size)[2])
    singles = [rows.iloc[[i]] for i in size.repeats(N_SINGLE_ROWS)]

    def delay(method: Any, inputs: list[Any]) -> float:
        return 1e3 * statistics.median(timed(method, single) for single in inputs)

    figures = {"one row, ms": delay(model.predict, singles)}
    if isinstance(contender, Manyview):
        figures["one row assessed, ms"] = delay(model.assess, singles)
    if path.endswith("now"):
        records = [single.to_dict("records")[0] for single in singles]
        figures["one row as a dict, ms"] = delay(model.predict, records)
    many = repeated(rows, size.count(MANY_ROWS))
    figures["1,000 of many rows, ms"] = 1e6 * timed(model.predict, many) / len(many)
    if not size.is_tiny:
        singles[0].to_pickle(f"{path}.row")
        program = (
            f"import sys; sys.path[:] = {sys.path!r}; path = {path!r}; {contender.opening}; "
            "import pandas; model.predict(pandas.read_pickle(path + '.row'))"
        )
        command = [sys.executable, "-W", "ignore", "-c", program]
        figures["a new process, s"] = timed(subprocess.check_call, command)
    return figures


def scaling(path: str, size: Size) -> list[Row]:
    """Memory is the most that Python and NumPy hold beyond the input and the model."""
    import manyview

    model = manyview.load_model(path)
    rows = split("churn", size)[2]
    model.predict(rows)
    table = []
    for count in size.cases((10_000, 100_000)):
        many = repeated(rows, size.count(count))
        seconds = min(timed(model.predict, many) for _ in size.repeats(2))
        tracemalloc.start()
        model.predict(many)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        table.append({"rows": f"{count:,}", "seconds": f"{seconds:.2f}", "MB": f"{peak / 1e6:.0f}"})
    return table
