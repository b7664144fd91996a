"""All the numbers of a panel's report: its formula, its ratios, and what other sizes would give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from manyview.analysis.statistics import mean_and_error
from manyview.analysis.tasks.base import AnyTask
from manyview.analysis.tasks.survival import CompetingRisks, SurvivalAnalysis
from manyview.data.kinds import DATES
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData, View, as_word
from manyview.engine.formula_text import PrintedFormula
from manyview.estimators.panel import PanelClassifier, PanelRegressor
from manyview.estimators.panel.base import PanelEstimator
from manyview.estimators.supervised import SupervisedEstimator
from manyview.estimators.trusted.survival import SurvivalEstimator
from manyview.fitting.panel.engine import MAX_SEARCH_ROWS
from manyview.messages import quietly
from manyview.methods import PREDICTORS, find_method
from manyview.outcomes.base import Target
from manyview.outcomes.classes import Classes, ClassTarget
from manyview.outcomes.concordance import concordance_by_row
from manyview.outcomes.survival import SurvivalTarget

N_RUNNERS_UP = 5  # features outside the panel that are listed, as resamples often chose them


@dataclass(frozen=True, eq=False, kw_only=True)
class PanelAnalysis:
    """A fitted panel. What needs its training data is empty for one that was only validated.

    Attributes:
        features: its columns, as `view:feature`.
        coefficients: the intercept and each term, as numbers.
        effects: for each `term` and its `contrast`, a column of ratios or differences; with
            classes, one for each but the `reference_class`.
        effect_noun: what those are.
        positive_class: of two classes, the one that the formula and the ratios are for.
        chosen: the `share` of the resamples that chose each `feature`, and if it is `in_panel`.
        sizes: the held-out `score` and its standard `error`, by the most `features` allowed.
        full_score, full_error: the same of the default predictor, on all the features.
        score_noun: names that score.
    """

    method: str
    formula: PrintedFormula
    features: list[str]
    always: list[str]
    max_features: int
    coefficients: pd.DataFrame
    effects: pd.DataFrame
    effect_noun: str
    positive_class: str | None
    reference_class: str | None
    n_resamples: int = 0
    chosen: pd.DataFrame = field(default_factory=pd.DataFrame)
    sizes: pd.DataFrame = field(default_factory=pd.DataFrame)
    full_score: float = np.nan
    full_error: float = np.nan
    score_noun: str = ""

    @classmethod
    def of(
        cls, model: PanelEstimator[Any], times: Sequence[float] = (), positive: str | None = None
    ) -> Self:
        """Describe a fitted panel, with the baseline of survival also at these `times`.

        `positive` is the class of interest. Of two, it is by default the rarer in training.
        """
        classes = [as_word(name) for name in getattr(model, "classes_", ())]
        reference = _reference_class(model, classes, positive) if classes else 0
        shown = 1 - reference if len(classes) == 2 else 1
        formula = PrintedFormula.of(model.formula_predictor, model.preparer_, positive=shown)
        if len(times) and len(formula.baseline):
            formula = model.formula(
                np.union1d(formula.baseline["time"].astype(float), times).tolist()
            )
        coefficients = pd.DataFrame(model.coefficients_)
        intercept = pd.DataFrame(
            [np.atleast_1d(model.intercept_)], ["intercept"], coefficients.columns
        )
        coefficients = pd.concat([intercept, coefficients]).rename(columns=as_word)
        return cls(
            method=type(model).__name__,
            formula=formula,
            features=list(dict.fromkeys(term.feature for term in model.terms)),
            always=model.forced_names,
            max_features=model.max_features,
            coefficients=coefficients if shown == 1 else 0 - coefficients,
            effects=_effects(model, classes, reference),
            effect_noun=_effect_noun(model),
            positive_class=classes[shown] if len(classes) == 2 else None,
            reference_class=classes[reference] if classes else None,
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the results as plain values, ready for JSON."""
        full_model = {"score": self.full_score, "error": self.full_error}
        return {
            "formula": str(self.formula),
            "coefficients": self.coefficients.to_dict(),
            "positive": self.positive_class,
            "chosen": self.chosen.to_dict("records"),
            "scored_by": self.score_noun,
            "sizes": self.sizes.to_dict("records"),
            "full_model": full_model if np.isfinite(self.full_score) else None,
        }


