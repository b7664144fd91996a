"""What it costs to serve the default classifier, beside CatBoost.

It needs `tables/classify/churn.parquet` and `studies/clothing` in MANYVIEW_DATA. CatBoost is no
dependency: install it to fill its column. The models take turns, each in a process of its own, and
each figure is the best of the turns.
"""

import compileall
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import manyview as mv
from benchmarks.measure import Row, Tables, data_folder, timed
from benchmarks.size import Size

TRAINING_SHARE = 0.75
N_TURNS = 3
N_SINGLE_ROWS = 40
MANY_ROWS = 5000
TEXT_COLUMNS = ["text:title", "text:review"]


class Manyview:
    """The default classifier."""

    opening = "import manyview; model = manyview.load_model(path)"

    def fit(self, X: pd.DataFrame, y: pd.Series, path: str, size: Size) -> float:
        model = size.model(mv.TrustedClassifier(random_state=0))
        seconds = timed(model.fit, X, y)
        model.save(path)
        return seconds

    def load(self, path: str) -> mv.TrustedClassifier:
        return mv.load_model(path)

    def readable(self, X: pd.DataFrame) -> pd.DataFrame:
        return X


class CatBoost:
    """CatBoost as it comes, told which columns are categories and which are text."""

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
Figures = dict[str, float]
Work = Callable[[Contender, str, str, Size], Figures]  # takes a table's name, and a model's path


def tables(size: Size) -> Tables:
    contenders: dict[str, Contender] = {"manyview": Manyview()}
    if not size.is_tiny:
        compileall.compile_dir(Path(mv.__file__).parent, quiet=1)  # as installing does
        if find_spec("catboost"):
            contenders["CatBoost"] = CatBoost()
    with tempfile.TemporaryDirectory() as folder:
        for name in size.cases(("churn", "clothing")):
            yield f"Serving {name}", compare(name, contenders, f"{folder}/{name}", size)
        yield "Ten times the rows of churn", size.apart(scaling, f"{folder}/churn manyview", size)


def compare(name: str, contenders: dict[str, Contender], stem: str, size: Size) -> Iterator[Row]:
    def run(work: Work, who: str) -> Figures:
        return size.apart(silently, work, contenders[who], name, f"{stem} {who}", size)

    best = {who: run(fitting, who) for who in contenders}
    for _ in size.repeats(N_TURNS):
        for who, figures in best.items():
            for title, value in run(serving, who).items():
                figures[title] = min(value, figures.get(title, value))
    for title in best["manyview"]:
        row = {"work": title}
        for who, figures in best.items():
            row[who] = f"{figures[title]:.3g}" if title in figures else ""
        yield row


def silently(work: Work, *arguments: Any) -> Figures:
    with warnings.catch_warnings(action="ignore"):
        return work(*arguments)


def split(name: str, size: Size) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame]:
    """Return the training rows, their labels, and the other rows."""
    folder = data_folder()
    if name == "churn":
        table = pd.read_parquet(folder / "tables/classify/churn.parquet")
    else:
        read = partial(pd.read_csv, index_col=0)
        study = folder / "studies" / name
        views = [read(study / f"{view}.csv").add_prefix(f"{view}:") for view in ("record", "text")]
        table = pd.concat([*views, read(study / "outcome.csv")], axis=1)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[: size.count(len(table))]]
    X = table.drop(columns="y")
    n_training = int(TRAINING_SHARE * len(table))
    return X.iloc[:n_training], table["y"].iloc[:n_training], X.iloc[n_training:]


def repeated(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return so many rows. Each text is made distinct, or it would be encoded only once."""
    many = rows.iloc[np.arange(count) % len(rows)].reset_index(drop=True)
    for column in many.columns.intersection(TEXT_COLUMNS):
        many[column] += " " + many.index.astype(str)
    return many


def fitting(contender: Contender, name: str, path: str, size: Size) -> dict[str, float]:
    X, y, _ = split(name, size)
    seconds = contender.fit(contender.readable(X), y, path, size)
    return {"fit, s": seconds, "file, MB": Path(path).stat().st_size / 1e6}


def serving(contender: Contender, name: str, path: str, size: Size) -> dict[str, float]:
    model = contender.load(path)
    rows = contender.readable(split(name, size)[2])
    singles = [rows.iloc[[i]] for i in size.repeats(N_SINGLE_ROWS)]

    def delay(method: Callable[[Any], object], inputs: list[Any]) -> float:
        return 1e3 * statistics.median(timed(method, single) for single in inputs)

    figures = {"one row, ms": delay(model.predict, singles)}
    if isinstance(contender, Manyview):
        figures["one row assessed, ms"] = delay(model.assess, singles)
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
    """Time many rows, and trace the most memory that they need beyond the input and the model."""
    model = mv.load_model(path)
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
