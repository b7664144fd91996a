"""One pass of any model over prepared rows. Tables, scores and reports are made from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from manyview.data.matrices import Array
from manyview.encoding.preparer import Prepared
from manyview.messages import Message


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    """What a model says of some `prepared` rows."""

    prepared: Prepared

    def __len__(self) -> int:
        return len(self.prepared)

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """Return the table that `manyview predict` writes, indexed as the samples are."""

    @property
    def notes(self) -> tuple[Message, ...]:
        """The warnings that these rows and their answers have given rise to."""
        return self.prepared.notes

    @property
    def embedding(self) -> Array | None:
        """(n, d) the rows in a space that all views share, from a model that has one."""
        return None


class ClassAnswers(Answers):
    """What a classifier says."""

    @property
    @abstractmethod
    def classes(self) -> Array:
        """(K,) the labels."""

    @property
    @abstractmethod
    def probability(self) -> Array:
        """(n, K) for each of the `classes`."""

    @property
    def is_graded(self) -> bool:
        """False if the model gives only a class, so that each probability is 0 or 1."""
        return True

    @property
    def prediction_sets(self) -> Array | None:
        """(n, K) the classes that cannot be ruled out, from a model that promises a coverage."""
        return None


class NumberAnswers(Answers):
    """What a regressor says."""

    @property
    @abstractmethod
    def prediction(self) -> Array:
        """(n,) the expected value."""

    @property
    def intervals(self) -> Array | None:
        """(n, 2) bounds, from a model that promises a coverage."""
        return None


class SurvivalAnswers(Answers):
    """What a model of the time to an event says."""

    @property
    @abstractmethod
    def prediction(self) -> Array:
        """(n,) the risk, which is higher for an earlier event."""

    @abstractmethod
    def survival(self, times: Sequence[float] | Array) -> Array:
        """Return (n, times) the chance of being free of any event; NaN where it is not known."""

    def incidence(self, times: Sequence[float] | Array) -> Array:
        """Return (n, times) the chance of the event of interest by each time."""
        return 1 - self.survival(times)


def indexed_by_sample(table: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    """Return the table on the samples' own index, so that pandas joins it to the right rows.

    An index that has a column's name loses that name, which pandas would find ambiguous.
    """
    headers = table.columns.tolist()  # a search in pandas' index may change the warning filters
    names = [None if name in headers else name for name in samples.names]
    return table.set_axis(samples.set_names(names))