def analyse_panel(
    model: PanelEstimator[Any],
    data: MultiViewData,
    times: Sequence[float] = (),
    positive: str | None = None,
) -> PanelAnalysis:
    """Describe a panel, and try other sizes, resamples and the default on its training data."""
    analysis = PanelAnalysis.of(model, times, positive)
    survey = model.survey(data)
    scores = {
        size: _score(survey.target, survey.subjects, predictor)
        for size, predictor in survey.by_size.items()
    }
    sizes = pd.DataFrame.from_dict(scores, "index", columns=["score", "error"])
    full_score, full_error = _score_of_default(model, data)
    return replace(
        analysis,
        n_resamples=survey.n_resamples,
        chosen=_chosen(survey.chosen, analysis.features),
        sizes=sizes.rename_axis("features").reset_index(),
        full_score=full_score,
        full_error=full_error,
        score_noun=_score_noun(survey.target),
    )


def panel_of_all_rows(
    model: SupervisedEstimator, data: MultiViewData, task: AnyTask
) -> PanelAnalysis | None:
    """Fit a panel that is being evaluated on all the rows, and analyse it. Else return None."""
    if not isinstance(model, PanelEstimator):
        return None
    return analyse_panel(clone(model).fit(data), data, _horizon(task), _positive(task))


def validated_panel(model: SupervisedEstimator, task: AnyTask) -> PanelAnalysis | None:
    """Describe a fitted model that is a panel. Else return None."""
    if not isinstance(model, PanelEstimator):
        return None
    return PanelAnalysis.of(model, _horizon(task), _positive(task))


def _positive(task: AnyTask) -> str | None:
    positive = task.settings.get("positive")
    return None if positive is None else as_word(positive)


def _horizon(task: AnyTask) -> list[float]:
    return [task.horizon] if isinstance(task, SurvivalAnalysis) else []


def is_of_use(model: SupervisedEstimator, view: View) -> bool:
    """Return False for a view that is all free text, if the model is a panel."""
    is_printable = len(view.kinds) < view.width or not set(view.kinds.values()).isdisjoint(DATES)
    return is_printable or not isinstance(model, PanelEstimator)


def forcing_none_of(model: SupervisedEstimator, unused: Collection[View]) -> SupervisedEstimator:
    """Drop from a panel's `always` the columns of views that it will not be shown."""
    if isinstance(model, PanelEstimator) and model.forced_names:
        hidden = {name for view in unused for name in view.feature_names}
        hidden |= {f"{view.name}:{name}" for view in unused for name in view.feature_names}
        model.set_params(always=[name for name in model.forced_names if name not in hidden])
    return model


def _reference_class(model: PanelEstimator[Any], classes: list[str], positive: str | None) -> int:
    """Return the position of the commonest class in training, other than that of interest."""
    shares = model.formula_predictor.head.base_rate
    return int(np.argmax(shares * [name != positive for name in classes]))


