"""The encoder of dates."""

import zoneinfo
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd

from manyview.data.dates import POSIX_FIRST_YEAR, first_year, parse_dates, utc_offsets
from manyview.data.matrices import Array
from manyview.data.sampling import subsample

FEATURES = ("days since 1970", "weekday", "season, sine", "season, cosine", "hour")
ABOUT_A_YEAR = 330  # days
COMPARED_DATES = 200  # show when a zone's clocks change, to within a few days


@dataclass(frozen=True, eq=False)
class DateEncoder:
    """Encodes a date as a trend, a weekday, the season on a circle, and any hour.

    Attributes:
        order: the column's kind, which says whether the day or the month comes first.
        has_hours: whether any training date had a time of day.
        zone: that of the training dates, as a name or as minutes ahead of UTC. A date that gives
            another is put on this zone's clock. None if they gave none: all then count as written.
        has_seasons: whether they span about a year. In less, a season cannot be told from a trend.
        first_year: of the hundred that years of two digits stand for.
    """

    order: str
    has_hours: bool
    zone: str | int | None = None
    has_seasons: bool = True
    first_year: int = POSIX_FIRST_YEAR

    @classmethod
    def fit(cls, words: Sequence[str], order: str) -> Self:
        """Learn the zone and the features from distinct dates, written in this `order`."""
        first = first_year(words)
        dates = parse_dates(words, order, first)
        offsets = utc_offsets(words)
        has_zone = dates.notna() & offsets.notna()
        days = _days_since_1970(dates)  # a Timedelta cannot span 300 years
        return cls(
            order=order,
            has_hours=bool((dates.dropna() != dates.dropna().normalize()).any()),
            zone=_zone_of(dates[has_zone], offsets[has_zone]) if has_zone.any() else None,
            has_seasons=bool(days.max() - days.min() >= ABOUT_A_YEAR),
            first_year=first,
        )

    @property
    def _is_used(self) -> list[bool]:
        return [True, True, self.has_seasons, self.has_seasons, self.has_hours]

    def names(self, column: str) -> list[str]:
        return [f"{column} ({feature})" for feature in compress(FEATURES, self._is_used)]

    def __call__(self, words: Sequence[str], _: object) -> Array:
        dates = parse_dates(words, self.order, self.first_year)
        if self.zone is not None:
            instants = dates - utc_offsets(words)
            dates = dates.where(instants.isna(), _on_clock(instants, self.zone))
        days = _days_since_1970(dates)
        season = 2 * np.pi * dates.day_of_year / 365.25
        columns = (days, dates.day_of_week, np.sin(season), np.cos(season), 24 * (days % 1))
        return np.column_stack(columns)[:, self._is_used].astype(float)


def _days_since_1970(dates: pd.DatetimeIndex) -> pd.Index:
    return (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)


def _zone_of(dates: pd.DatetimeIndex, offsets: pd.TimedeltaIndex) -> str | int:
    """Return a zone whose summer time explains several offsets; or else the commonest offset."""
    if offsets.nunique() > 1:
        compared = subsample(len(dates), COMPARED_DATES)
        instants = (dates - offsets)[compared]
        names = sorted(name for name in zoneinfo.available_timezones() if "/" in name)
        for name in names:
            if (_on_clock(instants, name) == dates[compared]).all():
                return name
    return int(offsets.value_counts().index[0] / pd.Timedelta(minutes=1))


def _on_clock(instants: pd.DatetimeIndex, zone: str | int) -> pd.DatetimeIndex:
    """Return what a zone's clock reads at some times of UTC."""
    if isinstance(zone, int):
        return instants + pd.Timedelta(minutes=zone)
    return instants.tz_localize("UTC").tz_convert(zoneinfo.ZoneInfo(zone)).tz_localize(None)
