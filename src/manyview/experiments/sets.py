"""The data sets of a comparison: benchmarks by name, and the user's own."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manyview import datasets
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects, name_order, stratified_folds
from manyview.data.views import MultiViewData
from manyview.estimators.supervised import usable_rows
from manyview.io.files import split_source
from manyview.io.read import read_views
from manyview.messages import InputError, listing
from manyview.outcomes.labels import encode_classes

SMOKE_ROWS = 300
PRINTED_AS = dict.fromkeys(["caltech101", "caltech20"], "caltech101-20")  # in the two papers


def find_sets(
    names: Sequence[str], of_paper: Sequence[str], label_column: str | None, quick: bool
) -> tuple[dict[str, MultiViewData], dict[str, str]]:
    """The labelled rows of each set that is at hand; and for each that is not, the reason."""
    found, absent = {}, {}
    wanted = (each for name in names for each in (of_paper if name == "all" else [name]))
    for name in dict.fromkeys(wanted):
        if PRINTED_AS.get(name, name) in datasets.NAMES:
            try:
                found[name] = datasets.load(PRINTED_AS.get(name, name))
            except InputError as error:
                absent[name] = str(error)
        elif name in of_paper:
            absent[name] = f"manyview has no source for it. Give your copy as {name}=FILE."
        else:
            title, data = _title(name), _read(name, label_column)
            if title in found:
                raise InputError(f"Two data sets are called {title!r}. Name one, as NAME=FILE.")
            found[title] = data
    absent = {name: why for name, why in absent.items() if name not in found}
    if not found:
        raise InputError("No data set is at hand. " + " ".join(absent.values()))
    return {name: _rows_to_use(data, quick) for name, data in found.items()}, absent


def are_benchmarks(names: Sequence[str], of_paper: Sequence[str]) -> set[str]:
    """Those of the paper's sets that `find_sets` loads by name, and that no file stands in for."""
    named = {each for name in names for each in (of_paper if name == "all" else [name])}
    return (named & set(of_paper)) - {_title(name) for name in named - {*of_paper, *datasets.NAMES}}


def draw_folds(data: MultiViewData, n_folds: int, rng: np.random.Generator) -> Array:
    """(n,) stratified folds, which keep each group whole."""
    subjects = given_subjects(data)
    return stratified_folds(encode_classes(data.y)[1], subjects, n_folds, rng)


def _read(source: str, label_column: str | None) -> MultiViewData:
    """A file that holds views and labels, or a folder with a file for each."""
    path = split_source(source)[1]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        about = {_stem(file): file for file in files if _stem(file) in ("labels", "groups")}
        views = [file for file in files if file.is_file() and file not in about.values()]
        labels, groups = about.get("labels"), about.get("groups")
        data = read_views(
            *views, labels=labels, groups=groups, label_column=label_column, check_leaks=False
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
    rows = usable_rows(data.y, data)
    data = data.take(rows[name_order(data.samples[rows])])
    folds = draw_folds(data, -(-len(data) // SMOKE_ROWS) if quick else 1, np.random.default_rng(0))
    return data.take(folds == 0)
