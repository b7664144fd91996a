"""The data sets of a comparison: benchmarks by name, and the user's own."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manyview import datasets
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects, name_order, stratified_folds
from manyview.data.views import MultiViewData
from manyview.io.files import split_source
from manyview.io.read import read_views
from manyview.messages import InputError, listing
from manyview.outcomes.base import usable_rows
from manyview.outcomes.labels import encode_classes

SMOKE_ROWS = 300
PRINTED_AS = dict.fromkeys(["caltech101", "caltech20"], "caltech101-20")  # in the two papers


def find_sets(
    names: Sequence[str], of_paper: Sequence[str], label_column: str | None, quick: bool
) -> tuple[dict[str, MultiViewData], dict[str, str]]:
    """Load the data sets that are named.

    Returns:
        The labelled rows of each set that is at hand; and for each that is not, the reason.
    """
    sets: dict[str, MultiViewData] = {}
    absent: dict[str, str] = {}
    for name in _spelled_out(names, of_paper):
        benchmark = PRINTED_AS.get(name, name)
        if benchmark in datasets.NAMES:
            try:
                sets[name] = datasets.load(benchmark)
            except InputError as error:
                absent[name] = str(error)
        elif name in of_paper:
            absent[name] = f"manyview has no source for it. Give your copy as {name}=FILE."
        else:
            title = _title(name)
            data = _read(name, label_column)
            if title in sets:
                raise InputError(f"Two data sets are called {title!r}. Name one, as NAME=FILE.")
            sets[title] = data
    absent = {name: reason for name, reason in absent.items() if name not in sets}
    if not sets:
        raise InputError("No data set is at hand. " + " ".join(absent.values()))
    return {name: _rows_to_use(data, quick) for name, data in sets.items()}, absent


def are_benchmarks(names: Sequence[str], of_paper: Sequence[str]) -> set[str]:
    """Return the paper's sets that are loaded by name, and that no user's file stands in for."""
    named = set(_spelled_out(names, of_paper))
    files = named - {*of_paper, *datasets.NAMES}
    return (named & set(of_paper)) - {_title(file) for file in files}


def _spelled_out(names: Sequence[str], of_paper: Sequence[str]) -> list[str]:
    """Return each name once, with the paper's sets in place of `all`."""
    spelled: list[str] = []
    for name in names:
        spelled += of_paper if name == "all" else [name]
    return list(dict.fromkeys(spelled))


def draw_folds(data: MultiViewData, n_folds: int, rng: np.random.Generator) -> Array:
    """Draw (n,) stratified folds, which keep each group whole."""
    subjects = given_subjects(data)
    return stratified_folds(encode_classes(data.y)[1], subjects, n_folds, rng)


def _read(source: str, label_column: str | None) -> MultiViewData:
    """Read a file that holds views and labels, or a folder with a file for each."""
    path = split_source(source)[1]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        about = {_stem(file): file for file in files if _stem(file) in ("labels", "groups")}
        views = [file for file in files if file.is_file() and file not in about.values()]
        data = read_views(
            *views,
            labels=about.get("labels"),
            groups=about.get("groups"),
            label_column=label_column,
            check_leaks=False,
        )
    elif path.exists():
        data = read_views(path, label_column=label_column, check_leaks=False)
    else:
        raise InputError(
            f"--datasets takes all, {listing(datasets.NAMES, 20)}, or a file or folder, but there "
            f"is no {path}."
        )
    if data.y is None:
        raise InputError(
            f"{path} has no labels. Name their column with --label-column, or give a folder that "
            "holds the views and a labels.csv."
        )
    return data


def _title(source: str) -> str:
    name, path = split_source(source)
    return re.sub(r"[^\w.-]", "_", name or _stem(path.resolve()))  # it will name files


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _rows_to_use(data: MultiViewData, quick: bool) -> MultiViewData:
    """Keep the labelled rows, in the order of their names; for a smoke run, a sample of them."""
    rows = usable_rows(data.y, data)
    data = data.take(rows[name_order(data.samples[rows])])
    n_folds = math.ceil(len(data) / SMOKE_ROWS) if quick else 1
    folds = draw_folds(data, n_folds, np.random.default_rng(0))
    return data.take(folds == 0)
