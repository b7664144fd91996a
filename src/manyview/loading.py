"""Opening a saved model."""

from typing import Any

import manyview
from manyview.io.output import PathLike
from manyview.messages import InputError
from manyview.methods import estimator_class
from manyview.persistence.model_file import read_model


def load_model(path: PathLike) -> Any:
    """Open a file that an estimator's `save` wrote. No code from the file runs."""
    file = read_model(path)
    if (cls := estimator_class(file.estimator)) is None:
        raise InputError(
            f"{path} holds a {file.estimator}, which this manyview ({manyview.__version__}) does "
            "not have. Upgrade manyview."
        )
    return cls._from_state(file.state())
