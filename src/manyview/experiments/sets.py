"""The data sets of a comparison: benchmarks by name, and the user's own."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from manyview import datasets
from manyview.data.matrices import Array
from manyview.data.subjects import given_subjects, name_order, stratified_folds
from manyview.data.views import MultiViewData
from manyview.io.files import split_source
from manyview.io.read import read_views
from manyview.messages import InputError, Option, listing
from manyview.outcomes.base import usable_rows
from manyview.outcomes.labels import encode_classes

SMOKE_ROWS = 300
PRINTED_AS = dict.fromkeys(["caltech101", "caltech20"], "caltech101-20")  # in the two papers
# Benchmarks of which a paper uses only some views, by their positions.
SOME_VIEWS = {
    "handwritten-3": ("handwritten", (5, 0, 3)),
    "scene15-2": ("scene15", (0, 1)),
    "landuse-2": ("landuse", (1, 2)),
}
BENCHMARKS = (*datasets.NAMES, *SOME_VIEWS)

Source = str | tuple[str, MultiViewData]  # a name or a path; or a title, and the data itself


def find_sets(
    sources: Sequence[Source], of_paper: Sequence[str], label_column: str | None, quick: bool
) -> tuple[dict[str, MultiViewData], dict[str, str]]:
    """Load the data sets that are named.

    Returns:
        The labelled rows of each set that is at hand; and for each that is not, the reason.
    """
    sets: dict[str, MultiViewData] = {}
    absent: dict[str, str] = {}
    for source in _spelled_out(sources, of_paper):
        title = title_of(source)
        if _is_users(source, of_paper):
            data = _read(source, label_column) if isinstance(source, str) else _given(*source)
            if title in sets:
                raise InputError(f"Two data sets are called {title!r}. Name one, as NAME=FILE.")
            sets[title] = data
        elif PRINTED_AS.get(title, title) in BENCHMARKS:
            try:
                sets[title] = _load(PRINTED_AS.get(title, title))
            except InputError as error:
                absent[title] = str(error)
        else:
            absent[title] = f"manyview has no source for it. Give your copy as {title}=FILE."
    absent = {name: reason for name, reason in absent.items() if name not in sets}
    if not sets:
        raise InputError("No data set is at hand. " + " ".join(absent.values()))
    return {name: _rows_to_use(data, quick) for name, data in sets.items()}, absent


def are_benchmarks(sources: Sequence[Source], of_paper: Sequence[str]) -> set[str]:
    """Return the paper's sets that are loaded by name, and that no user's data stands in for."""
    named = _spelled_out(sources, of_paper)
    users = {title_of(source) for source in named if _is_users(source, of_paper)}
    return {name for name in of_paper if name in named} - users


def title_of(source: Source) -> str:
    if isinstance(source, tuple):
        title = source[0]
    elif source in BENCHMARKS:
        title = source
    else:
        name, path = split_source(source)
        title = name or _stem(path.resolve())
    return re.sub(r"[^\w.-]", "_", title)  # it will name files


def _is_users(source: Source, of_paper: Sequence[str]) -> bool:
    return source not in (*BENCHMARKS, *PRINTED_AS, *of_paper)


def _spelled_out(sources: Sequence[Source], of_paper: Sequence[str]) -> list[Source]:
    """Return each source once, with the paper's sets in place of `all`."""
    spelled: list[Source] = []
    for source in sources:
        spelled += of_paper if source == "all" else [source]
    return list(dict.fromkeys(spelled))


def _load(name: str) -> MultiViewData:
    if name not in SOME_VIEWS:
        return datasets.load(name)
    whole, positions = SOME_VIEWS[name]
    data = datasets.load(whole)
    return replace(data, views=tuple(data.views[v] for v in positions))


def _given(title: str, data: MultiViewData) -> MultiViewData:
    if data.y is None:
        raise InputError(f"The data set {title!r} has no labels. Read it with `label_column`.")
    return data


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
            Option("datasets"),
            f" takes all, {listing(BENCHMARKS, 20)}, or a file or folder, but there is no {path}.",
        )
    if data.y is None:
        raise InputError(
            f"{path} has no labels. Name their column with ",
            Option("label_column"),
            ", or give a folder that holds the views and a labels.csv.",
        )
    return data


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _rows_to_use(data: MultiViewData, quick: bool) -> MultiViewData:
    """Keep the labelled rows, in the order of their names; for a smoke run, a sample of them."""
    rows = usable_rows(data.y, data)
    data = data.take(rows[name_order(data.samples[rows])])
    n_folds = math.ceil(len(data) / SMOKE_ROWS) if quick else 1
    folds = draw_folds(data, n_folds, np.random.default_rng(0))
    return data.take(folds == 0)
