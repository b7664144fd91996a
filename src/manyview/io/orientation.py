"""Turning a table whose samples are in columns."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from manyview.data.raw import distinct
from manyview.io.contents import Table, is_named
from manyview.io.headers import is_annotation
from manyview.io.names import shorten
from manyview.io.settings import Settings
from manyview.messages import listing

LOOKED_AT = 1000  # values of a column
FEWEST_NUMBERS = 0.1  # the share of numbers above which a column with words may still be a sample


def turn(table: Table, samples: Collection[object], settings: Settings) -> None:
    """Transpose a table.

    Columns that describe the features are no samples, unless another file names them so.
    """
    table.load()
    frame = table.frame
    is_text = np.array([dtype.kind == "O" for dtype in frame.dtypes], bool)
    is_text[is_text] = [not _has_numbers(column) for _, column in frame.loc[:, is_text].items()]
    is_left_out = np.array(list(map(is_annotation, frame.columns)), bool)
    is_left_out |= frame.columns.isin(table.about)
    is_left_out |= is_text & (2 * is_text.sum() <= len(is_text))
    spared = {*samples, *settings.keep, *settings.features("keep", table.name)}
    is_left_out &= ~(
        frame.columns.isin(spared) | shorten(frame.columns, settings.id_pattern).isin(spared)
    )
    if is_named(frame.index):
        is_nameless = np.asarray(frame.index == "")
        frame = frame[~is_nameless | frame.loc[:, ~is_left_out].notna().any(axis=1).to_numpy()]
        frame = frame.rename(index={"": "unnamed"})
    if is_left_out.any():
        table.notes.append(f"{listing(frame.columns[is_left_out])} left out, as no samples")
        table.annotations = frame.loc[:, is_left_out].set_axis(distinct(map(str, frame.index)))
        frame = frame.loc[:, ~is_left_out]
    table.frame = _transposed(frame)


def _has_numbers(column: pd.Series) -> bool:
    values = column.dropna()[:LOOKED_AT].astype(object)
    return values.empty or pd.to_numeric(values, errors="coerce").notna().mean() > FEWEST_NUMBERS


def _transposed(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the transposed frame, with numbers wherever a feature has no word.

    One word had made a sample's whole column text.
    """
    text = [j for j, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if not text:
        return frame.T
    cells = frame.iloc[:, text].astype(object)
    has_word = (cells.apply(pd.to_numeric, errors="coerce").isna() & cells.notna()).any(axis=1)
    plain = ~has_word.to_numpy()
    numbers = frame[plain].astype(object).where(frame[plain].notna(), np.nan).astype(float)
    order = np.argsort(np.concatenate([np.flatnonzero(plain), np.flatnonzero(~plain)]))
    return (
        pd.concat([numbers.T, frame[~plain].T], axis=1).iloc[:, order].set_axis(frame.index, axis=1)
    )
