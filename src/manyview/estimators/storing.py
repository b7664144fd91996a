"""What pickle, joblib and skops store of an estimator."""

import copyreg
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, SupportsIndex

import pandas as pd
from sklearn.base import BaseEstimator

from manyview import __version__
from manyview.messages import warn
from manyview.methods import estimator_class
from manyview.persistence.model_file import Sections, model_bytes, read_model_bytes

RELEASE = "_manyview_version"
MODEL_FILE = "_manyview_model_file"


class StorableEstimator(BaseEstimator, ABC):
    """An estimator that other libraries can save and load.

    Pickle, joblib and `copy` call `__reduce_ex__`, and get the attributes as they are. skops, which
    is MLflow's default, calls `__getstate__`. It cannot hold every part of a model, and would ask
    its user to trust each part's class. So it gets what was fitted as the bytes of a model file.
    """

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if not self._fits_a_model_file():
            return super().__reduce_ex__(protocol)
        new = copyreg.__newobj__  # type: ignore[attr-defined]
        return new, (type(self),), vars(self) | {RELEASE: __version__}

    def __getstate__(self) -> dict[str, Any]:
        if not self._fits_a_model_file():
            return super().__getstate__()
        unfitted = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        # skops cannot store a pandas Index, and of the keys True and False it keeps only one.
        containers = {
            name: unfitted.pop(name)
            for name, value in self.get_params().items()
            if isinstance(value, Mapping | pd.Index)
        }
        sections = {"parameters": containers, **self._sections()}
        return unfitted | {MODEL_FILE: model_bytes(type(self).__name__, sections)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        release = attributes.pop(RELEASE, __version__)
        content = attributes.pop(MODEL_FILE, None)
        super().__setstate__(attributes)
        if content is not None:
            sections = read_model_bytes(content).sections()
            self.__dict__.update(sections["parameters"])
            self._restore(sections)
        if release != __version__:
            warn(
                f"This model was pickled by manyview {release}, and may fail or give wrong answers "
                f"in {__version__}. Load it in {release} and `save` it: that file opens in every "
                "later release."
            )

    def _fits_a_model_file(self) -> bool:
        """Return whether it is fitted, and is no user's subclass, which may have fitted more."""
        is_fitted = any(name.endswith("_") for name in vars(self))
        return is_fitted and estimator_class(type(self).__name__) is type(self)

    @abstractmethod
    def _sections(self) -> Sections:
        """Return what was fitted, by the sections of a model file."""

    @abstractmethod
    def _restore(self, sections: Mapping[str, Any]) -> None:
        """Take back what `_sections` gave."""
