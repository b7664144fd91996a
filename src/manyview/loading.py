"""Opening a saved model."""

from typing import Any

import manyview
from manyview.io.model_file import read_model
from manyview.io.output import PathLike
from manyview.messages import InputError
from manyview.methods import CLASSIFIERS, CLUSTERERS


def load_model(path: PathLike) -> Any:
    """Open a file that an estimator's `save` wrote. No code from the file runs."""
    file = read_model(path)
    if file.estimator not in (*CLASSIFIERS.values(), *CLUSTERERS.values()):
        raise InputError(
            f"{path} holds a {file.estimator}, which this manyview ({manyview.__version__}) does "
            "not have. Upgrade manyview."
        )
    return getattr(manyview, file.estimator)._from_state(file.state())
