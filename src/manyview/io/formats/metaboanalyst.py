"""MetaboAnalyst's layout with samples in columns: their classes are the row below the header."""

import pandas as pd

from manyview.io.contents import Contents
from manyview.io.headers import LABEL_ROW
from manyview.io.source import Source
from manyview.messages import InputError

SIGN = "the row below its header is Label or Class"


def recognise(source: Source) -> bool:
    layout = source.layout
    return bool(layout and layout.header and LABEL_ROW.fullmatch(layout.body[0][0]))


def read(source: Source) -> Contents:
    layout = source.layout
    if layout is None or layout.header is None:
        raise InputError(f"{source.where} has no header of samples above a row of classes. Add it.")
    lines = source.content.splitlines(keepends=True)
    table = source.table(b"".join([lines[layout.start - 1], *lines[layout.start + 1 :]]))
    name, *labels = layout.body[0]
    by_sample = zip(layout.header[1:], labels, strict=False)
    about = {name: {sample: label for sample, label in by_sample if sample}}
    table.notes.append(f"the row {name!r} can be named as the label column")
    return Contents([table.with_features_in_rows()], annotations=pd.DataFrame(about, dtype=object))
