"""MATLAB files that hold several views."""

import re
from pathlib import Path

import pandas as pd
from pymatreader import read_mat as load

from manyview.messages import InputError
from manyview.views.convert import default_name
from manyview.views.data import MultiViewData
from manyview.views.join import join_views
from manyview.views.validate import make_view

CELL_KEYS = ("X", "data", "view")
LABEL_KEYS = ("Y", "y", "gt", "truth")


def read_mat(path: Path) -> MultiViewData:
    try:
        variables = load(path)
    except (TypeError, ValueError, OSError) as error:
        raise InputError(f"{path} is damaged, or is not a .mat file: {error}") from error
    labels = next((variables[key] for key in LABEL_KEYS if key in variables), None)
    numbered = [variables[key] for key in sorted(variables) if re.fullmatch(r"X\d", key)]
    blocks = next((variables[key] for key in CELL_KEYS if key in variables), numbered)
    if labels is None or not len(blocks):
        raise InputError(f"{path} must hold views in `X` and labels in `Y`.")
    blocks = [block if block.shape[0] == len(labels) else block.T for block in blocks]
    views = [make_view(default_name(v), block) for v, block in enumerate(blocks)]
    data = join_views(views, [None] * len(views))
    return MultiViewData(data.views, data.samples, pd.Series(labels))
