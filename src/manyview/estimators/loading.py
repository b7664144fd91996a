"""Opening a saved model."""

from typing import Any

from manyview import __version__
from manyview.io.output import PathLike
from manyview.messages import InputError
from manyview.methods import estimator_class
from manyview.persistence.model_file import read_model


def load_model(path: PathLike) -> Any:
    """Open a file that an estimator's `save` wrote, in this release or an earlier one.

    No code from the file runs.

    Args:
        path: the model file.

    Returns:
        The fitted estimator.

    Raises:
        InputError: if the file is no model, is damaged, or needs a later release.

    Examples:
        >>> import tempfile
        >>> from sklearn.datasets import load_iris
        >>> from manyview import TrustedClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = TrustedClassifier(views=[2, 2], learners="linear").fit(X, y)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/iris.mv")
        ...     load_model(f"{folder}/iris.mv").predict(X[:2]).tolist()
        [0, 0]
    """
    file = read_model(path)
    estimator = estimator_class(file.estimator)
    if estimator is None:
        raise InputError(
            f"{path} holds a {file.estimator}, which this manyview ({__version__}) does not have. "
            "Upgrade manyview."
        )
    return estimator._from_sections(file.sections())
