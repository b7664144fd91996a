"""REDCap's export, which has a row for each event of a record, and for each repeat of a form.

A record becomes one sample. A field that is filled at several events or repeats becomes a column
for each, such as `weight.baseline` and `sbp.2`. Where each record is in one arm, the arms share
their events, and `redcap_arm` is a feature.
"""

import re
from collections.abc import Iterator

import pandas as pd

from manyview.data.views import as_word
from manyview.io.contents import Contents
from manyview.io.formats.pivot import check_keys
from manyview.io.limits import check_cells
from manyview.io.settings import Settings
from manyview.io.source import Source
from manyview.messages import counted, listing

SIGN = "it has REDCap's column of events, or those of repeating instruments"
# Each in an export of raw data, and in one of labels.
EVENT = ("redcap_event_name", "Event Name")
INSTRUMENT = ("redcap_repeat_instrument", "Repeat Instrument")
INSTANCE = ("redcap_repeat_instance", "Repeat Instance")
ARM = re.compile(r"(?:_arm_| \(Arm )(\d+)(?:[a-z]?|: .*\))$")


def recognise(source: Source) -> bool:
    header = source.header[1:]
    has_labels = "Complete?" in header and (EVENT[1] in header or INSTANCE[1] in header)
    return EVENT[0] in header or INSTANCE[0] in header or has_labels


def read(source: Source) -> Contents:
    table = source.table(as_typed=[*EVENT, *INSTRUMENT])
    frame = table.frame
    rows = frame.mask(frame.isin([""])).dropna(how="all")
    if rows.columns[0] == "":  # R's row numbers
        rows = rows.iloc[:, 1:]
    records = rows.iloc[:, 0]
    events, instruments, instances = (_words(rows, x) for x in (EVENT, INSTRUMENT, INSTANCE))
    fields = rows.iloc[:, 1:].drop(columns=[*EVENT, *INSTRUMENT, *INSTANCE], errors="ignore")
    occasions = _joined(events, instruments, instances).replace("", "the first row")
    check_keys(pd.concat([records, occasions], axis=1), source.where)

    arms = events.str.extract(ARM)[0]
    by_record = {}
    if arms.groupby(records).nunique().max() == 1:  # then the arms share their events
        events = events.str.replace(r"_arm_\d+(?=[a-z]?$)| \(Arm \d+: .*\)$", "", regex=True)
        if arms.nunique() > 1:
            by_record["redcap_arm"] = "arm " + arms.groupby(records).first()
    suffixes = _joined(events, instances)
    names = pd.Index(records.unique())
    check_cells(source.path, [(len(names), fields.notna().groupby(suffixes).any().sum().sum())])

    columns = [pd.Series(names, names, name=records.name)]
    columns += [column.rename(name).reindex(names) for name, column in by_record.items()]
    words = dict(table.words)
    spread = []
    for field, values in fields.items():
        parts = list(_columns(values, records, suffixes, source.settings))
        columns += [part.reindex(names) for part in parts]
        words |= {part.name: words[field] for part in parts if field in words}
        spread += [part.name for part in parts if part.name != field]
    table.frame = pd.concat(columns, axis=1).reset_index(drop=True)
    table.words = words
    table.notes.append(f"{counted(len(rows), 'row')} as {counted(len(names), 'record')}")
    if spread:
        table.notes.append(f"a column for each event or repeat, such as {listing(spread, 2)}")
    return Contents([table.with_samples_in_rows(0)])


def _words(rows: pd.DataFrame, headers: tuple[str, str]) -> pd.Series:
    """Return the column with one of these headers as text, which is empty where there is none."""
    header = next((header for header in headers if header in rows), None)
    if header is None:
        return pd.Series("", rows.index, object)
    words = ["" if pd.isna(cell) or cell == "NA" else as_word(cell) for cell in rows[header]]
    return pd.Series(words, rows.index, object)


def _joined(*parts: pd.Series) -> pd.Series:
    words = [".".join(filter(None, row)) for row in zip(*parts, strict=True)]
    return pd.Series(words, parts[0].index, object)


def _columns(
    values: pd.Series, records: pd.Series, suffixes: pd.Series, settings: Settings
) -> Iterator[pd.Series]:
    """Yield a field's values by record, for each event and repeat at which it is filled.

    A field that is filled at just one keeps its name, as does a label on which all of them agree.
    A model's names count for more, since a later export may have fewer visits, or more.
    """
    field = str(values.name)
    filled = values.dropna()
    is_one_label = field in settings.outcomes and (filled.groupby(records).nunique() <= 1).all()
    if filled.empty or is_one_label:
        yield values.groupby(records).first()
        return
    parts = filled.groupby(suffixes, sort=False)
    for place, (suffix, part) in enumerate(parts):
        name = f"{field}.{suffix}" if suffix else field
        is_plain = len(parts) == 1 or (place == 0 and field in settings.model_features)
        if is_plain and name not in settings.model_features:
            name = field
        yield part.groupby(records).first().rename(name)
