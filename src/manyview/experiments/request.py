"""What `reproduce` was asked for, in one form."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from manyview.data.views import MultiViewData
from manyview.experiments.sets import Source
from manyview.messages import InputError, Option


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `reproduce` that bear on its results."""

    paper: str
    trials: int
    methods: Sequence[Any]
    datasets: Sequence[Source]
    parts: Sequence[str]
    label_column: str | None
    tune: bool
    search: bool
    quick: bool
    seed: int

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.trials)


def listed(given: object) -> list[Any]:
    """Return a list of the items, or of the one item. A title and an object are one."""
    match given:
        case tuple((str(), titled)) if not isinstance(titled, str | os.PathLike):
            return [given]
        case list() | tuple():
            return list(given)
    return [given]


def as_source(dataset: object) -> Source:
    """Return a name or a path as text, and data with its title, which by default is `data`."""
    match dataset:
        case str() | os.PathLike():
            return os.fspath(dataset)
        case MultiViewData():
            return "data", dataset
        case (str() as title, MultiViewData() as data):
            return title, data
    raise InputError(
        Option("datasets"),
        " takes names, paths, `MultiViewData`, or pairs of a title and such data, not a "
        f"{type(dataset).__name__}. `read_views` makes such data of files or tables.",
    )
