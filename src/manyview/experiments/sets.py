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

SMOKE_ROWS = 300  # the most that a smoke run takes of a set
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
            data = _read(source, label_column) if isinstance(source, str) else source[1]
            _check_labels(title, data)
        else:
            try:
                data = _load(title)
            except InputError as error:
                absent[title] = str(error)
                continue
        if title in sets:
            raise InputError(f"Two data sets are called {title!r}. Name one, as NAME=FILE.")
        sets[title] = data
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
    """Return the name of a data set in the tables and in the names of files."""
    if isinstance(source, tuple):
        title = source[0]
    elif source in BENCHMARKS:
        title = source
    else:
        name, path = split_source(source)
        title = name or _stem(path.resolve())
    return re.sub(r"[^\w.-]", "_", title)


def _is_users(source: Source, of_paper: Sequence[str]) -> bool:
    return source not in (*BENCHMARKS, *PRINTED_AS, *of_paper)


def _spelled_out(sources: Sequence[Source], of_paper: Sequence[str]) -> list[Source]:
    """Return each source once, with the paper's sets in place of `all`."""
    spelled: list[Source] = []
    for source in sources:
        spelled += of_paper if source == "all" else [source]
    return list(dict.fromkeys(spelled))


def _load(title: str) -> MultiViewData:
    """Load a benchmark by its own name, or by the one that a paper gives it."""
    name = PRINTED_AS.get(title, title)
    if name not in BENCHMARKS:
        raise InputError(f"manyview has no source for it. Give your copy as {title}=FILE.")
    if name not in SOME_VIEWS:
        return datasets.load(name)
    whole, positions = SOME_VIEWS[name]
    data = datasets.load(whole)
    return replace(data, views=tuple(data.views[v] for v in positions))


def _check_labels(title: str, data: MultiViewData) -> None:
    if data.y is None:
        raise InputError(
            f"The data set {title!r} has no labels. Name their column with ",
            Option("label_column"),
            ", or give a folder that holds the views and a labels.csv.",
        )
    if data.y.ndim > 1:
        raise InputError(f"The data set {title!r} has times to an event. Give it classes.")


def draw_folds(data: MultiViewData, n_folds: int, rng: np.random.Generator) -> Array:
    """Draw (n,) stratified folds, which keep each group whole."""
    subjects = given_subjects(data)
    return stratified_folds(encode_classes(data.y)[1], subjects, n_folds, rng)


def _read(source: str, label_column: str | None) -> MultiViewData:
    """Read a file that holds views and labels, or a folder with a file for each.

    Every feature is kept, even one that gives the labels away, so that a copy of a benchmark is
    the set that its papers used.
    """
    path = split_source(source)[1]
    if not path.exists():
        raise InputError(
            Option("datasets"),
            f" takes all, {listing(BENCHMARKS, 20)}, or a file or folder, but there is no {path}.",
        )
    if not path.is_dir():
        return read_views(path, label_column=label_column, check_leaks=False)
    files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
    labels = _only_file("labels", files)
    groups = _only_file("groups", files)
    views = [file for file in files if file.is_file() and file not in (labels, groups)]
    return read_views(
        *views, labels=labels, groups=groups, label_column=label_column, check_leaks=False
    )


def _only_file(stem: str, files: Sequence[Path]) -> Path | None:
    """Return the file of that name, if any. Of two, one would be taken for a view."""
    matches = [file for file in files if _stem(file) == stem]
    if len(matches) > 1:
        names = listing([file.name for file in matches])
        raise InputError(f"{matches[0].parent} has several files of {stem}: {names}. Keep one.")
    return matches[0] if matches else None


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _rows_to_use(data: MultiViewData, quick: bool) -> MultiViewData:
    """Keep the labelled rows, in the order of their names; for a smoke run, a sample of them."""
    rows = usable_rows(data.y, data)
    data = data.take(rows[name_order(data.samples[rows])])
    n_folds = math.ceil(len(data) / SMOKE_ROWS) if quick else 1
    folds = draw_folds(data, n_folds, np.random.default_rng(0))
    return data.take(folds == 0)