def _effects(model: PanelEstimator[Any], classes: list[str], reference_class: int) -> pd.DataFrame:
    """Return each term's effect: for a round step, or against its category's commonest level."""
    formula = model.formula_predictor.formula
    references = {term.feature: term for term in model.terms if formula.is_reference[term.place]}
    terms = [term for term in model.terms if not formula.is_reference[term.place]]
    contrasts = []
    changes = []
    for term in terms:
        coefficients = formula.coefficients[0, term.place]
        if reference := references.get(term.feature):
            contrasts.append(f"against {reference.level}")
            changes.append(coefficients - formula.coefficients[0, reference.place])
        else:
            step = formula.steps[term.place]
            contrasts.append(f"per {step:g}")
            changes.append(step * coefficients)
    table = pd.DataFrame({"term": [term.printed for term in terms], "contrast": contrasts})
    by_output = np.reshape(changes, (len(terms), formula.intercept.shape[1]))
    noun = _effect_noun(model)
    if isinstance(model, PanelRegressor):
        return table.assign(**{noun: by_output[:, 0]})
    if not classes:
        return table.assign(**{noun: np.exp(by_output[:, 0])})
    ratios = np.exp(by_output - by_output[:, [reference_class]])
    by_class = {
        f"{noun} for {name}": ratios[:, k] for k, name in enumerate(classes) if k != reference_class
    }
    return table.assign(**by_class)


def _effect_noun(model: PanelEstimator[Any]) -> str:
    if isinstance(model, SurvivalEstimator):
        return "subdistribution hazard ratio" if len(model.causes_) > 1 else "hazard ratio"
    return "odds ratio" if isinstance(model, PanelClassifier) else "difference"


def _chosen(shares: pd.Series, features: list[str]) -> pd.DataFrame:
    """List the panel's features and the runners-up, by the share of resamples that chose them."""
    in_panel = shares.reindex(features, fill_value=0.0)
    runners_up = shares.drop(features, errors="ignore").nlargest(N_RUNNERS_UP)
    listed = pd.concat([in_panel, runners_up]).sort_values(ascending=False, kind="stable")
    table = listed.rename_axis("feature").reset_index(name="share")
    return table.assign(in_panel=table["feature"].isin(features))


def _score_of_default(model: PanelEstimator[Any], data: MultiViewData) -> tuple[float, float]:
    """Score the rows that the default predictor held out, when it is fitted on the same data."""
    default = find_method("trusted", PREDICTORS[model.target_type.task])()
    shared = model.get_params().keys() & {"cause", "n_jobs", "random_state"}
    default.set_params(**{name: model.get_params()[name] for name in shared})
    labelled = data.labelled()
    with quietly():
        engine = default.fit(labelled.subsample(MAX_SEARCH_ROWS)).engine_
    calibration = engine.calibration
    outcome = engine.predictor.outcome
    fused = engine.predictor.fusion(calibration.scores, calibration.scores.present * 1.0).mixture
    is_classes = isinstance(outcome, Classes)
    predictor = outcome.log_probability(fused) if is_classes else outcome.predict(fused)[:, None]
    target = engine.records.target
    target = replace(target, values=target.values[calibration.positions])
    return _score(target, calibration.subjects, predictor)


def _score_noun(target: Target) -> str:
    if isinstance(target, ClassTarget):
        return "AUROC" if len(target.classes) == 2 else "accuracy"
    if isinstance(target, SurvivalTarget):
        return (CompetingRisks if target.has_competing else SurvivalAnalysis).primary.noun
    return "R²"


def _score(target: Target, subjects: Array, predictor: Array) -> tuple[float, float]:
    """Return the AUROC, accuracy, C or R² of (m, T) held-out predictors, and its standard error."""
    values = target.values
    if isinstance(target, SurvivalTarget):
        by_row = concordance_by_row(predictor[:, 0], target.time_to_cause, target.event)
    elif not isinstance(target, ClassTarget):
        errors = np.square(values - predictor[:, 0])
        squares = np.square(values - values.mean())
        unexplained = errors.mean() / squares.mean()
        by_row = 1 - unexplained - (errors - unexplained * squares) / squares.mean()
    elif len(target.classes) == 2:  # the AUROC is C, with the cases as the earlier events
        by_row = concordance_by_row(predictor[:, 1] - predictor[:, 0], 1 - values, values == 1)
    else:
        by_row = (predictor.argmax(axis=1) == values).astype(float)
    return mean_and_error(by_row, subjects)
