"""The base of every estimator: input is checked here, once, and the code inside trusts it."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from manyview.data import convert, scverse
from manyview.data.labels import annotated
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.preparer import Prepared, Preparer, readable
from manyview.engine.answers import Answers
from manyview.engine.shift import Drift
from manyview.estimators.rules import PARAMETERS, Rule
from manyview.estimators.storing import StorableEstimator
from manyview.io.output import PathLike
from manyview.messages import InputError, Option, listing, noting, one_thread_at_a_time, warn
from manyview.methods import estimator_class
from manyview.notebook import Card
from manyview.persistence.model_file import Sections, write_model


@dataclass(eq=False, repr=False, kw_only=True)
class MultiViewEstimator(StorableEstimator, ABC):
    """What all of manyview's estimators have in common.

    The parameters are the fields of a dataclass, whose constructor only stores. All that is said
    of some samples comes from one call of `prepare`, and one pass over them such as `answer`.

    Attributes:
        allows_missing_views: False for a method that can only fill them with training means.
        keeps_checkpoints: True for a method that can be resumed, and trained by several processes.
    """

    allows_missing_views: ClassVar[bool] = True
    keeps_checkpoints: ClassVar[bool] = False
    _rules: ClassVar[dict[str, Rule]] = {}  # for the parameters that are a method's own

    views: convert.ViewsParameter = None
    device: str = "auto"
    random_state: int | np.random.RandomState | None = None

    def save(self, path: PathLike, training_records: bool = False) -> None:
        """Write the fitted model to one file, which `manyview.load_model` opens.

        By default the file has no sample's name, and a default predictor's has no training row.
        "Share a model" in the manual lists what it still reveals.

        Args:
            path: where to write. An earlier model there is replaced, and no other kind of file.
            training_records: whether the file also keeps the audit, the samples' names, and enough
                of each training row to know it again. Such a file is as private as the data.
        """
        check_is_fitted(self)
        name = type(self).__name__
        if estimator_class(name) is not type(self):
            raise InputError(
                f"A model file holds only manyview's own estimators, and {name} is yours: opening "
                "it would mean running code that the file names. Use pickle."
            )
        if not isinstance(training_records, bool | np.bool_):
            raise InputError(Option("training_records"), " must be True or False.")
        if not training_records and self.preparer_.hashes is None:
            warn(
                "This model was fitted by an earlier release, so its file still holds training "
                "rows. Fit it again before you share it."
            )
        model = self if training_records else self.without_records()
        write_model(path, name, {"parameters": self._portable_parameters(), **model._sections()})

    def without_records(self) -> Self:
        """Make a copy that gives the same answers, without the audit and the samples' names.

        Call it before pickle, joblib, skops or MLflow stores a model. `save` does so by itself.

        Returns:
            The copy, which holds what "Share a model" in the manual lists for a model file. This
            model is left as it is.
        """
        check_is_fitted(self)
        model = copy.copy(self)
        model.preparer_ = self.preparer_.without_records()
        return model

    def annotate(self, X: Any, key: str = scverse.KEY, *, batches: Any = None) -> None:
        """Write the predictions for an AnnData or a MuData into it.

        Each column of the table that `manyview predict` writes becomes `obs[f"{key}_{column}"]`,
        but for the probabilities, which are `obsm[f"{key}_probability"]`. A clusterer's embedding
        is `obsm[f"X_{key}"]`, its map `obsm[f"X_{key}_map"]`, and the markers of counts are
        `uns[f"{key}_markers"]`, as Scanpy's plots read them.

        Args:
            X: the AnnData or MuData, which is changed in place.
            key: begins the name of each result.
            batches: each sample's batch, or the name of that column of `obs`. By default it is
                the column that was named in training.
        """
        if not isinstance(X, scverse.Annotated):
            raise InputError(f"`annotate` takes an AnnData or a MuData, not a {type(X).__name__}.")
        self._annotate(X, self.prepare(X, batches=batches), key)

    def _annotate(self, X: scverse.Annotated, prepared: Prepared, key: str) -> None:
        scverse.add_results(X, self.answer(prepared).table(), {}, None, key)

    @property
    def named_cause(self) -> int | str | None:
        """The event of interest, with which a model of competing events reads its labels."""
        return None

    def prepare(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        batches: Any = None,
        metadata: pd.DataFrame | None = None,
    ) -> Prepared:
        """Match input to the model's views and turn it into numbers, unless that is done."""
        check_is_fitted(self)
        if isinstance(X, Prepared):
            is_changed = any(side is not None for side in (y, groups, batches, metadata))
            if is_changed or X.preparer is not self.preparer_:
                raise InputError(
                    "Prepared rows serve only the model that prepared them, with the labels, "
                    "groups and batches that they had then. Give the samples themselves."
                )
            return X
        with noting() as notes:
            data, given = self._match(X, y=y, groups=groups, batches=batches, metadata=metadata)
            prepared = self._encode(data, given)
        return replace(prepared, notes=tuple(notes))

    @one_thread_at_a_time
    def _match(self, X: Any, **columns: Any) -> tuple[MultiViewData, dict[str, View]]:
        """Return the input with the `columns` about its samples, and its views by our names."""
        X = self.preparer_.schema.as_input(X)
        by_name = not convert.is_one_table(X)
        schema = self.preparer_.schema
        data, given = schema.match(X, type(self).__name__)
        data = annotated(data, by_name, cause=self.named_cause, **columns)
        if data.batches is None and (batches := schema.batches_in(X, data)) is not None:
            data = replace(data, batches=batches)
        return data, given

    @one_thread_at_a_time  # which also guards the pretrained encoders and their cache
    def _encode(self, data: MultiViewData, given: Mapping[str, View]) -> Prepared:
        """Turn the rows that `_match` gave into numbers, and correct their batches."""
        aligned = self.preparer_.encode(data, given, self.pretrained_models)
        return Prepared(
            self.preparer_,
            aligned.data,
            given,
            other_readings=aligned.other_readings,
            reused_names=aligned.reused_names,
        )

    def shift(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """List the features in which some samples differ from the training samples.

        Each feature's mean, distribution and share of missing values is tested, which takes ten
        samples or more. For samples like those in training, the table is empty in 99 cases of 100.

        Args:
            X: the samples, in any form that `fit` takes.
            batches: each sample's batch, to correct first.

        Returns:
            A row for each such `view` and `feature`. `how` says what differs, and `shift` is that
            of the mean, in training deviations. `matters` is False if the model hardly uses the
            feature, and `p_adjusted` allows for all the tests.
        """
        return self.drift(self.prepare(X, batches=batches)).features

    def drift(self, prepared: Prepared) -> Drift:
        """Compare prepared rows with those in training, by view and by feature."""
        return Drift.of(prepared, self.familiarity, {})

    @abstractmethod
    def answer(self, prepared: Prepared) -> Answers:
        """Pass once over prepared rows."""

    @property
    def views_(self) -> list[str]:
        """The views' names, in the order given at fitting."""
        return self.preparer_.schema.view_names

    @property
    def n_features_in_(self) -> int:
        """The number of features in all the views."""
        return self.preparer_.schema.n_columns

    @property
    def feature_names_in_(self) -> Array:
        """The features' names, if the training data had any."""
        if self.preparer_.schema.columns is None:
            raise AttributeError("The model was fitted on features without names.")
        return np.array(self.preparer_.schema.columns, dtype=object)

    @property
    def familiarity(self) -> Sequence[Familiarity | None] | None:
        """For each view, how like the training rows a new row is; None if that was not learnt."""
        return None

    @property
    def pretrained_models(self) -> PretrainedModels:
        """The encoders of text and of pictures that the parameters name."""
        text = vars(self).get("text_encoder")
        picture = vars(self).get("picture_encoder")
        return PretrainedModels(text, picture, self.device)

    def check_parameters(self) -> None:
        """Refuse a parameter's bad value. One that a user's subclass adds is theirs to check."""
        rules = self._all_rules()
        for name, value in self.get_params(deep=False).items():
            if name in rules:
                rules[name].check(name, value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _repr_html_(self) -> str | None:
        """Show a fitted model as a summary, and an unfitted one as scikit-learn's diagram."""
        if get_config()["display"] != "diagram":
            return None
        return self._card().to_html() if "preparer_" in vars(self) else super()._repr_html_()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})

    def _card(self) -> Card:
        """Return what a notebook shows of the fitted model. A subclass adds its own."""
        views = self.preparer_.schema.encodings
        columns = {
            "features": [view.width for view in views],
            "names": [listing(view.features or (), limit=3) for view in views],
        }
        return Card(" ".join(repr(self).split()), tables=(pd.DataFrame(columns, self.views_),))

    @classmethod
    def _all_rules(cls) -> dict[str, Rule]:
        rules = dict(PARAMETERS)
        for base in reversed(cls.__mro__):
            rules |= vars(base).get("_rules", {})
        return rules

    @contextmanager
    def _fitting(self, X: Any) -> Iterator[convert.Input]:
        """Yield the checked input. A failure leaves the model unfitted."""
        try:
            self._forget()
            self.check_parameters()
            given = convert.read_input(X, self.views)
            yield replace(given, data=readable(given.data, self.pretrained_models))
        except BaseException:
            self._forget()
            raise

    def _forget(self) -> None:
        """Delete all that was fitted."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)

    def _portable_parameters(self) -> dict[str, Any]:
        """Return the parameters for a model file, without those that belong to this machine."""
        parameters = {
            name: str(value) if isinstance(value, os.PathLike) else value
            for name, value in self.get_params().items()
        }
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None  # it has moved on since the fit
        parameters["device"] = "auto"  # the machine that opens the file may have another
        if "n_jobs" in parameters:
            parameters["n_jobs"] = None
        return parameters

    def _sections(self) -> Sections:
        """Return what was fitted, by the sections of a model file. A subclass adds its own."""
        return {"preparer": self.preparer_}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        """Take back what `_sections` gave."""
        self.preparer_: Preparer = sections["preparer"]

    @classmethod
    def _from_sections(cls, sections: Mapping[str, Any]) -> Self:
        model = cls(**sections["parameters"])
        model._restore(sections)
        return model
