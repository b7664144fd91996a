"""One NumPy array."""

import numpy as np
import pandas as pd

from manyview.io.contents import Contents, Table
from manyview.io.limits import check_cells
from manyview.io.source import Source
from manyview.messages import InputError


def recognise(source: Source) -> bool:
    return source.ending == ".npy"


def read(source: Source) -> Contents:
    array = np.load(source.path, mmap_mode="r")  # reads nothing yet, and never unpickles
    check_cells(source.path, [array.shape])
    if array.ndim not in (1, 2):
        raise InputError(f"{source.path} has shape {array.shape}. Save one row for each sample.")
    native = np.array(array, array.dtype.newbyteorder("="))
    return Contents([Table(source.name, source.where, pd.DataFrame(native))])
