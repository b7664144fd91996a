"""The default regressor and survival model, on the studies in MANYVIEW_DATA/studies.

A study is a folder with a CSV file for each view, and `outcome.csv`: `y`, or `time` and `event`;
and `subject`, where one has several rows.
"""

import pandas as pd

import manyview as mv
from benchmarks.measure import Row, Tables, data_folder
from benchmarks.size import Size

NUMBERS = ("labour", "gdsc", "wheat")
SURVIVAL = ("glioma", "hancock", "breast", "leukaemia")


def tables(size: Size) -> Tables:
    yield "Numbers", (trial(name, size) for name in size.cases(NUMBERS))
    yield "Survival", (trial(name, size) for name in size.cases(SURVIVAL))


def read_study(name: str) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """Return a study's views, and its table of outcomes."""
    files = sorted((data_folder() / "studies" / name).glob("*.csv"))
    views = {file.stem: pd.read_csv(file, index_col=0) for file in files}
    outcome = views.pop("outcome")
    return views, outcome


def trial(name: str, size: Size) -> Row:
    views, outcome = read_study(name)
    if size.is_tiny:
        outcome = outcome[: size.count(len(outcome))]
        first = next(iter(views))
        views = {first: views[first].reindex(outcome.index)}
    model = mv.TrustedRegressor() if "y" in outcome else mv.TrustedSurvival()
    y = outcome.get("y", outcome)
    options = {
        "groups": outcome.get("subject"),
        "folds": 2 if size.is_tiny else 5,
        "diagnose": False,
    }
    scores = mv.evaluate(size.model(model), views, y, **options).scores
    figures = {**scores.iloc[0], f"{scores.columns[0]} of {scores.index[1]}": scores.iloc[1, 0]}
    return {"study": name, "rows": len(y)} | {k: f"{value:.3f}" for k, value in figures.items()}
