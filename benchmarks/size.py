"""How much a benchmark does: all of it, or just enough to show that it still runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from benchmarks.measure import apart
from manyview import MultiViewData, datasets

T = TypeVar("T")

N_SEEDS = 3
TINY_COUNT = 100  # rows or features of made-up data
TINY_CLASSES = 3  # of a public set
TINY_CLASS_ROWS = 20
TINY_VIEWS = 3
TINY_PARAMETERS = {"epochs": 2, "learners": "linear"}


@dataclass(frozen=True)
class Size:
    """At full size, each method gives back what it is asked for. A tiny run's figures are void."""

    is_tiny: bool = False

    @property
    def seeds(self) -> range:
        return self.repeats(N_SEEDS)

    def repeats(self, number: int) -> range:
        return range(1 if self.is_tiny else number)

    def cases(self, cases: Sequence[T]) -> Sequence[T]:
        """Return sets or sizes that all run the same code, of which a tiny run takes the first."""
        return cases[:1] if self.is_tiny else cases

    def count(self, number: int) -> int:
        """Return the number of rows or of features to make up."""
        return min(number, TINY_COUNT) if self.is_tiny else number

    def load(self, name: str) -> MultiViewData:
        """Load a public set, of which a tiny run takes a few views, classes and rows."""
        return _tiny_set(name) if self.is_tiny else datasets.load(name)

    def model(self, model: T) -> T:
        """Return the estimator, which in a tiny run trains briefly."""
        if self.is_tiny:
            names = TINY_PARAMETERS.keys() & model.get_params().keys()
            model.set_params(**{name: TINY_PARAMETERS[name] for name in names})
        return model

    def apart(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call in a new process. A tiny run stays in this one, as the imports would take longer."""
        return function(*arguments) if self.is_tiny else apart(function, *arguments)


@cache
def _tiny_set(name: str) -> MultiViewData:
    data = datasets.load(name)
    is_early = data.y.groupby(data.y).cumcount() < TINY_CLASS_ROWS
    rows = is_early & data.y.isin(data.y.unique()[:TINY_CLASSES])
    return replace(data, views=data.views[:TINY_VIEWS]).take(rows.to_numpy())
