"""Opening a saved model."""

from typing import Any

import manyview
from manyview.io.model_file import read_model
from manyview.io.output import PathLike
from manyview.messages import InputError
from manyview.methods import CLASSIFIERS, CLUSTERERS, find_method


def load_model(path: PathLike) -> Any:
    """Open a file that an estimator's `save` wrote. No code from the file runs."""
    file = read_model(path)
    known = {home.partition(":")[2]: home for home in (CLASSIFIERS | CLUSTERERS).values()}
    if file.estimator not in known:
        raise InputError(
            f"{path} holds a {file.estimator}, which this manyview ({manyview.__version__}) does "
            "not have. Upgrade manyview."
        )
    return find_method(file.estimator, known)._from_state(file.state())
