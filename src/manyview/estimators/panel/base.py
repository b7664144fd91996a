"""What the panels share: their parameters, and their formula."""

import copy
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View
from manyview.encoding.preparer import Prepared
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.engine import FormulaPredictor, Head
from manyview.engine.formula import Sum
from manyview.engine.formula_text import PrintedFormula, Term, Times, terms_of
from manyview.engine.scored import Scored
from manyview.estimators.rules import COUNT, NAMES, Rule, one_of
from manyview.estimators.trusted.base import TrustedEstimator
from manyview.fitting.panel.engine import PanelTraining, fit_panel
from manyview.fitting.panel.survey import Survey
from manyview.messages import counted, listing, quietly, warn
from manyview.notebook import Card
from manyview.outcomes.base import Target
from manyview.threads import count_threads, serial_algebra


@dataclass(eq=False, repr=False, kw_only=True)
class PanelEstimator(TrustedEstimator[Head]):
    """Forward selection across the views, shrunk by stacking, and conformal calibration."""

    _rules: ClassVar[dict[str, Rule]] = {"max_features": COUNT, "always": NAMES | one_of(None)}

    max_features: int = 10
    always: str | Sequence[str] | None = None

    @property
    def coefficients_(self) -> pd.Series | pd.DataFrame:
        """The formula's coefficients, in the units of the columns.

        They are a Series, indexed `view:feature` or `view:feature=level`; for more than two
        classes, a DataFrame with a column for each. A date counts as its days since 1970, and a
        view with a `transform` as its transformed values. `formula` also has those for a sample
        that lacks a view.
        """
        terms = self.terms
        rows = self.formula_predictor.formula.coefficients[0, [term.place for term in terms]]
        names = [term.name for term in terms]
        if self._outputs is None:
            return pd.Series(rows[:, -1], names, name="coefficient")
        return pd.DataFrame(rows, names, self._outputs)

    @property
    def intercept_(self) -> float | pd.Series:
        """What the formula adds to its terms: a number; for more than two classes, a Series."""
        intercept = self.formula_predictor.formula.intercept[0]
        if self._outputs is None:
            return float(intercept[-1])
        return pd.Series(intercept, self._outputs, name="intercept", copy=True)

    def formula(self, times: Times = ()) -> PrintedFormula:
        """Write out the formula, with which a reader can work out a sample by hand.

        Args:
            times: for survival, those at which to give the baseline; by default a few round ones.

        Returns:
            The equations, the coefficients and the rules for missing values, ready to print.
        """
        return PrintedFormula.of(self.formula_predictor, self.preparer_, times)

    @property
    def formula_predictor(self) -> FormulaPredictor[Head]:
        """The fitted formula, with its head."""
        check_is_fitted(self)
        assert isinstance(self.engine_.predictor, FormulaPredictor)
        return self.engine_.predictor

    @property
    def terms(self) -> list[Term]:
        """The formula's terms, in the order of `coefficients_`."""
        return terms_of(self.formula_predictor.formula, self.preparer_.schema)

    @property
    def forced_names(self) -> list[str]:
        """`always`, as a list."""
        if self.always is None:
            return []
        return [self.always] if isinstance(self.always, str) else list(self.always)

    def survey(self, data: MultiViewData) -> Survey:
        """Choose the features anew, in folds and resamples of the data that it was fitted on."""
        n_features = len({term.feature for term in self.terms})
        model = copy.copy(self)
        rng = self._rng()
        with quietly(), serial_algebra, model._fitting(data) as given:
            rows, target = model._training_rows(
                given, y=None, groups=None, batches=None, sample_weight=None
            )
            return Survey.of(model._training(rows, target, rng), n_features, rng)

    @property
    def _outputs(self) -> pd.Index | None:
        """The names of the formula's columns, if it has several."""
        return None

    def _card(self) -> Card:
        return super()._card().adding(table=pd.DataFrame(self.coefficients_))

    def _encode(self, data: MultiViewData, given: Mapping[str, View]) -> Prepared:
        """Also warn of values that cannot be believed, as the formula takes them all the same."""
        prepared = super()._encode(data, given)
        self._warn_of_wild_values(prepared.data)
        return prepared

    def _fit(self, data: MultiViewData, target: Any) -> None:
        rng = self._rng()
        with serial_algebra:
            training = self._training(data, target, rng)
            self.engine_ = fit_panel(training, lambda *parts: self._fit_head(target, *parts), rng)
        self.preparer_ = self.preparer_.profiling(data, self.engine_.predictor.columns)
        self._need_only_read_columns(data)

    @abstractmethod
    def _fit_head(self, target: Any, fusion: Sum, calibration: Calibration) -> Head:
        """Return what this outcome needs beyond the formula's score."""

    def _training(
        self, data: MultiViewData, target: Target, rng: np.random.Generator
    ) -> PanelTraining:
        encodings = self.preparer_.schema.inner_order
        threads = count_threads(self.n_jobs)
        return PanelTraining.of(
            data, target, encodings, self.max_features, self.forced_names, threads, rng
        )

    def _rescored(
        self, scored: Scored[Head, Any], predictor: FormulaPredictor[Head]
    ) -> Scored[Head, Any]:
        """Return the same rows as another formula of the same columns scores them."""
        views = predictor.scores(predictor.formula.values(scored.prepared.data))
        return replace(scored, engine=replace(scored.engine, predictor=predictor), views=views)

    def _wild_values(self, data: MultiViewData) -> Array:
        """Return (n, d) which values of the formula's terms cannot be believed."""
        predictor = self.formula_predictor
        values = predictor.formula.values(data)
        is_wild = np.zeros(values.shape, bool)
        for v, reliance in predictor.reliance.items():
            is_here = predictor.formula.views == v
            is_wild[:, is_here] = reliance.ranges.unbelievable(values[:, is_here])
        return is_wild

    def _warn_of_wild_values(self, data: MultiViewData) -> None:
        is_wild = np.concatenate([self._wild_values(chunk) for chunk in data.chunks()])
        if is_wild.any():
            features = [term.feature for term in self.terms if is_wild[:, term.place].any()]
            samples = data.samples[is_wild.any(axis=1)]
            warn(
                f"The values of {listing(features, 3)} lie far outside the training range in "
                f"{counted(len(samples), 'sample')}, such as {listing(samples, 3)}. The formula "
                "takes them as they are, so those answers are in doubt. Check their units.",
                topic="wild values in a panel",
            )
