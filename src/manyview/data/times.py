"""The order of the rows in time."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyview.data.columns import Column, side_columns
from manyview.data.dates import date_order, first_year, is_date, parse_dates
from manyview.data.kinds import DATES, MOSTLY
from manyview.data.matrices import Array
from manyview.data.spelling import header_words
from manyview.data.views import MultiViewData, as_word
from manyview.messages import InputError, Option

PERIOD = re.compile(r"(\d{4})[-/ ]?[MQW]?(\d\d?)")  # a month, a quarter or a week: 2021-03, 2021Q1
# A person's birth and the outcome's own date do not say when a row was entered.
NO_ENTRY = re.compile(r"birth|\b(dob|born|death|died|event|relapse|end|last|follow ?up)\b")
DATE_HEADER = re.compile(r"(.+ )?(date|timestamp)( .+)?|(calendar )?year|year of .+")


def time_ranks(values: pd.Series) -> Array:
    """Return (n,) each row's place among the distinct times, from 0; or -1 for a gap.

    Raises:
        InputError: unless the values are numbers, dates or ordered categories.
    """
    ranks = _ranks(values)
    if ranks is None:
        raise InputError(
            Option("order"),
            " must be numbers or dates, but the order of values such as "
            f"{str(values.dropna().iloc[0])!r} is not clear. Write dates as 2024-03-31.",
        )
    return ranks


def _ranks(values: pd.Series) -> Array | None:
    is_ordered = isinstance(values.dtype, pd.CategoricalDtype) and values.dtype.ordered
    if is_ordered or values.dtype.kind in "biufmM":
        return pd.factorize(values, sort=True)[0]
    codes, distinct = pd.factorize(values)
    times = _as_times([as_word(value).strip() for value in distinct])
    return None if times is None else np.append(pd.factorize(times, sort=True)[0], -1)[codes]


def _as_times(words: list[str]) -> pd.Index | None:
    numbers = pd.to_numeric(pd.Index(words, dtype=object), errors="coerce")
    if not numbers.hasnans:
        return numbers
    periods = [match for word in words if (match := PERIOD.fullmatch(word))]
    if len(periods) == len(words):
        return pd.Index([100 * int(period[1]) + int(period[2]) for period in periods])
    order = date_order(words)
    if order is None:
        return None
    dates = parse_dates(words, order, first_year(words))
    return dates if dates.notna().mean() >= MOSTLY else None


def entry_dates(data: MultiViewData) -> Iterator[tuple[str, Array]]:
    """Yield the name and the `time_ranks` of each column that may say when a row was entered."""
    features = (
        Column.of_feature(view, j, data.samples)
        for view in data.views
        for j, name in enumerate(view.feature_names)
        if view.kinds.get(j) in DATES or DATE_HEADER.fullmatch(header_words(name))
    )
    for column in (*side_columns(data), *features):
        header = header_words(column.name)
        is_dated = DATE_HEADER.fullmatch(header) or holds_dates(column.values)
        if not is_dated or NO_ENTRY.search(header):
            continue
        ranks = _ranks(column.values)
        if ranks is not None:
            yield column.name, ranks


def holds_dates(values: pd.Series) -> bool:
    """Return whether a column's first value is a date."""
    return any(is_date(str(value)) for value in values.dropna().iloc[:1])
