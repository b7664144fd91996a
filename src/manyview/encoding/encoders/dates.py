"""The encoder of dates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.dates import parse_dates
from manyview.data.matrices import Array

FEATURES = ("days since 1970", "weekday", "season, sine", "season, cosine", "hour")


@dataclass(frozen=True, eq=False)
class DateEncoder:
    """Encodes a date as a trend, a weekday, the season on a circle, and any hour."""

    order: str
    has_hours: bool

    @classmethod
    def fit(cls, words: Sequence[str], order: str) -> Self:
        dates = parse_dates(words, order).dropna()
        return cls(order, bool((dates != dates.normalize()).any()))

    @property
    def _width(self) -> int:
        return len(FEATURES) if self.has_hours else len(FEATURES) - 1

    def names(self, column: str) -> list[str]:
        return [f"{column} ({feature})" for feature in FEATURES[: self._width]]

    def __call__(self, words: Sequence[str], _: object) -> Array:
        dates = parse_dates(words, self.order)
        days = (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)
        season = 2 * np.pi * dates.dayofyear / 365.25
        columns = (days, dates.dayofweek, np.sin(season), np.cos(season), 24 * (days % 1))
        return np.column_stack(columns[: self._width]).astype(float)
